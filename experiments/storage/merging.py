"""Brings other computers' records into a study's data sets. No trial is ever overwritten."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.contents import Contents
from experiments.storage.dataset import (
    ENROLMENT,
    DataSet,
    EnrolmentFile,
    check_subject_id,
    other_files,
)
from experiments.storage.displaced import SUPERSEDED
from experiments.storage.headers import Kind
from experiments.storage.merging_rows import merge_row
from experiments.storage.record import Record


@dataclass
class Merged:
    """What `merge` did. Each record is given by its path in this computer's data set.

    Attributes:
        added: The records that were new here.
        lengthened: The records that were replaced by a copy that had gone further.
        already_here: The records that stay as they were.
        notes: What else the user should know.
    """

    added: list[Path] = field(default_factory=list)
    lengthened: list[Path] = field(default_factory=list)
    already_here: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class _Subject:
    """One subject's records as they will stand after the merge."""

    data_set: DataSet
    name: str
    sessions: dict[str, Record]
    folders: dict[Path, EnrolmentFile] = field(default_factory=dict)  # that have been taken in

    def take(self, records: list[Record], same_person: bool) -> None:
        """Take in, in memory, the subject's records from one folder."""
        folder = records[0].path.parent
        existing = list(self.sessions.values())
        if existing and not same_person and not _is_one_person(records, existing):
            raise UserError(
                f"{folder} and {existing[0].path.parent} were enrolled separately, and may be two "
                f"people called {self.name}. If so, give one a new ID with psilab rename; if they "
                f"are one person, add --same-person {self.name}"
            )
        groups = {record.header.group for record in [*records, *existing]} - {None}
        if len(groups) > 1:
            raise UserError(
                f"{folder} puts subject {self.name} in another group; keep the records of one"
            )
        for record in records:
            ours = self.sessions.get(record.header.session)
            if ours and not _are_copies(ours, record):
                raise UserError(
                    f"{record.path} and {ours.path} have different trials for one session, so "
                    "neither can replace the other. For two people, give one a new ID with psilab "
                    "rename; for one, move a record out of its folder"
                )
            if ours is None or _extent(record) > _extent(ours):
                self.sessions[record.header.session] = record
        self.folders[folder] = _their_enrolment(records)


def merge(
    study: Study, data: Path | None, folders: Sequence[Path], same_people: Collection[str]
) -> tuple[Merged, list[DataSet]]:
    """Take in every record of the study that lies in or below the folders.

    Args:
        study: The study whose data sets take them in.
        data: The folder of those data sets; None for the config's `data_dir`.
        folders: Where to look for records. They are only read.
        same_people: IDs that stand for one person, even if enrolled on two computers.

    Returns:
        What was done, and the data sets that it touched.

    Raises:
        UserError: With every clash, before anything has changed.
    """
    if not folders and not same_people:
        raise UserError("name a folder that holds the other computer's records")
    data_sets = {kind: DataSet.of(study, data, kind) for kind in get_args(Kind)}
    merged = Merged()
    clashes: list[str] = []
    subjects: dict[tuple[Kind, str], _Subject] = {}
    with ExitStack() as locks:

        def subject_here(kind: Kind, name: str) -> _Subject:
            if (kind, name) not in subjects:
                others = [other for other_kind, other in subjects if other_kind == kind]
                _require_usable_id(data_sets[kind], name, others)
                locks.enter_context(data_sets[kind].lock_subject(name))
                subjects[kind, name] = _read_subject(data_sets[kind], name)
            return subjects[kind, name]

        incoming = []
        for folder in folders:
            incoming += _records_below(study, folder, clashes)
        for records in incoming:
            kind = records[0].header.data_set
            name = records[0].header.subject
            try:
                _require_one_id(records, data_sets[kind], subjects.values())
                subject_here(kind, name).take(records, name in same_people)
            except UserError as error:
                clashes.append(str(error))
        for name in same_people:
            for kind, data_set in data_sets.items():
                if name in data_set.subjects():
                    subject_here(kind, name)
            if not any(subject.name == name for subject in subjects.values()):
                clashes.append(f"there is no subject {name} for --same-person")
        if clashes:
            raise UserError("\n- ".join(["nothing was merged:", *clashes]))
        for subject in subjects.values():
            _save(subject, subject.name in same_people, merged)
    merged.notes = list(dict.fromkeys(merged.notes))
    return merged, [data_sets[kind] for kind in dict.fromkeys(kind for kind, _ in subjects)]


