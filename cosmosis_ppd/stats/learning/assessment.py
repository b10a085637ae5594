"""What a test can conclude from the theory that it has so far."""

from dataclasses import dataclass

from ..calibration.pilot import PilotEstimate
from ..posterior.surrogate_posterior import SurrogatePosterior


@dataclass(frozen=True)
class Assessment:
    """A test's posterior after one round of active learning, and how far it can be trusted.

    Attributes
    ----------
    pilot
        The pilot estimate on the posterior to report, or None if there is no usable posterior.
    surrogate_posterior
        The posterior on the surrogate, if one could be trained.
    surrogate_pilot
        The pilot estimate on the surrogate, if that lacks at most a larger validation set.
    rejection_reason
        Why the surrogate can't be used, or an empty string. `pilot` then rests on the chain alone.
    is_validated
        Whether pipeline evaluations cover the integrals of p.
    is_precise
        Whether the error on p̃ meets its target.
    evaluation_factor
        The factor on all calls so far that should reach the target. It is infinite if none would.
    needs_exploration
        Whether the surrogate has yet to locate the posterior.
    chain_disagrees
        Whether the chain's samples differ from the posterior on the surrogate.
    """

    pilot: PilotEstimate | None = None
    surrogate_posterior: SurrogatePosterior | None = None
    surrogate_pilot: PilotEstimate | None = None
    rejection_reason: str = ""
    is_validated: bool = False
    is_precise: bool = False
    evaluation_factor: float = 2.0
    needs_exploration: bool = False
    chain_disagrees: bool = False

    @property
    def lacks_validation(self) -> bool:
        """Whether `pilot` rests on a surrogate that no pipeline evaluations validate."""
        uses_surrogate = self.pilot is not None and self.pilot is self.surrogate_pilot
        return uses_surrogate and not self.is_validated

    @property
    def has_support_error(self) -> bool:
        """Whether the error is too large, and the pipeline failed or worked unexpectedly."""
        errors = self.surrogate_posterior and self.surrogate_posterior.errors
        pilot = self.surrogate_pilot
        return bool(errors and errors.observed and pilot and pilot.error_ratio > 1)
