"""Keeps participants.tsv and the subjects' enrolments in step.

psilab writes each cell once, and from then on the table is the truth. What the lab mends or deletes
there is mended or erased in psilab's own copies, and is never written back.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from experiments.config.schema.participants import NOT_GIVEN
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.contents import Contents
from experiments.storage.dataset import CellState, DataSet, EnrolmentFile
from experiments.storage.displaced import SUPERSEDED
from experiments.storage.events import json_text, read_sidecar
from experiments.storage.headers import column
from experiments.storage.participants import Participants
from experiments.storage.record import Record, header_entry
from experiments.terminal import say

_PSILAB_COLUMNS = {
    "session_order": column("The order of sessions that the subject was given"),
    "withdrawn": column("1 if the subject withdrew, and is left out of analyses"),
}


def add_answers(data_set: DataSet, subject: str, answers: Mapping[str, str]) -> None:
    """Keep a subject's new answers in their enrolment, until participants.tsv takes them.

    Args:
        data_set: The data set in which the subject is enrolled.
        subject: The ID.
        answers: Their answers to the config's `participants`, by name. None replaces an older one.
    """
    with data_set.lock_shared_files():
        enrolment = data_set.enrolment(subject)
        if enrolment is None:
            return
        new = answers.keys() - enrolment.participant.keys()
        if not new:
            return
        had_column = enrolment.had_column
        with suppress(UserError, OSError):  # the answers are kept whatever ails the table
            had_column += tuple(sorted(new & {*Participants.read(data_set.root).header}))
        changes = {"participant": {**answers, **enrolment.participant}, "had_column": had_column}
        data_set.save_enrolment(subject, enrolment.model_copy(update=changes))


def show_withdrawal(data_set: DataSet, subject: str) -> None:
    """Put a change by `psilab withdraw` in the table, or the old cell would pass for an edit."""
    with (
        suppress(UserError, OSError),
        data_set.lock_shared_files(),
    ):  # the next update tells of any fault
        table = Participants.read(data_set.root)
        if table.has_row(subject):
            mark_withdrawal(table, subject, data_set.withdrawn(subject))
            table.save()


def update_participants(data_set: DataSet, subjects: Iterable[str]) -> None:
    """Add what is new to participants.tsv, and take over the lab's changes to it.

    Args:
        data_set: The data set, within `lock_shared_files`.
        subjects: The IDs of those who are to have a row.

    Raises:
        UserError: If the table cannot be read. Nothing has then changed.
    """
    try:
        table = Participants.read(data_set.root)
    except UserError as error:
        raise UserError(f"{error}. Until then, psilab will not change that file") from None
    deleted = deleted_columns(data_set, table)
    updated = {}
    for subject in subjects:
        if enrolment := data_set.enrolment(subject):
            _warn_of_edited_withdrawal(table, subject, enrolment, data_set.withdrawn(subject))
            updated[subject] = update_row(data_set, table, subject, enrolment, deleted)
        mark_withdrawal(table, subject, data_set.withdrawn(subject))
    table.save()  # first, so that no answer counts as written unless it is
    for name in sorted(deleted & {*table.header} & {*data_set.config.participants}):
        say(
            f"Note: {table.path} has the column {name} again, for new answers only. To stop asking "
            "for it, take it out of the config's participants."
        )
    for subject, enrolment in updated.items():
        if enrolment != data_set.enrolment(subject):
            data_set.save_enrolment(subject, enrolment)
        if _has_edited_answers(enrolment):
            # A subject who is in a session is left to the next command.
            with suppress(UserError), data_set.lock_subject(subject):
                erase_from_records(data_set, subject)
    _describe_columns(data_set, table)


def update_row(
    data_set: DataSet,
    table: Participants,
    subject: str,
    enrolment: EnrolmentFile,
    deleted: Collection[str],
) -> EnrolmentFile:
    """Bring one subject's row up to date in memory, and give the enrolment that goes with it.

    If the whole row has gone, it is not known whether that was meant. The answers that it had are
    then neither put back nor lost, but set aside.
    """
    if lost := _lost_answers(table, subject, enrolment):
        path = data_set.root / "sourcedata" / SUPERSEDED / f"sub-{subject}_answers.json"
        write_whole(path, json_text(read_sidecar(path) | lost))
        say(
            f"Note: the row of sub-{subject} has gone from {table.path}, and its answers are not "
            f"put back. They are kept in {path}. To have them again, copy them into the table, or "
            "replace it with a backup's or another computer's. Then delete that file."
        )
    return reconcile_row(table, subject, enrolment, data_set.config.participants, deleted)


def reconcile_row(
    table: Participants,
    subject: str,
    enrolment: EnrolmentFile,
    asked: Iterable[str],
    deleted: Collection[str] = (),
) -> EnrolmentFile:
    """Fill in, in memory, the cells that psilab has never written, and note all the others.

    Args:
        table: The table, to which the subject's row is added if need be.
        subject: The ID.
        enrolment: The subject's enrolment, as it is stored.
        asked: The names under the config's `participants`.
        deleted: Columns that the lab has deleted. psilab's own stay so for new subjects too.

    Returns:
        The enrolment, with the answers as the table now has them.
    """
    states = _written_states(table, enrolment)
    for name in enrolment.had_column:
        if name in deleted:  # since the answer was given, so it goes as if it had been written
            states.setdefault(name, CellState(digest=digest(enrolment.participant[name])))
    psilab_cells = _psilab_cells(enrolment)
    if not table.has_row(subject):
        states = {name: state for name, state in states.items() if name not in psilab_cells}
    wanted = {name: cell for name, cell in psilab_cells.items() if name not in deleted}
    wanted = enrolment.participant | wanted
    unwritten = {name: cell for name, cell in wanted.items() if name not in states}
    table.fill(subject, unwritten)
    for name, cell in unwritten.items():
        earlier = (enrolment.cells or {}).get(name, CellState())
        states[name] = earlier.model_copy(update={"digest": digest(cell)})
    cells = table.cells(subject)
    for name in dict.fromkeys([*states, *cells]):
        last_seen = states.get(name, CellState())
        current = digest(cells.get(name, NOT_GIVEN))
        if current != last_seen.digest:
            states[name] = CellState(digest=current, edits=last_seen.edits + 1, edited_here=True)
    answered = [*enrolment.participant, *(name for name in asked if name in cells)]
    answers = {name: cells.get(name, NOT_GIVEN) for name in answered}
    return enrolment.model_copy(update={"participant": answers, "cells": states})


def _lost_answers(table: Participants, subject: str, enrolment: EnrolmentFile) -> dict[str, str]:
    """Give the answers that a subject's row had, if the row as a whole has gone."""
    cells = table.cells(subject)
    # An older enrolment does not say what was written, but such a row always had psilab's columns.
    never_written = enrolment.cells is None and not cells.keys() & _PSILAB_COLUMNS.keys()
    if table.has_row(subject) and not never_written:
        return {}
    written = _written_states(table, enrolment)
    return {
        name: answer
        for name, answer in enrolment.participant.items()
        if name in written and name not in cells and answer != NOT_GIVEN
    }


