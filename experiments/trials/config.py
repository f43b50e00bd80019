"""A trial as an experimenter writes it in a config."""

import math
import re
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    WithJsonSchema,
    WrapValidator,
    model_serializer,
    model_validator,
)
from typing_extensions import Self, override

from engine.arrays import Array
from engine.models.formulas import CONSTANTS, Formula
from experiments.config.schema.display import DisplayConfig, FeedbackConfig, FeedbackEntry, Key
from experiments.config.schema.fields import (
    ConfigError,
    Entry,
    Expression,
    KeyPath,
    Name,
    Seconds,
    Text,
    require_known,
)
from experiments.config.schema.grids import Level, int_if_whole, is_word, number_or_text
from experiments.config.schema.lists import ListEntry
from experiments.config.schema.study import CONTEXT, TrialNames
from experiments.storage.columns import RESERVED
from experiments.trials.scale_config import AdjustConfig, DialConfig, ScaleConfig, SliderConfig
from experiments.trials.trial import RESPONSE_TIME
from stimuli.devices.keys import canonical_key

MAX_COMBINATIONS = 10_000
MAX_ELEMENTS = 400  # of one array
BESIDE_KIND = ("when", "for", "random", "shuffled")  # the other keys of a stimulus's entry
MAIN_QUESTION = "answer"
_SCALE_KEYS = ("dial", "slider", "adjust")
# The unit that each ending of a parameter's name stands for. Longer endings come first.
_UNITS = {
    "_cd_m2": "cd/m²",
    "_octaves": "octaves",
    "_cycles": "cycles",
    "_c_deg": "c/deg",
    "_deg_s": "deg/s",
    "_deg": "deg",
    "_hz": "Hz",
    "_s": "s",
}


def stem_and_unit(parameter: str) -> tuple[str, str]:
    """Split the name of a stimulus's parameter: `speed_deg_s` gives "speed" and "deg/s"."""
    ending = next((ending for ending in _UNITS if parameter.endswith(ending)), "")
    return parameter.removesuffix(ending), _UNITS.get(ending, "")


def question_keys(name: str) -> KeyPath:
    """Give the place of a question's keys in the config."""
    return ("trial",) if name == MAIN_QUESTION else ("trial", "questions", name)


class Uniform(Entry):
    """A range from which a number is drawn."""

    low: float = Field(alias="from")
    """The lower end of the range."""
    high: float = Field(alias="to")
    """The upper end of the range."""

    def at(self, shares: Array) -> Array:
        """Give the numbers that lie these shares of the way along the range, to six decimals."""
        return np.asarray(self.low + shares * (self.high - self.low)).round(6)


def _count_or_list(value: Any, validate: Any) -> Any:
    try:
        checked = validate(value)
    except ValueError:
        raise ValueError("give a count, which may be an expression, or a list of values") from None
    if isinstance(checked, list) and len({is_word(level) for level in checked}) > 1:
        raise ValueError("list either numbers or texts")
    return checked


_CountOrList = Annotated[
    Annotated[list[Level], Field(min_length=1)] | Expression, WrapValidator(_count_or_list)
]


