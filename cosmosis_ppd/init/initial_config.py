"""Write the ini files that rebuild a chain's pipeline and test its goodness of fit."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cosmosis.samplers import Sampler

from ..chains.header import list_sampled_names
from ..chains.paths import find_chain_files
from ..chains.table import read_header
from ..exceptions import PPDError
from ..likelihoods.module_options import EVALUATED_PREFIXES, is_literal
from ..runtime.files import write_atomically
from .file_finder import FileFinder, find_standard_library
from .ini_document import DEFAULT, IniDocument, escape_ini_value, format_comment, make_printable
from .path_resolver import PathResolver

_PPD_RUNTIME = {"sampler": "ppd", "import_samplers": "${PPD}/modules/ppd_sampler/ppd_sampler.py"}
_PPD_SECTIONS = """
[ppd]
output_dir = ppd_out

[ppd_test_fit]
chain = {chain}

; For a consistency test, widen the likelihood above to predict the other points too, then add:
; [ppd_test_consistency]
; chain = {chain}
; replicate = rest
"""
_REMOVED_OPTIONS = {
    # [runtime] and [pipeline] would inherit these, which run commands and overwrite files.
    DEFAULT: ("pre_script", "post_script", "failure_log"),
    "pipeline": ("failure_log", "debug", "quiet", "timing", "fast_slow", "first_fast_module"),
}


@dataclass(frozen=True)
class InitResult:
    """The outcome of `cosmosis-ppd init`. As a string, it is the summary that the command prints.

    Attributes
    ----------
    written_paths
        The params, values and priors files.
    resolved_paths
        One line for each option whose path was replaced by a local one.
    todo_items
        What the user must still do.
    """

    written_paths: tuple[Path, ...]
    resolved_paths: tuple[str, ...]
    todo_items: tuple[str, ...]

    def __str__(self) -> str:
        lines = [f"Wrote {', '.join(map(str, self.written_paths))}."]
        if self.resolved_paths:
            lines += ["", "Found here:", *(f"  {item}" for item in self.resolved_paths)]
        if self.todo_items:
            lines += ["", "Left to fill in:", *(f"  {item}" for item in self.todo_items)]
        adverb = "Then" if self.todo_items else "Next"
        lines += ["", f"{adverb}: cosmosis-ppd run {self.written_paths[0]}"]
        return "\n".join(map(make_printable, lines))


def write_initial_config(chain: str, path: Path, libraries: Sequence[Path] = ()) -> InitResult:
    """Write the params file `path`, and values and priors files beside it, from a chain's header.

    The files that the header names are searched for under `libraries`, and then in the user's
    standard library. Any that are missing become to-do items, and do not prevent the writing.
    """
    chain_files = find_chain_files(chain)
    header = read_header(chain_files[0])
    values_path, priors_path = _choose_output_paths(path)
    ppd_sections = _PPD_SECTIONS.format(chain=_format_paths(*chain_files))
    if standard_library := find_standard_library():
        libraries = [*libraries, standard_library]
    finder = FileFinder(libraries, base_directories=[Path(), chain_files[0].parent])

    params = IniDocument(header.get_ini_lines("PARAMS"))
    values = IniDocument(header.get_ini_lines("VALUES"))
    priors = IniDocument(header.get_ini_lines("PRIORS"))
    root = params.get_expanded_value("runtime", "root")
    modules = params.get_expanded_value("pipeline", "modules").split()
    _prune_sections(params, modules)
    resolved_paths = PathResolver(params, finder).resolve_module_paths(modules, root)
    resolved_paths += PathResolver(priors, finder).resolve_prior_paths()
    params.sections["pipeline"]["values"] = _format_paths(values_path)
    params.sections["pipeline"]["priors"] = _format_paths(priors_path)
    params.sections["runtime"] |= _PPD_RUNTIME

    todo = params.todo_items + values.todo_items + priors.todo_items
    module_files = [params.get_expanded_value(module, "file") for module in modules]
    if not libraries and not all(map(os.path.isfile, module_files)):
        todo.append("No standard library was found. Run init with --library DIR and a new -o.")
    if not modules:
        todo.append("[pipeline] modules: the header names none. Add your pipeline.")
    if not values.list_options():
        names = ", ".join(list_sampled_names(header))
        todo.append(f"{values_path}: the header has no values. Give the ranges of {names}.")

    text = params.render_text() + ppd_sections
    if todo:
        comments = ["Left to fill in:", *(f"- {item}" for item in todo)]
        text = "\n".join(map(format_comment, comments)) + "\n\n" + text
    write_atomically(values_path, values.render_text())
    write_atomically(priors_path, priors.render_text())
    write_atomically(path, text)
    return InitResult((path, values_path, priors_path), tuple(resolved_paths), tuple(todo))


def _choose_output_paths(path: Path) -> tuple[Path, Path]:
    """Return the values and priors files for the params file `path`. None of them may exist."""
    values_path = path.parent / f"{path.stem}_values.ini"
    priors_path = path.parent / f"{path.stem}_priors.ini"
    for target in (path, values_path, priors_path):
        if os.path.lexists(target):
            raise PPDError(f"{target} exists already. Choose another name with -o.")
    if len(str(path).split()) > 1:
        raise PPDError(f"CosmoSIS would split '{priors_path}' at its spaces. Use another -o.")
    return values_path, priors_path


def _format_paths(*paths: Path) -> str:
    """Return paths as one ini value, or raise an error if they can't be escaped."""
    text = " ".join(map(str, paths))
    if (value := escape_ini_value(text)) is None:
        raise PPDError(f"An ini file can't hold the path '{text}'. Rename the file.")
    return value


def _prune_sections(params: IniDocument, modules: Sequence[str]) -> None:
    """Remove the original run's samplers, output, scripts and unused modules from `params`.

    Options that could run code are commented out, since a chain may come from anyone.
    """
    global_sections = params.get_expanded_value("runtime", "global").split()
    required_sections = {DEFAULT, "pipeline", *modules, *global_sections}
    for section, options in list(params.sections.items()):
        name = section.strip().lower()
        controls_run = name in Sampler.registry or name == "output" or name.startswith("ppd")
        if section not in required_sections and ("file" in options or controls_run):
            del params.sections[section]

    # These three sections come first in the file.
    params.sections = {name: {} for name in (DEFAULT, "runtime", "pipeline")} | params.sections
    params.sections["runtime"] = {"global": " ".join(global_sections)} if global_sections else {}
    if "root" in params.sections[DEFAULT]:
        params.sections["runtime"]["root"] = "."
    params.sections["pipeline"].setdefault("modules", " ".join(modules))
    params.sections["pipeline"] |= {"values": "", "priors": ""}
    for section, keys in _REMOVED_OPTIONS.items():
        for key in keys:
            params.sections[section].pop(key, None)

    for section, key in params.list_options():
        if key == "likelihood_only":
            # The likelihood is the same either way, but the tests need the theory.
            params.set_value((section, key), "F")
        elif _could_run_code(params, section, key):
            params.disable_option((section, key))
            params.add_todo((section, key), "it is run as Python. Uncomment it if you trust it.")


def _could_run_code(params: IniDocument, section: str, key: str) -> bool:
    """Return whether a module would evaluate the option as Python, and it is not a plain literal.

    An option in [DEFAULT] is expanded separately for each section that inherits it.
    """
    sections = params.sections if section == DEFAULT else [section]
    values = (params.get_expanded_value(name, key) for name in sections)
    return key.startswith(EVALUATED_PREFIXES) and not all(map(is_literal, values))