def _records_below(study: Study, folder: Path, problems: list[str]) -> list[list[Record]]:
    """Read the study's records below a folder, as one list for each subject's folder."""
    by_subject: dict[tuple[Path, Kind, str], list[Record]] = {}
    for path in sorted(folder.rglob("sub-*.sqlite")):
        if SUPERSEDED in path.relative_to(folder).parts:  # set aside there, so not analysed there
            continue
        try:
            record = Record.read(path)
        except UserError as error:
            problems.append(str(error))
            continue
        header = record.header
        if record.rows and header.study == study.config.study:
            by_subject.setdefault((path.parent, header.data_set, header.subject), []).append(record)
    if not by_subject and not problems:
        raise UserError(f"there is no record of the study {study.config.study} below {folder}")
    return list(by_subject.values())


def _require_usable_id(data_set: DataSet, name: str, coming: list[str]) -> None:
    check_subject_id(name)
    data_set.require_distinct(name)
    for other in coming:
        if other.lower() == name.lower():
            raise UserError(f"subjects {name} and {other} differ only in case; rename one")


def _read_subject(data_set: DataSet, name: str) -> _Subject:
    records, unread = data_set.records(name)
    if unread:
        raise UserError(next(iter(unread.values())))
    return _Subject(data_set, name, {record.header.session: record for record in records})


def _require_one_id(records: list[Record], data_set: DataSet, coming: Iterable[_Subject]) -> None:
    others = {name: data_set.records(name)[0] for name in data_set.subjects()}
    for subject in coming:
        if subject.data_set is data_set:
            others[subject.name] = list(subject.sessions.values())
    name = records[0].header.subject
    for other, other_records in others.items():
        if other != name and _is_one_person(other_records, records):
            raise UserError(
                f"{records[0].path.parent} is the person who is called {other} here; give both the "
                "same ID with psilab rename"
            )


def _is_one_person(ours: list[Record], theirs: list[Record]) -> bool:
    """Say whether two lists of records share an enrolment, or a session's first sitting."""
    people = {record.header.person for record in ours} - {""}  # older records have none
    starts = {record.sittings[0].started for record in ours}
    return any(
        record.header.person in people or record.sittings[0].started in starts for record in theirs
    )


def _are_copies(one: Record, other: Record) -> bool:
    """Say whether two records are copies of one session, of which one may have gone further."""
    same_start = one.sittings[0].started == other.sittings[0].started
    return same_start and all(a == b for a, b in zip(one.rows, other.rows, strict=False))


def _extent(record: Record) -> tuple[int, bool]:
    return len(record.rows), record.finished


def _save(subject: _Subject, same_person: bool, merged: Merged) -> None:
    records = sorted(subject.sessions.values(), key=lambda record: record.sittings[0].started)
    _save_enrolment(subject, records, same_person)
    _save_records(subject, records, merged)
    _save_files_and_row(subject, merged)


def _save_enrolment(subject: _Subject, records: list[Record], same_person: bool) -> None:
    data_set = subject.data_set
    records_here, _ = data_set.records(subject.name)
    enrolment = data_set.enrolment(subject.name) if records_here else None
    if enrolment is None:  # the answers come with their row, unless the lab has deleted them
        enrolment = EnrolmentFile(**records[0].header.enrolment.model_dump(exclude={"participant"}))
        enrolment = enrolment.model_copy(update={"cells": {}})
    vouched = set(enrolment.vouched_for)
    for theirs in subject.folders.values():
        vouched.update(theirs.vouched_for)
    if same_person:
        for record in records:
            if record.header.person != enrolment.person or record.header.order != enrolment.order:
                vouched.add(record.sittings[0].started)
    enrolment = enrolment.model_copy(update={"vouched_for": tuple(sorted(vouched))})
    data_set.save_enrolment(subject.name, enrolment)


