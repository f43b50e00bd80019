"""Gives a subject another ID, everywhere that psilab has written the old one."""

import os
import re
import shutil
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, get_args

import yaml

from experiments.config.document import Document
from experiments.config.schema.priors import PopulationPrior
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.contents import Contents
from experiments.storage.dataset import DataSet, check_subject_id, other_files
from experiments.storage.displaced import SUPERSEDED, discard_spare_copies
from experiments.storage.events import unmatched_tables
from experiments.storage.headers import Kind
from experiments.storage.participants import Participants
from experiments.storage.record import Record, header_entry
from experiments.storage.report_files import remove_report

_SHORTEST_NAME = 4  # a shorter ID, such as s1, turns up in most files by chance


@dataclass(frozen=True)
class Renamed:
    """What `rename` changed beyond the subject's files.

    Attributes:
        report_removed: Whether the data set had a report, which had the old ID throughout.
        priors: The population priors that now list the new ID.
    """

    report_removed: bool
    priors: list[Path]


def rename(study: Study, data_set: DataSet, old: str, new: str) -> Renamed:
    """Move all of a subject's files, and their row in participants.tsv, to an ID that is free.

    The new folder appears whole before the old one goes, so a crash leaves one or both.

    Args:
        study: The study, whose population priors may list the subject.
        data_set: The data set that has the subject.
        old: Their ID.
        new: The ID that they are to have.

    Returns:
        What else was changed.

    Raises:
        UserError: Before anything has changed, if the ID is taken or a file is in doubt.
    """
    data_set.require_subject(old)
    check_subject_id(new)
    if new.lower() == old.lower():
        raise UserError(
            f"{new} and {old} differ only in case, which Windows and macOS ignore; rename the "
            "subject to a temporary ID first"
        )
    with ExitStack() as locks:
        for lock in (
            data_set.lock_subject(old),
            data_set.lock_subject(new),
            data_set.lock_shared_files(),
        ):
            locks.enter_context(lock)
        data_set.require_distinct(new)
        if new in data_set.subjects():
            raise UserError(f"there is a subject {new} already; choose another ID")
        records, unread = data_set.records(old)
        if problems := [*unread.values(), *unmatched_tables(data_set, old)]:
            raise UserError(problems[0])
        participants = Participants.read(data_set.root)
        participants.rename(old, new)
        moves = _moves(data_set, old, new)
        header_changes = _other_records(study, data_set, old, new, locks)

        report_removed = remove_report(data_set.root / "derivatives" / "report")
        _copy_folder(data_set, records, old, new)
        participants.save()
        for source, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
        shutil.rmtree(data_set.root / f"sub-{old}", ignore_errors=True)  # only folders are left
        for record in records:
            discard_spare_copies(record.path)
        # First out of sight, so that a crash cannot leave half a subject.
        shutil.rmtree(data_set.folder(old).replace(_draft_folder(data_set)))
        for path, changes in header_changes.items():
            Contents.read(path).with_header(changes).write(path)
            data_set.forget(path)
    return Renamed(report_removed, _rename_in_priors(study, data_set, old, new))


def files_that_name(study: Study, data_set: DataSet, old: str, new: str) -> list[Path]:
    """List the files that still hold a renamed subject's old ID, such as notes that people wrote.

    An ID that is short, or a number, is looked for only as sub-ID.
    """
    is_name = len(old) >= _SHORTEST_NAME and not old.isdecimal()
    written = old if is_name else f"sub-{old}"
    pattern = re.compile(rf"(?<![A-Za-z0-9]){written}(?![A-Za-z0-9])".encode())
    root = data_set.root
    folders = [data_set.folder(new), root / f"sub-{new}", root / "derivatives"]
    folders.append(root / "sourcedata" / SUPERSEDED)
    paths = [*root.glob("*"), *(path for folder in folders for path in folder.rglob("*"))]
    files = [path for path in sorted(paths) if path.is_file() and _file_matches(path, pattern)]
    analysis = study.config.analysis.model_dump(mode="json")
    if _analysis_renamed(analysis, old, new) != analysis:
        files.append(study.document.path)
    return files


def _file_matches(path: Path, pattern: re.Pattern[bytes]) -> bool:
    try:
        with path.open("rb") as file:
            return any(pattern.search(text) for text in chain([os.fsencode(path.name)], file))
    except OSError:
        return False


def _draft_folder(data_set: DataSet) -> Path:
    return data_set.root / "sourcedata" / ".renaming"


def _renamed(relative: Path, old: str, new: str) -> Path:
    return Path(re.sub(rf"\bsub-{old}(?![A-Za-z0-9])", f"sub-{new}", str(relative)))


