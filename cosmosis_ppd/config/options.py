"""Read and validate the `[ppd]` and `[ppd_*]` sections of an ini file."""

import re
from collections.abc import Mapping, Sequence
from configparser import ConfigParser
from dataclasses import replace
from typing import Any

from ..exceptions import PPDError, suggest_choice
from ..likelihoods.adapters import NamedEntriesAdapter
from ..likelihoods.module_options import Options
from ..likelihoods.templates import TemplateFiles
from ..runtime.files import compute_digest
from ..stats.diagnosis.templates import BUILT_IN_KINDS
from .parsers import Parser, parse_block_key, parse_paths, parse_words
from .samplers import resolve_sampler_output
from .schema import RunConfig, RunOptions, TestConfig, get_option_parsers

Sections = Mapping[str, Options]
"""The text of each option, by section and key."""

TEST_PREFIX = "ppd_test_"
LIKELIHOOD_PREFIX = "ppd_likelihood_"
TEMPLATE_PREFIX = "ppd_template_"
NAMES_SECTION = "ppd_parameter_names"
_MODULE_SUFFIXES = (".py", ".so", ".dylib", ".jl")
_OUTPUT_OPTIONS = ("output_dir", "report", "gate", "dry_run", "save_replicas", "contours")
"""The options of `[ppd]` that the results do not depend on."""


def read_config(ini: ConfigParser) -> RunConfig:
    """Return the configuration in `ini`, validated as far as is possible without other files."""
    sections = read_ppd_sections(ini)
    _check_safety_options(ini, sections["ppd"])
    options = RunOptions(**_parse_section("ppd", sections["ppd"], get_option_parsers(RunOptions)))
    options = replace(
        options,
        fiducial_chain=resolve_sampler_output(options.fiducial_chain, ini),
        points=resolve_sampler_output(options.points, ini),
    )
    all_tests = _read_tests(sections, options.method, ini)
    tests = _find_tests("tests", options.tests, all_tests) or all_tests
    adapters, label_files = read_likelihood_sections(sections)
    return RunConfig(
        options=options,
        all_tests=all_tests,
        tests=tests,
        gate=tuple(config.name for config in _find_tests("gate", options.gate, tests)),
        digest=_compute_config_digest(sections),
        adapters=adapters,
        label_files=label_files,
        templates=_read_templates(sections),
        parameter_names=_read_parameter_names(sections.get(NAMES_SECTION, {})),
        text=_format_sections(sections),
    )


def parse_run_options(**options: object) -> RunOptions:
    """Return the options with these Python values, validated like those in an ini file."""
    parsers = get_option_parsers(RunOptions)
    values: dict[str, Any] = {}
    for key, value in options.items():
        try:
            values[key] = parsers[key](str(value))
        except ValueError as error:
            raise PPDError(f"{key} = {value!r} is not valid: {error}.") from None
    return RunOptions(**values)


def get_own_options(ini: ConfigParser, section: str) -> dict[str, str]:
    """Return a section's options without those that it inherits from [DEFAULT]."""
    return {key: ini.get(section, key) for key in ini._sections[section]}  # type: ignore[attr-defined]


def read_ppd_sections(ini: ConfigParser) -> dict[str, dict[str, str]]:
    """Return the options of `[ppd]`, which is always included, and of each `[ppd_*]` section.

    The prefix of a section's name is converted to lower case, and sections that differ only in
    letter case are merged. A pipeline module whose name starts with `ppd` is left out.
    """
    sections: dict[str, dict[str, str]] = {"ppd": {}}
    first_spellings: dict[str, str] = {}
    modules = ini.get("pipeline", "modules", fallback="").split()
    prefixes = "|".join((TEST_PREFIX, LIKELIHOOD_PREFIX, TEMPLATE_PREFIX))
    for section in ini.sections():
        name = section.strip()
        if not name.lower().startswith("ppd"):
            continue
        options = get_own_options(ini, section)
        if section in modules or options.get("file", "").strip("\"'").endswith(_MODULE_SUFFIXES):
            continue
        if not (prefix := re.match(rf"ppd$|{NAMES_SECTION}$|({prefixes})(?=.)", name, re.I)):
            raise PPDError(
                f"[{section}] is not a section of cosmosis-ppd. Use [ppd], [ppd_test_NAME], "
                f"[ppd_likelihood_NAME], [ppd_template_NAME] or [{NAMES_SECTION}]."
            )
        name = prefix[0].lower() + name[prefix.end() :]
        name = first_spellings.setdefault(name.lower(), name)
        sections.setdefault(name, {}).update(options)
    return sections


