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
from experiments.storage.dataset import ENROLMENT, DataSet, Enrolled, check_subject_id, other_files
from experiments.storage.displaced import SUPERSEDED
from experiments.storage.headers import Kind
from experiments.storage.merging_rows import merge_row
from experiments.storage.record import Record


@dataclass
class Merged:
    """What became of each record that was found, by its place in the data set."""

    added: list[Path] = field(default_factory=list)
    lengthened: list[Path] = field(default_factory=list)
    already_here: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class _Subject:
    """One subject's records as they will stand."""

    data_set: DataSet
    name: str
    sessions: dict[str, Record]
    folders: dict[Path, Enrolled] = field(default_factory=dict)  # that have been taken in

    def take(self, records: list[Record], same_person: bool) -> None:
        theirs = records[0].path.parent
        if self.sessions and not (same_person or self._knows(records)):
            raise UserError(
                f"{theirs} and {next(iter(self.sessions.values())).path.parent} were enrolled "
                f"apart, and may be two people called {self.name}. If so, give one a new ID with "
                f"psilab rename; if they are one person, add --same-person {self.name}"
            )
        groups = {record.header.group for record in [*records, *self.sessions.values()]} - {None}
        if len(groups) > 1:
            raise UserError(
                f"{theirs} puts subject {self.name} in another group; keep the records of one"
            )
        for record in records:
            ours = self.sessions.get(record.header.session)
            if ours and not _agree(ours, record):
                raise UserError(
                    f"{record.path} and {ours.path} have different trials for one session, so "
                    "neither can stand for the other. For two people, give one a new ID with "
                    "psilab rename; for one, move a record out of its folder"
                )
            if ours is None or _extent(record) > _extent(ours):
                self.sessions[record.header.session] = record
        self.folders[theirs] = _their_enrolment(records)

    def _knows(self, records: list[Record]) -> bool:
        return bool(_marks(records) & _marks(self.sessions.values()))


def merge(
    study: Study, data: Path | None, folders: Sequence[Path], same_people: Collection[str]
) -> tuple[Merged, list[DataSet]]:
    """Take in every record of the study that lies in or below the folders.

    Args:
        study: Whose data sets take them in.
        data: In place of the config's data folder.
        folders: They are only read.
        same_people: IDs that stand for one person, even if enrolled on two computers.

    Returns:
        What was done, and the data sets that it touched.

    Raises:
        UserError: With every clash, before anything has changed.
    """
    if not folders and not same_people:
        raise UserError("name a folder that holds the other computer's records")
    data_sets = {kind: DataSet.of(study, data, kind) for kind in get_args(Kind)}
    merged, clashes = Merged(), list[str]()
    subjects: dict[tuple[Kind, str], _Subject] = {}
    with ExitStack() as locks:

        def subject_here(kind: Kind, name: str) -> _Subject:
            if (kind, name) not in subjects:
                _require_free(data_sets[kind], name, [n for k, n in subjects if k == kind])
                locks.enter_context(data_sets[kind].holding(name))
                subjects[kind, name] = _as_it_stands(data_sets[kind], name)
            return subjects[kind, name]

        incoming = [records for folder in folders for records in _found(study, folder, clashes)]
        for records in incoming:
            kind, name = records[0].header.data_set, records[0].header.subject
            try:
                _require_one_id(records, data_sets[kind], subjects.values())
                subject_here(kind, name).take(records, name in same_people)
            except UserError as error:
                clashes.append(str(error))
        for name in same_people:
            here = [kind for kind, one in data_sets.items() if name in one.subjects()]
            if not [subject_here(kind, name) for kind in here] and name not in {
                n for _, n in subjects
            }:
                clashes.append(f"there is no subject {name} for --same-person")
        if clashes:
            raise UserError("\n- ".join(["nothing was merged:", *clashes]))
        for subject in subjects.values():
            _save(subject, subject.name in same_people, merged)
    merged.notes = list(dict.fromkeys(merged.notes))
    return merged, [data_sets[kind] for kind in dict.fromkeys(kind for kind, _ in subjects)]


def _found(study: Study, folder: Path, problems: list[str]) -> list[list[Record]]:
    """The study's records below a folder, one list for each subject's folder."""
    found: dict[tuple[Path, Kind, str], list[Record]] = {}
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
            found.setdefault((path.parent, header.data_set, header.subject), []).append(record)
    if not found and not problems:
        raise UserError(f"there is no record of the study {study.config.study} below {folder}")
    return list(found.values())


