"""The base class of every stimulus, built in or a lab's own."""

import copy
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, WrapValidator, model_validator
from typing_extensions import Self

from stimuli.colour import Colour, Palette, as_light, contradiction
from stimuli.display.scene import Item
from stimuli.geometry import Array, Box, Screen
from stimuli.luminance import Light, LuminanceCurve

Frames = Iterable[Sequence[Item]]  # what a stimulus draws on each refresh


def endless(frames: Frames) -> Iterator[Sequence[Item]]:
    """Go through a stimulus's frames. One that runs out of them stays as its last."""
    items: Sequence[Item] = ()
    for items in frames:
        yield items
    yield from itertools.repeat(items)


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
    """What a stimulus may know about the display on which it is drawn.

    Attributes:
        screen: The screen's geometry, which converts between degrees and pixels.
        curve: The monitor's luminance curve. `curve.black` and `curve.white` are its range.
        background: The background's luminance, in cd/m².
        refresh_hz: The refresh rate.
        folder: The config's folder, to which the names of files are relative.
        font: The study's font file, or None for the default.
        window: PsychoPy's window. It is None in checks and screenshots, where none is open.
        background_light: The light of a coloured background, or None for a grey one.
        grey_pictures: Whether images and PsychoPy's stimuli are shown without their colours.
    """

    screen: Screen
    curve: LuminanceCurve
    background: float
    refresh_hz: float
    folder: Path = Path()
    font: str | None = None
    window: Any = None
    background_light: Light | None = None
    grey_pictures: bool = False

    @cached_property
    def palette(self) -> Palette:
        """Turns colours into light on this display."""
        return Palette(self.curve, self.background_light or self.background)

    def light(self, luminance: float | str, colour: Colour | None = None) -> Light:
        """Give the `luminance` of a figure's `Dots` or `Bitmap`.

        Args:
            luminance: In cd/m², or "black" or "white", which leave a colour to set its own.
            colour: The figure's colour, or None for grey.
        """
        return self.palette.light(luminance, colour)

    def swing(self, colour: Colour | None = None) -> Light:
        """Give the `swing` of a `Wave` or of `Grains`: what its peak adds at a contrast of 1.

        Args:
            colour: The modulation's colour, or None for a modulation of luminance.
        """
        return self.palette.swing(colour)

    def peak(self, contrast: float, colour: Colour | None = None) -> Light:
        """Give the `luminance` of a `Bitmap` that is a modulation, with values from −1 to 1.

        Args:
            contrast: Its contrast where its value is 1.
            colour: The modulation's colour, or None for a modulation of luminance.
        """
        return as_light(self.palette.background + contrast * np.array(self.swing(colour)))


@dataclass(frozen=True)
class Needs:
    """What a stimulus needs of a display. A real session is refused on one that falls short.

    Each default asks for nothing, so a stimulus states only what applies to it.

    Attributes:
        box: The area that it takes up, in degrees, all of which must be on the screen.
        contrast: How far its luminance goes above and below the background's, as a share of that.
        luminance: The luminance at which it is drawn, if it has one and no contrast: a number of
            cd/m², "black" or "white".
        adds_up: Whether its sum with what it overlaps must be within the monitor's range. It is
            false for dots, lines and letters, which may saturate on each other if they are grey.
        frequency_c_deg: Its highest spatial frequency, which needs 4 pixels a cycle.
        temporal_hz: Its fastest change at any one point, which must be under half the refresh rate.
        finest_deg: The width of its thinnest dot or line, which needs 2 pixels.
        moves: Whether it changes over time, so that one frame would be too few.
        ramp_s: How long its contrast takes to rise. It must be shown for twice as long.
        files: The files that it reads, relative to the config. They must exist, and stay as they
            are until a session is over.
        opaque: Whether it covers the stimuli before it, in place of adding to them.
        colour: The colour that goes with its luminance or its contrast.
        own_colours: Whether it has colours of its own, as a picture may, within its contrast.
        problems: A message for anything else that it needs and this display cannot give.
        has_middle: Whether it is timed from the middle of its duration, which must then be known.
    """

    box: Box | None = None
    contrast: float = 0.0
    luminance: float | str | None = None
    adds_up: bool = True
    frequency_c_deg: float = 0.0
    temporal_hz: float = 0.0
    finest_deg: float = math.inf
    moves: bool = False
    ramp_s: float = 0.0
    files: tuple[str, ...] = ()
    opaque: bool = False
    colour: Colour | None = None
    own_colours: bool = False
    problems: tuple[str, ...] = ()
    has_middle: bool = False


