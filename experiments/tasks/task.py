"""What the application needs of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from experiments.config.procedure import ProcedureConfig
from experiments.config.study import Study
from experiments.reports.report import Report
from experiments.running.session import Plan, Session
from experiments.storage.record import Fields, Record

Earlier = Callable[[str], Record | None]  # the subject's record of a session
Subjects = Mapping[str, Sequence[Record]]


class Task(ABC):
    config: ClassVar[type[ProcedureConfig]]
    demo_changes: ClassVar[Mapping[str, Any]]  # dotted keys that shorten the shipped config
    demo_observer: ClassVar[str]

    @abstractmethod
    def session(self, plan: Plan) -> Session: ...

    def settings(self, study: Study, session: str, earlier: Earlier | None) -> Fields:
        """What a session takes from the subject's earlier ones. With no subject, an example."""
        return {}

    def counted(self, rows: Sequence[Fields]) -> list[bool]:
        """Which rows analyses use."""
        return [row["trial_type"] == "main" and bool(row["valid"]) for row in rows]

    @abstractmethod
    def side_chosen(self, row: Fields) -> str | None:
        """Left or right, where the answer had a side."""

    @abstractmethod
    def analyze(self, study: Study, subjects: Subjects, report: Report) -> Fields:
        """Adds findings and sections to the report, and returns the main numbers.

        The records hold only the rows that count.
        """