def _require_free(data_set: DataSet, name: str, coming: list[str]) -> None:
    check_subject_id(name)
    data_set.require_distinct(name)
    for other in coming:
        if other.lower() == name.lower():
            raise UserError(f"subjects {name} and {other} differ only in case; rename one")


def _as_it_stands(data_set: DataSet, name: str) -> _Subject:
    records, unread = data_set.records(name)
    for problem in unread.values():
        raise UserError(problem)
    return _Subject(data_set, name, {record.header.session: record for record in records})


def _require_one_id(records: list[Record], data_set: DataSet, coming: Iterable[_Subject]) -> None:
    others = {name: data_set.records(name)[0] for name in data_set.subjects()}
    others |= {s.name: list(s.sessions.values()) for s in coming if s.data_set is data_set}
    name = records[0].header.subject
    for other, theirs in others.items():
        if other != name and _marks(theirs) & _marks(records):
            raise UserError(
                f"{records[0].path.parent} is the person who is called {other} here; give both the "
                "same ID with psilab rename"
            )


def _marks(records: Iterable[Record]) -> set[object]:
    """What records of one person have in common: an enrolment, or a session's first sitting."""
    return {mark for r in records for mark in (r.header.person, r.sittings[0].started) if mark}


def _agree(one: Record, other: Record) -> bool:
    """Whether they are copies of one session, of which one may have gone further."""
    same_start = one.sittings[0].started == other.sittings[0].started
    return same_start and all(a == b for a, b in zip(one.rows, other.rows, strict=False))


def _extent(record: Record) -> tuple[int, bool]:
    return len(record.rows), record.finished


def _save(subject: _Subject, same_person: bool, merged: Merged) -> None:
    data_set, name = subject.data_set, subject.name
    records = sorted(subject.sessions.values(), key=lambda record: record.sittings[0].started)
    enrolment = data_set.enrolment(name) if data_set.records(name)[0] else None
    if enrolment is None:  # the answers come with their row, unless the lab has deleted them
        enrolment = Enrolled(**records[0].header.enrolment.model_dump(exclude={"participant"}))
        enrolment = enrolment.model_copy(update={"cells": {}})
    vouched = {*enrolment.vouched_for}
    for theirs in subject.folders.values():
        vouched.update(theirs.vouched_for)
    if same_person:
        own = (enrolment.person, enrolment.order)
        vouched |= {
            r.sittings[0].started for r in records if (r.header.person, r.header.order) != own
        }
    data_set.save_enrolment(
        name, enrolment.model_copy(update={"vouched_for": tuple(sorted(vouched))})
    )
    for record in records:
        target = data_set.record_path(name, record.header.session)
        if record.path.resolve() == target:
            merged.already_here += [target] * bool(subject.folders)
            continue
        (merged.lengthened if target.exists() else merged.added).append(target)
        contents = Contents.read(record.path)
        if record.header.participant:  # an older record's answers, which may have been deleted
            contents = contents.with_header({"participant": {}})
        contents.write(target)
        data_set.forget(target)
    for folder, theirs in subject.folders.items():
        if folder.resolve() == data_set.folder(name):
            continue
        if folder.name == f"sub-{name}":
            merged.notes += _bring_files(data_set, name, folder)
        # Records that lie outside a data set have no table, and so give their own answers.
        in_data_set = folder.absolute().parent.name == "sourcedata"
        their_root = folder.absolute().parents[1] if in_data_set else folder
        try:
            with data_set.editing():
                merged.notes += merge_row(data_set, name, their_root, theirs)
        except UserError as error:
            merged.notes.append(f"{error}. Then merge again, for the participants' cells")


def _their_enrolment(records: list[Record]) -> Enrolled:
    header = records[0].header
    folder = records[0].path.parent
    if folder.name == f"sub-{header.subject}":
        with suppress(OSError, ValueError):
            return Enrolled.model_validate_json((folder / ENROLMENT).read_bytes())
    return Enrolled(**dict(header.enrolment))


def _on_withdrawal(data_set: DataSet, name: str, folder: Path) -> list[str]:
    """A withdrawal on either side stands, since two computers' clocks cannot prove it outdated."""
    there = (folder / "withdrawn").exists()
    if there == data_set.withdrawn(name):
        return []
    undo = f"psilab withdraw --subject {name} --undo"
    if there:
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
    notes = _on_withdrawal(data_set, name, folder)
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
            mark = hashlib.sha256(content).hexdigest()[:8]
            other = target.with_name(f"{target.stem}_{mark}{target.suffix}")
            if other.exists():
                continue
            notes.append(f"{source} differs from the file here, and is kept as {other}")
            target = other
        write_whole(target, content)
    return notes
