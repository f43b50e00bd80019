"""Speed discrimination between two drifting Gabors (Cooke et al. 2018)."""

from collections.abc import Mapping
from typing import Any, ClassVar

from experiments.analysis.subjects import analyze_subjects
from experiments.config.study import Study
from experiments.reports.report import Report
from experiments.running.session import Plan, Session
from experiments.storage.record import Fields
from experiments.tasks.speed.config import SpeedConfig
from experiments.tasks.speed.session import OTHER_SIDE, SpeedSession
from experiments.tasks.task import Subjects, Task


class SpeedTask(Task):
    config = SpeedConfig
    demo_changes: ClassVar[Mapping[str, Any]] = {
        "tracks.adaptive.stop.trials": 16,
        "tracks.random.stop.trials": 6,
        "sessions": {"demo": {"tracks": ["adaptive", "random"], "practice_trials": 2}},
    }
    demo_observer = "generalized:alpha=0,beta=0.2,gamma=0.4,lapse=0.02"

    def session(self, plan: Plan) -> Session:
        return SpeedSession(plan)

    def side_chosen(self, row: Fields) -> str | None:
        side: str = row["reference_side"]
        return OTHER_SIDE[side] if row["response"] else side

    def analyze(self, study: Study, subjects: Subjects, report: Report) -> Fields:
        return analyze_subjects(study, subjects, report)
