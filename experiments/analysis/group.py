"""From each subject's estimates to the population's means, effects, trends and differences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np

from engine.arrays import Array
from engine.group.censored import CensoredMeans, Contrasts
from engine.group.circular import are_scattered, can_be_compared, turns_onto_line
from engine.group.contrasts import (
    ALL_PAIRS,
    Cell,
    Effect,
    Nesting,
    Pair,
    are_nested,
    effects,
    holm,
    lines,
    pairs,
)
from engine.group.means import FTest
from engine.inference.censoring import OpenSide
from experiments.analysis.layout import Layout
from experiments.analysis.rows import (
    Difference,
    EffectTest,
    PopulationMean,
    Quantity,
    SubjectEstimate,
    Trend,
)
from experiments.storage.versions import VERSION

SIDES = {"above": 1, "below": -1}
_IN_TIME = {"day": "day", "learning_trial": "trial"}  # factors, and what one step of each is
_MOST_COMBINATIONS = 10_000
_NO_TEST = Contrasts(*np.full(len(Contrasts._fields), np.nan))
_SIDE_NAMES: dict[int, OpenSide] = {1: "above", -1: "below", 0: ""}


class TrendAxis(NamedTuple):
    """A factor whose levels are numbers.

    Attributes:
        places: Each level's place along the line that is fitted.
        per: What one step along it is: a "day", a "trial", a "doubling", a "unit", or another
            size, such as a "step of 0.1".
    """

    places: dict[str, float]
    per: str

    @property
    def in_time(self) -> bool:
        """Whether its trend is learning, which is a question of its own."""
        return self.per in _IN_TIME.values()


def trend_axes(layout: Layout) -> dict[str, TrendAxis]:
    """Find the factors that have a trend: days, and any other with three or more numbers."""
    axes = {}
    for name in layout.factors:
        numbers = layout.numbers(name)
        if not numbers or name in (VERSION, "group", "condition", *layout.groups):
            continue
        if name.casefold() in _IN_TIME:
            axes[name] = TrendAxis(numbers, _IN_TIME[name.casefold()])
        elif len(numbers) > 2 and layout.is_logarithmic(name, list(numbers.values())):
            axes[name] = TrendAxis({k: float(np.log2(v)) for k, v in numbers.items()}, "doubling")
        elif len(numbers) > 2:
            axes[name] = _in_steps(numbers)
    return axes


def _in_steps(numbers: dict[str, float]) -> TrendAxis:
    """A change for each unit misleads if the levels span much less than one, or hundreds."""
    span = max(numbers.values()) - min(numbers.values())
    if 1 <= span < 100 or not span:
        return TrendAxis(numbers, "unit")
    step = 10 ** float(np.floor(np.log10(span) + 1e-9))
    return TrendAxis({k: v / step for k, v in numbers.items()}, f"step of {step:g}")


def design_effects(layout: Layout, cells: Sequence[Cell]) -> list[Effect]:
    """List the main effects, interactions and trends that some cells of a design can show."""
    places = {
        name: np.array([axis.places.get(cell[name], 0) for cell in cells])
        for name, axis in trend_axes(layout).items()
        if len({cell[name] for cell in cells} - {""}) > 2
    }
    levels = {name: layout.levels[name] for name in layout.factors}
    return list(effects(cells, levels, places, nesting(layout, cells)))


def nesting(layout: Layout, cells: Sequence[Cell]) -> Nesting:
    """Find the factors that lie within others. The design's versions are only ever confounded."""
    levels = {name: {cell[name] for cell in cells} for name in layout.factors if name != VERSION}
    # An outer factor is more likely named than numbered, and has fewer levels.
    order = sorted(levels, key=lambda k: ("" in levels[k], bool(layout.numbers(k)), len(levels[k])))
    found: list[tuple[str, str]] = []
    for outer, inner in combinations(order, 2):
        are_siblings = any((outer, above) in found and (inner, above) in found for above in order)
        # A pre-test and a post-test are each other's comparison, and need none with training days.
        lacking = {cell[outer] for cell in cells if not cell[inner]}
        if not are_siblings and len(lacking) < 2 and are_nested(cells, outer, inner):
            found.append((inner, outer))
    return found