def _moves(data_set: DataSet, old: str, new: str) -> dict[Path, Path]:
    """Give the new path of each of the subject's BIDS files, and of each that was set aside."""
    root = data_set.root
    paths = [*root.glob(f"sub-{old}/**/*"), *root.glob(f"sourcedata/{SUPERSEDED}/sub-{old}_*")]
    files = [path for path in paths if path.is_symlink() or not path.is_dir()]
    moves = {file: root / _renamed(file.relative_to(root), old, new) for file in files}
    for target in moves.values():
        if target.exists() or list(moves.values()).count(target) > 1:
            raise UserError(f"a file would be overwritten at {target}; move that one away first")
    return moves


def _copy_folder(data_set: DataSet, records: list[Record], old: str, new: str) -> None:
    draft = _draft_folder(data_set)
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    for file in other_files(data_set.folder(old)):
        target = draft / _renamed(file.relative_to(data_set.folder(old)), old, new)
        if target.exists():
            shutil.rmtree(draft)
            raise UserError(f"{file} and another file would both be {target.name}; move one away")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, target)
    for record in records:
        target = draft / data_set.record_path(new, record.header.session).name
        changes = {"subject": new} | _header_changes(record.path, data_set, old, new)
        Contents.read(record.path).with_header(changes).write(target)
        if Record.read(target).rows != record.rows:
            raise UserError(f"the copy of {record.path} differs from it; nothing was renamed")
    shutil.rmtree(data_set.folder(new), ignore_errors=True)  # it has no file of a subject's
    draft.rename(data_set.folder(new))


def _other_records(
    study: Study, data_set: DataSet, old: str, new: str, locks: ExitStack
) -> dict[Path, dict[str, Any]]:
    """Lock the other subjects whose records list this one, and give each header's changes."""
    by_record = {}
    for kind in get_args(Kind):  # real subjects may have run with a prior from the pilot
        other_set = DataSet.of(study, data_set.root.parent, kind)
        for subject in other_set.subjects():
            if (kind, subject) == (data_set.kind, old):
                continue
            of_subject = {}
            for path in other_set.record_paths(subject):
                with suppress(UserError):  # a record that does not open is a problem of its own
                    if changes := _header_changes(path, data_set, old, new):
                        other_set.read(path)  # so that a damaged record is left untouched
                        of_subject[path] = changes
            if of_subject:
                locks.enter_context(other_set.lock_subject(subject))
                by_record.update(of_subject)
    return by_record


def _header_changes(record: Path, data_set: DataSet, old: str, new: str) -> dict[str, Any]:
    """Rename the subject in the population prior and the config that a record began with."""
    changes = {}
    prior = header_entry(record, "population_prior")
    if prior and prior["data_set"] == data_set.root.name and old in prior["subjects"]:
        subjects = [new if subject == old else subject for subject in prior["subjects"]]
        changes["population_prior"] = prior | {"subjects": subjects}
    config = header_entry(record, "config") or {}
    analysis = config.get("analysis", {})
    if record.is_relative_to(data_set.root) and _analysis_renamed(analysis, old, new) != analysis:
        changes["config"] = config | {"analysis": _analysis_renamed(analysis, old, new)}
    return changes


def _analysis_renamed(analysis: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    names = {old: new, f"sub-{old}": f"sub-{new}"}
    renamed = dict(analysis)
    if "include" in analysis:
        renamed["include"] = [names.get(name, name) for name in analysis["include"]]
    if "exclude" in analysis:
        renamed["exclude"] = {names.get(k, k): reason for k, reason in analysis["exclude"].items()}
    return renamed


def _rename_in_priors(study: Study, data_set: DataSet, old: str, new: str) -> list[Path]:
    """Rename the subject in the config's population prior, and in any beside the config."""
    paths = set(study.folder.glob("*.yaml"))
    if study.config.population_prior:
        paths.add(study.folder / study.config.population_prior)
    changed = []
    for path in sorted(paths):
        with suppress(UserError, FileNotFoundError):  # it is not a population prior
            document = Document(path)
            prior = document.validated(PopulationPrior)
            if prior.data_set == data_set.root.name and old in prior.subjects:
                subjects = [new if subject == old else subject for subject in prior.subjects]
                entries = prior.model_dump() | {"subjects": subjects}
                comments = [f"{line}\n" for line in document.text.splitlines() if line[:1] == "#"]
                write_whole(path, "".join(comments) + yaml.safe_dump(entries, sort_keys=False))
                changed.append(path)
    return changed
