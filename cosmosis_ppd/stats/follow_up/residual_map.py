"""The linear map from the residuals of a likelihood to the values that its figure shows.

It removes the directions that would hide every other difference, and then averages many points.
"""

import numpy as np
from scipy import linalg

from ...arrays import Array
from ..noise import Noise, compute_cholesky

_MAX_UNBINNED_COUNT, _BIN_COUNT = 60, 20
"""A panel with more points than the first number shows the means of the second number of bins."""
_MAX_BAND_WIDTH = 3
"""A prediction that varies by more standard deviations at the median point hides the noise."""


def find_wide_directions(theory: Array, weights: Array, sigma: Array) -> Array:
    """Return the leading principal axes of `theory` that exceed the noise, as (point, direction).

    Without them, the standard deviation of `theory` (sample, point) over the normalised `weights`
    (sample,) is at most `_MAX_BAND_WIDTH` × `sigma` (point,) at half of the points.
    """
    deviations = (theory - weights @ theory) / sigma * np.sqrt(weights)[:, None]
    variances, count = np.sum(deviations**2, axis=0), 0
    if np.median(variances) <= _MAX_BAND_WIDTH**2:
        return np.zeros((len(sigma), 0))
    _, singular_values, axes = np.linalg.svd(deviations, full_matrices=False)
    while np.median(variances) > _MAX_BAND_WIDTH**2 and count < len(sigma) // 2:
        variances = variances - (singular_values[count] * axes[count]) ** 2
        count += 1
    return np.asarray((axes[:count] * sigma).T)


def make_binning_matrix(groups: list[Array], scale: Array, sigma: Array) -> Array:
    """Return the matrix (bin, point) of inverse-variance means within each of the `groups`.

    A group holds the indices of some points. If it is large, its bins are equally many points in
    the order of `scale` (point,). Otherwise each point is a bin.
    """
    bins: list[Array] = []
    for group in groups:
        bin_count = _BIN_COUNT if len(group) > _MAX_UNBINNED_COUNT else len(group)
        bins += np.array_split(group[np.argsort(scale[group], kind="stable")], bin_count)
    matrix = np.zeros((len(bins), len(scale)))
    for row, indices in zip(matrix, bins, strict=True):
        row[indices] = sigma[indices] ** -2 / np.sum(sigma[indices] ** -2)
    return matrix


def remove_directions(matrix: Array, noise: Noise, directions: Array) -> Array:
    """Return `matrix` (row, point) × P, where P subtracts a residual's best fit by free templates.

    The templates A are `directions` (point, direction) and the modes of `noise`. With the
    covariance C, P = 1 − A (AᵀC⁻¹A)⁺ AᵀC⁻¹.
    """
    if not (templates := np.hstack([noise.modes, directions])).size:
        return matrix
    weighted = linalg.cho_solve((compute_cholesky(noise.covariance), True), templates)
    return np.asarray(
        matrix - matrix @ templates @ np.linalg.pinv(templates.T @ weighted) @ weighted.T
    )
