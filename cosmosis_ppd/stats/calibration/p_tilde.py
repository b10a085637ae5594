"""p̃ for a test and its subsets, with an error that covers the chain, simulations and method.

p̃ = P(p(simulation) ≤ p(data)), where each simulation's p is taken under its own posterior
(equation 4; Doux et al. 2021, §3.3).
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from ...arrays import Array
from ...results.estimate import DECISIVE_ERRORS, Estimate
from ..observed import ObservedP
from ..posterior.base import PValueEstimator
from ..samples import Failures
from ..simulations import RandomStream, Simulations
from ..tails import compute_probit
from ..weighted_means import WeightedMeans, subtract_noise
from .difference_estimator import DifferenceEstimate, estimate_cdf
from .pilot import PilotEstimate
from .proportions import MAX_PROBABILITY_ERROR, compute_binomial_error, estimate_proportion
from .simulation_estimates import SimulationEstimates

SECONDARY_SIMULATION_COUNT = 30_000
"""The limit on the simulations for a p̃ that decides no verdict. They give one of 0.01 to 6%."""

_NEAR_THRESHOLD_TARGET_ERROR, _TARGET_ERROR = 0.010, 0.012
"""The target error of the difference estimator, in σ: 3% of a p̃ of 0.01, and 0.005 on one of 0.5.
It need not be under half of the error that the theory leaves."""
_SECONDARY_TARGET_ERROR = 0.032
"""The same for an estimate that only cross-checks the main one."""
_MIN_TAIL_COUNT = 10
"""A count of fewer simulations is too noisy to rank failed tests by."""
_MIN_COMPARED_FRACTION = 1e-3
"""When methods are compared, fractions that are closer than this to zero or one count as equal."""
_DONOR_COUNT = 8
"""A simulation's p is imputed from one of this many estimated neighbours on each side."""


@dataclass(frozen=True)
class Calibration:
    """The calibration of a test. Subsets are in the order of `Split.subsets`.

    Attributes
    ----------
    method
        The name of the method in the results.
    p, p_tilde
        The raw and the calibrated p of each subset.
    simulated_p : (simulation,)
        The whole test's p in each simulation.
    approximate_z : (subset, simulation)
        The approximate z, which ranks the simulations about as p does.
    estimated_count
        The number of simulations whose own posterior was sampled.
    offsets : (subset,)
        The typical difference between z and the approximate z.
    """

    method: str
    p: tuple[Estimate, ...]
    p_tilde: tuple[Estimate, ...]
    simulated_p: Array
    approximate_z: Array
    estimated_count: int = 0
    offsets: Array | float = 0.0

    def get_simulated_p(self, subset: int) -> Array:
        """Return the p (simulation,) of `subset`. It is approximate, except for the whole test."""
        if subset == 0:
            return self.simulated_p
        offset = np.broadcast_to(self.offsets, len(self.approximate_z))[subset]
        return np.asarray(special.ndtr(self.approximate_z[subset] + offset))

    def compute_significance(self) -> float:
        """Return −Φ⁻¹(p̃) for the whole test.

        If too few simulations lie below the data, it is extrapolated from the raw p, with a normal
        distribution that matches the median and the 2σ lower quantile of the simulations' z.
        """
        floor = _MIN_TAIL_COUNT / len(self.simulated_p)
        if self.p_tilde[0].value >= floor:
            return float(-compute_probit(self.p_tilde[0].value))
        two_sigma_low, median = compute_probit(np.quantile(self.simulated_p, special.ndtr([-2, 0])))
        std = max((median - two_sigma_low) / 2, np.finfo(float).eps)
        return float(max((median - compute_probit(self.p[0].value)) / std, -compute_probit(floor)))


def make_raw_estimates(observed: ObservedP) -> tuple[Estimate, ...]:
    """Return the raw p of each subset."""
    return tuple(map(Estimate, observed.p.tolist(), observed.error.tolist(), strict=True))


def split_into_batches(rows: Array, batch_size: int = 512) -> list[Array]:
    """Split an array with one row for each simulation into batches, to limit memory use."""
    return np.split(rows, range(batch_size, len(rows), batch_size))


