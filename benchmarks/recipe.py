"""Time a whole `cosmosis-ppd run` with cached theory against the paper's calibration.

    python benchmarks/recipe.py ppd.ini [--des CHECKOUT]

It takes any ini file, such as the demo's. The baseline is the method of Doux et al. (2021) in plain
NumPy, or, with --des, the functions of DES's Year 3 code from a checkout of
des-science/y3-3x2pt-ppd-postunblinding (which needs numba and tqdm). The baseline's cost is
linear in the number of simulations, so it is timed at two small numbers and extrapolated.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from cosmosis_ppd.chains.table import read_table
from cosmosis_ppd.config.options import read_config
from cosmosis_ppd.parallel.executor import Executor
from cosmosis_ppd.pipeline import execution
from cosmosis_ppd.runtime.resources import get_resource_directory
from cosmosis_ppd.runtime.streams import suppress_python_output
from cosmosis_ppd.validation.inputs import Inputs
from cosmosis_ppd.validation.resolve import resolve_test

SIMULATION_COUNTS = (200, 800)


class Recipe:
    """The paper's steps: χ² of every (sample, simulation) pair, one replica each, and a count."""

    rng = np.random.default_rng(0)

    def compute_pairwise_chi2(self, data, theory, covariance):
        """Return the (sample, simulation) χ² between the rows of `theory` and of `data`."""
        whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T
        data, theory = data @ whitener, theory @ whitener
        return np.column_stack([np.sum((theory - vector) ** 2, axis=1) for vector in data])

    def compute_weights(self, simulated, observed, weights):
        """Return the importance weights that move the chain to each simulation's posterior."""
        log_ratio = (observed[:, None] - simulated) / 2
        return weights[:, None] * np.exp(log_ratio - log_ratio.max(axis=0))

    def draw_replica_chi2(self, theory, covariance):
        return self.rng.chisquare(len(covariance), len(theory))[:, None]

    def draw_conditional_chi2(self, theory, covariance, data):
        given = data.shape[1]
        gain = np.linalg.solve(covariance[:given, :given], covariance[:given, given:])
        conditional_covariance = covariance[given:, given:] - covariance[given:, :given] @ gain
        noise = self.rng.multivariate_normal(
            np.zeros(len(conditional_covariance)), conditional_covariance, len(theory)
        )
        return self.compute_pairwise_chi2(
            data @ gain, theory[:, :given] @ gain - noise, covariance[given:, given:]
        )

    def average_exceedances(self, exceeds, weights):
        return np.average(exceeds, axis=0, weights=weights)


class DesRecipe(Recipe):
    """The same steps by DES's functions, in the order that their calibrate_pvals calls them."""

    def __init__(self, checkout):
        sys.path.insert(0, str(checkout / "postprocessing"))
        self.des = __import__("utils_ppd_calib")
        self.compute_pairwise_chi2, self.average_exceedances = (
            self.des.get_chi2_rsd,
            self.des._get_2D_weighted_average,
        )
        self.compute_weights = self.des._get_is_weight

    def draw_replica_chi2(self, theory, covariance):
        replicas = theory + np.sqrt(np.diag(covariance))
        return self.des.get_chi2_one(replicas, theory, covariance)[:, None]

    def draw_conditional_chi2(self, theory, covariance, data):
        given = data.shape[1]
        replicated_covariance = covariance[given:, given:]
        return self.des.get_chi2_resample_cond(
            theory, covariance, data, np.arange(given), replicated_covariance
        )


