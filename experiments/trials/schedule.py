"""The extension point for the order of trials, where interleaved tracks will not do."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from experiments.session.order import TableColumns, TrialOrder
from experiments.storage.headers import Value
from experiments.trials.list_problems import Check
from experiments.trials.trial import Answers, Trial


@dataclass(frozen=True)
class Message:
    """A screen of text between trials.

    Attributes:
        text: What the subject reads. A name in braces stands for a key, or for one of `values`.
        values: The value of each name in braces that is not a key's.
        at_least_s: The subject cannot leave the screen sooner than this, in s.
        for_technician: If given, the terminal says this, and only the technician can go on.
    """

    text: str
    values: Mapping[str, object] = field(default_factory=dict)
    at_least_s: float = 0.0
    for_technician: str = ""


class Schedule(TrialOrder[Trial]):
    """An order of trials that psilab shows. `Task.schedule` gives one in place of tracks.

    Besides the abstract methods here, a subclass needs those of `TrialOrder`: `next_trial`,
    `learn`, `done`, `left`, `practising`, `description` and `result`. Its trials must depend only
    on the plan, the trial's number and the rows that `learn` has been given, because a stopped
    session goes on by replaying those rows.

    Attributes:
        columns: Every column of the session's table, in order, with its description.
        overwritten_columns: If the schedule adds values to a task's trials, the task's columns in
            which that has replaced a different value. Any bars a new session.
    """

    columns: TableColumns
    overwritten_columns: frozenset[str] = frozenset()

    @abstractmethod
    def simulated_answers(self, trial: Trial, number: int) -> Answers:
        """Answer a trial as the plan's simulated observer would.

        Args:
            trial: The one that `next_trial` has just given.
            number: Its row in the record, counted from 1.

        Returns:
            The answer to each of its questions, by the question's name.
        """

    def as_observed(self, trial: Trial) -> Mapping[str, Value]:
        """Give what a simulated observer's expressions know of a trial. By default, its columns."""
        return trial.columns

    def messages(self) -> list[Message]:
        """Give, once, the screens of text that are due since the last trial or `begin_sitting`."""
        return []

    @abstractmethod
    def examples(self) -> Iterable[Trial]:
        """Give the trials to check before a session. They must span all that may be shown."""

    def sampled(self) -> dict[str, int]:
        """Give the number of stimuli of each track of which `examples` has only a sample."""
        return {}

    def extremes(self) -> Iterable[Trial]:
        """Give further trials for the display checks, whose random values are seldom drawn."""
        return []

    def checked(self, trials: Sequence[Trial], check: Check) -> list[str]:
        """Run a check on some of the examples, and say where its problems come from, if known."""
        return check(trials) or []

    def other_draws(self, trial: Trial) -> Iterable[Trial]:
        """Draw a trial's random values again, when the display cannot show it.

        A pilot replaces such a trial, unless none of these could be shown either.

        Args:
            trial: The one that `next_trial` has just given.

        Returns:
            A few trials with the same stimulus, and other random values.
        """
        return []

    @abstractmethod
    def screenshot_trials(self) -> Sequence[Trial]:
        """Give a trial of each kind, for screenshots."""

    @abstractmethod
    def seconds(self, refresh_hz: float) -> float:
        """Estimate how long the whole session takes.

        Args:
            refresh_hz: The display's refresh rate, in Hz.

        Returns:
            The time in s, without the config's `breaks`.
        """
