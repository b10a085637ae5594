"""The tasks that call the pipeline. They can run in any process or on any MPI rank."""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..exceptions import PPDError
from ..likelihoods.block import (
    DATA_VECTOR_SECTION,
    digest_entry,
    list_names_with_suffix,
    read_log_norm,
)
from ..likelihoods.discovery import DiscoveredLikelihoods, discover_likelihoods, has_likelihoods
from ..runtime.log import track_progress
from . import execution
from .cache import CachedRow, CacheMetadata, Call, TheoryCache
from .execution import WorkerConfig
from .monitor import describe_call, set_expected_duration
from .reconfiguration import ReconfiguredLikelihood

_SAVE_INTERVAL, _MAX_UNSAVED_ROWS, _MIN_SAVE_COUNT = 2.0, 25, 15
"""A worker saves its rows after 2 seconds or 25 calls, and about 15 times in a shorter stage."""
_INSPECTION_CALL_COUNT = 3
"""With two calls, a non-Gaussian ln L would too often give the same normalisation by accident."""
_WARM_UP_RATIO = 0.8
"""A pipeline is still warming up while a call takes under this fraction of the time of the last."""


@dataclass(frozen=True)
class PipelineInspection:
    """What the first calls of a pipeline show.

    Attributes
    ----------
    config
        The worker configuration, completed with all but its `cache_directory`.
    metadata
        The likelihoods and scalars that the pipeline writes.
    rows
        The output of each call that was made, by its cache key, with NaN for those that failed.
    discovered
        The likelihoods in the block, and the reasons why some can't be read.
    has_varying_modes
        Whether the modes that a likelihood marginalises changed between calls.
    selections
        The points that each likelihood selects with the pipeline's own options, by its name.
    covariance_digests
        A hash of each likelihood's covariance, or else of its inverse, by its key in the block.
        Matrices that changed between calls are left out.
    """

    config: WorkerConfig
    metadata: CacheMetadata
    rows: dict[str, CachedRow]
    discovered: DiscoveredLikelihoods
    has_varying_modes: bool
    selections: dict[str, ReconfiguredLikelihood]
    covariance_digests: dict[str, str]


def inspect_pipeline(config: WorkerConfig, calls: dict[str, Call]) -> PipelineInspection:
    """Make the first few `calls`, by key, and find the likelihoods and scalars in their blocks."""
    pipeline = execution.get_pipeline(config.path)
    blocks, module_count, seconds = _run_first_calls(config, calls)
    successful = [block for block in blocks.values() if block is not None]
    first, last = successful[0], successful[-1]
    get_options = partial(execution.get_module_options, pipeline)
    like_names, data_file = config.options.like_name, config.options.data_file
    modules = execution.get_modules(pipeline)
    discovered = discover_likelihoods(
        successful, like_names, config.adapters, data_file, get_options, modules, config.settings
    )
    config = replace(
        config,
        adapters=discovered.adapters,
        offset_names=discovered.offset_names,
        module_count=module_count,
        normalisations=tuple(entries.normalisation for entries in discovered.entries),
    )
    names = [entries.like_name for entries in discovered.entries]
    scalars = _list_scalar_names(pipeline, first, last, names)
    source_digest = execution.digest_imported_sources()
    metadata = CacheMetadata(discovered.entries, scalars, seconds, source_digest)
    rows = {key: _read_row(config, metadata, calls[key], block)[0] for key, block in blocks.items()}
    # Reading a theory vector adjusts it only if its block has other modes than the first block.
    unadjusted = np.hstack([last[DATA_VECTOR_SECTION, f"{name}_theory"] for name in names])
    last_row = next(rows[key] for key, block in blocks.items() if block is last)
    modes_vary = not np.array_equal(last_row.theory, unadjusted, equal_nan=True)
    selections = {
        entries.like_name: ReconfiguredLikelihood.from_entries(entries, first)
        for entries in discovered.entries
    }
    digests = {}
    for name in names:
        for key in (f"{name}_covariance", f"{name}_inverse_covariance"):
            if (digest := digest_entry(first, key)) and digest == digest_entry(last, key):
                digests[key] = digest
                break
    return PipelineInspection(config, metadata, rows, discovered, modes_vary, selections, digests)


def evaluate_call(config: WorkerConfig, call: Call) -> CachedRow:
    """Return one call's row without caching it. It is NaN if it does not fit the metadata."""
    metadata = _load_metadata(config)
    block, _ = _run_call(config, call)
    try:
        return _read_row(config, metadata, call, block)[0]
    except PPDError:
        return _read_row(config, metadata, call, None)[0]


