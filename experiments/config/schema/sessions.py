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
    """Takes the value from one of the subject's finished sessions. This names what to take: a
    parameter that a track measured, or a staircase's `reversal_mean`."""
    session: str
    """The session to take the estimate from. If it has `days`, the last finished day is used."""
    track: str | None = None
    """The track to take the estimate from. This is needed only if several tracks have one."""
    condition: str | None = None
    """The condition to take the estimate from. By default it is the condition that the value is
    for, if the earlier session had it."""
    widest_ratio: float | None = Field(default=None, gt=1)
    """Refuses an estimate if the top of its 95% interval is more than this many times the
    bottom."""
    otherwise: float | None = None
    """The value to use if the subject has not finished that session. Without this, that session
    must come first."""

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
    """The values that this condition fixes. If one has the name of a stimulus dimension, every
    track holds that dimension at this level."""
    tracks: list[str] = Field(default_factory=list)
    """The tracks that this condition runs, in place of the session's."""
    instructions: Text = ""
    """A text that is shown before each of this condition's blocks."""


class GroupConfig(Entry):
    """Subjects who are treated alike."""

    sessions: list[str] | None = None
    """The sessions that this group's subjects do. By default they do them all."""
    values: dict[Name, Level] = Field(default_factory=dict)
    """The values that this group fixes, in the same form as a condition's."""


class Blocks(Entry):
    """One condition at a time."""

    order: Literal["latin-square", "permutations", "random", "written"] = "latin-square"
    """The order of the blocks. `latin-square` and `permutations` are counterbalanced across
    subjects, and move on to the next order with each round and day."""
    rounds: int = Field(default=1, ge=1, le=1000)
    """The number of blocks that each condition has. Its trials are divided equally among them."""
    rest_s: Seconds = 5
    """The shortest rest after a block, in seconds."""
    summary: bool = True
    """Whether the subject is told their percentage correct after each block."""
    instructions: Text = ""
    """A text that is shown before each block, unless its condition has its own. A factor's name in
    braces is replaced by the block's level."""


def _blocks(value: Any) -> Any:
    word = str(value).lower()
    if word in ("true", "yes"):
        return {}
    return None if word in ("false", "no") else value


class Catch(Entry):
    """Trials that check on the subject, and feed no track."""

    every: int = Field(ge=2, le=10_000)
    """One catch trial comes at a random place in each run of this many main trials."""
    stimuli: dict[Name, Dimension] = Field(default_factory=dict)
    """The levels of the stimulus dimensions on catch trials. By default they are those under
    `easy`."""


class SessionConfig(Entry):
    """What a subject does once, or once a day, in one sitting or several."""

    tracks: list[str] = Field(default_factory=list)
    """The names of the tracks that the session runs. Their trials are interleaved at random."""
    repeats: PositiveCount | None = None
    """For a session with no tracks, how many times each combination of `trial.list` and
    `trial.vary` comes in each condition. With a list, the default is 1."""
    conditions: list[str] | None = None
    """The names of the conditions that the session runs. By default it runs them all."""
    blocked: Annotated[
        Blocks | None, BeforeValidator(_blocks, json_schema_input_type=Blocks | bool | None)
    ] = None
    """Runs one condition at a time, in blocks. Write `true`, or give any of the keys below. By
    default the conditions are interleaved."""
    values: dict[Name, Setting] = Field(default_factory=dict)
    """The values that this session fixes. Each is a number, a text, or an estimate from an earlier
    session, such as `{estimate: threshold, session: NAME}`."""
    practice_trials: Count = 0
    """The number of practice trials at the start. They use the levels under `easy`, and no track
    learns from them."""
    practice_pass: float | None = Field(default=None, gt=0, le=1)
    """Repeats the practice until the subject gets this share of a round correct, such as 0.8."""
    practice_rounds: PositiveCount = 3
    """After this many failed rounds of practice, the session pauses for the technician."""
    warm_up_trials: Count = 0
    """The number of easy trials at the start of each block and each sitting. No track learns from
    them."""
    catch: Catch | None = None
    """Adds catch trials, which test whether the subject is attending. No track learns from them."""
    days: int | None = Field(default=None, ge=1, le=365)
    """Repeats the session on this many days. Day 3 of `train` is then called `train3`."""
    least_gap_h: float = Field(default=0, ge=0, le=10_000)
    """The least number of hours from one day's last trial to the next day's first."""
    posterior: Literal["fresh", "carried"] = "fresh"
    """Whether each day's tracks start from the priors, or from what the day before found."""
    widen: float = Field(default=2, ge=1, le=100)
    """The factor by which a carried posterior's SDs are widened, to allow for change between
    days."""
    refresh_rate_hz: Positive | None = None
    """Refuses to run the session unless the display has this refresh rate, in Hz."""
    instructions: Text | None = None
    """The instructions for this session, in place of `text.instructions`."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.practice_pass and not self.practice_trials:
            raise ConfigError(("practice_pass",), "this needs practice_trials; add them")
        for key in ("least_gap_h", "posterior"):
            if not self.days and getattr(self, key) not in (0, "fresh"):
                raise ConfigError(
                    (key,),
                    "this applies only to a session that is repeated on several days; add `days`",
                )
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
            problem = f"the order `permutations` allows at most {MAX_PERMUTED} conditions"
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
    """Whether the orders come from a balanced Latin square, from every permutation, or from your
    list of `orders`."""
    sessions: list[str] | None = None
    """The sessions that change places. The others stay where they are written. By default they all
    change places."""
    orders: list[list[str]] = Field(default_factory=list)
    """With `method: listed`, the orders to use. Each is a list of the sessions' names."""

    def check(self, study_sessions: list[str]) -> None:
        """Refuse sessions that the study does not have, and orders that do not fit the method."""
        moving = self.sessions or study_sessions
        require_each_once(("counterbalancing", "sessions"), moving, study_sessions, "session")
        if (self.method == "listed") != bool(self.orders):
            raise ConfigError(
                ("counterbalancing",), "give both `method: listed` and `orders`, or neither"
            )
        if self.method == "permutations" and len(moving) > MAX_PERMUTED:
            problem = (
                f"the method `permutations` allows at most {MAX_PERMUTED} sessions; use "
                "latin-square"
            )
            raise ConfigError(("counterbalancing", "method"), problem)
        for index, order in enumerate(self.orders):
            if sorted(order) != sorted(moving):
                problem = f"an order must name each of {', '.join(moving)} once"
                raise ConfigError(("counterbalancing", "orders", index), problem)
