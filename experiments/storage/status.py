"""Who has done what in a data set, as `psilab status` reports it."""

from collections import Counter
from contextlib import suppress
from typing import NotRequired, TypedDict

from experiments.config.counterbalancing import Order, orders
from experiments.errors import UserError
from experiments.storage.dataset import DataSet
from experiments.storage.events import unmatched_tables
from experiments.storage.progress import Progress, State, everyone


class SessionStatus(TypedDict):
    """A session that has begun."""

    state: State
    trials: NotRequired[int]
    planned: NotRequired[int]


class SubjectStatus(TypedDict):
    """One subject's row."""

    subject: str
    order: list[str]
    withdrawn: bool
    sessions: dict[str, SessionStatus]
    next: str | None


class OrderStatus(TypedDict):
    """How many subjects have an order."""

    order: Order
    subjects: int


class Status(TypedDict):
    """A whole data set."""

    folder: str
    subjects: list[SubjectStatus]
    orders: list[OrderStatus]
    next_order: Order
    problems: list[str]


def status_of(data_set: DataSet) -> Status:
    """Sum a data set up. A file that cannot be read is a problem, and hides nothing else."""
    subjects = everyone(data_set)
    uses = Counter(tuple(subject.order) for subject in subjects if not subject.withdrawn)
    every = dict.fromkeys([*orders(data_set.config), *uses])
    problems = [problem for subject in subjects for problem in subject.problems]
    return Status(
        folder=str(data_set.root),
        subjects=[_subject(subject) for subject in subjects],
        orders=[OrderStatus(order=order, subjects=uses[order]) for order in every],
        next_order=data_set.next_order(),
        problems=problems + unmatched_tables(data_set),
    )


def _subject(progress: Progress) -> SubjectStatus:
    sessions, coming = {}, None
    for name in progress.order:
        if (state := progress.state(name)) != "waiting":
            sessions[name] = SessionStatus(state=state)
        if record := progress.sessions.get(name):
            sessions[name]["trials"] = record.tally()["used"]
            sessions[name]["planned"] = record.header.planned_trials
    with suppress(UserError):
        coming = progress.next_session()
    return SubjectStatus(
        subject=progress.subject,
        order=progress.order,
        withdrawn=progress.withdrawn,
        sessions=sessions,
        next=coming,
    )
