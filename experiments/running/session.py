"""What the runner needs of a task's session."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.running.look import Look
from experiments.running.stage import Stage
from experiments.storage.record import Fields, Trial
from stimuli.scene import Scene

TYPICAL_RESPONSE_S = 0.7


def column(description: str, units: str = "", **levels: str) -> Fields:
    """An entry of the BIDS sidecar."""
    entry = {"Description": description, "Units": units, "Levels": levels}
    return {key: value for key, value in entry.items() if value}


FIRST_COLUMNS = {
    "onset": column("The flip that showed the stimulus, from the start of the session", "s"),
    "duration": column("From that flip to the one that removed the stimulus", "s"),
    "trial": column("The row's number in the record"),
    "sitting": column("Which run of the session the trial belongs to"),
    "trial_type": column(
        "The kind of trial",
        practice="Feeds no posterior or analysis",
        main="A trial of the study",
        direction="The question that ends a learning block",
    ),
}
ANSWER_COLUMNS = {
    "key": column("The key that was pressed, or mouse"),
    "response_time": column("From the onset to the press, unless Escape came between", "s"),
    "dropped_frames": column("Refreshes missed or cut short during the stimulus"),
    "valid": column("1 if answered and, except in a pilot, shown with no dropped frame"),
    "analysed": column("1 if analyses use the row"),
}


@dataclass(frozen=True)
class ObserverChoice:
    """A simulated observer, as named on the command line."""

    name: str
    values: Mapping[str, float]

    @classmethod
    def parse(cls, text: str) -> "ObserverChoice":
        name, _, settings = text.partition(":")
        try:
            pairs = [pair.split("=") for pair in settings.split(",") if pair]
            values = {key.strip(): float(value) for key, value in pairs}
            if all(map(math.isfinite, values.values())):
                return cls(name.strip(), values)
        except ValueError:
            pass
        raise UserError(f"{text!r} is no observer; write NAME or NAME:key=number,key=number")

    def __str__(self) -> str:
        values = ",".join(f"{key}={value:g}" for key, value in self.values.items())
        return f"{self.name}:{values}".rstrip(":")

    def require(self, needed: list[str], allowed: list[str]) -> None:
        for name in self.values:
            if name not in allowed:
                raise UserError(
                    f"{self.name} has no parameter {name}; {choose_from(name, allowed)}"
                )
        if missing := [name for name in needed if name not in self.values]:
            form = ",".join(f"{name}=…" for name in needed)
            raise UserError(f"give {', '.join(missing)} too: --observer {self.name}:{form}")


@dataclass(frozen=True)
class Plan:
    study: Study
    name: str
    seed: int = 0
    observer: ObserverChoice | None = None
    settings: Fields = field(default_factory=dict)  # fixed when the session first starts


class Session(ABC):
    """Its state depends only on its plan and on the trials that `learn` has been given.

    Replaying a record therefore brings it to where it stopped.
    """

    columns: dict[str, Fields]  # of its table, in order

    @property
    @abstractmethod
    def practising(self) -> bool: ...

    @property
    def at_rest(self) -> bool:
        """Whether a break or a stop here would waste nothing."""
        return True

    @property
    @abstractmethod
    def done(self) -> int:
        """Main trials that count."""

    @property
    @abstractmethod
    def left(self) -> int:
        """Main trials to go, at most."""

    @abstractmethod
    def present(self, stage: Stage, number: int) -> Trial:
        """Shows the next trial and takes its answer."""

    @abstractmethod
    def learn(self, fields: Fields) -> Fields:
        """Takes in a recorded trial, and returns the columns of what is now believed."""

    def feedback(self, stage: Stage, fields: Fields) -> None:  # noqa: B027
        """Follows a trial, once it is on disk."""

    def begin_sitting(self) -> None:  # noqa: B027
        """Called after any replay, before the window opens."""

    @abstractmethod
    def problems(self, look: Look, refresh_hz: float) -> list[str]:
        """Why this display could not show the session truly."""

    @abstractmethod
    def screens(self, look: Look) -> dict[str, Scene]:
        """An example of each screen that is the task's own."""

    @abstractmethod
    def seconds(self) -> float:
        """Roughly how long the whole session takes, breaks aside."""

    @abstractmethod
    def description(self) -> str:
        """The session, as a Methods section would put it."""

    @abstractmethod
    def result(self) -> Fields:
        """What has been found so far: for each heading, some named numbers."""

    def memory_bytes(self) -> int:
        return 0
