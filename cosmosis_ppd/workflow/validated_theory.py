"""The theory source of a test in a run, with the terms of one of its two posteriors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import override

import numpy as np

from ..arrays import Array
from ..likelihoods.block import DATA_VECTOR_SECTION
from ..pipeline.theory_source import SamplesFuture, TheorySource
from ..stats.problem import CHAIN, PIPELINE
from ..stats.samples import Samples, compute_log_weights, normalise_log_weights
from ..validation.checks import check_failures
from ..validation.comparison import LogLikelihoodComparison, StoredLikelihood
from ..validation.resolved_test import RefitTest, ResolvedTest

_COSMOLOGY = "cosmological_parameters--"
_PIVOT_OMEGA_M = 0.3
"""S₈ = σ₈ √(Ωm / 0.3)."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ValidatedTheorySource(TheorySource):
    """The theory of a `test`, with its external likelihoods and derived parameters.

    The residual of the `comparison` is part of the prior if the `posterior` is the chain's. If that
    is the pipeline's, the samples are reweighted to remove it.
    """

    test: ResolvedTest
    comparison: LogLikelihoodComparison
    posterior: str = PIPELINE

    @override
    def submit_samples(self, count: int) -> SamplesFuture:
        future = self.test.source.submit_samples(count, self.test_name)
        return lambda: self._reweight_chain_samples(future())

    @override
    def submit_points(self, parameters: Array) -> SamplesFuture:
        assert self.test.pipeline_source is not None
        future = self.test.pipeline_source.submit_points(parameters, self.test_name)
        return lambda: self._add_columns(future(), np.nan, {})

    @property
    def _prior_columns(self) -> list[str]:
        """The pipeline's outputs that are ln priors of the drawn parameters."""
        return [f"likelihoods--{name}_like" for name in self.test.drawn_prior_names]

    def _reweight_chain_samples(self, samples: Samples) -> Samples:
        """Return samples of the chain, weighted to this source's posterior."""
        test, comparison = self.test, self.comparison
        check_failures(samples, test.settings)
        log_factors = [samples.columns[name] for name in self._prior_columns]
        residual = np.zeros(len(samples))
        if comparison.has_residual:
            stored = StoredLikelihood(test, samples)
            residual = stored.subtract_terms(test.selection, comparison.external_columns).residual
            residual = np.where(np.isfinite(residual), residual, comparison.offset)
            if self.posterior == PIPELINE:
                log_factors.append(-residual)
        if log_factors:
            log_weights = compute_log_weights(samples.weights) + np.sum(log_factors, axis=0)
            samples = replace(samples, weights=normalise_log_weights(log_weights))
        stored_columns = {name: values[samples.rows] for name, values in test.chain.columns.items()}
        return self._add_columns(samples, residual, stored_columns)

    def _list_external_columns(self, samples: Samples) -> list[str]:
        """Return the pipeline's outputs that are terms of the posterior of the given points.

        A `NAME_norm` is the determinant of a likelihood's marginalised modes. A refit includes it
        if it is given any points that those modes affect.
        """
        test, noise = self.test, self.test.selection.noise
        names = dict.fromkeys([*self.comparison.external_columns, *self._prior_columns], True)
        if isinstance(test, RefitTest):
            for name, points in test.points.group_by_likelihood(test.fitted).items():
                norm = f"{DATA_VECTOR_SECTION}--{name}_norm"
                if norm in samples.columns and noise.select_points(points).modes.size:
                    names[norm] = bool(noise.select_points(points & test.given).modes.size)
        return [name for name, is_included in names.items() if is_included]

    def _add_columns(
        self, samples: Samples, residual: Array | float, stored_columns: Mapping[str, Array]
    ) -> Samples:
        """Return the samples with their external ln L, and with every parameter as a column.

        `residual` (sample,) is that of the stored ln L, and is NaN at points outside the chain.
        """
        terms = [samples.columns[name] for name in self._list_external_columns(samples)]
        if self.comparison.has_residual and self.posterior == CHAIN:
            terms.append(np.broadcast_to(residual, len(samples)))
        columns = dict(zip(self.test.source.names, samples.known_parameters.T, strict=True))
        for name, values in {**samples.columns, **stored_columns}.items():
            is_parameter = "--" in name and not name.startswith(("likelihoods--", "data_vector--"))
            if is_parameter and np.isfinite(values).all():
                columns.setdefault(name, values)
        if (s_8 := _compute_s_8(columns)) is not None:
            columns.setdefault(_COSMOLOGY + "s_8", s_8)
        log_external = np.sum(terms, axis=0) if terms else None
        return replace(samples, log_external_likelihood=log_external, columns=columns)


def _compute_s_8(columns: Mapping[str, Array]) -> Array | None:
    """Return S₈ from a column of its own or from σ₈ and Ωm, or None if the columns lack those."""

    def find_column(*names: str) -> Array | None:
        return next((columns[key] for name in names if (key := _COSMOLOGY + name) in columns), None)

    if (s_8 := find_column("s_8", "s8", "s_8_input")) is not None:
        return s_8
    sigma_8, omega_m = find_column("sigma_8", "sigma8_input", "sigma8"), find_column("omega_m")
    if sigma_8 is None or omega_m is None:
        return None
    return np.asarray(sigma_8 * np.sqrt(omega_m / _PIVOT_OMEGA_M))
