"""Shows things to the subject and waits for answers. Escape is heard throughout."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Array
from experiments.running.look import Look
from experiments.storage.record import Fields
from stimuli.display import Display, Press
from stimuli.lettering import Button
from stimuli.scene import Scene
from stimuli.timing import Refresh, dropped_frames, play

_SIMULATED_WAIT_S = 0.4


class Escaped(Exception):
    """Escape was pressed, and confirmed."""


@dataclass(frozen=True)
class Question:
    keys: Mapping[str, str]  # key -> answer
    simulated: str | None  # what a simulated observer answers; None for a person
    buttons: tuple[Button, ...] = ()
    prompt: str = ""
    window_s: float | None = None  # from the end of the stimulus
    open_during_stimulus: bool = False

    def answer_to(self, press: Press) -> str | None:
        if press.degrees is None:
            return self.keys.get(press.key)
        return next((b.answer for b in self.buttons if b.contains(press.degrees)), None)


@dataclass(frozen=True)
class Reply:
    answer: str | None
    fields: Fields  # the columns that every task has
    flip_times: Array


class Stage:
    def __init__(
        self,
        display: Display,
        look: Look,
        refresh: Refresh,
        session_time: float,
        simulated: bool,
        strict: bool,
    ) -> None:
        """`strict` makes a trial with a dropped frame not valid."""
        self.look, self.refresh_hz = look, refresh.rate_hz
        self._display, self._refresh = display, refresh
        self._simulated, self._strict = simulated, strict
        self._origin = display.now() - session_time
        self._interrupted = False
        self._pending: deque[Press] = deque()
        self._scene, self._since = look.blank, display.flip(look.blank)

    def hold(self, scene: Scene, seconds: float) -> None:
        self._listen(self._show(scene) + seconds)

    def message(self, scene: Scene, at_least_s: float = 0.0, keys: Sequence[str] = ()) -> None:
        """Waits for one of the keys; by default, for the go-on key or a click."""
        opens = self._show(scene) + at_least_s
        wanted = keys or (self.look.config.keys.go_on, "mouse")
        if self._simulated:
            self._listen(self._display.now() + _SIMULATED_WAIT_S)
        else:
            self._listen(math.inf, lambda press: press.time >= opens and press.key in wanted)
        self._show(self.look.fixation)

    def trial(self, frames: Sequence[Scene], question: Question, interval_s: float) -> Reply:
        """The interval runs from when the screen last went back to fixation.

        Selection and disk writes thus happen inside it, and its length gives nothing away.
        """
        if self._scene is not self.look.fixation:
            self._show(self.look.fixation)
        self._listen(self._since + interval_s)
        return self._asked(question, play(self._display, frames, self.look.fixation, self._refresh))

    def ask(self, question: Question) -> Reply:
        """A question with no stimulus before it."""
        return self._asked(question, np.zeros(0))

    def _asked(self, question: Question, flips: Array) -> Reply:
        if question.buttons:
            self._show(self.look.question(question.buttons, question.prompt))
            self._display.pointer(True)
            # A click is stamped when it is fetched, so the old ones are fetched now and dropped.
            old = self._display.presses(-math.inf)
            self._pending.extend(press for press in old if press.degrees is None)
        onset, offset = flips[[0, -1]] if len(flips) else (self._since, self._since)
        self._interrupted = False
        opens = onset if question.open_during_stimulus else offset
        closes = offset + (question.window_s or math.inf)
        if question.simulated is None:
            press = self._listen(
                closes, lambda p: opens <= p.time <= closes and question.answer_to(p) is not None
            )
        else:
            self._listen(min(closes, offset + _SIMULATED_WAIT_S))
            key = next(key for key, answer in question.keys.items() if answer == question.simulated)
            press = Press(self._display.now(), key)
        if question.buttons:
            self._display.pointer(False)
            self._show(self.look.fixation)
        self._since = self._display.now()
        dropped, timed = dropped_frames(flips, self.refresh_hz), not self._interrupted
        fields = {
            "onset": round(float(onset - self._origin), 6),
            "duration": round(float(offset - onset), 6),
            "key": press and press.key,
            "response_time": round(float(press.time - onset), 6) if timed and press else None,
            "dropped_frames": dropped,
            "valid": int(press is not None and not (dropped and self._strict)),
        }
        return Reply(question.answer_to(press) if press else None, fields, flips - self._origin)

    def _show(self, scene: Scene) -> float:
        self._scene, self._since = scene, self._display.flip(scene)
        return self._since

    def _next(self, until: float) -> Press | None:
        if not self._pending:
            self._pending.extend(self._display.presses(until))
        return self._pending.popleft() if self._pending else None

    def _listen(self, until: float, wanted: Callable[[Press], bool] | None = None) -> Press | None:
        while press := self._next(until):
            if press.key == "escape":
                self._confirm_stop()
                if wanted is None:  # time to look at the fixation dot again
                    until = max(until, self._display.now() + 1)
            elif wanted and wanted(press):
                return press
        return None

    def _confirm_stop(self) -> None:
        config, self._interrupted = self.look.config, True
        shown = self._display.flip(self.look.page(config.text.stop_question))
        while press := self._next(math.inf):
            if press.time >= shown and press.key in (config.keys.unused("y"), "escape"):
                raise Escaped
            if press.time >= shown and press.key in ("n", config.keys.go_on):
                break
        self._display.flip(self._scene)
