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
    """The diameter of the disc in which a patch's dots start, in degrees."""
    eccentricity_deg: float = Field(gt=0, le=45)
    """The distance from the fixation dot to each patch's centre, in degrees."""


class DotsConfig(Entry):
    """How the dots look and move."""

    diameter_arcmin: float = Field(gt=0, le=300)
    """The diameter of one dot, in minutes of arc."""
    luminance_cd_m2: Luminance = "white"
    """The dots' luminance: a number in cd/m², `black` or `white`."""
    frames: int = Field(ge=2, le=600)
    """The number of positions at which each dot is shown, which is one more than its steps."""
    step_rate_hz: float = Field(ge=1, le=1000)
    """The number of steps a second. The display's refresh rate must be this or a whole multiple of
    it."""
    speed_deg_s: Positive
    """The mean speed of the dots in every patch but the target, in deg/s."""
    speed_contrast: float = Field(gt=0, lt=1)
    """The share by which the target's mean speed is higher or lower than the others'."""
    speed_sd_deg_s: Positive
    """The SD of a dot's speed from step to step, in deg/s."""
    direction_sd_rad: Annotated[
        DirectionSd | Literal["preliminary"], WrapValidator(_number_or_preliminary)
    ]
    """The SD of a dot's direction from step to step, in radians. Write `preliminary` to use each
    subject's threshold from their preliminary session."""
    spacing_sds: float = Field(default=20, ge=0)
    """The least distance between two dots at the start, in SDs of a step's length."""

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
    """The number of dots in each patch."""
    blocks: int | None = Field(default=None, ge=1, le=10_000)
    """The number of blocks, which makes this a learning session. A preliminary session has `tracks`
    instead."""
    practice_blocks: Count = 0
    """The number of practice blocks at the start of a learning session."""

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
    """How long the fixation dot is shown before the dots, in seconds."""
    feedback_s: Seconds = 0.6
    """How long the ring that marks the target is shown, and also the text for right or wrong, in
    seconds."""
    response_window_s: float | None = Field(default=None, gt=0, le=3600)
    """The time allowed for an answer, in seconds from the end of the dots. By default there is no
    limit."""


class Buttons(Entry):
    """In a row through the fixation dot."""

    width_deg: float = Field(default=3.5, ge=0.5, le=15)
    """The width of each button, in degrees."""
    height_deg: float = Field(default=2, ge=0.5, le=15)
    """The height of each button, in degrees."""
    gap_deg: float = Field(default=2, ge=0.5, le=15)
    """The gap between buttons, in degrees. The pointer starts in the middle gap."""


class OplKeys(Keys):
    """Keys that stand in for the buttons."""

    slower: Key = "f"
    """The key that does the same as the Slower button."""
    faster: Key = "j"
    """The key that does the same as the Faster button."""
    right: Key = "right"
    """The key that does the same as the → button."""
    up: Key = "up"
    """The key that does the same as the ↑ button."""
    left: Key = "left"
    """The key that does the same as the ← button."""
    down: Key = "down"
    """The key that does the same as the ↓ button."""


class OplTexts(Texts):
    """What the subject reads."""

    start_block: Text = "Click to start the next block."
    """Shown before each block."""
    slower: Text = "Slower"
    """The label of the left button."""
    faster: Text = "Faster"
    """The label of the right button."""
    direction_question: Text = "Which way did the target move?"
    """Shown above the direction buttons."""
    correct: Text = "Right"
    """The feedback after the subject names the right direction."""
    wrong: Text = "Wrong"
    """The feedback after the subject names a wrong direction."""


class OplSimulation(SimulationConfig):
    """Settings of `psilab simulate`."""

    direction_sd_rad: DirectionSd = 0.826
    """The SD of direction, in radians, that simulations use where the config says `preliminary`."""
    blocks: int = Field(default=10_000, ge=1, le=10**8)
    """The number of blocks that are simulated for each learning curve."""
    fm: float = Field(default=0.4, ge=0.25, le=1)
    """The memory parameter of the partial-memory observer, unless `--observer` gives it."""
    noise: float = Field(default=2.2, ge=0, le=100)
    """The memory noise of the two noisy observers, in radians, unless `--observer` gives it."""
    comparison_d_prime: Positive = 0.8
    """The d′ at which the report compares all the observers."""
    weights_direction_sd_rad: DirectionSd = 2.2
    """A second SD of direction, in radians, at which the report plots the observer's weights. It
    should be large enough that they take several trials to change."""
    surface_direction_sd_rad: Grid = GridConfig(values=[1, 2, 3, 4, 5, 6])
    """A [grid](#grids) of SDs of direction, in radians, over which the report maps performance. By
    default it is 1 to 6."""
    surface_speed_sd_deg_s: Grid = GridConfig(values=[1, 2, 3, 4, 5, 6])
    """A grid of SDs of speed, in deg/s, for the other axis of those maps. By default it is 1 to
    6."""
    surface_blocks: int = Field(default=1000, ge=1, le=10**6)
    """The number of blocks that are simulated for each point of those maps."""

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
    """With `opl`, the subject learns which of four patches of moving dots differs in speed."""
    sessions: Mapping[Label, OplSession] = Field(min_length=1, max_length=100)
    """The sessions, by name. Each subject does each session once."""
    patches: Patches
    """The four patches, which lie above, below, left and right of the fixation dot."""
    dots: DotsConfig
    """How the dots in the patches look and move."""
    trials_a_block: int = Field(default=4, ge=2, le=20)
    """The number of trials in a block, which all have the same target direction."""
    widest_threshold_ratio: float = Field(default=2, gt=1)
    """Refuses a preliminary threshold if the top of its 95% interval is more than this many times
    the bottom."""
    timing: OplTiming = OplTiming()
    """The timing of a trial."""
    buttons: Buttons = Buttons()
    """The buttons that the subject clicks, which stand in a row through the fixation dot."""
    keys: OplKeys = OplKeys()
    """The [keys](#key-names) that the subject uses."""
    text: OplTexts
    """The texts that the subject reads."""
    simulation: OplSimulation = OplSimulation()
    """The settings of `psilab simulate` and `rehearse`."""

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
                problem = (
                    "the number of dots times the number of frames exceeds the limit of "
                    f"{MAX_STEPS:,}"
                )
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
