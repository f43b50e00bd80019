"""The questions that a factorial design can answer, as weights on its cells."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np

from engine.arrays import Array

Cell = Mapping[str, str]  # a level of each factor
_ALL_PAIRS = 6  # with more levels, each is compared with the first and with its neighbour
_MOST_FACTORS = 4  # in one interaction
_ZERO = 1e-9


@dataclass(frozen=True)
class Effect:
    """A main effect, an interaction or a trend.

    Attributes:
        factors: Those that it involves.
        trend: The one among them that is taken as a number, if it is a trend.
        contrasts: Orthonormal weights that are all 0 without the effect: (contrasts, cells).
        size: If one number gives its size, that number's weights, (cells,). It is a difference,
            a difference between differences, or a slope.
        between: With a size, the first and the second level of each factor but the trend's.
    """

    factors: tuple[str, ...]
    trend: str | None
    contrasts: Array
    size: Array | None
    between: dict[str, tuple[str, str]]

    @property
    def name(self) -> str:
        """Its name in tables, such as `place:mask` or `group:day (trend)`."""
        return ":".join(self.factors) + (" (trend)" if self.trend else "")


@dataclass(frozen=True)
class Pair:
    """Two cells that differ in one factor.

    Attributes:
        factor: Its name.
        first: The first cell's place among the cells.
        second: The second one's.
        within: Their level of each other factor, which a baseline takes from its partner.
    """

    factor: str
    first: int
    second: int
    within: Cell


class Baseline(NamedTuple):
    """A level of one factor that alone has some level of another, and has no other.

    "No mask" has no SOA, and a pre-test may have no days. Level for level of the other factor, it
    could be compared with nothing. So it is compared with all of them.
    """

    factor: str
    level: str
    other: str


def effects(
    cells: Sequence[Cell],
    levels: Mapping[str, Sequence[str]],
    places: Mapping[str, Array],
    outside: Sequence[Baseline] = (),
) -> Iterator[Effect]:
    """Yield every effect that some cells can show, the main effects first.

    Each effect is what its factors add to all the terms that do not contain it, with every cell
    counting equally. If no cell is empty, that is the usual (type III) effect. One that is
    confounded with other terms is not yielded.

    Args:
        cells: The cells that have data.
        levels: Each factor's levels, in order.
        places: For each factor that is to have a trend, every cell's number on it: (cells,).
        outside: The design's baselines.
    """
    present = {name: {cell[name] for cell in cells} for name in levels}
    used = {name: [v for v in levels[name] if v in present[name]] for name in levels}
    factors = [name for name in used if len(used[name]) > 1]
    for order in range(1, min(len(factors), _MOST_FACTORS) + 1):
        for term in combinations(factors, order):
            inner = {each.other: each.factor for each in outside if each.other not in term}
            others = [
                _members(cells, [k for k in factors if name not in (k, inner.get(k))])
                for name in term
            ]
            explained = _basis(np.vstack(others))
            for trend in (None, *(name for name in term if name in places)):
                codes = [
                    places[name][None] if name == trend else _dummies(cells, name, used[name])
                    for name in term
                ]
                columns = reduce(lambda a, b: (a[:, None] * b).reshape(-1, len(cells)), codes)
                own = columns - columns @ explained.T @ explained
                own[np.abs(own) < _ZERO * np.abs(columns).max()] = 0
                (rows,) = np.nonzero(own.any(axis=1))
                if len(rows) != 1:
                    if len(rows):
                        yield Effect(term, trend, _basis(own), None, {})
                    continue
                chosen = np.unravel_index(rows[0], [len(code) for code in codes])
                between = {
                    name: (used[name][0], used[name][index + 1])
                    for name, index in zip(term, chosen, strict=True)
                    if name != trend
                }
                row = own[rows[0]]
                yield Effect(
                    term, trend, row[None] / np.sqrt(row @ row), row / (row @ row), between
                )


def pairs(cells: Sequence[Cell], factor: str, outside: Sequence[Baseline] = ()) -> list[Pair]:
    """List the pairs of cells that differ in just one factor, and then those of its baselines."""
    found = []

    def add(first: int, second: int, like: int) -> None:
        within = {name: level for name, level in cells[like].items() if name != factor}
        found.append(Pair(factor, first, second, within))

    for members in lines(cells, factor):
        places = list(combinations(members, 2))
        if len(members) > _ALL_PAIRS:
            places = sorted({*pairwise(members), *((members[0], other) for other in members[1:])})
        for first, second in places:
            add(first, second, like=first)
    for baseline in (each for each in outside if each.factor == factor):
        for members in lines([{**cell, baseline.other: ""} for cell in cells], factor):
            own = [m for m in members if cells[m][factor] == baseline.level]
            for place, partner in product(own, (m for m in members if m not in own)):
                add(min(place, partner), max(place, partner), like=partner)
    return found


def lines(cells: Sequence[Cell], factor: str) -> list[list[int]]:
    """List the places of the cells that have each setting of the other factors."""
    places: dict[tuple[str, ...], list[int]] = {}
    for place, cell in enumerate(cells):
        others = tuple(level for name, level in cell.items() if name != factor)
        places.setdefault(others, []).append(place)
    return list(places.values())


def holm(p: Array) -> Array:
    """Adjust a family of p values, so that the chance of any false finding keeps to the level.

    A NaN is no test, and stays NaN.
    """
    order = np.argsort(p)
    left = np.isfinite(p).sum() - np.arange(len(p))
    adjusted = np.maximum.accumulate(p[order] * left)
    return np.asarray(np.minimum(adjusted, 1)[order.argsort()])


def baselines(cells: Sequence[Cell]) -> list[Baseline]:
    """Find each level that stands outside another factor, as "no mask" stands outside SOA."""
    found = []
    for factor, other in combinations(cells[0] if cells else (), 2):
        met = {(cell[factor], cell[other]) for cell in cells}
        firsts = Counter(first for first, _ in met)
        seconds = Counter(second for _, second in met)
        alone = [first for first, second in met if firsts[first] == seconds[second] == 1]
        if len(alone) == 1 < len(met):
            found.append(Baseline(factor, alone[0], other))
    return found


def _members(cells: Sequence[Cell], factors: Sequence[str]) -> Array:
    """Mark the cells that have each combination of some factors' levels: (combinations, cells)."""
    numbers: dict[tuple[str, ...], int] = {}
    index = [numbers.setdefault(tuple(cell[k] for k in factors), len(numbers)) for cell in cells]
    return np.eye(len(numbers))[:, index]


def _dummies(cells: Sequence[Cell], factor: str, levels: Sequence[str]) -> Array:
    return np.array([[cell[factor] == level for cell in cells] for level in levels[1:]], float)


def _basis(rows: Array) -> Array:
    """Give orthonormal rows that span the same space."""
    _, sizes, axes = np.linalg.svd(rows, full_matrices=False)
    basis = axes[sizes > _ZERO * sizes[0]]
    return np.asarray(np.where(np.abs(basis) < _ZERO, 0, basis))