def deleted_columns(data_set: DataSet, table: Participants) -> set[str]:
    """Name the columns in which someone had a cell, and which the table no longer has."""
    had: set[str] = set()
    for subject in filter(table.has_row, data_set.subjects()):
        if enrolment := data_set.enrolment(subject):
            states = _written_states(table, enrolment)
            had |= {name for name, state in states.items() if state.digest or state.edited_here}
    return had - {*table.header}


def erase_from_records(data_set: DataSet, subject: str) -> None:
    """Take out of a subject's records each answer that the lab has since mended or deleted.

    Only older records hold answers. Call this within `lock_subject`.
    """
    enrolment = data_set.enrolment(subject)
    if enrolment is None or not _has_edited_answers(enrolment):
        return
    for path in data_set.record_paths(subject):
        with suppress(UserError):  # a record that does not open is a problem of its own
            stored = header_entry(path, "participant") or {}
            kept = dict(stored.items() & enrolment.participant.items())
            if kept != stored:
                Record.read(path)  # so that a damaged record is left untouched
                Contents.read(path).with_header({"participant": kept}).write(path)
                data_set.forget(path)


def digest(cell: str) -> str:
    """Give a short hash, to tell later whether a cell has changed. An empty cell has none."""
    return "" if cell == NOT_GIVEN else hashlib.sha256(cell.encode()).hexdigest()[:12]


