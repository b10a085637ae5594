"""The points at which the pipeline is to be called, and their weights in the true posterior.

Users' caches store the fields of `Probes` and `Design` by name, so those are part of the format.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array, Mask
from ..samples import Samples, normalise_log_weights
from ..split import Split
from ..surrogate.model import Surrogate

OBSERVED, EXCURSION, OUTER = -1, -2, -3
"""The values of `Probes.vector_indices` for points that belong to no simulation."""


@dataclass(frozen=True)
class Probes:
    """The purpose of each point of a validation design.

    Attributes
    ----------
    vector_indices : (point,)
        The index of the pilot simulation from whose posterior the point was drawn, or else
        `OBSERVED`, `EXCURSION` or `OUTER`.
    log_weights : (point,)
        The ln of its importance weight in that posterior.
    log_p : (point,)
        The ln of that data vector's p on the surrogate.
    origins : (excursion, parameter)
        The parameters from which the excursions start.
    """

    vector_indices: Array
    log_weights: Array
    log_p: Array
    origins: Array


@dataclass(frozen=True)
class Design:
    """A batch of points in parameter space, and the distribution that they were drawn from.

    Attributes
    ----------
    parameters : (point, parameter)
    log_density : (point,)
        ln(sampling density / prior) for the validation set, which are the points that were drawn
        from the posterior of the observed data. It is NaN for the others.
    probes
        The purpose of each point in a validation design, and None in a training design.
    """

    parameters: Array
    log_density: Array
    probes: Probes | None = None

    def select_validation_rows(self, evaluated: Samples) -> Mask:
        """Return which of the design's `evaluated` samples belong to the validation set."""
        return np.isfinite(self.log_density[evaluated.rows])

    def compute_posterior_samples(
        self, split: Split, data: Array, evaluated: Samples, surrogate: Surrogate
    ) -> Samples:
        """Return the validation set, with importance weights from the pipeline's likelihood.

        `surrogate` supplies any external likelihood that the pipeline does not compute.
        """
        samples = evaluated.select_rows(self.select_validation_rows(evaluated))
        x = surrogate.transform.transform_parameters(samples.known_parameters)
        computed, emulated = samples.log_external_or_nan, surrogate.evaluate_external_likelihood(x)
        log_external = np.where(np.isnan(computed), emulated, computed)
        log_likelihood = log_external - split.compute_given_chi2(data - samples.theory) / 2
        weights = normalise_log_weights(log_likelihood - self.log_density[samples.rows])
        return replace(samples, weights=weights)
