"""Four-patch learning of a target's direction (Trenti et al. 2010)."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from typing_extensions import override

from experiments.config.observers import ObserverChoice
from experiments.config.study import Study
from experiments.config.terms import Values
from experiments.reports.report import Fields, Report
from experiments.session.plan import Earlier, Plan
from experiments.storage.headers import Json, Row
from experiments.storage.record import Subjects
from experiments.tasks.opl import layout, preliminary, simulation
from experiments.tasks.opl.analysis import analyze_learning
from experiments.tasks.opl.config import OplConfig
from experiments.tasks.opl.learning import LearningSchedule
from experiments.tasks.opl.observers import EFFICIENCY, chosen_observer
from experiments.trials.custom_results import CustomAnalysis, CustomSimulation
from experiments.trials.schedule import Schedule
from experiments.trials.task import Task
from experiments.trials.trial import Answers, Trial
from stimuli.library import Canvas


class _LearningAnalysis(CustomAnalysis):
    factors = ("learning_trial",)

    @override
    def analyze(
        self, subjects: Subjects, left_out: Mapping[str, str], report: Report, cores: int | None
    ) -> Fields:
        return analyze_learning(subjects, left_out, report, cores)


class _ObserverSimulation(CustomSimulation):
    options = simulation.OPTIONS

    @override
    def table(self, study: Study, options: Mapping[str, Any], seed: int) -> list[Fields]:
        return simulation.learning_rows(cast(OplConfig, study.config), _settings(options, seed))

    @override
    def simulate(
        self, study: Study, options: Mapping[str, Any], seed: int
    ) -> tuple[Report, Fields]:
        return simulation.simulate_observer(cast(OplConfig, study.config), _settings(options, seed))


def _settings(options: Mapping[str, Any], seed: int) -> simulation.OplSettings:
    observer = ObserverChoice.parse(options["observer"] or "ideal")
    return simulation.OplSettings(**{**options, "observer": observer}, seed=seed)


class OplTask(Task):
    """The OPL task. Tracks run a preliminary session, and a `LearningSchedule` a learning one."""

    config_type = OplConfig
    config: OplConfig
    columns = preliminary.COLUMNS
    custom_analysis = _LearningAnalysis()
    custom_simulation = _ObserverSimulation()

    @override
    def trial(self, values: Values, rng: np.random.Generator) -> Trial:
        dots = self.config.sessions[values["session"]].dots
        return preliminary.trial(self.config, dots, values["direction_sd"], rng)

    @override
    def values_in_use(self) -> list[str]:
        return ["direction_sd"]

    @override
    def description(self, session: str) -> str:
        dots = layout.dots_description(self.config, self.config.sessions[session].dots)
        return (
            "This was the preliminary task of the four-patch learning paradigm (Trenti et al., "
            "2010). On each trial one patch of dots moved in one of two directions 90° apart, and "
            f"subjects chose between them. {dots}"
        )

    @override
    def problems(self, canvas: Canvas, trials: Sequence[Trial]) -> list[str]:
        return layout.dot_problems(self.config, canvas)

    @override
    def settings(self, session: str, earlier: Earlier | None) -> Json:
        config = self.config
        if not config.sessions[session].blocks:
            return {}
        dots = config.sessions[session].dots
        direction_sd = config.simulated_direction_sd()
        if config.dots.direction_sd_rad == "preliminary" and earlier is not None:
            direction_sd = preliminary.subject_threshold(config, earlier)
        return {
            "condition": vars(config.condition(dots, direction_sd)),
            "dots": dots,
            "step_rate_hz": config.dots.step_rate_hz,
        }

    @override
    def schedule(self, plan: Plan) -> Schedule | None:
        if self.config.sessions[plan.name].blocks:
            return LearningSchedule(plan, self.config)
        return None

    @override
    def observer(self, choice: ObserverChoice) -> Callable[[Trial], Answers] | None:
        if choice.name in self.config.models:
            return None
        # The preliminary task has nothing to remember and no speed to judge, so every learning
        # observer is ideal in it. Only the names of the observer and its parameters are checked.
        names_only = ObserverChoice(choice.name, dict.fromkeys(choice.values, 1.0))
        chosen_observer(self.config, names_only.without(EFFICIENCY))
        return lambda trial: preliminary.ideal_answers(self.config, trial)

    @override
    def side_chosen(self, row: Row) -> str | None:
        left_button = row.text("buttons").split(",")[0]
        return "left" if row["answer"] == left_button else "right"