class StimulusEntry(Entry):
    """One stimulus, or an array of them.

    In a config it is `KIND: {parameters}`, with an optional `when`. An array has `for` too, and may
    have `random` and `shuffled`.
    """

    kind: str
    parameters: dict[str, JsonValue]
    when: Expression | None = None
    """An expression. The stimulus is shown only on the trials, or for the elements of an array,
    where it is true."""
    indices: dict[Name, _CountOrList] = Field(default_factory=dict, alias="for", max_length=3)
    """Repeats the stimulus as an array. Give each index a count or a list of values, as in
    `for: {i: 8}`, which counts `i` from 0 to 7."""
    random: dict[Name, Uniform] = Field(default_factory=dict, max_length=6)
    """Named ranges, from each of which every element of an array draws its own number on each
    trial."""
    shuffled: dict[Name, _CountOrList] = Field(default_factory=dict, max_length=3)
    """Named counts or lists, from each of which every element of an array gets a different value on
    each trial."""

    @model_validator(mode="before")
    @classmethod
    def _from_written_form(cls, data: Any) -> Any:
        kinds = [key for key in data if key not in BESIDE_KIND] if isinstance(data, dict) else []
        if len(kinds) != 1 or not isinstance(data[kinds[0]] or {}, dict):
            raise ValueError(
                "write each stimulus as `- gabor:`, with its parameters further in; only "
                "when, for, random and shuffled can stand beside its kind"
            )
        others = {key: data[key] for key in BESIDE_KIND if key in data}
        return {"kind": kinds[0], "parameters": data[kinds[0]] or {}, **others}

    @model_validator(mode="after")
    def _draws_have_elements(self) -> Self:
        if self.own_names and not self.indices:
            problem = "this is for the elements of an array; add `for`, or use the trial's `random`"
            raise ConfigError((self.own_names[0][0],), problem)
        return self

    @property
    def own_names(self) -> list[tuple[str, str]]:
        """Each name that an array gives its elements, after the key that it is under."""
        return [(key, name) for key, names in self._array_keys().items() for name in names]

    def _array_keys(self) -> dict[str, Any]:
        random = {name: {"from": span.low, "to": span.high} for name, span in self.random.items()}
        return {"for": self.indices, "random": random, "shuffled": self.shuffled}

    @model_serializer
    def _as_written(self) -> dict[str, JsonValue]:
        array = {key: names for key, names in self._array_keys().items() if names}
        return {self.kind: self.parameters, "when": self.when, **array}


class PhaseConfig(Entry):
    """A stretch of the trial."""

    seconds: Expression | None = None
    """The phase's length in seconds, which is rounded to whole refreshes. A length of 0 skips it.
    With `until`, this is the time limit."""
    first_seconds: Expression | None = None
    """Makes the phase an adaptor, which lasts this many seconds on the first trial and after each
    break. On other trials it is a top-up of `seconds`."""
    frames: Expression | None = None
    """The phase's length in refreshes, in place of `seconds`."""
    show: list[Annotated[StimulusEntry, WithJsonSchema({"type": "object"})]] = Field(
        default_factory=list, max_length=200
    )
    """A list of the [stimuli](#stimuli) that the phase shows."""
    fixation: Expression = "true"
    """Whether the fixation dot is shown. This may be an expression."""
    until: str | None = None
    """Ends the phase when a question is answered. Write `answer` for the main question, or the name
    of another."""
    listen: str | None = None
    """Lets a question be answered during the phase, without ending it. Write `answer` for the main
    question, or the name of another."""
    tone_hz: Expression | None = None
    """Plays a tone of this frequency, in Hz, for the length of the phase."""
    marker: Expression | None = None
    """A number from 1 to 255 that is recorded when the phase's first frame appears, and is sent to
    any trigger box."""
    time_from: bool = False
    """Whether response times are measured from this phase's first frame. By default they are
    measured from the first stimulus."""

    @model_validator(mode="after")
    def _ends(self) -> Self:
        timed = [key for key in ("seconds", "frames") if getattr(self, key) is not None]
        if len(timed) == 2 or not (timed or self.until):
            raise ValueError("a phase needs either seconds or frames, or `until: answer`")
        if self.first_seconds and (self.seconds is None or self.until or self.listen):
            raise ConfigError(
                ("first_seconds",),
                "a phase with first_seconds is an adaptor, which needs `seconds` too and cannot "
                "ask a question",
            )
        if self.until and self.listen:
            raise ConfigError(("listen",), "a phase takes one question; give until or listen")
        if self.tone_hz and self.until:
            raise ConfigError(("tone_hz",), "a tone needs a phase of fixed length")
        return self


class ButtonConfig(Entry):
    """A place that the subject can click."""

    label: Text | None = None
    """The text on the button. By default it is the answer. You may write just this text as the
    whole entry."""
    x_deg: float | None = Field(default=None, ge=-80, le=80)
    """How far the button's centre is to the right of the screen's, in degrees. By default the
    buttons stand in a row."""
    y_deg: float = Field(default=0, ge=-80, le=80)
    """How far the button's centre is above the screen's, in degrees."""
    width_deg: float = Field(default=3.5, ge=0.5, le=40)
    """The button's width, in degrees."""
    height_deg: float = Field(default=2, ge=0.5, le=40)
    """The button's height, in degrees."""


