"""Burn-in, autocorrelation and convergence, on series with known properties."""

import numpy as np
import pytest

from cosmosis_ppd.chains.convergence import MarkovRun, assess_convergence, remove_burn_in
from cosmosis_ppd.stats.settings import AccuracySettings
from sampler_outputs import read_survey_chain, write_ar1_chain
from survey import Survey


@pytest.fixture
def survey(tmp_path):
    return Survey(tmp_path)


@pytest.mark.parametrize(
    ("options", "is_stationary"),
    [
        ({"correlation": 0.9, "step_count": 800, "start": 8.0}, True),
        ({"correlation": 0.9, "step_count": 8000, "walker_count": 1, "start": 8.0}, True),
        ({"correlation": 0.997, "step_count": 600, "walker_count": 32, "start": 6.0}, False),
        ({"correlation": 0.5, "step_count": 600, "walker_count": 32, "drift": 3.0}, False),
        ({"correlation": 0.5, "step_count": 6000, "walker_count": 1, "drift": 8.0}, False),
    ],
)
def test_a_chain_that_is_not_stationary_is_unconverged(survey, options, is_stationary):
    write_ar1_chain(survey, "chain.txt", **options)
    assert ("not stationary" in read_survey_chain(survey).convergence_failure) != is_stationary


def test_the_ess_of_a_short_ensemble_gives_the_variance_of_its_mean():
    rng, correlation, step_count, walker_count = np.random.default_rng(0), 0.95, 100, 200
    series = rng.standard_normal((step_count, walker_count, 1))
    for step in range(1, step_count):
        series[step] = correlation * series[step - 1] + np.sqrt(1 - correlation**2) * series[step]
    lags = np.abs(np.subtract.outer(*[np.arange(step_count)] * 2))
    ess, _ = assess_convergence([MarkovRun(series, series.size)], AccuracySettings())
    assert ess == pytest.approx(walker_count / np.mean(correlation**lags), rel=0.15)


def describe_failure(series_list, **settings):
    runs = [MarkovRun(series, series.size) for series in series_list]
    return assess_convergence(runs, AccuracySettings(**settings))[1]


def make_shifted_ensemble(shifts):
    """Return unit white noise, in which the halves of walker k differ by `shifts[k]`."""
    noise = np.random.default_rng(0).standard_normal((4000, len(shifts)))
    return (noise + np.outer(np.repeat([-0.5, 0.5], 2000), shifts))[..., None]


def test_max_between_chain_variance_limits_the_separation_of_runs():
    first, second = np.random.default_rng(0).standard_normal((2, 2000, 1, 1))
    # Two means that are d apart have the variance d²/2, which is 0.3 at d = 0.77.
    assert describe_failure([first, second + 0.6]) == ""
    assert "runs disagree" in describe_failure([first, second + 1])
    assert describe_failure([first, second + 1], max_between_chain_variance=np.inf) == ""


def test_max_drift_limits_a_significant_drift_that_rhat_allows():
    small, large = make_shifted_ensemble([0.2] * 8), make_shifted_ensemble([0.5] * 8)
    assert "not stationary" in describe_failure([large])
    assert describe_failure([large], max_drift=np.inf) == ""
    assert describe_failure([small]) == ""
    assert "not stationary" in describe_failure([small], max_drift=0)


def test_max_drift_errors_allows_a_drift_within_the_scatter_of_the_walkers():
    series = make_shifted_ensemble([1.3, -0.3, 1.1, -0.1])  # The mean shift is 0.5 ± 0.4.
    assert describe_failure([series]) == ""
    assert "not stationary" in describe_failure([series], max_drift_errors=0)


def count_burn_in_rows(rows, **settings):
    return remove_burn_in(rows[:, None], 1, None, AccuracySettings(**settings))[1]


def test_burn_in_factor_reduces_the_bias_of_a_transient_to_under_a_twentieth_of_a_sigma():
    transient = 20 * np.exp(-np.arange(4000) / 100)
    rows = transient + np.random.default_rng(0).standard_normal(4000)
    assert transient[count_burn_in_rows(rows, burn_in_factor=1) :].mean() > 0.05
    assert transient[count_burn_in_rows(rows) :].mean() < 0.05


def test_burn_in_tolerance_keeps_most_rows_of_stationary_chains():
    noise = np.random.default_rng(0).standard_normal((100, 1100))
    chains = [np.convolve(values, np.ones(101), "valid") for values in noise]
    with_tolerance = np.mean([count_burn_in_rows(rows) for rows in chains])
    without = np.mean([count_burn_in_rows(rows, burn_in_tolerance=1) for rows in chains])
    assert with_tolerance < 0.7 * without
