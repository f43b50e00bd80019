"""All that fixes a session before its first trial. Its record's header keeps it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from engine.arrays import derive_seed
from experiments.config.observers import ObserverChoice
from experiments.config.schema.priors import PooledModel
from experiments.config.study import Study
from experiments.storage.headers import Column, Json, Value, column
from experiments.storage.record import Record

Earlier = Mapping[str, Record]  # a subject's records, by their session's label
ConditionValues = dict[str, dict[str, int | float | str]]  # by condition, then by name
Carried = dict[str, dict[str, PooledModel]]  # priors, by track and then by model
_FRAMES_STREAM = 1000  # of the session's seed, for stimuli to draw from; no schedule uses it


@dataclass(frozen=True)
class Plan:
    """All that fixes the trials of one subject's session.

    Attributes:
        study: The study, with the population prior that this subject gets.
        name: The session's name in the config.
        seed: Every random number comes from it.
        observer: A simulated observer, if no person answers.
        settings: What `Task.settings` gave when the session began.
        values: Each condition's named values, with each estimate filled in.
        group: The subject's group, if the study has groups.
        day: Counted from 1, if the session has days.
        rotation: Which arrangement of blocks comes first for this subject.
        carried: What each track takes over from the day before.
    """

    study: Study
    name: str
    seed: int = 0
    observer: ObserverChoice | None = None
    settings: Json = field(default_factory=dict)
    values: ConditionValues = field(default_factory=dict)
    group: str | None = None
    day: int | None = None
    rotation: int = 0
    carried: Carried = field(default_factory=dict)

    @property
    def cells(self) -> dict[str, Value]:
        """The group and the day, for each row of the table, as far as the session has them."""
        return {name: value for name, value in (("group", self.group), ("day", self.day)) if value}

    @property
    def columns(self) -> dict[str, Column]:
        """The description of each column in `cells`."""
        meanings = {"group": "The subject's group", "day": "Which day of the session this is"}
        return {name: column(meanings[name]) for name in self.cells}

    @property
    def context(self) -> dict[str, Value]:
        """What expressions know of the session. One with no days counts as day 1."""
        return {"session": self.name, "day": 1, **self.cells}

    def trial_seed(self, number: int) -> int:
        """Give the seed that fixes every frame of a trial, from its row in the record."""
        return derive_seed(self.seed, _FRAMES_STREAM, number)
