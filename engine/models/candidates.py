"""The stimuli that a track may choose from."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Array, Columns
from engine.errors import DesignError

MAX_CANDIDATES = 100_000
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

    Args:
        dimensions: Each dimension's values. Those of a text-valued one are indices of its labels.
        labels: The texts of the text-valued dimensions.

    Attributes:
        columns: Each dimension's value for every candidate, as floats of shape (candidates,).
        labels: As given.

    Raises:
        DesignError: If there are no combinations, or too many.
    """

    def __init__(self, dimensions: Columns, labels: Labels | None = None) -> None:
        self._count = math.prod(len(values) for values in dimensions.values())
        if not 0 < self._count <= MAX_CANDIDATES:
            raise DesignError(
                f"the stimulus grids give {self._count:,} combinations; "
                f"use between 1 and {MAX_CANDIDATES:,}"
            )
        mesh = np.meshgrid(*dimensions.values(), indexing="ij")
        self.labels = labels or {}
        self.columns = {
            name: values.ravel().astype(float)
            for name, values in zip(dimensions, mesh, strict=True)
        }
        self._places = {
            name: {float(value): place for place, value in enumerate(values)}
            for name, values in dimensions.items()
        }
        self._sizes = {name: len(values) for name, values in dimensions.items()}

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: int) -> Stimulus:
        return {
            name: self.labels[name][int(values[row])] if name in self.labels else float(values[row])
            for name, values in self.columns.items()
        }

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
            for name in self.columns:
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
            f"a stimulus needs a finite number for each of {', '.join(self.columns)}{texts}, "
            f"not {stimulus}"
        )
