"""The data of a test and the quantiles of their replicas, for the figure `bands`."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array, Mask
from ..likelihoods.points import Points
from ..results.plots import Bands
from ..stats.follow_up import residual_map
from ..stats.samples import Samples, resample_indices
from ..stats.split import Split
from ..validation.resolved_test import ResolvedTest
from .fiducial import Fiducial
from .replicas import make_split

_DRAW_COUNT = 4000
"""The replicas behind the bands. They determine the 2.5% and 97.5% quantiles to 0.04σ."""
_STORED_DECIMALS = 3


@dataclass(frozen=True)
class _Residuals:
    """Differences from the best fit, in the units of the data.

    Attributes
    ----------
    points, tested : (point,)
        The labels, and whether the test replicates each point.
    data, explained : (point,)
        The data, and the model with the most significant systematic template.
    means : (sample, point)
        The mean replica at each posterior sample.
    sigma, replica_std : (point,)
        The standard deviation of the data, and that of a replica about its mean.
    """

    points: Points
    tested: Mask
    data: Array
    explained: Array
    means: Array
    sigma: Array
    replica_std: Array

    def select_points(self, indices: Array) -> _Residuals:
        """Return the residuals at some points."""
        arrays = {key: value[..., indices] for key, value in vars(self).items() if key != "points"}
        return _Residuals(self.points.select_points(indices), **arrays)


def compute_bands(
    test: ResolvedTest, fiducial: Fiducial, posterior: Samples, diagnosed_theory: Array | None
) -> Bands:
    """Return the data and the 68% and 95% intervals of their replicas, as (value − best fit)/σ.

    The bands cover every point that has theory in the test's likelihoods. At a replicated point
    they are conditioned on the given points, and elsewhere they are the theory plus its noise.

    Parameters
    ----------
    test, posterior
        The test and its posterior samples, with theory of shape (n_samples, n_points).
    fiducial
        The fiducial point, whose theory serves as the best fit.
    diagnosed_theory : (n_used,) or None
        The best fit with the most significant systematic template, to draw over the data.
    """
    split, parts = make_split(test), []
    residuals = _compute_residuals(test, split, fiducial, posterior, diagnosed_theory)
    sentences = [f"The fit is the best sample of {fiducial.chain.paths[0].name}."]
    for name, mask in test.points.group_by_likelihood(test.used).items():
        indices = np.flatnonzero(mask & test.source.predicted)
        part = residuals.select_points(indices)
        if part.tested.any() and not part.points.has_bins.any():
            part, changes = _condense_residuals(part, indices, test, split, posterior.weights)
            sentences += [f"In {name}, {change}." for change in changes]
        parts.append(part)

    def concatenate_values(key: str) -> Array:
        return np.concatenate([getattr(part, key) for part in parts], axis=-1)

    sigma, tested = concatenate_values("sigma"), concatenate_values("tested")
    centres = (concatenate_values("means") / sigma).astype(np.float32)
    draws = centres[resample_indices(posterior.weights, _DRAW_COUNT)]
    # Only each point's marginal distribution is needed, so all points share their noise.
    noise = np.random.default_rng(0).standard_normal((_DRAW_COUNT, 1), np.float32)
    draws += noise * (concatenate_values("replica_std") / sigma)
    # NumPy sorts rows several times faster than it finds the quantiles of unsorted columns.
    quantiles = np.quantile(np.sort(draws.T.copy()), (0.025, 0.16, 0.84, 0.975), axis=1)
    explained = (concatenate_values("explained") * tested / sigma).round(_STORED_DECIMALS)
    labels = ("name", "bin1", "bin2", "scale", "unit")
    return Bands(
        **{key: np.concatenate([getattr(part.points, key) for part in parts]) for key in labels},
        tested=tested,
        data=(concatenate_values("data") / sigma).round(_STORED_DECIMALS),
        bands=quantiles.astype(float).round(_STORED_DECIMALS),
        explained=None if diagnosed_theory is None else explained,
        caption=" ".join(sentences),
    )


def _compute_residuals(
    test: ResolvedTest,
    split: Split,
    fiducial: Fiducial,
    posterior: Samples,
    diagnosed_theory: Array | None,
) -> _Residuals:
    """Return the residuals at the points of all likelihoods, given the arguments of the bands."""
    best_fit, sigma = _get_best_fit(test, fiducial, posterior), test.likelihoods.sigma
    sigma[test.used] = test.noise.sigma
    data = test.likelihoods.data - best_fit
    # Marginalised modes hold no information, so their best fit is subtracted from the data.
    data[test.used] = test.noise.subtract_modes(data[test.used])
    explained = data.copy()
    if diagnosed_theory is not None:
        explained[test.used] -= test.noise.subtract_modes(test.data - diagnosed_theory)
    means, replica_std = posterior.theory.copy(), sigma.copy()
    means[:, test.replicated] = split.compute_replica_means(test.data, means[:, test.used])
    means -= best_fit
    replica_std[test.replicated] = np.sqrt(np.diag(split.replica_covariance))
    return _Residuals(test.points, test.replicated, data, explained, means, sigma, replica_std)


def _get_best_fit(test: ResolvedTest, fiducial: Fiducial, posterior: Samples) -> Array:
    """Return the (n_points,) fiducial theory, completed by that of the highest-weight sample."""
    best_fit = posterior.theory[np.argmax(posterior.weights)].copy()
    if fiducial.likelihoods is test.likelihoods:
        best_fit = np.where(fiducial.predicted, fiducial.best.theory[0], best_fit)
    best_fit[test.used] = fiducial.get_theory(test)[0]
    return np.asarray(best_fit)


def _condense_residuals(
    part: _Residuals, indices: Array, test: ResolvedTest, split: Split, weights: Array
) -> tuple[_Residuals, list[str]]:
    """Return one likelihood's residuals after the `residual_map`, and clauses that describe that.

    `indices` are those of its points among all likelihoods, and `weights` those of the samples.
    """
    points, tested, noise = part.points, part.tested, test.selection.noise.select_points(indices)
    masks = [
        probe & side for probe in points.group_by_probe().values() for side in (tested, ~tested)
    ]
    groups = [np.flatnonzero(mask) for mask in masks if mask.any()]
    binning = residual_map.make_binning_matrix(groups, points.scale, part.sigma)
    directions = residual_map.find_wide_directions(part.means, weights, part.sigma)
    matrix = residual_map.remove_directions(binning, noise, directions)

    # A conditioned replica is independent of the noise of the points that are not replicated.
    covariance = noise.covariance.copy()
    if split.is_conditional:
        rows = np.searchsorted(np.flatnonzero(test.replicated), indices[tested])
        covariance[np.not_equal.outer(tested, tested)] = 0
        covariance[np.ix_(tested, tested)] = split.replica_covariance[np.ix_(rows, rows)]
    representatives = np.argmax(binning, axis=1)
    condensed = _Residuals(
        replace(points.select_points(representatives), scale=binning @ points.scale),
        tested[representatives],
        data=matrix @ part.data,
        explained=matrix @ part.explained,
        means=part.means @ matrix.T,
        sigma=np.sqrt(np.sum(binning @ noise.covariance * binning, axis=1)),
        replica_std=np.sqrt(np.abs(np.sum(matrix @ covariance * matrix, axis=1))),
    )
    changes = []
    if count := directions.shape[1] + noise.modes.shape[1]:
        subject = "one free direction is" if count == 1 else f"{count} free directions are"
        changes.append(f"{subject} fitted out of the data and of each replica")
    if len(binning) < len(points):
        changes.append(f"{len(points):,} points are shown as {len(binning)} weighted means")
    return condensed, changes
