"""The output of a dry run: each test's points, and the expected pipeline calls and time."""

from collections.abc import Mapping

import numpy as np

from ..runtime.log import format_duration
from ..validation.budget import compute_budget, count_initial_samples, estimate_further_calls
from ..validation.comparison import LogLikelihoodComparison
from ..validation.inputs import Inputs
from ..validation.posterior_choice import describe_untested
from ..validation.resolved_test import ResolvedTest


def describe_dry_run(
    comparisons: Mapping[ResolvedTest, LogLikelihoodComparison], inputs: Inputs, process_count: int
) -> str:
    """Return the text that a dry run prints."""
    lines = ["Dry run: the configuration is valid, as far as a few samples of each chain show."]
    options, tests = inputs.options, list(comparisons)
    counted_keys: set[str] = set()
    # Each of these holds the expected value and the maximum.
    total_calls, total_seconds = np.zeros(2, int), np.zeros(2)
    for test, comparison in comparisons.items():
        initial_count = 0
        if source := test.pipeline_source:
            cache = source.pipeline.cache
            further_count = estimate_further_calls(test, tests, options)
            if not test.uses_saved_theory:
                rows, _ = source.choose_rows(count_initial_samples(test, options))
                keys = set(source.make_calls(rows, test.name).compute_keys())
                initial_count = cache.count_missing(keys - counted_keys)
                counted_keys |= keys
                # If the initial samples are cached, the further calls probably are too.
                further_count = further_count if cache.count_missing(keys) else 0
            calls = initial_count + np.array([further_count, compute_budget(test, tests, options)])
            total_calls += calls
            total_seconds += calls * source.pipeline.metadata.seconds_per_call / process_count
        lines += _describe_points(test, initial_count)
        lines += [f"  {note}" for note in describe_untested(comparison, inputs.config)]
        if comparison.has_residual and test.fitted.any() and not test.config.posterior:
            lines.append(
                "  The chain's stored ln L differs from the pipeline's. The run will test both "
                "posteriors, or stop, unless 'posterior' names one."
            )
    expected_time, max_time = map(format_duration, total_seconds)
    lines.append(
        f"\nExpected: {total_calls[0]} pipeline calls, about {expected_time} on {process_count} "
        "process(es), and the analysis.\nTests that are hard, or lie near the threshold, ask for "
        f"more: at most {total_calls[1]} calls in all, about {max_time}."
    )
    return "\n".join(lines)


def _describe_points(test: ResolvedTest, call_count: int) -> list[str]:
    """Return the lines with a test's kind, its initial calls, and its points in each probe."""
    lines = [f"\n{test.name}: {test.kind.name.replace('_', ' ')}, {call_count} calls to start with"]
    probes = test.points.group_by_probe()
    for role, mask in (("given", test.given), ("replicated", test.replicated)):
        counts = {name: np.sum(probe & mask) for name, probe in probes.items()}
        parts = ", ".join(f"{name} {count}" for name, count in counts.items() if count)
        lines.append(f"  {role:<11}{mask.sum()} points ({parts})")
    return lines
