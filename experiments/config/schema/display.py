"""What a study with a display adds: the screen, keys, texts, breaks and feedback."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    WithJsonSchema,
    model_serializer,
    model_validator,
)
from typing_extensions import Self, override

from experiments.config.schema.fields import (
    ConfigError,
    Entry,
    KeyPath,
    Label,
    Positive,
    PositiveCount,
    Seconds,
    Text,
    require_known,
)
from experiments.config.schema.sessions import SessionConfig
from experiments.config.schema.study import StudyConfig
from experiments.errors import choose_from
from stimuli.colour import Colour
from stimuli.devices.keys import KEY_NAMES, canonical_key
from stimuli.library.stimulus import Luminance


def _key(name: str) -> str:
    key = canonical_key(name)
    if key == "escape":
        raise ValueError("Escape stops a session; choose another key")
    if key not in KEY_NAMES:
        raise ValueError(f"there is no key {name!r}; {choose_from(name, KEY_NAMES)}")
    return key


Key = Annotated[str, AfterValidator(_key), WithJsonSchema({"type": ["string", "integer"]})]


class Keys(Entry):
    """Keys that texts can name."""

    go_on: Key = "space"
    """The key that leaves a screen of text."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        seen: dict[str, str] = {}
        for name, key in self:
            if seen.setdefault(key, name) != name:
                raise ConfigError((name,), f"{key} already stands for {seen[key]}; choose another")
        return self


class Texts(Entry):
    """In each text, a name from `keys` in braces, such as {go_on}, becomes that key."""

    instructions: Text
    """Shown at the start of every sitting."""
    before_practice: Text = "The first trials are for practice."
    """Heads the instructions while practice is still to come."""
    practice_again: Text = (
        "{percent}% were correct, so there is some more practice.\n\nPress {go_on} to go on."
    )
    """Shown after a round of practice that was not passed."""
    block_done: Text = (
        "That was block {block} of {blocks}. Take a rest.\n\nThen press {go_on} to go on."
    )
    """Shown between blocks."""
    block_score: Text = "{percent}% of your answers were correct."
    """Heads `block_done` and `end`, if the blocks have a summary."""
    after_practice: Text = "That was the practice.\n\nPress {go_on} to begin."
    """Shown once the practice is over."""
    pause: Text = "{percent}% done. Rest for {seconds} s or more.\n\nThen press {go_on} to go on."
    """Shown at each break; {seconds} is breaks.at_least_s."""
    end: Text = "That is all for now. Thank you!"
    """Shown at the end of a sitting."""
    paused: Text = "The session is paused.\nPlease call the technician."
    """Shown after a run of invalid trials."""
    correct: Text = "Correct"
    """Feedback on a correct answer."""
    wrong: Text = "Wrong"
    """Feedback on a wrong answer."""
    too_early: Text = "Too early. Please wait before you answer."
    """Shown after a press that came too early, on a trial that cannot be answered again."""
    answer_again: Text = "Too early. Please answer now."
    """Shown after a press that came too early, while the trial can still be answered."""
    too_late: Text = "Too late. Please answer sooner."
    """Shown when the time for an answer is over."""
    look_at_dot: Text = "Please keep your eyes on the dot."
    """Shown after a fixation break."""
    stop_question: Text = (
        "Stop the session?\n\n{stop} stops. Every finished trial is saved.\nN goes on."
    )
    """Shown after Escape; {stop} is the key that confirms."""
    height_deg: float = Field(default=0.7, ge=0.1, le=5)
    """Letters shrink from this size until a text fits the screen."""
    luminance_cd_m2: Luminance = "black"
    """The luminance of letters and buttons."""
    colour: Colour | None = None
    """The colour of letters, buttons, dials and sliders."""
    font: str | None = None
    """A font file. By default, an installed font that has the text's letters."""


class Fixation(Entry):
    """The dot at the centre. It covers any stimulus behind it."""

    size_deg: float = Field(default=0.2, gt=0, le=5)
    """The dot's diameter."""
    luminance_cd_m2: Luminance = "black"
    """A number, or the monitor's black or white."""
    colour: Colour | None = None
    """The dot's colour."""


class Breaks(Entry):
    """When a session pauses."""

    every_trials: PositiveCount | None = None
    """Main trials between breaks."""
    at_least_s: Seconds = 5
    """A break cannot be left sooner."""
    after_spoilt_trials: PositiveCount = 3
    """This many trials or blocks in a row with dropped frames or no answer pause the session."""


class FeedbackConfig(Entry):
    """Tells the subject whether an answer was correct, on trials where one is."""

    when: Literal["never", "practice", "always"] = "practice"
    """Which trials get feedback. This word alone may stand for the whole entry."""
    by: Literal["text", "tone", "both"] = "text"
    """How it is given. The texts are text.correct and text.wrong."""
    delay_s: Seconds = 0.1
    """The wait from the answer, or from the end of any phase after it."""
    seconds: float = Field(default=0.5, gt=0, le=60)
    """How long the feedback lasts."""
    correct_hz: float = Field(default=1000, ge=0, le=20_000)
    """The tone after a correct answer; 0 is silence."""
    wrong_hz: float = Field(default=300, ge=0, le=20_000)
    """The tone after a wrong answer."""
    correct_colour: Colour | None = None
    """The colour of the text after a correct answer. By default, that of all texts."""
    wrong_colour: Colour | None = None
    """The colour of the text after a wrong answer."""

    @model_validator(mode="after")
    def _colours_would_show(self) -> Self:
        if self.by == "tone" and (self.correct_colour or self.wrong_colour):
            raise ConfigError(("by",), "a tone has no colour; write `both`, or remove the colours")
        return self


