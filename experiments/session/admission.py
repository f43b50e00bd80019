"""Admits a subject to their next session, or refuses to, before any record is touched."""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from experiments.config.observers import ObserverChoice
from experiments.config.schema.study import StudyConfig
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.session.intent import require_clear_intent
from experiments.session.plan import Plan
from experiments.session.planning import new_plan, recorded_plan
from experiments.storage.bids import update_tables
from experiments.storage.changes import design_changes, design_warnings, with_easy_trials_of
from experiments.storage.dataset import DataSet, EnrolmentFile
from experiments.storage.events import unmatched_tables
from experiments.storage.headers import Enrolment, Kind
from experiments.storage.progress import Progress, progress_of
from experiments.storage.record import Record
from experiments.storage.roster import add_answers, erase_from_records
from experiments.storage.versions import edits_since_last_run
from experiments.terminal import duration, say


@dataclass(frozen=True)
class Request:
    """The options of `psilab run`, each of which its `--help` explains.

    Attributes:
        participant: Answers to the config's `participants`, as `--field` gives them.
        ask: Puts a question to the technician. With None, nothing is asked.
        before_new: Checks the study before a new session, but never one that has begun.
        rehearsal: With `no_display`, leaves out the live view, and writes the trials in one go.
    """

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
    rehearsal: bool = False
    before_new: Callable[[Study], None] | None = None

    @property
    def kind(self) -> Kind:
        """The data set that the session belongs in."""
        if self.observer:
            return "simulated"
        return "pilot" if self.pilot else "real"


@dataclass(frozen=True)
class Admission:
    """A subject who may now sit one session.

    Attributes:
        request: What the technician asked for.
        data_set: The one that the record belongs in.
        enrolment: The subject's group and orders.
        label: The session's name, with its day.
        plan: All that fixes the session's trials.
        seed: As `--seed` gives it.
        begun: The session's record, if it has a trial already.
        problems: Those that the technician has accepted, such as an early start.
    """

    request: Request
    data_set: DataSet
    enrolment: Enrolment
    label: str
    plan: Plan
    seed: int
    begun: Record | None
    problems: list[str]

    @property
    def path(self) -> Path:
        """Where the session's record lies, or will."""
        return self.data_set.record_path(self.request.subject, self.label)


@contextmanager
def admit(study: Study, request: Request) -> Iterator[Admission]:
    """Enrol a new subject, choose their session, and hold them against other runs meanwhile.

    Raises:
        UserError: If no session is due, or running it could repeat or mix up trials.
    """
    data_set = DataSet.of(study, request.data, request.kind)
    subject = request.subject
    with data_set.admit(subject, request.order, request.group, request.seed) as enrolment:
        update_tables(data_set)  # an earlier run may have been killed before it wrote its table
        erase_from_records(data_set, subject)  # which that leaves to whoever holds the subject
        progress = progress_of(data_set, subject)
        label = progress.next_session(request.session)
        for problem in unmatched_tables(data_set, subject):
            say(f"Take care: {problem}.")
        problems = []
        if begun := progress.sessions.get(label):
            _require_as_begun(study, request, begun)
            seed = begun.header.seed
            plan = recorded_plan(study, begun)
        else:
            require_clear_intent(study)
            if request.before_new:
                request.before_new(study)
            problems = _too_soon(study.config, request, progress, label)
            seed = secrets.randbits(32) if request.seed is None else request.seed
            plan = new_plan(study, data_set, progress, label, seed, request.observer)
            _announce_edits(study, request, data_set, progress, label)
            if not progress.records:
                say(f"Subject {subject} is new.")
        enrolment = data_set.enrolment(subject) or enrolment  # as participants.tsv now has it
        add_answers(data_set, subject, _participant(study.config, request, enrolment))
        yield Admission(request, data_set, enrolment, label, plan, seed, begun, problems)


def _require_as_begun(study: Study, request: Request, record: Record) -> None:
    began = record.header
    if changes := design_changes(with_easy_trials_of(study, record), record):
        raise UserError(
            f"session {began.session} began before the design was edited. These have changed: "
            f"{'; '.join(changes[:20])}. Undo the changes to resume it, or give the new design its "
            "own `study` name"
        )
    if request.seed not in (None, began.seed):
        raise UserError(f"this session began with --seed {began.seed}; give that one, or none")
    if request.observer != began.observer:
        raise UserError(f"this session began with --observer {began.observer}; give that one")


def _announce_edits(
    study: Study, request: Request, data_set: DataSet, progress: Progress, label: str
) -> None:
    """Say what has been edited since this subject, or anyone, last sat. At a terminal, ask."""
    edits = edits_since_last_run(study, data_set, progress.session_days[label].session)
    for line in dict.fromkeys([*design_warnings(study, progress.records), *edits]):
        say(line)
    if not edits:
        return
    say(
        "Sessions from before and after an edit are analysed separately, unless the edit changed "
        "only the models, the stopping rules or the easy trials."
    )
    answer = request.ask("Go on with the edited design? (y/n)") if request.ask else "y"
    if answer.strip().lower() not in ("y", "yes"):
        raise UserError("the session was not started; undo the edit, or answer y to go on with it")


def _too_soon(config: StudyConfig, request: Request, progress: Progress, label: str) -> list[str]:
    gap_h = config.sessions[progress.session_days[label].session].least_gap_h
    if not (before := progress.day_before(label)) or not gap_h or request.kind != "real":
        return []
    since_s = (datetime.now(timezone.utc) - progress.sessions[before].ended).total_seconds()
    if since_s >= 3600 * gap_h:
        return []
    problem = (
        f"session {label} must start at least {gap_h:g} h after {before}, which ended "
        f"{duration(max(since_s, 0))} ago"
    )
    if not request.early:
        raise UserError(
            f"{problem}; wait {duration(3600 * gap_h - since_s)}, or add --early to start now, "
            "which is noted in the record"
        )
    return [problem]


def _participant(config: StudyConfig, request: Request, enrolment: EnrolmentFile) -> dict[str, str]:
    """Give the subject's fields, and ask for those that are missing."""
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
                f"{name} was given as {answers[name]} at enrolment; to correct it, edit "
                "participants.tsv"
            )
    for name, entry in config.participants.items():
        while name not in answers and request.ask:
            hint = f" ({entry.hint})" if entry.hint else ""
            try:
                answers[name] = entry.cell(request.ask(f"{entry.question or name}{hint}"))
            except ValueError as error:
                say(f"Please {error}, or leave it empty if it is not known.")
        if name not in answers and request.kind == "real":
            raise UserError(
                f"the config asks for the subject's {name}; give it, as in --field {name}=VALUE, "
                "or leave VALUE empty"
            )
    return answers