def _psilab_cells(enrolment: EnrolmentFile) -> dict[str, str]:
    cells = {"session_order": ",".join(enrolment.order)}
    if enrolment.group:
        cells["group"] = enrolment.group
    return cells | {"withdrawn": "0"}


def _written_states(table: Participants, enrolment: EnrolmentFile) -> dict[str, CellState]:
    """Give the state of each of the subject's cells that has been written to this table."""
    root = table.path.parent
    if not table.path.exists() and not (root / "dataset_description.json").exists():
        # There is only sourcedata, as in a backup, so every answer is written afresh.
        # Only the cells that someone has deleted count as written.
        states = enrolment.cells or {}
        return {name: state for name, state in states.items() if state.edits and not state.digest}
    if enrolment.cells is not None:
        return dict(enrolment.cells)
    written = enrolment.participant | _psilab_cells(enrolment)
    return {name: CellState(digest=digest(cell)) for name, cell in written.items()}


def _has_edited_answers(enrolment: EnrolmentFile) -> bool:
    return any(enrolment.was_edited(name) for name in enrolment.participant)


def _warn_of_edited_withdrawal(
    table: Participants, subject: str, enrolment: EnrolmentFile, withdrawn: bool
) -> None:
    correct = str(int(withdrawn))
    cell = table.cells(subject).get("withdrawn", correct)
    will_be_reset = cell in ("0", "1")
    already_warned = (enrolment.cells or {}).get("withdrawn", CellState()).digest == digest(cell)
    if cell != correct and (will_be_reset or not already_warned):
        state = "is still withdrawn" if withdrawn else "has NOT been withdrawn"
        reset = f", and is set back to {correct}" if will_be_reset else ""
        undo = " --undo" if withdrawn else ""
        say(
            f"Take care: withdrawn is {cell} for sub-{subject} in {table.path}{reset}. The subject "
            f"{state}; to change that, give psilab withdraw --subject {subject}{undo}."
        )


def mark_withdrawal(table: Participants, subject: str, withdrawn: bool) -> None:
    """Set a subject's `withdrawn` cell in memory, unless the lab has written its own words there.

    Even a deleted column comes back for a withdrawal, since analyses of the tables go by it.
    """
    is_psilabs = table.cells(subject).get("withdrawn", "0") in ("0", "1")
    if is_psilabs and (withdrawn or "withdrawn" in table.header):
        table.put(subject, {"withdrawn": str(int(withdrawn))})


def _describe_columns(data_set: DataSet, table: Participants) -> None:
    """Add to participants.json only those of the table's columns that it lacks."""
    columns = dict(_PSILAB_COLUMNS)
    for name, entry in data_set.config.participants.items():
        levels = {choice: choice for choice in entry.choices}
        columns[name] = column(entry.question or name, entry.unit, **levels)
    if groups := data_set.config.groups:
        levels = {group: group for group in groups}
        columns["group"] = column("The group that the subject was put in", **levels)
    columns = {name: entry for name, entry in columns.items() if name in table.header}
    path = data_set.root / "participants.json"
    described = read_sidecar(path)
    if columns.keys() - described.keys():
        write_whole(path, json_text(columns | described))
