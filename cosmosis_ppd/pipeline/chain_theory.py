"""The theory at a chain's samples, from its own saved columns or from the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import override

import numpy as np

from ..arrays import Array, Mask
from ..chains.chain import Chain
from ..chains.subsample import Temperatures, subsample_chain
from ..runtime.files import compute_digest
from ..stats.samples import Samples
from .cached_pipeline import CachedPipeline, CallBatch
from .theory_source import SamplesFuture, select_successful_samples


@dataclass(eq=False)
class ChainTheory(ABC):
    """The theory of one chain. Tests that request the same samples share the arrays.

    Every `test_name` is that of the test to which new pipeline calls are attributed.

    Attributes
    ----------
    chain, temperatures
        The chain, and how `subsample_chain` tempers its weights.
    predicted : (point,)
        The points of the likelihoods that have theory. The others hold zero.
    drawn
        The parameters that the chain lacks, and that are drawn from their priors.
    fixed
        The values of the parameters that do not vary, if they are passed to a pipeline.
    """

    chain: Chain
    temperatures: Temperatures
    predicted: Mask
    drawn: tuple[str, ...] = ()
    fixed: Mapping[str, float] = field(default_factory=dict)
    _latest_future: dict[int, SamplesFuture] = field(default_factory=dict, init=False)

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters that vary: those of the chain, and then the `drawn` ones."""
        return self.chain.names + self.drawn

    @abstractmethod
    def submit_rows(self, rows: Array, weights: Array, test_name: str) -> SamplesFuture:
        """Submit the chain's samples with the indices `rows`, and give them these `weights`."""

    def choose_rows(self, count: int) -> tuple[Array, Array]:
        """Return the rows that `submit_samples` takes, and their weights."""
        return subsample_chain(self.chain, count, self.temperatures)

    def get_parameters(self, rows: Array) -> Array:
        """Return the values of `names` at some `rows` of the chain, as (sample, parameter)."""
        return np.asarray(self.chain.parameters[rows])

    def submit_samples(self, count: int, test_name: str) -> SamplesFuture:
        """Submit up to `count` samples of the chain, weighted to its posterior."""
        if count not in self._latest_future:
            future = self.submit_rows(*self.choose_rows(count), test_name)
            variance = self.chain.autocorrelation_variance
            fetch_samples = cache(lambda: replace(future(), autocorrelation_variance=variance))
            self._latest_future = {count: fetch_samples}
        return self._latest_future[count]


@dataclass(eq=False, kw_only=True)
class SavedTheory(ChainTheory):
    """The theory of the likelihoods `like_names` in a chain's columns, which costs no call."""

    like_names: tuple[str, ...]

    @override
    def submit_rows(self, rows: Array, weights: Array, test_name: str) -> SamplesFuture:
        def read_samples() -> Samples:
            theory = np.zeros((len(rows), len(self.predicted)))
            parts = [self.chain.read_theory(name, rows) for name in self.like_names]
            theory[:, self.predicted] = np.hstack(parts)
            parameters, cause = self.get_parameters(rows), "their saved theory holds NaN"
            return select_successful_samples(theory, parameters, cause, weights=weights, rows=rows)

        return read_samples


@dataclass(eq=False, kw_only=True)
class PipelineTheory(ChainTheory):
    """The `pipeline`'s theory. A sample fails only if it lacks one of the `needed` points."""

    pipeline: CachedPipeline
    needed: Mask

    @override
    def get_parameters(self, rows: Array) -> Array:
        values = super().get_parameters(rows)
        if self.drawn:
            values = np.array([[*sample, *self._draw_parameters(sample)] for sample in values])
        return values

    def make_calls(self, rows: Array, test_name: str) -> CallBatch:
        """Return the pipeline calls for some `rows` of the chain."""
        return CallBatch(test_name, self.names, self.get_parameters(rows), self.fixed)

    @override
    def submit_rows(self, rows: Array, weights: Array, test_name: str) -> SamplesFuture:
        return self.submit_points(self.get_parameters(rows), test_name, weights, rows)

    def submit_points(
        self,
        parameters: Array,
        test_name: str,
        weights: Array | None = None,
        rows: Array | None = None,
    ) -> SamplesFuture:
        """Submit any `parameters` (point, parameter), with the `weights` and `rows` to record."""
        is_primary_only = not self.needed[len(self.pipeline.likelihoods.members[0]) :].any()
        calls = CallBatch(test_name, self.names, parameters, self.fixed, is_primary_only)
        future = self.pipeline.submit_calls(calls)

        def fetch_samples() -> Samples:
            theory, scalars = future()
            theory[:, ~self.needed] = np.nan_to_num(theory[:, ~self.needed])
            cause = self.pipeline.failure_reason or "the first calls gave no theory"
            return select_successful_samples(
                theory, parameters, cause, weights=weights, rows=rows, columns=scalars
            )

        return fetch_samples

    def _draw_parameters(self, sample: Array) -> list[float]:
        """Draw from the priors with `sample` as the seed, so that every run makes the same call."""
        rng = np.random.default_rng(int(compute_digest(sample), 16))
        parameters = [self.pipeline.parameters[name] for name in self.drawn]
        return [parameter.denormalize_from_prior(rng.random()) for parameter in parameters]
