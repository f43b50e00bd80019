"""What is declared of a surface: its dimensions, its guess rate and its threshold's level."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import Array
from engine.errors import DesignError, TrackKeyError
from engine.surface.axes import Axis
from engine.surface.basis import Basis

MAX_DIMENSIONS = 6  # in all, with the one that the threshold lies along
MAX_LABELS = 12
Points = Mapping[str, ArrayLike]  # each dimension's values, which broadcast together


@dataclass(frozen=True)
class SurfaceModel:
    """A threshold along one dimension, which varies smoothly over the others.

    Attributes:
        along: The dimension on which the threshold lies, such as contrast.
        over: The dimensions on which it depends. With none, there is a single threshold.
        guess: The probability of a success by chance.
        level: The probability of a success that defines the threshold.
        falling: Whether successes become rarer as `along` rises.
        rough: Whether to expect fine detail, as in what a smooth surface leaves unexplained.
        departures: The shapes by which several subjects may differ, each as large as its SD. They
            are weights of the basis's terms, in the unit coordinate: (shapes, terms).

    Raises:
        TrackKeyError: If one of these cannot be used. It is a `DesignError`.
    """

    along: Axis
    over: tuple[Axis, ...]
    guess: float
    level: float
    falling: bool = False
    rough: bool = False
    departures: Array | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.along.labels:
            raise TrackKeyError("along", f"{self.along.name} has texts; name one that has numbers")
        names = [axis.name for axis in (self.along, *self.over)]
        if len(set(names)) < len(names):
            raise TrackKeyError("over", f"name each once, and leave out {self.along.name}")
        if len(names) > MAX_DIMENSIONS:
            raise TrackKeyError(
                "over",
                f"a surface has at most {MAX_DIMENSIONS} dimensions in all, and this has "
                f"{len(names)}; list those on which the threshold depends, or fix some",
            )
        for axis in self.over:
            if len(axis.labels) > MAX_LABELS:
                raise TrackKeyError(
                    "over",
                    f"{axis.name} has {len(axis.labels)} texts, and a surface takes at most "
                    f"{MAX_LABELS}; use fewer, or list only the other dimensions here",
                )
        if not 0 <= self.guess < 1:
            raise TrackKeyError("guess", "give a probability from 0 to below 1, such as 0.5")
        if not self.guess < self.level < 1:
            raise TrackKeyError(
                "level", f"give a probability above the guess rate ({self.guess:g}) and below 1"
            )

    @cached_property
    def basis(self) -> Basis:
        """The terms of which the surface is a weighted sum."""
        return Basis(self.over, self.departures)

    def flattened(
        self, points: Points, with_along: bool = False
    ) -> tuple[dict[str, Array], tuple[int, ...]]:
        """Check some points, and give flat columns of numbers and the shape that they had.

        Args:
            points: The values of each dimension in `over`. Other names bear only on the shape.
            with_along: Whether `along` is needed too.

        Raises:
            DesignError: If a dimension is missing, or has an impossible value.
        """
        axes = (*self.over, self.along) if with_along else self.over
        if missing := [axis.name for axis in axes if axis.name not in points]:
            raise DesignError(f"the surface needs values of {', '.join(missing)}")
        try:
            shape = np.broadcast_shapes(*(np.shape(values) for values in points.values()))
        except ValueError:
            raise DesignError(f"the values of {', '.join(points)} differ in shape") from None
        columns = {
            axis.name: np.broadcast_to(axis.numbered(points[axis.name]), shape).ravel()
            for axis in axes
        }
        return columns, shape

    def terms_at(self, points: Points) -> tuple[Array, tuple[int, ...]]:
        """Give the terms at some points, of shape (terms, points), and the points' shape.

        Raises:
            DesignError: If a point is malformed, or lies outside the range of a dimension.
        """
        columns, shape = self.flattened(points)
        for axis in self.over:
            if axis.side(columns[axis.name]).any():
                raise DesignError(
                    f"the surface was measured for {axis.name} from {axis.low:g} to "
                    f"{axis.high:g}; ask for values in that range"
                )
        return self.basis.at(columns, math.prod(shape)), shape