def evaluate_and_cache(config: WorkerConfig, calls: dict[str, Call], show_progress: bool) -> str:
    """Make the `calls`, by key, and cache their rows often enough that a kill loses few.

    Return the cause of the first failed call, or "" if none failed.
    """
    cache, metadata = TheoryCache(config.cache_directory), _load_metadata(config)
    batch_size = max(min(len(calls) // _MIN_SAVE_COUNT, _MAX_UNSAVED_ROWS), 2)
    unsaved: dict[str, CachedRow] = {}
    save_time, first_failure = time.time(), ""
    for key in track_progress(calls, "Pipeline calls") if show_progress else calls:
        block, failure = _run_call(config, calls[key])
        unsaved[key], read_failure = _read_row(config, metadata, calls[key], block)
        if not first_failure and np.isnan(unsaved[key].theory).any():
            cause = failure or read_failure or "the theory or ln L was not finite"
            first_failure = cause + describe_call(calls[key])
        if len(unsaved) >= batch_size or time.time() - save_time > _SAVE_INTERVAL:
            cache.add_rows(unsaved)
            unsaved, save_time = {}, time.time()
    if unsaved:
        cache.add_rows(unsaved)
    return first_failure


def _run_first_calls(
    config: WorkerConfig, calls: dict[str, Call]
) -> tuple[dict[str, Any], int, float]:
    """Make `calls` until three have succeeded and, in a dry run, they stop getting faster.

    Returns
    -------
    blocks
        The DataBlock of each call that was made, by key, or None if it failed. At least one worked.
    module_count
        The number of modules that must run to give the likelihoods.
    seconds
        The duration of the fastest call. The first calls often compile code or fill caches.
    """
    pipeline = execution.get_pipeline(config.path)
    modules, module_count = execution.list_evaluated_modules(pipeline)
    blocks: dict[str, Any] = {}
    durations: list[float] = []
    for key, call in calls.items():
        start_time, block = time.perf_counter(), execution.make_block(call)
        failure = execution.run_modules(pipeline, modules[:module_count], block, call)
        # Modules after ppd_pvalues are there to use its values, unless the likelihood is one.
        if not failure and not has_likelihoods(block, config.options.like_name):
            failure = execution.run_modules(pipeline, modules[module_count:], block, call)
            module_count = len(modules)
        blocks[key] = None if failure else block
        if not failure:
            durations.append(time.perf_counter() - start_time)
        if len(durations) >= _INSPECTION_CALL_COUNT:
            is_warming_up = durations[-1] < _WARM_UP_RATIO * durations[-2]
            if not (is_warming_up and config.options.dry_run):
                break
    if not durations:
        raise PPDError(
            f"The pipeline fails at the chain's best samples ({failure}). Check that it is the "
            "pipeline that the chain was run with, and that it runs under the test sampler."
        )
    return blocks, module_count, min(durations)


def _list_scalar_names(
    pipeline: Any, first_block: Any, last_block: Any, like_names: list[str]
) -> tuple[str, ...]:
    """Return the `section--name` of each scalar that is cached with the theory.

    They are each term of ln L (but not that of `like_names` if it has only one), the derived
    parameters in `extra_output`, and each `NAME_norm` that differs between the two blocks.
    """
    keys = list_names_with_suffix(first_block, "", "likelihoods")
    omitted = f"{like_names[0]}_like" if len(like_names) == 1 else ""
    names = [f"likelihoods--{key}" for key in keys if key != omitted]
    for section, key in pipeline.extra_saves:
        is_derived = section.lower() not in ("ppd", DATA_VECTOR_SECTION, "likelihoods")
        is_present = is_derived and first_block.has_value(section, key)
        if is_present and isinstance(first_block[section, key], float):
            names.append(f"{section}--{key}".lower())
    for name in like_names:
        if read_log_norm(first_block, name) != read_log_norm(last_block, name):
            names.append(f"{DATA_VECTOR_SECTION}--{name}_norm")
    return tuple(names)


def _read_row(
    config: WorkerConfig, metadata: CacheMetadata, call: Call, block: Any
) -> tuple[CachedRow, str]:
    """Return the row in a call's `block`, which is None if the call failed, and any read error.

    If the primary likelihood can't be read, PPDError is raised. Any other likelihood then gets NaN,
    which affects only the tests that use it, and the error is returned as text.
    """
    keys = [tuple(name.split("--", 1)) for name in metadata.scalar_names]
    if block is None:
        nan_theory = np.full(metadata.point_count, np.nan)
        return CachedRow(call, nan_theory, np.full(len(keys), np.nan)), ""
    primary, *others = metadata.entries
    theory, failure = [primary.read_theory(block, config.settings)], ""
    for entries in others:
        try:
            theory.append(entries.read_theory(block, config.settings))
        except PPDError as error:
            theory.append(np.full(len(entries.data), np.nan))
            failure = f"{error} Or set like_name to a list without '{entries.like_name}'"
    scalars = [block[key] if block.has_value(*key) else np.nan for key in keys]
    return CachedRow(call, np.concatenate(theory), np.array(scalars, float)), failure


def _load_metadata(config: WorkerConfig) -> CacheMetadata:
    """Return the cache's metadata with this run's normalisations, and set the watchdog's timeout.

    Each worker reads it from disk, since its matrices are too large to send with every task.
    """
    if (metadata := TheoryCache(config.cache_directory).read_metadata()) is None:
        raise PPDError(
            f"A process can't read {config.cache_directory}. Put output_dir where all can see it."
        )
    set_expected_duration(metadata.seconds_per_call)
    pairs = zip(metadata.entries, config.normalisations, strict=True)
    entries = tuple(replace(stored, normalisation=value) for stored, value in pairs)
    return replace(metadata, entries=entries)


def _run_call(config: WorkerConfig, call: Call) -> tuple[Any, str]:
    """Return the block after one call and "", or None and the cause of the failure."""
    pipeline, block = execution.get_pipeline(config.path), execution.make_block(call)
    modules = execution.list_evaluated_modules(pipeline)[0][: config.module_count]
    if failure := execution.run_modules(pipeline, modules, block, call):
        return None, failure
    for adapter in config.adapters:
        adapter.copy_vectors(block, execution.get_modules(pipeline))
    return block, ""
