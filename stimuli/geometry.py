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
    """An upright rectangle, in degrees from the screen's centre, with x rightward and y upward.

    Attributes:
        left: The x of its left edge.
        bottom: The y of its lower edge.
        right: The x of its right edge.
        top: The y of its upper edge.
    """

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float | None = None) -> "Box":
        """Make a box from its centre and its size.

        Args:
            x: The centre's x, in degrees.
            y: The centre's y, in degrees.
            width: The width, in degrees.
            height: The height, in degrees. Without it, the box is square.
        """
        height = width if height is None else height
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    def contains(self, x: ArrayLike, y: ArrayLike) -> Array:
        """Test whether points lie in the box or on its edge.

        Args:
            x: The points' x, in degrees, of any shape.
            y: Their y, of a shape that broadcasts with that of `x`.

        Returns:
            A boolean for each point.
        """
        x = np.asarray(x)
        y = np.asarray(y)
        return np.asarray(
            (self.left <= x) & (x <= self.right) & (self.bottom <= y) & (y <= self.top)
        )

    def overlap(self, other: "Box") -> "Box | None":
        """Return the area that two boxes share, or None if they share none."""
        shared = Box(
            max(self.left, other.left),
            max(self.bottom, other.bottom),
            min(self.right, other.right),
            min(self.top, other.top),
        )
        return shared if shared.left < shared.right and shared.bottom < shared.top else None


@dataclass(frozen=True)
class Screen:
    """The geometry of a flat screen, seen head-on from in front of its centre.

    Attributes:
        size_px: The framebuffer's width and height, which a scaled desktop does not change.
        size_cm: The width and height of the lit area.
        distance_cm: The distance from the eyes to the screen's centre.
    """

    size_px: tuple[int, int]
    size_cm: tuple[float, float]
    distance_cm: float

    @property
    def distance_px(self) -> Array:
        """The viewing distance in pixel widths and in pixel heights, of shape (2,)."""
        return np.asarray(self.distance_cm * np.divide(self.size_px, self.size_cm))

    def to_pixels(self, degrees: ArrayLike) -> Array:
        """Convert points of shape (..., 2) from degrees to pixels, both counted from the centre."""
        sines = np.sin(np.radians(np.clip(degrees, -90, 90)))
        ahead = np.sqrt(np.maximum(1 - sines**2 - sines[..., ::-1] ** 2, 1e-12))
        return np.asarray(self.distance_px * sines / ahead)

    def to_degrees(self, pixels: ArrayLike) -> Array:
        """Convert points of shape (..., 2) from pixels to degrees, both counted from the centre."""
        tangents = np.asarray(pixels) / self.distance_px
        length = np.sqrt(1 + (tangents**2).sum(axis=-1, keepdims=True))
        return np.asarray(np.degrees(np.arcsin(tangents / length)))

    def pixels_per_degree(self, degrees: ArrayLike = (0.0, 0.0)) -> Array:
        """Compute how many pixels one degree spans, which grows away from the centre.

        Args:
            degrees: Points of shape (..., 2). By default, the centre.

        Returns:
            The pixels per degree along x and along y, in the same shape.
        """
        squares = np.sin(np.radians(degrees)) ** 2
        ahead = np.maximum(1 - squares - squares[..., ::-1], 1e-12)
        slopes = np.sqrt((1 - squares) / ahead) * (1 - squares[..., ::-1]) / ahead
        return np.asarray(np.radians(self.distance_px) * slopes)

    def pixel_box(self, box: Box) -> tuple[Array, Array]:
        """Find a rectangle of whole pixels that holds all of a box that is on the screen.

        Returns:
            The rectangle's lower left and upper right corners, each of shape (2,), in pixels from
            the screen's lower left corner.
        """
        # On a flat screen the edges bow, and are nearest the centre where they cross an axis.
        xs = (box.left, box.right, np.clip(0, box.left, box.right))
        ys = (box.bottom, box.top, np.clip(0, box.bottom, box.top))
        outline = self.to_pixels([[x, y] for x in xs for y in ys]) + np.divide(self.size_px, 2)
        low = np.clip(outline.min(axis=0) - 1, 0, self.size_px)
        high = np.clip(outline.max(axis=0) + 2, 0, self.size_px)
        return low.astype(int), high.astype(int)

    def pixel_centres(self, low: Array, high: Array) -> Array:
        """List the centre of each pixel in a rectangle.

        Args:
            low: The lower left corner, as `pixel_box` gives it.
            high: The upper right corner.

        Returns:
            Pixels from the screen's centre, of shape (rows from the bottom, columns, 2).
        """
        grid = np.stack(np.meshgrid(*map(np.arange, low, high)), axis=-1)
        return np.asarray(grid + 0.5 - np.divide(self.size_px, 2))

    def from_window(self, point: ArrayLike, window_size: ArrayLike) -> Array:
        """Convert a position of the pointer to degrees.

        Args:
            point: Its x and y from the window's lower left corner, in the desktop's units, which
                are not pixels on a scaled desktop.
            window_size: The window's width and height, in the same units.

        Returns:
            Degrees from the centre, of shape (2,).
        """
        return self.to_degrees((np.add(point, 0.5) / np.asarray(window_size) - 0.5) * self.size_px)

    def to_window(self, degrees: ArrayLike, window_size: ArrayLike) -> tuple[int, int]:
        """Convert a point in degrees to a position of the pointer. It undoes `from_window`."""
        x, y = np.floor((self.to_pixels(degrees) / self.size_px + 0.5) * np.asarray(window_size))
        return int(x), int(y)

    def fit_problem(self, what: str, extremes_deg: ArrayLike) -> str | None:
        """Check that some points are all on the screen.

        Args:
            what: What the message calls them, such as "the stimuli".
            extremes_deg: The points, of shape (..., 2).

        Returns:
            None if they fit, or a message with the viewing distance at which they would.
        """
        overshoot = float((2 * np.abs(self.to_pixels(extremes_deg)) / self.size_px).max())
        if overshoot <= 1:
            return None
        return (
            f"{what} would reach {np.abs(extremes_deg).max():.1f}° from the centre, off the screen "
            f"at {self.distance_cm:g} cm; seat the subject at "
            f"{np.floor(10 * self.distance_cm / overshoot) / 10:g} cm or nearer, and put that "
            "distance in the monitor file"
        )
