"""The points in a session that someone is told of: failed practice, and the ends of blocks."""

from dataclasses import dataclass

from experiments.config.schema.sessions import SessionConfig
from experiments.storage.headers import Row


@dataclass(frozen=True)
class PracticeFailed:
    """A round of practice was not passed.

    Attributes:
        number: The round's, counted from 1.
        share_correct: Of its trials, from 0 to 1.
        was_last: Whether the session allows no further round.
    """

    number: int
    share_correct: float
    was_last: bool


@dataclass(frozen=True)
class BlockBegins:
    """A block, counted from 1, is about to begin, or to go on in a new sitting."""

    number: int
    condition: str


@dataclass(frozen=True)
class BlockEnded:
    """A block, counted from 1, is over. It has no score if no trial had a correct answer."""

    number: int
    share_correct: float | None


Milestone = PracticeFailed | BlockBegins | BlockEnded


@dataclass
class Score:
    """A running count of trials, of those that have a correct answer, and of those that got it."""

    trials: int = 0
    scored: int = 0
    correct: int = 0

    def add(self, row: Row) -> None:
        """Count a valid trial."""
        self.trials += 1
        if row.get("correct") is not None:
            self.scored += 1
            if row["correct"]:
                self.correct += 1

    @property
    def share_correct(self) -> float | None:
        """The share of the scored trials that were correct; None if there are none."""
        return self.correct / self.scored if self.scored else None


class Practice:
    """Follows a session's rounds of practice.

    Args:
        session: Says how long a round is, and what passes it.

    Attributes:
        over: Whether a round has been passed, or the last one has been failed.
        failed: Whether every round that the session allows has been failed.
    """

    def __init__(self, session: SessionConfig) -> None:
        self._session = session
        self._round = Score()
        self._failures = 0
        self.over = not session.practice_trials
        self.failed = False

    def learn(self, row: Row) -> PracticeFailed | None:
        """Take in a valid practice trial, and say if it ended a round that was not passed."""
        self._round.add(row)
        if self._round.trials < self._session.practice_trials:
            return None
        share = self._round.share_correct
        self._round = Score()
        if share is None or share >= (self._session.practice_pass or 0) - 1e-9:
            self.over = True
            return None
        self._failures += 1
        self.failed = self.over = self._failures == self._session.practice_rounds
        return PracticeFailed(self._failures, share, was_last=self.failed)
