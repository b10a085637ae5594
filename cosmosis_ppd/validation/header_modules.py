"""Matching of the modules in a chain's header to the likelihoods, and the points that they select.

A `pipeline` of None means that the data come from `data_file`, and the theory from the chain.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..chains.header import Header
from ..config.schema import TestConfig
from ..exceptions import PPDError
from ..likelihoods.likelihood import Likelihood
from ..likelihoods.module_options import (
    CUT_PREFIXES,
    Options,
    describe_unsupported_option,
    get_data_file,
    get_text_option,
)
from ..likelihoods.points import locate_values
from ..likelihoods.standard_modules import list_standard_modules
from ..pipeline.cached_pipeline import CachedPipeline
from ..pipeline.reconfiguration import ReconfiguredLikelihood, list_option_variants
from .inputs import Inputs
from .selection import LikelihoodSelection

_FACTOR_TOLERANCE = 1e-6
"""Ratios of variances that agree this well are one factor on the whole covariance."""
_VARYING_MODES_REASON = (
    "marginalises point masses with do_pm_sigcritinv or do_smallscale_marg, whose templates "
    "depend on the cosmology and are not in the data file. Remove data_file from [ppd] and "
    "include the pipeline instead."
)


def list_header_selections(
    inputs: Inputs, config: TestConfig, header: Header, likelihood: Likelihood
) -> list[LikelihoodSelection]:
    """Return the selection of each module in `header` that could be a test's `likelihood`.

    The most similar module comes first.
    """
    if pipeline := inputs.open_pipeline(config):
        test_name = inputs.get_attributed_test(config)
        selections = _select_with_pipeline(likelihood, header, pipeline, test_name)
    else:
        selections = _select_without_pipeline(likelihood, header)
    return sorted(selections, key=lambda selection: selection.similarity, reverse=True)


def list_external_likelihoods(header: Header, pipeline: CachedPipeline | None) -> tuple[str, ...]:
    """Return the pipeline's unreadable likelihoods that are in the posterior of `header`.

    All of them are returned if the header has no modules.
    """
    if pipeline is None:
        return ()
    return tuple(
        name
        for name in pipeline.unreadable_reasons
        if not header.modules
        or name in (header.likelihoods or ())
        or any(_match_modules(name, header, pipeline).values())
    )


def list_unmatched_sections(header: Header, pipeline: CachedPipeline | None) -> list[str]:
    """Return the header's modules that share no section, code or data file with the pipeline's."""

    def get_names(section: str, options: Options) -> set[str]:
        return {section.lower(), *filter(None, _get_file_names(options))}

    known: set[str] = set()
    if pipeline:
        for module in pipeline.cosmosis_pipeline.modules:
            known |= get_names(module.name, pipeline.get_section_options(module.name))
    return [s for s in header.modules if not known & get_names(s, header.get_own_options(s))]


def _match_modules(
    like_name: str, header: Header, pipeline: CachedPipeline
) -> dict[str, tuple[bool, ...]]:
    """Return the header's modules that resemble `like_name` at least as much as any other.

    Returns
    -------
    dict
        The similarity of each module, by its section. That says whether it has the same
        `like_name`, section, code file and data file as the pipeline's module. Its last element
        assigns a module with cuts to the primary likelihood, if it resembles no other. The
        similarity is empty if the header leaves the module out of the posterior.
    """
    matches: dict[str, tuple[bool, ...]] = {}
    for section, options in header.modules.items():
        code_file, data_file = _get_file_names(options)
        similarities = {}
        for name, module_options in pipeline.module_options.items():
            module_code_file, module_data_file = _get_file_names(module_options)
            similarities[name] = (
                get_text_option(options, "like_name").lower() == name,
                section == pipeline.module_sections[name].lower(),
                code_file == module_code_file,
                bool(data_file) and data_file == module_data_file,
                _has_cuts(options) and name == pipeline.likelihoods.names[0],
            )
        if any(similarity := similarities[like_name]) and similarity == max(similarities.values()):
            # A module's default name is unknown if the pipeline overrides it.
            is_renamed = get_text_option(pipeline.module_options[like_name], "like_name")
            is_included = _is_in_posterior(header, options, "" if is_renamed else like_name)
            matches[section] = similarity if is_included else ()
    return matches


def _get_file_names(options: Options) -> tuple[str, str]:
    """Return the names of a module's code file and data file, without their directories."""
    return Path(get_text_option(options, "file")).name, Path(get_data_file(options)).name


