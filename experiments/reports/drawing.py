"""Draws panels with matplotlib."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from experiments.reports.panels import Panel, Series

# Okabe and Ito's colours, safe for colour-blind readers. Markers differ as well.
_PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
_MARKERS = "os^Dv<>"
_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "psilab",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}


def draw(panels: Sequence[Panel], columns: int, formats: Sequence[str]) -> dict[str, bytes]:
    """Draw panels as one figure, with a shared legend and colour bar.

    Args:
        panels: In reading order. Any surfaces among them must have the same limits.
        columns: The most panels in a row.
        formats: Such as "svg" and "pdf".

    Returns:
        The file's content in each format.
    """
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        size = (max(5, min(3.3 * columns, 11.5)), 2.5 * rows + (0.9 if len(panels) == 1 else 0.4))
        figure = Figure(figsize=size, layout="constrained")
        legend: dict[str, Any] = {}
        for index, panel in enumerate(panels):
            axes = figure.add_subplot(rows, columns, index + 1)
            _panel(axes, panel)
            handles, labels = axes.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
        if legend:
            entry_inches = 0.7 + 0.07 * max(map(len, legend))
            across = max(1, min(len(legend), int(size[0] / entry_inches)))
            scale = (
                4 if any(s.style == "scatter" and s.label for p in panels for s in p.series) else 1
            )
            place: Any = "outside upper center"
            figure.legend(
                legend.values(), legend, loc=place, ncols=across, frameon=False, markerscale=scale
            )
        if surfaces := [panel.surface for panel in panels if panel.surface]:
            mesh = figure.axes[0].collections[0]
            figure.colorbar(mesh, ax=figure.axes, label=surfaces[0].label, shrink=0.8)
        files = {}
        for kind in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, dpi=130)
            figure.set_layout_engine("none")  # laid out once, which is most of the time taken
            files[kind] = buffer.getvalue()
    return files


def _panel(axes: Axes, panel: Panel) -> None:
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    if surface := panel.surface:
        scale: dict[str, Any] = dict(zip(("vmin", "vmax"), surface.limits, strict=True))
        if np.ndim(surface.values) == 1:
            axes.scatter(
                surface.x, surface.y, 9, np.asarray(surface.values), cmap="viridis", **scale
            )
        else:
            # Edges in each cell's own colour close the seams that SVG and PDF viewers leave.
            cells: dict[str, Any] = {"edgecolors": "face", "linewidth": 0.3}
            axes.pcolormesh(surface.x, surface.y, surface.values, cmap="viridis", **cells, **scale)
    for series in panel.series:
        _series(axes, series)
    if panel.y_limits:
        axes.set_ylim(panel.y_limits)
    if panel.whole_x:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if names := panel.x_names:
        slant: dict[str, Any] = (
            {"rotation": 35, "ha": "right"} if len("  ".join(names)) > 30 else {}
        )
        axes.set_xticks(range(len(names)), names, **slant)
        axes.set_xlim(-0.5, len(names) - 0.5)
    if panel.log_x:
        axes.set_xscale("log")
        _log_ticks(axes.xaxis)
    if panel.log_y:
        axes.set_yscale("log")
        _log_ticks(axes.yaxis)


def _log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    if high < 200 * low:  # powers of ten alone may leave such an axis without two numbers
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 6 * low else MaxNLocator(4))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def _series(axes: Axes, series: Series) -> None:
    index = (series.colour or 0) % len(_PALETTE)
    colour = "black" if series.colour is None else _PALETTE[index]
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    common: dict[str, Any] = {"color": colour, "label": series.label or None}
    if series.style == "bubbles":
        weights = np.asarray(series.weights, float)
        axes.scatter(x, y, 250 * weights / weights.max() + 1, alpha=0.6, linewidths=0, **common)
        return
    styles: dict[str, dict[str, Any]] = {
        "line": {"linewidth": 1.6},
        "dashed": {"linewidth": 1.2, "linestyle": "--"},
        "faint": {"linewidth": 0.6, "alpha": 0.3},
        "joined": {"linewidth": 1.4, "marker": _MARKERS[index], "markersize": 4},
        "points": {"linestyle": "", "marker": _MARKERS[index], "markersize": 4},
        "scatter": {"linestyle": "", "marker": ".", "markersize": 3, "alpha": 0.55, "mew": 0},
    }
    axes.plot(x, y, **common, **styles[series.style])
    if series.interval:
        low, high = (np.asarray(end, float) for end in series.interval)
        if series.style in ("points", "joined"):
            axes.vlines(x, low, high, color=colour, linewidth=1)
        else:
            axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
