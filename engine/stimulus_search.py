"""The search for the candidate stimuli that reach a study's aim soonest.

It is a pattern search over the ends, spacing and density of each dimension's grid. Every layout is
scored on the same simulated observers, and a move must gain more than two standard errors.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse, product

import numpy as np

from engine.arrays import Array
from engine.errors import DesignError
from engine.models.likelihoods import saturated_log_likelihood

Range = tuple[float, float]
_FEWEST_STEPS = 3
_USUAL_STEPS = 9
_DENSER = 1.5
_GROWTH = 2.3  # the most by which the number of candidates may be multiplied
_FIRST_REACH = 0.3  # of a span, by which a move shifts its end
_LAST_REACH = 0.05
_CLOSE = 0.01  # of a span; an end is brought this near to where a problem begins
_LEAST_GAIN = 6.0  # the log likelihood that a split must gain; chance seldom gives as much


@dataclass(frozen=True)
class Span:
    """One dimension's evenly spaced values.

    Attributes:
        low: The least value.
        high: The greatest value.
        steps: The number of values.
        log: Whether they are spaced by equal ratios.
    """

    low: float
    high: float
    steps: int
    log: bool = False

    @classmethod
    def like(cls, values: Array, limits: Range) -> "Span":
        """Give the span within the limits that is most like some ascending values."""
        low, high = np.clip(values[[0, -1]], *limits).tolist()
        if low >= high:
            low, high = limits
        log = False
        if len(values) > 2 and min(low, values[0]) > 0:
            log_steps = np.diff(np.log(values))
            log = bool(log_steps.std() < 1e-9 + 0.3 * log_steps.mean())
        return cls(low, high, len(values) if len(values) > 1 else _USUAL_STEPS, log)

    def moved(self, low: float, high: float, limits: Range) -> "Span":
        """Shift each end by a share of the span, to a round number within the limits."""

        def shifted(end: float, share: float) -> float:
            if not share:
                return end
            if self.log:
                return _round(end * (self.high / self.low) ** share, None)
            return _round(end + share * (self.high - self.low), self.high - self.low)

        return replace(
            self,
            low=max(shifted(self.low, low), limits[0]),
            high=min(shifted(self.high, high), limits[1]),
        )


Layout = tuple[Span, ...]  # one for each dimension that may change
# Gives each layout's score for every observer, higher being better; None if it cannot be used.
Score = Callable[[Sequence[Layout]], Sequence[Array | None]]


def search(
    start: Layout, limits: Sequence[Range], score: Score, most: int, selective: bool = False
) -> list[Layout]:
    """Search for the layout of stimuli that scores best.

    Args:
        start: The layout to start from, within the limits.
        limits: The least and the greatest value that each dimension may have.
        score: Is called once a round, with layouts that it has not seen.
        most: The most layouts to try.
        selective: Whether the rule picks the best candidate. More of them then cannot hurt, so
            density is not searched, and a layout that has moved is made denser at the end.

    Returns:
        The layout to take, and then the others that were tried, best first.
    """
    tried: dict[Layout, Array | None] = {}
    best = start
    reach = _FIRST_REACH
    largest = _GROWTH * _size(start)
    proposed = [start, *(_whole(start, limits, [log] * len(start)) for log in (False, True))]
    while len(tried) < most and reach >= _LAST_REACH:
        first_round = not tried
        new = [p for p in dict.fromkeys(proposed) if p not in tried and _usable(p, largest)]
        new = new[: most - len(tried)]
        if new:
            tried |= zip(new, score(new), strict=True)
        gains = {layout: assured_gain(tried[layout], tried[best]) for layout in new}
        better = sorted((k for k in new if gains[k] > 0), key=gains.__getitem__, reverse=True)
        proposed = [_combined(best, better)] if better and not first_round else []
        if better:
            best = better[0]
        elif not first_round:
            reach /= 2
        moves = _neighbours(best, limits, reach)
        proposed += [move for move in moves if not selective or _size(move) == _size(best)]
    means = {layout: float(s.mean()) for layout, s in tried.items() if s is not None}
    ranked = sorted(means, key=lambda layout: (layout != best, -means[layout]))
    if selective and best != start:
        factor = 2 ** (1 / len(best))
        ranked.insert(0, tuple(replace(span, steps=round(span.steps * factor)) for span in best))
    return ranked


def widest(
    start: Layout, limits: Sequence[Range], problem: Callable[[Layout], str]
) -> tuple[Layout, dict[int, str]]:
    """Move each end in turn as near its limit as it can go with no problem.

    Args:
        start: The layout to start from.
        limits: The least and the greatest value that each dimension may have.
        problem: Says why a layout cannot be used, or gives an empty text if it can.

    Returns:
        The widest layout, and the problem that stopped each dimension, by the dimension's index.

    Raises:
        DesignError: If every part of `start` that was tried has a problem.
    """
    whole = _whole(start, limits, [span.log for span in start])
    if not problem(whole):
        return whole, {}
    parts = (
        tuple(span.moved(low, high, limit) for span, limit in zip(start, limits, strict=True))
        for low, high in ((0, 0), (0.4, -0.4), (0, -0.9), (0.9, 0))
    )
    if (inside := next(filterfalse(problem, parts), None)) is None:
        raise DesignError(f"no stimuli in the allowed ranges could be used: {problem(start)}")
    reasons: dict[int, str] = {}
    for (place, goal), end in product(enumerate(whole), ("low", "high")):
        good = getattr(inside[place], end)
        attempt = bad = getattr(goal, end)
        while attempt != good:
            layout = _with(inside, place, replace(inside[place], log=goal.log, **{end: attempt}))
            if reason := problem(layout):
                bad = attempt
                reasons[place] = reason
            else:
                good = attempt
                inside = layout
            scale = math.log if goal.log else float
            width = scale(inside[place].high) - scale(inside[place].low)
            middle = math.sqrt(good * bad) if goal.log else (good + bad) / 2
            attempt = _round(middle, None if goal.log else width)
            near = abs(scale(bad) - scale(good)) < _CLOSE * width
            if near or not min(good, bad) < attempt < max(good, bad):
                break
    return inside, reasons


@dataclass(frozen=True)
class Split:
    """The observers on one side of a parameter's value, who fail more often than the rest.

    Attributes:
        parameter: Its name.
        value: The boundary.
        below: Whether they lie below it.
        inside: Which observers they are, of shape (observers,).
    """

    parameter: str
    value: float
    below: bool
    inside: Array


def hardest(values: Mapping[str, Array], failed: Array) -> Split | None:
    """Find the one boundary that best marks out the observers who failed, if any does.

    Args:
        values: The observers' values of each parameter, of shape (observers,).
        failed: Which observers failed, as booleans of the same shape.
    """
    count = len(failed)
    if count < 2:
        return None
    total = failed.sum()
    sizes = np.arange(1, count)  # of the lower side, for a boundary after each observer
    split = None
    best_gain = _LEAST_GAIN
    for name, column in values.items():
        ordered = np.sort(column)
        lower = failed[column.argsort()].cumsum()[:-1]
        gains = _fit(lower, sizes) + _fit(total - lower, count - sizes) - _fit(total, count)
        place = int(np.where(np.diff(ordered) > 0, gains, 0).argmax())
        if gains[place] > best_gain and ordered[place] < ordered[place + 1]:
            value = ordered[place : place + 2].mean()
            below = lower[place] > total * sizes[place] / count
            split = Split(name, float(value), bool(below), (column < value) == below)
            best_gain = gains[place]
    return split


def _fit(failures: Array, count: Array | int) -> Array:
    """Give the log likelihood of some failures at their own observed rate."""
    return saturated_log_likelihood(np.array([failures, count - failures]))


def _round(value: float, width: float | None) -> float:
    """Keep two digits of the value, or of a linear span's width."""
    return round(float(value), 1 - math.floor(math.log10(width or value)))


