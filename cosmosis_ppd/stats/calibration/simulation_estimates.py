"""The z of individual simulations, each from enough draws to place it against the observed z."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ...arrays import Array, Mask
from ..tails import compute_probit
from ..weighted_means import WeightedMeans

QUARTER_DRAWS, DEFAULT_DRAWS, FOURFOLD_DRAWS, SIXTEENFOLD_DRAWS = 0.25, 1.0, 4.0, 16.0
"""Multipliers on the number of draws for a simulation."""
UNAMBIGUOUS_ERRORS = 3
"""An estimate is unambiguous this many errors from the observed z, if its ESS is large."""
DEGENERATE_ESS = 3
"""With a smaller integrand ESS, a mean does not show its own noise, and is usually far too low."""


@dataclass(frozen=True)
class SimulationEstimates:
    """Estimates of z, with their Monte Carlo `error`. Each array is (simulation, subset)."""

    z: Array
    error: Array
    integrand_ess: Array

    @classmethod
    def from_means(cls, p: WeightedMeans, subset_count: int | None = None) -> SimulationEstimates:
        """Convert `p` to z, for the first `subset_count` subsets or for all."""
        z = compute_probit(p.mean[:, :subset_count])
        # dz/d ln p = Φ(z)/φ(z), in a form that does not underflow.
        derivative = np.sqrt(np.pi / 2) * special.erfcx(-z / np.sqrt(2))
        error = np.minimum(p.relative_error[:, :subset_count] * derivative, 1)
        return cls(z, error, p.integrand_ess[:, :subset_count])

    def append_estimates(self, other: SimulationEstimates) -> SimulationEstimates:
        """Return these estimates followed by `other`, for the subsets that both cover."""
        count = min(self.z.shape[1], other.z.shape[1])
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return SimulationEstimates(*(np.vstack([a[:, :count], b[:, :count]]) for a, b in pairs))

    def overwrite_rows(self, rows: Mask, other: SimulationEstimates) -> None:
        """Replace the estimates in `rows` by those of `other`, in place."""
        for old, new in zip(vars(self).values(), vars(other).values(), strict=True):
            old[rows] = new

    def is_ambiguous(self, observed_z: float, tolerance: float, min_integrand_ess: int) -> Mask:
        """Return which simulations may be on the wrong side of the whole test's `observed_z`.

        An error up to `tolerance` is accepted. An error that is measured from an ESS of n gives
        Student's t with n − 1 degrees of freedom. Under `min_integrand_ess`, an estimate may also
        have missed a rare region, and can then be too low by any amount.
        """
        error, ess = self.error[:, 0], self.integrand_ess[:, 0]
        difference = self.z[:, 0] - observed_z
        dof = np.maximum(ess, DEGENERATE_ESS) - 1
        half_width = error * special.stdtrit(dof, special.ndtr(UNAMBIGUOUS_ERRORS))
        is_close = (np.abs(difference) < half_width) & (error > tolerance)
        could_be_too_low = (ess < min_integrand_ess) & (difference <= half_width)
        return np.asarray(is_close | could_be_too_low | (ess < DEGENERATE_ESS))


SimulationEstimator = Callable[[Array, float], SimulationEstimates]
"""A function of simulation indices and a multiplier on the number of draws."""


def make_refining_estimator(
    estimator: SimulationEstimator, observed_z: float, tolerance: float, min_integrand_ess: int
) -> SimulationEstimator:
    """Return an `estimator` that repeats its ambiguous estimates with more draws.

    The other arguments are those of `SimulationEstimates.is_ambiguous`.
    """

    def estimate_simulations(indices: Array, initial_multiplier: float) -> SimulationEstimates:
        estimates = estimator(indices, initial_multiplier)
        for multiplier in (DEFAULT_DRAWS, FOURFOLD_DRAWS, SIXTEENFOLD_DRAWS):
            if multiplier <= initial_multiplier:
                continue
            if (rows := estimates.is_ambiguous(observed_z, tolerance, min_integrand_ess)).any():
                estimates.overwrite_rows(rows, estimator(indices[rows], multiplier))
        return estimates

    return estimate_simulations
