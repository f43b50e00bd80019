"""One trial, as data: its phases, the answers that it takes, and a coding of them."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine.arrays import Array
from experiments.storage.headers import Value
from stimuli.display.timing import same_rate
from stimuli.geometry import Box
from stimuli.library import Stimulus

Answers = Mapping[str, Value]  # by the question's name
TYPICAL_RESPONSE_S = 0.7


@dataclass(frozen=True)
class Button:
    """A place on the screen that the subject can click."""

    answer: Value
    label: str
    box: Box

    @classmethod
    def row(
        cls, labels: Mapping[Value, str], size_deg: tuple[float, float], gap_deg: float
    ) -> tuple["Button", ...]:
        """Lay buttons out from left to right, through the centre. `labels` is by answer."""
        places = (np.arange(len(labels)) - (len(labels) - 1) / 2) * (size_deg[0] + gap_deg)
        return tuple(
            cls(answer, label, Box.around(x, 0, *size_deg))
            for (answer, label), x in zip(labels.items(), places.tolist(), strict=True)
        )


@dataclass(frozen=True)
class Question:
    """What the subject can answer.

    Attributes:
        keys: The answer that each key stands for.
        buttons: Shown, with the pointer, in a phase that waits for this question.
        prompt: Shown with them.
        name: Of its column in the table.
        no_answer: What running out of time counts as. By default, the trial is replaced.
    """

    keys: Mapping[str, Value] = field(default_factory=dict)
    buttons: Sequence[Button] = ()
    prompt: str = ""
    name: str = "answer"
    no_answer: Value = None

    @property
    def answers(self) -> list[Value]:
        """Every answer that it can get."""
        pressed = [*self.keys.values(), *(button.answer for button in self.buttons)]
        return list(dict.fromkeys(pressed + [self.no_answer] * (self.no_answer is not None)))


@dataclass(frozen=True)
class Phase:
    """A stretch of a trial. The next phase begins on the refresh after its last.

    A stimulus that stands unchanged in phases that follow each other runs on through them.

    Attributes:
        seconds: How long it lasts, to the nearest refresh. With `until`, the longest.
        show: Stimuli, which add in luminance.
        until: It ends once this is answered, and is skipped if that has happened.
        listen: This may be answered already, without ending the phase.
        fixation: Whether the fixation dot shows.
        frames: Refreshes, in place of seconds.
        text: A message, set as the instructions are.
        tone_hz: A tone that starts with the phase, and lasts as long.
        marker: A number from 1 to 255, recorded with the phase's first flip.
        first_seconds: Makes it an adaptor, which lasts this long unless the subject is adapted.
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

    def refreshes(self, refresh_hz: float) -> int | None:
        """Count its refreshes; None if only an answer ends it."""
        if self.seconds is None:
            return self.frames
        # 59.94 Hz counts as 60, so that measurement noise cannot add or drop a frame.
        rate_hz = round(refresh_hz) if same_rate(refresh_hz, round(refresh_hz)) else refresh_hz
        return max(round(self.seconds * rate_hz), int(self.seconds > 0))


@dataclass(frozen=True)
class Coding:
    """What the answers mean.

    Attributes:
        response: What tracks learn from: a whole number below the config's `responses`.
        correct: None if no answer is right or wrong.
    """

    response: int | None = None
    correct: bool | None = None


@dataclass(frozen=True)
class Feedback:
    """Phases that follow a trial which has a correct answer, `delay_s` after its end."""

    correct: Sequence[Phase]
    wrong: Sequence[Phase]
    delay_s: float = 0.1


@dataclass(frozen=True)
class Trial:
    """All that is needed to show one trial and to record it.

    Attributes:
        phases: Played back to back.
        code: Says what the answers mean, given each question's by its name.
        columns: Its own cells in the table.
        interval_s: Of fixation before it, from the end of the last trial or its feedback.
        feedback: In place of what the config's `feedback` gives.
        introduction: A screen of text before it, which waits for the go-on key or a click.
        positions: An array to keep in the record, such as the places of dots.
    """

    phases: Sequence[Phase]
    code: Callable[[Answers], Coding]
    columns: Mapping[str, Value] = field(default_factory=dict)
    interval_s: float = 0.25
    feedback: Feedback | None = None
    introduction: str = ""
    positions: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def questions(self) -> list[Question]:
        """In the order in which they open."""
        opened = (question for p in self.phases for question in (p.until, p.listen) if question)
        return list({question.name: question for question in opened}.values())

    @property
    def every_phase(self) -> list[Phase]:
        """Its own, and those of either feedback."""
        extra = [*self.feedback.correct, *self.feedback.wrong] if self.feedback else []
        return [*self.phases, *extra]

    @property
    def adaptors(self) -> list[Sequence[Stimulus]]:
        """What its adapting phases show."""
        return [phase.show for phase in self.phases if phase.first_seconds is not None]

    def with_long_adaptors(self) -> "Trial":
        """Give the trial as it is shown to a subject who is not adapted."""
        phases = [
            p if p.first_seconds is None else replace(p, seconds=p.first_seconds)
            for p in self.phases
        ]
        return replace(self, phases=phases)

    def possible_answers(self) -> Iterator[Answers]:
        """Yield every way of answering all its questions."""
        names = [question.name for question in self.questions]
        for answers in itertools.product(*(question.answers for question in self.questions)):
            yield dict(zip(names, answers, strict=True))

    def typical_seconds(self, refresh_hz: float) -> float:
        """Estimate how long it takes, with the interval before it and any feedback."""
        seconds = self.interval_s + TYPICAL_RESPONSE_S * bool(self.introduction)
        for phase in [*self.phases, *(self.feedback.correct if self.feedback else ())]:
            refreshes = phase.refreshes(refresh_hz)
            longest = np.inf if refreshes is None else refreshes / refresh_hz
            seconds += min(longest, TYPICAL_RESPONSE_S) if phase.until else longest
        return seconds + (self.feedback.delay_s if self.feedback else 0)
