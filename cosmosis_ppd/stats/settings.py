"""The thresholds that decide a verdict, a refusal or the data that a test uses.

docs/method.md and docs/inputs.md describe the rules that they belong to. Constants that affect
only the cost or the Monte Carlo noise of a computation stay in its module, as do floating-point
tolerances. `results.estimate.DECISIVE_ERRORS` is not a setting, since it defines the verdicts and
the error terms. ESS is the effective sample size, and "in σ" means on the probit scale.
"""

from dataclasses import asdict, dataclass


@dataclass(frozen=True, kw_only=True)
class AccuracySettings:
    """The thresholds of one run. They are recorded in its results as `accuracy_settings`."""

    # Chains
    min_ess: int = 50
    """The ESS that a posterior mean needs. Below it, the mean has an error of over 0.14σ."""
    burn_in_tolerance: float = 1.1
    """Burn-in ends where the squared error of each mean is within this factor of its smallest."""
    burn_in_factor: float = 1.5
    """That length is multiplied by this, since that rule leaves the tail of a transient."""
    max_between_chain_variance: float = 0.3
    """The variance between the means of converged Markov chains, over that within them. It
    corresponds to R̂ = 1.14 (Gelman & Rubin 1992)."""
    max_drift: float = 0.3
    """The difference between the halves of a converged ensemble chain, in standard deviations."""
    max_drift_errors: float = 5
    """A drift must also exceed this many standard errors to count."""
    max_final_weight_ratio: float = 0.25
    """The mean weight of the last 2% of a complete nested run, over that of its heaviest 2%."""
    max_final_weight_fraction: float = 0.5
    """The fraction of all weight that the last 2% of a nested run may have."""
    prior_tolerance: float = 0.05
    """The standard deviation of stored minus recomputed ln prior, for a prior that matches."""
    max_failed_weight: float = 0.1
    """The fraction of a chain's weight that may lie on samples at which the pipeline fails."""

    # Stored against recomputed ln L
    exact_match_tolerance: float = 0.03
    """The difference in ln L that rounding and sample-dependent point masses stay within."""
    residual_tolerance: float = 1e-3
    """A term of ln L with a smaller standard deviation holds about 0.1% of the precision along any
    direction, and is ignored."""
    max_residual_std: float = 1.5
    """A larger standard deviation is refused. Another theory code gives about 0.8, and other data
    give √(2 × the number of constrained parameters)."""
    theory_tolerance: float = 1e-3
    """Two theory values agree within this many standard deviations of the data point."""
    gaussian_tolerance: float = 0.02
    """How far a module's ln L may be from −χ²/2 plus a constant, for a small χ²."""

    # Cached theory
    cache_chi2_tolerance: float = 1e-3
    """The χ² between a repeated call and its cached row, up to which p̃ moves by under 0.03σ."""
    cache_noise_factor: float = 5
    """A noisy pipeline is allowed this multiple of the χ² between two new calls at one point."""
    max_cache_noise_chi2: float = 0.1
    """The limit on that allowance."""

    # The chain against the pipeline's posterior
    max_parameter_shift: float = 0.8
    """The error of a converged chain's mean, in standard deviations. Nested runs in 53 dimensions
    reach 0.6."""
    max_statistic_shift: float = 0.3
    """The same for the mean of the statistic T."""
    max_unvisited_fraction: float = 0.1
    """The posterior mass beyond the range that a converged chain covers in any one parameter."""
    min_variance_ratio: float = 0.3
    """A converged chain's variance along any direction, as a fraction of the posterior's."""
    max_chain_errors: float = 4
    """The sampling errors that a finite chain is allowed in addition to those four limits."""
    max_covariance_ess: int = 250
    """The ESS that a chain's covariance is credited with at most. The samples of a nested run
    descend from a few hundred live points, however large its ESS is."""

    # Resampled priors
    min_prior_precision: float = 1e-3
    """A factor of the prior with a smaller fraction of the posterior's precision stays fixed."""
    prior_noise_margin: float = 3
    """For n samples in k dimensions with a scatter s about a quadratic, the noise in its fitted
    Hessian has eigenvalues up to 2s√(k/n) (Wigner's semicircle). A resampled direction must exceed
    this times s√(k/n)."""

    # The surrogate
    max_validation_chi2: float = 1.0
    """The median χ² between surrogate and pipeline. A value m scatters ln L by about √m, so only a
    fraction e⁻ᵐ of the ESS survives reweighting to the true posterior. The emulator on which a
    chain's convergence is reassessed is held to this value in its mean χ²."""
    min_nugget_training_ratio: float = 0.4
    """A nugget's χ² at the training points, over that at the validation points. For noise of
    variance v, a fit of k terms to n points has the squared errors v(1 − k/n) and v(1 + k/n), whose
    ratio is at least 1/2 for k/n ≤ 1/3. The rest is a margin for the noise in the medians."""
    max_nugget_half_sample_ratio: float = 1.5
    """The half-sample surrogate's χ² over the surrogate's, which is at most 5/4 for such a fit."""
    max_nugget_chi2: float = 30
    """Beyond this median χ², importance weights vary too much for any validation."""
    min_failure_count: int = 10
    """This many failed calls would have shown a boundary. With fewer, any failure may be the edge
    of a rejected region, so its noise counts as an error."""
    min_integrand_ess: int = 20
    """The ESS of weight × tail probability, below which the error of a p can't be estimated. With
    this many samples, that error is known to a sixth."""
    max_unresolved_fraction: float = 0.25
    """The fraction of the simulations that may have a smaller integrand ESS."""
    max_missed_p_ratio: float = 1000
    """The validation set's p over the sampler's. By Markov's inequality a larger ratio has a
    probability under its inverse, unless the sampler has missed a region."""
    min_validation_count: int = 56
    """The pipeline calls of a validation that are drawn from the data's posterior."""
    min_deciding_count: int = 24
    """Those that are drawn from the posteriors of simulations whose p is close to the data's."""
    min_refit_ess: int = 300
    """The size and target ESS of a refitted posterior, which gives its means to 0.06σ."""

    # The error on p̃
    target_error: float = 0.04
    """The error that the theory may leave on p̃, in σ: 0.016 on a p̃ of 0.5."""
    near_threshold_target_error: float = 0.025
    """The same near the threshold: 7% of a p̃ of 0.01."""
    near_threshold_distance: float = 0.45
    """The distance that counts as near, in σ: from 0.003 to 0.03 for a threshold of 0.01."""
    clear_verdict_errors: float = 8
    """A p̃ that lies this many errors from the threshold is safe from any further pipeline calls.
    It must be positive."""
    max_method_discrepancy: float = 0.5
    """Without a surrogate, the spread of three approximations to p̃ that leaves no verdict, in σ. It
    is a factor of three on a p̃ of 0.01."""
    fiducial_margin: float = 0.25
    """A p̃ this close to the threshold is repeated around other fiducial points, in σ."""

    # Pipeline calls
    max_calls: int = 2950
    """The default limit for one test. With the calls that validate the cache, it is under 3,000."""
    max_refit_calls: int = 5950
    """The same for a refit."""
    max_array_calls: int = 6000
    """The same for the rows that `calibrate` passes to its `predict`."""

    def list_overrides(self) -> list[tuple[str, float]]:
        """Return the (name, value) of each setting that differs from its default.

        A cache key includes these, so that a new setting leaves the existing keys as they are.
        """
        defaults = asdict(AccuracySettings())
        return [(name, value) for name, value in asdict(self).items() if value != defaults[name]]
