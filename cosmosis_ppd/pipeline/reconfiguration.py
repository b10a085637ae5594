"""Running a likelihood module with a chain's options, to find which data points those select.

Each module interprets its scale cuts in its own way, so only the module can give the answer.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..arrays import Array
from ..likelihoods.block import BlockEntries, read_entries
from ..likelihoods.module_options import CUT_PREFIXES, Options, get_data_file, is_literal
from ..likelihoods.points import Points
from ..runtime.streams import suppress_python_output
from . import execution
from .cache import Call
from .execution import WorkerConfig

_STRUCTURAL_OPTIONS = {"file", "setup", "function", "cleanup"}
_STRUCTURAL_OPTIONS |= {"like_name", "likelihood_only", "output_section_name"}
"""Options that set which code runs and what it writes, and not which points it selects."""
_FACTOR_TOLERANCE = 1e-3
"""A factor this close to one is due to rounding, or to a mode with a tight prior."""
_TRACER_PATTERNS = re.compile(r"(?:[\w\s|^$-]|\.\*|\[[\w-]+\])*", re.ASCII)
"""The allowlist for `keep_tracers`, which `sacc_like` reads as regular expressions."""


@dataclass(frozen=True)
class ReconfiguredLikelihood:
    """The data points that a likelihood module selects with one set of options.

    Attributes
    ----------
    points
        Their labels.
    data : (point,) array
        Their values.
    variances : (point,) array
        The diagonal of the covariance, divided by any factor that only its inverse contains.
    normalisation
        The module's ln L + χ²/2.
    """

    points: Points
    data: Array
    variances: Array
    normalisation: float

    @classmethod
    def from_entries(cls, entries: BlockEntries, block: Any) -> ReconfiguredLikelihood:
        """Return the selection in `entries`, which were read from `block`."""
        variances = np.diag(entries.covariance) / _estimate_inverse_factor(entries)
        normalisation = entries.compute_total_normalisation(block)
        return cls(entries.points, entries.data, variances, normalisation)


def _estimate_inverse_factor(entries: BlockEntries) -> float:
    """Return f, for an inverse that is f C⁻¹ apart from marginalised modes, as with Hartlap's.

    C · inverse is then f times a projection, so a second product with it scales a vector by f.
    """
    sigma = np.sqrt(np.abs(np.diag(entries.covariance)))
    vector = np.random.default_rng(0).normal(0, sigma)
    once = entries.covariance @ (entries.inverse @ vector)
    twice = entries.covariance @ (entries.inverse @ once)
    factor = float(np.median(twice[once != 0] / once[once != 0]))
    return factor if abs(factor - 1) > _FACTOR_TOLERANCE else 1.0


def list_option_variants(
    pipeline_options: Options, section_keys: Sequence[str], chain_options: Options
) -> list[dict[str, str]]:
    """Return two sets of options with which the pipeline's module may reproduce a chain's.

    A chain file is untrusted input, so only literal values are taken from it. Paths and structural
    options always keep the pipeline's values.

    Parameters
    ----------
    pipeline_options
        The options of the pipeline's module, with those of [DEFAULT].
    section_keys
        The keys that the module's own section sets.
    chain_options
        The options of the corresponding module in the chain's header.

    Returns
    -------
    The first variant drops the pipeline's other cuts and `section_keys`, which the chain left at
    their defaults. The second keeps them, in case the module requires them.
    """

    def is_protected(key: str) -> bool:
        values = [options[key] for options in (pipeline_options, chain_options) if key in options]
        is_allowed = _TRACER_PATTERNS.fullmatch if key == "keep_tracers" else is_literal
        is_unsafe = any(not is_allowed(value) or os.path.exists(value) for value in values)
        return key in _STRUCTURAL_OPTIONS or is_unsafe

    adopted = {key: value for key, value in chain_options.items() if not is_protected(key)}
    retained = {
        key: value
        for key, value in pipeline_options.items()
        if is_protected(key) or not (key in section_keys or key.startswith(CUT_PREFIXES))
    }
    return [retained | adopted, {**pipeline_options, **adopted}]


def run_reconfigured_module(
    config: WorkerConfig, section: str, like_name: str, call: Call, options: Options
) -> ReconfiguredLikelihood | None:
    """Run the module in `section` with `options`, at one `call`. Return None if it fails.

    A new instance of the module runs on a copy of the block, and the likelihood `like_name` is read
    from that copy. What it prints is discarded, since failures are expected.
    """
    pipeline = execution.get_pipeline(config.path)
    block = _run_preceding_modules(pipeline, section, tuple(call.items()))
    if block is None:
        return None
    block = block.clone()
    with suppress_python_output():
        try:
            module = execution.make_module_instance(pipeline, section, options)
            if execution.run_modules(pipeline, [module], block, call):
                return None
            for adapter in config.adapters:
                if adapter.name == like_name:
                    adapter.copy_vectors(block, {section: module})
            data_files = config.options.data_file, get_data_file(options)
            entries = read_entries(block, like_name, *data_files)
            if like_name in config.offset_names:
                entries = entries.marginalise_offset(block)
            return ReconfiguredLikelihood.from_entries(entries, block)
        except MemoryError:
            raise
        except Exception, SystemExit:
            return None
        finally:
            # A module that stores its options in globals must get the original values back.
            original = {key: value for (name, key), value in pipeline.options if name == section}
            execution.make_module_instance(pipeline, section, original)


@lru_cache(maxsize=1)
def _run_preceding_modules(pipeline: Any, section: str, call: tuple[tuple[str, float], ...]) -> Any:
    """Return the block that the module in `section` receives, or None if an earlier one fails.

    This is the expensive part of a call, and is the same for every set of options.
    """
    modules, _ = execution.list_evaluated_modules(pipeline)
    index = [module.name.lower() for module in modules].index(section.lower())
    block = execution.make_block(dict(call))
    return None if execution.run_modules(pipeline, modules[:index], block, dict(call)) else block
