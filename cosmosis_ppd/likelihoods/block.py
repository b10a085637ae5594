"""A likelihood's entries in the `data_vector` section of a CosmoSIS DataBlock.

A Gaussian likelihood called NAME writes `NAME_theory`, `NAME_data`, and `NAME_covariance` or
`NAME_inverse_covariance`. It may add labels, `NAME_chi2` and `NAME_norm`. Its ln L is
`likelihoods/NAME_like`.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..exceptions import PPDError
from ..runtime.files import compute_digest
from ..stats.noise import Noise, compute_inverse_cholesky, has_marginalised_modes
from ..stats.settings import AccuracySettings
from .data_file import read_data_file
from .likelihood import Likelihood, check_data
from .points import Points, locate_values

DATA_VECTOR_SECTION = "data_vector"

_CHI2_ROUNDING = 1e-6
"""The relative difference between two χ² that come from the same vectors and matrix."""
_SINGLE_PRECISION_ROUNDING = 1e-4
"""The error that single precision can cause in a module's ln L, relative to its χ²."""
_LABEL_SUFFIXES = ("bin1", "bin2", "angle")


@dataclass(frozen=True)
class BlockEntries:
    """A likelihood's data and matrices, as its module wrote them at one sample.

    Attributes
    ----------
    like_name
        The likelihood's name, which is the prefix of its keys.
    points
        The labels of the data points.
    data : (point,)
        The data vector.
    covariance, inverse : (point, point)
        The covariance C, and the inverse that the module uses. That differs from C⁻¹ if the module
        marginalises modes, such as point masses.
    normalisation
        ln L + χ²/2 at that sample, excluding any `NAME_norm`. It is NaN if unknown.
    """

    like_name: str
    points: Points
    data: Array
    covariance: Array
    inverse: Array
    normalisation: float = np.nan

    def make_likelihood(self) -> Likelihood:
        """Return the likelihood, with the modes that the module marginalises in its noise."""
        noise = Noise.from_likelihood(self.covariance, self.inverse)
        return Likelihood(self.like_name, self.points, self.data, noise)

    def marginalise_offset(self, block: Any) -> BlockEntries:
        """Return the entries with a constant offset marginalised, as supernova modules do in ln L.

        With u = C⁻¹1, a flat prior on the offset turns C⁻¹ into C⁻¹ − uuᵀ/(1ᵀu).
        """
        row_sums = self.inverse.sum(axis=1)
        inverse = self.inverse - np.outer(row_sums, row_sums) / row_sums.sum()
        chi2 = self._compute_chi2(block, inverse)
        return replace(self, inverse=inverse, normalisation=self._read_normalisation(block, chi2))

    def reproduces_log_like(self, block: Any) -> bool:
        """Return whether `inverse` and `normalisation` give the block's ln L, up to rounding."""
        chi2 = self._compute_chi2(block, self.inverse)
        difference = self._read_normalisation(block, chi2) - self.normalisation
        return bool(2 * abs(difference) <= _CHI2_ROUNDING * (1 + abs(chi2)))

    def compute_total_normalisation(self, block: Any) -> float:
        """Return ln L + χ²/2, including `NAME_norm`, for the block that the entries came from."""
        return float(np.nan_to_num(self.normalisation)) + read_log_norm(block, self.like_name)

    def read_theory(self, block: Any, settings: AccuracySettings) -> Array:
        """Return the theory vector in `block`, with the shape (point,).

        It is NaN if the module's ln L is −∞, or the χ² is not finite. Raise PPDError if ln L is not
        −χ²/2 plus the normalisation, to within `settings.gaussian_tolerance` and rounding.
        """
        if _read_scalar(block, "likelihoods", f"{self.like_name}_like") == -np.inf:
            return np.full(len(self.data), np.nan)
        theory, chi2 = self._read_theory_and_chi2(block)
        if not np.isfinite(chi2):
            return np.full(len(self.data), np.nan)
        tolerance = settings.gaussian_tolerance + _SINGLE_PRECISION_ROUNDING * chi2
        if abs(self._read_normalisation(block, chi2) - self.normalisation) > tolerance:
            raise PPDError(
                f"The ln L of '{self.like_name}' is not −χ²/2 plus a constant, for the theory, "
                "data and covariance that it writes. It may be a Student-t, or hold another term. "
                "These tests need a Gaussian: use one, and write other terms as likelihoods of "
                "their own."
            )
        return theory

    def _compute_chi2(self, block: Any, inverse: Array) -> float:
        residual = self.data - _read_array(block, f"{self.like_name}_theory")
        return float(residual @ inverse @ residual)

    def _read_normalisation(self, block: Any, chi2: float) -> float:
        """Return the block's ln L + `chi2`/2, excluding any `NAME_norm`."""
        log_like = _read_scalar(block, "likelihoods", f"{self.like_name}_like")
        return log_like + chi2 / 2 - read_log_norm(block, self.like_name)

    def _read_theory_and_chi2(self, block: Any) -> tuple[Array, float]:
        """Return the block's theory and χ², allowing for marginalised modes that vary by sample.

        If the block's inverse P differs from the stored `inverse` P₀, the residual r becomes
        r + C (P − P₀) r. That removes the best-fitting amplitudes of the block's modes and adds
        those of the stored modes, so that one whitening serves all samples. The error in χ² is of
        second order in the angle between the two sets of modes.
        """
        theory = _read_array(block, f"{self.like_name}_theory")
        if theory.shape != self.data.shape:
            raise PPDError("The likelihood's number of points changes from sample to sample.")
        residual = self.data - theory
        if not np.isfinite(residual).all():
            return theory, np.nan
        precision_residual = self.inverse @ residual
        chi2 = float(residual @ precision_residual)
        # Copying the matrices out of a block is slow, and unnecessary if χ² or ln L matches.
        written_chi2 = _read_scalar(block, DATA_VECTOR_SECTION, f"{self.like_name}_chi2")
        if is_same_chi2(chi2, written_chi2) or self.reproduces_log_like(block):
            return theory, chi2

        covariance, inverse = _read_matrices(block, self.like_name)
        if covariance is None or np.allclose(covariance, self.covariance, atol=0):
            if inverse is None or np.array_equal(inverse, self.inverse):
                return theory, chi2
            chi2 = float(residual @ inverse @ residual)
            adjusted = residual + self.covariance @ (inverse @ residual - precision_residual)
            # For n points, χ² has the standard deviation √(2n). The error must be small beside it.
            tolerance = 0.5 + 0.05 * np.sqrt(2 * len(theory)) + 0.01 * chi2
            if abs(adjusted @ self.inverse @ adjusted - chi2) <= tolerance:
                return self.data - adjusted, chi2
        raise PPDError(
            "The likelihood's covariance changes from sample to sample by more than a "
            "point-mass template does, which these tests can't treat. Use a fixed covariance."
        )


