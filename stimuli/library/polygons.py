"""Rectangles, regular polygons and arrows, filled or in outline."""

from abc import abstractmethod

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import Self, override

from stimuli.geometry import Array
from stimuli.library.shapes import Shape
from stimuli.library.stimulus import Size


class _Polygonal(Shape):
    orientation_deg: float = 0
    """Turns the figure anticlockwise by this many degrees."""
    outline_deg: Size | None = None
    """Draws only an outline of this thickness, in degrees, inside the figure's edge. By default the
    figure is filled."""

    @abstractmethod
    def _corners(self) -> Array:
        """Return its corners in order, before it is turned, as x + iy from its centre."""

    @abstractmethod
    def _thickness(self) -> float:
        """Return the width of its thinnest part when it is filled, in degrees."""

    @model_validator(mode="after")
    def _has_a_hole(self) -> Self:
        if self.outline_deg and self.outline_deg >= self._thickness() / 2:
            raise ValueError(
                f"outline_deg must be under {self._thickness() / 2:.3g}, or it fills the figure"
            )
        return self

    @override
    def _depth(self, x: Array, y: Array) -> Array:
        points = x + 1j * y
        corners = self._turned_corners()
        distance = np.full(points.shape, np.inf)
        inside = np.zeros(points.shape, bool)
        for start, end in zip(corners, np.roll(corners, -1), strict=True):
            along = (points - start) / (end - start)  # the side runs from 0 to 1
            distance = np.minimum(distance, abs(along - along.real.clip(0, 1)) * abs(end - start))
            # A point is inside if a ray from it to the right crosses an odd number of sides.
            is_level = (start.imag > y) != (end.imag > y)
            inside ^= is_level & ((along.imag > 0) == (end.imag > start.imag))
        depth = np.where(inside, distance, -distance)
        return np.minimum(depth, self.outline_deg - depth) if self.outline_deg else depth

    @override
    def _extent(self) -> tuple[float, float, float]:
        corners = self._turned_corners()
        width = 2 * float(abs(corners.real).max())
        height = 2 * float(abs(corners.imag).max())
        return width, height, self.outline_deg or self._thickness()

    @override
    def _is_filled(self) -> bool:
        return not self.outline_deg

    def _turned_corners(self) -> Array:
        return np.asarray(self._corners() * np.exp(1j * np.radians(self.orientation_deg)))


class Rectangle(_Polygonal):
    """A rectangle, or with an outline, a frame."""

    width_deg: Size
    """The rectangle's outer width before it is turned, in degrees."""
    height_deg: Size | None = None
    """The rectangle's outer height, in degrees. By default it is a square."""

    @override
    def _corners(self) -> Array:
        corner = complex(self.width_deg, self.height_deg or self.width_deg) / 2
        return np.array([corner, -corner.conjugate(), -corner, corner.conjugate()])

    @override
    def _thickness(self) -> float:
        return min(self.width_deg, self.height_deg or self.width_deg)


class Polygon(_Polygonal):
    """A regular polygon. Before it is turned, it has a corner at the top."""

    sides: int = Field(ge=3, le=24)
    """The number of sides: 3 makes a triangle, and 4 a diamond."""
    size_deg: Size
    """The diameter of the circle through the polygon's corners, in degrees."""

    @override
    def _corners(self) -> Array:
        turns = np.arange(self.sides) / self.sides
        return np.asarray(0.5j * self.size_deg * np.exp(2j * np.pi * turns))

    @override
    def _thickness(self) -> float:
        return float(self.size_deg * np.cos(np.pi / self.sides))


class Arrow(_Polygonal):
    """A shaft with a triangular head. Before it is turned, it points rightward."""

    length_deg: Size
    """The arrow's length from tail to tip, in degrees. Its centre is halfway along."""
    width_deg: Size | None = None
    """The thickness of the shaft, in degrees. By default it is a third of the head's width."""
    head_deg: Size | None = None
    """The length and width of the head, in degrees. By default it is 0.4 times the arrow's
    length."""

    @model_validator(mode="after")
    def _has_a_head(self) -> Self:
        if not self._thickness() < self._head_deg < self.length_deg:
            raise ValueError(
                f"head_deg ({self._head_deg:g}) must be over width_deg and under length_deg"
            )
        return self

    @property
    def _head_deg(self) -> float:
        return self.head_deg or 0.4 * self.length_deg

    @override
    def _corners(self) -> Array:
        tip = self.length_deg / 2
        neck = tip - self._head_deg
        shaft = 0.5j * self._thickness()
        upper = np.array([neck + 0.5j * self._head_deg, neck + shaft, -tip + shaft])
        return np.array([tip, *upper, *upper[::-1].conjugate()])

    @override
    def _thickness(self) -> float:
        return self.width_deg or self._head_deg / 3
