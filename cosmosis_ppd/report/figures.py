"""The figures of a run. Each `plot_` function returns a matplotlib figure to restyle or save.

They take the `results` of a run and, apart from `plot_overview`, the name of one `test`.
"""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator
from scipy import stats

from ..arrays import Array
from ..results.names import get_probe_symbol
from ..results.result import Result
from ..results.run import RunResult
from ..results.summary import TestResults, format_probability, format_relation
from . import style
from .bands import plot_bands

__all__ = ["plot_bands", "plot_calibration", "plot_dropped", "plot_overview"]

_PARAMETER_SYMBOLS = {"omega_m": "Ωₘ", "s_8": "S₈", "sigma_8": "σ₈"}

_Column = tuple[str | None, str, str]
"""A column of the overview: (subset name, tick label, heading).

The subset name is None for the whole test. A heading starts a probe, with a vertical rule."""


def plot_calibration(results: RunResult, test: str) -> Figure:
    """Plot the histogram of the simulations' raw p-values, with that of the data marked.

    p̃ is the fraction to the left of the mark (Doux et al. 2021, Figure C1).
    """
    result, plot = style.get_plot_data(results, test, "calibration")
    p, left_edge = result.estimates["p"].value, plot.edges[0]
    p_tilde = format_relation(result.estimates["p_tilde"], with_error=True)
    with style.use_figure_style():
        figure = style.create_figure(4.4, 2.7)
        axes = figure.add_axes((0.14, 0.15, 0.82, 0.75))
        axes.stairs(plot.share, plot.edges, fill=True, color=style.MID_BLUE, label="simulations")
        label = f"data: p = {format_probability(p)}" + (", off scale" if p < left_edge else "")
        axes.axvline(max(p, left_edge * 1.2), ymax=0.85, color=style.VERMILION, lw=1.6, label=label)
        if plot.logarithmic:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(numticks=7))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
        axes.set(xlim=(left_edge, 1), ylim=(0, 1.3 * plot.share.max()))
        axes.set(xlabel="raw p", ylabel="fraction of simulations")
        axes.set_title(f"{test}:  p̃ {p_tilde}", size=9, loc="left")
        axes.legend(loc="upper right", ncols=2, framealpha=1, edgecolor="none", columnspacing=1)
    return figure


def plot_overview(results: RunResult) -> Figure:
    """Plot a heat map of p̃, with a row per test and a column per probe and bin pair."""
    tests, threshold = results.tests, results.threshold
    panels = _arrange_columns(tests)
    # Lengths are in inches. The gap between panels holds their headings and tick labels.
    column_count = max(map(len, panels))
    cell_size = float(np.clip(6 / column_count, 0.15, 0.3))
    left, panel_height = 0.25 + 0.07 * max(map(len, tests)), len(tests) * cell_size
    width = max(left + column_count * cell_size + 0.25, 5.0)
    label_length = max(len(label) for columns in panels for _, label, _ in columns)
    gap = 0.45 + 0.06 * max(label_length, 5)
    height = len(panels) * (panel_height + gap) + 0.6
    with style.use_figure_style():
        figure = style.create_figure(width, height)
        for index, columns in enumerate(panels):
            top = 0.3 + index * (panel_height + gap)
            axes = style.add_axes(figure, left, top, len(columns) * cell_size, panel_height)
            mesh = _draw_heat_map(axes, tests, columns, threshold)
        colour_bar = style.add_axes(figure, left, height - 0.52, 2.6, 0.1)
        figure.colorbar(mesh, cax=colour_bar, orientation="horizontal", extend="min")
        ticks = [threshold / 10, threshold, threshold**0.5, 1]
        colour_bar.set_xticks(ticks, [f"{tick:.2g}" for tick in ticks])
        colour_bar.minorticks_off()
        colour_bar.set_xlabel(f"p̃   (× marks p̃ ≤ {threshold:g})")
    return figure


def _arrange_columns(tests: TestResults, max_columns: int = 56) -> list[list[_Column]]:
    """Divide the overview's columns among stacked panels of about `max_columns` each.

    A probe is kept in one panel unless it has too many bin pairs for that.
    """
    bins_by_probe: dict[str, dict[str, tuple[int, ...]]] = {}
    for test in tests.values():
        for name, subset in test.subsets.items():
            if subset.probe is not None:
                bins_by_probe.setdefault(subset.probe, {})[name] = subset.bins or ()
    panels: list[list[_Column]] = [[(None, "all", "")]]
    for probe, bins in bins_by_probe.items():
        if len(panels[-1]) > 1 and len(panels[-1]) + len(bins) > max_columns:
            panels.append([])
        for index, name in enumerate(sorted(bins, key=bins.__getitem__)):
            if len(panels[-1]) > max_columns + 1:
                panels.append([])
            heading = get_probe_symbol(probe) if index == 0 or not panels[-1] else ""
            label = ",".join(map(str, bins[name])) or "all"
            # A probe with no bin pairs is too narrow for a heading, so its tick label names it.
            panels[-1].append((name, label, heading) if len(bins) > 1 else (name, heading, " "))
    return panels


