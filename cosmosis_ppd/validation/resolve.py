"""The resolution of a test's section into its points, noise, priors and source of theory."""

from dataclasses import replace

import numpy as np

from ..arrays import Mask
from ..chains.priors import find_chain_priors
from ..config.schema import TestConfig
from ..config.selection import (
    has_likelihood_term,
    select_decided_points,
    select_mentioned_likelihoods,
    select_points,
)
from ..exceptions import PPDError
from ..likelihoods.points import Points, format_pair_name
from ..pipeline.chain_theory import ChainTheory, PipelineTheory
from ..results.result import BlindSafeNote
from ..stats.kinds import classify_test
from ..stats.noise import compute_cholesky
from .candidates import (
    get_allowed_points,
    get_saved_points,
    is_prediction,
    list_candidates,
    list_header_candidates,
    read_fit_header,
)
from .header_modules import list_external_likelihoods
from .inputs import Inputs, check_sampled
from .resolved_test import RefitTest, ResolvedTest
from .selection import CandidateSelection
from .unsampled import check_fixed_values, is_same_theory, list_drawn_parameters, list_drawn_priors


def resolve_test(
    config: TestConfig,
    inputs: Inputs,
    *,
    selection: CandidateSelection | None = None,
    replicated: Mask | None = None,
) -> ResolvedTest:
    """Resolve a test against its chain and likelihoods, with every check that needs few calls.

    Parameters
    ----------
    selection
        What the chain was fitted to, once its stored ln L has confirmed that. By default it is
        what the header and the option `given` declare.
    replicated
        The replicated points of a scan's test, in place of the option `replicate`.
    """
    chain, is_confirmed = inputs.load_chain(config), selection is not None
    likelihoods = inputs.load_likelihoods(config)
    pipeline, points = inputs.open_pipeline(config), likelihoods.points
    allowed, saved = _find_available_points(config, inputs)
    candidates, selected, stated = _list_possible_fits(config, inputs, selection, allowed)
    selection = selection or candidates[0]
    fitted = selection.points
    if pipeline and fitted.any():
        check_sampled(chain, chain.names, pipeline)

    # The terms `all` and `rest` cover the likelihoods that the chain or the option `given` has.
    scope = points.expand_to_likelihoods(fitted | selected) | (not fitted.any())
    given = fitted
    if config.refit and config.given:
        given = selected | (fitted & allowed & ~stated)
    elif config.refit:
        if replicated is None:
            replicated = select_points(config.replicate, points, default_scope=scope)
        given = fitted & allowed & ~replicated
    if replicated is None:
        replicated = _select_replicated_points(config, points, given, scope)
    replicated = replicated & allowed
    kind, used = classify_test(given, replicated), fitted | given | replicated

    notes = _describe_selection(selection, candidates[0])
    source: ChainTheory
    pipeline_source = inputs.get_pipeline_theory(config, used) if pipeline else None
    if saved is not None and _can_use_saved_theory(config, inputs, saved, pipeline_source, used):
        source = inputs.get_saved_theory(config, saved)
    elif pipeline_source is None:
        raise PPDError(
            f"{config.chain} has no theory for some of the points that it was fitted to."
        )
    else:
        notes += check_fixed_values(config, pipeline_source, fitted, given | replicated)
        drawn: tuple[str, ...] = ()
        # The stored ln L may yet show that a chain had some points, which draws would obscure.
        if is_confirmed or kind.has_fiducial_point:
            drawn = list_drawn_parameters(config, pipeline_source, given, replicated)
        if not kind.has_fiducial_point:
            notes.append(_describe_prediction(drawn))
        source = pipeline_source = inputs.get_pipeline_theory(config, used, drawn)
    priors = find_chain_priors(chain, source.names, pipeline.parameters if pipeline else {})
    if priors is None and config.refit:
        raise PPDError(
            f"refit = T needs the priors of {config.chain}, and neither its header nor the "
            "pipeline has the ones that it was run with. Give the pipeline those values and priors "
            "files."
        )

    fit_header = read_fit_header(config, chain.header)
    test = (RefitTest if config.refit else ResolvedTest)(
        config=config,
        settings=inputs.config.accuracy,
        chain=chain,
        likelihoods=likelihoods,
        source=source,
        pipeline_source=pipeline_source,
        drawn_prior_names=list_drawn_priors(config, pipeline_source) if pipeline_source else (),
        selection=selection,
        candidates=tuple(candidates),
        declared_external_names=list_external_likelihoods(fit_header, pipeline),
        stated=stated & (not config.refit),
        given=given,
        replicated=replicated,
        subsets=_list_subsets(config, points, used, replicated),
        dropped=_select_dropped_points(config, points, given),
        priors=priors,
        notes=tuple(notes),
        templates=inputs.get_templates(likelihoods),
    )
    compute_cholesky(test.noise.covariance)  # This refuses a covariance that has no factor.
    return test


