"""The seam for a task that is analysed its own way."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from experiments.reports.report import Fields, Report
from experiments.storage.record import Record

Subjects = Mapping[str, Sequence[Record]]  # each one's records, oldest first


class OwnAnalysis(ABC):
    """A task that subclasses this too is analysed its own way, and not by the study's models."""

    @abstractmethod
    def analyze(self, subjects: Subjects, left_out: Mapping[str, str], report: Report) -> Fields:
        """Add findings and sections to the report, and give the main numbers.

        Args:
            subjects: Their records hold only the rows that count.
            left_out: Those who are to get no verdict and stay out of group results, and why.
            report: Its findings so far name those subjects.
        """
