"""The fraction of simulations whose z is at most the observed one, from estimating only a few.

Every simulation has an approximate z, which is cheap. A pilot sample shows how well that predicts
the estimated z. More simulations are then estimated, each with a known inclusion probability, and
their residuals from the prediction correct the count. This is a difference estimator (Särndal et
al. 1992, section 6.3; equations 8 and 9). No residual is clipped, so a poor approximation costs
time or widens the error, but does not bias the result.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array
from ...parallel.threads import map_in_threads
from ..settings import AccuracySettings
from .poisson_sample import PoissonSample, allocate_for_subsets, allocate_for_whole, select_pilot
from .proportions import MAX_PROBABILITY_ERROR, convert_target_error
from .simulation_estimates import (
    DEGENERATE_ESS,
    UNAMBIGUOUS_ERRORS,
    SimulationEstimator,
    make_refining_estimator,
)

_UNLIKELY_PROBABILITY = 0.01
"""A simulation with a smaller probability of lying below the data starts with fewer draws."""
_MAX_STAGES, _STAGE_FACTOR = 2, 3
"""A stage whose variance exceeds the target by this factor is followed by one this much larger."""
_MIN_FIT_COUNT, _MIN_SLOPE, _MIN_WIDTH = 48, 0.05, 1e-3
"""These keep a working model defined when the approximate z is uninformative, or exact."""


@dataclass(frozen=True)
class LogisticWorkingModel:
    """The probability g that z is below the observed z, as a logistic function of approximate z.

    Attributes
    ----------
    centre
        The approximate z at which the expected z equals the observed one.
    width
        The standard deviation of z about the regression line, in units of approximate z.
    slope
        The slope of that line: the change in z for a unit of approximate z.
    """

    centre: float
    width: float
    slope: float

    @classmethod
    def fit_to_estimates(
        cls, approximate_z: Array, z: Array, observed_z: float
    ) -> LogisticWorkingModel:
        """Regress `z` on `approximate_z`, which are both (simulation,).

        Only the half of the simulations that are predicted nearest to `observed_z` are used.
        """
        rank = min(int(np.count_nonzero(z <= observed_z)), len(z) - 1)
        distances = np.abs(approximate_z - np.sort(approximate_z)[rank])
        nearest = np.argsort(distances)[: max(_MIN_FIT_COUNT, len(z) // 2)]
        approximate_z, z = approximate_z[nearest], z[nearest]
        x, y = approximate_z - approximate_z.mean(), z - z.mean()
        slope = max(float(x @ y) / max(float(x @ x), 1e-12), _MIN_SLOPE)
        residual_std = np.sqrt(np.sum((y - slope * x) ** 2) / max(len(x) - 2, 1))
        centre = approximate_z.mean() + (observed_z - z.mean()) / slope
        return cls(float(centre), float(max(residual_std / slope, _MIN_WIDTH)), slope)

    def predict_probabilities(self, approximate_z: Array) -> Array:
        """Return g for each element of `approximate_z`."""
        # A logistic distribution of unit scale has a standard deviation of π/√3.
        steepness = float(np.pi / np.sqrt(3) / self.width)
        return 0.5 + 0.5 * np.tanh((self.centre - approximate_z) * (steepness / 2))

    def predict_fraction(
        self, approximate_z: Array, *, z_shift: float = 0, noise: float = 0
    ) -> float:
        """Return the mean of g over `approximate_z` (simulation,).

        `z_shift` is added to the observed z. `noise` is an extra standard deviation on every other
        z.
        """
        width = float(np.hypot(self.width, noise / self.slope))
        model = replace(self, centre=self.centre + float(z_shift) / self.slope, width=width)
        return float(model.predict_probabilities(approximate_z).mean(dtype=float))


@dataclass(frozen=True)
class DifferenceEstimate:
    """The fraction of the simulations whose z is at most the observed one.

    Attributes
    ----------
    fraction : (subset,)
        Equation 8.
    error : (subset,)
        The error from estimating only some simulations (equation 9).
    noise_error : (subset,)
        The bias from the Monte Carlo noise of their estimates.
    offsets : (subset,)
        The median of estimated − approximate z.
    working_models
        The model of each subset.
    estimated_indices, z : (estimate,)
        The simulations that were estimated, and the whole test's z in each.
    """

    fraction: Array
    error: Array
    noise_error: Array
    offsets: Array
    working_models: tuple[LogisticWorkingModel, ...]
    estimated_indices: Array
    z: Array


def estimate_cdf(
    approximate_z: Array,
    observed_approximate_z: Array,
    observed_z: Array,
    estimator: SimulationEstimator,
    target_error: float,
    rng: np.random.Generator,
    whole_estimator: SimulationEstimator | None = None,
    *,
    settings: AccuracySettings,
) -> DifferenceEstimate:
    """Return the fraction of the simulations whose z is at most `observed_z`, for each subset.

    Parameters
    ----------
    approximate_z : (subset, simulation)
        The approximate z of every simulation.
    observed_approximate_z, observed_z : (subset,)
        The approximate and the estimated z of the observed data.
    estimator
        The function that estimates the z of selected simulations.
    target_error
        The target error of the whole test's fraction, in σ.
    whole_estimator
        A faster estimator for the simulations that only the whole test needs. They come last.
    """
    subset_count, total = len(approximate_z), len(approximate_z[0])
    tolerance = _compute_tolerance(approximate_z[0], observed_approximate_z[0], target_error)
    limits = observed_z[0], tolerance, settings.min_integrand_ess
    whole_estimator = make_refining_estimator(whole_estimator or estimator, *limits)
    estimator = make_refining_estimator(estimator, *limits)
    pilot_indices = select_pilot(approximate_z, observed_approximate_z, rng)
    sample = PoissonSample(estimator, pilot_indices, rng.random(total))

    def predict_probabilities(subset: int) -> Array:
        known = approximate_z[subset][sample.indices], sample.estimates.z[:, subset]
        model = LogisticWorkingModel.fit_to_estimates(*known, observed_z[subset])
        return model.predict_probabilities(approximate_z[subset])

    def estimate_fraction(subset: int) -> tuple[Array, LogisticWorkingModel]:
        return _estimate_fraction(sample, subset, approximate_z[subset], observed_z[subset])

    subset_results = []
    if subsets := range(1, subset_count):
        probabilities = allocate_for_subsets(map(predict_probabilities, subsets), total)
        sample.add_simulations(estimator, probabilities, np.zeros(total, bool))
        subset_results = map_in_threads(estimate_fraction, subsets)

    for stage in range(_MAX_STAGES):
        predicted = predict_probabilities(0)
        probabilities = _STAGE_FACTOR**stage * allocate_for_whole(predicted, target_error)
        is_unlikely = predicted < _UNLIKELY_PROBABILITY
        sample.add_simulations(whole_estimator, probabilities, is_unlikely)
        whole_result = estimate_fraction(0)
        fraction, error, _, _ = whole_result[0]
        if error**2 <= _STAGE_FACTOR * convert_target_error(fraction, target_error, total) ** 2:
            break

    values, models = zip(whole_result, *subset_results, strict=True)
    fraction, error, noise_error, offsets = np.column_stack(values)
    z = sample.estimates.z[:, 0]
    return DifferenceEstimate(fraction, error, noise_error, offsets, models, sample.indices, z)


def _estimate_fraction(
    sample: PoissonSample, subset: int, approximate_z: Array, observed_z: float
) -> tuple[Array, LogisticWorkingModel]:
    """Return the (fraction, error, noise error, offset) of `subset`, and its working model.

    `DifferenceEstimate` defines those four. `approximate_z` (simulation,) and `observed_z` are
    those of the subset.
    """
    z, ess = sample.estimates.z[:, subset], sample.estimates.integrand_ess[:, subset]
    model = LogisticWorkingModel.fit_to_estimates(approximate_z[sample.indices], z, observed_z)
    predicted = model.predict_probabilities(approximate_z)
    fraction, error = sample.correct_prediction(predicted, z <= observed_z)
    # Noise on each z biases the fraction. Adding as much noise again would add the same bias.
    nearest = np.argsort(np.abs(z - observed_z))[:_MIN_FIT_COUNT]
    noise = float(np.sqrt(np.mean(sample.estimates.error[nearest, subset] ** 2)))
    noisier_fraction = model.predict_fraction(approximate_z, noise=noise)
    noise_error = abs(noisier_fraction - model.predict_fraction(approximate_z))
    # That noise can't be measured if a subset's p is a different rare event from the whole test's.
    # An estimate that misses it can have a large ESS, so all estimates count too.
    if min(np.median(ess[nearest]), np.median(ess)) < DEGENERATE_ESS:
        noise_error = MAX_PROBABILITY_ERROR
    offset = np.median(z - approximate_z[sample.indices])
    return np.array([np.clip(fraction, 0, 1), error, noise_error, offset]), model


def _compute_tolerance(z: Array, observed_z: float, target_error: float) -> float:
    """Return the error on each `z` (simulation,) that biases the fraction by `target_error`/2.

    Noise of r times the standard deviation of `z` moves a fraction whose probit is u by u r²/2.
    """
    std = float(z.std())
    probit = float(np.clip(abs(observed_z - z.mean()) / std, 1, UNAMBIGUOUS_ERRORS))
    return std * float(np.sqrt(target_error / probit))
