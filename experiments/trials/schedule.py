"""The seam for the order of trials, where interleaved tracks will not do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from experiments.storage.headers import Column, Result, Row
from experiments.storage.record import Beliefs
from experiments.trials.trial import Answers, Trial


@dataclass(frozen=True)
class Message:
    """A screen of text between trials.

    Attributes:
        text: With names in braces.
        values: For those that are no keys.
        at_least_s: It cannot be left sooner.
        for_technician: If given, the terminal says this, and only the technician can go on.
    """

    text: str
    values: Mapping[str, object] = field(default_factory=dict)
    at_least_s: float = 0.0
    for_technician: str = ""


class Schedule(ABC):
    """Says which trial comes next.

    Its trials must depend only on its plan, on the trial's number, and on the rows that `learn` has
    been given. Replaying a record then brings it to where it stopped.

    Attributes:
        columns: Of its table, in order.
        block_end: If set, each row has a `block` and an `attempt`, and counts only once a valid row
            of this `trial_type` has ended that attempt.
    """

    columns: dict[str, Column]
    block_end: str | None = None

    @property
    @abstractmethod
    def practising(self) -> bool:
        """Whether the next trial is practice."""

    @property
    def at_rest(self) -> bool:
        """Whether a break or a stop here would waste nothing."""
        return True

    @property
    @abstractmethod
    def done(self) -> int:
        """Main trials that count."""

    @property
    @abstractmethod
    def left(self) -> int:
        """Main trials to go, at most."""

    @abstractmethod
    def next_trial(self, number: int) -> Trial:
        """Give the trial for this row of the record, with its `trial_type` among its columns."""

    @abstractmethod
    def simulated_answers(self, trial: Trial, number: int) -> Answers:
        """Give the answers of the plan's observer to the trial just given."""

    @abstractmethod
    def learn(self, row: Row) -> Beliefs:
        """Take in a recorded trial, and give the columns of what is now believed."""

    def messages(self) -> list[Message]:
        """Give, once, the screens that are due since the last trial or `begin_sitting`."""
        return []

    def begin_sitting(self) -> None:  # noqa: B027
        """Get ready. It is called after any replay, and before the window opens."""

    @abstractmethod
    def examples(self) -> Iterable[Trial]:
        """Give enough trials to hold the extremes of all that may be shown, for the checks."""

    def extremes(self) -> Iterable[Trial]:
        """Give further trials for the display checks, whose random values are seldom drawn."""
        return []

    def other_draws(self, trial: Trial) -> Iterable[Trial]:
        """Give a few trials with the stimulus of the one just given, and other random values."""
        return []

    @abstractmethod
    def pictured(self) -> Sequence[Trial]:
        """Give a trial of each kind, for screenshots."""

    @abstractmethod
    def seconds(self, refresh_hz: float) -> float:
        """Estimate how long the whole session takes, breaks aside."""

    @abstractmethod
    def description(self) -> str:
        """Describe the session, as a Methods section would."""

    @abstractmethod
    def result(self) -> Result:
        """Give what has been found so far."""

    def memory_bytes(self) -> int:
        """Estimate the memory that it needs."""
        return 0
