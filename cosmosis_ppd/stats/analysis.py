"""The analysis of one test, which every interface of the package goes through."""

from dataclasses import replace

import numpy as np

from ..parallel.threads import map_in_threads, run_concurrently
from ..results.estimate import NO_ESTIMATE
from ..results.result import CALIBRATED_SUFFIX, BlindSafeNote, Result
from .calibration.p_tilde import make_raw_estimates
from .calibration.pilot import PilotEstimate, run_pilot
from .calibration.proportions import MAX_PROBABILITY_ERROR
from .diagnosis.amplitudes import TemplateFits, fit_templates
from .learning.assessment import Assessment
from .learning.learner import Learner
from .learning.refit import RefitLearner
from .learning.requests import choose_request
from .null_hypothesis import ExtendedTest
from .observed import compute_observed_p
from .posterior.linear_response import LinearResponsePosterior
from .problem import Analysis, EvaluationRequest, RefitProblem, TestProblem, TrainingState
from .samples import Samples
from .split import Split
from .statistics import STATISTICS
from .statistics.base import Statistic
from .statistics.chi2 import Chi2, describe_estimates


def analyse_test(problem: TestProblem, state: TrainingState) -> Analysis | EvaluationRequest:
    """Return the analysis of a test, or a request for the theory that it needs first."""
    if isinstance(problem, RefitProblem):
        return _learn_and_calibrate(problem, state, RefitLearner)
    if problem.convergence_failure or round(state.chain.ess) < problem.settings.min_ess:
        return Analysis(_describe_unusable_chain(problem, state))
    if problem.method == "importance":
        return _apply_importance_method(problem, state.chain)
    return _learn_and_calibrate(problem, state, Learner)


def _learn_and_calibrate(
    original: TestProblem, state: TrainingState, learner_type: type[Learner]
) -> Analysis | EvaluationRequest:
    """Run one round of active learning, and calibrate the statistics if it is the last."""
    extended = ExtendedTest(original, state)
    problem, chain = extended.problem, extended.state.chain
    learner = learner_type(problem, extended.state)
    # The training leaves cores idle, which generate the simulations' noise meanwhile.
    assessment, _ = run_concurrently(learner.assess_theory, problem.simulations.prefetch_noise)
    if request := choose_request(learner, assessment):
        return extended.restore_request(request)

    if (pilot := assessment.pilot) is None:
        analysis = Analysis(_make_empty_result(problem, learner.split, chain))
    else:
        simulations = pilot.posterior.make_simulations(problem.simulations)
        problem = replace(problem, simulations=simulations)
        if refit := learner.get_refit_samples(assessment):
            analysis = _evaluate_statistics(problem, pilot, replace(refit, failures=chain.failures))
            result = replace(analysis.result, refit_ess=refit.ess)
            analysis = replace(analysis, result=result, refit_weights=refit.weights)
        else:
            analysis = _evaluate_statistics(problem, pilot, chain)
    result = _describe_limitations(analysis.result, learner, assessment)
    return replace(analysis, result=result, chain_disagrees=assessment.chain_disagrees)


def _apply_importance_method(problem: TestProblem, chain: Samples) -> Analysis:
    """Return the analysis by the recipe of Doux et al. (2021, §3.3.2), which has no surrogate."""
    posterior = LinearResponsePosterior(problem.make_split(), problem.data, chain, problem.settings)
    pilot = run_pilot(posterior, problem.simulations, problem.threshold)
    analysis = _evaluate_statistics(problem, pilot, chain)
    note = "The paper's recipe overstates p̃, so it can't pass a test. Use method = auto for that."
    return replace(analysis, result=analysis.result.add_notes(BlindSafeNote(note)))


def _list_optional_statistics(problem: TestProblem) -> list[Statistic]:
    """Return the statistics besides χ² that are requested and apply to this kind of test."""
    requested = (STATISTICS[name] for name in STATISTICS if name in problem.statistics)
    return [statistic for statistic in requested if statistic.is_applicable(problem.kind)]


def _evaluate_statistics(problem: TestProblem, pilot: PilotEstimate, samples: Samples) -> Analysis:
    """Return the analysis with every statistic and the diagnosis, on the posterior `samples`."""
    statistics = [Chi2(), *_list_optional_statistics(problem)]
    outputs, fits = run_concurrently(
        lambda: map_in_threads(lambda s: s.evaluate_test(problem, pilot, samples), statistics),
        lambda: _diagnose_test(problem, pilot),
    )
    result, ranks = _make_empty_result(problem, pilot.posterior.split, samples), {}
    for statistic, output in zip(statistics, outputs, strict=True):
        result = output.add_to_result(result)
        if output.ranks is not None:
            ranks[statistic.name] = output.ranks
    diagnosis = fits.entries if fits else result.diagnosis
    result = replace(result, diagnosis=diagnosis, surrogate_misfit=pilot.posterior.validation_chi2)
    return Analysis(result, ranks, template_fits=fits)


