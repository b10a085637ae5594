"""Which posterior a test reports, and which likelihoods in that posterior it does not test."""

from ..config.schema import RunConfig
from ..exceptions import PPDError
from ..likelihoods.module_options import get_text_option
from ..results.result import BlindSafeNote
from ..stats.problem import CHAIN, PIPELINE
from .candidates import read_fit_header
from .comparison import LogLikelihoodComparison
from .header_modules import list_unmatched_sections
from .resolved_test import RefitTest

_UNKNOWN_LIKELIHOOD = "(unknown)"
"""The name of a term in a chain's ln L that the pipeline lacks and the header does not list."""


def choose_posterior(comparison: LogLikelihoodComparison) -> str:
    """Return the posterior whose values are reported. The other must give the same verdict.

    It is the pipeline's, unless the header shows a likelihood that could be the residual.
    """
    if not (test := comparison.test).fitted.any():
        return CHAIN
    could_be_likelihood = comparison.is_varying and not comparison.is_linear()
    is_in_header = could_be_likelihood and _list_missing_likelihoods(comparison)
    posterior = test.config.posterior or (CHAIN if is_in_header else PIPELINE)
    if posterior == CHAIN and isinstance(test, RefitTest) and comparison.has_residual:
        raise PPDError(
            f"The ln L stored in {test.chain.label} holds a term, with a scatter of "
            f"{comparison.residual_std:.2g}, that the pipeline does not compute and a refit would "
            "drop. If it is another likelihood, add that to the pipeline. If it comes from another "
            "version of the theory or the data, set 'posterior = pipeline'."
        )
    return posterior


def list_prior_likelihoods(comparison: LogLikelihoodComparison) -> tuple[str, ...]:
    """Return the names of the likelihoods that act as part of a test's prior."""
    test = comparison.test
    computed = tuple(dict.fromkeys([*comparison.external_names, *test.drawn_prior_names]))
    if test.config.posterior == PIPELINE and test.fitted.any():
        return computed
    missing = _list_missing_likelihoods(comparison)
    if _UNKNOWN_LIKELIHOOD in missing and not comparison.is_varying:
        return computed
    return computed + missing


def list_untested_likelihoods(comparison: LogLikelihoodComparison, run: RunConfig) -> list[str]:
    """Return the names of the likelihoods that a test seems to cover, and does not test.

    Unless `like_name` lists the likelihoods to test, those are the prior likelihoods, and in a
    prediction of all points also the pipeline's unreadable ones. A test without the option
    `replicate` must also replicate every likelihood that it is given.
    """
    test, names = comparison.test, list[str]()
    if not run.options.like_name:
        names += list_prior_likelihoods(comparison)
        if test.pipeline and not test.given.any() and test.replicated.all():
            names += test.pipeline.unreadable_reasons
    if not test.config.replicate:
        omitted = test.given & ~test.points.expand_to_likelihoods(test.replicated)
        names += test.points.group_by_likelihood(omitted)
    return list(dict.fromkeys(names))


def describe_untested(comparison: LogLikelihoodComparison, run: RunConfig) -> list[str]:
    """Return a note on each likelihood of the chain or the pipeline that a test does not test."""
    test, notes = comparison.test, []
    reasons = test.pipeline.unreadable_reasons if test.pipeline else {}
    as_prior = list_prior_likelihoods(comparison)
    untested = list_untested_likelihoods(comparison, run)
    for name in dict.fromkeys([*as_prior, *untested]):
        role, reason = "", "'points' omits it"
        if name in as_prior:
            role, reason = ", and acts as part of the prior", "the pipeline does not compute it"
        notes.append(f"The likelihood '{name}' is not tested{role} ({reasons.get(name, reason)}).")
    if untested and test.name in run.gate:
        notes.append("That closes the gate, unless like_name lists the likelihoods to test.")
    return list(map(BlindSafeNote, notes))


def _list_missing_likelihoods(comparison: LogLikelihoodComparison) -> tuple[str, ...]:
    """Return the header's likelihoods that the pipeline lacks, or may lack if it lists none."""
    test, fitted = comparison.test, comparison.test.selection.fitted_members
    header = read_fit_header(test.config, test.chain.header)
    if header.likelihoods is None:
        # Without a pipeline, the likelihoods' own modules are among the unmatched ones.
        explained_count = 0 if test.pipeline else len(fitted)
        has_unexplained = len(list_unmatched_sections(header, test.pipeline)) > explained_count
        return (_UNKNOWN_LIKELIHOOD,) if has_unexplained or not header.modules else ()
    listed = [name for name in header.likelihoods if name not in comparison.external_names]
    # The header may list a fitted likelihood under another name than the pipeline's.
    aliases = {*fitted, *(get_text_option(m.options, "like_name").lower() for m in fitted.values())}
    missing = tuple(name for name in listed if name not in aliases)
    return missing if len(listed) > len(fitted) else ()
