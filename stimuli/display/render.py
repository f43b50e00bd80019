"""A scene's levels in plain NumPy: for screenshots, and to verify what the GPU draws."""

import numpy as np

from stimuli.display.scene import Bitmap, Dots, Grains, Scene, Wave, pixel_box
from stimuli.geometry import Array, Screen
from stimuli.luminance import DITHER, TABLE_SIZE, Light, LuminanceCurve


def render(scene: Scene, screen: Screen, curve: LuminanceCurve) -> Array:
    """Draw a scene, corrected and dithered. PsychoPy's own stimuli are left out.

    Args:
        scene: What to draw.
        screen: The screen's geometry.
        curve: The luminance curve to correct for.

    Returns:
        Levels as uint8, of shape (rows from the top, columns) if every pixel's three are equal, and
        else (rows from the top, columns, 3).
    """
    levels = gun_levels(scene, screen, curve)
    return levels[..., 0] if (levels == levels[..., :1]).all() else levels


def gun_levels(scene: Scene, screen: Screen, curve: LuminanceCurve) -> Array:
    """Draw a scene as `render` does, but always as uint8 of shape (rows, columns, 3)."""
    width, height = screen.size_px
    is_grey = scene.is_grey and curve.guns_alike  # then one gun will do
    added = np.zeros((height, width, 1 if is_grey else 3))  # bottom row first, as in GL
    for item in scene.items:
        if isinstance(item, Wave | Grains):
            _add_modulation(added, item, screen, scene.background)
        elif isinstance(item, Dots | Bitmap):
            _add_figure(added, item, screen, scene.background)
    share = np.clip((scene.background + added - curve.black) / (curve.white - curve.black), 0, 1)
    steps = np.rint(share * (TABLE_SIZE - 1)).astype(int)
    thresholds = DITHER[np.ix_(np.arange(height) % 16, np.arange(width) % 16)]
    levels = np.empty((height, width, 3), np.uint8)
    for gun in range(added.shape[2]):
        whole, fraction = np.divmod(curve.inverses[gun][steps[..., gun]], 256)
        levels[..., gun:] = (whole + (fraction > thresholds))[..., None]
    return levels[::-1]


def _crop(pixels: Array, low: Array, high: Array) -> Array:
    return pixels[low[1] : high[1], low[0] : high[0]]


def _add_modulation(added: Array, item: Wave | Grains, screen: Screen, background: Light) -> None:
    aperture = item.aperture
    corners = pixel_box(aperture, screen)
    degrees = screen.to_degrees(screen.pixel_centres(*corners))
    offsets = degrees - [aperture.x_deg, aperture.y_deg]
    if isinstance(item, Wave):
        pattern = np.cos(2 * np.pi * (offsets @ item.cycles_a_degree - item.phase))
    else:
        values = item.values
        size = np.array(values.shape[::-1])
        grains = np.floor(offsets / item.grain_deg + size / 2).astype(int) % size
        pattern = values[grains[..., 1], grains[..., 0]]
    amplitude = np.multiply(background if item.swing is None else item.swing, item.contrast)
    view = _crop(added, *corners)
    view += amplitude * aperture.at(degrees)[..., None] * pattern[..., None]


def _add_figure(added: Array, item: Dots | Bitmap, screen: Screen, background: Light) -> None:
    if isinstance(item, Dots):
        view = added
        coverage = np.zeros(added.shape[:2])
        _cover_with_dots(coverage, item, screen)
    else:
        corner = np.array(item.corner_px)
        low, high = np.clip([corner, corner + item.coverage.shape[1::-1]], 0, screen.size_px)
        if (low >= high).any():
            return
        view = _crop(added, low, high)
        coverage = _crop(item.coverage, low - corner, high - corner)
    amplitude = np.subtract(item.luminance, background)
    view += np.atleast_3d(coverage) * (amplitude - view if item.opaque else amplitude)


def _cover_with_dots(coverage: Array, dots: Dots, screen: Screen) -> None:
    middle = np.divide(screen.size_px, 2)
    for centre, radii in zip(dots.centres_px, dots.radii_px, strict=True):
        ends = [middle + centre - radii - 1, middle + centre + radii + 2]
        low, high = np.clip(ends, 0, screen.size_px).astype(int)
        distance = np.linalg.norm((screen.pixel_centres(low, high) - centre) / radii, axis=-1)
        view = _crop(coverage, low, high)
        np.maximum(view, np.minimum((1 - distance) * radii.mean() + 0.5, 1), out=view)
