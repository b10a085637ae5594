"""Rounds of analysis and pipeline calls, until every test meets its target error or its budget.

Each round's requests are saved before they are evaluated. A run that is repeated, or resumed after
a kill, therefore goes straight to the last round and makes exactly the same calls.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from ..arrays import Array
from ..exceptions import add_error_context
from ..parallel.executor import Executor
from ..pipeline.theory_source import SampleCollector, TheorySource
from ..runtime.files import compute_digest
from ..runtime.log import logger, report_while_running
from ..stats.analysis import analyse_test
from ..stats.posterior.design import Design, Probes
from ..stats.problem import Analysis, EvaluationRequest, RefitProblem, TestProblem, TrainingState
from ..stats.samples import Samples
from ..stats.simulations import clear_noise_cache


@dataclass(frozen=True)
class TestOutput:
    """A finished test.

    Attributes
    ----------
    posterior
        Samples of its posterior, with theory at all points of its source. It is None for a refit
        that did not reach its posterior.
    requests
        The requests that it made, by round.
    """

    analysis: Analysis
    posterior: Samples | None
    requests: Mapping[int, EvaluationRequest]


@dataclass(eq=False)
class _Step:
    """One test's `request` in one round, and the `samples` at its design once those exist."""

    source: TheorySource
    request: EvaluationRequest
    samples: Samples | None = None

    def get_design_samples(self, source: TheorySource) -> tuple[Design, Samples]:
        """Return the evaluated design, and its theory at the points that `source` uses."""
        assert self.request.design is not None and self.samples is not None
        return self.request.design, self.samples.select_points(source.points)


class _BudgetGroup:
    """Tests that share a budget and their rounds. It starts with any rounds that were saved."""

    def __init__(
        self, sources: list[TheorySource], max_samples: int | None, resample_priors: bool
    ) -> None:
        self.sources = sorted(sources, key=lambda source: source.key)
        self.rounds: list[list[_Step]] = []
        for index in sorted({index for source in sources for index in source.earlier_requests}):
            earlier = [source.earlier_requests.get(index) for source in self.sources]
            self._append_round({i: request for i, request in enumerate(earlier) if request})
        self._budget, self._cache = sum(source.budget for source in sources), sources[0].cache
        # The rounds of stored format 2 have the first name, and serve either null hypothesis.
        old_name = compute_digest([source.key for source in self.sources], max_samples)[:16]
        self._name = compute_digest(old_name, resample_priors)[:16]
        can_request = self._budget or any(source.collect_shared_samples for source in sources)
        while can_request and (saved := self._load_round(old_name) or self._load_round(self._name)):
            self._append_round(_decode_requests(saved, len(sources)))

    def start_round(self, requests: Mapping[TheorySource, EvaluationRequest]) -> None:
        """Save and begin a new round, if any of the `requests` comes from this group."""
        indexed = {i: requests[s] for i, s in enumerate(self.sources) if s in requests}
        if not indexed:
            return
        if self._cache:
            self._cache.save_design(f"{self._name}-{len(self.rounds)}", _encode_requests(indexed))
        self._append_round(indexed)

    def _load_round(self, name: str) -> Mapping[str, Array] | None:
        """Return the next round that an earlier run saved under the group's `name`, if any."""
        return self._cache.load_design(f"{name}-{len(self.rounds)}") if self._cache else None

    def _append_round(self, requests: Mapping[int, EvaluationRequest]) -> None:
        """Append a round, given its requests by the index of their source."""
        self.rounds.append([_Step(self.sources[i], request) for i, request in requests.items()])

    def iter_steps(self, source: TheorySource | None = None) -> Iterator[_Step]:
        """Yield every step so far, of one `source` or of all."""
        return (step for steps in self.rounds for step in steps if source in (None, step.source))

    def count_chain_samples(self, source: TheorySource) -> int:
        """Return how many samples of its chain a test has requested."""
        return source.initial_count + sum(step.request.rows for step in self.iter_steps(source))

    def make_training_state(self, source: TheorySource, chain: Samples) -> TrainingState:
        """Return what the group had evaluated up to a test's last round, and the test's budget."""
        rounds = list(self.rounds)
        while rounds and not any(step.source is source for step in rounds[-1]):
            rounds.pop()
        calls_left = 0
        if len(rounds) == len(self.rounds):
            unspent = self._budget - sum(step.request.call_count for step in self.iter_steps())
            calls_left = unspent // len(rounds[-1] if rounds else self.sources)

        # The surrogate that a validation was drawn from must not train on that round.
        own_steps, validation = list(self.iter_steps(source)), None
        while own_steps and (design := own_steps[-1].request.design) and design.probes:
            evaluated = own_steps.pop().get_design_samples(source)
            validation = validation or evaluated
            rounds.pop()

        earlier, latest = [], None
        for steps in rounds:
            for step in (step for step in steps if step.samples is not None):
                # A test with the same key has requested the same points, which must be held out.
                if steps is not rounds[-1] or step.source.key != source.key:
                    earlier.append(step.get_design_samples(source)[1])
                elif step.source is source:
                    latest = step.get_design_samples(source)

        return TrainingState(
            chain=chain.select_points(source.points),
            earlier=tuple(earlier),
            latest=latest,
            calls_left=calls_left,
            rows_left=max(source.sample_count - self.count_chain_samples(source), 0),
            round_count=len(own_steps),
            designed_count=sum(step.request.call_count - step.request.rows for step in own_steps),
            validation=validation,
        )

    def make_output(
        self, source: TheorySource, analysis: Analysis, chain: Samples | None
    ) -> TestOutput:
        """Return a test's output. Its posterior is the refitted one if it has one, else `chain`."""
        requests = {
            index: step.request
            for index, steps in enumerate(self.rounds)
            for step in steps
            if step.source is source
        }
        if analysis.refit_weights is None:
            return TestOutput(analysis, chain, requests)
        *_, last = self.iter_steps(source)
        assert last.samples is not None and last.request.design is not None
        samples = last.samples.select_rows(last.request.design.select_validation_rows(last.samples))
        return TestOutput(analysis, replace(samples, weights=analysis.refit_weights), requests)


