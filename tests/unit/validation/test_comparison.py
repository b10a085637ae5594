"""The residual of a chain's stored ln L, when a known term has been added to it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from cosmosis_ppd import PPDError
from cosmosis_ppd.stats.settings import AccuracySettings
from fitted_chains import add_theory_columns, validate_saved_chain, write_fitted_chain
from sampler_outputs import ALL_POINTS
from survey import Survey


@pytest.fixture
def survey(tmp_path):
    return Survey(tmp_path)


def replace_settings(comparison, **settings):
    """Return the same comparison for a test with other `AccuracySettings`."""
    return replace(comparison, test=replace(comparison.test, settings=AccuracySettings(**settings)))


def test_exact_match_tolerance_allows_rounding_and_no_larger_offset_or_scatter(survey):
    def compute_rounding(x, _):
        return 0.01 * (-1) ** np.arange(len(x))

    options = "data_sets = all"
    write_fitted_chain(survey, ALL_POINTS, options, extra_term=compute_rounding, saves_theory=True)
    _, comparison = validate_saved_chain(survey)
    assert comparison.residual_std == pytest.approx(0.01) and comparison.is_exact
    assert not replace_settings(comparison, exact_match_tolerance=0).is_exact
    for residual, mismatch in ((comparison.residual + 0.1, 1), (10 * comparison.residual, 2)):
        inexact = replace(comparison, residual=residual)
        assert inexact.mismatch == mismatch
        assert replace_settings(inexact, exact_match_tolerance=np.inf).is_exact


def test_residual_tolerance_ignores_rounding_and_not_a_weak_term(survey):
    write_fitted_chain(survey, ALL_POINTS, saves_theory=True)
    _, exact = validate_saved_chain(survey)
    signs = (-1) ** np.arange(400)
    rounded, perturbed = (replace(exact, residual=std * signs) for std in (1e-4, 1e-2))
    assert perturbed.has_residual and not rounded.has_residual
    assert replace_settings(rounded, residual_tolerance=0).has_residual
    assert not replace_settings(perturbed, residual_tolerance=np.inf).has_residual


def test_a_linear_residual_is_distinguished_from_a_gaussian_likelihood(survey):
    write_fitted_chain(survey, ALL_POINTS, saves_theory=True)
    test, exact = validate_saved_chain(survey)
    z = stats.zscore(test.chain.parameters[exact.samples.rows, 0])
    linear, quadratic = (replace(exact, residual=residual) for residual in (z, -(z**2) / 2))
    assert linear.is_linear() and not quadratic.is_linear()
    # The traces of the Hessians are 0 and −1. With 400 samples, each has an error of about 0.2.
    assert linear.compute_curvature() == pytest.approx(0, abs=0.5)
    assert quadratic.compute_curvature() == pytest.approx(1, abs=0.5)


def test_a_chain_that_stored_no_likelihood_is_refused(survey):
    columns = survey.make_columns(survey.sample_posterior(ALL_POINTS, 400), ALL_POINTS)
    columns = add_theory_columns(survey, dict(list(columns.items())[:4]), ALL_POINTS)
    survey.write_chain("c.txt", columns | {"weight": np.ones(400)})
    with pytest.raises(PPDError, match="no like or post column"):
        validate_saved_chain(survey)
