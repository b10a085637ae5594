"""The result of a whole run, which `results.json` stores. docs/results.md defines the fields."""

from collections.abc import Mapping
from dataclasses import field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from . import summary
from .record import UNSTORED, Record, RecordWithEstimates
from .result import FiducialPoint, Result

if TYPE_CHECKING:
    from astropy.table import Table


class ScanRow(RecordWithEstimates):
    """One `test` of a scan. Its `global_p` is its p̃, corrected for the number of such tests."""

    BLIND_SAFE = ("test",)

    test: str


class Scan(RecordWithEstimates):
    """The `ranking` of a scan's tests, most significant first, and the lowest `global_p`."""

    BLIND_SAFE = ("ranking",)

    ranking: tuple[ScanRow, ...]


class LikelihoodSource(Record):
    """A likelihood of the run. `data_file` is empty if its module's options name no file."""

    BLIND_SAFE = ("name", "n_points", "data_file")

    name: str
    n_points: int
    data_file: str


class Provenance(Record):
    """The inputs of a run, for a reader of its report.

    Attributes
    ----------
    date
        The date of the run in UTC, in ISO format.
    likelihoods
        The likelihoods that were read.
    pipelines
        For each pipeline, the file of each module by module name. A pipeline's key is the path of
        its ini file, or an empty string for the run's main pipeline.
    plan
        The run's configuration, as the text of an ini file.
    """

    BLIND_SAFE = ("date", "likelihoods", "pipelines", "plan")

    date: str
    likelihoods: tuple[LikelihoodSource, ...]
    pipelines: Mapping[str, Mapping[str, str]]
    plan: str


class RunResult(RecordWithEstimates):
    """The results of all tests of a run. It prints as the summary table.

    Its estimates are corrected for the look-elsewhere effect over the tests: `global_p` is that
    of the lowest p̃, and `diagnosis_global_p` that of the most significant systematic template.

    Attributes
    ----------
    tests
        The result of each test, by name.
    gate
        The names of the tests that must pass before unblinding.
    accuracy_settings
        The fields of the run's `AccuracySettings`. It is None in results that do not record them.
    output_directory
        The directory of the run's files. It is not stored, so the directory can be moved.
    """

    BLIND_SAFE = (
        *("versions", "seed", "n_sim", "method", "resample_priors", "threshold", "blind", "gate"),
        *("accuracy_settings", "pipeline_calls", "fiducial", "tests", "scan", "provenance"),
        *("contours", "plan_digest", "chain_digests", "data_digests", "covariance_digests"),
        *("pipeline_digest", "output_directory"),
    )

    versions: Mapping[str, str]
    seed: int
    n_sim: int
    method: str
    resample_priors: bool | None = None
    threshold: float
    accuracy_settings: Mapping[str, float] | None = None
    blind: bool
    pipeline_calls: int
    fiducial: FiducialPoint
    gate: tuple[str, ...]
    tests: Mapping[str, Result]
    scan: Scan | None = None
    provenance: Provenance | None = None
    contours: bool | None = None
    plan_digest: str
    chain_digests: Mapping[str, str]
    data_digests: Mapping[str, str] | None = None
    covariance_digests: Mapping[str, str] | None = None
    pipeline_digest: str | None = None
    output_directory: Path = field(default=Path(), metadata=UNSTORED)

    @property
    def closing_the_gate(self) -> list[str]:
        """The names of the tests in `gate` that did not pass, or leave a likelihood untested."""
        tests = {name: self.tests[name] for name in self.gate}
        return [
            name
            for name, test in tests.items()
            if test.verdict != "pass" or (test.likelihoods and test.likelihoods.untested)
        ]

    def table(self) -> Table:
        """Return an astropy table with a row for each test, in which missing values are masked."""
        from astropy.table import MaskedColumn, Table

        table = Table()
        for name, cells in summary.build_value_columns(self.tests).items():
            mask = [cell is None for cell in cells]
            # A masked cell takes the value of another, so that the column keeps its type.
            filler = next((cell for cell in cells if cell is not None), 0.0)
            values = [filler if cell is None else cell for cell in cells]
            table[name] = MaskedColumn(values, mask=mask) if any(mask) else values
        return table

    def __repr__(self) -> str:
        return summary.align_columns(
            summary.build_text_columns(self.tests, self.threshold).values()
        )

    def _repr_html_(self) -> str:
        """Return the summary table as HTML, which a Jupyter notebook displays."""

        def format_row(cells: tuple[str, ...], tag: str = "td") -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        columns = summary.build_text_columns(self.tests, self.threshold)
        headings, *rows = zip(*columns.values(), strict=True)
        return f"<table>{format_row(headings, 'th')}{''.join(map(format_row, rows))}</table>"