ButtonEntry = Annotated[
    ButtonConfig,
    BeforeValidator(
        lambda value: {"label": value} if isinstance(value, str) else value or {},
        json_schema_input_type=ButtonConfig | str | None,
    ),
]
ButtonEntries = Annotated[
    dict[str, ButtonEntry],
    BeforeValidator(
        lambda value: dict.fromkeys(map(str, value)) if isinstance(value, list) else value,
        json_schema_input_type=dict[str, ButtonEntry] | list[str | float],
    ),
]


class QuestionConfig(Entry):
    """What the subject can answer."""

    answers: dict[Key, Level] = Field(default_factory=dict)
    """The [keys](#key-names) that the subject may press, each with the answer that it stands for,
    which is a word or a number."""
    buttons: ButtonEntries = Field(default_factory=dict, max_length=30)
    """Answers that the subject clicks with the mouse. Give a list of them, or give each a label and
    a place with the keys below."""
    dial: DialConfig | None = None
    """Has the subject answer with an angle, by turning a needle on a ring."""
    slider: SliderConfig | None = None
    """Has the subject answer with a number, by moving a handle along a line."""
    adjust: AdjustConfig | None = None
    """Has the subject answer by changing a value that the stimuli use, while they are shown."""
    prompt: Text = ""
    """A text that is shown while psilab waits for the answer."""
    response_window_s: float | None = Field(default=None, gt=0, le=3600)
    """The time allowed for the answer after the last phase, in seconds. By default there is no
    limit."""
    no_answer: Level | None = None
    """The answer to record if the time runs out, as in a go/no-go task. By default such a trial
    counts as missed, and is replaced."""

    @model_validator(mode="before")
    @classmethod
    def _each_key_once(cls, data: Any) -> Any:
        keys = data.get("answers") if isinstance(data, dict) else None
        if isinstance(keys, dict) and len({canonical_key(str(key)) for key in keys}) < len(keys):
            raise ConfigError(("answers",), "one key is listed twice, in two spellings")
        return data

    @model_validator(mode="after")
    def _has_a_choice(self) -> Self:
        if scales := [key for key in _SCALE_KEYS if getattr(self, key)]:
            others = [key for key in ("answers", "buttons") if getattr(self, key)] + scales[1:]
            if self.no_answer is not None:
                others.append("no_answer")
            if others:
                problem = f"a question that has `{scales[0]}` cannot have this too; remove one"
                raise ConfigError((others[0],), problem)
        elif len(self.levels) < self._fewest_answers:
            raise ConfigError(
                ("answers",),
                "give two or more answers, such as {f: left, j: right}, or a dial or slider",
            )
        if len({is_word(level) for level in self.levels}) > 1:
            raise ConfigError(("answers",), "make the answers all words or all numbers")
        return self

    @property
    def _fewest_answers(self) -> int:
        return 2

    @property
    def scale(self) -> ScaleConfig | None:
        """Its dial, slider or adjustment, if it has one."""
        return self.dial or self.slider or self.adjust

    @property
    def buttons_by_answer(self) -> dict[int | float | str, ButtonConfig]:
        """The buttons, by the word or number that each stands for."""
        return {
            int_if_whole(number_or_text(answer)): entry for answer, entry in self.buttons.items()
        }

    @property
    def levels(self) -> list[int | float | str]:
        """Every answer that the question can get; none if it has a scale."""
        given = [*self.answers.values(), *self.buttons_by_answer, self.no_answer]
        return [level for level in dict.fromkeys(given) if level is not None]


