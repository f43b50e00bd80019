"""Gives a subject another ID."""

import shutil
from pathlib import Path

from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.contents import Contents
from experiments.storage.dataset import DataSet, check_subject_id
from experiments.storage.events import events_path, remove_table, unmatched_tables
from experiments.storage.participants import Participants
from experiments.storage.record import Record


def rename(data_set: DataSet, old: str, new: str) -> None:
    """Move a subject's records, and their row in participants.tsv, to an ID that is free.

    The new folder appears whole before the old one goes, so a crash leaves one or both.
    """
    data_set.require_subject(old)
    check_subject_id(new)
    if new.lower() == old.lower():
        raise UserError(f"{new} and {old} are one ID to Windows and macOS; go by way of a third")
    with data_set.holding(old), data_set.holding(new), data_set.editing():
        data_set.require_distinct(new)
        if new in data_set.subjects():
            raise UserError(f"there is a subject {new} already, and no one is overwritten")
        records, unread = data_set.records(old)
        for problem in (*unread.values(), *unmatched_tables(data_set, old)):
            raise UserError(problem)
        participants = Participants.read(data_set.root)
        participants.rename(old, new)
        _copy_folder(data_set, records, old, new)
        participants.save()
        for record in records:
            table = events_path(data_set, record)
            renamed = data_set.read(data_set.record_path(new, record.header.session))
            _keep_sidecar(table, events_path(data_set, renamed))
            remove_table(table)
        # First out of sight, so that a crash cannot leave half a subject.
        shutil.rmtree(data_set.folder(old).replace(_draft(data_set)))


def _draft(data_set: DataSet) -> Path:
    return data_set.root / "sourcedata" / ".renaming"


def _copy_folder(data_set: DataSet, records: list[Record], old: str, new: str) -> None:
    draft = _draft(data_set)
    shutil.rmtree(draft, ignore_errors=True)
    ours = shutil.ignore_patterns("sub-*.sqlite", "sub-*.sqlite-journal", ".sub-*")
    shutil.copytree(data_set.folder(old), draft, ignore=ours)
    for record in records:
        target = draft / data_set.record_path(new, record.header.session).name
        Contents.read(record.path).with_header({"subject": new}).write(target)
        if Record.read(target).rows != record.rows:
            raise UserError(f"the copy of {record.path} differs from it; nothing was renamed")
    shutil.rmtree(data_set.folder(new), ignore_errors=True)  # it has no file of a subject's
    draft.rename(data_set.folder(new))


def _keep_sidecar(old_table: Path, new_table: Path) -> None:
    """The lab may have added to it."""
    if (sidecar := old_table.with_suffix(".json")).exists():
        write_whole(new_table.with_suffix(".json"), sidecar.read_bytes())
