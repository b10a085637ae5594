"""A pilot run of a test, which estimates the error on p̃ and whether more calls are needed.

Nothing here depends on `seed` or `n_sim`, so neither do the pipeline calls.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from ...arrays import Array
from ..posterior.base import LocalPosterior, Posterior
from ..simulations import Simulations
from ..tails import compute_probit, compute_probit_density
from .difference_estimator import LogisticWorkingModel
from .simulation_estimates import DEFAULT_DRAWS, FOURFOLD_DRAWS

_SIMULATION_COUNT, _ESTIMATE_COUNT = 4096, 32
"""The simulations that get an approximate z, and those among them that are estimated."""
_MAX_NOISE_RATIO, _REPEAT_ESTIMATE_COUNT = 2, 256
"""An error within this factor above the target may be the noise of so few estimates. This many are
then made, which takes a second where the next round of pipeline calls would take hours."""
_MAX_DEVIATION = 5
"""No simulation lies this many standard deviations below their mean z."""
_NEGLIGIBLE_UNRESOLVED_FRACTION = 0.1
"""If a larger fraction of the estimates has a small integrand ESS, they get more draws."""


@dataclass(frozen=True)
class PilotEstimate:
    """A test's posterior, with the results of its pilot run.

    Attributes
    ----------
    posterior, at_fiducial
        The posterior, and its adaptation to the fiducial theory vector.
    simulations
        The pilot simulations.
    is_near_threshold
        Whether `margin` is within the setting `near_threshold_distance` of zero.
    margin
        The pilot's p̃ less the threshold, in σ.
    z_std
        The standard deviation of the simulations' z.
    method_error : (subset,)
        The error that the method leaves on their z.
    error
        The error that the available theory leaves on p̃, in σ.
    error_ratio
        `error` over the target error.
    method_error_ratio
        The same without the error on the observed p.
    unresolved_fraction
        The fraction of the estimates whose integrand ESS is under `min_integrand_ess`.
    lowest_p
        An approximate lower bound on the p of any simulation.
    deciding_indices : (simulation,)
        The indices of the pilot simulations, sorted by the distance of their approximate z from
        that of the data.
    """

    posterior: Posterior
    at_fiducial: LocalPosterior
    simulations: Simulations
    is_near_threshold: bool
    margin: float
    z_std: float
    method_error: Array
    error: float
    error_ratio: float
    method_error_ratio: float
    unresolved_fraction: float
    lowest_p: float
    deciding_indices: Array

    @property
    def has_clear_verdict(self) -> bool:
        """Whether no further calls could move p̃ across the threshold."""
        return abs(self.margin) > self.posterior.settings.clear_verdict_errors * self.error


def make_pilot_simulations(simulations: Simulations) -> Simulations:
    """Return the fixed simulations on which a posterior is assessed and validated."""
    return replace(simulations, count=_SIMULATION_COUNT, seed=0)


def run_pilot(posterior: Posterior, simulations: Simulations, threshold: float) -> PilotEstimate:
    """Assess `posterior` on a few fixed simulations, or on more if it just misses its target."""
    simulations = posterior.make_simulations(make_pilot_simulations(simulations))
    local = posterior.adapt_to_data(simulations.fiducial)
    assess_posterior = partial(_assess_posterior, posterior, local, simulations, threshold)
    pilot = assess_posterior(_ESTIMATE_COUNT)
    # For an unvalidated p, the error is a root mean square, which more estimates would not reduce.
    if posterior.observed.is_validated[0] and 1 < pilot.error_ratio < _MAX_NOISE_RATIO:
        return assess_posterior(_REPEAT_ESTIMATE_COUNT)
    return pilot


def _assess_posterior(
    posterior: Posterior,
    local: LocalPosterior,
    simulations: Simulations,
    threshold: float,
    count: int,
) -> PilotEstimate:
    """Estimate `count` of the pilot `simulations`, and derive a first p̃ and its error.

    Half of them are random. The others are nearest to the data in approximate z.
    """
    approximate_z = local.saddlepoint.approximate_whole_z(simulations)[0]
    settings, observed, errors = posterior.settings, posterior.observed, posterior.errors
    distances = np.abs(approximate_z - local.saddlepoint.approximate_z(posterior.data[None])[0, 0])
    deciding_indices = np.argsort(distances)
    distances[: count // 2] = -1  # The first simulations are a random sample.
    indices = np.argsort(distances)[:count]
    half_sample = posterior.make_simulations(simulations, half_sample=True)
    vectors = simulations.get_vectors(indices), half_sample.get_vectors(indices)
    z, unresolved_fraction, method_error = _estimate_method_error(posterior, local, *vectors)

    observed_z = float(compute_probit(observed.approximate_p[0]))
    if errors:
        # The half-sample estimate is the less noisy, but the validation bounds it on both sides.
        bounds = observed_z - compute_probit(observed.approximate_p[0] * np.exp(-errors.simulated))
        method_error[0] = np.clip(method_error[0], *bounds)
    model = LogisticWorkingModel.fit_to_estimates(approximate_z[indices], z, observed_z)
    z_std = model.slope * float(np.hypot(approximate_z.std(), model.width))
    p_tilde = model.predict_fraction(approximate_z)
    p_tilde_probit = float(compute_probit(p_tilde))
    if p_tilde * _SIMULATION_COUNT < 1:
        # Beyond the lowest simulation, p̃ is extrapolated from their mean and standard deviation.
        p_tilde_probit = model.slope * (model.centre - approximate_z.mean()) / z_std

    margin = float(p_tilde_probit - compute_probit(threshold))
    is_near = abs(margin) < settings.near_threshold_distance
    target_error = settings.near_threshold_target_error if is_near else settings.target_error
    # A failing test needs no smaller error than makes its verdict clear.
    target_error = max(target_error, -margin / settings.clear_verdict_errors)
    density = float(compute_probit_density(np.clip(p_tilde, threshold, 1 - threshold)))
    missed_error = errors.missed_fraction / density if errors else 0
    simulation_error = float(np.hypot(method_error[0] / z_std, missed_error))
    error = float(np.hypot(observed.compute_z_shifts(1)[0][0] / z_std, simulation_error))
    return PilotEstimate(
        posterior=posterior,
        at_fiducial=local,
        simulations=simulations,
        is_near_threshold=is_near,
        margin=margin,
        z_std=z_std,
        method_error=method_error,
        error=error,
        error_ratio=error / target_error,
        method_error_ratio=simulation_error / target_error,
        unresolved_fraction=unresolved_fraction,
        lowest_p=float(special.ndtr(z.mean() - _MAX_DEVIATION * z_std)),
        deciding_indices=deciding_indices,
    )


def _estimate_method_error(
    posterior: Posterior, local: LocalPosterior, data: Array, half_sample_data: Array
) -> tuple[Array, float, Array]:
    """Estimate the z of `data` (simulation, point), and compare it with the half-sample method's.

    Only the mean of the differences moves p̃, so the error is that mean, with its standard error
    added. But an observed p that is not validated can be off by as much as any one simulation's, so
    the error is then their root mean square.

    The half-sample method can't show an error that both methods have. Where the validation has
    significantly corrected the observed p, the simulations may need the same correction, so that is
    added.

    Returns
    -------
    z : (simulation,)
        The whole test's z.
    unresolved_fraction, method_error
        As in `PilotEstimate`.
    """
    observed, min_ess = posterior.observed, posterior.settings.min_integrand_ess
    # Both methods make the same draws, so few suffice for their difference if the ESS is adequate.
    for multiplier in (DEFAULT_DRAWS, FOURFOLD_DRAWS):
        p = local.estimate_p(data, np.random.default_rng(0), multiplier)
        unresolved_fraction = float(np.mean(p.integrand_ess[:, 0] < min_ess))
        if observed.is_validated[0] and unresolved_fraction < _NEGLIGIBLE_UNRESOLVED_FRACTION:
            break
    other_p = local.estimate_half_sample_p(half_sample_data, np.random.default_rng(0), multiplier)
    z = compute_probit(p.mean)
    differences = z - compute_probit(other_p.mean)
    variance = np.where(observed.is_validated, 1 / len(z), 1) * differences.var(axis=0)
    squared_error = differences.mean(axis=0) ** 2 + variance + observed.correction**2
    return z[:, 0], unresolved_fraction, np.sqrt(squared_error)
