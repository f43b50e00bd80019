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
    """The key that the subject presses to leave a screen of text."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        seen: dict[str, str] = {}
        for name, key in self:
            if seen.setdefault(key, name) != name:
                raise ConfigError(
                    (name,), f"the key {key} is already used for {seen[key]}; choose another"
                )
        return self


class Texts(Entry):
    """In each text, a name from `keys` in braces, such as {go_on}, becomes that key."""

    instructions: Text
    """The instructions, which are shown at the start of every sitting."""
    before_practice: Text = "The first trials are for practice."
    """Shown above the instructions while there is still practice to come."""
    practice_again: Text = (
        "{percent}% were correct, so there is some more practice.\n\nPress {go_on} to go on."
    )
    """Shown after a round of practice that was not passed."""
    block_done: Text = (
        "That was block {block} of {blocks}. Take a rest.\n\nThen press {go_on} to go on."
    )
    """Shown between blocks."""
    block_score: Text = "{percent}% of your answers were correct."
    """Shown above `block_done` and `end`, if the session's blocks have a `summary`."""
    after_practice: Text = "That was the practice.\n\nPress {go_on} to begin."
    """Shown once the practice is over."""
    pause: Text = "{percent}% done. Rest for {seconds} s or more.\n\nThen press {go_on} to go on."
    """Shown at each break. `{seconds}` stands for `breaks.at_least_s`."""
    end: Text = "That is all for now. Thank you!"
    """Shown at the end of a sitting."""
    paused: Text = "The session is paused.\nPlease call the technician."
    """Shown when the session pauses for the technician, as after several invalid trials in a
    row."""
    correct: Text = "Correct"
    """The feedback after a correct answer."""
    wrong: Text = "Wrong"
    """The feedback after a wrong answer."""
    too_early: Text = "Too early. Please wait before you answer."
    """Shown after a press that came too early, on a trial that cannot be answered again."""
    answer_again: Text = "Too early. Please answer now."
    """Shown after a press that came too early, while the trial can still be answered."""
    too_late: Text = "Too late. Please answer sooner."
    """Shown when the time for an answer has run out."""
    look_at_dot: Text = "Please keep your eyes on the dot."
    """Shown when an eye tracker finds that the subject looked away."""
    stop_question: Text = (
        "Stop the session?\n\n{stop} stops. Every finished trial is saved.\nN goes on."
    )
    """Shown when Escape is pressed. `{stop}` stands for the key that confirms."""
    height_deg: float = Field(default=0.7, ge=0.1, le=5)
    """The size of the letters, in degrees. They shrink if a text would not fit on the screen."""
    luminance_cd_m2: Luminance = "black"
    """The luminance of letters and buttons: a number in cd/m², `black` or `white`."""
    colour: Colour | None = None
    """The [colour](#colours) of letters, buttons, dials and sliders."""
    font: str | None = None
    """The path of a font file. By default psilab picks an installed font that has the text's
    letters."""


class Fixation(Entry):
    """The dot at the centre. It covers any stimulus behind it."""

    size_deg: float = Field(default=0.2, gt=0, le=5)
    """The dot's diameter, in degrees."""
    luminance_cd_m2: Luminance = "black"
    """The dot's luminance: a number in cd/m², `black` or `white`."""
    colour: Colour | None = None
    """The dot's [colour](#colours)."""


class Breaks(Entry):
    """When a session pauses."""

    every_trials: PositiveCount | None = None
    """Gives a break after every run of this many main trials. By default there are no such
    breaks."""
    at_least_s: Seconds = 5
    """The shortest length of a break, in seconds."""
    after_spoilt_trials: PositiveCount = 3
    """Pauses the session for the technician once this many trials in a row were not valid, as with
    dropped frames or no answer. In an OPL learning session, blocks are counted."""


class FeedbackConfig(Entry):
    """Tells the subject whether an answer was correct, on trials where one is."""

    when: Literal["never", "practice", "always"] = "practice"
    """Which trials get feedback. You may write just this word as the whole entry."""
    by: Literal["text", "tone", "both"] = "text"
    """Whether the feedback is a text, a tone or both. The texts are `text.correct` and
    `text.wrong`."""
    delay_s: Seconds = 0.1
    """The wait before the feedback, in seconds from the answer or from the end of any phase that
    follows it."""
    seconds: float = Field(default=0.5, gt=0, le=60)
    """How long the feedback lasts, in seconds."""
    correct_hz: float = Field(default=1000, ge=0, le=20_000)
    """The frequency of the tone after a correct answer, in Hz. Use 0 for silence."""
    wrong_hz: float = Field(default=300, ge=0, le=20_000)
    """The frequency of the tone after a wrong answer, in Hz."""
    correct_colour: Colour | None = None
    """The [colour](#colours) of the text after a correct answer. By default it is `text.colour`."""
    wrong_colour: Colour | None = None
    """The colour of the text after a wrong answer. By default it is `text.colour`."""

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
    """The sessions, by name. Each subject does each session once, or once a day if it has
    `days`."""
    monitor: str = "example"
    """The name of a [monitor file](#monitor-files) in the `monitors` folder beside the config, or
    the path of one."""
    background_cd_m2: Positive | None = None
    """The background's luminance, in cd/m². You must give it, unless `background_colour` is a plain
    colour."""
    background_colour: Colour | None = None
    """The background's [colour](#colours). By default it is grey."""
    grey_pictures: bool = False
    """Whether images and PsychoPy's own stimuli are shown in grey, whatever colours they have."""
    fixation: Fixation = Fixation()
    """The fixation dot, at the centre of the screen."""
    keys: Keys = Keys()
    """The [keys](#key-names) that the subject uses."""
    text: Texts
    """The texts that the subject reads, in any script that an installed font has. In each, the name
    of an answer or a key in braces, such as `{go_on}`, is replaced by that key."""
    breaks: Breaks = Breaks()
    """When the session gives a break or pauses."""
    devices: list[Annotated[DeviceChoice, WithJsonSchema({"type": ["string", "object"]})]] = Field(
        default_factory=list, max_length=20
    )
    """A list of the devices that the study uses: `triggers`, `photodiode`, `buttons`, `gaze`,
    `sound`, or your own as `FILE.py:CLASS`. Each may have [settings](#devices)."""
    blind: bool = False
    """Whether `psilab run` hides the tracks' estimates from the technician."""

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
    """A built-in task, or your own as `FILE.py:CLASS`."""
    feedback: FeedbackEntry = FeedbackConfig()
    """Tells the subject whether each answer was correct."""

    @override
    def feedback_config(self) -> FeedbackConfig:
        return self.feedback

    @override
    def lab_references(self) -> dict[KeyPath, str]:
        return super().lab_references() | {("task",): self.task}
