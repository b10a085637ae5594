"""Whole runs through the command and through CosmoSIS, with one likelihood and with two."""

from dataclasses import asdict

import h5py
import numpy as np
import pytest

from cosmosis_ppd.stats.learning.requests import count_validation_calls
from cosmosis_ppd.stats.settings import AccuracySettings
from joint import TWO_POINT, JointSurvey
from survey import COMMAND, COSMOSIS, SHEAR, TWO_BY_TWO, get_p_values

ALL_DATA_SETS = f"{SHEAR} {TWO_BY_TWO}"
BOTH = f"{TWO_POINT} bao"
SAMPLER_OPTIONS = [
    "runtime.sampler=ppd",
    "runtime.import_samplers={}/modules/ppd_sampler/ppd_sampler.py",
]


def test_a_run_matches_brute_force(survey):
    results = survey.run_tests("ppd_test_split.subsets=small: all[:50]", "ppd.save_replicas=T")
    for name, given, replicated in (
        ("full", ALL_DATA_SETS, ALL_DATA_SETS),
        ("split", TWO_BY_TWO, SHEAR),
    ):
        test = results["tests"][name]
        masks = survey.select_points(given), survey.select_points(replicated)
        assert test["p"] == pytest.approx(
            survey.compute_brute_force_p(survey.data, *masks, 100_000)[0], abs=0.006
        )
        assert (test["n_points"], test["verdict"], test["chain_ess"]) == (
            masks[1].sum(),
            "pass",
            pytest.approx(1500),
        )
    split = results["tests"]["split"]
    assert (split["kind"], results["tests"]["full"]["kind"]) == ("consistency", "goodness_of_fit")
    point_counts = [split["subsets"][name]["n_points"] for name in ("xim", "xim_1_2", "small")]
    assert point_counts == [12, 4, 12]
    assert (
        sum(test["pipeline_calls"] for test in results["tests"].values())
        == survey.count_calls()
        < 2010
    )
    assert results["seed"] == 1 and "cosmosis" in results["versions"]
    assert results["accuracy_settings"] == asdict(AccuracySettings())
    with h5py.File(survey.directory / "out/replicas/split.h5") as file:
        noise_std = (file["replicas"][:] - file["theory"][:]).std(axis=0) / survey.sigma[:24]
    assert np.all((noise_std > 0.8) & (noise_std < 1.1))


def test_the_cosmosis_sampler_gives_the_same_results_and_preserves_the_input_chain(survey):
    chain = (survey.directory / "all.txt").read_bytes()
    survey.write_file(
        "pipeline.ini",
        survey.format_params() + "[runtime]\nsampler = polychord\n[output]\nfilename = all.txt\n",
    )
    expected = get_p_values(survey.run_tests())
    _, resource_directory = survey.execute_command(*COMMAND, "path")
    options = [option.format(resource_directory.strip()) for option in SAMPLER_OPTIONS]
    assert (
        survey.execute_command(*COSMOSIS, "ppd.ini", "-p", *options, "ppd.output_dir=plain")[0] == 0
    )
    assert get_p_values(survey.read_results("plain")) == expected
    assert "would overwrite the input chain" in survey.get_refusal("runtime.sampler=ppd emcee")
    assert (survey.directory / "all.txt").read_bytes() == chain


def test_the_gate_sets_the_exit_status(survey):
    survey.data[:12] += 3 * survey.sigma[:12] * (-1) ** np.arange(12)
    survey.write_data()
    survey.write_exact_chain("short.txt", TWO_BY_TWO, count=20)
    survey.write_config(
        "[ppd_test_good]\nchain = 2x2.txt\n[ppd_test_bad]\nchain = 2x2.txt\nreplicate = rest\n"
        "[ppd_test_short]\nchain = short.txt"
    )
    tests = survey.run_tests("ppd.gate=good")["tests"]
    assert [test["verdict"] for test in tests.values()] == ["pass", "fail", "undecided"]
    assert tests["short"]["p_tilde"] is None and "longer chain" in tests["short"]["notes"][0]
    for name in ("bad", "short"):
        assert (
            survey.execute_command(*COMMAND, "run", "ppd.ini", "-p", f"ppd.gate=good {name}")[0]
            == 3
        )


