"""A scene's grey levels in plain NumPy: for screenshots, and to verify what the GPU draws."""

import numpy as np

from stimuli.display.scene import Bitmap, Dots, Scene, Wave, pixel_box
from stimuli.geometry import Array, Screen
from stimuli.luminance import DITHER, TABLE_SIZE, LuminanceCurve


def render(scene: Scene, screen: Screen, curve: LuminanceCurve) -> Array:
    """Draw a scene, corrected and dithered. PsychoPy's own stimuli are left out.

    Args:
        scene: What to draw.
        screen: The screen's geometry.
        curve: The luminance curve to correct for.

    Returns:
        Grey levels, as uint8 of shape (rows from the top, columns).
    """
    width, height = screen.size_px
    added = np.zeros((height, width))  # bottom row first, as in GL
    for item in scene.items:
        if isinstance(item, Wave):
            _add_wave(added, item, screen, scene.background)
        elif isinstance(item, Dots | Bitmap):
            _add_figure(added, item, screen, scene.background)
    share = np.clip((scene.background + added - curve.black) / (curve.white - curve.black), 0, 1)
    whole, fraction = np.divmod(curve.inverse[np.rint(share * (TABLE_SIZE - 1)).astype(int)], 256)
    thresholds = DITHER[np.ix_(np.arange(height) % 16, np.arange(width) % 16)]
    return np.asarray(whole + (fraction > thresholds), np.uint8)[::-1]


def _crop(pixels: Array, low: Array, high: Array) -> Array:
    return pixels[low[1] : high[1], low[0] : high[0]]


def _add_wave(added: Array, wave: Wave, screen: Screen, background: float) -> None:
    aperture = wave.aperture
    corners = pixel_box(aperture, screen)
    degrees = screen.to_degrees(screen.pixel_centres(*corners))
    cycles = (degrees - [aperture.x_deg, aperture.y_deg]) @ wave.cycles_a_degree - wave.phase
    view = _crop(added, *corners)
    view += background * wave.contrast * aperture.at(degrees) * np.cos(2 * np.pi * cycles)


def _add_figure(added: Array, item: Dots | Bitmap, screen: Screen, background: float) -> None:
    coverage = np.zeros_like(added)
    if isinstance(item, Dots):
        _cover_with_dots(coverage, item, screen)
    else:
        _cover_with_bitmap(coverage, item, screen)
    if item.opaque:
        added += coverage * (item.luminance - background - added)
    else:
        added += coverage * (item.luminance - background)


def _cover_with_dots(coverage: Array, dots: Dots, screen: Screen) -> None:
    middle = np.divide(screen.size_px, 2)
    for centre, radii in zip(dots.centres_px, dots.radii_px, strict=True):
        ends = [middle + centre - radii - 1, middle + centre + radii + 2]
        low, high = np.clip(ends, 0, screen.size_px).astype(int)
        distance = np.linalg.norm((screen.pixel_centres(low, high) - centre) / radii, axis=-1)
        view = _crop(coverage, low, high)
        np.maximum(view, np.minimum((1 - distance) * radii.mean() + 0.5, 1), out=view)


def _cover_with_bitmap(coverage: Array, bitmap: Bitmap, screen: Screen) -> None:
    corner = np.array(bitmap.corner_px)
    low, high = np.clip([corner, np.add(corner, bitmap.coverage.shape[::-1])], 0, screen.size_px)
    if (low < high).all():
        _crop(coverage, low, high)[:] = _crop(bitmap.coverage, low - corner, high - corner)
