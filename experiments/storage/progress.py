"""What each subject has done, what comes next, and whether their records agree."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from experiments.config.schema.study import SessionDay
from experiments.errors import UserError, choose_from
from experiments.storage.changes import changed_keys
from experiments.storage.dataset import DataSet, EnrolmentFile
from experiments.storage.record import Record, start_time_of

State = Literal["waiting", "unfinished", "finished", "unreadable"]
Beginnings = dict[datetime, set[str]]  # the subjects who have a record that began at each time


@dataclass(frozen=True)
class Progress:
    """One subject's way through the sessions.

    Attributes:
        session_days: All that the subject is to do, in order, by label.
        sessions: The record of each session of the config that has begun, under any name.
        records: Those that analyses may use, oldest first.
        problems: All that is wrong with the subject's files.
        obstacles: The problems that bar a session, by its name; under None, every session.
        doubts: Those that bar a session unless it is asked for by name.
    """

    subject: str
    enrolment: EnrolmentFile
    session_days: dict[str, SessionDay]
    withdrawn: bool
    sessions: dict[str, Record] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    obstacles: dict[str | None, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)

    def state(self, session: str) -> State:
        """Say how far a session has got."""
        if record := self.sessions.get(session):
            return "finished" if record.finished else "unfinished"
        return "unreadable" if session in self.obstacles else "waiting"

    def day_before(self, label: str) -> str | None:
        """Name the day that comes before one of a repeated session's."""
        session, day = self.session_days[label]
        return SessionDay(session, day - 1).label if day and day > 1 else None

    def next_session(self, wanted: str | None = None) -> str:
        """Name the session to run: `wanted`, or an unfinished one, or the next in order.

        Raises:
            UserError: If there is none, or if running it could repeat or mix up trials.
        """
        choices = [
            label
            for label, visit in self.session_days.items()
            if wanted in (None, label, visit.session)
        ]
        if wanted and not choices:
            raise UserError(
                f"{self.subject} has no session {wanted}; {choose_from(wanted, self.session_days)}"
            )
        for name in (None, *choices):
            if name in self.obstacles:
                raise UserError(self.obstacles[name])
        for state in ("unfinished", "waiting"):
            for name in choices:
                if self.state(name) == state:
                    if state == "waiting" and name in self.doubts and not wanted:
                        raise UserError(self.doubts[name])
                    if (before := self.day_before(name)) and self.state(before) != "finished":
                        raise UserError(f"session {before} must be finished before {name}")
                    return name
        what = f"session {wanted}" if wanted else "every session"
        raise UserError(
            f"{self.subject} has finished {what}, and a finished session is never overwritten"
        )


def progress_of(data_set: DataSet, subject: str, beginnings: Beginnings | None = None) -> Progress:
    """Work out one subject's progress from their records."""
    records, unread = data_set.records(subject)
    enrolment = data_set.enrolment(subject) or EnrolmentFile(order=())
    every = data_set.config.session_days.values()
    visits = {
        v.label: v for name in data_set.order_now(enrolment) for v in every if v.session == name
    }
    progress = Progress(
        subject, enrolment, visits, data_set.withdrawn(subject), problems=[*unread.values()]
    )
    for path, problem in unread.items():
        owner, _, session = path.stem.partition("_ses-")
        if owner != f"sub-{subject}":  # a renamed folder, whose sessions must not be run again
            progress.obstacles[None] = problem
        elif session in visits:
            progress.obstacles[session] = problem
    for record in records:
        _place(data_set, progress, record)
        progress.problems.extend(record.problems)
    twin = _twin(subject, records, beginnings or _beginnings(data_set))
    if contradiction := twin or clash(subject, enrolment, records):
        progress.problems.append(contradiction)
        progress.obstacles[None] = contradiction
        progress.records.clear()
    return progress


def everyone(data_set: DataSet) -> list[Progress]:
    """Work out every subject's progress."""
    beginnings = _beginnings(data_set)
    return [progress_of(data_set, subject, beginnings) for subject in data_set.subjects()]


def clash(subject: str, enrolment: EnrolmentFile, records: list[Record]) -> str | None:
    """Say so if records under one ID come from two enrolments, and so perhaps from two people."""
    people: dict[object, Record] = {}
    for record in records:
        if record.sittings[0].started not in enrolment.vouched_for:
            people.setdefault((record.header.person, record.header.order), record)
    if len(people) < 2:
        return None
    first, second, *_ = (record.path for record in people.values())
    return (
        f"{first} and {second.name} contradict each other: subject {subject} was enrolled twice, "
        "as on two computers. If they are two people, move one's records out of the data folder, "
        "give that person a new ID with psilab rename on their own computer, and psilab merge; "
        f"if one person, say so with psilab merge --same-person {subject}"
    )


def _beginnings(data_set: DataSet) -> Beginnings:
    found: Beginnings = {}
    for subject in data_set.subjects():
        for path in data_set.folder(subject).glob(f"sub-{subject}_*.sqlite"):
            with suppress(UserError):  # it is reported with its own subject
                if time := start_time_of(path):
                    found.setdefault(time, set()).add(subject)
    return found


def _twin(subject: str, records: list[Record], beginnings: Beginnings) -> str | None:
    for record in records:
        for other in sorted(beginnings.get(record.sittings[0].started, set()) - {subject}):
            return (
                f"subjects {subject} and {other} contradict each other: both have the session "
                f"{record.path.name}, as when a renamed subject is copied back. Move the folder "
                "with the old ID out of the data folder"
            )
    return None


def _place(data_set: DataSet, progress: Progress, record: Record) -> None:
    """Finds a record's session in the config, even if that has since been renamed."""
    config, header, name = data_set.config, record.header, record.header.session
    if name not in config.session_days:
        known = header.config["sessions"]
        assert isinstance(known, dict)
        newer = {
            label: visit
            for label, visit in config.session_days.items()
            if label not in progress.sessions
            and (visit.session == header.session_in_config or visit.session not in known)
            if (visit.day or 1) == (header.day or 1)
        }
        alike = [k for k, visit in newer.items() if not changed_keys(config, record, visit.session)]
        if len(alike) != 1:
            problem = f"{record.path} is of session {name}, which the config no longer has"
            progress.problems.append(problem)
            progress.records.append(record)
            for other in newer:
                progress.doubts[other] = (
                    f"{problem}. If it is now called {other}, put its name back; if that is a new "
                    f"session, add --session {other}"
                )
            return
        problem = f"{record.path} is of session {name}, which the config now calls {alike[0]}"
        progress.problems.append(problem)
        if not record.finished:
            progress.obstacles[alike[0]] = f"{problem}; put its name back to go on with it"
        name = alike[0]
    if name in progress.sessions:
        progress.problems.append(
            f"{record.path} repeats {progress.sessions[name].path.name} under a new name, and is "
            "left out"
        )
    else:
        progress.sessions[name] = record
        progress.records.append(record)
