"""The type-2 ROC, on which confidence ratings tell right answers from wrong ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

from experiments.reports.figures.axes import (
    PROBABILITY,
    add_legend,
    axes_or_new,
    number_axis,
    numbers,
)
from experiments.reports.figures.levels import NO_LABELS, Hue, Labels, foreground

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def plot_roc(
    points: pd.DataFrame,
    lines: pd.DataFrame,
    hue: str | None = None,
    *,
    labels: Labels = NO_LABELS,
    ax: Axes | None = None,
) -> Axes:
    """Draw observed rates as points and a model's as lines, with the diagonal of chance.

    Args:
        points: Has `false_alarms` and `hits`, and the column `hue`.
        lines: The same, with its rows in the order in which they are joined.
        hue: The column that sets the colour.
        labels: Words for that column and its levels.
        ax: Where to draw; by default, in a new figure.

    Returns:
        The axes.
    """
    ax = axes_or_new(ax)
    number_axis(ax, "x", "Type-2 false-alarm rate")
    number_axis(ax, "y", "Type-2 hit rate")
    ax.set(xlim=PROBABILITY, ylim=PROBABILITY)
    ax.plot([0, 1], [0, 1], color=foreground().colour, linestyle="--", linewidth=0.6, marker="")
    levels = Hue(hue, [points, lines], labels)
    for frame in (lines, points):
        for look, rows in levels.split(frame):
            style = {"ls": look.dashes, "marker": ""}
            if frame is points:
                style = {"ls": "", "marker": look.marker}
            x, y = numbers(rows, "false_alarms"), numbers(rows, "hits")
            ax.plot(x, y, color=look.colour, mew=0, label=look.label or None, **style)
    add_legend(ax, levels.title)
    return ax