def _has_cuts(options: Options) -> bool:
    return any(key.startswith(CUT_PREFIXES) for key in options)


def _is_in_posterior(header: Header, options: Options, default_name: str) -> bool:
    """Return whether a module may be in the header's posterior. One of unknown name may be."""
    name = get_text_option(options, "like_name", default_name).lower()
    return header.likelihoods is None or not name or name in header.likelihoods


def _select_with_pipeline(
    likelihood: Likelihood, header: Header, pipeline: CachedPipeline, test_name: str
) -> Iterator[LikelihoodSelection]:
    """Yield what the pipeline's module selects under the options of each similar header module.

    Variants of those options are tried until the module runs and keeps only points of `likelihood`.
    If none does, all points are selected, as uncertain. The calls are attributed to `test_name`.
    """
    name = likelihood.name
    # A reconfigured module has only the labels in the block, as the cache does.
    entries = pipeline.metadata.entries[pipeline.likelihoods.names.index(name)]
    records = entries.points.make_identity_records(entries.data)
    for section, similarity in _match_modules(name, header, pipeline).items():
        section_keys = tuple(pipeline.get_section_options(pipeline.module_sections[name]))
        options = header.get_own_options(section) | {
            key: value
            for key, value in header.modules[section].items()
            if key.startswith(CUT_PREFIXES) or key in section_keys
        }
        selection, too_wide = None, None  # `too_wide` has points outside `likelihood`.
        for variant in list_option_variants(pipeline.module_options[name], section_keys, options):
            if kept := pipeline.reconfigure_likelihood(name, variant, test_name):
                indices = locate_values(kept.points.make_identity_records(kept.data), records)
                if indices is not None:
                    selection = _make_selection(likelihood, kept, indices, options)
                    break
                too_wide = kept
        # With the same like_name or section, the module is not some other likelihood.
        if too_wide and not selection and any(similarity[:2]):
            missing = too_wide.points.name[~np.isin(too_wide.data, likelihood.data)]
            raise PPDError(
                f"The chain was fitted to {', '.join(dict.fromkeys(missing))}, of which the "
                f"likelihood here lacks {len(missing)} points. Widen its data_sets or its cuts."
            )
        is_certain = selection is not None and too_wide is None
        selection = selection or LikelihoodSelection.select_all(likelihood)
        yield replace(selection, similarity=similarity, is_certain=is_certain)


def _make_selection(
    likelihood: Likelihood, kept: ReconfiguredLikelihood, indices: Array, options: Options
) -> LikelihoodSelection:
    """Return the selection of the `kept` points, which are at `indices` in `likelihood`.

    Its noise includes any common factor on their variances, such as the Hartlap factor.
    """
    factors = kept.variances / likelihood.sigma[indices] ** 2
    factor = float(factors.mean())
    is_scaled = np.ptp(factors) < _FACTOR_TOLERANCE < abs(factor - 1)
    noise = likelihood.noise.scale_covariance(factor if is_scaled else 1)
    points = np.isin(np.arange(len(likelihood)), indices)
    reason = describe_unsupported_option(options)
    return LikelihoodSelection(points, noise, options, kept.normalisation, reason)


def _select_without_pipeline(
    likelihood: Likelihood, header: Header
) -> Iterator[LikelihoodSelection]:
    """Yield what each standard module would select under the options of each header module.

    The similarity says whether the header's module has the name of `likelihood`, whether it has the
    code file of the standard module, and whether it has cuts.
    """
    for options in header.modules.values():
        if not (_has_cuts(options) or get_data_file(options)):
            continue
        is_included = _is_in_posterior(header, options, likelihood.name)
        has_name = get_text_option(options, "like_name", likelihood.name).lower() == likelihood.name
        for module in list_standard_modules(likelihood.points):
            points = module.select_kept_points(options, likelihood.points, likelihood.data)
            if not points.any():
                continue
            noise = likelihood.noise
            if module.has_varying_modes(options):
                reason = _VARYING_MODES_REASON
            elif not (reason := describe_unsupported_option(options)):
                noise = module.compute_noise(options, likelihood, points)
            has_code = _get_file_names(options)[0] == module.file_name
            similarity = (has_name, has_code, _has_cuts(options)) if is_included else ()
            yield LikelihoodSelection(
                points, noise, options, unsupported_reason=reason, similarity=similarity
            )
