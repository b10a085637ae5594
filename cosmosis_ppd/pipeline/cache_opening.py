"""Finding a pipeline's theory cache, and keeping it only if the pipeline still reproduces it."""

from collections.abc import Sequence
from dataclasses import replace

from ..runtime.log import logger
from . import execution
from .cache import CachedRow, CacheMetadata, Call, TheoryCache
from .cache_validation import Evaluator, agrees_with_pipeline
from .worker import PipelineInspection


def find_cache(config: execution.WorkerConfig, like_names: tuple[str, ...]) -> TheoryCache:
    """Return a pipeline's cache for some likelihoods. Its directory may not exist yet."""
    pipeline, options = execution.get_pipeline(config.path), config.options
    names = " ".join(like_names)
    key = execution.compute_cache_key(pipeline, config.module_count, names, options.data_file)
    return TheoryCache(options.output_dir / "theory" / key)


def prepare_cache(
    cache: TheoryCache, inspection: PipelineInspection, evaluate: Evaluator
) -> CacheMetadata:
    """Return the metadata of `cache` for this run. An outdated cache is archived and restarted."""
    _migrate_unnamed_cache(inspection.config)
    current = inspection.metadata
    if (stored := cache.read_metadata()) and stored.agrees_with(current):
        # Cached rows are relative to the marginalised modes of the stored entries.
        metadata = replace(current, entries=stored.entries)
        if _is_reproduced(cache, stored, replace(inspection, metadata=metadata), evaluate):
            if stored.source_digest != current.source_digest:
                cache.write_metadata(metadata)
            return metadata
    if cache.directory.exists():
        archive = cache.archive_directory()
        logger.info(f"The pipeline has changed; its old theory is set aside in {archive}")
    cache.write_metadata(current)
    cache.add_rows(inspection.rows)
    return current


def find_primary_cache(inspection: PipelineInspection, evaluate: Evaluator) -> TheoryCache | None:
    """Return any valid cache of the first likelihood alone, for the tests that need no other."""
    cache = find_cache(inspection.config, inspection.metadata.like_names[:1])
    if (stored := cache.read_metadata()) and stored.is_primary_part_of(inspection.metadata):
        return cache if _is_reproduced(cache, stored, inspection, evaluate) else None
    return None


def _migrate_unnamed_cache(config: execution.WorkerConfig) -> None:
    """Rename a cache of format 1 whose key lacks the name of its likelihood.

    A directory that already has the new name is archived, so no row is deleted. The two are not
    merged, since each one's rows are relative to its own metadata.
    """
    unnamed = find_cache(config, ())
    if metadata := unnamed.read_metadata():
        named = find_cache(config, metadata.like_names)
        if named.directory.exists():
            named.archive_directory()
        unnamed.directory.rename(named.directory)


def _is_reproduced(
    cache: TheoryCache, stored: CacheMetadata, inspection: PipelineInspection, evaluate: Evaluator
) -> bool:
    """Return whether the inspected pipeline still reproduces `cache`, whose metadata is `stored`.

    A sample of the cached rows is recomputed, and a larger one if an imported file has changed.
    The inspection's rows that are in the cache are compared too, which costs no call.
    """
    current, columns = inspection.metadata, stored.find_scalar_indices(inspection.metadata)

    def restrict_row(row: CachedRow) -> CachedRow:
        return CachedRow(row.call, row.theory[: stored.point_count], row.scalars[columns])

    def evaluate_calls(calls: Sequence[Call]) -> list[CachedRow]:
        return list(map(restrict_row, evaluate(calls)))

    cache.drop_failed_rows()
    is_edited = stored.source_digest not in ("", current.source_digest)
    cached_rows = cache.choose_validation_rows(is_thorough=is_edited)
    new_rows = evaluate_calls([row.call for row in cached_rows])
    theory, scalars, missing = stored.allocate_rows(len(inspection.rows))
    cache.fill_rows(list(inspection.rows), theory, scalars, missing)
    for index, row in enumerate(inspection.rows.values()):
        if not missing[index]:
            cached_rows.append(CachedRow(row.call, theory[index], scalars[index]))
            new_rows.append(restrict_row(row))
    likelihoods = current.likelihoods.members[: len(stored.entries)]
    return agrees_with_pipeline(
        cached_rows, new_rows, stored, likelihoods, evaluate_calls, inspection.config.settings
    )
