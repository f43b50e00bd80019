"""The stimuli that a trial can show, and what a lab needs to write its own."""

from stimuli.colour import Colour
from stimuli.display.scene import Aperture, Bitmap, Dots, Grains, Wave
from stimuli.geometry import Box
from stimuli.library.adjusted import Adjusted
from stimuli.library.dots import RandomDots
from stimuli.library.from_psychopy import PsychoPyStimulus
from stimuli.library.glass import Glass
from stimuli.library.gratings import Gabor, Grating
from stimuli.library.image import Image
from stimuli.library.noise import Noise
from stimuli.library.polygons import Arrow, Polygon, Rectangle
from stimuli.library.shapes import Disc, Line, Ring, Text
from stimuli.library.stimulus import Canvas, ColouredStimulus, Figure, Needs, Stimulus

BUILT_IN: dict[str, type[Stimulus]] = {
    "gabor": Gabor,
    "grating": Grating,
    "noise": Noise,
    "dots": RandomDots,
    "glass": Glass,
    "disc": Disc,
    "ring": Ring,
    "line": Line,
    "rectangle": Rectangle,
    "polygon": Polygon,
    "arrow": Arrow,
    "text": Text,
    "image": Image,
}

__all__ = [
    "BUILT_IN",
    "Adjusted",
    "Aperture",
    "Arrow",
    "Bitmap",
    "Box",
    "Canvas",
    "Colour",
    "ColouredStimulus",
    "Disc",
    "Dots",
    "Figure",
    "Gabor",
    "Glass",
    "Grains",
    "Grating",
    "Image",
    "Line",
    "Needs",
    "Noise",
    "Polygon",
    "PsychoPyStimulus",
    "RandomDots",
    "Rectangle",
    "Ring",
    "Stimulus",
    "Text",
    "Wave",
]
