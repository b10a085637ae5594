"""A mixture of Student t distributions that follows a change in the data by linear response."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ...arrays import Array

_MAX_COMPONENTS, _SAMPLES_PER_DIMENSION = 12, 12
"""The limit on the number of components, and the ESS per coordinate that each one needs."""
_DOF = 20.0
"""The components' degrees of freedom, which give heavier tails than a posterior's bulk has in u."""
_DEFENSIVE_WEIGHT, _DEFENSIVE_DOF = 0.1, 4.0
"""The mixture weight and degrees of freedom of the defensive component (Hesterberg 1995)."""
_FIXED_FRACTION = 0.5
"""The fraction of a mixture weight that ignores the data, as its linear response can be far off."""
_POOLED_SAMPLES, _POOLED_FRACTION = 3, 0.02
"""Shrinkage that stabilises small components. The pooled covariance counts as this many samples per
coordinate, and all the points together get this fraction of the weight in each regression of y."""


@dataclass(frozen=True)
class Mixture:
    """A mixture over the transport map's coordinates u, for each of a batch of data vectors.

    `fit_to_points` gives a batch of one. Component k is u = `means`ₖ + `factors`ₖ e, for a standard
    multivariate Student t variable e. Within it, y ≈ `y_means`ₖ + e · `y_slopes`ₖ.

    The last component is defensive: it covers all the points, in case the others leave a gap. The
    coordinates of its e are independent, each with a heavy tail. A posterior often has a tail along
    a single parameter, where a multivariate t is hundreds of times thinner.

    Attributes
    ----------
    mixture_weights : (vector, component)
    means : (vector, component, coordinate)
    factors : (component, coordinate, coordinate)
        The lower Cholesky factors of the scale matrices.
    y_means : (component, coefficient)
    y_slopes : (component, coordinate, coefficient)
    """

    mixture_weights: Array
    means: Array
    factors: Array
    y_means: Array
    y_slopes: Array

    @classmethod
    def fit_to_points(
        cls, u: Array, y: Array, weights: Array, ess: float, rng: np.random.Generator
    ) -> Mixture:
        """Fit to u, shape (coordinate, point), and y, shape (coefficient, point).

        The `weights` sum to one, and have the effective sample size `ess`.
        """
        joint_weights = _fit_responsibilities(u, y, weights, ess, rng) * weights
        totals, means, factors = _compute_moments(u, joint_weights, ess)
        _, overall_mean, overall_factor = _compute_moments(u, weights[None], ess)
        means, factors = np.vstack([means, overall_mean]), np.vstack([factors, overall_factor])

        local_weights = np.vstack([joint_weights / totals[:, None], weights])
        local_weights += _POOLED_FRACTION * (weights - local_weights)
        fits = [_fit_plane(u - mean[:, None], y, local_weights[k]) for k, mean in enumerate(means)]
        y_means, slopes = map(np.array, zip(*fits, strict=True))
        mixture_weights = np.r_[totals * (1 - _DEFENSIVE_WEIGHT), _DEFENSIVE_WEIGHT]
        return cls(mixture_weights[None], means[None], factors, y_means, factors.mT @ slopes)

    def move_to_data(self, changes: Array) -> Mixture:
        """Return the batch for `changes` δb in the linear coefficient, shape (vector, coefficient).

        Call this on the result of `fit_to_points`. New data multiply the posterior by exp(δb·y). To
        first order, that shifts a component by Cov(u, y) δb, and multiplies its mixture weight by
        the moment generating function of its y at δb. The defensive component keeps its weight.
        """
        unit_shifts = self.y_slopes @ changes.T
        log_gains = changes @ self.y_means.T + np.sum(unit_shifts**2, axis=1).T / 2
        updated = special.softmax(np.log(self.mixture_weights[0, :-1]) + log_gains[:, :-1], axis=1)
        weights = np.tile(self.mixture_weights, (len(changes), 1))
        weights[:, :-1] *= _FIXED_FRACTION
        weights[:, :-1] += (1 - _FIXED_FRACTION) * (1 - _DEFENSIVE_WEIGHT) * updated
        means = self.means + (self.factors @ unit_shifts).transpose(2, 0, 1)
        return replace(self, mixture_weights=weights, means=means.astype(np.float32))

    def draw_points(self, count: int, rng: np.random.Generator) -> Array:
        """Return `count` draws of u for each vector, shape (coordinate, vector, point).

        The components are chosen by stratified sampling.
        """
        vector_count, component_count, dimension = self.means.shape
        strata = (np.arange(count) + rng.random(count)) / count
        edges = self.mixture_weights.cumsum(axis=1)[:, :-1]
        components = np.sum(edges.T[..., None] < strata, axis=0)

        # A Student t variable is a normal one times √(dof/χ²).
        e = draw_standard_normals(rng, (vector_count, count, dimension))
        is_defensive = components == component_count - 1
        defensive_e = e[is_defensive]
        defensive_e *= np.sqrt(_DEFENSIVE_DOF / rng.chisquare(_DEFENSIVE_DOF, defensive_e.shape))
        e *= np.sqrt(_DOF / rng.chisquare(_DOF, components.shape))[..., None]
        e[is_defensive] = defensive_e

        # Applying every factor to every point is faster than sorting the points by component.
        offsets = e.reshape(-1, dimension) @ self.factors.astype(e.dtype).reshape(-1, dimension).T
        rows = np.arange(components.size) * component_count + components.ravel()
        u = offsets.reshape(-1, dimension).take(rows, axis=0).reshape(e.shape)
        u += self.means[np.arange(vector_count)[:, None], components]
        return np.ascontiguousarray(u.transpose(2, 0, 1))

    def compute_log_density(self, u: Array) -> Array:
        """Return the ln density, shape (vector, point), at u (coordinate, vector, point)."""
        e, squared_distances = _whiten_points(u, self.means, self._inverse_factors)
        terms = compute_log_student(squared_distances, _DOF, len(u))
        terms[-1] = compute_log_student(e[-1] ** 2, _DEFENSIVE_DOF, 1).sum(axis=0)
        log_determinants = _compute_log_determinants(self.factors.astype(np.float32))
        log_scales = np.log(self.mixture_weights.T) - log_determinants[:, None]
        terms += log_scales[..., None].astype(np.float32)
        largest = terms.max(axis=0)
        return np.asarray(largest + np.log(np.exp(terms - largest).sum(axis=0)))

    @cached_property
    def _inverse_factors(self) -> Array:
        return np.linalg.inv(self.factors)


def _fit_responsibilities(
    u: Array, y: Array, weights: Array, ess: float, rng: np.random.Generator, step_count: int = 12
) -> Array:
    """Return the probability that a point belongs to a component, shape (component, point).

    A Gaussian mixture, with at most two components per coordinate, is fitted by `step_count` steps
    of expectation maximisation. The other arguments are those of `fit_to_points`.
    """
    count = int(np.clip(ess / (_SAMPLES_PER_DIMENSION * len(u)), 1, 2 * len(u)))
    count = min(count, _MAX_COMPONENTS)

    # Start from clusters along the four directions in which y is least linear in u.
    centred = u - (u @ weights)[:, None]
    intercept, slopes = _fit_plane(centred, y, weights)
    nonlinearity = np.linalg.norm(y - intercept[:, None] - slopes.T @ centred, axis=0)
    positions = u.T @ np.linalg.eigh(centred * (weights * nonlinearity) @ centred.T)[1][:, -4:]
    centres = positions[rng.choice(len(weights), count, replace=False, p=weights)]
    nearest = np.sum((positions[:, None] - centres) ** 2, axis=2).argmin(axis=1)
    responsibilities = np.eye(count)[nearest].T + 1e-9

    for _ in range(step_count if count > 1 else 0):
        totals, means, factors = _compute_moments(u, responsibilities * weights, ess)
        log_scales = (np.log(totals) - _compute_log_determinants(factors)).astype(np.float32)
        squares = _whiten_points(u[:, None], means[None], np.linalg.inv(factors))[1][:, 0]
        responsibilities = special.softmax(log_scales[:, None] - squares / 2, axis=0) + 1e-9
    return responsibilities


def _fit_plane(u: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """Regress y on u, and return the intercept and the slopes, shape (coordinate, coefficient)."""
    design = np.vstack([np.ones(len(weights)), u])
    weighted = design * weights
    solution = np.linalg.solve(weighted @ design.T + 1e-10 * np.eye(len(design)), weighted @ y.T)
    return solution[0], solution[1:]


def _compute_moments(u: Array, joint_weights: Array, ess: float) -> tuple[Array, Array, Array]:
    """Return each component's total weight, its mean and the Cholesky factor of its covariance.

    u has shape (coordinate, point). `joint_weights`, shape (component, point), sum to one over both
    axes. A component with a small part of `ess` has its covariance shrunk to the pooled one.
    """
    totals = joint_weights.sum(axis=1)
    local_weights = (joint_weights / totals[:, None]).astype(np.float32)
    means = local_weights @ u.T
    covariances = np.empty((len(totals), len(u), len(u)))
    for k, weights in enumerate(local_weights):
        centred = u - means[k, :, None]
        covariances[k] = centred * weights @ centred.T
    pooled = np.tensordot(totals, covariances, 1) + 1e-3 * np.eye(len(u))
    shrinkage = 1 / (1 + ess * totals / (_POOLED_SAMPLES * len(u)))
    covariances += shrinkage[:, None, None] * (pooled - covariances)
    return totals, means, np.linalg.cholesky(covariances)


def _compute_log_determinants(factors: Array) -> Array:
    """Return ln det of each of a stack of triangular matrices."""
    return np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)


def _whiten_points(u: Array, means: Array, inverse_factors: Array) -> tuple[Array, Array]:
    """Return e = factor⁻¹ (u − mean) for every component, and the squared distances |e|².

    u has shape (coordinate, vector, point), and `means` (vector, component, coordinate). The
    results have shapes (component, coordinate, vector, point) and (component, vector, point).
    """
    inverses = inverse_factors.astype(np.float32)
    e = (inverses.reshape(-1, len(u)) @ u.reshape(len(u), -1)).reshape(len(inverses), *u.shape)
    e -= (inverses @ means.transpose(1, 2, 0).astype(np.float32))[..., None]
    return e, np.einsum("kdvn,kdvn->kvn", e, e)


def compute_log_student(squared_distances: Array, dof: float, dimension: int) -> Array:
    """Return the ln density of a standard Student t at `squared_distances` from its centre."""
    power = (dof + dimension) / 2
    log_peak = math.lgamma(power) - math.lgamma(dof / 2) - dimension / 2 * math.log(math.pi * dof)
    return log_peak - power * np.log(1 + squared_distances / dof)


def draw_standard_normals(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Return standard normal variables in single precision, by the Box–Muller (1958) transform.

    NumPy vectorises its functions, so this is two to three times as fast as `rng.standard_normal`.
    The uniform variables have 24 bits, so the last 10⁻⁷ of the tail is missing.
    """
    size = math.prod(shape)
    uniform, angle = rng.random((2, (size + 1) // 2), np.float32)
    angle *= 2 * np.pi
    pairs = np.stack([np.cos(angle), np.sin(angle)])
    pairs *= np.sqrt(-2 * np.log(1 - uniform))
    return pairs.ravel()[:size].reshape(shape)
