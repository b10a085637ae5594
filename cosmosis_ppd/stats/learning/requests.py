"""The theory that a test requests next, to train its surrogate or to validate it.

A validation design has a validation set from the data's posterior, points from the posteriors of
the simulations that decide p̃, and exploring points. docs/method.md describes all three.
"""

from copy import copy

import numpy as np

from ...arrays import Array
from ..posterior.design import Design
from ..posterior.design_points import EXPLORING_COUNT, make_training_design, make_validation_design
from ..posterior.excursions import select_excursions
from ..problem import EvaluationRequest, TrainingState
from ..settings import AccuracySettings
from ..tails import TINY
from .assessment import Assessment
from .learner import Learner
from .training import INITIAL_TRAINING_SIZE, can_train_surrogate, make_training_set

_POINTS_PER_SIMULATION = 3
"""The size of a large validation set, over the number of simulations that are validated."""
_DESIGNED_PER_VALIDATION_POINT = 6
"""Where calls fail, the validation set grows with the training, so that one failure weighs less."""
_SIZE_MARGIN = 1.2
"""The factor on the predicted size of a validation set, which would else often be too small."""
_MAX_METHOD_ERROR_RATIO = 0.9
"""An error in the simulations above this fraction of the target leaves no room for others."""
_RESERVED_FRACTION = 0.2
"""The fraction of a test's calls that the training leaves for the validation."""

_MIN_DESIGN_SIZE, _DESIGN_SIZE_PER_PARAMETER = 150, 6
"""The calls of a first round of training. Each later round doubles the calls so far."""
_MIN_HELD_OUT_COUNT, _HELD_OUT_FRACTION = 75, 0.15
"""The calls of a round of training that are held out."""
_EXCURSION_FRACTION, _MIN_MISSED_FRACTION = 0.4, 1e-4
"""The calls that go to excursions, once more than this fraction of simulations is affected."""
_OUTER_FRACTION = 0.3
"""The calls that go beyond the posteriors, once the pipeline has failed unexpectedly."""
_MIN_NEXT_ROUND_RATIO = 0.75
"""A round takes all remaining calls, if a needed next round would be smaller by over this ratio."""


def choose_request(learner: Learner, assessment: Assessment) -> EvaluationRequest | None:
    """Return the next pipeline calls of a test, or None if it needs or can afford no more."""
    problem, state, pilot = learner.problem, learner.state, assessment.surrogate_pilot
    is_clear = assessment.pilot and assessment.pilot.has_clear_verdict
    is_decided = problem.verdict_only and is_clear and not assessment.rejection_reason
    if (assessment.is_precise or is_decided) and (pilot is None or state.validation is not None):
        return None
    if not learner.can_design_points(assessment):
        row_count = min(len(state.chain), state.calls_left, state.rows_left)
        return EvaluationRequest(rows=row_count) if row_count else None

    last_size = _get_last_validation_size(state)
    rng = np.random.default_rng(
        [len(state.chain), len(state.earlier), state.round_count, last_size]
    )
    posterior_size = _SIZE_MARGIN * learner.count_posterior_samples(assessment, rng)
    min_size = max(_compute_min_validation_size(learner), int(posterior_size))
    size: float = min_size
    if not is_decided:
        size = max(size, _predict_validation_size(assessment, posterior_size))
    # More training is cheaper, once the validation set would cost half of all calls so far.
    if size > max(2 * min_size, state.calls_made / 2) or pilot is None:
        if assessment.surrogate_posterior and _has_unused_shared_samples(state):
            return EvaluationRequest()
        if call_count := _count_training_calls(learner, assessment, min_size):
            return EvaluationRequest(design=_design_training(learner, assessment, call_count, rng))

    max_size = _compute_max_validation_size(state.calls_left, learner.settings)
    if pilot is None or max_size < max(learner.settings.min_validation_count, 2 * last_size):
        return None
    size = int(min(size, max_size))
    deciding_count = _count_deciding_simulations(size, learner.settings)
    return EvaluationRequest(design=make_validation_design(pilot, size, deciding_count, rng))


def count_validation_calls(settings: AccuracySettings, size: int | None = None) -> int:
    """Return the calls of a design whose validation set has this `size`, or else the least size."""
    size = size or settings.min_validation_count
    return size + _count_deciding_simulations(size, settings) + EXPLORING_COUNT


def suggest_budget(needed: int, current: int, default: int) -> int:
    """Return the budget to suggest for a test that `needed` more calls than its `current` one.

    The prediction is rough, so the suggestion is at least double, and at least the `default`.
    """
    return max(needed, 2 * current, default)