def _size(layout: Layout) -> int:
    return math.prod(span.steps for span in layout)


def _usable(layout: Layout, largest: float) -> bool:
    return _size(layout) <= largest and all(
        span.low < span.high and span.steps >= 2 and (span.low > 0 or not span.log)
        for span in layout
    )


def _with(layout: Layout, place: int, span: Span) -> Layout:
    return (*layout[:place], span, *layout[place + 1 :])


def _whole(start: Layout, limits: Sequence[Range], logs: Sequence[bool]) -> Layout:
    """Stretch each span to its limits, in equal ratios where that is asked for and possible."""
    return tuple(
        Span(low, high, span.steps, log and low > 0)
        for span, (low, high), log in zip(start, limits, logs, strict=True)
    )


def _neighbours(layout: Layout, limits: Sequence[Range], reach: float) -> list[Layout]:
    """Give each kind of move for all the dimensions in turn, the likeliest to gain first."""
    ends = ((-reach, 0), (0, reach), (reach, -reach), (reach, 0), (0, -reach))
    moves = [
        [
            replace(span, steps=round(span.steps * _DENSER)),
            replace(span, log=not span.log),
            *(span.moved(low, high, limit) for low, high in ends),
            replace(span, steps=max(_FEWEST_STEPS, round(span.steps / _DENSER))),
        ]
        for span, limit in zip(layout, limits, strict=True)
    ]
    kinds = zip(*moves, strict=True)
    return [_with(layout, place, span) for kind in kinds for place, span in enumerate(kind)]


def assured_gain(scores: Array | None, present: Array | None) -> float:
    """Give the mean gain of one layout's scores over another's, less two standard errors.

    Args:
        scores: A layout's scores, of shape (observers,); None if it cannot be used.
        present: The same observers' scores on the layout to beat; None if that cannot be used.
    """
    if scores is None:
        return -math.inf
    if present is None:
        return float(np.exp(scores.mean()))  # any usable layout gains, and a better one gains more
    gains = scores - present
    return float(gains.mean() - 2 * gains.std() / math.sqrt(max(1, len(gains) - 1)))


def _combined(present: Layout, better: Sequence[Layout]) -> Layout:
    """Make at once the best move that was found for each dimension."""
    return tuple(
        next((layout[place] for layout in better if layout[place] != span), span)
        for place, span in enumerate(present)
    )