class Stimulus(BaseModel, ABC):
    """The base class of anything that a trial shows.

    A subclass declares its parameters as annotated attributes, and defines `frames`. It should
    define `needs` too, or nothing about it is checked against the display. In a config, each
    numeric parameter may be an expression. A parameter named for its unit (`_deg`, `_s`, …) gets
    that unit in the Methods text. An instance holds one trial's values and never changes.

    Example:
        A white dot that moves rightward::

            class MovingDot(Stimulus):
                speed_deg_s: float

                def frames(self, canvas, count, rng):
                    for frame in itertools.count():
                        x_deg = self.x_deg + self.speed_deg_s * frame / canvas.refresh_hz
                        yield [Dots.at(canvas.screen, [x_deg, self.y_deg], 0.2, canvas.curve.white)]
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    x_deg: float = Field(default=0, ge=-80, le=80)
    """How far the stimulus's centre is to the right of the fixation dot, in degrees."""
    y_deg: float = Field(default=0, ge=-80, le=80)
    """How far the stimulus's centre is above the fixation dot, in degrees."""

    @abstractmethod
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        """Produce what the stimulus draws on each refresh. A generator, even endless, will do.

        Args:
            canvas: The display. Refresh n comes n / canvas.refresh_hz seconds after the first.
            count: How many refreshes will be shown, or None if that depends on the answer.
            rng: The only source of random numbers, so that a seed fixes every frame.

        Returns:
            A list of `Wave`, `Dots`, `Bitmap` and `Grains` items for each refresh. If the lists run
            out, the last one stays, so a still stimulus returns only one.
        """

    def adjusted_frames(
        self,
        canvas: Canvas,
        count: int | None,
        rng: np.random.Generator,
        current: Callable[[], Self],
    ) -> Frames:
        """Produce the frames while the subject changes the parameters, in an adjustment.

        By default, `frames` starts again at each change, with the same random numbers. That suits
        a still stimulus. One that moves must define this, so as to go on from where it is.

        Args:
            canvas: As for `frames`.
            count: As for `frames`.
            rng: As for `frames`.
            current: Gives the stimulus with the parameters that it has now. Call it for each frame.
        """
        while True:
            shown = current()
            for items in endless(shown.frames(canvas, count, copy.deepcopy(rng))):
                yield items
                if current() != shown:
                    break

    def needs(self, canvas: Canvas) -> Needs:
        """State what the stimulus needs of a display, for the checks before a session.

        Args:
            canvas: The display that is being checked.

        Returns:
            Its extent, contrast and finest detail. By default, it needs nothing.
        """
        return Needs()

    def envelope(self, degrees: Array) -> Array:
        """Compute how strong the stimulus is at points in its box, for the check of overlaps.

        Args:
            degrees: Points counted from the screen's centre, of shape (..., 2).

        Returns:
            The share of its full contrast at each, from 0 to 1, of shape (...). By default, 1.
        """
        return np.ones(degrees.shape[:-1])


class ColouredStimulus(Stimulus):
    """The base class of a stimulus that takes a `colour`.

    A subclass passes `self.colour` to `Canvas.light`, `Canvas.swing` or `Canvas.peak` when it makes
    its items, and gives it as the `colour` of its `Needs`.
    """

    colour: Colour | None = None
    """The stimulus's colour: a name, a list of three shares, `xy`, `cone_contrast` or `dkl`. By
    default it is grey."""


class Figure(ColouredStimulus):
    """The base class of a stimulus that has one light throughout, as dots or a shape have."""

    luminance_cd_m2: Luminance = "black"
    """The figure's luminance: a number in cd/m², `black` or `white`. If you give only a `colour`,
    that sets the luminance."""
    opaque: bool | None = None
    """Whether the figure hides the stimuli that are listed before it, and does not add to them. By
    default it hides them only if it has a plain or an `xy` colour. A grey figure that lies on a
    coloured one must state this."""

    @model_validator(mode="after")
    def _has_one_luminance(self) -> Self:
        is_stated = "luminance_cd_m2" in self.model_fields_set
        if is_stated and (problem := contradiction(self.colour, self.luminance_cd_m2)):
            raise ValueError(problem)
        return self

    @property
    def covers(self) -> bool:
        """Whether it covers the stimuli before it. Two colours would add up to a third."""
        if self.opaque is None:
            return self.colour is not None and not self.colour.is_relative
        return self.opaque
