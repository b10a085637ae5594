"""A user's CSV file of labels, with one row for each point of a likelihood."""

import csv
import math
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..exceptions import PPDError, suggest_choice
from .points import Points


def _parse_data_set(text: str) -> str:
    if not re.fullmatch(r"[\w+-]+", text) or text.lower() in ("all", "rest", "index", "except"):
        raise ValueError
    return text.lower()


def _parse_scale(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError
    return value


def _parse_bin(text: str) -> int:
    if (value := float(text)) < 0 or not value.is_integer():
        raise ValueError
    return int(value)


_COLUMNS: dict[str, tuple[Callable[[str], object], str]] = {
    "data_set": (_parse_data_set, "one word other than all, rest, index and except"),
    "scale": (_parse_scale, "a number, with a decimal point and no unit"),
    "bin1": (_parse_bin, "an integer from 0"),
    "bin2": (_parse_bin, "an integer from 0"),
}
"""The parser of each column, and what it accepts."""


def read_label_file(path: str, points: Points) -> Points:
    """Return `points` with those labels replaced that the file at `path` has columns for.

    A file with only one of `bin1` and `bin2` gives both bins that value.
    """
    columns = _read_columns(path, len(points))
    if bins := [columns[name] for name in ("bin1", "bin2") if name in columns]:
        points = replace(points, bin1=bins[0], bin2=bins[-1])
    if "scale" in columns:
        points = points.replace_scales(columns["scale"], "scale")
    return replace(points, name=columns.get("data_set", points.name))


def _read_columns(path: str, point_count: int) -> dict[str, Array]:
    """Return each named column as (point,). One without a name, such as an index, is skipped."""
    (_, header), *rows = _read_rows(path)
    names = [re.sub(r"[\s-]+", "_", name.lstrip("# ").lower()) for name in header]
    for name in filter(None, names):
        if name not in _COLUMNS or names.count(name) > 1:
            raise PPDError(
                f"The first line of {path} has the unknown or repeated column '{name}'. "
                + suggest_choice(name, _COLUMNS)
            )
    if len(rows) != point_count:
        raise PPDError(
            f"{path} has {len(rows)} rows of labels, and its likelihood has {point_count} points. "
            "Give one row for each point that the module keeps, in its order."
        )
    columns: dict[str, list[object]] = {name: [] for name in names if name}
    for line_number, cells in rows:
        if any(cells[len(names) :]):
            raise PPDError(
                f"Line {line_number} of {path} has more values than columns. Write numbers with a "
                "decimal point, or repair that line."
            )
        for name, values in columns.items():
            text, (parse, accepted) = (
                [*cells, *[""] * len(names)][names.index(name)],
                _COLUMNS[name],
            )
            try:
                values.append(parse(text))
            except ValueError:
                raise PPDError(
                    f"Line {line_number} of {path} has the {name} '{text}'. It must be {accepted}."
                ) from None
    return {name: np.array(values) for name, values in columns.items()}


def _read_rows(path: str) -> list[tuple[int, list[str]]]:
    """Return the line number and the cells of each row that is not empty, starting with the header.

    The separator is the first comma, semicolon or tab in the file's first line of text.
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise PPDError(
            f"Can't read the labels {path} ({error}). Name a CSV file in UTF-8."
        ) from None
    separator = re.search(r"[,;\t]", text.lstrip().partition("\n")[0])
    delimiter = separator[0] if separator else ","
    reader = csv.reader(text.splitlines(), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    if not (rows := [(number, cells) for number, cells in rows if any(cells)]):
        raise PPDError(f"{path} is empty. Its first line must name some of {', '.join(_COLUMNS)}.")
    return rows
