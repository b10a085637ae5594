"""Replicas of a test's data from the posterior predictive distribution, for `save_replicas`."""

import numpy as np

from ..arrays import Array
from ..stats.samples import Samples
from ..stats.split import Split
from ..validation.resolved_test import ResolvedTest


def make_replica_arrays(test: ResolvedTest, posterior: Samples, seed: int) -> dict[str, Array]:
    """Draw one replica for each posterior sample, and return the datasets of `replicas/NAME.h5`.

    Returns
    -------
    dict
        `replicas` and `theory` are (n_samples, n_replicated), `weights` is (n_samples,),
        `parameters` is (n_samples, n_parameters) and `parameter_names` is (n_parameters,).
        `data` and the labels of the points are (n_replicated,).
    """
    points = test.points.select_points(test.replicated)
    rng = np.random.default_rng(seed)
    return {
        "replicas": make_split(test).draw_replicas(test.data, posterior.theory[:, test.used], rng),
        "theory": posterior.theory[:, test.replicated],
        "weights": posterior.weights,
        "parameters": posterior.known_parameters,
        "parameter_names": np.array(test.source.names),
        "data": test.likelihoods.data[test.replicated],
        **{key: getattr(points, key) for key in ("likelihood", "name", "bin1", "bin2", "scale")},
    }


def make_split(test: ResolvedTest) -> Split:
    """Return the test's given and replicated points as a `Split` of its used points."""
    return Split(test.noise, test.given[test.used], test.replicated[test.used], needs_given=False)
