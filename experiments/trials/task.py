"""The extension point for tasks, which make a study's trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from inspect import cleandoc
from typing import ClassVar, cast

import numpy as np

from experiments.config.observers import ObserverChoice
from experiments.config.schema.display import DisplayConfig, TaskConfig
from experiments.config.study import Study
from experiments.config.terms import Values
from experiments.session.plan import Earlier, Plan
from experiments.storage.headers import Column, Json, Row, Value
from experiments.trials.own_results import OwnAnalysis, OwnSimulation
from experiments.trials.schedule import Schedule
from experiments.trials.trial import Answers, Trial
from stimuli.library import Canvas


class Task(ABC):
    """Gives a trial for given values. A subclass needs only `trial`.

    Tracks, practice, breaks, feedback, records, going on after a crash, display checks,
    screenshots, the table's columns and simulated observers all follow from that. The class's
    docstring stands for it in the Methods text.

    Attributes:
        config_type: A subclass of TaskConfig, if the task has config keys of its own.
        vary: Values of which every combination comes equally often on each track.
        columns: Descriptions of any columns, for the sidecar.
        choices: How many answers the main question has, which sets the level of chance.
        config: The study's checked config.
        own_analysis: Analyses the records in place of the study's models, if the task has one.
        own_simulation: What `psilab simulate` does unless it is asked about tracks, if anything.
    """

    config_type: ClassVar[type[DisplayConfig]] = TaskConfig
    vary: Mapping[str, Sequence[Value]] = {}
    columns: Mapping[str, Column] = {}
    choices: int = 2
    own_analysis: ClassVar[OwnAnalysis | None] = None
    own_simulation: ClassVar[OwnSimulation | None] = None

    def __init__(self, study: Study) -> None:
        self.config = cast(DisplayConfig, study.config)  # it was checked against `config_type`

    @abstractmethod
    def trial(self, values: Values, rng: np.random.Generator) -> Trial:
        """Make one trial.

        Args:
            values: The stimulus dimensions, the derived values, those of `vary` and `values`,
                `session`, `trial_type`, and any `condition`, `group` and `day`.
            rng: The only source of random numbers, so that a session can go on after a crash.
        """

    def examples(self, values: Values) -> Iterable[Trial]:
        """Give trials for these values that hold the extremes of whatever `trial` draws."""
        return [self.trial(values, np.random.default_rng(0))]

    def extremes(self, every: Sequence[Values]) -> Iterable[tuple[int, Trial]]:
        """Give further trials for the display checks, each with its values' place in `every`."""
        return []

    def values_in_use(self) -> Collection[str] | None:
        """Name the values that `trial` reads, so that a config's others are refused; or None."""
        return None

    def depends_on_day(self) -> bool:
        """Say whether a trial may differ from one day of a session to the next."""
        return True

    def description(self, session: str) -> str:
        """Describe a trial, as a Methods section would."""
        return " ".join(cleandoc(type(self).__doc__ or "").split())

    def problems(self, canvas: Canvas, trials: Sequence[Trial]) -> list[str]:
        """List why a display could not show these trials truly, beyond what their stimuli say."""
        return []

    def settings(self, session: str, earlier: Earlier | None) -> Json:
        """Give what a session takes from a subject's earlier ones; with None, an example."""
        return {}

    def schedule(self, plan: Plan) -> Schedule | None:
        """Give a session's own order of trials, or None for its interleaved tracks."""
        return None

    def observer(self, choice: ObserverChoice) -> Callable[[Trial], Answers] | None:
        """Give a simulated observer of the task's own, where `--observer` names no model."""
        return None

    def side_chosen(self, row: Row) -> str | None:
        """Say whether an answer was on the left or the right, for the check of side bias."""
        return next(
            (str(side) for side in (row.get("answer"), row.key) if side in ("left", "right")), None
        )
