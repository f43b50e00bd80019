"""Text and buttons, as bitmaps."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont, features

from stimuli.display.fonts import runs
from stimuli.display.scene import Bitmap
from stimuli.geometry import Array, Box, Screen

_LINE_SPACING = 1.45
_MARGIN = 0.9  # the share of the screen that text may fill
_LARGEST_PX = 8192  # past any screen, so that a stimulus which does not fit is refused, not shrunk
_font = lru_cache(64)(ImageFont.truetype)


@dataclass(frozen=True)
class TextStyle:
    """Sets text on one screen."""

    screen: Screen
    height_deg: float
    luminance: float
    font: str | None = None  # a file; by default, an installed font that has the letters

    def text(self, text: str, y_deg: float = 0.0) -> Bitmap:
        """Set a message in centred lines, wrapped and shrunk until they fit the screen."""
        width, height = (int(_MARGIN * side) for side in self.screen.size_px)
        coverage = _page(text.strip(), self._size_px(0, 0), width, height, self.font)
        centre = self.screen.to_pixels([0, y_deg])
        return Bitmap.centred(self.screen, coverage, centre, self.luminance, True)

    def stimulus(self, text: str, x_deg: float, y_deg: float, opaque: bool) -> Bitmap:
        """Set lines at their stated size, with the middle of their ink at a place."""
        coverage = _ink(text, self._size_px(x_deg, y_deg), self.font)
        centre = self.screen.to_pixels([x_deg, y_deg])
        corner = centre + np.subtract(self.screen.size_px, coverage.shape[::-1]) / 2
        (left, bottom), between = np.divmod(corner, 1)
        for axis, share in zip((1, 0), between, strict=True):  # lets it sit between pixels
            padded = np.insert(coverage, coverage.shape[axis], 0, axis)
            coverage = (1 - share) * padded + share * np.roll(padded, 1, axis)
        return Bitmap(coverage, (int(left), int(bottom)), self.luminance, opaque)

    def button(self, caption: str, box: Box) -> Bitmap:
        """Set a caption in a frame."""
        low, high = self.screen.to_pixels([box[:2], box[2:]])
        width, height = (max(8, round(side)) for side in high - low)
        size = self._size_px(0, 0) if len(caption) > 1 else round(0.6 * height)
        coverage = _boxed(caption, size, width, height, self.font)
        return Bitmap.centred(self.screen, coverage, (low + high) / 2, self.luminance, True)

    def _size_px(self, x_deg: float, y_deg: float) -> int:
        return max(8, round(self.height_deg * self.screen.pixels_per_degree([x_deg, y_deg])[1]))


def _coverage(image: Image.Image) -> Array:
    return np.asarray(image, np.float32)[::-1] / 255


@lru_cache(32)
def _page(text: str, size: int, width: int, height: int, font: str | None) -> Array:
    return _coverage(_paragraphs(text, size, width, height, font))


@lru_cache(256)
def _ink(text: str, size: int, font: str | None) -> Array:
    image = _paragraphs(text, size, _LARGEST_PX, _LARGEST_PX, font, wrap=False)
    return _coverage(image.crop(image.getbbox()))


@lru_cache(32)
def _boxed(caption: str, size: int, width: int, height: int, font: str | None) -> Array:
    words = _paragraphs(caption, size, width - 6, height - 4, font, wrap=False)
    image = Image.new("L", (width, height))
    image.paste(words, ((width - words.width) // 2, (height - words.height) // 2))
    ImageDraw.Draw(image).rounded_rectangle(
        (0, 0, width - 1, height - 1), height // 8, None, 255, 2
    )
    return _coverage(image)


def _paragraphs(
    text: str, size: int, width: int, height: int, font: str | None, wrap: bool = True
) -> Image.Image:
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
    return image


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
