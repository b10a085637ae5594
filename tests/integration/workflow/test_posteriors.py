"""A chain that disagrees with the pipeline gets the verdict of both posteriors, or none."""

import numpy as np
import pytest
from scipy import special, stats

from cosmosis_ppd import PPDError, Prior, Samples, Split, calibrate
from edited_posteriors import check_random_edits
from experiments import SECOND_SIGMA, GaussianPrior, TwoExperiments
from survey import COMMAND
from true_ranks import rank_observed_p

FAILING_TENSION, PASSING_TENSION = 3.9, 2.2
"""They give a p̃ of 0.004 and of 0.17."""
OPPOSING_PRIOR = GaussianPrior(-0.7, 0.5)


def assert_p_tilde(test, expected):
    assert abs(special.ndtri(test["p_tilde"]) - special.ndtri(expected)) < 0.12, expected


def test_a_chain_of_earlier_data_gets_the_value_for_the_present_data(tmp_path):
    survey = TwoExperiments(tmp_path, FAILING_TENSION)
    survey.write_edited_chain(data_shift=1.2)
    test = survey.run_tests()["tests"]["a"]
    assert (test["verdict"], test["posterior"]) == ("fail", "pipeline")
    assert_p_tilde(test, survey.compute_p_tilde())


def test_a_chain_of_earlier_data_and_errors_requires_the_option_posterior(tmp_path):
    survey = TwoExperiments(tmp_path, FAILING_TENSION)
    survey.write_edited_chain(data_shift=1.1, variance=0.9)
    message = survey.get_refusal()
    assert "(fail) for the pipeline's" in message and "(pass) for the chain's" in message
    assert "'posterior = pipeline'" in message and not (tmp_path / "out/results.json").exists()
    results = survey.run_tests("ppd_test_a.posterior=pipeline")
    assert_p_tilde(results["tests"]["a"], survey.compute_p_tilde())
    assert results["pipeline_calls"] < 25


@pytest.mark.parametrize("edit", ["likelihood", "weights", "rows"])
def test_a_prior_that_only_the_chain_has_requires_the_option_posterior(tmp_path, edit):
    survey = TwoExperiments(tmp_path, PASSING_TENSION)
    survey.write_edited_chain(**{edit: OPPOSING_PRIOR})
    assert "'posterior = chain'" in survey.get_refusal()
    test = survey.run_tests("ppd_test_a.posterior=chain")["tests"]["a"]
    # A prior that is only in the weights or the rows is unknown, and so stays fixed.
    expected = survey.compute_p_tilde(OPPOSING_PRIOR, is_resampled=edit == "likelihood")
    assert test["verdict"] == "fail" and abs(test["p_tilde"] - expected) < 3 * test["p_tilde_error"]
    test = survey.run_tests("ppd_test_a.posterior=pipeline")["tests"]["a"]
    assert_p_tilde(test, survey.compute_p_tilde())


def test_deleted_rows_that_change_only_the_raw_p_give_no_verdict(tmp_path):
    # Deleting 7% of the rows moves no mean by 0.15σ, but those rows contribute nearly all of p.
    survey = TwoExperiments(tmp_path, 3.35)
    survey.write_edited_chain(upper_bound=1.5)
    means = np.r_[0, survey.rng.normal(size=20_000)]
    seconds = np.r_[survey.tension, survey.rng.normal(0, SECOND_SIGMA, 20_000)]
    others = np.r_[0, survey.rng.normal(0, np.hypot(1, SECOND_SIGMA), 20_000)]
    # With two points the tail of χ² is exp(−T/2), so p is a truncated Gaussian integral.
    precision = 1 + SECOND_SIGMA**-2
    peaks = (means + seconds / SECOND_SIGMA**2) / precision
    log_p = -((seconds - means) ** 2 + others**2) / 2 / (1 + SECOND_SIGMA**2)
    log_p += stats.norm.logcdf((1.5 - peaks) * precision**0.5) - stats.norm.logcdf(1.5 - means)
    assert rank_observed_p(log_p) < 0.003 and survey.compute_p_tilde() > 0.015
    assert survey.get_outcome() in ("refused", "undecided")
    assert "posterior = chain" in survey.output


