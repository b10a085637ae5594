"""The data against their replicas, with a panel per bin pair (Doux et al. 2021, Figures 2–5).

Lengths are in inches, and positions are measured from the figure's top left corner.
"""

import textwrap
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from ..arrays import Array, Mask
from ..likelihoods.points import format_pair_name
from ..results.names import get_probe_symbol
from ..results.plots import Bands
from ..results.result import Diagnosis, Result, SubsetResult
from ..results.run import RunResult
from ..results.summary import format_estimate, format_relation
from . import style
from .style import GREY, MID_BLUE, PALE_BLUE, VERMILION

_MAX_COLUMNS = 8
"""The number of panels, side by side, beyond which the next probe starts a new row of grids."""
_LEFT_MARGIN, _TOP_MARGIN, _BOTTOM_MARGIN = 0.55, 0.24, 0.4
"""The space for the labels around each probe's grid."""
_TITLE_HEIGHT = 0.55
_CAPTION_LINE_HEIGHT, _CAPTION_CHARACTER_WIDTH = 0.13, 0.058
_SCALE_LABELS = {
    "arcmin": "θ [arcmin]",
    "multipole": "ℓ",
    "mode": "n",
    "index": "point",
    "redshift": "z",
    "scale": "scale",
}


@dataclass
class _ProbeGrid:
    """The panels of one probe.

    Attributes
    ----------
    name
        The probe's name.
    cells
        The (row, column) of the panel of each bin pair.
    left, top
        The position of the grid's top left corner.
    """

    name: str
    cells: dict[tuple[int, int], tuple[int, int]]
    left: float = 0
    top: float = 0

    @property
    def row_count(self) -> int:
        return 1 + max(row for row, _ in self.cells.values())

    @property
    def column_count(self) -> int:
        return 1 + max(column for _, column in self.cells.values())


def plot_bands(results: RunResult, test: str) -> Figure:
    """Plot the data and the 68% and 95% bands of their replicas, as (d − best fit)/σ.

    Each panel gives its bin pair's p̃, and is highlighted if that is at or below the threshold.
    If the diagnosis is significant, the model with its best template is drawn too.

    Parameters
    ----------
    results
        The results of a run that was not blind.
    test
        The name of the test.
    """
    result, plot = style.get_plot_data(results, test, "bands")
    if (diagnosis := result.get_significant_diagnosis(results.threshold)) is None:
        plot = replace(plot, explained=None)
    grids, panel_size, (width, height) = _compute_layout(plot)
    line_length = int((width - _LEFT_MARGIN) / _CAPTION_CHARACTER_WIDTH)
    caption = textwrap.wrap(plot.caption or "", line_length)
    with style.use_figure_style():
        figure = style.create_figure(width, height + len(caption) * _CAPTION_LINE_HEIGHT)
        _add_text(figure, _LEFT_MARGIN, height - 0.03, "\n".join(caption), size=7, va="top")
        title = f"{test}:  p̃ {format_relation(result.estimates['p_tilde'])}  ({result.verdict})"
        _add_text(figure, _LEFT_MARGIN, 0.2, title, size=10, weight="bold")
        _add_legend(figure, plot, diagnosis)
        for grid in grids:
            _label_grid(figure, grid, panel_size, plot, result)
            in_probe = plot.name == grid.name
            for (i, j), (row, column) in grid.cells.items():
                left, top = grid.left + column * panel_size[0], grid.top + row * panel_size[1]
                axes = style.add_axes(figure, left, top, *panel_size)
                _draw_panel(axes, plot, in_probe & (plot.bin1 == i) & (plot.bin2 == j))
                # Only the panels on the grid's lower and left edges have ticks.
                cells = grid.cells.values()
                _set_x_axis(axes, plot, in_probe, has_ticks=(row + 1, column) not in cells)
                _set_y_axis(axes, plot, in_probe, has_ticks=(row, column - 1) not in cells)
                subset = result.subsets.get(format_pair_name(grid.name, i, j))
                _label_panel(axes, f"{i},{j}" if i >= 0 else "", subset, results.threshold)
    return figure


