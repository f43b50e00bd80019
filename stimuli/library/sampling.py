"""Random patterns that are drawn afresh at a steady rate, and samples with exact moments."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Callable, Iterator

import numpy as np
from pydantic import Field
from typing_extensions import Self, override

from stimuli.display.timing import same_rate
from stimuli.geometry import Array
from stimuli.library.stimulus import Canvas, ColouredStimulus, Frames

MOST_SDS = 3.0  # how far a Gaussian value may lie from its mean
ROOM = 0.97  # values are pulled in a little further, since restoring the SD pushes them out

Key = tuple[int, int]  # a seed, and the number of a pattern


def standardise(values: Array, limit: float = MOST_SDS, counted: Array | None = None) -> Array:
    """Give a random sample, in place, a mean of exactly 0 and an SD of exactly 1, within a limit.

    Values beyond the limit are pulled in, and the sample is scaled again, until all three hold.

    Args:
        values: Draws from a continuous distribution. A single one becomes 0.
        limit: No value ends up further from 0. It must be at least 2.
        counted: 1 for each value that the mean and the SD are to count, and 0 for the rest.

    Returns:
        The same array.
    """
    count = values.size if counted is None else float(counted.sum())
    if count < 2:
        values[:] = 0
        return values
    while True:
        values -= (values.sum() if counted is None else np.vdot(values, counted)) / count
        squares = np.vdot(values, values if counted is None else values * counted)
        values *= math.sqrt(count / squares)
        if max(values.max(), -values.min()) <= limit:
            return values
        values.clip(-ROOM * limit, ROOM * limit, out=values)


class RandomPattern(ColouredStimulus):
    """The base class of a random pattern that is still, or is replaced at a steady rate."""

    update_hz: float = Field(default=0, ge=0, le=1000)
    """The number of fresh patterns a second, which must divide the refresh rate. At 0 the pattern
    is still."""
    seed: int | None = Field(default=None, ge=0, lt=10**12)
    """Freezes the random pattern, so that all trials with the same seed show the same frames. By
    default each trial's are different."""

    @override
    def frames(self, canvas: Canvas, count: int | None, rng: np.random.Generator) -> Frames:
        return self.adjusted_frames(canvas, count, rng, lambda: self)

    @override
    @abstractmethod
    def adjusted_frames(
        self,
        canvas: Canvas,
        count: int | None,
        rng: np.random.Generator,
        current: Callable[[], Self],
    ) -> Frames: ...

    @staticmethod
    def _keys(
        canvas: Canvas, rng: np.random.Generator, current: Callable[[], "RandomPattern"]
    ) -> Iterator[Key]:
        """Yield for each refresh the key that seeds its pattern, so that none needs the last."""
        trials_seed = int(rng.integers(2**63))
        number = 0
        for age in itertools.count():
            now = current()
            if now.update_hz and age and age % now._refreshes_each(canvas) == 0:
                number += 1
            yield trials_seed if now.seed is None else now.seed, number

    def _refreshes_each(self, canvas: Canvas) -> int:
        return max(1, round(canvas.refresh_hz / self.update_hz))

    def _rate_problems(self, canvas: Canvas) -> tuple[str, ...]:
        refresh_hz = canvas.refresh_hz
        if not self.update_hz or same_rate(
            refresh_hz / self._refreshes_each(canvas), self.update_hz
        ):
            return ()
        exact = max(1, refresh_hz / self.update_hz)
        nearest = (f"{refresh_hz / n:.4g}" for n in sorted({math.floor(exact), math.ceil(exact)}))
        return (
            f"a pattern cannot be replaced {self.update_hz:g} times a second at {refresh_hz:.4g} "
            "Hz, since each pattern must last a whole number of refreshes; make update_hz "
            f"{' or '.join(nearest)}",
        )
