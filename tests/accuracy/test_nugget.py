"""A refit of a theory whose jumps have a χ² of 5, against its exact posterior."""

from hyperrank_model import assert_refit_matches_brute_force


def test_refit_of_a_discontinuous_theory_matches_brute_force():
    assert_refit_matches_brute_force(nugget_chi2=5)
