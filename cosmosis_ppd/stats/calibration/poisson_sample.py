"""The choice of simulations to estimate, each with a known inclusion probability π.

The constants decide which simulations are estimated, so they change the error of the difference
estimator but not its expectation. g is the predicted probability of lying below the data.
"""

from collections.abc import Iterable

import numpy as np
from scipy import special

from ...arrays import Array, Mask
from ..tails import compute_probit
from .proportions import convert_target_error
from .simulation_estimates import DEFAULT_DRAWS, QUARTER_DRAWS, SimulationEstimator

_PILOT_RANDOM_COUNT, _PILOT_WHOLE_COUNT, _PILOT_SUBSET_COUNT = 96, 96, 64
"""The pilot simulations that are drawn at random, near the whole test's observed z, and near those
of all subsets in a tail."""
_PILOT_WIDTH = 0.25
"""The standard deviation of the last two groups about the rank of the data, in σ."""
_TAIL_FRACTION = 0.05
"""A subset is in a tail if under this fraction of the simulations lie beyond the data."""
_SUBSET_TARGET_ERROR = 0.03
_LOW_FRACTION, _LOW_SUBSET_TARGET_ERROR = 0.02, 0.015
"""A subset with a lower fraction than this has this smaller target error, in σ."""
_MAX_WHOLE_COUNT, _MAX_SUBSET_COUNT, _MAX_RANDOM_COUNT = 8000, 1200, 2500
"""The limits on the expected sample size: for the whole test in its first stage, for all subsets,
and for the whole test's floor on the inclusion probabilities."""
_SUBSET_RANDOM_COUNT = 100
"""The expected sample size from the subsets' floor on the inclusion probabilities."""


class PoissonSample:
    """The simulations that have been estimated so far, with their inclusion probabilities π.

    Each simulation has a permanent uniform random number, and is included if that is under its π.
    So raising π extends the sample.

    Parameters
    ----------
    estimator
        The function that estimates the pilot simulations.
    pilot_indices : (estimate,)
        The simulations that start the sample, with π = 1.
    random_numbers : (simulation,)
        The permanent random numbers.

    Attributes
    ----------
    indices, estimates
        The simulations in the sample, and their estimates in the same order.
    """

    def __init__(
        self, estimator: SimulationEstimator, pilot_indices: Array, random_numbers: Array
    ) -> None:
        self.indices, self.estimates = pilot_indices, estimator(pilot_indices, DEFAULT_DRAWS)
        self._random_numbers, self._probabilities = random_numbers, np.zeros(len(random_numbers))
        self._probabilities[pilot_indices] = 1

    def add_simulations(
        self, estimator: SimulationEstimator, probabilities: Array, is_unlikely: Mask
    ) -> None:
        """Raise π to `probabilities`, and estimate the simulations that this adds to the sample.

        Both arrays are (simulation,). One that `is_unlikely` to be below the data gets fewer draws.
        """
        previous = self._probabilities
        self._probabilities = np.clip(probabilities, previous, 1)
        is_added = (previous <= self._random_numbers) & (self._random_numbers < self._probabilities)
        for is_selected, multiplier in (~is_unlikely, DEFAULT_DRAWS), (is_unlikely, QUARTER_DRAWS):
            if (indices := np.flatnonzero(is_added & is_selected)).size:
                self.indices = np.r_[self.indices, indices]
                self.estimates = self.estimates.append_estimates(estimator(indices, multiplier))

    def correct_prediction(self, predicted: Array, is_below: Mask) -> tuple[float, float]:
        """Return equation 8 and its error, for g in `predicted` and the outcomes `is_below`.

        Their shapes are (simulation,) and (estimate,). The variance is that of Horvitz and
        Thompson. A sample can miss the rare residuals that dominate it, so it is at least its
        expectation under the working model.
        """
        residuals: Array = is_below - predicted[self.indices]
        weights = 1 / self._probabilities[self.indices]
        count = predicted.sum(dtype=float) + residuals @ weights
        variance = residuals**2 @ (weights * (weights - 1))
        expected_variance = (predicted * (1 - predicted)) @ (1 / self._probabilities - 1)
        return count / len(predicted), np.sqrt(max(variance, expected_variance)) / len(predicted)


def select_pilot(z: Array, observed_z: Array, rng: np.random.Generator) -> Array:
    """Return the indices of the pilot sample, from approximate `z` (subset, simulation).

    Some are random. The others are near the approximate `observed_z` (subset,) of the whole test,
    and of each subset in a tail.
    """
    total = z.shape[1]
    ranks = np.count_nonzero(z <= observed_z[:, None], axis=1)
    is_in_tail = np.minimum(ranks, total - ranks) < _TAIL_FRACTION * total
    in_tail = [k for k in range(1, len(z)) if is_in_tail[k]]
    counts = {k: max(_PILOT_SUBSET_COUNT // len(in_tail), 8) for k in in_tail}
    indices = [rng.choice(total, min(_PILOT_RANDOM_COUNT, total), replace=False)]
    for k, count in {0: _PILOT_WHOLE_COUNT, **counts}.items():
        centre = compute_probit(np.clip(ranks[k], 1, total - 1) / total)
        drawn_ranks = special.ndtr(centre + _PILOT_WIDTH * rng.standard_normal(count)) * total
        drawn_ranks += rng.integers(-count // 4, count // 4, count)
        indices.append(np.argsort(z[k])[np.clip(drawn_ranks, 0, total - 1).astype(int)])
    return np.unique(np.concatenate(indices))


def _compute_neyman_allocation(predicted: Array, target_error: float) -> tuple[Array, float]:
    """Return the π that reach `target_error` with the smallest sample, and that error as a count.

    π (simulation,) is proportional to √(g(1 − g)), for the probabilities g in `predicted`.
    """
    total = len(predicted)
    error = total * convert_target_error(float(predicted.mean(dtype=float)), target_error, total)
    std = np.sqrt(predicted * (1 - predicted))
    return std * float(std.sum(dtype=float) / (error**2 + std @ std)), error


def _limit_sample_size(probabilities: Array, max_count: int) -> Array:
    """Cap `probabilities` at one, and scale them down if their sum exceeds `max_count`."""
    probabilities = np.minimum(probabilities, 1, dtype=float)
    return probabilities * (max_count / max(probabilities.sum(), max_count))


def allocate_for_subsets(predictions: Iterable[Array], total: int) -> Array:
    """Return the largest π (simulation,) that any subset needs, from the g of each."""
    probabilities = np.zeros(total)
    for predicted in predictions:
        is_low = predicted.mean() < _LOW_FRACTION
        target_error = _LOW_SUBSET_TARGET_ERROR if is_low else _SUBSET_TARGET_ERROR
        needed, _ = _compute_neyman_allocation(predicted, target_error)
        probabilities = np.maximum(probabilities, needed)
    floor = _SUBSET_RANDOM_COUNT / total
    return np.maximum(_limit_sample_size(probabilities, _MAX_SUBSET_COUNT), floor)


def allocate_for_whole(predicted: Array, target_error: float) -> Array:
    """Return the π (simulation,) that the whole test needs, from its g in `predicted`.

    A floor on π finds the simulations whose approximate z is far off. It is so high that one such
    simulation in the sample changes the count by only twice the target error.
    """
    probabilities, count_error = _compute_neyman_allocation(predicted, target_error)
    floor = min(1 / (2 * count_error), _MAX_RANDOM_COUNT / len(predicted))
    return np.maximum(_limit_sample_size(probabilities, _MAX_WHOLE_COUNT), floor)
