"""The result of one test, and the records nested in it. docs/results.md defines the fields."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Literal, Self

from ..arrays import Array
from .estimate import Verdict
from .names import get_probe_symbol
from .plots import Plots
from .record import UNSTORED, Record, RecordWithEstimates

CALIBRATED_SUFFIX = "_tilde"
"""The suffix that turns the name of a raw statistic into that of its calibrated value."""


class BlindSafeNote(str):
    """A note that a blind run keeps: it reveals no parameter, theory, residual or raw statistic."""


class PointsResult(RecordWithEstimates):
    """The p-values and the verdict for some replicated points: a whole test, or a subset of it.

    Attributes
    ----------
    n_points
        The number of replicated points.
    verdict
        "pass", "fail" or "undecided", from p̃ and its error (see `Estimate.verdict`).
    """

    n_points: int
    verdict: Verdict

    @property
    def p(self) -> float | None:
        """The raw p-value (equation 3). It is None in a blind run, or if it has no estimate."""
        return self.get("p")

    @property
    def p_tilde(self) -> float | None:
        """The calibrated p-value p̃ (equation 4). It is None if it has no estimate."""
        return self.get("p_tilde")

    @property
    def statistics(self) -> list[str]:
        """The raw names of the statistics that were computed, such as ["p", "delta_ppd"]."""
        calibrated = [name for name in self.estimates if name.endswith(CALIBRATED_SUFFIX)]
        return [name.removesuffix(CALIBRATED_SUFFIX) for name in calibrated]


class SubsetResult(PointsResult):
    """The result for a likelihood, a probe, a bin pair, or a subset that the user named.

    Attributes
    ----------
    probe
        The name of the data set, for a probe or a bin pair.
    bins
        The two bin numbers, for a bin pair.
    """

    BLIND_SAFE = ("n_points", "verdict", "probe", "bins")

    probe: str | None = None
    bins: tuple[int, ...] | None = None

    @property
    def bins_text(self) -> str:
        """The bin numbers as text, such as "(2,4)". It is empty unless the subset is a bin pair."""
        return "({},{})".format(*self.bins) if self.bins else ""

    def format_label(self, name: str) -> str:
        """Return a label such as "ξ₋(2,4)", or `name` if the subset is not a probe or bin pair."""
        return get_probe_symbol(self.probe) + self.bins_text if self.probe else name


class ParameterShift(Record):
    """The shift `sigma` of a parameter's mean and its `error`, in posterior standard deviations."""

    sigma: float
    error: float


class DroppedPoints(RecordWithEstimates):
    """The effect of dropping some given points, estimated by importance reweighting.

    Its estimates are the test's `p` and `p_tilde` without those points.

    Attributes
    ----------
    selection, n_dropped
        The dropped points, as a selection and as a count.
    ess
        The effective sample size of the reweighted posterior.
    reweighting_holds
        Whether the reweighting is reliable. If it is not, `note` gives the remedy.
    shifts
        The shift of each parameter, by name.
    """

    selection: str
    n_dropped: int
    ess: int
    reweighting_holds: bool
    note: str | None = None
    shifts: Mapping[str, ParameterShift] | None = None


class DetectableAmplitude(Record):
    """The fractional excess in a probe that the test detects with 90% power.

    Attributes
    ----------
    value
        The excess, or None if no trial value reaches that power.
    rough
        True if the excess moves the parameters to where the surrogate extrapolates, or if there
        is no surrogate.
    """

    value: float | None
    rough: bool


class Sensitivity(Record):
    """The systematic errors that a test can detect.

    Attributes
    ----------
    amplitudes
        The detectable excess in each probe, by name.
    covariance_rescale
        The factor on the covariance that would change the verdict, or None if none would.
    """

    amplitudes: Mapping[str, DetectableAmplitude]
    covariance_rescale: float | None


class FiducialPoint(Record):
    """The posterior sample θ_fid, around whose theory the simulations are drawn (equation N2).

    Attributes
    ----------
    chain, row
        The chain, and the sample's row in it, counted from 0.
    parameters
        The sample's values by `section--name`. A blind run omits them.
    """

    BLIND_SAFE = ("chain", "row")

    chain: str
    row: int
    parameters: Mapping[str, float] | None = None


