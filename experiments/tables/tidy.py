"""The tidy table of trials that every analysis starts from, whether of records or of files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.arrays import Array, take


@dataclass(frozen=True)
class Trials:
    """Trials, or counts of them. Every array has an entry for each row.

    Attributes:
        labels: The text of each column that forms groups.
        stimuli: Each dimension's levels. A text is its place among the dimension's texts.
        counts: How often each response was given, (rows, outcomes).
        left_out: Why a row is not used; empty if it is.
        files: The table or the session that it came from.
        rows: Its row there.
        order: Its number among its session's trials; NaN if that is not known.
        sides: The text of each column that says where or when the target came.
        rules: The rule that chose it; empty if that is not known.
        keys: The answer that was given, before it was coded; empty if that is not known.
    """

    labels: dict[str, Array]
    stimuli: dict[str, Array]
    counts: Array
    left_out: Array
    files: Array
    rows: Array
    order: Array
    sides: dict[str, Array]
    rules: Array
    keys: Array

    @classmethod
    def joined(cls, parts: Sequence["Trials"]) -> "Trials":
        """Put the rows of one or more tables end to end. Only their common columns are kept."""
        joined: dict[str, Any] = {}
        for name, first in vars(parts[0]).items():
            each = [getattr(part, name) for part in parts]
            if isinstance(first, dict):
                common = [key for key in first if all(key in columns for columns in each)]
                joined[name] = {k: np.concatenate([columns[k] for columns in each]) for k in common}
            else:
                joined[name] = np.concatenate(each)
        return cls(**joined)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def used(self) -> Array:
        """Whether each row is used."""
        return np.asarray(self.left_out == "")

    def select(self, rows: Array) -> "Trials":
        """Give some of the rows."""
        chosen: dict[str, Any] = {
            name: take(values, rows) if isinstance(values, dict) else values[rows]
            for name, values in vars(self).items()
        }
        return Trials(**chosen)
