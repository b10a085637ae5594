"""The distinction between a nugget and the error of a smooth fit."""

import numpy as np
import pytest

from cosmosis_ppd.stats.settings import AccuracySettings
from cosmosis_ppd.stats.surrogate.nugget import estimate_nugget_factor


@pytest.mark.parametrize("parameter_count", [3, 50])
def test_residuals_are_a_nugget_only_if_they_have_no_trend(parameter_count):
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((100, parameter_count)), rng.standard_normal((100, 6))
    factor = estimate_nugget_factor(noise, noise, noise, x, AccuracySettings())
    assert np.trace(factor @ factor.T) == pytest.approx(6, rel=0.15)
    trend = x[:, :3] @ rng.standard_normal((3, 6)) + 0.3 * noise
    assert not estimate_nugget_factor(trend, trend, trend, x, AccuracySettings()).size


@pytest.mark.parametrize(
    ("scales", "neutralised"),
    [
        ((0.3, 1, 1), {"min_nugget_training_ratio": 0}),
        ((1, 1, 1.5), {"max_nugget_half_sample_ratio": np.inf}),
        ((3, 3, 3), {"max_nugget_chi2": np.inf}),
    ],
)
def test_residuals_that_overfit_or_shrink_or_are_too_large_are_no_nugget(scales, neutralised):
    x, noise = np.random.default_rng(0).standard_normal((2, 100, 6))
    residuals = [scale * noise for scale in scales]
    assert not estimate_nugget_factor(*residuals, x, AccuracySettings()).size
    assert estimate_nugget_factor(*residuals, x, AccuracySettings(**neutralised)).size
