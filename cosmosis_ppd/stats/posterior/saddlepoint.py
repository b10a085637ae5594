"""A fast approximation to the z of every simulation, from a linear Gaussian model.

Under that model T(replica) − T(data) is a quadratic form in normal variables, with a known cumulant
generating function K(t). The approximation is the signed root of its Chernoff bound,
z ≈ ∓√(−2 min K), which is the leading term of the saddle-point approximation (equation 7).

Residuals have the shape (point, vector) here, so that a subset is a range of whole rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array
from ..quadratic_forms import PCABasis
from ..samples import compute_covariance
from ..simulations import Simulations
from ..split import Split, Subset
from ..triangular import BlockTriangularMatrix

_WHOLE_NODE_COUNT, _SUBSET_NODE_COUNT = 32, 8
"""The number of values of t of each sign at which K is evaluated. They give z to about 0.001 for
the whole test, and to 0.02 for a subset."""
_MAX_NEGATIVE_RANGE = 8
"""Negative t extend at most this many times as far as positive t, even if K has no pole there."""
_NEGLIGIBLE_VARIANCE_FRACTION = 1e-4
"""A replica is treated as unconditioned along the axes whose offsets add under this fraction to the
variance of its T. That changes z by about 0.01."""
_SUBSET_BATCH_SIZE = 8
"""The number of subsets whose K are minimised together."""


def _convert_to_slice(indices: Array) -> slice | Array:
    """Return sorted `indices` as a slice if they are consecutive, since a slice needs no copy."""
    is_consecutive = indices.size and indices[-1] - indices[0] + 1 == len(indices)
    return slice(indices[0], indices[-1] + 1) if is_consecutive else indices


@dataclass(frozen=True)
class _CumulantFunction:
    """The cumulant generating function K of one subset, as matrix products on a grid of t.

    Let v be the whitened residual of a data vector. In a consistency test, it is preceded by the
    whitened offset of the replica's mean. With λ the eigenvalues of the quadratic form,

        K(t) = Σᵢ 2t² (`axes` v)ᵢ² / (1 − 2tλᵢ) + t Σ `signs` v² − Σ ln(1 − 2tλ) / 2.

    Attributes
    ----------
    points
        The subset's rows in an array of residuals.
    whitener : (degree of freedom, point)
    signs : (v,)
        +1 for an offset, and −1 for a residual.
    axes : (axis, v)
        The coupling of v to the eigenvectors of the quadratic form.
    coefficients : (node, axis + 2)
        The factors on ((`axes` v)², Σ `signs` v², 1) at each t.
    nodes : (node,)
        The values of t, in increasing order.
    """

    points: slice | Array
    whitener: Array
    signs: Array
    axes: Array
    coefficients: Array
    nodes: Array

    @classmethod
    def from_subset(
        cls, subset: Subset, residual: Array, offset: Array | None, node_count: int
    ) -> _CumulantFunction:
        """Tabulate K at `node_count` values of t of each sign.

        `residual` and `offset` (variable, degree of freedom) are the derivatives of the whitened
        residual and replica offset with respect to the posterior's standard normal variables.
        """
        dof = len(subset.variances)
        if offset is None:
            _, singular, right = np.linalg.svd(residual, full_matrices=False)
            eigenvalues, axes, signs = -(singular**2), singular[:, None] * right, -np.ones(dof)
            spectrum = np.r_[eigenvalues, subset.variances]
        else:
            # The variances increase, so the axes that the given points constrain least come last.
            added_variance = np.cumsum((1 - subset.variances[::-1]) ** 2)
            rank = dof - int(np.sum(added_variance < _NEGLIGIBLE_VARIANCE_FRACTION * dof))
            replica = np.vstack([-offset[:, :rank], np.diag(np.sqrt(subset.variances[:rank]))])
            data = np.vstack([residual, np.zeros((rank, dof))])
            eigenvalues, vectors = np.linalg.eigh(replica @ replica.T - data @ data.T)
            # In a subset with few points, most of the posterior's variables have no effect.
            kept = np.argsort(-np.abs(eigenvalues))[: rank + dof]
            eigenvalues, axes = eigenvalues[kept], vectors[:, kept].T @ np.hstack([replica, data])
            spectrum = np.r_[eigenvalues, np.ones(dof - rank)]
            signs = np.repeat([1, -1], [rank, dof])
        # The nodes are densest near zero, and near the poles at 1/(2λ) for the extreme λ.
        lowest = min(spectrum.min(), -spectrum.max() / _MAX_NEGATIVE_RANGE)
        steps = np.sin(np.pi / 2 * (np.arange(node_count) + 0.5) / (node_count + 1)) ** 2
        t = np.r_[steps[::-1] / lowest, steps / spectrum.max()] / 2
        constant = -np.log1p(-2 * np.outer(spectrum, t)).sum(axis=0) / 2
        coefficients = np.vstack([2 * t**2 / (1 - 2 * np.outer(eigenvalues, t)), t, constant]).T
        arrays = (np.ascontiguousarray(a, np.float32) for a in (signs, axes, coefficients, t))
        return cls(_convert_to_slice(subset.points), subset.whitener, *arrays)

    @cached_property
    def _float32_whitener(self) -> BlockTriangularMatrix:
        return BlockTriangularMatrix(self.whitener)

    def whiten_residuals(self, residuals: Array, offsets: Array | None) -> Array:
        """Return v (v, vector) in single precision, for `residuals` and `offsets` (point, vector).

        The products use the precision of `residuals`, since marginalised modes can be very large.
        """
        v, dof = np.empty((len(self.signs), residuals.shape[1]), np.float32), len(self.whitener)
        if residuals.dtype == np.float32:
            whitener = self._float32_whitener.matrix
            self._float32_whitener.multiply_columns(residuals[self.points], v[-dof:])
        else:
            whitener = self.whitener
            v[-dof:] = whitener @ residuals[self.points]
        if offsets is not None:
            np.matmul(whitener[: len(v) - dof], offsets[self.points], out=v[:-dof])
        return v

    def evaluate_nodes(self, v: Array, out: Array | None = None) -> Array:
        """Return K (node, vector). This overwrites `v` (v, vector)."""
        terms = np.empty((self.coefficients.shape[1], v.shape[1]), np.float32)
        np.square(np.matmul(self.axes, v, out=terms[:-2]), out=terms[:-2])
        np.matmul(self.signs, np.square(v, out=v), out=terms[-2])
        terms[-1] = 1
        return np.matmul(self.coefficients, terms, out=out)

    def find_saddlepoints(self, v: Array) -> tuple[Array, Array]:
        """Return z and the t that minimises K, each as (1, vector). This overwrites `v`."""
        return _minimise_cumulants(self.nodes[None], self.evaluate_nodes(v)[None])


def _minimise_cumulants(nodes: Array, values: Array) -> tuple[Array, Array]:
    """Return z = ∓√(−2 min K) and the t of that minimum, each as (subset, vector).

    `values` (subset, node, vector) are K at the t in `nodes` (subset, node). K(0) = 0 exactly, so
    g = K(t)/t is interpolated, by a parabola through three nodes. That makes z as accurate near
    zero as anywhere else.
    """
    subset_count, node_count, vector_count = values.shape
    # K is convex, so the number of intervals on which it decreases locates its minimum.
    decreasing = (values[:, 2:-1] < values[:, 1:-2]).view(np.uint8).sum(axis=1, dtype=np.uint8)
    node_index = decreasing + node_count * np.arange(subset_count, dtype=np.intp)[:, None]
    value_index = node_index * vector_count + np.arange(vector_count)
    t0, t1, t2 = t = [nodes.ravel()[k:].take(node_index) for k in range(3)]
    g0, g1, g2 = (values.ravel()[k * vector_count :].take(value_index) / t[k] for k in range(3))
    slope = (g1 - g0) / (t1 - t0)
    curvature = ((g2 - g1) / (t2 - t1) - slope) / (t2 - t0)
    slope += curvature * (t1 - t0)
    # With s = t − t1, K = (t1 + s)(g1 + slope s + curvature s²), so that
    # dK/ds = a + 2bs + 3 curvature s².
    a, b = g1 + t1 * slope, slope + t1 * curvature
    root = np.sqrt(np.maximum(b * b - 3 * a * curvature, 0))
    s = np.minimum(np.maximum(-a / np.maximum(b + root, 1e-12), t0 - t1), t2 - t1)
    saddlepoint = t1 + s
    minimum = saddlepoint * (g1 + s * (slope + s * curvature))
    return np.copysign(np.sqrt(np.maximum(-2 * minimum, 0)), -saddlepoint), saddlepoint


class SaddlepointApproximation:
    """Approximates the z of any data vector, from the posterior of one.

    The posterior of the theory μ is taken to be Gaussian with a fixed covariance. Its mean follows
    the data by the linear response Cov(μ, μ_c) C_cc⁻¹.

    Parameters
    ----------
    y : (sample, coefficient)
        The theory at posterior samples, as coefficients in `basis`.
    weights : (sample,)
        Their normalised weights.
    fitted_data : (point,)
        The data vector whose posterior they sample.
    """

    def __init__(
        self, split: Split, basis: PCABasis, y: Array, weights: Array, fitted_data: Array
    ) -> None:
        variances, axes = np.linalg.eigh(compute_covariance(y, weights))
        self.split, self._fitted_data = split, fitted_data
        # The theory is _mean + u @ _factor, for standard normal variables u. A change in the data
        # moves the mean of u by change @ _response.
        self._mean = basis.reconstruct_theory(weights @ y)
        self._factor = (axes * np.sqrt(np.maximum(variances, 0))).T @ basis.vectors
        self._response = np.zeros(self._factor.shape[::-1])
        self._response[split.given] = (split.whiten_given(self._factor) @ split.given_whitener).T
        self._whole, *self._subsets = (
            _CumulantFunction.from_subset(*part, _SUBSET_NODE_COUNT if index else _WHOLE_NODE_COUNT)
            for index, part in enumerate(split.whiten_subsets(self._factor))
        )

    def compute_mean_shift(self, change: Array) -> Array:
        """Return the shift of the posterior mean theory for a `change` (vector, point) in data."""
        return np.asarray(change @ self._response @ self._factor)

    def draw_prior_shifts(self, count: int, rng: np.random.Generator) -> Array:
        """Return the shift (count, point) of the posterior mean theory for resampled priors.

        In variables with a unit posterior covariance, the data have the precision F. The prior is
        taken to be Gaussian with the rest, 1 − F, which is then the covariance of the shifts.
        """
        whitened = self.split.whiten_given(self._factor)
        precisions, axes = np.linalg.eigh(whitened @ whitened.T)
        steps = rng.standard_normal((count, len(axes))) * np.sqrt(np.maximum(1 - precisions, 0))
        return np.asarray(steps @ axes.T @ self._factor)

    def compute_tilting_parameter(self, data: Array) -> float:
        """Return the β for which posterior × exp(−βT/2) approximates the integrand of p(`data`)."""
        _, t = self._whole.find_saddlepoints(self._whiten_whole(self._make_residuals(data[None])))
        return float(2 * t[0, 0])

    def approximate_z(self, data: Array) -> Array:
        """Return z (subset, vector) for `data` (vector, point)."""
        return self._compute_z(self._make_residuals(data))

    def approximate_subset_z(self, simulations: Simulations) -> Array:
        """Return z (subset, simulation) for all `simulations`."""
        return np.hstack(self.map_residuals(simulations, self._compute_z))

    def approximate_whole_z(self, simulations: Simulations, *fiducials: Array) -> Array:
        """Return the whole test's z (fiducial, simulation), with the noise added to `fiducials`.

        Each of those is a theory vector (point,). The default is that of `simulations`.
        """
        changes = np.array(fiducials or [simulations.fiducial]) - simulations.fiducial
        steps = self._whiten_changes(changes).T[..., None]

        def compute_block_z(residuals: Array) -> Array:
            v = self._whiten_whole(residuals)
            return np.vstack([self._whole.find_saddlepoints(v + step)[0] for step in steps])

        return np.hstack(self.map_residuals(simulations, compute_block_z))

    def make_z_function(self, simulations: Simulations, signal: Array) -> Callable[[float], Array]:
        """Return the whole test's z (simulation,) as a function of the amplitude of `signal`.

        The data are `simulations` + amplitude × `signal` (point,). K is quadratic in the amplitude,
        so three evaluations give it for every amplitude.
        """
        v = np.hstack(self.map_residuals(simulations, self._whiten_whole))
        step = self._whiten_changes(signal[None])
        low, middle, high = (self._whole.evaluate_nodes(v + sign * step) for sign in (-1, 0, 1))
        slope, curvature = (high - low) / 2, (high + low) / 2 - middle

        def compute_z(amplitude: float) -> Array:
            values = middle + float(amplitude) * (slope + float(amplitude) * curvature)
            return np.asarray(_minimise_cumulants(self._whole.nodes[None], values[None])[0][0])

        return compute_z

    def map_residuals(
        self, simulations: Simulations, function: Callable[[Array], Array]
    ) -> list[Array]:
        """Apply `function` to the residuals of each block of `simulations`.

        They are each simulation less its own posterior mean theory, as (point, simulation) in
        single precision.
        """
        # Centring in double precision leaves only noise-sized numbers for single precision.
        centre = self._make_residuals(simulations.fiducial[None]).astype(np.float32)
        response, factor = (a.T.astype(np.float32) for a in (self._response, self._factor))
        # An extra variable that is always one adds the centre within the same matrix product.
        factor = np.hstack([factor, -centre])
        response = np.vstack([response, np.zeros_like(response[:1])])

        def process_block(noise: Array, block_index: int) -> Array:
            variables = response @ noise
            variables[-1] = 1
            noise -= factor @ variables
            return function(noise)

        return simulations.map_noise(process_block)

    def _make_residuals(self, data: Array) -> Array:
        """Return each row of `data` less its own posterior mean theory, as (point, vector)."""
        residuals = data - self._mean - self.compute_mean_shift(data - self._fitted_data)
        return np.ascontiguousarray(residuals.T)

    def _compute_offsets(self, residuals: Array) -> Array | None:
        """Return the replica's mean less the theory (point, vector), in a consistency test.

        Only the rows of the replicated points are set.
        """
        if not self.split.is_conditional:
            return None
        offsets = np.empty_like(residuals)
        regression = self.split.regression.astype(residuals.dtype, copy=False)
        offsets[self.split.replicated] = regression @ residuals[_convert_to_slice(self.split.given)]
        return offsets

    def _whiten_whole(self, residuals: Array) -> Array:
        """Return the whole test's v for `residuals` (point, vector)."""
        return self._whole.whiten_residuals(residuals, self._compute_offsets(residuals))

    def _whiten_changes(self, changes: Array) -> Array:
        """Return what `changes` (vector, point) in the data add to the whole test's v."""
        return self._whiten_whole((changes - self.compute_mean_shift(changes)).T)

    def _compute_z(self, residuals: Array) -> Array:
        """Return z (subset, vector) for `residuals` (point, vector)."""
        offsets = self._compute_offsets(residuals)
        z = [self._whole.find_saddlepoints(self._whole.whiten_residuals(residuals, offsets))[0]]
        for start in range(0, len(self._subsets), _SUBSET_BATCH_SIZE):
            batch = self._subsets[start : start + _SUBSET_BATCH_SIZE]
            values = np.empty((len(batch), 2 * _SUBSET_NODE_COUNT, residuals.shape[1]), np.float32)
            for subset, out in zip(batch, values, strict=True):
                subset.evaluate_nodes(subset.whiten_residuals(residuals, offsets), out)
            z.append(_minimise_cumulants(np.array([subset.nodes for subset in batch]), values)[0])
        return np.vstack(z)
