"""The parts of a dial or a slider that stay still: its ring or line, its ticks and its labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from experiments.presentation.controls import HANDLE_DEG, level_with, stroke_deg
from experiments.trials.scales import Dial, Scale, Slider
from stimuli.display.scene import Bitmap
from stimuli.display.text import TextStyle
from stimuli.geometry import Array, Box, Screen

_TICK_DEG = 0.5
_LINE_HEIGHT = 1.45  # of a label, in letter heights


@dataclass(frozen=True)
class Face:
    """What a scale shows besides its setting.

    Attributes:
        items: What is drawn.
        box: The area that the scale takes up, in degrees. An adjustment has none.
        problem: Why it would not be clear to a subject, if it would not.
    """

    items: tuple[Bitmap, ...] = ()
    box: Box | None = None
    problem: str | None = None


def face_of(scale: Scale | None, style: TextStyle) -> Face:
    """Lay out a question's scale, if it has one, in the size and luminance of the study's texts."""
    if isinstance(scale, Dial):
        return _dial_face(scale.x_deg, scale.y_deg, scale.radius_deg, style)
    if isinstance(scale, Slider):
        ends = (f"{end:g}".replace("-", "−") for end in (scale.low, scale.high))
        labels = tuple(ends if scale.labels is None else scale.labels)
        return _slider_face(scale.x_deg, scale.y_deg, scale.length_deg, labels, style)
    return Face()


def box_of(bitmap: Bitmap, screen: Screen) -> Box:
    """Give the area that a bitmap takes up, in degrees."""
    low = np.subtract(bitmap.corner_px, np.divide(screen.size_px, 2))
    return Box(*screen.to_degrees([low, low + bitmap.coverage.shape[::-1]]).ravel().tolist())


@lru_cache(16)
def _dial_face(x_deg: float, y_deg: float, radius_deg: float, style: TextStyle) -> Face:
    def distance(x: Array, y: Array) -> Array:
        return np.asarray(abs(np.hypot(x - x_deg, y - y_deg) - radius_deg))

    box = Box.around(x_deg, y_deg, 2 * radius_deg + HANDLE_DEG)
    return Face((_strokes(box, distance, style),), box)


@lru_cache(16)
def _slider_face(
    x_deg: float, y_deg: float, length_deg: float, labels: tuple[str, ...], style: TextStyle
) -> Face:
    ticks_deg = x_deg + length_deg * np.linspace(-0.5, 0.5, max(2, len(labels)))

    def distance(x: Array, y: Array) -> Array:
        above = abs(y - level_with((x_deg, y_deg), x))
        from_line = np.maximum(above, abs(x - x_deg) - length_deg / 2)
        beside_tick = abs(x[..., None] - ticks_deg).min(axis=-1)
        return np.asarray(np.minimum(from_line, np.maximum(beside_tick, above - _TICK_DEG / 2)))

    middle = Box.around(x_deg, y_deg, length_deg + HANDLE_DEG, _TICK_DEG + HANDLE_DEG)
    rises = level_with((x_deg, y_deg), np.linspace(middle.left, middle.right, 21)) - y_deg
    line_box = middle._replace(bottom=middle.bottom + rises.min(), top=middle.top + rises.max())
    texts = []
    for label, x in zip(labels, ticks_deg.tolist(), strict=False):
        if lines := len(label.strip().splitlines()):
            height_deg = lines * _LINE_HEIGHT * style.height_deg
            y = float(level_with((x_deg, middle.bottom - height_deg / 2), x))
            texts.append(style.text(label, y, x))
    boxes = [box_of(text, style.screen) for text in texts]
    problem = None
    if any(left.overlap(right) for left, right in pairwise(boxes)):
        problem = "the labels of a slider would overlap; shorten them, or raise its length_deg"
    corners = np.array([line_box, *boxes])
    box = Box(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist())
    return Face((_strokes(line_box, distance, style), *texts), box, problem)


def _strokes(box: Box, distance: Callable[[Array, Array], Array], style: TextStyle) -> Bitmap:
    """Draw lines, given how far each point is from the middle of the nearest, in degrees."""
    screen = style.screen
    half_deg = stroke_deg(screen) / 2
    px_per_deg = screen.pixels_per_degree().mean()

    def coverage(x: Array, y: Array) -> Array:
        return np.asarray(0.5 + px_per_deg * (half_deg - distance(x, y))).clip(0, 1)

    return Bitmap.of(screen, box, coverage, style.luminance, opaque=True)
