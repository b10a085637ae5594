"""Labels for the points of likelihoods other than two-point functions: supernovae, BAO and CMB.

They are not part of the theory cache, so a change of labels costs no pipeline call.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..stats.noise import Noise
from .block import DATA_VECTOR_SECTION, BlockEntries
from .label_file import read_label_file
from .likelihood import Likelihoods
from .points import REDSHIFT, Points
from .setup_data import read_setup_data

_SUPERNOVA_MODULES = (
    "des_y5_sn_likelihood.py",
    "des_dovekie_like.py",
    "pantheon.py",
    "pantheon_plus_shoes.py",
)
_BAO_QUANTITIES = {
    "eboss_dr16_lrg.py": ("dm", "dh", "fsigma8"),
    "eboss_dr16_qso.py": ("dm", "dh", "fsigma8"),
    "boss_dr12_lrg_reanalyze.py": ("dm", "dh", "fsigma8"),
    "mgs.py": ("fsigma8", "dv"),
    "bao_y6_5bins_like.py": ("dm",),
}
"""The order of the quantities at each redshift. A module's option `mode` may leave out the last."""


def find_labels(entries: BlockEntries, block: Any, module: Any) -> Points:
    """Return the labels of `entries`, or those that the `block` or their `module` has if they lack.

    `module` is the likelihood's CosmoSIS module after its setup, or None if that is unknown.
    """
    points = entries.points
    if points.is_labelled:
        return points
    keys = [(DATA_VECTOR_SECTION, f"{entries.like_name}_{key}") for key in ("ell", "spectra")]
    if all(block.has_value(*key) and np.size(block[key]) == len(points) for key in keys):
        multipoles, spectra = (np.atleast_1d(block[key]) for key in keys)
        names = np.char.lower(spectra.astype(str))
        return replace(points, name=names).replace_scales(multipoles, "multipole")
    if module is None:
        return points
    if setup := read_setup_data(module):
        redshifts = np.repeat(setup.redshifts, len(setup.quantities))
        return _label_bao(points, redshifts, np.resize(setup.quantities, len(points)))
    return _label_gaussian_likelihood(points, Path(module.filename).name, module.data)


def _label_gaussian_likelihood(points: Points, file_name: str, instance: Any) -> Points:
    """Return `points` with any redshifts in the `data_x` of a CosmoSIS `GaussianLikelihood`."""
    redshifts = np.ravel(getattr(instance, "data_x", ()))
    if len(redshifts) != len(points):
        return points
    if quantities := _BAO_QUANTITIES.get(file_name):
        per_redshift = np.count_nonzero(redshifts == redshifts[0])
        return _label_bao(points, redshifts, np.resize(quantities[:per_redshift], len(points)))
    if getattr(instance, "x_name", "") != "z":
        return points
    if hasattr(instance, "dm_index"):
        return _label_desi(points, redshifts, instance)
    is_magnitude = np.full(len(points), file_name in _SUPERNOVA_MODULES)
    return replace(points, is_magnitude=is_magnitude).replace_scales(redshifts, REDSHIFT)


def _label_bao(points: Points, redshifts: Array, quantities: Array) -> Points:
    """Return `points` with a tracer for each redshift, whose name is like `z0p38`."""
    tracers = np.array([f"z{redshift:g}".replace(".", "p") for redshift in redshifts])
    return replace(points, name=quantities, tracers=tracers).replace_scales(redshifts, REDSHIFT)


def _label_desi(points: Points, redshifts: Array, instance: Any) -> Points:
    """Return the labels of a DESI module, each of whose `data_sets` starts with D_V or D_M."""
    quantities = np.full(len(points), "dv")
    quantities[instance.dm_index], quantities[instance.dh_index] = "dm", "dh"
    tracers = np.array([name.strip().lower() for name in instance.data_sets])
    labelled = _label_bao(points, redshifts, quantities)
    return replace(labelled, tracers=tracers[np.cumsum(quantities != "dh") - 1])


def apply_labels(
    likelihoods: Likelihoods, found: Mapping[str, Points], label_files: Mapping[str, str]
) -> Likelihoods:
    """Return `likelihoods` with the labels that were `found`, overridden by the user's files.

    Both mappings are by the likelihood's name. The points of a likelihood that marginalises a
    constant offset count as magnitudes.
    """
    labels = {}
    for member in likelihoods.members:
        points = found[member.name]
        if path := label_files.get(member.name):
            points = read_label_file(path, points)
        if _has_free_offset(member.noise):
            points = replace(points, is_magnitude=np.ones(len(points), bool))
        labels[member.name] = points
    return likelihoods.replace_points(labels)


def _has_free_offset(noise: Noise) -> bool:
    """Return whether the free modes of `noise` can add the same constant to every point."""
    if not noise.modes.size:
        return False
    amplitudes = np.linalg.lstsq(noise.modes, np.ones(len(noise.modes)))[0]
    return np.allclose(noise.modes @ amplitudes, 1, rtol=1e-3)
