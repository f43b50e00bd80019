"""Discs, rings, lines and text, each of one luminance and colour."""

from abc import abstractmethod
from dataclasses import replace
from functools import lru_cache

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import Self, override

from stimuli.display.scene import Bitmap
from stimuli.display.text import TextStyle
from stimuli.geometry import Array, Box, Screen
from stimuli.library.stimulus import Canvas, Figure, Frames, Needs, Size


class Shape(Figure):
    """The base class of a figure with an outline, which fades over one pixel."""

    @abstractmethod
    def _depth(self, x: Array, y: Array) -> Array:
        """Return how far inside the outline points are, given in degrees from its centre."""

    @abstractmethod
    def _extent(self) -> tuple[float, float, float]:
        """Return its width, its height and the width of its thinnest part, in degrees."""

    def _is_filled(self) -> bool:
        """Return whether it is an area, whose sum with others would show any clipping."""
        return False

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        # Shapes that differ only in their light share one array, which is slow to make.
        outline = self.model_copy(update={"luminance_cd_m2": 0, "colour": None})._bitmap(
            canvas.screen
        )
        light = canvas.light(self.luminance_cd_m2, self.colour)
        return [[replace(outline, luminance=light, opaque=self.covers)]]

    @override
    def needs(self, canvas: Canvas) -> Needs:
        width, height, finest = self._extent()
        return Needs(
            Box.around(self.x_deg, self.y_deg, width, height),
            luminance=self.luminance_cd_m2,
            adds_up=self._is_filled(),
            finest_deg=finest,
            opaque=self.covers,
            colour=self.colour,
        )

    @override
    def envelope(self, degrees: Array) -> Array:
        return self._depth(degrees[..., 0] - self.x_deg, degrees[..., 1] - self.y_deg) > 0

    @lru_cache(32)  # noqa: B019 (equal shapes are meant to share one bitmap)
    def _bitmap(self, screen: Screen) -> Bitmap:
        scale = screen.pixels_per_degree([self.x_deg, self.y_deg]).mean()

        def coverage(x: Array, y: Array) -> Array:
            return np.asarray(0.5 + scale * self._depth(x - self.x_deg, y - self.y_deg)).clip(0, 1)

        box = Box.around(self.x_deg, self.y_deg, *self._extent()[:2])
        return Bitmap.of(screen, box, coverage, 0)


class Disc(Shape):
    """A filled circle."""

    size_deg: Size
    """The disc's diameter, in degrees."""

    @override
    def _depth(self, x: Array, y: Array) -> Array:
        return np.asarray(self.size_deg / 2 - np.hypot(x, y))

    @override
    def _extent(self) -> tuple[float, float, float]:
        return self.size_deg, self.size_deg, self.size_deg

    @override
    def _is_filled(self) -> bool:
        return True


class Ring(Shape):
    """The outline of a circle."""

    size_deg: Size
    """The ring's outer diameter, in degrees."""
    width_deg: Size = 0.1
    """The ring's thickness, in degrees."""

    @model_validator(mode="after")
    def _has_a_hole(self) -> Self:
        if self.width_deg >= self.size_deg / 2:
            raise ValueError("width_deg must be under half of size_deg")
        return self

    @override
    def _depth(self, x: Array, y: Array) -> Array:
        middle = (self.size_deg - self.width_deg) / 2
        return np.asarray(self.width_deg / 2 - abs(np.hypot(x, y) - middle))

    @override
    def _extent(self) -> tuple[float, float, float]:
        return self.size_deg, self.size_deg, self.width_deg


class Line(Shape):
    """A bar with square ends."""

    length_deg: Size
    """The line's length from end to end, in degrees."""
    width_deg: Size = 0.1
    """The line's thickness, in degrees."""
    orientation_deg: float = 0
    """The line's angle, in degrees anticlockwise from horizontal."""

    @override
    def _depth(self, x: Array, y: Array) -> Array:
        turned = (x + 1j * y) * np.exp(-1j * np.radians(self.orientation_deg))
        along = abs(turned.real)
        across = abs(turned.imag)
        return np.asarray(np.minimum(self.length_deg / 2 - along, self.width_deg / 2 - across))

    @override
    def _extent(self) -> tuple[float, float, float]:
        width, height = rotated_extent(self.length_deg, self.width_deg, self.orientation_deg)
        return width, height, min(self.length_deg, self.width_deg)


class Text(Figure):
    """Centred lines of text."""

    text: str = Field(min_length=1, max_length=5000)
    """The words to show. A name in braces, such as `{word}`, is replaced by its value."""
    height_deg: float = Field(default=0.7, gt=0, le=40)
    """The font's size in degrees, to the nearest pixel. Capitals are about 0.73 times as high."""

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        return [[self._bitmap(canvas)]]

    @override
    def needs(self, canvas: Canvas) -> Needs:
        bitmap = self._bitmap(canvas)
        size_deg = bitmap.coverage.shape[::-1] / canvas.screen.pixels_per_degree([self.x_deg, 0])
        return Needs(
            Box.around(self.x_deg, self.y_deg, *size_deg),
            luminance=self.luminance_cd_m2,
            adds_up=False,
            finest_deg=self.height_deg / 4,  # letters are never set under 8 pixels
            opaque=self.covers,
            colour=self.colour,
        )

    def _bitmap(self, canvas: Canvas) -> Bitmap:
        luminance = canvas.light(self.luminance_cd_m2, self.colour)
        style = TextStyle(canvas.screen, self.height_deg, luminance, canvas.font)
        return style.stimulus(self.text, self.x_deg, self.y_deg, self.covers)


def rotated_extent(width: float, height: float, angle_deg: float) -> tuple[float, float]:
    """Return the width and height that a rectangle takes up once it is rotated."""
    cos = abs(np.cos(np.radians(angle_deg)))
    sin = abs(np.sin(np.radians(angle_deg)))
    return float(width * cos + height * sin), float(width * sin + height * cos)
