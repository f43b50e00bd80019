"""Four-patch learning of a target's direction (Trenti et al. 2010)."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from experiments.config.study import Study
from experiments.reports.report import Report
from experiments.running.session import Plan, Session
from experiments.storage.record import Fields
from experiments.tasks.opl.analysis import analyze_learning
from experiments.tasks.opl.config import OplConfig, opl_config
from experiments.tasks.opl.learning import LearningSession
from experiments.tasks.opl.preliminary import PreliminarySession, subject_threshold
from experiments.tasks.task import Earlier, Subjects, Task


class OplTask(Task):
    config = OplConfig
    demo_changes: ClassVar[Mapping[str, Any]] = {
        "sessions": {"demo": {"dots": 20, "blocks": 4}},
        "counterbalancing": None,
        "dots.direction_sd_rad": 0.5,
    }
    demo_observer = "ideal"

    def session(self, plan: Plan) -> Session:
        learning = opl_config(plan.study).sessions[plan.name].blocks
        return LearningSession(plan) if learning else PreliminarySession(plan)

    def settings(self, study: Study, session: str, earlier: Earlier | None) -> Fields:
        config = opl_config(study)
        entry, sd = config.sessions[session], config.dots.direction_sd_rad
        if not entry.blocks:
            return {}
        if isinstance(sd, str):
            sd = (
                subject_threshold(config, earlier)
                if earlier
                else config.simulation.direction_sd_rad
            )
        return {
            "condition": vars(config.condition(entry.dots, sd)),
            "dots": entry.dots,
            "step_rate_hz": config.dots.step_rate_hz,
        }

    def counted(self, rows: Sequence[Fields]) -> list[bool]:
        """A learning block counts only if it ran unspoilt to its direction question."""
        whole = {(r["block"], r["attempt"]) for r in rows if r["trial_type"] == "direction"}
        return [
            (row["block"], row["attempt"]) in whole if "block" in row else alone
            for row, alone in zip(rows, super().counted(rows), strict=True)
        ]

    def side_chosen(self, row: Fields) -> str | None:
        if row["trial_type"] != "main":
            return None
        return "left" if row["buttons"].split(",")[0] == row["answer"] else "right"

    def analyze(self, study: Study, subjects: Subjects, report: Report) -> Fields:
        return analyze_learning(subjects, report)
