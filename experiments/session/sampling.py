"""Picks the stimuli to check before a session, where a surface has too many to check them all.

The ends of the ranges are not enough, since an expression may be greatest anywhere between them. So
each expression is worked out at every combination of the dimensions that it uses, which is quick,
and the stimuli at which it is extreme become trials.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from engine import Candidates, DesignError
from engine.arrays import Array, chunks, stream
from engine.models.candidates import labelled
from engine.models.formulas import Formula, is_text, needed_for, with_derived

MOST_IN_FULL = 20_000  # trials of one surface track; with more, a sample is checked
MOST_WORKED_OUT = 10_000_000  # values of one expression; with more, they are drawn at random
_SCATTERED = 1000  # stimuli from all over the grid, and as many again from its telling levels
Place = dict[str, int]  # the index of a level of each of some dimensions


def sampled_rows(
    candidates: Candidates,
    expressions: Iterable[Formula],
    derived: Mapping[str, Formula],
    others: Sequence[Mapping[str, Any]],
) -> list[int]:
    """Pick the candidates at which a trial is likeliest to fail.

    They are the grid's corners; each expression's extremes, with the other dimensions at each of
    their ends; mixtures of those levels; and a scatter in which every level comes at least once.

    Args:
        candidates: The stimuli that could come.
        expressions: Those of the trial.
        derived: The study's derived values, which the expressions may use.
        others: The trial's other values, in each of their combinations.

    Returns:
        Rows of the candidates, ascending. They are the same every time.
    """
    sizes = dict(zip(candidates.dimensions, candidates.shape, strict=True))
    ends = {name: sorted({0, size - 1}) for name, size in sizes.items()}
    extremes: list[Place] = [{}]
    for formula in {each.text: each for each in (*expressions, *derived.values())}.values():
        extremes += _extremes(formula, needed_for(formula.names, derived), candidates, others)
    places = [
        corner
        for extreme in extremes
        for corner in itertools.product(*([extreme[k]] if k in extreme else ends[k] for k in sizes))
    ]
    rng = stream(0)
    telling = [rng.choice(np.unique(levels), _SCATTERED) for levels in np.transpose(places)]
    count = max(_SCATTERED, *candidates.shape)
    scattered = [rng.permutation(count) % size for size in candidates.shape]
    indices = np.hstack([np.transpose(places), telling, scattered])
    return list(np.unique(np.ravel_multi_index(tuple(indices), candidates.shape)).tolist())


def _extremes(
    formula: Formula,
    derived: Mapping[str, Formula],
    candidates: Candidates,
    others: Sequence[Mapping[str, Any]],
) -> Iterator[Place]:
    """Where an expression is least, greatest, nearest to 0 or not finite, or first has a text."""
    sources = {name for each in (formula, *derived.values()) for name in each.names} - {*derived}
    used = Candidates({k: v for k, v in candidates.dimensions.items() if k in sources})
    rest = sorted(sources - {*used.dimensions})
    if not used.dimensions or any(others[0].get(name) is None for name in rest):
        return  # it rests on no dimension, or on what each trial draws
    distinct = dict.fromkeys(tuple(values[name] for name in rest) for values in others)
    most = max(1, MOST_WORKED_OUT // len(distinct))
    rows = np.arange(len(used)) if len(used) <= most else stream(0).integers(len(used), size=most)

    def evaluate(some: Array, values: Mapping[str, Any]) -> Array:
        columns = labelled(used.at(some), candidates.labels)
        return np.broadcast_to(formula(with_derived({**values, **columns}, derived)), some.shape)

    found = set()
    for levels in distinct:
        values = dict(zip(rest, levels, strict=True))
        try:
            parts = (rows[part] for part in chunks(len(rows), 1))
            best = np.hstack([some[_telling(evaluate(some, values))] for some in parts])
            found.update(best[_telling(evaluate(best, values))].tolist())
        except DesignError:  # it then fails in any trial, and that error has the config's line
            return
    for row in found:
        yield dict(zip(used.dimensions, map(int, np.unravel_index(row, used.shape)), strict=True))


def _telling(results: Array) -> Array:
    if is_text(results):
        return np.unique(results, return_index=True)[1]
    return np.array([results.argmin(), results.argmax(), np.abs(results).argmin()])  # or a NaN
