"""Figures as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import scipy  # loads scipy.stats, which is slow, on first use
from numpy.typing import ArrayLike

from engine.arrays import Array

Style = Literal["line", "dashed", "faint", "joined", "points", "specks", "bubbles"]


@dataclass(frozen=True)
class Series:
    x: ArrayLike
    y: ArrayLike
    label: str = ""
    style: Style = "line"
    colour: int | None = None  # a place in the palette; None is black
    interval: tuple[ArrayLike, ArrayLike] | None = None
    weights: ArrayLike | None = None  # the areas of bubbles


@dataclass(frozen=True)
class Surface:
    x: ArrayLike
    y: ArrayLike
    values: ArrayLike  # (y, x), or one for each scattered point
    label: str
    limits: tuple[float, float]


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series] = field(default_factory=list)
    y_limits: tuple[float, float] | None = None
    whole_x: bool = False
    log_x: bool = False
    surface: Surface | None = None


PROBABILITY = (-0.03, 1.03)


def mean_and_sem(values: Array) -> tuple[Array, tuple[Array, Array] | None]:
    """Over the first axis."""
    mean = values.mean(axis=0)
    if len(values) < 2:
        return mean, None
    error = scipy.stats.sem(values)
    return mean, (mean - error, mean + error)
