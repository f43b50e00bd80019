"""The seam for a task that has a simulation of its own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from experiments.reports.report import Report


class OwnSimulation(ABC):
    """`psilab simulate` calls a task that subclasses this too, unless it is asked about tracks.

    Attributes:
        simulate_options: The command's options that are the task's, as Typer's annotations.
    """

    simulate_options: ClassVar[Mapping[str, Any]] = {}

    @abstractmethod
    def simulate(self, options: Mapping[str, Any], seed: int) -> tuple[Report, dict[str, Any]]:
        """Give a report and its main numbers. An option that was not given is None."""
