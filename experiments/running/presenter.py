"""Shows things to the subject, and hears their answers. Escape is heard throughout."""

import gc
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count

from engine.arrays import Array
from experiments.running.answers import TrialLog
from experiments.running.appearance import Appearance
from experiments.running.frames import PreparedPhase, prepare
from experiments.storage.headers import Value
from experiments.trials.trial import Answers, Phase, Question, Trial
from stimuli.devices.speaker import Speaker
from stimuli.display.base import Display, Press
from stimuli.display.scene import Scene
from stimuli.display.timing import Refresh
from stimuli.library import Stimulus

_LEAD_IN = 3  # flips before a trial, which wake an idle GPU
_SIMULATED_WAIT_S = 0.4
_ADAPTED_S = 15  # after so long with no adaptor, the long one comes again
_NOTICE_S = 1.0  # for "too late", and again for fixation after it


class Escaped(Exception):
    """Escape was pressed, and confirmed."""


@dataclass(frozen=True)
class Rig:
    """What a sitting runs on.

    Attributes:
        speaker: None if no tone is to sound.
        draws: False if no one is watching, so that stimuli need not be worked out.
        strict: Whether a dropped frame makes a trial invalid.
        simulated: Whether screens of text pass by themselves.
    """

    display: Display
    refresh: Refresh
    speaker: Speaker | None = None
    draws: bool = True
    strict: bool = True
    simulated: bool = False


