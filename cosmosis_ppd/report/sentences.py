"""The results as English sentences, for a cosmologist who has not read the documentation."""

import math

from ..results import names
from ..results.estimate import Estimate
from ..results.result import Diagnosis, DroppedPoints, Result
from ..results.run import RunResult
from ..results.summary import format_estimate, format_probability, format_relation
from ..stats.diagnosis.templates import AMPLITUDE, OFFSET, PRIOR, SLOPE, TILT

_MAX_LISTED = 4
"""The number of items that a sentence lists before it gives a count of the remainder."""
_VERDICT_VERBS = {
    "fail": ("fails", "fail"),
    "undecided": ("is undecided", "are undecided"),
    "pass": ("passes", "pass"),
}
"""The singular and plural verbs of each verdict, in the order in which they are reported."""


def summarize_run(run: RunResult) -> list[str]:
    """Return a run's conclusion: the verdicts, the most significant systematic and the gate.

    Each item is one paragraph. The tests of a scan are left out of the count of verdicts, and the
    most discrepant of them is named separately.
    """
    scan_names = [row.test for row in run.scan.ranking] if run.scan else []
    verdicts = {name: test.verdict for name, test in run.tests.items() if name not in scan_names}
    lines, total = [], len(verdicts)
    for verdict, (singular, plural) in _VERDICT_VERBS.items():
        group = [name for name in verdicts if verdicts[name] == verdict]
        if len(group) == 1:
            lines.append(f"The test {group[0]} {singular}.")
        elif len(group) == total:
            lines.append(f"All {total} tests {plural}.")
        elif group:
            lines.append(f"{len(group)} of {total} tests {plural}: {_abbreviate_list(group)}.")
    failed_name = next((name for name in verdicts if verdicts[name] == "fail"), None)
    if failed_name is not None:
        lines += _locate_failure(failed_name, run.tests[failed_name])
    parts = [part for name in verdicts for part in _list_failing_parts(run, name)]
    if parts:
        verb = "fails" if len(parts) == 1 else "fail"
        lines.append(f"Although the whole test does not fail, {_abbreviate_list(parts)} {verb}.")
    lines += _summarize_diagnoses(run, has_failure=failed_name is not None or bool(parts))
    if run.scan and (global_p := run.scan.estimates["global_p"]).exists:
        part = scan_names[0].removeprefix("scan_").replace("_", " ")
        lines.append(
            f"Of {len(scan_names)} parts of the data, each tested against the rest, the most "
            f"discrepant is {part}. {_describe_global_p(global_p, 'those parts')}"
        )
    roles = [test.likelihoods for test in run.tests.values() if test.likelihoods]
    if untested := list(dict.fromkeys(name for role in roles for name in role.as_prior)):
        lines.append(f"Not tested, though a chain was fitted to it: {names.join_words(untested)}.")
    if run.gate:
        lines.append(f"The gate to unblinding is {'closed' if run.closing_the_gate else 'open'}.")
    return lines


def _locate_failure(test_name: str, test: Result) -> list[str]:
    """Return a sentence that names the failing likelihoods of a test, if only some of them fail."""
    replicated = test.likelihoods.replicated if test.likelihoods else ()
    verdicts = {name: subset.verdict for name, subset in test.subsets.items()}
    failed = [name for name in replicated if verdicts.get(name) == "fail"]
    if not 0 < len(failed) < len(replicated):
        return []
    return [f"In {test_name}, the failure is in the likelihood {names.join_words(failed)}."]


def _list_failing_parts(run: RunResult, test_name: str) -> list[str]:
    """Return a phrase for each failing subset of a test that does not fail as a whole.

    Bin pairs are many, so only the lowest counts, and only if its global p-value fails too.
    """
    if (test := run.tests[test_name]).verdict == "fail":
        return []
    has_low_pair = test.lowest_pair and test.estimates["global_p"].is_below_threshold(run.threshold)
    phrases = []
    for name, subset in test.subsets.items():
        is_counted = subset.bins is None or (has_low_pair and name == test.lowest_pair)
        if is_counted and subset.verdict == "fail":
            p_tilde = format_relation(subset.estimates["p_tilde"])
            phrases.append(f"{subset.format_label(name)} in {test_name} (p̃ {p_tilde})")
    return phrases


