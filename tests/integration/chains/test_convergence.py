"""Burn-in and effective sample sizes of long chains, some from CosmoSIS's own Markov samplers."""

import pytest

from sampler_outputs import ALL_POINTS, read_survey_chain, write_ar1_chain
from survey import COSMOSIS, Survey


@pytest.fixture
def survey(tmp_path):
    return Survey(tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        "runtime.sampler=emcee emcee.walkers=16 emcee.samples=700 emcee.nsteps=100 "
        "emcee.random_start=T",
        "runtime.sampler=metropolis metropolis.samples=14000 metropolis.nsteps=500 "
        "metropolis.tuning_frequency=500 metropolis.tuning_end=3000 metropolis.tuning_grace=500 "
        "metropolis.covmat_scale=0.005",
    ],
    ids=["emcee", "metropolis"],
)
@pytest.mark.slow
def test_burn_in_is_removed_from_real_markov_chains(survey, options):
    survey.write_file("values.ini", survey.values.replace(" 0.0 ", " 6.0 "))
    survey.write_file(
        "seed.py",
        "import runpy, numpy\nnumpy.random.seed(0)\n"
        "runpy.run_module('cosmosis.main', run_name='__main__')",
    )
    overrides = [*options.split(), "output.filename=mcmc.txt", "runtime.verbosity=muted"]
    assert survey.execute_command(COSMOSIS[0], "seed.py", "pipeline.ini", "-p", *overrides)[0] == 0
    survey.write_config("[ppd_test_fit]\nchain = mcmc.txt")
    test = survey.run_tests()["tests"]["fit"]
    assert test["independent_samples"] < test["chain_ess"] / 8
    brute_force_p = survey.compute_brute_force_p(survey.data, ALL_POINTS, ALL_POINTS, 50_000)[0]
    assert test["p"] == pytest.approx(brute_force_p, abs=0.01)
    chain = read_survey_chain(survey, "mcmc.txt")
    # In four dimensions, the mean ln posterior of a Gaussian is 2 below its peak.
    assert chain.weights @ chain.log_posterior == pytest.approx(
        chain.log_posterior.max() - 2, abs=0.35
    )


def test_a_short_chain_of_independent_samples_keeps_its_full_ess(survey):
    survey.write_exact_chain("chain.txt", count=80)
    survey.write_config("[ppd_test_a]\nchain = chain.txt")
    test = survey.run_tests()["tests"]["a"]
    assert test["independent_samples"] == pytest.approx(80) and test["verdict"] == "pass"


@pytest.mark.parametrize(
    ("walker_count", "correlation"), [(1, 0.9), (12, 0.98), (50, 0.8), (1, 0.0)]
)
def test_importance_output_has_the_burn_in_and_ess_of_its_input(survey, walker_count, correlation):
    columns = write_ar1_chain(
        survey, "first.txt", correlation, 24_000 // walker_count, walker_count
    )
    table = [*list(columns.items())[:4], ("old_post", columns["post"])]
    table += [("log_weight", 0 * columns["post"]), ("post", columns["post"])]
    survey.write_chain("second.txt", table, sampler="importance")
    first, second = (read_survey_chain(survey, name) for name in ("first.txt", "second.txt"))
    assert (second.autocorrelation_ess, second.burn_in_count, second.convergence_failure) == (
        first.autocorrelation_ess,
        first.burn_in_count,
        "",
    )
    # An AR(1) series has the autocorrelation time (1 + ρ)/(1 − ρ).
    expected = (24_000 - first.burn_in_count) * (1 - correlation) / (1 + correlation)
    assert 0.6 * expected < second.autocorrelation_ess < 1.2 * expected
