"""The training of a test's surrogate on the theory that it has so far."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...parallel.threads import run_concurrently
from ..problem import TestProblem, TrainingState
from ..samples import Samples
from ..split import Split
from ..surrogate.model import (
    Surrogate,
    TrainingSet,
    compute_training_weights,
    select_largest_weights,
)
from ..surrogate.nugget import estimate_nugget_factor

_MIN_SAMPLE_COUNT, _SAMPLES_PER_PARAMETER = 60, 3
"""These suffice for a validation set, and for a linear fit to half of the remaining samples."""
INITIAL_TRAINING_SIZE, _LATER_TRAINING_SIZE = 1000, 2200
"""Shared samples fill the training set up to these sizes, before and after the first round. More
would make the surrogate slower."""


def can_train_surrogate(samples: Samples) -> bool:
    """Return whether `samples` suffice to train a surrogate and to validate it."""
    if samples.parameters is None:
        return False
    parameter_count: int = samples.parameters.shape[1]
    return len(samples) >= _MIN_SAMPLE_COUNT + _SAMPLES_PER_PARAMETER * parameter_count


def make_training_set(
    problem: TestProblem, split: Split, state: TrainingState, samples: Samples
) -> TrainingSet:
    """Return `samples`, weighted for the posteriors of the data and of the fiducial theory."""
    assert problem.priors is not None
    return TrainingSet(
        split,
        np.array([problem.data, problem.simulations.fiducial]),
        problem.priors,
        samples,
        problem.trainer,
        _compute_max_training_size(problem, state),
        state.list_rejected_parameters(),
        problem.chain_points,
    )


def train_surrogates(
    problem: TestProblem,
    split: Split,
    state: TrainingState,
    chain: Samples,
    designed: list[Samples],
    held_out: Samples,
) -> tuple[Surrogate, Surrogate]:
    """Return the surrogate and the half-sample surrogate, trained on `chain` and `designed`.

    The residuals at the `held_out` samples give the nugget, if the theory is not smooth. A chain
    favours the jumps that fit its data, so it is a biased sample of the nugget, and only designed
    points are trained on once there are enough. Until then the half-sample surrogate has no
    nugget, so that its whole effect counts as an error.
    """
    count = _compute_max_training_size(problem, state) - len(chain) - sum(map(len, designed))
    if (shared := state.shared_samples) is not None and count > 0:
        # Fill the training set with the shared samples that are nearest to the posterior.
        chi2 = split.compute_given_chi2(problem.data - np.vstack([chain.theory, shared.theory]))
        weights = compute_training_weights(chi2, len(problem.priors or ()))[len(chain) :]
        nearest = shared.select_rows(select_largest_weights(weights, count))
        chain = Samples.concatenate_samples([chain, nearest])

    def fit_models(samples: Samples) -> tuple[Surrogate, Surrogate, Array]:
        """Return both surrogates and the factor of the nugget's covariance."""
        training = make_training_set(problem, split, state, samples)
        full, half = run_concurrently(training.fit_surrogate, training.fit_half_sample_surrogate)
        nugget = estimate_nugget_factor(
            full.compute_residuals(Samples.concatenate_samples(designed or [chain])),
            full.compute_residuals(held_out),
            half.compute_residuals(held_out),
            full.transform.transform_parameters(held_out.known_parameters),
            problem.settings,
        )
        return full, half, nugget

    full, half, nugget = fit_models(Samples.concatenate_samples([chain, *designed]))
    half_nugget = np.zeros_like(nugget)
    unbiased = Samples.concatenate_samples(designed) if nugget.size and designed else None
    if unbiased and can_train_surrogate(unbiased):
        has_all_terms = np.isfinite(unbiased.log_external_or_nan).all()
        if chain.log_external_likelihood is None or has_all_terms:
            refitted = fit_models(unbiased)
            if refitted[2].size:
                full, half, nugget = refitted
                half_nugget = nugget
    return replace(full, nugget_factor=nugget), replace(half, nugget_factor=half_nugget)


def _compute_max_training_size(problem: TestProblem, state: TrainingState) -> int:
    """Return the size of the training set. It always has room for the test's own samples."""
    later_size = max(_LATER_TRAINING_SIZE, len(problem.priors or ()) ** 2)
    return max(later_size if state.round_count else INITIAL_TRAINING_SIZE, state.calls_made)
