"""One frame, as plain data. Luminances are in cd/m²."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from stimuli.geometry import Array, Screen


@dataclass(frozen=True)
class Gabor:
    """background × (1 + contrast × envelope × cos 2π(frequency × u − phase)), within a square.

    u runs along the orientation, so a rising phase moves an orientation of 0 to the right.
    """

    x_deg: float
    size_deg: float  # six SDs of the envelope
    frequency_c_deg: float
    contrast: float
    orientation_deg: float
    phase: float  # in cycles

    @property
    def corners_deg(self) -> Array:
        square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        return np.asarray([self.x_deg, 0] + square * self.size_deg / 2)

    def box_px(self, screen: Screen) -> Array:
        """Two opposite corners of a box around it. On a flat screen its edges bow."""
        return _box_px(self.x_deg, self.size_deg, screen)

    @property
    def wave(self) -> Array:
        """Cycles a degree along x and y."""
        angle = np.radians(self.orientation_deg)
        return np.multiply(self.frequency_c_deg, [np.cos(angle), np.sin(angle)])


@lru_cache(16)  # every frame of a trial asks for the same two
def _box_px(x_deg: float, size_deg: float, screen: Screen) -> Array:
    outline = np.array([[x, y] for x in (-0.5, 0.5) for y in (-0.5, 0, 0.5)])
    pixels = screen.to_pixels([x_deg, 0] + size_deg * outline)
    return np.array([pixels.min(axis=0) - 1, pixels.max(axis=0) + 1])


@dataclass(frozen=True, eq=False)
class Dots:
    """Discs whose edge fades over one pixel, which lets them sit between pixels."""

    centres_px: Array  # (dots, 2)
    radii_px: Array  # (dots, 2)
    luminance: float

    @classmethod
    def at(cls, screen: Screen, degrees: ArrayLike, diameter: float, luminance: float) -> "Dots":
        places = np.reshape(degrees, (-1, 2))
        radii = screen.pixels_per_degree(places) * diameter / 2
        return cls(screen.to_pixels(places), radii, luminance)


@dataclass(frozen=True, eq=False)
class Mask:
    """Letters or outlines."""

    coverage: Array  # uint8, top row first
    centre_px: tuple[float, float]
    luminance: float

    def corner(self, screen: Screen) -> Array:
        """The pixel of its lower left corner, counted from the screen's."""
        spare = np.subtract(screen.size_px, self.coverage.shape[::-1])
        return np.asarray(np.rint(self.centre_px + spare / 2), int)


Item = Gabor | Dots | Mask


@dataclass(frozen=True)
class Scene:
    background: float
    items: tuple[Item, ...] = ()

    def plus(self, *items: Item) -> "Scene":
        return Scene(self.background, self.items + items)
