"""The test card, a scene that shows whether a graphics card draws what NumPy does."""

import numpy as np

from stimuli.display.base import CardErrors
from stimuli.display.compositor import Compositor
from stimuli.display.render import gun_levels
from stimuli.display.scene import Aperture, Bitmap, Dots, Grains, Scene, Wave
from stimuli.geometry import Box, Screen
from stimuli.luminance import LuminanceCurve


def card_errors(compositor: Compositor, screen: Screen, curve: LuminanceCurve) -> CardErrors:
    """Draw the test card in grey and in colour without showing it, and compare it with NumPy's."""
    slight = gross = 0.0
    grey = _test_card(screen, curve)
    for scene in (grey, _in_colour(grey, screen, curve)):
        drawn = compositor.levels(scene).astype(np.int16)
        errors = np.abs(drawn - gun_levels(scene, screen, curve))
        slight = max(slight, float((errors > 0).mean()))
        gross = max(gross, float((errors > 2).mean()))
    return CardErrors(slight, gross)


def _size_deg(screen: Screen) -> float:
    return float(screen.to_degrees(np.divide(screen.size_px, 4)).min())


def _test_card(screen: Screen, curve: LuminanceCurve) -> Scene:
    """Make a scene with grey items, some of which overlap."""
    size = _size_deg(screen)
    grey = (curve.black + curve.white) / 2
    places = np.array([[-size, 0.1], [-0.95 * size, 0]])
    return Scene(grey).plus(
        Wave(Aperture(size, 0, size), 6 / size, 20, 0.5, 0.3),
        Wave(Aperture(size, size / 4, size, "circle", size / 8), 4 / size, 110, 0.4, 0.8),
        Dots.at(screen, places, size / 8, curve.black),
        Dots.at(screen, [size, 0], size / 8, curve.white, opaque=True),
        Bitmap.of(screen, Box.around(0, size, size / 2), lambda x, y: x / size, curve.white),
    )


def _in_colour(card: Scene, screen: Screen, curve: LuminanceCurve) -> Scene:
    """Tint the background, and add each kind of item in colour, with a row of waves in a batch."""
    size = _size_deg(screen)
    black = curve.black
    white = curve.white
    grey = (black + white) / 2
    swing = (0.5 * grey, -0.3 * grey, 0.1 * grey)
    values = np.random.default_rng(0).uniform(-1, 1, (40, 50, 3)).astype(np.float32)
    noise = values[..., 0]
    row = [Aperture(size * (place / 3 - 1.2), -size, size / 3) for place in range(8)]
    return Scene((0.9 * grey, grey, 0.8 * grey), card.items).plus(
        *(Wave(each, 9 / size, 40 * n, 0.9, n / 8, swing) for n, each in enumerate(row)),
        Grains(lambda: noise, Aperture(-size, size, size / 2, "circle"), size / 19, 0.8, swing),
        Dots.at(screen, [0, 0], size / 4, (white, black, grey), opaque=True),
        Bitmap(values, (5, 5), 1.7 * grey),
    )
