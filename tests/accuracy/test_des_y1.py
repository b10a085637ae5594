"""Real DES Year 1 data, against brute force with the exact theory."""

import numpy as np
import pytest

from reference_surveys import (
    DIAGNOSIS_OPTIONS,
    QUICK_OPTIONS,
    DesYear1,
    assert_p_tilde_matches,
    print_result,
)


@pytest.fixture
def des_y1(shared, tmp_path):
    return DesYear1(shared, tmp_path)


def test_table_1(des_y1):
    results, reference = des_y1.run_tests("ppd.report=F", "ppd.sensitivity=F"), des_y1.reference
    assert results["tests"].keys() == reference["table_1"].keys()
    des_y1.assert_matches_table_1(results)
    for name, expected in reference["table_1"].items():
        tolerance = 0.008 + 0.06 * expected["delta_ppd"]
        assert abs(results["tests"][name]["delta_ppd"] - expected["delta_ppd"]) < tolerance, name
    assert results["diagnosis_global_p"] > 0.05
    full = results["tests"]["full"]
    # DES published 497, and the data constrain about a dozen of its 26 parameters.
    assert 497 < full["chi2"] < 501 and 440 < full["dof"] < 448
    assert full["lowest_pair"] == "xim_2_4"
    # The reference's 26% is estimated from 68 simulations, which gives it an error of 0.03.
    assert full["global_p"] == pytest.approx(0.26, abs=2.5 * 0.03)
    assert full["dropped"]["p"] == pytest.approx(reference["full_without_xim_2_4"]["p"], abs=0.01)
    assert abs(full["dropped"]["shifts"]["cosmological_parameters--s_8"]["sigma"]) < 0.2
    assert results["tests"]["shear"]["pipeline_calls"] <= 400 and results["pipeline_calls"] <= 5500
    assert des_y1.run_tests(*QUICK_OPTIONS, "ppd.seed=2", "ppd.n_sim=1000")["pipeline_calls"] < 60


def test_table_1_from_refits_of_one_chain(des_y1):
    defaults = "[DEFAULT]\nPPD_CHAIN = ${DES_Y1}/chains/3x2pt.txt\nPPD_SOURCE_BINS = 1 2 3 4\n"
    config = "%include ${PPD}/ini/table1_one_chain.ini\n" + defaults
    results = des_y1.run_tests(*QUICK_OPTIONS, config=config)
    des_y1.assert_matches_table_1(results)
    print(results["pipeline_calls"], "calls")
    assert results["pipeline_calls"] <= 12_000


@pytest.mark.parametrize("name", ["gammat_vs_rest", "wtheta_vs_rest"])
def test_p_tilde_at_the_threshold(des_y1, name):
    des_y1.assert_threshold_p_tilde(name)


@pytest.mark.parametrize(
    "key", ["full", "shear_vs_2x2", "wtheta_vs_rest", "threshold/wtheta_vs_rest"]
)
def test_p_tilde_with_resampled_priors(des_y1, key):
    name = key.removeprefix("threshold/")
    overrides = ["ppd.resample_priors=T", f"ppd.tests={name}"]
    if name != key:
        overrides.append(des_y1.make_threshold_override(name))
    test = des_y1.run_tests(*QUICK_OPTIONS, *overrides)["tests"][name]
    print_result(key, test)
    assert test["resample_priors"]
    assert_p_tilde_matches(test, des_y1.reference["resampled_priors"][key])


def test_a_low_lens_bin_is_diagnosed_although_the_test_passes(des_y1):
    data_override = des_y1.write_gammat_excess("BIN1", 2, -0.25, "des_y1_2pt.fits")
    test = des_y1.run_tests(*DIAGNOSIS_OPTIONS, data_override)["tests"]["gammat_vs_rest"]
    best = test["diagnosis"][0]
    assert (test["verdict"], best["shape"], best["points"]) == ("pass", "amplitude", "gammat(2,*)")
    assert best["size"] == pytest.approx(-0.23, abs=0.02) and best["global_p"] < 0.01
    assert best["size_error"] == pytest.approx(0.05, abs=0.006)


def test_an_injected_amplitude_is_diagnosed_in_every_bin(des_y1):
    def run_diagnosis(*overrides):
        results = des_y1.run_tests(*DIAGNOSIS_OPTIONS, *overrides)
        return results["tests"]["gammat_vs_rest"]["diagnosis"]

    baseline = run_diagnosis()
    assert baseline[0]["global_p"] > 0.05
    amplitudes = {entry["points"]: entry for entry in baseline if entry["shape"] == "amplitude"}
    lens_bins = [("BIN1", i, f"gammat({i},*)") for i in range(1, 6)]
    source_bins = [("BIN2", j, f"gammat(*,{j})") for j in range(1, 5)]
    for column, bin_number, points in lens_bins + source_bins:
        amplitude, error = amplitudes[points]["size"], amplitudes[points]["size_error"]
        expected = np.sign(amplitude) * 4.5 * error
        excess = expected - amplitude
        diagnosis = run_diagnosis(
            des_y1.write_gammat_excess(column, bin_number, excess, "noiseless_2pt.fits")
        )
        # With the real noise of a bin, an offset can fit as well as the injected amplitude.
        degenerate = {entry["shape"]: entry for entry in diagnosis if entry["as_good"]}
        print(points, f"{expected:.2f}", degenerate)
        assert diagnosis[0]["points"] == degenerate["amplitude"]["points"] == points
        assert diagnosis[0]["global_p"] < 0.01
        assert abs(degenerate["amplitude"]["size"] - expected) < error


def test_the_importance_method_with_a_noiseless_calibration_chain(des_y1):
    chain = des_y1.data_directory / "chains/noiseless_3x2pt.txt"
    overrides = ["ppd.tests=full", "ppd.method=importance", "ppd.n_sim=5000"]
    overrides.append(f"ppd_test_full.calibration_chain={chain}")
    results = des_y1.run_tests(*QUICK_OPTIONS, *overrides)
    assert results["tests"]["full"]["p_tilde"] == pytest.approx(0.065, abs=0.02)