def read_entries(block: Any, like_name: str, data_file: str, module_file: str) -> BlockEntries:
    """Read the entries of the likelihood `like_name`.

    Labels or a covariance that the block lacks are looked up in a data file, by the data values.

    Parameters
    ----------
    block
        The DataBlock of one successful pipeline call.
    like_name
        The prefix of the likelihood's keys.
    data_file
        The file that the user named, or "". It is an error if labels are needed and it lacks them.
    module_file
        The file in the module's options, or "". It is tried if `data_file` is empty.
    """
    if not block.has_value(DATA_VECTOR_SECTION, f"{like_name}_data"):
        raise PPDError(
            f"The likelihood writes no {DATA_VECTOR_SECTION}/{like_name}_data. Make it do so."
        )
    data = _read_array(block, f"{like_name}_data")
    check_data(data)
    points = _read_labels(block, like_name, len(data))
    covariance, inverse = _read_matrices(block, like_name)
    is_labelled = points is not None and points.is_labelled

    file_covariance = None
    if not is_labelled or covariance is None:
        try:
            file_points, file_covariance = _find_in_file(data_file or module_file, data)
            points = points if is_labelled else file_points
        except PPDError:
            if data_file and not is_labelled:
                raise
    if points is None:
        points = Points.make_unlabelled(len(data))
    elif not points.is_labelled:
        points = _add_sacc_labels(block, points)

    if covariance is None:
        if inverse is None:
            raise PPDError(
                f"The likelihood writes no {DATA_VECTOR_SECTION}/{like_name}_covariance. Add that."
            )
        residual = data - _read_array(block, f"{like_name}_theory")
        covariance = _recover_covariance(inverse, file_covariance, residual)
    inverse = _invert_matrix(covariance) if inverse is None else inverse
    entries = BlockEntries(like_name, points, data, covariance, inverse)
    _, chi2 = entries._read_theory_and_chi2(block)
    return replace(entries, normalisation=entries._read_normalisation(block, chi2))


def is_same_chi2(chi2: float, other: float) -> bool:
    """Return whether two χ² are equal up to rounding. A NaN equals nothing."""
    return abs(chi2 - other) <= _CHI2_ROUNDING * (1 + chi2)


def find_writing_module(block: Any, key: tuple[str, str]) -> str:
    """Return the ini section of the last module that wrote `key`, from the block's access log."""
    running_module = writing_module = ""
    for index in range(block.get_log_count()):
        action, section, name, _ = block.get_log_entry(index)
        if action == "MODULE-START":
            running_module = section
        elif action in ("WRITE-OK", "REPLACE-OK") and (section.lower(), name.lower()) == key:
            writing_module = running_module
    return writing_module


def digest_entry(block: Any, key: str) -> str:
    """Return a hash of the array `key` in the `data_vector` section, or "" if there is none."""
    has_entry = block.has_value(DATA_VECTOR_SECTION, key)
    return compute_digest(_read_array(block, key)) if has_entry else ""


