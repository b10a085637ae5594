"""The priors and fixed values in a chain's header, interpreted as CosmoSIS does."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from cosmosis.runtime import prior as cosmosis_priors
from cosmosis.runtime.parameter import Parameter

from ..stats.priors import Prior, compute_log_prior
from .chain import Chain
from .header import Header

_MIN_LOG_DENSITY = -700
"""Replaces a ln density of −∞, which can't be interpolated."""


def convert_prior(parameter: Parameter, node_count: int = 2001, log_range: float = 1e-12) -> Prior:
    """Return CosmoSIS's prior on one parameter in a form that evaluates arrays.

    A prior that is neither uniform nor Gaussian is tabulated on `node_count` evenly spaced nodes.
    A positive parameter gets as many logarithmic ones too, down to `log_range` × its upper limit.
    """
    prior = parameter.prior
    lower, upper = parameter.limits
    if isinstance(prior, cosmosis_priors.UniformPrior):
        return Prior(prior.a, prior.b)
    if isinstance(prior, cosmosis_priors.TruncatedGaussianPrior | cosmosis_priors.GaussianPrior):
        return Prior(lower, upper, prior.mu, prior.sigma)
    lower, upper = getattr(prior, "lower", lower), getattr(prior, "upper", upper)
    if isinstance(prior, cosmosis_priors.TabulatedPDF):
        # CosmoSIS keeps only the nodes within the limits, and can sample nowhere beyond them.
        lower, upper = prior.pdf_interp.x[[0, -1]].tolist()
    nodes = np.linspace(lower, upper, node_count)
    if lower > 0:
        nodes = np.union1d(nodes, np.geomspace(max(lower, log_range * upper), upper, node_count))
    with np.errstate(divide="ignore"):
        log_density = [float(prior(node)) for node in np.clip(nodes, lower, upper)]
    return Prior(lower, upper, table=np.array([nodes, np.maximum(log_density, _MIN_LOG_DENSITY)]))


def read_header_parameters(header: Header) -> dict[str, Parameter]:
    """Return the parameters in a header, by `section--name`.

    A parameter is left out if its value or prior can't be read, as when a prior's table is missing.
    """
    # CosmoSIS ignores a section of priors whose letter case differs from that of the values.
    shared_sections = header.list_section_names("PRIORS") & header.list_section_names("VALUES")
    priors = header.parse_parameters("PRIORS", set(map(str.lower, shared_sections)))
    parameters = {}
    for full_name, text in header.values.items():
        section, name = full_name.split("--", 1)
        prior_text = " ".join(priors.get(full_name, "").split())
        with suppress(ValueError, OSError):
            start, limits = Parameter.parse_parameter(text)
            prior = cosmosis_priors.Prior.parse_prior(prior_text) if prior_text and limits else None
            parameters[full_name] = Parameter(section, name, start, limits, prior)
    return parameters


def find_chain_priors(
    chain: Chain, names: tuple[str, ...], pipeline_parameters: Mapping[str, Parameter]
) -> tuple[Prior, ...] | None:
    """Return the priors of the parameters `names`, or None if no known priors match the chain.

    `names` starts with `chain.names`. The priors are those in the chain's header. The pipeline's
    are used for parameters that the chain did not sample or its header does not list, such as those
    that modules register. They also replace any others, if the chain's `prior` column matches them.
    """
    if chain.header.is_marginal:
        return None
    header_parameters = read_header_parameters(chain.header)
    sampled = {name: header_parameters[name] for name in chain.names if name in header_parameters}
    listed_names = chain.header.values.keys() & chain.names
    unlisted = {name: p for name, p in pipeline_parameters.items() if name not in listed_names}
    candidates = [unlisted | sampled]
    if "prior" in chain.columns:
        candidates += [{**pipeline_parameters, **sampled}, dict(pipeline_parameters)]
    for parameters in candidates:
        if all(name in parameters and parameters[name].is_varied() for name in names):
            priors = tuple(convert_prior(parameters[name]) for name in names)
            if _is_consistent_with_priors(chain, priors[: len(chain.names)]):
                return priors
    return None


def _is_consistent_with_priors(chain: Chain, priors: tuple[Prior, ...]) -> bool:
    """Return whether the samples lie within `priors`, and store their ln prior up to a constant."""
    if not all(map(Prior.could_produce_samples, priors, chain.parameters.T, strict=True)):
        return False
    if "prior" not in chain.columns:
        return True
    residual = np.nan_to_num(chain.columns["prior"] - compute_log_prior(priors, chain.parameters))
    variance = np.cov(residual, aweights=chain.weights, ddof=0)
    return bool(variance < chain.settings.prior_tolerance**2)