def calibrate_p_values(pilot: PilotEstimate, simulations: Simulations) -> Calibration:
    """Return p̃ for the test and its subsets (docs/method.md, steps 4 and 5)."""
    posterior, local = pilot.posterior, pilot.at_fiducial
    approximate_z = local.saddlepoint.approximate_subset_z(simulations)
    min_target = _NEAR_THRESHOLD_TARGET_ERROR if pilot.is_near_threshold else _TARGET_ERROR
    target_error = float(np.clip(pilot.error / 2, min_target, _SECONDARY_TARGET_ERROR))
    cdf = estimate_p_value_cdf(
        pilot, local.estimate_p, simulations, approximate_z, target_error, local.estimate_whole_p
    )
    errors = _compute_error_terms(pilot, simulations, approximate_z, cdf)
    p_tilde = []
    for subset, fraction in enumerate(cdf.fraction):
        terms = {name: error[subset] for name, error in errors.items()}
        p_tilde.append(estimate_proportion(fraction, terms, simulations.count))
    rng = simulations.make_generator(RandomStream.IMPUTATION)
    return Calibration(
        method=posterior.method,
        p=make_raw_estimates(posterior.observed.add_unvalidated_error(pilot.method_error)),
        p_tilde=tuple(p_tilde),
        simulated_p=_impute_p_values(approximate_z[0], cdf, rng),
        approximate_z=approximate_z,
        estimated_count=len(cdf.estimated_indices),
        offsets=cdf.offsets,
    )


def estimate_p_value_cdf(
    pilot: PilotEstimate,
    estimator: PValueEstimator,
    simulations: Simulations,
    approximate_z: Array,
    target_error: float = _SECONDARY_TARGET_ERROR,
    whole_estimator: PValueEstimator | None = None,
) -> DifferenceEstimate:
    """Return the fraction of `simulations` whose p from `estimator` is at most the observed p.

    It covers the subsets in `approximate_z` (subset, simulation). `target_error` and
    `whole_estimator` are as in `estimate_cdf`.
    """
    posterior, saddlepoint = pilot.posterior, pilot.at_fiducial.saddlepoint
    subset_count = len(approximate_z)
    rng = simulations.make_generator(RandomStream.CALIBRATION)

    def estimate_z(method: PValueEstimator, indices: Array, factor: float) -> SimulationEstimates:
        p = [method(simulations.get_vectors(b), rng, factor) for b in split_into_batches(indices)]
        return SimulationEstimates.from_means(WeightedMeans.concatenate_vectors(p), subset_count)

    return estimate_cdf(
        approximate_z,
        observed_approximate_z=saddlepoint.approximate_z(posterior.data[None])[:subset_count, 0],
        observed_z=compute_probit(posterior.observed.approximate_p[:subset_count]),
        estimator=partial(estimate_z, estimator),
        target_error=target_error,
        rng=rng,
        whole_estimator=partial(estimate_z, whole_estimator or estimator),
        settings=posterior.settings,
    )


def _compute_error_terms(
    pilot: PilotEstimate, simulations: Simulations, approximate_z: Array, cdf: DifferenceEstimate
) -> dict[str, Array]:
    """Return the errors (subset,) of `cdf` by name, as in "The error on p̃" in docs/method.md."""
    posterior, local = pilot.posterior, pilot.at_fiducial
    observed_shifts = posterior.observed.compute_z_shifts(DECISIVE_ERRORS)
    method_shift = DECISIVE_ERRORS * pilot.method_error
    errors = {
        "solved_subset": cdf.error,
        "sampler": cdf.noise_error,
        "observed_p": _propagate_z_shifts(cdf, approximate_z, *observed_shifts),
        posterior.method: _propagate_z_shifts(cdf, approximate_z, -method_shift, method_shift),
    }
    if simulations.prior_draws is not None:
        errors["true_points"] = compute_binomial_error(cdf.fraction, simulations.prior_draws.ess)
    if posterior.errors is not None:
        errors["missed_regions"] = np.full(len(approximate_z), posterior.errors.missed_fraction)
    if estimator := local.estimate_resampled_prior_p:
        resampled = estimate_p_value_cdf(pilot, estimator, simulations, approximate_z)
        difference = subtract_noise(resampled.fraction - cdf.fraction, resampled.error)
        errors["unknown_priors"] = difference / DECISIVE_ERRORS
    if estimator := local.estimate_reweighted_p:
        reweighted = estimate_p_value_cdf(pilot, estimator, simulations, approximate_z)
        # Two approximations bracket the truth only while both are nearly right. If the reweighted
        # or the half-sample estimate is far from the main one, nothing is known.
        half_sample = cdf.fraction + np.sign(0.5 - cdf.fraction) * errors[posterior.method]
        fractions = [cdf.fraction, reweighted.fraction, half_sample]
        z = compute_probit(np.clip(fractions, _MIN_COMPARED_FRACTION, 1 - _MIN_COMPARED_FRACTION))
        is_discrepant = np.ptp(z, axis=0) > posterior.settings.max_method_discrepancy
        difference = subtract_noise(reweighted.fraction - cdf.fraction, reweighted.error)
        errors["nonlinearity"] = np.where(is_discrepant, MAX_PROBABILITY_ERROR, difference)
    return errors


