"""One round of active learning for a test whose chain samples its posterior."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ...arrays import Array
from ..calibration.pilot import PilotEstimate, make_pilot_simulations, run_pilot
from ..observed import compute_integrand_ess
from ..posterior.adapted_sampler import AdaptedSampler
from ..posterior.agreement import could_change_verdict, has_different_distribution
from ..posterior.linear_response import LinearResponsePosterior
from ..posterior.surrogate_errors import measure_errors
from ..posterior.surrogate_posterior import SurrogatePosterior
from ..problem import CHAIN, TestProblem, TrainingState
from ..samples import Samples, WeightedPoints
from ..surrogate.model import Surrogate
from .assessment import Assessment
from .training import INITIAL_TRAINING_SIZE, can_train_surrogate, train_surrogates

_VALIDATION_STRIDE, _VALIDATION_STRIDE_IF_SHARING = 4, 2
"""One chain sample in this many is held out of the training."""
_EXPLORATION_CHI2 = 10
"""A surrogate with a larger validation χ² has not located the posterior."""
_MIN_CALLS_BEFORE_STOP, _MAX_EVALUATION_FACTOR = 2500, 10
"""A surrogate that has had this many calls, and needs over this factor more, can't be trained."""


class Learner:
    """Trains the surrogate of a `problem` on the theory in `state`, and assesses the result.

    `RefitLearner` overrides the steps that take the chain for a sample of the posterior.
    """

    def __init__(self, problem: TestProblem, state: TrainingState) -> None:
        self.problem, self.state, self.settings = problem, state, problem.settings
        self.split = problem.make_split()

    def assess_theory(self) -> Assessment:
        """Train and validate a surrogate if that is possible, and choose the test's posterior."""
        if (posterior := self._train_posterior()) is None:
            return self._assess_chain_alone()
        assessment = self._assess_surrogate(posterior)
        factor = assessment.evaluation_factor
        if factor > _MAX_EVALUATION_FACTOR:
            has_stalled = self.state.calls_made >= _MIN_CALLS_BEFORE_STOP
            factor = np.inf if has_stalled else _MAX_EVALUATION_FACTOR
        assessment = replace(assessment, evaluation_factor=factor)
        if assessment.pilot is None:
            return replace(assessment, pilot=self._run_chain_pilot())
        return self._compare_with_chain(assessment, posterior, assessment.pilot)

    def is_chain_far_from_posterior(self) -> bool:
        """Return whether an accurate surrogate gives a posterior far from the chain's samples."""
        if (posterior := self._train_posterior()) is None:
            return False
        is_accurate = posterior.validation.smooth_chi2 <= self.settings.max_validation_chi2
        return is_accurate and has_different_distribution(
            posterior, self.state.chain, self._chain_points
        )

    def adapt_sampler(
        self, surrogate: Surrogate, held_out: Samples | None, rng: Generator
    ) -> AdaptedSampler:
        """Return a sampler of the data's posterior on `surrogate`."""
        sampler_type, start = self.problem.kind.sampler_type, self._choose_start_samples(held_out)
        return sampler_type.from_samples(self.split, self.problem.data, surrogate, start, rng)

    def can_design_points(self, assessment: Assessment) -> bool:
        """Return whether further calls go to designed points, as opposed to chain samples."""
        return assessment.surrogate_posterior is not None

    def count_useful_calls(self, assessment: Assessment) -> int:
        """Return the calls so far that inform the surrogate about what it lacks.

        A chain has no sample where the pipeline fails, so it does not locate that region.
        """
        return self.state.designed_count if assessment.has_support_error else self.state.calls_made

    def count_posterior_samples(self, assessment: Assessment, rng: Generator) -> float:
        """Return the size that a validation set needs to serve as the posterior, if it must.

        The size allows for the uneven weights that no further training would remove.
        """
        return 0

    def get_refit_samples(self, assessment: Assessment) -> Samples | None:
        """Return the samples that replace the chain as the posterior, if any do."""
        return None

    @property
    def _chain_points(self) -> WeightedPoints:
        """As many samples of the chain as are available, with or without theory."""
        chain = self.state.chain
        replayed = WeightedPoints(chain.known_parameters, chain.weights, chain.ess)
        return self.problem.chain_points or replayed

    def _choose_start_samples(self, held_out: Samples | None) -> Samples:
        """Return weighted samples that lie roughly in the posterior."""
        return self.state.chain

    def _choose_held_out_rows(self) -> Array | None:
        """Return a mask of the chain samples that validate the surrogate, if there are enough."""
        chain, shared = self.state.chain, self.state.shared_samples
        if not can_train_surrogate(chain):
            return None
        has_enough_shared = shared is not None and len(shared) >= INITIAL_TRAINING_SIZE
        stride = _VALIDATION_STRIDE_IF_SHARING if has_enough_shared else _VALIDATION_STRIDE
        return np.asarray(np.arange(len(chain)) % stride == 0)

    def _train_posterior(self) -> SurrogatePosterior | None:
        """Return the posterior on a surrogate, if that can be trained and validated.

        The held-out samples are those of the latest design that were drawn from the posterior, if
        enough of them worked, and else a part of the chain.
        """
        problem, split, state = self.problem, self.split, self.state
        if problem.priors is None:
            return None
        # This generator differs between rounds, and depends on no seed and on no validation.
        rng = np.random.default_rng([len(state.chain), len(state.earlier), state.latest is None])
        rows = state.latest[0].select_validation_rows(state.latest[1]) if state.latest else None
        if state.latest and rows is not None and rows.sum() >= self.settings.min_ess:
            design, latest = state.latest
            designed = [*state.earlier, *([] if rows.all() else [latest.select_rows(~rows)])]
            samples = state.chain, designed, latest.select_rows(rows)
            surrogate, half_sample = train_surrogates(problem, split, state, *samples)
            held_out = design.compute_posterior_samples(split, problem.data, latest, surrogate)
        elif (rows := self._choose_held_out_rows()) is not None:
            held_out = state.chain.select_rows(rows)
            samples = state.chain.select_rows(~rows), state.designed_samples, held_out
            surrogate, half_sample = train_surrogates(problem, split, state, *samples)
        else:
            return None
        sampler = self.adapt_sampler(surrogate, held_out, rng)
        return self._validate_posterior(sampler, half_sample, held_out, rng)

    def _validate_posterior(
        self, sampler: AdaptedSampler, half_sample: Surrogate, held_out: Samples, rng: Generator
    ) -> SurrogatePosterior:
        """Return the posterior, with the errors that a validation design shows if there is one."""
        split, simulations, surrogate = self.split, self.problem.simulations, sampler.surrogate
        samples, errors, earlier = held_out, None, None
        if self.state.validation is not None:
            design, evaluated = self.state.validation
            pilot = sampler.make_simulations(make_pilot_simulations(simulations), surrogate)
            failure_count = len(self.state.list_rejected_parameters())
            expects_failures = failure_count >= self.problem.settings.min_failure_count
            errors = measure_errors(sampler, pilot, design, evaluated, expects_failures)
            if np.isfinite(errors.observed):
                earlier, data = held_out, self.problem.data
                samples = design.compute_posterior_samples(split, data, evaluated, surrogate)
        return SurrogatePosterior(
            split, sampler, half_sample, samples, simulations, rng, self.settings, errors, earlier
        )

    def _assess_surrogate(self, posterior: SurrogatePosterior) -> Assessment:
        """Return the assessment with a pilot estimate on the surrogate, or with its rejection."""
        validation, errors, settings = posterior.validation, posterior.errors, self.settings
        is_validated = self.state.validation is not None
        assessment = Assessment(surrogate_posterior=posterior, is_validated=is_validated)
        if errors and np.isinf(errors.observed):
            reason = "the pipeline fails throughout its posterior"
            return replace(assessment, rejection_reason=reason)
        chi2 = max(validation.smooth_chi2, errors.validation_chi2 if errors else 0)
        if chi2 > settings.max_validation_chi2:
            # Each doubling of the calls should lower χ² by the factor that the last one did.
            gain = validation.half_sample_chi2 / max(validation.validation_chi2, np.spacing(1))
            doublings = 1 + np.log(chi2 / settings.max_validation_chi2) / np.log(max(gain, 1.01))
            return replace(
                assessment,
                rejection_reason=f"it misses the true theory by a χ² of {chi2:.2g}",
                needs_exploration=validation.validation_chi2 > _EXPLORATION_CHI2,
                evaluation_factor=2 ** min(doublings, _MAX_EVALUATION_FACTOR),
            )
        pilot = run_pilot(posterior, self.problem.simulations, self.problem.threshold)
        is_unresolved = pilot.unresolved_fraction > settings.max_unresolved_fraction
        if is_unresolved or not posterior.has_resolved_p(pilot.lowest_p):
            reason = "too few draws from its posterior contribute to p"
            return replace(assessment, rejection_reason=reason)
        return replace(
            assessment,
            pilot=pilot,
            surrogate_pilot=pilot,
            is_precise=pilot.error_ratio <= 1,
            # Errors fall at least as the square root of the number of calls.
            evaluation_factor=max(pilot.error_ratio**2, assessment.evaluation_factor),
        )

    def _compare_with_chain(
        self, assessment: Assessment, posterior: SurrogatePosterior, pilot: PilotEstimate
    ) -> Assessment:
        """Return the assessment, with whether the chain is a sample of `posterior`.

        A chain that is one validates the surrogate, if it covers the integrand of p.
        """
        chain, points = self.state.chain, self._chain_points
        is_far = has_different_distribution(posterior, chain, points)
        if is_far or could_change_verdict(posterior, pilot, points):
            if self.problem.posterior == CHAIN:
                # The chain holds a prior or a cut that the pipeline lacks.
                assessment = self._assess_chain_alone(has_unknown_priors=True)
            return replace(assessment, chain_disagrees=True)
        if assessment.is_validated:
            return assessment
        residuals = self.problem.data - chain.theory
        tails = self.split.drop_subsets().compute_tails(residuals, approximate=True)
        ess = compute_integrand_ess(chain.weights, tails)[0]
        return replace(assessment, is_validated=bool(ess >= self.settings.min_integrand_ess))

    def _assess_chain_alone(self, *, has_unknown_priors: bool = False) -> Assessment:
        """Return the assessment without a surrogate."""
        if (pilot := self._run_chain_pilot(has_unknown_priors)) is None:
            return Assessment(needs_exploration=True)
        return Assessment(pilot, is_precise=pilot.error_ratio <= 1)

    def _run_chain_pilot(self, has_unknown_priors: bool = False) -> PilotEstimate | None:
        """Return the pilot estimate from the chain's linear response to the data."""
        problem = self.problem
        lacks_priors = problem.resample_priors and (has_unknown_priors or problem.auxiliary is None)
        posterior = LinearResponsePosterior(
            self.split, problem.data, self.state.chain, self.settings, lacks_priors
        )
        return run_pilot(posterior, problem.simulations, problem.threshold)
