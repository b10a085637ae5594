"""The selection language: `xip xim(2,4) gammat(2,*)[20:100] bao except kids.en(1)`.

A term is `[likelihood.]name`, with optional bins in parentheses and an optional range in brackets.
docs/options.md lists the forms. Every mask here has the shape (n_points,).
"""

import re
from collections.abc import Iterator

import numpy as np

from ..arrays import Array, Mask
from ..exceptions import PPDError, suggest_choice
from ..likelihoods.points import Points

_Term = re.Match[str]
"""A match of `_TERM_PATTERN`. Its group `text` is the term as it was written."""

_TERM_PATTERN = re.compile(
    r"""(?P<text>(?P<name>[^\s,()\[\]]+)
        (?:\s*\(\s*(?P<bin1>\d+|\*)\s*(?:,\s*(?P<bin2>\d+|\*)\s*)?\))?
        (?:\s*\[\s*(?P<low>[^\s:\]]*)\s*:\s*(?P<high>[^\s:\]]*)\s*\])?)
        (?:[\s,]+|$)""",
    re.VERBOSE,
)


def select_points(
    selection: str, points: Points, rest: Mask | None = None, default_scope: Mask | None = None
) -> Mask:
    """Return the mask of the `points` in a `selection`, or raise an error if there are none.

    Parameters
    ----------
    rest
        The points that the term `rest` stands for. Without it, `rest` is not a keyword.
    default_scope
        The points of the likelihoods that are in the test. `all`, `index` and `rest` cover only
        those and the likelihoods that the selection names. By default they cover all points.
    """
    scope = np.ones(len(points), bool)
    if default_scope is not None:
        scope = default_scope | select_mentioned_likelihoods(selection, points)
    mask = np.zeros(len(points), bool)
    is_excluding, needs_term = False, True
    for term in _parse_terms(selection):
        if term["text"].lower() != "except":
            term_mask = _evaluate_term(term, points, rest, scope)
            mask = mask & ~term_mask if is_excluding else mask | term_mask
            needs_term = False
        elif is_excluding or needs_term:
            raise PPDError(f"The selection '{selection}' needs terms, then one 'except'.")
        else:
            is_excluding = needs_term = True
    if needs_term or not mask.any():
        raise PPDError(f"The selection '{selection}' is empty or unfinished. Select some points.")
    return mask


def select_mentioned_likelihoods(selection: str, points: Points) -> Mask:
    """Return all points of the likelihoods that a selection names, or names a data set of."""
    mask = np.zeros(len(points), bool)
    for term in _parse_terms(selection):
        likelihood_mask, name = _split_likelihood_prefix(term, points)
        mask |= _select_by_name(name, points) if likelihood_mask is None else likelihood_mask
    return points.expand_to_likelihoods(mask)


def has_likelihood_term(selection: str, name: str, points: Points) -> bool:
    """Return whether a selection has a term of the likelihood `name`, which is not a data set."""
    prefixes = (term["name"].lower().split(".")[0] for term in _parse_terms(selection))
    return name in prefixes and not points.select_data_set(name).any()


def select_decided_points(selection: str, selected: Mask, points: Points) -> Mask:
    """Return the points that a selection includes or excludes, rather than leaves unspecified.

    `selected` is the selection's mask. A selection that names any likelihood decides all points.
    Any other decides only the likelihoods of which it selects a point or names a data set.
    """
    terms = _parse_terms(selection)
    if any(_split_likelihood_prefix(term, points)[0] is not None for term in terms):
        return np.ones(len(points), bool)
    return points.expand_to_likelihoods(selected) | select_mentioned_likelihoods(selection, points)


def _parse_terms(selection: str) -> Iterator[_Term]:
    """Yield the terms of a selection. `except` is yielded like any other."""
    text, position = selection.strip(), 0
    while position < len(text):
        if (term := _TERM_PATTERN.match(text, position)) is None:
            raise PPDError(
                f"Can't read the selection '{selection}' from '{text[position:]}' on. Terms look "
                "like xip, xim(2,4), gammat(2,*), xip(1) or all[100:]."
            )
        position = term.end()
        yield term


