"""Δ_PPD, the consistency statistic of the DES Year 6 analysis.

The posterior predictive density is the mixture q(x) = Σ wᵢ N(x; mᵢ, S) of the replica's
distribution over the posterior samples. Δ_PPD = P(ln q(x) < ln q(data)) for x drawn from q. For a
single sample, that is the tail probability of χ².
"""

from dataclasses import replace
from typing import override

import numpy as np
from numpy.random import Generator

from ...arrays import Array
from ...results.estimate import Estimate
from ...results.result import CALIBRATED_SUFFIX
from ..calibration.difference_estimator import DifferenceEstimate, estimate_cdf
from ..calibration.pilot import PilotEstimate
from ..calibration.proportions import estimate_proportion
from ..calibration.simulation_estimates import SimulationEstimates, SimulationEstimator
from ..problem import TestProblem
from ..samples import Samples
from ..simulations import RandomStream, Simulations
from ..weighted_means import WeightedMeans
from .base import Statistic, StatisticOutput
from .predictive import MAX_DRAW_COUNT, PredictiveDensity, ReplicaLogDensities

_OBSERVED_DRAW_MULTIPLIER = 128
"""The density at the data is estimated from this many times the draws of a simulation."""
_TARGET_ERROR = 0.02
"""The target error of the difference estimator, in σ. It is about the simulations' own error."""


class DeltaPPD(Statistic):
    """The probability that a replica has a lower posterior predictive density than the data."""

    name, symbol = "delta_ppd", "Δ_PPD"
    latex, calibrated_latex = r"\Delta_\mathrm{PPD}", r"\tilde\Delta_\mathrm{PPD}"

    @override
    def evaluate_test(
        self, problem: TestProblem, pilot: PilotEstimate, samples: Samples
    ) -> StatisticOutput:
        raw, calibrated = _estimate_delta_ppd(pilot, problem.simulations)
        return StatisticOutput({self.name: raw, self.name + CALIBRATED_SUFFIX: calibrated})


def _estimate_delta_ppd(
    pilot: PilotEstimate, simulations: Simulations
) -> tuple[Estimate, Estimate]:
    """Return the data's Δ_PPD, and the fraction of simulations whose own is at most that."""
    posterior, at_fiducial, data = pilot.posterior, pilot.at_fiducial, pilot.posterior.data
    rng = simulations.make_generator(RandomStream.STATISTICS)
    at_data = posterior.adapt_to_data(data, whole=True)
    if simulations.prior_draws is not None and at_data.estimate_density is not None:
        density = at_data.estimate_density(data[None], rng, _OBSERVED_DRAW_MULTIPLIER)
        estimate = _rank_among_prior_draws(pilot, simulations, density, rng)
        return estimate, estimate

    predictive = PredictiveDensity(posterior, at_data, rng)
    replicas = predictive.draw_replicas(rng)
    if at_data.estimate_density is None:
        log_q = predictive.estimate_log_density(data, replicas)
    else:
        density = at_data.estimate_density(data[None], rng, _OBSERVED_DRAW_MULTIPLIER)
        log_density = np.log(density.mean.item()) - predictive.dof / 2
        log_q = Estimate(log_density, density.relative_error.item())
    raw = replicas.estimate_fraction_below(log_q)

    if at_fiducial.centre is not data:
        predictive = PredictiveDensity(posterior, at_fiducial, rng)
        replicas = predictive.draw_replicas(rng)
    simulations = simulations.limit_count(predictive.max_point_count)
    calibrated = _calibrate_value(predictive, replicas, pilot, simulations, raw, log_q.value, rng)
    return raw, replace(calibrated, is_upper_limit=True) if raw.is_upper_limit else calibrated


