"""The labels of the points of a data vector."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace

import numpy as np

from ..arrays import Array, Mask

UNLABELLED = "data"
"""The name of the data set of points that have none."""
REDSHIFT = "redshift"
"""The `unit` of points that are labelled by their redshift."""


@dataclass(frozen=True)
class Points:
    """The labels of a data vector. Every attribute, and every mask, has the shape (point,).

    Attributes
    ----------
    name
        The data set, or probe, such as `xip`, `dm` or `te`.
    bin1, bin2
        The tomographic bins, or −1 for a point that has none.
    scale
        The angle, multipole, mode number or redshift, or the index of an unlabelled point.
    unit
        The unit of `scale`: "arcmin", "multipole", "mode", "redshift" or "index". It is "scale" for
        values from a user's file of labels.
    cut_scale
        The scale in the unit of the likelihood module's scale cuts.
    tracers
        The tracers of a SACC file as "first,second", the tracer of a BAO measurement, or "".
    likelihood
        The name of the likelihood that the point belongs to. It is "" until `concatenate_points`.
    is_magnitude
        Whether the point has an arbitrary zero, so that a fraction of its value has no meaning.
    """

    name: Array
    bin1: Array
    bin2: Array
    scale: Array
    unit: Array
    cut_scale: Array
    tracers: Array
    likelihood: Array = field(default_factory=lambda: np.zeros(0, str))
    is_magnitude: Mask = field(default_factory=lambda: np.zeros(0, bool))

    def __post_init__(self) -> None:
        if not len(self.likelihood):
            object.__setattr__(self, "likelihood", np.full(len(self.name), ""))
        if not len(self.is_magnitude):
            object.__setattr__(self, "is_magnitude", np.zeros(len(self.name), bool))

    @classmethod
    def concatenate_points(cls, by_likelihood: Mapping[str, Points]) -> Points:
        """Return the points of several likelihoods in turn, labelled with their likelihoods."""
        parts = [replace(p, likelihood=np.full(len(p), name)) for name, p in by_likelihood.items()]
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @classmethod
    def from_angles(cls, name: Array, bin1: Array, bin2: Array, angle: Array) -> Points:
        """Return labels for the `angle` that `2pt_like` writes: radians, multipoles or modes.

        A data set is in radians if its values are all under π, and not all integers.
        """
        name, scale = np.asarray(name, str), np.array(angle, float)
        is_angle = np.zeros(len(name), bool)
        for data_set in np.unique(name):
            mask = name == data_set
            is_angle[mask] = scale[mask].max() < np.pi and np.any(scale[mask] % 1)
        scale[is_angle] = np.degrees(scale[is_angle]) * 60
        # Remove the rounding error of the conversion, or a point on a cut could fall outside it.
        scale = np.array([float(f"{value:.13g}") for value in scale])
        return cls.from_scales(name, bin1, bin2, scale, is_angle)

    @classmethod
    def from_scales(
        cls, name: Array, bin1: Array, bin2: Array, scale: Array, is_angle: Mask
    ) -> Points:
        """Return labels for a `scale` that is in arcmin where `is_angle` is true.

        Any other data set has mode numbers if they are integers from 1 or less, or else multipoles.
        """
        name, scale = np.asarray(name, str), np.asarray(scale, float)
        unit = np.where(is_angle, "arcmin", "multipole")
        for data_set in np.unique(name[~is_angle]):
            mask = name == data_set
            if scale[mask].min() <= 1 and not np.any(scale[mask] % 1):
                unit[mask] = "mode"
        bins = np.asarray(bin1, int), np.asarray(bin2, int)
        return cls(name, *bins, scale, unit, scale, np.full(len(name), ""))

    @classmethod
    def make_unlabelled(cls, count: int, name: Array | None = None) -> Points:
        """Return `count` points that have only an index and, optionally, a data set `name`."""
        index, bins = np.arange(count, dtype=float), np.full(count, -1)
        name = np.full(count, UNLABELLED) if name is None else np.asarray(name, str)
        return cls(name, bins, bins, index, np.full(count, "index"), index, np.full(count, ""))

    def __len__(self) -> int:
        return len(self.name)

    @property
    def is_labelled(self) -> bool:
        """Whether any point has a scale."""
        return bool(self.has_labels.any())

    @property
    def has_labels(self) -> Mask:
        """The mask of the points that have a scale."""
        return np.asarray(self.unit != "index")

    @property
    def has_bins(self) -> Mask:
        """The mask of the points that have tomographic bins."""
        return np.asarray(self.bin1 >= 0)

    def replace_scales(self, scale: Array, unit: str) -> Points:
        """Return a copy in which every point has the given `scale` (point,) and `unit`."""
        return replace(self, scale=np.asarray(scale, float), unit=np.full(len(self), unit))

    def make_identity_records(self, data: Array) -> Array:
        """Return records of `data` and labels, by which `locate_values` tells equal data apart."""
        labels = [self.bin1, self.bin2, self.scale] if self.is_labelled else []
        return np.rec.fromarrays([data, self.name, *labels])

    def select_points(self, rows: Array) -> Points:
        """Return the labels at `rows`, which is a mask or an array of indices."""
        return Points(*(getattr(self, label.name)[rows] for label in fields(self)))

    def select_data_set(self, name: str) -> Mask:
        """Return the mask of the data set `name`, ignoring letter case."""
        return np.asarray(np.char.lower(self.name) == name.lower())

    def group_by_likelihood(self, mask: Mask | None = None) -> dict[str, Mask]:
        """Return the mask of each whole likelihood, by name, in the order of the data.

        With a `mask`, only the likelihoods that have a point in it are included.
        """
        names = self.likelihood if mask is None else self.likelihood[mask]
        return {name: self.likelihood == name for name in dict.fromkeys(names.tolist())}

    def expand_to_likelihoods(self, mask: Mask) -> Mask:
        """Return the mask of all points of the likelihoods that have a point in `mask`."""
        return np.isin(self.likelihood, self.likelihood[mask])

    def qualify_names(self, used: Mask) -> Points:
        """Return a copy whose data set names are unambiguous among the `used` points.

        A name is prefixed with its likelihood's, as in `2pt_des.xip`, if it is also the name of
        another used likelihood or of one of that likelihood's used data sets. Points with no data
        set take their likelihood's name. With one likelihood, nothing changes.
        """
        likelihoods = self.group_by_likelihood()
        if len(likelihoods) == 1:
            return self
        names = self.name.astype(object)
        for likelihood, mask in likelihoods.items():
            other_names = np.r_[self.name[used & ~mask], self.likelihood[used & ~mask]]
            is_ambiguous = mask & np.isin(np.char.lower(self.name), np.char.lower(other_names))
            names[is_ambiguous] = f"{likelihood}." + names[is_ambiguous]
            names[mask & (self.name == UNLABELLED)] = likelihood
        return replace(self, name=names.astype(str))

    def group_by_probe(self) -> dict[str, Mask]:
        """Return the mask of each data set, by name, in the order of the data."""
        return {name: self.name == name for name in dict.fromkeys(self.name.tolist())}

    def group_by_tracer(self) -> dict[str, Mask]:
        """Return the mask of each tracer of the points without bins, such as DESI's `lrg1`."""
        names = dict.fromkeys(self.tracers[~self.has_bins].tolist())
        return {name: self.tracers == name for name in names if name}

    def group_by_bin_pair(self) -> dict[tuple[str, int, int], Mask]:
        """Return the mask of each (data set, bin1, bin2), in the order of the data."""
        columns = (label[self.has_bins].tolist() for label in (self.name, self.bin1, self.bin2))
        probes = self.group_by_probe()
        return {
            (name, i, j): probes[name] & (self.bin1 == i) & (self.bin2 == j)
            for name, i, j in dict.fromkeys(zip(*columns, strict=True))
        }


def format_pair_name(name: str, bin1: int, bin2: int) -> str:
    """Return the name that a bin pair has in the results, such as `xip_1_2`."""
    return f"{name}_{bin1}_{bin2}"


def locate_values(values: Array, within: Array) -> Array | None:
    """Return the index in `within` of each of `values`, or None if one is missing.

    Both arrays are one-dimensional. Repeated values, such as zeros, are matched in order.
    """
    indices: dict[object, deque[int]] = defaultdict(deque)
    for index, value in enumerate(within.tolist()):
        indices[value].append(index)
    try:
        return np.array([indices[value].popleft() for value in values.tolist()])
    except IndexError:
        return None
