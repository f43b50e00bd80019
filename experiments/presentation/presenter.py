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
from experiments.presentation.controls import Control
from experiments.presentation.frames import PreparedPhase, prepare
from experiments.presentation.markers import LEAD_IN, markers_of
from experiments.presentation.screens import NOTICE_S, SIMULATED_WAIT_S, Rig, Screens
from experiments.presentation.tones import Tones
from experiments.storage.headers import Value
from experiments.terminal import say
from experiments.trials.trial import Answers, Coding, Phase, Question, Trial
from stimuli.devices import Event
from stimuli.display.scene import Scene
from stimuli.library import Stimulus

_POLL_S = 0.002
_GLIDE = 0.7  # of the time to a simulated answer, in which its scale is moved
_ADAPTED_S = 15  # after so long with no adaptor, the long one comes again
_SAMPLES_BEFORE_S = 2  # of a trial's first flip; earlier ones, as in a break, are not kept


class Presenter:
    """Plays every task's trials through one frame loop.

    Args:
        rig: The display and devices that show them.
        appearance: The study's look on that display.
        session_time: Seconds since the session's first sitting began.

    Attributes:
        screens: Shows all that comes between trials.
        rate_hz: The display's refresh rate.
    """

    def __init__(self, rig: Rig, appearance: Appearance, session_time: float) -> None:
        self.appearance = appearance
        self._strict = rig.strict
        self._apparatus = rig.apparatus
        self._display = rig.apparatus.display
        self._refresh = rig.apparatus.refresh
        self.rate_hz = self._refresh.rate_hz
        self._lead_in = LEAD_IN + self._refresh.queued  # flips before a trial's first phase
        self._canvas = appearance.canvas(self.rate_hz, self._display.window)
        self._origin = self._display.now() - session_time
        self._next_flip_due = 0.0  # it is used only with no vertical sync
        # The adaptors last shown, and how many interruptions had come before them.
        self._adapted_to: tuple[list[Sequence[Stimulus]], int] = [], -1
        self._adapted_at = -math.inf
        self._last_answer: Answered | None = None
        self._pointing: Control | None = None  # the scale that has the pointer
        self.screens = Screens(rig, appearance)

    def trial(
        self, number: int, trial: Trial, seed: int, simulated: Answers | None
    ) -> tuple[dict[str, Value], Array]:
        """Play a trial, and tell the subject if it ended with no answer.

        Its interval runs from when the screen last went back to fixation. Saving and choosing thus
        happen inside it, and its length gives nothing away.

        Args:
            number: Its row in the record, counted from 1.
            trial: What to show and ask.
            seed: Fixes every frame of its stimuli.
            simulated: A simulated observer's answers; None for a person.

        Returns:
            The trial's cells in the table, and the times of its stimuli's flips, in s from the
            start of the session.
        """
        screens = self.screens
        text = self.appearance.config.text
        if trial.introduction:
            screens.message(self.appearance.page(trial.introduction))
        log = TrialLog(trial, simulated, self._last_answer)
        while True:  # a pause while it waits to begin can undo the subject's adaptation
            log.adapted = self._is_adapted(trial)
            phases = trial.phases if log.adapted else trial.with_long_adaptors().phases
            prepared = self._prepare_and_wait(phases, seed, trial.interval_s, self._lead_in)
            screens.await_readiness()
            if log.adapted == self._is_adapted(trial):
                break
        self._adapted_to = trial.adaptors, screens.interruptions
        for each in prepared:
            if each.phase.until and each.control:
                log.controls[each.phase.until.name] = each.control
        self._apparatus.begin_trial(number)
        self._play(prepared, markers_of(phases), self._lead_in, log)
        self._last_answer = log.previous
        if log.abandoned == "interrupted":
            screens.confirm_stop()
            screens.hold(self.appearance.fixation, NOTICE_S)
        elif log.abandoned == "fixation":
            self._notice(text.look_at_dot, log)
        elif (question := log.awaited) and log.abandoned in (None, "early"):
            self._notice(text.too_early if log.was_too_early(question) else text.too_late, log)
        if log.abandoned:
            screens.interruptions += 1
        cells, flip_times = log.columns(self._origin, self.rate_hz, self._strict)
        cells |= event_cells(self._events(log), self._origin, float(cells["onset"] or 0))
        return cells, flip_times

    def feedback(self, phases: Sequence[Phase], delay_s: float, seed: int) -> None:
        """Play the phases of feedback, starting `delay_s` after the end of the last trial."""
        log = TrialLog(Trial([], lambda _: Coding()))
        queued = self._refresh.queued
        markers = [phase.marker or 0 for phase in phases]
        self._play(self._prepare_and_wait(phases, seed, delay_s, queued), markers, queued, log)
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
        lead_in_s = self._apparatus.latency_s + self._lead_in / self.rate_hz

        def belongs_to_trial(event: Event) -> bool:
            if event.spoils:
                return log.flips[0] - lead_in_s <= event.time <= log.flips[-1]
            return not event.sample or event.time > log.flips[0] - _SAMPLES_BEFORE_S

        return [*notes, *filter(belongs_to_trial, self._apparatus.events())]

    def _prepare_and_wait(
        self, phases: Sequence[Phase], seed: int, delay_s: float, lead_in: int
    ) -> list[PreparedPhase]:
        """Work the phases out, and wait until their lead-in is due."""
        prepared, to_load = prepare(phases, self.appearance, self._canvas, self.rate_hz, seed)
        self._display.load(to_load)
        if self.screens.scene is not self.appearance.fixation:
            self.screens.show(self.appearance.fixation)
        lead_in = max(lead_in, Tones(self._apparatus, prepared).lead_in)
        # Half a refresh early, so that the first phase starts on the refresh nearest its time.
        self.screens.wait(self.screens.since + delay_s - (lead_in + 0.5) / self.rate_hz)
        return prepared

    def _play(
        self, prepared: Sequence[PreparedPhase], markers: Sequence[int], lead_in: int, log: TrialLog
    ) -> None:
        """Flip `lead_in` frames of fixation, then the phases, and then fixation again."""
        fixation = self.appearance.fixation
        phases = [each.phase for each in prepared]
        tones = Tones(self._apparatus, prepared)
        tones.load()
        with no_garbage_collection():
            self._next_flip_due = self._display.now() + 0.5 / self.rate_hz
            for left in range(max(lead_in, tones.lead_in), 0, -1):
                tones.expect(0, self._paced_flip(fixation) + left / self.rate_hz)
                self._fetch_presses()  # stamps a click before the onset
            for place, phase in enumerate(phases):
                stimuli_remain = any(each.show for each in phases[place:])
                log.needs_fixation.append(stimuli_remain and phase.first_seconds is None)
                self._play_phase(prepared[place], markers[place], tones, log)
                if log.abandoned or not self._close_question(phase, phases[place + 1 :], log):
                    tones.cancel(range(len(log.starts), len(phases)))
                    break
            log.flips.append(self._paced_flip(fixation))
            self._give_pointer(None)
            for _ in range(self._refresh.queued):  # until that last flip is on the screen
                self._apparatus.flip(fixation)
        log.over = True
        self._poll(log)
        self._await_devices(log)
        log.settle(len(phases))

    def _await_devices(self, log: TrialLog) -> None:
        """A trial is judged only once its tones have started, and its last gaze has come in."""
        apparatus = self._apparatus
        step_s = apparatus.latency_s + 1.5 / self.rate_hz if self._refresh.queued else _POLL_S
        while not log.abandoned and apparatus.behind(log.fixation_needed_until):
            self.screens.pending += apparatus.presses(self._display.now() + step_s)
            self._poll(log)
        if apparatus.failed:
            log.spoil("device")

    def _play_phase(
        self, prepared: PreparedPhase, marker: int, tones: Tones, log: TrialLog
    ) -> None:
        """The frame loop."""
        phase = prepared.phase
        place = len(log.starts)
        until = phase.until
        log.reached.append(len(log.flips))
        if prepared.refreshes == 0 or (until and until.name in log.answers):
            log.starts.append(None)
            tones.cancel([place])
            return
        if until and phase.show and log.was_too_early(until):  # it would be a guess at the onset
            log.abandoned = "early"
            return
        log.starts.append(len(log.flips))
        question = until or phase.listen
        due = None
        for refresh in range(prepared.refreshes) if prepared.refreshes else count():
            scene = prepared.next_scene()
            if refresh > 0:
                log.flips.append(self._paced_flip(scene))
            else:
                # Before the flip, so that nothing is undone of what the subject does on seeing it.
                self._give_pointer(None if log.simulated else prepared.control)
                began = self._paced_flip(scene, marker)
                log.flips.append(began)
                tones.begin(place, began)
                if self._pointing and self._pointing.shows_pointer:
                    self._display.show_pointer()
                if question:
                    self._open_question(question, bool(until), log)
                    due = log.simulated_time(question, self.rate_hz)
            if prepared.refreshes and not until:
                left = prepared.refreshes - refresh
                tones.expect(place + 1, log.flips[-1] + left / self.rate_hz)
            if until and not phase.show and not prepared.control:
                self._await_answer(until, scene, prepared.refreshes, log)
                break
            if prepared.is_still:
                log.untimed.add(len(log.flips) - 1)
            self._poll(log, may_pause=bool(prepared.control) and not phase.show)
            if question and log.simulated:
                self._simulate(question, prepared, began, due, log)
            if log.abandoned or (until and until.name in log.answers):
                break
            if self._pointing:
                self._pointing.follow(self._display)
        if phase.first_seconds is not None:
            self._adapted_at = log.flips[-1]
        if until and until.buttons:
            self._display.pointer(False)

    def _simulate(
        self,
        question: Question,
        prepared: PreparedPhase,
        began: float,
        due: float | None,
        log: TrialLog,
    ) -> None:
        """Have the simulated observer move any scale, and answer if that falls in this refresh."""
        assert log.simulated
        frame_time = log.flips[-1]
        if due is None:
            if prepared.phase.until and frame_time >= began + SIMULATED_WAIT_S:
                log.simulate(question, self._display.now())
        elif due < frame_time + 1 / self.rate_hz:
            log.simulate(question, due)
        if prepared.control:
            opens = log.opens[question.name]
            glide_s = _GLIDE * ((due or began + SIMULATED_WAIT_S) - opens)
            is_over = question.name in log.answers or glide_s <= 0
            share = 1 if is_over else (frame_time - opens) / glide_s
            prepared.control.glide(float(log.simulated[question.name] or 0), share)

    def _give_pointer(self, control: Control | None) -> None:
        """Hide the pointer, and hand it to a scale or to none, unless that has it already."""
        if control is self._pointing:
            return
        self._pointing = control
        self._display.pointer(False)
        if control:
            control.take_pointer(self._display)

    def _open_question(self, question: Question, awaited: bool, log: TrialLog) -> None:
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
        deadline = log.flips[-1] + ((refreshes or math.inf) - 0.5) / self.rate_hz
        if log.simulated:
            due = log.simulated_time(question, self.rate_hz)
            self.screens.wait(min(deadline, due or log.flips[-1] + SIMULATED_WAIT_S))
            if due is None or due <= deadline + 0.5 / self.rate_hz:
                log.simulate(question, due or self._display.now())
        while question.name not in log.answers and not log.abandoned:
            can_answer = not log.anticipates(question, math.inf)
            if question.name in log.early and can_answer and self.screens.scene is scene:
                self.screens.show(scene.plus(self.appearance.answer_again(question)))
            if (press := self.screens.next_press(deadline)) is None:
                break
            if press.key == "escape":
                log.pauses.append(press.time)
                deadline += self.screens.confirm_stop()
            else:
                log.hear(press)
        self._next_flip_due = self._display.now()
        if question.name not in log.answers:  # the deadline was half a refresh early
            self._next_flip_due += 0.5 / self.rate_hz

    def _close_question(self, phase: Phase, later: Sequence[Phase], log: TrialLog) -> bool:
        """Close a question whose last phase this was, and say whether the trial goes on."""
        question = phase.until or phase.listen
        if not question or question in (other.until or other.listen for other in later):
            return True
        now = self._display.now()
        log.opens.setdefault(question.name, now)  # in case all its phases were skipped
        if log.simulated_time(question, self.rate_hz) is None:
            log.simulate(question, now)
        if question.name in log.answers:
            return True
        missed = question.no_answer is None
        if missed and later:  # a later answer would call back the phases that are now skipped
            log.closes[question.name] = now
        else:  # an answer during the last refresh still counts
            refreshes_left = 0.5 if len(log.flips) - 1 in log.idle else 1
            left_s = refreshes_left / self.rate_hz
            log.closes[question.name] = now + self._apparatus.latency_s + left_s
        return not missed

    def _poll(self, log: TrialLog, may_pause: bool = False) -> None:
        """Hand the log every press so far, without waiting. Escape ends the trial, or pauses it."""
        self._fetch_presses()
        while self.screens.pending and not log.abandoned:
            press = self.screens.pending.popleft()
            if press.key != "escape":
                log.hear(press)
            elif log.over:
                self.screens.pending.appendleft(press)  # whatever waits next hears it
                return
            elif may_pause:
                log.pauses.append(press.time)
                self.screens.confirm_stop()
                if self._pointing:
                    self._pointing.take_pointer(self._display)
                self._next_flip_due = self._display.now()
            else:
                log.abandoned = "interrupted"

    def _paced_flip(self, scene: Scene, marker: int = 0) -> float:
        if not self._refresh.synchronised:
            self._display.sleep(self._next_flip_due)
            self._next_flip_due += 1 / self.rate_hz
        return self.screens.show(scene, marker)

    def _fetch_presses(self) -> None:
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
