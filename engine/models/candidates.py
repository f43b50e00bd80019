"""The stimuli that a track may choose from."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import Array, Columns
from engine.errors import DesignError

MAX_CANDIDATES = 100_000  # that can be listed
MAX_COMBINATIONS = 10**15  # that can be numbered, and picked by one random float
Labels = Mapping[str, Sequence[str]]  # the texts of each text-valued dimension
Stimulus = dict[str, Any]  # a number, or a text, for each dimension


def labelled(columns: Columns, labels: Labels) -> dict[str, Array]:
    """Put the texts of text-valued dimensions in place of their numbers."""
    return {
        name: np.take(labels[name], np.asarray(values, int)) if name in labels else values
        for name, values in columns.items()
    }


def values_in_words(values: Mapping[str, Any]) -> str:
    """Write named numbers and texts for a message: `s1=2, side=left`."""
    return ", ".join(
        f"{k}={v if isinstance(v, str) else format(v, 'g')}" for k, v in values.items()
    )


class Candidates:
    """Every combination of the values of each stimulus dimension.

    The combinations are numbered in rows, with the last dimension changing fastest. They are listed
    only for `columns` and `shown`, so there may be far more than MAX_CANDIDATES for a rule that
    needs neither.

    Args:
        dimensions: Each dimension's values. Those of a text-valued one are indices of its labels.
        labels: The texts of the text-valued dimensions.
        logarithmic: The dimensions that are declared to have a logarithmic scale.

    Attributes:
        dimensions: As given, as floats.
        labels: As given.
        logarithmic: As given.
        shape: The number of values of each dimension.
        is_listable: Whether there are few enough combinations for `columns` and `shown`.

    Raises:
        DesignError: If there are no combinations, or too many to number.
    """

    def __init__(
        self, dimensions: Columns, labels: Labels | None = None, logarithmic: Iterable[str] = ()
    ) -> None:
        self.dimensions = {name: np.array(values, float) for name, values in dimensions.items()}
        self.labels = labels or {}
        self.logarithmic = frozenset(logarithmic)
        self.shape = tuple(len(values) for values in self.dimensions.values())
        self._count = math.prod(self.shape)
        if not 0 < self._count <= MAX_COMBINATIONS:
            raise DesignError(
                f"the stimulus grids give {self._count:,} combinations; use between 1 and "
                f"{MAX_CANDIDATES:,}, or up to {MAX_COMBINATIONS:,} for a surface"
            )
        self.is_listable = self._count <= MAX_CANDIDATES
        self._levels = {name: values.tolist() for name, values in self.dimensions.items()}
        self._places = {
            name: {value: place for place, value in enumerate(values)}
            for name, values in self._levels.items()
        }
        self._sizes = dict(zip(self.dimensions, self.shape, strict=True))
        self._strides = {name: math.prod(self.shape[i + 1 :]) for i, name in enumerate(dimensions)}

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: int) -> Stimulus:
        stimulus: Stimulus = self.values(row)
        for name, texts in self.labels.items():
            if name in stimulus:
                stimulus[name] = texts[int(stimulus[name])]
        return stimulus

    def values(self, row: int) -> dict[str, float]:
        """Give one candidate in the terms of `columns`, without listing the others."""
        if not -self._count <= row < self._count:
            raise IndexError(f"there is no candidate {row}")
        return {
            name: levels[row // self._strides[name] % len(levels)]
            for name, levels in self._levels.items()
        }

    def at(self, rows: Array) -> dict[str, Array]:
        """Give some rows of `columns`, without listing the others."""
        return {
            name: levels[rows // self._strides[name] % len(levels)]
            for name, levels in self.dimensions.items()
        }

    def with_levels(self, levels: Columns) -> "Candidates":
        """Copy the candidates with other values for some of the dimensions."""
        return Candidates({**self.dimensions, **levels}, self.labels, self.logarithmic)

    def require_listable(self, remedy: str = "") -> None:
        """Raise a `DesignError` if there are too many combinations to list.

        Args:
            remedy: Ends the message with another way out than fewer steps.
        """
        if not self.is_listable:
            raise DesignError(
                f"the stimulus grids give {self._count:,} combinations; "
                f"use between 1 and {MAX_CANDIDATES:,}{remedy}"
            )

    @cached_property
    def columns(self) -> dict[str, Array]:
        """Each dimension's value for every candidate, as floats of shape (candidates,)."""
        self.require_listable()
        return self.at(np.arange(self._count))

    @cached_property
    def shown(self) -> list[dict[str, float]]:
        """Each candidate in the terms of `columns`, as `Track.learn` takes it."""
        rows = zip(*(values.tolist() for values in self.columns.values()), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in rows]

    def find(self, stimulus: Mapping[str, float]) -> int | None:
        """Give the row of a stimulus in the terms of `columns`; None if it is off the grid."""
        row = 0
        for name, places in self._places.items():
            if (place := places.get(stimulus[name])) is None:
                return None
            row = row * self._sizes[name] + place
        return row

    def numbered(self, stimulus: Mapping[str, Any]) -> dict[str, float]:
        """Check a stimulus, on the grid or not, and give it in the terms of `columns`.

        Args:
            stimulus: A number, or one of its labels, for each dimension.

        Raises:
            DesignError: If a dimension is missing or unknown, or has an impossible value.
        """
        try:
            numbers = {}
            for name in self.dimensions:
                value = stimulus[name]
                numbers[name] = float(
                    self.labels[name].index(value) if name in self.labels else value
                )
            if len(stimulus) == len(numbers) and all(map(math.isfinite, numbers.values())):
                return numbers
        except (KeyError, ValueError, TypeError):
            pass
        texts = "".join(f" ({k}: one of {', '.join(v)})" for k, v in self.labels.items())
        raise DesignError(
            f"a stimulus needs a finite number for each of {', '.join(self.dimensions)}{texts}, "
            f"not {stimulus}"
        )

    def flattened(
        self, values: Mapping[str, ArrayLike]
    ) -> tuple[dict[str, Array], tuple[int, ...]]:
        """Check some dimensions' values, on the grid or not, and broadcast them together.

        Args:
            values: A number, a label, or an array of either, for each of those dimensions.

        Returns:
            Flat arrays in the terms of `columns`, and the shape that they were broadcast to.

        Raises:
            DesignError: If a dimension is unknown or has an impossible value, or the shapes differ.
        """
        arrays = {name: self._numbers(name, each) for name, each in values.items()}
        try:
            shape = np.broadcast_shapes(*(each.shape for each in arrays.values()))
        except ValueError:
            shapes = ", ".join(f"{name} {each.shape}" for name, each in arrays.items())
            raise DesignError(f"the shapes do not broadcast together: {shapes}") from None
        return {name: np.broadcast_to(each, shape).ravel() for name, each in arrays.items()}, shape

    def _numbers(self, name: str, values: ArrayLike) -> Array:
        if name not in self.dimensions:
            known = ", ".join(self.dimensions)
            raise DesignError(f"there is no stimulus dimension {name}; use {known}")
        texts = self.labels.get(name)
        with suppress(ValueError, TypeError):
            if texts:
                return np.asarray(np.vectorize(texts.index, otypes=[float])(values))
            numbers = np.asarray(values, float)
            if np.isfinite(numbers).all():
                return numbers
        raise DesignError(f"{name} takes only {', '.join(texts) if texts else 'finite numbers'}")
