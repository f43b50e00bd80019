"""The extension point for the order of trials, where interleaved tracks will not do."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from experiments.session.order import Columns, TrialOrder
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


class Schedule(TrialOrder[Trial]):
    """An order of trials that psilab shows. `TrialOrder` has the rest of what it must give.

    Attributes:
        columns: Those of its table, in order.
    """

    columns: Columns

    @abstractmethod
    def simulated_answers(self, trial: Trial, number: int) -> Answers:
        """Give the answers of the plan's observer to the trial just given."""

    def messages(self) -> list[Message]:
        """Give, once, the screens that are due since the last trial or `begin_sitting`."""
        return []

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
