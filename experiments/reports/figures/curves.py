"""Psychometric curves, with the proportions that they were fitted to."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from experiments.reports.figures.axes import (
    PROBABILITY,
    add_legend,
    axes_or_new,
    column_axis,
    number_axis,
    numbers,
)
from experiments.reports.figures.levels import NO_LABELS, Hue, Labels
from experiments.reports.figures.lines import draw_faint_lines, draw_line

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def plot_curves(
    points: pd.DataFrame,
    curves: pd.DataFrame,
    x: str,
    hue: str | None = None,
    *,
    faint: pd.DataFrame | None = None,
    log_x: bool = False,
    y_label: str = "",
    labels: Labels = NO_LABELS,
    ax: Axes | None = None,
) -> Axes:
    """Draw observed proportions as points, and predicted probabilities as lines.

    Args:
        points: Has `x`, `proportion`, `low`, `high` and `trials`. More trials make a larger point.
        curves: Has `x` and `probability`.
        x: The column along the x axis.
        hue: The column that sets the colour. A frame that lacks it is drawn in the foreground
            colour, as data are beside several models.
        faint: Like `curves`, with a `subject` column. Each subject gets a thin line.
        log_x: Whether x is logarithmic. It stays linear if a point lies at 0 or below.
        y_label: The words on the y axis.
        labels: Words for the columns and their levels.
        ax: Where to draw; by default, in a new figure.

    Returns:
        The axes.
    """
    from matplotlib import rcParams

    ax = axes_or_new(ax)
    place = column_axis(ax, "x", x, [points, curves, faint], labels, log_x)
    number_axis(ax, "y", y_label)
    ax.set_ylim(PROBABILITY)
    levels = Hue(hue, [points, curves, faint], labels)
    for look, rows in levels.split(faint):
        draw_faint_lines(ax, place(rows), numbers(rows, "probability"), rows["subject"], look)
    for look, rows in levels.split(curves):
        draw_line(ax, place(rows), [numbers(rows, "probability")], look)
    for look, rows in levels.split(points):
        places = place(rows)
        width = 0.5 * rcParams["lines.linewidth"]
        ax.vlines(places, numbers(rows, "low"), numbers(rows, "high"), look.colour, lw=width)
        shares = numbers(rows, "trials") / points["trials"].max()
        ax.scatter(
            places,
            numbers(rows, "proportion"),
            1.3 * rcParams["lines.markersize"] ** 2 * np.maximum(shares, 0.2),
            color=look.colour,
            marker=look.marker,
            linewidths=0,
            label=look.label or None,
            zorder=3,
        )
    add_legend(ax, levels.title)
    return ax
