"""Which files hold the trials, and what a file's name and place say about them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from experiments.errors import UserError
from experiments.tables.table import TableFile

MAX_TABLES = 5000
_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".ods"}
_NO_TRIALS = re.compile(r"[.~]|readme|participants\.tsv", re.IGNORECASE)
_BIDS_NAME = re.compile(
    r"sub-(?P<subject>[^_]+)(_ses-(?P<session>[^_]+))?_.*(events|beh)\.[a-z]+", re.IGNORECASE
)


def bids_labels(path: Path) -> dict[str, str]:
    """Read `subject`, and `session` if it is there, from the name of a BIDS table."""
    name = _BIDS_NAME.fullmatch(path.name)
    return {key: label for key, label in name.groupdict().items() if label} if name else {}


def data_set_of(path: Path) -> Path | None:
    """Find the root of the BIDS data set in which a table lies."""
    folders = path.resolve().parents[:4] if bids_labels(path) else ()
    return next((f for f in folders if (f / "dataset_description.json").is_file()), None)


def find_tables(paths: Sequence[Path]) -> tuple[dict[str, Path], list[str]]:
    """Put each folder's tables in its place.

    Returns:
        Each table once, under its path from the folder that they share; and notes for the user.
    """
    found: dict[Path, Path] = {}
    notes: list[str] = []
    for given in paths:
        for path in _in_folder(given, notes) if given.is_dir() else [given]:
            found.setdefault(Path(os.path.normpath(path.absolute())), path)
    if len(found) > MAX_TABLES:
        raise UserError(f"there are {len(found):,} tables, past the limit of {MAX_TABLES:,}")
    shared = min(_shared_depth(next(iter(found)), path) for path in found)
    return {Path(*full.parts[shared:]).as_posix(): path for full, path in found.items()}, notes


def _shared_depth(first: Path, second: Path) -> int:
    pairs = zip(first.parent.parts, second.parent.parts, strict=False)
    return [*(ours == theirs for ours, theirs in pairs), False].index(False)


def _in_folder(folder: Path, notes: list[str]) -> list[Path]:
    tables = []
    for parent, folders, names in os.walk(folder):
        if "report.html" in names:  # the tables below it are psilab's results
            folders.clear()
        folders[:] = [name for name in folders if name[0] != "." and name != "derivatives"]
        paths = [Path(parent, name) for name in names if not _NO_TRIALS.match(name)]
        tables += [path for path in paths if path.suffix.lower() in _SUFFIXES]
    roots = {path: root for path in tables if (root := data_set_of(path))}
    if len(data_sets := sorted(set(roots.values()))) > 1:
        listed = ", ".join(data_set.name for data_set in data_sets)
        raise UserError(f"{folder} holds the data sets {listed}; name the folder of one")
    if data_sets:
        gone = _withdrawn(data_sets[0]) & {bids_labels(path)["subject"] for path in roots}
        if gone:
            notes.append(f"Left out, having withdrawn: subject {', '.join(sorted(gone))}.")
        if others := [path.name for path in tables if path not in roots]:
            notes.append(f"Left out, being no events tables: {', '.join(others)[:500]}.")
        tables = [path for path in roots if bids_labels(path)["subject"] not in gone]
    if not tables:
        raise UserError(" ".join([f"{folder} holds no CSV, TSV or xlsx table to fit.", *notes]))
    return sorted(tables)


def _withdrawn(data_set: Path) -> set[str]:
    path = data_set / "participants.tsv"
    if not path.is_file():
        return set()
    file = TableFile(path, ["participant_id".__eq__])
    if not file.has("withdrawn"):
        return set()
    table = file.read({name: file.place(name) for name in ("participant_id", "withdrawn")})
    gone = table.texts("participant_id")[table.numbers("withdrawn") == 1]
    return {name.removeprefix("sub-") for name in gone}
