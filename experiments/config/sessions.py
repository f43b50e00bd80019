"""The parts of a study's plan: sessions and their days, conditions and blocks, and groups."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WrapValidator, model_validator
from typing_extensions import Self

from experiments.config.fields import (
    Count,
    Entry,
    Misplaced,
    Name,
    Positive,
    PositiveCount,
    Seconds,
    Text,
)
from experiments.config.grids import Dimension, Level, number_or_text, plain

MAX_PERMUTED = 7


class Estimate(Entry):
    """A value that comes from one of the subject's finished sessions."""

    estimate: str
    """Its name in a track's result: a parameter, or `reversal_mean`."""
    session: str
    """Of a session with `days`, the last day that is finished counts."""
    track: str | None = None
    """Needed if several tracks have that estimate."""
    condition: str | None = None
    """By default, the condition that the value is for, if the earlier session had it."""
    widest_ratio: float | None = Field(default=None, gt=1)
    """An estimate whose 95% interval spans more than this factor is not used."""
    otherwise: float | None = None
    """Used while no such session is finished. Without it, that session must come first."""


def _setting(value: Any, _: Any) -> Any:
    """Picks the kind by its shape, so that an error speaks of that kind alone."""
    estimate = isinstance(value, dict | Estimate)
    return Estimate.model_validate(value) if estimate else plain(number_or_text(value))


Setting = Annotated[Estimate | float | int | str, WrapValidator(_setting)]


class ConditionConfig(Entry):
    """A named set of values, with tracks of its own."""

    values: dict[Name, Level] = Field(default_factory=dict)
    """For expressions. One that is a stimulus dimension is held at this value on every track."""
    tracks: list[str] = Field(default_factory=list)
    """In place of the session's. Either way, the condition has its own copy of each."""
    instructions: Text = ""
    """Shown before each of its blocks."""


class GroupConfig(Entry):
    """Subjects who are treated alike."""

    sessions: list[str] | None = None
    """Those that its subjects do; by default, all."""
    values: dict[Name, Level] = Field(default_factory=dict)
    """As a condition's."""


class Blocks(Entry):
    """One condition at a time."""

    order: Literal["latin-square", "permutations", "random", "written"] = "latin-square"
    """The first two are counterbalanced across subjects, and move on with each round and day."""
    rounds: int = Field(default=1, ge=1, le=1000)
    """How many blocks each condition has. They share its tracks' trials equally."""
    rest_s: Seconds = 5
    """The break after a block cannot be left sooner."""
    summary: bool = True
    """Whether the subject is told the block's share of correct answers."""


def _blocks(value: Any) -> Any:
    word = str(value).lower()
    return {} if word in ("true", "yes") else None if word in ("false", "no") else value


class Catch(Entry):
    """Trials that check on the subject, and feed no track."""

    every: int = Field(ge=2, le=10_000)
    """One comes at a random place among this many main trials."""
    stimuli: dict[Name, Dimension] = Field(default_factory=dict)
    """Their values; by default, those under `easy`."""


class SessionConfig(Entry):
    """What a subject does once, or once a day, in one sitting or several."""

    tracks: list[str] = Field(default_factory=list)
    """Their trials are interleaved at random."""
    conditions: list[str] | None = None
    """By default, all of them."""
    blocked: Annotated[
        Blocks | None, BeforeValidator(_blocks, json_schema_input_type=Blocks | bool | None)
    ] = None
    """`true`, or the keys below, for one condition at a time. By default they are interleaved."""
    values: dict[Name, Setting] = Field(default_factory=dict)
    """As a condition's. One may be `{estimate: threshold, session: NAME}`."""
    practice_trials: Count = 0
    """They feed no track, and take the values under `easy`."""
    practice_pass: float | None = Field(default=None, gt=0, le=1)
    """The practice is repeated until this share of a round is correct."""
    practice_rounds: PositiveCount = 3
    """After this many failed rounds, the session pauses for the technician."""
    warm_up_trials: Count = 0
    """Easy trials that open each block and each sitting, and feed no track."""
    catch: Catch | None = None
    """Trials that check on the subject, and feed no track."""
    days: int | None = Field(default=None, ge=1, le=365)
    """Repeats the session. Day 3 of `train` is the session `train3`."""
    least_gap_h: float = Field(default=0, ge=0, le=10_000)
    """Hours from one day's last trial to the next day's first."""
    posterior: Literal["fresh", "carried"] = "fresh"
    """Whether a day starts from the priors, or from what the day before it found."""
    widen: float = Field(default=2, ge=1, le=100)
    """A carried posterior's SDs are multiplied by this, since people change."""
    refresh_rate_hz: Positive | None = None
    """Refuse a display at any other rate."""
    instructions: Text | None = None
    """In place of text.instructions."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.practice_pass and not self.practice_trials:
            raise Misplaced(("practice_pass",), "this needs practice_trials; add them")
        for key in ("least_gap_h", "posterior"):
            if not self.days and getattr(self, key) not in (0, "fresh"):
                raise Misplaced((key,), "this is for a session with `days`; add that")
        return self


class Counterbalancing(Entry):
    """The orders of sessions that subjects get."""

    method: Literal["latin-square", "permutations", "listed"] = "latin-square"
    """A balanced Latin square, every permutation, or the orders listed."""
    sessions: list[str] | None = None
    """The sessions that trade places; by default all. The others keep theirs."""
    orders: list[list[str]] = Field(default_factory=list)
    """With `method: listed`."""
