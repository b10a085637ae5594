"""Batch evaluation of a pipeline, which calls it only for the rows that its cache lacks."""

import hashlib
import math
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..config.schema import RunConfig
from ..exceptions import PPDError, suggest_choice
from ..likelihoods.labels import apply_labels
from ..likelihoods.module_options import Options
from ..parallel.executor import Executor
from ..runtime.files import compute_digest
from ..runtime.log import format_duration, logger
from . import execution, worker
from .cache import CachedRow, Call
from .cache_opening import find_cache, find_primary_cache, prepare_cache
from .execution import WorkerConfig
from .reconfiguration import ReconfiguredLikelihood, run_reconfigured_module

_MIN_TIMED_CALLS = 20
"""A stage's duration is predicted above this many calls, and measured above this many a process."""

type BatchResult = tuple[Array, dict[str, Array]]
"""The (call, point) theory, with NaN where a call failed, and each scalar's (call,) values."""


@dataclass(frozen=True, eq=False)
class CallBatch:
    """Pipeline calls that vary the same parameters.

    Attributes
    ----------
    test_name
        The test to which new evaluations are attributed.
    names
        The `section--name` of each parameter that varies.
    values : (call, parameter) array
        The values of those parameters.
    fixed
        The values of all other parameters.
    primary_only
        Whether only the first likelihood is needed, so that the theory of the others may be NaN.
    """

    test_name: str
    names: tuple[str, ...]
    values: Array
    fixed: Mapping[str, float]
    primary_only: bool = False

    def compute_keys(self) -> list[str]:
        """Return each call's cache key, which does not depend on the order of the columns."""
        order = np.argsort(self.names)
        prefix = compute_digest(sorted(self.names), sorted(self.fixed.items())).encode()
        rows = np.ascontiguousarray(self.values[:, order], float)
        return [hashlib.blake2b(prefix + row.tobytes(), digest_size=16).hexdigest() for row in rows]

    def get_call(self, row: int) -> Call:
        """Return the values of all parameters in one row."""
        return {**self.fixed, **dict(zip(self.names, self.values[row].tolist(), strict=True))}


