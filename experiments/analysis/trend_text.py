"""Chooses what is said of trends, since a slope misleads where the means follow no line."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.group.censored import ALPHA
from engine.group.contrasts import Effect, beyond_trend, lines
from engine.group.means import FTest
from engine.inference.censoring import OpenSide, open_side
from experiments.analysis.group import GroupEstimates, trend_axes
from experiments.analysis.naming import Naming
from experiments.reports.prose import phrases

_MOST_SLOPES = 6


class LevelMean(NamedTuple):
    """The mean at one level, with that level in words. If it has a side, it is only a limit."""

    mean: float
    place: str
    side: OpenSide


class Bend(NamedTuple):
    """How a factor's means depart from their straight line.

    Attributes:
        test: Of that departure.
        ends: The means at the first and the last level. It is empty if some cells lack a mean, so
            that the levels' means could not be compared.
        lowest: The lowest mean, unless that is an end.
        highest: Likewise.
    """

    test: FTest
    ends: list[LevelMean]
    lowest: LevelMean | None = None
    highest: LevelMean | None = None


def departure(group: GroupEstimates, trend: Effect) -> FTest | None:
    """Test what a trend leaves of its effect; None unless that is clear."""
    whole = next(each for each, _ in group.effects if each.factors == trend.factors)
    rest = beyond_trend(whole, trend)
    test = group.censored_means.effect(rest)[0] if rest else None
    return test if test and test.p < ALPHA else None


def bend(naming: Naming, group: GroupEstimates, trend: Effect) -> Bend | None:
    """Describe the means along one factor, if they clearly depart from its line."""
    (factor,) = trend.factors
    if not (test := departure(group, trend)):
        return None
    if group.empty_cells or group.tested_cells != group.cells or group.quantity.period:
        return Bend(test, [])
    places = trend_axes(group.layout)[factor].places
    levels = sorted({cell[factor] for cell in group.cells} & places.keys(), key=places.__getitem__)
    members = np.array([[cell[factor] == level for cell in group.cells] for level in levels])
    weights = members / members.sum(axis=1, keepdims=True)
    named = []
    for level, own, mean in zip(levels, members, group.contrasts(weights), strict=True):
        sides = group.censored_means.open_sides[own]
        side = open_side(below=(sides < 0).any(), above=(sides > 0).any())
        if side == "both":
            return Bend(test, [])
        value = {"": mean.estimate, "below": mean.high, "above": mean.low}[side]
        named.append(LevelMean(float(value), naming.where({factor: level}), side))
    ends = [named[0], named[-1]]
    lowest, highest = (None if each in ends else each for each in (min(named), max(named)))
    return Bend(test, ends, lowest, highest)


def with_own_slopes(group: GroupEstimates) -> list[str]:
    """List the factors whose slope differs between the other factors' levels, if those are few."""
    axes = trend_axes(group.layout)
    clear = {effect.name for effect, test in group.effects if test.p < ALPHA}
    factors = [
        effect.trend
        for effect, _ in group.effects
        if effect.trend and effect.factors[1:] and effect.name in clear
        if axes[effect.trend].in_time or ":".join(effect.factors) in clear
    ]
    counted = [row.factor for _, row in group.trends]
    return [factor for factor in dict.fromkeys(factors) if counted.count(factor) <= _MOST_SLOPES]


def own_slopes(naming: Naming, group: GroupEstimates) -> Iterator[str]:
    """Word each of those slopes."""
    for factor in with_own_slopes(group):
        rows = [(naming.where(row.cell), row) for _, row in group.trends if row.factor == factor]
        unit = naming.config.unit(factor)
        yield phrases("findings").slopes(group.quantity, rows, naming.words(factor), unit)


def doubtful_scales(naming: Naming, groups: list[GroupEstimates]) -> Iterator[str]:
    """Say how to declare a linear scale, where it fits better than an assumed logarithmic one."""
    factors = [
        row.factor
        for group in groups
        if group.quantity.role == "main"
        for _, row in group.trends
        if row.per == "doubling" and row.factor not in group.layout.scales
        if row.departure_p < ALPHA and _is_straighter_if_linear(group, row.factor)
    ]
    for factor in dict.fromkeys(factors):
        yield phrases("findings").doubtful_scale(factor, naming.words(factor))


def _is_straighter_if_linear(group: GroupEstimates, factor: str) -> bool:
    numbers = group.layout.numbers(factor) or {}
    misses = np.zeros(2)  # the squared distances from the lines, on a linear and a log scale
    for members in lines(group.cells, factor):
        members = [m for m in members if group.cells[m][factor] in numbers]
        if len(members) > 2:
            x = np.array([numbers[group.cells[m][factor]] for m in members])
            means = group.censored_means.means.values[members]
            misses += [np.polyfit(each, means, 1, full=True)[1].sum() for each in (x, np.log(x))]
    return bool(misses[0] < misses[1])
