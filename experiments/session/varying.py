"""The order in which one track meets the combinations of a trial's `vary` values."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Array
from experiments.storage.headers import Value

Combination = dict[str, Value]
_ATTEMPTS = 30


class Cycles:
    """Gives every combination once a cycle, in shuffled order.

    If the trials end within a cycle, that cycle's combinations are chosen so that each name's
    levels still come as evenly as they can.

    Args:
        vary: The levels of each name.
        trials: How many are planned; None if there is no plan, as for practice.
        rng: Chooses the last cycle's combinations.
    """

    def __init__(
        self, vary: Mapping[str, Sequence[Value]], trials: int | None, rng: np.random.Generator
    ) -> None:
        self._vary, self._trials, self._rng = vary, trials, rng
        self._every = combinations(vary)
        self._done = 0
        self._unseen: list[Combination] = []
        self._planned: list[Combination] = []

    def next(self, rng: np.random.Generator) -> Combination:
        """Draw the next trial's combination. It stays due until `remove` is told of it."""
        self._begin_cycle_if_due()
        due = self._planned or self._unseen
        return due[rng.integers(len(due))]

    def remove(self, shown: Combination) -> None:
        """Take note of a valid trial's combination."""
        self._begin_cycle_if_due()
        self._unseen.remove(shown)
        if shown in self._planned:
            self._planned.remove(shown)
        self._done += 1

    def _begin_cycle_if_due(self) -> None:
        if self._unseen:
            return
        self._unseen = list(self._every)
        left = (self._trials or 0) - self._done
        rows = self._balanced_rows(left) if 0 < left < len(self._every) else []
        self._planned = [self._every[row] for row in rows]

    def _balanced_rows(self, count: int) -> list[int]:
        sizes = [len(levels) for levels in self._vary.values()]
        places = np.indices(sizes).reshape(len(sizes), -1)  # (names, combinations)
        for _ in range(_ATTEMPTS):  # the last few picks can run into a dead end
            rows = self._least_used(places, count)
            uses = [np.bincount(own[rows], minlength=own.max() + 1) for own in places]
            if max(map(np.ptp, uses)) <= 1:
                break
        return rows

    def _least_used(self, places: Array, count: int) -> list[int]:
        """Take, again and again, the combination whose levels have been taken least."""
        weights = places.max(axis=1) + 1
        uses = self._rng.random(len(self._every))  # under 1, so it only breaks ties
        rows = []
        for _ in range(count):
            rows.append(int(uses.argmin()))
            uses += weights @ (places == places[:, rows[-1], None])
            uses[rows[-1]] = np.inf
        return rows


def combinations(vary: Mapping[str, Sequence[Value]]) -> list[Combination]:
    """List every combination of the levels."""
    return [dict(zip(vary, levels, strict=True)) for levels in itertools.product(*vary.values())]
