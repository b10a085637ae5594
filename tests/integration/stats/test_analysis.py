"""Whole analyses of linear models, against closed forms and brute force."""

import numpy as np
import pytest
from scipy import stats

from array_tests import ExperimentPair
from cosmosis_ppd import Prior, Samples, Split, calibrate
from linear_splits import PRIORS, SPLITS, make_split_and_samples
from many_parameters import check_consistency_test, check_goodness_of_fit
from survey import LinearSurvey
from true_ranks import rank_observed_p


def test_linear_model_with_flat_priors_matches_its_closed_form():
    # T(data) = χ²_min + χ²_k and T(replica) = χ²_n, so p is one integral.
    rng = np.random.default_rng(1)
    design, data = rng.standard_normal((3, 20)), 1.2 * rng.standard_normal(20)
    best_fit, (min_chi2,) = np.linalg.lstsq(design.T, data, rcond=None)[:2]
    x = rng.multivariate_normal(best_fit, np.linalg.inv(design @ design.T), 3000)
    all_points = np.ones(20, bool)
    split = Split(np.eye(20), all_points, all_points)
    samples = Samples(x @ design, np.ones(3000), x)
    result = calibrate(split, data, samples, best_fit @ design, priors=[Prior(-50, 50)] * 3)
    expected_p = stats.chi2(3).expect(lambda q: stats.chi2.sf(min_chi2 + q, 20))
    assert result.method == "surrogate"
    assert abs(result.p - expected_p) < 3 * result.p_error < 0.05 * expected_p
    assert abs(result.p_tilde - stats.chi2.sf(min_chi2, 17)) < 3 * result.p_tilde_error < 0.015


@pytest.mark.parametrize("priors", [PRIORS, None], ids=["surrogate", "shift"])
@pytest.mark.parametrize(("given", "replicated"), SPLITS)
def test_p_and_p_tilde_match_brute_force(given, replicated, priors):
    linear = LinearSurvey(seed=2)
    split, samples, given, replicated = make_split_and_samples(linear, given, replicated)
    result = calibrate(split, linear.data, samples, linear.offset, priors=priors, n_sim=20_000)
    p = linear.compute_brute_force_p(linear.data, given, replicated, 200_000)[0]
    vectors = np.vstack([linear.data, linear.simulate_data(linear.offset, 3000)])
    simulated_p = linear.compute_brute_force_p(vectors, given, replicated, 3000)
    # 0.001 and 0.012 are the Monte Carlo errors of the brute-force values.
    assert abs(result.p - p) < 3 * np.hypot(result.p_error, 0.001)
    p_tilde = rank_observed_p(simulated_p)
    assert abs(result.p_tilde - p_tilde) < 3 * np.hypot(result.p_tilde_error, 0.012)
    assert result.p_tilde_error < 0.03


@pytest.mark.parametrize("parameter_count", [10, 100])
def test_goodness_of_fit_at_the_threshold(parameter_count):
    check_goodness_of_fit(parameter_count)


@pytest.mark.parametrize("parameter_count", [10, 100])
def test_consistency_test_at_the_threshold(parameter_count):
    check_consistency_test(parameter_count)


@pytest.mark.parametrize("factor", [3, 10, 100])
def test_extremely_discrepant_data_fail(factor):
    pair = ExperimentPair(k=40, gain=2)
    pair.data *= factor
    assert pair.run_test().verdict == "fail"


def test_no_pass_without_validation_of_the_integrand_of_p():
    pair = ExperimentPair(k=10, gain=5)
    unvalidated, validated = pair.run_test(), pair.run_test(predict=pair.predict)
    assert unvalidated.verdict == "undecided"
    assert "No true theory validates" in unvalidated.notes[0]
    assert validated.verdict == "pass" and 0 < validated.pipeline_calls <= 100