def test_the_points_option_restricts_the_tests_and_a_report_is_still_written(survey):
    results = survey.run_tests("ppd.points=all except xim(1,1)", "ppd.tests=split", "ppd.report=T")
    assert results["tests"]["split"]["n_points"] == 20
    assert "xim_1_1" not in results["tests"]["split"]["subsets"]
    assert (
        survey.run_tests("ppd.points=2x2.txt", "ppd.tests=full")["tests"]["full"]["n_points"] == 24
    )


def test_a_second_pipeline_can_have_a_module_of_the_same_name(survey):
    # The reference runs alone, since a test shares no training samples with another pipeline.
    expected = get_p_values(survey.run_tests("ppd.tests=split"))
    other = survey.directory / "other"
    other.mkdir()
    code = (survey.directory / "linear_like.py").read_text()
    (other / "linear_like.py").write_text(code.replace('f"x{k}"', 'f"y{k}"'))
    for name in ("values.ini", "priors.ini", "2x2.txt"):
        text = (survey.directory / name).read_text()
        for k in range(4):
            text = text.replace(f"x{k} =", f"y{k} =").replace(f"--x{k}", f"--y{k}")
        (other / name).write_text(text)
    params = survey.format_params().replace("= linear_like", "= other/linear_like")
    survey.write_file(
        "other.ini",
        params.replace("= values", "= other/values").replace("= priors", "= other/priors"),
    )
    assert "samples model--y0" in survey.get_refusal("ppd_test_split.chain=other/2x2.txt")
    options = "ppd_test_split.chain=other/2x2.txt", "ppd_test_split.pipeline=other.ini"
    actual = get_p_values(survey.run_tests(*options))
    assert actual["split"] == pytest.approx(expected["split"], abs=0.01)


def get_likelihood_roles(test):
    """Return the names of a test's given, replicated and untested likelihoods, as three texts."""
    return [" ".join(test["likelihoods"][role]) for role in ("given", "replicated", "as_prior")]


@pytest.mark.slow
def test_joint_and_cross_tests_match_brute_force(tmp_path):
    survey = JointSurvey(tmp_path)
    for name, sets in (("joint", BOTH), ("2pt", TWO_POINT), ("bao", "bao"), ("xip", "xip bao")):
        survey.write_exact_chain(f"{name}.txt", sets)
    survey.write_config(
        "save_replicas = T\n[ppd_test_joint]\nchain = joint.txt\n"
        "[ppd_test_alone]\nchain = 2pt.txt\n"
        "[ppd_test_bao]\nchain = 2pt.txt\nreplicate = bao\n"
        "[ppd_test_2pt]\nchain = bao.txt\nreplicate = 2pt\n"
        "[ppd_test_xim]\nchain = xip.txt\nreplicate = 2pt.xim\n"
        "[ppd_test_refit]\nchain = joint.txt\nrefit = T\ngiven = 2pt\nreplicate = bao\n"
    )
    results = survey.run_tests()
    tests, fiducial = results["tests"], results["fiducial"]
    assert fiducial["chain"] == "joint.txt"
    for name, given, replicated, expected in (
        ("joint", BOTH, BOTH, ["2pt bao", "2pt bao", ""]),
        ("alone", TWO_POINT, TWO_POINT, ["2pt", "2pt", ""]),
        ("bao", TWO_POINT, "bao", ["2pt", "bao", ""]),
        ("2pt", "bao", TWO_POINT, ["bao", "2pt", ""]),
        ("xim", "xip bao", "xim", ["2pt bao", "2pt", ""]),
        ("refit", TWO_POINT, "bao", ["2pt", "bao", ""]),
    ):
        assert (get_likelihood_roles(tests[name]), tests[name]["notes"]) == (expected, []), name
        survey.assert_matches_brute_force(tests[name], fiducial, given, replicated)
    survey.assert_matches_brute_force(tests["joint"]["subsets"]["bao"], fiducial, BOTH, "bao")
    survey.assert_matches_brute_force(tests["joint"]["subsets"]["2pt"], fiducial, BOTH, TWO_POINT)
    assert tests["bao"]["pipeline_calls"] <= count_validation_calls(AccuracySettings())
    with h5py.File(survey.directory / "out/replicas/joint.h5") as file:
        assert file["likelihood"].asstr()[-7:].tolist() == ["2pt"] + ["bao"] * 6


