"""Who has done what in a data set, as `psilab status` reports it."""

from collections import Counter
from contextlib import suppress

from typing_extensions import NotRequired, TypedDict

from experiments.config.counterbalancing import Order, orders
from experiments.errors import UserError
from experiments.storage.dataset import DataSet
from experiments.storage.events import unmatched_tables
from experiments.storage.progress import Progress, State, progress_of_all
from stimuli.devices.tracker.files import reminders


class SessionStatus(TypedDict):
    """A session that has begun."""

    state: State
    trials: NotRequired[int]
    planned: NotRequired[int]


class SubjectStatus(TypedDict):
    """One subject's enrolment, notes and sessions."""

    subject: str
    group: str | None
    order: list[str]
    withdrawn: bool
    notes: list[str]
    sessions: dict[str, SessionStatus]
    next: str | None


class OrderStatus(TypedDict):
    """How many subjects have an order."""

    group: str | None
    order: Order
    subjects: int


class Status(TypedDict):
    """The subjects of a data set, its counterbalancing, and the problems with its files."""

    folder: str
    subjects: list[SubjectStatus]
    orders: list[OrderStatus]
    groups: dict[str, int]  # how many subjects each has
    next_order: Order | None  # None if that depends on the group
    problems: list[str]


def status_of(data_set: DataSet) -> Status:
    """Summarise a data set. A file that cannot be read is a problem, and hides nothing else."""
    subjects = progress_of_all(data_set)
    config = data_set.config
    enrolments = list(data_set.taking_part())
    counts = Counter((enrolment.group, data_set.order_now(enrolment)) for enrolment in enrolments)
    group_sizes = Counter(enrolment.group for enrolment in enrolments)
    possible = [
        (group, order) for group in config.groups or [None] for order in orders(config, group)
    ]
    problems = [problem for subject in subjects for problem in subject.problems]
    for subject in data_set.subjects():
        problems += reminders(data_set.folder(subject))
    return Status(
        folder=str(data_set.root),
        subjects=[_subject_status(data_set, subject) for subject in subjects],
        orders=[
            OrderStatus(group=group, order=order, subjects=counts[group, order])
            for group, order in dict.fromkeys([*possible, *counts])
        ],
        groups={name: group_sizes[name] for name in config.groups},
        next_order=None if config.groups else data_set.next_order(),
        problems=problems + unmatched_tables(data_set),
    )


def _subject_status(data_set: DataSet, progress: Progress) -> SubjectStatus:
    sessions = {}
    for name in progress.session_days:
        if (state := progress.state(name)) != "waiting":
            sessions[name] = SessionStatus(state=state)
        if record := progress.sessions.get(name):
            sessions[name]["trials"] = record.tally()["used"]
            sessions[name]["planned"] = record.header.planned_trials
    next_session = None
    with suppress(UserError):  # all are finished, or a problem bars the next
        next_session = progress.next_session()
    return SubjectStatus(
        subject=progress.subject,
        group=progress.enrolment.group,
        order=list(data_set.order_now(progress.enrolment)),
        notes=data_set.notes(progress.subject),
        withdrawn=progress.withdrawn,
        sessions=sessions,
        next=next_session,
    )
