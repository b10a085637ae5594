"""The modes of a posterior that a proposal lacks, found by local optimisation from many starts.

An adaptive proposal loses a mode that has little weight for the data that it was adapted to. But a
mode with e^(−D²/2) of the weight is preferred by a fraction Φ(−D/2) of the data vectors around
those. The search follows Raftery & Bao (2010). Points have shape (point, parameter) in this module.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special, stats

from ...arrays import Array
from ..samples import normalise_log_weights
from .linearisation import Target, compute_jacobians

type LogDensity = Callable[[Array], Array]
"""A function from points, shape (point, parameter), to their ln density, shape (point,)."""

_STEP_FRACTIONS = np.array([1, 0.5, 0.2, 0.05, 0])
"""The fractions of a Gauss–Newton step that the line search tries. Zero must come last."""
_MIN_LOG_MASS = -25
"""The ln posterior mass below which a mode is preferred by under 2 simulations in 10,000."""
_MIN_LOG_COVERAGE = np.log(0.1)
"""A proposal covers a mode if it has a tenth of the mode's normalised density there."""
_MAX_MODES, _DRAWS_PER_MODE, _MIN_ALLOWED_DRAWS = 6, 1024, 100
"""The limit on new modes, the draws at each, and how many of those need a nonzero prior."""
_CANDIDATE_COUNT = 2048
"""The number of excursions, and the limit on training points, from which starts are chosen."""
_BEST_START_COUNT, _TRAINING_START_COUNT = 12, 24
"""The number of searches from the candidates of highest weight, and from training points."""


def maximise_log_density(
    starts: Array,
    compute_step: Callable[[Array, Array], tuple[Array, Array]],
    compute_log_density: Callable[[Array, Array], Array],
    max_iterations: int,
    min_gain: float,
    bounds: Array | tuple[float, float] = (-np.inf, np.inf),
) -> tuple[Array, Array, Array]:
    """Run a projected Gauss–Newton search, with a line search, from each of the `starts`.

    Parameters
    ----------
    starts : (search, parameter)
    compute_step
        Takes the indices of the active searches and their points, shape (active, parameter).
        Returns the full steps, of the same shape, and the precision matrix at each point.
    compute_log_density
        Takes those indices and points of shape (active, trial, parameter). Returns (active, trial).
    max_iterations, min_gain
        A search ends after this many steps, or once a step raises ln density by at most `min_gain`.
    bounds : (2, parameter)
        The trial points are clipped to these.

    Returns
    -------
    modes : (search, parameter)
    log_densities : (search,)
    precisions : (search, parameter, parameter)
        Those at the start of each search's last step.
    """
    x, active = starts.copy(), np.arange(len(starts))
    log_densities, precisions = np.empty(len(x)), np.empty((*x.shape, x.shape[1]))
    for _ in range(max_iterations):
        steps, precisions[active] = compute_step(active, x[active])
        trials = np.clip(x[active, None] + _STEP_FRACTIONS[:, None] * steps[:, None], *bounds)
        values = compute_log_density(active, trials)
        x[active] = trials[np.arange(len(active)), values.argmax(axis=1)]
        log_densities[active] = values.max(axis=1)
        active = active[values.max(axis=1) - values[:, -1] > min_gain]
        if not active.size:
            break
    return x, log_densities, precisions


def sample_missing_modes(
    target: Target, draws: Array, compute_log_proposal: LogDensity, rng: np.random.Generator
) -> Array:
    """Return points from each mode of `target` that a proposal lacks, or no rows if there is none.

    `draws` are equally weighted points of the modes that the proposal has. A new mode's points
    come from a Student t with the Laplace approximation's location and scale.
    """
    std, log_proposal = draws.std(axis=0), compute_log_proposal(draws)
    # Under the target, the mean of proposal/target is the inverse of the target's normalisation.
    log_ratios = log_proposal - target.compute_log_density(draws)
    log_normalisation = np.log(len(draws)) - special.logsumexp(log_ratios)
    threshold = float(np.quantile(log_proposal, 0.01))
    starts = _choose_starts(target, draws, compute_log_proposal, threshold, rng)
    if not len(starts):
        return starts

    # In the Laplace approximation, a mode's mass is its peak density times this volume.
    modes, log_peaks, precisions = _find_modes(target, starts, draws.mean(axis=0), std)
    log_volumes = len(std) * np.log(2 * np.pi) / 2 + np.log(std).sum()
    log_volumes -= np.linalg.slogdet(precisions)[1] / 2
    points, log_densities = [draws[:0]], [compute_log_proposal]

    def compute_log_coverage(x: Array) -> Array:
        """Return ln of the sum of the proposal's density and those of the modes added so far."""
        return np.asarray(special.logsumexp([function(x) for function in log_densities], axis=0))

    is_missing = log_peaks + log_volumes - log_normalisation > _MIN_LOG_MASS
    is_missing &= compute_log_coverage(modes) + log_volumes < _MIN_LOG_COVERAGE
    for row in np.argsort(-log_peaks):
        if not is_missing[row] or len(points) > _MAX_MODES:
            continue
        scale_matrix = np.linalg.inv(precisions[row])
        student = stats.multivariate_t(modes[row] / std, scale_matrix, df=10, allow_singular=True)
        x = student.rvs(_DRAWS_PER_MODE, rng).reshape(_DRAWS_PER_MODE, -1) * std
        log_target = target.compute_log_density(x)
        x, log_target = x[np.isfinite(log_target)], log_target[np.isfinite(log_target)]
        if len(x) < _MIN_ALLOWED_DRAWS:
            continue
        # The Student t may be too narrow or too wide, so weight its draws to the mode. The mode is
        # added if over half of that weight is not covered.
        log_student = _compute_scaled_log_density(student, std, x)
        weights = normalise_log_weights(np.minimum(log_target, log_peaks[row]) - log_student)
        if weights @ (compute_log_coverage(x) - log_student < _MIN_LOG_COVERAGE) > 0.5:
            points.append(x)
            log_densities.append(partial(_compute_scaled_log_density, student, std))
            is_missing &= compute_log_coverage(modes) + log_volumes < _MIN_LOG_COVERAGE
        else:
            # Skip the other searches that ended within this mode.
            offsets = (modes - modes[row]) / std
            is_missing &= np.sum(offsets @ precisions[row] * offsets, axis=1) > len(std)
    return np.vstack(points)


