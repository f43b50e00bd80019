"""One frame, as plain data. Each luminance is a `Light`: cd/m², or three numbers for a colour.

A pixel's luminance is the background's plus what each item adds, unless an item is opaque: then it
covers those before it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from stimuli.display.colour_spaces import ColourSpaces
from stimuli.geometry import Array, Box, Screen
from stimuli.luminance import Light

Shape = Literal["gaussian", "circle", "square"]


@dataclass(frozen=True)
class Aperture:
    """The envelope through which a `Wave` is seen.

    Attributes:
        x_deg: How far its centre is to the right of the screen's.
        y_deg: How far its centre is above the screen's.
        size_deg: Its width. A Gaussian's SD is a sixth of this, and it is cut off at that square.
        shape: "gaussian", "circle" or "square".
        edge_deg: The width of the raised cosine inside the rim of a circle or a square.
    """

    x_deg: float
    y_deg: float
    size_deg: float
    shape: Shape = "gaussian"
    edge_deg: float = 0.0

    @property
    def box(self) -> Box:
        """The smallest square that holds it."""
        return Box.around(self.x_deg, self.y_deg, self.size_deg)

    def at(self, degrees: Array) -> Array:
        """Compute the share of a wave's contrast that it lets through.

        Args:
            degrees: Points counted from the screen's centre, of shape (..., 2).

        Returns:
            A number from 0 to 1 for each point, of shape (...).
        """
        offset = degrees - [self.x_deg, self.y_deg]
        radius = np.hypot(offset[..., 0], offset[..., 1])
        distance = radius if self.shape == "circle" else abs(offset).max(axis=-1)
        inside = self.size_deg / 2 - distance
        if self.shape == "gaussian":
            return np.asarray(np.exp(-18 * (radius / self.size_deg) ** 2) * (inside >= 0))
        rise = np.clip(inside / max(self.edge_deg, 1e-9), 0, 1)
        return np.asarray(0.5 - 0.5 * np.cos(np.pi * rise))


def pixel_box(aperture: Aperture, screen: Screen) -> tuple[Array, Array]:
    """Return the corners of the pixels around an aperture, as `Screen.pixel_box` does."""
    return screen.pixel_box(aperture.box)


@dataclass(frozen=True)
class Wave:
    """A sinusoidal grating on one frame. The graphics card computes it, so a new one is cheap.

    It adds background × contrast × aperture × cos 2π(frequency × u − phase) to the luminance, where
    u is the distance in degrees from the aperture's centre along the orientation.

    Attributes:
        aperture: Its place, size and envelope.
        frequency_c_deg: Its spatial frequency.
        orientation_deg: The way that a rising phase moves it, anticlockwise from rightward. At 0
            the stripes are vertical.
        contrast: Its peak Michelson contrast about the background. A negative one inverts it.
        phase: Its phase in cycles. At 0 a bright stripe is at the aperture's centre.
        swing: For a coloured grating, what takes the background's place in the product above.
            `Canvas.swing` gives it.
    """

    aperture: Aperture
    frequency_c_deg: float
    orientation_deg: float
    contrast: float
    phase: float
    swing: Light | None = None

    @property
    def is_grey(self) -> bool:
        """Whether it has no colour."""
        return not isinstance(self.swing, tuple)

    @property
    def cycles_a_degree(self) -> tuple[float, float]:
        """The spatial frequency along x and along y."""
        angle = math.radians(self.orientation_deg)
        return self.frequency_c_deg * math.cos(angle), self.frequency_c_deg * math.sin(angle)


@dataclass(frozen=True, eq=False)
class Dots:
    """Discs of one luminance on one frame. `Dots.at` makes them from positions in degrees.

    Each edge fades over one pixel, which lets a dot sit between pixels. Where dots overlap each
    other, they do not add.

    Attributes:
        centres_px: Each dot's x and y from the screen's centre, y upward, of shape (dots, 2).
        radii_px: Each dot's radius along x and along y, of shape (dots, 2).
        luminance: Their luminance on the bare background, in cd/m².
        opaque: Whether they cover the items before them, in place of adding to them.
    """

    centres_px: Array
    radii_px: Array
    luminance: Light
    opaque: bool = False

    @classmethod
    def at(
        cls,
        screen: Screen,
        degrees: ArrayLike,
        diameter_deg: float,
        luminance: Light,
        opaque: bool = False,
    ) -> "Dots":
        """Make dots that each span the same visual angle, wherever they are on the screen.

        Args:
            screen: The screen's geometry, such as `canvas.screen`.
            degrees: Each dot's x and y from the screen's centre, of shape (..., 2).
            diameter_deg: The diameter of every dot.
            luminance: Their luminance, in cd/m².
            opaque: Whether they cover the items before them.
        """
        places = np.reshape(degrees, (-1, 2))
        radii = screen.pixels_per_degree(places.astype(np.float32)) * (diameter_deg / 2)
        return cls(screen.to_pixels(places), radii, luminance, opaque)

    @property
    def is_grey(self) -> bool:
        """Whether it has no colour."""
        return not isinstance(self.luminance, tuple)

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
    """Any pattern of pixels on one frame. `Bitmap.of` makes one from a function of degrees.

    It adds (luminance − background) × coverage, pixel by pixel. The array must not change once it
    has been shown, since the graphics card keeps a copy. Sending a new array is slow, so to animate
    a pattern, reuse its array with another luminance or corner.

    Attributes:
        coverage: The pattern, of shape (rows from the bottom, columns). A pixel of 0 adds nothing,
            and one of 1 has the full luminance. It may be negative, unless the bitmap is opaque.
            A picture in colour has the shape (rows, columns, 3), with a value for each gun, and
            cannot be opaque.
        corner_px: The x and y of its lower left corner, from the screen's lower left corner.
        luminance: The luminance on the bare background where the coverage is 1, in cd/m².
        opaque: Whether it covers the items before it, in place of adding to them.
    """

    coverage: Array
    corner_px: tuple[int, int]
    luminance: Light
    opaque: bool = False

    @property
    def is_grey(self) -> bool:
        """Whether it has no colour."""
        return self.coverage.ndim == 2 and not isinstance(self.luminance, tuple)

    @classmethod
    def centred(
        cls, screen: Screen, coverage: Array, centre_px: ArrayLike, luminance: Light, opaque: bool
    ) -> "Bitmap":
        """Make a bitmap from an array and the position of its centre, to the nearest pixel.

        Args:
            screen: The screen's geometry.
            coverage: The pattern, of shape (rows from the bottom, columns).
            centre_px: The x and y of its centre, from the screen's centre.
            luminance: The luminance where the coverage is 1, in cd/m².
            opaque: Whether it covers the items before it.
        """
        x, y = np.rint(centre_px + np.subtract(screen.size_px, coverage.shape[::-1]) / 2)
        return cls(coverage, (int(x), int(y)), luminance, opaque)

    @classmethod
    def of(
        cls,
        screen: Screen,
        box: Box,
        coverage: Callable[[Array, Array], Array],
        luminance: Light,
        opaque: bool = False,
    ) -> "Bitmap":
        """Make a bitmap by evaluating a function at every pixel in and just around a box.

        Args:
            screen: The screen's geometry, such as `canvas.screen`.
            box: The area to fill, in degrees. Any part that is off the screen is left out.
            coverage: A function of x and y, in degrees from the screen's centre. It is given two
                arrays of shape (rows, columns), and returns the coverage in that shape.
            luminance: The luminance where the coverage is 1, in cd/m².
            opaque: Whether it covers the items before it.
        """
        low, high = screen.pixel_box(box)
        degrees = screen.to_degrees(screen.pixel_centres(low, high))
        values = np.asarray(coverage(degrees[..., 0], degrees[..., 1]), np.float32)
        return cls(values, (int(low[0]), int(low[1])), luminance, opaque)


@dataclass(frozen=True, eq=False)
class Grains:
    """A modulation in square grains, such as noise, whose array may be a new one on every frame.

    It adds swing × contrast × aperture × value. The array is sent to the graphics card when it is
    drawn, unless it was the last one sent, and it must not change afterwards.

    Attributes:
        make: Gives the array when the frame is drawn, so that frames which are worked out ahead
            take no memory. It is best as contiguous float32.
        aperture: Its place, size and envelope.
        grain_deg: A grain's width. Each pixel shows the grain in which its centre lies.
        contrast: The contrast of a grain whose value is 1.
        swing: What such a grain adds at a contrast of 1; by default, the background.
    """

    make: Callable[[], Array]
    aperture: Aperture
    grain_deg: float
    contrast: float = 1.0
    swing: Light | None = None

    @property
    def values(self) -> Array:
        """Each grain's value, of shape (rows from the bottom, columns).

        The array's middle is at the aperture's centre, and it repeats if it is too small.
        """
        return self.make()

    @property
    def is_grey(self) -> bool:
        """Whether it has no colour."""
        return not isinstance(self.swing, tuple)


@dataclass(frozen=True, eq=False)
class Drawing:
    """Whatever PsychoPy draws. Its colour 0 adds nothing, and ±1 adds ± the background.

    Attributes:
        draw: A function that makes PsychoPy's drawing calls for this frame.
        is_grey: Whether to show only its luminance, with sRGB's weights for the guns.
        spaces: What its colours have needed of the calibration, if that is known.
    """

    draw: Callable[[], object]
    is_grey: bool = False
    spaces: ColourSpaces | None = None


Item = Wave | Dots | Bitmap | Grains | Drawing


@dataclass(frozen=True)
class Scene:
    """Everything on the screen during one refresh.

    Attributes:
        background: The background's luminance, in cd/m².
        items: What is drawn on it, in order.
    """

    background: Light
    items: tuple[Item, ...] = ()

    @property
    def is_grey(self) -> bool:
        """Whether it is certain that nothing in it has a colour."""
        if isinstance(self.background, tuple):
            return False
        return all(item.is_grey for item in self.items)

    def plus(self, *items: Item) -> "Scene":
        """Return a new scene, with these items drawn after this one's."""
        return Scene(self.background, self.items + items)
