"""The theory cache: a directory of HDF5 files, each of which is written once and never edited.

docs/results.md gives the format. A row's key is a hash of all its parameter values, so any chain,
selection or seed that needs the same pipeline call finds it.
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array, Mask
from ..likelihoods.block import BlockEntries
from ..likelihoods.likelihood import Likelihoods
from ..likelihoods.points import Points
from ..runtime.files import PARTIAL_SUFFIX, encode_hdf5, read_hdf5, write_atomically

Call = Mapping[str, float]
"""The input of one pipeline evaluation: every parameter's value, by `section--name`."""

_ROUNDING_TOLERANCE = 1e-9
"""The relative change in a scale or a covariance that another machine's rounding could cause."""
_MIN_REPEATS, _MAX_REPEATS, _ROWS_PER_REPEAT = 6, 12, 500
"""Each run repeats one cached row in 500, within these limits, at random and again at the edge."""
_THOROUGH_REPEATS = 100
"""This many random rows detect a change to 3% of a cache with a probability of 95%."""
_CANDIDATES_PER_FILE = 300
"""The rows of each file from which the repeated rows are chosen."""
_PACK_BYTES = 1 << 27
"""Small files are merged until their total size exceeds this."""
_LABEL_DATASETS = ("name", "bin1", "bin2", "scale", "unit", "cut_scale", "tracers")
_DATA_DATASETS = ("data", "covariance", "inverse")
_ROW_DATASETS = ("key", "parameters", "theory", "scalars")


@dataclass(frozen=True)
class CacheMetadata:
    """The description of a cache's rows, which is stored in its `reference*.h5` files.

    Attributes
    ----------
    entries
        Each likelihood's data, matrices and labels, in the order of a row's theory vector. The
        first is called the primary likelihood.
    scalar_names
        The `section--name` of each scalar output that is stored with a row.
    seconds_per_call
        The duration of one pipeline call.
    source_digest
        A hash of the user's files that the modules import, or "" if none was recorded.
    """

    entries: tuple[BlockEntries, ...]
    scalar_names: tuple[str, ...]
    seconds_per_call: float
    source_digest: str = ""

    @property
    def like_names(self) -> tuple[str, ...]:
        """The names of the likelihoods."""
        return tuple(entries.like_name for entries in self.entries)

    @property
    def point_count(self) -> int:
        """The length of a row's theory vector."""
        return sum(len(entries.data) for entries in self.entries)

    @cached_property
    def likelihoods(self) -> Likelihoods:
        """The data and noise of the `entries`."""
        return Likelihoods([entries.make_likelihood() for entries in self.entries])

    def allocate_rows(self, count: int) -> tuple[Array, Array, Mask]:
        """Return the `theory`, `scalars` and `missing` of `TheoryCache.fill_rows`, all unfilled."""
        theory = np.full((count, self.point_count), np.nan)
        return theory, np.full((count, len(self.scalar_names)), np.nan), np.ones(count, bool)

    def agrees_with(self, other: CacheMetadata) -> bool:
        """Return whether `other` has the same data, covariances, labels and scalars."""
        same_names = (self.like_names, self.scalar_names) == (other.like_names, other.scalar_names)
        return same_names and all(map(_is_same_data, self.entries, other.entries, strict=True))

    def is_primary_part_of(self, other: CacheMetadata) -> bool:
        """Return whether this has only the first of `other`'s likelihoods, and no other scalars."""
        is_first = self.like_names == other.like_names[:1] != other.like_names
        has_scalars = set(self.scalar_names) <= set(other.scalar_names)
        return is_first and has_scalars and _is_same_data(self.entries[0], other.entries[0])

    def find_scalar_indices(self, other: CacheMetadata) -> list[int]:
        """Return the index in `other.scalar_names` of each of these scalars."""
        return [other.scalar_names.index(name) for name in self.scalar_names]


def list_likelihood_names(scalar_names: Iterable[str]) -> list[str]:
    """Return the NAME of each `likelihoods--NAME_like` among `scalar_names`."""
    terms = (name for name in scalar_names if name.startswith("likelihoods--"))
    return [name.removeprefix("likelihoods--").removesuffix("_like") for name in terms]


def _is_same_data(first: BlockEntries, second: BlockEntries) -> bool:
    """Return whether two likelihoods have the same labels, data and covariance."""
    for label in ("name", "bin1", "bin2", "unit"):
        if not np.array_equal(getattr(first.points, label), getattr(second.points, label)):
            return False
    sigma = np.sqrt(np.abs(np.diag(first.covariance)))
    tolerance = _ROUNDING_TOLERANCE * np.outer(sigma, sigma)
    return (
        np.allclose(first.points.scale, second.points.scale, rtol=_ROUNDING_TOLERANCE, atol=0)
        and np.array_equal(first.data, second.data)
        and np.allclose(first.covariance, second.covariance, rtol=0, atol=tolerance)
    )