class LikelihoodRoles(Record):
    """The names of a test's likelihoods, by their role in it.

    Attributes
    ----------
    given, replicated
        Those that have given points, and those that have replicated points.
    as_prior
        Those that the chain was fitted to and that are not tested, so that they act as a prior.
    untested
        Those that keep the gate closed because they are not tested.
    """

    BLIND_SAFE = ("given", "replicated", "as_prior", "untested")

    given: tuple[str, ...]
    replicated: tuple[str, ...]
    as_prior: tuple[str, ...]
    untested: tuple[str, ...] | None = None


class Result(PointsResult):
    """The result of one test. A test on arrays has none of the fields about chain files.

    docs/results.md defines the fields of `results.json`. Two others are not in that file.

    Attributes
    ----------
    plots
        The data of the test's figures, which `plot_data.json` stores.
    simulated_p : (n_sim,) or None
        The raw p-value of each simulation. It is not stored.
    """

    BLIND_SAFE = (
        *("n_points", "verdict", "kind", "n_given", "method", "posterior", "flags"),
        *("given_in_words", "replicated_in_words", "likelihoods", "chain", "chain_ess", "fiducial"),
        *("pipeline_calls", "calls_needed", "diagnosis", "p_tilde_other_fiducials", "lowest_pair"),
        *("subsets", "resample_priors"),
    )

    kind: Literal["goodness_of_fit", "consistency"]
    n_given: int
    method: str | None
    posterior: str | None = None
    resample_priors: bool | None = None
    flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    given_in_words: str | None = None
    replicated_in_words: str | None = None
    likelihoods: LikelihoodRoles | None = None
    chain: str | None = None
    chain_ess: float | None = None
    independent_samples: float | None = None
    burn_in_rows: int | None = None
    likelihood_scatter: float | None = None
    failed_weight: float | None = None
    fiducial: FiducialPoint | None = None

    samples_used: int | None = None
    pipeline_calls: int | None = None
    calls_needed: int | None = None
    simulations_refitted: int | None = None
    surrogate_misfit: float | None = None
    refit_ess: float | None = None
    refit_chain: str | None = None

    significance: float | None = None
    chi2: float | None = None
    dof: float | None = None
    diagnosis: tuple[Diagnosis, ...] | None = None
    p_tilde_other_fiducials: tuple[float, ...] | None = None
    lowest_pair: str | None = None
    sensitivity: Sensitivity | None = None
    dropped: DroppedPoints | None = None
    subsets: Mapping[str, SubsetResult] = field(default_factory=dict)

    plots: Plots = field(default_factory=Plots, metadata=UNSTORED)
    simulated_p: Array | None = field(default=None, metadata=UNSTORED)

    def get_significant_diagnosis(self, threshold: float) -> Diagnosis | None:
        """Return the most significant template if its `global_p` is at most `threshold`."""
        best = self.diagnosis[0] if self.diagnosis else None
        return best if best and best.estimates["global_p"].is_below_threshold(threshold) else None

    def add_notes(self, *notes: str) -> Result:
        """Return a copy with `notes` appended."""
        return replace(self, notes=(*self.notes, *notes))

    def apply_blinding(self) -> Self:
        """Return the blinded result, with its blind-safe notes and a count of the others."""
        notes = [note for note in self.notes if isinstance(note, BlindSafeNote)]
        if hidden_count := len(self.notes) - len(notes):
            notes.append(BlindSafeNote(f"The blind run hides {hidden_count} note(s)."))
        return replace(super().apply_blinding(), notes=tuple(notes))

    def __repr__(self) -> str:
        shown = {"kind": self.kind, "verdict": self.verdict}
        shown |= {name: self[name] for name in (*self.estimates, "p_tilde_error", "notes")}
        return f"Result({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


class Diagnosis(RecordWithEstimates):
    """The fit of one systematic template to a test's data (docs/diagnosis.md).

    Its estimates are `p_tilde`, the p-value of this template alone, and `global_p`, which is
    corrected for the look-elsewhere effect over all templates of the test.

    Attributes
    ----------
    shape
        The kind of template: one of `BUILT_IN_KINDS`, such as "amplitude", or the user's name.
    points
        The selection of points that it affects or, for "prior", the name of the parameter.
    as_good
        Whether it is degenerate with the most significant template, within Δχ² = 4.
    size, size_error
        Its generalised least-squares amplitude and standard error. A blind run omits them.
    """

    BLIND_SAFE = ("shape", "points", "as_good")

    shape: str
    points: str
    as_good: bool
    size: float | None = None
    size_error: float | None = None
