"""Importance-weighted means for many data vectors at once, with their sampling errors."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from scipy import special

from ..arrays import Array
from .tails import TINY


@dataclass(frozen=True)
class WeightedMeans:
    """Weighted means of positive values. Each array has the shape (vector, subset).

    Attributes
    ----------
    mean
        Σwv / Σw for the weights w and the values v (equation 5 of docs/method.md).
    relative_error
        The Monte Carlo error of ln `mean`, by the delta method: √Σ(wv/Σwv − w/Σw)².
    integrand_ess
        The effective sample size of wv, or that of w if it is smaller.
    """

    mean: Array
    relative_error: Array
    integrand_ess: Array

    @classmethod
    def from_exact_values(cls, mean: Array) -> WeightedMeans:
        """Return means that have no Monte Carlo error."""
        return cls(mean, np.zeros_like(mean), np.full_like(mean, np.inf))

    @classmethod
    def from_draws(cls, log_weights: Array, values: Array) -> WeightedMeans:
        """Average `values` (vector, subset, draw) with `log_weights` (vector, draw)."""
        weights = special.softmax(log_weights.astype(float), axis=1)[:, None]
        integrand = values * weights
        mean = np.maximum(integrand.sum(axis=2), TINY)
        integrand /= mean[..., None]
        squares = np.einsum("vsd,vsd->vs", integrand, integrand)
        weight_squares = np.sum(weights**2, axis=2)
        cross_term = (integrand @ weights.transpose(0, 2, 1))[..., 0]
        variance = np.maximum(squares - 2 * cross_term + weight_squares, 0)
        ess = np.where(mean > TINY, 1 / np.maximum(squares, weight_squares), 0)
        return cls(mean, np.sqrt(variance), ess)

    @classmethod
    def concatenate_vectors(cls, parts: Sequence[WeightedMeans]) -> WeightedMeans:
        """Concatenate `parts` along the vector axis."""
        return cls(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))

    def replace_first_subset(self, source: WeightedMeans) -> WeightedMeans:
        """Return a copy whose first subset, the whole test, is taken from `source`."""
        pairs = zip(astuple(source), astuple(self), strict=True)
        return WeightedMeans(*(np.hstack([new[:, :1], old[:, 1:]]) for new, old in pairs))


def subtract_noise(value: Array | float, error: Array | float) -> Array:
    """Return the magnitude of a noisy `value`, whose square is too large by `error`² on average."""
    return np.asarray(np.sqrt(np.maximum(value**2 - error**2, 0)))
