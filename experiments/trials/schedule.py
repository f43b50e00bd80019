"""The seam for the order of trials, where interleaved tracks will not do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from experiments.config.study import Study
from experiments.storage.headers import Column, Json, ObserverChoice, Result, Row
from experiments.storage.record import Beliefs
from experiments.trials.trial import Answers, Trial


@dataclass(frozen=True)
class Plan:
    """All that fixes a session before its first trial.

    Attributes:
        study: With the population prior that this subject gets.
        name: The session's.
        seed: Every random number comes from it.
        observer: A simulated observer, if no person answers.
        settings: What `Task.settings` gave when the session began.
    """

    study: Study
    name: str
    seed: int = 0
    observer: ObserverChoice | None = None
    settings: Json = field(default_factory=dict)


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

    def begin_sitting(self) -> None:  # noqa: B027
        """Get ready. It is called after any replay, and before the window opens."""

    @abstractmethod
    def examples(self) -> Iterable[Trial]:
        """Give enough trials to hold the extremes of all that may be shown, for the checks."""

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