@pytest.mark.slow
def test_a_scan_ranks_the_discrepant_likelihood_first(tmp_path):
    survey = JointSurvey(tmp_path, bao_shift=0.3)
    survey.write_exact_chain("joint.txt")
    survey.write_config("scan = T\nn_sim = 1000\n[ppd_test_joint]\nchain = joint.txt")
    results = survey.run_tests()
    assert results["scan"]["ranking"][0]["test"] == "scan_bao"
    assert get_likelihood_roles(results["tests"]["scan_2pt"]) == ["bao", "2pt", ""]
    assert get_likelihood_roles(results["tests"]["scan_xim"]) == ["2pt bao", "2pt", ""]
    parts = results["tests"]["joint"]["subsets"]
    assert (parts["bao"]["verdict"], parts["2pt"]["verdict"]) == ("fail", "pass")


def test_a_likelihood_that_like_name_excludes_is_reported_as_untested(tmp_path):
    survey = JointSurvey(tmp_path)
    survey.write_exact_chain("joint.txt")
    survey.write_config("like_name = 2pt\n[ppd_test_a]\nchain = joint.txt")
    test = survey.run_tests("ppd.report=T")["tests"]["a"]
    assert get_likelihood_roles(test) == ["2pt", "2pt", "bao"] and test["n_points"] == 48
    true_p = survey.compute_brute_force_p(
        survey.data, survey.select_points(BOTH), survey.select_points(TWO_POINT), 100_000
    )
    assert test["p"] == pytest.approx(true_p[0], abs=0.01)
    for text in (survey.output, (survey.directory / "out/report.html").read_text()):
        assert "bao" in text and "is not tested" in text


def test_cached_theory_of_one_likelihood_is_reused_by_tests_that_need_no_other(tmp_path):
    survey = JointSurvey(tmp_path)
    survey.write_exact_chain("2pt.txt", TWO_POINT, count=300)
    survey.write_config("[ppd_test_a]\nchain = 2pt.txt")
    before, after = survey.run_tests("ppd.like_name=2pt"), survey.run_tests()
    assert before["pipeline_calls"] >= 250 and after["pipeline_calls"] < 27
    assert after["tests"]["a"]["p"] == before["tests"]["a"]["p"]
    other = survey.run_tests("ppd_test_a.replicate=bao")
    survey.assert_matches_brute_force(other["tests"]["a"], other["fiducial"], TWO_POINT, "bao")


def test_a_pipeline_needs_no_two_point_likelihood(tmp_path):
    survey = JointSurvey(tmp_path)
    survey.write_exact_chain("bao.txt", "bao")
    survey.modules = "bao"
    survey.write_file("pipeline.ini", survey.format_params())
    survey.write_config("[ppd_test_a]\nchain = bao.txt\nsubsets = near: index[0:3]")
    results = survey.run_tests("ppd.report=T")
    survey.assert_matches_brute_force(results["tests"]["a"], results["fiducial"], "bao", "bao")
    assert results["tests"]["a"]["subsets"]["near"]["n_points"] == 3


@pytest.mark.parametrize(
    ("options", "section"),
    [
        ("output_section = cut\nkeys = theory data covariance inv_covariance", ""),
        (
            "output_section = mine\nkeys = model seen noise\nchi2 = hidden",
            "[ppd_likelihood_BAO]\ntheory = mine/model\ndata = Mine/seen\ncovariance = mine/noise",
        ),
    ],
    ids=["as_kcap_does", "named"],
)
def test_vectors_outside_data_vector_are_read(tmp_path, options, section):
    survey = JointSurvey(tmp_path)
    survey.bao_options = options
    survey.write_file("pipeline.ini", survey.format_params())
    survey.write_exact_chain("joint.txt")
    survey.write_config(f"[ppd_test_a]\nchain = joint.txt\n{section}")
    results = survey.run_tests()
    survey.assert_matches_brute_force(
        results["tests"]["a"]["subsets"]["bao"], results["fiducial"], BOTH, "bao"
    )
    if section:
        assert "mine/nose" in survey.get_refusal("ppd_likelihood_BAO.covariance=mine/nose")
