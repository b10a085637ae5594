"""A refit of a discontinuous theory, against its exact posterior."""

import numpy as np
from scipy import special

from array_tests import analyse_arrays
from cosmosis_ppd import Prior, Samples
from cosmosis_ppd.stats.problem import RefitProblem


class HyperrankModel:
    """Four linear parameters, and three ranks that select one of 1,000 offsets from a cube.

    An offset is a smooth function of its ranks, plus a random part with a χ² of `nugget_chi2`.
    """

    def __init__(self, nugget_chi2):
        rng = self.rng = np.random.default_rng(1)
        self.design, self.given = 0.5 * rng.standard_normal((4, 60)), np.arange(60) < 36
        self.ranks = (np.indices((10, 10, 10)).reshape(3, -1).T + 0.5) / 10
        nugget = rng.normal(0, np.sqrt(nugget_chi2 / 6), (1000, 6))
        amplitudes = np.c_[special.ndtri(self.ranks), nugget]
        self.offsets = amplitudes @ rng.standard_normal((9, 60)) / np.sqrt(60)

    def predict(self, x):
        cells = np.minimum(10 * x[:, 4:], 9).astype(int) @ [100, 10, 1]
        return x[:, :4] @ self.design + self.offsets[cells]

    def sample_posterior(self, data, points, count):
        """Draw from the exact posterior, which is a mixture of 1,000 Gaussians."""
        design, residuals = self.design[:, points], (data - self.offsets)[:, points]
        covariance = np.linalg.inv(design @ design.T + np.eye(4))
        projections = residuals @ design.T
        means = projections @ covariance
        chi2 = np.sum(residuals**2, axis=1) - np.sum(means * projections, axis=1)
        cells = self.rng.choice(1000, count, p=special.softmax(-chi2 / 2))
        x = means[cells] + self.rng.multivariate_normal([0] * 4, covariance, count)
        return np.c_[x, self.ranks[cells] + self.rng.uniform(-0.05, 0.05, (count, 3))]

    def estimate_p(self, data, count):
        theory = self.predict(self.sample_posterior(data, self.given, count))
        return special.chdtrc(24, np.sum((data - theory)[:, ~self.given] ** 2, axis=1)).mean()


def assert_refit_matches_brute_force(nugget_chi2):
    model = HyperrankModel(nugget_chi2)
    fiducial, given = model.offsets[455], model.given
    vectors = fiducial + model.rng.standard_normal((3000, 60))
    simulated_p = np.array([model.estimate_p(vector, 1000) for vector in vectors])
    data = vectors[np.argsort(simulated_p)[300]]
    true_p = model.estimate_p(data, 100_000)
    x = model.sample_posterior(data, np.ones(60, bool), 1500)
    result = analyse_arrays(
        data,
        given,
        ~given,
        Samples(model.predict(x), np.ones(1500), x),
        fiducial,
        model.predict,
        priors=(Prior(-30, 30, 0, 1),) * 4 + (Prior(0, 1),) * 3,
        problem_type=RefitProblem,
    )
    assert result.verdict == "pass" and abs(result.p - true_p) < 3 * result.p_error
    # The brute-force p̃ is about 0.1, from 3,000 simulations.
    error = np.hypot(result.p_tilde_error, np.sqrt(0.1 * 0.9 / 3000))
    assert abs(result.p_tilde - np.mean(simulated_p <= true_p)) < 3 * error < 0.035
