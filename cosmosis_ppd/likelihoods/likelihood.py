"""The data and noise of Gaussian likelihoods, independent of where they were read from."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..exceptions import PPDError
from ..stats.noise import Noise
from .points import Points

MAX_POINTS = 10_000
"""The longest data vector. A few copies of a larger covariance would fill a node's memory."""


@dataclass(frozen=True, eq=False)
class Likelihood:
    """One Gaussian likelihood.

    Attributes
    ----------
    name
        Its name in CosmoSIS, such as `2pt`.
    points
        The labels of its data points.
    data : (point,)
        The data vector.
    noise
        The covariance, with any marginalised modes.
    """

    name: str
    points: Points
    data: Array
    noise: Noise

    def __post_init__(self) -> None:
        check_data(self.data)

    def __len__(self) -> int:
        return len(self.data)

    @property
    def sigma(self) -> Array:
        """The standard deviations, with the shape (point,)."""
        return self.noise.sigma


class Likelihoods:
    """Independent likelihoods, as one data vector with a block-diagonal covariance.

    Attributes
    ----------
    members, names
        The likelihoods and their names. The first is the *primary likelihood*: the first that the
        option `like_name` lists, or else `2pt`, or else the longest.
    points, data, noise
        As in `Likelihood`, for the points of all members in turn.
    """

    def __init__(self, members: Sequence[Likelihood]) -> None:
        self.members = tuple(members)
        self.names = tuple(member.name for member in members)
        self.points = Points.concatenate_points({member.name: member.points for member in members})
        self.data = np.concatenate([member.data for member in members])
        self.noise = Noise.combine_independent([member.noise for member in members])

    def __len__(self) -> int:
        return len(self.data)

    @property
    def sigma(self) -> Array:
        """The standard deviations, with the shape (point,)."""
        return np.concatenate([member.sigma for member in self.members])

    def replace_points(self, points: Mapping[str, Points]) -> Likelihoods:
        """Return a copy with other labels for every member, by name. It shares the matrices."""
        other = copy(self)
        other.members = tuple(replace(m, points=points[m.name]) for m in self.members)
        other.points = Points.concatenate_points({name: points[name] for name in self.names})
        return other

    def split_by_likelihood(self, values: Array) -> list[Array]:
        """Split `values`, with the shape (..., point), into one array for each member."""
        return np.split(values, np.cumsum([len(member) for member in self.members])[:-1], axis=-1)


def check_data(data: Array) -> None:
    """Raise PPDError if a data vector is longer than `MAX_POINTS`, or not finite."""
    if (count := len(data)) > MAX_POINTS:
        raise PPDError(f"The data have {count:,} points; the limit is {MAX_POINTS:,}. Cut some.")
    if not np.isfinite(data).all():
        index = np.argmin(np.isfinite(data))
        raise PPDError(f"Data point {index} is NaN or infinite. Repair it, or cut it out.")