def _find_available_points(config: TestConfig, inputs: Inputs) -> tuple[Mask, Mask | None]:
    """Return the points that a test may use, and those whose theory its chain has saved, if any.

    Raises `PPDError` if the test needs a pipeline that is missing or a likelihood that is unread.
    """
    pipeline = inputs.open_pipeline(config)
    if config.refit and pipeline is None:
        raise PPDError("refit = T needs a pipeline to call. %include its ini file.")
    if pipeline:
        terms = f"{config.given} {config.replicate}"
        for name, reason in pipeline.unreadable_reasons.items():
            if has_likelihood_term(terms, name, pipeline.likelihoods.points):
                raise PPDError(f"The likelihood '{name}' can't be selected ({reason}).")
    allowed, saved = get_allowed_points(inputs, config), get_saved_points(inputs, config)
    return allowed & saved if pipeline is None and saved is not None else allowed, saved


def _can_use_saved_theory(
    config: TestConfig, inputs: Inputs, saved: Mask, source: PipelineTheory | None, used: Mask
) -> bool:
    """Return whether a chain's theory at the `saved` points can replace the pipeline's `source`.

    The two must agree at the best sample. Otherwise the pipeline is called, so that the stored
    ln L is compared with the pipeline's as for any other chain.
    """
    if source is None or not saved[used].all():
        return bool(saved[used].all())
    if config.refit or source.pipeline.has_varying_modes:
        return False
    rows = source.chain.find_best_rows(1)
    stored = inputs.get_saved_theory(config, saved).submit_rows(rows, np.ones(1), config.name)()
    theory = source.pipeline.submit_calls(source.make_calls(rows, config.name))()[0]
    sigma, settings = source.pipeline.likelihoods.sigma, source.pipeline.settings
    return bool(is_same_theory(theory[0], stored.theory[0], sigma, settings)[used].all())


def _list_possible_fits(
    config: TestConfig, inputs: Inputs, confirmed: CandidateSelection | None, allowed: Mask
) -> tuple[list[CandidateSelection], Mask, Mask]:
    """Return what a chain may have been fitted to, and what the option `given` says about that.

    Returns
    -------
    candidates
        The selections, starting with the most probable.
    selected
        The points that `given` selects.
    stated
        The points that it selects or excludes. Likelihoods that the test does not mention stay as
        they were fitted.
    """
    likelihoods = inputs.load_likelihoods(config)
    candidates = list_candidates(inputs, config)
    empty, points = CandidateSelection.select_none(likelihoods), likelihoods.points
    if is_prediction(inputs, config):
        return [empty, *candidates], empty.points, np.full(len(points), config.has_no_given_points)
    if not candidates[0].points.any():
        if not config.given and config.weights == "old":
            raise PPDError(
                f"The header of {config.chain} describes the importance run, so its given points "
                "are unknown. State them with 'given = '."
            )
        # The header of an importance run has other points, but may show the same noise.
        primary_points = (points.likelihood == likelihoods.names[0]) & allowed
        similar = list_header_candidates(inputs, config, inputs.load_header(config))
        candidates = [similar[0].replace_points(primary_points), *similar]
    if not config.given:
        return candidates, empty.points, empty.points
    scope = points.expand_to_likelihoods((confirmed or candidates[0]).points)
    selected = select_points(config.given, points, default_scope=scope)
    stated = select_decided_points(config.given, selected, points)
    stated = stated | select_mentioned_likelihoods(config.replicate, points)
    selected &= allowed
    if config.refit:
        return candidates, selected, stated
    agreeing = (c for c in candidates if np.array_equal(c.points & allowed & stated, selected))
    restated = candidates[0].replace_points(selected | (candidates[0].points & ~stated))
    return [replace(next(agreeing, restated), is_declared=True), *candidates], selected, stated


