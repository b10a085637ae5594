"""Discovery of the Gaussian likelihoods in the blocks of a pipeline's first calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ..exceptions import PPDError, suggest_choice
from ..stats.settings import AccuracySettings
from .adapters import BlockAdapter, Modules, OptionsGetter, find_adapters
from .block import DATA_VECTOR_SECTION as SECTION
from .block import BlockEntries, find_writing_module, list_names_with_suffix, read_entries
from .labels import find_labels
from .likelihood import MAX_POINTS
from .module_options import describe_unsupported_option, get_data_file
from .points import Points

_DEFAULT_NAME = "2pt"
_MISSING_VECTORS = (
    "it writes no theory vector; if it is Gaussian, its module must write {name}_theory, "
    "{name}_data and {name}_covariance to the section data_vector"
)


@dataclass(frozen=True)
class DiscoveredLikelihoods:
    """The likelihoods of a pipeline.

    Attributes
    ----------
    entries
        The likelihoods that were read, starting with the primary one.
    sections
        The ini section of each likelihood's module, by name. Unreadable ones are included.
    adapters
        The adapters whose vectors must be copied in every later block.
    unreadable_reasons
        The reason that each other likelihood can't be tested, by name.
    offset_names
        The likelihoods whose ln L marginalises a constant offset that their matrices do not show.
    labels
        The labels of each of the `entries`, with any that its module has, by name.
    """

    entries: tuple[BlockEntries, ...]
    sections: dict[str, str]
    adapters: tuple[BlockAdapter, ...]
    unreadable_reasons: dict[str, str]
    offset_names: tuple[str, ...]
    labels: dict[str, Points]


def has_likelihoods(block: Any, like_names: Sequence[str]) -> bool:
    """Return whether `block` holds all of `like_names`, or any likelihood if that is empty."""
    names = {*list_names_with_suffix(block, "_theory"), *list_names_with_suffix(block, "_chi2")}
    return names >= set(like_names) if like_names else bool(names)


def discover_likelihoods(
    blocks: Sequence[Any],
    like_names: Sequence[str],
    user_adapters: Sequence[BlockAdapter],
    label_file: str,
    get_options: OptionsGetter,
    modules: Modules,
    settings: AccuracySettings,
) -> DiscoveredLikelihoods:
    """Read a pipeline's likelihoods.

    The required ones are `like_names`, or else `2pt` and those of `user_adapters`. An error in one
    of them is raised. Any other is recorded as unreadable, as long as some likelihood can be read.

    Parameters
    ----------
    blocks
        The DataBlocks of one or more successful calls. The adapters write to them.
    like_names
        The likelihoods to read. If it is empty, all are tried.
    user_adapters
        The adapters of the `[ppd_likelihood_NAME]` sections, which override detected ones.
    label_file
        A data file with the labels of the primary likelihood, or "".
    get_options, modules
        A function that returns a module's options, given its section, and the modules themselves.
    settings
        The tolerance on a Gaussian ln L.
    """
    block = blocks[0]
    adapters = {a.name: a for a in (*find_adapters(block, get_options, modules), *user_adapters)}
    for other_block, adapter in product(blocks, adapters.values()):
        adapter.copy_vectors(other_block, modules)

    names = _list_names_to_read(block, like_names)
    required = set(like_names) or {_DEFAULT_NAME, *(adapter.name for adapter in user_adapters)}
    omitted = set(list_names_with_suffix(block, "_like", "likelihoods")) - set(names)
    omission = "like_name leaves it out" if like_names else _MISSING_VECTORS
    reasons = {name: omission.format(name=name) for name in omitted}
    sections = {n: find_writing_module(block, ("likelihoods", f"{n}_like")) for n in omitted}

    accepted: dict[str, BlockEntries] = {}
    errors, offset_names = [], []
    for name in names:
        origin = adapters[name].origin if name in adapters else (SECTION, f"{name}_data")
        sections[name] = find_writing_module(block, origin)
        # A likelihood that overlaps a required one is left out. Any other overlap is ambiguous.
        if overlapping_name := next((n for n in accepted if _has_overlap(block, n, name)), ""):
            if name in required or overlapping_name not in required:
                raise PPDError(
                    f"The likelihoods '{overlapping_name}' and '{name}' share data points, so they "
                    "are not independent. Set like_name to a list without one of them."
                )
            reasons[name] = f"it shares data points with '{overlapping_name}'"
            continue
        try:
            options = get_options(sections[name])
            if reason := describe_unsupported_option(options):
                raise PPDError(f"The pipeline's [{sections[name]}] {reason}")
            data_file = "" if accepted else label_file
            entries = read_entries(block, name, data_file, get_data_file(options))
            if has_free_offset := _has_free_offset(entries, blocks):
                entries = entries.marginalise_offset(block)
            _check_point_count([*accepted.values(), entries])
            if name not in required and len(names) > 1:
                _check_usable(entries, blocks, settings)
        except PPDError as error:
            if name in required:
                raise
            errors.append(error)
            reasons[name] = str(error).split(". ")[0]
            continue
        accepted[name] = entries
        if has_free_offset:
            offset_names.append(name)
    if not accepted:
        raise errors[0]
    used_adapters = tuple(adapters[name] for name in accepted if name in adapters)
    labels = {n: find_labels(e, block, modules.get(sections[n])) for n, e in accepted.items()}
    return DiscoveredLikelihoods(
        tuple(accepted.values()), sections, used_adapters, reasons, tuple(offset_names), labels
    )


def _list_names_to_read(block: Any, like_names: Sequence[str]) -> list[str]:
    """Return `like_names`, or else all that have a theory: `2pt`, and then the longest first."""
    names = list_names_with_suffix(block, "_theory")
    for name in like_names or [_DEFAULT_NAME]:
        if name not in names and (name in list_names_with_suffix(block, "_chi2") or not names):
            raise PPDError(
                f"The pipeline writes no {SECTION}/{name}_theory. It needs a Gaussian likelihood, "
                "such as 2pt_like, with likelihood_only = F. If yours keeps its vectors "
                "elsewhere, name them in a section [ppd_likelihood_NAME]."
            )
        if name not in names and like_names:
            raise PPDError(
                f"No likelihood is called '{name}'. Set like_name. {suggest_choice(name, names)}"
            )
    if like_names:
        return list(dict.fromkeys(like_names))
    sizes = {name: np.size(block[SECTION, f"{name}_theory"]) for name in names}
    return sorted(names, key=lambda name: (name != _DEFAULT_NAME, -sizes[name], name))


def _has_free_offset(entries: BlockEntries, blocks: Sequence[Any]) -> bool:
    """Return whether the ln L of all `blocks` is reproduced only with an offset marginalised."""
    if len(entries.data) < 2 or all(map(entries.reproduces_log_like, blocks)):
        return False
    if entries.inverse.sum() <= 0:
        return False
    return all(map(entries.marginalise_offset(blocks[0]).reproduces_log_like, blocks))


def _has_overlap(block: Any, *names: str) -> bool:
    """Return whether the likelihoods compare the same non-zero data value with the same theory."""
    pairs = []
    for name in names:
        keys = [(SECTION, f"{name}_data"), (SECTION, f"{name}_theory")]
        vectors = [np.ravel(block[key]).tolist() for key in keys if block.has_value(*key)]
        pairs.append({pair for pair in zip(*vectors, strict=False) if pair[0]})
    return bool(set.intersection(*pairs))


def _check_point_count(likelihoods: Sequence[BlockEntries]) -> None:
    """Raise PPDError, naming the last of the `likelihoods`, if they exceed `MAX_POINTS`."""
    if (point_count := sum(len(entries.data) for entries in likelihoods)) > MAX_POINTS:
        raise PPDError(
            f"With '{likelihoods[-1].like_name}' the likelihoods have {point_count:,} points; the "
            f"limit is {MAX_POINTS:,}. Set like_name to fewer."
        )


def _check_usable(entries: BlockEntries, blocks: Sequence[Any], settings: AccuracySettings) -> None:
    """Raise PPDError unless the matrices are valid, and ln L is finite and Gaussian in `blocks`.

    An optional likelihood is checked now, so that it can't stop the run later.
    """
    entries.make_likelihood()
    if not all(np.isfinite(entries.read_theory(block, settings)).all() for block in blocks):
        raise PPDError(f"The theory or ln L of '{entries.like_name}' is not finite. Repair it.")
