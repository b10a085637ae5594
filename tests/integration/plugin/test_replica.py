"""The module `ppd_replica`, in real CosmoSIS runs."""

import numpy as np
import pytest
from scipy import stats

from jobs import append_config
from plugin_modules import MODULE_SECTIONS, read_block_values, run_sampler
from survey import TWO_BY_TWO, compute_chi2

SHEAR_GIVEN_2X2PT = [
    "pipeline.modules=2pt_like both replica",
    f"2pt_like.data_sets={TWO_BY_TWO}",
    "replica.like_name=both",
    f"replica.given={TWO_BY_TWO}",
    "replica.replicate=rest",
    "pipeline.extra_output=ppd/tail ppd/chi2_data ppd/chi2_replica ppd/replica#24",
]


@pytest.fixture(autouse=True)
def add_module_sections(survey):
    append_config(survey, MODULE_SECTIONS)


@pytest.mark.slow
def test_replicas_in_a_polychord_run_match_brute_force(survey):
    status, output = run_sampler(
        survey, "polychord", *SHEAR_GIVEN_2X2PT, "pipeline.likelihoods=2pt"
    )
    assert status == 0, output
    table, given = np.loadtxt(survey.directory / "live.txt"), survey.select_points(TWO_BY_TWO)
    theory = survey.compute_theory(table[:, :4])[:, ~given]
    tail, chi2_data, chi2_replica = table[:, 4:7].T
    covariance = survey.select_covariance(~given)
    assert chi2_data == pytest.approx(compute_chi2(survey.data[~given] - theory, covariance))
    assert chi2_replica == pytest.approx(compute_chi2(table[:, 7:31] - theory, covariance))
    expected = survey.compute_brute_force_p(survey.data, given, ~given, 50_000)[0]
    assert np.average(tail, weights=table[:, -1]) == pytest.approx(expected, abs=0.05)
    # CosmoSIS copies the citation in module.yaml to the chain's header.
    assert "Doux" in (survey.directory / "live.txt").read_text()


def test_replicas_match_the_tail_and_depend_only_on_the_sample_and_seed(survey):
    def compute_outputs(*overrides):
        overrides = *SHEAR_GIVEN_2X2PT, "pipeline.likelihoods=2pt", *overrides
        assert run_sampler(survey, "list", *overrides)[0] == 0
        return np.loadtxt(survey.directory / "live.txt")[:, -29:-2]

    outputs = compute_outputs()
    tail, chi2_data, chi2_replica = outputs[:, :3].T
    assert np.mean(chi2_replica > chi2_data) == pytest.approx(tail.mean(), abs=0.035)
    assert not np.any(compute_outputs("replica.seed=2")[:, 3:] == outputs[:, 3:])
    # Keep the header and the last 20 of the 1,500 samples, in reverse order.
    lines = (survey.directory / "2x2.txt").read_text().splitlines(keepends=True)
    survey.write_file("2x2.txt", "".join(lines[:-1500] + lines[:-21:-1]))
    np.testing.assert_array_equal(compute_outputs(), outputs[:-21:-1])


def test_goodness_of_fit_is_the_default(survey):
    assert run_sampler(survey, "test", "pipeline.modules=2pt_like replica")[0] == 0
    chi2 = compute_chi2(survey.data - survey.offset, survey.covariance)
    assert read_block_values(survey)["tail"] == pytest.approx(stats.chi2.sf(chi2, 48))


@pytest.mark.parametrize("sampler", ["polychord", "test"])
@pytest.mark.parametrize("overrides", [[], ["pipeline.likelihoods=2pt both"]])
def test_a_second_likelihood_in_the_posterior_is_refused(survey, sampler, overrides):
    status, output = run_sampler(survey, sampler, *SHEAR_GIVEN_2X2PT, *overrides)
    assert status != 0 and "'likelihoods = 2pt'" in output and "Traceback" not in output


def test_a_consistency_test_of_points_that_the_sampler_fits_is_refused(survey):
    overrides = ["pipeline.modules=2pt_like replica", "replica.given=xip", "replica.replicate=rest"]
    status, output = run_sampler(survey, "polychord", *overrides)
    assert status != 0 and "for the given points alone" in output
