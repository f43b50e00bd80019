"""What a record says about its session, its sittings and each trial. See docs/data-format.md."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal, NotRequired

from pydantic import BaseModel, ConfigDict, Field, JsonValue
from typing_extensions import TypedDict, override

from experiments.config.design import PopulationPrior
from experiments.config.fields import Label
from experiments.errors import UserError, choose_from

Kind = Literal["real", "pilot", "simulated"]
Value = int | float | str | None  # one cell of an events table
Json = dict[str, JsonValue]
Result = dict[str, Json]  # for each heading, such as a track, some named numbers


class Column(TypedDict):
    """A column's entry in the BIDS sidecar."""

    Description: str
    Units: NotRequired[str]
    Levels: NotRequired[dict[str, str]]


def column(description: str, units: str = "", **levels: str) -> Column:
    """Describe a column, with the meaning of each of its levels if it has them."""
    entry = Column(Description=description)
    if units:
        entry["Units"] = units
    if levels:
        entry["Levels"] = levels
    return entry


@dataclass(frozen=True)
class ObserverChoice:
    """A simulated observer, as named on the command line."""

    name: str
    values: dict[str, float]

    @classmethod
    def parse(cls, text: str) -> "ObserverChoice":
        """Read NAME or NAME:key=number,key=number."""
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
        """Refuse a value that the observer has no use for, or the lack of one that it needs."""
        for name in self.values:
            if name not in allowed:
                raise UserError(
                    f"{self.name} has no parameter {name}; {choose_from(name, allowed)}"
                )
        if missing := [name for name in needed if name not in self.values]:
            form = ",".join(f"{name}=…" for name in needed)
            raise UserError(f"give {', '.join(missing)} too: --observer {self.name}:{form}")


class _Stored(BaseModel):
    # Keys of a later psilab are kept, so that a copy of the record loses none.
    model_config = ConfigDict(frozen=True, extra="allow", ser_json_inf_nan="constants")


class SessionHeader(_Stored):
    """All that is fixed when a session begins, and its result once it is finished."""

    study: str
    task: Label  # the label in BIDS file names
    data_set: Kind
    subject: str
    person: str = ""  # drawn at enrolment, to tell apart two people with one ID
    session: Label
    order: tuple[str, ...]
    seed: int
    observer: ObserverChoice | None
    config: Json
    model_files: dict[str, str]  # the text of each of the lab's Python files
    checksums: dict[str, str] = Field(default_factory=dict)  # SHA-256 of images and the like
    population_prior: PopulationPrior | None
    settings: Json  # what the task took from the subject's earlier sessions
    planned_trials: int
    description: str
    columns: dict[str, Column]
    block_end: str | None = None  # if set, a block counts only once it has this trial_type
    result: Result | None = None


class MonitorFile(_Stored):
    """The monitor file, whole, as it stood."""

    width_cm: float
    distance_cm: float
    readings: list[tuple[float, float]]


class SittingHeader(_Stored):
    """One run of a session."""

    started: datetime
    monitor: MonitorFile
    resolution_px: tuple[int, int]
    size_cm: tuple[float, float]
    refresh_hz: float
    paced_by: Literal["vertical sync", "clock", "simulation"]
    problems_accepted: list[str]
    software: dict[str, str]
    added_columns: dict[str, Column] = Field(default_factory=dict)  # newer than the session


@dataclass(frozen=True)
class Row(Mapping[str, Value]):
    """One trial. The columns that every task has are attributes, and any column is row[NAME]."""

    trial: int
    sitting: int
    trial_type: str
    onset: float
    duration: float
    key: str | None
    response_time: float | None
    dropped_frames: int
    valid: int
    own: Mapping[str, Value]  # the other columns

    @classmethod
    def of(cls, columns: Mapping[str, Value]) -> "Row":
        """Make one from every column's value."""
        own = dict(columns)
        return cls(*(own.pop(name) for name in _COMMON), own)  # type: ignore[arg-type, call-arg]

    def number(self, name: str) -> float:
        """Give a numeric column's value; NaN if it is missing."""
        value = self.get(name)
        return math.nan if value is None else float(value)

    def text(self, name: str) -> str:
        """Give a column's value as text; empty if it is missing."""
        value = self.get(name)
        return "" if value is None else str(value)

    @override
    def __getitem__(self, name: str) -> Value:
        return getattr(self, name) if name in _COMMON else self.own[name]

    @override
    def __iter__(self) -> Iterator[str]:
        return iter((*_COMMON, *self.own))

    @override
    def __len__(self) -> int:
        return len(_COMMON) + len(self.own)


_COMMON = tuple(field.name for field in fields(Row))[:-1]