class TrialConfig(QuestionConfig):
    """The phases of a trial, its answers, and what they mean."""

    list_file: ListEntry | None = Field(default=None, alias="list")
    """A table of trials, such as a PsychoPy conditions file. Each row gives one trial's values, and
    each column is a name that expressions can use."""
    vary: dict[Name, Annotated[list[Level], Field(min_length=1)]] = Field(default_factory=dict)
    """Values to balance, each with a list of its levels. On each track, psilab shuffles the
    combinations and shows each once before it repeats any. A model can use one that is also listed
    under `stimuli`, and the track then does not choose it."""
    random: dict[Name, Uniform] = Field(default_factory=dict, max_length=6)
    """Numbers that are drawn afresh on each trial, each uniformly from a range, such as a jittered
    delay."""
    phases: list[PhaseConfig] = Field(min_length=1, max_length=200)
    """A list of the trial's phases, which follow each other with no gap."""
    questions: dict[Name, QuestionConfig] = Field(default_factory=dict, max_length=5)
    """Further questions by name, such as `confidence`. Each takes the same keys as the main
    question, from `answers` to `no_answer`."""
    response: Expression | None = None
    """An expression that codes the answer as the number that tracks and models use: 0 or 1, or up
    to `responses` − 1. By default it is `correct`. For a continuous answer it may be any number,
    and by default it is the answer itself."""
    correct: Expression | None = None
    """An expression that is true if the answer was correct."""
    scored: Expression | None = None
    """An expression that is true on the trials that have a right answer, if some have none. You
    must then give `response` as well as `correct`."""
    feedback: FeedbackEntry = FeedbackConfig(when="never")
    """Tells the subject whether each answer was correct. If you leave it out, there is no
    feedback."""
    inter_trial_s: Seconds = 0.25
    """The time between trials, in seconds, during which the fixation dot is shown. psilab uses it
    to save the last trial and choose the next."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.correct is None and self.response is None and not self.scale:
            raise ValueError("say what the answers mean: give response, or correct, or both")
        if self.scored and not (self.correct and (self.response or self.scale)):
            raise ConfigError(("scored",), "this needs both `correct` and `response`")
        if self.scored and "correct" in Formula(self.response or MAIN_QUESTION).names:
            raise ConfigError(
                ("scored",),
                "when `scored` is given, the expression for `response` cannot use `correct`",
            )
        if self.correct is None and self.feedback.when != "never":
            raise ConfigError(("feedback",), "feedback needs `correct`; add that to the trial")
        if math.prod(map(len, self.vary.values())) > MAX_COMBINATIONS:
            raise ConfigError(("vary",), f"this has over {MAX_COMBINATIONS:,} combinations")
        for name, levels in self.vary.items():
            if len({is_word(level) for level in levels}) > 1:
                raise ConfigError(("vary", name), "list either numbers or texts")
        timed = [place for place, phase in enumerate(self.phases) if phase.time_from]
        if len(timed) > 1:
            problem = (
                f"response times are already measured from phase {timed[0] + 1}; keep time_from in "
                "only one phase"
            )
            raise ConfigError(("phases", timed[1], "time_from"), problem)
        self._check_questions()
        for part in ("correct", "response"):
            if self.answers and "key" in Formula(getattr(self, part) or "0").names:
                named = ", ".join(f"{key}: {key}" for key in self.answers)
                remedy = f"write `answer` in its place, with `answers: {{{named}}}`"
                raise ConfigError((part,), f"this cannot use `key`; {remedy}")
        return self

    def _check_questions(self) -> None:
        for place, phase in enumerate(self.phases):
            for key in ("until", "listen"):
                if name := getattr(phase, key):
                    require_known(("phases", place, key), name, self.every_question, "question")
            if phase.listen and self.every_question[phase.listen].scale:
                problem = "a dial, slider or adjustment cannot be used with `listen`; use `until`"
                raise ConfigError(("phases", place, "listen"), problem)
        for name, question in self.every_question.items():
            keys = question_keys(name)[1:]
            limits = [phase.seconds or phase.frames for phase in self.phases if phase.until == name]
            if limits and question.response_window_s:
                problem = (
                    f"a phase has `until: {name}`; give the time limit as that phase's `seconds` "
                    "instead"
                )
                raise ConfigError((*keys, "response_window_s"), problem)
            last_limit = limits[-1] if limits else question.response_window_s
            if question.no_answer is not None and not last_limit:
                raise ConfigError((*keys, "no_answer"), "this needs a time limit for the answer")

    @property
    def every_question(self) -> dict[str, QuestionConfig]:
        """The main question, under the name `answer`, and then any further ones."""
        return {MAIN_QUESTION: self} | self.questions

    @property
    def adjusted_names(self) -> dict[str, str]:
        """Each value that the subject adjusts, with the name of its question."""
        return {q.adjust.name: name for name, q in self.every_question.items() if q.adjust}

    @property
    def response_expression(self) -> str:
        """The expression that gives the response, whether it is written or the default."""
        return self.response or (MAIN_QUESTION if self.scale else str(self.correct))

    @property
    def uses_response_time(self) -> bool:
        """Whether the time of the main answer bears on `response` or `correct`."""
        texts = filter(None, (self.response, self.correct))
        return any(RESPONSE_TIME in Formula(text).names for text in texts)

    @property
    @override
    def _fewest_answers(self) -> int:
        return 1 if self.uses_response_time else 2


class TrialStudyConfig(DisplayConfig):
    """A study whose trial is written in the config."""

    trial: TrialConfig
    """What the subject sees on each trial, how they answer, and how the answer is coded."""

    @model_validator(mode="after")
    def _each_name_once(self) -> Self:
        taken = {*RESERVED, *CONSTANTS, MAIN_QUESTION, *self.value_names}
        taken |= {name for name in super().given_names() if name in CONTEXT}
        taken |= {f"{name}_time" for name in self.trial.questions}
        taken |= {f"{name}_start" for name, q in self.trial.every_question.items() if q.scale}
        for name in self.value_names:
            if name in RESERVED or name == MAIN_QUESTION:
                raise ConfigError((), f"the table has a column {name} already; rename that value")
        for name, session in self.sessions.items():
            if session.practice_pass and self.trial.correct is None:
                raise ConfigError(
                    ("sessions", name, "practice_pass"), "this needs `correct` in the trial"
                )
        for keys in self._keys_of_new_names():
            name = str(keys[-1])
            if name in RESERVED or name.startswith("p_"):
                what = f"the name {name} is" if name in RESERVED else "names that begin with p_ are"
                problem = (
                    f"{what} reserved for a column that psilab writes in the table of trials; use "
                    f"another, such as stimulus_{name}"
                )
                raise ConfigError(keys, problem)
            if name in taken:
                raise ConfigError(keys, "the table or the trial has this name already; use another")
            taken.add(name)
        for name, question in self.trial.every_question.items():
            if question.adjust and question.adjust.name != name:
                if question.adjust.name in taken:
                    keys = (*question_keys(name), "adjust", "name")
                    raise ConfigError(
                        keys, "the trial has a value of this name already; use another"
                    )
                taken.add(question.adjust.name)
        return self

    @model_validator(mode="after")
    def _balanced_dimensions_agree(self) -> Self:
        set_elsewhere: list[KeyPath] = [keys for keys, _, _ in self._given_values()]
        set_elsewhere += [("easy", name) for name in self.easy]
        for track, entry in self.tracks.items():
            set_elsewhere += [("tracks", track, "stimuli", name) for name in entry.stimuli]
        for label, session in self.sessions.items():
            names = session.catch.stimuli if session.catch else {}
            set_elsewhere += [("sessions", label, "catch", "stimuli", name) for name in names]
        for name in self.observed_dimensions:
            source = "`derived`" if name in self.derived else "trial.random"
            if self.tracks:
                problem = (
                    f"{source} sets {name}, so no track can choose it. For a model to use it, "
                    "remove the tracks and give the sessions `repeats`; otherwise rename one"
                )
                raise ConfigError(("stimuli", name), problem)
            if self.stimuli[name].labels:
                problem = f"{source} sets {name}, so it must be a number, such as 1 or -1"
                raise ConfigError(("stimuli", name), problem)
            for keys in set_elsewhere:
                if keys[-1] == name:
                    raise ConfigError(keys, f"{source} sets {name} on every trial; remove this")
        for name in sorted(self.trial.vary.keys() & self.stimuli.keys()):
            grid = self.stimuli[name]
            if set(self.trial.vary[name]) != set(grid.labels or grid.array().tolist()):
                problem = "this is a stimulus dimension too, so list the same values in both places"
                raise ConfigError(("trial", "vary", name), problem)
            for keys in set_elsewhere:
                if keys[-1] == name:
                    raise ConfigError(keys, f"trial.vary sets {name} on every trial; remove this")
        return self

    def _keys_of_new_names(self) -> Iterator[KeyPath]:
        yield from (("stimuli", k) for k in self.stimuli if k not in self.observed_dimensions)
        yield from (("derived", name) for name in self.derived)
        yield from (("trial", "vary", name) for name in self.trial.vary if name not in self.stimuli)
        for key in ("random", "questions"):
            yield from (("trial", key, name) for name in getattr(self.trial, key))

    @override
    def trial_names(self) -> TrialNames:
        trial = self.trial
        scales = {name: q.scale for name, q in trial.every_question.items() if q.scale}
        answers = [*trial.every_question, *(f"{name}_time" for name in trial.questions)]
        answers += [f"{name}_start" for name in scales]
        texts = [trial.model_dump_json(include={"phases", "response", "correct", "scored"})]
        texts += [scale.start or "" for scale in scales.values()]
        return TrialNames(
            trial.list_file,
            trial.vary,
            trial.random,
            answers,
            trial.adjusted_names,
            " ".join(texts),
        )

    @override
    def answers_on_a_scale(self) -> bool:
        return self.trial.scale is not None

    @override
    def named_values(self) -> list[KeyPath]:
        return list(dict.fromkeys([*super().named_values(), *self._keys_of_new_names()]))

    @override
    def response_is_correctness(self) -> bool:
        return self.trial.response_expression in ("correct", self.trial.correct)

    @override
    def chance_correct(self) -> float | None:
        return 1 / len(self.trial.levels) if self.trial.levels[1:] else None

    @override
    def task_words(self) -> dict[str, str]:
        if self.response_is_correctness():
            return {"response": "proportion correct"}
        # Only a text or a number: in `answer == side`, the answer that counts varies.
        answer = re.fullmatch(
            r"""answer == (?:["']([\w ]+)["']|(\d+))""", self.trial.response or ""
        )
        return {"response": f"proportion of “{answer[1] or answer[2]}” answers"} if answer else {}

    @override
    def implied_units(self) -> dict[str, str]:
        uses: dict[str, set[str]] = {}
        for phase in self.trial.phases:
            uses.setdefault(str(phase.seconds), set()).add("s")
            for shown in phase.show:
                for parameter, value in shown.parameters.items():
                    uses.setdefault(str(value), set()).add(stem_and_unit(parameter)[1])
                    for angle in re.findall(r"radians\((\w+)\)", str(value)):
                        uses.setdefault(angle, set()).add("deg")
        # A number is no name: `x_deg: 1` says nothing of any other 1.
        units = {
            k: units.pop() for k, units in uses.items() if len(units) == 1 and not k[:1].isdigit()
        }
        if matched := re.fullmatch(r"answer == (\w+)", self.trial.correct or ""):
            units[MAIN_QUESTION] = self.unit(matched[1]) or units.get(matched[1], "")
        for name, question in self.trial.every_question.items():
            if question.dial:
                units[name] = "deg"
            elif question.adjust:
                units[name] = units.get(question.adjust.name, "")
        if self.trial.response_expression == MAIN_QUESTION:
            units["response"] = units.get(MAIN_QUESTION, "")
        return units | {RESPONSE_TIME: "s"}

    @override
    def given_names(self) -> list[str]:
        return list(dict.fromkeys([*super().given_names(), *self.trial.vary]))

    @override
    def named_keys(self) -> dict[str, str]:
        first_keys: dict[str, str] = {}
        for question in self.trial.every_question.values():
            for key, answer in question.answers.items():
                first_keys.setdefault(str(answer), key)
        for question in self.trial.every_question.values():
            if question.scale:  # an answer that is called "more" keeps its own key
                first_keys = question.scale.named_keys() | first_keys
        return first_keys | super().named_keys()

    @override
    def feedback_config(self) -> FeedbackConfig:
        return self.trial.feedback

    @override
    def lab_references(self) -> dict[KeyPath, str]:
        return super().lab_references() | {
            ("trial", "phases", place, "show", index): shown.kind
            for place, phase in enumerate(self.trial.phases)
            for index, shown in enumerate(phase.show)
        }
