"""A refit of a discontinuous theory. tests/accuracy has one with larger jumps."""

from hyperrank_model import assert_refit_matches_brute_force


def test_refit_of_a_discontinuous_theory_matches_brute_force():
    assert_refit_matches_brute_force(nugget_chi2=1)
