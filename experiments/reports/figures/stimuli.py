"""The stimuli that a track chose, as in Cooke et al.'s Figs. 6 and 11."""

from __future__ import annotations

from typing import TYPE_CHECKING

from experiments.reports.figures.dots import plot_dots
from experiments.reports.figures.levels import NO_LABELS, Labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_COUNT = "number of trials"


def plot_stimuli(
    frame: pd.DataFrame,
    x: str,
    y: str,
    *,
    labels: Labels = NO_LABELS,
    log_x: bool = False,
    log_y: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw one stimulus dimension against the trial, or two against each other.

    Args:
        frame: A row for each trial.
        x: "trial" gives a dot for each trial. Any other column gives a bubble for each stimulus,
            whose area is its number of trials.
        y: The column along the y axis.
        labels: Words for the columns and their levels.
        log_x: Whether x is logarithmic. An axis stays linear if a stimulus lies at 0 or below.
        log_y: Whether y is logarithmic.
        ax: Where to draw; by default, in a new figure.

    Returns:
        The axes.
    """
    area = None
    if x != "trial":
        area = _COUNT
        frame = frame.groupby([x, y], observed=True).size().reset_index(name=area)
    labels = {"trial": "Trial", **labels}
    return plot_dots(frame, x, y, area=area, log_x=log_x, log_y=log_y, labels=labels, ax=ax)
