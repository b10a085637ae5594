"""Reading, setting up and running the user's CosmoSIS pipeline in the current process."""

import copy
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar, Token
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from cosmosis.datablock import DataBlock
from cosmosis.runtime import Inifile, LikelihoodPipeline, Module

from ..config.options import get_own_options, read_ppd_sections
from ..config.schema import RunOptions
from ..exceptions import PPDError
from ..likelihoods.adapters import BlockAdapter, Modules
from ..likelihoods.block import has_zero_likelihood
from ..likelihoods.module_options import Options
from ..runtime.files import compute_digest, compute_file_digest
from ..runtime.resources import get_resource_directory
from ..runtime.streams import is_output_hidden, suppress_python_output
from ..stats.settings import AccuracySettings
from .cache import Call
from .monitor import monitor_call

MAIN_PIPELINE = ""
"""The path that stands for the pipeline of the run's own ini file."""
_INSTALL_DIRECTORIES = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
_PIPELINES: ContextVar[dict[str, LikelihoodPipeline]] = ContextVar("pipelines")
"""The pipelines that this process has set up for the current run, by the path of their ini file.

A pipeline can't be pickled, so a task names it by that path. Forked processes inherit the value.
"""


@dataclass(frozen=True)
class WorkerConfig:
    """What a process needs in order to call a pipeline and read its DataBlock.

    The last four attributes are known only after the pipeline's first calls.

    Attributes
    ----------
    path
        The pipeline's ini file, or `MAIN_PIPELINE`.
    options
        The `[ppd]` section.
    settings
        The thresholds of the run.
    adapters
        Those that the user configured and, after the first calls, those that were discovered.
    offset_names
        The likelihoods that marginalise a constant offset.
    module_count
        The number of modules to run, from the start of `list_evaluated_modules`.
    normalisations
        The constant ln L + χ²/2 of each likelihood.
    cache_directory
        The directory of the pipeline's theory cache.
    """

    path: str
    options: RunOptions
    settings: AccuracySettings
    adapters: tuple[BlockAdapter, ...]
    offset_names: tuple[str, ...] = ()
    module_count: int = 0
    normalisations: tuple[float, ...] = ()
    cache_directory: Path = Path()


class _TolerantInifile(Inifile):  # type: ignore[misc]
    """An ini file that expands `~` in paths, and allows any character in the ppd sections.

    CosmoSIS copies every option into each module's DataBlock, which can hold only ASCII. Iteration
    therefore omits the ppd sections, and the non-ASCII values of [DEFAULT].
    """

    def _read(self, lines: Iterable[str], name: str) -> Any:
        home = os.path.expanduser("~")
        start_of_path = re.compile(r"""^(%include\s+["']?|[^=;#]+=\s*["']?)~(?=/)""", re.I)
        return super()._read((start_of_path.sub(lambda m: m[1] + home, x) for x in lines), name)

    def __iter__(self) -> Iterator[tuple[tuple[str, str], str]]:
        ppd_sections = {name.lower() for name in read_ppd_sections(self)}
        for (section, key), value in super().__iter__():
            is_allowed = value.isascii() or key in self._sections[section]
            if is_allowed and section.strip().lower() not in ppd_sections:
                yield (section, key), value

    def items(self, section: str, *arguments: Any, **options: Any) -> list[tuple[str, str]]:
        items = super().items(section, *arguments, **options)
        return [item for item in items if section != self.default_section or item[1].isascii()]


def read_ini(path: str, override: Mapping[tuple[str, str], str] | None = None) -> Inifile:
    """Read an ini file as CosmoSIS does, with `override` values by (section, option)."""
    try:
        with open(path, encoding="utf-8-sig") as stream:
            return _TolerantInifile(stream, override=override, print_include_messages=False)
    except OSError as error:
        raise PPDError(
            f"Can't read the ini file {path}: {error.strerror}. Check its path."
        ) from None
    except Exception as error:
        raise PPDError(
            f"Can't read the ini file {path}: {error}\nIt must be UTF-8 text in CosmoSIS's format, "
            "with every ${VARIABLE} exported, and only a path without spaces after %include."
        ) from None


def build_pipeline(ini: Inifile, name: str) -> LikelihoodPipeline:
    """Set up the pipeline in `ini`, which may be empty. `name` identifies it in an error."""
    try:
        if not ini.get("pipeline", "modules", fallback=""):
            return LikelihoodPipeline(ini, values={})
        _unload_shadowed_modules(ini)
        return LikelihoodPipeline(ini)
    except PPDError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        if "positive definite" in cause:
            cause += ". Its covariance needs repair"
        if isinstance(error, UnicodeEncodeError):
            cause = f"CosmoSIS takes only ASCII in a module's options, and not '{error.object}'"
        raise PPDError(
            f"The pipeline in {name} fails to set up ({cause}). Make it run under "
            "CosmoSIS's test sampler first."
        ) from None


def _unload_shadowed_modules(ini: Inifile) -> None:
    """Remove from `sys.modules` the user's files that are named like files of this pipeline.

    CosmoSIS imports a module by its base name, so it would silently reuse an earlier pipeline's.
    """
    root = Path(ini.get("runtime", "root", fallback="."))
    for section in ini.get("pipeline", "modules").split():
        for file in (root / ini.get(section, "file")).resolve().parent.glob("*.py"):
            path = getattr(sys.modules.get(file.stem), "__file__", None)
            if path and not path.startswith(_INSTALL_DIRECTORIES) and Path(path).resolve() != file:
                del sys.modules[file.stem]


