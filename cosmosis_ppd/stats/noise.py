"""Gaussian noise, with the modes that a likelihood marginalises analytically.

A mode is a template that is added to the theory, such as the signal of a point mass. A likelihood
that marginalises over its amplitude lowers the precision (inverse variance) along it. The retained
precision of a mode is the fraction that is left: 1 without marginalisation, and 0 for a free mode.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special

from ..arrays import Array, Mask, convert_to_floats
from ..exceptions import PPDError

_FREE_MODE_PRECISION = 1e-2
"""A mode with a smaller retained precision counts as free."""
_WHITENED_TOLERANCE = 1e-5
"""In whitened units, anything smaller is attributed to rounding in the likelihood's matrices."""
_PRECISION_TOLERANCE = 1e-3
"""No marginalisation gives a retained precision this far outside the range from 0 to 1."""
_INVERSION_MARGIN = 3
"""The error of `pinv` on another machine differs from ours, but is under this multiple of it."""
_F_TEST_LEVEL = 1e-3
"""The p-value below which modes scatter too little for the variance that they are given."""
_SYMMETRY_TOLERANCE = 1e-4
"""The asymmetry of a correlation matrix that saving it as text or in single precision can cause."""


def compute_cholesky(covariance: Array) -> Array:
    """Return the lower Cholesky factor, or raise a `PPDError` that names the matrix's defect."""
    if not np.isfinite(covariance).all():
        raise PPDError("The covariance holds NaN or infinity. Repair it, or cut those points.")
    try:
        return np.asarray(linalg.cholesky(covariance, lower=True, check_finite=False))
    except linalg.LinAlgError:
        raise PPDError(
            "The covariance is not positive definite. Check the data file for repeated points, "
            "zero variances or too few realisations, and cut or repair those points."
        ) from None


def compute_inverse_cholesky(covariance: Array) -> Array:
    """Return the lower triangular W for which W C Wᵀ is the identity, with C the `covariance`."""
    return np.asarray(linalg.lapack.dtrtri(compute_cholesky(covariance), lower=1)[0])


def convert_to_covariance(values: ArrayLike) -> Array:
    """Return a user's `covariance` argument as floats. It must be square and symmetric."""
    matrix = convert_to_floats(values, "covariance", (None, None))
    if matrix.shape[0] != matrix.shape[1]:
        raise PPDError(f"`covariance` has the shape {matrix.shape}, and must be square.")
    sigma = np.sqrt(np.abs(np.diag(matrix)))
    if np.any(np.abs(matrix - matrix.T) > _SYMMETRY_TOLERANCE * np.outer(sigma, sigma)):
        raise PPDError("`covariance` is not symmetric. Give the whole matrix, not one triangle.")
    return matrix


def has_marginalised_modes(inverse: Array, residual: Array) -> bool:
    """Return whether an inverse covariance has marginalised modes, without knowing the covariance.

    Marginalised modes get a huge variance, but the data scatter along them no more than before. So
    an F test finds that the modes of lowest precision contribute too little to χ².

    Parameters
    ----------
    inverse : (point, point)
        The inverse covariance.
    residual : (point,)
        One vector of data − theory.
    """
    if not np.all(np.diag(inverse) > 0):
        return True
    scale = np.sqrt(np.diag(inverse))
    precisions, axes = np.linalg.eigh(inverse / np.outer(scale, scale))
    if precisions[0] <= len(scale) * np.finfo(float).eps * precisions[-1]:
        return True
    chi2_terms = precisions * ((residual * scale) @ axes) ** 2
    # The lowest k modes are tested against all others, for each k that could be marginalised.
    low_dof = np.arange(1, np.count_nonzero(precisions < _FREE_MODE_PRECISION) + 1)
    low_chi2, other_dof = np.cumsum(chi2_terms)[low_dof - 1], len(scale) - low_dof
    with np.errstate(invalid="ignore", divide="ignore"):
        f_statistic = (low_chi2 / low_dof) / ((chi2_terms.sum() - low_chi2) / other_dof)
    return bool(np.any(special.fdtr(low_dof, other_dof, f_statistic) < _F_TEST_LEVEL))


def _estimate_inversion_error(covariance: Array, factor: Array) -> float:
    """Return the error in a retained precision that CosmoSIS's matrix inversion may cause.

    CosmoSIS applies `pinv` to the unscaled `covariance`, which loses digits if the variances span
    a wide range. `factor` is the Cholesky factor of `covariance`.
    """
    retained = np.linalg.eigvalsh(factor.T @ np.linalg.pinv(covariance, hermitian=True) @ factor)
    return float(_INVERSION_MARGIN * np.abs(retained[retained > _FREE_MODE_PRECISION] - 1).max())


