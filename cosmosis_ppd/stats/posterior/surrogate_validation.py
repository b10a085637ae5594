"""The comparison of surrogate and pipeline on a validation set (equation 6).

A validation set holds pipeline calls that the surrogate was not trained on, weighted to the true
posterior of the observed data.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array, Mask
from ...results.estimate import DECISIVE_ERRORS
from ..observed import compute_integrand_ess
from ..samples import Samples, compute_log_weights, normalise_log_weights, resample_indices
from ..sampling.sampler import compute_tilted_weights
from ..settings import AccuracySettings
from ..split import Split
from ..surrogate.model import Surrogate
from ..tails import TINY
from .adapted_sampler import AdaptedSampler


@dataclass(frozen=True)
class SurrogateValidation:
    """How a surrogate differs from the pipeline on a validation set.

    Attributes
    ----------
    log_ratio, error : (subset,)
        ln(true p / surrogate p), and its standard error.
    integrand_ess : (subset,)
        The integrand ESS of the true p or of the surrogate's, whichever is smaller.
    p
        The whole test's p on the surrogate, from the validation set alone.
    validation_chi2
        The median χ² between the two theories.
    smooth_chi2
        The part of that χ² which the nugget does not account for.
    half_sample_chi2
        The `validation_chi2` of the half-sample surrogate.
    efficiency
        The ESS per point that draws from the surrogate's posterior keep once they are reweighted
        to the true one: 1/E[(true density / surrogate density)²].
    pooling_weight
        The weight of this set in the whole test's ratio, if that is pooled with an earlier one.
    """

    log_ratio: Array
    error: Array
    integrand_ess: Array
    p: float
    validation_chi2: float
    smooth_chi2: float
    half_sample_chi2: float
    efficiency: float
    settings: AccuracySettings
    pooling_weight: float = 1.0

    @classmethod
    def from_samples(
        cls,
        split: Split,
        sampler: AdaptedSampler,
        half_sample_surrogate: Surrogate,
        samples: Samples,
        rng: np.random.Generator,
        settings: AccuracySettings,
    ) -> SurrogateValidation:
        """Compare the surrogate of `sampler` with the pipeline, on the validation set `samples`.

        Both values of p use the same points, so that their sampling noise cancels in the ratio.
        """
        surrogate, data = sampler.surrogate, sampler.data
        x = surrogate.transform.transform_parameters(samples.known_parameters)
        if (is_allowed := ~surrogate.is_rejected(x)).any():
            samples, x = samples.select_rows(is_allowed), x[is_allowed]
        residuals, true_weights = data - samples.theory, samples.weights
        log_likelihood, y = sampler.compute_marginal_likelihood(x, rng)
        log_likelihood_error = log_likelihood + split.compute_given_chi2(residuals) / 2
        log_likelihood_error += compute_external_error(surrogate, x, samples)
        weights = normalise_log_weights(compute_log_weights(true_weights) + log_likelihood_error)

        true_tails = split.compute_tails(residuals, approximate=True)
        tails = split.compute_tails(
            data - surrogate.basis.reconstruct_theory(y.T), approximate=True
        )
        log_ratio, error = estimate_log_ratio(true_weights, true_tails, weights, tails)
        true_ess = compute_integrand_ess(true_weights, true_tails)

        # The tilted posterior approximates the integrand of p, even where every τ underflows.
        statistic = split.compute_statistic(residuals[:, split.replicated])
        integrand = compute_tilted_weights(weights, statistic, sampler.beta)
        fallback = half_sample_surrogate.evaluate_external_likelihood(x)

        def compute_chi2(model: Surrogate) -> float:
            errors = samples.theory - model.basis.reconstruct_theory(model.evaluate_smooth(x).T)
            external_errors = compute_external_error(model, x, samples, fallback)
            return compute_validation_chi2(split, errors, external_errors, weights, integrand)

        chi2 = compute_chi2(surrogate)
        return cls(
            log_ratio=log_ratio,
            error=error,
            integrand_ess=np.minimum(true_ess, compute_integrand_ess(weights, tails)),
            p=float(weights @ tails[:, 0]),
            validation_chi2=chi2,
            smooth_chi2=max(chi2 - float(np.sum(surrogate.nugget_factor**2)), 0),
            half_sample_chi2=compute_chi2(half_sample_surrogate),
            efficiency=float(1 / np.sum(true_weights**2 / np.maximum(weights, TINY))),
            settings=settings,
        )

    @property
    def is_measured(self) -> Mask:
        """For each subset, whether the integrand ESS is large enough to measure the ratio."""
        return self.integrand_ess >= self.settings.min_integrand_ess

    def combine_with_earlier(self, earlier: SurrogateValidation) -> SurrogateValidation:
        """Return a copy whose ratios are pooled with an `earlier` validation of the same surrogate.

        Both get the same variance per point, since a set that has missed the few large errors
        understates its own. The earlier points were not drawn from this surrogate, and can miss a
        region where it is wrong. So any significant difference counts as their bias.
        """
        ess = np.maximum(self.integrand_ess, 1)
        earlier_ess = earlier.integrand_ess * earlier.is_measured
        sum_of_squares = (ess * self.error) ** 2 + (earlier_ess * earlier.error) ** 2
        variance = np.maximum(sum_of_squares / (ess + earlier_ess), TINY)
        difference = earlier.log_ratio - self.log_ratio
        difference_variance = variance / ess + variance / np.maximum(earlier_ess, 1)
        squared_bias = np.maximum(difference**2 - DECISIVE_ERRORS**2 * difference_variance, 0)
        earlier_ess = earlier_ess * variance / (variance + earlier_ess * squared_bias)
        return replace(
            self,
            log_ratio=self.log_ratio + difference * earlier_ess / (ess + earlier_ess),
            error=np.sqrt(variance / (ess + earlier_ess)),
            integrand_ess=self.integrand_ess + earlier_ess,
            pooling_weight=float(ess[0] / (ess + earlier_ess)[0]),
        )


def estimate_log_ratio(
    true_weights: Array, true_tails: Array, weights: Array, tails: Array
) -> tuple[Array, Array]:
    """Return ln(true p / surrogate p) and its standard error, each as (subset,).

    Each p is Σwτ over the same samples, for normalised weights w (sample,) and tail probabilities
    τ (sample, subset). The error is the root sum of squares of each sample's influence on the
    ratio (the delta method).
    """
    true_terms = np.maximum(true_weights[:, None] * true_tails, TINY)
    terms = np.maximum(weights[:, None] * tails, TINY)
    true_p, p = true_terms.sum(axis=0), terms.sum(axis=0)
    influence = true_terms / true_p - terms / p - (true_weights - weights)[:, None]
    return np.log(true_p) - np.log(p), np.linalg.norm(influence, axis=0)


def compute_validation_chi2(
    split: Split, theory_errors: Array, external_errors: Array, weights: Array, integrand: Array
) -> float:
    """Return the weighted median χ² between the pipeline and a surrogate.

    Parameters
    ----------
    theory_errors : (sample, point)
        True − surrogate theory.
    external_errors : (sample,)
        The errors on the ln of the external likelihoods. A constant offset has no effect.
    weights : (sample,)
        The posterior weights, which apply to the given points and the external likelihoods.
    integrand : (sample,)
        The weights in the integral of p, which apply to a consistency test's replicated points.
    """
    external_errors = external_errors - _compute_median(external_errors, weights)
    chi2 = _compute_median(split.compute_given_chi2(theory_errors) + external_errors**2, weights)
    if split.is_conditional:
        replicated_chi2 = split.compute_statistic(theory_errors[:, split.replicated])
        chi2 += _compute_median(replicated_chi2, integrand)
    return chi2


def compute_external_error(
    surrogate: Surrogate, x: Array, samples: Samples, fallback: Array | None = None
) -> Array:
    """Return emulated − true ln of the external likelihoods, as (sample,).

    `x` are the parameters of `samples` in the surrogate's coordinates. Where the pipeline can't
    compute those likelihoods, `fallback` (sample,) is the true value, or else the error is zero.
    """
    if (expected := samples.log_external_likelihood) is None:
        return np.zeros(len(x))
    if fallback is not None:
        expected = np.where(np.isnan(expected), fallback, expected)
    return np.asarray(np.nan_to_num(surrogate.evaluate_external_likelihood(x) - expected))


def _compute_median(values: Array, weights: Array) -> float:
    """Return the weighted median of `values`."""
    order = np.argsort(values)
    return float(values[order[resample_indices(weights[order], 1)[0]]])
