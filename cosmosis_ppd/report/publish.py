"""Rendering a run's tables, figures and `report.html` as the files of its output directory.

The report is one self-contained page, for readers who did not make the run. Matplotlib and Jinja
are imported only when they are needed, since a run may have no report.
"""

import base64
import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..parallel.executor import Executor
from ..results import names, output_directory, summary
from ..results.output_directory import OutputDirectory, list_figure_files, make_figure_stem
from ..results.plots import Plots
from ..results.result import CALIBRATED_SUFFIX, SubsetResult
from ..results.run import RunResult
from ..results.storage import load_results
from ..stats.statistics import STATISTICS
from . import sentences, table
from .latex import format_latex_table


def render_tables(run: RunResult) -> dict[str, str]:
    """Return the summary table as text, CSV and LaTeX, by file name."""
    texts = table.format_text_table(run), table.format_csv_table(run), format_latex_table(run)
    return dict(zip(output_directory.SUMMARY_FILES, texts, strict=True))


def render_report(run: RunResult, executor: Executor) -> dict[str, bytes | str]:
    """Return every figure and the page that embeds them, by file name.

    The figures are drawn in parallel, and each task is sent only the results that it needs.
    """
    from . import figures  # noqa: F401  (imported once here, and not again in every process)

    tests = {name: replace(test, simulated_p=None) for name, test in run.tests.items()}
    without_plots = {name: replace(test, plots=Plots()) for name, test in tests.items()}
    tasks = {"overview": ("overview", replace(run, tests=without_plots))}
    for name, test in tests.items():
        for kind in test.plots:
            if kind != "dropped" or run.contours is not False:
                tasks[make_figure_stem(name, kind)] = kind, replace(run, tests={name: test})

    rendered = executor.map_in_processes(_render_figure, list(tasks.values()))
    files: dict[str, bytes | str] = {}
    images = {}
    for stem, (pdf, png) in zip(tasks, rendered, strict=True):
        files |= zip(list_figure_files(stem), (pdf, png), strict=True)
        images[stem] = base64.b64encode(png).decode()
    return {**files, output_directory.REPORT_FILE: _render_page(run, images)}


def _render_figure(kind: str, run: RunResult) -> list[bytes]:
    """Return the PDF and PNG of the overview, or of the figure `kind` of the only test in `run`."""
    from . import figures
    from .style import use_figure_style

    test_names = [] if kind == "overview" else list(run.tests)
    figure = getattr(figures, f"plot_{kind}")(run, *test_names)
    contents = []
    for file_name in list_figure_files(kind):
        with io.BytesIO() as buffer, use_figure_style():
            figure.savefig(buffer, format=Path(file_name).suffix[1:])
            contents.append(buffer.getvalue())
    return contents


def redraw_report(path: Path) -> Path:
    """Write the tables, figures and report again from the results in `path`.

    Returns the path of the report.
    """
    # Loading before locking reports a directory that has no results, without creating it. Loading
    # again afterwards reads the results of any job that held the lock.
    with OutputDirectory.acquire_lock(load_results(path).output_directory) as directory:
        run = load_results(directory.path)
        directory.write_files({**render_tables(run), **render_report(run, Executor())})
    return directory.path / output_directory.REPORT_FILE


class _UnicodeFormatter(summary.TableFormatter):
    """The report's notation. It omits the raw statistics, which each test's section lists."""

    omitted_columns = ("p", *STATISTICS)

    def format_heading(self, key: str) -> str:
        symbols = {"p": "raw p", "p_tilde": "p̃", "chi2/dof": "χ²/dof"}
        for name, statistic in STATISTICS.items():
            symbols[name] = statistic.symbol
            symbols[name + CALIBRATED_SUFFIX] = f"calibrated {statistic.symbol}"
        return symbols.get(key, key)

    def format_points(self, name: str, bins: str = "") -> str:
        return names.get_probe_symbol(name) + bins

    def format_subset(self, name: str, subset: SubsetResult) -> str:
        return subset.format_label(name)


def _render_page(run: RunResult, images: Mapping[str, str]) -> str:
    """Return the HTML of the report. `images` holds each PNG figure in base64, by file stem."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("cosmosis_ppd.report", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    helpers = {"names": names, "sentences": sentences, "summary": summary}
    return environment.get_template("template.html", globals=helpers).render(
        run=run, images=images, formatter=_UnicodeFormatter(), make_figure_stem=make_figure_stem
    )