def _save_records(subject: _Subject, records: list[Record], merged: Merged) -> None:
    data_set = subject.data_set
    for record in records:
        target = data_set.record_path(subject.name, record.header.session)
        if record.path.resolve() == target:
            if subject.folders:  # or the subject is named only by --same-person
                merged.already_here.append(target)
            continue
        if target.exists():
            merged.lengthened.append(target)
        else:
            merged.added.append(target)
        contents = Contents.read(record.path)
        if record.header.participant:  # an older record's answers, which may have been deleted
            contents = contents.with_header({"participant": {}})
        contents.write(target)
        data_set.forget(target)


def _save_files_and_row(subject: _Subject, merged: Merged) -> None:
    data_set = subject.data_set
    name = subject.name
    for folder, theirs in subject.folders.items():
        if folder.resolve() == data_set.folder(name):
            continue
        if folder.name == f"sub-{name}":
            merged.notes += _bring_files(data_set, name, folder)
        # Records that lie outside a data set have no table, and so give their own answers.
        in_data_set = folder.absolute().parent.name == "sourcedata"
        their_root = folder.absolute().parents[1] if in_data_set else folder
        try:
            with data_set.lock_shared_files():
                merged.notes += merge_row(data_set, name, their_root, theirs)
        except UserError as error:
            merged.notes.append(
                f"{error}. Then merge again, to bring in the entries of participants.tsv"
            )


def _their_enrolment(records: list[Record]) -> EnrolmentFile:
    header = records[0].header
    folder = records[0].path.parent
    if folder.name == f"sub-{header.subject}":
        with suppress(OSError, ValueError):
            return EnrolmentFile.model_validate_json((folder / ENROLMENT).read_bytes())
    return EnrolmentFile(**dict(header.enrolment))


def _notes_on_withdrawal(data_set: DataSet, name: str, folder: Path) -> list[str]:
    """A withdrawal on either side stands, since two computers' clocks cannot prove it outdated."""
    withdrawn_there = (folder / "withdrawn").exists()
    if withdrawn_there == data_set.withdrawn(name):
        return []
    undo = f"psilab withdraw --subject {name} --undo"
    if withdrawn_there:
        return [
            f"subject {name} has withdrawn, as {folder} says, and is now withdrawn here too. If "
            f"that has since been taken back, give {undo} both here and there"
        ]
    return [
        f"subject {name} stays withdrawn here, but is not in {folder}. If the withdrawal was "
        f"taken back there, give {undo} here too; if it stands, withdraw them there too"
    ]


def _bring_files(data_set: DataSet, name: str, folder: Path) -> list[str]:
    """Copy a withdrawal, notes, eye trackers' files and the lab's own, and give notes on them."""
    notes = _notes_on_withdrawal(data_set, name, folder)
    for source in other_files(folder):
        target = data_set.folder(name) / source.relative_to(folder)
        is_psilabs = source.name == ENROLMENT or source.match("note-*.txt")
        if target.exists() and is_psilabs and source.parent == folder:
            continue
        content = source.read_bytes()
        ours = target.read_bytes() if target.exists() else b""
        if target.exists() and ours.startswith(content):
            continue
        if not content.startswith(ours):  # otherwise ours was copied while it was being written
            digest = hashlib.sha256(content).hexdigest()[:8]
            other = target.with_name(f"{target.stem}_{digest}{target.suffix}")
            if other.exists():
                continue
            notes.append(f"{source} differs from the file here, and is kept as {other}")
            target = other
        write_whole(target, content)
    return notes
