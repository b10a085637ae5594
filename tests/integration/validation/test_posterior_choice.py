"""External likelihoods in a chain, which act as part of its prior."""

import numpy as np
import pytest

from fitted_chains import assert_fitted_to, make_single_test_survey, write_fitted_chain
from sampler_outputs import ALL_POINTS
from survey import SHEAR, TWO_BY_TWO
from true_ranks import rank_observed_p


def add_external_measurement(survey, centre, width):
    """Add a Gaussian measurement of x0 to the survey's posteriors, and return its ln L."""
    compute_original, precision = survey.compute_posterior, np.diag([width**-2, 0, 0, 0])

    def compute_posterior(data, given):
        mean, covariance = compute_original(data, given)
        combined = np.linalg.inv(np.linalg.inv(covariance) + precision)
        return (mean @ np.linalg.inv(covariance) + centre * precision[0]) @ combined, combined

    survey.compute_posterior = compute_posterior
    return lambda x, _: -(((x[:, 0] - centre) / width) ** 2) / 2


def test_a_likelihood_that_the_pipeline_lacks_is_a_prior_but_stops_a_refit(tmp_path):
    survey = make_single_test_survey(tmp_path)
    header = "[pipeline]\nmodules = 2pt_like ladder\n[ladder]\nfile = ladder.py"
    write_fitted_chain(
        survey, ALL_POINTS, header, extra_term=add_external_measurement(survey, 0.2, 0.1)
    )
    assert "would drop" in survey.get_refusal("ppd.scan=T") and survey.count_calls() < 120
    assert "acts as part of the prior" in assert_fitted_to(survey, ALL_POINTS)["notes"][0]


def test_even_a_weak_likelihood_gives_a_refit_two_posteriors(tmp_path):
    survey = make_single_test_survey(tmp_path)
    mean, covariance = survey.compute_posterior(survey.data, ALL_POINTS)
    write_fitted_chain(
        survey,
        ALL_POINTS,
        extra_term=add_external_measurement(survey, mean[0], 10 * np.sqrt(covariance[0, 0])),
    )
    assert assert_fitted_to(survey, ALL_POINTS)["likelihood_scatter"] < 0.01
    test = survey.run_tests("ppd_test_a.refit=T", "ppd_test_a.given=xip")["tests"]["a"]
    assert "(pass) for the chain's" in test["notes"][0]


def test_another_theory_code_can_be_refitted_if_the_chain_shows_no_other_likelihood(tmp_path):
    survey = make_single_test_survey(tmp_path)
    listed = "[pipeline]\nlikelihoods = 2pt"
    write_fitted_chain(
        survey, ALL_POINTS, listed, extra_term=lambda x, _: 0.3 * survey.rng.standard_normal(len(x))
    )
    test = survey.run_tests("ppd_test_a.refit=T", f"ppd_test_a.given={SHEAR}")["tests"]["a"]
    shear = survey.select_points(SHEAR)
    brute_force_p = survey.compute_brute_force_p(survey.data, shear, shear, 50_000)[0]
    assert test["p"] == pytest.approx(brute_force_p, abs=0.01)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_an_external_likelihood_acts_as_part_of_the_prior(survey, in_pipeline):
    given, centre, width = survey.select_points(TWO_BY_TWO), np.array([0.3, -0.2, 0.1, 0.0]), 0.1
    compute_original = survey.compute_posterior

    def compute_posterior(data, given):
        mean, covariance = compute_original(data, given)
        combined = np.linalg.inv(np.linalg.inv(covariance) + np.eye(4) / width**2)
        return (mean @ np.linalg.inv(covariance) + centre / width**2) @ combined, combined

    survey.compute_posterior = compute_posterior
    x = survey.sample_posterior(given, 1500)
    columns = survey.make_columns(x, given)
    other = -np.sum((x - centre) ** 2, axis=1) / width**2 / 2
    columns |= {
        "like": columns["like"] + other,
        "post": columns["post"] + other,
        "weight": np.ones(1500),
    }
    both = "[pipeline]\nmodules = 2pt_like planck\n[planck]\nfile = planck.py"
    survey.write_chain("2x2.txt", columns, f"data_sets = {TWO_BY_TWO}\n{both}")
    survey.write_file(
        "planck.py",
        "def setup(options): return 0\ndef execute(block, config):\n"
        f"    offsets = [block['model', f'x{{k}}'] - c for k, c in enumerate({centre.tolist()})]\n"
        f"    block['likelihoods', 'planck_like'] = -sum(d * d for d in offsets) / {width}**2 / 2\n"
        "    return 0\n",
    )
    survey.write_config("[ppd_test_a]\nchain = 2x2.txt\nreplicate = rest\n" + both * in_pipeline)
    results = survey.run_tests("ppd.n_sim=20000")
    test = results["tests"]["a"]
    fiducial = np.array(list(results["fiducial"]["parameters"].values()))
    data = np.vstack([survey.data, survey.simulate_data(survey.compute_theory(fiducial), 4000)])
    p = survey.compute_brute_force_p(data, given, ~given, 4000)
    assert test["method"] == "surrogate"
    assert test["p_tilde"] == pytest.approx(rank_observed_p(p), abs=0.025)
