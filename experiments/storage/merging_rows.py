"""Brings a subject's row in from another computer's participants.tsv.

A cell that was mended there is taken, unless it was edited here too. Nothing that was deleted here
comes back, and every difference that remains is named.
"""

from pathlib import Path

from experiments.config.schema.participants import NOT_GIVEN
from experiments.storage.dataset import CellState, DataSet, EnrolmentFile
from experiments.storage.participants import Participants
from experiments.storage.roster import deleted_columns, mark_withdrawal, reconcile_row, update_row


def merge_row(
    data_set: DataSet, subject: str, their_root: Path, stored: EnrolmentFile
) -> list[str]:
    """Merge one row, and save the table and the subject's enrolment.

    Args:
        data_set: This computer's data set, within `lock_shared_files`. It has the subject.
        subject: The ID.
        their_root: The other computer's data set, which is only read.
        stored: The subject's enrolment as it is stored on the other computer.

    Returns:
        A note on each cell that was changed, or that still differs.

    Raises:
        UserError: If either table cannot be read.
    """
    table = Participants.read(data_set.root)
    their_table = Participants.read(their_root)
    asked = data_set.config.participants
    deleted = deleted_columns(data_set, table)
    enrolment = data_set.enrolment(subject)
    assert enrolment is not None
    enrolment = update_row(data_set, table, subject, enrolment, deleted)
    mark_withdrawal(table, subject, data_set.withdrawn(subject))
    their_deleted = set(stored.had_column) - set(their_table.header) if their_table.rows else set()
    their_enrolment = reconcile_row(their_table, subject, stored, asked, their_deleted)
    their_cells = their_table.cells(subject)
    states = dict(enrolment.cells or {})
    notes = []
    for name, theirs in (their_enrolment.cells or {}).items():
        cell = their_cells.get(name, NOT_GIVEN)
        if name == "withdrawn" and cell in ("0", "1", NOT_GIVEN):  # it follows the subject's folder
            continue
        ours = states.setdefault(name, CellState())
        label = f"{name} of sub-{subject}"
        if ours.digest == theirs.digest:
            edits = max(ours.edits, theirs.edits)
            was_deleted_here = ours.edited_here and not ours.digest
            states[name] = CellState(digest=ours.digest, edits=edits, edited_here=was_deleted_here)
        elif name in deleted:
            notes.append(
                f"the column {name} was deleted from {table.path}, so it is not brought in. To "
                "have it for new subjects, put its heading back and merge again; for the others, "
                f"copy their cells from {their_table.path}"
            )
        elif not theirs.digest:
            if theirs.edits:
                notes.append(f"{label} was deleted in {their_table.path}, but is kept here")
        elif not ours.digest and ours.edited_here:
            notes.append(
                f"{label} was deleted here, but is still in {their_table.path}. If that was not "
                "meant, copy it from there"
            )
        elif not ours.digest or _is_newer(theirs, ours, (stored.cells or {}).get(name)):
            if ours.digest:
                notes.append(f"{label} was {table.cells(subject)[name]}, and is now {cell}")
            table.put(subject, {name: cell})
            states[name] = CellState(digest=theirs.digest, edits=theirs.edits)
        else:
            notes.append(
                f"{label} is {cell} in {their_table.path}, but stays {table.cells(subject)[name]} "
                "here, because psilab cannot tell that the other entry is newer. If that is wrong, "
                f"edit {table.path}"
            )
    # Whatever they were asked there is not asked again.
    answers = dict.fromkeys(their_enrolment.participant, NOT_GIVEN) | enrolment.participant
    enrolment = enrolment.model_copy(update={"participant": answers, "cells": states})
    table.save()
    data_set.save_enrolment(subject, reconcile_row(table, subject, enrolment, asked, deleted))
    return notes


def _is_newer(theirs: CellState, ours: CellState, theirs_before: CellState | None) -> bool:
    """Say whether the other computer's cell is a correction of this computer's."""
    if theirs_before and theirs_before.digest == ours.digest:
        return True
    return not ours.edited_here and theirs.edits >= max(ours.edits, 1)
