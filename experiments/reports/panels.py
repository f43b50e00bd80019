"""Figures as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import scipy  # loads scipy.stats, which is slow, on first use
from numpy.typing import ArrayLike

from engine.arrays import Array

Style = Literal[
    "line",
    "dashed",
    "faint",
    "faint points",
    "joined",
    "points",
    "scatter",
    "bubbles",
    "at least",
    "at most",
]


@dataclass(frozen=True)
class Series:
    """One line or set of points.

    Attributes:
        x: (points,).
        y: (points,).
        label: For the legend; an empty one stays out of it.
        style: How it is drawn.
        colour: A place in the palette; None is black.
        interval: The low and high ends of each y, drawn as bars on points and as a band on a line.
        weights: The areas of bubbles, on any scale.
        reach: The least and greatest y to which intervals are drawn; a cut end gets an arrowhead.
    """

    x: ArrayLike
    y: ArrayLike
    label: str = ""
    style: Style = "line"
    colour: int | None = None
    interval: tuple[ArrayLike, ArrayLike] | None = None
    weights: ArrayLike | None = None
    reach: tuple[float, float] = (-np.inf, np.inf)


@dataclass(frozen=True)
class Surface:
    """Values over a plane, shown by colour.

    Attributes:
        x: The grid's columns, or each scattered point's place.
        y: Likewise, its rows.
        values: (y, x), or one for each scattered point.
        label: Of the colour bar.
        limits: The values at its ends.
    """

    x: ArrayLike
    y: ArrayLike
    values: ArrayLike
    label: str
    limits: tuple[float, float]


@dataclass(frozen=True)
class Panel:
    """One pair of axes.

    Attributes:
        title: Above them.
        x_label: With its unit.
        y_label: With its unit.
        series: Drawn in order.
        y_limits: None fits them to the data.
        whole_x: Whether x has ticks at whole numbers only.
        log_x: Whether x is logarithmic.
        surface: Drawn under the series.
        log_y: Whether y is logarithmic.
        x_names: If given, they stand at x = 0, 1, … in place of numbers.
    """

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series] = field(default_factory=list)
    y_limits: tuple[float, float] | None = None
    whole_x: bool = False
    log_x: bool = False
    surface: Surface | None = None
    log_y: bool = False
    x_names: Sequence[str] = ()


PROBABILITY = (-0.03, 1.03)


def as_one_line(x: ArrayLike, rows: Array) -> tuple[Array, Array]:
    """Join lines of shape (lines, points) with gaps between, which draws far faster than each."""
    gap = np.full((len(rows), 1), np.nan)
    return np.hstack([np.broadcast_to(x, rows.shape), gap]).ravel(), np.hstack([rows, gap]).ravel()


def mean_and_sem(values: Array) -> tuple[Array, tuple[Array, Array] | None]:
    """Give the mean over the first axis, and mean ∓ SEM if there are two or more rows."""
    mean = values.mean(axis=0)
    if len(values) < 2:
        return mean, None
    error = scipy.stats.sem(values)
    return mean, (mean - error, mean + error)
