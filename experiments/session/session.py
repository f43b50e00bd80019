"""The session: next trial, record, learn. `psilab run` and `TrackLoop` both go through it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime, timezone
from typing import Any, Generic

from typing_extensions import Self

from engine import ImpossibleResponseError
from experiments.session.admission import Admission
from experiments.session.order import NextTrial, TableColumns, TrialOrder
from experiments.session.script_stimuli import without_refused_trials
from experiments.session.software import software_versions
from experiments.storage.bids import update_tables
from experiments.storage.headers import Enrolment, Row, SessionHeader, SittingHeader, Value
from experiments.storage.record import Record, RecordedTrial
from experiments.storage.writer import Writer, create_record
from experiments.terminal import say


class Session(Generic[NextTrial]):
    """One subject's session, open for one sitting.

    Making it creates the record, or replays the trials that are in it. Use it in a `with` block,
    which leaves the record and the tables in order however the sitting ends:

        with Session(admission, order, columns) as session:
            session.begin_sitting(paced_by="script")
            while not session.finished:
                trial = session.next_trial()
                session.record(RecordedTrial(session.row(cells_of(trial))))

    Args:
        admission: The subject, and the session that they are to sit.
        order: Says which trial comes next.
        columns: Those of the session's table, in order.
        checksums: The SHA-256 of each file that the stimuli read, by its name.

    Attributes:
        earlier: The record as it stood when this sitting began.
        writer: Adds to the record.
        trial_number: The row of the trial that was given last, counted from 1.
    """

    def __init__(
        self,
        admission: Admission,
        order: TrialOrder[NextTrial],
        columns: TableColumns,
        checksums: Mapping[str, str] | None = None,
    ) -> None:
        self.admission = admission
        self.order = order
        self._columns = columns
        with ExitStack() as cleanup:
            cleanup.callback(self._discard_if_empty)
            self.earlier = admission.begun or self._create_record(checksums or {})
            request = admission.request
            self.writer = Writer(
                self.earlier,
                durable=not request.no_display,
                trial_by_trial=not (request.no_display and request.rehearsal),
            )
            cleanup.callback(self._close_record)
            self.trial_number = len(self.earlier.rows)
            self._last_trial_type = ""
            self._replay()
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def finished(self) -> bool:
        """Whether the session has had all its trials."""
        return self.order.at_rest and not self.order.left

    @property
    def practice_just_ended(self) -> bool:
        """Whether the last trial was practice, and the next is not."""
        return self._last_trial_type == "practice" and not self.order.practising

    def elapsed_s(self) -> float:
        """Give the seconds since the session began. They never fall, whatever the clock says."""
        if not self.earlier.rows:
            return 0.0
        last = self.earlier.rows[-1]
        # A response time may run from any phase, so it is counted from the latest.
        phase_onsets = re.findall(r"-?[\d.]+", last.text("phase_onsets"))
        answered_s = max([0, *map(float, phase_onsets)]) + (last.response_time or 0)
        last_ended_s = last.onset + max(last.duration, answered_s)
        by_the_clock = datetime.now(timezone.utc) - self.earlier.sittings[0].started
        return max(by_the_clock.total_seconds(), last_ended_s)

    def begin_sitting(self, problems: Sequence[str] = (), **display: Any) -> SittingHeader:
        """Note in the record that a sitting begins now.

        Args:
            problems: Those of the display that a pilot has accepted.
            display: The keys of `SittingHeader` that say how the trials are shown.

        Returns:
            What was written.
        """
        known = self.earlier.columns
        sitting = SittingHeader(
            started=datetime.now(timezone.utc),
            problems_accepted=[*self.admission.problems, *problems],
            software=software_versions(),
            added_columns={k: entry for k, entry in self._columns.items() if k not in known},
            **display,
        )
        self.writer.begin_sitting(sitting)
        return sitting

    def next_trial(self) -> NextTrial:
        """Give the next trial. It must be recorded before another is asked for."""
        self.trial_number += 1
        return self.order.next_trial(self.trial_number)

    def row(self, cells: Mapping[str, Value]) -> Row:
        """Make the row of the trial that was given last, from all its other cells."""
        sitting = len(self.earlier.sittings) + 1
        return Row.of({**cells, "trial": self.trial_number, "sitting": sitting})

    def record(self, trial: RecordedTrial) -> None:
        """Put a trial on the disk, and only then learn from it."""
        self.writer.append(trial)
        self.learn(trial.fields)

    def learn(self, row: Row) -> None:
        """Learn from a trial that `writer` has saved. After the last, mark the record finished."""
        if problem := self._tell_order(row):
            say(f"Trial {row.trial}: {problem}.")
        self._finish_if_over()

    def _replay(self) -> None:
        usable, problems = without_refused_trials(self.admission.plan.study.designs, self.earlier)
        for problem in problems:
            say(f"Take care: {problem}.")
        for row in usable.rows:
            self._tell_order(row)
        self.order.begin_sitting()
        self._finish_if_over()  # a crash may have come just before the closing entry

    def _tell_order(self, row: Row) -> ImpossibleResponseError | None:
        """A response that no model allows does not end a session, so the error is given back."""
        self._last_trial_type = row.trial_type
        try:
            self.writer.add_probabilities(row.trial, self.order.learn(row))
        except ImpossibleResponseError as error:
            return error
        return None

    def _finish_if_over(self) -> None:
        if self.finished:
            self.writer.finish(self.order.result())

    def _create_record(self, checksums: Mapping[str, str]) -> Record:
        admission = self.admission
        plan = admission.plan
        config = plan.study.config
        # The answers about a person stay out of records, so that a lab can delete them.
        enrolment_keys = Enrolment.model_fields.keys() - {"participant"}
        header = SessionHeader(
            **admission.enrolment.model_dump(include=enrolment_keys),
            study=config.study,
            task=config.task_label,
            data_set=admission.data_set.kind,
            subject=admission.request.subject,
            session=admission.label,
            day=plan.day,
            seed=admission.seed,
            observer=admission.request.observer,
            config=config.model_dump(mode="json"),
            model_files=dict(plan.study.designs.sources),
            checksums=dict(checksums),
            population_prior=plan.study.designs.prior,
            settings=plan.settings,
            values=plan.values,
            carried=plan.carried,
            planned_trials=self.order.left,
            description=self.order.description(),
            columns=self._columns,
            block_end=self.order.block_end,
        )
        create_record(admission.path, header)
        return Record.read(admission.path)

    def _close_record(self) -> None:
        self.writer.close()
        self._update_tables()
        # The record is checked last of all, so that its table has been written from the true one.
        if self.writer.verify():
            self._update_tables()

    def _update_tables(self) -> None:
        self.admission.data_set.forget(self.admission.path)
        update_tables(self.admission.data_set)

    def _discard_if_empty(self) -> None:
        """A record with no trial would bind the subject to its design for nothing."""
        data_set = self.admission.data_set
        path = self.admission.path
        if path.exists() and not data_set.read(path).rows:
            path.unlink()
            data_set.forget(path)