def _compute_scaled_log_density(distribution: Any, scale: Array, x: Array) -> Array:
    """Return the ln density of x, given the SciPy `distribution` of x / `scale`."""
    return np.asarray(np.atleast_1d(distribution.logpdf(x / scale)) - np.log(scale).sum())


def draw_excursions(origins: Array, limits: Array, rng: np.random.Generator) -> Array:
    """Return a copy of `origins` in which one random parameter of each point is redrawn uniformly.

    It is drawn within its `limits`, shape (2, parameter), and within 100 standard deviations of the
    mean of the `origins`.
    """
    mean, radius = origins.mean(axis=0), 100 * origins.std(axis=0)
    lower, upper = np.maximum(limits[0], mean - radius), np.minimum(limits[1], mean + radius)
    columns, x = rng.integers(len(mean), size=len(origins)), origins.copy()
    x[np.arange(len(x)), columns] = rng.uniform(lower[columns], upper[columns])
    return x


def _choose_starts(
    target: Target,
    draws: Array,
    compute_log_proposal: LogDensity,
    threshold: float,
    rng: np.random.Generator,
) -> Array:
    """Return excursions and training points at which the ln proposal is under `threshold`."""
    surrogate = target.surrogate
    origins = draws[rng.integers(len(draws), size=_CANDIDATE_COUNT)]
    excursions = draw_excursions(origins, surrogate.bounds, rng)
    # The training points get nugget variables of zero.
    training_x = np.pad(surrogate.training_x, [(0, 0), (0, surrogate.nugget_factor.shape[1])])
    x = np.vstack([excursions, training_x[rng.permutation(len(training_x))[:_CANDIDATE_COUNT]]])
    log_proposal, log_target = compute_log_proposal(x), target.compute_log_density(x)
    rows = np.flatnonzero((log_proposal < threshold) & np.isfinite(log_target))
    # Gumbel noise on tempered weights selects points of several modes, not only of the largest.
    priorities = (log_target - log_proposal) / 4 + rng.gumbel(size=len(x))
    best_rows = rows[np.argsort(-priorities[rows])[:_BEST_START_COUNT]]
    training_rows = rows[rows >= len(excursions)][:_TRAINING_START_COUNT]
    return x[np.union1d(best_rows, training_rows)]


def _find_modes(
    target: Target, starts: Array, mean: Array, std: Array
) -> tuple[Array, Array, Array]:
    """Return the result of `maximise_log_density` for the `target`, with precisions in x / `std`.

    The prior adds the precision of a uniform distribution over each parameter's range, and that of
    a standard normal for each nugget variable.
    """
    surrogate, bounds = target.surrogate, target.surrogate.bounds
    prior_precisions = 12 * (std / np.ptp(bounds, axis=0)) ** 2 + 1e-4
    prior_precisions[surrogate.parameter_count :] = std[surrogate.parameter_count :] ** 2

    def compute_step(_: Array, x: Array) -> tuple[Array, Array]:
        jacobians, prior_slopes, _ = compute_jacobians(surrogate, x.T, mean, std)
        y_gradients = target.linear_coefficient - surrogate(x)[0].T @ target.hessian
        gradients = np.vecmat(y_gradients, jacobians) + prior_slopes.T
        fisher = jacobians.mT @ target.hessian @ jacobians
        precisions = fisher + np.diag(prior_precisions) + 1e-9 * fisher * np.eye(len(std))
        return np.linalg.solve(precisions, gradients[..., None])[..., 0] * std, precisions

    def compute_log_density(_: Array, x: Array) -> Array:
        return target.compute_log_density(x.reshape(-1, len(std))).reshape(len(x), -1)

    return maximise_log_density(
        starts, compute_step, compute_log_density, max_iterations=12, min_gain=0.2, bounds=bounds
    )
