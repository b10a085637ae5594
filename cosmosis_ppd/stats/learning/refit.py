"""One round of active learning for a test whose chain was fitted to other points."""

from dataclasses import replace
from typing import override

import numpy as np

from ..calibration.pilot import PilotEstimate
from ..posterior.design_points import REJECTED_FRACTION
from ..posterior.surrogate_posterior import SurrogatePosterior
from ..samples import Samples, normalise_log_weights
from .assessment import Assessment
from .learner import Learner

_NUGGET_TARGET_ESS = 70
"""The target ESS of the posterior, if a theory that is not smooth makes its weights uneven."""


class RefitLearner(Learner):
    """Derives the posterior on the surrogate. The chain only trains that.

    The last validation set is the derived posterior, so it must be large enough to serve as a
    chain. Without a surrogate there is no posterior at all.
    """

    @override
    def can_design_points(self, assessment: Assessment) -> bool:
        return True

    @override
    def count_useful_calls(self, assessment: Assessment) -> int:
        return self.state.designed_count

    @override
    def count_posterior_samples(self, assessment: Assessment, rng: np.random.Generator) -> float:
        size: float = self.settings.min_refit_ess
        posterior = assessment.surrogate_posterior
        if not (assessment.surrogate_pilot and posterior):
            return size
        surrogate, samples = posterior.sampler.surrogate, posterior.validation_set
        target_ess, efficiency = size, posterior.sampler.estimate_efficiency(rng)
        if surrogate.nugget_factor.size:
            target_ess, efficiency = _NUGGET_TARGET_ESS, min(efficiency, samples.ess / len(samples))
        if surrogate.rejected_region:
            efficiency *= 1 - REJECTED_FRACTION
        return max(size, target_ess / efficiency)

    @override
    def get_refit_samples(self, assessment: Assessment) -> Samples | None:
        posterior = assessment.surrogate_posterior
        return posterior.validation_set if posterior else None

    @override
    def _choose_start_samples(self, held_out: Samples | None) -> Samples:
        if held_out is not None and held_out.ess >= self.settings.min_ess:
            return held_out
        samples = self.state.combine_samples()
        chi2 = self.split.compute_given_chi2(self.problem.data - samples.theory)
        return replace(samples, weights=normalise_log_weights(-chi2 / 2))

    @override
    def _choose_held_out_rows(self) -> None:
        return None

    @override
    def _assess_surrogate(self, posterior: SurrogatePosterior) -> Assessment:
        assessment = super()._assess_surrogate(posterior)
        samples, settings = posterior.validation_set, self.settings
        if assessment.pilot is None:
            return assessment
        if len(samples) < settings.min_refit_ess or samples.ess < settings.min_ess:
            reason = (
                f"its posterior rests on only {len(samples)} true samples, with an effective "
                f"sample size of {samples.ess:.0f}"
            )
            return replace(assessment, pilot=None, is_precise=False, rejection_reason=reason)
        # A nugget makes the true weights uneven, which no training can change.
        is_smooth = not posterior.sampler.surrogate.nugget_factor.size
        is_too_small = is_smooth and samples.ess < settings.min_refit_ess
        return replace(assessment, is_precise=assessment.is_precise and not is_too_small)

    @override
    def _compare_with_chain(
        self, assessment: Assessment, posterior: SurrogatePosterior, pilot: PilotEstimate
    ) -> Assessment:
        return assessment

    @override
    def _run_chain_pilot(self, has_unknown_priors: bool = False) -> None:
        return None
