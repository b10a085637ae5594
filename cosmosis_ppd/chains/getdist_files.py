"""Chains in getdist's format, which CosmoMC, Cobaya and CosmoSIS's `format = cosmomc` write.

A row holds its weight, −ln posterior and the parameters. The names and priors are in other files
with the same root. They are converted to a `Header` like CosmoSIS's, with the section `getdist`.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..exceptions import PPDError
from .header import FOREIGN_SECTION, Header

_NAME_FILES = (".paramnames", ".updated.yaml", "__full.yaml")
"""The suffixes of the file that describes the parameters: CosmoMC's, and then Cobaya's two."""
_GAUSSIAN_RANGE = 30
"""CosmoSIS needs limits, so an unbounded Gaussian prior gets them at this many σ."""
_COBAYA_PRIOR_COLUMN = "minuslogprior__0"
"""The −ln of Cobaya's priors on single parameters. Any other prior is part of the stored ln L."""


def find_root(path: Path) -> str | None:
    """Return the root name of a chain file such as `root_1.txt`, if it is in getdist's format."""
    stem = str(path).removesuffix(".txt")
    for root in (stem, re.sub(r"[._]\d+$", "", stem)):
        if stem != str(path) and any(Path(root + suffix).is_file() for suffix in _NAME_FILES):
            # A CosmoSIS chain for which someone has written names for getdist keeps its header.
            return None if "--" in _read_first_line(path) else root
    return None


def read_getdist_header(path: Path, root: str) -> Header:
    """Return the columns, priors and fixed values of a chain with the given `root` name."""
    try:
        if Path(root + _NAME_FILES[0]).is_file():
            return _read_cosmomc_header(root)
        return _read_cobaya_header(path, root)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise PPDError(
            f"Can't read the parameters of the chain {root} ({type(error).__name__}: {error}). "
            "Restore the files that its sampler wrote beside it."
        ) from None


def read_getdist_table(path: Path, header: Header) -> Array:
    """Return all columns of a chain file as (row, column), with CosmoSIS's signs."""
    from getdist.chains import loadNumpyTxt

    try:
        values = np.asarray(loadNumpyTxt(str(path)))
    except (OSError, ValueError) as error:
        raise PPDError(
            f"Can't read the chain {path}: {error}. Repair or remove that row."
        ) from None
    has_prior = header.metadata.get("has_prior_column") != "F"
    if values.shape[1] != (expected_count := len(header.columns) - (not has_prior)):
        raise PPDError(
            f"{path} has {values.shape[1]} columns, and its parameter names need {expected_count}. "
            "Use the files of one finished run."
        )
    for index, name in enumerate(header.columns[:expected_count]):
        if name in ("post", "prior"):
            values[:, index] *= float(header.metadata["log_factor"])
    return values if has_prior else np.c_[values, _compute_log_prior(values, header)]


def _compute_log_prior(values: Array, header: Header) -> Array:
    """Return the term (row,) that CosmoMC adds to ln L for the Gaussian priors in `header`."""
    log_prior = np.zeros(len(values))
    for name, text in header.parse_parameters("PRIORS").items():
        mean, sigma = map(float, text.split()[1:])
        log_prior -= ((values[:, header.columns.index(name)] - mean) / sigma) ** 2 / 2
    return log_prior