def _split_likelihood_prefix(term: _Term, points: Points) -> tuple[Mask | None, str]:
    """Return the mask of the likelihood that a term starts with, or None, and the remaining name.

    A likelihood's name on its own is short for `likelihood.all`.
    """
    name = term["name"].lower()
    for likelihood, mask in points.group_by_likelihood().items():
        if name == likelihood or name.startswith(f"{likelihood}."):
            return mask, name[len(likelihood) + 1 :] or "all"
    return None, name


def _evaluate_term(term: _Term, points: Points, rest: Mask | None, scope: Mask) -> Mask:
    """Return the mask of one term, within the likelihood that it names or else within `scope`."""
    likelihood_mask, name = _split_likelihood_prefix(term, points)
    if likelihood_mask is not None:
        scope = likelihood_mask
    if name == "index":
        return _apply_bins_and_range(term, points, scope, np.cumsum(scope) - 1)
    if name == "all":
        mask = scope
    elif name == "rest" and rest is not None:
        mask = scope & rest
    else:
        mask = _find_data_set(term, name, points, scope)
    for group, has_label in (("bin1", points.has_bins), ("low", points.has_labels)):
        if term[group] is not None and mask.any():
            mask = mask & has_label
            if not mask.any():
                raise _make_missing_labels_error(term)
    return _apply_bins_and_range(term, points, mask, points.scale)


def _select_by_name(name: str, points: Points) -> Mask:
    """Return the mask of the data set or the BAO tracer with the lower-case `name`."""
    return points.select_data_set(name) | points.group_by_tracer().get(name, False)


def _find_data_set(term: _Term, name: str, points: Points, scope: Mask) -> Mask:
    """Return the mask of the data set `name`, which exactly one likelihood in `scope` must have."""
    mask = _select_by_name(name, points) & scope
    likelihoods = points.group_by_likelihood(mask)
    if len(likelihoods) > 1:
        choices = " or ".join(f"{likelihood}.{term['text']}" for likelihood in likelihoods)
        raise PPDError(f"Several likelihoods have the data set '{term['name']}'. Write {choices}.")
    if likelihoods:
        return mask
    if not points.is_labelled and len(points.group_by_likelihood()) == 1:
        raise _make_missing_labels_error(term)
    known_names = [
        *points.group_by_probe(),
        *points.group_by_tracer(),
        *filter(None, points.group_by_likelihood()),
        "all",
    ]
    raise PPDError(
        f"There is no data set '{term['name']}' among the points that the likelihood "
        f"predicts, and no likelihood of that name was read. {suggest_choice(name, known_names)}"
    )


def _make_missing_labels_error(term: _Term) -> PPDError:
    return PPDError(
        f"'{term['text']}' needs labels that the likelihood does not write. Set data_file in [ppd] "
        "to its 2pt FITS or SACC file, or labels in [ppd_likelihood_NAME] to a CSV file. Or select "
        "by position, as in index[0:100]."
    )


def _apply_bins_and_range(term: _Term, points: Points, candidates: Mask, scale: Array) -> Mask:
    """Return the `candidates` that are in a term's bins, and whose `scale` is in its range.

    `scale` is (n_points,). The range includes its lower end and excludes its upper end.
    """
    text = term["text"]
    try:
        low, high = float(term["low"] or "-inf"), float(term["high"] or "inf")
    except ValueError:
        raise PPDError(f"The range in '{text}' must be numbers, as in all[20:100].") from None
    mask = candidates & (scale >= low) & (scale < high)
    if term["bin2"]:
        mask &= _match_bin(points.bin1, term["bin1"]) & _match_bin(points.bin2, term["bin2"])
    elif term["bin1"]:
        mask &= _match_bin(points.bin1, term["bin1"]) | _match_bin(points.bin2, term["bin1"])
    if mask.any():
        return np.asarray(mask)

    message = f"'{text}' is empty: it selects no point."
    if candidates.any():
        scales = scale[candidates]
        message += f" Scales run from {scales.min():.4g} to {scales.max():.4g}"
        bin_pairs = points.select_points(candidates).group_by_bin_pair()
        labels = dict.fromkeys(f"({bin1},{bin2})" for _, bin1, bin2 in bin_pairs)
        message += f", and the bin pairs are {' '.join(labels)}." if labels else "."
    raise PPDError(message)


def _match_bin(bins: Array, pattern: str) -> Mask:
    """Return where `bins` equals the number `pattern`, or everywhere if that is `*`."""
    return np.ones(len(bins), bool) if pattern == "*" else np.asarray(bins == int(pattern))
