"""The one conversion between degrees and pixels, exact for a flat screen.

Both start at the screen's centre, with y upward. A point's x in degrees is the angle between the
line of sight to it and the vertical plane through the eye and the centre; y is the same for the
horizontal plane. On either axis, that is atan(offset / distance).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Screen:
    size_px: tuple[int, int]  # of the framebuffer, which a scaled desktop does not change
    size_cm: tuple[float, float]
    distance_cm: float

    @property
    def distance_px(self) -> Array:
        """The viewing distance, in pixel widths and in pixel heights."""
        return np.asarray(self.distance_cm * np.divide(self.size_px, self.size_cm))

    def to_pixels(self, degrees: ArrayLike) -> Array:
        """(..., 2) -> (..., 2)."""
        sines = np.sin(np.radians(np.clip(degrees, -90, 90)))
        ahead = np.sqrt(np.maximum(1 - (sines**2).sum(axis=-1, keepdims=True), 1e-12))
        return np.asarray(self.distance_px * sines / ahead)

    def to_degrees(self, pixels: ArrayLike) -> Array:
        tangents = np.asarray(pixels) / self.distance_px
        length = np.sqrt(1 + (tangents**2).sum(axis=-1, keepdims=True))
        return np.asarray(np.degrees(np.arcsin(tangents / length)))

    def pixels_per_degree(self, degrees: ArrayLike = (0.0, 0.0)) -> Array:
        """Along x and along y, at each place."""
        places, step = np.asarray(degrees), 1e-3
        moves = [
            self.to_pixels(places + step * axis) - self.to_pixels(places) for axis in np.eye(2)
        ]
        return np.stack([moves[0][..., 0] / step, moves[1][..., 1] / step], axis=-1)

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
