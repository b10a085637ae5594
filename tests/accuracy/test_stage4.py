"""A Stage IV survey with 53 parameters, against brute force with the exact theory."""

import numpy as np
import pytest

from reference_surveys import Stage4, assert_p_matches, assert_p_tilde_matches


@pytest.fixture
def stage4(shared, tmp_path):
    return Stage4(shared, tmp_path)


def assert_result_matches(test, expected):
    assert_p_matches(test, expected)
    assert_p_tilde_matches(test, expected)
    assert test["p_tilde_error"] < 0.03
    assert (test["n_points"], test["verdict"], test["flags"]) == (expected["n_points"], "pass", [])


@pytest.mark.parametrize(
    "name", ["full", "clustering_vs_rest", "bao_vs_3x2pt", "shear_vs_2x2", "source5_vs_rest"]
)
def test_the_reference_values(stage4, name):
    entry = stage4.reference["tests"][name]
    assert_result_matches(stage4.run_test(entry), entry)


@pytest.mark.parametrize("name", ["shear_vs_2x2", "clustering_vs_rest"])
def test_the_reference_values_from_a_refit_of_the_joint_chain(stage4, name):
    entry = stage4.reference["tests"][name]
    test = stage4.run_test(entry | {"chain": "chains/3x2pt.txt", "refit": True})
    assert_result_matches(test, entry)


@pytest.mark.parametrize("name", ["shear_vs_2x2", "clustering_vs_rest"])
def test_p_tilde_at_the_threshold(stage4, name):
    expected = stage4.reference["threshold"][name]
    data_file = stage4.data_directory / expected["data_file"]
    test = stage4.run_test(stage4.reference["tests"][name], f"2pt_like.data_file={data_file}")
    assert_p_matches(test, expected)
    assert 0.008 < test["p_tilde"] < 0.0125 and test["p_tilde_error"] < 0.0012
    assert test["verdict"] == "undecided"


@pytest.mark.parametrize(
    ("errors", "p", "p_tilde"), [((0, 0.0159), 6.95e-4, 0.0091), ((-0.0157, 0), 7.28e-4, 0.0095)]
)
def test_p_tilde_of_bao_at_the_threshold(stage4, tmp_path, errors, p, p_tilde):
    # The fractional errors on (D_M, D_H) and the true values are from benchmarks/bao_truth.py.
    arrays = dict(np.load(stage4.data_directory / "survey.npz"))
    arrays["bao_data"] *= 1 + np.tile(errors, 5)
    np.savez(tmp_path / "bao.npz", **arrays)
    entry = stage4.reference["tests"]["bao_vs_3x2pt"]
    test = stage4.run_test(entry, f"bao.data_file={tmp_path}/bao.npz")
    assert_p_matches(test, {"p": p})
    assert 0.8 < test["p_tilde"] / p_tilde < 1.25 and test["p_tilde_error"] < 0.0012


def test_detectable_amplitudes_are_found_although_they_shift_the_posterior_far(stage4):
    test = stage4.run_test(stage4.reference["tests"]["full"], "ppd.sensitivity=T", "ppd.n_sim=5000")
    amplitudes = [entry["value"] for entry in test["sensitivity"]["amplitudes"].values()]
    print(amplitudes)
    assert len(amplitudes) == 3 and all(0.05 < amplitude < 1 for amplitude in amplitudes)


@pytest.mark.parametrize("name", ["shear_vs_2x2", "source5_vs_rest"])
def test_the_suggested_max_samples_is_sufficient(stage4, name):
    entry = stage4.reference["tests"][name]
    suggested = stage4.run_test(entry, "ppd.max_samples=600", "ppd.n_sim=5000")["calls_needed"]
    assert_result_matches(stage4.run_test(entry, f"ppd.max_samples={suggested}"), entry)


def test_too_few_calls_give_no_verdict_and_a_suggested_max_samples(stage4):
    entry = stage4.reference["tests"]["shear_vs_2x2"]
    test = stage4.run_test(entry, "ppd.max_samples=400", "ppd.n_sim=5000")
    assert (test["verdict"], test["flags"]) == ("undecided", [])
    assert f"max_samples = {test['calls_needed']} " in test["notes"][-1]
    assert test["calls_needed"] <= 4000