class GroupEstimates:
    """One quantity's estimates over the cells that are compared, with all that follows from them.

    Args:
        quantity: What was estimated.
        estimates: Those that count and say something, at one level of every column but the factors.
        layout: The study's.

    Attributes:
        stratum: That level of each such column.
        cells: Those that have an estimate, in order.
    """

    def __init__(
        self, quantity: Quantity, estimates: Sequence[SubjectEstimate], layout: Layout
    ) -> None:
        self.quantity = quantity
        self.estimates = estimates
        self.layout = layout
        self.stratum = {k: v for k, v in estimates[0].cell.items() if k not in layout.factors}
        distinct = {tuple(row.cell.values()): row.cell for row in estimates}
        self.cells = sorted(distinct.values(), key=layout.place)
        columns = {tuple(cell.values()): column for column, cell in enumerate(self.cells)}
        people: dict[tuple[str, ...], int] = {}
        places = []
        for row in estimates:
            person = (row.subject, *layout.person(row.cell).values())
            places.append(
                (people.setdefault(person, len(people)), columns[tuple(row.cell.values())])
            )
        self._table = np.full((3, len(people), len(self.cells)), np.nan)  # estimate, low and high
        self._sides = np.zeros(self._table.shape[1:], int)
        trials = np.zeros(self._sides.shape)
        for row, place in zip(estimates, places, strict=True):
            trials[place] = row.trials
            self._table[:, place[0], place[1]] = row.averaged, row.low, row.high
            self._sides[place] = SIDES.get(row.censored, 0)
        self._present = np.isfinite(self._table[0])
        scaled = np.log(self._table) if quantity.log else self._table
        if quantity.period:
            scaled = scaled + turns_onto_line(scaled[0], quantity.period)
        # Slopes and rates are often censored in every cell, yet their medians tell cells apart.
        level_only = not (quantity.role == "secondary" or quantity.is_proportion or quantity.shared)
        counts = trials if quantity.is_counted else None
        self.censored_means = CensoredMeans(
            scaled[0], scaled[1], scaled[2], self._sides, level_only, quantity.period, counts
        )

    @property
    def subjects(self) -> int:
        """How many people have an estimate."""
        return len(self._present)

    @property
    def of_population(self) -> bool:
        """Whether its tests speak of the population, and not only of these subjects."""
        return self.censored_means.means.of_population

    @property
    def lacks_cells(self) -> bool:
        """Whether two subjects share some of their cells, but not all."""
        in_common = self._present.astype(int) @ self._present.T
        return bool(((in_common > 0) & (in_common < in_common.diagonal())).any())

    @cached_property
    def tested_cells(self) -> list[Cell]:
        """The cells on which effects rest."""
        testable = self.censored_means.means.testable
        return [cell for cell, ok in zip(self.cells, testable, strict=True) if ok]

    @cached_property
    def _design_effects(self) -> list[Effect]:
        return design_effects(self.layout, self.tested_cells)

    @cached_property
    def _nesting(self) -> Nesting:
        return nesting(self.layout, self.cells)

    @property
    def empty_cells(self) -> list[Cell]:
        """The combinations of levels with no estimate. Nested factors, such as days, have none."""
        levels = self.layout.levels
        nested = {inner for inner, _ in self._nesting}
        crossed = [k for k in self.layout.factors if k not in nested and "" not in levels[k]]
        filled = {tuple(cell[name] for name in crossed) for cell in self.cells}
        every = islice(product(*(levels[name] for name in crossed)), _MOST_COMBINATIONS)
        return [dict(zip(crossed, cell, strict=True)) for cell in every if cell not in filled]

    @property
    def confounded(self) -> list[str]:
        """The factors that vary, but only along with others, and so have no main effect."""
        tested = {effect.factors for effect in self._design_effects}
        return [
            name
            for name in self.layout.factors
            if len({cell[name] for cell in self.tested_cells} - {""}) > 1 and (name,) not in tested
        ]

    def contrasts(self, weights: Array) -> list[Contrasts]:
        """Test weighted sums of the cells, (contrasts, cells). Logarithms come back as ratios."""
        found = self.censored_means.contrasts(weights)
        if self.quantity.log:
            with np.errstate(over="ignore"):
                estimate, low, high = np.exp(found[:3])
            found = found._replace(estimate=estimate, low=low, high=high)
        return [Contrasts(*row) for row in np.transpose(found).tolist()]

    def _can_compare(self, first: int, second: int) -> bool:
        period = self.quantity.period
        values = self._table[0]
        return not period or can_be_compared(values[:, first], values[:, second], period)

    def _lie_along_line(self, members: Sequence[int]) -> bool:
        """Angles can be averaged, or given a slope, only within one half of their circle."""
        period = self.quantity.period
        return not period or (
            np.ptp(self.censored_means.means.values[members]) <= period / 2
            and all(self._can_compare(members[0], other) for other in members[1:])
        )

    def goes_round(self, effect: Effect) -> bool:
        """Say whether an effect is of angles that are too spread round their circle to test it."""
        return bool(self.quantity.period) and not any(
            all(map(self._lie_along_line, lines(self.cells, factor))) for factor in effect.factors
        )

    def subjects_in(self, weights: Array) -> int:
        """Count the people who have an estimate in any cell that has a weight, (cells,)."""
        return int(self._present[:, weights != 0].any(axis=1).sum())

    @cached_property
    def population(self) -> list[PopulationMean]:
        """Each cell's mean. With one subject, it is that subject's estimate and interval."""
        rows = []
        for column, mean in enumerate(self.contrasts(np.eye(len(self.cells)))):
            own = self._table[:, self._present[:, column], column]
            count = own.shape[1]
            estimate, low, high = map(float, mean[:3] if count > 1 else own[:, 0])
            if count == 1:  # a rate's interval is that of its posterior median
                estimate = next(r.estimate for r in self.estimates if r.cell == self.cells[column])
            side = _SIDE_NAMES[self.censored_means.open_sides[column]]
            if side and count > 1:  # only its interval rests on the limits
                value = self.censored_means.means.values[column]
                estimate = float(np.exp(value) if self.quantity.log else value)
            if period := self.quantity.period:
                turns = period * round((own[0].mean() - estimate) / period)
                estimate, low, high = estimate + turns, low + turns, high + turns
                if are_scattered(own[0], period):
                    low, high, side = estimate - period / 2, estimate + period / 2, "both"
            if self.quantity.is_proportion:
                estimate, low, high = np.clip([estimate, low, high], 0, 1).tolist()
            sd = float(own[0].std(ddof=1)) if count > 1 else np.nan
            cell = self.cells[column]
            name = self.quantity.name
            rows.append(PopulationMean(cell, name, estimate, low, high, sd, count, side))
        return rows

    @cached_property
    def effects(self) -> list[tuple[Effect, EffectTest]]:
        """Each main effect, interaction and trend, with its test."""
        means = self.censored_means
        if self.quantity.shared and not self.between:
            return []
        rows = []
        for effect in self._design_effects:
            if self.quantity.shared and not self.between.issuperset(effect.factors):
                continue
            test, p_at_limits = means.effect(effect)
            if goes_round := self.goes_round(effect):
                test, p_at_limits = FTest(*[np.nan] * 4), np.nan
            row = EffectTest(
                self.quantity.name, self.stratum, effect.name, *test, p_at_limits, "", *[np.nan] * 3
            )
            if effect.size is not None and not goes_round:
                (size,) = self.contrasts(means.spread(effect.size[None]))
                ends = {key: getattr(size, key) for key in ("estimate", "low", "high")}
                row = row._replace(scale=self.quantity.scale, **ends)
            rows.append((effect, row))
        return rows

    @cached_property
    def differences(self) -> list[Difference]:
        """Each factor's pairs of levels, at each level of the others."""
        return [row for _, row in self.pairs]

    @cached_property
    def pairs(self) -> list[tuple[Pair, Difference]]:
        """Each of the `differences`, with the places of its cells."""
        rows = []
        each = np.eye(len(self.cells))
        for factor in self.layout.factors:
            found = pairs(self.cells, factor, self._nesting)
            if not found or (self.quantity.shared and factor not in self.between):
                continue
            weights = np.array([each[pair.second] - each[pair.first] for pair in found])
            tests = [
                test if self._can_compare(pair.first, pair.second) else _NO_TEST
                for pair, test in zip(found, self.contrasts(weights), strict=True)
            ]
            adjusted = holm(np.array([test.p for test in tests])).tolist()
            for pair, own, test, adjusted_p in zip(found, weights, tests, adjusted, strict=True):
                row = Difference(
                    name=self.quantity.name,
                    factor=factor,
                    first=self.cells[pair.first][factor],
                    second=self.cells[pair.second][factor],
                    cell=pair.within,
                    scale=self.quantity.scale,
                    **test._asdict(),
                    adjusted_p=adjusted_p,
                    subjects=self.subjects_in(own),
                    paired=bool(self._present[:, own != 0].all(axis=1).any()),
                )
                rows.append((pair, row))
        return rows

    def lacks_pairs(self, factor: str) -> bool:
        """Say whether a factor has too many levels for every two of them to be compared."""
        return any(len(members) > ALL_PAIRS for members in lines(self.cells, factor))

    @cached_property
    def trends(self) -> list[tuple[Array, Trend]]:
        """The slope along each numeric factor at each level of the others, with its weights."""
        rows = []
        for factor, axis in {} if self.quantity.shared else trend_axes(self.layout).items():
            for members in lines(self.cells, factor):
                members = [m for m in members if self.cells[m][factor] in axis.places]
                if len(members) < 2 or not self._lie_along_line(members):
                    continue
                if self.censored_means.means.testable[members].sum() > 1:
                    members = [m for m in members if self.censored_means.means.testable[m]]
                places = np.array([axis.places[self.cells[m][factor]] for m in members])
                weights = np.zeros(len(self.cells))
                weights[members] = (places - places.mean()) / (len(places) * places.var())
                weights[np.abs(weights) < 1e-12 * np.abs(weights).max()] = 0
                (test,) = self.contrasts(weights[None])
                cell = {k: level for k, level in self.cells[members[0]].items() if k != factor}
                names = (self.quantity.name, factor, axis.per, cell, self.quantity.scale)
                trend = Trend(
                    *names,
                    **test._asdict(),
                    subjects=self.subjects_in(weights),
                    departure_p=self._departure_p(members, places),
                )
                rows.append((weights, trend))
        return rows

    def _departure_p(self, members: list[int], places: Array) -> float:
        """Test whether some cells' means depart from a straight line through them."""
        testable = self.censored_means.means.testable
        if len(members) < 3 or not testable[members].all():
            return np.nan
        weights = np.zeros((len(members) - 2, len(self.cells)))
        weights[:, members] = np.linalg.svd(np.vstack([np.ones(len(places)), places]))[2][2:]
        return self.censored_means.effect(Effect((), None, weights[:, testable], None, {}, ""))[0].p

    @cached_property
    def between(self) -> set[str]:
        """The factors of which no one has two levels."""
        own_cells = [np.flatnonzero(row) for row in self._present]
        return {
            factor
            for factor in self.layout.factors
            if all(len({self.cells[cell][factor] for cell in own}) == 1 for own in own_cells)
        }


