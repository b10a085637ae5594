"""Descriptions of a test's points in English, for its result and the report."""

import numpy as np

from ..arrays import Mask
from ..likelihoods.points import REDSHIFT, Points
from ..results import names
from ..validation.resolved_test import ResolvedTest
from .templates import group_by_bin

_RANGE_FORMATS = {
    "arcmin": "{} to {} arcmin",
    "multipole": "ℓ = {} to {}",
    "mode": "n = {} to {}",
    REDSHIFT: "z = {} to {}",
    "scale": "scales {} to {}",
}
"""The format of a range of scales, by unit."""


def describe_points(test: ResolvedTest, selected: Mask) -> str:
    """Describe the `selected` points in English, for a reader who has not seen the ini file.

    `selected` is a mask over the points of all likelihoods, as `test.given` is.
    """
    descriptions = [
        _describe_probe_points(test.points, name, test.used & probe, selected & probe)
        for name, probe in test.points.group_by_probe().items()
        if (selected & probe).any()
    ]
    return names.join_words(descriptions) or "nothing"


def _describe_probe_points(points: Points, name: str, used: Mask, selected: Mask) -> str:
    """Describe the `selected` points among the `used` points of the probe `name`.

    They are described as the whole probe, as one bin, as all but one bin, or else by their number
    and range of scales.
    """
    description = names.describe_probe(name)
    if np.array_equal(selected, used):
        return description
    bins = group_by_bin(points, name, points.group_by_probe()[name])
    for term, mask in bins.items():
        if np.array_equal(selected, used & mask):
            return names.describe_selection(term)
    for term, mask in bins.items():
        if np.array_equal(selected, used & ~mask):
            inside = names.describe_selection(term)
            return inside.replace(f"{description} in", f"{description} outside")
    scales = points.scale[selected]
    ends = [f"{end:.3g}" if end < 100 else f"{end:.0f}" for end in (scales.min(), scales.max())]
    range_format = _RANGE_FORMATS.get(str(points.unit[selected][0]), "numbers {} to {}")
    return f"{selected.sum()} points of {description} ({range_format.format(*ends)})"
