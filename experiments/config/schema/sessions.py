"""Who does what: sessions and their days, conditions and blocks, and groups."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WrapValidator, model_validator
from typing_extensions import Self

from experiments.config.schema.fields import (
    ConfigError,
    Count,
    Entry,
    KeyPath,
    Name,
    Positive,
    PositiveCount,
    Seconds,
    Text,
    require_each_once,
)
from experiments.config.schema.grids import Dimension, Level, int_if_whole, number_or_text

MAX_PERMUTED = 7
NO_CONDITION = ""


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

    def __str__(self) -> str:
        return f"the subject's {self.estimate} in session {self.session}"


def _setting(value: Any, _: Any) -> Any:
    """Picks the kind by its shape, so that an error speaks of that kind alone."""
    estimate = isinstance(value, dict | Estimate)
    return Estimate.model_validate(value) if estimate else int_if_whole(number_or_text(value))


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
    instructions: Text = ""
    """Shown before a block whose condition has none. A factor's name in braces gives its level."""


def _blocks(value: Any) -> Any:
    word = str(value).lower()
    if word in ("true", "yes"):
        return {}
    return None if word in ("false", "no") else value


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
    repeats: PositiveCount | None = None
    """In place of tracks: the cycles of `list` and `vary` in each condition; 1 for a list."""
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
            raise ConfigError(("practice_pass",), "this needs practice_trials; add them")
        for key in ("least_gap_h", "posterior"):
            if not self.days and getattr(self, key) not in (0, "fresh"):
                raise ConfigError((key,), "this is for a session with `days`; add that")
        return self

    @property
    def needs_tracks(self) -> bool:
        """Whether its trials come from tracks. A task's session may have its own order."""
        return True

    def check(
        self,
        keys: KeyPath,
        conditions: Mapping[str, list[str]],
        has_easy_values: bool,
        has_list: bool,
    ) -> None:
        """Refuse keys that the rest of the study does not provide for.

        Args:
            keys: Where the config has this session.
            conditions: The tracks of each of its conditions.
            has_easy_values: Whether the study says what makes a trial easy.
            has_list: Whether the study has a list of trials.
        """
        has_tracks = any(conditions.values())
        if self.repeats and (has_tracks or not self.needs_tracks):
            problem = "the session's tracks or blocks say how many trials it has; remove this"
            raise ConfigError((*keys, "repeats"), problem)
        is_in_cycles = not has_tracks and (self.repeats or has_list)
        if self.needs_tracks and not is_in_cycles and not all(conditions.values()):
            problem = "a session needs tracks; list one or more"
            raise ConfigError(keys, problem if has_tracks else f"{problem}, or give `repeats`")
        if self.blocked and NO_CONDITION in conditions:
            problem = "blocks need `conditions` or `factors`; add two or more conditions"
            raise ConfigError((*keys, "blocked"), problem)
        if self.blocked and self.blocked.order == "permutations" and len(conditions) > MAX_PERMUTED:
            problem = f"at most {MAX_PERMUTED} conditions can be permuted"
            raise ConfigError((*keys, "blocked"), problem)
        if not has_easy_values:
            problem = "say what makes a trial easy, under `easy` at the top level"
            if self.warm_up_trials:
                raise ConfigError((*keys, "warm_up_trials"), problem)
            if self.catch and not self.catch.stimuli:
                raise ConfigError((*keys, "catch"), problem)


class Counterbalancing(Entry):
    """The orders of sessions that subjects get."""

    method: Literal["latin-square", "permutations", "listed"] = "latin-square"
    """A balanced Latin square, every permutation, or the orders listed."""
    sessions: list[str] | None = None
    """The sessions that trade places; by default all. The others keep theirs."""
    orders: list[list[str]] = Field(default_factory=list)
    """With `method: listed`."""

    def check(self, study_sessions: list[str]) -> None:
        """Refuse sessions that the study does not have, and orders that do not fit the method."""
        moving = self.sessions or study_sessions
        require_each_once(("counterbalancing", "sessions"), moving, study_sessions, "session")
        if (self.method == "listed") != bool(self.orders):
            raise ConfigError(("counterbalancing",), "`method: listed` and `orders` go together")
        if self.method == "permutations" and len(moving) > MAX_PERMUTED:
            problem = f"at most {MAX_PERMUTED} sessions can be permuted; use latin-square"
            raise ConfigError(("counterbalancing", "method"), problem)
        for index, order in enumerate(self.orders):
            if sorted(order) != sorted(moving):
                problem = f"an order must name each of {', '.join(moving)} once"
                raise ConfigError(("counterbalancing", "orders", index), problem)
