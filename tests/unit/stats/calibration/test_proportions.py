"""Fractions of the simulations, against hand-computed errors and limits."""

import pytest

from cosmosis_ppd.stats.calibration.proportions import estimate_proportion


def test_binomial_error_adds_to_the_other_terms_in_quadrature():
    estimate = estimate_proportion(0.2, {"sampler": 0.003}, 10_000)
    assert (estimate.value, estimate.error) == pytest.approx((0.2, 0.005))
    assert not estimate.is_upper_limit


@pytest.mark.parametrize(("errors", "expected"), [({}, 0.003), ({"sampler": 0.01}, 0.02)])
def test_count_of_zero_gives_an_upper_limit_that_covers_the_errors(errors, expected):
    estimate = estimate_proportion(0, errors, 1000)
    assert estimate.is_upper_limit and estimate.value == pytest.approx(expected)
