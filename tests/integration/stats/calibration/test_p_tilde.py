"""The error terms of p̃, its upper limits, and its value on a nonlinear model."""

import numpy as np
import pytest

from array_tests import ExperimentPair, analyse_arrays
from cosmosis_ppd import calibrate
from cosmosis_ppd.stats.samples import Failures
from linear_splits import PRIORS, make_split_and_samples
from nonlinear_model import (
    FIDUCIAL,
    SIMULATION_COUNT,
    SPLIT,
    SURROGATE_OPTIONS,
    calibrate_vectors,
    sample_posterior,
    simulate_true_values,
)
from survey import SHEAR, TWO_BY_TWO, LinearSurvey


def test_error_terms_add_in_quadrature():
    result = ExperimentPair().run_test()
    terms = result["p_tilde_error_terms"]
    assert terms.keys() == {"simulations", "solved_subset", "sampler", "observed_p", "surrogate"}
    assert np.linalg.norm(list(terms.values())) == pytest.approx(result.p_tilde_error)
    assert terms["simulations"] == pytest.approx(np.sqrt(0.2 * 0.8 / 20_000), rel=0.05)


def test_failed_samples_add_an_error_term_to_subsets():
    pair = ExperimentPair()
    samples = pair.make_samples(failures=Failures(0.02, "NaN"))
    arguments = pair.data, pair.given, ~pair.given, samples, pair.fiducial
    result = analyse_arrays(*arguments, subsets={"last": np.arange(6) == 5})
    assert result.subsets["last"]["p_tilde_error_terms"]["failed_samples"] > 0.01


def test_zero_count_gives_an_upper_limit_that_fails_only_with_enough_simulations():
    linear = LinearSurvey()
    excess = 6 * linear.sigma * linear.select_points("xim") * np.sign(linear.design[0])
    linear.data = linear.data + excess
    split, samples, *_ = make_split_and_samples(linear, TWO_BY_TWO, SHEAR)
    for n_sim, verdict in ((10_000, "fail"), (100, "undecided")):
        result = calibrate(split, linear.data, samples, linear.offset, priors=PRIORS, n_sim=n_sim)
        assert (result.p_tilde, result.p_tilde_is_upper_limit) == (3 / n_sim, True)
        assert result.verdict == verdict


@pytest.fixture(scope="module")
def true_values():
    return simulate_true_values()


def test_shift_method_gives_no_wrong_verdict_on_a_nonlinear_model(true_values):
    vectors, true_p_tilde, _ = true_values
    rows = np.argsort(true_p_tilde)[np.geomspace(200, 0.2 * SIMULATION_COUNT, 12).astype(int)]
    results = calibrate_vectors(vectors[rows], n_sim=5000)
    for result, expected in zip(results, true_p_tilde[rows], strict=True):
        assert result.verdict in ("undecided", "pass" if expected > 0.01 else "fail")


@pytest.mark.slow
def test_surrogate_is_accurate_at_the_threshold_where_the_importance_method_is_biased(true_values):
    vectors, true_p_tilde, _ = true_values
    rng, surrogate, importance = np.random.default_rng(2), [], []
    for data in vectors[np.argsort(np.abs(true_p_tilde - 0.01))[:4]]:
        arguments = SPLIT, data, sample_posterior(data, rng), FIDUCIAL
        surrogate.append(calibrate(*arguments, **SURROGATE_OPTIONS).p_tilde)
        importance.append(calibrate(*arguments, method="importance", n_sim=5000).p_tilde)
    assert all(0.008 < p_tilde < 0.0125 for p_tilde in surrogate), surrogate
    assert all(p_tilde > 0.02 for p_tilde in importance), importance
