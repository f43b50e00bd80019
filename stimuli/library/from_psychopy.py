"""Any PsychoPy stimulus, with psilab's luminance correction."""

import itertools
from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np
from typing_extensions import override

from stimuli.display.scene import Drawing
from stimuli.display.text import TextStyle
from stimuli.library.stimulus import Canvas, Frames, Stimulus


class PsychoPyStimulus(Stimulus):
    """A subclass declares its parameters and gives `create`, and `update` if it changes.

    PsychoPy's colours are contrasts about the background: 0 is the background, 1 twice its
    luminance, and −1 no light. The window's units are `degFlat`.
    """

    @abstractmethod
    def create(self, window: Any) -> Any:
        """Make anything that has a `draw()`, before the trial. Import psychopy.visual in here."""

    def update(self, made: Any, seconds: float) -> None:
        """Change what `create` made, for the refresh that comes this long after its first."""

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        if canvas.window is None:  # a screenshot can only say where it would be
            style = TextStyle(canvas.screen, 0.7, canvas.curve.black)
            return [[style.stimulus(f"[{type(self).__name__}]", self.x_deg, self.y_deg, False)]]
        np.random.seed(rng.integers(2**32))  # noqa: NPY002 (DotStim and NoiseStim draw from it)
        made = self.create(canvas.window)
        times = (frame / canvas.refresh_hz for frame in itertools.count())
        return ([Drawing(partial(self._draw, made, seconds))] for seconds in times)

    def _draw(self, made: Any, seconds: float) -> None:
        self.update(made, seconds)
        made.draw()
