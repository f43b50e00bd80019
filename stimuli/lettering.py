"""Screens of text, buttons and rings, as masks."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont, features

from stimuli.fonts import runs
from stimuli.geometry import Array, Screen
from stimuli.scene import Mask

_LINE_SPACING = 1.45
_MARGIN = 0.9  # the share of the screen that text may fill
_font = lru_cache(64)(ImageFont.truetype)


@dataclass(frozen=True)
class Button:
    answer: str
    caption: str
    x_deg: float
    size_deg: tuple[float, float]

    def contains(self, degrees: tuple[float, float]) -> bool:
        width, height = self.size_deg
        return abs(degrees[0] - self.x_deg) <= width / 2 and abs(degrees[1]) <= height / 2


@dataclass(frozen=True)
class Lettering:
    screen: Screen
    height_deg: float
    luminance: float
    font: str | None = None

    def text(self, text: str, y_deg: float = 0.0) -> Mask:
        width, height = (int(_MARGIN * side) for side in self.screen.size_px)
        coverage = _paragraphs(text.strip(), self._size_px, width, height, self.font)
        return Mask(coverage, (0.0, float(self.screen.to_pixels([0, y_deg])[1])), self.luminance)

    def button(self, button: Button) -> Mask:
        half = np.divide(button.size_deg, 2)
        low, high = self.screen.to_pixels(np.add([button.x_deg, 0], [-half, half]))
        width, height = (max(8, round(side)) for side in high - low)
        size = self._size_px if len(button.caption) > 1 else round(0.6 * height)
        coverage = _boxed(button.caption, size, width, height, self.font)
        return Mask(coverage, (float(low[0] + high[0]) / 2, 0.0), self.luminance)

    def ring(self, centre_deg: Array, diameter_deg: float) -> Mask:
        low, high = self.screen.to_pixels(centre_deg + np.array([[-0.5], [0.5]]) * diameter_deg)
        x, y = (low + high) / 2
        coverage = _ring(*(round(side) for side in high - low), max(2, self._size_px // 8))
        return Mask(coverage, (float(x), float(y)), self.luminance)

    @property
    def _size_px(self) -> int:
        return max(8, round(self.height_deg * self.screen.pixels_per_degree()[1]))


@lru_cache(32)
def _ring(width: int, height: int, thickness: int) -> Array:
    image = Image.new("L", (4 * width, 4 * height))
    ImageDraw.Draw(image).ellipse((0, 0, 4 * width - 1, 4 * height - 1), None, 255, 4 * thickness)
    return np.asarray(image.reduce(4))


@lru_cache(32)
def _boxed(caption: str, size: int, width: int, height: int, font: str | None) -> Array:
    words = Image.fromarray(_paragraphs(caption, size, width - 6, height - 4, font, wrap=False))
    image = Image.new("L", (width, height))
    image.paste(words, ((width - words.width) // 2, (height - words.height) // 2))
    ImageDraw.Draw(image).rounded_rectangle(
        (0, 0, width - 1, height - 1), height // 8, None, 255, 2
    )
    return np.asarray(image)


@lru_cache(32)
def _paragraphs(
    text: str, size: int, width: int, height: int, font: str | None, wrap: bool = True
) -> Array:
    """Centred lines, at the largest size up to `size` that fits."""
    while True:
        lines = text.splitlines() or [""]
        if wrap:
            lines = [line for typed in lines for line in _wrapped(typed, size, width, font)]
        pitch = round(_LINE_SPACING * size)
        widest = max(_width(line, size, font) for line in lines)
        if size <= 4 or (widest <= width and pitch * len(lines) <= height):
            break
        size = int(size * 0.9)
    image = Image.new("L", (int(widest) + size // 2, pitch * len(lines)))
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        x, baseline = (image.width - _width(line, size, font)) / 2, row * pitch + 1.08 * size
        for piece, path in _shaped(line, font):
            draw.text((x, baseline), piece, 255, _font(path, size), "ls")
            x += _font(path, size).getlength(piece)
    return np.asarray(image)


def _wrapped(line: str, size: int, width: int, font: str | None) -> list[str]:
    lines = [""]
    for word in re.findall(r"\S+\s*", line):
        # Some scripts have no spaces to break at.
        for part in word if _width(word, size, font) > width else [word]:
            if lines[-1] and _width(lines[-1] + part.rstrip(), size, font) > width:
                lines.append("")
            lines[-1] += part
    return [line.rstrip() for line in lines]


def _width(line: str, size: int, font: str | None) -> float:
    return sum(_font(path, size).getlength(piece) for piece, path in _shaped(line, font))


def _shaped(line: str, font: str | None) -> list[tuple[str, str]]:
    """Pieces from left to right. Pillow orders and joins letters only where it has Raqm."""
    strong = [kind for kind in map(unicodedata.bidirectional, line) if kind in ("L", "R", "AL")]
    if set(strong) <= {"L"}:
        return runs(line, font)
    if features.check("raqm"):
        return runs(line, font)[:: 1 if strong[0] == "L" else -1]
    from arabic_reshaper import reshape
    from bidi import get_display

    return runs(get_display(reshape(line)), font)