def main_first(groups: Sequence[GroupEstimates]) -> list[GroupEstimates]:
    """Put the study's question before the other quantities."""
    return sorted(groups, key=lambda group: group.quantity.role != "main")


def group_estimates(
    quantities: Sequence[Quantity], estimates: Sequence[SubjectEstimate], layout: Layout
) -> Iterator[GroupEstimates]:
    """Gather some estimates by quantity, and by each column that is not a factor.

    An estimate that is censored on both sides says nothing, and is not used. Trials often say
    nothing of a slope or a rate unless it is extreme. So if most of a cell's estimates of such a
    quantity say nothing, the rest are not used either.
    """
    main = {quantity.name for quantity in quantities if quantity.role == "main"}
    lead = Counter[tuple[str, ...]]()  # of the estimates that say something, over those that do not
    for row in estimates:
        lead[(row.name, *row.cell.values())] += -1 if row.censored == "both" else 1
    strata: dict[str, dict[tuple[str, ...], list[SubjectEstimate]]] = {}
    for row in estimates:
        is_typical = row.name in main or lead[(row.name, *row.cell.values())] >= 0
        if is_typical and np.isfinite(row.unshrunk):  # no range holds that back
            row = row._replace(censored="")
        if row.censored != "both" and is_typical:
            stratum = tuple(level for k, level in row.cell.items() if k not in layout.factors)
            strata.setdefault(row.name, {}).setdefault(stratum, []).append(row)
    for quantity in quantities:
        its_layout = layout.without(quantity.lacks)
        each = [
            GroupEstimates(quantity, v, its_layout) for v in strata.get(quantity.name, {}).values()
        ]
        yield from sorted(each, key=lambda group: layout.place(group.stratum))
