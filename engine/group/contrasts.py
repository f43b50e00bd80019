"""The questions that a factorial design can answer, as weights on its cells."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations, pairwise

import numpy as np

from engine.arrays import Array

Cell = Mapping[str, str]  # a level of each factor
Nesting = Sequence[tuple[str, str]]  # an inner factor, and the outer one that it lies within
ALL_PAIRS = 6  # with more levels, each is compared with the first and with its neighbour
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
        name: Its name in tables, such as `place:mask` or `group:day (trend)`.
    """

    factors: tuple[str, ...]
    trend: str | None
    contrasts: Array
    size: Array | None
    between: dict[str, tuple[str, str]]
    name: str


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


def effects(
    cells: Sequence[Cell],
    levels: Mapping[str, Sequence[str]],
    places: Mapping[str, Array],
    nesting: Nesting = (),
) -> Iterator[Effect]:
    """Yield every effect that some cells can show, the main effects first.

    Each effect is what its factors add to all the terms that do not contain it, with every cell
    counting equally. If no cell is empty, that is the usual (type III) effect. One that is
    confounded with other terms is not yielded.

    Args:
        cells: The cells that have data.
        levels: Each factor's levels, in order.
        places: For each factor that is to have a trend, every cell's number on it: (cells,).
        nesting: An outer factor's effect is averaged over the factors within it.
    """
    present = {name: {cell[name] for cell in cells} for name in levels}
    used = {name: [v for v in levels[name] if v in present[name]] for name in levels}
    factors = [name for name in used if len(used[name]) > 1]
    for order in range(1, min(len(factors), _MOST_FACTORS) + 1):
        for term in combinations(factors, order):
            inner = {(k, outer) for k, outer in nesting if k not in term}
            others = [
                _members(cells, [k for k in factors if k != name and (k, name) not in inner])
                for name in term
            ]
            explained = _basis(np.vstack(others))
            for trend in (None, *(name for name in term if name in places)):
                label = ":".join(term)
                if trend:
                    several = len(places.keys() & term) > 1
                    label += f" (trend in {trend})" if several else " (trend)"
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
                        yield Effect(term, trend, _basis(own), None, {}, label)
                    continue
                chosen = np.unravel_index(rows[0], [len(code) for code in codes])
                between = {
                    name: (used[name][0], used[name][index + 1])
                    for name, index in zip(term, chosen, strict=True)
                    if name != trend
                }
                row = own[rows[0]]
                yield Effect(
                    term, trend, row[None] / np.sqrt(row @ row), row / (row @ row), between, label
                )


def pairs(cells: Sequence[Cell], factor: str, nesting: Nesting = ()) -> list[Pair]:
    """List the pairs of cells that differ in just one factor, and then those of its baselines.

    A baseline, such as "no mask", has one level of an inner factor that other levels lack. It is
    paired with each of their cells.
    """
    found = []

    def add(first: int, second: int, like: int) -> None:
        within = {name: level for name, level in cells[like].items() if name != factor}
        found.append(Pair(factor, first, second, within))

    for members in lines(cells, factor):
        places = list(combinations(members, 2))
        if len(members) > ALL_PAIRS:
            places = sorted({*pairwise(members), *((members[0], other) for other in members[1:])})
        for first, second in places:
            add(first, second, like=first)
    inner = [name for name, outer in nesting if outer == factor]
    if not inner:
        return found
    settings: dict[str, set[tuple[str, ...]]] = {cell[factor]: set() for cell in cells}
    for cell in cells:
        settings[cell[factor]].add(tuple(cell[name] for name in inner))
    for members in lines([{**cell, **dict.fromkeys(inner, "")} for cell in cells], factor):
        for first, second in combinations(members, 2):
            own = {place: settings[cells[place][factor]] for place in (first, second)}
            if not own[first] & own[second] and min(map(len, own.values())) == 1:
                add(first, second, like=max(own, key=lambda k: (len(own[k]), max(own[k]))))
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


def are_nested(cells: Sequence[Cell], outer: str, inner: str) -> bool:
    """Say whether some levels of one factor share no level of another with the rest.

    "No mask" has no SOA, and a pre-test may have no days. Factors whose levels go one to one are
    not nested but confounded, unless one simply does not apply to some level of the other.
    """
    met = {(cell[outer], cell[inner]) for cell in cells}
    outers = {level for level, _ in met}
    inners = {level for _, level in met}
    reached = set(sorted(outers)[:1])
    for _ in outers:
        shared = {second for first, second in met if first in reached}
        reached = {first for first, second in met if second in shared}
    one_to_one = len(met) == len(outers) == len(inners)
    return reached != outers and (not one_to_one or len(inners - {""}) == 1)


def beyond_trend(whole: Effect, trend: Effect) -> Effect | None:
    """Give the part of an effect that its straight line leaves, if there is any."""
    rest = whole.contrasts - whole.contrasts @ trend.contrasts.T @ trend.contrasts
    return replace(whole, contrasts=_basis(rest)) if np.abs(rest).max() > _ZERO else None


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
