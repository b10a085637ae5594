"""The size of the validation design that a test requests."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest

from array_tests import ExperimentPair
from cosmosis_ppd.stats.learning.learner import Learner
from cosmosis_ppd.stats.learning.refit import RefitLearner
from cosmosis_ppd.stats.learning.requests import choose_request, count_validation_calls
from cosmosis_ppd.stats.posterior.design import OBSERVED
from cosmosis_ppd.stats.problem import RefitProblem, TrainingState
from cosmosis_ppd.stats.settings import AccuracySettings
from surrogates import make_refit_state

# The surrogate of this linear model is exact, and its p is no rare-event integral.
PAIR = ExperimentPair(k=1, gain=0.3)


@pytest.fixture(scope="module")
def chain_assessment():
    return Learner(PAIR.make_problem(), TrainingState(PAIR.make_samples())).assess_theory()


def request_validation(assessment, calls_left=1000, **settings):
    problem = PAIR.make_problem(settings=AccuracySettings(**settings))
    state = TrainingState(PAIR.make_samples(), calls_left=calls_left)
    return choose_request(Learner(problem, state), assessment)


def count_design_points(request):
    """Return the points from the data's posterior, and those from the simulations' posteriors."""
    indices = request.design.probes.vector_indices
    return np.sum(indices == OBSERVED), np.sum(indices >= 0)


def test_exact_surrogate_gets_the_minimum_validation(chain_assessment):
    request = request_validation(chain_assessment)
    assert count_design_points(request) == (56, 24)
    assert request.call_count <= count_validation_calls(AccuracySettings()) == 100


def test_min_validation_count_keeps_the_validation_set_measurable(chain_assessment):
    request = request_validation(chain_assessment, min_validation_count=1)
    assert count_design_points(request)[0] < AccuracySettings().min_integrand_ess
    assert request_validation(chain_assessment, calls_left=99) is None
    assert request_validation(chain_assessment, calls_left=99, min_validation_count=1)


def test_without_min_deciding_count_a_third_as_many_simulations_are_validated(chain_assessment):
    request = request_validation(chain_assessment, min_deciding_count=0)
    assert count_design_points(request) == (56, 56 // 3)


def test_refit_validation_size_follows_the_efficiency_and_not_the_ess_of_older_samples():
    # An older surrogate had a posterior that was six times too wide.
    state = make_refit_state(PAIR, 400, design_std=6, calls_left=5000)
    learner = RefitLearner(PAIR.make_problem(problem_type=RefitProblem), state)
    assessment = learner.assess_theory()
    posterior = copy(assessment.surrogate_posterior)
    assert posterior.validation_set.ess < 0.3 * 400
    assert posterior.validation.efficiency == pytest.approx(1, abs=1e-3)
    # The size is `min_refit_ess` with a margin of 20%, over the efficiency.
    size, _ = count_design_points(choose_request(learner, assessment))
    assert size == pytest.approx(360, rel=0.03)

    posterior.validation = replace(posterior.validation, efficiency=0.6)
    assessment = replace(assessment, surrogate_posterior=posterior)
    size, _ = count_design_points(choose_request(learner, assessment))
    assert size == pytest.approx(360 / 0.6, rel=0.03)

    # Beyond twice the minimum size, more training is cheaper. Its design has no probes.
    posterior.validation = replace(posterior.validation, efficiency=0.3)
    assert choose_request(learner, assessment).design.probes is None
