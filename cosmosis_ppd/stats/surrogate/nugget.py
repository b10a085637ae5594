"""The nugget: the part of a theory that no smooth function of its parameters can fit.

Hyperrank picks one of a thousand redshift distributions by its rank, and a noisy integrator adds
numerical noise. A posterior averages over many such jumps, so they act as extra parameters with a
normal prior (the approximation-error model of Kaipio & Somersalo 2007).
"""

import numpy as np

from ...arrays import Array
from ..settings import AccuracySettings

_OUTLIER_RATIO = 16
"""Under 1% of normal vectors have a squared length above this multiple of the median."""
_NEGLIGIBLE_VARIANCE = 0.01
"""The total variance, in χ², of the directions that are dropped. The `PCABasis` drops as much."""


def estimate_nugget_factor(
    training_residuals: Array,
    residuals: Array,
    half_sample_residuals: Array,
    x: Array,
    settings: AccuracySettings,
) -> Array:
    """Return a factor S of the nugget's covariance SSᵀ, shape (coefficient, nugget variable).

    S has no columns if the residuals may be the error of a smooth fit. Unlike a nugget, that is far
    smaller at the training points, shrinks with more of them, or has a trend in x.

    Parameters
    ----------
    training_residuals : (training point, coefficient)
        The pipeline's y minus the surrogate's, at the training points.
    residuals, half_sample_residuals : (point, coefficient)
        The same at the validation points, for the surrogate and for the half-sample surrogate.
    x : (point, parameter)
        The validation points.
    """
    chi2 = np.sum(residuals**2, axis=1)
    median_chi2 = np.median(chi2)
    training_chi2 = np.median(np.sum(training_residuals**2, axis=1))
    half_sample_chi2 = np.median(np.sum(half_sample_residuals**2, axis=1))
    is_inlier = chi2 < _OUTLIER_RATIO * median_chi2
    inliers = residuals[is_inlier]
    is_noise = (
        training_chi2 > settings.min_nugget_training_ratio * median_chi2
        and half_sample_chi2 < settings.max_nugget_half_sample_ratio * median_chi2
        and median_chi2 <= settings.max_nugget_chi2
    )
    if not is_noise or _has_linear_trend(inliers, x[is_inlier]):
        return np.zeros((residuals.shape[1], 0))
    # The mean of v(1 − k/n) and v(1 + k/n) is v.
    noise_fraction = min((1 + training_chi2 / median_chi2) / 2, 1)
    variances, axes = np.linalg.eigh(noise_fraction * inliers.T @ inliers / len(inliers))
    is_kept = np.cumsum(variances) > _NEGLIGIBLE_VARIANCE
    return np.asarray(axes[:, is_kept] * np.sqrt(variances[is_kept]))


def _has_linear_trend(residuals: Array, x: Array) -> bool:
    """Return whether a linear fit in x leaves under half of the variance that it would of noise.

    A nugget is independent of x, so a fit of k terms to n points leaves the fraction 1 − k/n.
    """
    basis = np.linalg.qr(np.column_stack([np.ones(len(x)), x]))[0]
    unexplained = np.sum((residuals - basis @ (basis.T @ residuals)) ** 2)
    expected = np.sum(residuals**2) * (1 - basis.shape[1] / len(x))
    return bool(unexplained < expected / 2)
