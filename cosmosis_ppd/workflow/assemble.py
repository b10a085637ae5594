"""The result of a run, from the analyses of its tests and from what is known of their inputs."""

import datetime
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version

import numpy as np

from ..likelihoods.module_options import get_data_file, get_text_option
from ..likelihoods.points import format_pair_name
from ..pipeline import execution
from ..results.estimate import NO_ESTIMATE, Estimate
from ..results.result import CALIBRATED_SUFFIX, BlindSafeNote, LikelihoodRoles, Result, SubsetResult
from ..results.run import LikelihoodSource, Provenance, RunResult, Scan, ScanRow
from ..runtime.files import compute_digest, compute_file_digest
from ..stats.calibration.look_elsewhere import compute_minimum_ranks, correct_look_elsewhere
from ..stats.problem import Analysis
from ..stats.statistics import CHI2, STATISTICS
from ..validation.budget import suggest_max_samples
from ..validation.inputs import Inputs
from ..validation.posterior_choice import (
    describe_untested,
    list_prior_likelihoods,
    list_untested_likelihoods,
)
from ..validation.resolved_test import RefitTest, ResolvedTest
from .active_learning import TestOutput
from .bands import compute_bands
from .descriptions import describe_points
from .fiducial import Fiducial
from .outputs import make_refit_chain_name
from .validated_theory import ValidatedTheorySource

_PACKAGES = ("cosmosis-ppd", "cosmosis", "numpy", "scipy")


def assemble_results(
    outputs: Mapping[ValidatedTheorySource, TestOutput],
    fiducials: Mapping[ResolvedTest, Fiducial],
    shared_fiducial: Fiducial,
    inputs: Inputs,
) -> RunResult:
    """Return everything that `results.json` and `plot_data.json` hold, blinded if requested."""
    options, config, results = inputs.options, inputs.config, {}
    for source, output in outputs.items():
        test = source.test
        result = _describe_inputs(output.analysis.result, source, inputs)
        if fiducials[test] is not shared_fiducial:
            result = _describe_fiducial(result, test, fiducials[test])
        result = _describe_posterior(result, test, output, fiducials[test], inputs)
        results[test.name] = _suggest_more_calls(result, test, list(fiducials), inputs)
    analyses = {source.test_name: output.analysis for source, output in outputs.items()}
    scanned = {s.test_name: analyses[s.test_name] for s in outputs if s.test.config.is_from_scan}
    run = RunResult(
        estimates=_correct_statistics(analyses.values()) | _correct_diagnoses(analyses),
        versions={name: version(name) for name in _PACKAGES},
        seed=options.seed,
        n_sim=options.n_sim,
        method=options.method,
        resample_priors=options.resample_priors and options.method == "auto",
        threshold=options.threshold,
        accuracy_settings=asdict(config.accuracy),
        blind=options.blind,
        pipeline_calls=inputs.evaluation_counts.total(),
        fiducial=shared_fiducial.describe_point(),
        gate=config.gate,
        tests=results,
        scan=_rank_scan(scanned) if scanned else None,
        provenance=_describe_provenance(inputs),
        contours=options.contours,
        plan_digest=config.digest,
        chain_digests={str(path): compute_file_digest(path) for path in inputs.chain_files},
        output_directory=options.output_dir,
    )
    if main := inputs.pipelines.get(execution.MAIN_PIPELINE):
        run = replace(
            run,
            data_digests={m.name: compute_digest(m.data) for m in main.likelihoods.members},
            covariance_digests=main.covariance_digests,
            pipeline_digest=execution.digest_modules(main.cosmosis_pipeline),
        )
    return run.apply_blinding() if options.blind else run


def _describe_inputs(result: Result, source: ValidatedTheorySource, inputs: Inputs) -> Result:
    """Return a test's result with the fields and notes on its chain, likelihoods and points."""
    test, comparison = source.test, source.comparison
    notes = [*test.notes, *describe_untested(comparison, inputs.config)]
    if comparison.has_residual and test.fitted.any() and comparison.is_linear():
        note = (
            "The chain was fitted to other data: its stored ln L differs from the pipeline's by a "
            "linear term. The test is of the pipeline's posterior."
        )
        notes.append(BlindSafeNote(note))
    return replace(
        result,
        likelihoods=LikelihoodRoles(
            given=tuple(test.points.group_by_likelihood(test.given)),
            replicated=tuple(test.points.group_by_likelihood(test.replicated)),
            as_prior=list_prior_likelihoods(comparison),
            untested=tuple(list_untested_likelihoods(comparison, inputs.config)),
        ),
        given_in_words=describe_points(test, test.given),
        replicated_in_words=describe_points(test, test.replicated),
        chain=test.chain.label,
        chain_ess=test.chain.ess,
        independent_samples=test.chain.autocorrelation_ess,
        burn_in_rows=test.chain.burn_in_count,
        pipeline_calls=inputs.evaluation_counts[test.name],
        likelihood_scatter=comparison.residual_std,
        notes=(*notes, *result.notes),
        subsets=_label_subsets(test, result.subsets),
    )


def _describe_fiducial(result: Result, test: ResolvedTest, fiducial: Fiducial) -> Result:
    """Return the result of a test that has a `fiducial` point other than the run's."""
    result = replace(result, fiducial=fiducial.describe_point())
    note = (
        "The run's fiducial point does not lie in this test's model, so its simulations are drawn "
        f"around the best sample of {fiducial.chain.label}."
    )
    return result.add_notes(BlindSafeNote(note)) if test.kind.has_fiducial_point else result


