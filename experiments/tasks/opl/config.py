"""The OPL task's part of a config."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, WrapValidator, model_validator
from typing_extensions import Self, override

from engine.opl.evidence import Condition
from experiments.config.schema.display import (
    Key,
    Keys,
    TaskConfig,
    Texts,
)
from experiments.config.schema.fields import (
    ConfigError,
    Count,
    Entry,
    Label,
    Positive,
    Seconds,
    Text,
)
from experiments.config.schema.grids import Grid, GridConfig
from experiments.config.schema.sessions import SessionConfig
from experiments.config.schema.simulation import SimulationConfig
from stimuli.errors import DisplayError
from stimuli.library.patches import Patch
from stimuli.library.stimulus import Luminance

MAX_DOTS = 500
MAX_STEPS = 20_000  # dots × steps in one patch
_LEAST_SPEED_SDS = 4  # a speed drawn below zero would show as the opposite direction
DirectionSd = Annotated[float, Field(ge=0.01, le=10)]


def _number_or_preliminary(value: Any, validate: Any) -> Any:
    try:
        return validate(value)
    except ValueError:
        raise ValueError("give a number from 0.01 to 10, or the word preliminary") from None


class Patches(Entry):
    """Where the four patches lie."""

    diameter_deg: float = Field(gt=0, le=40)
    """Of the disc in which the dots start."""
    eccentricity_deg: float = Field(gt=0, le=45)
    """From the fixation dot to each patch's centre."""


class DotsConfig(Entry):
    """How the dots look and move."""

    diameter_arcmin: float = Field(gt=0, le=300)
    """Of one dot."""
    luminance_cd_m2: Luminance = "white"
    """A number, or the monitor's black or white."""
    frames: int = Field(ge=2, le=600)
    """Positions shown, which is one more than the steps."""
    step_rate_hz: float = Field(ge=1, le=1000)
    """The display must run at this rate or a whole multiple."""
    speed_deg_s: Positive
    """The mean speed of all but the target."""
    speed_contrast: float = Field(gt=0, lt=1)
    """The target's mean speed is this share higher or lower."""
    speed_sd_deg_s: Positive
    """Of each dot's speed on each step."""
    direction_sd_rad: Annotated[
        DirectionSd | Literal["preliminary"], WrapValidator(_number_or_preliminary)
    ]
    """Of each dot's direction on each step; `preliminary` takes the subject's threshold."""
    spacing_sds: float = Field(default=20, ge=0)
    """Dots start at least this many SDs of a step's length apart."""

    @model_validator(mode="after")
    def _always_forward(self) -> Self:
        most = self.speed_deg_s * (1 - self.speed_contrast) / _LEAST_SPEED_SDS
        if self.speed_sd_deg_s > most:
            problem = f"some dots would step backward; keep this at or under {most:.3g}"
            raise ConfigError(("speed_sd_deg_s",), problem)
        return self


class OplSession(SessionConfig):
    """A learning session, or a preliminary one."""

    dots: int = Field(ge=1, le=MAX_DOTS)
    """In each patch."""
    blocks: int | None = Field(default=None, ge=1, le=10_000)
    """Makes this a learning session. A preliminary session has tracks instead."""
    practice_blocks: Count = 0
    """Of a learning session."""

    @property
    @override
    def needs_tracks(self) -> bool:
        return False  # `_one_kind` asks for either tracks or blocks

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        has_learning_keys = self.blocks or self.practice_blocks
        has_preliminary_keys = (
            self.tracks
            or self.practice_trials
            or self.warm_up_trials
            or self.catch
            or self.blocked
            or self.values
        )
        is_neither = not (self.blocks or self.tracks)
        if is_neither or (has_learning_keys and has_preliminary_keys):
            raise ValueError(
                "give either blocks and practice_blocks, or tracks and practice_trials"
            )
        return self


class OplTiming(Entry):
    """Of one trial."""

    fixation_s: Seconds = 0.5
    """Before the dots."""
    feedback_s: Seconds = 0.6
    """For the ring, and for right or wrong."""
    response_window_s: float | None = Field(default=None, gt=0, le=3600)
    """From the end of the dots; by default, no limit."""


class Buttons(Entry):
    """In a row through the fixation dot."""

    width_deg: float = Field(default=3.5, ge=0.5, le=15)
    """Of each button."""
    height_deg: float = Field(default=2, ge=0.5, le=15)
    """Of each button."""
    gap_deg: float = Field(default=2, ge=0.5, le=15)
    """Between buttons. The pointer starts in the middle gap."""


class OplKeys(Keys):
    """Keys that stand in for the buttons."""

    slower: Key = "f"
    """Stands in for the Slower button."""
    faster: Key = "j"
    """Stands in for the Faster button."""
    right: Key = "right"
    """Stands in for the → button."""
    up: Key = "up"
    """Stands in for the ↑ button."""
    left: Key = "left"
    """Stands in for the ← button."""
    down: Key = "down"
    """Stands in for the ↓ button."""


class OplTexts(Texts):
    """What the subject reads."""

    start_block: Text = "Click to start the next block."
    """Shown before each block."""
    slower: Text = "Slower"
    """On the left button."""
    faster: Text = "Faster"
    """On the right button."""
    direction_question: Text = "Which way did the target move?"
    """Above the direction buttons."""
    correct: Text = "Right"
    """After the right direction."""
    wrong: Text = "Wrong"
    """After a wrong one."""


