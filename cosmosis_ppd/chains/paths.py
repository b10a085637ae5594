"""Find the files that a `chain` option names."""

import glob
import re
from pathlib import Path

from ..exceptions import PPDError


def find_chain_files(text: str) -> tuple[Path, ...]:
    """Return the files that a `chain` option names.

    `text` is one path, or several paths or glob patterns separated by spaces. `run` also finds
    `run.txt`. If that does not exist, either finds the files of the MPI ranks: `run_1.txt` and so
    on, or Cobaya's `run.1.txt`.
    """
    if Path(text).is_file():
        return (Path(text),)
    paths: list[str] = []
    for pattern in text.split():
        matches = glob.glob(pattern) or glob.glob(pattern + ".txt")
        files = [path for path in matches if Path(path).is_file()]
        if not files:
            stem, suffix = re.findall(r"(.*?)((?:\.txt|\.fits)(?:\.gz)?)?$", pattern)[0]
            matches = glob.glob(f"{glob.escape(stem)}[._]*{suffix or '.txt'}")
            files = [
                path for path in matches if re.fullmatch(r"[._]\d+\.[\w.]+", path[len(stem) :])
            ]
        if not files:
            raise PPDError(f"The chain {text} does not exist. Paths start from {Path.cwd()}.")
        paths += sorted(files)
    return tuple(map(Path, dict.fromkeys(paths)))
