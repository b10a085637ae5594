"""A test's section of the ini file, resolved against its chain and its likelihoods."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, override

from ..arrays import Array, Mask
from ..chains.chain import Chain
from ..config.schema import TestConfig
from ..likelihoods.likelihood import Likelihoods
from ..likelihoods.points import Points
from ..pipeline.cached_pipeline import CachedPipeline
from ..pipeline.chain_theory import ChainTheory, PipelineTheory
from ..stats.kinds import TestKind, classify_test
from ..stats.learning.requests import count_validation_calls
from ..stats.noise import Noise
from ..stats.priors import Prior
from ..stats.settings import AccuracySettings
from .selection import CandidateSelection

_MIN_LIMIT_FOR_RESERVE = 2.5
"""A test reserves the calls of a validation if its limit is at least this multiple of those."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ResolvedTest:
    """One test, whose given points are those that its chain was fitted to.

    Every mask has the shape (point,), over the points of all likelihoods that were read.

    Attributes
    ----------
    source
        The theory at the chain's samples.
    pipeline_source
        The same theory at any parameters, if a pipeline gives it.
    drawn_prior_names
        The pipeline's likelihoods that depend only on parameters drawn from their priors.
    selection
        The points that the chain was fitted to, with their noise in that fit.
    candidates
        All selections that the chain's header suggests.
    declared_external_names
        The pipeline's untestable likelihoods that the header shows.
    stated
        The points for which the option `given` states whether the chain was fitted to them.
    dropped
        The points of the option `drop`.
    templates
        The user's systematic templates, by name.
    """

    initial_sample_factor: ClassVar[float] = 1
    """The multiple of the usual number of chain samples that the test starts with."""
    expected_design_count: ClassVar[int] = 0
    """The designed points that it usually needs, besides those for training and validation."""

    config: TestConfig
    settings: AccuracySettings
    chain: Chain
    likelihoods: Likelihoods
    source: ChainTheory
    pipeline_source: PipelineTheory | None
    drawn_prior_names: tuple[str, ...]
    selection: CandidateSelection
    candidates: tuple[CandidateSelection, ...]
    declared_external_names: tuple[str, ...]
    stated: Mask
    given: Mask
    replicated: Mask
    subsets: dict[str, Mask]
    dropped: Mask | None
    priors: tuple[Prior, ...] | None
    notes: tuple[str, ...]
    templates: Mapping[str, Array]

    @property
    def name(self) -> str:
        """The name of the test's section, without its prefix."""
        return self.config.name

    @property
    def pipeline(self) -> CachedPipeline | None:
        """The pipeline, or None if the theory is saved and the data come from `data_file`."""
        return self.pipeline_source.pipeline if self.pipeline_source else None

    @property
    def kind(self) -> TestKind:
        """How the replicated points relate to the given ones."""
        return classify_test(self.given, self.replicated)

    @property
    def fitted(self) -> Mask:
        """The points that the chain was fitted to."""
        return self.selection.points

    @property
    def used(self) -> Mask:
        """The points that the test needs theory for."""
        return self.fitted | self.given | self.replicated

    @property
    def data(self) -> Array:
        """The data at the used points."""
        return self.likelihoods.data[self.used]

    @cached_property
    def noise(self) -> Noise:
        """The noise of the used points, as the chain's own likelihoods had it."""
        noise = self.selection.noise
        return noise if self.used.all() else noise.select_points(self.used)

    @cached_property
    def points(self) -> Points:
        """The labels of all points, with names that distinguish the used data sets."""
        return self.likelihoods.points.qualify_names(self.used)

    @property
    def uses_saved_theory(self) -> bool:
        """Whether the chain's samples cost no pipeline calls."""
        return self.source is not self.pipeline_source

    @property
    def default_call_limit(self) -> int:
        """The pipeline calls that the test may make without the option `max_samples`."""
        return self.settings.max_calls

    def limit_initial_count(self, call_limit: int) -> int:
        """Return the most chain samples to start with, if the test has `call_limit` calls."""
        reserve = count_validation_calls(self.settings)
        can_reserve = call_limit >= _MIN_LIMIT_FOR_RESERVE * reserve
        return call_limit - reserve if can_reserve else call_limit

    def make_fit_test(self) -> ResolvedTest:
        """Return the goodness-of-fit test of the points that the chain was fitted to."""
        test = ResolvedTest(**{field.name: getattr(self, field.name) for field in fields(self)})
        return replace(test, given=self.fitted, replicated=self.fitted, subsets={}, dropped=None)


class RefitTest(ResolvedTest):
    """A test with `refit = T`, whose given points may be any.

    Its surrogate must reach beyond the chain's posterior, and must then locate and sample its own.
    """

    initial_sample_factor, expected_design_count = 2.5, 700

    @property
    @override
    def default_call_limit(self) -> int:
        return self.settings.max_refit_calls

    @override
    def limit_initial_count(self, call_limit: int) -> int:
        """Return a third of `call_limit`, which leaves the rest for designed points."""
        return call_limit // 3