class OplSimulation(SimulationConfig):
    """Settings of `psilab simulate`."""

    direction_sd_rad: DirectionSd = 0.826
    """Stands in for `preliminary`."""
    blocks: int = Field(default=10_000, ge=1, le=10**8)
    """For each learning curve."""
    fm: float = Field(default=0.4, ge=0.25, le=1)
    """Of the partial-memory observer, unless --observer gives it."""
    noise: float = Field(default=2.2, ge=0, le=100)
    """Of the noisy observers, in radians, unless --observer gives it."""
    comparison_d_prime: Positive = 0.8
    """At which all the observers are set side by side."""
    weights_direction_sd_rad: DirectionSd = 2.2
    """Noise great enough for the weights to change over several trials."""
    surface_direction_sd_rad: Grid = GridConfig(values=[1, 2, 3, 4, 5, 6])
    """One axis of the surfaces."""
    surface_speed_sd_deg_s: Grid = GridConfig(values=[1, 2, 3, 4, 5, 6])
    """The other."""
    surface_blocks: int = Field(default=1000, ge=1, le=10**6)
    """For each point of a surface."""

    @model_validator(mode="after")
    def _surfaces_have_noise(self) -> Self:
        for key in ("surface_direction_sd_rad", "surface_speed_sd_deg_s"):
            values = getattr(self, key).array()
            if values[0] <= 0 or len(values) > 100:
                raise ConfigError((key,), "give up to 100 values, all above 0")
        return self


class OplConfig(TaskConfig):
    """A study with `task: opl`."""

    task: Literal["opl"]
    """Four patches of random dots."""
    sessions: Mapping[Label, OplSession] = Field(min_length=1, max_length=100)
    """Each subject does each once."""
    patches: Patches
    """Above, below, left and right of the fixation dot."""
    dots: DotsConfig
    """How the dots look and move."""
    trials_a_block: int = Field(default=4, ge=2, le=20)
    """They share one target direction."""
    widest_threshold_ratio: float = Field(default=2, gt=1)
    """A preliminary threshold whose 95% interval spans more than this factor is not used."""
    timing: OplTiming = OplTiming()
    """Of one trial."""
    buttons: Buttons = Buttons()
    """In a row through the fixation dot."""
    keys: OplKeys = OplKeys()
    """Keys are named by their place on a US keyboard."""
    text: OplTexts
    """What the subject reads."""
    simulation: OplSimulation = OplSimulation()
    """Settings of `psilab simulate`."""

    @model_validator(mode="after")
    def _can_be_shown(self) -> Self:
        for name, session in self.sessions.items():
            try:
                self.patch(session.dots, 1)
            except DisplayError as error:
                raise ConfigError(("sessions", name, "dots"), str(error)) from None
            if session.blocks and any(self.conditions_of(name)):
                problem = "a learning session takes no conditions; add `conditions: []`"
                raise ConfigError(("sessions", name), problem)
            if session.dots * self.dots.frames > MAX_STEPS:
                problem = f"dots times frames is past the limit of {MAX_STEPS:,}"
                raise ConfigError(("sessions", name, "dots"), problem)
        if self.patches.diameter_deg > self.patches.eccentricity_deg * 2**0.5:
            raise ConfigError(
                ("patches",), "the patches overlap; move them out or make them smaller"
            )
        if list(self.stimuli) != ["direction_sd"]:
            raise ConfigError(("stimuli",), "this task has one dimension, named direction_sd")
        grids = list(self.stimuli.values())
        for track in self.tracks.values():
            grids += track.stimuli.values()
        if any(grid.array()[0] <= 0 for grid in grids):
            raise ConfigError(("stimuli", "direction_sd"), "keep this above 0, on every track")
        if self.dots.direction_sd_rad == "preliminary" and not self.session_tracks():
            problem = "there is no preliminary session; add one with tracks, or give a number"
            raise ConfigError(("dots", "direction_sd_rad"), problem)
        return self

    def simulated_direction_sd(self) -> float:
        """Give the direction SD of learning sessions, in radians, where no subject has set it."""
        if isinstance(self.dots.direction_sd_rad, str):
            return self.simulation.direction_sd_rad
        return self.dots.direction_sd_rad

    def patch(self, dots: int, direction_sd: float) -> Patch:
        """Give the motion of one patch of so many dots, at a direction SD in radians."""
        step_length_sd = self.dots.speed_sd_deg_s / self.dots.step_rate_hz
        return Patch(
            dots=dots,
            diameter=self.patches.diameter_deg,
            spacing=self.dots.spacing_sds * step_length_sd,
            frames=self.dots.frames,
            step_rate_hz=self.dots.step_rate_hz,
            speed_sd=self.dots.speed_sd_deg_s,
            direction_sd=direction_sd,
        )

    def condition(self, dots: int, direction_sd: float) -> Condition:
        """Give what a model observer knows of a session, at a direction SD in radians."""
        return Condition(
            samples=dots * (self.dots.frames - 1),
            direction_sd=direction_sd,
            speed=self.dots.speed_deg_s,
            speed_sd=self.dots.speed_sd_deg_s,
            contrast=self.dots.speed_contrast,
            trials=self.trials_a_block,
        )
