"""Any PsychoPy stimulus, with psilab's luminance correction."""

import itertools
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from typing_extensions import Self, override

from stimuli.display.colour_spaces import ColourSpaces
from stimuli.display.scene import Drawing
from stimuli.display.text import TextStyle
from stimuli.library.stimulus import Canvas, Frames, Stimulus


class PsychoPyStimulus(Stimulus):
    """The base class of a stimulus that PsychoPy draws.

    A subclass declares its parameters as annotated attributes, and defines `create`. If it changes
    over time, it defines `update` too.

    PsychoPy's colours are contrasts about the background, gun by gun: 0 is the background, 1
    twice its light, and −1 a gun that is off. Colours in its `dkl` space get the monitor's
    calibration. The window's units are `degFlat`.
    """

    @abstractmethod
    def create(self, window: Any) -> Any:
        """Make the PsychoPy stimulus, before the trial.

        Import `psychopy.visual` in here, since that import fails on a computer with no desktop.

        Args:
            window: PsychoPy's window.

        Returns:
            Anything that has a `draw()`, such as a `GratingStim`.
        """

    def update(self, drawable: Any, seconds: float, /) -> None:
        """Change the PsychoPy stimulus, just before each refresh. By default, it stays still.

        Args:
            drawable: What `create` returned.
            seconds: The time from the stimulus's first refresh to this one.
        """

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        if canvas.window is None:  # a screenshot can only say where it would be
            style = TextStyle(canvas.screen, 0.7, canvas.curve.black)
            return [[style.stimulus(f"[{type(self).__name__}]", self.x_deg, self.y_deg, False)]]
        spaces = ColourSpaces(canvas.palette)
        drawable = self._created(canvas, spaces, rng.integers(2**32))
        return (self._drawn(drawable, frame, canvas, spaces) for frame in itertools.count())

    @override
    def adjusted_frames(
        self,
        canvas: Canvas,
        count: int | None,
        rng: np.random.Generator,
        current: Callable[[], Self],
    ) -> Frames:
        if canvas.window is None:
            yield from self.frames(canvas, count, rng)
            return
        seed = rng.integers(2**32)
        spaces = ColourSpaces(canvas.palette)
        shown = drawable = None
        for frame in itertools.count():  # it is made again at each change, but its time runs on
            now = current()
            if now != shown:
                shown = now
                drawable = now._created(canvas, spaces, seed)
            yield now._drawn(drawable, frame, canvas, spaces)

    def _created(self, canvas: Canvas, spaces: ColourSpaces, seed: Any) -> Any:
        np.random.seed(seed)  # noqa: NPY002 (DotStim and NoiseStim draw from it)
        with _calibrated(canvas, spaces):
            return self.create(canvas.window)

    def _drawn(
        self, drawable: Any, frame: int, canvas: Canvas, spaces: ColourSpaces
    ) -> list[Drawing]:
        def draw() -> None:
            with _calibrated(canvas, spaces):
                self.update(drawable, frame / canvas.refresh_hz)
                drawable.draw()

        return [Drawing(draw, canvas.grey_pictures, spaces)]


def _calibrated(canvas: Canvas, spaces: ColourSpaces) -> AbstractContextManager[None]:
    """A stimulus that is shown in grey has no colours to calibrate."""
    return nullcontext() if canvas.grey_pictures else spaces.in_force()
