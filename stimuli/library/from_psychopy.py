"""Any PsychoPy stimulus, with psilab's luminance correction."""

import itertools
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from typing_extensions import Self, override

from stimuli.display.scene import Drawing
from stimuli.display.text import TextStyle
from stimuli.library.stimulus import Canvas, Frames, Stimulus


class PsychoPyStimulus(Stimulus):
    """The base class of a stimulus that PsychoPy draws.

    A subclass declares its parameters as annotated attributes, and defines `create`. If it changes
    over time, it defines `update` too.

    PsychoPy's colours are contrasts about the background, gun by gun: 0 is the background, 1
    twice its light, and −1 no light. The window's units are `degFlat`.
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
        np.random.seed(rng.integers(2**32))  # noqa: NPY002 (DotStim and NoiseStim draw from it)
        drawable = self.create(canvas.window)
        times = (frame / canvas.refresh_hz for frame in itertools.count())
        return ([Drawing(partial(self._draw, drawable, s), canvas.grey_pictures)] for s in times)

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
        shown = drawable = None
        for frame in itertools.count():  # it is made again at each change, but its time runs on
            now = current()
            if now != shown:
                shown = now
                np.random.seed(seed)  # noqa: NPY002
                drawable = now.create(canvas.window)
            draw = partial(now._draw, drawable, frame / canvas.refresh_hz)
            yield [Drawing(draw, canvas.grey_pictures)]

    def _draw(self, drawable: Any, seconds: float) -> None:
        self.update(drawable, seconds)
        drawable.draw()
