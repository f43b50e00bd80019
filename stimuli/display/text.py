"""Text and buttons, as bitmaps."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont, features

from stimuli.display.fonts import split_by_font
from stimuli.display.scene import Bitmap
from stimuli.geometry import Array, Box, Screen
from stimuli.luminance import Light

_LINE_SPACING = 1.45
_MARGIN = 0.9  # the share of the screen that text may fill
_LARGEST_PX = 8192  # past any screen, so that a stimulus which does not fit is refused, not shrunk
_font = lru_cache(64)(ImageFont.truetype)


@dataclass(frozen=True)
class TextStyle:
    """Makes bitmaps of text in one size, luminance and font.

    Attributes:
        screen: The screen's geometry.
        height_deg: The font's size, which is rounded to whole pixels and is at least 8 of them.
        luminance: The letters' luminance, in cd/m².
        font: A font file. By default, an installed font that has the letters.
    """

    screen: Screen
    height_deg: float
    luminance: Light
    font: str | None = None

    def text(self, text: str, y_deg: float = 0.0, x_deg: float = 0.0) -> Bitmap:
        """Set a message in centred lines, wrapped and shrunk until they fit the screen.

        Args:
            text: The message.
            y_deg: How far its middle is above the screen's centre.
            x_deg: How far that is to the right of the screen's centre.
        """
        width, height = (int(_MARGIN * side) for side in self.screen.size_px)
        coverage = _message_coverage(text.strip(), self._size_px(0, 0), width, height, self.font)
        centre = self.screen.to_pixels([x_deg, y_deg])
        return Bitmap.centred(self.screen, coverage, centre, self.luminance, True)

    def stimulus(self, text: str, x_deg: float, y_deg: float, opaque: bool) -> Bitmap:
        """Set text as a stimulus, which is never wrapped or shrunk to fit the screen.

        Args:
            text: One or more lines.
            x_deg: How far the middle of its ink is to the right of the screen's centre.
            y_deg: How far that is above the screen's centre.
            opaque: Whether it covers the items before it.
        """
        coverage = _stimulus_coverage(text, self._size_px(x_deg, y_deg), self.font)
        centre = self.screen.to_pixels([x_deg, y_deg])
        corner = centre + np.subtract(self.screen.size_px, coverage.shape[::-1]) / 2
        (left, bottom), (x_fraction, y_fraction) = np.divmod(corner, 1)
        coverage = _shifted(coverage, x_fraction, axis=1)
        coverage = _shifted(coverage, y_fraction, axis=0)
        return Bitmap(coverage, (int(left), int(bottom)), self.luminance, opaque)

    def button(self, caption: str, box: Box) -> Bitmap:
        """Draw a button: a caption in a rounded frame that fills a box."""
        low, high = self.screen.to_pixels([box[:2], box[2:]])
        width, height = (max(8, round(side)) for side in high - low)
        size = self._size_px(0, 0) if len(caption) > 1 else round(0.6 * height)
        coverage = _button_coverage(caption, size, width, height, self.font)
        return Bitmap.centred(self.screen, coverage, (low + high) / 2, self.luminance, True)

    def _size_px(self, x_deg: float, y_deg: float) -> int:
        return max(8, round(self.height_deg * self.screen.pixels_per_degree([x_deg, y_deg])[1]))


def _shifted(coverage: Array, fraction: float, axis: int) -> Array:
    """Move a pattern by a fraction of a pixel, which makes it one pixel longer."""
    padded = np.insert(coverage, coverage.shape[axis], 0, axis)
    return np.asarray((1 - fraction) * padded + fraction * np.roll(padded, 1, axis))


def _coverage(image: Image.Image) -> Array:
    return np.asarray(image, np.float32)[::-1] / 255


@lru_cache(32)
def _message_coverage(text: str, size: int, width: int, height: int, font: str | None) -> Array:
    return _coverage(_draw_lines(text, size, width, height, font))


@lru_cache(256)
def _stimulus_coverage(text: str, size: int, font: str | None) -> Array:
    image = _draw_lines(text, size, _LARGEST_PX, _LARGEST_PX, font, wrap=False)
    return _coverage(image.crop(image.getbbox()))


@lru_cache(32)
def _button_coverage(caption: str, size: int, width: int, height: int, font: str | None) -> Array:
    words = _draw_lines(caption, size, width - 6, height - 4, font, wrap=False)
    image = Image.new("L", (width, height))
    image.paste(words, ((width - words.width) // 2, (height - words.height) // 2))
    ImageDraw.Draw(image).rounded_rectangle(
        (0, 0, width - 1, height - 1), radius=height // 8, outline=255, width=2
    )
    return _coverage(image)


def _draw_lines(
    text: str, size: int, width: int, height: int, font: str | None, wrap: bool = True
) -> Image.Image:
    """Draw centred lines, at the largest size up to `size` that fits. Lengths are in pixels."""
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
        x = (image.width - _width(line, size, font)) / 2
        baseline = row * pitch + 1.08 * size
        for piece, path in _shaped(line, font):
            draw.text((x, baseline), piece, fill=255, font=_font(path, size), anchor="ls")
            x += _font(path, size).getlength(piece)
    return image


def _wrapped(line: str, size: int, width: int, font: str | None) -> list[str]:
    lines = [""]
    for word in re.findall(r"\S+\s*", line):
        # Some scripts have no spaces, so a word that is too wide may break at any letter.
        parts = list(word) if _width(word, size, font) > width else [word]
        for part in parts:
            if lines[-1] and _width(lines[-1] + part.rstrip(), size, font) > width:
                lines.append("")
            lines[-1] += part
    return [line.rstrip() for line in lines]


def _width(line: str, size: int, font: str | None) -> float:
    return sum(_font(path, size).getlength(piece) for piece, path in _shaped(line, font))


def _shaped(line: str, font: str | None) -> list[tuple[str, str]]:
    """Split a line into pieces, from left to right, each with its font file."""
    classes = map(unicodedata.bidirectional, line)
    directions = [direction for direction in classes if direction in ("L", "R", "AL")]
    if set(directions) <= {"L"}:
        return split_by_font(line, font)
    if features.check("raqm"):  # Pillow orders and joins letters only where it has Raqm
        pieces = split_by_font(line, font)
        return pieces if directions[0] == "L" else pieces[::-1]
    from arabic_reshaper import reshape
    from bidi import get_display

    return split_by_font(get_display(reshape(line)), font)
