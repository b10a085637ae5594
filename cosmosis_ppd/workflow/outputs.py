"""The files that a run writes: results, tables, figures, replicas and refitted chains."""

from collections.abc import Mapping, Sequence
from dataclasses import fields

from ..chains.writer import format_chain
from ..config.schema import RunOptions
from ..exceptions import PPDError
from ..parallel.executor import Executor
from ..report import publish
from ..results.output_directory import (
    FIGURES_DIRECTORY,
    REFIT_CHAINS_DIRECTORY,
    REPLICAS_DIRECTORY,
    REPORT_FILE,
    SUMMARY_FILES,
    OutputDirectory,
    list_figure_files,
    make_figure_stem,
)
from ..results.plots import Plots
from ..results.run import RunResult
from ..results.storage import PLOT_DATA_FILE, RESULTS_FILE, encode_results
from ..runtime.files import encode_hdf5, make_file_stem
from ..runtime.log import logger
from ..stats.priors import compute_log_prior
from ..stats.samples import Samples
from ..validation.inputs import Inputs
from ..validation.resolved_test import RefitTest, ResolvedTest
from .replicas import make_replica_arrays


def make_refit_chain_name(test_name: str) -> str:
    """Return the path of a test's refitted chain, relative to the output directory."""
    return f"{REFIT_CHAINS_DIRECTORY}/{make_file_stem(test_name)}.txt"


def check_output_conflicts(
    directory: OutputDirectory, tests: Sequence[ResolvedTest], inputs: Inputs
) -> None:
    """Raise `PPDError` if saving the `tests` would replace a user's file or an input chain."""
    options, names = inputs.options, [RESULTS_FILE, PLOT_DATA_FILE, *SUMMARY_FILES]
    if options.report:
        names += [REPORT_FILE, *list_figure_files("overview")]
    for test in tests:
        if isinstance(test, RefitTest):
            names.append(make_refit_chain_name(test.name))
        if options.save_replicas and not options.blind:
            names.append(_make_replicas_name(test.name))
        if options.report and not options.blind:
            for figure in fields(Plots):
                names += list_figure_files(make_figure_stem(test.name, figure.name))
    targets = {(directory.path / name).resolve() for name in names}
    for path in inputs.chain_files:
        if path.resolve() in targets:
            raise PPDError(f"This run would overwrite the input chain {path}. Change output_dir.")
    directory.check_conflicts(names)


def save_outputs(
    directory: OutputDirectory,
    run: RunResult,
    posteriors: Mapping[ResolvedTest, Samples],
    options: RunOptions,
    executor: Executor,
) -> None:
    """Write all files of a run, and remove those of an earlier run that they outdate."""
    outdated = (REPORT_FILE, FIGURES_DIRECTORY, *([REPLICAS_DIRECTORY] if options.blind else []))
    directory.remove_files(lambda name: name.startswith(outdated))
    for test, samples in posteriors.items():
        if isinstance(test, RefitTest):
            directory.write_files({make_refit_chain_name(test.name): _format_refit(test, samples)})
        if options.save_replicas and not options.blind:
            arrays = make_replica_arrays(test, samples, options.seed)
            directory.write_files({_make_replicas_name(test.name): encode_hdf5(arrays)})
    directory.write_files({**encode_results(run), **publish.render_tables(run)})
    if options.report:
        logger.info("Drawing the figures")
        directory.write_files(publish.render_report(run, executor))


def _make_replicas_name(test_name: str) -> str:
    """Return the path of a test's replicas, relative to the output directory."""
    return f"{REPLICAS_DIRECTORY}/{make_file_stem(test_name)}.h5"


def _format_refit(test: ResolvedTest, samples: Samples) -> str:
    """Return the `samples` of a refitted posterior as a CosmoSIS text chain."""
    assert test.priors is not None
    residuals = test.likelihoods.data - samples.theory
    like = -test.selection.noise.compute_chi2(residuals, test.given) / 2
    if samples.log_external_likelihood is not None:
        like += samples.log_external_likelihood
    prior = compute_log_prior(test.priors, samples.known_parameters)
    columns = {"prior": prior, "like": like, "post": like + prior, "weight": samples.weights}
    given = test.config.given or f"all but the replicated points of {test.name}"
    return format_chain({**samples.columns, **columns}, len(test.priors), test.chain.header, given)
