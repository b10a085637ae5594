"""The selection of other chains' samples for a test's training set."""

import numpy as np

from cosmosis_ppd import Prior, Samples
from cosmosis_ppd.workflow.shared_training import collect_shared_samples


def test_shared_samples_are_distinct_and_within_the_priors():
    target = Samples(np.zeros((2, 2)), np.ones(2), [[1.0, 5.0], [2.0, 5.0]])
    parameters = np.array([[2.0, 5.0], [3.0, 5.0], [3.0, 5.0], [9.0, 5.0]])
    shared_set = parameters, np.arange(12).reshape(4, 3)
    points, priors = np.array([True, False, True]), [Prior(0, 8)] * 2
    shared = collect_shared_samples([shared_set], points, target, priors)
    assert (shared.parameters.tolist(), shared.theory.tolist()) == ([[3, 5]], [[3, 5]])
