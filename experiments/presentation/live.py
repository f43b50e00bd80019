"""The technician's view of a sitting. It is drawn only between trials."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from typing_extensions import Self

from engine.inference.answer_check import AnswerProblem
from experiments.session.response_monitor import Vigil
from experiments.session.session import Session
from experiments.storage.headers import Result, Row
from experiments.storage.record import MISSED
from experiments.terminal import progress, say
from experiments.trials.trial import Trial

_ALARMS: dict[AnswerProblem, str] = {
    "chance": "the subject seems to be guessing",
    "reversed": "the keys look reversed",
    "one key": "the subject keeps to one key",
}
_QUIET_TRIALS = 30  # before the same alarm is said again
_MOST_TRACKS = 12


class LiveView:
    """Shows progress, estimates and the subject's conduct, and speaks up if that looks wrong.

    Args:
        session: Open for the sitting. With `--blind`, or the config's `blind`, no estimate shows.
    """

    def __init__(self, session: Session[Trial]) -> None:
        admission = session.admission
        study = self._study = admission.plan.study
        self._label = admission.label
        self._schedule = session.order
        self._blind = admission.request.blind or study.display.blind
        self._vigil = Vigil(study)
        rows = session.earlier.rows
        self._counts, self._stack = Counter[str](), ExitStack()
        self._alarms: dict[AnswerProblem, int] = {}  # the trial after which each was last said
        self._since = " in this sitting" if rows else ""
        for row in rows:
            self._count(row)

    def __enter__(self) -> Self:
        self._advance = self._stack.enter_context(progress(f"Session {self._label}", self._lines))
        self._draw()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def tell(self, row: Row) -> None:
        """Take in a trial that has been recorded and learnt from."""
        self._count(row)
        flaw = self._vigil.tell(row)
        if flaw and row.trial > self._alarms.get(flaw, -_QUIET_TRIALS) + _QUIET_TRIALS:
            self._alarms[flaw] = row.trial
            say(f"CHECK ON THE SUBJECT: after trial {row.trial}, {_ALARMS[flaw]}. Escape pauses.")
        self._draw()

    def _draw(self) -> None:
        self._advance(self._schedule.done, self._schedule.done + self._schedule.left)

    def _count(self, row: Row) -> None:
        side = (
            self._study.require_task().side_chosen(row)
            if row.valid and row.trial_type == "main"
            else None
        )
        self._counts.update([row.trial_type, row.text("invalid_reason"), side or ""])
        self._counts["with dropped frames"] += bool(row.dropped_frames)

    def _lines(self) -> Iterator[str]:
        counts, easy = self._counts, self._vigil.easy
        if self._schedule.practising:
            yield f"  Practice: {counts['practice']} trials so far"
        if not self._blind:
            yield from result_lines(self._schedule.result())[:_MOST_TRACKS]
        conduct = [f"easy trials right{self._since}: {sum(easy)} of {len(easy)}"] * bool(easy)
        if sides := counts["left"] + counts["right"]:
            conduct.append(f"chose right: {counts['right'] / sides:.0%}")
        conduct.append(f"missed: {sum(counts[reason] for reason in MISSED)}")
        conduct.append(f"with dropped frames: {counts['with dropped frames']}")
        conduct += [f"fixation breaks: {counts['fixation']}"] * bool(self._study.display.devices)
        yield f"  {'; '.join(conduct).capitalize()}"
        yield from (
            f"  ! After trial {trial}, {_ALARMS[flaw]}" for flaw, trial in self._alarms.items()
        )


def result_lines(result: Result) -> list[str]:
    """Give a line for each track's estimates or model probabilities."""
    return [f"  {heading}: {', '.join(_phrases(found))}" for heading, found in result.items()]


def _phrases(found: Mapping[str, Any]) -> Iterator[str]:
    for name, value in found.items():
        if name == "on_grid_edge":
            yield f"{' and '.join(value)} at the grid's edge"
        elif value is not None and name != "reversal_levels" and not name.endswith("_95"):
            ends = found.get(f"{name}_95")
            interval = " ({:.3g} to {:.3g})".format(*ends) if ends else ""
            yield f"{name} {_brief(value)}{interval}"


def _brief(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_brief, value))}]"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