def run_active_learning[Source: TheorySource](
    problems: Mapping[Source, TestProblem], executor: Executor, max_samples: int | None = None
) -> dict[Source, TestOutput]:
    """Analyse each problem, with as many rounds of theory from its source as it needs.

    `max_samples` is the option of that name, which only distinguishes saved rounds here.
    """
    members: dict[Hashable, list[Source]] = {}
    for source in problems:
        members.setdefault(source.group or source, []).append(source)
    groups = [
        _BudgetGroup([*sources], max_samples, problems[sources[0]].resample_priors)
        for sources in members.values()
    ]
    group_of = {source: group for group in groups for source in group.sources}

    outputs: dict[Source, TestOutput] = {}
    while active := [source for source in problems if source not in outputs]:
        chains = _evaluate_requests(active, groups)
        logger.info("Analysing %d test(s)", len(active))
        # The slowest go first: those with the most rounds, then those with the most points.
        active.sort(key=lambda source: (-len(group_of[source].rounds), -source.points.sum()))
        states = {s: group_of[s].make_training_state(s, chains[s]) for s in active}
        tasks = [(s.test_name, problems[s], states[s], s.collect_shared_samples) for s in active]
        requests: dict[TheorySource, EvaluationRequest] = {}
        outcomes = executor.map_tasks(_analyse_round, tasks, threads=True)
        for source, outcome in zip(active, outcomes, strict=True):
            if isinstance(outcome, EvaluationRequest):
                requests[source] = outcome
            else:
                chain = None if isinstance(problems[source], RefitProblem) else chains[source]
                outputs[source] = group_of[source].make_output(source, outcome, chain)
        for group in groups:
            group.start_round(requests)
    clear_noise_cache()
    return {source: outputs[source] for source in problems}


def _evaluate_requests(
    sources: Sequence[TheorySource], groups: Sequence[_BudgetGroup]
) -> dict[TheorySource, Samples]:
    """Evaluate every open design in one batch, and return the chain samples of the `sources`."""
    counts = {s: group.count_chain_samples(s) for group in groups for s in group.sources}
    chain_futures = {source: source.submit_samples(counts[source]) for source in sources}
    design_futures = {
        step: step.source.submit_points(step.request.design.parameters)
        for group in groups
        for step in group.iter_steps()
        if step.request.design is not None and step.samples is None
    }
    chains = {}
    for source, future in chain_futures.items():
        with add_error_context(source.test_name):
            chains[source] = future()
    for step, future in design_futures.items():
        with add_error_context(step.source.test_name):
            step.samples = future()
    return chains


def _analyse_round(
    name: str, problem: TestProblem, state: TrainingState, collect_samples: SampleCollector | None
) -> Analysis | EvaluationRequest:
    """Analyse the test `name` in a worker, and log the outcome."""
    # Each test copies the other chains' theory only now, so that few copies exist at once.
    if collect_samples:
        state = replace(state, shared_samples=collect_samples(state.chain, problem.priors))
    with add_error_context(name), report_while_running(f"{name}: still being analysed"):
        outcome = analyse_test(problem, state)
    if isinstance(outcome, Analysis):
        logger.info("%s: done", name)
    elif outcome.call_count:
        logger.info("%s: needs %d more calls", name, outcome.call_count)
    else:
        logger.info("%s: will learn from more chains", name)
    return outcome


def _encode_requests(requests: Mapping[int, EvaluationRequest]) -> dict[str, Array]:
    """Return the arrays of a round, named INDEX.FIELD by the index of each request's source."""
    arrays: dict[str, Array] = {}
    for index, request in requests.items():
        entries = {"rows": np.array(request.rows)}
        if design := request.design:
            entries |= {"parameters": design.parameters, "log_density": design.log_density}
            entries |= vars(design.probes) if design.probes else {}
        arrays |= {f"{index}.{name}": values for name, values in entries.items()}
    return arrays


def _decode_requests(arrays: Mapping[str, Array], count: int) -> dict[int, EvaluationRequest]:
    """Return the requests that `_encode_requests` saved, for a group of `count` sources."""
    requests, probe_names = {}, [entry.name for entry in fields(Probes)]
    for index in (index for index in range(count) if f"{index}.rows" in arrays):
        design = None
        if (parameters := arrays.get(f"{index}.parameters")) is not None:
            probes = [arrays[key] for name in probe_names if (key := f"{index}.{name}") in arrays]
            # Stored format 1 has the term of the external likelihoods apart from the density.
            log_density = arrays[f"{index}.log_density"] + arrays.get(f"{index}.other", 0)
            design = Design(parameters, log_density, Probes(*probes) if probes else None)
        requests[index] = EvaluationRequest(int(arrays[f"{index}.rows"]), design)
    return requests