def _summarize_diagnoses(run: RunResult, *, has_failure: bool) -> list[str]:
    """Return sentences on the most significant systematic template in any test of a run."""
    # The lowest global p-value ranks first. Upper limits tie, and then a goodness-of-fit test and
    # more points are preferred, since they cover more of the data.
    ranks = {
        name: (-best["global_p"], test.kind == "goodness_of_fit", test.n_points)
        for name, test in run.tests.items()
        if (best := test.get_significant_diagnosis(run.threshold))
    }
    if not ranks:
        if not any(test.diagnosis for test in run.tests.values()):
            return []
        outcome = "explains the failure" if has_failure else "is significant"
        return [f"None of the systematic templates that were fitted {outcome}."]

    name, global_p = max(ranks, key=ranks.__getitem__), run.estimates["diagnosis_global_p"]
    if has_failure:
        opening = f"The most significant systematic, found in {name}, is"
    elif global_p.is_below_threshold(run.threshold):
        opening = f"In {name}, a search for systematics detects"
    else:
        opening = f"In {name}, a search for systematics finds marginal evidence of"
    return [
        f"{opening} {_describe_best_templates(run.tests[name])}.",
        _describe_global_p(global_p, "all templates and tests"),
    ]


def describe_diagnosis(test: Result, threshold: float) -> str:
    """Describe the outcome of a test's diagnosis. The text is empty if it has none."""
    if not test.diagnosis:
        return ""
    count, global_p = len(test.diagnosis), test.diagnosis[0].estimates["global_p"]
    if test.get_significant_diagnosis(threshold) is None:
        if count == 1:
            return f"The one systematic template is not significant: p̃ {format_relation(global_p)}."
        return (
            f"None of the {count} systematic templates is significant: the lowest global p-value "
            f"is {format_estimate(global_p)}."
        )
    significance = f"Its p̃ is {format_estimate(global_p)}."
    if count > 1:
        significance = _describe_global_p(global_p, f"{count} templates")
    return f"The diagnosis detects {_describe_best_templates(test)}. {significance}"


def _describe_best_templates(test: Result) -> str:
    """Return a noun phrase for the most significant template and those degenerate with it."""
    phrases = [describe_systematic(entry) for entry in test.diagnosis or () if entry.as_good]
    if (count := len(phrases)) == 1:
        return phrases[0]
    if count > _MAX_LISTED:
        phrases[_MAX_LISTED:] = [f"{count - _MAX_LISTED} more"]
    return f"one of {count} degenerate templates: {'; or '.join(phrases)}"


def describe_systematic(entry: Diagnosis) -> str:
    """Return a noun phrase for a fitted template, with its amplitude unless the run is blind.

    An example is "an amplitude of cosmic shear ξ₊ that is 7.2 ± 4.3% too low". The amplitudes of
    `AMPLITUDE` and `TILT` are fractions of the theory, and are given as percentages.
    """
    points = names.describe_selection(entry.points)
    amplitude = percentage = ""
    if entry.size is not None and entry.size_error is not None:
        amplitude = _format_measurement(entry.size, entry.size_error)
        percentage = _format_measurement(100 * entry.size, 100 * entry.size_error) + "%"
    of_amplitude = f" of {amplitude}" if amplitude else ""
    if entry.shape == PRIOR:
        parameter = names.describe_parameter(entry.points)
        return f"a pull{of_amplitude} on {parameter}, against its prior"
    if entry.shape == AMPLITUDE:
        if not percentage:
            return f"an error in the amplitude of {points}"
        direction = "low" if percentage.startswith("-") else "high"
        return f"an amplitude of {points} that is {percentage.lstrip('-')} too {direction}"
    if entry.shape == TILT:
        slope = f", of {percentage} per e-fold" if percentage else ""
        return f"a tilt with scale in {points}{slope}"
    if entry.shape == OFFSET:
        return f"a constant offset{of_amplitude} in {points}"
    if entry.shape == SLOPE:
        return f"a linear slope{of_amplitude} in the magnitudes of {points}"
    template = f"the template '{entry.shape}', in {points}"
    return f"{amplitude} times {template}" if amplitude else template


def describe_test(test: Result) -> str:
    """State a test's question by its given and replicated points, with the best χ² of a fit."""
    replicated = f"{test.replicated_in_words or 'the data'} ({test.n_points} points)"
    given = f"{test.given_in_words or 'the data'} ({test.n_given} points)"
    if not test.n_given:
        return f"Does another experiment's chain predict {replicated}? None of these data is given."
    if test.kind == "consistency":
        return f"Given {given}, does the model predict {replicated}?"
    fitted = "the same points" if test.n_given == test.n_points else given
    text = f"Does the model fit {replicated}? It was fitted to {fitted}."
    if test.chi2 is not None:
        text += f" The best χ² is {test.chi2:.1f} for {test.dof:.1f} degrees of freedom."
    return text


