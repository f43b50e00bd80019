"""The one conversion between degrees and pixels, exact for a flat screen.

Both start at the screen's centre, with y upward. A point's x in degrees is the angle between the
line of sight to it and the vertical plane through the eye and the centre; y is the same for the
horizontal plane. On either axis, that is atan(offset / distance).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


class Box(NamedTuple):
    """An upright rectangle, in degrees."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float | None = None) -> "Box":
        """Make one from its centre and size. With no height it is square."""
        height = width if height is None else height
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    def contains(self, x: ArrayLike, y: ArrayLike) -> Array:
        """Say, element by element, whether places lie in it."""
        x, y = np.asarray(x), np.asarray(y)
        return np.asarray(
            (self.left <= x) & (x <= self.right) & (self.bottom <= y) & (y <= self.top)
        )

    def overlap(self, other: "Box") -> "Box | None":
        """Give the part that it shares with another."""
        low, high = map(max, self[:2], other[:2]), map(min, self[2:], other[2:])
        shared = Box(*low, *high)
        return shared if shared.left < shared.right and shared.bottom < shared.top else None


@dataclass(frozen=True)
class Screen:
    """A flat screen, seen head-on from its centre."""

    size_px: tuple[int, int]  # of the framebuffer, which a scaled desktop does not change
    size_cm: tuple[float, float]
    distance_cm: float

    @property
    def distance_px(self) -> Array:
        """The viewing distance, in pixel widths and in pixel heights."""
        return np.asarray(self.distance_cm * np.divide(self.size_px, self.size_cm))

    def to_pixels(self, degrees: ArrayLike) -> Array:
        """Convert places of shape (..., 2) from degrees to pixels."""
        sines = np.sin(np.radians(np.clip(degrees, -90, 90)))
        ahead = np.sqrt(np.maximum(1 - sines**2 - sines[..., ::-1] ** 2, 1e-12))
        return np.asarray(self.distance_px * sines / ahead)

    def to_degrees(self, pixels: ArrayLike) -> Array:
        """Convert places of shape (..., 2) from pixels to degrees."""
        tangents = np.asarray(pixels) / self.distance_px
        length = np.sqrt(1 + (tangents**2).sum(axis=-1, keepdims=True))
        return np.asarray(np.degrees(np.arcsin(tangents / length)))

    def pixels_per_degree(self, degrees: ArrayLike = (0.0, 0.0)) -> Array:
        """Give the scale along x and along y at places of shape (..., 2), in that shape."""
        squares = np.sin(np.radians(degrees)) ** 2
        ahead = np.maximum(1 - squares - squares[..., ::-1], 1e-12)
        slopes = np.sqrt((1 - squares) / ahead) * (1 - squares[..., ::-1]) / ahead
        return np.asarray(np.radians(self.distance_px) * slopes)

    def pixel_box(self, box: Box) -> tuple[Array, Array]:
        """Give the lower left and upper right corners around a box, in pixels from the screen's."""
        # On a flat screen the edges bow, and are nearest the centre where they cross an axis.
        xs = (box.left, box.right, np.clip(0, box.left, box.right))
        ys = (box.bottom, box.top, np.clip(0, box.bottom, box.top))
        outline = self.to_pixels([[x, y] for x in xs for y in ys]) + np.divide(self.size_px, 2)
        low, high = outline.min(axis=0) - 1, outline.max(axis=0) + 2
        return np.clip(low, 0, self.size_px).astype(int), np.clip(high, 0, self.size_px).astype(int)

    def pixel_centres(self, low: Array, high: Array) -> Array:
        """Give the pixels between two such corners: (rows from the bottom, columns, 2)."""
        grid = np.stack(np.meshgrid(*map(np.arange, low, high)), axis=-1)
        return np.asarray(grid + 0.5 - np.divide(self.size_px, 2))

    def from_window(self, point: ArrayLike, window_size: ArrayLike) -> Array:
        """Degrees of a pointer position, given from the lower left in the desktop's own units."""
        return self.to_degrees((np.add(point, 0.5) / np.asarray(window_size) - 0.5) * self.size_px)

    def fit_problem(self, what: str, extremes_deg: ArrayLike) -> str | None:
        """Says so if any of the points is off the screen, and at what distance all would fit."""
        overshoot = float((2 * np.abs(self.to_pixels(extremes_deg)) / self.size_px).max())
        if overshoot <= 1:
            return None
        return (
            f"{what} would reach {np.abs(extremes_deg).max():.1f}° from the centre, off the screen "
            f"at {self.distance_cm:g} cm; seat the subject at "
            f"{np.floor(10 * self.distance_cm / overshoot) / 10:g} cm or nearer, and put that "
            "distance in the monitor file"
        )
