"""Symbols and English descriptions for data sets, bins and parameters with conventional names."""

import re
from dataclasses import dataclass

LENS, SOURCE = "lens", "source"


@dataclass(frozen=True)
class ProbeType:
    """A type of two-point function.

    Attributes
    ----------
    pattern
        A regular expression that matches its data sets' names in 2pt FITS and SACC files.
    roles
        The galaxy samples, `LENS` or `SOURCE`, that its first and second bin numbers refer to.
    description
        Its name in English.
    symbol, latex
        Its conventional symbol in Unicode and in LaTeX. They are empty if it has none.
    """

    pattern: str
    roles: tuple[str, str]
    description: str
    symbol: str = ""
    latex: str = ""


_SHEAR = (SOURCE, SOURCE), "cosmic shear"
_LENSING = (LENS, SOURCE), "galaxy–galaxy lensing"
_CLUSTERING = (LENS, LENS), "galaxy clustering"
_PROBE_TYPES = (
    ProbeType(r"^gammat$|sheardensity_xi_t$", *_LENSING, "γₜ", r"\gamma_t"),
    ProbeType(r"^wtheta$|density_xi$", *_CLUSTERING, "w", "w"),
    ProbeType(r"^xi_?p$|shear_xi_plus$", *_SHEAR, "ξ₊", r"\xi_+"),
    ProbeType(r"^xi_?m$|shear_xi_minus$", *_SHEAR, "ξ₋", r"\xi_-"),
    ProbeType(r"^en$", *_SHEAR, "Eₙ", "E_n"),
    ProbeType(r"gammat|galaxy_shear_(cl|xi)$|sheardensity|ggl|pne|cl_0e", *_LENSING),
    ProbeType(r"wtheta|galaxy_(cl|xi)$|density|pnn|cl_00", *_CLUSTERING),
    ProbeType(r"xi_?[pm]|shear(?!_ratio)|pee|cl_ee", *_SHEAR),
)
"""The known types. A data set has the first one whose pattern matches its name."""

_QUANTITIES = {
    "dm": ("the transverse distance", "DM"),
    "dh": ("the Hubble distance", "DH"),
    "dv": ("the spherically averaged distance", "DV"),
    "fsigma8": ("the growth rate", "fσ₈"),
    "tt": ("the CMB temperature spectrum", "TT"),
    "te": ("the CMB cross-spectrum", "TE"),
    "ee": ("the CMB polarisation spectrum", "EE"),
}
"""The description and symbol of the data sets that have no tomographic bins."""

_PARAMETER_DESCRIPTIONS = {
    r"cosmological_parameters--omega_m": "the matter density Ωₘ",
    r"cosmological_parameters--s_?8(_input)?": "the clustering amplitude S₈",
    r"cosmological_parameters--sigma_?8(_input)?": "the clustering amplitude σ₈",
    r"cosmological_parameters--h0": "the Hubble parameter h",
    r"cosmological_parameters--w": "the dark energy parameter w₀",
    r"cosmological_parameters--wa": "the dark energy parameter wₐ",
    r"(?:wl|source)_photoz_errors--bias_(\d+)": r"the redshift shift of source bin \1",
    r"lens_photoz_errors--bias_(\d+)": r"the redshift shift of lens bin \1",
    r"lens_photoz_errors--width_(\d+)": r"the redshift width of lens bin \1",
    r"shear_calibration_parameters--m(\d+)": r"the shear calibration of source bin \1",
    r"(?:bin_bias|bias_lens)--b(\d+)": r"the galaxy bias of lens bin \1",
    r"intrinsic_alignment_parameters--a1?": "the intrinsic alignment amplitude",
}
_SELECTION_TERM = re.compile(
    r"(?P<name>[^\s()\[]+)(?:\((?P<first>\d+|\*)(?:,(?P<second>\d+|\*))?\))?"
)
"""A selection of the form `name`, `name(1)`, `name(1,2)` or `name(1,*)`."""


def find_probe_type(name: str) -> ProbeType | None:
    """Return the type of the data set `name`, such as `xip` or `2pt_des.xip`, if it is known."""
    data_set = name.rpartition(".")[2]
    return next((probe for probe in _PROBE_TYPES if re.search(probe.pattern, data_set, re.I)), None)


def _split_data_set(name: str) -> tuple[str, str, str]:
    """Return the likelihood that prefixes `name`, and its data set's description and symbol.

    The description is empty for an unknown data set. One without a symbol has its name instead.
    """
    likelihood, _, data_set = ("", "", name) if "[" in name else name.rpartition(".")
    if probe := find_probe_type(name):
        return likelihood, probe.description, probe.symbol or data_set
    return likelihood, *_QUANTITIES.get(data_set.lower(), ("", data_set))


def get_probe_symbol(name: str) -> str:
    """Return a data set's symbol, or its name if it has none: `2pt_des.xip` gives "2pt_des ξ₊"."""
    likelihood, _, symbol = _split_data_set(name)
    return f"{likelihood} {symbol}".lstrip()


def describe_probe(name: str) -> str:
    """Return a data set's description, such as "cosmic shear ξ₊", or its name if it is unknown."""
    likelihood, description, symbol = _split_data_set(name)
    if not description:
        return name
    is_name = (probe := find_probe_type(name)) and not probe.symbol
    description += f" ({symbol})" if is_name else f" {symbol}"
    return f"{description} of {likelihood}" if likelihood else description


def describe_selection(selection: str) -> str:
    """Describe a selection of data sets and bins, such as `gammat(2,*) xip`, in English.

    A selection that uses any other syntax is returned unchanged.
    """
    terms = [_SELECTION_TERM.fullmatch(part) for part in selection.split()]
    if not all(terms):
        return selection
    return join_words([_describe_term(*term.groups()) for term in terms if term])


def _describe_term(name: str, first_bin: str | None, second_bin: str | None) -> str:
    """Describe one term of a selection. Each bin is a number, "*", or None if it is absent."""
    probe, description = find_probe_type(name), describe_probe(name)
    if first_bin is None:
        return description
    if second_bin is None:
        role = f"{probe.roles[0]} " if probe and probe.roles[0] == probe.roles[1] else ""
        return f"{description} in {role}bin {first_bin}"
    first_role, second_role = probe.roles if probe else ("first", "second")
    if first_bin == "*":
        return f"{description} in {second_role} bin {second_bin}"
    if second_bin == "*":
        return f"{description} in {first_role} bin {first_bin}"
    return f"{description} in bin pair ({first_bin},{second_bin})"


def describe_parameter(name: str) -> str:
    """Return a parameter's `section--name`, preceded by its description if it is known."""
    for pattern, description in _PARAMETER_DESCRIPTIONS.items():
        if match := re.fullmatch(pattern, name):
            return f"{match.expand(description)} ({name})"
    return name


def join_words(items: list[str], conjunction: str = "and") -> str:
    """Join `items` into an English list, such as "a, b and c"."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"