@dataclass(frozen=True)
class Noise:
    """The Gaussian noise of a data vector.

    Attributes
    ----------
    covariance : (point, point)
        The covariance C.
    modes : (point, mode)
        The templates whose amplitudes are free. Each is rescaled to unit length in standard
        deviations, so that one rounding tolerance applies to all of them.
    """

    covariance: Array
    modes: Array = field(default_factory=lambda: np.zeros((0, 0)))

    def __post_init__(self) -> None:
        modes = np.zeros((len(self.covariance), 0))
        if self.modes.size:
            modes = self.modes / np.linalg.norm(self.modes / self.sigma[:, None], axis=0)
        object.__setattr__(self, "modes", modes)

    @classmethod
    def from_likelihood(cls, covariance: Array, inverse: Array) -> Noise:
        """Recover the modes that a likelihood marginalises, by comparing its `inverse` with C⁻¹.

        Both arguments are (point, point). With C = L Lᵀ, the eigenvalues of Lᵀ · inverse · L are
        the retained precisions. A mode with a tight prior is added to the covariance, and one with
        a wide prior becomes free.
        """
        covariance = convert_to_covariance(covariance)
        inverse = convert_to_floats(inverse, "inverse", covariance.shape)
        factor = compute_cholesky(covariance)
        # A few random vectors recognise the plain inverse, without an eigendecomposition.
        trials = np.random.default_rng(0).standard_normal((len(factor), 4))
        if np.abs(factor.T @ (inverse @ (factor @ trials)) - trials).max() < _WHITENED_TOLERANCE:
            return cls(covariance)
        retained, vectors = np.linalg.eigh(factor.T @ inverse @ factor)
        inversion_error = _estimate_inversion_error(covariance, factor)
        tolerance = _PRECISION_TOLERANCE + inversion_error
        if retained[0] < -tolerance or retained[-1] > 1 + tolerance:
            raise PPDError(
                "The likelihood's inverse covariance is neither the inverse of its covariance "
                "nor a marginalised form of it. Make the module write a matching pair."
            )
        is_free = retained < _FREE_MODE_PRECISION
        has_prior = ~is_free & (retained < 1 - _WHITENED_TOLERANCE - inversion_error)
        if not (is_free | has_prior).any():
            return cls(covariance)
        prior_factor = factor @ vectors[:, has_prior] * np.sqrt(1 / retained[has_prior] - 1)
        return cls(covariance + prior_factor @ prior_factor.T, factor @ vectors[:, is_free])

    @classmethod
    def combine_independent(cls, parts: Sequence[Noise]) -> Noise:
        """Return the noise of several independent data vectors, concatenated in order."""
        if len(parts) == 1:
            return parts[0]
        covariance = linalg.block_diag(*(part.covariance for part in parts))
        return cls(covariance, linalg.block_diag(*(part.modes for part in parts)))

    @property
    def sigma(self) -> Array:
        """The standard deviations, as (point,)."""
        return np.sqrt(np.diag(self.covariance))

    @property
    def signature(self) -> tuple[bytes, int]:
        """A hashable value that distinguishes rescalings and marginalisations of a covariance."""
        return np.diag(self.covariance).tobytes(), self.modes.shape[1]

    def select_points(self, points: Array) -> Noise:
        """Return the marginal noise of `points`, which is a mask or an array of indices.

        It keeps only the combinations of modes that change those points by more than rounding.
        """
        covariance = self.covariance[np.ix_(points, points)]
        if not self.modes[points].size:
            return Noise(covariance)
        sigma = self.sigma[points, None]
        axes, singular_values, _ = np.linalg.svd(self.modes[points] / sigma, full_matrices=False)
        return Noise(covariance, sigma * axes[:, singular_values > _WHITENED_TOLERANCE])

    def scale_covariance(self, factor: float) -> Noise:
        """Return the same noise with its covariance multiplied by `factor`."""
        return self if factor == 1 else Noise(self.covariance * factor, self.modes)

    def compute_chi2(self, residuals: Array, points: Mask) -> Array:
        """Return the χ² of the masked `points`, for each row of `residuals` (row, point)."""
        indices = np.flatnonzero(points)
        whitened = residuals[:, indices] @ self.compute_whitener(indices).T
        return np.sum(whitened**2, axis=1)

    def subtract_modes(self, residual: Array) -> Array:
        """Return `residual` (point,) minus its generalised least-squares fit by the free modes."""
        if not self.modes.size:
            return residual
        whitener = self.compute_whitener(np.arange(len(residual)))
        return np.asarray(self.covariance @ (whitener.T @ (whitener @ residual)))

    def compute_whitener(self, points: Array) -> Array:
        """Return the whitening matrix W of the indices `points`, as (degree of freedom, point).

        W C Wᵀ is the identity and W · modes = 0, so each free mode removes one degree of freedom.
        """
        if not len(points):
            return np.zeros((0, 0))
        marginal = self.select_points(points)
        whitener = compute_inverse_cholesky(marginal.covariance)
        if not marginal.modes.size:
            return whitener
        axes = np.linalg.svd(whitener @ marginal.modes)[0]
        return np.asarray(axes[:, marginal.modes.shape[1] :].T @ whitener)
