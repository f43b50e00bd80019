"""A scene's grey levels in plain NumPy: for screenshots, and to verify what the GPU draws."""

import numpy as np

from stimuli.display.scene import Bitmap, Dots, Scene, Wave, pixel_box
from stimuli.geometry import Array, Screen
from stimuli.luminance import DITHER, TABLE_SIZE, LuminanceCurve


def render(scene: Scene, screen: Screen, curve: LuminanceCurve) -> Array:
    """Draw all but PsychoPy's own stimuli, as uint8 of shape (rows from the top, columns)."""
    width, height = screen.size_px
    added = np.zeros((height, width))  # bottom row first, as in GL
    for item in scene.items:
        if isinstance(item, Wave):
            _add_wave(added, item, screen, scene.background)
        elif isinstance(item, Dots | Bitmap):
            coverage = _dots(item, screen) if isinstance(item, Dots) else _bitmap(item, screen)
            added += coverage * (item.luminance - scene.background - item.opaque * added)
    share = np.clip((scene.background + added - curve.black) / (curve.white - curve.black), 0, 1)
    whole, fraction = np.divmod(curve.inverse[np.rint(share * (TABLE_SIZE - 1)).astype(int)], 256)
    thresholds = DITHER[np.ix_(np.arange(height) % 16, np.arange(width) % 16)]
    return np.asarray(whole + (fraction > thresholds), np.uint8)[::-1]


def _between(pixels: Array, low: Array, high: Array) -> Array:
    return pixels[low[1] : high[1], low[0] : high[0]]


def _add_wave(added: Array, wave: Wave, screen: Screen, background: float) -> None:
    aperture, corners = wave.aperture, pixel_box(wave.aperture, screen)
    degrees = screen.to_degrees(screen.pixel_centres(*corners))
    cycles = (degrees - [aperture.x_deg, aperture.y_deg]) @ wave.cycles_a_degree - wave.phase
    view = _between(added, *corners)
    view += background * wave.contrast * aperture.at(degrees) * np.cos(2 * np.pi * cycles)


def _dots(dots: Dots, screen: Screen) -> Array:
    coverage, half = np.zeros(screen.size_px[::-1]), np.divide(screen.size_px, 2)
    for centre, radii in zip(dots.centres_px, dots.radii_px, strict=True):
        ends = [half + centre - radii - 1, half + centre + radii + 2]
        low, high = np.clip(ends, 0, screen.size_px).astype(int)
        distance = np.linalg.norm((screen.pixel_centres(low, high) - centre) / radii, axis=-1)
        view = _between(coverage, low, high)
        np.maximum(view, np.minimum((1 - distance) * radii.mean() + 0.5, 1), out=view)
    return coverage


def _bitmap(bitmap: Bitmap, screen: Screen) -> Array:
    coverage, corner = np.zeros(screen.size_px[::-1]), np.array(bitmap.corner_px)
    low, high = np.clip([corner, np.add(corner, bitmap.coverage.shape[::-1])], 0, screen.size_px)
    if (low < high).all():
        _between(coverage, low, high)[:] = _between(bitmap.coverage, low - corner, high - corner)
    return coverage