def _arrange_grids(plot: Bands) -> list[list[_ProbeGrid]]:
    """Return a grid for each tested probe, in rows of grids that fit side by side.

    A grid has a row for each first bin and a column for each second bin. A probe that has only
    pairs (i, i) takes a single row, or a single column if that fits beside the previous grid.
    """
    layout: list[list[_ProbeGrid]] = [[]]
    for name in dict.fromkeys(plot.name[plot.tested].tolist()):
        bin1, bin2 = plot.bin1[plot.name == name].tolist(), plot.bin2[plot.name == name].tolist()
        pairs = sorted(set(zip(bin1, bin2, strict=True)))
        rows, columns = sorted(set(bin1)), sorted(set(bin2))
        grid = _ProbeGrid(name, {(i, j): (rows.index(i), columns.index(j)) for i, j in pairs})
        filled = sum(previous.column_count for previous in layout[-1])
        if bin1 == bin2:
            is_column = 0 < filled < _MAX_COLUMNS and layout[-1][-1].row_count >= len(pairs)
            grid.cells = {pair: (k, 0) if is_column else (0, k) for k, pair in enumerate(pairs)}
        if filled and filled + grid.column_count > _MAX_COLUMNS:
            layout.append([])
        layout[-1].append(grid)
    return layout


def _compute_layout(plot: Bands) -> tuple[list[_ProbeGrid], Array, tuple[float, float]]:
    """Return the positioned grids, the (width, height) of a panel, and that of the figure."""
    layout = _arrange_grids(plot)
    column_count = max(sum(grid.column_count for grid in grids) for grids in layout)
    # A few panels grow to fill the page. Many panels enlarge the figure, and do not shrink.
    growth = np.clip(7.5 / column_count, 1, 7), np.clip(7 / column_count, 1, 1.8)
    panel_size = np.array([0.86, 0.74]) * growth
    width, height = 6.0, _TITLE_HEIGHT
    for grids in layout:
        right = 0.0
        for grid in grids:
            grid.left, grid.top = right + _LEFT_MARGIN, height + _TOP_MARGIN
            right = grid.left + grid.column_count * panel_size[0]
        width = max(width, right + 0.12)
        row_count = max(grid.row_count for grid in grids)
        height = grids[0].top + row_count * panel_size[1] + _BOTTOM_MARGIN
    return [grid for grids in layout for grid in grids], panel_size, (width, height)


def _add_text(figure: Figure, x: float, y: float, text: str, **options: Any) -> None:
    figure.text(*style.convert_position(figure, x, y), text, **options)


def _add_legend(figure: Figure, plot: Bands, diagnosis: Diagnosis | None) -> None:
    """Add a one-row legend under the title, with entries only for what is drawn."""
    marker: dict[str, Any] = {"marker": "o", "ms": 3, "lw": 0}
    handles = [
        Patch(color=MID_BLUE, label="68%"),
        Patch(color=PALE_BLUE, label="95% of replicas"),
        Line2D([], [], color=VERMILION, label="data", **marker),
    ]
    if not plot.tested[np.isin(plot.name, plot.name[plot.tested])].all():
        handles.append(Line2D([], [], color=GREY, mfc="w", alpha=0.5, label="not tested", **marker))
    if diagnosis:
        handles.append(Line2D([], [], color="k", lw=1, label=f"model with {diagnosis.shape}"))
    corner = style.convert_position(figure, _LEFT_MARGIN, 0.26)
    options = {"ncols": len(handles), "frameon": False, "borderpad": 0, "borderaxespad": 0.3}
    figure.legend(handles=handles, loc="upper left", bbox_to_anchor=corner, **options)


def _label_grid(
    figure: Figure, grid: _ProbeGrid, panel_size: Array, plot: Bands, result: Result
) -> None:
    """Add a probe's symbol and p̃ above its grid, and the labels of both axes."""
    p_tilde = format_relation(result.subsets.get(grid.name, result).estimates["p_tilde"])
    heading = f"{get_probe_symbol(grid.name)}:  p̃ {p_tilde}"
    _add_text(figure, grid.left, grid.top - 0.06, heading, size=9)
    # In a triangular grid, each label is centred on the panels that reach its edge.
    rows, columns = np.array(list(grid.cells.values())).T
    x = grid.left + (columns[rows == rows.max()].mean() + 0.5) * panel_size[0]
    y = grid.top + (rows[columns == 0].mean() + 0.5) * panel_size[1]
    x_label = _SCALE_LABELS[plot.unit[plot.name == grid.name][0]]
    _add_text(figure, x, grid.top + grid.row_count * panel_size[1] + 0.3, x_label, ha="center")
    _add_text(figure, grid.left - 0.42, y, "(d − fit)/σ", rotation=90, va="center")


