"""The posterior on a surrogate, corrected by pipeline calls that it was not trained on.

The constants set how many draws are made. The errors that remain are measured and reported.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from ...arrays import Array, Mask
from ...parallel.threads import map_in_threads
from ...results.estimate import DECISIVE_ERRORS
from ..calibration.simulation_estimates import SimulationEstimates
from ..diagnosis.linearised_model import LinearisedModel
from ..observed import ObservedP, compute_exact_tail_ratio
from ..quadratic_forms import DensityQuadraticForms, QuadraticForms
from ..samples import Samples, compute_ess, compute_log_weights, resample_indices
from ..sampling.sampler import Draws, compute_tilted_weights
from ..settings import AccuracySettings
from ..simulations import Simulations
from ..split import Split
from ..surrogate.model import Surrogate
from ..tails import compute_probit
from ..weighted_means import WeightedMeans, subtract_noise
from .adapted_sampler import AdaptedSampler
from .base import LocalPosterior, Posterior, PValueEstimator
from .surrogate_errors import SurrogateErrors
from .surrogate_validation import SurrogateValidation

_ROUGH_DRAW_COUNT = 4096
"""The draws from each proposal for a rough local posterior."""
_OBSERVED_DRAW_COUNTS, _TARGET_Z_ERROR = (16_384, 65_536, 131_072), 0.004
"""The observed p takes the first of these counts, for each proposal, that reaches this error."""
_MAX_DRAW_COUNT, _MAX_Z_ERROR = 1_048_576, 0.015
"""If even the last leaves a larger error than this, the whole test alone gets this many draws."""
_RESAMPLE_COUNT = 1000
"""The number of draws at which expensive quantities are computed."""
_LINEARISATION_DRAW_COUNT = 4000
_SIMULATION_ESS, _SIMULATION_DRAW_RANGE = 48, (128, 2048)
"""The initial ESS of a simulation for each proposal, and the range of its number of draws."""


class SurrogatePosterior(Posterior):
    """Samples the posterior of each data vector on the surrogate (equation 5).

    Parameters
    ----------
    sampler
        The surrogate's sampler, adapted to the observed data.
    half_sample_surrogate
        The surrogate fitted to half of the training set. It gives the error on any observed p that
        the validation set can't measure.
    validation_set
        Held-out pipeline calls, weighted to the true posterior. They correct the observed p.
    errors
        The further errors that a validation design has shown.
    earlier_validation_set
        The validation set that preceded that design. The two are pooled.

    Attributes
    ----------
    draws
        Weighted draws from the posterior of the observed data.
    validation
        The comparison of surrogate and pipeline on the validation sets.
    surrogate_p
        The observed p (1, subset) before its correction.
    """

    method = "surrogate"

    def __init__(
        self,
        split: Split,
        sampler: AdaptedSampler,
        half_sample_surrogate: Surrogate,
        validation_set: Samples,
        simulations: Simulations,
        rng: Generator,
        settings: AccuracySettings,
        errors: SurrogateErrors | None = None,
        earlier_validation_set: Samples | None = None,
    ) -> None:
        self.split, self.data, self.basis = split, sampler.data, sampler.surrogate.basis
        self.sampler, self.half_sample_surrogate = sampler, half_sample_surrogate
        self.errors, self.settings, self._simulations = errors, settings, simulations
        self.validation_set = validation_set
        self._forms = sampler.surrogate.make_quadratic_forms(split)
        self.draws = _draw_posterior(sampler, rng)
        validate = partial(SurrogateValidation.from_samples, split, sampler, half_sample_surrogate)
        self.validation = validate(validation_set, rng, settings)
        if earlier_validation_set is not None:
            earlier = validate(earlier_validation_set, rng, settings)
            self.validation = self.validation.combine_with_earlier(earlier)
        self.validation_chi2 = self.validation.validation_chi2
        self.surrogate_p, ratio_error = self._estimate_surrogate_p(int(rng.integers(2**31)))
        self.observed = self._correct_observed_p(ratio_error)

    def make_simulations(
        self, simulations: Simulations, *, half_sample: bool = False
    ) -> Simulations:
        surrogate = self.half_sample_surrogate if half_sample else self.sampler.surrogate
        return self.sampler.make_simulations(simulations, surrogate)

    def linearise_model(self, is_measured: Mask) -> LinearisedModel:
        sampler, draws = self.sampler, self.draws
        weights = compute_tilted_weights(draws.weights, draws.statistic, sampler.beta)
        x = draws.x[resample_indices(weights, _LINEARISATION_DRAW_COUNT)]
        return LinearisedModel.from_surrogate(sampler.surrogate, x, is_measured)

    def adapt_to_data(
        self, centre: Array, *, whole: bool = False, rough: bool = False
    ) -> LocalPosterior:
        sampler, draws, rng = self.sampler, self.draws, np.random.default_rng(1)
        if rough:
            cheaper = replace(sampler.importance_sampler, adaptation_draw_count=_ROUGH_DRAW_COUNT)
            sampler = replace(sampler, importance_sampler=cheaper)
        if centre is not self.data:
            sampler = sampler.adapt_to_data(centre, self._simulations, rng)
            draws = _draw_posterior(sampler, rng)
        surrogate, half_sample = sampler.surrogate, self.half_sample_surrogate
        x = draws.x[sampler.resample_draws(draws, _RESAMPLE_COUNT)[0]]
        differences = surrogate.evaluate_smooth(x) - half_sample.evaluate_smooth(x)
        forms = sampler.forms if whole or rough else self._forms
        density_forms = surrogate.make_quadratic_forms(sampler.forms.split, DensityQuadraticForms)
        count = _choose_draw_count(draws, sampler.proposal_count)
        return LocalPosterior(
            centre=centre,
            y=draws.y,
            weights=draws.weights,
            saddlepoint=sampler.make_saddlepoint(forms.split, draws),
            estimate_p=_make_estimator(sampler, surrogate, forms, count),
            estimate_whole_p=_make_estimator(sampler, surrogate, sampler.forms, count),
            estimate_half_sample_p=_make_estimator(sampler, half_sample, forms, count),
            surrogate_discrepancy=float(np.median(np.sum(differences**2, axis=0))),
            estimate_density=_make_estimator(sampler, surrogate, density_forms, count),
            draw_coefficients=partial(_draw_coefficients, sampler),
            sampler=sampler,
        )

    def has_resolved_p(self, lowest_p: float) -> bool:
        """Return whether the sampler has found the region that dominates the observed p.

        The validation set also gives an unbiased p on the surrogate, however noisy. By Markov's
        inequality, that is k times too large with a probability of at most 1/k, where k is
        `max_missed_p_ratio`.

        Data that fit very badly may have a small integrand ESS. That is harmless if √p is still
        under `lowest_p`, the lowest p of any simulation.
        """
        p, ess = self.surrogate_p.mean[0, 0], self.surrogate_p.integrand_ess[0, 0]
        is_consistent = self.validation.p < self.settings.max_missed_p_ratio * p
        return bool(is_consistent and (ess >= self.settings.min_ess or p < lowest_p**2))

    def _estimate_surrogate_p(self, seed: int) -> tuple[WeightedMeans, Array]:
        """Return the observed p on the surrogate, and the error (subset,) on ln(true p / that p).

        The number of draws grows until the Monte Carlo error is small, or small beside that error.
        """
        sampler, validation = self.sampler, self.validation

        def estimate_p(
            count: int,
            surrogate: Surrogate = sampler.surrogate,
            forms: QuadraticForms = self._forms,
        ) -> WeightedMeans:
            estimator = _make_estimator(sampler, surrogate, forms, count)
            return estimator(self.data[None], np.random.default_rng(seed), sampler.proposal_count)

        p, ratio_error = estimate_p(_OBSERVED_DRAW_COUNTS[0]), validation.error
        if not validation.is_measured.all():
            half_sample_p = estimate_p(_OBSERVED_DRAW_COUNTS[0], self.half_sample_surrogate)
            discrepancy = np.abs(np.log(half_sample_p.mean / p.mean))[0]
            ratio_error = np.where(validation.is_measured, ratio_error, discrepancy)
        if self.errors:
            ratio_error = np.hypot(ratio_error, self.errors.observed)
        for count in _OBSERVED_DRAW_COUNTS[1:]:
            z_error = SimulationEstimates.from_means(p).error[0, 0]
            is_precise = z_error < _TARGET_Z_ERROR or p.relative_error[0, 0] < ratio_error[0] / 2
            if p.integrand_ess[0, 0] < self.settings.min_ess or not is_precise:
                p = estimate_p(count)
        # If one importance weight still dominates, the number of draws is increased again. The
        # test would otherwise request pipeline calls, which can't reduce that error.
        z_error = SimulationEstimates.from_means(p).error[0, 0]
        if z_error > _MAX_Z_ERROR and p.relative_error[0, 0] > ratio_error[0]:
            p = p.replace_first_subset(estimate_p(_MAX_DRAW_COUNT, forms=sampler.forms))
        return p, ratio_error

    def _correct_observed_p(self, ratio_error: Array) -> ObservedP:
        """Return `surrogate_p` times the validation's ratio, where that is measured (equation 6).

        `ratio_error` (subset,) is the error on the ln of that ratio.
        """
        is_measured = self.validation.is_measured
        log_ratio = np.where(is_measured, self.validation.log_ratio, 0)
        approximate_p = np.minimum(self.surrogate_p.mean[0] * np.exp(log_ratio), 1)
        rows, weights = self.sampler.resample_draws(self.draws, _RESAMPLE_COUNT)
        residuals = self.data - self.basis.reconstruct_theory(self.draws.y[rows])
        tails = self.split.compute_tails(residuals, approximate=True)
        exact_ratio = compute_exact_tail_ratio(self.split, residuals, weights, tails)
        p = np.minimum(approximate_p * exact_ratio, 1)

        log_error = np.hypot(self.surrogate_p.relative_error[0], ratio_error)
        upper_p = np.exp(np.minimum(compute_log_weights(p) + log_error, 0))
        error = np.maximum(upper_p - p, p * np.minimum(log_error, 1))
        significant = subtract_noise(log_ratio, DECISIVE_ERRORS * ratio_error)
        lowered_z = compute_probit(approximate_p * np.exp(-significant))
        correction = compute_probit(approximate_p) - lowered_z
        return ObservedP(p, error, approximate_p, is_measured, correction)


def _draw_posterior(sampler: AdaptedSampler, rng: Generator) -> Draws:
    """Draw as many points from each proposal as one round of adaptation does."""
    count = sampler.importance_sampler.adaptation_draw_count * sampler.proposal_count
    return sampler.draw_points(count, rng)


def _make_estimator(
    sampler: AdaptedSampler, surrogate: Surrogate, forms: QuadraticForms, draw_count: int
) -> PValueEstimator:
    """Return an estimator that evaluates the draws of `sampler` on `surrogate` and `forms`."""
    modified = replace(sampler.importance_sampler, surrogate=surrogate, forms=forms)
    return lambda data, rng, factor: modified.estimate_p_values(data, int(draw_count * factor), rng)


def _draw_coefficients(sampler: AdaptedSampler, count: int, rng: Generator) -> Array:
    """Return at least `count` equally weighted rows of y, drawn in batches to limit memory use."""
    untilted = sampler.importance_sampler.select_proposal(0)
    batch_size = untilted.adaptation_draw_count

    def draw_batch(batch_rng: Generator) -> Array:
        draws = untilted.draw_points(sampler.data, batch_size, batch_rng)
        return draws.y[resample_indices(draws.weights, batch_size // 2)]

    return np.vstack(map_in_threads(draw_batch, rng.spawn(math.ceil(2 * count / batch_size))))


def _choose_draw_count(draws: Draws, proposal_count: int) -> int:
    """Return a simulation's initial number of draws, from the sampling efficiency of `draws`.

    Each proposal serves one of the two sums in p. The result is a multiple of the minimum.
    """
    needed = proposal_count * _SIMULATION_ESS * len(draws.weights) / compute_ess(draws.weights)
    minimum, maximum = _SIMULATION_DRAW_RANGE
    return min(minimum * math.ceil(needed / minimum), maximum)
