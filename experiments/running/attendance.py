"""Admits a subject to their next session, and leaves the data set in order. It needs no display."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from experiments.config.observers import ObserverChoice
from experiments.config.protocol import ProtocolConfig
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.running.intent import require_clear_intent
from experiments.running.planning import TaskSettings, new_plan, recorded_plan
from experiments.running.software import software_versions
from experiments.storage.bids import update_tables
from experiments.storage.changes import design_changes, design_warnings, with_easy_trials_of
from experiments.storage.dataset import DataSet, Enrolled
from experiments.storage.events import unmatched_tables
from experiments.storage.headers import Column, Enrolment, Kind, SessionHeader, SittingHeader
from experiments.storage.plan import Plan
from experiments.storage.progress import Progress, progress_of
from experiments.storage.record import Record
from experiments.storage.roster import add_answers, erase_from_records
from experiments.storage.versions import edits_since_last_run
from experiments.storage.writer import Writer, create_record
from experiments.terminal import duration, say


@dataclass(frozen=True)
class Request:
    """The options of `psilab run`. With no `ask`, nothing is asked at the terminal."""

    subject: str
    session: str | None = None
    monitor: str | None = None
    data: Path | None = None
    seed: int | None = None
    stop_after: int | None = None
    pilot: bool = False
    observer: ObserverChoice | None = None
    no_display: bool = False
    order: Sequence[str] = ()
    group: str | None = None
    participant: Mapping[str, str] = field(default_factory=dict)
    early: bool = False
    ask: Callable[[str], str] | None = None
    blind: bool = False

    @property
    def kind(self) -> Kind:
        """The data set that the session belongs in."""
        return "simulated" if self.observer else "pilot" if self.pilot else "real"


@dataclass(frozen=True)
class Attendance:
    """A subject at one session.

    Attributes:
        label: The session's, with its day.
        seed: As `--seed` gives it.
        earlier: The record, if the session has begun.
        problems: Those that the technician has accepted.
        writers: Those that `open_writer` has given, which `attend` closes.
    """

    request: Request
    data_set: DataSet
    enrolment: Enrolment
    label: str
    plan: Plan
    seed: int
    earlier: Record | None
    problems: list[str]
    writers: list[Writer] = field(default_factory=list)

    @property
    def path(self) -> Path:
        """Of the record."""
        return self.data_set.record_path(self.request.subject, self.label)

    def open_record(self, **known: Any) -> Record:
        """Give the record. A new one takes the header's keys that only its schedule knows."""
        if self.earlier:
            return self.earlier
        plan, designs = self.plan, self.plan.study.designs
        header = SessionHeader(
            # The answers about a person stay out of records, so that a lab can delete them.
            **self.enrolment.model_dump(include=Enrolment.model_fields.keys() - {"participant"}),
            study=designs.config.study,
            task=self.data_set.config.task_label,
            data_set=self.data_set.kind,
            subject=self.request.subject,
            session=self.label,
            day=plan.day,
            seed=self.seed,
            observer=self.request.observer,
            config=designs.config.model_dump(mode="json"),
            model_files=dict(designs.sources),
            population_prior=designs.prior,
            settings=plan.settings,
            values=plan.values,
            carried=plan.carried,
            **known,
        )
        create_record(self.path, header)
        return Record.read(self.path)

    def open_writer(self, record: Record) -> Writer:
        """Give the writer that adds to the record until the sitting ends."""
        self.writers.append(Writer(record, durable=not self.request.no_display))
        return self.writers[-1]

    def sitting(
        self, columns: Mapping[str, Column], problems: Sequence[str], **known: Any
    ) -> SittingHeader:
        """Describe a sitting that begins now, with these columns, and how it is displayed."""
        before = self.earlier.columns if self.earlier else columns
        return SittingHeader(
            started=datetime.now(timezone.utc),
            problems_accepted=[*self.problems, *problems],
            software=software_versions(),
            added_columns={name: entry for name, entry in columns.items() if name not in before},
            **known,
        )

    def session_time(self) -> float:
        """Give the seconds since the session began. They never fall, whatever the clock says."""
        if not self.earlier:
            return 0.0
        last = self.earlier.rows[-1]
        ended = last.onset + max(last.duration, last.response_time or 0)
        return max(
            (datetime.now(timezone.utc) - self.earlier.sittings[0].started).total_seconds(), ended
        )


