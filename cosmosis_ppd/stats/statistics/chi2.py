"""The χ² statistic of Doux et al. (2021), which gives `p`, `p_tilde` and the verdict.

docs/method.md defines it in equations 1 to 4.
"""

from collections.abc import Sequence
from typing import override

import numpy as np

from ...parallel.threads import run_concurrently
from ...results.estimate import NO_ESTIMATE, NO_P_TILDE, Estimate
from ...results.plots import Plots
from ...results.result import BlindSafeNote, Sensitivity, SubsetResult
from ..calibration.fiducials import calibrate_at_other_fiducials, could_reverse_verdict
from ..calibration.importance import calibrate_by_importance
from ..calibration.look_elsewhere import compute_ecdf, compute_minimum_ranks, correct_look_elsewhere
from ..calibration.p_tilde import Calibration, add_failure_errors, calibrate_p_values
from ..calibration.pilot import PilotEstimate
from ..follow_up.dropped_points import draw_emulated_samples, drop_points
from ..follow_up.histogram import compute_histogram
from ..follow_up.sensitivity import compute_sensitivity
from ..posterior.surrogate_posterior import SurrogatePosterior
from ..problem import PointSelection, TestProblem
from ..samples import Samples
from ..split import WHOLE, Split
from .base import Statistic, StatisticOutput

_HIGH_P_TILDE = 0.99
"""Under the null hypothesis, a larger p̃ is as rare as a failure at the default threshold."""


class Chi2(Statistic):
    """The probability that a replica has a larger χ² than the data, with its follow-up analyses."""

    name, symbol, latex, calibrated_latex = "chi2", "p", "p", r"\tilde p"

    @override
    def evaluate_test(
        self, problem: TestProblem, pilot: PilotEstimate, samples: Samples
    ) -> StatisticOutput:
        split = pilot.posterior.split
        calibration = _calibrate_test(problem, pilot, samples)
        output = describe_estimates(problem, split, calibration.p, calibration.p_tilde)
        output.ranks = compute_ecdf(calibration.approximate_z[0])
        output.fields |= problem.kind.describe_best_fit(split, problem.data, samples)
        output.fields |= {
            "method": calibration.method,
            "simulations_refitted": calibration.estimated_count,
            "significance": calibration.compute_significance(),
            "simulated_p": calibration.simulated_p,
        }
        if failed_weight := samples.failures.weight:
            output.notes.append(
                f"Samples with {failed_weight:.2%} of the weight failed in the pipeline."
            )
        if calibration.p_tilde[0].get_interval()[0] > _HIGH_P_TILDE:
            note = f"p̃ is above {_HIGH_P_TILDE}, which hints at an overestimated covariance."
            output.notes.append(BlindSafeNote(note))
            output.fields["flags"] = (f"p_tilde_above_{_HIGH_P_TILDE}",)

        failing_pair = _add_lowest_pair(output, problem, split, calibration)
        if problem.method == "auto" and problem.kind.has_fiducial_point:
            _add_robustness(output, problem, pilot, calibration)
        contours = None
        if points := problem.drop or failing_pair:
            if isinstance(pilot.posterior, SurrogatePosterior):
                samples = draw_emulated_samples(pilot.posterior, samples, problem.trainer)
            output.fields["dropped"], contours = drop_points(problem, samples, points)
        output.fields["plots"] = Plots(calibration=compute_histogram(calibration), dropped=contours)
        return output