def _read_first_line(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.readline()


def _read_cosmomc_header(root: str) -> Header:
    """Read the `.paramnames`, and any `.ranges` and Gaussian priors in `.inputparams`."""
    from getdist.paramnames import ParamNames
    from getdist.parampriors import ParamBounds

    parameters = ParamNames(root + ".paramnames").names
    names = [parameter.name for parameter in parameters]
    if any("--" in name for name in names) and not Path(root + ".ranges").exists():
        # CosmoSIS writes +ln posterior, marks no parameter as derived, and interleaves walkers.
        metadata = {"sampler": "metropolis", "log_factor": "1"}
        return Header(("weight", "post", *map(str.lower, names)), metadata, ())

    limits, gaussians = {}, {}
    if Path(root + ".ranges").is_file():
        bounds = ParamBounds(root + ".ranges")
        limits = {n: (bounds.lower[n], bounds.upper[n]) for n in bounds.lower if n in bounds.upper}
    if (inputs := Path(root + ".inputparams")).is_file():
        pattern = r"(?m)^\s*prior\[(\w+)\]\s*=\s*(\S+)[ \t]+(\S+)"
        matches = re.findall(pattern, inputs.read_text(errors="replace"))
        gaussians = {name: (float(mean), float(sigma)) for name, mean, sigma in matches}
    # PolyChord and MultiNest write a file of evidences, and −2 ln L in the second column.
    is_nested = any(Path(root + suffix).is_file() for suffix in (".stats", "stats.dat"))
    metadata = {"sampler": "metropolis", "log_factor": "-1"}
    if is_nested:
        metadata = {"sampler": "polychord", "log_factor": "-0.5"}
    sampled = [parameter.name for parameter in parameters if not parameter.isDerived]
    columns = ["weight", "post", *map(_qualify_name, names), "prior"]
    return _make_header(columns, metadata | {"has_prior_column": "F"}, sampled, limits, gaussians)


def _read_cobaya_header(path: Path, root: str) -> Header:
    """Read the chain's line of column names, and the priors in its YAML file."""
    import yaml

    yaml_path = next(p for suffix in _NAME_FILES if (p := Path(root + suffix)).is_file())
    try:
        # getdist's own loader would run any Python that the file names. This one gives only text.
        info = yaml.load(yaml_path.read_text(encoding="utf-8-sig"), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    added = (info.get("post") or {}).get("add") or {}
    sampled, limits = [], {}
    gaussians: dict[str, tuple[float, float]] = {}
    for name, entry in (info["params"] | (added.get("params") or {})).items():
        entry = entry if isinstance(entry, dict) else {"value": entry}
        # A value can be a function, and a prior can be any distribution. Those remain unknown.
        with suppress(KeyError, TypeError, ValueError):
            if "prior" in entry:
                sampled.append(name)
                limits[name], gaussian = _read_cobaya_prior(entry["prior"])
                gaussians |= {name: gaussian} if gaussian else {}
            else:
                limits[name] = float(entry["value"]), float(entry["value"])
    _, _, *names = _read_first_line(path).lstrip("#").split()
    columns = ["prior" if name == _COBAYA_PRIOR_COLUMN else _qualify_name(name) for name in names]
    sampler = "polychord" if "polychord" in (info.get("sampler") or {}) else "metropolis"
    metadata = {"sampler": sampler, "log_factor": "-1"}
    return _make_header(["weight", "post", *columns], metadata, sampled, limits, gaussians)


def _read_cobaya_prior(prior: Any) -> tuple[tuple[float, float], tuple[float, float] | None]:
    """Return the limits of a uniform or Gaussian prior, and the mean and σ of a Gaussian one."""
    if isinstance(prior, list):
        return (float(prior[0]), float(prior[1])), None
    distribution = prior.get("dist", "uniform")
    if distribution == "uniform" and "min" in prior:
        return (float(prior["min"]), float(prior["max"])), None
    location, scale = float(prior.get("loc", 0)), float(prior["scale"])
    if distribution == "uniform":
        return (location, location + scale), None
    if distribution != "norm":
        raise ValueError(distribution)
    half_range = _GAUSSIAN_RANGE * scale
    return (location - half_range, location + half_range), (location, scale)


def _qualify_name(name: str) -> str:
    """Return a parameter's name as `section--name`, in lower case."""
    return name.lower() if "--" in name else f"{FOREIGN_SECTION}--{name.lower()}"


def _make_header(
    columns: list[str],
    metadata: Mapping[str, str],
    sampled: list[str],
    limits: Mapping[str, tuple[float, float]],
    gaussians: Mapping[str, tuple[float, float]],
) -> Header:
    """Return a header with embedded values and priors, for parameters with getdist's names.

    `limits` has the range of each parameter whose prior is known, with equal ends for a fixed one.
    `gaussians` has the mean and σ of each Gaussian prior.
    """
    lines: dict[str, list[str]] = {"VALUES": [], "PRIORS": []}
    for name, (lower, upper) in limits.items():
        section, key = _qualify_name(name).split("--", 1)
        if name in sampled:
            lines["VALUES"] += f"[{section}]", f"{key} = {lower} {(lower + upper) / 2} {upper}"
        elif lower == upper:
            lines["VALUES"] += f"[{section}]", f"{key} = {lower}"
        if name in sampled and name in gaussians:
            lines["PRIORS"] += f"[{section}]", "{} = gaussian {} {}".format(key, *gaussians[name])
    comments = [
        line
        for kind, body in lines.items()
        for line in (f"START_OF_{kind}_INI", *body, f"END_OF_{kind}_INI")
    ]
    sampled_names = tuple(name for name in map(_qualify_name, sampled) if name in columns)
    return Header(tuple(columns), {**metadata, "walkers": "1"}, tuple(comments), sampled_names)
