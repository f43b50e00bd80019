"""Draws panels with matplotlib."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.markers import CARETDOWN, CARETUP
from matplotlib.ticker import FixedLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from experiments.reports.panels import Panel, Series

# Okabe and Ito's colours, safe for colour-blind readers. Markers differ as well.
_PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
_MARKERS = "os^Dv<>"
_CENSORED = {"linestyle": "", "markersize": 5.5, "fillstyle": "none", "mew": 0.6, "alpha": 0.7}
_ARROWHEAD: Any = {"linestyle": "", "markersize": 4, "mew": 0.8, "mfc": "none", "clip_on": False}
_COLUMN_INCHES, _PAGE_INCHES = 3.35, 6.9  # a journal's 85 and 175 mm
_LETTERS_AN_INCH = 16
_LINE_INCHES = 0.13
_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.titley": 1.0,  # spares a search for what the title might overlap
    "axes.linewidth": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "psilab",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}


def width_of(panels: Sequence[Panel], columns: int) -> float:
    """Give a figure's width in inches: one column of a journal, or both."""
    return _COLUMN_INCHES if min(columns, len(panels)) == 1 else _PAGE_INCHES


def draw(panels: Sequence[Panel], columns: int, formats: Sequence[str]) -> dict[str, bytes]:
    """Draw panels as one figure, with a shared legend and colour bar.

    Args:
        panels: In reading order. Any surfaces among them must have the same limits.
        columns: The most panels in a row.
        formats: Such as "svg" and "pdf".

    Returns:
        The file's content in each format.
    """
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = _figure(panels, min(columns, len(panels)))
        files = {}
        for kind in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, dpi=200)
            files[kind] = buffer.getvalue()
    return files