def describe_p_tilde(test: Result) -> str:
    """State a test's calibrated p-value and its meaning."""
    if not (p_tilde := test.estimates["p_tilde"]).exists:
        return "The calibrated p-value p̃ could not be estimated."
    return (
        f"The calibrated p-value is p̃ {format_relation(p_tilde, with_error=True)}. This is the "
        "probability, under the null hypothesis, of a discrepancy at least as large."
    )


def describe_lowest_pair(test: Result) -> str:
    """Describe the bin pair with the lowest p̃. The text is empty if the test has no bin pairs."""
    if test.lowest_pair is None:
        return ""
    pair = test.subsets[test.lowest_pair]
    return (
        f"The most discrepant bin pair is {pair.format_label(test.lowest_pair)}, with p̃ "
        f"{format_relation(pair.estimates['p_tilde'])}. "
        f"{_describe_global_p(test.estimates['global_p'], 'all bin pairs')}"
    )


def list_findings(test: Result) -> list[str]:
    """Return a test's notes, and its results for other fiducial points and dropped points."""
    lines = list(test.notes)
    if others := test.p_tilde_other_fiducials:
        lines.append(
            f"With the chain's other best samples as the fiducial point, p̃ ranges from "
            f"{format_probability(min(others))} to {format_probability(max(others))}."
        )
    if test.dropped:
        points = names.describe_selection(test.dropped.selection)
        lines.append(f"Without {points}, {_describe_shifts(test.dropped)}")
    return lines


def _describe_shifts(dropped: DroppedPoints) -> str:
    """Complete "Without these points, ..." with the largest shift, that of S₈, and the new p̃."""
    if not (shifts := dropped.shifts):
        return dropped.note or ""

    def describe_shift(name: str) -> str:
        direction = "rises" if shifts[name].sigma > 0 else "falls"
        distance = f"{abs(shifts[name].sigma):.2f} standard deviations"
        return f"{names.describe_parameter(name)} {direction} by {distance}"

    largest = max(shifts, key=lambda name: abs(shifts[name].sigma))
    clauses = [f"{describe_shift(largest)}, which is the largest shift"]
    clauses += [describe_shift(key) for key in shifts if key.endswith("--s_8") and key != largest]
    text = ", and ".join(clauses) + "."
    if dropped.estimates:
        p, p_tilde = (format_relation(dropped.estimates[name]) for name in ("p", "p_tilde"))
        text += f" The test then gives p {p} and p̃ {p_tilde}."
    return text


def describe_sensitivity(test: Result) -> str:
    """Describe the errors that a test can detect. The text is empty if they were not computed."""
    if test.sensitivity is None:
        return ""
    detectable, undetectable, lines = [], [], []
    for probe, amplitude in test.sensitivity.amplitudes.items():
        if amplitude.value is None:
            undetectable.append(names.describe_probe(probe))
        else:
            qualifier = "roughly " if amplitude.rough else ""
            detectable.append(f"{qualifier}{amplitude.value:.0%} in {names.describe_probe(probe)}")
    if excesses := names.join_words(detectable, "or"):
        lines.append(f"The test has 90% power to detect an excess of {excesses}.")
    if probes := names.join_words(undetectable, "or"):
        lines.append(f"The test is insensitive to an excess in {probes}.")
    if (factor := test.sensitivity.covariance_rescale) is None:
        lines.append("No rescaling of the covariance would change the verdict.")
    else:
        lines.append(f"Multiplying the covariance by {factor:.2f} would change the verdict.")
    return " ".join(lines)


def _describe_global_p(global_p: Estimate, trials: str) -> str:
    """Return a sentence that states a p-value corrected for a search over `trials`."""
    value = format_estimate(global_p)
    return f"Its global p-value, corrected for the look-elsewhere effect over {trials}, is {value}."


def _format_measurement(value: float, error: float) -> str:
    """Format `value` ± `error`, rounded to two significant digits of the error."""
    exponent = math.floor(math.log10(error))
    if -4 < exponent < 4:
        decimals = max(1 - exponent, 0)
        return f"{value:.{decimals}f} ± {error:.{decimals}f}"
    return f"({value / 10**exponent:.1f} ± {error / 10**exponent:.1f})e{exponent}"


def _abbreviate_list(items: list[str]) -> str:
    """Join `items` into an English list, with a count in place of two or more excess items."""
    if len(items) > _MAX_LISTED + 1:
        items = [*items[:_MAX_LISTED], f"{len(items) - _MAX_LISTED} more"]
    return names.join_words(items)
