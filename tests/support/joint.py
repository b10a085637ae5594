"""The linear survey with a second likelihood, `bao`, of six unlabelled points."""

import shutil
from pathlib import Path

import numpy as np
from scipy import linalg

from survey import PRIOR_SIGMA, Survey
from true_ranks import rank_observed_p

TWO_POINT = "xip xim gammat wtheta"


class JointSurvey(Survey):
    """A survey whose arrays cover both likelihoods, with the two-point data first."""

    modules, bao_options = "2pt_like bao", ""

    def __init__(self, directory, bao_shift=0.0):
        super().__init__(directory)
        shutil.copy(Path(__file__).with_name("vector_like.py"), self.directory)
        offset, covariance = np.linspace(10, 20, 6), 0.01 * (np.eye(6) + 0.3)
        design = 0.15 * self.rng.standard_normal((4, 6))
        data = self.rng.multivariate_normal(offset, covariance) + bao_shift * (-1) ** np.arange(6)
        arrays = {"offset": offset, "design": design, "data": data, "covariance": covariance}
        np.savez(self.directory / "bao.npz", **arrays)
        self.names = np.r_[self.points.name, ["bao"] * 6]
        self.offset, self.data = np.r_[self.offset, offset], np.r_[self.data, data]
        self.design = np.hstack([self.design, design])
        self.covariance = linalg.block_diag(self.covariance, covariance)

    def select_points(self, data_sets):
        return np.isin(getattr(self, "names", self.points.name), data_sets.split())

    def format_params(self, options=""):
        text = (
            super()
            .format_params(options)
            .replace("modules = 2pt_like", f"modules = {self.modules}")
        )
        return f"{text}[bao]\nfile = vector_like.py\n{self.bao_options}\n"

    def write_exact_chain(self, name, data_sets=f"{TWO_POINT} bao", count=1500):
        """Write an exact chain, whose header has the modules that it needed."""
        given, sets = self.select_points(data_sets), data_sets.removesuffix("bao")
        self.modules = "2pt_like " * bool(sets) + "bao" * ("bao" in data_sets)
        columns = self.make_columns(self.sample_posterior(given, count), given)
        self.write_chain(name, columns | {"weight": np.ones(count)}, f"data_sets = {sets}")
        del self.modules

    def assert_matches_brute_force(self, test, fiducial, given, replicated):
        """Assert that a test or subset agrees with brute force around a run's `fiducial` point."""
        given, replicated = self.select_points(given), self.select_points(replicated)
        point = np.array(list(fiducial["parameters"].values()))
        vectors = np.vstack([self.data, self.simulate_data(self.compute_theory(point), 4000)])
        prior_means = np.vstack([0 * point, self.rng.normal(point, PRIOR_SIGMA, (4000, 4))])
        p = self.compute_brute_force_p(vectors, given, replicated, 1500, prior_means)
        assert (
            abs(test["p"] - self.compute_brute_force_p(self.data, given, replicated, 200_000)[0])
            < 0.01
        )
        expected = rank_observed_p(p)
        error = np.hypot(test["p_tilde_error"], np.sqrt(expected * (1 - expected) / 4000))
        assert abs(test["p_tilde"] - expected) < 3 * error + 0.005 and test["p_tilde_error"] < 0.02
        assert test["n_points"] == replicated.sum()
