"""Finds the draws of a trial's `random` values at which its expressions are least and greatest.

The ends of a range are not enough: a position on a circle is furthest out halfway through its
angles. So each expression is worked out over the whole range, and only its extremes become trials.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from engine import DesignError
from engine.arrays import Array, stream
from engine.models.formulas import Formula, is_text, needed_for, with_derived
from experiments.config.schema.fields import ConfigError
from experiments.config.terms import Term, Values, derived_values
from experiments.trials.config import Uniform

_LEVELS = 73  # along each range, which is every 5° of a circle
_SAMPLES = 2000  # draws at which each expression is worked out
_SCATTERED = 200  # of those, how many become trials where stimuli might overlap
_MOST_SPANNING = 24  # sets of a trial's other values, for each of which extremes are sought
_SHORT_S = 0.25  # whole frames may change a shorter phase by too much
_SLOWEST_FRAME_S = 0.025
_DURATIONS = 12  # tried within one frame of the shortest


def ends_and_samples(count: int) -> Array:
    """Give shares of so many ranges: every combination of their ends, and then many draws.

    Returns:
        Numbers from 0 to 1, of shape (draws, count).
    """
    corners = list(itertools.product((0.0, 1.0), repeat=count))
    on_grid = stream(0).integers(_LEVELS, size=(_SAMPLES, count)) / (_LEVELS - 1)
    return np.vstack([corners, on_grid])


class RandomRanges:
    """A trial's `random` names, and many draws of them together.

    Args:
        ranges: The range of each name.
        derived: The derived values that rest on those names.
    """

    def __init__(self, ranges: Mapping[str, Uniform], derived: Mapping[str, Formula]) -> None:
        self._ranges = ranges
        self._derived = derived
        self._derived_terms = {k: Term(("derived", k), formula) for k, formula in derived.items()}
        self._grid = self._scaled(ends_and_samples(len(ranges)))
        self._off_grid = self._scaled(stream(1).random((_SAMPLES, len(ranges))))

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        """Draw each value uniformly."""
        drawn = self._scaled(rng.random((1, len(self._ranges))))
        return {name: float(values[0]) for name, values in drawn.items()}

    def with_derived(self, drawn: Values, values: Values) -> dict[str, Any]:
        """Add to a draw the values that are derived from it, and from the trial's other values."""
        return {**drawn, **derived_values(self._derived_terms, {**values, **drawn})}

    def extremes(self, terms: Sequence[Term], values: Values) -> list[dict[str, float]]:
        """Give the draws that take each expression to its extremes.

        While one expression is at an extreme, the other random values are those that make their
        own expressions large, since a stimulus is hardest to show when it is far out, big and fast.

        Args:
            terms: The expressions of the trial's phases.
            values: The trial's values, except the random ones.

        Returns:
            Distinct draws, each with a value for each of the random names.
        """
        small = self._row(self._grid, 0)
        large = self._row(self._grid, 0)
        partial_draws: list[dict[str, float]] = []
        in_colours: dict[str, None] = {}
        for term in terms:
            sources = [term.formula, *needed_for(term.names, self._derived).values()]
            if not (names := [k for k in self._ranges if any(k in f.names for f in sources)]):
                continue
            if "colour" in term.keys:
                in_colours |= dict.fromkeys(names)
            results = self._evaluate(term, values, self._grid)
            if is_text(results):
                rows = np.unique(results, return_index=True)[1].tolist()
            else:
                rows = [results.argmin(), results.argmax()]  # either is a NaN, if there is one
                small |= self._row(self._grid, np.abs(results).argmin(), names)
                large |= self._row(self._grid, np.abs(results).argmax(), names)
            partial_draws += [self._row(self._grid, row, names) for row in rows]
            is_duration = term.keys[3:] == ("seconds",)  # after trial, phases and the phase's index
            if is_duration and not is_text(results):
                partial_draws += self._shortest(term, values, names)
        if in_colours:  # a hue is furthest out of the gamut at no end of its range
            mixtures = np.column_stack([self._grid[name] for name in in_colours])
            distinct = np.sort(np.unique(mixtures, axis=0, return_index=True)[1])[:_SCATTERED]
            partial_draws += [self._row(self._grid, row, in_colours) for row in distinct]
        draws = [small, large, *(large | part for part in partial_draws)]
        return list({tuple(draw.values()): draw for draw in draws}.values())

    def scattered(self) -> list[dict[str, float]]:
        """Give draws from all over the ranges, since stimuli may meet at no one's extreme."""
        return [self._row(self._grid, -row) for row in range(1, _SCATTERED + 1)]

    def _shortest(self, term: Term, values: Values, names: list[str]) -> Iterator[dict[str, float]]:
        """Rounding to frames is worst somewhere within a frame of the shortest duration."""
        seconds = self._evaluate(term, values, self._off_grid)
        least = seconds[seconds > 0].min(initial=np.inf)
        if least < _SHORT_S:
            for wanted in least + np.linspace(0, _SLOWEST_FRAME_S, _DURATIONS):
                yield self._row(self._off_grid, np.abs(seconds - wanted).argmin(), names)

    def _scaled(self, shares: Array) -> dict[str, Array]:
        return {
            name: span.at(share)
            for (name, span), share in zip(self._ranges.items(), shares.T, strict=True)
        }

    @staticmethod
    def _row(
        draws: Mapping[str, Array], row: int | np.integer, names: Collection[str] = ()
    ) -> dict[str, float]:
        return {name: float(draws[name][row]) for name in names or draws}

    def _evaluate(self, term: Term, values: Values, draws: Mapping[str, Array]) -> Array:
        try:
            derived = needed_for(term.names, self._derived)
            return term.formula(with_derived({**values, **draws}, derived))
        except DesignError as error:
            raise ConfigError(term.keys, str(error)) from None


def spanning(all_values: Sequence[Values], names: Collection[str]) -> list[int]:
    """Pick a few trials' values that span them all, so that the work does not multiply.

    Args:
        all_values: The values of each trial that could come.
        names: The names of the values that the phases use.

    Returns:
        Indices into `all_values`. Trials with the most values at an end of their range come first.
    """
    used = [name for name in names if name in all_values[0]]
    distinct = {tuple(values[k] for k in used): index for index, values in enumerate(all_values)}
    columns = [sorted(set(column), key=_numbers_first) for column in zip(*distinct, strict=True)]
    ends = [(column[0], column[-1]) for column in columns]

    def count_inner_values(levels: tuple[object, ...]) -> int:
        return sum(level not in pair for level, pair in zip(levels, ends, strict=True))

    # Among equals the last come first: they have the greatest values, the likeliest not to fit.
    ranked = sorted(distinct, key=lambda levels: (count_inner_values(levels), -distinct[levels]))
    return [distinct[levels] for levels in ranked[:_MOST_SPANNING]]


def _numbers_first(level: float | str) -> tuple[bool, float | str]:
    return isinstance(level, str), level