def _draw_heat_map(
    axes: Axes, tests: TestResults, columns: list[_Column], threshold: float
) -> QuadMesh:
    """Draw one panel of the overview, with a cross on each p̃ at or below `threshold`."""
    names, tick_labels, headings = zip(*columns, strict=True)
    values = np.array([[_get_p_tilde(test, name) for name in names] for test in tests.values()])
    colours = ListedColormap(colormaps["Blues_r"](np.linspace(0, 0.88, 128)))
    norm = LogNorm(threshold / 10, 1)
    mesh = axes.pcolormesh(np.maximum(values, 1e-12), cmap=colours, norm=norm, ec="w", lw=0.3)
    y, x = np.nonzero(values <= threshold)
    axes.plot(x + 0.5, y + 0.5, "wx", ms=5, mew=1.3)
    axes.set_xticks(np.arange(len(columns)) + 0.5, tick_labels, rotation=90)
    axes.set_yticks(np.arange(len(tests)) + 0.5, list(tests))
    axes.tick_params(length=0)
    axes.set_ylim(len(tests), 0)
    for index, heading in enumerate(headings):
        if heading:
            axes.axvline(index, color="k", lw=0.9)
            axes.annotate(heading, (index, 0), (2, 4), textcoords="offset points", size=9)
    return mesh


def _get_p_tilde(test: Result, subset_name: str | None) -> float:
    """Return the p̃ of a subset, or of the whole test for None. It is NaN if there is none."""
    result = test if subset_name is None else test.subsets.get(subset_name)
    return np.nan if result is None else result.estimates["p_tilde"].value


def plot_dropped(results: RunResult, test: str) -> Figure:
    """Plot the posterior with and without the dropped points (Doux et al. 2021, Figure 6)."""
    result, plot = style.get_plot_data(results, test, "dropped")
    assert result.dropped is not None
    values = np.array(list(plot.axes.values()))
    names = [name.split("--")[-1] for name in plot.axes]
    labels = [_PARAMETER_SYMBOLS.get(name, name) for name in names]
    curves = (
        (plot.before, "all given points", style.BLUE, "solid"),
        (plot.after, f"without {result.dropped.selection}", style.VERMILION, "dashed"),
    )
    with style.use_figure_style():
        figure = style.create_figure(4.4, 3.5)
        axes = figure.add_axes((0.15, 0.12, 0.81, 0.8))
        handles = []
        for weights, label, colour, line_style in curves:
            _draw_density(axes, values, weights, colour, line_style)
            handles.append(Line2D([], [], color=colour, ls=line_style, label=label))
        axes.legend(handles=handles, frameon=False, loc="upper right")
        axes.set(xlabel=labels[0], ylabel=labels[1] if len(labels) > 1 else "density")
        title = f"{test}: 68% and 95% regions" if len(labels) > 1 else test
        axes.set_title(title, size=9, loc="left")
    return figure


def _draw_density(axes: Axes, values: Array, weights: Array, colour: str, line_style: Any) -> None:
    """Draw a kernel density estimate: a curve for one parameter, or 68% and 95% contours for two.

    `values` is (n_parameters, n_samples), and `weights` is (n_samples,) with a sum of 1.
    """
    mean = values @ weights
    std = np.sqrt((values - mean[:, None]) ** 2 @ weights)
    # The grid extends further on the upper side, which leaves room for the legend.
    grid = np.meshgrid(*np.linspace(mean - 3.6 * std, mean + 4.2 * std, 60, axis=1))
    density = stats.gaussian_kde(values, weights=weights)(np.reshape(grid, (len(values), -1)))
    if len(values) == 1:
        axes.plot(grid[0], density, color=colour, ls=line_style)
        return
    ascending = np.sort(density)
    levels = ascending[np.searchsorted(np.cumsum(ascending) / ascending.sum(), [0.05, 0.32])]
    axes.contour(*grid, density.reshape(60, 60), levels, colors=colour, linestyles=line_style)
