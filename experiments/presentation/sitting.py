"""The trial loop in a window: stimulus, answer, record, and only then learning."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from experiments.presentation.interludes import Interludes
from experiments.presentation.live import LiveView
from experiments.presentation.presenter import Presenter
from experiments.session.session import Session
from experiments.storage.headers import Row
from experiments.storage.record import RecordedTrial
from experiments.terminal import say
from experiments.trials.observers import simulated_answers
from experiments.trials.schedule import Message, Schedule
from experiments.trials.trial import Trial

_END_S = 2.0
TrialCheck = Callable[[Trial], list[str]]  # lists why a trial cannot be shown truly


class Sitting:
    """Shows a session's trials, from the instructions to the closing screen.

    Args:
        session: Open for this sitting.
        schedule: The session's order of trials.
        presenter: Plays each trial.
        check: A trial in which this finds a problem is recorded as not valid, and is replaced.
    """

    def __init__(
        self, session: Session[Trial], schedule: Schedule, presenter: Presenter, check: TrialCheck
    ) -> None:
        self._session = session
        self._plan = session.admission.plan
        self._schedule = schedule
        self._presenter = presenter
        self._check = check
        self._screens = presenter.screens
        self._appearance = presenter.appearance

    def run(self, view: LiveView) -> None:
        """Run trials until the sitting is over, and keep the technician's view up to date."""
        interludes = Interludes(self._session, self._schedule)
        instructions = self._appearance.instructions(self._plan.name, self._schedule.practising)
        self._screens.message(instructions)
        self._show(interludes.at_start())
        with view, ThreadPoolExecutor(1) as disk:
            while not interludes.sitting_is_over:
                row = self._trial(disk)
                view.tell(row)
                self._show(interludes.after(row))
        self._show_end()

    def _trial(self, disk: ThreadPoolExecutor) -> Row:
        session = self._session
        trial = session.next_trial()
        number = session.trial_number
        seed = self._plan.trial_seed(number)
        trial = trial.with_starts(seed)
        answers = simulated_answers(session, self._schedule, trial, self._presenter.rate_hz)
        problems = self._check(trial)
        cells, flip_times = self._presenter.trial(number, trial, seed, answers)
        if problems:
            say(f"Trial {number} is not valid: {problems[0]}.")
            cells |= {"valid": 0, "invalid_reason": "unshowable"}
        row = session.row({**trial.columns, **cells, "seed": seed})
        # In the background, so that a slow disk cannot delay the feedback.
        saving = disk.submit(session.writer.append, RecordedTrial(row, flip_times, trial.positions))
        try:
            if (feedback := trial.feedback) and row["correct"] is not None:
                phases = feedback.correct if row["correct"] else feedback.wrong
                self._presenter.feedback(phases, feedback.delay_s, seed)
        finally:
            self._await(saving)
            session.learn(row)
        return row

    def _await(self, saving: Future[None]) -> None:
        """While another program holds the record, the subject sees that the session is paused."""
        writer = self._session.writer
        try:
            while not wait([saving], 0.05).done:
                if writer.held.is_set():
                    paused = self._appearance.page(self._appearance.config.text.paused)
                    self._screens.hold_while(paused, lambda: not saving.done())
        except BaseException:
            writer.give_up.set()
            raise
        saving.result()

    def _show(self, messages: Iterable[Message]) -> None:
        for message in messages:
            page = self._appearance.page(message.text, **message.values)
            if message.for_technician:
                self._screens.pause(message.for_technician, page)
            else:
                self._screens.message(page, message.at_least_s)

    def _show_end(self) -> None:
        """The last block's score, if there is one, heads the closing screen."""
        end = self._appearance.config.text.end
        if self._session.finished and (messages := self._schedule.messages()):
            score = messages[-1]
            page = self._appearance.page(f"{score.text}\n\n{end}", **score.values)
            self._screens.hold(page, 2 * _END_S)
        else:
            self._screens.hold(self._appearance.page(end), _END_S)