def has_zero_likelihood(block: Any) -> bool:
    """Return whether some ln L is −∞ and the block has no theory, as Firecrown leaves it."""
    keys = list_names_with_suffix(block, "", "likelihoods")
    log_likes = [_read_scalar(block, "likelihoods", key) for key in keys]
    return -np.inf in log_likes and not list_names_with_suffix(block, "_theory")


def read_log_norm(block: Any, like_name: str) -> float:
    """Return the −½ ln det C that CosmoSIS's Gaussian likelihoods write as `NAME_norm`, or zero."""
    return float(np.nan_to_num(_read_scalar(block, DATA_VECTOR_SECTION, f"{like_name}_norm")))


def list_names_with_suffix(
    block: Any, suffix: str, section: str = DATA_VECTOR_SECTION
) -> list[str]:
    """Return the keys of `section` that end in `suffix`, with the suffix removed."""
    keys = [key for _, key in block.keys(section)] if block.has_section(section) else []
    return [key.removesuffix(suffix) for key in keys if key.endswith(suffix)]


def _recover_covariance(inverse: Array, file_covariance: Array | None, residual: Array) -> Array:
    """Return the covariance of a likelihood that writes only its `inverse`.

    An inverse with marginalised modes does not determine the covariance, so the data file's is
    returned. Without that, such modes are detected from `residual`, data − theory, and refused.
    """
    if file_covariance is not None:
        with suppress(PPDError):
            has_modes = Noise.from_likelihood(file_covariance, inverse).modes.size
            return file_covariance if has_modes else _invert_matrix(inverse)
    if has_marginalised_modes(inverse, residual):
        raise PPDError(
            "The likelihood writes only an inverse covariance, from which some modes, such as "
            "point masses, seem to be marginalised. Make it write the plain covariance too, or "
            "set data_file in [ppd] to the file that holds that."
        )
    return _invert_matrix(inverse)


def _invert_matrix(matrix: Array) -> Array:
    """Return the inverse of a positive definite matrix."""
    whitener = compute_inverse_cholesky(matrix)
    return np.asarray(whitener.T @ whitener)


def _read_scalar(block: Any, section: str, key: str) -> float:
    """Return a number from the block, or NaN if it is missing."""
    return float(block[section, key]) if block.has_value(section, key) else np.nan


def _read_array(block: Any, key: str) -> Array:
    return np.atleast_1d(np.asarray(block[DATA_VECTOR_SECTION, key], float))


def _read_matrices(block: Any, like_name: str) -> list[Array | None]:
    """Return the covariance and its inverse. Either is None if the block lacks it."""
    return [
        np.atleast_2d(_read_array(block, key))
        if block.has_value(DATA_VECTOR_SECTION, key)
        else None
        for key in (f"{like_name}_covariance", f"{like_name}_inverse_covariance")
    ]


def _read_labels(block: Any, like_name: str, point_count: int) -> Points | None:
    """Return the labels that `2pt_like` writes, or None if the block names no data sets.

    The points are unlabelled, apart from their data sets, if any bins or angles are missing.
    """
    keys = [(DATA_VECTOR_SECTION, f"{like_name}_{suffix}") for suffix in ("name", *_LABEL_SUFFIXES)]
    names, *columns = (np.atleast_1d(block[key] if block.has_value(*key) else []) for key in keys)
    if max(map(len, columns)) > point_count:
        raise PPDError(
            "The likelihood has more labels than data points, as with MOPED compression, which "
            "these tests can't treat. Use a chain and a pipeline without moped."
        )
    if len(names) != point_count:
        return None
    if all(len(column) == point_count for column in columns):
        return Points.from_angles(names, *columns)
    return Points.make_unlabelled(point_count, names)


def _add_sacc_labels(block: Any, points: Points) -> Points:
    """Return `points` with the labels that `sacc_like` writes for each data type, if it has."""
    keys = [[f"{name}_{suffix}" for name in points.group_by_probe()] for suffix in _LABEL_SUFFIXES]
    if not all(block.has_value(DATA_VECTOR_SECTION, key) for row in keys for key in row):
        return points
    bin1, bin2, scale = (np.concatenate([_read_array(block, key) for key in row]) for row in keys)
    # SACC names a real-space data type with xi, as in galaxy_shear_xi_plus.
    is_angle = np.array(["xi" in name.split("_") for name in points.name])
    return Points.from_scales(points.name, bin1, bin2, scale, is_angle)


def _find_in_file(path: str, data: Array) -> tuple[Points, Array | None]:
    """Return the labels and any covariance that a data file has for the values in `data`."""
    points, values, covariance = read_data_file(path)
    if (indices := locate_values(data, values)) is None:
        raise PPDError(
            f"The likelihood's data are not all in {path}. Set data_file to the file that it reads."
        )
    if covariance is not None:
        covariance = covariance[np.ix_(indices, indices)]
    return points.select_points(indices), covariance
