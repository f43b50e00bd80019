"""The seam for tasks, and a study that has one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from inspect import cleandoc
from typing import ClassVar

import numpy as np
from typing_extensions import override

from experiments.config.fields import Misplaced
from experiments.config.observers import ObserverChoice
from experiments.config.procedure import ProcedureConfig, TaskConfig
from experiments.config.study import Study
from experiments.config.terms import Values
from experiments.storage.headers import Column, Json, Row, Value
from experiments.storage.plan import Earlier, Plan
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
    """

    config_type: ClassVar[type[ProcedureConfig]] = TaskConfig
    vary: Mapping[str, Sequence[Value]] = {}
    columns: Mapping[str, Column] = {}
    choices: int = 2

    def __init__(self, study: Study) -> None:
        assert isinstance(study.config, ProcedureConfig)
        self.config = study.config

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


@dataclass(frozen=True)
class Experiment(Study):
    """A study that can be run."""

    task: Task

    @property
    @override
    def config(self) -> ProcedureConfig:
        return self.task.config

    @override
    def require_values_in_use(self) -> None:
        config, in_use = self.config, self.task.values_in_use()
        if in_use is None:
            return
        for keys in config.named_values():
            name = str(keys[-1])
            # A derived value may be wanted only as a column, and a dimension has its own check.
            if keys[0] in ("stimuli", "derived") or name in (*in_use, *config.recorded_only):
                continue
            near = get_close_matches(name, in_use, 1)
            remedy = f"Did you mean {near[0]}? If not, use it" if near else "Use it"
            raise Misplaced(
                keys,
                f"no phase uses {name}, so it would change nothing that the subject sees. {remedy} "
                "in the trial. If it stands for something outside the display, such as a drug, "
                f"declare that with `recorded_only: [{name}]` at the top level",
            )
