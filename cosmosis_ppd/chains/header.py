"""A chain's header: its column names, and the ini files that CosmoSIS embeds in it."""

import re
from collections.abc import Container, Mapping
from configparser import ConfigParser, InterpolationError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

FOREIGN_SECTION = "getdist"
"""The section of the parameters of a chain whose format has no sections."""


@dataclass(frozen=True)
class Header:
    """Everything in a chain file that comes before the samples.

    The methods name an embedded ini file by its `kind`, which is PARAMS, VALUES or PRIORS.

    Attributes
    ----------
    columns
        The column names, in lower case. Importance output repeats some.
    metadata
        The `#key=value` lines, with the keys in lower case.
    comments
        The `##` lines without that prefix. They contain the ini files.
    sampled_names
        The parameters to read as samples, if they are not the ones that CosmoSIS's metadata give.
    aliases
        The new `section--name` of each renamed parameter, by its name in the ini files.
    is_marginal
        Whether `sampled_names` include a derived parameter, so that they have no known prior.
    """

    columns: tuple[str, ...]
    metadata: Mapping[str, str]
    comments: tuple[str, ...]
    sampled_names: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    is_marginal: bool = False

    def get_ini_lines(self, kind: str) -> list[str]:
        """Return the lines of an embedded file, with each multi-line value joined into one."""
        upper_lines = [line.upper() for line in self.comments]
        start, end = f"START_OF_{kind}_INI", f"END_OF_{kind}_INI"
        if start not in upper_lines or end not in upper_lines:
            return []
        lines: list[str] = []
        for line in self.comments[upper_lines.index(start) + 1 : upper_lines.index(end)]:
            if line.startswith("[") or re.match(r"[^\s=]+\s*=", line):
                lines.append(line)
            elif line and lines and not lines[-1].startswith("["):
                lines[-1] += " " + line
        return lines

    def parse_ini(self, kind: str, *, inherit: bool = True) -> dict[str, dict[str, str]]:
        """Return an embedded file as options by section, with sections and keys in lower case.

        `%(NAME)s` is expanded, except in a value that refers to a name that the header lacks.
        Without `inherit`, [DEFAULT] is an ordinary section.
        """
        parser = ConfigParser(strict=False, default_section="default" if inherit else "")
        lines = [line.lower() if line[0] == "[" else line for line in self.get_ini_lines(kind)]
        parser.read_string("\n".join(["[default]", *lines]))
        sections = {name: dict(parser.items(name, raw=True)) for name in parser.sections()}
        for section, options in sections.items():
            for key in options:
                with suppress(InterpolationError):
                    options[key] = parser.get(section, key)
        return sections

    def list_section_names(self, kind: str) -> set[str]:
        """Return the sections of an embedded file, in their original letter case."""
        return {line[1:].split("]")[0] for line in self.get_ini_lines(kind) if line.startswith("[")}

    def get_own_options(self, section: str) -> dict[str, str]:
        """Return a module's options without those that it inherits from [DEFAULT]."""
        declared = self.parse_ini("PARAMS", inherit=False).get(section, {})
        return {key: value for key, value in self.modules[section].items() if key in declared}

    @cached_property
    def params(self) -> dict[str, dict[str, str]]:
        """The embedded params file, as options by section."""
        return self.parse_ini("PARAMS")

    @cached_property
    def values(self) -> dict[str, str]:
        """The value or range of each parameter in the embedded values file, by `section--name`."""
        return self.parse_parameters("VALUES")

    def parse_parameters(self, kind: str, sections: Container[str] | None = None) -> dict[str, str]:
        """Return the options of an embedded values or priors file by their new `section--name`.

        With `sections`, any others are left out.
        """
        texts = {
            f"{section}--{key}": text
            for section, options in self.parse_ini(kind).items()
            for key, text in options.items()
            if sections is None or section in sections
        }
        kept = {name: text for name, text in texts.items() if name not in self.aliases}
        return kept | {new: texts[old] for old, new in self.aliases.items() if old in texts}

    @property
    def sampler(self) -> str:
        """The sampler that wrote the chain, or "" if the header does not name it."""
        return self.metadata.get("sampler", "").lower()

    @property
    def importance_options(self) -> dict[str, str]:
        """The options of the importance sampler, if that wrote the chain."""
        return self.params.get("importance", {}) if self.sampler == "importance" else {}

    @property
    def modules(self) -> dict[str, dict[str, str]]:
        """The options of each module in the chain's pipeline, by section."""
        names = self.params.get("pipeline", {}).get("modules", "").lower().split()
        return {name: self.params.get(name, {}) for name in names}

    @property
    def likelihoods(self) -> list[str] | None:
        """The names in `[pipeline] likelihoods`, or None if it is unset and all were summed."""
        names = self.params.get("pipeline", {}).get("likelihoods")
        return None if names is None else names.lower().split()


def find_theory_columns(header: Header, like_name: str) -> list[int]:
    """Return the indices of the columns saved by `extra_output = data_vector/NAME_theory#N`.

    The list is empty if there are none. Where a name is repeated, its first column is taken.
    """
    first_index = {name: index for index, name in reversed(list(enumerate(header.columns)))}
    indices: list[int] = []
    while (name := f"data_vector--{like_name.lower()}_theory_{len(indices)}") in first_index:
        indices.append(first_index[name])
    return indices


def get_saved_like_name(header: Header) -> str:
    """Return the likelihood whose theory is saved in a chain, or `2pt` unless there is just one."""
    matches = (re.fullmatch("data_vector--(.+)_theory_0", name) for name in header.columns)
    names = {match[1] for match in matches if match}
    return names.pop() if len(names) == 1 else "2pt"


def list_sampled_names(header: Header) -> tuple[str, ...]:
    """Return the sampled parameters, which are by default the first `n_varied` columns.

    Without a usable `n_varied`, they are the columns that have a range in the header's values file,
    or, without that file, all parameter columns that are not the output of a likelihood.
    """
    if header.sampled_names:
        return header.sampled_names
    count = header.metadata.get("n_varied", "")
    if count.isdigit() and all("--" in name for name in header.columns[: int(count)]):
        return header.columns[: int(count)]
    names = [name for name in dict.fromkeys(header.columns) if "--" in name]
    if header.values:
        return tuple(name for name in names if len(header.values.get(name, "").split()) > 1)
    return tuple(name for name in names if not name.startswith(("data_vector--", "likelihoods--")))