def _count_deciding_simulations(size: int, settings: AccuracySettings) -> int:
    """Return how many simulations are validated beside a validation set of this `size`."""
    return max(settings.min_deciding_count, size // _POINTS_PER_SIMULATION)


def _compute_max_validation_size(call_count: int, settings: AccuracySettings) -> int:
    """Return the largest validation set of a design with `call_count` calls."""
    available = call_count - EXPLORING_COUNT
    proportional = available * _POINTS_PER_SIMULATION // (_POINTS_PER_SIMULATION + 1)
    return min(available - settings.min_deciding_count, proportional)


def _get_last_validation_size(state: TrainingState) -> int:
    """Return the size of the validation set of the present surrogate, or zero."""
    return int(np.isfinite(state.validation[0].log_density).sum()) if state.validation else 0


def _compute_min_validation_size(learner: Learner) -> int:
    """Return the least size of the next validation set, which at least doubles the last."""
    state = learner.state
    size = max(learner.settings.min_validation_count, 2 * _get_last_validation_size(state))
    if state.list_rejected_parameters().size:
        size = max(size, state.designed_count // _DESIGNED_PER_VALIDATION_POINT)
    return size


def _predict_validation_size(assessment: Assessment, posterior_size: float) -> float:
    """Return the size of validation set that meets the target error; infinite if none would.

    Only the variance of the observed p falls with that size, and in inverse proportion. A set that
    serves as the posterior needs `posterior_size` points, and more if the surrogate's errors make
    their weights uneven.
    """
    pilot, posterior = assessment.surrogate_pilot, assessment.surrogate_posterior
    if pilot is None or posterior is None:
        return np.inf
    if assessment.has_support_error or pilot.method_error_ratio > _MAX_METHOD_ERROR_RATIO:
        return np.inf
    variance = pilot.error_ratio**2 - pilot.method_error_ratio**2
    growth = _SIZE_MARGIN * variance / (1 - pilot.method_error_ratio**2)
    # The held-out samples that are pooled with the validation set do not grow.
    growth = 1 + (growth - 1) / posterior.validation.pooling_weight
    if not posterior.sampler.surrogate.nugget_factor.size:
        posterior_size /= max(posterior.validation.efficiency, TINY)
    return max(len(posterior.validation_set) * growth, posterior_size)


def _has_unused_shared_samples(state: TrainingState) -> bool:
    """Return whether a further round would train on shared samples that this one left out."""
    if state.shared_samples is None or state.round_count:
        return False
    return len(state.chain) + len(state.shared_samples) > INITIAL_TRAINING_SIZE


def _count_training_calls(learner: Learner, assessment: Assessment, validation_size: int) -> int:
    """Return the calls of a round of training that leaves room to validate, or else zero."""
    state = learner.state
    reserved = int(_RESERVED_FRACTION * (state.calls_made + state.calls_left))
    reserved = max(reserved, count_validation_calls(learner.settings, validation_size))
    available = state.calls_left - reserved
    count = max(_MIN_DESIGN_SIZE, _DESIGN_SIZE_PER_PARAMETER * len(learner.problem.priors or ()))
    count = min(max(count, learner.count_useful_calls(assessment)), available)
    should_suffice = assessment.surrogate_pilot is not None and assessment.evaluation_factor <= 2
    is_last = available - count < _MIN_NEXT_ROUND_RATIO * count
    if is_last and not assessment.needs_exploration and not should_suffice:
        count = available
    is_useful = count >= _MIN_DESIGN_SIZE and can_train_surrogate(state.combine_samples())
    return count if is_useful else 0


def _design_training(
    learner: Learner, assessment: Assessment, call_count: int, rng: np.random.Generator
) -> Design:
    """Return `call_count` points at which to train the surrogate further."""
    problem, posterior = learner.problem, assessment.surrogate_posterior
    excursions: Array = np.zeros((0, len(problem.priors or ())))
    if posterior and posterior.errors and posterior.errors.missed_fraction > _MIN_MISSED_FRACTION:
        count = int(_EXCURSION_FRACTION * call_count)
        x = select_excursions(posterior.sampler, posterior.half_sample_surrogate, count, rng)[0]
        excursions = posterior.sampler.surrogate.transform.restore_parameters(x)
    if posterior is None or assessment.needs_exploration or posterior.errors:
        # The held-out samples show best where the surrogate is wrong, so the design uses them too.
        learner = copy(learner)
        state = learner.state = learner.state.release_validation()
        training = make_training_set(problem, learner.split, state, state.combine_samples())
        held_out = posterior.validation_set if posterior else None
        sampler = learner.adapt_sampler(training.fit_surrogate(), held_out, rng)
    else:
        sampler = posterior.sampler
    held_out_count = max(_MIN_HELD_OUT_COUNT, int(_HELD_OUT_FRACTION * call_count))
    return make_training_design(
        sampler,
        problem.simulations,
        held_out_count,
        call_count - held_out_count,
        sampler.surrogate.transform.transform_parameters(excursions),
        int(_OUTER_FRACTION * call_count) if assessment.has_support_error else 0,
        rng,
    )
