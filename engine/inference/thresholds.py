"""Thresholds, points of subjective equality and just-noticeable differences, for any model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Columns, stream, take
from engine.errors import DesignError
from engine.inference.asymptotes import prior_points
from engine.inference.censoring import Estimate, OpenSide, median_and_interval, open_side
from engine.models.candidates import Candidates
from engine.models.model import Model

PSE = "PSE"
JND = "JND"
_SCAN = 25  # places at which a curve is tried, before bisection
_BISECTIONS = 5
_FOLLOWS = 0.7  # the rank correlation, over the posterior, at which a measure follows a parameter


@dataclass(frozen=True)
class Axis:
    """The dimension along which a psychometric curve runs.

    Attributes:
        name: The dimension's name.
        low: The least value of its range.
        high: The greatest value of its range.
        logarithmic: Whether its values are spaced by equal ratios.
    """

    name: str
    low: float
    high: float
    logarithmic: bool

    def scan(self, beyond: bool) -> Array:
        """Give ascending places at which to try a curve, within the range or beyond it too."""
        if self.logarithmic:
            reach = 4 if beyond else 1
            return np.geomspace(self.low / reach, self.high * reach, _SCAN)
        if not beyond:
            return np.linspace(self.low, self.high, _SCAN)
        span = self.high - self.low
        least = self.low - span if self.low < 0 else self.low / 100
        return np.linspace(least, self.high + span, _SCAN)


@dataclass(frozen=True)
class Measure:
    """A place on a curve, in the units of its axis.

    Attributes:
        name: PSE, JND, or such as `threshold at 75%`.
        held: The other dimensions' values, in the terms of `Candidates.columns`.
        estimate: Its posterior. What lies beyond the search is put at the search's end, and is
            censored; only the maximum-likelihood value is then infinite.
    """

    name: str
    held: Mapping[str, float]
    estimate: Estimate


def steepest_dimension(model: Model, candidates: Candidates, among: Sequence[str]) -> str:
    """Find the dimension that takes the model most surely from its floor to its ceiling.

    Args:
        model: Any model.
        candidates: The study's stimuli.
        among: The names of the dimensions to choose from.
    """
    points = prior_points(model)
    count = max(map(len, points.values()), default=1)
    others = take(candidates.columns, stream(0).integers(len(candidates), size=count))

    def rise(name: str) -> float:
        levels = np.unique(candidates.columns[name])
        curves = model.predict({**others, name: levels[:, None]}, points)[-1]
        net = (curves[-1] - curves[0]).mean()
        there_and_back = np.abs(np.diff(curves, axis=0)).sum(axis=0).mean() - abs(net)
        return float(max(net, -0.5 * net) - there_and_back)  # a rising curve is the usual one

    # Two levels, such as absent and present, make no curve.
    graded = [name for name in among if len(np.unique(candidates.columns[name])) > 2]
    return max(graded or among, key=rise)


def measures(
    model: Model,
    axis: Axis,
    settings: Sequence[Mapping[str, float]],
    units: Array,
    levels: Sequence[float],
    symmetric: bool,
    censored: Mapping[str, OpenSide] | None = None,
) -> list[Measure]:
    """Read measures off a model's curves for the highest response.

    Args:
        model: Any model.
        axis: What the curves run along.
        settings: For each curve, the values of the model's other dimensions.
        units: The maximum-likelihood estimate and then posterior draws, in unit coordinates:
            (1 + draws, free).
        levels: The probabilities at which thresholds are wanted.
        symmetric: Whether to add the PSE (50%) and the JND (half the way from 25% to 75%).
        censored: The parameters that the data bound from one side only. A measure that follows
            one of them is censored too.

    Returns:
        The measures of each curve that is not flat.
    """
    wanted = np.array([*levels, 0.5, 0.25, 0.75] if symmetric else levels)
    points = model.at(units)
    search = axis.scan(beyond=True)
    results = []
    for held in settings:
        places = _crossings(model, axis, held, points, wanted)
        if places is None:
            continue
        places = np.broadcast_to(places, (len(wanted), len(units)))  # if no parameter is free
        rows = {f"threshold at {100 * level:g}%": places[i] for i, level in enumerate(levels)}
        if symmetric:
            rows |= {PSE: places[-3], JND: _mean_step(places[-3], places[-2:])}
        for name, values in rows.items():
            reach = (0, search[-1] - search[0]) if name == JND else (search[0], search[-1])
            summary = median_and_interval(values[1:])
            followed = _followed_sides(values, points, censored or {})
            side = open_side(
                below=summary[1] == -np.inf or "below" in followed,
                above=summary[2] == np.inf or "above" in followed,
            )
            median, low, high = np.clip(summary, *reach).tolist()
            results.append(Measure(name, held, Estimate(median, low, high, float(values[0]), side)))
    return results


def thresholds_at(
    model: Model, axis: Axis, others: Columns, point: Columns, level: float
) -> Array | None:
    """Give one observer's threshold at many settings of the other dimensions.

    Args:
        model: Any model.
        axis: What the curves run along.
        others: The other dimensions' values, each of shape (settings,).
        point: Each free parameter's one value.
        level: The probability of the highest response at the threshold.

    Returns:
        The thresholds, with those beyond the search at its end; None if every curve is flat.
    """
    places = _crossings(model, axis, others, point, np.array([level]))
    return None if places is None else np.asarray(places[0].clip(*axis.scan(beyond=True)[[0, -1]]))


def level_of(model: Model, along: str, name: str, points: Columns) -> Array | None:
    """Give the highest response's probability where the stimulus equals a parameter.

    Args:
        model: A model whose curve depends on one dimension.
        along: That dimension.
        name: A free parameter.
        points: Each free parameter's values, (points,).

    Returns:
        The probability at each point; None if the model cannot take such a stimulus.
    """
    try:
        return np.asarray(model.predict({along: points[name]}, points)[-1])
    except DesignError:
        return None


def _followed_sides(
    values: Array, points: Columns, censored: Mapping[str, OpenSide]
) -> set[OpenSide]:
    """Find the sides to which a measure would go on, were the censored ranges wider."""
    sides: set[OpenSide] = set()
    for name, side in censored.items():
        if side in ("above", "below") and values.min() < values.max():
            ranks = np.array([values, points[name]]).argsort().argsort()
            agreement = np.corrcoef(ranks)[0, 1]
            if abs(agreement) > _FOLLOWS:
                sides.add("above" if (agreement > 0) == (side == "above") else "below")
    return sides


def _mean_step(centre: Array, sides: Array) -> Array:
    """Give the mean distance to the two sides, or that to the one side that is within the range."""
    known = np.isfinite(sides) & np.isfinite(centre)
    steps = np.abs(np.subtract(sides, centre, out=np.zeros(sides.shape), where=known))
    return np.where(known.any(axis=0), steps.sum(axis=0) / known.sum(axis=0).clip(1), np.inf)


def _crossings(
    model: Model, axis: Axis, held: Mapping[str, float | Array], points: Columns, levels: Array
) -> Array | None:
    """Find where each curve first meets each level, (levels, points); None if all are flat."""

    def curve(places: Array) -> Array:
        stimuli = {name: np.array(value) for name, value in held.items()} | {axis.name: places}
        return np.asarray(model.predict(stimuli, points)[-1])

    try:
        scan = axis.scan(beyond=True)
        curves = curve(scan[:, None])
    except DesignError:  # the model holds only within the range
        scan = axis.scan(beyond=False)
        curves = curve(scan[:, None])
    if not np.ptp(curves, axis=0).any():
        return None
    above = curves > levels[:, None, None]
    crossed = above[:, 1:] != above[:, :-1]
    low = scan[crossed.argmax(axis=1)]
    high = scan[crossed.argmax(axis=1) + 1]
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        before = (curve(middle) > levels[:, None]) == above[:, 0]
        low = np.where(before, middle, low)
        high = np.where(before, high, middle)
    start = curve(low)
    end = curve(high)
    share = np.divide(levels[:, None] - start, end - start, out=0 * low, where=end != start)
    beyond = np.where(above[:, 0] == (curves[-1] >= curves[0]), -np.inf, np.inf)
    return np.where(crossed.any(axis=1), low + share * (high - low), beyond)