def read_likelihood_sections(
    sections: Sections,
) -> tuple[tuple[NamedEntriesAdapter, ...], dict[str, str]]:
    """Return the adapters that the `[ppd_likelihood_NAME]` describe, and their labels by NAME."""
    block_keys = "theory", "data", "covariance", "inverse_covariance"
    parsers: dict[str, Parser] = {
        **dict.fromkeys(block_keys, parse_block_key),
        "labels": parse_paths,
    }
    adapters, label_files = [], {}
    for section, options in _select_sections(sections, LIKELIHOOD_PREFIX).items():
        name = section.removeprefix(LIKELIHOOD_PREFIX).lower()
        values = _parse_section(section, options, parsers)
        if "labels" in values:
            label_files[name] = values.pop("labels")
        if values.keys() > {"theory", "data"}:
            adapters.append(NamedEntriesAdapter(name, **values))
        elif values or name not in label_files:
            raise PPDError(
                f"[{section}] needs theory, data, and covariance or inverse_covariance, unless it "
                "has only labels."
            )
    return tuple(adapters), label_files


def _read_parameter_names(options: Options) -> dict[str, str]:
    """Return the chains' name for each `section--name` of the pipeline, both in lower case."""
    names = {}
    for key, text in options.items():
        try:
            (chain_name,) = text.strip("\"' ").lower().split()
            names["--".join(parse_block_key(key))] = chain_name
        except ValueError:
            raise PPDError(
                f"[{NAMES_SECTION}] {key} = {text} is not valid. Give the pipeline's name and then "
                "the chain's, as in cosmological_parameters--omega_m = omegam."
            ) from None
    if len(set(names.values())) < len(names):
        raise PPDError(f"[{NAMES_SECTION}] has one name of the chain twice. Remove one line.")
    return names


def _read_templates(sections: Sections) -> tuple[TemplateFiles, ...]:
    """Return the files that each `[ppd_template_NAME]` names."""
    parsers = {"data_file": parse_paths, "baseline_file": parse_paths, "like_name": str.lower}
    templates = []
    for section, options in _select_sections(sections, TEMPLATE_PREFIX).items():
        name = section.removeprefix(TEMPLATE_PREFIX)
        values = _parse_section(section, options, parsers)
        if not values.keys() >= {"data_file", "baseline_file"}:
            raise PPDError(f"[{section}] needs both data_file and baseline_file.")
        if name.lower() in BUILT_IN_KINDS:
            raise PPDError(f"[{section}] has the name of a built-in template. Rename it.")
        templates.append(TemplateFiles(name, **values))
    return tuple(templates)


def _read_tests(sections: Sections, method: str, ini: ConfigParser) -> tuple[TestConfig, ...]:
    """Return the configuration of each `[ppd_test_NAME]`. There must be at least one.

    `method` is that of `[ppd]`, and `ini` supplies the output file of any earlier sampler.
    """
    configs = {}
    for section, options in _expand_bins(_select_sections(sections, TEST_PREFIX)).items():
        values = _parse_section(section, options, get_option_parsers(TestConfig))
        if not values.get("chain"):
            raise PPDError(f"[{section}] needs a chain. Add 'chain = ' and the path of one.")
        values["chain"] = resolve_sampler_output(values["chain"], ini)
        config = TestConfig(section.removeprefix(TEST_PREFIX), **values)
        if config.refit and not (config.given or config.replicate):
            raise PPDError(f"[{section}] has refit = T, so it needs 'given': the points to fit.")
        if config.has_no_given_points and (config.refit or not config.replicate):
            raise PPDError(f"[{section}] has given = none, so it needs 'replicate', and no refit.")
        if config.refit and method == "importance":
            raise PPDError(f"[{section}] has refit = T, which needs method = auto in [ppd].")
        configs[config.name.lower()] = config
    if not configs:
        raise PPDError("There is no test. Add a [ppd_test_NAME] section with 'chain = '.")
    return tuple(configs.values())