FeedbackEntry = Annotated[
    FeedbackConfig,
    BeforeValidator(
        lambda value: {"when": value} if isinstance(value, str) else value,
        json_schema_input_type=FeedbackConfig | Literal["never", "practice", "always"],
    ),
]


class DeviceChoice(Entry):
    """One device. In a config it is a bare name, or `NAME: {settings}`."""

    kind: str
    settings: dict[str, JsonValue]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, str):
            data = {data: None}
        if isinstance(data, dict) and len(data) == 1:
            ((kind, settings),) = data.items()
            if not settings or isinstance(settings, dict):
                return {"kind": kind, "settings": settings or {}}
        raise ValueError("write each device as `- triggers`, or as `- gaze: {radius_deg: 2}`")

    @model_serializer
    def _as_written(self) -> dict[str, JsonValue]:
        return {self.kind: self.settings}


def _require_braces(keys: KeyPath, text: str, known: list[str]) -> None:
    for name in re.findall(r"\{(\w+)\}", text):
        require_known(keys, name, known, "name in braces called")


class DisplayConfig(StudyConfig):
    """A study that can be run: it has a task, or a trial of its own."""

    sessions: Mapping[Label, SessionConfig] = Field(min_length=1, max_length=100)
    """Each subject does each once, or once a day."""
    monitor: str = "example"
    """A name in the monitors folder beside the config, or a file."""
    background_cd_m2: Positive | None = None
    """The luminance of the screen. It is required, unless `background_colour` is a plain colour."""
    background_colour: Colour | None = None
    """The colour of the screen. By default it is grey."""
    grey_pictures: bool = False
    """Show images and PsychoPy's own stimuli in grey, whatever colours they have."""
    fixation: Fixation = Fixation()
    """The dot at the centre."""
    keys: Keys = Keys()
    """Keys are named by their place on a US keyboard."""
    text: Texts
    """What the subject reads."""
    breaks: Breaks = Breaks()
    """When the session pauses."""
    devices: list[Annotated[DeviceChoice, WithJsonSchema({"type": ["string", "object"]})]] = Field(
        default_factory=list, max_length=20
    )
    """`triggers`, `photodiode`, `buttons`, `gaze` or FILE.py:CLASS, each with any settings."""
    blind: bool = False
    """Whether `psilab run` keeps the tracks' estimates from the technician."""

    @model_validator(mode="after")
    def _has_a_background(self) -> Self:
        colour = self.background_colour
        if self.background_cd_m2 is None and not (colour and colour.shares):
            is_written = "background_cd_m2" in self.model_fields_set
            fault = "has no value; give it one" if is_written else "is missing; add it"
            raise ConfigError(("background_cd_m2",), f"this key {fault}")
        return self

    def background_in_words(self) -> str:
        """Word the background for a Methods section, to follow "on a background of"."""
        if self.background_cd_m2 is None:
            return str(self.background_colour)
        luminance = f"{self.background_cd_m2:g} cd/m²"
        return f"{luminance} in {self.background_colour}" if self.background_colour else luminance

    @model_validator(mode="after")
    def _braces_are_known(self) -> Self:
        known = [*self.named_keys(), "percent", "seconds", "stop", "block", "blocks"]
        texts: dict[KeyPath, str] = {("text", key): str(text) for key, text in self.text}
        for name, session in self.sessions.items():
            texts["sessions", name, "instructions"] = session.instructions or ""
        for name, condition in self.conditions.items():
            texts["conditions", name, "instructions"] = condition.instructions
        for keys, text in texts.items():
            _require_braces(keys, text, known)
        for name, session in self.sessions.items():
            if session.blocked:
                keys = ("sessions", name, "blocked", "instructions")
                _require_braces(keys, session.blocked.instructions, [*known, *self.factors])
        return self

    def block_instructions(self, session: str, condition: str) -> tuple[str, dict[str, object]]:
        """Give the text that opens a condition's blocks, and the levels for its braces."""
        entry = self.all_conditions[condition]
        blocked = self.sessions[session].blocked
        text = entry.instructions or (blocked.instructions if blocked else "")
        return text, {name: entry.values[name] for name in self.factors}

    def named_keys(self) -> dict[str, str]:
        """Give each key that a text can name in braces, by that name."""
        return dict(self.keys)

    @override
    def lab_references(self) -> dict[KeyPath, str]:
        devices: dict[KeyPath, str] = {("devices", i): d.kind for i, d in enumerate(self.devices)}
        return super().lab_references() | devices

    def feedback_config(self) -> FeedbackConfig:
        """Give the settings of right-or-wrong feedback."""
        return FeedbackConfig(when="never")


class TaskConfig(DisplayConfig):
    """The config of a task written in Python.

    To give a task config keys of its own, subclass this with an annotated attribute for each, and
    name the subclass as the task's `config_type`. End each name with its unit:

        class OddConfig(TaskConfig):
            stimulus_s: float = 0.5

    These keys stand at the top level of the config, and are checked like any others. One with no
    default is required. The task reads it as `self.config.stimulus_s`.
    """

    task: str  # type: ignore[assignment]
    """A built-in task, or FILE.py:CLASS with the file beside the config."""
    feedback: FeedbackEntry = FeedbackConfig()
    """Tells the subject whether an answer was correct."""

    @override
    def feedback_config(self) -> FeedbackConfig:
        return self.feedback

    @override
    def lab_references(self) -> dict[KeyPath, str]:
        return super().lab_references() | {("task",): self.task}
