"""A survey whose replicated points measure a calibration parameter better than its prior does."""

import shutil
from pathlib import Path

import numpy as np
from scipy import special, stats

from survey import Survey
from true_ranks import rank_observed_p

GIVEN_COUNT, REPLICATED_COUNT, GAIN = 8, 12, 4.0
"""The replicated points measure the calibration x2 `GAIN` times better than its unit prior does."""
GIVEN = np.arange(GIVEN_COUNT + REPLICATED_COUNT) < GIVEN_COUNT
PIPELINE = """[pipeline]
modules = {modules}
values = {values}
priors = priors.ini
[first]
file = vector_like.py
like_name = first
data_file = first.npz
[second]
file = vector_like.py
like_name = second
data_file = second.npz
[calibration]
file = calibration_prior.py
"""
PRIOR_MODULE = """def setup(options): return 0
def execute(block, config):
    block["likelihoods", "calibration_like"] = -block["model", "x2"] ** 2 / 2
    return 0
"""
PRIOR_LINES = {"file": "x2 = gaussian 0.0 1.0", "table": "x2 = tabulated table.txt", "module": ""}


def make_design(coupling=0.0):
    """Return the (parameter, point) Jacobian. With `coupling`, x0 and x1 affect every point."""
    design = np.zeros((3, len(GIVEN)))
    design[:2, GIVEN] = np.tile(np.eye(2), GIVEN_COUNT // 2)
    design[:2, ~GIVEN] = coupling * np.random.default_rng(0).normal(size=(2, REPLICATED_COUNT))
    design[2, ~GIVEN] = GAIN / np.sqrt(REPLICATED_COUNT)
    return design


def make_data(offset):
    """Return data whose best fit is x2 = `offset`, with a typical residual χ²."""
    return offset * make_design()[2] + np.tile([1.0, 1.0, -1.0, -1.0], len(GIVEN) // 4)


def compute_true_p_tilde(data, fixed_fiducial=None):
    """Return the p̃ of `second` given `first` with no coupling, by integrating over x2 on a grid.

    Each simulation's x2 is drawn from its prior, or is the `fixed_fiducial` if that is given.
    """
    rng, grid, count = np.random.default_rng(0), np.linspace(-8, 8, 161), 40_000
    projection = data[~GIVEN].sum() / np.sqrt(REPLICATED_COUNT)
    orthogonal_chi2 = np.r_[data[~GIVEN] @ data[~GIVEN] - projection**2, rng.chisquare(11, count)]
    true_values = (
        rng.normal(size=count) if fixed_fiducial is None else np.full(count, fixed_fiducial)
    )
    projection = np.r_[projection, rng.normal(GAIN * true_values)]
    chi2 = orthogonal_chi2[:, None] + (projection[:, None] - GAIN * grid) ** 2
    nodes = np.linspace(0, 200, 4001)
    p = np.interp(chi2, nodes, special.chdtrc(REPLICATED_COUNT, nodes)) @ stats.norm.pdf(grid)
    return rank_observed_p(p)


def sample_posterior(design, data, points, rng, count=1000):
    """Return samples given some `points`, with flat priors on x0 and x1, and their ln L."""
    covariance = np.linalg.inv(design[:, points] @ design[:, points].T + np.diag([0, 0, 1]))
    x = rng.multivariate_normal(covariance @ design[:, points] @ data[points], covariance, count)
    return x, -np.sum((data - x @ design)[:, points] ** 2, axis=1) / 2


class CalibrationSurvey(Survey):
    """A survey with the test `a` of `second` given `first`, and a section for the joint chain.

    `prior_source` says where the prior on x2 is defined: "file", "table" or "module".
    """

    def __init__(self, directory, data, prior_source="file", coupling=0.0, seed=0):
        self.directory, self.rng = Path(directory), np.random.default_rng(seed)
        self.design, self.data, self.prior_source = make_design(coupling), data, prior_source
        self.directory.mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("vector_like.py"), self.directory)
        for name, points in (("first", GIVEN), ("second", ~GIVEN)):
            arrays = {"offset": 0 * data[points], "covariance": np.eye(points.sum())}
            np.savez(
                self.directory / name, design=self.design[:, points], data=data[points], **arrays
            )
        self.values = "[model]\n" + "".join(f"x{k} = -12.0 0.0 12.0\n" for k in range(3))
        self.priors = f"[model]\n{PRIOR_LINES[prior_source]}\n"
        grid = np.linspace(-12, 12, 2401)
        np.savetxt(self.directory / "table.txt", np.c_[grid, stats.norm.pdf(grid)])
        self.write_file("values.ini", self.values)
        self.write_file("priors.ini", self.priors)
        self.write_file("calibration_prior.py", PRIOR_MODULE)
        self.write_file("pipeline.ini", self.format_params("first second"))
        self.write_posterior("first.txt", "first")
        self.joint_best = self.write_posterior("joint.txt", "first second")
        self.write_config(
            "tests = a\n[ppd_test_a]\nchain = first.txt\nreplicate = second\n"
            "[ppd_test_joint]\nchain = joint.txt"
        )

    def format_params(self, options="", values="values.ini"):
        modules = options + " calibration" * (self.prior_source == "module")
        return PIPELINE.format(modules=modules, values=values)

    def write_posterior(self, name, modules, parameter_count=3, values=None):
        """Write a chain of the likelihoods `modules`, and return its best sample."""
        x, like = sample_posterior(self.design, self.data, GIVEN | ("second" in modules), self.rng)
        prior = -(x[:, 2] ** 2) / 2 * (parameter_count == 3)
        columns = {f"model--x{k}": x[:, k] for k in range(parameter_count)}
        columns |= {"prior": prior * (self.prior_source != "module"), "post": like + prior}
        self.write_chain(name, columns | {"log_weight": 0 * like}, modules, "nautilus", "", values)
        return x[np.argmax(like + prior)]