class Presenter:
    """Plays every task's trials through one frame loop.

    Args:
        rig: What it shows them on.
        appearance: The study's look on that display.
        session_time: Seconds since the session's first sitting began.
    """

    def __init__(self, rig: Rig, appearance: Appearance, session_time: float) -> None:
        self.appearance, self._rig, self._display = appearance, rig, rig.display
        self._rate_hz = rig.refresh.rate_hz
        self._canvas = appearance.canvas(self._rate_hz, rig.display.window) if rig.draws else None
        self._origin = rig.display.now() - session_time
        self._pending: deque[Press] = deque()
        self._due = 0.0  # with no vertical sync, when the next flip should be
        self._adaptors: list[Sequence[Stimulus]] = []  # those last shown, until any interruption
        self._adapted_at = -math.inf
        self._show(appearance.blank)

    def hold(self, scene: Scene, seconds: float) -> None:
        """Show a scene for a while."""
        self._wait(self._show(scene) + seconds)

    def hold_while(self, scene: Scene, condition: Callable[[], bool]) -> None:
        """Show a scene for as long as something holds, and then the fixation dot."""
        self._adaptors = []
        self._show(scene)
        while condition():
            self._wait(self._display.now() + 0.05)
        self._show(self.appearance.fixation)

    def message(self, scene: Scene, at_least_s: float = 0.0, keys: Sequence[str] = ()) -> None:
        """Show a scene until one of the keys is pressed; by default, the go-on key or a click."""
        opens, self._adaptors = self._show(scene) + at_least_s, []
        wanted = keys or (self.appearance.config.keys.go_on, "mouse")
        if self._rig.simulated:
            self._wait(self._display.now() + _SIMULATED_WAIT_S)
        else:
            self._wait(math.inf, lambda press: press.time >= opens and press.key in wanted)
        self._show(self.appearance.fixation)

    def trial(
        self, trial: Trial, seed: int, simulated: Answers | None
    ) -> tuple[dict[str, Value], Array]:
        """Play a trial, and tell the subject if it ended with no answer.

        Its interval runs from when the screen last went back to fixation. Saving and choosing thus
        happen inside it, and its length gives nothing away.

        Returns:
            The trial's cells in the table, and the flip times of its stimuli.
        """
        if trial.introduction:
            self.message(self.appearance.page(trial.introduction))
        log = TrialLog(trial.questions, simulated)
        log.adapted = (
            self._adaptors == trial.adaptors and self._display.now() < self._adapted_at + _ADAPTED_S
        )
        self._adaptors = trial.adaptors
        phases = trial.phases if log.adapted else trial.with_long_adaptors().phases
        self._play(phases, seed, trial.interval_s, _LEAD_IN, log)
        if log.abandoned == "interrupted":
            self._confirm_stop()
            self.hold(self.appearance.fixation, _NOTICE_S)
        elif question := log.awaited:
            text = self.appearance.config.text
            self._adaptors = []
            notice = text.too_early if question.name in log.early else text.too_late
            for scene in (self.appearance.page(notice), self.appearance.fixation):
                self._wait(self._show(scene) + _NOTICE_S, log.hear)
        return log.columns(trial, self._origin, self._rate_hz, self._rig.strict)

    def feedback(self, phases: Sequence[Phase], delay_s: float, seed: int) -> None:
        """Play phases, `delay_s` after the end of the last trial."""
        log = TrialLog([])
        self._play(phases, seed, delay_s, 0, log)
        if log.abandoned:
            self._confirm_stop()

    def _play(
        self, phases: Sequence[Phase], seed: int, delay_s: float, lead_in: int, log: TrialLog
    ) -> None:
        fixation, period = self.appearance.fixation, 1 / self._rate_hz
        prepared, first = prepare(phases, self.appearance, self._canvas, self._rate_hz, seed)
        self._display.load(first)
        if self._scene is not fixation:
            self._show(fixation)
        # Half a refresh early, so that the first phase starts on the refresh nearest its time.
        self._wait(self._since + delay_s - (lead_in + 0.5) * period)
        with _no_garbage_collection():
            self._due = self._display.now() + period / 2
            for _ in range(lead_in):
                self._paced_flip(fixation)
                self._pending += self._display.presses(-math.inf)  # stamps a click before the onset
            for place, one in enumerate(prepared):
                self._phase(one, log)
                if log.abandoned or not self._goes_on(one.phase, phases[place + 1 :], log):
                    break
            log.flips.append(self._paced_flip(fixation))
        log.over = True
        self._poll(log)
        log.settle(len(phases))

    def _phase(self, prepared: PreparedPhase, log: TrialLog) -> None:
        """The frame loop."""
        phase, speaker = prepared.phase, self._rig.speaker
        question, until = phase.until or phase.listen, phase.until
        if prepared.refreshes == 0 or (until and until.name in log.answers):
            log.starts.append(None)
            return
        if until and phase.show and until.name in log.early:  # it would be a guess at the onset
            log.abandoned = "early"
            return
        log.starts.append(len(log.flips))
        if speaker and prepared.sound is not None:
            speaker.load(prepared.sound)
        for refresh in range(prepared.refreshes) if prepared.refreshes else count():
            scene = prepared.next_scene()
            log.flips.append(self._paced_flip(scene))
            if refresh == 0:
                began = log.flips[-1]
                if speaker and prepared.sound is not None:
                    speaker.play()
                if question:
                    self._open(question, bool(until), log)
            if until and not phase.show:
                self._await_answer(until, scene, prepared.refreshes, log)
                break
            self._poll(log)
            if until and log.flips[-1] >= began + _SIMULATED_WAIT_S:
                log.simulate(until, self._display.now())
            if log.abandoned or (until and until.name in log.answers):
                break
        if phase.first_seconds is not None:
            self._adapted_at = log.flips[-1]
        if until and until.buttons:
            self._display.pointer(False)

    def _open(self, question: Question, awaited: bool, log: TrialLog) -> None:
        log.opens.setdefault(question.name, log.flips[-1])
        if awaited and question.buttons:
            self._display.pointer(True)
            # A click is stamped when it is fetched, and these came before the buttons showed.
            before = log.flips[-1] - 1e-6
            self._pending += [
                replace(press, time=before) if press.degrees else press
                for press in self._display.presses(-math.inf)
            ]

    def _await_answer(
        self, question: Question, scene: Scene, refreshes: int | None, log: TrialLog
    ) -> None:
        """Nothing moves, so the screen is left as it is, and Escape spoils nothing."""
        log.idle.add(len(log.flips) - 1)
        deadline = log.flips[-1] + ((refreshes or math.inf) - 0.5) / self._rate_hz
        if log.simulated:
            self._wait(min(deadline, log.flips[-1] + _SIMULATED_WAIT_S))
            log.simulate(question, self._display.now())
        while question.name not in log.answers:
            if question.name in log.early and self._scene is scene:
                self._show(scene.plus(self.appearance.answer_again(question)))
            if (press := self._next(deadline)) is None:
                break
            if press.key == "escape":
                log.paused = True
                deadline += self._confirm_stop()
            else:
                log.hear(press)
        self._due = self._display.now() + (question.name not in log.answers) / self._rate_hz / 2

    def _goes_on(self, phase: Phase, later: Sequence[Phase], log: TrialLog) -> bool:
        """Close a question whose last phase this was. With no answer, the trial may be over."""
        question = phase.until or phase.listen
        if not question or question in (other.until or other.listen for other in later):
            return True
        now = self._display.now()
        log.simulate(question, now)
        if question.name in log.answers:
            return True
        missed = question.no_answer is None
        # An answer during the last refresh counts, unless it would call back the phases after it.
        left = (0.5 if len(log.flips) - 1 in log.idle else 1) / self._rate_hz
        log.closes[question.name] = now if missed and later else now + left
        return not missed

    def _poll(self, log: TrialLog) -> None:
        self._pending += self._display.presses(-math.inf)
        while self._pending and not log.abandoned:
            press = self._pending.popleft()
            if press.key != "escape":
                log.hear(press)
            elif log.over:
                self._pending.appendleft(press)  # whatever waits next hears it
                return
            else:
                log.abandoned = "interrupted"

    def _paced_flip(self, scene: Scene) -> float:
        if not self._rig.refresh.synchronised:
            self._display.sleep(self._due)
            self._due += 1 / self._rate_hz
        return self._show(scene)

    def _show(self, scene: Scene) -> float:
        self._scene, self._since = scene, self._display.flip(scene)
        return self._since

    def _next(self, until: float) -> Press | None:
        if not self._pending:
            self._pending += self._display.presses(until)
        return self._pending.popleft() if self._pending else None

    def _wait(self, until: float, ends: Callable[[Press], bool | None] = lambda _: False) -> None:
        while press := self._next(until):
            if press.key == "escape":
                self._confirm_stop()
                until = max(until, self._display.now() + _NOTICE_S)  # to find the dot again
            elif ends(press):
                return

    def _confirm_stop(self) -> float:
        """Raise Escaped, or give the seconds that the question took."""
        appearance, self._adaptors = self.appearance, []
        shown = self._display.flip(appearance.page(appearance.config.text.stop_question))
        while press := self._next(math.inf):
            if press.time >= shown and press.key in (appearance.technician_key("y"), "escape"):
                raise Escaped
            if press.time >= shown and press.key in ("n", appearance.config.keys.go_on):
                break
        return self._display.flip(self._scene) - shown


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A full collection takes longer than several refreshes."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
