"""The extension points for a task that is analysed or simulated in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from experiments.config.study import Study
from experiments.reports.report import Fields, Report
from experiments.storage.record import Subjects


class OwnAnalysis(ABC):
    """Analyses a task's records, in place of the study's models."""

    @abstractmethod
    def analyze(self, subjects: Subjects, left_out: Mapping[str, str], report: Report) -> Fields:
        """Add findings and sections to the report, and give the main numbers.

        Args:
            subjects: Each one's records, which hold only the rows that count.
            left_out: Those who are to get no verdict and stay out of group results, and why.
            report: Its findings so far name those subjects.
        """


class OwnSimulation(ABC):
    """What `psilab simulate` does for a task, unless it is asked about tracks.

    Attributes:
        options: The command's options that are the task's, as Typer's annotations, by name.
    """

    options: ClassVar[Mapping[str, Any]] = {}

    @abstractmethod
    def simulate(
        self, study: Study, options: Mapping[str, Any], seed: int
    ) -> tuple[Report, Fields]:
        """Give a report and its main numbers. An option that was not given is None."""
