"""From resolved and validated tests to the problems and theory sources of the analysis."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..config.schema import RunOptions
from ..exceptions import PPDError, add_error_context
from ..likelihoods.points import format_pair_name
from ..runtime.files import compute_digest
from ..stats.learning.learner import Learner
from ..stats.problem import (
    CHAIN,
    PIPELINE,
    PointSelection,
    RefitProblem,
    TestProblem,
    TrainingState,
)
from ..stats.samples import WeightedPoints
from ..validation.budget import compute_budget, count_initial_samples
from ..validation.comparison import LogLikelihoodComparison
from ..validation.inputs import Inputs
from ..validation.posterior_choice import choose_posterior
from ..validation.resolved_test import RefitTest, ResolvedTest
from .active_learning import TestOutput
from .calibration_chain import load_calibration_chain
from .fiducial import Fiducial
from .fiducial_choice import select_fiducial_samples
from .posteriors import AlternativePosterior
from .shared_training import share_samples
from .templates import list_templates
from .validated_theory import ValidatedTheorySource

_DESIGN_VERSION = 3
"""Part of every key. It is raised when cached designs would no longer serve the method."""
_KEY_SAMPLE_COUNT = 1000
"""About this many of a chain's samples, with all of its weights, identify it in a key."""
_MAX_CHAIN_POINTS = 8000
"""The most samples of a chain whose distribution is compared with the pipeline's posterior."""


def make_problems(
    comparisons: Mapping[ResolvedTest, LogLikelihoodComparison],
    fiducials: Mapping[ResolvedTest, Fiducial],
    shared_fiducial: Fiducial,
    inputs: Inputs,
) -> dict[ValidatedTheorySource, TestProblem]:
    """Return the theory source and the problem of each test, for the posterior that it reports.

    Each test simulates around its entry in `fiducials`, with the noise of the `shared_fiducial`.
    """
    options, tests, problems = inputs.options, list(comparisons), {}
    for test, comparison in comparisons.items():
        with add_error_context(test.name):
            problem = _make_problem(test, fiducials[test], shared_fiducial, options)
            if test.config.calibration_chain and options.method == "importance":
                chain = load_calibration_chain(test, problem.simulations.fiducial, inputs)
                problem = replace(problem, calibration_chain=chain)
        source = ValidatedTheorySource(
            test=test,
            comparison=comparison,
            test_name=test.name,
            points=test.used,
            sample_count=len(test.chain.weights),
            initial_count=count_initial_samples(test, options),
            budget=compute_budget(test, tests, options),
            group=test.source if isinstance(test, RefitTest) else None,
            cache=test.pipeline.cache if test.pipeline else None,
            key=_compute_key(test, fiducials[test], options),
        )
        source, problem = _set_posterior(source, problem, choose_posterior(comparison))
        problems[source] = problem

    refits = {s.group: s for s in problems if s.group and s.test.config.posterior != PIPELINE}
    for source in refits.values():
        with add_error_context(source.test_name):
            _check_refitted_chain(source, fiducials[source.test], options)
    sources = share_samples(list(problems), is_enabled=options.method == "auto")
    return dict(zip(sources, problems.values(), strict=True))


def make_alternative(
    source: ValidatedTheorySource, problem: TestProblem, output: TestOutput
) -> AlternativePosterior | None:
    """Return a test's second posterior, if it has one and the option `posterior` is not set."""
    test, comparison = source.test, source.comparison
    if test.config.posterior or not test.fitted.any():
        return None
    if not (comparison.has_residual or output.analysis.chain_disagrees):
        return None
    return AlternativePosterior(
        *_set_posterior(source, problem, CHAIN if problem.posterior == PIPELINE else PIPELINE),
        has_residual=comparison.is_varying,
        is_plausible=not (comparison.has_residual and comparison.is_linear()),
    )


