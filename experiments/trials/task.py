"""The extension point for tasks, which make a study's trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from inspect import cleandoc
from typing import ClassVar, cast

import numpy as np

from engine.models.formulas import Formula
from experiments.config.observers import ObserverChoice
from experiments.config.schema.display import DisplayConfig, TaskConfig
from experiments.config.study import Study
from experiments.config.terms import Values
from experiments.session.plan import Earlier, Plan
from experiments.storage.headers import Column, Json, Row, Value
from experiments.trials.custom_results import CustomAnalysis, CustomSimulation
from experiments.trials.schedule import Schedule
from experiments.trials.trial import Answers, Trial
from stimuli.library import Canvas


class Task(ABC):
    """Makes a study's trials. To write a task, subclass this and give it a `trial` method.

    Tracks, practice, breaks, feedback, records, going on after a crash, display checks,
    screenshots, the table's columns and simulated observers all follow from that one method. The
    others are optional. The subclass's docstring describes the task in the Methods text.

    Args:
        study: The study whose config names the task.

    Attributes:
        config_type: The class that checks the config. If the task has config keys of its own, set
            this to a subclass of `TaskConfig` that declares them.
        vary: Names with their levels, such as `{"side": ["left", "right"]}`. Every combination
            comes equally often on each track, and reaches `trial` among its values.
        columns: A description of any column, made with `column`, for the table's sidecar. A column
            that only some trials fill must be listed here.
        choices: How many answers the main question has, which sets the level of chance.
        config: The study's checked config, an instance of `config_type`.
        sides: Columns, beside those of `vary`, that say where or when the target came. The
            analysis tests each for a bias.
        held_out: Two rules. The models are fitted to the trials of the first alone, and drawn
            against those of the second, wherever a subject has both.
        custom_analysis: If set, it analyses the records in place of the study's models.
        custom_simulation: If set, `psilab simulate` runs it, unless it is asked about tracks.
    """

    config_type: ClassVar[type[DisplayConfig]] = TaskConfig
    vary: Mapping[str, Sequence[Value]] = {}
    columns: Mapping[str, Column] = {}
    choices: int = 2
    sides: ClassVar[Sequence[str]] = ()
    held_out: ClassVar[tuple[str, str] | None] = None
    custom_analysis: ClassVar[CustomAnalysis | None] = None
    custom_simulation: ClassVar[CustomSimulation | None] = None

    def __init__(self, study: Study) -> None:
        self.config = cast(DisplayConfig, study.config)  # it was checked against `config_type`

    @abstractmethod
    def trial(self, values: Values, rng: np.random.Generator) -> Trial:
        """Make one trial. The checks call this too, for every stimulus, so keep no state in it.

        Args:
            values: A number or a text for each stimulus dimension, each derived value, and each
                name under `vary` or the config's `values`. It also has `session`, `trial_type` and
                `day`, and any `condition` and `group`.
            rng: Take every random number from this, so that a session can go on after a crash.

        Returns:
            What to show and ask, and what the answers mean.
        """

    def examples(self, values: Values) -> Iterable[Trial]:
        """Give the trials that are checked before a session, for one set of values.

        Override this if `trial` draws something at random that might not fit the display.

        Args:
            values: As for `trial`.

        Returns:
            Trials that hold the extremes of whatever `trial` draws. By default there is one draw.
        """
        return [self.trial(values, np.random.default_rng(0))]

    def extremes(self, all_values: Sequence[Values]) -> Iterable[tuple[int, Trial]]:
        """Give further trials to check, where `examples` for every set of values would be too many.

        Args:
            all_values: The values of every trial that the session could have.

        Returns:
            Pairs of an index into `all_values` and a trial for those values. By default, none.
        """
        return []

    def expressions(self) -> Sequence[Formula]:
        """List the formulas that make its trials, whose extremes a sample of stimuli must have."""
        return []

    def values_in_use(self) -> Collection[str] | None:
        """Name the values that `trial` reads, so that a config which sets any other is refused.

        Returns:
            The names, or None to accept any value.
        """
        return None

    def depends_on_day(self) -> bool:
        """Say whether trials may differ between the days of a session. If so, each is checked."""
        return True

    def description(self, session: str) -> str:
        """Describe a trial, as a Methods section would.

        Args:
            session: The session's name in the config.

        Returns:
            Whole sentences. By default, they are the class's docstring.
        """
        return " ".join(cleandoc(type(self).__doc__ or "").split())

    def problems(self, canvas: Canvas, trials: Sequence[Trial]) -> list[str]:
        """Check trials against a display, for what their stimuli cannot check themselves.

        Args:
            canvas: The display's geometry, luminance curve and refresh rate.
            trials: All the examples before a session, and then each trial as it is made.

        Returns:
            A message for each problem, with its remedy. Any problem bars a real session.
        """
        return []

    def settings(self, session: str, earlier: Earlier | None) -> Json:
        """Work out what a session takes from the subject's earlier ones, such as a threshold.

        Args:
            session: The name of the session that is about to begin.
            earlier: The subject's records, by their session's label. It is None when the config is
                checked with no subject; give typical settings then.

        Returns:
            A dictionary that JSON can hold. It is recorded, and comes back as `Plan.settings`.
        """
        return {}

    def schedule(self, plan: Plan) -> Schedule | None:
        """Give a session an order of trials other than its interleaved tracks.

        Args:
            plan: The subject's session, with its name, seed and settings.

        Returns:
            A new schedule, or None to use the session's tracks.
        """
        return None

    def observer(self, choice: ObserverChoice) -> Callable[[Trial], Answers] | None:
        """Make a simulated observer that is particular to this task.

        Args:
            choice: The name and values that were given with `--observer`.

        Returns:
            A function that answers a trial, or None if the observer is to follow a model.
        """
        return None

    def side_chosen(self, row: Row) -> str | None:
        """Say on which side the subject answered, for the check of side bias.

        Args:
            row: A valid trial's row in the table.

        Returns:
            "left", "right", or None for neither. By default, it is read from the answer or the key.
        """
        for side in (row.get("answer"), row.key):
            if side in ("left", "right"):
                return str(side)
        return None
