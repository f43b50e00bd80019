"""Differences between conditions, from each subject's own estimates.

With several subjects the interval is Student's, on each one's difference where they are paired and
by Welch's method where they are not. That holds its 95% with few subjects however much they differ,
which a hierarchical model's interval does not.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from scipy import special

from engine.arrays import Array
from engine.inference.proportions import Z95

Cell = Mapping[str, str]  # a level of each factor
_Z80 = float(special.ndtri(0.9))
_MOSTLY = 0.75  # a mean is open on a side on which more than this share of its scores are
_ALL_PAIRS = 6  # with more levels, each is compared with the first and with its neighbour


@dataclass(frozen=True)
class Estimates:
    """One quantity. Each array is (subjects, cells), with NaN where a subject has no estimate.

    Attributes:
        value: The estimate.
        low: The low end of its 95% interval.
        high: The high end of that interval.
        trials: The number of trials that it rests on.
    """

    value: Array
    low: Array
    high: Array
    trials: Array

    def __getitem__(self, rows: Array | slice) -> "Estimates":
        return Estimates(*(values[rows] for values in vars(self).values()))

    def logarithms(self) -> "Estimates":
        """Give the natural logarithms of a positive quantity, whose interval may reach 0."""
        with np.errstate(divide="ignore"):
            return Estimates(np.log(self.value), np.log(self.low), np.log(self.high), self.trials)

    def at_limits(self) -> "Estimates":
        """Put each censored estimate at the one limit that its data give, which no prior sets."""
        value = np.where(np.isinf(self.high) & np.isfinite(self.low), self.low, self.value)
        value = np.where(np.isinf(self.low) & np.isfinite(self.high), self.high, value)
        return Estimates(value, self.low, self.high, self.trials)

    def scores(self, weights: Array) -> "Estimates":
        """Sum each subject's cells with weights of shape (cells,) or (subjects, cells).

        Intervals are combined as in Zou & Donner (2008). The way from a censored estimate to its
        limit is no random error, so it adds in full. The arrays become (subjects,).
        """
        used = weights != 0

        def total(values: Array) -> Array:
            return np.asarray(np.where(used, values, 0).sum(axis=1))

        value = total(weights * self.value)
        ends = [weights * np.where(used, end - self.value, 0) for end in (self.low, self.high)]
        censored = np.isinf(self.low) | np.isinf(self.high)
        below, above = (
            np.sqrt(total(np.where(censored, 0, end**2))) + total(np.where(censored, abs(end), 0))
            for end in (np.minimum(*ends), np.maximum(*ends))
        )
        trials = 1 / np.maximum(total(weights**2 / self.trials), 1e-300)
        return Estimates(value, value - below, value + above, trials)


@dataclass(frozen=True)
class Contrast:
    """Two levels of a factor, at one level of every other; or how such a difference changes.

    Attributes:
        factor: Its name.
        between: The levels, first and second.
        within: The other factors' levels.
        first: The weight of each cell on the first side, (cells,).
        second: The weight of each cell on the second side.
    """

    factor: str
    between: tuple[str, str]
    within: Cell
    first: Array
    second: Array


@dataclass(frozen=True)
class Mean:
    """A mean, or a difference of second less first.

    Attributes:
        value: The estimate.
        low: The low end of its 95% interval.
        high: The high end of that interval.
        p: The two-sided p, against zero.
        subjects: The number of subjects that it rests on.
        paired: Whether the same subjects are on both sides.
        of_population: If not, it speaks only of these subjects, since a side has just one.
    """

    value: float
    low: float
    high: float
    p: float
    subjects: int
    paired: bool
    of_population: bool


def contrasts(cells: Sequence[Cell], factors: Sequence[str]) -> list[Contrast]:
    """List the pairs of cells that differ in just one of these factors, in the order of `cells`."""
    results = []
    each = np.eye(len(cells))
    for factor in factors:
        for within, members in lines(cells, factor):
            pairs = list(combinations(members, 2))
            if len(members) > _ALL_PAIRS:
                pairs = sorted({*pairwise(members), *((members[0], m) for m in members[1:])})
            results += [
                Contrast(factor, (cells[a][factor], cells[b][factor]), within, each[a], each[b])
                for a, b in pairs
            ]
    return results


def interactions(
    cells: Sequence[Cell], factors: Sequence[str]
) -> Iterator[tuple[Contrast, Contrast]]:
    """Yield a difference between two levels, with its change over an earlier factor's two."""
    twofold = [factor for factor in factors if len({cell[factor] for cell in cells}) == 2]
    simple = contrasts(cells, twofold) if len(twofold) > 1 else []
    for one, other in combinations(simple, 2):
        if one.factor != other.factor:
            continue
        factor, *more = (name for name in one.within if one.within[name] != other.within[name])
        if not more and factor in twofold[: twofold.index(one.factor)]:
            within = {name: level for name, level in one.within.items() if name != factor}
            between = one.within[factor], other.within[factor]
            sides = one.second - one.first, other.second - other.first
            yield one, Contrast(factor, between, within, *sides)


def lines(cells: Sequence[Cell], factor: str) -> Iterator[tuple[Cell, list[int]]]:
    """Yield each setting of the other factors, with the places of the cells that have it."""
    places: dict[tuple[tuple[str, str], ...], list[int]] = {}
    for place, cell in enumerate(cells):
        others = tuple(item for item in cell.items() if item[0] != factor)
        places.setdefault(others, []).append(place)
    return ((dict(others), members) for others, members in places.items())


