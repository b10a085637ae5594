"""Fractions of the simulations, with their binomial errors and upper limits."""

import math
from collections.abc import Mapping

import numpy as np

from ...arrays import Array
from ...results.estimate import DECISIVE_ERRORS, Estimate
from ..tails import compute_probit_density

POISSON_UPPER_LIMIT = 3
"""A count of zero excludes a mean above this, at 95% confidence."""
MAX_PROBABILITY_ERROR = 0.5
"""No probability has a larger standard deviation."""


def compute_binomial_error(fraction: Array | float, total: float) -> Array:
    """Return the binomial error of a `fraction` of `total` trials, and at least 1/`total`."""
    return np.sqrt(np.maximum(fraction * (1 - fraction) * total, 1)) / total


def estimate_proportion(fraction: float, errors: Mapping[str, float], total: int) -> Estimate:
    """Return a `fraction` of `total` simulations, with its binomial error added to `errors`.

    If the count rounds to zero, the result is an upper limit.
    """
    terms = {"simulations": float(compute_binomial_error(fraction, total)), **errors}
    if fraction * total < 0.5:
        limit = max(POISSON_UPPER_LIMIT / total, DECISIVE_ERRORS * math.hypot(*errors.values()))
        return Estimate.from_terms(min(limit, 1), terms, is_upper_limit=True)
    return Estimate.from_terms(float(fraction), terms, is_upper_limit=False)


def convert_target_error(fraction: float, target_error: float, total: int) -> float:
    """Convert `target_error` from σ to an error on a `fraction` of `total` simulations.

    The result has a floor, since going far below the binomial error would gain nothing.
    """
    fraction = float(np.clip(fraction, 1 / total, 1 - 1 / total))
    floor = compute_binomial_error(fraction, total) / np.sqrt(2)
    return float(max(target_error * compute_probit_density(fraction), floor))
