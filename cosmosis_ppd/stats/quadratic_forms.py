"""The statistics of a test as quadratic forms in the principal components y of the theory.

The theory varies along far fewer directions than there are data points, so a χ² costs much less in
terms of y. See "The surrogate" in docs/method.md.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Array
from .split import Split
from .tails import approximate_sf

_MAX_TRUNCATED_CHI2 = 0.01
"""The mean χ² that a basis may omit. It changes p by under 0.5%, since |d ln p / dT| < 1/2."""
_LOW_RANK, _LOW_RANK_TRUNCATED_CHI2 = 16, 1e-4
"""Up to this rank, components cost little, so they are added until this smaller χ² is omitted."""
_INITIAL_SVD_RANK = 96
_MAX_SINGLE_PRECISION_CHI2 = 1e4
"""Single precision represents a χ² of this size to 0.001."""
_IDENTITY_TOLERANCE = 1e-9
_CUMULANT_COUNT = 3

type _FormGroup = tuple[Array, Array]
"""Forms that are weighted sums of the same squares, whitened² @ weightsᵀ, as the arrays
whitened (row, degree of freedom) and weights (form, degree of freedom)."""


@dataclass(frozen=True)
class PCABasis:
    """The principal components of the whitened theory: theory ≈ `mean` + y @ `vectors`.

    Attributes
    ----------
    mean : (point,)
        The weighted mean of the theory.
    vectors : (coefficient, point)
        The components, scaled so that a unit step in one coefficient has a χ² of one.
    given_rank : int
        The number of leading components, which span the given points. In a consistency test, the
        remaining ones span the replicated points.
    projector : (point, coefficient)
        The map from theory − `mean` to y.
    """

    mean: Array
    vectors: Array
    given_rank: int
    projector: Array

    @classmethod
    def fit_to_theory(
        cls, split: Split, theory: Array, weights: Array, replicated_weights: Array | None = None
    ) -> PCABasis:
        """Return the basis for `theory` (sample, point) with `weights` (sample,).

        A consistency test has separate components for its replicated points, which use
        `replicated_weights` if those are given.
        """
        blocks = [(split.given, split.given_whitener, weights)]
        if split.is_conditional:
            replicated_weights = weights if replicated_weights is None else replicated_weights
            blocks.append((split.replicated, split.subsets[0].whitener, replicated_weights))
        mean = weights @ theory / weights.sum()
        vectors, projectors = [], []
        for points, whitener, block_weights in blocks:
            mean[points] = block_weights @ theory[:, points] / block_weights.sum()
            scales = np.sqrt(block_weights / block_weights.sum())[:, None]
            deviations = (theory[:, points] - mean[points]) * scales
            combinations, axes = _compute_principal_axes(deviations @ whitener.T)
            vectors.append(np.zeros((len(axes), len(mean))))
            vectors[-1][:, points] = combinations @ deviations
            projectors.append(np.zeros((len(axes), len(mean))))
            projectors[-1][:, points] = axes @ whitener
        return cls(mean, np.vstack(vectors), len(vectors[0]), np.vstack(projectors).T)

    def project_theory(self, theory: Array) -> Array:
        """Return y as (sample, coefficient), for `theory` (sample, point)."""
        return np.asarray((theory - self.mean) @ self.projector)

    def reconstruct_theory(self, y: Array) -> Array:
        """Return the theory as (sample, point), for `y` (sample, coefficient)."""
        return np.asarray(self.mean + y @ self.vectors)


def _compute_principal_axes(whitened: Array) -> tuple[Array, Array]:
    """Return the leading right singular vectors of `whitened` (sample, degree of freedom).

    A randomised SVD (Halko et al. 2011) keeps the cost linear in both dimensions. Its rank is
    doubled until the axes omit a χ² under `_MAX_TRUNCATED_CHI2`.

    Returns
    -------
    combinations : (axis, sample)
        The weights for which `combinations` @ `whitened` = `axes`. They give the axes in the units
        of the data, although the whitening may have no inverse.
    axes : (axis, degree of freedom)
        The singular vectors.
    """
    if not whitened.size:
        return np.zeros((0, len(whitened))), np.zeros((0, 0))
    total_chi2, svd_rank = np.sum(whitened**2), _INITIAL_SVD_RANK
    while True:
        shape = len(whitened), min(svd_rank, *whitened.shape)
        subspace = np.random.default_rng(0).standard_normal(shape)
        for _ in range(2):
            subspace = np.linalg.qr(whitened @ (whitened.T @ subspace))[0]
        left, singular, right = np.linalg.svd(subspace.T @ whitened, full_matrices=False)
        # Element k is the χ² that the first k axes omit.
        truncated_chi2 = total_chi2 - np.r_[0, np.cumsum(singular**2)[:-1]]
        if truncated_chi2[-1] <= _MAX_TRUNCATED_CHI2 or svd_rank >= min(whitened.shape):
            break
        svd_rank *= 2
    low_rank = min(int(np.sum(truncated_chi2 > _LOW_RANK_TRUNCATED_CHI2)), _LOW_RANK)
    rank = max(int(np.sum(truncated_chi2 > _MAX_TRUNCATED_CHI2)), low_rank, 1)
    return (subspace @ left[:, :rank] / np.maximum(singular[:rank], 1e-8)).T, right[:rank]


def choose_dtype(y: Array) -> type:
    """Return float32, unless the χ² of `y` (sample, coefficient) is too large for it to resolve."""
    is_small = np.median(np.sum(y**2, axis=1)) < _MAX_SINGLE_PRECISION_CHI2
    return np.float32 if is_small else np.float64


def _make_evaluators(groups: list[_FormGroup], dtype: type) -> Iterator[Callable[[Array], Array]]:
    """Yield functions that together give yᵀHy for all forms, from the `groups` of the basis.

    A group's forms share one square root of H, unless a triangular root for each form is cheaper.
    """
    for whitened, weights in groups:
        nonzero = np.flatnonzero(whitened.any(axis=1))
        coefficients = slice(nonzero[0], nonzero[-1] + 1) if nonzero.size else slice(0, 1)
        root = whitened[coefficients].T
        if len(root) < len(weights) * root.shape[1]:
            yield partial(_sum_squares, coefficients, root.astype(dtype), weights.astype(dtype))
            continue
        for form_weights in weights:
            triangle = np.linalg.qr(root * np.sqrt(form_weights)[:, None], mode="r")
            is_unit = np.allclose(np.abs(triangle), np.eye(len(triangle)), 0, _IDENTITY_TOLERANCE)
            form_root: Array | None = None if is_unit else triangle.astype(dtype)
            yield partial(_sum_squares, coefficients, form_root, np.ones((1, len(triangle)), dtype))


def _sum_squares(coefficients: slice, root: Array | None, weights: Array, y: Array) -> Array:
    """Return `weights` @ (`root` @ `y`[`coefficients`])², as (form, sample).

    `root` is None for a form in which the basis is orthonormal.
    """
    if root is None:
        return np.asarray(np.einsum("cs,cs->s", y[coefficients], y[coefficients])[None])
    whitened = root @ y[coefficients]
    return weights @ np.square(whitened, out=whitened)


class QuadraticForms:
    """The quantities that a test needs at the theory y, each as constant − 2 linear · y + yᵀHy.

    The data enter only the constant and linear terms, so many data vectors cost one thin matrix
    product. The forms are, in order:

    1. the χ² of the given points;
    2. the statistic T of each subset;
    3. in a consistency test, n Σ a² λⁿ⁻¹ for n = 1, 2, 3 for each subset, with a the whitened mean
       of replica − theory and λ its variances. These enter the cumulants of T(replica).
    """

    def __init__(self, split: Split, basis: PCABasis, dtype: type = np.float32) -> None:
        self.split, self.basis, self.dtype = split, basis, dtype
        self._basis_groups = self._make_groups(basis.vectors)
        self._evaluators = list(_make_evaluators(self._basis_groups, dtype))
        traces = [subset.traces for subset in split.subsets]
        self._traces: Array = np.array(traces, dtype).T[..., None]

    def _make_groups(self, residuals: Array) -> list[_FormGroup]:
        """Return the groups of all forms in order, for `residuals` (row, point)."""
        given = self.split.whiten_given(residuals)
        powers = np.arange(_CUMULANT_COUNT)[:, None]
        chi2_groups: list[_FormGroup] = [(given, np.ones((1, given.shape[1])))]
        offset_groups = []
        for subset, residual, offset in self.split.whiten_subsets(residuals, given):
            chi2_groups.append((residual, np.ones((1, residual.shape[1]))))
            if offset is not None:
                offset_groups.append((offset, (powers + 1) * subset.variances**powers))
        return chi2_groups + offset_groups

    def compute_data_terms(self, data: Array) -> tuple[Array, Array]:
        """Return the constant (vector, form) and linear (vector, form, coefficient) terms.

        `data` is (vector, point).
        """
        groups = self._make_groups(data - self.basis.mean)
        constant = np.hstack([whitened**2 @ weights.T for whitened, weights in groups])
        linear = [
            whitened * form_weights @ basis.T
            for (whitened, weights), (basis, _) in zip(groups, self._basis_groups, strict=True)
            for form_weights in weights
        ]
        return constant.astype(self.dtype), np.stack(linear, axis=1, dtype=self.dtype)

    def get_hessian(self, form: int) -> Array:
        """Return H as (coefficient, coefficient), for the given χ² (form 0) or a subset's T."""
        whitened, _ = self._basis_groups[form]
        return whitened @ whitened.T

    def compute_quadratic_terms(self, y: Array) -> Array:
        """Return yᵀHy as (form, sample), for `y` (coefficient, sample)."""
        y = y.astype(self.dtype, copy=False)
        return np.vstack([evaluate(y) for evaluate in self._evaluators])

    def evaluate_forms(self, constant: Array, linear: Array, y: Array, quadratic: Array) -> Array:
        """Return the values of the forms, as (vector, form, sample).

        `constant` and `linear` come from `compute_data_terms`, and `quadratic` from
        `compute_quadratic_terms`. `y` is (coefficient, sample). If each data vector has different
        samples, `y` and `quadratic` have a leading vector axis.
        """
        values = (-2 * linear) @ y.astype(self.dtype, copy=False)
        values += constant[..., None]
        values += quadratic
        return np.asarray(values)

    def compute_tails(self, values: Array) -> Array:
        """Return the approximate τ as (vector, subset, sample), from `evaluate_forms`' `values`."""
        first_offset = 1 + len(self.split.subsets)
        cumulants = list(self._traces)
        if self.split.is_conditional:
            for order in range(_CUMULANT_COUNT):
                offset_sums = values[:, first_offset + order :: _CUMULANT_COUNT]
                cumulants[order] = np.maximum(offset_sums, 0) + cumulants[order]
        return approximate_sf(values[:, 1:first_offset], *cumulants)


class DensityQuadraticForms(QuadraticForms):
    """Forms that give the replica's density at the data instead of τ, for Δ_PPD.

    The density is scaled to exp((dof − χ²)/2), where χ² is taken about the replica's mean and with
    its covariance. That χ² is the last form. The split must have no further subsets.
    """

    def _make_groups(self, residuals: Array) -> list[_FormGroup]:
        groups = super()._make_groups(residuals)
        if not self.split.is_conditional:
            return groups
        _, (residual, _), (offset, _) = groups
        precisions = 1 / self.split.subsets[0].variances[None]
        return [*groups[:2], (residual - offset, precisions)]

    def compute_tails(self, values: Array) -> Array:
        """Return the density as (vector, 1, sample), clipped to the range of double precision."""
        log_density = (self.split.dof - values[:, -1:].astype(float)) / 2
        return np.asarray(np.exp(np.clip(log_density, -690, 690)))