@dataclass(frozen=True)
class CachedRow:
    """The input and outputs of one pipeline call.

    Attributes
    ----------
    call
        The parameter values.
    theory : (point,) array
        The theory of all likelihoods, with NaN for each one that failed.
    scalars : (scalar,) array
        The values of `CacheMetadata.scalar_names`.
    """

    call: Call
    theory: Array
    scalars: Array


def _select_farthest_rows(rows: list[CachedRow], count: int) -> list[CachedRow]:
    """Return up to `count` rows by farthest-point traversal from the mean (Gonzalez 1985).

    Distances are between standardised parameters. A change to part of the parameter space is far
    more likely to affect one of these rows than a random row.
    """
    if len(rows) <= count:
        return rows
    names = sorted(set.intersection(*(set(row.call) for row in rows)))
    values = np.array([[row.call[name] for name in names] for row in rows], float)
    varying = values[:, np.ptp(values, axis=0) > 0]
    positions = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    distances, chosen = np.linalg.norm(positions, axis=1), []
    for _ in range(count):
        chosen.append(int(np.argmax(distances)))
        distances = np.minimum(distances, np.linalg.norm(positions - positions[chosen[-1]], axis=1))
    return [rows[index] for index in dict.fromkeys(chosen)]


class TheoryCache:
    """The cache directory of one pipeline.

    Any number of processes may call `add_rows` at once, since each call writes a new file. A
    damaged file is treated as missing.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._file_keys: dict[Path, list[str]] = {}

    def read_metadata(self) -> CacheMetadata | None:
        """Return the stored metadata, or None if any of its files is missing."""
        if (primary := read_hdf5(self.directory / _get_metadata_name(0))) is None:
            return None
        entries = []
        for index in range(int(primary.get("n_likelihoods", 1))):
            saved = read_hdf5(self.directory / _get_metadata_name(index)) if index else primary
            if saved is None:
                return None
            points = Points(*(saved[name] for name in _LABEL_DATASETS))
            arrays = (saved[name] for name in _DATA_DATASETS)
            entries.append(BlockEntries(saved["like_name"], points, *arrays))
        scalars, seconds = tuple(json.loads(primary["scalars"])), float(primary["seconds"])
        return CacheMetadata(tuple(entries), scalars, seconds, primary.get("source_digest", ""))

    def write_metadata(self, metadata: CacheMetadata) -> None:
        """Store the metadata. The primary likelihood's file is written last, to mark completion."""
        for index, entries in reversed(list(enumerate(metadata.entries))):
            labels = {name: getattr(entries.points, name) for name in _LABEL_DATASETS}
            self._write_file(
                _get_metadata_name(index),
                labels | {name: getattr(entries, name) for name in _DATA_DATASETS},
                like_name=entries.like_name,
                n_likelihoods=len(metadata.entries),
                scalars=json.dumps(metadata.scalar_names),
                seconds=metadata.seconds_per_call,
                source_digest=metadata.source_digest,
            )

    def load_design(self, name: str) -> dict[str, Array] | None:
        """Return the points that one round of active learning requested, if they are stored."""
        return read_hdf5(self.directory / f"design-{name}.h5")

    def save_design(self, name: str, arrays: Mapping[str, Array]) -> None:
        """Store the points that one round of active learning requests."""
        self._write_file(f"design-{name}.h5", arrays)

    def add_rows(self, rows: Mapping[str, CachedRow]) -> None:
        """Write `rows`, which are indexed by their keys, to a new `part-*.h5` file."""
        arrays = {
            "key": np.array(list(rows)),
            "parameters": np.array([json.dumps(row.call) for row in rows.values()]),
            "theory": np.array([row.theory for row in rows.values()]),
            "scalars": np.array([row.scalars for row in rows.values()]),
        }
        self._write_file(f"part-{uuid.uuid4().hex}.h5", arrays)

    def count_missing(self, keys: Iterable[str]) -> int:
        """Return the number of distinct `keys` that have no row."""
        return len(set(keys) - set(self._build_index()))

    def fill_rows(self, keys: Sequence[str], theory: Array, scalars: Array, missing: Mask) -> None:
        """Copy cached rows into arrays, in place.

        Parameters
        ----------
        keys
            The key of each row of the arrays.
        theory : (row, point) array
        scalars : (row, scalar) array
        missing : (row,) mask
            The rows to look up. Those that are found are set to False.
        """
        locations = self._build_index()
        pairs_by_file: dict[Path, list[tuple[int, int]]] = defaultdict(list)
        for index in np.flatnonzero(missing).tolist():
            if keys[index] in locations:
                path, file_row = locations[keys[index]]
                pairs_by_file[path].append((index, file_row))
        for path, pairs in pairs_by_file.items():
            if (saved := read_hdf5(path, ["theory", "scalars"])) is None:
                self._file_keys[path] = []
                continue
            indices, rows = np.array(pairs).T
            theory[indices], scalars[indices] = saved["theory"][rows], saved["scalars"][rows]
            missing[indices] = False

    def choose_validation_rows(self, *, is_thorough: bool) -> list[CachedRow]:
        """Return the rows to recompute: some at random, and some at the edge of the parameters.

        The two groups have the same size, unless `is_thorough` enlarges the random one.
        """
        candidates: dict[str, CachedRow] = {}
        row_count = 0
        for saved in filter(None, map(read_hdf5, self._list_row_files())):
            row_count += len(saved["key"])
            # Keys are hashes, so the first rows in their order are a random sample.
            for index in np.argsort(saved["key"])[:_CANDIDATES_PER_FILE]:
                call, theory = json.loads(saved["parameters"][index]), saved["theory"][index].copy()
                candidates[saved["key"][index]] = CachedRow(call, theory, saved["scalars"][index])
        rows = [candidates[key] for key in sorted(candidates)]
        edge_count = int(np.clip(row_count // _ROWS_PER_REPEAT, _MIN_REPEATS, _MAX_REPEATS))
        random_count = _THOROUGH_REPEATS if is_thorough else edge_count
        return rows[:random_count] + _select_farthest_rows(rows[random_count:], edge_count)

    def pack_files(self) -> None:
        """Merge the small `part-*.h5` files into a few `pack-*.h5`, and delete incomplete files."""
        paths = sorted(self.directory.glob("part-*.h5"))
        group: list[Path] = []
        byte_count = 0
        for path in paths:
            group.append(path)
            byte_count += path.stat().st_size
            if byte_count > _PACK_BYTES or path == paths[-1]:
                self._merge_files(group, keep_failures=True)
                group, byte_count = [], 0
        for path in self.directory.glob(f".*{PARTIAL_SUFFIX}"):
            path.unlink(missing_ok=True)

    def drop_failed_rows(self) -> None:
        """Delete the rows of failed calls. The cause may be transient, so each run retries them."""
        for path in self._list_row_files():
            saved = read_hdf5(path, ["theory"])
            if saved is not None and np.isnan(saved["theory"]).any():
                self._merge_files([path], keep_failures=False)

    def archive_directory(self) -> Path:
        """Rename the directory to `outdated-*`, which empties this cache, and return that path."""
        self._file_keys.clear()
        return self.directory.rename(self.directory.with_name(f"outdated-{uuid.uuid4().hex[:8]}"))

    def _write_file(self, name: str, arrays: Mapping[str, Array], **attributes: Any) -> None:
        write_atomically(self.directory / name, encode_hdf5(arrays, **attributes))

    def _list_row_files(self) -> list[Path]:
        return sorted([*self.directory.glob("pack-*.h5"), *self.directory.glob("part-*.h5")])

    def _build_index(self) -> dict[str, tuple[Path, int]]:
        """Return the file and row number of each key. A file's keys are read only once."""
        paths = self._list_row_files()
        for path in set(paths) - set(self._file_keys):
            saved = read_hdf5(path, ["key"])
            self._file_keys[path] = [] if saved is None else saved["key"].tolist()
        return {key: (path, row) for path in paths for row, key in enumerate(self._file_keys[path])}

    def _merge_files(self, paths: list[Path], *, keep_failures: bool) -> None:
        """Replace some files by one. It is written first, so a kill can only duplicate rows."""
        if parts := [saved for path in paths if (saved := read_hdf5(path, _ROW_DATASETS))]:
            rows = {name: np.concatenate([part[name] for part in parts]) for name in _ROW_DATASETS}
            is_kept = keep_failures | np.isfinite(rows["theory"]).all(axis=1)
            if is_kept.any():
                kept_rows = {name: column[is_kept] for name, column in rows.items()}
                self._write_file(f"pack-{uuid.uuid4().hex}.h5", kept_rows)
        for path in paths:
            path.unlink(missing_ok=True)


def _get_metadata_name(likelihood_index: int) -> str:
    """Return the name of a likelihood's metadata file. Format 1 had only the first."""
    return f"reference-{likelihood_index}.h5" if likelihood_index else "reference.h5"
