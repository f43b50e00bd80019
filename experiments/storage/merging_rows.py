"""Brings a subject's row in from another computer's participants.tsv.

A cell that was mended there is taken, unless it was edited here too. Nothing that was deleted here
comes back, and every difference that remains is named.
"""

from pathlib import Path

from experiments.config.schema.participants import NOT_GIVEN
from experiments.storage.dataset import CellState, DataSet, Enrolled
from experiments.storage.participants import Participants
from experiments.storage.roster import deleted_columns, in_step, mark_withdrawal, updated_row


def merge_row(data_set: DataSet, subject: str, their_root: Path, stored: Enrolled) -> list[str]:
    """Merge one row, and save the table and the subject's enrolment.

    Args:
        data_set: It has the subject's enrolment, and the caller is `editing` it.
        subject: The ID.
        their_root: The other computer's data set, which is only read.
        stored: The subject's enrolment there.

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
    enrolment = updated_row(data_set, table, subject, enrolment, deleted)
    mark_withdrawal(table, subject, data_set.withdrawn(subject))
    deleted_there = {*stored.had_column} - {*their_table.header} if their_table.rows else set()
    theirs = in_step(their_table, subject, stored, asked, deleted_there)
    their_cells = their_table.cells(subject)
    states = dict(enrolment.cells or {})
    notes = []
    for name, there in (theirs.cells or {}).items():
        cell = their_cells.get(name, NOT_GIVEN)
        if name == "withdrawn" and cell in ("0", "1", NOT_GIVEN):  # it follows the subject's folder
            continue
        here = states.setdefault(name, CellState())
        place = f"{name} of sub-{subject}"
        if here.digest == there.digest:
            edits = max(here.edits, there.edits)
            was_deleted_here = here.edited_here and not here.digest
            states[name] = CellState(digest=here.digest, edits=edits, edited_here=was_deleted_here)
        elif name in deleted:
            notes.append(
                f"the column {name} was deleted from {table.path}, so it is not brought in. To "
                "have it for new subjects, put its heading back and merge again; for the others, "
                f"copy their cells from {their_table.path}"
            )
        elif not there.digest:
            if there.edits:
                notes.append(f"{place} was deleted in {their_table.path}, but is kept here")
        elif not here.digest and here.edited_here:
            notes.append(
                f"{place} was deleted here, but is still in {their_table.path}. If that was not "
                "meant, copy it from there"
            )
        elif not here.digest or _is_newer(there, here, (stored.cells or {}).get(name)):
            if here.digest:
                notes.append(f"{place} was {table.cells(subject)[name]}, and is now {cell}")
            table.put(subject, {name: cell})
            states[name] = CellState(digest=there.digest, edits=there.edits)
        else:
            notes.append(
                f"{place} is {cell} in {their_table.path}, but stays {table.cells(subject)[name]} "
                f"here, which is not known to be older. If that is wrong, mend {table.path}"
            )
    # Whatever they were asked there is not asked again.
    answers = dict.fromkeys(theirs.participant, NOT_GIVEN) | enrolment.participant
    enrolment = enrolment.model_copy(update={"participant": answers, "cells": states})
    table.save()
    data_set.save_enrolment(subject, in_step(table, subject, enrolment, asked, deleted))
    return notes


def _is_newer(there: CellState, here: CellState, there_before: CellState | None) -> bool:
    """Whether the other computer's cell is a mend of the one here."""
    if there_before and there_before.digest == here.digest:
        return True
    return not here.edited_here and there.edits >= max(here.edits, 1)
