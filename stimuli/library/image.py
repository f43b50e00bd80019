"""A picture from a file, in grey."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated

import numpy as np
import PIL.Image
from PIL.ImageOps import exif_transpose
from pydantic import AfterValidator, Field
from typing_extensions import override

from stimuli.display.scene import Bitmap
from stimuli.errors import DisplayError
from stimuli.geometry import Array, Box, Screen
from stimuli.library.shapes import rotated_extent
from stimuli.library.stimulus import Canvas, Contrast, Frames, Needs, Size, Stimulus


def _with_slashes(file: str) -> str:
    r"""Make a Windows path work anywhere. A list takes the \n of faces\neutral for a new line."""
    return file.replace("\\", "/").replace("\n", "/n")


class Image(Stimulus):
    """A picture whose mid grey is the background, and whose transparent parts add nothing."""

    file: Annotated[str, AfterValidator(_with_slashes)]
    """The path from the config. A name in braces, as in faces/{face}.png, becomes its value."""
    size_deg: Size
    """The picture's width."""
    contrast: Contrast
    """The file's black and white lie this share below and above the background."""
    orientation_deg: float = 0
    """The angle by which the picture is turned anticlockwise."""
    gamma: float = Field(default=1, ge=0.1, le=10)
    """At 1 the file's values are luminances. A photograph needs about 2.2."""

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        pattern = _resampled(
            canvas.folder / self.file,
            self.gamma,
            self.size_deg,
            self.x_deg,
            self.y_deg,
            self.orientation_deg,
            self._box(canvas),
            canvas.screen,
        )
        luminance = canvas.background * (1 + self.contrast)
        return [[Bitmap(pattern.coverage, pattern.corner_px, luminance)]]

    @override
    def needs(self, canvas: Canvas) -> Needs:
        return Needs(self._box(canvas), self.contrast, files=(self.file,))

    def _box(self, canvas: Canvas) -> Box:
        height_deg = self.size_deg * _aspect(canvas.folder / self.file)
        extent = rotated_extent(self.size_deg, height_deg, self.orientation_deg)
        return Box.around(self.x_deg, self.y_deg, *extent)


@lru_cache(10_000)
def _aspect(path: Path) -> float:
    height, width = _modulation(path, 1).shape
    return float(height / width)


@lru_cache(4)
def _modulation(path: Path, gamma: float) -> Array:
    """Read a picture as values from −1 (black) to 1 (white), with its top row first."""
    try:
        with PIL.Image.open(path) as opened:
            picture = exif_transpose(opened)
            if picture.mode in ("I", "F"):
                raise ValueError("its values have no fixed range; save it with 8 or 16 bits")
            if picture.mode.startswith("I;16"):
                grey = np.asarray(picture, np.float32) / 65535
                alpha = np.ones(1, np.float32)
            else:
                grey, alpha = np.moveaxis(np.asarray(picture.convert("LA"), np.float32) / 255, 2, 0)
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DisplayError(f"the image {path} cannot be read ({cause})") from None
    return np.asarray((2 * grey**gamma - 1) * alpha, np.float32)


@lru_cache(16)
def _resampled(
    path: Path,
    gamma: float,
    width_deg: float,
    x_deg: float,
    y_deg: float,
    angle_deg: float,
    box: Box,
    screen: Screen,
) -> Bitmap:
    """Sample a picture at the screen's pixels. Trials that differ in contrast share the result."""
    from scipy.ndimage import map_coordinates  # slow to import

    values = _modulation(path, gamma)
    zoom = width_deg * screen.pixels_per_degree([x_deg, y_deg])[0] / values.shape[1]
    if zoom < 0.5:  # averaged first, or fine detail would alias
        size = [max(1, round(2 * zoom * side)) for side in values.shape[::-1]]
        values = np.asarray(PIL.Image.fromarray(values).resize(size, PIL.Image.Resampling.BOX))

    def coverage(x: Array, y: Array) -> Array:
        turned = (x - x_deg + 1j * (y - y_deg)) * np.exp(-1j * np.radians(angle_deg)) / width_deg
        down = 0.5 - turned.imag / _aspect(path)  # both are 0 to 1 within the picture
        across = 0.5 + turned.real
        indices = [down * values.shape[0] - 0.5, across * values.shape[1] - 0.5]
        inside = Box(0, 0, 1, 1).contains(across, down)
        return np.asarray(inside * map_coordinates(values, indices, order=1, mode="nearest"))

    return Bitmap.of(screen, box, coverage, 0)