def _propagate_z_shifts(
    cdf: DifferenceEstimate, approximate_z: Array, down: Array, up: Array
) -> Array:
    """Return the error (subset,) on `cdf` that corresponds to an error on the observed z.

    `down` and `up` (subset,) are the shifts of that z by `DECISIVE_ERRORS` errors. The fraction is
    not linear in z, so its error is measured over that whole distance, which a verdict relies on,
    and on the side where it changes more.
    """
    changes = []
    for model, z, *shifts in zip(cdf.working_models, approximate_z, down, up, strict=True):
        fraction = model.predict_fraction(z)
        changes.append(max(abs(model.predict_fraction(z, z_shift=s) - fraction) for s in shifts))
    return np.asarray(np.array(changes) / DECISIVE_ERRORS)


def _impute_p_values(
    approximate_z: Array, cdf: DifferenceEstimate, rng: np.random.Generator
) -> Array:
    """Return the whole test's p in every simulation, from their `approximate_z` (simulation,).

    A simulation that was not estimated takes the residual of a donor with a similar approximate z.
    The inclusion probability depends on that value, so this hot-deck imputation preserves the
    distribution of p (Andridge & Little 2010).
    """
    order = np.argsort(approximate_z[cdf.estimated_indices])
    donor_approximate_z, donor_z = approximate_z[cdf.estimated_indices][order], cdf.z[order]
    steps = rng.integers(-_DONOR_COUNT, _DONOR_COUNT, len(approximate_z))
    donors = np.clip(np.searchsorted(donor_approximate_z, approximate_z) + steps, 0, len(order) - 1)
    distances = approximate_z - donor_approximate_z[donors]
    z = donor_z[donors] + cdf.working_models[0].slope * distances
    z[cdf.estimated_indices] = cdf.z
    return np.asarray(special.ndtr(z))


def add_failure_errors(result: Calibration, failures: Failures, threshold: float) -> Calibration:
    """Return `result` with an error term for the samples at which the pipeline failed.

    Samples with a fraction f of the weight could have had any tail probability, so the true p lies
    between (1 − f) p and (1 − f) p + f.

    Raises
    ------
    PPDError
        If that range could move the whole test's p̃ across `threshold`, and exceeds its error.
    """
    if not failures.weight:
        return result
    widened = []
    for subset, (p, p_tilde) in enumerate(zip(result.p, result.p_tilde, strict=True)):
        min_p, simulated_p = p.value * (1 - failures.weight), result.get_simulated_p(subset)
        limits = (min_p, p.value, min_p + failures.weight)
        low, middle, high = (float(np.mean(simulated_p <= limit)) for limit in limits)
        could_cross = p_tilde.value + low - middle <= threshold < p_tilde.value + high - middle
        if subset == 0 and could_cross and high - low > p_tilde.error:
            raise failures.make_error()
        widened.append(p_tilde.add_error_term("failed_samples", (high - low) / 2))
    raw = tuple(p.add_error_term("failed_samples", failures.weight / 2) for p in result.p)
    return replace(result, p=raw, p_tilde=tuple(widened))
