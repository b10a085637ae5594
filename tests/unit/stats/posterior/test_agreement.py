"""Each limit on the difference between a chain and the posterior, on a chain that needs it."""

from copy import copy
from functools import cache

import numpy as np

from cosmosis_ppd import Prior, Samples, Split
from cosmosis_ppd.stats.posterior.agreement import has_different_distribution
from cosmosis_ppd.stats.samples import WeightedPoints
from cosmosis_ppd.stats.settings import AccuracySettings
from surrogates import make_posterior, make_sampler

EXACT_SAMPLES = np.random.default_rng(0).standard_normal((1000, 3))


def make_chain(x):
    return Samples(np.c_[x, x[:, 2]], np.ones(len(x)), x)


@cache
def get_posterior():
    """Return a standard normal posterior of three parameters, with T = (3 − x₂)²."""
    rng, given, chain = np.random.default_rng(1), np.arange(4) < 3, make_chain(EXACT_SAMPLES)
    split, data = Split(np.eye(4), given, ~given), np.array([0, 0, 0, 3.0])
    return make_posterior(make_sampler(split, data, [Prior(-9, 9)] * 3, chain, rng), chain, rng)


def is_chain_rejected(x, **settings):
    posterior, chain = copy(get_posterior()), make_chain(x)
    posterior.settings = AccuracySettings(**settings)
    return has_different_distribution(posterior, chain, WeightedPoints(x, chain.weights, chain.ess))


def test_exact_chain_agrees():
    assert not is_chain_rejected(EXACT_SAMPLES)


def test_shifted_parameter_exceeds_max_parameter_shift():
    x = EXACT_SAMPLES + np.array([1.1, 0, 0])
    assert is_chain_rejected(x)
    assert not is_chain_rejected(x, max_parameter_shift=np.inf)


def test_smaller_shift_is_rejected_only_if_it_moves_the_statistic():
    # A shift of −0.6 in x₂ raises the mean of T by 4.0, and its standard deviation is 6.2.
    assert not is_chain_rejected(EXACT_SAMPLES - [0.6, 0, 0])
    x = EXACT_SAMPLES - [0, 0, 0.6]
    assert is_chain_rejected(x)
    assert not is_chain_rejected(x, max_statistic_shift=np.inf)


def test_truncated_chain_exceeds_max_unvisited_fraction():
    # The cut removes 21% of the posterior, and moves the mean by only 0.37σ.
    x = EXACT_SAMPLES[EXACT_SAMPLES[:, 0] < 0.8]
    assert is_chain_rejected(x)
    assert not is_chain_rejected(x, max_unvisited_fraction=1)


def test_chain_that_is_narrow_along_a_diagonal_is_under_min_variance_ratio():
    # The variance along the diagonal is 0.09, and that of each parameter is at least 0.54.
    diagonal = np.array([1, -1, 0]) / np.sqrt(2)
    x = EXACT_SAMPLES - 0.7 * np.outer(EXACT_SAMPLES @ diagonal, diagonal)
    assert is_chain_rejected(x)
    assert not is_chain_rejected(x, min_variance_ratio=0)


def test_max_chain_errors_allows_for_the_sampling_noise_of_short_exact_chains():
    chains = np.random.default_rng(2).standard_normal((100, 50, 3))
    assert not any(is_chain_rejected(x) for x in chains)
    assert np.mean([is_chain_rejected(x, max_chain_errors=0) for x in chains]) > 0.05


def test_max_covariance_ess_allows_the_scatter_of_a_few_hundred_live_points():
    # The limit on the variance is 0.3 × (1 − 2.7/√n)², or 0.205 for n = 250 and 0.25 for 1,000.
    diagonal = np.array([1, -1, 0]) / np.sqrt(2)
    projections = EXACT_SAMPLES @ diagonal
    x = EXACT_SAMPLES - np.outer(projections * (1 - np.sqrt(0.23) / projections.std()), diagonal)
    assert not is_chain_rejected(x)
    assert is_chain_rejected(x, max_covariance_ess=np.inf)
