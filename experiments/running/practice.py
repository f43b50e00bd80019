"""Rounds of practice, and whether the subject has passed."""

from collections.abc import Sequence

from experiments.config.sessions import SessionConfig
from experiments.storage.headers import Row


def share_correct(rows: Sequence[Row]) -> float | None:
    """Give the share over the trials that have a correct answer, if any do."""
    scores = [row.number("correct") for row in rows if row.get("correct") is not None]
    return sum(scores) / len(scores) if scores else None


class Practice:
    """Follows one session's.

    Attributes:
        over: Whether a round has been passed, or the last one failed.
        failures: The share correct in each round that was not passed.
    """

    def __init__(self, entry: SessionConfig) -> None:
        self._entry, self._round = entry, list[Row]()
        self.over, self.failures = not entry.practice_trials, list[float]()

    def learn(self, row: Row) -> None:
        """Take in a valid practice trial."""
        self._round.append(row)
        if len(self._round) == self._entry.practice_trials:
            share, self._round = share_correct(self._round), []
            passed = share is None or share >= (self._entry.practice_pass or 0) - 1e-9
            self.failures += [] if share is None or passed else [share]
            self.over = passed or len(self.failures) == self._entry.practice_rounds
