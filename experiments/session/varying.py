"""The order in which one track meets a list's rows and the combinations of `vary`."""

import itertools
from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Array, stream
from experiments.storage.headers import Value

Combination = dict[str, Value]
_ATTEMPTS = 30


class ShuffledCycles:
    """Gives every combination once a cycle, in shuffled order.

    If the trials end within a cycle, that cycle's combinations are chosen so that each name's
    levels still come as evenly as they can.

    Args:
        vary: The levels of each name.
        trials: How many trials are planned; None if there is no plan, as for practice.
        rng: Chooses the last cycle's combinations.
    """

    def __init__(
        self, vary: Mapping[str, Sequence[Value]], trials: int | None, rng: np.random.Generator
    ) -> None:
        self._vary = vary
        self._trials = trials
        self._rng = rng
        self._combinations = combinations(vary)
        self._places: dict[tuple[Value, ...], list[int]] = {}  # a level may be listed twice
        for place, combination in enumerate(self._combinations):
            self._places.setdefault(tuple(combination.values()), []).append(place)
        self._done = 0
        self._unseen: list[int] = []  # the places of those left in the present cycle, ascending
        self._last_cycle: list[Combination] = []  # those still due, if the trials end within it

    def next(self, rng: np.random.Generator) -> Combination:
        """Draw the next trial's combination. It stays due until `remove` is told of it."""
        self._begin_cycle_if_due()
        if self._last_cycle:
            return self._last_cycle[rng.integers(len(self._last_cycle))]
        return self._combinations[self._unseen[rng.integers(len(self._unseen))]]

    def remove(self, shown: Combination) -> None:
        """Take the combination of a valid trial out of the present cycle."""
        self._begin_cycle_if_due()
        for place in self._places[tuple(shown[name] for name in self._vary)]:
            index = bisect_left(self._unseen, place)
            if self._unseen[index : index + 1] == [place]:
                del self._unseen[index]
                break
        if shown in self._last_cycle:
            self._last_cycle.remove(shown)
        self._done += 1

    def _begin_cycle_if_due(self) -> None:
        if self._unseen:
            return
        self._unseen = list(range(len(self._combinations)))
        left = (self._trials or 0) - self._done
        rows = self._balanced_rows(left) if 0 < left < len(self._combinations) else []
        self._last_cycle = [self._combinations[row] for row in rows]

    def _balanced_rows(self, count: int) -> list[int]:
        sizes = [len(levels) for levels in self._vary.values()]
        level_indices = np.indices(sizes).reshape(len(sizes), -1)  # (names, combinations)
        for _ in range(_ATTEMPTS):  # the last few picks can run into a dead end
            rows = self._least_used(level_indices, count)
            uses = [
                np.bincount(levels[rows], minlength=levels.max() + 1) for levels in level_indices
            ]
            if max(map(np.ptp, uses)) <= 1:
                break
        return rows

    def _least_used(self, level_indices: Array, count: int) -> list[int]:
        """Take, again and again, the combination whose levels have been taken least."""
        level_counts = level_indices.max(axis=1) + 1
        uses = self._rng.random(len(self._combinations))  # under 1, so it only breaks ties
        rows = []
        for _ in range(count):
            rows.append(int(uses.argmin()))
            uses += level_counts @ (level_indices == level_indices[:, rows[-1], None])
            uses[rows[-1]] = np.inf
        return rows


class WrittenOrder:
    """Gives one name's levels in the order listed, again and again.

    Each of those levels meets the combinations of the other names in shuffled cycles of its own.

    Args:
        vary: The levels of each name.
        name: The one that keeps its order.
    """

    def __init__(self, vary: Mapping[str, Sequence[Value]], name: str) -> None:
        self._vary = vary
        self._name = name
        self._done = 0
        self._cycles: dict[Value, ShuffledCycles] = {}

    def next(self, rng: np.random.Generator) -> Combination:
        """Draw the next trial's combination. Its level stays due until `remove` is told of it."""
        return self._due().next(rng)

    def remove(self, shown: Combination) -> None:
        """Move on from the combination of a valid trial."""
        self._due().remove(shown)
        self._done += 1

    def _due(self) -> ShuffledCycles:
        levels = self._vary[self._name]
        level = levels[self._done % len(levels)]
        if level not in self._cycles:
            vary = {**self._vary, self._name: [level]}
            self._cycles[level] = ShuffledCycles(vary, None, stream(0))
        return self._cycles[level]


def combinations(vary: Mapping[str, Sequence[Value]]) -> list[Combination]:
    """List every combination of the levels."""
    return [dict(zip(vary, levels, strict=True)) for levels in itertools.product(*vary.values())]
