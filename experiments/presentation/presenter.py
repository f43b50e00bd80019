"""Plays trials: the one frame loop."""

import gc
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from engine.arrays import Array
from experiments.presentation.answers import Answered, TrialLog, event_cells
from experiments.presentation.appearance import Appearance
from experiments.presentation.frames import PreparedPhase, prepare
from experiments.presentation.markers import LEAD_IN, markers_of
from experiments.presentation.screens import NOTICE_S, SIMULATED_WAIT_S, Rig, Screens
from experiments.presentation.tones import Tones
from experiments.storage.headers import Value
from experiments.terminal import say
from experiments.trials.trial import Answers, Phase, Question, Trial
from stimuli.devices import Event
from stimuli.display.scene import Scene
from stimuli.library import Stimulus

_POLL_S = 0.002
_ADAPTED_S = 15  # after so long with no adaptor, the long one comes again
_SAMPLES_BEFORE_S = 2  # of a trial's first flip; earlier ones, as in a break, are not kept


class Presenter:
    """Plays every task's trials through one frame loop.

    Args:
        rig: What it shows them on.
        appearance: The study's look on that display.
        session_time: Seconds since the session's first sitting began.

    Attributes:
        screens: Shows all that comes between trials.
    """

    def __init__(self, rig: Rig, appearance: Appearance, session_time: float) -> None:
        self.appearance, self._rig, self._apparatus = appearance, rig, rig.apparatus
        self._display, self._refresh = rig.apparatus.display, rig.apparatus.refresh
        self._rate_hz = self._refresh.rate_hz
        self._canvas = appearance.canvas(self._rate_hz, self._display.window)
        self._origin = self._display.now() - session_time
        self._due = 0.0  # with no vertical sync, when the next flip should be
        # The adaptors last shown, and how many interruptions had come before them.
        self._adapted_to: tuple[list[Sequence[Stimulus]], int] = [], -1
        self._adapted_at = -math.inf
        self._last_answer: Answered | None = None
        self.screens = Screens(rig, appearance)

    def trial(
        self, number: int, trial: Trial, seed: int, simulated: Answers | None
    ) -> tuple[dict[str, Value], Array]:
        """Play a trial, and tell the subject if it ended with no answer.

        Its interval runs from when the screen last went back to fixation. Saving and choosing thus
        happen inside it, and its length gives nothing away.

        Args:
            number: Of its row in the record.
            trial: What to show and ask.
            seed: For its stimuli.
            simulated: A simulated observer's answers; None for a person.

        Returns:
            The trial's cells in the table, and the flip times of its stimuli.
        """
        screens, text = self.screens, self.appearance.config.text
        if trial.introduction:
            screens.message(self.appearance.page(trial.introduction))
        log = TrialLog(trial.questions, simulated, self._last_answer)
        while True:  # a pause while it waits to begin can undo the subject's adaptation
            log.adapted = self._is_adapted(trial)
            phases = trial.phases if log.adapted else trial.with_long_adaptors().phases
            prepared = self._prepared(
                phases, seed, trial.interval_s, LEAD_IN + self._refresh.queued
            )
            screens.await_readiness()
            if log.adapted == self._is_adapted(trial):
                break
        self._adapted_to = trial.adaptors, screens.interruptions
        self._apparatus.begin_trial(number)
        self._play(prepared, markers_of(phases), LEAD_IN + self._refresh.queued, log)
        self._last_answer = log.previous
        if log.abandoned == "interrupted":
            screens.confirm_stop()
            screens.hold(self.appearance.fixation, NOTICE_S)
        elif log.abandoned == "fixation":
            self._notice(text.look_at_dot, log)
        elif (question := log.awaited) and log.abandoned in (None, "early"):
            self._notice(text.too_early if question.name in log.early else text.too_late, log)
        screens.interruptions += bool(log.abandoned)
        cells, flip_times = log.columns(trial, self._origin, self._rate_hz, self._rig.strict)
        return cells | event_cells(
            self._events(log), self._origin, float(cells["onset"] or 0)
        ), flip_times

    def feedback(self, phases: Sequence[Phase], delay_s: float, seed: int) -> None:
        """Play phases, `delay_s` after the end of the last trial."""
        log, queued = TrialLog([]), self._refresh.queued
        markers = [phase.marker or 0 for phase in phases]
        self._play(self._prepared(phases, seed, delay_s, queued), markers, queued, log)
        if log.abandoned:
            self.screens.confirm_stop()

    def _is_adapted(self, trial: Trial) -> bool:
        same = self._adapted_to == (trial.adaptors, self.screens.interruptions)
        return same and self._display.now() < self._adapted_at + _ADAPTED_S

    def _notice(self, text: str, log: TrialLog) -> None:
        self.screens.interruptions += 1
        for scene in (self.appearance.page(text), self.appearance.fixation):
            self.screens.wait(self.screens.show(scene) + NOTICE_S, log.hear)

    def _events(self, log: TrialLog) -> list[Event]:
        notes = [Event(self._display.now(), note) for note in self._display.notes()]
        for note in notes:
            say(f"Note: {note.name}.")
        first, last = log.flips[0], log.flips[-1]
        lead_in_s = self._apparatus.latency_s + (LEAD_IN + self._refresh.queued) / self._rate_hz
        return notes + [
            event
            for event in self._apparatus.events()
            if (
                first - lead_in_s <= event.time <= last
                if event.spoils
                else not event.sample or event.time > first - _SAMPLES_BEFORE_S
            )
        ]

    def _prepared(
        self, phases: Sequence[Phase], seed: int, delay_s: float, lead_in: int
    ) -> list[PreparedPhase]:
        """Work the phases out, and wait until their lead-in is due."""
        screens, fixation = self.screens, self.appearance.fixation
        prepared, first = prepare(phases, self.appearance, self._canvas, self._rate_hz, seed)
        self._display.load(first)
        if screens.scene is not fixation:
            screens.show(fixation)
        lead_in = max(lead_in, Tones(self._apparatus, prepared).lead_in)
        # Half a refresh early, so that the first phase starts on the refresh nearest its time.
        screens.wait(screens.since + delay_s - (lead_in + 0.5) / self._rate_hz)
        return prepared

    def _play(
        self, prepared: Sequence[PreparedPhase], markers: Sequence[int], lead_in: int, log: TrialLog
    ) -> None:
        fixation, phases = self.appearance.fixation, [one.phase for one in prepared]
        tones = Tones(self._apparatus, prepared)
        tones.load()
        with no_garbage_collection():
            self._due = self._display.now() + 0.5 / self._rate_hz
            for left in range(max(lead_in, tones.lead_in), 0, -1):
                tones.expect(0, self._paced_flip(fixation) + left / self._rate_hz)
                self._fetch()  # stamps a click before the onset
            for place, one in enumerate(prepared):
                adapting = one.phase.first_seconds is not None
                log.guarded.append(not adapting and any(phase.show for phase in phases[place:]))
                self._phase(one, markers[place], tones, log)
                if log.abandoned or not self._goes_on(one.phase, phases[place + 1 :], log):
                    tones.cancel(range(len(log.starts), len(phases)))
                    break
            log.flips.append(self._paced_flip(fixation))
            for _ in range(self._refresh.queued):  # until that last flip is on the screen
                self._apparatus.flip(fixation)
        log.over = True
        self._poll(log)
        self._await_devices(log)
        log.settle(len(phases))

    def _await_devices(self, log: TrialLog) -> None:
        """A trial is judged only once its tones have started, and its last gaze has come in."""
        apparatus = self._apparatus
        step_s = apparatus.latency_s + 1.5 / self._rate_hz if self._refresh.queued else _POLL_S
        while not log.abandoned and apparatus.behind(log.guarded_until):
            self.screens.pending += apparatus.presses(self._display.now() + step_s)
            self._poll(log)
        if apparatus.failed:
            log.spoil("device")

    def _phase(self, prepared: PreparedPhase, marker: int, tones: Tones, log: TrialLog) -> None:
        """The frame loop."""
        phase = prepared.phase
        place = len(log.starts)
        question, until = phase.until or phase.listen, phase.until
        if prepared.refreshes == 0 or (until and until.name in log.answers):
            log.starts.append(None)
            tones.cancel([place])
            return
        if until and phase.show and until.name in log.early:  # it would be a guess at the onset
            log.abandoned = "early"
            return
        log.starts.append(len(log.flips))
        for refresh in range(prepared.refreshes) if prepared.refreshes else count():
            scene = prepared.next_scene()
            if refresh:
                log.flips.append(self._paced_flip(scene))
            else:
                log.flips.append(began := self._paced_flip(scene, marker))
                tones.begin(place, began)
                if question:
                    self._open(question, bool(until), log)
            if prepared.refreshes and not until:
                left = prepared.refreshes - refresh
                tones.expect(place + 1, log.flips[-1] + left / self._rate_hz)
            if until and not phase.show:
                self._await_answer(until, scene, prepared.refreshes, log)
                break
            self._poll(log)
            if until and log.flips[-1] >= began + SIMULATED_WAIT_S:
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
            self.screens.pending += [
                replace(press, time=before) if press.degrees else press
                for press in self._apparatus.presses(-math.inf)
            ]

    def _await_answer(
        self, question: Question, scene: Scene, refreshes: int | None, log: TrialLog
    ) -> None:
        """Nothing moves, so the screen is left as it is, and Escape spoils nothing."""
        log.idle.add(len(log.flips) - 1)
        deadline = log.flips[-1] + ((refreshes or math.inf) - 0.5) / self._rate_hz
        if log.simulated:
            self.screens.wait(min(deadline, log.flips[-1] + SIMULATED_WAIT_S))
            log.simulate(question, self._display.now())
        while question.name not in log.answers and not log.abandoned:
            if question.name in log.early and self.screens.scene is scene:
                self.screens.show(scene.plus(self.appearance.answer_again(question)))
            if (press := self.screens.next_press(deadline)) is None:
                break
            if press.key == "escape":
                log.paused = True
                deadline += self.screens.confirm_stop()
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
        log.closes[question.name] = (
            now if missed and later else now + self._apparatus.latency_s + left
        )
        return not missed

    def _poll(self, log: TrialLog) -> None:
        self._fetch()
        while self.screens.pending and not log.abandoned:
            press = self.screens.pending.popleft()
            if press.key != "escape":
                log.hear(press)
            elif log.over:
                self.screens.pending.appendleft(press)  # whatever waits next hears it
                return
            else:
                log.abandoned = "interrupted"

    def _paced_flip(self, scene: Scene, marker: int = 0) -> float:
        if not self._refresh.synchronised:
            self._display.sleep(self._due)
            self._due += 1 / self._rate_hz
        return self.screens.show(scene, marker)

    def _fetch(self) -> None:
        self.screens.pending += self._apparatus.presses(-math.inf)


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Put garbage collection off, since a full one takes longer than several refreshes."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
