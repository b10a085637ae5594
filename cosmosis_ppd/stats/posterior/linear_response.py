"""Posteriors of other data vectors from the chain alone, by shifting or reweighting its samples."""

from functools import partial

import numpy as np
from numpy.random import Generator

from ...arrays import Array, Mask
from ..diagnosis.linearised_model import LinearisedModel
from ..observed import compute_observed_p
from ..quadratic_forms import PCABasis, QuadraticForms, choose_dtype
from ..samples import Samples, normalise_log_weights, resample_indices
from ..settings import AccuracySettings
from ..simulations import PriorDraws, Simulations
from ..split import Split
from ..weighted_means import WeightedMeans
from .base import LocalPosterior, Posterior
from .saddlepoint import SaddlepointApproximation

_BLOCK_VALUE_COUNT = 300_000
"""The number of values that are computed at once, so that a block stays in the CPU cache."""
_PRIOR_DRAWS_PER_SAMPLE = 16
"""With this many prior draws for each sample, the multiplicities follow the weights closely."""


class Reweighter:
    """Computes the p of many data vectors from one fixed set of samples."""

    def __init__(self, split: Split, basis: PCABasis, samples: Samples) -> None:
        samples = samples.select_rows(samples.weights > 0)
        self._y = np.ascontiguousarray(basis.project_theory(samples.theory).T)
        self._forms = QuadraticForms(split, basis, choose_dtype(self._y.T))
        self._quadratic = self._forms.compute_quadratic_terms(self._y)
        self._log_weights = np.log(samples.weights)

    def compute_p_values(
        self, data: Array, *, fitted_data: Array | None = None, rng: Generator | None = None
    ) -> Array:
        """Return p (vector, subset) for `data` (vector, point).

        Parameters
        ----------
        fitted_data : (point,), optional
            The data that the samples were fitted to. If given, each weight is multiplied by the
            likelihood ratio of a row of `data` to it. Otherwise the weights are unchanged.
        rng : optional
            If given, one replica is counted for each sample, in place of its tail probability.
        """
        forms, log_weights = self._forms, self._log_weights

        def evaluate_forms(constant: Array, linear: Array) -> Array:
            return forms.evaluate_forms(constant, linear, self._y, self._quadratic)

        chi2_factor = 0.0 if fitted_data is None else 0.5
        if fitted_data is not None:
            fitted_chi2 = evaluate_forms(*forms.compute_data_terms(fitted_data[None]))[0, 0]
            log_weights = log_weights + fitted_chi2 / 2
        constant, linear = forms.compute_data_terms(data)
        step, blocks = max(_BLOCK_VALUE_COUNT // self._quadratic.size, 1), []
        for start in range(0, len(data), step):
            values = evaluate_forms(constant[start : start + step], linear[start : start + step])
            tails = forms.compute_tails(values)
            if rng is not None:
                # Whether one replica exceeds the data is a Bernoulli variable with the mean τ.
                tails = tails > rng.random((len(tails), 1, tails.shape[2]))
            weights = normalise_log_weights(log_weights - values[:, 0] * chi2_factor)
            blocks.append((tails @ weights[..., None])[..., 0])
        return np.concatenate(blocks)


class LinearResponsePosterior(Posterior):
    """Shifts the chain's theory vectors by their linear response to the data.

    The shift is Cov(μ, μ_c) C_cc⁻¹ (d_sim − d)_c, which is exact for a linear model with Gaussian
    priors and an infinite chain. A response that is measured on n samples adds a χ² in proportion
    to 1/n, so the response from half of them shows that error. Reweighting has different errors,
    and the comparison with it shows the rest.

    Unknown priors can't be resampled. With `has_unknown_priors`, a further estimator shows the
    error that this leaves.
    """

    method = "shift"

    def __init__(
        self,
        split: Split,
        data: Array,
        samples: Samples,
        settings: AccuracySettings,
        has_unknown_priors: bool = False,
    ) -> None:
        self.split, self.data, self.settings = split, data, settings
        self.samples = samples.select_rows(samples.weights > 0)
        self.basis = PCABasis.fit_to_theory(split, samples.theory, samples.weights)
        self.observed = compute_observed_p(split, data, samples, settings)
        self._has_unknown_priors = has_unknown_priors and bool(split.given_data.size)

    def make_simulations(
        self, simulations: Simulations, *, half_sample: bool = False
    ) -> Simulations:
        if self.split.given_data.size:
            return simulations
        samples, rng = self.samples, np.random.default_rng(simulations.seed)
        rows = resample_indices(samples.weights, _PRIOR_DRAWS_PER_SAMPLE * len(samples))
        y = self.basis.project_theory(samples.theory).astype(np.float32)[rng.permutation(rows)]
        prior_draws = PriorDraws(y, self.basis.vectors, samples.ess)
        return simulations.add_prior_draws(self.basis.mean, prior_draws)

    def linearise_model(self, is_measured: Mask) -> LinearisedModel:
        return LinearisedModel.from_samples(self.basis, self.samples)

    def adapt_to_data(
        self, centre: Array, *, whole: bool = False, rough: bool = False
    ) -> LocalPosterior:
        """Return the chain's own posterior, whose linear response serves for any `centre`."""
        split = self.split.drop_subsets() if whole or rough else self.split
        y, weights = self.basis.project_theory(self.samples.theory), self.samples.weights
        saddlepoint = SaddlepointApproximation(split, self.basis, y, weights, self.data)
        half_sample = SaddlepointApproximation(
            split.drop_subsets(), self.basis, y[::2], weights[::2] / weights[::2].sum(), self.data
        )
        reweighter = Reweighter(split, self.basis, self.samples)

        # The observed p uses the same samples, so these estimators add no Monte Carlo error.
        def estimate_shifted_p(
            response: SaddlepointApproximation, data: Array, rng: Generator, multiplier: float
        ) -> WeightedMeans:
            shifts = response.compute_mean_shift(data - self.data)
            return WeightedMeans.from_exact_values(reweighter.compute_p_values(data - shifts))

        def estimate_reweighted_p(data: Array, rng: Generator, multiplier: float) -> WeightedMeans:
            p = reweighter.compute_p_values(data, fitted_data=self.data)
            return WeightedMeans.from_exact_values(p)

        def estimate_resampled_p(data: Array, rng: Generator, multiplier: float) -> WeightedMeans:
            # With resampled priors, the simulations' posteriors are centred on the fiducial point.
            offset = (self.basis.project_theory(centre) - weights @ y) @ self.basis.vectors
            shifts = offset + saddlepoint.compute_mean_shift(data - centre)
            shifts += saddlepoint.draw_prior_shifts(len(data), rng)
            return WeightedMeans.from_exact_values(reweighter.compute_p_values(data - shifts))

        return LocalPosterior(
            centre=self.data,
            y=y,
            weights=weights,
            saddlepoint=saddlepoint,
            estimate_p=partial(estimate_shifted_p, saddlepoint),
            estimate_whole_p=partial(estimate_shifted_p, saddlepoint),
            estimate_half_sample_p=partial(estimate_shifted_p, half_sample),
            estimate_reweighted_p=estimate_reweighted_p,
            estimate_resampled_prior_p=estimate_resampled_p if self._has_unknown_priors else None,
        )
