"""The stimuli that a trial can show, and what a lab needs to write its own."""

from stimuli.display.scene import Aperture, Bitmap, Dots, Wave
from stimuli.geometry import Box
from stimuli.library.adjusted import Adjusted
from stimuli.library.dots import RandomDots
from stimuli.library.from_psychopy import PsychoPyStimulus
from stimuli.library.gratings import Gabor, Grating
from stimuli.library.image import Image
from stimuli.library.shapes import Disc, Line, Ring, Text
from stimuli.library.stimulus import Canvas, Needs, Stimulus

BUILT_IN: dict[str, type[Stimulus]] = {
    "gabor": Gabor,
    "grating": Grating,
    "dots": RandomDots,
    "disc": Disc,
    "ring": Ring,
    "line": Line,
    "text": Text,
    "image": Image,
}

__all__ = [
    "BUILT_IN",
    "Adjusted",
    "Aperture",
    "Bitmap",
    "Box",
    "Canvas",
    "Disc",
    "Dots",
    "Gabor",
    "Grating",
    "Image",
    "Line",
    "Needs",
    "PsychoPyStimulus",
    "RandomDots",
    "Ring",
    "Stimulus",
    "Text",
    "Wave",
]
