"""A run's `output_dir`, in which the package replaces and removes only files that it wrote."""

import fcntl
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..exceptions import PPDError
from ..runtime.files import compute_digest, make_file_stem, write_atomically
from ..runtime.log import logger
from .storage import FORMAT_VERSION, PLOT_DATA_FILE, RESULTS_FILE, load_results, read_json

REPORT_FILE = "report.html"
FIGURES_DIRECTORY = "figures"
REPLICAS_DIRECTORY = "replicas"
REFIT_CHAINS_DIRECTORY = "refit_chains"
SUMMARY_FILES = ("summary.txt", "summary.csv", "summary.tex")
_MANIFEST = ".ppd-files.json"


def list_figure_files(stem: str) -> list[str]:
    """Return the names of a figure's PDF and PNG files, relative to the output directory."""
    return [f"{FIGURES_DIRECTORY}/{stem}.{suffix}" for suffix in ("pdf", "png")]


def make_figure_stem(test_name: str, kind: str) -> str:
    """Return the file stem of a test's figure, where `kind` is a field of `Plots`."""
    return f"{make_file_stem(test_name)}_{kind}"


class OutputDirectory:
    """Write access to the directory `path`, with files named relative to it.

    A manifest holds the digest of each file that the package wrote. A file that does not match
    the manifest belongs to the user, who created or edited it, and is never replaced or removed.

    Obtain an instance from `acquire_lock`, so that no other job changes the manifest meanwhile.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._digests: dict[str, list[str]]
        if (path / _MANIFEST).exists():
            self._digests = read_json(path / _MANIFEST)["files"]
        else:
            self._digests = {name: [self._read_digest(name)] for name in _adopt_files(path)}

    @classmethod
    @contextmanager
    def acquire_lock(cls, path: Path) -> Iterator[OutputDirectory]:
        """Create the directory, wait for exclusive use of it, and yield it.

        The operating system releases the lock if the process is killed. On a file system without
        locks, the run continues with a warning.
        """
        try:
            path.mkdir(parents=True, exist_ok=True)
            lock_file = (path / ".lock").open("a")
        except OSError as error:
            raise PPDError(
                f"Can't use {path} as output_dir: {error.strerror}. Name a writable directory."
            ) from None
        with lock_file:
            # Unlike flock, a POSIX lock is released when any code in the process closes the file.
            try:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError, PermissionError:
                logger.info(f"Waiting for another job to finish in {path}")
                fcntl.flock(lock_file, fcntl.LOCK_EX)
            except OSError as error:
                logger.warning(
                    f"The file system of {path} has no locks ({error.strerror}). Let no other "
                    "job use that directory until this one ends."
                )
            yield cls(path)

    def check_conflicts(self, names: Iterable[str]) -> None:
        """Raise PPDError if writing the files `names` would replace one of the user's."""
        for name in names:
            if os.path.lexists(self.path / name) and not self._is_in_manifest(name):
                raise PPDError(
                    f"{self.path / name} was not written by cosmosis-ppd, or has been edited "
                    "since, and this run would replace it. Move it, or choose another output_dir."
                )

    def write_files(self, contents: Mapping[str, bytes | str]) -> None:
        """Write each of `contents` atomically to the file that its key names, in order.

        The manifest lists both the old and the new digests until all are written. So after an
        interruption, the next run does not mistake either version for a file of the user's.
        """
        self.check_conflicts(contents)
        encoded = {
            name: content.encode() if isinstance(content, str) else content
            for name, content in contents.items()
        }
        new = {name: [compute_digest(content)] for name, content in encoded.items()}
        self._update_manifest({name: self._digests.get(name, []) + new[name] for name in new})
        for name, content in encoded.items():
            write_atomically(self.path / name, content)
        self._update_manifest(new)

    def remove_files(self, predicate: Callable[[str], bool]) -> None:
        """Remove the package's files whose names satisfy `predicate`."""
        for name in filter(predicate, list(self._digests)):
            if self._is_in_manifest(name):
                (self.path / name).unlink()
            del self._digests[name]

    def _update_manifest(self, digests: Mapping[str, list[str]]) -> None:
        self._digests.update(digests)
        manifest = {"format_version": FORMAT_VERSION, "files": self._digests}
        write_atomically(self.path / _MANIFEST, json.dumps(manifest, indent=1))

    def _read_digest(self, name: str) -> str:
        return compute_digest((self.path / name).read_bytes())

    def _is_in_manifest(self, name: str) -> bool:
        """Return whether the file exists with a content that the package wrote."""
        digests = self._digests.get(name, [])
        return (self.path / name).is_file() and self._read_digest(name) in digests


def _adopt_files(path: Path) -> list[str]:
    """Return the files that count as the package's in a directory that has no manifest.

    The two result files qualify if they load, since one holds the digest of the other. Version
    0.1.0, whose results have no provenance, wrote no manifest, so nothing shows whether its other
    files were edited. They are copied to `backup-0.1.0/` and adopted. A later version's directory
    was copied without its manifest, and its other files count as the user's.
    """
    try:
        run = load_results(path)
    except PPDError:
        return []
    if run.provenance is not None:
        return [RESULTS_FILE, PLOT_DATA_FILE]
    names = [REPORT_FILE, *SUMMARY_FILES, *list_figure_files("overview")]
    for test_name, test in run.tests.items():
        for kind in test.plots:
            names += list_figure_files(make_figure_stem(test_name, kind))
        stem = make_file_stem(test_name)
        names += [f"{REFIT_CHAINS_DIRECTORY}/{stem}.txt", f"{REPLICAS_DIRECTORY}/{stem}.h5"]
    names = [name for name in names if (path / name).is_file()]
    for name in names:
        write_atomically(path / "backup-0.1.0" / name, (path / name).read_bytes())
    return [RESULTS_FILE, PLOT_DATA_FILE, *names]
