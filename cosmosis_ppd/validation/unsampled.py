"""Parameters that a chain did not sample, and that the pipeline varies or fixes differently.

Whether a data point depends on a parameter is found by changing the parameter at the chain's best
sample. In this module, `config` is a test's section, `source` is the pipeline's theory for its
chain, and masks have the shape (point,).
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np

from ..arrays import Array, Mask
from ..chains.priors import read_header_parameters
from ..config.schema import TestConfig
from ..exceptions import PPDError
from ..pipeline.cache import list_likelihood_names
from ..pipeline.cached_pipeline import CallBatch
from ..pipeline.chain_theory import PipelineTheory
from ..results.result import BlindSafeNote
from ..stats.settings import AccuracySettings

_TRIAL_QUANTILES = (0.3, 0.7)
"""A parameter is moved to whichever of these quantiles of its prior is further from its value."""
_TRIAL_PAIR_COUNT = 16
"""The pairs of samples that are tried, until one works, to find what a likelihood depends on."""


def list_drawn_parameters(
    config: TestConfig, source: PipelineTheory, given: Mask, replicated: Mask
) -> tuple[str, ...]:
    """Return the parameters to draw from their priors, of those that only the pipeline varies.

    They are those that the `replicated` points depend on, and in a refit the `given` points too.

    Raises
    ------
    PPDError
        If there are any and some points are given, unless the option `unsampled` says what to do.
        Also, except in a refit, if the given points depend on one that the replicated points depend
        on or that the header has no value for.
    """
    chain = source.chain
    trial_values = {}
    for name, parameter in source.pipeline.parameters.items():
        if parameter.is_varied() and name not in chain.names:
            values = [float(parameter.denormalize_from_prior(q)) for q in _TRIAL_QUANTILES]
            trial_values[name] = max(values, key=lambda value: abs(value - source.fixed[name]))
    if not trial_values or config.unsampled in ("fixed", "pipeline"):
        return ()

    names = np.array(list(trial_values))
    not_in_header = ~np.isin(names, list(read_header_parameters(chain.header)))
    # One call that changes all parameters usually shows that none of them matters.
    (affected,) = find_affected_points(config, source, [trial_values])
    if not affected[replicated].any() and not (not_in_header.any() and affected[given].any()):
        return ()

    changes = [{name: value} for name, value in trial_values.items()]
    affected = find_affected_points(config, source, changes)
    affects_replicated = affected[:, replicated].any(axis=1)
    affects_given = affected[:, given].any(axis=1)
    undrawable = names[affects_given & (affects_replicated | not_in_header)].tolist()
    if undrawable and not config.refit:
        raise PPDError(
            f"The pipeline varies {', '.join(undrawable)}, which {chain.label} did not sample, "
            "and the points of this test depend on that. The given points do, so it can't be "
            "drawn from its prior (unsampled = prior). Set 'unsampled = fixed' to hold it at the "
            "value in the chain's header (else the pipeline's start), or fix it in the values file."
        )
    drawn = names[affects_replicated | (affects_given & config.refit)].tolist()
    if drawn and config.unsampled == "stop" and given.any():
        raise PPDError(
            f"The replicated points depend on {', '.join(drawn)}, which the pipeline varies and "
            f"{chain.label} did not sample. Set 'unsampled = prior' to draw that from its prior, "
            "or 'unsampled = fixed' to hold it at the value in the chain's header."
        )
    return tuple(drawn)


def list_drawn_priors(config: TestConfig, source: PipelineTheory) -> tuple[str, ...]:
    """Return the pipeline's unreadable likelihoods that depend on the drawn parameters alone.

    They are part of those parameters' prior, unless `likelihoods` in [pipeline] leaves them out.
    """
    pipeline, sampled_count = source.pipeline, len(source.chain.names)
    names = list_likelihood_names(pipeline.metadata.scalar_names)
    ini = pipeline.cosmosis_pipeline.options
    listed = ini.get("pipeline", "likelihoods", fallback=" ".join(names)).lower().split()
    names = [name for name in names if name in listed and name not in pipeline.likelihoods.names]
    if not (names and source.drawn):
        return ()
    samples = source.get_parameters(source.choose_rows(_TRIAL_PAIR_COUNT + 1)[0])
    for first, second in pairwise(samples):
        # From the first call to the second the drawn parameters change, and then the sampled ones.
        mixed = np.r_[first[:sampled_count], second[sampled_count:]]
        calls = CallBatch(config.name, source.names, np.array([first, mixed, second]), source.fixed)
        _, scalars = pipeline.submit_calls(calls)()
        log_likes = np.array([scalars[f"likelihoods--{name}_like"] for name in names])
        if np.isfinite(log_likes).all():
            depends_on_drawn, depends_on_sampled = np.diff(log_likes).T != 0
            return tuple(compress(names, depends_on_drawn & ~depends_on_sampled))
    raise PPDError(
        f"The pipeline fails at most draws of {', '.join(source.drawn)} from the prior. Narrow "
        "that prior to where the pipeline works."
    )


def check_fixed_values(
    config: TestConfig, source: PipelineTheory, fitted: Mask, tested: Mask
) -> list[str]:
    """Return a note if a test depends on parameters that header and pipeline fix differently.

    The header's value is the right one if the `fitted` points depend on the parameter. If only the
    `tested` points do, raise PPDError unless the option `unsampled` says which value to take.
    """
    parameters = source.pipeline.parameters
    # None stands for a value that the pipeline leaves to a module's default.
    values: dict[str, float | None] = {n: None for n in source.fixed if n not in parameters}
    values |= {name: p.start for name, p in parameters.items() if not p.is_varied()}
    differing = {n: value for n, value in values.items() if source.fixed.get(n, value) != value}
    if not differing:
        return []
    if not find_affected_points(config, source, [differing])[0, fitted | tested].any():
        return []
    changes = [{name: value} for name, value in differing.items()]
    affected = find_affected_points(config, source, changes)
    names = np.array(list(differing))
    affects_fit, affects_test = affected[:, fitted].any(axis=1), affected[:, tested].any(axis=1)
    if (ambiguous := names[affects_test & ~affects_fit].tolist()) and config.unsampled != "fixed":
        raise PPDError(
            f"The header of {source.chain.label} and the pipeline fix {', '.join(ambiguous)} at "
            "different values. The chain's fit does not depend on that, but this test does. Set "
            "'unsampled = pipeline' to take the pipeline's fixed values, or 'unsampled = fixed' to "
            "take the header's. Or give the values file the header's."
        )
    listed = ", ".join(names[affects_fit | affects_test]) or ", ".join(names)
    note = f"The test fixes {listed} as the chain's header does, and not as the pipeline does."
    return [BlindSafeNote(note)]


def find_affected_points(
    config: TestConfig, source: PipelineTheory, changes: Sequence[Mapping[str, float | None]]
) -> Mask:
    """Return the points whose theory at the chain's best sample is affected by each of `changes`.

    A change holds new values of fixed parameters, where None removes a parameter from the call. The
    result has the shape (change, point). A failed call affects all points.
    """
    base = source.make_calls(source.chain.find_best_rows(1), config.name)
    futures = []
    for change in ({}, *changes):
        fixed = {n: value for n, value in {**base.fixed, **change}.items() if value is not None}
        futures.append(source.pipeline.submit_calls(replace(base, fixed=fixed)))
    theory = np.vstack([future()[0] for future in futures])
    sigma, settings = source.pipeline.likelihoods.sigma, source.pipeline.settings
    return ~is_same_theory(theory[1:], theory[0], sigma, settings)


def is_same_theory(theory: Array, other: Array, sigma: Array, settings: AccuracySettings) -> Mask:
    """Return where two theories differ by under `theory_tolerance` × `sigma`, elementwise.

    A NaN agrees with nothing. At the default tolerance, even a shift of every point of the longest
    data vector changes χ² by under 0.01 on average.
    """
    return np.asarray(np.abs(theory - other) < settings.theory_tolerance * sigma)