@pytest.mark.parametrize("is_in_header", [False, True])
def test_posteriors_with_the_same_verdict_report_it(tmp_path, is_in_header):
    survey, prior = TwoExperiments(tmp_path, 1.5), GaussianPrior(0.3, 1.0)
    header = survey.format_pipeline("first other" if is_in_header else "first")
    survey.write_edited_chain(likelihood=prior, header=header)
    test = survey.run_tests()["tests"]["a"]
    assert (test["verdict"], test["posterior"]) == ("pass", "chain" if is_in_header else "pipeline")
    assert_p_tilde(test, survey.compute_p_tilde(prior if is_in_header else None))
    assert "(pass) for the chain's" in test["notes"][-1]


def test_a_likelihood_that_the_pipeline_lacks_closes_the_gate(tmp_path):
    survey = TwoExperiments(tmp_path, 1.5)
    header = survey.format_pipeline("first other", "likelihoods = first cmb")
    survey.write_edited_chain(likelihood=GaussianPrior(0.3, 1.0), header=header)
    run = [*COMMAND, "run", "ppd.ini", "-p", "ppd.gate=a"]
    assert "'cmb' is not tested" in survey.execute_command(*run, "--dry-run")[1]
    assert survey.execute_command(*run)[0] == 3
    test = survey.read_results()["tests"]["a"]
    assert (test["verdict"], test["likelihoods"]["untested"]) == ("pass", ["cmb"])
    assert survey.execute_command(*run, "ppd.like_name=first second")[0] == 0


def test_a_refit_does_not_drop_a_prior_that_is_in_the_weights(tmp_path):
    survey = TwoExperiments(tmp_path, PASSING_TENSION)
    survey.write_edited_chain(weights=GaussianPrior(0, 0.4))
    refit = ["ppd_test_a.refit=T", "ppd_test_a.given=first"]
    assert "a refit can't reproduce" in survey.get_refusal(*refit)
    test = survey.run_tests(*refit, "ppd_test_a.posterior=pipeline")["tests"]["a"]
    assert_p_tilde(test, survey.compute_p_tilde())


def test_a_small_smooth_residual_does_not_stop_a_refit(tmp_path):
    survey = TwoExperiments(tmp_path, PASSING_TENSION)
    header = survey.format_pipeline("first other")
    survey.write_edited_chain(likelihood=GaussianPrior(1, 20), header=header)
    test = survey.run_tests("ppd_test_a.refit=T", "ppd_test_a.given=first")["tests"]["a"]
    assert 0.002 < test["likelihood_scatter"] < 0.005 and test["verdict"] == "pass"
    assert_p_tilde(test, survey.compute_p_tilde())


def test_reweighted_samples_require_the_argument_posterior_of_calibrate():
    x = np.random.default_rng(0).standard_normal((6000, 2))
    samples = Samples(np.hstack([x, x]), np.exp(OPPOSING_PRIOR.compute_log_density(x)), x)
    is_first = np.arange(4) < 2
    split = Split(np.diag(np.where(is_first, 1, SECOND_SIGMA**2)), is_first, ~is_first)
    arguments = split, [0, 0, PASSING_TENSION, 0], samples, np.zeros(4)
    options = {
        "priors": [Prior(-30, 30)] * 2,
        "predict": lambda x: np.hstack([x, x]),
        "n_sim": 20_000,
    }
    with pytest.raises(PPDError, match="posterior = chain"):
        calibrate(*arguments, **options)
    assert calibrate(*arguments, **options, posterior="chain").verdict == "fail"
    expected = stats.chi2.sf(PASSING_TENSION**2 / (1 + SECOND_SIGMA**2), 2)
    assert_p_tilde(calibrate(*arguments, **options, posterior="pipeline"), expected)


@pytest.mark.slow
def test_any_edit_gives_the_closed_forms_verdict_or_none(tmp_path_factory):
    check_random_edits(tmp_path_factory, example_count=8)
