"""The true p̃ of models with one effective parameter, from a grid posterior for each simulation."""

import numpy as np
from scipy import special, stats

from array_tests import analyse_arrays
from cosmosis_ppd import Prior, Samples
from true_ranks import rank_observed_p

SIMULATION_COUNT = 20_000


def compute_grid_p_tilde(theory, given, data, fiducial):
    """Return the p̃ of independent unit-variance points, for a flat prior on the `theory` rows."""
    noise = np.random.default_rng(0).standard_normal((SIMULATION_COUNT, len(data)))
    vectors, nodes = np.vstack([data, fiducial + noise]), np.linspace(0, 400, 8001)
    given_chi2, replicated_chi2 = (
        (vectors**2 @ mask)[:, None] - 2 * (vectors * mask) @ theory.T + theory**2 @ mask
        for mask in (given, ~given)
    )
    tails = np.interp(replicated_chi2, nodes, stats.chi2.sf(nodes, np.sum(~given)))
    p = np.sum(special.softmax(-given_chi2 / 2, axis=1) * tails, axis=1)
    return rank_observed_p(p)


def assert_p_tilde(result, expected):
    """Assert that p̃ is within three errors of the grid's value, and has an error under 0.08σ."""
    error = np.hypot(result.p_tilde_error, np.sqrt(expected / SIMULATION_COUNT))
    message = f"p̃ = {result.p_tilde} ± {result.p_tilde_error}, expected {expected}"
    assert abs(result.p_tilde - expected) < 3 * error, message
    assert result.p_tilde_error < 0.08 * stats.norm.pdf(stats.norm.ppf(expected)), message


class BimodalModel:
    """The given points depend on x² and weakly on x. The replicated points depend on x alone."""

    given = np.arange(8) < 4

    def __init__(self, odd_amplitude):
        self.odd_amplitude, self.grid = odd_amplitude, np.linspace(-4, 4, 401)[:, None]
        self.fiducial = self.predict(np.array([[2.0]]))[0]

    def predict(self, x):
        even, odd = x[:, :1] ** 2, x[:, :1]
        return np.hstack([even, even, self.odd_amplitude * odd, 0 * odd, *[0.6 * odd] * 4])

    def sample_posterior(self, data, points, temperature=1):
        chi2 = np.sum((data - self.predict(self.grid))[:, points] ** 2, axis=1)
        rng = np.random.default_rng(1)
        x = rng.choice(self.grid, 600, p=special.softmax(-chi2 / 2 / temperature))
        return x + rng.uniform(-0.01, 0.01, x.shape)

    def run_test(self, data, x, **options):
        """Return the result for a chain at `x`, with the options of `analyse_arrays`."""
        samples, priors = Samples(self.predict(x), np.ones(len(x)), x), (Prior(-4.1, 4.1),)
        arguments = data, self.given, ~self.given, samples, self.fiducial, self.predict
        return analyse_arrays(*arguments, priors=priors, **options)

    def compute_p_tilde(self, data):
        return compute_grid_p_tilde(self.predict(self.grid), self.given, data, self.fiducial)
