"""The reuse of pipeline calls at other tests' chains, as training data for a test's surrogate.

The source test provides the samples, and the target test trains on them.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Array, Mask
from ..pipeline.chain_theory import ChainTheory, PipelineTheory
from ..runtime.files import compute_digest
from ..stats.priors import Prior, is_within_limits
from ..stats.samples import Samples
from ..validation.resolved_test import ResolvedTest
from ..validation.unsampled import find_affected_points
from .validated_theory import ValidatedTheorySource


def share_samples(
    sources: Sequence[ValidatedTheorySource], *, is_enabled: bool
) -> list[ValidatedTheorySource]:
    """Return the sources with access to each other's initial samples, and keys that cover those.

    The samples are ordered by their sources' keys, so that the tests' names do not affect a result.
    """
    compatible = {
        s: _list_compatible_sources(s.test, sources) if is_enabled else [] for s in sources
    }
    futures = {s: s.submit_samples(s.initial_count) for s in sources if any(compatible.values())}
    samples = {source: future() for source, future in futures.items()}
    results = []
    for target, others in compatible.items():
        others.sort(key=lambda other: other.key)
        names = target.test.source.names
        sets = [
            (_get_parameters(names, s.test.source, samples[s]), samples[s].theory) for s in others
        ]
        collector = partial(collect_shared_samples, sets, target.points) if sets else None
        key = compute_digest(target.key, [other.key for other in others])
        results.append(replace(target, key=key, collect_shared_samples=collector))
    return results


def _get_parameters(names: Sequence[str], source: ChainTheory, samples: Samples) -> Array:
    """Return the parameters `names` at the `samples` of a `source`, which varies or fixes them."""
    columns = {**source.fixed, **dict(zip(source.names, samples.known_parameters.T, strict=True))}
    return np.column_stack([np.broadcast_to(columns[name], len(samples)) for name in names])


def collect_shared_samples(
    shared_sets: Sequence[tuple[Array, Array]],
    points: Mask,
    target_samples: Samples,
    priors: Sequence[Prior] | None,
) -> Samples | None:
    """Return the distinct samples of `shared_sets` that a target can use, or None if none is left.

    Parameters
    ----------
    shared_sets
        For each source, the target's parameters (sample, parameter) and the theory (sample, point).
    points : (point,)
        A mask of the data points at which the target needs theory.
    target_samples : Samples
        The target's samples. Copies of them are excluded, since some are held out for validation.
    priors : sequence of Prior, optional
        The target's priors. Only samples strictly within their limits are used.
    """
    if priors is None:
        return None
    parameters = np.vstack([values for values, _ in shared_sets])
    combined = np.vstack([target_samples.known_parameters, parameters])
    first_rows = np.unique(combined, return_index=True, axis=0)[1] - len(target_samples)
    rows = np.sort(first_rows[first_rows >= 0])
    rows = rows[is_within_limits(priors, parameters[rows], strict=True)]
    if not rows.size:
        return None
    theory = np.vstack([values for _, values in shared_sets])
    return Samples(theory[rows][:, points], np.ones(len(rows)), parameters[rows])


def _list_compatible_sources(
    test: ResolvedTest, sources: Sequence[ValidatedTheorySource]
) -> list[ValidatedTheorySource]:
    """Return those `sources` that `test` can train on, with one for each distinct chain theory.

    A compatible source uses the same pipeline, and covers the points and parameters of `test`. Some
    sources differ in a parameter that `test` holds fixed. They are all excluded if one pipeline
    call with those differences changes the theory of `test`.
    """
    target = test.source
    if not isinstance(target, PipelineTheory) or test.priors is None:
        return []
    # The order is reversed so that the first test that uses a theory represents it.
    compatible = {
        source: other
        for other in reversed(sources)
        if isinstance(source := other.test.source, PipelineTheory)
        and source is not target
        and source.pipeline is target.pipeline
        and source.needed[test.used].all()
        and set(target.names) <= {*source.names, *source.fixed}
    }
    differences = {source: _find_differences(target, source) for source in compatible}
    changes = {name: value for values in differences.values() for name, value in values.items()}
    if changes and find_affected_points(test.config, target, [changes])[0, test.used].any():
        return [other for source, other in compatible.items() if not differences[source]]
    return list(compatible.values())


def _find_differences(target: PipelineTheory, source: PipelineTheory) -> dict[str, float | None]:
    """Return the parameters that `target` does not vary, and `source` varies or fixes otherwise.

    The values are those at the best sample of `source`, or None if it lacks the parameter.
    """
    best_call = source.make_calls(source.chain.find_best_rows(1), "").get_call(0)
    return {
        name: value
        for name, value in (dict.fromkeys(target.fixed) | dict(best_call)).items()
        if name not in target.names and (name in source.names or target.fixed.get(name) != value)
    }
