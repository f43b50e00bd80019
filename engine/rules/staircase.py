"""Transformed and weighted up-down staircases."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from typing_extensions import Self, override

from engine.arrays import Array, chunks, stream, take
from engine.errors import TrackKeyError
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.rules.rule import Rule, TrackState

Steps = int | list[int]
_SAMPLES = 200  # of a model's parameters, for its typical curve
_STUCK = 0.3  # the share of its trials at an end of the grid that shows a staircase to be stuck
_LEAST_TRIALS = 10  # a shorter staircase may not have left its start


class Staircase(Rule):
    """Moves along one dimension's grid, and stays at an end. Other dimensions are drawn at random.

    A reversal is a trial after which it moves the other way, or would but for an end.
    """

    estimate_name = "reversal mean"

    dimension: str | None = None
    """The stimulus dimension to move along. You may leave this out if only one dimension has
    several levels."""
    start: float | None = None
    """The level of the first trial, which is rounded to the grid. By default the staircase starts
    at the easy end."""
    down: int = 3
    """The staircase moves down after this many responses of 1 in a row."""
    up: int = 1
    """The staircase moves up after this many responses of 0 in a row."""
    step: Steps = 1
    """The size of a move, in levels of the grid. If you give a list, the staircase goes on to the
    next size at each reversal, and then keeps the last."""
    step_up: Steps | None = None
    """The size of a move up, if it differs from `step`. This makes a weighted staircase."""
    initial_rule: bool = False
    """Whether the staircase moves after every response until its first reversal, as PsychoPy's does
    by default."""
    inverted: bool = False
    """Whether a move down goes to larger values. Use it for a dimension such as noise, on which
    larger values are harder."""
    skip_reversals: int = 0
    """The number of early reversals to leave out of the mean."""

    def __post_init__(self) -> None:
        self._reversal_places: list[int] = []
        self._shown: list[float] = []

    @override
    def check(
        self, candidates: Candidates, models: Sequence[Model], targets: tuple[str, ...]
    ) -> None:
        levels = np.unique(candidates.columns[self._dimension(candidates)])
        if self.start is not None and not levels[0] - 1e-9 <= self.start <= levels[-1] + 1e-9:
            raise TrackKeyError("start", f"give a level from {levels[0]:g} to {levels[-1]:g}")
        for key in ("down", "up", "step", "step_up"):
            value = getattr(self, key)
            if value is not None and min(_listed(value), default=0) < 1:
                raise TrackKeyError(key, "use whole numbers of 1 or more")
        if self.skip_reversals < 0:
            raise TrackKeyError("skip_reversals", "use a whole number of 0 or more")

    @override
    def begin(self, state: TrackState) -> None:
        self._name = self._dimension(state.candidates)
        column = state.candidates.columns[self._name]
        self._levels = np.unique(column)  # up is toward the last
        self._is_geometric = self._has_geometric_mean(state.candidates)
        if self.inverted:
            self._levels = self._levels[::-1]
        self._rows = [np.flatnonzero(column == level) for level in self._levels]
        self._place = len(self._levels) - 1 if self.start is None else self._nearest(self.start)
        self._run = 0  # responses of 1 in a row, or minus those of 0
        self._direction = 0

    @override
    def choose(self, state: TrackState) -> int:
        return state.pick(self._rows[self._place])

    @override
    def learn(self, state: TrackState, stimulus: dict[str, float], response: int) -> None:
        self._place = self._nearest(stimulus[self._name])
        self._shown.append(float(self._levels[self._place]))
        self._run = max(self._run, 0) + 1 if response else min(self._run, 0) - 1
        hurrying = self.initial_rule and not self.reversals
        if not hurrying and -self.up < self._run < self.down:
            return
        direction = -1 if response else 1
        if direction == -self._direction:
            self._reversal_places.append(self._place)
        steps = self._steps(direction)
        moved = self._place + direction * steps[min(self.reversals, len(steps) - 1)]
        self._place = min(max(moved, 0), len(self._levels) - 1)
        self._run = 0
        self._direction = direction

    @property
    @override
    def reversals(self) -> int:
        return len(self._reversal_places)

    @override
    def estimate(self) -> float | None:
        kept = self._levels[self._reversal_places[self.skip_reversals :]]
        if not len(kept):
            return None
        if self._is_geometric:
            return float(np.exp(np.log(kept).mean()))
        return float(kept.mean())

    @override
    def aim(self, chances: Array) -> float | None:
        """Give the level at which its last steps balance (Levitt's), if the grid spans it."""
        yes = np.array([chances[1, rows].mean() for rows in self._rows])
        crossings = np.flatnonzero((yes[:-1] < self._balance) & (yes[1:] >= self._balance))
        if len(crossings) != 1:
            return None
        pair = slice(crossings[0], crossings[0] + 2)
        return float(np.interp(self._balance, yes[pair], self._levels[pair]))

    @override
    def result(self) -> dict[str, Any]:
        levels = self._levels[self._reversal_places].tolist()
        result: dict[str, Any] = {
            "reversals": len(levels),
            "reversal_levels": levels,
            "reversal_mean": self.estimate(),
        }
        if side := stuck_side(self._shown, self._levels.min(), self._levels.max()):
            result["censored"] = side
        return result

    @classmethod
    @override
    def suited_to(cls, candidates: Candidates, models: Sequence[Model]) -> Self:
        """Move along the dimension that the first model says matters most, in shrinking steps."""
        names = _movable(candidates)
        if not names or not models:
            return cls()
        model = models[0]
        yes = np.empty(len(candidates))  # P(response = 1), averaged over the parameters' ranges
        points = model.at(stream(0).random((_SAMPLES, len(model.free))))
        for rows in chunks(len(yes), _SAMPLES):
            yes[rows] = model.table(take(candidates.columns, rows), points)[1].mean(axis=1)
        curves = {}
        for name in names:
            places = np.unique(candidates.columns[name], return_inverse=True)[1]
            curves[name] = np.bincount(places, yes) / np.bincount(places)
        name = max(names, key=lambda name: np.ptp(curves[name]))
        curve = curves[name]
        levels = np.unique(candidates.columns[name])
        forced_choice = curve.min() > 0.4  # then 50% is no threshold, and the start must be easy
        steps = sorted({max(1, round(len(curve) / parts)) for parts in (8, 16, 32)}, reverse=True)
        return cls(
            dimension=name,
            start=None if forced_choice else float(levels[np.abs(curve - 0.5).argmin()]),
            down=3 if forced_choice else 1,
            step=steps,
            initial_rule=True,
            inverted=bool(curve[-1] < curve[0]),
            skip_reversals=len(steps) - 1,
        )

    @override
    def describe(self, candidates: Candidates) -> str:
        if self._steps(-1) == self._steps(1):
            return f"chosen by a {self.down}-down, {self.up}-up staircase (Levitt, 1971)"
        return f"chosen by a weighted {self.down}-down, {self.up}-up staircase (Kaernbach, 1991)"

    @override
    def details(self, candidates: Candidates, words: Callable[[str], str] = str) -> list[str]:
        name = self._dimension(candidates)
        levels = np.unique(candidates.columns[name])
        start = levels[0] if self.inverted else levels[-1]
        if self.start is not None:
            start = levels[np.abs(levels - self.start).argmin()]
        steps = _steps_in_words(self._steps(-1))
        if self._steps(-1) != self._steps(1):
            steps += f" when going down, and by {_steps_in_words(self._steps(1))} when going up"
        sentences = [
            f"The staircase started with the {words(name)} at {start:.4g}, and moved it by {steps}."
        ]
        if self.inverted:
            sentences.append("A step down made it larger.")
        if self.initial_rule:
            sentences.append("Until the first reversal, it moved after every response.")
        if len(levels) < len(candidates):
            sentences.append("The other stimulus dimensions varied at random.")
        mean = "geometric" if self._has_geometric_mean(candidates) else "arithmetic"
        skipped = {0: "", 1: " but the first"}.get(
            self.skip_reversals, f" but the first {self.skip_reversals}"
        )
        sentences.append(f"The staircase's result was the {mean} mean of all reversals{skipped}.")
        return sentences

    def _has_geometric_mean(self, candidates: Candidates) -> bool:
        name = self._dimension(candidates)
        levels = np.unique(candidates.columns[name])
        return (name in candidates.logarithmic and levels[0] > 0) or _in_equal_ratios(levels)

    def _dimension(self, candidates: Candidates) -> str:
        names = _movable(candidates)
        if self.dimension in names or (self.dimension is None and len(names) == 1):
            return self.dimension or names[0]
        raise TrackKeyError(
            "dimension",
            "name a dimension with several numbers on this track: "
            + (" or ".join(names) or "there is none"),
        )

    @cached_property
    def _balance(self) -> float:
        """The chance of a response of 1 at which it drifts neither way."""
        yes = np.linspace(0, 1, 2001)[1:-1]
        ones = yes ** (self.down - 1)
        zeros = (1 - yes) ** (self.up - 1)
        goes_down = ones * (1 - (1 - yes) ** self.up) / (ones + zeros - ones * zeros)
        down = self._steps(-1)[-1]
        up = self._steps(1)[-1]
        return float(np.interp(up / (up + down), goes_down, yes))

    def _steps(self, direction: int) -> list[int]:
        return _listed(self.step_up if direction > 0 and self.step_up else self.step)

    def _nearest(self, level: float) -> int:
        return int(np.abs(self._levels - level).argmin())


def stuck_side(levels: Sequence[float], least: float, most: float) -> Literal["", "above", "below"]:
    """Say whether a staircase sat at an end of its grid, so that its threshold lies beyond it.

    It did if 30% of its trials were there, counted from the first time that it turned back.
    One that never turned back is judged by where it ended.

    Args:
        levels: The levels that were shown, in order.
        least: The grid's lowest level.
        most: The grid's highest level.

    Returns:
        The side of the grid on which the threshold lies; empty if the staircase was not stuck.
    """
    if len(levels) < _LEAST_TRIALS:
        return ""
    steps = np.sign(np.diff(levels))
    moves = np.flatnonzero(steps)
    turns = moves[1:][steps[moves[1:]] != steps[moves[:-1]]]
    settled = np.array(levels[turns[0] :] if len(turns) else levels[-1:])
    at_top = np.isclose(settled, most, atol=0).mean()
    at_bottom = np.isclose(settled, least, atol=0).mean()
    if max(at_top, at_bottom) < _STUCK:
        return ""
    return "above" if at_top > at_bottom else "below"


def _movable(candidates: Candidates) -> list[str]:
    columns = candidates.columns.items()
    return [name for name, values in columns if np.ptp(values) and name not in candidates.labels]


def _listed(steps: Steps) -> list[int]:
    return steps if isinstance(steps, list) else [steps]


def _steps_in_words(steps: list[int]) -> str:
    first = "1 level" if steps[0] == 1 else f"{steps[0]} levels"
    if len(steps) == 1:
        return f"{first} at a time"
    later = ", then ".join(map(str, steps[1:]))
    change = "from the first reversal on" if len(steps) == 2 else "at successive reversals"
    return f"{first} at first ({later} {change})"


def _in_equal_ratios(levels: Array) -> bool:
    if len(levels) < 3 or levels.min() <= 0:
        return False
    return bool(np.allclose(levels[1:] / levels[:-1], levels[1] / levels[0], rtol=1e-6))
