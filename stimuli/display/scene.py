"""One frame, as plain data. Luminances are in cd/m².

A pixel's luminance is the background's plus what each item adds, unless an item is opaque: then it
covers those before it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from stimuli.geometry import Array, Box, Screen

Shape = Literal["gaussian", "circle", "square"]


@dataclass(frozen=True)
class Aperture:
    """The window through which a grating is seen."""

    x_deg: float
    y_deg: float
    size_deg: float  # a Gaussian's SD is a sixth of this, and it is cut off at that square
    shape: Shape = "gaussian"
    edge_deg: float = 0.0  # of a circle or square: the raised cosine inside its rim

    @property
    def box(self) -> Box:
        """The square that holds it."""
        return Box.around(self.x_deg, self.y_deg, self.size_deg)

    def at(self, degrees: Array) -> Array:
        """Give its transmission, from 0 to 1, at places of shape (..., 2)."""
        offset = degrees - [self.x_deg, self.y_deg]
        radius = np.hypot(offset[..., 0], offset[..., 1])
        inside = self.size_deg / 2 - (
            radius if self.shape == "circle" else abs(offset).max(axis=-1)
        )
        if self.shape == "gaussian":
            return np.asarray(np.exp(-18 * (radius / self.size_deg) ** 2) * (inside >= 0))
        rise = np.clip(inside / max(self.edge_deg, 1e-9), 0, 1)
        return np.asarray(0.5 - 0.5 * np.cos(np.pi * rise))


@lru_cache(64)  # every frame of a trial asks for the same few
def pixel_box(aperture: Aperture, screen: Screen) -> tuple[Array, Array]:
    """Give `Screen.pixel_box` of an aperture."""
    return screen.pixel_box(aperture.box)


@dataclass(frozen=True)
class Wave:
    """Adds background × contrast × aperture × cos 2π(frequency × u − phase).

    u runs from the aperture's centre along the orientation, so a rising phase moves an orientation
    of 0 to the right, and one of 90 upward.
    """

    aperture: Aperture
    frequency_c_deg: float
    orientation_deg: float
    contrast: float
    phase: float  # in cycles

    @property
    def cycles_a_degree(self) -> tuple[float, float]:
        """Along x and y."""
        angle = math.radians(self.orientation_deg)
        return self.frequency_c_deg * math.cos(angle), self.frequency_c_deg * math.sin(angle)


@dataclass(frozen=True, eq=False)
class Dots:
    """Discs whose edge fades over one pixel, which lets them sit between pixels.

    Where they overlap each other, they do not add.
    """

    centres_px: Array  # (dots, 2)
    radii_px: Array  # (dots, 2)
    luminance: float
    opaque: bool = False

    @classmethod
    def at(
        cls,
        screen: Screen,
        degrees: ArrayLike,
        diameter_deg: float,
        luminance: float,
        opaque: bool = False,
    ) -> "Dots":
        """Place dots at `degrees`, of shape (..., 2)."""
        places = np.reshape(degrees, (-1, 2))
        radii = screen.pixels_per_degree(places.astype(np.float32)) * (diameter_deg / 2)
        return cls(screen.to_pixels(places), radii, luminance, opaque)

    @cached_property
    def ellipses(self) -> Array:
        """Each dot's centre and radii in pixels, as float32 of shape (dots, 4)."""
        return np.hstack([self.centres_px, self.radii_px], dtype=np.float32)

    @cached_property
    def bounds_px(self) -> tuple[float, float, float, float]:
        """The left, bottom, right and top of all that they touch, from the screen's centre."""
        x, y = self.centres_px.T
        margin = self.radii_px.max() + 2
        return x.min() - margin, y.min() - margin, x.max() + margin, y.max() + margin


@dataclass(frozen=True, eq=False)
class Bitmap:
    """Adds (luminance − background) × coverage, pixel by pixel.

    The array must not change once it has been shown, since the graphics card keeps a copy.
    """

    coverage: Array  # (rows from the bottom, columns); it may be negative, unless opaque
    corner_px: tuple[int, int]  # its lower left, counted from the screen's
    luminance: float
    opaque: bool = False

    @classmethod
    def centred(
        cls, screen: Screen, coverage: Array, centre_px: ArrayLike, luminance: float, opaque: bool
    ) -> "Bitmap":
        """Place it, to the nearest pixel, with `centre_px` counted from the screen's centre."""
        x, y = np.rint(centre_px + np.subtract(screen.size_px, coverage.shape[::-1]) / 2)
        return cls(coverage, (int(x), int(y)), luminance, opaque)

    @classmethod
    def of(
        cls,
        screen: Screen,
        box: Box,
        coverage: Callable[[Array, Array], Array],
        luminance: float,
        opaque: bool = False,
    ) -> "Bitmap":
        """Work `coverage(x_deg, y_deg)` out at every pixel in and around a box."""
        low, high = screen.pixel_box(box)
        degrees = screen.to_degrees(screen.pixel_centres(low, high))
        values = np.asarray(coverage(degrees[..., 0], degrees[..., 1]), np.float32)
        return cls(values, (int(low[0]), int(low[1])), luminance, opaque)


@dataclass(frozen=True, eq=False)
class Drawing:
    """Whatever PsychoPy draws. Its colour 0 adds nothing, and ±1 adds ± the background."""

    draw: Callable[[], object]


Item = Wave | Dots | Bitmap | Drawing


@dataclass(frozen=True)
class Scene:
    """Everything on the screen during one refresh."""

    background: float
    items: tuple[Item, ...] = ()

    def plus(self, *items: Item) -> "Scene":
        """Give a scene with these items after its own."""
        return Scene(self.background, self.items + items)
