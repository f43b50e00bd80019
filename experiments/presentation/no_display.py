"""The trial loop for a simulated observer with no window. Its times are a perfect display's."""

import math
from collections.abc import Callable, Sequence

from engine.arrays import Array
from experiments.presentation.answers import TrialLog
from experiments.presentation.interludes import Interludes
from experiments.presentation.screens import SIMULATED_WAIT_S
from experiments.session.session import Session
from experiments.storage.headers import Row, Value
from experiments.storage.record import RecordedTrial
from experiments.trials.observers import simulated_answers
from experiments.trials.schedule import Schedule
from experiments.trials.trial import Answers, Phase, Trial
from stimuli.library import Stimulus


def sit_with_no_display(
    session: Session[Trial],
    schedule: Schedule,
    refresh_hz: float,
    on_trial: Callable[[Row], None] | None = None,
) -> None:
    """Have the session's simulated observer answer until the sitting is over, with no waiting.

    Args:
        session: Open for this sitting.
        schedule: The session's order of trials.
        refresh_hz: Each phase is taken to last whole refreshes at this rate.
        on_trial: Is given each row, once it has been learnt from.
    """
    plan = session.admission.plan
    interludes = Interludes(session, schedule)
    clock = PerfectDisplay(refresh_hz, session.elapsed_s())
    clock.show_texts(1 + len(interludes.at_start()))  # the instructions too
    while not interludes.sitting_is_over:
        trial = session.next_trial()
        seed = plan.trial_seed(session.trial_number)
        trial = trial.with_starts(seed)
        answers = simulated_answers(session, schedule, trial, refresh_hz)
        assert answers  # only a simulated observer sits with no display
        cells, flip_times = clock.play(trial, answers)
        row = session.row({**trial.columns, **cells, "seed": seed})
        session.record(RecordedTrial(row, flip_times, trial.positions))
        if on_trial:
            on_trial(row)
        clock.show_texts(len(interludes.after(row)))


class PerfectDisplay:
    """Works out when each refresh of each trial would come, on a display that drops none.

    Args:
        refresh_hz: Its refresh rate.
        now: The time at which it starts, in s from the session's start.
    """

    def __init__(self, refresh_hz: float, now: float) -> None:
        self._refresh_hz = refresh_hz
        self._now = now
        self._adapted_to: list[Sequence[Stimulus]] | None = None

    def show_texts(self, count: int) -> None:
        """Let the time pass that a simulated observer takes over so many screens of text."""
        if count:
            self._now += count * SIMULATED_WAIT_S
            self._adapted_to = None

    def play(self, trial: Trial, answers: Answers) -> tuple[dict[str, Value], Array]:
        """Give the trial's cells in the table, and the flip times of its stimuli."""
        if trial.introduction:
            self.show_texts(1)
        log = TrialLog(trial, answers, adapted=trial.adaptors == self._adapted_to)
        self._adapted_to = trial.adaptors
        self._now += trial.interval_s
        phases = trial.phases if log.adapted else trial.with_long_adaptors().phases
        for place, phase in enumerate(phases):
            self._play_phase(phase, log)
            if not self._close_question(phase, phases[place + 1 :], log):
                break
        log.flips.append(self._now)
        log.settle(len(phases))
        cells, flip_times = log.columns(0.0, self._refresh_hz, strict=False)
        if trial.feedback and cells["correct"] is not None:
            feedback = trial.feedback.correct if cells["correct"] else trial.feedback.wrong
            refreshes = sum(phase.refreshes(self._refresh_hz) or 0 for phase in feedback)
            self._now += trial.feedback.delay_s + refreshes / self._refresh_hz
        return cells, flip_times

    def _play_phase(self, phase: Phase, log: TrialLog) -> None:
        rate_hz = self._refresh_hz
        log.reached.append(len(log.flips))
        refreshes = phase.refreshes(rate_hz)
        if refreshes == 0 or (phase.until and phase.until.name in log.answers):
            log.starts.append(None)
            return
        began = self._now
        log.starts.append(len(log.flips))
        log.flips.append(began)
        longest = math.inf if refreshes is None else refreshes
        if question := phase.until or phase.listen:
            log.opens.setdefault(question.name, began)
            due = log.simulated_time(question, rate_hz)
            if due is None and phase.until:
                due = began + min(longest, round(SIMULATED_WAIT_S * rate_hz)) / rate_hz
            if due is not None and (after := (due - began) * rate_hz + 1e-6) <= longest + 2e-6:
                log.simulate(question, due)
                # Or else the observer lets the time run out.
                if phase.until and question.name in log.answers:
                    # The screen changes at the next refresh.
                    longest = min(longest, max(0, math.floor(after)) + 1)
        log.flips += [began + refresh / rate_hz for refresh in range(1, int(longest))]
        self._now += longest / rate_hz

    def _close_question(self, phase: Phase, later: Sequence[Phase], log: TrialLog) -> bool:
        """Close a question whose last phase this was, and say whether the trial goes on."""
        question = phase.until or phase.listen
        if not question or any(question in (other.until, other.listen) for other in later):
            return True
        log.opens.setdefault(question.name, self._now)
        if log.simulated_time(question, self._refresh_hz) is None:
            log.simulate(question, self._now)
        log.closes[question.name] = self._now
        return question.name in log.answers or question.no_answer is not None
