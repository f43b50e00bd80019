"""The seam for stimuli: what a built-in one, or a lab's own, must give."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, WrapValidator

from stimuli.display.scene import Item
from stimuli.geometry import Array, Box, Screen
from stimuli.luminance import LuminanceCurve

Frames = Iterable[Sequence[Item]]  # what a stimulus draws on each refresh


def _luminance(value: Any, validate: Any) -> Any:
    try:
        return validate(value)
    except ValueError:
        raise ValueError("give a luminance in cd/m², or black or white") from None


Luminance = Annotated[
    Annotated[float, Field(ge=0)] | Literal["black", "white"], WrapValidator(_luminance)
]
Size = Annotated[float, Field(gt=0, le=160)]
Contrast = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Canvas:
    """The display on which a stimulus is to be drawn."""

    screen: Screen
    curve: LuminanceCurve
    background: float  # cd/m²
    refresh_hz: float
    folder: Path = Path()  # the config's, from which files are named
    font: str | None = None
    window: Any = None  # PsychoPy's; None until one is open


@dataclass(frozen=True)
class Needs:
    """What a stimulus needs of a display. A real session is refused on one that falls short."""

    box: Box | None = None  # all of it must be on the screen
    contrast: float = 0.0  # its luminance goes this share above and below the background
    luminance: float | None = None  # or it is drawn at this many cd/m²
    adds_up: bool = True  # false for dots, lines and letters, which may saturate on each other
    frequency_c_deg: float = 0.0  # the finest that it holds
    temporal_hz: float = 0.0  # the fastest change at any one place
    finest_deg: float = math.inf  # the width of its thinnest dot or line
    moves: bool = False  # then one frame is too few
    ramp_s: float = 0.0  # it must last twice this to reach its contrast
    files: tuple[str, ...] = ()  # they must exist, and stay as they are until a session is over
    opaque: bool = False  # whether it covers the stimuli before it, in place of adding to them


class Stimulus(BaseModel, ABC):
    """Something to show. A subclass declares its parameters as typed fields, and gives `frames`.

    It should give `needs` too, or nothing about it is checked against the display. In a config,
    each numeric parameter may be an expression. A parameter named for its unit (`_deg`, `_s`, …)
    gets that unit in the Methods text. An instance holds one trial's values and never changes.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    x_deg: float = Field(default=0, ge=-80, le=80)
    """Of its centre, rightward from the fixation dot."""
    y_deg: float = Field(default=0, ge=-80, le=80)
    """Of its centre, upward."""

    @abstractmethod
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        """Give the items of each refresh in turn; a generator will do.

        Args:
            canvas: The display. Refresh n comes n / canvas.refresh_hz seconds after the first.
            count: How many refreshes will be shown, or None if that depends on the answer.
            rng: The only source of random numbers, so that a seed fixes every frame.

        Returns:
            A sequence of items for each refresh. If they run out, the last one stays.
        """

    def needs(self, canvas: Canvas) -> Needs:
        """State what it needs of a display."""
        return Needs()

    def envelope(self, degrees: Array) -> Array:
        """Give the share of its contrast that it has within its box, at places (..., 2)."""
        return np.ones(degrees.shape[:-1])
