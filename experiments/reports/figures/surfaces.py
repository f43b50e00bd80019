"""Threshold surfaces: as curves with their bands, and as maps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from engine.arrays import Array
from experiments.reports.figures.axes import (
    PLAIN_TEXT,
    add_legend,
    axes_or_new,
    number_axis,
    numbers,
)
from experiments.reports.figures.levels import NO_LABELS, Hue, Labels, Look, words
from experiments.reports.figures.lines import draw_faint_lines, draw_reference

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_TRIANGLES = {"above": "^", "below": "v"}


def plot_surface(
    frame: pd.DataFrame,
    x: str,
    hue: str | None = None,
    *,
    subjects: pd.DataFrame | None = None,
    trials: pd.DataFrame | None = None,
    reference: float | None = None,
    limits: tuple[float, float] = (-np.inf, np.inf),
    log_x: bool = False,
    log_y: bool = False,
    y_label: str = "",
    labels: Labels = NO_LABELS,
    ax: Axes | None = None,
) -> Axes:
    """Draw thresholds along one dimension, as a line with its band for each level of `hue`.

    Args:
        frame: Has the columns `x` and `hue`, `estimate`, `low` and `high`. If it has them,
            `censored` gives triangles, a `trials_near` of 0 dots the line, and `model_estimate`
            gives a dashed line.
        x: The numeric column along the x axis.
        hue: The column that sets the colour.
        subjects: Like `frame`, with a `subject` column. Each subject gets a thin line.
        trials: Has `x` and `hue`, the `intensity` that was shown, and whether the responses there
            `reached` the threshold's level. Those that did are dots, and the rest are crosses.
        reference: The height of a dashed line, such as a ratio of 1.
        limits: The heights at which lines and bands are cut off.
        log_x: Whether x is logarithmic.
        log_y: Whether y is logarithmic.
        y_label: The words on the y axis.
        labels: Words for the columns and their levels.
        ax: Where to draw; by default, in a new figure.

    Returns:
        The axes.
    """
    ax = axes_or_new(ax)
    number_axis(ax, "x", words(x, labels), numbers(frame, x), log_x)
    number_axis(ax, "y", y_label, numbers(frame, "estimate") if log_y else None, log_y)
    levels = Hue(hue, [frame], labels)
    if reference is not None:
        draw_reference(ax, reference)
    for look, rows in levels.split(trials):
        for reached, marker in ((True, "o"), (False, "x")):
            own = rows[rows["reached"] == reached]
            style: dict[str, Any] = {"marker": marker, "ms": 2.5, "mew": 0.6 * (not reached)}
            ax.plot(own[x], own["intensity"], color=look.colour, ls="", alpha=0.5, **style)
    for look, rows in levels.split(subjects):
        heights = np.where(are_untried(rows), np.nan, numbers(rows, "estimate").clip(*limits))
        draw_faint_lines(ax, numbers(rows, x), heights, rows["subject"], look)
    for look, rows in levels.split(frame):
        _draw_curve(ax, rows.sort_values(x), x, look, limits)
    add_legend(ax, levels.title)
    return ax


def _draw_curve(
    ax: Axes, rows: pd.DataFrame, x: str, look: Look, limits: tuple[float, float]
) -> None:
    places = numbers(rows, x)
    y, low, high = (numbers(rows, name).clip(*limits) for name in ("estimate", "low", "high"))
    ax.fill_between(places, low, high, color=look.colour, alpha=0.2, linewidth=0)
    untried = are_untried(rows)
    if untried.any():
        ax.plot(places, y, color=look.colour, ls=":", marker="")
    solid = np.where(untried, np.nan, y)
    ax.plot(places, solid, color=look.colour, ls="-", marker="", label=look.label or None)
    if "model_estimate" in rows:
        heights = numbers(rows, "model_estimate").clip(*limits)
        ax.plot(places, heights, color=look.colour, ls="--", marker="", lw=0.8)
    _mark_censored(ax, rows, places, y, {"color": look.colour, "mfc": "none", "mew": 0.7})


def plot_surface_map(
    frame: pd.DataFrame,
    x: str,
    y: str,
    *,
    trials: pd.DataFrame | None = None,
    limits: tuple[float, float] | None = None,
    log_x: bool = False,
    log_y: bool = False,
    log_colour: bool = False,
    colour_bar: bool = True,
    labels: Labels = NO_LABELS,
    ax: Axes | None = None,
) -> Axes:
    """Draw thresholds over two dimensions, in the colours of the current colour map.

    Args:
        frame: Has one row for each place on a grid, with the columns `x`, `y` and `estimate`. If
            it has them, `censored` gives triangles, and a `trials_near` of 0 gives crosses.
        x: The numeric column along the x axis.
        y: The numeric column along the y axis.
        trials: Has `x`, `y` and a number of `trials`, which sets the area of a dot there.
        limits: The thresholds at the ends of the colour map; by default, the least and greatest.
        log_x: Whether x is logarithmic.
        log_y: Whether y is logarithmic.
        log_colour: Whether the colours go by ratios.
        colour_bar: Whether to add one. Panels with the same limits need only one between them.
        labels: Words for the columns, `estimate` among them.
        ax: Where to draw; by default, in a new figure.

    Returns:
        The axes.
    """
    from matplotlib.colors import LogNorm, Normalize

    from experiments.reports.figures.ticks import number_ticks

    ax = axes_or_new(ax)
    number_axis(ax, "x", words(x, labels), numbers(frame, x), log_x)
    number_axis(ax, "y", words(y, labels), numbers(frame, y), log_y)
    cells = frame.pivot(index=y, columns=x, values="estimate")
    edges = _edges(cells.columns.to_numpy(float), log_x), _edges(cells.index.to_numpy(float), log_y)
    norm = (LogNorm if log_colour else Normalize)(*limits or ())
    # Edges in each cell's own colour close the seams that SVG and PDF viewers leave.
    drawn = ax.pcolormesh(*edges, cells, norm=norm, ec="face", lw=0.3)
    if trials is not None and len(trials):
        counts = trials.groupby([x, y], as_index=False)["trials"].sum()
        areas = 16 * counts["trials"] / max(8, counts["trials"].max())
        ax.scatter(counts[x], counts[y], areas, "white", edgecolors="black", linewidths=0.25)
    on_any_colour: dict[str, Any] = {"mfc": "white", "mec": "black", "mew": 0.4, "ms": 5}
    untried = frame[are_untried(frame)]
    ax.plot(untried[x], untried[y], ls="", marker="X", **on_any_colour)
    _mark_censored(ax, frame, numbers(frame, x), numbers(frame, y), on_any_colour)
    if colour_bar:
        bar = ax.figure.colorbar(drawn, cax=ax.inset_axes((1.04, 0, 0.05, 1)))
        bar.set_label(words("estimate", labels), **PLAIN_TEXT)
        number_ticks(bar.ax.yaxis)
    return ax


def are_untried(rows: pd.DataFrame) -> Array:
    """Say which rows have no trials around them, or too few subjects for a band."""
    lacks = [rows["trials_near"] == 0] if "trials_near" in rows else []
    lacks += [rows["low"].isna()] if "low" in rows else []
    return np.asarray(np.any([np.zeros(len(rows), bool), *lacks], axis=0))


def _mark_censored(ax: Axes, rows: pd.DataFrame, x: Array, y: Array, style: dict[str, Any]) -> None:
    for side, marker in _TRIANGLES.items() if "censored" in rows else ():
        if (own := rows["censored"].isin([side, "both"]).to_numpy()).any():
            ax.plot(x[own], y[own], ls="", marker=marker, **style)


def _edges(centres: Array, log: bool) -> Array:
    """Give the borders of a map's cells, halfway between their centres on the axis's own scale."""
    if log and centres[0] > 0:
        return np.exp(_edges(np.log(centres), False))
    padded = np.pad(centres, 1, "reflect", reflect_type="odd")
    return np.asarray((padded[1:] + padded[:-1]) / 2)
