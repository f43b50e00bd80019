"""Scatter plots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from experiments.reports.figures.axes import add_legend, axes_or_new, column_axis, numbers
from experiments.reports.figures.levels import NO_LABELS, Hue, Labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def plot_dots(
    frame: pd.DataFrame,
    x: str,
    y: str,
    hue: str | None = None,
    *,
    area: str | None = None,
    log_x: bool = False,
    log_y: bool = False,
    labels: Labels = NO_LABELS,
    ax: Axes | None = None,
) -> Axes:
    """Draw a dot for each row.

    Args:
        frame: Has the columns that are named below.
        x: The column along the x axis.
        y: The column along the y axis.
        hue: The column that sets the colour.
        area: The column to which each dot's area is proportional. Without one, all are small.
        log_x: Whether x is logarithmic. An axis stays linear if a dot lies at 0 or below.
        log_y: Whether y is logarithmic.
        labels: Words for the columns and their levels.
        ax: Where to draw; by default, in a new figure.

    Returns:
        The axes.
    """
    from matplotlib import rcParams

    ax = axes_or_new(ax)
    place_x = column_axis(ax, "x", x, [frame], labels, log_x)
    place_y = column_axis(ax, "y", y, [frame], labels, log_y)
    levels = Hue(hue, [frame], labels)
    size = rcParams["lines.markersize"]
    for look, rows in levels.split(frame):
        style: dict[str, Any] = {"color": look.colour, "alpha": 0.6, "label": look.label or None}
        if area:
            areas = (3 * size) ** 2 * numbers(rows, area) / frame[area].max()
            ax.scatter(place_x(rows), place_y(rows), areas, linewidths=0, **style)
            ax.margins(0.09)
        else:
            small = size * (0.55 if len(frame) > 60 else 0.9)
            ax.plot(place_x(rows), place_y(rows), ls="", marker="o", ms=small, mew=0, **style)
    add_legend(ax, levels.title)
    return ax
