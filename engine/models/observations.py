"""Trials, reduced to what a likelihood needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.arrays import Array, Columns, chunks, stream, take

# A column beside the stimuli of timed choices: the time in s after which an answer would have been
# lost. No name in a config has a space.
DEADLINE = "the deadline"
_RUN_LENGTHS = np.array([1, 2, 4, 8, 16, 32])
_RUN_COST = 4  # of working out a run's distribution, against that of one response's density


class LikelihoodTerms(NamedTuple):
    """The pairs of a row and an outcome that occurred. Each is one term of the log likelihood.

    Attributes:
        rows: Each term's row of the observations, ascending, of shape (terms,).
        outcomes: Each term's outcome.
        counts: The number of trials that each term stands for.
    """

    rows: Array
    outcomes: Array
    counts: Array


class Runs(NamedTuple):
    """Measured responses, laid out so that a density is worked out once for a whole row of them.

    Attributes:
        data: Its responses are of shape (rows, places, columns). Its counts, (rows, places), say
            how many trials each stands for, which is 0 where a row is not full.
        term_of_trial: Which of the terms of `data` each of the original rows became.
    """

    data: "Observations"
    term_of_trial: Array


@dataclass(frozen=True)
class Observations:
    """Trials in any order. Choices that were made at the same stimulus may share a row.

    Attributes:
        stimuli: Each dimension's values, of shape (rows,).
        counts: How often each outcome occurred, of shape (rows, outcomes).
        responses: For measured responses, the one of each row, of shape (rows, ...). It is None
            for choices, of which the counts say everything. `runs` has another layout.
    """

    stimuli: Columns
    counts: Array
    responses: Array | None = None

    @classmethod
    def from_counts(cls, stimuli: Columns, counts: Array) -> "Observations":
        """Gather counts of choices, and merge the rows that share a stimulus.

        Args:
            stimuli: Each dimension's values, of shape (rows,).
            counts: How often each answer was given, of shape (rows, outcomes).
        """
        if not len(counts):
            return cls(stimuli, counts.astype(float))
        order = np.lexsort(list(stimuli.values()))
        ordered = take(stimuli, order)
        is_new = np.ones(len(order), bool)
        is_new[1:] = np.any([values[1:] != values[:-1] for values in ordered.values()], axis=0)
        starts = np.flatnonzero(is_new)
        return cls(take(ordered, starts), np.add.reduceat(counts[order].astype(float), starts))

    @classmethod
    def from_trials(cls, stimuli: Columns, responses: Array, outcomes: int = 2) -> "Observations":
        """Count single choices.

        Args:
            stimuli: Each dimension's values, of shape (trials,).
            responses: The answers, numbered from 0, of shape (trials,).
            outcomes: The number of possible answers.
        """
        return cls.from_counts(stimuli, np.eye(outcomes)[responses.astype(int)])

    @classmethod
    def stacked(cls, parts: Sequence["Observations"]) -> "Observations":
        """Put one or more sets of trials of the same kind end to end, and keep every row."""
        stimuli = {k: np.concatenate([part.stimuli[k] for part in parts]) for k in parts[0].stimuli}
        counts = np.concatenate([part.counts for part in parts])
        measured = [part.responses for part in parts if part.responses is not None]
        return cls(stimuli, counts, np.concatenate(measured) if measured else None)

    @classmethod
    def joined(cls, parts: Sequence["Observations"]) -> "Observations":
        """Pool one or more sets of trials. Choices at the same stimulus then share a row."""
        data = cls.stacked(parts)
        return cls.from_counts(data.stimuli, data.counts) if data.responses is None else data

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def trials(self) -> int:
        """The number of trials in all the rows."""
        return int(self.counts.sum())

    @cached_property
    def terms(self) -> LikelihoodTerms:
        """The terms of these trials' log likelihood."""
        rows, outcomes = self.counts.nonzero()
        return LikelihoodTerms(rows, outcomes, self.counts[rows, outcomes])

    @cached_property
    def runs(self) -> "Runs":
        """The same measured responses, with those at one stimulus side by side in a row."""
        assert self.responses is not None
        responses = self.responses.reshape(len(self), -1)
        keys = np.array([*responses.T, *self.stimuli.values()])
        order = np.lexsort(keys)
        differs = np.diff(keys[:, order], prepend=np.nan) != 0
        is_new = differs.any(axis=0)  # trials that are wholly alike make one term
        stimulus = differs[responses.shape[1] :, is_new].any(axis=0).cumsum()
        sizes = np.bincount(stimulus)
        costs = np.ceil(sizes / _RUN_LENGTHS[:, None]).sum(axis=1) * (_RUN_LENGTHS + _RUN_COST)
        length = _RUN_LENGTHS[costs.argmin()]
        places = (np.arange(len(stimulus)) - (sizes.cumsum() - sizes)[stimulus]) % length
        rows = (places == 0).cumsum() - 1
        distinct = order[is_new]
        firsts = distinct[places == 0]
        table = np.repeat(responses[firsts, None], length, axis=1)
        table[rows, places] = responses[distinct]
        term_of_trial = np.empty(len(self), int)
        term_of_trial[order] = is_new.cumsum() - 1
        counts = np.zeros(table.shape[:2])
        counts[rows, places] = np.bincount(term_of_trial, self.counts.sum(axis=1))
        return Runs(Observations(take(self.stimuli, firsts), counts, table), term_of_trial)

    def typical_rows(self, most: int) -> tuple[Array, Array]:
        """Pick a row for each distinct stimulus, or `most` spread over them if there are more.

        Returns:
            Those rows, and how many of all the rows each stands for.
        """
        table = np.array([np.zeros(len(self)), *self.stimuli.values()])
        order = np.lexsort(table)
        firsts = np.flatnonzero(np.diff(table[:, order], prepend=np.nan).any(axis=0))
        if len(firsts) <= most:
            return order[firsts], np.diff(firsts, append=len(self))
        places = (np.arange(most) + stream(0).random(most)) * len(self) / most
        return order[places.astype(int)], np.full(most, len(self) / most)

    def select(self, rows: slice | Array) -> "Observations":
        """Give the trials of some rows."""
        responses = None if self.responses is None else self.responses[rows]
        return Observations(take(self.stimuli, rows), self.counts[rows], responses)

    def in_chunks(self, cells_a_row: int) -> list["Observations"]:
        """Split the rows into parts that are small enough to work on in the processor's cache."""
        if self.responses is not None and self.responses.ndim > 2:
            cells_a_row *= self.responses.shape[1]
        slices = list(chunks(len(self), cells_a_row))
        return [self] if len(slices) == 1 else [self.select(rows) for rows in slices]

    def portions(self, first: int, rng: np.random.Generator) -> Iterator["Observations"]:
        """Deal the trials at random into portions that double in size from about `first`."""
        left = self.counts.astype(int)
        size = first
        while left.any():
            dealt = rng.binomial(left, min(1.0, size / left.sum()))
            used = np.flatnonzero(dealt.any(axis=1))
            yield replace(self.select(used), counts=dealt[used].astype(float))
            left -= dealt
            size *= 2
