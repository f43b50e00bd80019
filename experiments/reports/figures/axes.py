"""What every plot does to its axes: scales, labels and the legend."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from engine.arrays import Array
from experiments.reports.figures.levels import Labels, are_numbers, levels_of, words

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.legend import Legend

PROBABILITY = (-0.03, 1.03)  # the limits of an axis, with room for a marker at 0 or 1
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name may contain $ or _


def axes_or_new(ax: Axes | None) -> Axes:
    """Give the axes, or those of a new pyplot figure if there are none."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def numbers(frame: pd.DataFrame, column: str) -> Array:
    """Give a column as floats. The ends of an interval may be left out, and are then NaN."""
    if column not in frame and (frame.empty or column in ("low", "high")):
        return np.full(len(frame), np.nan)
    return np.asarray(frame[column].to_numpy(float, na_value=np.nan))


def number_axis(
    ax: Axes, side: Literal["x", "y"], label: str, values: Array | None = None, log: bool = False
) -> None:
    """Label a numeric axis, and give it a scale and ticks.

    Args:
        ax: The axes.
        side: Which of its two.
        label: Its words.
        values: What is drawn along it. Whole numbers get whole ticks.
        log: Whether it is logarithmic. It stays linear if that would hide a value of 0 or less.
    """
    from experiments.reports.figures.ticks import number_ticks

    values = np.empty(0) if values is None else values[np.isfinite(values)]
    axis = ax.xaxis if side == "x" else ax.yaxis
    axis.set_label_text(label, **PLAIN_TEXT)
    if log and len(values) and values.min() > 0:
        ax.set(**{f"{side}scale": "log"})
    number_ticks(axis, whole=len(values) > 0 and not (values % 1).any())


def column_axis(
    ax: Axes,
    side: Literal["x", "y"],
    name: str,
    frames: Sequence[pd.DataFrame | None],
    labels: Labels,
    log: bool = False,
) -> Callable[[pd.DataFrame], Array]:
    """Set up an axis for a column: numeric if the column is, or else with its levels in order.

    Args:
        ax: The axes.
        side: Which of its two.
        name: The column.
        frames: Everything that is drawn along it. A frame may be None.
        labels: Words for the column and its levels.
        log: As for `number_axis`.

    Returns:
        A function that gives the place of each row of a frame.
    """
    from experiments.reports.figures.ticks import name_ticks

    filled = [frame for frame in frames if frame is not None and len(frame)]
    columns = [frame[name] for frame in filled]
    if are_numbers(columns):
        values = np.concatenate([[], *(numbers(frame, name) for frame in filled)])
        number_axis(ax, side, words(name, labels), values, log)
        return lambda frame: numbers(frame, name)
    present = {level for column in columns for level in column.dropna().unique()}
    levels = [level for level in levels_of(columns) if level in present]
    places = {level: place for place, level in enumerate(levels)}
    axis = ax.xaxis if side == "x" else ax.yaxis
    axis.set_label_text(words(name, labels), **PLAIN_TEXT)
    name_ticks(axis, [words(level, labels) for level in levels])
    ax.set(**{f"{side}lim": (-0.5, max(1, len(levels)) - 0.5)})
    return lambda frame: np.array([places.get(level, np.nan) for level in frame[name]], float)


def legend_entries(ax: Axes) -> dict[str, tuple[Artist, ...]]:
    """Give the artists under each label, so that a level's points and line share one entry."""
    entries: dict[str, tuple[Artist, ...]] = {}
    for artist, label in zip(*ax.get_legend_handles_labels(), strict=True):
        entries[label] = (*entries.get(label, ()), artist)
    return entries


def add_legend(ax: Axes, title: str = "") -> None:
    """Add a legend, if anything has a label."""
    if entries := legend_entries(ax):
        columns = 1 + len(entries) // 9
        keep_plain(ax.legend(entries.values(), entries, title=title, ncols=columns))


def keep_plain(legend: Legend) -> None:
    """Keep a legend's words from being read as mathematics."""
    for text in (legend.get_title(), *legend.get_texts()):
        text.update(PLAIN_TEXT)