def time_simulations(recipe, test, theory, weights, count):
    """Return the seconds for `count` simulations of a test and each of its distinct subsets."""
    likelihoods, start_time = test.likelihoods, time.perf_counter()
    covariance, given = likelihoods.noise.covariance, np.flatnonzero(test.given)
    data = recipe.rng.multivariate_normal(likelihoods.data, covariance, count, method="cholesky")

    def select_columns(rows, points):
        return np.ascontiguousarray(rows[:, points])

    def compute_chi2(vectors, points):
        part = covariance[np.ix_(points, points)]
        return recipe.compute_pairwise_chi2(
            select_columns(vectors, points), select_columns(theory, points), part
        )

    chi2_given = compute_chi2(data, given)
    reweighted = recipe.compute_weights(
        chi2_given, compute_chi2(likelihoods.data[None], given)[:, 0], weights
    )
    masks = [test.replicated, *(mask & test.replicated for mask in test.subsets.values())]
    for points in map(np.flatnonzero, {mask.tobytes(): mask for mask in masks}.values()):
        if not (test.given & test.replicated).any():
            joint_points = np.r_[given, points]
            joint = covariance[np.ix_(joint_points, joint_points)]
            replicas = recipe.draw_conditional_chi2(
                select_columns(theory, joint_points), joint, select_columns(data, given)
            )
        else:
            replicas = recipe.draw_replica_chi2(
                select_columns(theory, points), covariance[np.ix_(points, points)]
            )
        statistic = chi2_given if np.array_equal(points, given) else compute_chi2(data, points)
        recipe.average_exceedances((replicas > statistic).astype(float), reweighted)
    return time.perf_counter() - start_time


def time_baseline(recipe, path, override):
    """Return the baseline's seconds for the ini file `path`, which uses every row of each chain."""
    with suppress_python_output():
        ini = execution.read_ini(path, override)
        pipeline = execution.build_pipeline(ini, path)
    with execution.register_pipeline(pipeline):
        return time_tests(recipe, read_config(ini))


def time_tests(recipe, config):
    """Print each test's seconds, extrapolated to `n_sim`, and return their sum."""
    inputs = Inputs(config, Executor())
    total = 0.0
    for test_config in config.tests:
        with suppress_python_output():
            test = resolve_test(test_config, inputs)
            samples = test.source.submit_samples(500, test_config.name)()
        # The cost depends on the number of rows and not on their values, so 500 rows are tiled.
        rows = len(read_table(test.chain.paths[0], [0])[0])
        theory, weights = np.resize(samples.theory, (rows, samples.theory.shape[1])), np.ones(rows)
        time_simulations(recipe, test, theory[:50], weights[:50], 10)
        short_time, long_time = (
            time_simulations(recipe, test, theory, weights, count) for count in SIMULATION_COUNTS
        )
        slope = (long_time - short_time) / (SIMULATION_COUNTS[1] - SIMULATION_COUNTS[0])
        seconds = long_time + slope * (config.options.n_sim - SIMULATION_COUNTS[1])
        print(f"  {test_config.name:<20}{seconds:8.0f} s", flush=True)
        total += seconds
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ini")
    parser.add_argument("--des", type=Path, help="a checkout of DES's Year 3 code")
    args = parser.parse_args()
    os.environ.setdefault("PPD", str(get_resource_directory()))
    with tempfile.TemporaryDirectory() as directory:
        options = {"output_dir": directory, "statistics": "chi2", "report": "F", "scan": "F"}
        command = [sys.executable, "-m", "cosmosis_ppd", "run", args.ini, "-p"]
        command += [f"ppd.{key}={value}" for key, value in options.items()]
        for label in ("first run, with pipeline calls", "with cached theory"):
            start_time = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            run_seconds = time.perf_counter() - start_time
            print(f"cosmosis-ppd, {label}: {run_seconds:.1f} s", flush=True)
        tests = json.loads((Path(directory) / "results.json").read_text())["tests"].values()
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        print(f"{sum(1 + len(t['subsets']) for t in tests)} values of p̃; peak {memory:.0f} MB")
        recipe = DesRecipe(args.des) if args.des else Recipe()
        baseline_seconds = time_baseline(
            recipe, args.ini, {("ppd", k): v for k, v in options.items()}
        )
    speedup = baseline_seconds / run_seconds
    print(f"Baseline: {baseline_seconds:.0f} s. cosmosis-ppd is {speedup:.0f} times faster.")


if __name__ == "__main__":
    main()
