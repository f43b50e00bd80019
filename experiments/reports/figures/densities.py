"""Measured responses as points, against the lines of the models that were fitted to them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from experiments.reports.figures.axes import (
    add_legend,
    axes_or_new,
    column_axis,
    number_axis,
    numbers,
)
from experiments.reports.figures.levels import NO_LABELS, Hue, Labels
from experiments.reports.figures.lines import draw_line

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def plot_against_model(
    points: pd.DataFrame,
    lines: pd.DataFrame,
    x: str,
    hue: str | None = None,
    *,
    log_x: bool = False,
    y_label: str = "",
    y_limits: tuple[float | None, float | None] | None = None,
    labels: Labels = NO_LABELS,
    ax: Axes | None = None,
) -> Axes:
    """Draw a histogram or a summary of the responses as points, and its predictions as lines.

    Args:
        points: Has `x` and `estimate`. With `low` and `high` the points are larger, and have bars.
        lines: Has `x` and `estimate`.
        x: The column along the x axis.
        hue: The column that sets the colour. A frame that lacks it is drawn in the foreground
            colour, as data are beside several models.
        log_x: Whether x is logarithmic.
        y_label: The words on the y axis.
        y_limits: Its ends. None fits an end to the data.
        labels: Words for the columns and their levels.
        ax: Where to draw; by default, in a new figure.

    Returns:
        The axes.
    """
    from matplotlib import rcParams

    ax = axes_or_new(ax)
    place = column_axis(ax, "x", x, [points, lines], labels, log_x)
    number_axis(ax, "y", y_label)
    levels = Hue(hue, [points, lines], labels)
    for look, rows in levels.split(lines):
        draw_line(ax, place(rows), [numbers(rows, "estimate")], look)
    area = rcParams["lines.markersize"] ** 2 * (1 if "low" in points else 0.4)
    for look, rows in levels.split(points):
        low = numbers(rows, "low")
        if np.isfinite(low).any():
            width = 0.5 * rcParams["lines.linewidth"]
            ax.vlines(place(rows), low, numbers(rows, "high"), look.colour, lw=width)
        ax.scatter(
            place(rows),
            numbers(rows, "estimate"),
            area,
            color=look.colour,
            marker=look.marker,
            linewidths=0,
            label=look.label or None,
            zorder=3,
            clip_on=False,
        )
    if y_limits:
        ax.set_ylim(*y_limits)
    add_legend(ax, levels.title)
    return ax
