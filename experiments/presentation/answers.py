"""Follows one trial as it is played: what was shown when, and what was pressed."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from engine.arrays import Array
from experiments.config.schema.grids import int_if_whole
from experiments.presentation.controls import Control
from experiments.storage.columns import RESPONSE_DEADLINE
from experiments.storage.headers import Value
from experiments.trials.trial import RESPONSE_TIME, Answers, Coding, Question, Trial
from stimuli.devices import Event
from stimuli.display.base import Fault, Press, Release
from stimuli.display.timing import dropped_frames

# A press that follows an answer this closely is part of it, and answers no further question.
DOUBLE_PRESS_S = 0.3  # the same key or mouse button: a double press, or a bouncing switch
TWO_KEYS_S = 0.1  # another of the question's keys: sooner than anyone can react
SLOW_DOUBLE_PRESS_S = 0.5  # for so long, a scale that has not been moved cannot be confirmed


def answer_to(question: Question, press: Press) -> Value:
    """Give the answer that a press stands for, if any."""
    if press.degrees is None:
        return question.keys.get(press.key)
    return next((b.answer for b in question.buttons if b.box.contains(*press.degrees)), None)


def _is_attempt(question: Question, press: Press) -> bool:
    """Say whether a press is of the kind that answers a question."""
    if question.scale:
        return press.degrees is not None or press.key in question.scale.keys.confirm
    return bool(question.buttons) if press.degrees else press.key in question.keys


@dataclass(frozen=True)
class Answered:
    """A question, with the press that answered it."""

    question: Question
    press: Press

    def is_repeated_by(self, press: Press) -> bool:
        """Say whether a later press is part of this answer, and so is not meant as another."""
        gap = press.time - self.press.time
        if press.key == self.press.key:
            return gap < DOUBLE_PRESS_S
        return gap < TWO_KEYS_S and answer_to(self.question, press) is not None


@dataclass
class TrialLog:
    """What has happened so far in one trial. Times are in s, on the display's clock.

    A press may be fetched well after it happened, so each is judged by its own time.

    Attributes:
        trial: The trial. Feedback is played as one with no question.
        simulated: A simulated observer's answers; None for a person.
        previous: The last answer that was given, in this trial or the one before.
        flips: The time of every flip of the trial, and of the one that ended it.
        starts: The index in `flips` of each phase's first flip; None if it was not shown.
        reached: The index in `flips` at which each phase began, or would have if it was skipped.
        idle: The indices of flips that stayed until an answer, and so are not one refresh long.
        untimed: The indices of flips in which only the subject's setting could change, so that
            one which stayed too long spoils nothing.
        controls: The setting of each question that has a scale, in a window.
        gripped: The scale on which the mouse button is down, with the press that put it down.
        opens: When each question began to take answers, by its name.
        closes: When each question stopped taking them.
        answers: The answer to each question that has one.
        presses: The press that gave each answer.
        early: The time of the first press for each question that came before it opened.
        late: The time of the first press that came after its question had closed.
        abandoned: Why the trial was cut short, if it was, as its `invalid_reason`.
        pauses: The time of each Escape that came while an answer was awaited.
        over: Whether the trial's last flip has been made.
        adapted: Whether its adaptors need only top up.
        needs_fixation: For each phase so far, whether a fixation break in it spoils the trial.
    """

    trial: Trial
    simulated: Answers | None = None
    previous: Answered | None = None
    flips: list[float] = field(default_factory=list)
    starts: list[int | None] = field(default_factory=list)
    reached: list[int] = field(default_factory=list)
    idle: set[int] = field(default_factory=set)
    untimed: set[int] = field(default_factory=set)
    controls: dict[str, Control] = field(default_factory=dict)
    gripped: tuple[Question, Press] | None = None
    opens: dict[str, float] = field(default_factory=dict)
    closes: dict[str, float] = field(default_factory=dict)
    answers: dict[str, Value] = field(default_factory=dict)
    presses: dict[str, Press] = field(default_factory=dict)
    early: dict[str, float] = field(default_factory=dict)
    late: float | None = None
    abandoned: str | None = None
    pauses: list[float] = field(default_factory=list)
    over: bool = False
    adapted: bool = False
    needs_fixation: list[bool] = field(default_factory=list)

    @cached_property
    def questions(self) -> list[Question]:
        """The trial's questions, in order."""
        return self.trial.questions

    @property
    def awaited(self) -> Question | None:
        """The first question that has no answer yet."""
        return next((q for q in self.questions if q.name not in self.answers), None)

    @property
    def fixation_needed_until(self) -> float:
        """The end of the last phase in which a fixation break counts, once the trial is over."""
        return max((end for end, needed in self._phase_ends() if needed), default=-math.inf)

    def was_too_early(self, question: Question) -> bool:
        """Say whether a press came too early to answer a question. None could answer a scale."""
        return question.name in self.early and not question.scale

    def anticipates(self, question: Question, time: float) -> bool:
        """Say whether a choice at this time would come before the target that it is to follow."""
        if not self.trial.has_target(question):
            return False
        zero = self._zero()
        return zero is None or time < zero

    def spoil(self, reason: str) -> None:
        """Make the trial invalid, unless it is feedback or a simulated observer's."""
        if self.questions and not self.simulated:
            self.abandoned = self.abandoned or reason

    def hear(self, press: Press) -> None:
        """Take a press as an answer, or note that it came too early or too late, or a fault."""
        if isinstance(press, Fault):
            self._hear_fault(press)
            return
        if self.simulated or not self.flips or press.time < self.flips[0]:
            return
        if self.abandoned == "early":  # the target was never shown, so nothing can answer it
            return
        if isinstance(press, Release):
            self._hear_release(press)
            return
        waiting = [question for question in self.questions if question.name not in self.answers]
        for question in waiting:
            opens = self.opens.get(question.name, math.inf)
            closes = self.closes.get(question.name, math.inf)
            if not opens <= press.time <= closes:
                continue
            if question.scale:
                if press.degrees is None and press.key not in question.every_key:
                    continue
                self._hear_on_scale(question, press)
                return
            if (answer := answer_to(question, press)) is not None:
                if self._is_repeat(press) or self.anticipates(question, press.time):
                    self.early.setdefault(question.name, press.time)
                else:
                    self._answer(question, answer, press)
                return
        if not waiting:
            return
        question = waiting[0]
        is_attempt = _is_attempt(question, press)
        if is_attempt and press.time < self.opens.get(question.name, math.inf):
            self.early.setdefault(question.name, press.time)
        elif is_attempt and press.time > self.closes.get(question.name, math.inf):
            self.late = self.late or press.time

    def simulated_time(self, question: Question, refresh_hz: float) -> float | None:
        """Say when the simulated observer means to answer an open question, if it has said so."""
        if not self.simulated or question.name != self.questions[0].name:
            return None
        if (response_s := self.simulated.get(RESPONSE_TIME)) is None:
            return None
        opens = self.opens[question.name]
        zero = self._zero()
        if zero is None:  # it is still to come
            if self.trial.has_target(question):
                return math.inf
            zero = opens - self.trial.answer_window_s(refresh_hz)[0]
        return max(opens, zero + float(response_s))

    def simulate(self, question: Question, time: float) -> None:
        """Give the simulated observer's answer at a time, unless that is to let time run out."""
        if not self.simulated or question.name in self.answers:
            return
        if self.anticipates(question, time):
            if RESPONSE_TIME in self.simulated:  # or else the observer waits for the target
                self.early.setdefault(question.name, time)
            return
        answer = self.simulated[question.name]
        if question.scale:
            self.answers[question.name] = question.scale.nearest(float(answer or 0))
            self.presses[question.name] = Press(time, "mouse")
            return
        keys = [key for key, meaning in question.keys.items() if meaning == answer]
        keys += ["mouse" for button in question.buttons if button.answer == answer]
        if keys:
            self.answers[question.name] = answer
            self.presses[question.name] = Press(time, keys[0])

    def settle(self, phases: int) -> None:
        """Fill in the phases that were not reached, and the answers that silence stands for."""
        self.starts += [None] * (phases - len(self.starts))
        for question in self.questions:
            if question.name in self.closes and question.no_answer is not None:
                self.answers.setdefault(question.name, question.no_answer)

    def columns(
        self, origin: float, refresh_hz: float, strict: bool
    ) -> tuple[dict[str, Value], Array]:
        """Give the trial's cells in the table, once it is over and has been settled.

        Args:
            origin: When the session began, in s on the display's clock.
            refresh_hz: The display's refresh rate.
            strict: Whether a dropped frame makes the trial invalid.

        Returns:
            The cells by column, and the times of the stimuli's flips in s from `origin`, of shape
            (flips,).
        """
        trial = self.trial
        first, last = self._stimulus_span()
        onset = self.flips[first]
        shown = np.array(self.flips[first : last + 1] if last > first else [])
        dropped = dropped_frames(shown, refresh_hz)
        for index in self.idle | self.untimed:
            if first <= index < last:  # this flip was meant to stay, or might
                dropped -= dropped_frames(shown[index - first : index - first + 2], refresh_hz)
        reason = self._why_unanswered() or ("dropped" if dropped and strict else None)

        zero = self._zero()

        def since_zero(time: float | None) -> float | None:
            if time is None or zero is None:
                return None
            if any(min(zero, time) < pause < max(zero, time) for pause in self.pauses):
                return None
            return round(time - zero, 6)

        main = self.questions[0].name if self.questions else ""
        answered = self.presses[main].time if main in self.presses else self.closes.get(main)
        coding = self._coding(since_zero(answered))
        if coding is None:
            coding = Coding()
            reason = reason or "interrupted"
        cells: dict[str, Value] = {
            "response": None if coding.response is None else int_if_whole(float(coding.response)),
            "correct": None if coding.correct is None else int(coding.correct),
            "onset": round(onset - origin, 6),
            "duration": round(self.flips[last] - onset, 6),
            "early_press": since_zero(min(self.early.values(), default=None)),
            "late_press": since_zero(self.late),
            "phase_onsets": ",".join(
                "n/a" if start is None else f"{self.flips[start] - onset:.4f}"
                for start in self.starts
            ),
            "dropped_frames": dropped,
            "valid": int(reason is None),
            "invalid_reason": reason,
        }
        if trial.records_deadline and self.questions:
            latest = trial.answer_window_s(refresh_hz)[1]
            cells[RESPONSE_DEADLINE] = round(latest, 6) if latest < math.inf else None
        if trial.adaptors:
            cells["long_adaptor"] = int(not self.adapted)
        if any(phase.marker for phase in trial.phases):
            cells["phase_markers"] = ",".join(str(phase.marker or 0) for phase in trial.phases)
        for place, question in enumerate(self.questions):
            press = self.presses.get(question.name)
            answered_s = since_zero(press.time) if press else None
            cells[question.name] = self.answers.get(question.name)
            if question.scale:
                cells[f"{question.name}_start"] = question.scale.start
            if place == 0:
                cells["key"] = press.key if press else None
                cells["response_time"] = answered_s
            else:
                cells[f"{question.name}_time"] = answered_s
        return cells, shown - origin

    def _answer(self, question: Question, answer: Value, press: Press) -> None:
        self.answers[question.name] = answer
        self.presses[question.name] = press
        self.previous = Answered(question, press)

    def _is_repeat(self, press: Press) -> bool:
        return self.previous is not None and self.previous.is_repeated_by(press)

    def _hear_on_scale(self, question: Question, press: Press) -> None:
        control = self.controls[question.name]
        if press.degrees is not None:  # it may begin a drag, so only its release can answer
            control.grip(press.degrees)
            self.gripped = question, press
        elif (_is_attempt(question, press) or not self._is_repeat(press)) and control.hear(press):
            self._confirm(question, press, press.time)

    def _hear_release(self, release: Release) -> None:
        if not self.gripped or release.degrees is None:
            return
        question, press = self.gripped
        self.gripped = None
        if question.name in self.answers or any(pause > press.time for pause in self.pauses):
            return
        if release.time > self.closes.get(question.name, math.inf):
            self.late = self.late or release.time
        elif self.controls[question.name].let_go(release.degrees):
            self._confirm(question, press, release.time)

    def _confirm(self, question: Question, press: Press, time: float) -> None:
        """Take the setting as the answer at a time, unless the press is half of a double one."""
        control = self.controls[question.name]
        is_soon = press.time < self.opens[question.name] + SLOW_DOUBLE_PRESS_S
        if self._is_repeat(press) or (is_soon and not control.touched):
            self.early.setdefault(question.name, press.time)
        else:
            self._answer(question, control.value, replace(press, time=time))

    def _coding(self, response_s: float | None) -> Coding | None:
        """None if it rests on a response time that a pause has spoilt."""
        trial = self.trial
        if self.awaited:
            return Coding()
        if response_s is None:
            return None if trial.needs_time(self.answers) else trial.code(self.answers)
        return trial.code({**self.answers, RESPONSE_TIME: response_s})

    def _zero(self) -> float | None:
        """When response times began; None if the trial has not come so far."""
        trial = self.trial
        skipped = {place for place, start in enumerate(self.starts) if start is None}
        place = trial.zero_phase(i for i in range(len(trial.phases)) if i not in skipped)
        if place is None:
            return self.flips[0] if self.flips else None
        if place < len(self.reached) and self.reached[place] < len(self.flips):
            return self.flips[self.reached[place]]
        return None

    def _hear_fault(self, fault: Fault) -> None:
        if fault.reason == "fixation":
            if self._needs_fixation_at(fault.time):
                self.spoil(fault.reason)
        elif not self.over:
            self.spoil(fault.reason)

    def _phase_ends(self) -> list[tuple[float, bool]]:
        """When each phase that was shown ended, and whether it needed fixation."""
        pairs = zip(self.starts, self.needs_fixation, strict=False)
        shown = [(start, needed) for start, needed in pairs if start is not None]
        ends = [self.flips[start] for start, _ in shown[1:]]
        ends.append(self.flips[-1] if self.over else math.inf)
        return [(end, needed) for end, (_, needed) in zip(ends, shown, strict=False)]

    def _needs_fixation_at(self, time: float) -> bool:
        return next((needed for end, needed in self._phase_ends() if time < end), False)

    def _stimulus_span(self) -> tuple[int, int]:
        """The flips that began the first stimulus and ended the last, adaptors aside."""
        pairs = zip(self.trial.phases, self.starts, strict=False)
        played = [(phase, start) for phase, start in pairs if start is not None]
        ends = [start for _, start in played[1:]] + [len(self.flips) - 1]
        spans = [
            (start, end)
            for (phase, start), end in zip(played, ends, strict=False)
            if phase.show and phase.first_seconds is None
        ]
        return (spans[0][0], spans[-1][1]) if spans else (0, 0)

    def _why_unanswered(self) -> str | None:
        if self.abandoned or (question := self.awaited) is None:
            return self.abandoned
        if self.late:
            return "late"
        return "early" if self.was_too_early(question) else "missed"


def event_cells(events: Sequence[Event], origin: float, onset: float) -> dict[str, Value]:
    """Give the cells `device_events` and `event_log`, or none if there was no event.

    Args:
        events: What the devices reported during a trial. Samples, as of gaze, go only in the log.
        origin: When the session began, in s on the display's clock.
        onset: The trial's onset, in s from `origin`.
    """
    if not events:
        return {}
    notable: list[Event] = []
    for event in events:
        # Of a run of events that spoil the trial, such as a long fixation break, one is enough.
        if not event.sample and not (event.spoils and notable and notable[-1].spoils):
            notable.append(event)
    phrases = []
    for event in notable:
        value = "" if event.value is None else f" {event.value}"
        phrases.append(f"{event.time - origin - onset:.4f} {event.name}{value}")
    one_line = " ".join("; ".join(phrases).split())
    logged = sorted([*notable, *(e for e in events if e.sample)], key=lambda event: event.time)
    log = [[round(event.time - origin, 6), event.name, event.value] for event in logged]
    return {"device_events": one_line, "event_log": json.dumps(log, default=str)}
