"""The choice of points at which to call the pipeline, to train or to validate a surrogate.

The constants decide only how calls are allocated. The importance weights correct for that choice.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...arrays import Array
from ..calibration.pilot import PilotEstimate
from ..samples import compute_ess, compute_log_weights, resample_indices
from ..simulations import Simulations
from ..surrogate.model import Surrogate
from ..tails import TINY
from .adapted_sampler import AdaptedSampler
from .design import EXCURSION, OBSERVED, OUTER, Design, Probes
from .excursions import select_excursions
from .surrogate_posterior import SurrogatePosterior

_EXCURSION_COUNT = 10
_OUTER_COUNT, _OUTER_FACTOR = 10, 2.5
"""Outer points lie this factor farther from the mean than other points, in opposite pairs. If a
plane rejects 3% of the posterior, at least one of them fails with a probability of 95%."""
EXPLORING_COUNT = _EXCURSION_COUNT + _OUTER_COUNT
"""The number of points in a validation design that are not drawn from a posterior."""
REJECTED_FRACTION = 0.2
"""The largest fraction of the calls that go just inside a rejected region, to confirm it."""
_DRAWS_PER_CALL, _MIN_DRAW_COUNT = 64, 512
"""Points are resampled from this many times as many draws, so that few are selected twice."""
_MIN_DISTINCT_FRACTION, _DRAW_MULTIPLIERS = 0.95, (1, 4, 12)
"""While duplicates leave a validation set with a smaller ESS per point than this fraction, the
number of draws is raised by the next multiplier."""
_MAX_COORDINATE_COUNT = 25_000_000
"""The limit on that increase, as the total size of x and y. It takes about 150 MB."""
_TRAINING_CALLS_PER_SIMULATION = 2


class _PointSet(NamedTuple):
    """Points `x` (point, parameter), their `log_weights` in one posterior, and the ln of its p."""

    x: Array
    log_weights: Array
    log_p: float = 0.0


def make_training_design(
    sampler: AdaptedSampler,
    simulations: Simulations,
    validation_count: int,
    training_count: int,
    excursions: Array,
    outer_count: int,
    rng: Generator,
) -> Design:
    """Return a validation set of up to `validation_count` points, and `training_count` others.

    The others include the `excursions`, which are rows of x, and `outer_count` outer points. A
    quarter of the rest come from the posterior of the observed data, which `sampler` is adapted to,
    and three quarters from the posteriors of `simulations`.
    """
    validation_set = _select_validation_set(sampler, validation_count, rng)
    remaining = training_count + validation_count - len(validation_set.x)
    remaining -= len(excursions) + outer_count
    points = [validation_set.x, _select_points(sampler, sampler.data, remaining // 4, rng).x]
    at_fiducial = sampler.adapt_to_data(simulations.fiducial, simulations, rng)
    count = (remaining - remaining // 4) // _TRAINING_CALLS_PER_SIMULATION
    simulations = replace(simulations, count=count, seed=int(rng.integers(2**31)))
    simulations = sampler.make_simulations(simulations, sampler.surrogate)
    for data in simulations.get_vectors(np.arange(count)):
        points.append(_select_points(at_fiducial, data, _TRAINING_CALLS_PER_SIMULATION, rng).x)
    outer = _select_outer_points(sampler.surrogate, np.vstack(points), outer_count, rng)
    return _make_design(sampler, validation_set, np.vstack([*points, excursions, outer]), rng)


def make_validation_design(
    pilot: PilotEstimate, validation_count: int, deciding_count: int, rng: Generator
) -> Design:
    """Return the points that validate the surrogate of `pilot` (docs/method.md, step 3).

    In order, they are a validation set of up to `validation_count` points, one point for each of
    the `deciding_count` simulations that are nearest to the data, the excursions, and the outer
    points.
    """
    posterior, at_fiducial = pilot.posterior, pilot.at_fiducial.sampler
    assert isinstance(posterior, SurrogatePosterior) and at_fiducial is not None
    sampler, deciding_indices = posterior.sampler, pilot.deciding_indices[:deciding_count]
    validation_set = _select_validation_set(sampler, validation_count, rng)
    vectors = pilot.simulations.get_vectors(deciding_indices)
    simulated = [_select_points(at_fiducial, data, 1, rng) for data in vectors]
    simulated_x = np.vstack([part.x for part in simulated])
    outer = _select_outer_points(sampler.surrogate, simulated_x, _OUTER_COUNT, rng)
    excursions, origins, log_weights = select_excursions(
        at_fiducial, posterior.half_sample_surrogate, _EXCURSION_COUNT, rng
    )
    parts = [validation_set, *simulated, _PointSet(excursions, log_weights)]
    parts.append(_PointSet(outer, np.zeros(len(outer))))
    counts = [len(part.x) for part in parts]
    probes = Probes(
        vector_indices=np.repeat([OBSERVED, *deciding_indices, EXCURSION, OUTER], counts),
        log_weights=np.concatenate([part.log_weights for part in parts]),
        log_p=np.repeat([part.log_p for part in parts], counts),
        origins=sampler.surrogate.transform.restore_parameters(origins),
    )
    design = _make_design(sampler, validation_set, np.vstack([part.x for part in parts]), rng)
    return replace(design, probes=probes)


def _select_outer_points(surrogate: Surrogate, x: Array, count: int, rng: Generator) -> Array:
    """Return `count` points beyond the rows of `x`, to find where the pipeline starts to fail."""
    mean, transform = x.mean(axis=0), surrogate.transform
    offsets = _OUTER_FACTOR * (rng.choice(x, count // 2, replace=count > 2 * len(x)) - mean)
    # An offset goes at most 90% of the way to a prior bound, at which the theory may be singular.
    limits = 0.9 * (transform.lower - mean), 0.9 * (transform.upper - mean)
    return np.asarray(mean + np.clip(np.vstack([offsets, -offsets]), *limits))


def _make_design(
    sampler: AdaptedSampler, validation_set: _PointSet, x: Array, rng: Generator
) -> Design:
    """Return the design of `x` (point, parameter), whose first rows are the `validation_set`."""
    log_likelihood, _ = sampler.compute_marginal_likelihood(validation_set.x, rng)
    log_likelihood += sampler.surrogate.evaluate_external_likelihood(validation_set.x)
    log_density = np.full(len(x), np.nan)
    log_density[: len(validation_set.x)] = log_likelihood - validation_set.log_weights
    return Design(sampler.surrogate.transform.restore_parameters(x), log_density)


def _select_validation_set(sampler: AdaptedSampler, count: int, rng: Generator) -> _PointSet:
    """Return up to `count` points from the observed data's posterior, with few duplicates.

    A draw with an outlying importance weight is selected many times, which lowers the ESS. The
    number of draws is then increased, which costs far less than another round of pipeline calls.
    """
    seed, default_count = rng.integers(2**31), _DRAWS_PER_CALL * count
    dimension = sampler.surrogate.parameter_count + len(sampler.forms.basis.vectors)
    max_count = max(_MAX_COORDINATE_COUNT // dimension, default_count)
    for draw_count in sorted({min(k * default_count, max_count) for k in _DRAW_MULTIPLIERS}):
        rng = np.random.default_rng(seed)
        points, multiplicities = _resample_posterior(sampler, sampler.data, draw_count, count, rng)
        if compute_ess(multiplicities) > _MIN_DISTINCT_FRACTION * count:
            break
    return points


def _select_points(sampler: AdaptedSampler, data: Array, count: int, rng: Generator) -> _PointSet:
    """Return up to `count` distinct points from the posterior of `data` and its integrand of p."""
    draw_count = max(_MIN_DRAW_COUNT, _DRAWS_PER_CALL * count)
    return _resample_posterior(sampler, data, draw_count, count, rng)[0]


def _resample_posterior(
    sampler: AdaptedSampler, data: Array, draw_count: int, count: int, rng: Generator
) -> tuple[_PointSet, Array]:
    """Resample `count` of `draw_count` draws for `data` (point,).

    Return the distinct points, and how often each was selected. Some lie in the rejected region.
    Their weights are those that they would have if the pipeline succeeded there.
    """
    surrogate = sampler.surrogate
    unrestricted = replace(surrogate, rejected_region=None)
    importance_sampler = replace(sampler.importance_sampler, surrogate=unrestricted)
    draws = importance_sampler.draw_points(data, draw_count, rng)
    is_rejected = surrogate.is_rejected(draws.x)
    weights = draws.weights / max(draws.weights[~is_rejected].sum(), TINY)
    allowed_weights = np.where(is_rejected, 0, weights)
    # A sampling weight must not depend on the nugget variables ε, which the pipeline redraws.
    statistic = sampler.compute_smooth_statistic(data, draws)
    factor = sampler.compute_oversampling_factor(allowed_weights, statistic)
    sampling_weights = allowed_weights * factor
    if is_rejected.any():
        # With capped weights, the rejected points follow the proposal and lie near the boundary.
        log_cap = compute_log_weights(sampling_weights).max()
        capped = np.exp(np.minimum(compute_log_weights(weights) + np.log(factor), log_cap))
        rejected_weights = capped * (is_rejected & (weights > 0))
        limit = REJECTED_FRACTION / (1 - REJECTED_FRACTION) * max(sampling_weights.sum(), TINY)
        sampling_weights += rejected_weights * (limit / max(rejected_weights.sum(), limit))
    order = rng.permutation(len(weights))
    selected = order[resample_indices(sampling_weights[order], count)]
    rows, multiplicities = np.unique(selected, return_counts=True)
    log_probabilities = np.log(sampling_weights[rows] / sampling_weights.sum())
    log_weights = compute_log_weights(weights[rows] * multiplicities) - log_probabilities
    log_p = float(compute_log_weights(allowed_weights @ draws.tails))
    return _PointSet(draws.x[rows, : surrogate.parameter_count], log_weights, log_p), multiplicities
