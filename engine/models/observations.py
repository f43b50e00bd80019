"""Trials reduced to what a likelihood needs: how often each stimulus drew each response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, Columns, take


@dataclass(frozen=True)
class Observations:
    """Counts of each response at each distinct stimulus."""

    stimuli: Columns  # each of shape (distinct stimuli,)
    counts: Array  # (distinct stimuli, outcomes)

    @classmethod
    def from_counts(cls, stimuli: Columns, counts: Array) -> "Observations":
        """Merges the rows that share a stimulus."""
        if not len(counts):
            return cls(stimuli, counts.astype(float))
        order = np.lexsort(list(stimuli.values()))
        ordered = take(stimuli, order)
        first = np.ones(len(order), bool)
        first[1:] = np.any([values[1:] != values[:-1] for values in ordered.values()], axis=0)
        starts = np.flatnonzero(first)
        return cls(take(ordered, starts), np.add.reduceat(counts[order].astype(float), starts))

    @classmethod
    def from_trials(cls, stimuli: Columns, responses: Array, outcomes: int = 2) -> "Observations":
        """Count trials, given as columns and responses of shape (trials,)."""
        return cls.from_counts(stimuli, np.eye(outcomes)[responses.astype(int)])

    @classmethod
    def joined(cls, parts: Sequence["Observations"]) -> "Observations":
        """Pool several sets of trials."""
        stimuli = {k: np.concatenate([part.stimuli[k] for part in parts]) for k in parts[0].stimuli}
        counts = np.concatenate([part.counts for part in parts])
        return cls.from_counts(stimuli, counts)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def trials(self) -> int:
        """How many there are in all."""
        return int(self.counts.sum())

    def portions(self, first: int, rng: np.random.Generator) -> Iterator["Observations"]:
        """Deals the trials at random into portions that double in size from about `first`."""
        left = self.counts.astype(int)
        size = first
        while left.any():
            dealt = rng.binomial(left, min(1.0, size / left.sum()))
            used = np.flatnonzero(dealt.any(axis=1))
            yield Observations(take(self.stimuli, used), dealt[used].astype(float))
            left -= dealt
            size *= 2
