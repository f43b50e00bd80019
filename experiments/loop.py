"""A study's tracks as a loop in a lab's own PsychoPy script."""

import math
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from typing_extensions import Self

from engine import ImpossibleResponseError
from experiments.errors import UserError, choose_from
from experiments.loading import load_study
from experiments.running.attendance import Request, attend
from experiments.running.description import describe_sequence
from experiments.running.sequence import TrialSequence
from experiments.storage.columns import CODED_COLUMNS, FIRST_COLUMNS, LAST_COLUMNS
from experiments.storage.headers import Result, Row, Value, column
from experiments.storage.record import RecordedTrial
from experiments.storage.writer import Writer
from experiments.terminal import say

_COLUMNS = {
    "onset": column("When the loop gave the trial, from the start of the session", "s"),
    "duration": column("From then until its response was added", "s"),
    **{name: FIRST_COLUMNS[name] for name in ("trial", "sitting", "trial_type")},
}
_GIVEN = {"key": None, "response_time": None, "correct": None, "dropped_frames": 0}
_LAST = (*_GIVEN, "response", "valid", "invalid_reason", "analysed")


class TrackLoop:
    """Gives each trial's values, and records each response before the next trial.

    It starts the subject's next session, or goes on with an unfinished one. Its methods have the
    names that PsychoPy's loops have, so `ExperimentHandler.addLoop` takes it.

    Args:
        config: A study's YAML file, with `sessions` and no `task` or `trial`.
        subject: The ID.
        session: In place of the next one.
        name: Heads its columns in an ExperimentHandler's table.
        columns: The names of any further values that `addResponse` will be given.
        participant: Answers to the config's `participants`.
        options: `pilot`, `seed`, `group`, `order`, `early` and `data`, as for `psilab run`.

    Attributes:
        thisTrial: The values of the trial under way.
        thisN: Its place in the whole session, from 0.
        finished: Whether the loop is over. Set it to end the sitting early.
    """

    def __init__(
        self,
        config: str | Path,
        subject: str,
        session: str | None = None,
        *,
        name: str = "trials",
        columns: Sequence[str] = (),
        participant: Mapping[str, object] | None = None,
        **options: Any,
    ) -> None:
        study = load_study(config)
        if study.config.task or "trial" in study.document.data:
            raise UserError(
                f"{config} has its own display, so use psilab run; or remove its task or trial"
            )
        answers = {key: str(value) for key, value in (participant or {}).items()}
        data = Path(options.pop("data")) if options.get("data") else options.pop("data", None)
        request = Request(str(subject), session, data=data, participant=answers, **options)
        self.name, self.finished, self.thisTrial = name, False, dict[str, Value]()
        self._experiment: Any = None
        self._began: float | None = None  # while a trial awaits its response
        with ExitStack() as stack, study.blaming():
            attendance = stack.enter_context(attend(study, request, lambda *_: {}))
            self._sequence = sequence = TrialSequence(attendance.plan, {})
            last = {key: (LAST_COLUMNS | CODED_COLUMNS)[key] for key in _LAST}
            own = _COLUMNS | sequence.columns
            if taken := {*columns} & {*own, *last}:
                raise UserError(
                    f"the table has a column {taken.pop()} already; leave it out of `columns`"
                )
            every = (
                own
                | {key: column("Given by the script") for key in columns}
                | last
                | sequence.belief_columns
            )
            self._allowed = [*study.config.stimuli, *study.config.derived, *columns, *_GIVEN]
            description = (
                "The lab's own script showed the trials. "
                f"{describe_sequence(attendance.plan, sequence)}"
            )
            record = attendance.open_record(
                planned_trials=sequence.left, description=description, columns=every
            )
            self._writer = stack.enter_context(closing(Writer(record.path)))
            for row in record.rows:
                self._learn(row)
            sequence.begin_sitting()
            self._writer.begin_sitting(attendance.sitting(every, [], paced_by="script"))
            self.thisN, self._sitting = len(record.rows) - 1, len(record.sittings) + 1
            self._origin, self._study = time.monotonic() - attendance.session_time(), study
            self._finish_if_over()
            # Also when the script ends or quits with the loop unfinished.
            self.close = weakref.finalize(self, stack.pop_all().close)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Value]:
        if self._began is not None and not self.finished:
            raise UserError("call addResponse on every trial, with None if there was no answer")
        if self.finished or not self._sequence.left:
            self.finished = True
            self.close()
            if self._experiment:
                self._experiment.loopEnded(self)
            raise StopIteration
        self.thisN += 1
        with self._study.blaming():
            self.thisTrial = self._sequence.next_cells(self.thisN + 1)
        self._began = time.monotonic()
        return dict(self.thisTrial)

    def __getstate__(self) -> dict[str, Any]:
        """An ExperimentHandler pickles its loops, and an open record cannot be."""
        return {key: vars(self)[key] for key in ("name", "thisN", "thisTrial", "finished")}

    @property
    def trials_left(self) -> int:
        """Main trials to go, at most."""
        return self._sequence.left

    def addResponse(self, response: int | None, **cells: Any) -> None:
        """Record the trial, and only then learn from it.

        Args:
            response: 0 or 1, or up to the config's `responses` − 1. None replaces the trial.
            cells: `response_time` in s, `key`, `correct`, `dropped_frames`, any of `columns`, and
                any dimension whose value as shown differs from the one asked for.
        """
        if self._began is None:
            raise UserError(
                "this trial has its response already; add one for each turn of the loop"
            )
        for name in cells.keys() - {*self._allowed}:
            raise UserError(
                f"the table has no column {name}; list it in `columns`, or "
                f"{choose_from(name, self._allowed)}"
            )
        if response is not None and response not in range(self._study.config.responses):
            raise UserError(
                "a response is None or a whole number from 0 to "
                f"{self._study.config.responses - 1}, not {response!r}"
            )
        known: dict[str, Value] = {
            **_GIVEN,
            **self.thisTrial,
            **{k: _cell(v) for k, v in cells.items()},
        }
        self._study.designs.rivals.candidates.numbered(
            {k: known[k] for k in self._study.config.stimuli}
        )
        reason = "missed" if response is None else "dropped" if known["dropped_frames"] else None
        known |= {
            "onset": round(self._began - self._origin, 6),
            "duration": round(time.monotonic() - self._began, 6),
            "trial": self.thisN + 1,
            "sitting": self._sitting,
            "response": None if response is None else int(response),
            "valid": int(reason is None),
            "invalid_reason": reason,
        }
        self._writer.append(RecordedTrial(row := Row.of(known)))
        self._began = None
        self._learn(row)
        self._finish_if_over()
        for name in ("response", *cells):
            self.addData(f"{self.name}.{name}", known[name])

    def addData(self, name: str, value: object) -> None:
        """Pass a value to the ExperimentHandler alone, as Builder's routines do."""
        if self._experiment:
            self._experiment.addData(name, value)

    addOtherData = addData

    def setExp(self, experiment: Any) -> None:
        """Take the ExperimentHandler that this loop has been added to."""
        self._experiment = experiment

    def result(self) -> Result:
        """Give what each track has found so far."""
        return self._sequence.result()

    def _learn(self, row: Row) -> None:
        try:
            self._writer.believe(row.trial, self._sequence.learn(row))
        except ImpossibleResponseError as error:
            say(f"Trial {row.trial}: {error}.")

    def _finish_if_over(self) -> None:
        if not self._sequence.left:
            self._writer.finish(self._sequence.result())


def _cell(value: Any) -> Value:
    value = value.item() if hasattr(value, "item") else value  # NumPy's numbers
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else None if math.isnan(value) else value
    return None if value is None else str(value)
