"""The membership and the weights of a Poisson sample, for fixed random numbers."""

import numpy as np
import pytest

from cosmosis_ppd.stats.calibration.poisson_sample import PoissonSample
from cosmosis_ppd.stats.calibration.simulation_estimates import SimulationEstimates


def estimate_simulations(indices, multiplier):
    """Return estimates whose z is the simulation's index, and whose ESS is `multiplier`."""
    z = indices[:, None].astype(float)
    return SimulationEstimates(z, np.zeros_like(z), np.full_like(z, multiplier))


def test_raising_the_probabilities_estimates_each_added_simulation_once():
    sample = PoissonSample(estimate_simulations, np.array([3]), np.array([0.4, 0.1, 0.9, 0.2]))
    for probability in (0.25, 0.5):
        sample.add_simulations(estimate_simulations, np.full(4, probability), np.arange(4) == 0)
    assert sample.indices.tolist() == sample.estimates.z[:, 0].tolist() == [3, 1, 0]
    assert sample.estimates.integrand_ess[:, 0].tolist() == [1, 1, 0.25]
    # Only simulation 1 is below the data. It has π = 1/2, so it counts as two of the four.
    fraction, error = sample.correct_prediction(np.zeros(4), sample.indices == 1)
    assert (fraction, error) == pytest.approx((2 / 4, np.sqrt(2) / 4))
