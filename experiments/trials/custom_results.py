"""The extension points for a task that is analysed or simulated in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from experiments.config.study import Study
from experiments.reports.report import Fields, Report, Row
from experiments.storage.record import Subjects


class CustomAnalysis(ABC):
    """Analyses a task's records, in place of the study's models.

    Attributes:
        factors: Columns by which the proportion correct is estimated and compared, beside the
            sessions and groups. Only trials that have all of them count.
    """

    factors: ClassVar[Sequence[str]] = ()

    @abstractmethod
    def analyze(
        self, subjects: Subjects, left_out: Mapping[str, str], report: Report, cores: int | None
    ) -> Fields:
        """Analyse the subjects' records, and add findings and sections to the report.

        Args:
            subjects: Each subject's records, which hold only the rows that count.
            left_out: The subjects who are to stay out of group results, each with the reason.
            report: Gains what the proportions correct and their tests do not already say.
            cores: How many to use, as `experiments.cores.in_order` takes it.

        Returns:
            The main numbers, for `--json`.
        """


class CustomSimulation(ABC):
    """What `psilab simulate` does for a task, unless it is asked about tracks.

    Attributes:
        options: The command's options that are the task's, as Typer's annotations, by name.
    """

    options: ClassVar[Mapping[str, Any]] = {}

    @abstractmethod
    def table(self, study: Study, options: Mapping[str, Any], seed: int) -> Sequence[Row]:
        """Give the rows of `psilab.simulate`'s table. The arguments are those of `simulate`."""

    @abstractmethod
    def simulate(
        self, study: Study, options: Mapping[str, Any], seed: int
    ) -> tuple[Report, Fields]:
        """Run the simulation.

        Args:
            study: The study to simulate.
            options: The value of each of the task's options; None if it was not given.
            seed: Fixes every random number.

        Returns:
            A report, and its main numbers for `--json`.
        """
