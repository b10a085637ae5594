"""The probability that at least one of many tests or bin pairs has a p̃ as low as the lowest one.

All of them use the same simulations, so counting those allows for every correlation between them.
"""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from ...arrays import Array
from ...results.estimate import Estimate
from .proportions import compute_binomial_error


def compute_ecdf(values: Array, max_fraction: float = 1.0) -> Array:
    """Return the empirical distribution function at each of the `values` (simulation,).

    For the simulations' z, that is the p̃ of each. To save time, a result above `max_fraction` may
    be returned as one.
    """
    ordered = np.sort(values)
    cutoff = ordered[min(int(max_fraction * len(values)) + 1, len(values) - 1)]
    indices = np.flatnonzero(values <= cutoff)
    indices = indices[np.argsort(values[indices])]
    fractions = np.ones(len(values), np.float32)
    fractions[indices] = np.searchsorted(ordered, values[indices], "right") / len(values)
    return fractions


def compute_minimum_ranks(ecdfs: Iterable[Array]) -> Array:
    """Return each simulation's lowest p̃, from the results of `compute_ecdf` for several tests."""
    return reduce(np.minimum, ecdfs)


def correct_look_elsewhere(lowest_p_tilde: Array, p_tilde: Estimate) -> Estimate:
    """Return the fraction of `lowest_p_tilde` (simulation,) that is at most `p_tilde`."""
    count = len(lowest_p_tilde)
    # Each simulation's p̃ is a multiple of 1/count, so the observed one is rounded to that.
    limits = np.array(p_tilde.get_interval()) + 0.5 / count
    low, fraction, high = (float(np.mean(lowest_p_tilde <= limit)) for limit in limits)
    error = float(np.hypot((high - low) / 2, compute_binomial_error(fraction, count)))
    return Estimate(max(fraction, p_tilde.value), error, p_tilde.is_upper_limit)
