"""Δ_PPD for Gaussian posterior predictive distributions, where it is a χ² tail probability."""

import numpy as np
import pytest
from scipy import stats

from cosmosis_ppd import Prior, Samples, Split, calibrate
from linear_splits import PRIORS, SPLITS, make_split_and_samples
from survey import LinearSurvey, compute_chi2
from true_ranks import rank_observed_p

STATISTICS = ["chi2", "delta_ppd"]


@pytest.mark.parametrize(("given", "replicated"), SPLITS[::2])
def test_raw_and_calibrated_values_match_the_closed_form(given, replicated):
    linear = LinearSurvey(seed=4)
    split, samples, given, replicated = make_split_and_samples(linear, given, replicated)
    options = {"priors": PRIORS, "statistics": STATISTICS}
    result = calibrate(split, linear.data, samples, linear.offset, **options)

    data = np.vstack([linear.data, linear.simulate_data(linear.offset, 20_000)])
    means, posterior_covariance = linear.compute_posterior(data, given)
    cross_covariance = linear.covariance[np.ix_(given, replicated)]
    gain = np.linalg.solve(linear.select_covariance(given), cross_covariance) * split.is_conditional
    residuals = data - linear.compute_theory(means)
    slope = linear.design[:, replicated] - linear.design[:, given] @ gain
    covariance = split.replica_covariance + slope.T @ posterior_covariance @ slope
    chi2 = compute_chi2(residuals[:, replicated] - residuals[:, given] @ gain, covariance)
    expected = stats.chi2.sf(chi2, replicated.sum())
    assert abs(result.delta_ppd - expected[0]) < 3 * result.delta_ppd_error < 0.015
    assert result.delta_ppd_tilde == pytest.approx(rank_observed_p(expected), abs=0.02)


def calibrate_wide_predictive(axis_count, sample_count, seed, **options):
    """Return the result for data whose Δ_PPD is 0.05.

    Along `axis_count` axes the predictive distribution is twice as wide as one mixture component,
    so the components hardly overlap.
    """
    rng, given = np.random.default_rng(seed), np.arange(4 * axis_count) < axis_count
    x = rng.standard_normal((sample_count, axis_count))
    theory = np.hstack([x, np.sqrt(3) * x, np.zeros((sample_count, 2 * axis_count))])
    whitened = rng.standard_normal(4 * axis_count) * ~given
    whitened *= np.sqrt(stats.chi2.isf(0.05, 3 * axis_count) / (whitened @ whitened))
    data = whitened * np.repeat([0, 2, 1, 1], axis_count)
    split = Split(np.eye(4 * axis_count), given, ~given)
    samples = Samples(theory, np.ones(sample_count), x)
    return calibrate(split, data, samples, 0 * data, n_sim=2000, statistics=STATISTICS, **options)


def test_surrogate_gives_the_true_value_if_the_mixture_is_sparse():
    result = calibrate_wide_predictive(16, 500, 0, priors=[Prior(-30, 30)] * 16)
    assert result.delta_ppd == pytest.approx(0.05, abs=0.01)
    assert result.delta_ppd_error < 0.02


def test_error_covers_the_true_value_if_the_chain_alone_gives_a_sparse_mixture():
    results = [calibrate_wide_predictive(10, 1000, seed) for seed in range(12)]
    z_scores = [(result.delta_ppd - 0.05) / result.delta_ppd_error for result in results]
    assert np.sqrt(np.mean(np.square(z_scores))) < 2
