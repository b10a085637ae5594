"""The splits of `scan = T`: each likelihood, probe, bin, tracer and half of the scales."""

from collections import Counter

import numpy as np

from ..arrays import Mask
from ..likelihoods.points import REDSHIFT, Points
from ..results.names import find_probe_type

_HALF_NAMES = {
    "arcmin": ("small_scales", "large_scales"),
    REDSHIFT: ("low_redshift", "high_redshift"),
    "scale": ("lower_half", "upper_half"),
}
"""The names of the points up to the median scale and of those above it, by unit."""
_HARMONIC_HALF_NAMES = "large_scales", "small_scales"


def list_scan_splits(points: Points, within: Mask) -> dict[str, Mask]:
    """Return the points to replicate in each test of a scan, by the test's name.

    All masks are (n_points,). Each result is a proper subset of `within`, and no two are equal. A
    name that several likelihoods have is prefixed with that of the likelihood.
    """
    likelihood_masks = points.group_by_likelihood(within)
    groups = {
        likelihood: _group_points(points.select_points(mask & within))
        for likelihood, mask in likelihood_masks.items()
    }
    name_counts = Counter([*groups, *(name for group in groups.values() for name in group)])
    masks = {likelihood: mask & within for likelihood, mask in likelihood_masks.items()}
    for likelihood, group in groups.items():
        indices = np.flatnonzero(masks[likelihood])
        for name, mask in group.items():
            unique_name = f"{likelihood}_{name}" if name_counts[name] > 1 else name
            masks[unique_name] = np.isin(np.arange(len(points)), indices[mask])

    distinct: dict[bytes, tuple[str, Mask]] = {}
    for name, mask in masks.items():
        if mask.any() and (within & ~mask).any():
            distinct.setdefault(mask.tobytes(), (f"scan_{name}", mask))
    return dict(distinct.values())


def _group_points(points: Points) -> dict[str, Mask]:
    """Return the mask of each probe, tracer, bin and half of the scales of one likelihood.

    A bin is named by its SACC tracer, or else by its role and number, as in `source_bin_2`. The
    scales are divided at the median of each unit.
    """
    masks = points.group_by_probe() | points.group_by_tracer()
    for (name, *bins), mask in points.group_by_bin_pair().items():
        roles = probe.roles if (probe := find_probe_type(name)) else ()
        labels = [f"{role}_bin_{number}" for role, number in zip(roles, bins, strict=False)]
        if tracers := str(points.tracers[mask][0]):
            labels = tracers.split(",")
        for label in labels:
            masks[label] = masks.get(label, False) | mask
    for unit in np.unique(points.unit[points.has_labels]):
        in_unit = points.unit == unit
        is_above_median = points.scale > np.median(points.scale[in_unit])
        names = _HALF_NAMES.get(unit, _HARMONIC_HALF_NAMES)
        for name, half in sorted(zip(names, (~is_above_median, is_above_median), strict=True)):
            masks[name] = masks.get(name, False) | (half & in_unit)
    return masks