def _make_problem(
    test: ResolvedTest, fiducial: Fiducial, shared_fiducial: Fiducial, options: RunOptions
) -> TestProblem:
    """Return a test around its `fiducial`, with the noise of the shared one where that has it."""
    if options.method == "importance" and not test.kind.has_fiducial_point:
        raise PPDError("With nothing given, a test needs method = auto in [ppd].")
    if isinstance(test, RefitTest) and (reason := fiducial.chain.rejection_reason):
        raise PPDError(
            f"{fiducial.chain.label} can't give the point to simulate around: {reason}. Or name a "
            "converged fiducial_chain."
        )
    used, points = test.used, test.points.select_points(test.used)
    parameters, (theory, *other_fiducials) = select_fiducial_samples(test, fiducial)
    noise_source = fiducial if shared_fiducial.locate_points(test) is None else shared_fiducial
    # A fractional excess means nothing for magnitudes.
    probes = {
        n: mask
        for n, mask in points.group_by_probe().items()
        if not points.is_magnitude[mask].all()
    }
    has_sensitivity = options.is_sensitivity_enabled and not test.config.is_from_scan
    return TestProblem(
        noise=test.noise,
        data=test.data,
        given=test.given[used],
        replicated=test.replicated[used],
        simulations=noise_source.make_simulations(test, theory, options.n_sim, options.seed),
        threshold=options.threshold,
        method=options.method,
        statistics=options.statistics,
        settings=test.settings,
        priors=test.priors,
        resample_priors=options.resample_priors,
        convergence_failure=test.chain.convergence_failure,
        subsets={name: mask[used] for name, mask in test.subsets.items()},
        pairs={
            format_pair_name(*pair): PointSelection("{}({},{})".format(*pair), mask)
            for pair, mask in points.group_by_bin_pair().items()
        },
        probes=probes if has_sensitivity else {},
        other_fiducials=tuple(other_fiducials),
        fiducial_parameters=parameters,
        drop=None if test.dropped is None else PointSelection(test.config.drop, test.dropped[used]),
        templates=list_templates(test) if options.is_diagnosis_enabled else None,
        parameter_names=test.source.names,
        # The p̃ of a pull would reveal how far a parameter is from the mean of its prior.
        diagnoses_priors=not options.blind,
    )


def _set_posterior(
    source: ValidatedTheorySource, problem: TestProblem, posterior: str
) -> tuple[ValidatedTheorySource, TestProblem]:
    """Return a test's source and problem for the chain's or the pipeline's `posterior`.

    If reweighting the chain to that posterior would leave too few samples, it is refitted.
    """
    test, comparison = source.test, source.comparison
    is_reweighted = posterior == PIPELINE and comparison.has_residual
    is_distant = is_reweighted and comparison.reweighted_ess < 2 * test.settings.min_ess
    can_refit = source.budget > 0 and test.priors is not None and not test.chain.rejection_reason
    is_refit = isinstance(test, RefitTest) or (can_refit and (is_distant or test.drawn_prior_names))
    has_chain_weights = not (is_refit or is_reweighted or test.drawn_prior_names)
    chain_points = _select_chain_points(test, comparison) if has_chain_weights else None
    problem = replace(problem, posterior=posterior, chain_points=chain_points)
    if posterior == CHAIN or comparison.has_residual:
        source = replace(source, key=compute_digest(source.key, posterior))
    problem_type = RefitProblem if is_refit else TestProblem
    return replace(source, posterior=posterior), problem_type(**vars(problem))


def _select_chain_points(test: ResolvedTest, comparison: LogLikelihoodComparison) -> WeightedPoints:
    """Return many samples of a test's chain, without theory.

    If the chain was fitted to none of the points, all of its stored ln L acts as a prior.
    """
    rows, weights = test.source.choose_rows(_MAX_CHAIN_POINTS)
    weights = weights / weights.sum()
    ess = float(1 / (np.sum(weights**2) + test.chain.autocorrelation_variance))
    is_prior = not test.fitted.any() and (comparison.has_residual or comparison.external_columns)
    log_external = comparison.read_stored_values(rows) if is_prior else None
    return WeightedPoints(test.source.get_parameters(rows), weights, ess, log_external)


def _check_refitted_chain(
    source: ValidatedTheorySource, fiducial: Fiducial, options: RunOptions
) -> None:
    """Raise `PPDError` if a refit's chain was reweighted or cut, which no refit can reproduce."""
    test = source.test.make_fit_test()
    problem = _make_problem(test, fiducial, fiducial, options)
    source, problem = _set_posterior(replace(source, test=test), problem, CHAIN)
    state = TrainingState(source.submit_samples(source.initial_count)().select_points(test.used))
    if test.chain.rejection_reason or isinstance(problem, RefitProblem):
        return
    if Learner(problem, state).is_chain_far_from_posterior():
        raise PPDError(
            f"The weights or rows of {test.chain.label} are far from the posterior that its stored "
            "ln L and priors give, and a refit can't reproduce them. If it was reweighted or cut, "
            "add that prior or cut to the pipeline, and importance sample the original chain with "
            "it. To refit with the pipeline's posterior, set 'posterior = pipeline'."
        )


def _compute_key(test: ResolvedTest, fiducial: Fiducial, options: RunOptions) -> str:
    """Return a digest of everything that decides which pipeline calls a test requests."""
    chain = test.chain
    return compute_digest(
        chain.parameters[:: max(len(chain.weights) // _KEY_SAMPLE_COUNT, 1)],
        chain.weights.astype(np.float32),
        test.given,
        test.replicated,
        fiducial.best.known_parameters[0],
        [(prior.lower, prior.upper, prior.mean, prior.sigma) for prior in test.priors or ()],
        (test.source.names, sorted(test.source.fixed.items()), test.config.refit),
        (options.threshold, count_initial_samples(test, options), _DESIGN_VERSION),
        *test.settings.list_overrides(),
    )