def _rank_among_prior_draws(
    pilot: PilotEstimate, simulations: Simulations, density: WeightedMeans, rng: Generator
) -> Estimate:
    """Return the fraction of simulations whose predictive density is below the data's `density`.

    In a prior predictive test the simulations are draws from q, so Δ_PPD needs no calibration.
    """
    saddlepoint = pilot.at_fiducial.saddlepoint
    simulations = simulations.limit_count(MAX_DRAW_COUNT)
    # This is the standard deviation of ln q, if that is −χ²/2.
    scale = np.sqrt(pilot.posterior.split.dof / 2)
    estimator = _make_estimator(pilot, simulations, 0, scale, rng)
    z = saddlepoint.approximate_whole_z(simulations)
    observed_z = saddlepoint.approximate_z(pilot.posterior.data[None])[:1, 0]
    level, settings = np.log(density.mean[0]) / scale, pilot.posterior.settings
    cdf = estimate_cdf(z, observed_z, level, estimator, _TARGET_ERROR, rng, settings=settings)
    error = density.relative_error.item() / scale
    low, high = _shift_fraction(cdf, z[0], [-error, error])
    return _make_estimate(cdf, simulations, {"observed": (high - low) / 2})


def _calibrate_value(
    predictive: PredictiveDensity,
    replicas: ReplicaLogDensities,
    pilot: PilotEstimate,
    simulations: Simulations,
    raw: Estimate,
    observed_log_q: float,
    rng: Generator,
) -> Estimate:
    """Return the fraction of simulations whose ln q is below the `raw` quantile of the replicas'.

    Each simulation's ln q is approximated by shifting the fiducial `predictive`, and those near
    that quantile get their own posterior. The distribution of ln q over replicas is taken to be
    the fiducial one in every simulation. The data's own predictive has the quantile at
    `observed_log_q`, and the difference gives the error term `predictive_width`.
    """
    local, estimate_density = pilot.at_fiducial, pilot.at_fiducial.estimate_density
    # The replicas must have the same bias as the simulations that they are compared with.
    reference = replicas.get_log_densities(lower_bound=estimate_density is None)
    median, scale = np.median(reference), reference.std()
    approximate = (
        predictive.approximate_log_density if estimate_density else predictive.compute_log_density
    )
    z = (np.concatenate(local.saddlepoint.map_residuals(simulations, approximate)) - median) / scale
    low, level, high = (np.quantile(reference, np.clip(raw.get_interval(), 0, 1)) - median) / scale
    if estimate_density is None:
        errors = {"observed": float(np.mean((low < z) & (z <= high)) / 2)}
        return estimate_proportion(float(np.mean(z <= level)), errors, simulations.count)

    estimator = _make_estimator(pilot, simulations, median + predictive.dof / 2, scale, rng)
    levels, settings = np.array([level]), pilot.posterior.settings
    cdf = estimate_cdf(z[None], levels, levels, estimator, _TARGET_ERROR, rng, settings=settings)
    observed = (observed_log_q - median) / scale
    shifts = [end - level for end in (low, level, high, observed)]
    at_low, at_level, at_high, at_observed = _shift_fraction(cdf, z, shifts)
    errors = {
        "observed": (at_high - at_low) / 2,
        "predictive_width": 0 if raw.is_upper_limit else abs(at_observed - at_level),
    }
    return _make_estimate(cdf, simulations, errors)


def _make_estimator(
    pilot: PilotEstimate, simulations: Simulations, centre: float, scale: float, rng: Generator
) -> SimulationEstimator:
    """Return an estimator of (ln density − `centre`) / `scale`, under each simulation's posterior.

    The density is that of `DensityQuadraticForms`, whose logarithm is ln q + dof/2.
    """
    estimate_density = pilot.at_fiducial.estimate_density
    assert estimate_density is not None

    def estimate_simulations(indices: Array, multiplier: float) -> SimulationEstimates:
        q = estimate_density(simulations.get_vectors(indices), rng, multiplier)
        values = (np.log(q.mean) - centre) / scale
        return SimulationEstimates(values, q.relative_error / scale, q.integrand_ess)

    return estimate_simulations


def _shift_fraction(cdf: DifferenceEstimate, z: Array, shifts: list[float]) -> list[float]:
    """Return the fraction of `z` (simulation,) below the level, for each shift of that level."""
    return [cdf.working_models[0].predict_fraction(z, z_shift=shift) for shift in shifts]


def _make_estimate(
    cdf: DifferenceEstimate, simulations: Simulations, errors: dict[str, float]
) -> Estimate:
    """Return the fraction in `cdf`, with its own error terms and the further `errors`."""
    terms = {"solved_subset": cdf.error[0], "sampler": cdf.noise_error[0], **errors}
    return estimate_proportion(float(cdf.fraction[0]), terms, simulations.count)
