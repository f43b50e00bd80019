"""Lines with bands: predictions, and the results of simulations."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Array
from experiments.reports.figures.axes import (
    add_legend,
    axes_or_new,
    column_axis,
    number_axis,
    numbers,
)
from experiments.reports.figures.levels import NO_LABELS, Hue, Labels, Look, foreground

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def plot_lines(
    frame: pd.DataFrame,
    x: str,
    hue: str | None = None,
    *,
    faint: pd.DataFrame | None = None,
    reference: float | None = None,
    log_x: bool = False,
    y_label: str = "",
    y_limits: tuple[float | None, float | None] | None = None,
    labels: Labels = NO_LABELS,
    ax: Axes | None = None,
) -> Axes:
    """Draw one line for each level of `hue`.

    Args:
        frame: Has the columns `x` and `hue`, `estimate`, and perhaps `low` and `high` for a band.
        x: The column along the x axis.
        hue: The column that sets the colour.
        faint: Like `frame`, with a `subject` column. Each subject gets a thin line.
        reference: The height of a dashed line, such as a target.
        log_x: Whether x is logarithmic.
        y_label: The words on the y axis.
        y_limits: Its ends. None fits an end to the data.
        labels: Words for the columns and their levels.
        ax: Where to draw; by default, in a new figure.

    Returns:
        The axes.
    """
    ax = axes_or_new(ax)
    place = column_axis(ax, "x", x, [frame, faint], labels, log_x)
    number_axis(ax, "y", y_label)
    levels = Hue(hue, [frame, faint], labels)
    if reference is not None:
        draw_reference(ax, reference)
    for look, rows in levels.split(faint):
        draw_faint_lines(ax, place(rows), numbers(rows, "estimate"), rows["subject"], look)
    for look, rows in levels.split(frame):
        draw_line(ax, place(rows), [numbers(rows, c) for c in ("estimate", "low", "high")], look)
    if y_limits:
        ax.set_ylim(*y_limits)
    add_legend(ax, levels.title)
    return ax


def draw_line(ax: Axes, x: Array, heights: list[Array], look: Look) -> None:
    """Draw a line from left to right. `heights` has its y, then any low and high ends of a band."""
    order = np.argsort(x, kind="stable")
    y, *band = (values[order] for values in heights)
    marker = "_" if np.isfinite(y).sum() == 1 else ""  # a line through one point has no length
    ax.plot(x[order], y, color=look.colour, ls=look.dashes, marker=marker, label=look.label or None)
    if band and np.isfinite(band).any():
        ax.fill_between(x[order], band[0], band[1], color=look.colour, alpha=0.2, linewidth=0)


def draw_reference(ax: Axes, y: float) -> None:
    """Draw a thin dashed line across the axes."""
    ax.axhline(y, color=foreground().colour, linestyle="--", linewidth=0.6)


def draw_faint_lines(ax: Axes, x: Array, y: Array, subjects: pd.Series, look: Look) -> None:
    """Draw a thin line for each subject. One line with gaps is far quicker to draw than many."""
    codes = subjects.factorize()[0]
    order = np.lexsort((x, codes))
    starts = np.flatnonzero(np.diff(codes[order])) + 1
    x, y = (np.insert(values[order], starts, np.nan) for values in (x, y))
    ax.plot(x, y, color=look.colour, linestyle="-", marker="", linewidth=0.5, alpha=0.3)
