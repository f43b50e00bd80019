"""A scene's grey levels in plain NumPy: for screenshots, and to verify what the GPU draws."""

import numpy as np

from stimuli.geometry import Array, Screen
from stimuli.luminance import DITHER, TABLE_SIZE, LuminanceCurve
from stimuli.scene import Dots, Gabor, Mask, Scene


def render(scene: Scene, screen: Screen, curve: LuminanceCurve) -> Array:
    """(height, width) uint8, top row first."""
    width, height = screen.size_px
    luminance = np.full((height, width), scene.background, float)  # bottom row first, as in GL
    for item in scene.items:
        if isinstance(item, Gabor):
            _gabor(luminance, item, screen)
        elif isinstance(item, Dots):
            _dots(luminance, item, screen, scene.background)
        else:
            _mask(luminance, item, screen, scene.background)
    share = np.clip((luminance - curve.black) / (curve.white - curve.black), 0, 1)
    whole, fraction = np.divmod(curve.inverse[np.rint(share * (TABLE_SIZE - 1)).astype(int)], 256)
    thresholds = DITHER[np.ix_(np.arange(height) % 16, np.arange(width) % 16)]
    return np.asarray(whole + (fraction > thresholds), np.uint8)[::-1]


def _region(luminance: Array, screen: Screen, corners_px: Array) -> tuple[Array, Array]:
    """A view of the pixels around the corners, and those pixels' centres."""
    half = np.divide(screen.size_px, 2)
    low = np.clip(corners_px.min(axis=0) + half - 1, 0, screen.size_px).astype(int)
    high = np.clip(corners_px.max(axis=0) + half + 2, 0, screen.size_px).astype(int)
    centres = np.stack(np.meshgrid(*map(np.arange, low, high)), axis=-1) + 0.5 - half
    return luminance[low[1] : high[1], low[0] : high[0]], centres


def _gabor(luminance: Array, gabor: Gabor, screen: Screen) -> None:
    view, centres = _region(luminance, screen, gabor.box_px(screen))
    offset = screen.to_degrees(centres) - [gabor.x_deg, 0]
    envelope = np.exp(-18 * (offset**2).sum(axis=-1) / gabor.size_deg**2)
    envelope *= np.abs(offset).max(axis=-1, initial=0) <= gabor.size_deg / 2
    view *= 1 + gabor.contrast * envelope * np.cos(2 * np.pi * (offset @ gabor.wave - gabor.phase))


def _dots(luminance: Array, dots: Dots, screen: Screen, background: float) -> None:
    for centre, radii in zip(dots.centres_px, dots.radii_px, strict=True):
        view, centres = _region(luminance, screen, np.array([centre - radii, centre + radii]))
        inside = (1 - np.linalg.norm((centres - centre) / radii, axis=-1)) * radii.mean()
        _ink(view, np.clip(inside + 0.5, 0, 1), dots.luminance, background)


def _mask(luminance: Array, mask: Mask, screen: Screen, background: float) -> None:
    corner = mask.corner(screen)
    (left, bottom), (skip_x, skip_y) = np.maximum(corner, 0), np.maximum(-corner, 0)
    coverage = mask.coverage[::-1][skip_y:, skip_x:] / 255
    view = luminance[bottom : bottom + len(coverage), left : left + coverage.shape[1]]
    _ink(view, coverage[: len(view), : view.shape[1]], mask.luminance, background)


def _ink(view: Array, coverage: Array, ink: float, background: float) -> None:
    stronger = np.maximum if ink > background else np.minimum
    stronger(view, background + (ink - background) * coverage, out=view, where=coverage > 0)
