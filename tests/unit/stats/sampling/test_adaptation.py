"""The adaptation of a sampler to a linear Gaussian model, whose posterior is known for any data."""

import numpy as np
import pytest

from cosmosis_ppd.stats.samples import compute_ess
from cosmosis_ppd.stats.sampling.adaptation import adapt_by_continuation
from surrogates import make_narrow_sampler


def test_narrow_proposal_becomes_efficient_for_other_data():
    (narrow, _), rng = make_narrow_sampler(0.2), np.random.default_rng(0)
    data = np.array([3.0, -4, 0.5, 0, 0, 0])
    sampler = adapt_by_continuation(narrow.importance_sampler, narrow.data, data, rng)
    draws = sampler.draw_points(data, 8000, rng)
    assert compute_ess(draws.weights) > 0.4 * 8000
    assert draws.weights @ draws.x == pytest.approx(data[:3], abs=0.06)
