"""The fiducial point around which simulations are drawn, and the noise that all tests share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..arrays import Array, Mask
from ..chains.chain import Chain
from ..chains.paths import find_chain_files
from ..config.schema import TestConfig
from ..config.selection import select_points
from ..exceptions import PPDError
from ..likelihoods.likelihood import Likelihoods
from ..likelihoods.points import locate_values
from ..pipeline.chain_theory import ChainTheory
from ..results.result import FiducialPoint
from ..stats.noise import compute_cholesky, compute_inverse_cholesky
from ..stats.samples import Samples
from ..stats.simulations import Simulations
from ..validation.budget import BEST_SAMPLE_COUNT
from ..validation.candidates import get_saved_points, is_prediction, list_candidates
from ..validation.inputs import Inputs
from ..validation.resolved_test import ResolvedTest


@dataclass(frozen=True, eq=False)
class Fiducial:
    """The few samples of a chain with the highest posterior. The first is the fiducial point.

    Attributes
    ----------
    chain : Chain
        The chain that they come from.
    likelihoods : Likelihoods
        The likelihoods whose data points the theory vectors cover.
    predicted : (point,)
        A mask of the data points at which there is theory.
    best : Samples
        The samples, in order of decreasing posterior.
    names : tuple of str
        The names of their parameters: those of the chain, then any that were fitted in addition.
    """

    chain: Chain
    likelihoods: Likelihoods
    predicted: Mask
    best: Samples
    names: tuple[str, ...]

    @classmethod
    def submit_best_samples(cls, config: TestConfig, inputs: Inputs) -> Callable[[], Fiducial]:
        """Submit the best samples of a test's chain, and return a function that gets the result.

        The samples are evaluated together with the next batch of pipeline calls.
        """
        chain = inputs.load_chain(config)
        saved = get_saved_points(inputs, config)
        if saved is not None and (saved.all() or inputs.open_pipeline(config) is None):
            source: ChainTheory = inputs.get_saved_theory(config, saved)
        else:
            source = inputs.get_pipeline_theory(config)
        rows = chain.find_best_rows(BEST_SAMPLE_COUNT)
        future = source.submit_rows(rows, np.ones(len(rows)), inputs.get_attributed_test(config))

        def get_result() -> Fiducial:
            try:
                best = future()
            except PPDError as error:
                raise PPDError(f"At the best samples of {chain.label}: {error}") from None
            return cls(chain, inputs.load_likelihoods(config), source.predicted, best, source.names)

        return get_result

    def describe_point(self) -> FiducialPoint:
        """Return the file, row and parameters of the fiducial point, for the results."""
        file_index, row = self.chain.origin[self.best.rows[0]].tolist()
        values = dict(zip(self.names, self.best.known_parameters[0].tolist(), strict=True))
        return FiducialPoint(chain=str(self.chain.paths[file_index]), row=row, parameters=values)

    def get_parameters(self, names: Sequence[str]) -> Array:
        """Return the parameters `names` of the best samples, as (sample, parameter)."""
        return self.best.known_parameters[:, [self.names.index(name) for name in names]]

    def locate_points(self, test: ResolvedTest) -> Array | None:
        """Return the indices of a test's points in the theory vectors, or None if any is absent."""
        if test.likelihoods is self.likelihoods:
            indices: Array | None = np.flatnonzero(test.used)
        else:
            indices = locate_values(test.data, self.likelihoods.data)
        return indices if indices is not None and self.predicted[indices].all() else None

    def get_theory(self, test: ResolvedTest) -> Array:
        """Return the theory of the best samples at a test's points, as (sample, point)."""
        return self.best.theory[:, self.locate_points(test)]

    def make_simulations(
        self, test: ResolvedTest, centre: Array, count: int, seed: int
    ) -> Simulations:
        """Return simulations of a test's points around `centre` (point,), with the shared noise.

        If the test has a different covariance, the shared noise is transformed linearly to have it.
        """
        indices = self.locate_points(test)
        assert indices is not None
        shared_covariance = self.likelihoods.noise.select_points(indices).covariance
        if np.array_equal(shared_covariance, test.noise.covariance):
            return Simulations(centre, self._noise_factor, count, seed, indices)
        whitener = compute_inverse_cholesky(shared_covariance)
        factor = compute_cholesky(test.noise.covariance) @ whitener @ self._noise_factor[indices]
        return Simulations(centre, factor, count, seed)

    @cached_property
    def _noise_factor(self) -> Array:
        """The Cholesky factor for the `predicted` points, with rows of zeros for all others."""
        covariance = self.likelihoods.noise.select_points(self.predicted).covariance
        factor = np.zeros((len(self.predicted), len(covariance)))
        factor[self.predicted] = compute_cholesky(covariance)
        return factor


def choose_fiducial_config(inputs: Inputs) -> TestConfig:
    """Return the test whose chain gives the run's fiducial point.

    That chain is the option `fiducial_chain`, or else the converged chain that was fitted to most
    points. If no test uses the `fiducial_chain`, a configuration is created for it.
    """
    run_config = inputs.config
    if not (name := run_config.options.fiducial_chain):
        # Without a converged chain no test draws simulations, so any chain will do.
        return next(list_converged_configs(inputs), None) or next(_sort_by_fitted_count(inputs))

    paths = [path.resolve() for path in find_chain_files(name)]
    pipelines = {config.pipeline for config in run_config.tests}
    pipeline = pipelines.pop() if len(pipelines) == 1 else ""
    configs = run_config.tests + run_config.all_tests
    matches = (config for config in configs if _resolve_chain_paths(config) == paths)
    chosen = next(matches, None) or TestConfig("fiducial", name, pipeline=pipeline)
    if reason := inputs.load_chain(chosen).rejection_reason:
        raise PPDError(f"{name} can't be the fiducial_chain: {reason}. Or name another chain.")
    return chosen


def list_converged_configs(inputs: Inputs) -> Iterator[TestConfig]:
    """Yield the tests whose chains have converged, starting with that fitted to most points."""
    for config in _sort_by_fitted_count(inputs):
        if not inputs.load_chain(config).rejection_reason:
            yield config


def _sort_by_fitted_count(inputs: Inputs) -> Iterator[TestConfig]:
    """Yield the tests whose chains exist, in decreasing order of the number of fitted points.

    Each count costs a pipeline call, so a chain that was fitted to every point is yielded before
    the remaining chains are counted.
    """
    configs = list(filter(_resolve_chain_paths, inputs.config.all_tests))
    max_count = max(len(inputs.load_likelihoods(config)) for config in configs)
    smaller_counts = {}
    for config in configs:
        if (count := _count_fitted_points(inputs, config)) == max_count:
            yield config
        else:
            smaller_counts[config] = count
    yield from sorted(smaller_counts, key=smaller_counts.__getitem__, reverse=True)


def _count_fitted_points(inputs: Inputs, config: TestConfig) -> int:
    """Return the number of data points that a chain was fitted to, by its options or header."""
    likelihoods = inputs.load_likelihoods(config)
    if is_prediction(inputs, config):
        return 0
    if config.given and not config.refit:
        return int(select_points(config.given, likelihoods.points).sum())
    return int(list_candidates(inputs, config)[0].points.sum()) or len(likelihoods)


def _resolve_chain_paths(config: TestConfig) -> list[Path]:
    """Return the absolute paths of a test's chain files, or an empty list if they are not found."""
    try:
        return [path.resolve() for path in find_chain_files(config.chain)]
    except PPDError:
        return []
