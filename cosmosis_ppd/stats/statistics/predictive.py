"""The posterior predictive density q, and the distribution of ln q over draws from it.

Δ_PPD, the statistic of the Dark Energy Survey's Year 6 analysis (DES Collaboration 2026,
arXiv:2601.14559), is the probability that a draw from q has a lower density than the data. Here q
is the Gaussian mixture q(x) = Σ wᵢ N(x; mᵢ, S) over the posterior samples, where mᵢ and S are the
mean and covariance of a replica.

In coordinates where S is the identity, the means differ only within a subspace of a few axes. So
ln q is the sum of a mixture term within the subspace and −|x|²/2 orthogonal to it. The constant
that normalises q is omitted throughout.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array
from ...parallel.threads import map_in_threads
from ...results.estimate import DECISIVE_ERRORS, Estimate
from ..calibration.proportions import estimate_proportion
from ..posterior.base import LocalPosterior, Posterior
from ..samples import compute_log_weights, normalise_log_weights, resample_indices
from ..triangular import BlockTriangularMatrix

_MIN_DRAW_COUNT, MAX_DRAW_COUNT = 4000, 30_000
"""The limits on the number of draws from q. They give a Δ_PPD of 0.5 to 0.008 and to 0.003."""
_MAX_PAIR_COUNT = 1e8
"""The (draw, component) pairs to evaluate within those limits, which take about 0.1 s."""
_COMPONENT_COUNTS = (2000, 8000, 32_000, 128_000)
_TRIAL_DRAW_COUNT, _MAX_BOUND_GAP = 400, 0.08
"""Components are added until the mean gap between the trial draws' bounds on ln q is this many σ.
Each bound then moves a Δ_PPD of 0.5 by 0.016, and their midpoint moves it by much less."""
_ORTHOGONAL_DRAW_COUNT = 10
"""The cheap draws orthogonal to the subspace, for each costly draw within it."""
_MAX_TRUNCATED_CHI2 = 0.01
"""The total variance of the means that may lie outside the subspace."""
_MAX_EXPONENT = 80
"""Exponents are clipped to ± this. Smaller terms add nothing, and are slow in single precision."""
_TILE_POINTS, _TILE_COMPONENTS = 128, 2048
"""The points and components that are evaluated at once, so that they stay in the CPU cache."""


@dataclass(frozen=True)
class ReplicaLogDensities:
    """The values of ln q at draws from q.

    A finite mixture is a noisy estimate of q. Without the component that generated a draw, it is
    unbiased for q, so its logarithm is too low on average, by about half its variance. With that
    component, its reciprocal is unbiased for 1/q, so its logarithm is too high by about as much.
    These are the two bounds of Poole et al. (2019). They hold in expectation, not for each draw.
    Their midpoint cancels the bias to leading order.

    Attributes
    ----------
    lower, upper : (draw,)
        The term of ln q within the subspace, without and with the generating component.
    orthogonal : (orthogonal draw, draw)
        Independent values of |x|²/2 orthogonal to the subspace, to be subtracted from that term.
    """

    lower: Array
    upper: Array
    orthogonal: Array

    def get_log_densities(self, *, lower_bound: bool = False) -> Array:
        """Return all values of ln q as a flat array: the midpoints, or else the lower bounds."""
        return np.ravel(
            (self.lower if lower_bound else (self.lower + self.upper) / 2) - self.orthogonal
        )

    def estimate_bias(self, lower: float, neighbour_count: int = 50) -> float:
        """Return how far a bound with the value `lower` lies below the true term, on average.

        That is half of the mean gap between the bounds, for the draws with the nearest values.
        """
        neighbours = np.argsort(np.abs(self.lower - lower))[:neighbour_count]
        return float(np.mean((self.upper - self.lower)[neighbours]) / 2)

    def estimate_fraction_below(self, log_q: Estimate) -> Estimate:
        """Return the fraction of the draws with a ln q below `log_q`, which is Δ_PPD.

        The error term "samples" comes from the error of `log_q`. The term "components" puts the
        result of either bound `DECISIVE_ERRORS` errors from that of their midpoint.
        """
        values = self.get_log_densities()
        low, fraction, high = (float(np.mean(values < limit)) for limit in log_q.get_interval())
        thresholds = log_q.value + self.orthogonal
        ambiguous = float(np.mean((self.lower < thresholds) & (thresholds <= self.upper)))
        errors = {"samples": (high - low) / 2, "components": ambiguous / 2 / DECISIVE_ERRORS}
        return estimate_proportion(fraction, errors, len(self.lower))


class PredictiveDensity:
    """The mixture q for all replicated points of a test, over the posterior samples in `local`."""

    dof: int
    """The number of degrees of freedom of the replicated points."""
    max_point_count: int
    """The number of points at which q can be evaluated within the limit on the cost."""

    def __init__(
        self, posterior: Posterior, local: LocalPosterior, rng: np.random.Generator
    ) -> None:
        self._split = posterior.split.drop_subsets()
        self.dof = self._split.dof
        mean_y = local.weights @ local.y
        self._mean_theory = posterior.basis.reconstruct_theory(mean_y)

        # The axes of the subspace are the principal components of the whitened means.
        y = local.y - mean_y
        span, triangle = np.linalg.qr(self._whiten_residuals(posterior.basis.vectors).T)
        variances, axes = np.linalg.eigh(triangle @ (y.T * local.weights @ y) @ triangle.T)
        omitted_count = min(int(np.sum(np.cumsum(variances) < _MAX_TRUNCATED_CHI2)), len(axes) - 1)
        axes, self._variances = axes[:, omitted_count:], variances[omitted_count:]
        self._axes = span @ axes
        projection = triangle.T @ axes
        self._sample_means, self._sample_weights = y @ projection, local.weights

        self._choose_components(local, mean_y, projection, rng)
        draw_count = _MAX_PAIR_COUNT / len(self._weights)
        self.max_point_count = int(np.clip(draw_count, _MIN_DRAW_COUNT, MAX_DRAW_COUNT))

    def _choose_components(
        self, local: LocalPosterior, mean_y: Array, projection: Array, rng: np.random.Generator
    ) -> None:
        """Increase the number of components until the two bounds on ln q are close.

        The components are resampled from `local`, or newly drawn if it has too few samples and can
        draw more. `projection` (coefficient, axis) maps y − `mean_y` to the mean of a component.
        """
        new_means = np.zeros((0, projection.shape[1]), np.float32)
        for count in _COMPONENT_COUNTS:
            if local.draw_coefficients is not None and count > len(local.weights) / 2:
                y = local.draw_coefficients(count - len(new_means), rng)
                y -= mean_y.astype(y.dtype)
                new_means = np.vstack([new_means, y @ projection.astype(y.dtype)])
                # Copies of a draw are adjacent, and must count as one component.
                rows = np.flatnonzero(np.r_[True, np.any(new_means[1:] != new_means[:-1], axis=1)])
                self._set_components(new_means[rows], np.diff(np.r_[rows, len(new_means)]))
            else:
                rows, copies = np.unique(resample_indices(local.weights, count), return_counts=True)
                self._set_components(self._sample_means[rows], copies)
            lower, upper = self._draw_bounds(_TRIAL_DRAW_COUNT, rng)
            # For one component, ln q is −χ²/2, whose variance is half of the degrees of freedom.
            if np.mean(upper - lower) < _MAX_BOUND_GAP * np.sqrt(self.dof / 2):
                break

    def _set_components(self, means: Array, copies: Array) -> None:
        """Set the mixture to `means` (component, axis), with weights proportional to `copies`."""
        self._means, self._weights = means, copies / copies.sum()
        # The dot product of a row with (x, −|x|²/2, 1) is ln w − |x − m|²/2.
        constants = np.log(self._weights) - np.sum(means**2, axis=1) / 2
        self._extended_means = np.c_[means, np.ones(len(means)), constants].astype(np.float32)

    def _whiten_residuals(self, residuals: Array) -> Array:
        """Return S^(−1/2) (data − replica mean) as (row, dof), for data − theory (row, point)."""
        subset, whitened, offset = next(self._split.whiten_subsets(residuals))
        deviations = whitened if offset is None else whitened - offset
        return deviations / np.sqrt(subset.variances)

    @cached_property
    def _whitener(self) -> BlockTriangularMatrix:
        """The matrix (dof, point) of `_whiten_residuals`, which is faster for many residuals."""
        split, subset = self._split, self._split.subsets[0]
        matrix = np.zeros((self.dof, split.n_points))
        matrix[:, subset.points] = subset.whitener
        if split.is_conditional:
            matrix[:, split.given] = -subset.whitener @ split.regression
        return BlockTriangularMatrix(matrix / np.sqrt(subset.variances)[:, None])

    def _project_onto_subspace(self, whitened: Array) -> tuple[Array, Array]:
        """Return the coordinates (row, axis) of `whitened` (row, dof), and its orthogonal |x|²."""
        coordinates = whitened @ self._axes.astype(whitened.dtype)
        return coordinates, np.sum(whitened**2, axis=1) - np.sum(coordinates**2, axis=1)

    def _draw_bounds(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw `count` points in the subspace, and return the two bounds on their ln q."""
        components = resample_indices(self._weights, count)
        noise = rng.standard_normal((count, self._means.shape[1]))
        log_component = -np.sum(noise**2, axis=1) / 2
        if len(self._weights) == 1:
            return log_component, log_component
        log_others = self._evaluate_mixture(self._means[components] + noise, components)
        weights = self._weights[components]
        lower = log_others - np.log1p(-weights)
        return lower, np.logaddexp(log_others, log_component + np.log(weights))

    def _evaluate_mixture(self, points: Array, excluded: Array | int = -1) -> Array:
        """Return ln Σ wᵢ exp(−|x − mᵢ|²/2) at each row x of `points` (point, axis).

        `excluded` (point,) is the index of a component to omit for each point. A point so distant
        that all of its terms are clipped still gets a lower value than any draw.
        """
        # The terms are divided by a typical density, to keep them in the range of single precision.
        log_typical = -points.shape[1] / 2
        constants = -np.sum(points**2, axis=1) / 2 - log_typical
        extended = np.c_[points, constants, np.ones(len(points))].astype(np.float32)
        ones = np.ones(_TILE_COMPONENTS, np.float32)
        tiles, columns = np.divmod(np.broadcast_to(excluded, len(points)), _TILE_COMPONENTS)

        def sum_components(first_row: int) -> Array:
            rows = slice(first_row, first_row + _TILE_POINTS)
            sums = np.zeros(len(extended[rows]))
            for tile, start in enumerate(range(0, len(self._weights), _TILE_COMPONENTS)):
                terms = extended[rows] @ self._extended_means[start : start + _TILE_COMPONENTS].T
                has_excluded = tiles[rows] == tile
                terms[has_excluded, columns[rows][has_excluded]] = -_MAX_EXPONENT
                np.exp(np.clip(terms, -_MAX_EXPONENT, _MAX_EXPONENT, out=terms), out=terms)
                sums += terms @ ones[: terms.shape[1]]
            return sums

        sums = map_in_threads(sum_components, range(0, len(points), _TILE_POINTS))
        return np.asarray(np.log(np.hstack(sums)) + log_typical)

    def draw_replicas(self, rng: np.random.Generator) -> ReplicaLogDensities:
        """Draw from q, and return the values of ln q at the draws."""
        lower, upper = self._draw_bounds(self.max_point_count, rng)
        # Half of a χ² with k degrees of freedom follows a gamma distribution of shape k/2.
        orthogonal_dof = self.dof - self._means.shape[1]
        orthogonal = rng.gamma(orthogonal_dof / 2, 1, (_ORTHOGONAL_DRAW_COUNT, len(lower)))
        return ReplicaLogDensities(lower, upper, orthogonal)

    def compute_log_density(self, residuals: Array) -> Array:
        """Return ln q for each column of data − mean theory in `residuals` (point, vector).

        The values have the same downward bias as `ReplicaLogDensities.lower`.
        """
        whitened = self._whitener.multiply_columns(residuals).T
        coordinates, orthogonal_chi2 = self._project_onto_subspace(whitened)
        return self._evaluate_mixture(coordinates) - orthogonal_chi2 / 2

    def approximate_log_density(self, residuals: Array) -> Array:
        """Return ln q for `residuals` (point, vector), with the mixture replaced by a Gaussian."""
        whitened = self._whitener.multiply_columns(residuals).T
        coordinates, orthogonal_chi2 = self._project_onto_subspace(whitened)
        chi2 = coordinates**2 @ (1 / (1 + self._variances)) + orthogonal_chi2
        return np.asarray(-(chi2 + np.log1p(self._variances).sum()) / 2)

    def estimate_log_density(self, data: Array, replicas: ReplicaLogDensities) -> Estimate:
        """Return ln q at `data` (point,) with its error, from all posterior samples.

        If no sample lies near the data, the sampling error can't reveal the bias. So the bias is
        estimated from the `replicas` with a similar value, and also counts towards the error.
        """
        whitened = self._whiten_residuals((data - self._mean_theory)[None])
        coordinates, orthogonal_chi2 = self._project_onto_subspace(whitened)
        chi2 = np.sum((self._sample_means - coordinates) ** 2, axis=1)
        log_terms = compute_log_weights(self._sample_weights) - chi2 / 2
        log_mixture = float(np.logaddexp.reduce(log_terms))
        sampling_error = np.linalg.norm(normalise_log_weights(log_terms) - self._sample_weights)
        bias = replicas.estimate_bias(log_mixture)
        log_q = log_mixture + bias - orthogonal_chi2[0] / 2
        return Estimate(float(log_q), float(np.hypot(sampling_error, bias)))
