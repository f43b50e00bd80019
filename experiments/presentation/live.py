"""The technician's view of a sitting. It is drawn only between trials."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from typing_extensions import Self

from engine.inference.answer_check import AnswerProblem
from experiments.session.response_monitor import ResponseMonitor
from experiments.session.session import Session
from experiments.storage.headers import Result, Row
from experiments.storage.record import MISSED
from experiments.terminal import progress, say
from experiments.trials.trial import Trial

_ALARMS: dict[AnswerProblem, str] = {
    "chance": "the subject seems to be guessing",
    "reversed": "the keys look reversed",
    "one key": "the subject keeps pressing the same key",
}
_SURFACE_PHRASES = {
    "threshold_range": "thresholds {0[0]:.3g} to {0[1]:.3g}",
    "band_ratio": "95% band {:.3g}-fold",
    "band_width": "95% band {:.3g} wide",
    "share_below_range": "{:.0%} of the surface below the stimuli",
    "share_above_range": "{:.0%} of the surface above the stimuli",
}
_WIDEST_RATIO = 100
_QUIET_TRIALS = 30  # before the same alarm is said again
_MOST_TRACKS = 12


class LiveView:
    """Shows progress, estimates and the subject's conduct, and speaks up if that looks wrong.

    Args:
        session: Open for the sitting. With `--blind`, or the config's `blind`, no estimate shows.
    """

    def __init__(self, session: Session[Trial]) -> None:
        admission = session.admission
        study = admission.plan.study
        self._task = study.require_task()
        self._label = admission.label
        self._order = session.order
        self._blind = admission.request.blind or study.display.blind
        self._monitor = ResponseMonitor(study)
        self._counts: Counter[str] = Counter()  # of trial types, invalid reasons and sides chosen
        self._alarms: dict[AnswerProblem, int] = {}  # the trial after which each was last said
        self._is_resumed = bool(session.earlier.rows)
        self._stack = ExitStack()
        for row in session.earlier.rows:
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
        problem = self._monitor.tell(row)
        if problem and row.trial > self._alarms.get(problem, -_QUIET_TRIALS) + _QUIET_TRIALS:
            self._alarms[problem] = row.trial
            say(
                f"CHECK ON THE SUBJECT: after trial {row.trial}, {_ALARMS[problem]}. Press Escape "
                "to pause."
            )
        self._draw()

    def _draw(self) -> None:
        self._advance(self._order.done, self._order.done + self._order.left)

    def _count(self, row: Row) -> None:
        self._counts.update([row.trial_type, row.text("invalid_reason")])
        if row.valid and row.trial_type == "main" and (side := self._task.side_chosen(row)):
            self._counts[side] += 1
        if row.dropped_frames:
            self._counts["with dropped frames"] += 1

    def _lines(self) -> Iterator[str]:
        if self._order.practising:
            yield f"  Practice: {self._counts['practice']} trials so far"
        if not self._blind:
            yield from result_lines(self._order.result())[:_MOST_TRACKS]
        yield f"  {'; '.join(self._conduct()).capitalize()}"
        for problem, trial in self._alarms.items():
            yield f"  ! After trial {trial}, {_ALARMS[problem]}"

    def _conduct(self) -> Iterator[str]:
        counts = self._counts
        if scores := self._monitor.easy_scores:
            since = " in this sitting" if self._is_resumed else ""
            yield f"correct at easy stimuli{since}: {sum(scores)} of {len(scores)}"
        if sides := counts["left"] + counts["right"]:
            yield f"chose the right-hand side: {counts['right'] / sides:.0%}"
        yield f"missed: {sum(counts[reason] for reason in MISSED)}"
        yield f"with dropped frames: {counts['with dropped frames']}"
        if self._task.config.devices:
            yield f"fixation breaks: {counts['fixation']}"


def result_lines(result: Result) -> list[str]:
    """Give a line for each track's estimates or model probabilities."""
    return [f"  {heading}: {', '.join(_phrases(numbers))}" for heading, numbers in result.items()]


def _phrases(numbers: Mapping[str, Any]) -> Iterator[str]:
    for name, value in numbers.items():
        if name == "on_grid_edge":
            yield f"{' and '.join(value)} at the edge of the grid"
        elif name == "band_ratio" and value > _WIDEST_RATIO:
            yield f"95% band over {_WIDEST_RATIO}-fold"
        elif name == "threshold_range" and f"{value[0]:.3g}" == f"{value[1]:.3g}":
            continue  # before its first trial, a surface is only its flat prior
        elif name in _SURFACE_PHRASES:
            yield _SURFACE_PHRASES[name].format(value)
        elif value is not None and name != "reversal_levels" and not name.endswith("_95"):
            ends = numbers.get(f"{name}_95")
            interval = " ({:.3g} to {:.3g})".format(*ends) if ends else ""
            yield f"{name} {_brief(value)}{interval}"


def _brief(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_brief, value))}]"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
