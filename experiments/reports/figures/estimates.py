"""Estimates with their intervals, by condition or by subject."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.arrays import Array
from experiments.reports.figures.axes import (
    add_legend,
    axes_or_new,
    column_axis,
    number_axis,
    numbers,
)
from experiments.reports.figures.levels import NO_LABELS, Hue, Labels, Look
from experiments.reports.figures.lines import draw_line

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_HEIGHTS = ("estimate", "low", "high")


def plot_estimates(
    frame: pd.DataFrame,
    x: str,
    hue: str | None = None,
    *,
    subjects: pd.DataFrame | None = None,
    lines: pd.DataFrame | None = None,
    log_x: bool = False,
    log_y: bool = False,
    y_label: str = "",
    labels: Labels = NO_LABELS,
    ax: Axes | None = None,
) -> Axes:
    """Draw estimates as points with interval bars, and any predictions as lines.

    A censored estimate is an open triangle that points to where the value may lie. A bar that is
    endless, or so long that it would flatten the rest, is cut short with an arrowhead.

    Args:
        frame: Has the columns `x` and `hue`, `estimate`, `low`, `high`, and perhaps `censored`
            ("", "above", "below" or "both"). A row with no estimate is not drawn.
        x: The column along the x axis. Unless it is numeric, its levels are shown in order.
        hue: The column that sets colour and marker. Make it a Categorical to have panels agree.
        subjects: Like `frame`. Its estimates are small, faint points beside those of `frame`.
        lines: Predictions, with `x`, `hue`, `estimate`, and perhaps `low` and `high` for a band.
        log_x: Whether x is logarithmic. An axis stays linear if a point lies at 0 or below.
        log_y: Whether y is logarithmic.
        y_label: The words on the y axis.
        labels: Words for the columns and their levels.
        ax: Where to draw; by default, in a new figure.

    Returns:
        The axes.
    """
    from matplotlib import rcParams

    ax = axes_or_new(ax)
    frames = [each for each in (frame, subjects, lines) if each is not None]
    place = column_axis(ax, "x", x, frames, labels, log_x)
    estimates = np.concatenate([numbers(each, "estimate") for each in frames])
    number_axis(ax, "y", y_label, estimates if log_y else None, log_y)
    limits = _limits(ax, estimates, [frame] if lines is None else [frame, lines])
    levels = Hue(hue, frames, labels)
    if hue == x:  # the axis names the levels already
        levels.looks = {level: replace(look, label="") for level, look in levels.looks.items()}
    means = list(levels.split(frame))
    singles = list(levels.split(subjects))
    dodge = _Dodge(ax, [(look, place(rows)) for look, rows in means + singles])
    size = rcParams["lines.markersize"]
    for look, rows in levels.split(lines):
        draw_line(ax, place(rows), [numbers(rows, name).clip(*limits) for name in _HEIGHTS], look)
    for look, rows in singles:
        # Subjects fan out a little, in the order of their rows, so that equal values show.
        beside = 0.22 + 0.25 * (0.618 * np.arange(len(rows)) % 1)
        faint = {"markersize": 0.65 * size, "alpha": 0.4}
        _points(ax, dodge(place(rows), look, beside), rows, limits, replace(look, label=""), faint)
    for look, rows in means:
        places = dodge(place(rows), look)
        _bars(ax, places, rows, limits, look)
        _points(ax, places, rows, limits, look, {"markersize": size, "zorder": 3})
    add_legend(ax, levels.title)
    return ax


class _Dodge:
    """Sets the levels side by side, if they would otherwise meet at some x."""

    def __init__(self, ax: Axes, places: Sequence[tuple[Look, Array]]):
        self._scale = ax.xaxis.get_transform()
        self._looks: list[Look] = []
        for look, _ in places:
            if look not in self._looks:
                self._looks.append(look)
        pairs = {(self._looks.index(look), x) for look, xs in places for x in xs[np.isfinite(xs)]}
        distinct = self._scale.transform(np.unique([x for _, x in pairs]))
        self._meet = len(pairs) > len(distinct)
        gap = np.diff(distinct).min() if len(distinct) > 1 else 1.0
        widest = 0.3  # of the gap between two names
        if ax.get_autoscalex_on():  # on a numeric axis, a point must stay close to its true x
            widest = 0.03 * np.ptp(distinct) if len(distinct) > 1 else 0.03
            if len(distinct) == 1:
                around = self._scale.inverted().transform(distinct[0] + np.array([-0.5, 0.5]))
                ax.update_datalim([(x, 1) for x in around], updatey=False)
        self._step = min(widest, 0.75 * gap / (len(self._looks) if self._meet else 1))

    def __call__(self, x: Array, look: Look, beside: Array | float = 0.0) -> Array:
        steps = self._looks.index(look) - (len(self._looks) - 1) / 2 if self._meet else 0
        moved = self._scale.transform(x) + self._step * (steps + beside)
        return np.asarray(self._scale.inverted().transform(moved))


def _limits(ax: Axes, estimates: Array, frames: Sequence[pd.DataFrame]) -> tuple[float, float]:
    """The heights at which bars are cut: a little beyond all that is of an ordinary length."""
    scale = ax.yaxis.get_transform()
    heights = np.hstack([[numbers(frame, name) for name in _HEIGHTS] for frame in frames])
    if ax.get_yscale() == "log":
        heights[heights <= 0] = np.nan
    heights[np.isinf(heights)] = np.nan
    centres, *ends = (scale.transform(row) for row in heights)
    points = scale.transform(estimates[np.isfinite(estimates)])
    if not len(points):
        return 0, 1
    arms = np.abs(ends - centres)
    arms = arms[arms > 0]
    usual_arm = np.quantile(arms, 0.5, method="lower") if len(arms) else 0
    reach = 2 * np.ptp(points) + 6 * usual_arm
    every = np.concatenate([points, *ends])
    kept = every[(every >= points.min() - reach) & (every <= points.max() + reach)]
    margin = 0.15 * (np.ptp(kept) or abs(kept[0]) or 1)
    low, high = scale.inverted().transform(np.array([kept.min() - margin, kept.max() + margin]))
    return low, high


def _bars(ax: Axes, x: Array, rows: pd.DataFrame, limits: tuple[float, float], look: Look) -> None:
    from matplotlib import markers, rcParams

    estimate, low, high = (numbers(rows, name) for name in _HEIGHTS)
    drawn = ~np.isnan([x, estimate, low, high]).any(axis=0)
    if not drawn.any():
        return
    width = 0.65 * rcParams["lines.linewidth"]
    ends = (low[drawn].clip(*limits), high[drawn].clip(*limits))
    ax.vlines(x[drawn], *ends, color=look.colour, linewidth=width)
    heads = {markers.CARETDOWN: (low < limits[0], 0), markers.CARETUP: (high > limits[1], 1)}
    for head, (cut, end) in heads.items():
        if len(at := x[cut & drawn]):
            style = {"color": look.colour, "linestyle": "", "marker": head, "markeredgewidth": 0}
            ax.plot(at, np.full(len(at), limits[end]), **style)


def _points(
    ax: Axes,
    x: Array,
    rows: pd.DataFrame,
    limits: tuple[float, float],
    look: Look,
    style: dict[str, Any],
) -> None:
    y = numbers(rows, "estimate").clip(*limits)
    drawn = ~np.isnan(x + y)
    sides = np.full(len(rows), "")
    if "censored" in rows:
        sides = rows["censored"].astype(object).to_numpy(na_value="")
    above = drawn & np.isin(sides, ["above", "both"])
    below = drawn & np.isin(sides, ["below", "both"])
    exact = drawn & ~above & ~below
    style = {"color": look.colour, "linestyle": "", **style}
    ax.plot(x[exact], y[exact], marker=look.marker, mew=0, label=look.label or None, **style)
    style |= {"markersize": 1.3 * style["markersize"], "fillstyle": "none", "mew": 0.7}
    for marker, censored in (("^", above), ("v", below)):
        if censored.any():
            ax.plot(x[censored], y[censored], marker=marker, **style)
