"""Priors on the parameters, and the coordinates in which a surrogate is trained."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..arrays import Array, Mask
from ..exceptions import PPDError

_LIMIT_TOLERANCE = 1e-5
"""The relative amount by which a chain that was saved with six digits may exceed a limit."""
_MAX_RELATIVE_STD, _MAX_LIMIT_RATIO = 0.3, 100
"""A positive parameter is replaced by its logarithm if std/mean or upper/lower is below these."""
_GRID_SIZE, _GRID_SIGMAS = 2001, 8
"""The grid for the moments of a prior: its size, and its half-width in σ for a Gaussian."""


@dataclass(frozen=True)
class Prior:
    """The prior on one parameter, which is flat, Gaussian or tabulated.

    Attributes
    ----------
    lower, upper : float
        The limits, outside which the density is zero. They may be infinite.
    mean, sigma : float
        The centre and width of a Gaussian prior. With an infinite `sigma`, the prior is flat.
    table : (2, node), optional
        Increasing parameter values and the ln density at each, to be interpolated linearly. A table
        takes precedence over `mean` and `sigma`.
    """

    lower: float
    upper: float
    mean: float = 0.0
    sigma: float = np.inf
    table: Array | None = None

    def __post_init__(self) -> None:
        if not (self.lower < self.upper and self.sigma > 0 and np.isfinite(self.mean)):
            raise PPDError(f"{self} needs lower < upper, a finite mean and a positive sigma.")

    def could_produce_samples(self, values: Array) -> bool:
        """Return whether `values` (sample,) vary, and lie within the limits up to rounding."""
        tolerance = _LIMIT_TOLERANCE * np.abs(values).max()
        lower, upper = self.lower - tolerance, self.upper + tolerance
        return bool(lower <= values.min() < values.max() <= upper)


def stack_limits(priors: Sequence[Prior]) -> Array:
    """Return the lower and the upper limits, as (2, parameter)."""
    return np.array([(prior.lower, prior.upper) for prior in priors], float).T


def is_within_limits(priors: Sequence[Prior], parameters: Array, *, strict: bool = False) -> Mask:
    """Return which rows of `parameters` (sample, parameter) lie within the limits of `priors`.

    With `strict`, a row that lies exactly on a limit counts as outside.
    """
    lower, upper = stack_limits(priors)
    less = np.less if strict else np.less_equal
    return np.all(less(lower, parameters) & less(parameters, upper), axis=1)


def compute_log_prior(priors: Sequence[Prior], parameters: Array) -> Array:
    """Return the ln prior density at each row of `parameters` (sample, parameter).

    The density is not normalised, and the limits are not applied.
    """
    total = np.zeros(len(parameters))
    for column, prior in zip(parameters.T, priors, strict=True):
        if prior.table is not None:
            total += np.interp(column, *prior.table)
        elif np.isfinite(prior.sigma):
            total -= ((column - prior.mean) / prior.sigma) ** 2 / 2
    return total


class ParameterTransform:
    """The map from the parameters θ to the coordinates x of a surrogate.

    x = ln θ for a parameter that stays well above zero, and x = θ otherwise. Products of positive
    parameters, which are common in theories, then become sums. The choice is made from the `priors`
    and from samples of the `parameters` (sample, parameter).

    Attributes
    ----------
    lower, upper : (parameter,)
        The limits of the priors in x.
    """

    def __init__(self, priors: Sequence[Prior], parameters: Array) -> None:
        self.priors = tuple(priors)
        lower, upper = stack_limits(priors)
        is_narrow = parameters.std(axis=0) < _MAX_RELATIVE_STD * parameters.mean(axis=0)
        self._is_log = (lower > 0) & (is_narrow | (upper < _MAX_LIMIT_RATIO * lower))
        is_flat = np.array([prior.table is None and prior.sigma == np.inf for prior in priors])
        self._prior_needs_inverse = bool(np.any(self._is_log & ~is_flat))
        self.lower, self.upper = self.transform_parameters(np.array([lower, upper]))

    def transform_parameters(self, parameters: Array) -> Array:
        """Return x for `parameters`, both as (sample, parameter)."""
        x = parameters.astype(float)
        x[:, self._is_log] = np.log(x[:, self._is_log])
        return x

    def restore_parameters(self, x: Array) -> Array:
        """Return the parameters for `x`, both as (sample, parameter)."""
        parameters = x.copy()
        parameters[:, self._is_log] = np.exp(x[:, self._is_log])
        return parameters

    def compute_prior_moments(self) -> tuple[Array, Array]:
        """Return the prior mean and standard deviation of x, each as (parameter,).

        They are 0 and ∞ for a prior that has neither a finite range nor a finite `sigma`.
        """
        means, stds = np.zeros(len(self.priors)), np.full(len(self.priors), np.inf)
        for index, prior in enumerate(self.priors):
            half_width = _GRID_SIGMAS * prior.sigma
            mode = np.clip(prior.mean, prior.lower, prior.upper)
            lower, upper = max(prior.lower, mode - half_width), min(prior.upper, mode + half_width)
            if np.isfinite(upper - lower):
                grid = np.linspace(lower, upper, _GRID_SIZE)
                weights = special.softmax(compute_log_prior([prior], grid[:, None]))
                x = np.log(grid) if self._is_log[index] else grid
                means[index] = weights @ x
                stds[index] = np.sqrt(weights @ (x - means[index]) ** 2)
        return means, stds

    def compute_log_prior(self, x: Array) -> Array:
        """Return the ln prior density in x at each row of `x`, up to a constant.

        It includes the Jacobian dθ/dx, and is −∞ outside the limits.
        """
        # Flat priors ignore their values, so the costly inverse transform can often be skipped.
        parameters = self.restore_parameters(x) if self._prior_needs_inverse else x
        total = compute_log_prior(self.priors, parameters) + x @ self._is_log.astype(float)
        return np.where(np.all((x >= self.lower) & (x <= self.upper), axis=1), total, -np.inf)
