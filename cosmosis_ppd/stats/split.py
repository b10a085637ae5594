"""The given and replicated points of a test, and the distribution of its replicas.

The subscript c marks the given points, on which the posterior is conditioned, and t marks the
replicated points. At the theory μ, a replica follows (Doux et al. 2021, §3.3.1)

    N(μ_t, C_tt)                              in a goodness-of-fit test, where t lies within c;
    N(μ_t + K (d_c − μ_c), C_tt − K C_ct)     in a consistency test, where they are disjoint.

Here d is the data, C the covariance and K = C_tc C_cc⁻¹. A residual is d − μ, and an offset is the
mean of replica − μ. The statistic T and its tail probability τ are equations 1 and 2 of
docs/method.md. In array shapes, "dof" is a degree of freedom, which is a whitened coordinate.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arrays import Array, Mask, convert_to_floats, convert_to_mask, convert_to_masks
from ..exceptions import PPDError
from .noise import Noise, compute_cholesky, convert_to_covariance
from .tails import approximate_sf, compute_sf

WHOLE = ""
"""The name of the subset that consists of all replicated points."""


@dataclass(frozen=True)
class Subset:
    """Some replicated points, in whitened coordinates where a replica's covariance is diagonal.

    Attributes
    ----------
    points : (point,)
        Their indices in the data vector.
    whitener : (dof, point)
        The matrix W for which T = |W · residual|².
    variances : (dof,)
        The variances λ of a whitened replica, in increasing order. They are all one in a
        goodness-of-fit test.
    """

    points: Array
    whitener: Array
    variances: Array

    @cached_property
    def traces(self) -> Array:
        """The sums Σλ, Σλ² and Σλ³."""
        return np.array([np.sum(self.variances**power) for power in (1, 2, 3)])

    def compute_tail(
        self, residual: Array, offset: Array | None, *, approximate: bool = False
    ) -> Array:
        """Return τ = P(T(replica) > T(data)), as (row,).

        Parameters
        ----------
        residual, offset : (row, dof)
            The whitened residuals and offsets. `offset` is None in a goodness-of-fit test.
        approximate : bool
            Whether to use the three-cumulant approximation instead of the exact distribution.
        """
        statistic = np.sum(residual**2, axis=1)
        if approximate:
            cumulants = list(self.traces)
            if offset is not None:
                for power in range(3):
                    cumulants[power] += (power + 1) * offset**2 @ self.variances**power
            return approximate_sf(statistic, *cumulants)
        if offset is None:
            return np.asarray(special.chdtrc(len(self.variances), statistic))
        return compute_sf(statistic, offset, self.variances)


def _check_not_empty(points: Mask, role: str) -> None:
    if not points.any():
        raise PPDError(f"The selection of {role} points is empty. Select at least one point.")


def is_consistency_test(given: Mask, replicated: Mask) -> bool:
    """Return True for a consistency test, False for a goodness-of-fit test, or raise if neither."""
    _check_not_empty(replicated, "replicated")
    overlap_count = np.count_nonzero(given & replicated)
    if 0 < overlap_count < np.count_nonzero(replicated):
        raise PPDError(
            f"The replicated points partly overlap the given ones: {overlap_count} of "
            f"{np.count_nonzero(replicated)} are given. Replicate only given points (goodness of "
            "fit) or only others (consistency)."
        )
    return not overlap_count


class Split:
    """The division of a data vector into given and replicated points, with its noise factorised.

    Parameters
    ----------
    covariance : (point, point) or Noise
        The covariance of the whole data vector.
    given, replicated : (point,)
        Masks of the points that the posterior is conditioned on, and of those to test.
    subsets : mapping of str to (point,), optional
        Masks of parts of the replicated points, which are also tested separately.
    needs_given : bool
        Whether to refuse an empty `given`. Only a run, which knows what else a chain was fitted to,
        can make a prior predictive test.
    auxiliary_count : int
        The number of auxiliary measurements, which follow the `data_count` data points.

    Attributes
    ----------
    given, replicated : (given point,) and (replicated point,)
        The indices of those points.
    is_conditional : bool
        Whether this is a consistency test.
    given_whitener : (given dof, given point)
        The whitening matrix of the given points.
    gain : (point, given dof)
        The map from whitened given residuals to offsets. It has no columns for goodness of fit.
    masks : dict of str to (point,)
        The argument `subsets`.
    subsets : list of Subset
        The distinct subsets, starting with all replicated points.
    subset_indices : dict of str to int
        The index in `subsets` for each name. Equal selections have the same index, and a selection
        without any degree of freedom has none.
    """

    def __init__(
        self,
        covariance: Noise | ArrayLike,
        given: ArrayLike,
        replicated: ArrayLike,
        subsets: Mapping[str, ArrayLike] | None = None,
        *,
        needs_given: bool = True,
        auxiliary_count: int = 0,
    ) -> None:
        if not isinstance(covariance, Noise):
            covariance = Noise(convert_to_covariance(covariance))
        self.noise = covariance
        self.n_points = len(self.noise.covariance)
        self.data_count = self.n_points - auxiliary_count
        given = convert_to_mask(given, "given", self.n_points)
        replicated = convert_to_mask(replicated, "replicated", self.n_points)
        self.masks = convert_to_masks({} if subsets is None else subsets, "subsets", self.n_points)
        if needs_given:
            _check_not_empty(given, "given")
        self.is_conditional = is_consistency_test(given, replicated)
        self.given, self.replicated = np.flatnonzero(given), np.flatnonzero(replicated)
        self.given_whitener = self.noise.compute_whitener(self.given)
        self.gain = np.zeros((len(given), 0))
        if self.is_conditional:
            self.gain = self.noise.covariance[:, self.given] @ self.given_whitener.T

        self.subsets: list[Subset] = []
        self.subset_indices: dict[str, int] = {}
        for name, mask in {WHOLE: replicated, **self.masks}.items():
            self._add_subset(name, np.flatnonzero(mask & replicated))
        if WHOLE not in self.subset_indices:
            raise PPDError(
                "The likelihood marginalises every mode of the replicated points, so nothing is "
                "left to test. Replicate more points."
            )

    def _add_subset(self, name: str, points: Array) -> None:
        """Register the indices `points` under `name`, unless they have no degree of freedom."""
        for index, subset in enumerate(self.subsets):
            if np.array_equal(points, subset.points):
                self.subset_indices[name] = index
                return
        is_given = np.array_equal(points, self.given)
        whitener = self.given_whitener if is_given else self.noise.compute_whitener(points)
        if not len(whitener):
            return
        variances = np.ones(len(whitener))
        if self.is_conditional:
            gain = whitener @ self.gain[points]
            variances, axes = np.linalg.eigh(np.eye(len(gain)) - gain @ gain.T)
            if variances[0] <= 0:
                compute_cholesky(np.diag(variances))  # Raises "not positive definite".
            whitener = axes.T @ whitener
        self.subset_indices[name] = len(self.subsets)
        self.subsets.append(Subset(points, whitener, variances))

    @property
    def given_data(self) -> Array:
        """The indices of the given points that are not auxiliary measurements."""
        return self.given[self.given < self.data_count]

    @property
    def dof(self) -> int:
        """The number of degrees of freedom of the replicated points."""
        return len(self.subsets[0].variances)

    @cached_property
    def regression(self) -> Array:
        """The matrix K of a consistency test, as (replicated point, given point)."""
        return self.gain[self.replicated] @ self.given_whitener

    @cached_property
    def replica_covariance(self) -> Array:
        """The covariance of a replica about its mean, as (replicated point, replicated point)."""
        gain = self.gain[self.replicated]
        return self.noise.select_points(self.replicated).covariance - gain @ gain.T

    @cached_property
    def _replica_factor(self) -> Array:
        return compute_cholesky(self.replica_covariance)

    def whiten_given(self, residuals: Array) -> Array:
        """Return the given points of `residuals` (row, point), whitened, as (row, given dof)."""
        return _transform_rows(residuals[:, self.given], self.given_whitener)

    def compute_given_chi2(self, residuals: Array) -> Array:
        """Return the χ² of the given points, for each row of `residuals` (row, point)."""
        return np.sum(self.whiten_given(residuals) ** 2, axis=1)

    def whiten_subsets(
        self, residuals: Array, whitened_given: Array | None = None
    ) -> Iterator[tuple[Subset, Array, Array | None]]:
        """Yield each subset with its whitened residuals and offsets, both as (row, dof).

        `residuals` is (row, point). The offsets are None in a goodness-of-fit test. A caller that
        already has `whiten_given(residuals)` can pass it as `whitened_given`.
        """
        if self.is_conditional:
            if whitened_given is None:
                whitened_given = self.whiten_given(residuals)
            offsets = np.zeros_like(residuals)
            gain = self.gain[self.replicated]
            offsets[:, self.replicated] = _transform_rows(whitened_given, gain)
        for subset in self.subsets:
            offset = None
            if self.is_conditional:
                offset = _transform_rows(offsets[:, subset.points], subset.whitener)
            yield subset, _transform_rows(residuals[:, subset.points], subset.whitener), offset

    def compute_tails(self, residuals: Array, *, approximate: bool = False) -> Array:
        """Return `Subset.compute_tail` as (row, subset), for `residuals` (row, point)."""
        tails = [
            subset.compute_tail(residual, offset, approximate=approximate)
            for subset, residual, offset in self.whiten_subsets(residuals)
        ]
        return np.column_stack(tails)

    def compute_statistic(self, residuals: Array) -> Array:
        """Return T for each row of `residuals` (row, replicated point)."""
        return np.sum((residuals @ self.subsets[0].whitener.T) ** 2, axis=1)

    def compute_replica_means(self, data: Array, theory: Array) -> Array:
        """Return the mean replica as (row, replicated point), for `theory` (row, point)."""
        means = theory[:, self.replicated]
        if self.is_conditional:
            means = means + self.whiten_given(data - theory) @ self.gain[self.replicated].T
        return means

    def draw_replicas(self, data: ArrayLike, theory: ArrayLike, rng: np.random.Generator) -> Array:
        """Draw one replica for each row of `theory` (row, point), as (row, replicated point).

        `data` is (point,).
        """
        data = convert_to_floats(data, "data", (self.n_points,))
        theory = convert_to_floats(theory, "theory", (None, self.n_points))
        noise = rng.standard_normal((len(theory), len(self.replicated))) @ self._replica_factor.T
        return self.compute_replica_means(data, theory) + noise

    def drop_subsets(self) -> Split:
        """Return a shallow copy whose only subset is that of all replicated points."""
        whole = copy(self)
        whole.masks, whole.subsets, whole.subset_indices = {}, self.subsets[:1], {WHOLE: 0}
        return whole


def _transform_rows(rows: Array, matrix: Array) -> Array:
    """Return `rows` @ `matrix`ᵀ in the floating-point precision of `rows`."""
    return np.asarray(rows @ matrix.T.astype(rows.dtype, copy=False))
