"""Values over a plane, shown by colour."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from experiments.reports.figures.axes import PLAIN_TEXT, axes_or_new, number_axis
from experiments.reports.figures.levels import NO_LABELS, Labels, words

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.collections import Collection


def plot_map(
    frame: pd.DataFrame,
    x: str,
    y: str,
    value: str,
    *,
    limits: tuple[float, float],
    grid: bool = False,
    colour_bar: bool = True,
    labels: Labels = NO_LABELS,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row in the colour of its value, from the current colour map.

    Args:
        frame: Has the three numeric columns that are named below.
        x: The column along the x axis.
        y: The column along the y axis.
        value: The column that sets the colour.
        limits: The values at the ends of the colour map.
        grid: Whether the rows are the cells of a grid, rather than scattered points.
        colour_bar: Whether to add one. Panels with the same limits need only one between them.
        labels: Words for the columns.
        ax: Where to draw; by default, in a new figure.

    Returns:
        The axes.
    """
    ax = axes_or_new(ax)
    scale: dict[str, Any] = {"vmin": limits[0], "vmax": limits[1]}
    drawn: Collection
    if grid:
        cells = frame.pivot_table(value, index=y, columns=x)
        # Edges in each cell's own colour close the seams that SVG and PDF viewers leave.
        drawn = ax.pcolormesh(cells.columns, cells.index, cells, ec="face", lw=0.3, **scale)
    else:
        drawn = ax.scatter(frame[x], frame[y], 9, frame[value], **scale)
    number_axis(ax, "x", words(x, labels))
    number_axis(ax, "y", words(y, labels))
    if colour_bar:
        bar = ax.figure.colorbar(drawn, cax=ax.inset_axes((1.04, 0, 0.05, 1)))
        bar.set_label(words(value, labels), **PLAIN_TEXT)
    return ax
