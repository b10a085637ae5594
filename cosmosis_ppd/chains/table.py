"""Read text and FITS chain files, holding only the requested columns and rows in memory."""

import gzip
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..exceptions import PPDError
from ..likelihoods.templates import SPREADSHEET_ERROR
from .getdist_files import find_root, read_getdist_header, read_getdist_table
from .header import Header

MAX_ROWS = 20_000_000
_BATCH_SIZE = 80_000
"""The number of text fields that are converted to floats at once."""
_MAX_FULLY_SPLIT_COLUMNS = 300
"""A line with more columns is split only as far as is needed, which is faster."""
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?", re.I)

Table = tuple[Array, Mapping[str, str]]
"""The values in a chain file, (n_rows, n_columns), and its metadata, which includes the footer."""
_TextRow = tuple[int, list[str], bool]
"""A line's number, its requested fields, and whether it ends with a newline."""


def read_header(path: Path) -> Header:
    """Read the header of a chain file, without its samples."""
    if root := find_root(path):
        return read_getdist_header(path, root)
    return _read_fits_header(path) if _is_fits(path) else _read_text_header(path)[0]


def read_table(path: Path, columns: Sequence[int], rows: Array | None = None) -> Table:
    """Read the columns with the indices `columns`, for all rows or the ascending indices `rows`."""
    if root := find_root(path):
        header = read_getdist_header(path, root)
        values = read_getdist_table(path, header)[:, columns]
        return values if rows is None else values[rows], header.metadata
    if not _is_fits(path):
        return _read_text_table(path, columns, rows)
    from astropy.io import fits

    with fits.open(path, memmap=True) as hdus:
        data = hdus[1].data if rows is None else hdus[1].data[rows]
        values = np.column_stack([np.array(data.field(index), float) for index in columns])
    return values, _read_fits_header(path).metadata


def _is_fits(path: Path) -> bool:
    return path.name.lower().endswith((".fits", ".fits.gz"))


def _read_fits_header(path: Path) -> Header:
    """Read the header of the first extension, whose COMMENT cards hold the ini files."""
    from astropy.io import fits

    try:
        header = fits.getheader(path, 1)
    except (OSError, IndexError) as error:
        raise PPDError(f"Can't read {path} as a FITS chain ({error}). Check its path.") from None
    columns = tuple(header[f"TTYPE{k + 1}"].lower() for k in range(header.get("TFIELDS", 0)))
    metadata = {card.keyword.lower(): str(card.value) for card in header.cards}
    comments: list[str] = []
    is_previous_full = False
    # A card holds 72 characters after its keyword, and a longer line continues on the next card.
    for text in (card.image[8:80] for card in header.cards if card.keyword == "COMMENT"):
        if is_previous_full and not re.match(r"\[|[^\s=]+ = |(START|END)_OF_", text):
            comments[-1] += text
        else:
            comments.append(text)
        is_previous_full = len(text.rstrip()) >= 70
    return Header(columns, metadata, tuple(line.strip() for line in comments))


def _read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line's number and text with its newline, unless it has only separators."""
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rt", encoding="utf-8-sig", errors="replace") as stream:
            for line_number, line in enumerate(stream, 1):
                if line[0].isdigit() or line.strip(" \t\n,;"):
                    yield line_number, line.lstrip()
    except (OSError, EOFError, zlib.error) as error:
        raise PPDError(f"Can't read the chain {path}: {error}. Check that it is intact.") from None


def _parse_metadata(line: str) -> dict[str, str]:
    """Return the entry of a `#key=value` line, and no entry for any other line."""
    match = re.match(r"#\s*(\w+)\s*=([^#]*)", line)
    return {match[1].lower(): match[2].strip(" \t\n,;")} if match else {}


def _read_text_header(path: Path) -> tuple[Header, int, str]:
    """Return the header, the number of the line of column names, and that line's separators.

    The separators are the commas, semicolons or quotes that a spreadsheet puts between fields.
    """
    columns: list[str] = []
    metadata: dict[str, str] = {}
    comments: list[str] = []
    names_line_number, separators = 0, ""
    for line_number, line in _read_lines(path):
        if line.startswith("##"):
            comments.append(line[2:].strip().rstrip("\t,;"))
        elif not columns and "--" in line and "=" not in line:
            separators = "".join(character for character in ',;"' if character in line)
            columns = re.sub('[#,;"]', " ", line.lower()).split()
            names_line_number = line_number
        elif line.startswith("#"):
            metadata |= _parse_metadata(line)
        elif columns or line_number > 100:
            break
    if not columns:
        raise PPDError(
            f"{path} does not start with CosmoSIS's line of column names (section--name ...). "
            "Name the chain that CosmoSIS wrote as [output] filename, saved as plain UTF-8 text. "
            "A getdist or Cobaya chain needs its .paramnames or .updated.yaml file beside it."
        )
    return Header(tuple(columns), metadata, tuple(comments)), names_line_number, separators


