"""The removal of wide directions from a figure's residuals, and their averaging in bins."""

import numpy as np
import pytest

from cosmosis_ppd.stats.follow_up import residual_map
from cosmosis_ppd.stats.noise import Noise


def test_only_a_direction_that_is_far_wider_than_the_noise_is_found():
    rng, ramp = np.random.default_rng(0), np.linspace(-1, 1, 13)
    theory = rng.standard_normal((500, 2)) * [10, 2] @ np.array([np.ones(13), ramp])
    weights, sigma = np.full(500, 1 / 500), np.ones(13)
    (direction,) = residual_map.find_wide_directions(theory, weights, sigma).T
    assert direction / direction.mean() == pytest.approx(np.ones(13), abs=0.03)
    assert not residual_map.find_wide_directions(theory, weights, 5 * sigma).size


def test_a_large_group_is_averaged_in_the_order_of_its_scales_and_a_small_one_is_not():
    scale, sigma = np.r_[np.arange(100.0)[::-1], 1, 2], np.r_[np.tile([1.0, 2.0], 50), 1, 1]
    matrix = residual_map.make_binning_matrix([np.arange(100), np.arange(100, 102)], scale, sigma)
    assert matrix.shape == (22, 102) and np.array_equal(matrix[20:, 100:], np.eye(2))
    expected = np.average(scale[95:100], weights=sigma[95:100] ** -2)
    assert (matrix @ scale)[0] == pytest.approx(expected)


def test_removed_directions_leave_the_generalised_least_squares_residual():
    rng = np.random.default_rng(0)
    factor, (residual, mode, direction) = (
        np.tril(rng.random((8, 8))) + np.eye(8),
        rng.random((3, 8)),
    )
    noise, templates = Noise(factor @ factor.T, mode[:, None]), np.c_[mode, direction]
    amplitudes = np.linalg.lstsq(*(np.linalg.solve(factor, a) for a in (templates, residual)))[0]
    matrix = residual_map.remove_directions(np.eye(8), noise, direction[:, None])
    assert matrix @ residual == pytest.approx(residual - templates @ amplitudes)