@contextmanager
def attend(study: Study, request: Request, settings: TaskSettings) -> Iterator[Attendance]:
    """Hold the subject for one sitting, and bring the tables up to date however it ends."""
    data_set, subject = DataSet.of(study, request.data, request.kind), request.subject
    with data_set.attending(subject, request.order, request.group, request.seed) as enrolment:
        update_tables(data_set)  # an earlier run may have been killed before it wrote its table
        erase_from_records(data_set, subject)  # which that leaves to whoever holds the subject
        progress = progress_of(data_set, subject)
        label = progress.next_session(request.session)
        for problem in unmatched_tables(data_set, subject):
            say(f"Take care: {problem}.")
        problems = []
        if earlier := progress.sessions.get(label):
            _require_as_begun(study, request, earlier)
            seed, plan = earlier.header.seed, recorded_plan(study, earlier)
        else:
            require_clear_intent(study)
            problems = _too_soon(data_set.config, request, progress, label)
            seed = secrets.randbits(32) if request.seed is None else request.seed
            plan = new_plan(study, data_set, progress, label, seed, request.observer, settings)
            _announce_edits(study, request, data_set, progress, label)
            if not progress.records:
                say(f"Subject {subject} is new.")
        enrolment = data_set.enrolment(subject) or enrolment  # as participants.tsv now has it
        add_answers(data_set, subject, _participant(data_set.config, request, enrolment))
        attendance = Attendance(request, data_set, enrolment, label, plan, seed, earlier, problems)
        try:
            yield attendance
        finally:
            _leave_in_order(attendance)


def _leave_in_order(attendance: Attendance) -> None:
    data_set = attendance.data_set
    path = attendance.path
    for writer in attendance.writers:
        writer.close()
    data_set.forget(path)
    update_tables(data_set)
    # The record is checked last of all, so that its table has been written from the true one.
    if any(writer.verify() for writer in attendance.writers):
        data_set.forget(path)
        update_tables(data_set)
    if path.exists() and not data_set.read(path).rows:  # then it binds no one to its design
        path.unlink()
        data_set.forget(path)


def _require_as_begun(study: Study, request: Request, record: Record) -> None:
    began = record.header
    if changes := design_changes(with_easy_trials_of(study, record), record):
        raise UserError(
            f"session {began.session} began under another design. Changed: "
            f"{'; '.join(changes[:20])}. Put these back to go on, or give the new design its own "
            "`study` name"
        )
    if request.seed not in (None, began.seed):
        raise UserError(f"this session began with --seed {began.seed}; give that one, or none")
    if request.observer != began.observer:
        raise UserError(f"this session began with --observer {began.observer}; give that one")


def _announce_edits(
    study: Study, request: Request, data_set: DataSet, progress: Progress, label: str
) -> None:
    """Say what has been edited since this subject, or anyone, last sat. At a terminal, ask."""
    edits = edits_since_last_run(study, data_set, progress.visits[label].session)
    for line in dict.fromkeys([*design_warnings(study, progress.records), *edits]):
        say(line)
    if not edits:
        return
    say(
        "Sessions before and after an edit are analysed apart, unless it touched only models, "
        "stops or easy trials."
    )
    answer = request.ask("Go on with the edited design? (y/n)") if request.ask else "y"
    if answer.strip().lower() not in ("y", "yes"):
        raise UserError("the session was not started; undo the edit, or answer y to go on with it")


def _too_soon(
    config: ProtocolConfig, request: Request, progress: Progress, label: str
) -> list[str]:
    gap_h = config.sessions[progress.visits[label].session].least_gap_h
    if not (before := progress.day_before(label)) or not gap_h or request.kind != "real":
        return []
    since_s = (datetime.now(timezone.utc) - progress.sessions[before].ended).total_seconds()
    if since_s >= 3600 * gap_h:
        return []
    problem = (
        f"session {label} is to come {gap_h:g} h or more after {before}, which ended "
        f"{duration(max(since_s, 0))} ago"
    )
    if not request.early:
        raise UserError(
            f"{problem}; wait {duration(3600 * gap_h - since_s)}, or add --early, which is recorded"
        )
    return [problem]


def _participant(config: ProtocolConfig, request: Request, enrolment: Enrolled) -> dict[str, str]:
    """Gives the subject's fields, and asks for those that are missing."""
    answers = dict(enrolment.participant)
    for name, typed in request.participant.items():
        if name not in config.participants:
            raise UserError(
                f"the config asks for no {name}; {choose_from(name, config.participants)}"
            )
        try:
            cell = config.participants[name].cell(typed)
        except ValueError as error:
            raise UserError(f"{name} cannot be {typed!r}; {error}") from None
        if answers.setdefault(name, cell) != cell and enrolment.was_edited(name):
            say(f"Note: {name} has been edited in participants.tsv, and stays as it is there.")
        elif answers[name] != cell:
            raise UserError(
                f"{name} was given as {answers[name]} at enrolment; to mend it, edit "
                "participants.tsv"
            )
    for name, entry in config.participants.items():
        while name not in answers and request.ask:
            hint = f" ({entry.hint})" if entry.hint else ""
            try:
                answers[name] = entry.cell(request.ask(f"{entry.question or name}{hint}"))
            except ValueError as error:
                say(f"Please {error}, or nothing if it is not known.")
        if name not in answers and request.kind == "real":
            raise UserError(
                f"the config asks for the subject's {name}; give it, as in --field {name}=VALUE, "
                "or leave VALUE empty"
            )
    return answers