class CachedPipeline:
    """A CosmoSIS pipeline and its theory cache. `open_cache` must be called before any evaluation.

    Parameters
    ----------
    path
        The pipeline's ini file, or `execution.MAIN_PIPELINE`.
    config
        The configuration of the run.
    executor
        Runs the pipeline calls.
    evaluation_counts
        The number of new calls by test name, which this object increases.

    Attributes
    ----------
    parameters
        CosmoSIS's parameter objects, by `section--name`.
    settings
        The thresholds of the run.
    failure_reason
        The cause of a recent failed call, or "" if none has failed.
    cache, metadata
        The theory cache, and the description of its rows.
    likelihoods
        The data, noise and labels of the likelihoods that can be tested.
    unreadable_reasons
        Why each of the other likelihoods can't be tested.
    module_sections, module_options
        The ini section of each likelihood's module, and its options with those of [DEFAULT], by the
        likelihood's name.
    has_varying_modes, covariance_digests
        As in `worker.PipelineInspection`.
    """

    def __init__(
        self, path: str, config: RunConfig, executor: Executor, evaluation_counts: Counter[str]
    ) -> None:
        self.cosmosis_pipeline = execution.get_pipeline(path)
        self.parameters = {str(p).lower(): p for p in self.cosmosis_pipeline.parameters}
        self.settings, self.failure_reason = config.accuracy, ""
        self._executor, self._evaluation_counts = executor, evaluation_counts
        self._worker_config = WorkerConfig(path, config.options, config.accuracy, config.adapters)
        self._label_files = config.label_files
        self._pending: list[tuple[CallBatch, Future[BatchResult]]] = []
        self._reconfigured: dict[str, ReconfiguredLikelihood | None] = {}

    def open_cache(self, first_calls: CallBatch) -> None:
        """Inspect the pipeline at some of `first_calls`, and keep its cache only if that agrees.

        Only the pipeline knows which files and variables it reads, so every run must do this.
        """

        def evaluate_calls(calls: Sequence[Call]) -> list[CachedRow]:
            self._evaluation_counts[first_calls.test_name] += len(calls)
            tasks = [(self._worker_config, call) for call in calls]
            return self._executor.map_tasks(worker.evaluate_call, tasks)

        inspection = self._inspect_pipeline(first_calls)
        self.cache = find_cache(inspection.config, inspection.metadata.like_names)
        self._worker_config = replace(inspection.config, cache_directory=self.cache.directory)
        self.metadata = prepare_cache(self.cache, inspection, evaluate_calls)
        labels = inspection.discovered.labels
        self.likelihoods = apply_labels(self.metadata.likelihoods, labels, self._label_files)
        inspection = replace(inspection, metadata=self.metadata)
        self._primary_cache = find_primary_cache(inspection, evaluate_calls)

    def get_section_options(self, section: str) -> dict[str, str]:
        """Return a module's options, without those that it inherits from [DEFAULT]."""
        return execution.get_section_options(self.cosmosis_pipeline, section)

    def reconfigure_likelihood(
        self, like_name: str, options: Options, test_name: str
    ) -> ReconfiguredLikelihood | None:
        """Return what a likelihood's module selects with other `options`, or None if it fails.

        Each set of options is run once, and counts as one evaluation for `test_name` if it works.
        """
        if (key := _digest_options(like_name, options)) not in self._reconfigured:
            section = self.module_sections[like_name]
            task = self._worker_config, section, like_name, self._successful_call, options
            (self._reconfigured[key],) = self._executor.map_tasks(run_reconfigured_module, [task])
            self._evaluation_counts[test_name] += self._reconfigured[key] is not None
        return self._reconfigured[key]

    def submit_calls(self, batch: CallBatch) -> Callable[[], BatchResult]:
        """Queue `batch`, and return a function that returns its result.

        The first such function to be called evaluates all queued batches in one parallel stage.
        """
        future: Future[BatchResult] = Future()
        self._pending.append((batch, future))

        def get_result() -> BatchResult:
            if not future.done():
                self._evaluate_pending()
            return future.result()

        return get_result

    def _inspect_pipeline(self, batch: CallBatch) -> worker.PipelineInspection:
        """Make the pipeline's first calls, and record what they show about its likelihoods."""
        logger.info("Calling the pipeline, to learn its data vector")
        calls = {key: batch.get_call(row) for row, key in enumerate(batch.compute_keys())}
        task = self._worker_config, calls
        (inspection,) = self._executor.map_tasks(worker.inspect_pipeline, [task])
        self._evaluation_counts[batch.test_name] += len(inspection.rows)
        first_success = max(inspection.rows.values(), key=lambda row: math.isfinite(row.theory[0]))
        self._successful_call = first_success.call
        self.has_varying_modes = inspection.has_varying_modes
        self.unreadable_reasons = inspection.discovered.unreadable_reasons
        self.covariance_digests = inspection.covariance_digests
        self.module_sections = inspection.discovered.sections
        for name in self._label_files.keys() - self.module_sections.keys():
            raise PPDError(
                f"[ppd_likelihood_{name}] has labels for a likelihood that the pipeline lacks. "
                + suggest_choice(name, self.module_sections)
            )
        self.module_options: dict[str, Options] = {}
        for name, section in self.module_sections.items():
            options = execution.get_module_options(self.cosmosis_pipeline, section)
            self.module_options[name] = options
            self._reconfigured[_digest_options(name, options)] = inspection.selections.get(name)
        return inspection

    def _evaluate_pending(self) -> None:
        """Set the result of every queued batch, with one pipeline call for each uncached key."""
        rows = [(batch, row) for batch, _ in self._pending for row in range(len(batch.values))]
        keys = [key for batch, _ in self._pending for key in batch.compute_keys()]
        theory, scalars, missing = self.metadata.allocate_rows(len(keys))
        self.cache.fill_rows(keys, theory, scalars, missing)
        if self._primary_cache and (primary := self._primary_cache.read_metadata()):
            is_eligible = np.array([batch.primary_only for batch, _ in rows])
            remaining, columns = missing & is_eligible, primary.find_scalar_indices(self.metadata)
            primary_theory, primary_scalars = theory[:, : primary.point_count], scalars[:, columns]
            self._primary_cache.fill_rows(keys, primary_theory, primary_scalars, remaining)
            scalars[:, columns], missing[is_eligible] = primary_scalars, remaining[is_eligible]

        calls: dict[str, Call] = {}
        for index in np.flatnonzero(missing):
            batch, row = rows[index]
            if keys[index] not in calls:
                calls[keys[index]] = batch.get_call(row)
                self._evaluation_counts[batch.test_name] += 1
        if calls:
            self._run_calls(calls)
            self.cache.fill_rows(keys, theory, scalars, missing)
        if missing.any():
            raise PPDError(f"Rows just written to {self.cache.directory} are gone. Run this again.")

        stop = 0
        for batch, future in self._pending:
            start, stop = stop, stop + len(batch.values)
            by_name = dict(zip(self.metadata.scalar_names, scalars[start:stop].T, strict=True))
            future.set_result((theory[start:stop], by_name))
        self._pending.clear()

    def _run_calls(self, calls: dict[str, Call]) -> None:
        """Divide `calls`, by key, among the processes, each of which writes to the cache."""
        process_count = min(self._executor.size, len(calls))
        calls_per_process = math.ceil(len(calls) / process_count)
        message = f"Making {len(calls)} pipeline calls on {process_count} process(es)"
        if len(calls) > _MIN_TIMED_CALLS:
            duration = format_duration(calls_per_process * self.metadata.seconds_per_call)
            message += f", which take about {duration}"
        logger.info(message)
        items = list(calls.items())
        tasks = [
            (self._worker_config, dict(items[index::process_count]), index == 0)
            for index in range(process_count)
        ]
        start_time = time.perf_counter()
        failures = self._executor.map_tasks(worker.evaluate_and_cache, tasks)
        if failure := next(filter(None, failures), ""):
            self.failure_reason = failure
            logger.info(f"The first pipeline call to fail: {failure}")
        if calls_per_process > _MIN_TIMED_CALLS:
            seconds = (time.perf_counter() - start_time) / calls_per_process
            self.metadata = replace(self.metadata, seconds_per_call=seconds)
        self.cache.pack_files()


def _digest_options(like_name: str, options: Options) -> str:
    """Return the key under which a reconfigured likelihood is kept in memory."""
    return compute_digest(like_name, sorted(options.items()))
