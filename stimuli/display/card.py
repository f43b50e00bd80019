"""The test card, a scene that shows whether a graphics card draws what NumPy does."""

import numpy as np

from stimuli.display.base import CardErrors
from stimuli.display.compositor import Compositor
from stimuli.display.render import render
from stimuli.display.scene import Aperture, Bitmap, Dots, Scene, Wave
from stimuli.geometry import Box, Screen
from stimuli.luminance import LuminanceCurve


def card_errors(compositor: Compositor, screen: Screen, curve: LuminanceCurve) -> CardErrors:
    """Draw the test card without showing it, and compare it with the NumPy rendering."""
    scene = _test_card(screen, curve)
    drawn = compositor.levels(scene).astype(np.int16)
    errors = np.abs(drawn - render(scene, screen, curve)[..., None])
    return CardErrors(float((errors > 0).mean()), float((errors > 2).mean()))


def _test_card(screen: Screen, curve: LuminanceCurve) -> Scene:
    """Make a scene with every kind of item, some of which overlap."""
    size = float(screen.to_degrees(np.divide(screen.size_px, 4)).min())
    grey = (curve.black + curve.white) / 2
    places = np.array([[-size, 0.1], [-0.95 * size, 0]])
    return Scene(grey).plus(
        Wave(Aperture(size, 0, size), 6 / size, 20, 0.5, 0.3),
        Wave(Aperture(size, size / 4, size, "circle", size / 8), 4 / size, 110, 0.4, 0.8),
        Dots.at(screen, places, size / 8, curve.black),
        Dots.at(screen, [size, 0], size / 8, curve.white, opaque=True),
        Bitmap.of(screen, Box.around(0, size, size / 2), lambda x, y: x / size, curve.white),
    )
