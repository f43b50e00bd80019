"""The study: a checked config, with its design table, its engine designs and any task."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from typing_extensions import Self

from engine import Design, Track
from experiments.config.design_table import DesignTable
from experiments.config.designs import Designs, Held
from experiments.config.document import Document
from experiments.config.lab_files import locating_lab_errors
from experiments.config.schema.fields import ConfigError
from experiments.config.schema.priors import PopulationPrior
from experiments.config.schema.study import StudyConfig
from experiments.errors import UserError, choose_from

if TYPE_CHECKING:  # these import `stimuli`, which a study with no display must do without
    from experiments.config.schema.display import DisplayConfig
    from experiments.trials.task import Task


@dataclass(frozen=True, eq=False)
class Study:
    """Everything that one config says. `experiments.load_study` makes it.

    Every study has stimuli, and may have models and tracks. If it has sessions, subjects can sit
    it. If it also has a task, psilab shows the trials; if not, a lab's own script does.

    Attributes:
        document: The YAML file, which knows the line of each key.
        designs: The engine's designs of its models and tracks.
        task: Makes its trials; None if psilab does not show them.
    """

    document: Document
    designs: Designs
    task: "Task | None" = None

    @property
    def config(self) -> StudyConfig:
        """The checked config, with every default filled in."""
        return self.designs.config

    @cached_property
    def table(self) -> DesignTable:
        """The design table, with a row for each group × session × day × condition × track."""
        with self.locating_errors():
            return DesignTable(self.designs)

    @property
    def folder(self) -> Path:
        """The config's folder, from which it names files."""
        return self.document.path.parent

    @property
    def choices(self) -> int:
        """How many answers the subject chooses from, which sets the level of chance."""
        return self.task.choices if self.task else self.config.responses

    @property
    def display(self) -> "DisplayConfig":
        """The config, with its keys for the display. It is an error if the study has no task."""
        return self.require_task().config

    def require_task(self) -> "Task":
        """Give the task, for work that needs psilab to show the trials.

        Raises:
            UserError: If the config has neither `task` nor `trial`.
        """
        if self.task is None:
            raise UserError(
                f"{self.document.path} has no task or trial, so psilab cannot show it; add a "
                "`trial`, or run it from your script"
            )
        return self.task

    def track(self, name: str, seed: int = 0) -> Track:
        """Start a fresh track, for a script that shows the stimuli and keeps the data itself.

        Args:
            name: The track's name in the config.
            seed: Fixes its random choices.

        Raises:
            UserError: If there is no such track, or one of its models is unsound.
        """
        return Track(self.design(name), seed)

    def design(self, track: str, held: Held | None = None) -> Design:
        """Give a track's design, with its models tried at every stimulus and grid point.

        Args:
            track: The track's name in the config.
            held: Stimulus dimensions to hold at one level, as a condition may.

        Raises:
            UserError: If there is no such track, or one of its models is unsound.
        """
        if track not in self.config.tracks:
            raise UserError(f"there is no track {track}; {choose_from(track, self.config.tracks)}")
        with self.document.errors_at("tracks", track):
            design = self.designs.track(track, held)
            design.check()
        return design

    def check(self) -> None:
        """Try every model, the study's and each track's, at every stimulus and grid point.

        Raises:
            UserError: With the line of the first model that gives no probability somewhere.
        """
        with self.document.errors_at("stimuli"):
            overall = self.designs.overall
        with self.document.errors_at("models"):
            overall.check()
        for track in self.config.tracks:
            self.design(track)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Turn a fault of the config, or of a lab's file, into a message with its line."""
        try:
            with locating_lab_errors(self.designs.sources):
                yield
        except ConfigError as error:
            raise UserError(self.document.message(error.keys, str(error))) from None

    def with_prior(self, prior: PopulationPrior | None) -> Self:
        """Give the study with this population prior, or with its broad priors for None."""
        if prior == self.designs.prior:
            return self
        if prior and prior.models.keys() != self.config.models.keys():
            problem = (
                f"this prior was made for the models {', '.join(prior.models)}; run psilab pool "
                "again"
            )
            raise UserError(self.document.message(("population_prior",), problem))
        return replace(self, designs=replace(self.designs, prior=prior))
