"""A region where the pipeline fails has zero prior, and sporadic failures have no effect."""

import numpy as np
import pytest
from scipy import special, stats

from array_tests import ExperimentPair, analyse_arrays
from cosmosis_ppd import Prior, Samples, Split, calibrate
from cosmosis_ppd.stats.settings import AccuracySettings
from grid_posteriors import assert_p_tilde, compute_grid_p_tilde
from true_ranks import rank_observed_p


def test_rejected_region_has_zero_prior_in_a_consistency_test():
    # The replicated points depend on the sum of two parameters, which must be under 1.5.
    rng, given = np.random.default_rng(0), np.arange(8) < 4
    sum_slope = np.where(given, 0.5, 1.5)
    difference_slope = np.array([1, -1, 1, -1, 0, 0, 0, 0]) / 2
    data = np.where(given, 0, 2.4 * sum_slope + [0, 0, 0, 0, 1, -1, 0, 0])

    def predict(x):
        theory = np.outer(x.sum(axis=1), sum_slope) + np.outer(x[:, 0] - x[:, 1], difference_slope)
        return np.where(x.sum(axis=1, keepdims=True) < 1.5, theory, np.nan)

    def compute_true_p_tilde(max_sum):
        theory = np.outer(np.arange(max_sum - 0.02, -6, -0.04), sum_slope)
        return compute_grid_p_tilde(theory, given, data, 0)

    sums, differences = rng.standard_normal((2, 1000))
    x = np.c_[sums + differences, sums - differences][sums < 1.5] / 2
    samples, priors = Samples(predict(x), np.ones(len(x)), x), (Prior(-20, 20),) * 2
    result = analyse_arrays(data, given, ~given, samples, 0 * data, predict, priors=priors)
    truncated, untruncated = compute_true_p_tilde(1.5), compute_true_p_tilde(6)
    assert untruncated > 3 * truncated and result.method == "surrogate"
    assert_p_tilde(result, truncated)


def test_calibrate_treats_nan_as_zero_prior_in_a_goodness_of_fit_test():
    # The limit removes 38% of the posterior, and so moves every simulation's best fit.
    all_points, grid = np.ones(4, bool), np.linspace(-7, 0.3, 366)[:, None]

    def predict(x):
        return np.where(x < 0.3, x * [1, 0, 0, 0], np.nan)

    x = stats.truncnorm.rvs(-np.inf, 0.3, size=(1000, 1), random_state=0)
    data, noise = np.array([0, 2, 2, 1.0]), np.random.default_rng(0).standard_normal((20_000, 4))
    chi2 = np.sum((np.vstack([data, noise])[:, None] - grid * [1, 0, 0, 0]) ** 2, axis=2)
    p = np.sum(special.softmax(-chi2 / 2, axis=1) * special.chdtrc(4, chi2), axis=1)
    split, samples = Split(np.eye(4), all_points, all_points), Samples(predict(x), np.ones(1000), x)
    result = calibrate(split, data, samples, 0 * data, priors=[Prior(-9, 9)], predict=predict)
    assert result.p == pytest.approx(p[0], rel=0.03)
    assert_p_tilde(result, rank_observed_p(p))


def test_sporadic_failures_do_not_change_the_result():
    pair, rng = ExperimentPair(), np.random.default_rng(0)
    result = pair.run_test(
        predict=lambda x: np.where(rng.random((len(x), 1)) < 0.05, np.nan, pair.predict(x))
    )
    assert (result.method, result.verdict) == ("surrogate", "pass")
    pair.assert_p_tilde(result)


def test_min_failure_count_keeps_sporadic_failures_from_costing_more_validation():
    def count_calls(**settings):
        pair, rng, row_counts = ExperimentPair(), np.random.default_rng(0), []

        def predict(x):
            row_counts.append(len(x))
            return np.where(rng.random((len(x), 1)) < 0.15, np.nan, pair.predict(x))

        pair.run_test(predict=predict, settings=AccuracySettings(**settings))
        return sum(row_counts)

    assert count_calls() < count_calls(min_failure_count=np.inf)
