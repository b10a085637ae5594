"""The systematic templates that a test's diagnosis fits."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Mask
from ..likelihoods.points import REDSHIFT, Points
from ..results import names
from ..stats.diagnosis.templates import OFFSET, SLOPE, SystematicTemplate, list_standard_templates
from ..validation.resolved_test import ResolvedTest

_LOW_REDSHIFT = 0.1
"""Supernovae below this redshift come from other surveys, with calibrations of their own."""


def list_templates(test: ResolvedTest) -> tuple[SystematicTemplate, ...]:
    """Return the templates to fit to a test's data, over its used points (docs/diagnosis.md).

    They are the built-in templates that suit each replicated probe, followed by the user's
    templates that are non-zero at any replicated point.
    """
    points, replicated = test.points.select_points(test.used), test.replicated[test.used]
    # Templates of one kind at the same replicated points are equal, so only the first is kept.
    distinct: dict[tuple[str, bytes], SystematicTemplate] = {}
    for template in generate_built_in_templates(points, replicated):
        distinct.setdefault((template.kind, template.indices.tobytes()), template)
    templates = list(distinct.values())
    for name, vector in test.templates.items():
        values = (vector * (test.given | test.replicated))[test.used]
        if values[replicated].any():
            selection = _find_enclosing_selection(points, values != 0)
            templates.append(SystematicTemplate.from_vector(name, selection, values))
    return tuple(templates)


def generate_built_in_templates(points: Points, replicated: Mask) -> Iterator[SystematicTemplate]:
    """Yield the templates of each probe, bin and BAO tracer, at its `replicated` points.

    Distances and growth rates, which are labelled by redshift, have no additive systematics.
    """
    scales = points.scale * points.has_labels
    for name, probe in points.group_by_probe().items():
        for term, mask in {name: probe, **group_by_bin(points, name, probe)}.items():
            if not (tested := mask & replicated).any():
                continue
            if points.is_magnitude[tested].all():
                yield from _generate_magnitude_templates(term, tested, points)
            else:
                is_distance = (points.unit[tested] == REDSHIFT).all()
                templates = list_standard_templates(term, tested, scales)
                yield from (t for t in templates if not (is_distance and t.kind == OFFSET))
    for likelihood, in_likelihood in points.group_by_likelihood().items():
        for name, mask in points.group_by_tracer().items():
            if (tested := mask & in_likelihood & replicated).any():
                yield next(list_standard_templates(f"{likelihood}.{name}", tested))


def _generate_magnitude_templates(
    term: str, mask: Mask, points: Points
) -> Iterator[SystematicTemplate]:
    """Yield the offset of the points in `mask`, their slope in scale, and offsets at low scales.

    Those end at the median scale and, for redshifts, at `_LOW_REDSHIFT`.
    """
    indices = np.flatnonzero(mask)
    yield SystematicTemplate(OFFSET, term, indices, np.ones(len(indices)))
    if not (points.has_labels[mask].all() and np.ptp(scales := points.scale[mask])):
        return
    yield SystematicTemplate(SLOPE, term, indices, scales - scales.mean())
    limits = [_LOW_REDSHIFT] if (points.unit[mask] == REDSHIFT).all() else []
    for limit in [*limits, float(f"{np.median(scales):.2g}")]:
        if len(low := indices[scales < limit]):
            yield SystematicTemplate(OFFSET, f"{term}[:{limit:g}]", low, np.ones(len(low)))


def _find_enclosing_selection(points: Points, selected: Mask) -> str:
    """Return a selection, such as `gammat(2,*) wtheta`, that contains the `selected` points.

    Each probe contributes the smallest bin that contains its selected points, or else all of it.
    """
    terms = []
    for name, probe in points.group_by_probe().items():
        if (in_probe := selected & probe).any():
            candidates = {name: probe, **group_by_bin(points, name, probe)}
            sizes = {term: mask.sum() for term, mask in candidates.items() if mask[in_probe].all()}
            terms.append(min(sizes, key=sizes.__getitem__))
    return " ".join(terms)


def group_by_bin(points: Points, name: str, probe: Mask) -> dict[str, Mask]:
    """Return the (n_points,) mask of each tomographic bin of a probe, by its selection term.

    `name` and `probe` are the probe's name and mask. A cross-correlation of two galaxy samples has
    the bins `name(i,*)` and `name(*,j)`, and an auto-correlation has `name(i)`. A probe of unknown
    type counts as a cross-correlation if it has both pairs with i < j and pairs with i > j.
    """
    probe = probe & points.has_bins
    bin1, bin2 = points.bin1, points.bin2
    if probe_type := names.find_probe_type(name):
        is_cross = probe_type.roles[0] != probe_type.roles[1]
    else:
        is_cross = bool(np.any(probe & (bin1 < bin2)) and np.any(probe & (bin1 > bin2)))
    if is_cross:
        first_bins = {f"{name}({i},*)": probe & (bin1 == i) for i in np.unique(bin1[probe])}
        return first_bins | {f"{name}(*,{j})": probe & (bin2 == j) for j in np.unique(bin2[probe])}
    numbers = np.union1d(bin1[probe], bin2[probe])
    return {f"{name}({i})": probe & ((bin1 == i) | (bin2 == i)) for i in numbers}