def _diagnose_test(problem: TestProblem, pilot: PilotEstimate) -> TemplateFits | None:
    """Return the fits of the systematic templates, if the test has any that the data can show."""
    if problem.templates is None:
        return None
    posterior, auxiliary = pilot.posterior, problem.auxiliary
    is_measured = np.zeros(0, bool) if auxiliary is None else auxiliary.has_prior_measurement
    model = posterior.linearise_model(is_measured)
    return fit_templates(
        posterior.split, problem.data, model, problem.templates, problem.simulations
    )


def _make_empty_result(problem: TestProblem, split: Split, samples: Samples) -> Result:
    """Return a result that describes the test, with every estimate missing."""
    chi2 = describe_estimates(problem, split)
    names = [statistic.name for statistic in _list_optional_statistics(problem)]
    missing = {name + suffix: NO_ESTIMATE for name in names for suffix in ("", CALIBRATED_SUFFIX)}
    return Result(
        estimates={**chi2.estimates, **missing},
        significance=np.nan,
        kind=problem.kind.name,
        n_points=len(split.replicated),
        n_given=len(split.given_data),
        method=None,
        posterior=problem.posterior,
        resample_priors=problem.resample_priors and problem.auxiliary is not None,
        diagnosis=None if problem.templates is None else (),
        samples_used=len(samples),
        failed_weight=samples.failures.weight,
        **chi2.fields,
    )


def _describe_unusable_chain(problem: TestProblem, state: TrainingState) -> Result:
    """Return a result with the raw p alone, for a chain that is unconverged or too short."""
    split, chain, failure = problem.make_split(), state.chain, problem.convergence_failure
    observed = compute_observed_p(split, problem.data, chain, problem.settings)
    min_error = MAX_PROBABILITY_ERROR / (1 if failure else np.sqrt(chain.ess))
    p = make_raw_estimates(replace(observed, error=np.maximum(observed.error, min_error)))
    result = _make_empty_result(problem, split, chain)
    result = describe_estimates(problem, split, p).add_to_result(result)
    if state.rows_left and not failure:
        result = replace(result, calls_needed=2 * len(chain))
    reason = failure or (
        f"it is too short, with {chain.ess:.0f} independent samples in use and "
        f"{problem.settings.min_ess} needed; use a longer chain"
    )
    return result.add_notes(BlindSafeNote(f"The chain can't support a p̃: {reason}."))


def _describe_limitations(result: Result, learner: Learner, assessment: Assessment) -> Result:
    """Return the result with what limited its accuracy, and the calls that would finish it."""
    if reason := assessment.rejection_reason:
        outcome = "There is no p̃" if assessment.pilot is None else "The chain was shifted"
        result = result.add_notes(f"{outcome}, since the surrogate fails: {reason}.")
    if assessment.lacks_validation:
        result = _withhold_verdicts(result, assessment)
    is_undecided = result.verdict == "undecided"
    if is_undecided and learner.problem.priors is None:
        note = "The chain could only be shifted, since its priors are unknown."
        result = result.add_notes(BlindSafeNote(note))
    is_complete = assessment.is_precise and not assessment.lacks_validation
    if is_complete or not (is_undecided or reason):
        return result
    if np.isinf(factor := assessment.evaluation_factor):
        return result.add_notes(BlindSafeNote("More pipeline calls would not help."))
    if learner.can_design_points(assessment) or learner.state.rows_left:
        return replace(result, calls_needed=int(factor * learner.state.calls_made))
    return result.add_notes(BlindSafeNote("A longer chain would narrow the error."))


def _withhold_verdicts(result: Result, assessment: Assessment) -> Result:
    """Return the result with no verdict but a clear failure, for a surrogate without validation.

    Neither a rejected region nor an extrapolation could undo such a failure: the chain itself
    shows that the replicated points fit nowhere in the bulk of the posterior.
    """
    if result.verdict == "fail" and assessment.pilot and assessment.pilot.has_clear_verdict:
        return result
    subsets = {name: replace(s, verdict="undecided") for name, s in result.subsets.items()}
    note = "No true theory validates the surrogate where the integral of p has its weight."
    return replace(result, verdict="undecided", subsets=subsets).add_notes(BlindSafeNote(note))
