"""The trial loop: stimulus, answer, record, and only then learning."""

import math
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

from engine import ImpossibleResponseError
from engine.arrays import derive_seed, stream
from experiments.running.live import LiveView
from experiments.running.observers import habitual_answers
from experiments.running.presenter import Presenter
from experiments.storage.headers import Row
from experiments.storage.plan import Plan
from experiments.storage.record import Record, RecordedTrial
from experiments.storage.writer import Writer
from experiments.terminal import say
from experiments.trials.schedule import Message, Schedule
from experiments.trials.trial import Trial

_END_S = 2.0
_FRAMES = 1000  # the stream of the session's seed that stimuli draw from; no schedule uses it
_CAUSES = {
    "dropped": "had dropped frames: close other programs and check the display",
    "missed": "had no answer: check on the subject and the keys",
    "early": "were answered too early: ask the subject to wait",
    "late": "were answered too late: ask the subject to answer sooner",
    "interrupted": "were interrupted",
    "fixation": "had a fixation break: remind the subject, or calibrate the tracker again",
    "focus": "lost the keyboard's focus: close whatever takes it",
    "device": "had a device fail: check its cable",
    "unshowable": "had a stimulus that this display cannot show: see psilab check",
}
TrialCheck = Callable[[Trial], list[str]]  # lists why a trial cannot be shown truly


def learn(schedule: Schedule, row: Row, writer: Writer, quiet: bool = False) -> None:
    """Have a schedule take in a trial. A response that no model allows does not end a session."""
    try:
        writer.believe(row.trial, schedule.learn(row))
    except ImpossibleResponseError as error:
        if not quiet:
            say(f"Trial {row.trial}: {error}.")


class Sitting:
    """One run of a session, which adds to `record` through `writer`.

    A trial in which `check` finds a problem is recorded as not valid, and is replaced.
    """

    def __init__(
        self,
        plan: Plan,
        schedule: Schedule,
        presenter: Presenter,
        writer: Writer,
        record: Record,
        check: TrialCheck,
    ) -> None:
        self._check = check
        self._plan, self._schedule, self._presenter = plan, schedule, presenter
        self._writer, self._record, self._screens = writer, record, presenter.screens
        self._appearance, self._text = presenter.appearance, presenter.appearance.config.text
        self._number, self._shown, self._rested_at = len(record.rows), 0, schedule.done
        self._invalid: list[Row] = []  # since the last good trial, or the last whole block

    def run(self, stop_after: int | None, view: LiveView) -> None:
        """Run trials until the session is over, or `stop_after` more have been shown."""
        schedule, rows = self._schedule, self._record.rows

        def over() -> bool:
            enough = stop_after is not None and self._shown >= stop_after
            return schedule.at_rest and (enough or not schedule.left)

        self._screens.message(self._appearance.instructions(self._plan.name, schedule.practising))
        if rows and rows[-1].trial_type == "practice" and not schedule.practising:
            self._tell(Message(self._text.after_practice))
        for message in schedule.messages():
            self._tell(message)
        with view, ThreadPoolExecutor(1) as disk:
            while not over():
                view.tell(row := self._trial(disk))
                if not over():
                    self._between_trials(row)
        scores, values = [], {}
        if not schedule.left:
            self._writer.finish(schedule.result())
            for message in schedule.messages():
                scores, values = [message.text], dict(message.values)
        end = self._appearance.page("\n\n".join([*scores, self._text.end]), **values)
        self._screens.hold(end, _END_S * (1 + len(scores)))

    def _trial(self, disk: ThreadPoolExecutor) -> Row:
        schedule, header = self._schedule, self._record.header
        self._number += 1
        trial = schedule.next_trial(self._number)
        seed, simulated = derive_seed(self._plan.seed, _FRAMES, self._number), None
        if header.observer:
            considered = partial(schedule.simulated_answers, trial, self._number)
            simulated = habitual_answers(
                header.observer, trial, self._plan.context, stream(seed), considered
            )
        problems = self._check(trial)
        cells, flip_times = self._presenter.trial(self._number, trial, seed, simulated)
        if problems:
            say(f"Trial {self._number} is not valid: {problems[0]}.")
            cells |= {"valid": 0, "invalid_reason": "unshowable"}
        place = {"trial": self._number, "sitting": len(self._record.sittings) + 1, "seed": seed}
        row = Row.of({**trial.columns, **cells, **place})
        # In the background, so that a slow disk cannot delay the feedback.
        saving = disk.submit(self._writer.append, RecordedTrial(row, flip_times, trial.positions))
        try:
            if (feedback := trial.feedback) and row["correct"] is not None:
                phases = feedback.correct if row["correct"] else feedback.wrong
                self._presenter.feedback(phases, feedback.delay_s, seed)
        finally:
            self._await(saving)
            learn(schedule, row, self._writer)
        self._shown += schedule.block_end is None or bool(len(flip_times))
        return row

    def _await(self, saving: Future[None]) -> None:
        try:
            while not wait([saving], 0.05).done:
                if self._writer.held.is_set():
                    paused = self._appearance.page(self._text.paused)
                    self._screens.hold_while(paused, lambda: not saving.done())
        except BaseException:
            self._writer.give_up.set()
            raise
        saving.result()

    def _between_trials(self, row: Row) -> None:
        schedule, breaks = self._schedule, self._appearance.config.breaks
        if not row.valid:
            self._invalid.append(row)
        elif schedule.at_rest:
            self._invalid = []
        messages = schedule.messages()
        if len(self._invalid) >= breaks.after_spoilt_trials:
            messages.insert(0, Message(self._text.paused, for_technician=self._why_paused()))
            self._invalid = []
        if row.trial_type == "practice" and not schedule.practising:
            messages.append(Message(self._text.after_practice))
        due = schedule.done - self._rested_at >= (breaks.every_trials or math.inf)
        if due and schedule.at_rest and not messages:
            percent = round(100 * schedule.done / (schedule.done + schedule.left))
            messages.append(Message(self._text.pause, {"percent": percent}, breaks.at_least_s))
        for message in messages:
            self._tell(message)
            self._rested_at = schedule.done if row.valid else self._rested_at

    def _why_paused(self) -> str:
        reasons = Counter(row.text("invalid_reason") for row in self._invalid)
        causes = "; ".join(f"{count} {_CAUSES[reason]}" for reason, count in reasons.most_common())
        return (
            f"{len(self._invalid)} trials or blocks in a row were not valid, and will be "
            f"replaced. {causes}"
        )

    def _tell(self, message: Message) -> None:
        page = self._appearance.page(message.text, **message.values)
        if message.for_technician:
            self._screens.pause(message.for_technician, page)
        else:
            self._screens.message(page, message.at_least_s)