def difference(estimates: Estimates, contrast: Contrast) -> Mean | None:
    """Estimate second less first; None if a side has no subject.

    It is paired if half or more of the smaller side's subjects are on both, and uses only those.
    A subject who is censored on the same side in both says nothing about it, and is not used.
    """
    first = estimates.scores(contrast.first)
    second = estimates.scores(contrast.second)
    in_first = np.isfinite(first.value)
    in_second = np.isfinite(second.value)
    if not (in_first.any() and in_second.any()):
        return None
    in_both = in_first & in_second
    if 2 * in_both.sum() >= min(in_first.sum(), in_second.sum()):
        paired = estimates[in_both].scores(contrast.second - contrast.first)
        telling = ~(np.isinf(paired.low) & np.isinf(paired.high))
        return mean(paired[telling] if telling.any() else paired)
    return _unpaired(first[in_first & ~in_both], second[in_second & ~in_both])


def mean(scores: Estimates) -> Mean:
    """Estimate the population's mean from one or more subjects' scores, (subjects,)."""
    count = len(scores.value)
    value, variance = _weighted(scores)
    if variance > 0:
        ends = _within(value, _student(value, variance, count - 1), _limits(value, scores))
        return Mean(value, *ends, count, True, True)
    # One subject, or several whose estimates all sit on a bound: their own errors must serve.
    below, above = (np.linalg.norm(end - value) / count for end in (scores.low, scores.high))
    return Mean(value, *_from_margins(value, float(below), float(above)), count, True, False)


def slopes(estimates: Estimates, members: Sequence[int], places: Array) -> Estimates:
    """Fit a line through each subject's estimates in some cells, which stand at `places`.

    Returns:
        The slopes, (subjects,); NaN for a subject with fewer than two estimates.
    """
    present = np.isfinite(estimates.value[:, members])
    centre = present @ places / np.maximum(present.sum(axis=1), 1)
    apart = present * (places - centre[:, None])
    squares = (apart**2).sum(axis=1, keepdims=True)
    weights = np.zeros(estimates.value.shape)
    weights[:, members] = np.divide(apart, squares, out=apart * np.nan, where=squares > 0)
    return estimates.scores(weights)


def holm(p: Sequence[float]) -> list[float]:
    """Adjust a family of p values, so that the chance of any false finding keeps to the level."""
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1))
    return list(map(float, np.minimum(adjusted, 1)[order.argsort()]))


def _unpaired(first: Estimates, second: Estimates) -> Mean:
    one = mean(first)
    other = mean(second)
    value = other.value - one.value
    count = one.subjects + other.subjects
    if one.of_population and other.of_population:
        variances = np.array([_weighted(first)[1], _weighted(second)[1]])
        freedom = (
            variances.sum() ** 2 / (variances**2 / [one.subjects - 1, other.subjects - 1]).sum()
        )
        limits = None
        if np.isinf([one.low, one.high, other.low, other.high]).any():
            limits = other.low - one.high, other.high - one.low
        ends = _within(value, _student(value, variances.sum(), freedom), limits)
        return Mean(value, *ends, count, False, True)
    below = float(np.hypot(other.value - other.low, one.high - one.value))
    above = float(np.hypot(other.high - other.value, one.value - one.low))
    return Mean(value, *_from_margins(value, below, above), count, False, False)


def _limits(value: float, scores: Estimates) -> tuple[float, float] | None:
    """Where most scores are open on one side, give the mean of their own limits.

    Such scores agree with each other only because the same range cuts them all off, so their
    scatter says nothing about the error of their mean.
    """
    below = np.isinf(scores.low).mean() > _MOSTLY
    above = np.isinf(scores.high).mean() > _MOSTLY
    if not (below or above):
        return None
    low, high = (
        np.where(np.isfinite(end), end, scores.value).mean() for end in (scores.low, scores.high)
    )
    return -np.inf if below else min(low, value), np.inf if above else max(high, value)


def _within(
    value: float, test: tuple[float, float, float], limits: tuple[float, float] | None
) -> tuple[float, float, float]:
    """Widen an interval, and raise its p, until it takes in any limits."""
    if limits is None:
        return test
    low, high, p = _from_margins(value, value - limits[0], limits[1] - value)
    return float(min(low, test[0])), float(max(high, test[1])), max(p, test[2])


def _weighted(scores: Estimates) -> tuple[float, float]:
    """The mean and its variance (Hartung & Knapp 2001).

    Weights follow the number of trials, and not a subject's own error, which rises with the
    estimate and would bias the mean. With equal trials this is the plain mean and its error.
    """
    values = scores.value
    if np.ptp(values) == 0:
        return float(values[0]), 0.0
    errors = ((scores.high - scores.low) / (2 * Z95)) ** 2
    noise = np.nan_to_num(np.median(errors * scores.trials), nan=0, posinf=1e100) / scores.trials
    weights = 1 / (noise + max(values.var(ddof=1) - noise.mean(), 0))
    value = np.average(values, weights=weights)
    variance = np.average((values - value) ** 2, weights=weights) / (len(values) - 1)
    # A few subjects may agree by luck. The interval still spans 80% of their own errors.
    least = (
        weights**2
        @ noise
        / weights.sum() ** 2
        * (_Z80 / special.stdtrit(len(values) - 1, 0.975)) ** 2
    )
    return float(value), float(max(variance, least if noise.max() < 1e50 else 0))


def _student(value: float, variance: float, freedom: float) -> tuple[float, float, float]:
    error = np.sqrt(variance)
    margin = special.stdtrit(freedom, 0.975) * error
    p = special.stdtr(freedom, -abs(value) / error)
    return float(value - margin), float(value + margin), float(2 * p)


def _from_margins(value: float, below: float, above: float) -> tuple[float, float, float]:
    towards_zero = max(below if value > 0 else above, 1e-300)
    return value - below, value + above, float(2 * special.ndtr(-Z95 * abs(value) / towards_zero))