def _read_text_table(path: Path, columns: Sequence[int], rows: Array | None) -> Table:
    """Read a text chain in batches, without a last line that the sampler was still writing."""
    metadata: dict[str, str] = {}
    text_rows = _read_text_rows(path, columns, rows, metadata)
    blocks = []
    for batch in batched(text_rows, 1 + _BATCH_SIZE // len(columns), strict=False):
        blocks.append(_convert_rows(path, batch))
        _, _, has_final_newline = batch[-1]
    if not blocks:
        raise PPDError(f"{path} holds no samples. Wait for the sampler, or name another chain.")
    values = np.vstack(blocks)
    if not has_final_newline and rows is None and _is_truncated(values[:, np.argmax(columns)]):
        values = values[:-1]
    return values, metadata


def _read_text_rows(
    path: Path, columns: Sequence[int], rows: Array | None, metadata: dict[str, str]
) -> Iterator[_TextRow]:
    """Yield the requested rows of a text chain, and add its `#key=value` lines to `metadata`.

    A last line that has too few fields, or ends within a number, is skipped.
    """
    header, names_line_number, separators = _read_text_header(path)
    width = len(header.columns)
    # Saved theory vectors fill the middle of a line. The longest run of unrequested columns is not
    # split, so the fields after it are indexed from the end.
    edges = np.r_[-1, np.sort(columns), width]
    gap = int(np.argmax(np.diff(edges)))
    head_count, tail_count = edges[gap] + 1, width - edges[gap + 1]
    field_indices = [index if index < head_count else index - width for index in columns]
    requested_rows = None if rows is None else set(rows.tolist())

    row, width_error = -1, None
    for line_number, line in _read_lines(path):
        is_comment = line[0] == "#" and not SPREADSHEET_ERROR.match(line)
        if is_comment or line_number <= names_line_number:
            metadata |= _parse_metadata(line)
            continue
        if width_error:
            raise width_error
        row += 1
        if requested_rows is not None and row not in requested_rows:
            continue
        if row >= MAX_ROWS:
            raise PPDError(f"{path} has over {MAX_ROWS:,} rows, the limit. Thin it first.")
        for separator in separators:
            line = line.replace(separator, " ")
        if width > _MAX_FULLY_SPLIT_COLUMNS and line.count("\t") == width - 1 and line[-1] != "\t":
            fields = line.split(None, head_count)[:head_count] + line.rsplit(None, tail_count)[1:]
        elif len(fields := line.split()) != width:
            width_error = PPDError(
                f"Line {line_number} of {path} has {len(fields)} values for {width} columns. "
                "Remove or repair that line."
            )
            if len(fields) > width:
                raise width_error
            continue  # A short line is an error only if another row follows.
        has_newline = line.endswith("\n")
        if has_newline or _NUMBER.fullmatch(fields[field_indices[-1]]):
            yield line_number, [fields[index] for index in field_indices], has_newline


def _convert_rows(path: Path, batch: Sequence[_TextRow]) -> Array:
    """Return the fields as floats, (n_rows, n_columns), or name the first line that has others."""
    try:
        return np.array([fields for _, fields, _ in batch], float)
    except ValueError as error:
        if len(batch) > 1:
            return np.vstack([_convert_rows(path, [text_row]) for text_row in batch])
        raise PPDError(
            f"Line {batch[0][0]} of {path} has a value that is not a number ({error}). Numbers "
            "need a decimal point and an ASCII minus sign. Repair or remove that line or column."
        ) from None


def _is_truncated(column: Array) -> bool:
    """Return whether the last value is an outlier, as it is if its exponent was cut off."""
    previous = column[-50:-1]
    return bool(previous.size and abs(column[-1] - np.median(previous)) > 2 * np.ptp(previous))
