"""The tidy table of trials that every analysis starts from, whether of records or of files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from engine.arrays import Array, take
from engine.models.likelihoods import Likelihood

TIME = "response_time"
COUNT = "count"  # the column that says how many trials a row stands for


def response_parts(likelihood: Likelihood) -> tuple[int, list[str]]:
    """Say what a table must hold for a likelihood.

    Returns:
        How many choices the column `response` has, which is 1 if it is no choice; and the columns
        of real numbers. Beside a response time, `response` is one of two choices.
    """
    if likelihood.discrete:
        return likelihood.outcomes, []
    if {"response", TIME} <= set(likelihood.columns):
        return 2, [name for name in likelihood.columns if name != "response"]
    return 1, list(likelihood.columns)


@dataclass(frozen=True)
class Trials:
    """Trials, or counts of them. Every array has an entry for each row.

    Attributes:
        labels: The text of each column that forms groups.
        stimuli: Each dimension's levels. A text is its place among the dimension's texts.
        counts: How often each response was given, (rows, outcomes). Where the answer is no choice,
            there is one outcome, and so a 1 for each trial.
        left_out: Why a row is not used; empty if it is.
        files: The table or the session that it came from.
        rows: Its row there.
        order: Its number among its session's trials; NaN if that is not known.
        sides: The text of each column that says where or when the target came.
        rules: The rule that chose it; empty if that is not known.
        keys: The answer that was given, before it was coded; empty if that is not known.
        measured: Columns of real numbers, such as a continuous `response` or `response_time`.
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
    measured: dict[str, Array] = field(default_factory=dict)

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

    def responses(self, columns: Sequence[str]) -> Array:
        """Give each trial's response as a likelihood takes it: (rows,), or (rows, columns)."""
        each = [self.measured.get(name, self.counts.argmax(axis=1)) for name in columns]
        return np.column_stack(each).astype(float) if each[1:] else each[0]

    def requiring(self, names: Sequence[str]) -> "Trials":
        """Leave out, with the reason, each row that has no value in one of these columns."""
        reasons = self.left_out.copy()
        for name in names:
            values = self.measured[name]
            reasons[(reasons == "") & np.isnan(values)] = f"no {name.replace('_', ' ')}"
            if name == TIME:  # many programs write 0 or -1 for a trial with no answer
                reasons[(reasons == "") & (values <= 0)] = "response time not above 0"
        return replace(self, left_out=reasons)

    def with_choice_as(self, name: str) -> "Trials":
        """Make a choice of two a measured column. A row that counts both becomes two rows."""
        counts = np.nan_to_num(self.counts)
        kept = counts > 0
        kept[:, 0] |= ~kept.any(axis=1)
        rows, choices = kept.nonzero()
        apart = self if len(rows) == len(self) else self.select(rows)
        measured = apart.measured | {name: choices.astype(float)}
        return replace(apart, counts=counts[rows, choices, None], measured=measured)

    def select(self, rows: Array) -> "Trials":
        """Give some of the rows."""
        chosen: dict[str, Any] = {
            name: take(values, rows) if isinstance(values, dict) else values[rows]
            for name, values in vars(self).items()
        }
        return Trials(**chosen)
