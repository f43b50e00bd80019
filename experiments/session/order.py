"""What a session needs of whatever decides its order of trials. None of it needs a display."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from experiments.storage.headers import Column, Result, Row
from experiments.storage.record import ModelProbabilities

TableColumns = dict[str, Column]  # those of a session's table of trials, in order
NextTrial = TypeVar("NextTrial")  # a whole trial for psilab to show, or its values for a script


class TrialOrder(ABC, Generic[NextTrial]):
    """Says which trial comes next, and learns from each one that is recorded.

    Its trials must depend only on the session's plan, on the trial's number, and on the rows that
    `learn` has been given. Replaying a record then brings it to where it stopped.

    Attributes:
        block_end: If set, each row has a `block` and an `attempt`, and counts only once a valid row
            of this `trial_type` has ended that attempt.
    """

    block_end: str | None = None

    @property
    @abstractmethod
    def practising(self) -> bool:
        """Whether the next trial is practice."""

    @property
    def at_rest(self) -> bool:
        """Whether a break or a stop here would waste no trial."""
        return True

    @property
    @abstractmethod
    def done(self) -> int:
        """How many main trials count so far."""

    @property
    @abstractmethod
    def left(self) -> int:
        """How many main trials are still to come, at most."""

    @abstractmethod
    def next_trial(self, number: int) -> NextTrial:
        """Give the trial for this row of the record, counted from 1, with its `trial_type`."""

    @abstractmethod
    def learn(self, row: Row) -> ModelProbabilities:
        """Take in a recorded trial, and give the `p_MODEL` columns that follow from it."""

    def begin_sitting(self) -> None:
        """Get ready for a sitting. It is called after any replay, and before the window opens."""

    @abstractmethod
    def description(self) -> str:
        """Describe the session, as a Methods section would."""

    @abstractmethod
    def result(self) -> Result:
        """Give what has been found so far: some named numbers under each heading."""

    def memory_bytes(self) -> int:
        """Estimate the memory that it needs."""
        return 0