def _find_tests(
    key: str, names: Sequence[str], configs: Sequence[TestConfig]
) -> tuple[TestConfig, ...]:
    """Return the `configs` with the `names` that the option `key` of `[ppd]` lists, each once."""
    configs_by_name = {config.name.lower(): config for config in configs}
    for name in names:
        if name.lower() not in configs_by_name:
            raise PPDError(
                f"[ppd] {key} names '{name}', which is not a test of this run. "
                + suggest_choice(name, (config.name for config in configs))
            )
    return tuple(dict.fromkeys(configs_by_name[name.lower()] for name in names))


def _select_sections(sections: Sections, prefix: str) -> Sections:
    return {name: options for name, options in sections.items() if name.startswith(prefix)}


def _parse_section(section: str, options: Options, parsers: Mapping[str, Parser]) -> dict[str, Any]:
    """Return the parsed values of `options`. An empty one is left out, so its default applies."""
    values = {}
    for key, text in options.items():
        if key not in parsers:
            raise PPDError(f"[{section}] has no option '{key}'. {suggest_choice(key, parsers)}")
        if re.search(r"\n\s*\w+\s*=", text):
            raise PPDError(f"The line after '{key}' in [{section}] is indented. Unindent it.")
        if variable := re.search(r"\$\{(\w+)\}", text):
            raise PPDError(
                f"[{section}] {key} = {text}: {variable[0]} was not expanded. Export "
                f"{variable[1]}; a value after -p needs the shell to expand it."
            )
        if text := text.strip().strip("\"'"):
            try:
                values[key] = parsers[key](text)
            except ValueError as error:
                raise PPDError(f"[{section}] {key} = {text} is not valid: {error}.") from None
    return values


def _expand_bins(sections: Sections) -> Sections:
    """Replace each section that has a `bins` option by one copy per bin, with `{bin}` filled in."""
    expanded: dict[str, dict[str, str]] = {}
    for name, options in sections.items():
        bins = parse_words(options.get("bins", ""))
        if bool(bins) != ("{bin}" in name):
            raise PPDError(
                f"[{name}] needs both numbers in 'bins' and {{bin}} in its name, or neither."
            )
        for number in bins or ("once",):
            copy = expanded.setdefault(name.replace("{bin}", number), {})
            copy |= {key: options[key].replace("{bin}", number) for key in options if key != "bins"}
    return expanded


def _check_safety_options(ini: ConfigParser, ppd_options: Options) -> None:
    """Refuse a `blind` or `gate` that is set in another section and not in [ppd]."""
    sections = {name: get_own_options(ini, name) for name in ini.sections()}
    for section, options in {ini.default_section: ini.defaults(), **sections}.items():
        for key in ("blind", "gate"):
            if key in options and key not in ppd_options:
                raise PPDError(
                    f"'{key}' is set in [{section}], where it has no effect on the tests. Move it "
                    f"to [ppd]. If it is a module's own option, give [ppd] a '{key}' too."
                )


def _compute_config_digest(sections: Sections) -> str:
    """Return a hash of the options that the results depend on, whatever their order."""
    items = {name: sorted(options.items()) for name, options in sections.items()}
    items["ppd"] = [(key, text) for key, text in items["ppd"] if key not in _OUTPUT_OPTIONS]
    return compute_digest(sorted(items.items()))


def _format_sections(sections: Sections) -> str:
    """Return the sections as the text of an ini file."""
    blocks = (
        [f"[{name}]", *(f"{key} = {text}" for key, text in options.items())]
        for name, options in sections.items()
    )
    return "\n\n".join(map("\n".join, blocks))