def describe_estimates(
    problem: TestProblem, split: Split, p: Sequence[Estimate] = (), p_tilde: Sequence[Estimate] = ()
) -> StatisticOutput:
    """Return the estimates and verdicts of a test and of its subsets.

    `p` and `p_tilde` follow the order of `split.subsets`. Either is empty if there are no values.
    """
    # The paper's recipe overstates p̃ by an unknown factor, so the true value could be zero.
    alternatives = (0.0,) if problem.method == "importance" else ()

    def make_subset_result(name: str, point_count: int) -> SubsetResult:
        index = split.subset_indices.get(name)
        raw = p[index] if p and index is not None else NO_ESTIMATE
        calibrated = p_tilde[index] if p_tilde and index is not None else NO_P_TILDE
        return SubsetResult(
            estimates={"p": raw, "p_tilde": calibrated},
            verdict=calibrated.verdict(problem.threshold, alternatives),
            n_points=point_count,
        )

    whole = make_subset_result(WHOLE, len(split.replicated))
    subsets = {
        name: make_subset_result(name, int(np.sum(mask & problem.replicated)))
        for name, mask in problem.subsets.items()
    }
    return StatisticOutput(whole.estimates, {"verdict": whole.verdict, "subsets": subsets})


def _calibrate_test(problem: TestProblem, pilot: PilotEstimate, samples: Samples) -> Calibration:
    """Return p and p̃ by the test's method, with errors that allow for failed samples."""
    if problem.method == "importance":
        chain, data = problem.calibration_chain or (samples, problem.data)
        calibration = calibrate_by_importance(pilot.posterior, problem.simulations, chain, data)
    else:
        calibration = calibrate_p_values(pilot, problem.simulations)
    return add_failure_errors(calibration, samples.failures, problem.threshold)


def _add_lowest_pair(
    output: StatisticOutput, problem: TestProblem, split: Split, calibration: Calibration
) -> PointSelection | None:
    """Add the bin pair with the lowest p̃ to `output`, with its look-elsewhere `global_p`.

    Return that pair's points, if its p̃ is at most the threshold and the fit can do without them.
    """
    indices = {name: index for name, index in split.subset_indices.items() if name in problem.pairs}
    if not indices:
        return None

    def get_values(name: str) -> tuple[float, float]:
        return calibration.p_tilde[indices[name]].value, calibration.p[indices[name]].value

    lowest = min((name for name in problem.pairs if name in indices), key=get_values)
    p_tilde = calibration.p_tilde[indices[lowest]]
    ranks = compute_minimum_ranks(
        compute_ecdf(calibration.approximate_z[index], p_tilde.get_interval()[-1])
        for index in set(indices.values())
    )
    output.fields["lowest_pair"] = lowest
    output.estimates = {**output.estimates, "global_p": correct_look_elsewhere(ranks, p_tilde)}

    pair = problem.pairs[lowest]
    mask = pair.mask & problem.given & problem.replicated
    can_drop = 0 < mask.sum() < problem.replicated.sum()
    is_low = p_tilde.is_below_threshold(problem.threshold)
    return PointSelection(pair.text, mask) if is_low and can_drop else None


def _add_robustness(
    output: StatisticOutput, problem: TestProblem, pilot: PilotEstimate, calibration: Calibration
) -> None:
    """Add to `output` how p̃ depends on the fiducial point, and the test's sensitivity."""
    simulations, threshold = problem.simulations, problem.threshold
    fiducials, p_tilde = problem.other_fiducials, calibration.p_tilde[0]

    def calibrate_other_fiducials() -> tuple[float, ...]:
        if not could_reverse_verdict(pilot, simulations, fiducials, p_tilde.value, threshold):
            return ()
        return calibrate_at_other_fiducials(pilot, simulations, fiducials)

    def estimate_sensitivity() -> Sensitivity | None:
        if not problem.probes:
            return None
        return compute_sensitivity(pilot, simulations, calibration, threshold, problem.probes)

    others, sensitivity = run_concurrently(calibrate_other_fiducials, estimate_sensitivity)
    verdict, first_verdict = p_tilde.verdict(threshold, others), output.fields["verdict"]
    if verdict != first_verdict:
        note = (
            f"It would {first_verdict} at the fiducial point, but other samples that fit as well "
            "reverse that, so it is undecided."
        )
        output.notes.append(BlindSafeNote(note))
    output.fields |= {
        "verdict": verdict,
        "sensitivity": sensitivity,
        "p_tilde_other_fiducials": others or None,
    }