def _describe_posterior(
    result: Result, test: ResolvedTest, output: TestOutput, fiducial: Fiducial, inputs: Inputs
) -> Result:
    """Return the result with the bands of its replicas, and the path of any refitted chain."""
    if output.posterior is None:
        return result
    if isinstance(test, RefitTest):
        path = inputs.options.output_dir / make_refit_chain_name(test.name)
        result = replace(result, refit_chain=str(path))
    fits = output.analysis.template_fits
    bands = compute_bands(test, fiducial, output.posterior, fits.best_fit_theory if fits else None)
    return replace(result, plots=replace(result.plots, bands=bands))


def _suggest_more_calls(
    result: Result, test: ResolvedTest, tests: Sequence[ResolvedTest], inputs: Inputs
) -> Result:
    """Return the result with a sufficient `max_samples`, if the test lacked pipeline calls."""
    if result.calls_needed is None:
        return result
    needed = suggest_max_samples(test, tests, inputs.options, result.calls_needed)
    remedy = f"set max_samples = {needed} in [ppd]" if needed else "let it call the pipeline"
    note = BlindSafeNote(f"The test lacks pipeline calls: {remedy}.")
    return replace(result, calls_needed=needed).add_notes(note)


def _label_subsets(
    test: ResolvedTest, subsets: Mapping[str, SubsetResult]
) -> dict[str, SubsetResult]:
    """Return the `subsets`, with the probe and the bins of those that are a probe or a bin pair."""
    labelled = dict(subsets)
    for probe in test.points.group_by_probe().keys() & subsets.keys():
        labelled[probe] = replace(subsets[probe], probe=probe)
    for probe, *bins in test.points.group_by_bin_pair():
        if (name := format_pair_name(probe, *bins)) in subsets:
            labelled[name] = replace(subsets[name], probe=probe, bins=tuple(bins))
    return labelled


def _get_calibrated_estimate(analysis: Analysis, statistic: str) -> Estimate:
    """Return a test's calibrated value of a `statistic`, which may be missing."""
    name = ("p" if statistic == CHI2 else statistic) + CALIBRATED_SUFFIX
    return analysis.result.estimates.get(name, NO_ESTIMATE)


def _correct_p_tildes(analyses: Collection[Analysis], statistic: str = CHI2) -> list[Estimate]:
    """Return, for each test, the fraction of simulations with as low a value in any test."""
    ranks = [analysis.ranks[statistic] for analysis in analyses if statistic in analysis.ranks]
    if not ranks:
        return [NO_ESTIMATE] * len(analyses)
    lowest = compute_minimum_ranks(ranks)
    p_tildes = [_get_calibrated_estimate(analysis, statistic) for analysis in analyses]
    return [correct_look_elsewhere(lowest, p) if p.exists else NO_ESTIMATE for p in p_tildes]


def _correct_lowest_p(analyses: Collection[Analysis], statistic: str = CHI2) -> Estimate:
    """Return the lowest calibrated value of some tests, corrected for the look-elsewhere effect."""
    values = [_get_calibrated_estimate(analysis, statistic).value for analysis in analyses]
    return _correct_p_tildes(analyses, statistic)[np.argmin(np.nan_to_num(values, nan=np.inf))]


def _correct_statistics(analyses: Collection[Analysis]) -> dict[str, Estimate]:
    """Return the run's `global_p`, and the same for each other statistic that ranks simulations."""
    names = [name for name in STATISTICS if any(name in analysis.ranks for analysis in analyses)]
    others = {f"{name}_global_p": _correct_lowest_p(analyses, name) for name in names}
    return {"global_p": _correct_lowest_p(analyses), **others}


def _correct_diagnoses(analyses: Mapping[str, Analysis]) -> dict[str, Estimate]:
    """Return the lowest `global_p` of any diagnosis, corrected for the number of tests."""
    fits = [analysis.template_fits for analysis in analyses.values() if analysis.template_fits]
    if not fits:
        return {}
    lowest = min((fit.entries[0].estimates["global_p"] for fit in fits), key=lambda p: p.value)
    ranks = compute_minimum_ranks(fit.simulated_global_p for fit in fits)
    return {"diagnosis_global_p": correct_look_elsewhere(ranks, lowest)}


def _rank_scan(analyses: Mapping[str, Analysis]) -> Scan:
    """Return the tests of a scan, starting with the most significant."""

    def get_significance(name: str) -> float:
        significance = analyses[name].result["significance"]
        return -np.inf if significance is None else float(significance)

    corrected = dict(zip(analyses, _correct_p_tildes(analyses.values()), strict=True))
    names = sorted(analyses, key=get_significance, reverse=True)
    ranking = tuple(ScanRow(test=name, estimates={"global_p": corrected[name]}) for name in names)
    return Scan(ranking=ranking, estimates={"global_p": _correct_lowest_p(analyses.values())})


def _describe_provenance(inputs: Inputs) -> Provenance:
    """Return today's date, and the configuration with its pipelines and likelihoods."""
    data_files = [(member, inputs.options.data_file) for member in inputs.likelihoods_from_files]
    module_files = {}
    for path, pipeline in inputs.pipelines.items():
        cosmosis_pipeline = pipeline.cosmosis_pipeline
        names = [module.name for module in execution.list_evaluated_modules(cosmosis_pipeline)[0]]
        module_files[path] = {
            name: get_text_option(execution.get_module_options(cosmosis_pipeline, name), "file")
            for name in names
        }
        for member in pipeline.likelihoods.members:
            data_files.append((member, get_data_file(pipeline.module_options[member.name])))
    return Provenance(
        date=datetime.datetime.now(datetime.UTC).date().isoformat(),
        likelihoods=tuple(
            LikelihoodSource(name=member.name, n_points=len(member), data_file=file)
            for member, file in data_files
        ),
        pipelines=module_files,
        plan=inputs.config.text,
    )
