"""A user's systematic template, which is the difference between two data files."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Array, Mask
from ..exceptions import PPDError, suggest_choice
from .data_file import read_data_file
from .points import Points

SPREADSHEET_ERROR = re.compile(r"(?m)^#(N/A|[A-Z0/]+[!?])(?![^\s,;])")
"""A first cell such as #DIV/0! or #N/A, which is an invalid value and not a comment."""
_SCALE_TOLERANCE = 0.1
"""The relative difference up to which two scales match. Files with the same binning may still
weight the scales within a bin differently."""


@dataclass(frozen=True)
class TemplateFiles:
    """One `[ppd_template_NAME]` section.

    Attributes
    ----------
    name
        The NAME of the section.
    data_file, baseline_file
        The data with and without the systematic. Each is a 2pt FITS or SACC file, or a text file
        with one number for each point of one likelihood.
    like_name
        The likelihood that the template applies to. If it is "", the files must match only one.
    """

    name: str
    data_file: str
    baseline_file: str
    like_name: str = ""

    def evaluate_at_points(self, points: Points) -> Array:
        """Return the template with the shape (point,). It is zero in data sets that it lacks."""
        likelihoods = points.group_by_likelihood()
        if name := self.like_name:
            if name not in likelihoods:
                raise self._make_error(f"has no likelihood. {suggest_choice(name, likelihoods)}")
            likelihoods = {name: likelihoods[name]}
        values, covered = self._read_file(self.data_file, points, likelihoods)
        baseline, baseline_covered = self._read_file(self.baseline_file, points, likelihoods)
        if not np.array_equal(covered, baseline_covered):
            raise self._make_error("has files with different data sets. Give both the same.")
        difference = values - baseline
        if not (np.isfinite(difference).all() and difference.any()):
            raise self._make_error("is zero or not finite at the points here. Check its two files.")
        return np.asarray(difference)

    def _read_file(
        self, path: str, points: Points, likelihoods: dict[str, Mask]
    ) -> tuple[Array, Mask]:
        """Return a file's values at `points`, and the mask of the points that it covers.

        Those must lie in exactly one of `likelihoods`, which holds their masks by name.
        """
        if Path(path).suffix.lower() in (".txt", ".dat", ".csv"):
            file_points, file_values = None, _read_column(path)
            masks = {n: mask & (mask.sum() == len(file_values)) for n, mask in likelihoods.items()}
        else:
            file_points, file_values, _ = read_data_file(path, "")
            in_file = np.isin(np.char.lower(points.name), np.char.lower(file_points.name))
            masks = {n: mask & in_file & points.has_bins for n, mask in likelihoods.items()}
        names = [name for name, mask in masks.items() if mask.any()]
        if len(names) > 1:
            raise self._make_error(f"could belong to {' or '.join(names)}. Set its like_name.")
        if not names:
            raise self._make_error(
                f"has no points here in {path}. Use a file with the data's own data sets, or a "
                "text file with a number for each point of one likelihood."
            )
        covered, values = masks[names[0]], np.zeros(len(points))
        if file_points is not None:
            indices = self._match_points(points.select_points(covered), file_points, path)
            file_values = file_values[indices]
        values[covered] = file_values
        return values, covered

    def _match_points(self, points: Points, file_points: Points, path: str) -> Array:
        """Return each point's index in `file_points`: the nearest scale of the same bin pair."""
        indices = np.empty(len(points), int)
        for (name, i, j), mask in points.group_by_bin_pair().items():
            has_bins = (file_points.bin1 == i) & (file_points.bin2 == j)
            rows = np.flatnonzero(file_points.select_data_set(name) & has_bins)
            gaps = np.abs(points.scale[mask, None] - file_points.scale[rows])
            if np.any(gaps.min(axis=1, initial=np.inf) > _SCALE_TOLERANCE * points.scale[mask]):
                raise self._make_error(
                    f"lacks points of {name}({i},{j}) in {path}. Use files with the data's bins."
                )
            indices[mask] = rows[gaps.argmin(axis=1)]
        return indices

    def _make_error(self, problem: str) -> PPDError:
        return PPDError(f"The template '{self.name}' {problem}")


def _read_column(path: str) -> Array:
    """Return the numbers in a text file that has a single column or a single row.

    A spreadsheet's quotes and trailing separators are ignored. A comma between digits is refused,
    since it could be a decimal comma.
    """
    try:
        # Without its #, a spreadsheet's error is reported by loadtxt and not skipped as a comment.
        text = SPREADSHEET_ERROR.sub(r"\1", Path(path).read_text(encoding="utf-8-sig"))
        lines = [line.rstrip(" \t,;") for line in text.splitlines()]
        numbers = np.loadtxt(lines, quotechar='"', ndmin=2)
    except (OSError, ValueError) as error:
        raise PPDError(f"Can't read {path} ({error}). It must hold one number a line.") from None
    if min(numbers.shape) != 1:
        raise PPDError(f"{path} is empty or has several columns. It must hold one number a line.")
    return numbers.ravel()