def _figure(panels: Sequence[Panel], columns: int) -> Figure:
    """Margins are worked out from the labels' lengths: measuring them would double the time."""
    width, rows = width_of(panels, columns), -(-len(panels) // columns)
    surface = next((panel.surface for panel in panels if panel.surface), None)
    pitch = (width - 0.7 * bool(surface)) / columns
    tall = min(1.9, 0.65 * pitch)
    texts = [
        (
            _wrapped(p.title, pitch - 0.5),
            _wrapped(p.x_label, pitch - 0.4),
            _wrapped(p.y_label, tall + 0.35),
        )
        for p in panels
    ]
    above, below, left = (
        _LINE_INCHES * max(len(own[place].splitlines()) for own in texts) for place in range(3)
    )
    above, left = above + 0.12, left + 0.45
    below += 0.28 + max(_slant_inches(panel, pitch - left) for panel in panels)
    names = list(dict.fromkeys(s.label for panel in panels for s in panel.series if s.label))
    entry = 0.55 + max(map(len, names), default=0) / _LETTERS_AN_INCH
    across = max(1, min(len(names), int(width / entry)))
    height = rows * (above + tall + below) + 0.17 * -(-len(names) // across) + 0.05
    figure, legend = Figure(figsize=(width, height)), dict[str, Any]()
    for index, (panel, (title, x_label, y_label)) in enumerate(zip(panels, texts, strict=True)):
        row, column = divmod(index, columns)
        x, y = column * pitch + left, (rows - 1 - row) * (above + tall + below) + below
        wide = pitch - left - 0.12
        axes = figure.add_axes((x / width, y / height, wide / width, tall / height))
        axes.set(title=title, xlabel=x_label, ylabel=y_label)
        axes.xaxis.set_label_coords(0.5, -(0.2 + _slant_inches(panel, pitch - left)) / tall)
        axes.yaxis.set_label_coords(-0.42 / wide, 0.5)
        _panel(axes, panel, slanted=bool(_slant_inches(panel, pitch - left)))
        handles, labels = axes.get_legend_handles_labels()
        legend |= dict(zip(labels, handles, strict=True))
    if legend:
        specks = any(s.style == "scatter" and s.label for p in panels for s in p.series)
        look: dict[str, Any] = {"frameon": False, "markerscale": 4 if specks else 1}
        figure.legend(
            legend.values(), legend, loc="upper center", ncols=across, borderaxespad=0, **look
        )
    if surface:
        bar = figure.add_axes((1 - 0.65 / width, below / height, 0.1 / width, tall / height))
        figure.colorbar(figure.axes[0].collections[0], cax=bar, label=_wrapped(surface.label, tall))
    return figure


def _wrapped(text: str, inches: float) -> str:
    return textwrap.fill(text, int(inches * _LETTERS_AN_INCH) + 2, max_lines=3, placeholder="…")


def _slant_inches(panel: Panel, inches: float) -> float:
    """The room that the names on the x axis need beyond one line; none if they fit upright."""
    longest = max(map(len, panel.x_names), default=0)
    fit = (longest + 1) * len(panel.x_names) <= inches * _LETTERS_AN_INCH
    return 0.0 if fit else min(longest, 24) * 0.7 / _LETTERS_AN_INCH


def _panel(axes: Axes, panel: Panel, slanted: bool) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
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
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        shown = range(0, len(names), -(-len(names) // 12))
        axes.set_xticks(shown, [names[place][:24] for place in shown], **slant if slanted else {})
        axes.set_xlim(-0.5, len(names) - 0.5)
    if panel.log_x:
        axes.set_xscale("log")
        _log_ticks(axes.xaxis)
    if panel.log_y:
        axes.set_yscale("log")
        _log_ticks(axes.yaxis)


def _log_ticks(axis: Axis) -> None:
    """Powers of ten alone may leave an axis without two numbers, so short ones get more."""
    low, high = axis.get_view_interval()
    if high < 6 * low:
        axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    elif high < 2000 * low:
        steps = (1, 2, 5) if high < 50 * low else (1, 3) if high < 120 * low else (1,)
        axis.set_major_locator(FixedLocator(_multiples(steps, low, high)))
    if high < 1e5 * low:
        axis.set_minor_locator(FixedLocator(_multiples(range(2, 10), low, high)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def _multiples(steps: Sequence[int], low: float, high: float) -> list[float]:
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high))
    return [float(tick) for tick in np.outer(decades, steps).flat if low <= tick <= high]


def _series(axes: Axes, series: Series) -> None:
    index = (series.colour or 0) % len(_PALETTE)
    colour = "black" if series.colour is None else _PALETTE[index]
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    common: dict[str, Any] = {"color": colour, "label": series.label or None}
    if series.style == "bubbles":
        weights = np.asarray(series.weights, float)
        axes.scatter(x, y, 120 * weights / weights.max() + 1, alpha=0.6, linewidths=0, **common)
        return
    styles: dict[str, dict[str, Any]] = {
        "line": {"linewidth": 1.3},
        "dashed": {"linewidth": 1, "linestyle": "--"},
        "faint": {"linewidth": 0.5, "alpha": 0.3},
        "faint points": {
            "linestyle": "",
            "marker": "o",
            "markersize": 2.5,
            "alpha": 0.35,
            "mew": 0,
        },
        "at least": {"marker": "^", **_CENSORED},
        "at most": {"marker": "v", **_CENSORED},
        "joined": {"linewidth": 1.3, "marker": _MARKERS[index], "markersize": 3.5},
        "points": {"linestyle": "", "marker": _MARKERS[index], "markersize": 3.5},
        "scatter": {"linestyle": "", "marker": ".", "markersize": 3, "alpha": 0.55, "mew": 0},
    }
    axes.plot(x, y, **common, **styles[series.style])
    if series.interval:
        ends = np.asarray(series.interval, float)
        low, high = ends.clip(*series.reach)
        for end, cut, head in ((low, ends[0] < low, CARETDOWN), (high, ends[1] > high, CARETUP)):
            if cut.any():
                axes.plot(x[cut], end[cut], marker=head, color=colour, **_ARROWHEAD)
        if series.style in ("points", "joined"):
            axes.vlines(x, low, high, color=colour, linewidth=0.8)
        else:
            axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
