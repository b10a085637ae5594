"""The adaptation of an `ImportanceSampler`'s proposals to the posterior of one data vector.

Throughout, `data` is that vector, and a function changes only the sampler's last proposal.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import optimize, special

from ...arrays import Array
from ..quadratic_forms import QuadraticForms
from ..samples import Samples, compute_ess, compute_log_weights, resample_indices
from ..surrogate.model import Surrogate
from .linearisation import Target
from .modes import sample_missing_modes
from .proposal import Proposal
from .sampler import MIN_LOG_WEIGHT, ImportanceSampler, compute_tilted_weights

_FIT_ESS = 500
"""Weights are tempered to this ESS before a proposal is fitted, so that it cannot collapse."""
_TARGET_EFFICIENCY, _MIN_EFFICIENCY_GAIN, _MAX_ROUNDS = 0.4, 1.15, 40
"""Adaptation ends at this ESS per draw, when a round improves that by less than this factor, or
after this many rounds."""
_MIN_ALLOWED_FRACTION, _MAX_CONTRACTION = 0.08, 30
"""No proposal is fitted to draws of which a smaller fraction has a nonzero prior, or that are this
many times narrower than the previous training points."""
_MAX_STAGES, _MAX_HALVINGS = 8, 4
"""The limits on the stages of a continuation, and on the halvings of each stage's step."""
_STAGE_DRAW_COUNT = 128
"""The number of draws that show how many of a stage's lie within the bounds."""
_CAPPED_FRACTION = 0.002
"""The fraction of the largest weights that are capped before tempering, which often avoids it."""
_MODE_DRAW_COUNT = 1024
"""The number of draws from which a search for missing modes starts."""


def make_initial_sampler(
    surrogate: Surrogate, forms: QuadraticForms, data: Array, start: Samples, rng: Generator
) -> ImportanceSampler:
    """Return a sampler of the posterior of `data`, from samples `start` that lie roughly in it."""
    epsilon = rng.standard_normal((len(start), surrogate.nugget_factor.shape[1]))
    x = np.hstack([surrogate.transform.transform_parameters(start.known_parameters), epsilon])
    weights = _temper_weights(compute_log_weights(start.weights), min(_FIT_ESS, len(x) / 4))[0]
    proposal = Proposal.fit_to_points(_make_target(surrogate, forms, data, 0), x.T, weights, rng)
    sampler = ImportanceSampler(surrogate, forms, (proposal,), (0.0,))
    sampler = add_mode_proposals(_adapt_sampler(sampler, data, rng), data, rng)
    if sampler.mode_proposals:
        # A new mode may have most of the weight, and then belongs in the first proposal.
        sampler = add_mode_proposals(_adapt_sampler(sampler, data, rng), data, rng)
    return sampler


def add_mode_proposals(
    sampler: ImportanceSampler, data: Array, rng: Generator
) -> ImportanceSampler:
    """Return the sampler with a proposal for any modes that its last proposal lacks.

    Earlier mode proposals are dropped if they have its β, or a β that is no longer in use.
    """
    proposal, beta = sampler.last_proposal, sampler.tilting_parameters[-1]
    draws = sampler.replace_proposals(proposal, beta).draw_points(data, _MODE_DRAW_COUNT, rng)
    log_weights = compute_log_weights(compute_tilted_weights(draws.weights, draws.statistic, beta))
    weights = _temper_weights(log_weights, _MODE_DRAW_COUNT / 16)[0]
    resampled = draws.x[resample_indices(weights, _MODE_DRAW_COUNT)]

    target = _make_target(sampler.surrogate, sampler.forms, data, beta)
    moved = proposal.move_to_data(target.linear_coefficient[None])
    points = sample_missing_modes(
        target, resampled, lambda x: moved.compute_log_density(x.T[:, None])[0], rng
    )
    modes = [pair for pair in sampler.mode_proposals if pair[1] in sampler.tilting_parameters[:-1]]
    if len(points):
        weights = np.full(len(points), 1 / len(points))
        modes.append((Proposal.fit_to_points(target, points.T, weights, rng), beta))
    return replace(sampler, mode_proposals=tuple(modes))


def adapt_by_continuation(
    sampler: ImportanceSampler, origin: Array, data: Array, rng: Generator
) -> ImportanceSampler:
    """Return a `sampler` of one proposal, adapted from the data vector `origin` to `data`.

    A proposal follows the data by its linear response, which ignores the prior's bounds. It is
    therefore adapted to intermediate data vectors, each of which is close enough to keep half as
    many draws within the bounds as the previous one did.
    """

    def estimate_allowed_fraction(vector: Array) -> float:
        _, log_weights = sampler.draw_tilted_points(vector, 0, _STAGE_DRAW_COUNT, rng)
        return float(np.mean(log_weights > MIN_LOG_WEIGHT / 2))

    for _ in range(_MAX_STAGES):
        min_fraction = estimate_allowed_fraction(origin) / 2
        intermediate = data
        for _ in range(_MAX_HALVINGS):
            if estimate_allowed_fraction(intermediate) >= min_fraction:
                break
            intermediate = (origin + intermediate) / 2
        if intermediate is data:
            break
        sampler, origin = _adapt_sampler(sampler, intermediate, rng), intermediate
    return _adapt_sampler(sampler, data, rng)


