"""The selections that a chain may have been fitted to, according to its header.

In this module, `config` is a test's section. Masks have the shape (point,), over all likelihoods
that were read for that test.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Mask
from ..chains.header import Header, find_theory_columns
from ..chains.paths import find_chain_files
from ..chains.table import read_header
from ..config.schema import TestConfig
from ..config.selection import select_decided_points, select_points
from ..exceptions import PPDError
from ..likelihoods.module_options import is_option_enabled
from .header_modules import list_header_selections
from .inputs import Inputs
from .selection import CandidateSelection, LikelihoodSelection


def read_fit_header(config: TestConfig, header: Header) -> Header:
    """Return the header of the run that sampled a test's posterior.

    With `weights = old`, that is the input of the importance sampler. The header has no ini files
    if that input is missing, or if the importance sampler added to the input's likelihood.
    """
    options = header.importance_options
    if config.weights == "old" and (original := Path(options.get("input", ""))).is_file():
        return read_header(original)
    if config.weights == "old" or is_option_enabled(options, "add_to_likelihood"):
        return replace(header, comments=())
    return header


def list_header_candidates(
    inputs: Inputs, config: TestConfig, header: Header
) -> list[CandidateSelection]:
    """Return the selection that the modules in `header` state, and then its variations.

    A variation differs from the stated selection, or from the empty one, in one likelihood.
    """
    likelihoods = inputs.load_likelihoods(config)
    choices = [list_header_selections(inputs, config, header, m) for m in likelihoods.members]
    empty = CandidateSelection.select_none(likelihoods)
    stated = empty.add_likelihoods(header.likelihoods or ())
    is_declared = bool(header.modules)
    for index, selections in enumerate(choices):
        if selections and selections[0].similarity:
            stated = stated.replace_member(index, selections[0])
            is_declared &= _is_unambiguous(selections)

    variations = [
        base.replace_member(index, member)
        for base in (stated, empty)
        for index, selections in enumerate(choices)
        for member in (*selections, empty.members[index])
    ]
    distinct = {other.members: other for other in variations if other.members != stated.members}
    return [replace(stated, is_declared=is_declared), *distinct.values()]


def _is_unambiguous(selections: list[LikelihoodSelection]) -> bool:
    """Return whether the first selection is certain, and equally similar modules agree with it."""
    tied = [other for other in selections if other.similarity == selections[0].similarity]
    distinct = {(other.points.tobytes(), other.noise.signature) for other in tied}
    return selections[0].is_certain and len(distinct) == 1


def list_candidates(inputs: Inputs, config: TestConfig) -> list[CandidateSelection]:
    """Return the selections that a chain's header suggests, the most probable first."""
    header = read_fit_header(config, inputs.load_header(config))
    candidates = list_header_candidates(inputs, config, header)
    # The chain's data file may have been cut in advance, which only the option `points` shows.
    allowed = get_allowed_points(inputs, config)
    restricted = [
        replace(other.replace_points(other.points & allowed), is_declared=other.is_declared)
        for other in candidates
        if (other.points & allowed).any() and (other.points & ~allowed).any()
    ]
    return restricted + candidates


def is_prediction(inputs: Inputs, config: TestConfig) -> bool:
    """Return whether a test is prior predictive, because no points are given.

    Either `given = none` says so, or the header shows a fit to none of the pipeline's likelihoods.
    """
    is_decided_by_config = config.given or config.refit or not config.replicate
    if is_decided_by_config or inputs.open_pipeline(config) is None:
        return config.has_no_given_points
    stated = list_candidates(inputs, config)[0]
    return stated.is_declared and not stated.points.any()


def get_allowed_points(inputs: Inputs, config: TestConfig) -> Mask:
    """Return the mask of the points that the option `points` allows.

    The option is a selection, or the path of a chain whose header has the cuts. A likelihood that
    it does not cover is allowed in full.
    """
    text, points = inputs.options.points, inputs.load_likelihoods(config).points
    if not text:
        return np.ones(len(points), bool)
    if not (Path(text).is_file() or "/" in text or text.endswith((".txt", ".fits", ".gz"))):
        selected = select_points(text, points)
        return selected | ~select_decided_points(text, selected, points)
    cuts_header = read_header(find_chain_files(text)[0])
    selected = list_header_candidates(inputs, config, cuts_header)[0].points
    if not selected.any():
        raise PPDError(f"The header of {text} shows no cuts. Set points to a selection.")
    return selected | ~points.expand_to_likelihoods(selected)


def get_saved_points(inputs: Inputs, config: TestConfig) -> Mask | None:
    """Return the mask of the points whose theory is saved in the chain's columns, or None.

    If a likelihood has more points than columns, the saved ones are those of the most similar
    module in the header that keeps as many points as there are columns.
    """
    header, saved = inputs.load_header(config), []
    for likelihood in inputs.load_likelihoods(config).members:
        column_count = len(find_theory_columns(header, likelihood.name))
        masks = [np.full(len(likelihood), column_count > 0)]
        if column_count not in (0, len(likelihood)):
            selections = list_header_selections(inputs, config, header, likelihood)
            masks = [selection.points for selection in selections] or masks
        matching = [mask for mask in masks if mask.sum() == column_count]
        if not matching and inputs.open_pipeline(config) is None:
            raise PPDError(
                f"{config.chain} has {column_count} theory columns, but its header's cuts leave "
                f"{masks[0].sum()} points of {inputs.options.data_file}. Name the data file that "
                "the chain used."
            )
        saved.append(matching[0] if matching else np.zeros(len(likelihood), bool))
    points = np.concatenate(saved)
    return points if points.any() else None
