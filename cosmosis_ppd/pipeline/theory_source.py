"""The interface through which a test obtains theory, and its implementation on arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import override

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Mask
from ..exceptions import PPDError
from ..stats.priors import Prior
from ..stats.problem import EvaluationRequest
from ..stats.samples import Failures, Samples
from .cache import TheoryCache

type SamplesFuture = Callable[[], Samples]
"""Submitted samples. Calling any one future makes all submitted pipeline calls in one batch."""
type SampleCollector = Callable[[Samples, Sequence[Prior] | None], Samples | None]
"""Maps a test's own samples and priors to the other chains' samples that it can train on."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TheorySource(ABC):
    """The theory of one test, at the samples of its chain and at any other parameters.

    Attributes
    ----------
    test_name
        The test to which new pipeline calls are attributed.
    points : (point,)
        Which of the source's points the test uses.
    sample_count
        The number of distinct samples in the chain.
    initial_count
        How many of those the test starts with.
    budget
        The pipeline calls that it may request in addition.
    group
        Sources with the same group, other than None, pool their budgets and their training.
    key
        A digest of everything that decides which calls the test requests.
    cache
        Where the requests of each round are saved for a repeated or resumed run, if anywhere.
    collect_shared_samples
        Gives the samples of other chains, if the test can train on any.
    earlier_requests
        By round, the requests of an earlier analysis whose theory this one starts with.
    """

    test_name: str = ""
    points: Mask
    sample_count: int
    initial_count: int
    budget: int
    group: Hashable = None
    key: str = ""
    cache: TheoryCache | None = None
    collect_shared_samples: SampleCollector | None = None
    earlier_requests: Mapping[int, EvaluationRequest] = field(default_factory=dict)

    @abstractmethod
    def submit_samples(self, count: int) -> SamplesFuture:
        """Submit up to `count` samples of the chain, weighted to its posterior."""

    @abstractmethod
    def submit_points(self, parameters: Array) -> SamplesFuture:
        """Submit `parameters` (point, parameter). The result omits the rows whose calls fail."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ArrayTheorySource(TheorySource):
    """The user's `samples`, and their function `predict` from parameters to theory.

    `batch_sizes` records the number of rows in each call of that function.
    """

    samples: Samples
    predict: Callable[[Array], ArrayLike] | None
    batch_sizes: list[int] = field(default_factory=list)

    @classmethod
    def from_samples(
        cls, samples: Samples, predict: Callable[[Array], ArrayLike] | None, budget: int
    ) -> ArrayTheorySource:
        """Return the source that starts with all `samples`. Without `predict` it has no budget."""
        return cls(
            samples=samples,
            predict=predict,
            points=np.ones(samples.theory.shape[1], bool),
            sample_count=len(samples),
            initial_count=len(samples),
            budget=0 if predict is None else budget,
        )

    @override
    def submit_samples(self, count: int) -> SamplesFuture:
        return lambda: self.samples

    @override
    def submit_points(self, parameters: Array) -> SamplesFuture:
        assert self.predict is not None
        self.batch_sizes.append(len(parameters))
        theory = np.asarray(self.predict(parameters.copy()), float)
        if theory.shape != (expected_shape := (len(parameters), len(self.points))):
            raise PPDError(
                f"`predict` gave the shape {theory.shape} for {len(parameters)} rows of "
                f"parameters. It must give a theory vector for each: {expected_shape}."
            )
        samples = select_successful_samples(theory, parameters, "`predict` gave NaN")
        if self.samples.log_external_likelihood is not None:
            samples = replace(samples, log_external_likelihood=np.full(len(samples), np.nan))
        return lambda: samples


def select_successful_samples(
    theory: Array,
    parameters: Array,
    cause: str,
    *,
    weights: Array | None = None,
    rows: Array | None = None,
    columns: Mapping[str, Array] | None = None,
) -> Samples:
    """Return the samples whose `theory` (sample, point) is finite, and record the others.

    `cause` says why those failed. The other arguments are as in `Samples`, for all samples.
    """
    weights = np.ones(len(theory)) if weights is None else weights
    rows = np.arange(len(theory)) if rows is None else rows
    is_finite = np.isfinite(theory).all(axis=1)
    failed_weight = float(weights[~is_finite].sum() / weights.sum())
    failures = Failures(failed_weight, cause, parameters[~is_finite])
    if not is_finite.any():
        raise failures.make_error()
    return Samples(
        theory if is_finite.all() else theory[is_finite],
        weights[is_finite],
        parameters[is_finite],
        columns={name: column[is_finite] for name, column in (columns or {}).items()},
        rows=rows[is_finite],
        failures=failures,
    )
