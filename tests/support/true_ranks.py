"""The calibrated p-value by brute force."""

import numpy as np


def rank_observed_p(p):
    """Return the fraction of the simulations' values `p[1:]` that are at most the data's `p[0]`."""
    return np.mean(p[1:] <= p[0])
