"""A picture from a file, in its own colours or in grey."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import PIL.Image
from PIL.ImageOps import exif_transpose
from pydantic import AfterValidator, Field
from typing_extensions import override

from stimuli.display.scene import Bitmap
from stimuli.errors import DisplayError
from stimuli.geometry import Array, Box, Screen
from stimuli.library.shapes import rotated_extent
from stimuli.library.stimulus import Canvas, ColouredStimulus, Contrast, Frames, Needs, Size

Gamma = Annotated[float, Field(ge=0.1, le=10)] | Literal["srgb"]


def _with_slashes(file: str) -> str:
    r"""Make a Windows path work anywhere. A list takes the \n of faces\neutral for a new line."""
    return file.replace("\\", "/").replace("\n", "/n")


class Image(ColouredStimulus):
    """A picture whose mid grey is the background, and whose transparent parts add nothing.

    It keeps its colours, unless it is given a `colour`. Then its greys modulate that colour.
    """

    file: Annotated[str, AfterValidator(_with_slashes)]
    """The picture's path. A name in braces, as in `faces/{face}.png`, is replaced by its value."""
    size_deg: Size
    """The picture's width, in degrees."""
    contrast: Contrast
    """The picture's contrast, from 0 to 1. The file's black and white are shown this share below
    and above the background."""
    orientation_deg: float = 0
    """Turns the picture anticlockwise by this many degrees."""
    gamma: Gamma = 1
    """How the file's values encode light. At 1 they are linear. A photograph needs `srgb`, or a
    number near 2.2."""

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        pattern = _resampled(
            canvas.folder / self.file,
            self.gamma,
            self._has_own_colours(canvas),
            self.size_deg,
            self.x_deg,
            self.y_deg,
            self.orientation_deg,
            self._box(canvas),
            canvas.screen,
        )
        luminance = canvas.peak(self.contrast, self.colour)
        return [[Bitmap(pattern.coverage, pattern.corner_px, luminance)]]

    @override
    def needs(self, canvas: Canvas) -> Needs:
        return Needs(
            self._box(canvas),
            self.contrast,
            files=(self.file,),
            colour=self.colour,
            own_colours=self._has_own_colours(canvas),
        )

    def _has_own_colours(self, canvas: Canvas) -> bool:
        is_made_grey = canvas.grey_pictures or self.colour is not None
        return not is_made_grey and _is_in_colour(canvas.folder / self.file)

    def _box(self, canvas: Canvas) -> Box:
        height_deg = self.size_deg * _aspect(canvas.folder / self.file)
        extent = rotated_extent(self.size_deg, height_deg, self.orientation_deg)
        return Box.around(self.x_deg, self.y_deg, *extent)


@lru_cache(10_000)
def _aspect(path: Path) -> float:
    height, width = _modulation(path, 1, True).shape[:2]
    return float(height / width)


@lru_cache(10_000)
def _is_in_colour(path: Path) -> bool:
    return bool(_modulation(path, 1, True).shape[2] == 3)


@lru_cache(4)
def _modulation(path: Path, gamma: Gamma, in_colour: bool) -> Array:
    """Read a picture as values from −1 (black) to 1 (white).

    The shape is (rows from the top, columns, 3), with 1 for the 3 if it is grey or is made so.
    """
    try:
        with PIL.Image.open(path) as opened:
            picture = exif_transpose(opened)
            if picture.mode in ("I", "F"):
                raise ValueError("its values have no fixed range; save it with 8 or 16 bits")
            if picture.mode.startswith("I;16"):
                values = np.asarray(picture, np.float32)[..., None] / 65535
                alpha: Array = np.ones(1, np.float32)
            else:
                channels = np.asarray(picture.convert("RGBA"))
                visible = channels[channels[..., 3] > 0]
                if not in_colour or (visible[:, :3] == visible[:, :1]).all():
                    channels = np.asarray(picture.convert("LA"))
                values, alpha = np.split(channels.astype(np.float32) / 255, [-1], axis=2)
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DisplayError(f"the image {path} cannot be read ({cause})") from None
    if gamma == "srgb":  # IEC 61966-2-1
        light = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    else:
        light = values**gamma
    return np.asarray((2 * light - 1) * alpha, np.float32)


@lru_cache(16)
def _resampled(
    path: Path,
    gamma: Gamma,
    in_colour: bool,
    width_deg: float,
    x_deg: float,
    y_deg: float,
    angle_deg: float,
    box: Box,
    screen: Screen,
) -> Bitmap:
    """Sample a picture at the screen's pixels. Trials that differ in contrast share the result."""
    from scipy.ndimage import map_coordinates  # slow to import

    planes = list(np.moveaxis(_modulation(path, gamma, in_colour), 2, 0))
    zoom = width_deg * screen.pixels_per_degree([x_deg, y_deg])[0] / planes[0].shape[1]
    if zoom < 0.5:  # averaged first, or fine detail would alias
        size = [max(1, round(2 * zoom * side)) for side in planes[0].shape[::-1]]
        pictures = map(PIL.Image.fromarray, planes)
        planes = [np.asarray(each.resize(size, PIL.Image.Resampling.BOX)) for each in pictures]
    rows, columns = planes[0].shape

    def coverage(x: Array, y: Array) -> Array:
        turned = (x - x_deg + 1j * (y - y_deg)) * np.exp(-1j * np.radians(angle_deg)) / width_deg
        down = 0.5 - turned.imag / _aspect(path)  # both are 0 to 1 within the picture
        across = 0.5 + turned.real
        indices = [down * rows - 0.5, across * columns - 0.5]
        inside = Box(0, 0, 1, 1).contains(across, down)
        sampled = [inside * map_coordinates(p, indices, order=1, mode="nearest") for p in planes]
        return np.stack(sampled, axis=-1) if in_colour else np.asarray(sampled[0])

    return Bitmap.of(screen, box, coverage, 0)
