"""An entry under `show` that has `for`, and so stands for many stimuli."""

import itertools
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from engine import DesignError
from engine.arrays import stream
from engine.models.formulas import CONSTANTS
from experiments.config.lab_files import Sources
from experiments.config.schema.fields import ConfigError, KeyPath
from experiments.config.schema.grids import is_word
from experiments.config.terms import Scope, Term, Values, where_clause
from experiments.trials.config import MAX_ELEMENTS, StimulusEntry
from experiments.trials.extremes import ends_and_samples
from experiments.trials.templates import Absent, StimulusTemplate
from stimuli.library import Stimulus

# Among a trial's values, the seed of its elements' random numbers. No config can have this name.
ELEMENT_SEED = "(element seed)"


class ArrayTemplate:
    """Makes the elements of one array, from each trial's values.

    An element's random numbers depend only on the trial, their name and the element's number. Two
    arrays that use one name thus get the same numbers, whether in one phase or in two.

    Args:
        keys: Where the config has the entry.
        shown: The entry.
        scope: The trial's names.
        sources: The text of the lab's files, one of which may define its kind.
        adjusted: Each value that the subject adjusts, with the name of its question.

    Attributes:
        names: The names of the trial's values that it uses, apart from any that is adjusted.
        terms: All its expressions.
        follows: The adjusted value that it uses, if any.
        is_random: Whether its elements have random numbers of their own.

    Raises:
        ConfigError: If a name is taken already, is not used, or does not exist.
    """

    def __init__(
        self,
        keys: KeyPath,
        shown: StimulusEntry,
        scope: Scope,
        sources: Sources,
        adjusted: Mapping[str, str],
    ) -> None:
        self._keys = keys
        self._only_element = f"(element of {keys})"  # among the values, as `extremes` gives it
        self._entry = shown
        self.is_random = bool(shown.random or shown.shuffled)
        own: dict[str, KeyPath] = {}
        for key, name in shown.own_names:
            if name in (*scope.names, *adjusted, *CONSTANTS, *own):
                raise ConfigError(
                    (*keys, key, name), "the trial has this name already; use another"
                )
            own[name] = (*keys, key, name)
        listed = shown.indices | shown.shuffled
        self._counts = {
            name: Term.checked(own[name], count, scope)
            for name, count in listed.items()
            if isinstance(count, str)
        }
        self._lists = {name: each for name, each in listed.items() if isinstance(each, list)}
        labels = {k: [*map(str, each)] for k, each in self._lists.items() if is_word(each[0])}
        inner = Scope([*scope.names, *own], {**scope.labels, **labels})
        self._element = StimulusTemplate(keys, shown, inner, sources, adjusted)
        for name, place in own.items():
            only_counts = self.is_random and name in shown.indices
            if name not in self._element.names and not only_counts:
                raise ConfigError(place, f"the stimulus does not use {name}; use it, or remove it")
        used = [*self._element.names, *(k for term in self._counts.values() for k in term.names)]
        self.names = tuple(name for name in dict.fromkeys(used) if name not in own)
        self.terms = [*self._counts.values(), *self._element.terms]
        self.follows = self._element.follows
        self._make_cached = lru_cache(256)(self._make)

    def __call__(self, values: Values) -> tuple[Stimulus, ...]:
        """Make the elements for one trial's values, which include `ELEMENT_SEED`."""
        if only := values.get(self._only_element):
            return (self._element({**values, **only}),)
        seed = values[ELEMENT_SEED] if self.is_random else 0
        return self._make_cached(seed, *(values[name] for name in self.names))

    def elements(self, values: Values, seed: int) -> list[dict[str, Any]]:
        """Give each element's indices and random numbers. The last index runs fastest."""
        levels = [self._levels(name, values) for name in self._entry.indices]
        count = math.prod(map(len, levels))
        if count > MAX_ELEMENTS:
            place = where_clause([k for term in self._counts.values() for k in term.names], values)
            problem = f"this makes {count:,} elements{place}, but an array can have {MAX_ELEMENTS}"
            raise ConfigError((*self._keys, "for"), problem)
        columns: dict[str, Sequence[Any]] = {}
        for name, span in self._entry.random.items():
            columns[name] = span.at(_stream(seed, name).random(count)).tolist()
        for name in self._entry.shuffled:
            deck = self._levels(name, values)
            if len(deck) < count:
                problem = (
                    f"this has only {len(deck)} values for {count} elements; list at least as many "
                    "values as there are elements"
                )
                raise ConfigError((*self._keys, "shuffled", name), problem)
            columns[name] = [deck[place] for place in _stream(seed, name).permutation(len(deck))]
        return [
            dict(zip(self._entry.indices, indices, strict=True))
            | {name: column[number] for name, column in columns.items()}
            for number, indices in enumerate(itertools.product(*levels))
        ]

    def extremes(self, values: Values) -> Iterator[dict[str, Any]]:
        """Find the elements at which each expression is least and greatest, over all draws.

        Yields:
            An addition to the trial's values, with which the array has only that one element.
        """
        levels = {name: self._levels(name, values) for name in self._entry.indices}
        levels |= {name: self._levels(name, values) for name in self._entry.shuffled}
        if not self.is_random or not all(levels.values()):
            return
        shares = iter(ends_and_samples(len(self._entry.own_names)).T)
        draws = {name: span.at(next(shares)) for name, span in self._entry.random.items()}
        for name, each in levels.items():
            draws[name] = np.array(each)[np.rint(next(shares) * (len(each) - 1)).astype(int)]
        rows: set[int] = set()
        for term in self._element.terms:
            try:
                results = term.formula({**values, **draws})
            except DesignError as error:
                raise ConfigError(term.keys, str(error)) from None
            order = np.argsort(results, axis=None, kind="stable")  # a NaN comes last
            rows.update(order[[0, -1]].tolist())
        for row in sorted(rows):
            yield {self._only_element: {name: each[row].item() for name, each in draws.items()}}

    def _make(self, seed: int, *used_values: Any) -> tuple[Stimulus, ...]:
        values = dict(zip(self.names, used_values, strict=True))
        elements = (self._element(values | own) for own in self.elements(values, seed))
        return tuple(elements) or (Absent(),)

    def _levels(self, name: str, values: Values) -> Sequence[Any]:
        if name in self._lists:
            return self._lists[name]
        most = MAX_ELEMENTS if name in self._entry.indices else 10_000
        return range(self._counts[name].number(values, 0, most, whole=True))


def _stream(seed: int, name: str) -> np.random.Generator:
    return stream(seed, zlib.crc32(name.encode()))
