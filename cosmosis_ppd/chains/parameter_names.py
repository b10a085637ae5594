"""The section `[ppd_parameter_names]`: a chain's names for the parameters of the pipeline."""

from collections.abc import Mapping
from dataclasses import replace

from ..exceptions import PPDError
from .header import FOREIGN_SECTION, Header, list_sampled_names


def rename_parameters(header: Header, chain_names: Mapping[str, str]) -> Header:
    """Return `header` with the pipeline's names, given the `chain_names` by those.

    A name that the chain lacks is ignored, since it may be meant for another chain. If a derived
    parameter is renamed, the chain is marginalised over the parameters that keep getdist's names.
    """
    sampled, aliases = list_sampled_names(header), {}
    for pipeline_name, chain_name in chain_names.items():
        if pipeline_name not in sampled and (name := _find_parameter(header, chain_name)):
            aliases[name] = pipeline_name
    if not aliases:
        return header
    columns = tuple(aliases.get(name, name) for name in header.columns)
    names = tuple(aliases.get(name, name) for name in sampled)
    derived = [aliases[name] for name in header.columns if name in aliases and name not in sampled]
    if derived:
        names = (*(name for name in names if not name.startswith(f"{FOREIGN_SECTION}--")), *derived)
    # A derived column that already has a new name must not be taken for the renamed one.
    columns = tuple(
        f"{FOREIGN_SECTION}--{old}" if old in aliases.values() and old not in aliases else new
        for old, new in zip(header.columns, columns, strict=True)
    )
    return replace(
        header, columns=columns, sampled_names=names, aliases=aliases, is_marginal=bool(derived)
    )


def _find_parameter(header: Header, name: str) -> str | None:
    """Return the column or fixed parameter called `name`, with or without its section, if any."""
    available = [*header.columns, *(key for key in header.values if key not in header.columns)]
    matches = [other for other in available if other == name or other.endswith(f"--{name}")]
    if header.sampler == "importance":
        matches = list(dict.fromkeys(matches))
    if len(matches) > 1:
        raise PPDError(
            f"[ppd_parameter_names] has '{name}', which could be any of {', '.join(matches)} in a "
            "chain. Give it as section--name. Letter case does not distinguish two names."
        )
    return matches[0] if matches else None