def adapt_proposal(
    sampler: ImportanceSampler, data: Array, beta: float, rng: Generator
) -> Proposal:
    """Return the last proposal, adapted to the posterior of `data` times exp(−`beta` T/2).

    Each round draws from the proposal, and fits a new one to the weighted draws (population Monte
    Carlo; Cappé et al. 2008). If the linear response overshot the bounds, the draws are useless,
    and the previous training points are translated instead.
    """
    target = _make_target(sampler.surrogate, sampler.forms, data, beta)
    sampler, count = sampler.select_proposal(-1), sampler.adaptation_draw_count
    points, weights = sampler.last_proposal.training_points
    previous_efficiency = 0.0
    for _ in range(_MAX_ROUNDS):
        x, log_weights = sampler.draw_tilted_points(data, beta, count, rng)
        if overshot := _has_overshot(x, log_weights, points, weights):
            points = _translate_points(points, weights, np.median(x, axis=1), sampler.surrogate)
            efficiency = 0.0
        else:
            points, weights, efficiency = _resample_draws(x, log_weights, count)
        if efficiency > _TARGET_EFFICIENCY and sampler.tilting_parameters[0] == beta:
            break
        proposal = Proposal.fit_to_points(target, points, weights, rng, all_nonlinear=overshot)
        sampler = sampler.replace_proposals(proposal, beta)
        if 0 < efficiency < _MIN_EFFICIENCY_GAIN * previous_efficiency:
            break
        previous_efficiency = efficiency
    return sampler.last_proposal


def _adapt_sampler(sampler: ImportanceSampler, data: Array, rng: Generator) -> ImportanceSampler:
    """Return a `sampler` of one proposal, with that proposal adapted to `data` at the same β."""
    (beta,) = sampler.tilting_parameters
    return replace(sampler, proposals=(adapt_proposal(sampler, data, beta, rng.spawn(1)[0]),))


def _make_target(surrogate: Surrogate, forms: QuadraticForms, data: Array, beta: float) -> Target:
    """Return the posterior of `data` times exp(−`beta` T/2)."""
    linear = forms.compute_data_terms(data[None])[1][0].astype(float)
    hessian = forms.get_hessian(0) + beta * forms.get_hessian(1)
    return Target(surrogate, linear[0] + beta * linear[1], hessian)


def _resample_draws(x: Array, log_weights: Array, count: int) -> tuple[Array, Array, float]:
    """Return points and weights to fit a proposal to, and the efficiency of `count` draws x.

    Half as many points are resampled from x, shape (parameter, point), with tempered weights.
    Duplicates are merged. The efficiency is the ESS per draw, or zero if tempering was needed.
    """
    allowed_rows = np.flatnonzero(log_weights > MIN_LOG_WEIGHT / 2)
    target_ess = min(_FIT_ESS, len(allowed_rows) / 2)
    weights, is_tempered = _temper_weights(log_weights[allowed_rows], target_ess)
    rows, copy_counts = np.unique(resample_indices(weights, count // 2), return_counts=True)
    efficiency = 0.0 if is_tempered else compute_ess(weights) / count
    return x[:, allowed_rows[rows]], copy_counts / copy_counts.sum(), efficiency


def _has_overshot(x: Array, log_weights: Array, points: Array, weights: Array) -> bool:
    """Return whether the linear response moved the draws x too far for a proposal to be fitted.

    That is so if few of them have a nonzero prior. In probit coordinates the response cannot leave
    the bounds, and puts nearly every draw at a bound instead. It has therefore also overshot if, in
    any parameter, x is far narrower than the weighted training `points`. Both have shape
    (parameter, point).
    """
    if np.mean(log_weights > MIN_LOG_WEIGHT / 2) < _MIN_ALLOWED_FRACTION:
        return True
    training_variance = (points - (points @ weights)[:, None]) ** 2 @ weights
    return bool(np.any(_MAX_CONTRACTION**2 * x.var(axis=1) < training_variance))


def _translate_points(x: Array, weights: Array, destination: Array, surrogate: Surrogate) -> Array:
    """Return x, shape (parameter, point), with its weighted mean moved towards `destination`.

    The step is projected onto the `surrogate`'s bounds, and the points that it takes outside them
    are reflected back. No point moves into a rejected region.

    Without this step, the points would approach the bounds by tempered weights alone. Those barely
    constrain the other parameters, which would drift for dozens of rounds until their variance
    collapsed at a bound.
    """
    lower, upper = surrogate.bounds[..., None]
    moved = x + (np.clip(destination, *surrogate.bounds) - x @ weights)[:, None]
    reflected = np.where(moved < lower, 2 * lower - moved, moved)
    reflected = np.where(moved > upper, 2 * upper - moved, reflected)
    moved = np.where((lower < reflected) & (reflected < upper), reflected, x)
    return np.where(surrogate.is_rejected(moved.T), x, moved)


def _temper_weights(log_weights: Array, target_ess: float) -> tuple[Array, bool]:
    """Return normalised weights for fitting a proposal, and whether they had to be tempered.

    The largest weights are capped. If their ESS is still under `target_ess`, the weights are
    tempered: raised to the power at which it equals `target_ess`.
    """
    cap = np.sort(log_weights)[-max(int(_CAPPED_FRACTION * len(log_weights)), 1)]
    log_weights = np.clip(log_weights - cap, MIN_LOG_WEIGHT, 0)

    def compute_excess_ess(log_power: float) -> float:
        return compute_ess(np.exp(np.exp(log_power) * log_weights)) - target_ess

    if compute_excess_ess(0) >= 0:
        return special.softmax(log_weights), False
    log_power = np.log(1e-12)
    if compute_excess_ess(log_power) > 0:
        log_power = optimize.brentq(compute_excess_ess, log_power, 0, xtol=0.01)
    return special.softmax(np.exp(log_power) * log_weights), True