def _draw_panel(axes: Axes, plot: Bands, in_pair: Mask) -> None:
    """Draw the points in the (n_points,) mask `in_pair`. Those that are not tested are faded."""
    order = np.flatnonzero(in_pair)[np.argsort(plot.scale[in_pair])]
    x, y, tested = plot.scale[order], plot.data[order], plot.tested[order]
    if not tested.all():
        _draw_bands(axes, x, plot.bands[:, order], np.ones_like(tested), alpha=0.3)
    if tested.any():
        _draw_bands(axes, x, plot.bands[:, order], tested, alpha=1.0)
    axes.axhline(0, color=GREY, lw=0.4)
    if plot.explained is not None:
        curve = np.where(tested, plot.explained[order], np.nan)
        axes.plot(x, curve, color="k", lw=1, marker="_" if tested.sum() == 1 else "", zorder=3)
    faded: dict[str, Any] = {"color": GREY, "mfc": "w", "alpha": 0.45}
    for shown, options in ((tested, {"color": VERMILION}), (~tested, faded)):
        if shown.any():
            # Every error bar is ±1 in these units. They form one line, with NaN between them.
            bars = y[shown, None] + [-1, 1, np.nan]
            axes.plot(np.repeat(x[shown], 3), bars.ravel(), lw=0.6, **options)
            axes.plot(x[shown], y[shown], "o", ms=2.6 if len(x) < 15 else 1.8, mew=0.5, **options)


def _draw_bands(axes: Axes, x: Array, quantiles: Array, shown: Mask, alpha: float) -> None:
    """Draw the (4, n) `quantiles` at those of the n scales `x` that are `shown`."""
    for (lower, upper), colour in ((quantiles[[0, 3]], PALE_BLUE), (quantiles[[1, 2]], MID_BLUE)):
        if shown.sum() == 1:
            axes.vlines(x[shown], lower[shown], upper[shown], colour, lw=6, alpha=alpha)
        else:
            axes.fill_between(x, lower, upper, where=shown, color=colour, lw=0, alpha=alpha)


def _set_x_axis(axes: Axes, plot: Bands, in_probe: Mask, *, has_ticks: bool) -> None:
    """Span all scales of the probe. Angles and multipoles take a logarithmic axis."""
    lowest, highest = plot.scale[in_probe].min(), plot.scale[in_probe].max()
    if plot.unit[in_probe][0] in ("arcmin", "multipole") and lowest > 0:
        axes.set_xscale("log")
        axes.set_xlim(lowest / 1.25, highest * 1.25)
        # Subdivide the decades until the range holds two ticks.
        for mantissas in ((1,), (1, 3), (1, 2, 5), range(1, 10)):
            ticks = [mantissa * 10.0**power for power in range(-2, 6) for mantissa in mantissas]
            ticks = [tick for tick in ticks if lowest <= tick <= highest / 1.1]
            if len(ticks) >= 2:
                break
    else:
        is_integer = plot.unit[in_probe][0] in ("mode", "index")
        margin = 0.7 if is_integer else 0.05 * (highest - lowest or 4 * abs(highest) or 1)
        lowest, highest = lowest - margin, highest + margin
        axes.set_xlim(lowest, highest)
        ticks = list(MaxNLocator(4, integer=is_integer).tick_values(lowest, highest))
        ticks = [tick for tick in ticks if lowest < tick < highest]
    ticks = ticks if has_ticks else []
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])


def _set_y_axis(axes: Axes, plot: Bands, in_probe: Mask, *, has_ticks: bool) -> None:
    """Span ±3σ and all tested points and bands of the probe, with room for the labels above."""
    tested = in_probe & plot.tested
    extremes = np.r_[plot.data[tested] - 1, plot.data[tested] + 1, plot.bands[:, tested].ravel()]
    lower, upper = min(extremes.min(), -3) - 0.3, max(extremes.max(), 3)
    axes.set_ylim(lower, upper + 0.3 * (upper - lower))
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(lower, upper) if has_ticks else []
    axes.set_yticks([tick for tick in ticks if lower + 0.05 * (upper - lower) < tick < upper])


def _label_panel(axes: Axes, label: str, subset: SubsetResult | None, threshold: float) -> None:
    """Write a bin pair's `label` and p̃. `subset` is None if the pair is not tested."""
    options: dict[str, Any] = {"transform": axes.transAxes, "va": "top", "size": 6.5}
    axes.text(0.04, 0.95, label, color="k" if subset else GREY, **options)
    if subset is None:
        return
    p_tilde = subset.estimates["p_tilde"]
    is_low = p_tilde.is_below_threshold(threshold)
    text = format_estimate(p_tilde).replace("< ", "<").replace(".0e-0", "e-")
    axes.text(0.97, 0.95, text, ha="right", weight="bold" if is_low else None, **options)
    if is_low:
        axes.set(zorder=2, facecolor="#FFF3E0")
        axes.spines[:].set_linewidth(1.8)
