"""One trial, as data: its phases, the answers that it takes, and a coding of them."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine import DesignError
from engine.arrays import Array, stream
from experiments.storage.headers import Value
from experiments.trials.scales import Scale
from stimuli.colour import Colour
from stimuli.display.timing import same_rate
from stimuli.geometry import Box
from stimuli.library import Adjusted, Stimulus

Answers = Mapping[str, Value]  # by the question's name
RESPONSE_TIME = "response_time"  # among the answers, the time of the main one
TYPICAL_RESPONSE_S = 0.7
_TYPICAL_SETTING_S = {False: 2.0, True: 5.0}  # by whether there are stimuli to look at meanwhile
_SETTINGS_TRIED = 5  # of each scale, by the checks
_TIMES_TRIED_S = (0.1, TYPICAL_RESPONSE_S, 5.0)
_STARTS = 2**20  # keys their random stream, apart from those of the stimuli, which count from 0


@dataclass(frozen=True)
class Button:
    """A place on the screen that the subject can click to answer a question.

    Attributes:
        answer: The word or number that a click on it stands for.
        label: The text that is written on it.
        box: Its frame, in degrees from the screen's centre, with y upward. For example,
            `Box.around(x_deg, y_deg, width_deg, height_deg)`. Buttons may not overlap.
    """

    answer: Value
    label: str
    box: Box

    @classmethod
    def row(
        cls, labels: Mapping[Value, str], size_deg: tuple[float, float], gap_deg: float
    ) -> tuple["Button", ...]:
        """Lay buttons out in a row through the centre of the screen.

        Args:
            labels: Each answer with its label, from left to right.
            size_deg: The width and height of every button, in degrees.
            gap_deg: The space between neighbouring buttons, in degrees.

        Returns:
            The buttons, for `Question.buttons`.
        """
        xs_deg = (np.arange(len(labels)) - (len(labels) - 1) / 2) * (size_deg[0] + gap_deg)
        return tuple(
            cls(answer, label, Box.around(x, 0, *size_deg))
            for (answer, label), x in zip(labels.items(), xs_deg.tolist(), strict=True)
        )


@dataclass(frozen=True)
class Question:
    """Something that the subject answers with a key or a click, or by setting a scale.

    It needs keys, buttons or both, or else a scale.

    A phase asks it through `until` or `listen`. The first question of a trial is its main one,
    which fills the columns `key` and `response_time`. Any other gets a column `NAME_time`.

    Attributes:
        keys: The answer that each key stands for, such as `{"f": "left", "j": "right"}`. An answer
            is a word or a number. Keys are named by their place on a US keyboard.
        buttons: They are shown, with the pointer, in a phase that has this question as `until`.
        prompt: A text that is shown in such a phase, above any buttons.
        name: The name of the answer's column in the table, and of the answer in `Trial.code`.
            Each of a trial's questions needs a name of its own.
        no_answer: The answer that running out of time counts as, as in go/no-go. If it is None,
            a trial with no answer is not valid, and is replaced.
        scale: A `Dial`, `Slider` or `Adjustment`, for a continuous answer. The question then has
            no keys, buttons or `no_answer`, and only `until` can ask it.
    """

    keys: Mapping[str, Value] = field(default_factory=dict)
    buttons: Sequence[Button] = ()
    prompt: str = ""
    name: str = "answer"
    no_answer: Value = None
    scale: Scale | None = None

    @property
    def every_key(self) -> list[str]:
        """The keys that answer the question, or that work its scale."""
        return self.scale.keys.every if self.scale else list(self.keys)

    @property
    def answers(self) -> list[Value]:
        """Every answer that the question can get, each listed once. Of a scale, a few."""
        if self.scale:
            return [*self.scale.spread(_SETTINGS_TRIED)]
        answers = [*self.keys.values(), *(button.answer for button in self.buttons)]
        if self.no_answer is not None:
            answers.append(self.no_answer)
        return list(dict.fromkeys(answers))


@dataclass(frozen=True)
class Phase:
    """A stretch of a trial. The next phase begins on the refresh after its last.

    A phase needs `seconds`, `frames` or `until`. A stimulus that stands unchanged in successive
    phases runs on through them, and does not start again.

    Attributes:
        seconds: How long it lasts, in s, to the nearest refresh; 0 skips it. With `until`, this is
            the time limit for the answer.
        show: The stimuli. Where they overlap, they add in luminance.
        until: A question whose answer ends the phase. If it has been answered already, the phase
            is skipped.
        listen: A question that may be answered during the phase, which runs on regardless. A phase
            has `until` or `listen`, but not both.
        fixation: Whether the fixation dot shows.
        frames: How long it lasts, as a whole number of refreshes, in place of `seconds`.
        text: A message, in the font and size of the instructions.
        tone_hz: The pitch, in Hz, of a tone that starts with the phase and lasts as long. With 0
            there is none.
        marker: A number from 1 to 255, which is recorded, and sent to any trigger device, with
            the phase's first flip.
        first_seconds: Makes the phase an adaptor. It lasts this long, in s, on the first trial and
            after any break or change of adaptor. On other trials it tops up for `seconds`.
        time_from: Whether response times run from this phase's first flip, and not from the first
            stimulus. If the phase is skipped, they run from the flip at which it would have begun.
            At most one of a trial's phases has it. If it shows stimuli, they are the target, and a
            choice that comes before them is too early.
        text_colour: The colour of `text`, if it is not that of the instructions.
    """

    seconds: float | None = None
    show: Sequence[Stimulus] = ()
    until: Question | None = None
    listen: Question | None = None
    fixation: bool = True
    frames: int | None = None
    text: str = ""
    tone_hz: float = 0.0
    marker: int | None = None
    first_seconds: float | None = None
    time_from: bool = False
    text_colour: Colour | None = None

    def __post_init__(self) -> None:
        # In a config, `until` takes a question's name.
        if isinstance(self.until or self.listen, str):
            raise DesignError("`until` and `listen` take a Question, and not its name")

    def refreshes(self, refresh_hz: float) -> int | None:
        """Count the refreshes that the phase lasts, at most, on a display.

        Args:
            refresh_hz: The display's refresh rate, in Hz.

        Returns:
            The count, which is at least 1 unless the phase is skipped. It is None if only an
            answer ends the phase.
        """
        if self.seconds is None:
            return self.frames
        # 59.94 Hz counts as 60, so that measurement noise cannot add or drop a frame.
        rate_hz = round(refresh_hz) if same_rate(refresh_hz, round(refresh_hz)) else refresh_hz
        return max(round(self.seconds * rate_hz), 1) if self.seconds > 0 else 0


@dataclass(frozen=True)
class Coding:
    """What a trial's answers mean. It fills the table's columns `response` and `correct`.

    Attributes:
        response: What the tracks learn from, and what the models predict. For a choice it is a
            whole number from 0 to the config's `responses` − 1, so usually 0 or 1. For a continuous
            answer it is any finite number, unless the models predict choices. It may be None only
            in a task that has a `Schedule` in place of tracks.
        correct: Whether the answer was right, for feedback and for passing practice. It is None
            if the trial has no right answer.
    """

    response: float | None = None
    correct: bool | None = None


@dataclass(frozen=True)
class Feedback:
    """What follows a trial to tell the subject whether the answer was right.

    There is none after a trial that was not answered, or whose `Coding.correct` is None.

    Attributes:
        correct: The phases that follow a right answer. They ask no question.
        wrong: The phases that follow a wrong answer.
        delay_s: The time from the end of the trial to the first of those phases, in s.
    """

    correct: Sequence[Phase]
    wrong: Sequence[Phase]
    delay_s: float = 0.1


@dataclass(frozen=True)
class Trial:
    """All that is needed to show one trial and to record it.

    For example, half a second of a Gabor, and then a wait for one of two keys:

        question = Question({"f": "left", "j": "right"})
        Trial(
            phases=[Phase(0.5, [gabor]), Phase(until=question)],
            code=lambda answers: Coding(response=int(answers["answer"] == "right")),
        )

    Attributes:
        phases: They are played back to back. At least one must ask a question.
        code: A function that takes each question's answer, by the question's name, and says what
            the answers mean. `answers["response_time"]` is the main answer's time in s. The checks
            call it too, with every possible answer.
        columns: Numbers or texts for the trial's row in the table, by column. The values that
            psilab gave the task are added for you. Their names, those of the questions and those
            of psilab's other columns cannot be used for anything else.
        interval_s: How long the fixation dot shows before the trial, in s, from the end of the
            last trial or its feedback.
        feedback: If given, it replaces what the config's `feedback` would show.
        introduction: A screen of text before the trial, which waits for the go-on key or a click.
        positions: An array of any shape to keep in the record, such as the places of dots.
        records_deadline: Whether the row says when the time to answer was up. It is set for you if
            the study's models describe response times.
    """

    phases: Sequence[Phase]
    code: Callable[[Answers], Coding]
    columns: Mapping[str, Value] = field(default_factory=dict)
    interval_s: float = 0.25
    feedback: Feedback | None = None
    introduction: str = ""
    positions: Array = field(default_factory=lambda: np.zeros(0))
    records_deadline: bool = False

    @property
    def questions(self) -> list[Question]:
        """The trial's questions, in the order in which they open."""
        by_name = {}
        for phase in self.phases:
            for question in (phase.until, phase.listen):
                if question:
                    by_name[question.name] = question
        return list(by_name.values())

    @property
    def every_phase(self) -> list[Phase]:
        """The trial's phases, followed by those of its feedback on right and wrong answers."""
        if self.feedback is None:
            return list(self.phases)
        return [*self.phases, *self.feedback.correct, *self.feedback.wrong]

    @property
    def adaptors(self) -> list[Sequence[Stimulus]]:
        """The stimuli of each phase that has `first_seconds`."""
        return [phase.show for phase in self.phases if phase.first_seconds is not None]

    @property
    def adjusted(self) -> list[Adjusted]:
        """The stimuli that follow a setting."""
        return [each for phase in self.phases for each in phase.show if isinstance(each, Adjusted)]

    def with_long_adaptors(self) -> "Trial":
        """Give the trial as it is shown to a subject who is not adapted."""
        phases = [
            phase if phase.first_seconds is None else replace(phase, seconds=phase.first_seconds)
            for phase in self.phases
        ]
        return replace(self, phases=phases)

    def with_starts(self, seed: int) -> "Trial":
        """Give the trial with a random start for each scale that has none, fixed by a seed."""
        started = {}
        for number, question in enumerate(self.questions):
            if question.scale and question.scale.start is None:
                start = question.scale.draw(stream(seed, _STARTS, number))
                scale = replace(question.scale, start=start)
                started[question.name] = replace(question, scale=scale)
        if not started:
            return self
        phases = [
            replace(phase, until=started.get(phase.until.name, phase.until))
            if phase.until
            else phase
            for phase in self.phases
        ]
        return replace(self, phases=phases)

    def at_settings(self, settings: Mapping[str, float]) -> "Trial":
        """Give the trial with each `Adjusted` stimulus held at the setting of its question."""

        def held(stimulus: Stimulus) -> Stimulus:
            if isinstance(stimulus, Adjusted):
                return stimulus.make(settings[stimulus.question])
            return stimulus

        phases = [replace(phase, show=tuple(map(held, phase.show))) for phase in self.phases]
        return replace(self, phases=phases)

    def coding(self, answers: Answers) -> Coding:
        """Say what some answers mean. If they have no response time, a typical one is taken."""
        return self.code({RESPONSE_TIME: TYPICAL_RESPONSE_S, **answers})

    def needs_time(self, answers: Answers) -> bool:
        """Say whether `code` reads the response time, given these answers, which do not have it."""
        try:
            self.code(answers)
        except KeyError as missing:
            if missing.args == (RESPONSE_TIME,):
                return True
            raise
        return False

    def possible_codings(self) -> Iterator[Coding]:
        """Yield the coding of each of `possible_answers`, at a few times if the time matters."""
        for answers in self.possible_answers():
            times = _TIMES_TRIED_S if self.needs_time(answers) else [TYPICAL_RESPONSE_S]
            yield from (self.code({**answers, RESPONSE_TIME: time}) for time in times)

    def answer_window_s(self, refresh_hz: float) -> tuple[float, float]:
        """Work out when the main question can be answered, on the clock of `response_time`.

        Args:
            refresh_hz: The display's refresh rate, in Hz.

        Returns:
            The earliest and the latest time, in s. The latest is infinite if there is no limit.
            Either is negative if it comes before response times begin.
        """
        main = self.questions[0].name
        counts = [phase.refreshes(refresh_hz) for phase in self.phases]
        shown = [place for place, count in enumerate(counts) if count != 0]
        asking = [
            place
            for place in shown
            if (question := self.phases[place].until or self.phases[place].listen)
            and question.name == main
        ]
        zero = self.zero_phase(shown) or 0
        if self.has_target(self.questions[0]):
            asking = [place for place in asking if place >= zero]

        def start_s(place: int) -> float:
            if place < zero:  # a wait with no limit is taken to end at once
                return -sum(count or 0 for count in counts[place:zero]) / refresh_hz
            return sum(math.inf if n is None else n for n in counts[zero:place]) / refresh_hz

        return (start_s(asking[0]), start_s(asking[-1] + 1)) if asking else (0.0, 0.0)

    def zero_phase(self, shown: Iterable[int]) -> int | None:
        """Find the phase from which response times run.

        Args:
            shown: The indices of the phases that are not skipped.

        Returns:
            The index of the one with `time_from`, or else of the first that shows a stimulus,
            adaptors aside. None if there is neither, and times run from the trial's first flip.
        """
        phases = self.phases
        named = (place for place, phase in enumerate(phases) if phase.time_from)
        stimuli = (i for i in shown if phases[i].show and phases[i].first_seconds is None)
        return next(itertools.chain(named, stimuli), None)

    def has_target(self, question: Question) -> bool:
        """Say whether a choice must follow the stimuli of the phase that has `time_from`."""
        if question.scale:
            return False
        is_after_target = False
        for phase in self.phases:
            is_after_target |= phase.time_from and bool(phase.show)
            if (asked := phase.until or phase.listen) and asked.name == question.name:
                if is_after_target:
                    return True
                if phase.seconds is None and phase.frames is None:  # only the answer leads on
                    return False
        return False

    def possible_answers(self) -> Iterator[Answers]:
        """Yield every way of answering the trial's questions, with a few settings of a scale."""
        questions = self.questions
        names = [question.name for question in questions]
        for answers in itertools.product(*(question.answers for question in questions)):
            yield dict(zip(names, answers, strict=True))

    def typical_seconds(self, refresh_hz: float) -> float:
        """Estimate how long the trial takes, with the interval before it and any feedback.

        Args:
            refresh_hz: The display's refresh rate, in Hz.

        Returns:
            The time in s, if each choice takes TYPICAL_RESPONSE_S and each setting a few seconds.
        """
        seconds = self.interval_s + (TYPICAL_RESPONSE_S if self.introduction else 0)
        for phase in [*self.phases, *(self.feedback.correct if self.feedback else ())]:
            refreshes = phase.refreshes(refresh_hz)
            longest_s = np.inf if refreshes is None else refreshes / refresh_hz
            if phase.until and phase.until.scale:
                seconds += min(longest_s, _TYPICAL_SETTING_S[bool(phase.show)])
            else:
                seconds += min(longest_s, TYPICAL_RESPONSE_S) if phase.until else longest_s
        return seconds + (self.feedback.delay_s if self.feedback else 0)
