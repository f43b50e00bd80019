"""A stimulus that follows the subject's setting, in the method of adjustment."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from typing_extensions import override

from stimuli.display.scene import Item
from stimuli.errors import DisplayError
from stimuli.library.stimulus import Canvas, Frames, Stimulus, endless


class Adjusted(Stimulus):
    """Stands in a phase's `show` for a stimulus that depends on an `Adjustment`'s setting.

    Before the question opens, the stimulus has the setting at which it will start. After the
    answer, it keeps the last one.

    Example:
        A Gabor whose contrast is the setting of the question named "answer"::

            Adjusted(make=lambda level: Gabor(size_deg=4, frequency_c_deg=2, contrast=level))
    """

    make: Callable[[float], Stimulus]
    """Makes the stimulus for a setting. The checks call it across the whole range."""
    question: str = "answer"
    """The name of the question whose setting it follows."""

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        raise DisplayError("an Adjusted stimulus can be shown only in a trial that adjusts it")

    def following(
        self,
        setting: Callable[[], float],
        canvas: Canvas,
        count: int | None,
        rng: np.random.Generator,
    ) -> Iterator[Sequence[Item]]:
        """Produce each refresh's items without end, for the setting at the time they are asked for.

        Args:
            setting: Reads the setting.
            canvas: As for `frames`.
            count: As for `frames`.
            rng: As for `frames`.
        """
        value = setting()
        stimulus = self.make(value)

        def current() -> Stimulus:
            nonlocal value, stimulus
            if setting() != value:
                value = setting()
                stimulus = self.make(value)
            return stimulus

        while True:
            kind = type(current())
            for items in endless(current().adjusted_frames(canvas, count, rng, current)):
                yield items
                if type(current()) is not kind:  # as when it is shown only at some settings
                    break
