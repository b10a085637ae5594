"""The templates of the systematic errors that a diagnosis searches for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...arrays import Array, Mask

AMPLITUDE, TILT, OFFSET, SLOPE, PRIOR = "amplitude", "tilt", "offset", "slope", "prior"
BUILT_IN_KINDS = (AMPLITUDE, TILT, OFFSET, SLOPE, PRIOR)


@dataclass(frozen=True)
class SystematicTemplate:
    """A systematic error of unit amplitude.

    Attributes
    ----------
    kind : str
        One of `BUILT_IN_KINDS`, or the name of a user's template.
    points : str
        The selection, as text, of the data points that it affects.
    indices : (affected point,)
        The indices of those points in the data vector.
    pattern : (affected point,)
        The error at those points. It is a fraction of the theory for the kinds `AMPLITUDE` and
        `TILT`, and is in the units of the data for all others.
    """

    kind: str
    points: str
    indices: Array
    pattern: Array

    @classmethod
    def from_vector(cls, name: str, points: str, vector: Array) -> SystematicTemplate:
        """Return a user's template, from its `vector` (point,) over all data points."""
        return cls(name, points, np.flatnonzero(vector), vector[vector != 0])

    @property
    def is_relative(self) -> bool:
        """Whether `pattern` multiplies the theory."""
        return self.kind in (AMPLITUDE, TILT)

    def compute_vector(self, theory: Array) -> Array:
        """Return what the error adds to the data for a given `theory`, both as (point,)."""
        vector = np.zeros(len(theory))
        vector[self.indices] = self.pattern * (theory[self.indices] if self.is_relative else 1)
        return vector


def list_standard_templates(
    points: str, mask: Mask, scales: Array | None = None
) -> Iterator[SystematicTemplate]:
    """Yield the amplitude, tilt and offset templates of the data points in `mask`.

    `points` is their selection as text. The tilt is a slope in ln `scales` (point,), so it needs
    positive scales that differ. A single point has no offset, which would repeat its amplitude.
    """
    indices = np.flatnonzero(mask)
    yield SystematicTemplate(AMPLITUDE, points, indices, np.ones(len(indices)))
    if scales is not None and scales[mask].min() > 0 and np.ptp(scales[mask]):
        yield SystematicTemplate(TILT, points, indices, np.log(scales[mask]))
    if len(indices) > 1:
        yield SystematicTemplate(OFFSET, points, indices, np.ones(len(indices)))
