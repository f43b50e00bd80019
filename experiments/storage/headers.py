"""What a record says of its session, sittings and trials. See docs/reference/data-format.md."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue
from typing_extensions import NotRequired, TypedDict, override

from experiments.config.observers import ObserverChoice
from experiments.config.schema.fields import Label
from experiments.config.schema.priors import PooledModel, PopulationPrior

PICTURE = "picture"  # the kind of colour that images and PsychoPy's stimuli bring with them
Kind = Literal["real", "pilot", "simulated"]
Value = int | float | str | None  # one cell of an events table
Json = dict[str, JsonValue]
Result = dict[str, Json]  # for each heading, such as a track, some named numbers


class Column(TypedDict):
    """A column's entry in the BIDS sidecar."""

    Description: str
    Units: NotRequired[str]
    Levels: NotRequired[dict[str, str]]


def column(description: str, units: str = "", /, **levels: str) -> Column:
    """Describe a column of the events table, for its BIDS sidecar.

    Args:
        description: What the column holds.
        units: Its units, if it has any.
        **levels: The meaning of each value, if it has a few named ones.

    Returns:
        Its entry in the sidecar.
    """
    entry = Column(Description=description)
    if units:
        entry["Units"] = units
    if levels:
        entry["Levels"] = levels
    return entry


def track_heading(condition: str, track: str) -> str:
    """Give the heading under which a session's result has one condition's copy of a track."""
    return f"{condition}/{track}" if condition else track


class _Stored(BaseModel):
    # Keys of a later psilab are kept, so that a copy of the record loses none.
    model_config = ConfigDict(frozen=True, extra="allow", ser_json_inf_nan="constants")


class Enrolment(_Stored):
    """What holds for a subject in every session."""

    order: tuple[str, ...]  # of the sessions
    person: str = ""  # drawn at random, to tell apart two people with one ID
    group: str | None = None
    rotation: int = 0  # which arrangement of blocks comes first
    participant: dict[str, str] = Field(default_factory=dict)  # what the config asks about them


class SessionHeader(Enrolment):
    """All that is fixed when a session begins, and its result once it is finished."""

    study: str
    task: Label  # the label in BIDS file names
    data_set: Kind
    subject: str
    session: str  # with the number of its day
    day: int | None = None
    seed: int
    observer: ObserverChoice | None
    config: Json
    model_files: dict[str, str]  # the text of each of the lab's Python files
    checksums: dict[str, str] = Field(default_factory=dict)  # SHA-256 of images and the like
    population_prior: PopulationPrior | None
    settings: Json  # what the task took from the subject's earlier sessions
    values: dict[str, dict[str, int | float | str]] = Field(default_factory=dict)  # by condition
    carried: dict[str, dict[str, PooledModel]] = Field(default_factory=dict)  # by track and model
    planned_trials: int
    description: str
    columns: dict[str, Column]
    block_end: str | None = None  # if set, a block counts only once it has this trial_type
    result: Result | None = None

    @property
    def session_in_config(self) -> str:
        """The session's name in the config, which lacks the number of its day."""
        return self.session.removesuffix(str(self.day or ""))

    @property
    def track_results(self) -> dict[tuple[str, str], Json]:
        """Each track's result, by its condition and its name. An unfinished session has none."""
        tracks = self.config["tracks"]
        assert isinstance(tracks, dict)
        keys = {track_heading(c, t): (c, t) for c in self.values or [""] for t in tracks}
        return {keys[k]: result for k, result in (self.result or {}).items() if k in keys}

    @property
    def enrolment(self) -> Enrolment:
        """The subject's enrolment, as it stood when the session began."""
        return Enrolment(**{name: getattr(self, name) for name in Enrolment.model_fields})


class MonitorFile(_Stored):
    """The monitor file, whole, as it stood."""

    width_cm: float
    distance_cm: float
    readings: list[tuple[float, float]]
    light_delay_s: float | None = None


class DisplayHeader(_Stored):
    """The display of a sitting, as it was measured."""

    monitor: MonitorFile
    resolution_px: tuple[int, int]
    size_cm: tuple[float, float]
    refresh_hz: float
    queued_frames: int | None = None  # by the driver; None if that was not measured
    queue: Literal["none", "corrected", "not measured"] = "not measured"
    compositor: str = ""  # which may hide a queue
    renderer: str = ""
    colour_state: str | None = None
    # The forms of colour that were shown, and PICTURE; empty for grey, and None if not recorded.
    colours: list[str] | None = None


class SoundHeader(_Stored):
    """The sound output of a sitting, as its driver describes it."""

    output: str
    rate_hz: float
    latency_s: float


class SittingHeader(_Stored):
    """One run of a session. It has no display if a lab's own script showed the trials."""

    started: datetime
    display: DisplayHeader | None = None
    paced_by: Literal["vertical sync", "clock", "simulation", "script"]
    problems_accepted: list[str]
    cautions: list[str] = Field(default_factory=list)  # what may make its times less exact
    sound: SoundHeader | None = None
    devices: dict[str, str] | None = None  # Methods text on each that opened; None if not recorded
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
    other_columns: Mapping[str, Value]

    @classmethod
    def of(cls, columns: Mapping[str, Value]) -> "Row":
        """Make a row from the value of each column, by its name."""
        others = dict(columns)
        common: list[Any] = [others.pop(name) for name in _COMMON]
        return cls(*common, others)  # type: ignore[call-arg]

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
        return getattr(self, name) if name in _COMMON else self.other_columns[name]

    @override
    def __iter__(self) -> Iterator[str]:
        return iter((*_COMMON, *self.other_columns))

    @override
    def __len__(self) -> int:
        return len(_COMMON) + len(self.other_columns)


_COMMON = tuple(field.name for field in fields(Row) if field.name != "other_columns")