def register_pipeline(pipeline: LikelihoodPipeline) -> Token[dict[str, LikelihoodPipeline]]:
    """Return a context manager for one run, in which `pipeline` is the `MAIN_PIPELINE`.

    Every MPI rank must enter it. The other pipelines of the run are released when it exits.
    """
    return _PIPELINES.set({MAIN_PIPELINE: pipeline})


def get_pipeline(path: str = MAIN_PIPELINE) -> LikelihoodPipeline:
    """Return the pipeline of the ini file `path`, which is set up once per process and run."""
    if path not in (pipelines := _PIPELINES.get()):
        with suppress_python_output():
            pipelines[path] = build_pipeline(read_ini(path), path)
    return pipelines[path]


def get_module_options(pipeline: LikelihoodPipeline, section: str) -> dict[str, str]:
    """Return a module's options, with those that it inherits from [DEFAULT]."""
    return dict(pipeline.options.items(section)) if pipeline.options.has_section(section) else {}


def get_section_options(pipeline: LikelihoodPipeline, section: str) -> dict[str, str]:
    """Return a module's options, without those that it inherits from [DEFAULT]."""
    ini = pipeline.options
    return get_own_options(ini, section) if ini.has_section(section) else {}


def get_modules(pipeline: LikelihoodPipeline) -> Modules:
    """Return the pipeline's modules by their ini sections."""
    return {module.name: module for module in pipeline.modules}


def list_evaluated_modules(pipeline: LikelihoodPipeline) -> tuple[list[Module], int]:
    """Return all modules but `ppd_replica` and `ppd_pvalues`, and how many precede the latter."""
    modules: list[Module] = []
    pvalues_indices = []
    for module in pipeline.modules:
        origin = getattr(module.execute_function, "__module__", "")
        if origin == "cosmosis_ppd.plugin.pvalues":
            pvalues_indices.append(len(modules))
        elif origin != "cosmosis_ppd.plugin.replica":
            modules.append(module)
    return modules, min(pvalues_indices, default=len(modules))


def compute_cache_key(
    pipeline: LikelihoodPipeline, module_count: int, like_name: str, data_file: str
) -> str:
    """Return the name of a cache directory: a hash of the first modules' files and options.

    Options that are inherited from [DEFAULT] are left out. A change that the key misses is left to
    `cache_opening`, which recomputes some cached rows.

    Parameters
    ----------
    module_count
        The number of modules to include, from the start of `list_evaluated_modules`.
    like_name
        The names of the cached likelihoods, separated by spaces.
    data_file
        The option of that name in [ppd].
    """
    modules = []
    for module in list_evaluated_modules(pipeline)[0][:module_count]:
        options = sorted(get_section_options(pipeline, module.name).items())
        modules.append((compute_file_digest(Path(module.filename)), options))
    return compute_digest(modules, like_name, data_file)[:16]


def digest_modules(pipeline: LikelihoodPipeline) -> str:
    """Return a hash of the files and options of the modules before any `ppd_pvalues`."""
    return compute_cache_key(pipeline, list_evaluated_modules(pipeline)[1], "", "")


def digest_imported_sources() -> str:
    """Return a hash of the user's Python files that this process has imported.

    The standard library, installed packages and this package are left out.
    """
    package_directories = Path(__file__).parents[1], get_resource_directory() / "modules"
    excluded = (*_INSTALL_DIRECTORIES, *map(str, package_directories))
    modules = [module for name, module in list(sys.modules.items()) if "__" not in name]
    files = {vars(module).get("__file__") for module in modules if isinstance(module, ModuleType)}
    user_files = [Path(file) for file in files if file and not file.startswith(excluded)]
    return compute_digest(sorted(map(compute_file_digest, user_files)))


def make_block(call: Call) -> Any:
    """Return a DataBlock that holds the parameters of `call`."""
    block = DataBlock()
    for name, value in call.items():
        block[tuple(name.split("--", 1))] = value
    return block


def run_modules(
    pipeline: LikelihoodPipeline, modules: Sequence[Module], block: Any, call: Call
) -> str:
    """Run `modules` on the `block` of a `call`. Return the cause of a failure, or "" on success.

    A blind run omits the message of an exception, which could contain parameter values.
    """
    try:
        with monitor_call(call):
            is_successful = _make_subpipeline(pipeline, modules).run(block)
    except MemoryError:
        raise
    except Exception as error:
        return type(error).__name__ + ("" if is_output_hidden() else f": {error}")
    if not is_successful:
        return "a module returned an error status"
    return "a likelihood gave ln L = −∞" if has_zero_likelihood(block) else ""


def make_module_instance(pipeline: LikelihoodPipeline, section: str, options: Options) -> Module:
    """Set up and return a new instance of the module in `section`, with other `options`."""
    sections: dict[str, dict[str, str]] = {}
    for (name, key), value in pipeline.options:
        sections.setdefault(name, {})[key] = value
    sections[section] = dict(options)
    escaped = {
        name: {key: value.replace("%", "%%") for key, value in entries.items()}
        for name, entries in sections.items()
    }
    ini = Inifile(escaped)
    module = Module.from_options(section, ini, pipeline.root_directory)
    subpipeline = _make_subpipeline(pipeline, [module])
    # A module may register parameters during its setup, which must not reach the original.
    subpipeline.options, subpipeline.parameters = ini, []
    subpipeline.setup()
    return module


def _make_subpipeline(
    pipeline: LikelihoodPipeline, modules: Sequence[Module]
) -> LikelihoodPipeline:
    """Return a copy of `pipeline` that runs only `modules`, with no fast/slow caching."""
    subpipeline = copy.copy(pipeline)
    subpipeline.modules = list(modules)
    subpipeline.slow_subspace_cache, subpipeline.shortcut_module = None, 0
    return subpipeline