def _select_replicated_points(config: TestConfig, points: Points, given: Mask, scope: Mask) -> Mask:
    """Return the points of the option `replicate`, which are the `given` ones by default."""
    if config.replicate.lower() == "rest" and given[scope].all():
        raise PPDError(
            "'rest' is empty, as all points seem to be given. If the chain was fitted to fewer "
            "than its header shows, state them with 'given'."
        )
    return select_points(config.replicate, points, ~given, scope) if config.replicate else given


def _select_dropped_points(config: TestConfig, points: Points, given: Mask) -> Mask | None:
    """Return the `given` points that the option `drop` selects, or None without that option."""
    if not config.drop:
        return None
    scope = points.expand_to_likelihoods(given)
    dropped = select_points(config.drop, points, default_scope=scope) & given
    if not dropped.any() or np.array_equal(dropped, given):
        raise PPDError(f"drop = {config.drop} must select some of the given points, and not all.")
    return dropped


def _list_subsets(
    config: TestConfig, points: Points, used: Mask, replicated: Mask
) -> dict[str, Mask]:
    """Return the replicated points of each likelihood, probe, bin pair and user-named subset."""
    likelihoods, named = points.group_by_likelihood(replicated), points.qualify_names(used)
    # A likelihood without bins is always named, since its data sets need not identify it.
    subsets = {
        name: mask
        for name, mask in likelihoods.items()
        if len(likelihoods) > 1 or not (mask.all() or points.has_bins[mask].any())
    }
    pairs = {format_pair_name(*pair): mask for pair, mask in named.group_by_bin_pair().items()}
    for name, mask in (named.group_by_probe() | pairs).items():
        subsets.setdefault(name, mask)
    subsets = {name: mask & replicated for name, mask in subsets.items() if mask[replicated].any()}
    for name, text in config.subsets:
        scope = points.expand_to_likelihoods(used)
        mask = select_points(text, points, default_scope=scope) & replicated
        if not mask.any() or (subsets.get(name, mask) != mask).any():
            raise PPDError(
                f"The subset '{name}' is empty within the replicated points, or its name is taken. "
                "Select replicated points, under a new name."
            )
        subsets[name] = mask
    return subsets


def _describe_prediction(drawn: tuple[str, ...]) -> str:
    """Return the note of a test with nothing given, whose `drawn` parameters the chain lacks."""
    from_priors = f", and {', '.join(drawn)} from the priors" if drawn else ""
    return BlindSafeNote(
        "The chain was fitted to none of these data, so nothing is given. Each simulation draws "
        f"its true parameters from the chain{from_priors}."
    )


def _describe_selection(selection: CandidateSelection, expected: CandidateSelection) -> list[str]:
    """Return notes if the points differ from the `expected` ones, or the covariance is scaled."""
    notes, points = [], selection.likelihoods.points
    # A header need not show which whole likelihoods there were.
    in_header = points.expand_to_likelihoods(expected.points)
    if not np.array_equal(selection.points & in_header, expected.points):
        notes.append(
            f"The chain's stored ln L shows that it was fitted to {selection.points.sum()} "
            f"points, where its header suggests {expected.points.sum()}."
        )
    factors = (selection.noise.sigma / selection.likelihoods.sigma) ** 2
    for name, mask in points.group_by_likelihood(selection.points).items():
        factor = factors[mask][0]
        if np.allclose(factors[mask], factor) and not np.isclose(factor, 1):
            subject = f"covariance of {name}" if len(selection.members) > 1 else "covariance"
            notes.append(f"The {subject} is scaled by {factor:.4g}, as in the chain's likelihood.")
    return list(map(BlindSafeNote, notes))
