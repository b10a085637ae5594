"""Real DES Year 1 data, against brute force. The slower cases are in tests/accuracy."""

import pytest

from reference_surveys import QUICK_OPTIONS, DesYear1


@pytest.fixture
def des_y1(shared, tmp_path):
    return DesYear1(shared, tmp_path)


def test_a_single_test_matches_the_reference_with_few_calls(des_y1):
    results = des_y1.run_tests(*QUICK_OPTIONS, "ppd.tests=shear")
    des_y1.assert_matches_table_1(results)
    assert results["pipeline_calls"] <= 400


def test_the_public_shear_chain_from_another_theory_code(des_y1, shared):
    config = f"[ppd_test_des]\nchain = {shared}/public_chains/des_y1_shear_multinest_v1.txt\n"
    test = des_y1.run_tests(*QUICK_OPTIONS, config=config)["tests"]["des"]
    assert test["p"] == pytest.approx(0.374, abs=0.005)
    assert test["likelihood_scatter"] == pytest.approx(0.8, abs=0.15)
