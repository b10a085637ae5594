"""The comparison of cached rows with new pipeline calls at the same parameters."""

from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Array
from ..likelihoods.likelihood import Likelihood
from ..stats.noise import Noise
from ..stats.settings import AccuracySettings
from .cache import CachedRow, CacheMetadata, Call

type Evaluator = Callable[[Sequence[Call]], list[CachedRow]]
"""Runs the pipeline without the cache."""

_RELATIVE_ROUNDING = 1e-5
"""The smallest scale of a derived parameter, as a fraction of its largest absolute value."""


def agrees_with_pipeline(
    cached_rows: Sequence[CachedRow],
    new_rows: Sequence[CachedRow],
    metadata: CacheMetadata,
    likelihoods: Sequence[Likelihood],
    evaluate_calls: Evaluator,
    settings: AccuracySettings,
) -> bool:
    """Return whether each cached row equals its new row, up to the pipeline's numerical noise.

    The distance between two rows is the χ² of their difference in theory and scalars. If the
    largest exceeds `settings.cache_chi2_tolerance`, that call is made once more, and the χ² between
    its two new rows measures the noise.

    Parameters
    ----------
    cached_rows, new_rows
        The same calls, from the cache and from the pipeline.
    metadata, likelihoods
        Those of the cache.
    evaluate_calls
        Runs the pipeline without the cache.
    settings
        Gives the tolerance, and the allowance for noise.
    """
    if not cached_rows:
        return True
    scales = _compute_scalar_scales(metadata, np.array([row.scalars for row in cached_rows]))
    noises = [_split_modes_by_bin_pair(likelihood) for likelihood in likelihoods]
    boundaries = np.cumsum([len(likelihood) for likelihood in likelihoods])[:-1]

    def compute_chi2(first: Sequence[CachedRow], second: Sequence[CachedRow]) -> Array:
        pairs = list(zip(first, second, strict=True))
        scalars = np.array([_subtract_values(a.scalars, b.scalars) for a, b in pairs])
        theory = np.array([a.theory - b.theory for a, b in pairs])
        with np.errstate(invalid="ignore"):
            chi2 = np.sum((scalars / scales) ** 2, axis=1, where=np.isfinite(scales))
        for noise, part in zip(noises, np.split(theory, boundaries, axis=1), strict=True):
            chi2 += noise.compute_chi2(part, np.ones(part.shape[1], bool))
        return np.asarray(np.where(np.isnan(chi2), np.inf, chi2))

    changes = compute_chi2(cached_rows, new_rows)
    if changes[worst := int(np.argmax(changes))] <= settings.cache_chi2_tolerance:
        return True
    repeated = evaluate_calls([cached_rows[worst].call])
    noise_chi2, change = compute_chi2([new_rows[worst], cached_rows[worst]], repeated * 2)
    changes[worst] = min(changes[worst], change)
    allowance = 0.0
    if np.isfinite(noise_chi2):
        allowance = min(settings.cache_noise_factor * noise_chi2, settings.max_cache_noise_chi2)
    return bool(changes.max() <= max(allowance, settings.cache_chi2_tolerance))


def _subtract_values(first: Array, second: Array) -> Array:
    """Return `first - second`, with zero between two NaNs or two equal infinities."""
    with np.errstate(invalid="ignore"):
        return np.where(np.isclose(first, second, 0, 0, equal_nan=True), 0, first - second)


def _compute_scalar_scales(metadata: CacheMetadata, scalars: Array) -> Array:
    """Return the change in each column of the (row, scalar) array that counts as a χ² of one.

    That is 1 for a term of ln L, and the standard deviation of a derived parameter. It is infinite
    for the ln L of a likelihood whose theory is compared instead.
    """
    finite = np.where(np.isfinite(scalars), scalars, 0)
    scales = finite.std(axis=0) + _RELATIVE_ROUNDING * np.abs(finite).max(axis=0)
    scales[np.char.endswith(np.array(metadata.scalar_names, str), "_like") | (scales == 0)] = 1
    compared = [f"likelihoods--{name}_like" for name in metadata.like_names]
    return np.where(np.isin(metadata.scalar_names, compared), np.inf, scales)


def _split_modes_by_bin_pair(likelihood: Likelihood) -> Noise:
    """Return the noise in which each marginalised mode has a free amplitude in each bin pair.

    A cached row has the point masses of its own sample removed. Their ratios between bin pairs can
    depend on the first call of the process that made it, as with `use_fiducial` in DES Year 3.
    """
    noise = likelihood.noise
    if not (noise.modes.size and likelihood.points.has_labels.all()):
        return noise
    templates = []
    for mask in likelihood.points.group_by_bin_pair().values():
        pair_modes = noise.select_points(mask).modes
        templates.append(np.zeros((len(mask), pair_modes.shape[1])))
        templates[-1][mask] = pair_modes
    return Noise(noise.covariance, np.hstack(templates))
