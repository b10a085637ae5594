"""The errors of a surrogate that a validation design shows (docs/method.md, step 3)."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array, Mask
from ...results.estimate import DECISIVE_ERRORS
from ..samples import Samples, normalise_log_weights
from ..simulations import Simulations
from ..surrogate.model import OVERFLOW_LIMIT, Surrogate
from ..weighted_means import subtract_noise
from .adapted_sampler import AdaptedSampler
from .design import EXCURSION, OBSERVED, Design
from .excursions import estimate_missed_fraction
from .surrogate_validation import (
    compute_external_error,
    compute_validation_chi2,
    estimate_log_ratio,
)

_MAX_NUGGET_SIGMAS = 3
"""The largest error that is attributed to the nugget, in standard deviations along each axis."""
_LOG_ZERO_WEIGHT = -1e30
"""The ln of a weight of zero. Unlike −∞, it can be normalised when all weights have it."""


@dataclass(frozen=True)
class SurrogateErrors:
    """The errors that a validation design shows in addition to the `SurrogateValidation`.

    Attributes
    ----------
    observed
        The error on the observed ln p from calls that failed or succeeded unexpectedly.
    simulated : (2,)
        A lower and an upper bound on the total error of the mean ln p of the deciding simulations,
        which are those whose p is closest to the observed one.
    validation_chi2
        The median χ² between surrogate and pipeline in the posteriors of those simulations.
    missed_fraction
        The fraction of all simulations that prefer a region in which the surrogate is wrong.
    """

    observed: float
    simulated: Array
    validation_chi2: float
    missed_fraction: float


def measure_errors(
    sampler: AdaptedSampler,
    pilot_simulations: Simulations,
    design: Design,
    evaluated: Samples,
    expects_failures: bool,
) -> SurrogateErrors:
    """Return the errors of the surrogate of `sampler`.

    Parameters
    ----------
    pilot_simulations
        The simulations that the probes of `design` refer to.
    design, evaluated
        A validation design, and the pipeline's theory at those of its points where it succeeded.
    expects_failures
        Whether the surrogate was trained on `min_failure_count` failed calls, so that sporadic
        failures are expected.
    """
    comparison = _DesignComparison(sampler, pilot_simulations, design, evaluated)
    indices = comparison.probes.vector_indices
    log_ratio, error, chi2 = comparison.compare_theory(indices >= 0)
    bounds = subtract_noise(log_ratio, DECISIVE_ERRORS * error), np.hypot(log_ratio, error)
    return SurrogateErrors(
        observed=comparison.compute_support_error(indices == OBSERVED, expects_failures),
        simulated=np.hypot(
            bounds, comparison.compute_support_error(indices >= 0, expects_failures)
        ),
        validation_chi2=chi2,
        missed_fraction=comparison.compute_missed_fraction(indices == EXCURSION),
    )


class _DesignComparison:
    """The surrogate and the pipeline at each point of a validation design.

    Every array has a row for each design point. The methods take a mask `rows` of those to use.
    """

    def __init__(
        self, sampler: AdaptedSampler, simulations: Simulations, design: Design, evaluated: Samples
    ) -> None:
        assert design.probes is not None
        self.probes, self._split = design.probes, sampler.forms.split
        surrogate, rows = sampler.surrogate, evaluated.rows
        x = surrogate.transform.transform_parameters(design.parameters)
        self._has_succeeded = np.isin(np.arange(len(x)), rows)
        self._is_allowed = ~surrogate.is_rejected(x)

        self._theory = _compute_theory(surrogate, design.parameters)
        self._origin_theory = _compute_theory(surrogate, self.probes.origins)
        self._theory_errors, self._external_errors = np.zeros_like(self._theory), np.zeros(len(x))
        self._theory_errors[rows] = _remove_nugget(surrogate, evaluated.theory - self._theory[rows])
        self._external_errors[rows] = compute_external_error(surrogate, x[rows], evaluated)

        data, indices = np.tile(sampler.data, (len(x), 1)), self.probes.vector_indices
        data[indices >= 0] = simulations.get_vectors(indices[indices >= 0])
        self._residuals = data - self._theory

    def compare_theory(self, rows: Mask) -> tuple[float, float, float]:
        """Return ln(true p / surrogate p), its error, and the median χ² between the two theories.

        Only points that the surrogate allows and at which the pipeline succeeded have weight.
        """
        split, residuals = self._split, self._residuals
        true_residuals = residuals - self._theory_errors
        delta_chi2 = split.compute_given_chi2(residuals) - split.compute_given_chi2(true_residuals)
        is_valid = self._has_succeeded & self._is_allowed
        weights = self._compute_weights(rows, is_valid)
        true_weights = self._compute_weights(rows, is_valid, delta_chi2 / 2 - self._external_errors)
        tails, true_tails = (self._compute_tails(rows, r) for r in (residuals, true_residuals))
        log_ratio, error = estimate_log_ratio(true_weights, true_tails, weights, tails)
        errors = self._theory_errors[rows], self._external_errors[rows]
        chi2 = compute_validation_chi2(split, *errors, weights, weights * tails[:, 0])
        return log_ratio.item(), error.item(), chi2

    def compute_support_error(self, rows: Mask, expects_failures: bool) -> float:
        """Return the error on ln p from unexpected failures and successes of the pipeline.

        It is infinite if the pipeline failed at all of the `rows`.
        """
        if not self._has_succeeded[rows].any():
            return np.inf
        true_weights = self._compute_weights(rows, self._has_succeeded)
        weights = self._compute_weights(rows, self._is_allowed)
        tails = self._compute_tails(rows, self._residuals)
        log_ratio, error = estimate_log_ratio(true_weights, tails, weights, tails)
        if expects_failures:
            return float(subtract_noise(log_ratio, error).item())
        # Half of the points sample each sum in p. They can miss a region with one point's weight.
        is_unexpected = self._is_allowed & ~self._has_succeeded
        has_failure = is_unexpected[self.probes.vector_indices != EXCURSION].any()
        return float(max(np.hypot(log_ratio, error).item(), 2 / rows.sum() if has_failure else 0))

    def compute_missed_fraction(self, rows: Mask) -> float:
        """Return the fraction of simulations that the excursions in `rows` show to be affected."""

        def compute_distances(theory: Array, is_possible: Mask) -> Array:
            chi2 = self._split.compute_given_chi2(theory[rows] - self._origin_theory)
            return np.where(is_possible[rows], np.sqrt(chi2), np.inf)

        distances = compute_distances(self._theory + self._theory_errors, self._has_succeeded)
        emulated = compute_distances(self._theory, self._is_allowed)
        return estimate_missed_fraction(distances, emulated, self.probes.log_weights[rows])

    def _compute_weights(self, rows: Mask, is_valid: Mask, log_factor: Array | float = 0) -> Array:
        """Return the normalised importance weights, which are zero unless a point `is_valid`."""
        log_weights = np.where(is_valid, self.probes.log_weights + log_factor, _LOG_ZERO_WEIGHT)
        return normalise_log_weights(log_weights[rows])

    def _compute_tails(self, rows: Mask, residuals: Array) -> Array:
        """Return each τ over the p of its data vector, so that all simulations count equally."""
        tails = self._split.compute_tails(residuals[rows], approximate=True)
        return tails / np.exp(self.probes.log_p[rows, None])


def _compute_theory(surrogate: Surrogate, parameters: Array) -> Array:
    """Return the surrogate's smooth theory (sample, point), clipped where it overflows."""
    y = surrogate.evaluate_smooth(surrogate.transform.transform_parameters(parameters))
    y = np.clip(np.nan_to_num(y, nan=OVERFLOW_LIMIT), -OVERFLOW_LIMIT, OVERFLOW_LIMIT)
    return surrogate.basis.reconstruct_theory(y.T)


def _remove_nugget(surrogate: Surrogate, errors: Array) -> Array:
    """Return true − smooth theory `errors` (sample, point), less what the nugget could explain."""
    basis, nugget = surrogate.basis, surrogate.nugget_factor
    epsilon = basis.project_theory(basis.mean + errors) @ np.linalg.pinv(nugget).T
    explained = np.clip(epsilon, -_MAX_NUGGET_SIGMAS, _MAX_NUGGET_SIGMAS) @ nugget.T @ basis.vectors
    return np.asarray(errors - explained)
