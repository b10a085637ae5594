"""The validation of each chain against the pipeline, before most pipeline calls are made.

docs/inputs.md states the rule. No tolerance here chooses between two verdicts: one that is exceeded
either stops the run, or makes it analyse both posteriors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..exceptions import PPDError, add_error_context
from ..stats.problem import PIPELINE
from ..stats.samples import Samples
from ..stats.settings import AccuracySettings
from .budget import PILOT_SAMPLE_COUNT, count_initial_samples
from .comparison import LogLikelihoodComparison, StoredLikelihood
from .inputs import Inputs
from .posterior_choice import choose_posterior
from .resolve import resolve_test
from .resolved_test import ResolvedTest
from .selection import CandidateSelection

_OFFSET_PER_POINT = 0.5
"""The mean increase in ln L when one point is left out, since its mean χ² is one."""
_DRY_RUN_SAMPLE_COUNT = 4
"""These suffice to find an exact match, but not to judge any other."""
_PREDICTION_REMEDY = "If it is from independent data, set 'given = none' and 'replicate'."


def confirm_selections(tests: Sequence[ResolvedTest], inputs: Inputs) -> list[ResolvedTest]:
    """Return the tests, resolved again with the selection that each stored ln L supports."""
    confirmed = []
    for test, samples in fetch_samples(tests, inputs, PILOT_SAMPLE_COUNT):
        with add_error_context(test.name):
            selection = _identify_selection(test, samples)
            _check_against_options(test, selection)
            if selection is not test.selection or not test.kind.has_fiducial_point:
                test = resolve_test(test.config, inputs, selection=selection)
        confirmed.append(test)
    return confirmed


def compare_chains(
    tests: Sequence[ResolvedTest], inputs: Inputs
) -> dict[ResolvedTest, LogLikelihoodComparison]:
    """Return the comparison of stored with recomputed ln L, at each test's initial samples.

    The pilot samples are compared first, so that most refusals cost few calls.
    """
    comparisons = {}
    for max_count in (PILOT_SAMPLE_COUNT, np.inf):
        for test, samples in fetch_samples(tests, inputs, max_count):
            with add_error_context(test.name):
                comparison = StoredLikelihood(test, samples).compare_selection(test.selection)
                if not inputs.options.dry_run:
                    check_comparison(comparison)
                    choose_posterior(comparison)
            comparisons[test] = comparison
    return comparisons


def fetch_samples(
    tests: Sequence[ResolvedTest], inputs: Inputs, max_count: float = np.inf
) -> Iterator[tuple[ResolvedTest, Samples]]:
    """Yield each test with up to `max_count` of its initial samples, evaluated in one batch."""
    if inputs.options.dry_run:
        max_count = _DRY_RUN_SAMPLE_COUNT
    futures = {}
    for test in tests:
        count = count_initial_samples(test, inputs.options)
        # Saved theory is read in one pass over the file, so fewer samples would cost no less.
        count = count if test.uses_saved_theory else int(min(count, max_count))
        futures[test] = test.source.submit_samples(count, test.name)
    for test, future in futures.items():
        with add_error_context(test.name):
            samples = future()
        yield test, samples


def check_failures(samples: Samples, settings: AccuracySettings) -> None:
    """Raise `PPDError` if too much weight has no theory. The pilot samples may have twice that."""
    factor = 2 if len(samples) <= PILOT_SAMPLE_COUNT else 1
    if samples.failures.weight > factor * settings.max_failed_weight:
        raise samples.failures.make_error()


def check_comparison(comparison: LogLikelihoodComparison) -> None:
    """Raise `PPDError` if the fitted points remain unknown, or the chain is of other data."""
    test, selection = comparison.test, comparison.selection
    config, label = test.config, test.chain.label
    check_failures(comparison.samples, test.settings)
    if comparison.is_exact or not selection.points.any():
        return
    similar = (c for c in test.candidates if np.array_equal(c.points, selection.points))
    for member in (member for c in similar for member in c.fitted_members.values()):
        if member.unsupported_reason and config.posterior != PIPELINE:
            raise PPDError(f"The header of {label} {member.unsupported_reason}")
    difference = f"The ln L stored in {label} differs from that of {selection.points.sum()} points"
    if _could_lack_points(comparison) and not config.given and not config.posterior:
        raise PPDError(
            f"{difference} by an offset of {comparison.offset:.1f}, as if it had fewer points. "
            "State its points with 'given'. If it was fitted to other data, with a wider "
            "covariance or as a Student-t, set 'posterior = pipeline' to test the pipeline's."
        )
    std = comparison.residual_std
    if comparison.is_varying and not selection.is_declared:
        raise PPDError(
            f"{difference} by a scatter of {std:.2g}, and its header does not show which it was "
            f"fitted to. State its points with 'given'. {_PREDICTION_REMEDY}"
        )
    if not np.isfinite(std):
        raise PPDError(f"The ln L stored in {label} is not finite at every sample. Remove those.")
    # A likelihood with the Hessian −A has the variance tr A²/2 ≤ tr A/2 about its own peak.
    explained_variance = max(comparison.compute_curvature(), 0) / 2
    if std**2 - explained_variance > test.settings.max_residual_std**2 and not config.posterior:
        raise PPDError(
            f"{difference} by a scatter of {std:.1f}, so it was fitted to other data or with "
            "another model. Name its own pipeline with 'pipeline', or set 'posterior = pipeline' "
            "to test the pipeline's posterior all the same. If the difference is a likelihood "
            f"that the pipeline lacks, set 'posterior = chain'. {_PREDICTION_REMEDY}"
        )


def _identify_selection(test: ResolvedTest, samples: Samples) -> CandidateSelection:
    """Return a selection that matches the stored ln L exactly, or else the declared one."""
    stored, predicted = StoredLikelihood(test, samples), test.source.predicted
    declared = stored.compare_selection(test.selection)
    whole_likelihoods = [mask & predicted for mask in test.points.group_by_likelihood().values()]
    masks = (predicted, test.fitted | test.replicated, *whole_likelihoods, np.zeros_like(predicted))
    candidates = [candidate for candidate in test.candidates if predicted[candidate.points].all()]
    candidates += map(test.selection.replace_points, masks)
    others = [] if declared.is_exact else list(map(stored.compare_selection, candidates))
    best = min([declared, *others], key=lambda comparison: comparison.mismatch)
    if others and best is declared and not (test.fitted.any() or test.config.has_no_given_points):
        # An independent χ² would add to the variance of the stored ln L, and not cancel it.
        closest = min(others, key=lambda comparison: comparison.residual_std)
        if closest.residual_std**2 < declared.residual_std**2 / 2:
            raise PPDError(
                f"The header of {test.chain.label} shows none of the likelihoods here, but its "
                f"stored ln L follows the χ² of {closest.selection.points.sum()} of their points. "
                f"If it was fitted to them, state them with 'given'. {_PREDICTION_REMEDY}"
            )
    selection = best.selection.add_likelihoods(best.external_names)
    if selection.is_declared or best.is_varying:
        return selection
    return replace(selection, is_declared=True)


def _could_lack_points(comparison: LogLikelihoodComparison) -> bool:
    """Return whether the residual lies between 0 and χ²/2, as the χ²/2 of omitted points would."""
    is_positive = comparison.compute_mean(comparison.residual < 0) == 0
    max_offset = comparison.compute_mean(comparison.chi2) / 2 + _OFFSET_PER_POINT
    return is_positive and _OFFSET_PER_POINT < comparison.offset <= max_offset


def _check_against_options(test: ResolvedTest, selection: CandidateSelection) -> None:
    """Raise `PPDError` if the identified `selection` contradicts `like_name` or `given`."""
    label = test.chain.label
    if test.fitted.any() and not selection.points.any():
        raise PPDError(
            f"The likelihood stored in {label} is that of the pipeline's other likelihoods, so it "
            f"was not fitted to '{' or '.join(test.likelihoods.names)}'. Correct like_name, or use "
            f"a chain fitted to the given points. {_PREDICTION_REMEDY}"
        )
    if np.any((selection.points != test.fitted) & test.stated):
        raise PPDError(
            f"given = {test.config.given} is {test.fitted.sum()} points, but {label} was fitted to "
            f"{selection.points.sum()}, of which {np.sum(selection.points & test.fitted)} are "
            "among them. Remove 'given', use a chain fitted to those points, or set refit = T."
        )
