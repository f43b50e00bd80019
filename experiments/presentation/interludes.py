"""Which screens of text come between a sitting's trials: breaks, pauses and a schedule's own."""

from collections import Counter

from experiments.session.session import Session
from experiments.storage.headers import Row
from experiments.trials.schedule import Message, Schedule
from experiments.trials.trial import Trial

_CAUSES = {
    "dropped": "had dropped frames: close other programs and check the display",
    "missed": "had no answer: check on the subject and the keys",
    "early": "were answered too early: ask the subject to wait",
    "late": "were answered too late: ask the subject to answer sooner",
    "interrupted": "were interrupted",
    "fixation": "had a fixation break: remind the subject, or calibrate the tracker again",
    "focus": "lost the keyboard's focus: close any program that takes the focus",
    "device": "had a device fail: check its cable",
    "unshowable": "had a stimulus that this display cannot show: see psilab check",
}


class Interludes:
    """Decides what comes between the trials of one sitting, and when the sitting is over.

    Args:
        session: Open for the sitting.
        schedule: The session's order of trials.
    """

    def __init__(self, session: Session[Trial], schedule: Schedule) -> None:
        self._session = session
        self._schedule = schedule
        config = session.admission.plan.study.display
        self._text = config.text
        self._breaks = config.breaks
        self._trials_shown = 0
        self._rested_at = schedule.done  # how many main trials were done at the last screen of text
        self._invalid: list[Row] = []  # since the last good trial, or the last whole block

    @property
    def sitting_is_over(self) -> bool:
        """Whether the session is finished, or the sitting has had the trials of `--stop-after`."""
        stop_after = self._session.admission.request.stop_after
        has_had_enough = stop_after is not None and self._trials_shown >= stop_after
        return self._session.finished or (has_had_enough and self._schedule.at_rest)

    def at_start(self) -> list[Message]:
        """List the screens that follow the instructions."""
        return [*self._after_practice(), *self._schedule.messages()]

    def after(self, row: Row) -> list[Message]:
        """List the screens that follow a trial which has been recorded and learnt from."""
        schedule = self._schedule
        if schedule.block_end is None or row.duration:  # a block's closing question is no trial
            self._trials_shown += 1
        if self.sitting_is_over:
            return []
        messages = [*self._pause_after(row), *schedule.messages(), *self._after_practice()]
        every = self._breaks.every_trials
        break_is_due = every is not None and schedule.done - self._rested_at >= every
        if break_is_due and schedule.at_rest and not messages:
            percent = round(100 * schedule.done / (schedule.done + schedule.left))
            messages = [Message(self._text.pause, {"percent": percent}, self._breaks.at_least_s)]
        if messages and row.valid:
            self._rested_at = schedule.done
        return messages

    def _after_practice(self) -> list[Message]:
        return [Message(self._text.after_practice)] if self._session.practice_just_ended else []

    def _pause_after(self, row: Row) -> list[Message]:
        """A run of invalid trials needs the technician."""
        if not row.valid:
            self._invalid.append(row)
        elif self._schedule.at_rest:
            self._invalid = []
        if len(self._invalid) < self._breaks.after_spoilt_trials:
            return []
        reasons = Counter(invalid.text("invalid_reason") for invalid in self._invalid)
        causes = "; ".join(f"{count} {_CAUSES[reason]}" for reason, count in reasons.most_common())
        for_technician = (
            f"{len(self._invalid)} trials or blocks in a row were not valid, and will be "
            f"replaced. {causes}"
        )
        self._invalid = []
        return [Message(self._text.paused, for_technician=for_technician)]
