"""What each subject has done, what comes next, and whether their records agree."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from experiments.config.schema.study import SessionDay, StudyConfig
from experiments.errors import UserError, choose_from
from experiments.storage.changes import changed_keys
from experiments.storage.dataset import DataSet, EnrolmentFile
from experiments.storage.record import Record, start_time_of

State = Literal["waiting", "unfinished", "finished", "unreadable"]
StartTimes = dict[datetime, set[str]]  # the subjects who have a record that began at each time


@dataclass(frozen=True)
class Progress:
    """One subject's way through the sessions.

    Attributes:
        subject: The subject's ID.
        enrolment: Their group and their order of sessions.
        session_days: All that the subject is to do, in order, by label.
        withdrawn: Whether they have been withdrawn from the study.
        sessions: The record of each session of the config that has begun, under any name.
        records: The records that analyses may use, oldest first.
        problems: All that is wrong with the subject's files.
        obstacles: The problems that bar a session, by its name; under None, every session.
        ambiguities: Why a session may have been run already under another name. It is then run only
            if it is asked for by name.
    """

    subject: str
    enrolment: EnrolmentFile
    session_days: dict[str, SessionDay]
    withdrawn: bool
    sessions: dict[str, Record] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    obstacles: dict[str | None, str] = field(default_factory=dict)
    ambiguities: dict[str, str] = field(default_factory=dict)

    def state(self, session: str) -> State:
        """Say how far a session has got."""
        if record := self.sessions.get(session):
            return "finished" if record.finished else "unfinished"
        return "unreadable" if session in self.obstacles else "waiting"

    def day_before(self, label: str) -> str | None:
        """Give the label of a repeated session's previous day; None if there is none."""
        session, day = self.session_days[label]
        return SessionDay(session, day - 1).label if day and day > 1 else None

    def next_session(self, wanted: str | None = None) -> str:
        """Name the session to run: `wanted`, or an unfinished one, or the next in order.

        Raises:
            UserError: If there is none, or if running it could repeat or mix up trials.
        """
        choices = [k for k, day in self.session_days.items() if wanted in (None, k, day.session)]
        if wanted and not choices:
            raise UserError(
                f"{self.subject} has no session {wanted}; {choose_from(wanted, self.session_days)}"
            )
        for name in (None, *choices):
            if name in self.obstacles:
                raise UserError(self.obstacles[name])
        unfinished = [name for name in choices if self.state(name) == "unfinished"]
        waiting = [name for name in choices if self.state(name) == "waiting"]
        if not unfinished and not waiting:
            what = f"session {wanted}" if wanted else "every session"
            raise UserError(
                f"{self.subject} has finished {what}, and a finished session is never overwritten"
            )
        name = (unfinished or waiting)[0]
        if name in waiting and name in self.ambiguities and not wanted:
            raise UserError(self.ambiguities[name])
        if (before := self.day_before(name)) and self.state(before) != "finished":
            raise UserError(f"session {before} must be finished before {name}")
        return name


def progress_of(data_set: DataSet, subject: str, start_times: StartTimes | None = None) -> Progress:
    """Work out one subject's progress from their records.

    Args:
        data_set: Holds the records.
        subject: The subject's ID.
        start_times: When each of the data set's records began, if that has been read already.
    """
    records, unreadable = data_set.records(subject)
    enrolment = data_set.enrolment(subject) or EnrolmentFile(order=())
    session_days = {}
    for session in data_set.order_now(enrolment):
        for label, day in data_set.config.session_days.items():
            if day.session == session:
                session_days[label] = day
    progress = Progress(subject, enrolment, session_days, data_set.withdrawn(subject))
    for path, problem in unreadable.items():
        progress.problems.append(problem)
        owner, _, session = path.stem.partition("_ses-")
        if owner != f"sub-{subject}":  # a renamed folder, whose sessions must not be run again
            progress.obstacles[None] = problem
        elif session in session_days:
            progress.obstacles[session] = problem
    for record in records:
        _add_record(data_set.config, progress, record)
        progress.problems.extend(record.problems)
    shared = _shared_record(subject, records, start_times or _start_times(data_set))
    if contradiction := shared or _enrolled_twice(subject, enrolment, records):
        progress.problems.append(contradiction)
        progress.obstacles[None] = contradiction
        progress.records.clear()
    return progress


def progress_of_all(data_set: DataSet) -> list[Progress]:
    """Work out every subject's progress."""
    start_times = _start_times(data_set)
    return [progress_of(data_set, subject, start_times) for subject in data_set.subjects()]


def _enrolled_twice(subject: str, enrolment: EnrolmentFile, records: list[Record]) -> str | None:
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


def _start_times(data_set: DataSet) -> StartTimes:
    start_times: StartTimes = {}
    for subject in data_set.subjects():
        for path in data_set.folder(subject).glob(f"sub-{subject}_*.sqlite"):
            with suppress(UserError):  # it is reported with its own subject
                if time := start_time_of(path):
                    start_times.setdefault(time, set()).add(subject)
    return start_times


def _shared_record(subject: str, records: list[Record], start_times: StartTimes) -> str | None:
    """Say so if another subject has a copy of one of these records."""
    for record in records:
        if others := start_times.get(record.sittings[0].started, set()) - {subject}:
            return (
                f"subjects {subject} and {min(others)} contradict each other: both have the "
                f"session {record.path.name}, as when a renamed subject is copied back. Move the "
                "folder with the old ID out of the data folder"
            )
    return None


def _add_record(config: StudyConfig, progress: Progress, record: Record) -> None:
    """Enter a record under its session in the config, even if that has since been renamed."""
    name = record.header.session
    if name not in config.session_days:
        new_names = _possible_new_names(config, progress, record)
        alike = [k for k, day in new_names.items() if not changed_keys(config, record, day.session)]
        if len(alike) != 1:
            problem = f"{record.path} is of session {name}, which the config no longer has"
            progress.problems.append(problem)
            progress.records.append(record)
            for label in new_names:
                progress.ambiguities[label] = (
                    f"{problem}. If it is now called {label}, put its name back; if that is a new "
                    f"session, add --session {label}"
                )
            return
        problem = f"{record.path} is of session {name}, which the config now calls {alike[0]}"
        name = alike[0]
        progress.problems.append(problem)
        if not record.finished:
            progress.obstacles[name] = f"{problem}; put its name back to go on with it"
    if name in progress.sessions:
        progress.problems.append(
            f"{record.path} repeats {progress.sessions[name].path.name} under a new name, and is "
            "left out"
        )
    else:
        progress.sessions[name] = record
        progress.records.append(record)


def _possible_new_names(
    config: StudyConfig, progress: Progress, record: Record
) -> dict[str, SessionDay]:
    """The sessions with no record yet that this one's may have become, by a new name or by days."""
    header = record.header
    old_names = header.config["sessions"]
    assert isinstance(old_names, dict)
    return {
        label: day
        for label, day in config.session_days.items()
        if label not in progress.sessions
        and (day.session == header.session_in_config or day.session not in old_names)
        and (day.day or 1) == (header.day or 1)
    }
