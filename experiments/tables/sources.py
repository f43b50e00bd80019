"""Which files hold the trials, and what a file's name and place say about them."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from experiments.errors import UserError
from experiments.tables.formats import OTHER_FORMATS, is_workbook
from experiments.tables.table import TableFile, table_name

MAX_TABLES = 5000
_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".ods"}
_NO_TRIALS = re.compile(r"[.~]|readme|participants\.tsv", re.IGNORECASE)
_BIDS_NAME = re.compile(
    r"sub-(?P<subject>[^_]+)(_ses-(?P<session>[^_]+))?_.*(events|beh)\.[a-z]+", re.IGNORECASE
)


@dataclass(frozen=True)
class Source:
    """One table: a file, or a sheet of a workbook.

    Attributes:
        path: The file, as the user named it.
        file: Its path from the folder that all the tables share.
        sheet: The sheet that the user named, if the file is a workbook.
    """

    path: Path
    file: str
    sheet: str | None = None

    def __str__(self) -> str:
        return table_name(self.path, self.sheet)

    @property
    def implied(self) -> dict[str, str]:
        """The columns that the table has by its name alone, each with its one value."""
        return {"file": self.file, "sheet": self.sheet or ""} | bids_labels(self.path)


def bids_labels(path: Path) -> dict[str, str]:
    """Read `subject`, and `session` if it is there, from the name of a BIDS table."""
    match = _BIDS_NAME.fullmatch(path.name)
    if match is None:
        return {}
    return {key: label for key, label in match.groupdict().items() if label}


def data_set_of(path: Path) -> Path | None:
    """Find the root of the BIDS data set in which a table lies, if it lies in one."""
    if bids_labels(path):
        for folder in path.resolve().parents[:4]:
            if (folder / "dataset_description.json").is_file():
                return folder
    return None


def find_tables(
    paths: Sequence[Path], sheets: Sequence[str] = ()
) -> tuple[dict[str, Source], list[str]]:
    """List the tables in some files and folders.

    Args:
        paths: Files, and folders to search.
        sheets: The sheets to read of every workbook; none if each has only one.

    Returns:
        Each table once, under a short name of its own; and notes for the user.

    Raises:
        UserError: If a folder has no table, or there are too many.
    """
    files: dict[Path, Path] = {}  # each as the user named it, by its absolute path
    notes: list[str] = []
    for given in paths:
        tables = _in_folder(given, notes) if given.is_dir() else [given]
        for path in tables:
            files.setdefault(Path(os.path.normpath(path.absolute())), path)
    if len(files) > MAX_TABLES:
        raise UserError(f"there are {len(files):,} tables, past the limit of {MAX_TABLES:,}")
    shared = _shared_depth(files)
    sources = {}
    for absolute, path in files.items():
        file = Path(*absolute.parts[shared:]).as_posix()
        if sheets and is_workbook(path):
            for sheet in sheets:
                name = table_name(file, sheet) if len(sheets) > 1 else file
                sources[name] = Source(path, file, sheet)
        else:
            sources[file] = Source(path, file)
    return sources, notes


def _shared_depth(paths: Iterable[Path]) -> int:
    """Count the folders with which all these paths begin. They may be on different drives."""
    depth = 0
    for names in zip(*(path.parent.parts for path in paths), strict=False):
        if len(set(names)) > 1:
            break
        depth += 1
    return depth


def _in_folder(folder: Path, notes: list[str]) -> list[Path]:
    tables = []
    unread = []
    for parent, folders, names in os.walk(folder):
        if "report.html" in names:  # the tables below it are psilab's results
            folders.clear()
        folders[:] = [name for name in folders if name[0] != "." and name != "derivatives"]
        paths = [Path(parent, name) for name in names if not _NO_TRIALS.match(name)]
        tables += [path for path in paths if path.suffix.lower() in _SUFFIXES]
        unread += _never_exported(paths)
    if unread:
        notes.append(
            "These files were left out, because they are in other formats: "
            f"{', '.join(path.name for path in unread)[:500]}. {unread[0].name} is "
            f"{OTHER_FORMATS[unread[0].suffix.lower()]}."
        )
    roots = {path: root for path in tables if (root := data_set_of(path))}
    if len(data_sets := sorted(set(roots.values()))) > 1:
        listed = ", ".join(data_set.name for data_set in data_sets)
        raise UserError(f"{folder} holds the data sets {listed}; name the folder of one")
    if data_sets:
        withdrawn = _withdrawn(data_sets[0]) & {bids_labels(path)["subject"] for path in roots}
        if withdrawn:
            notes.append(f"Left out because they withdrew: subject {', '.join(sorted(withdrawn))}.")
        if others := [path.name for path in tables if path not in roots]:
            notes.append(
                "These files were left out, because they are not events tables: "
                f"{', '.join(others)[:500]}."
            )
        tables = [path for path in roots if bids_labels(path)["subject"] not in withdrawn]
    if not tables:
        raise UserError(" ".join([f"{folder} holds no CSV, TSV or xlsx table to fit.", *notes]))
    return sorted(tables)


def _never_exported(paths: list[Path]) -> list[Path]:
    """Find the data files that have no table of the same name beside them."""
    exported = {path.stem for path in paths if path.suffix.lower() in _SUFFIXES}
    data = OTHER_FORMATS.keys() - {".json"}  # in a folder, those describe the data
    return sorted(
        path for path in paths if path.suffix.lower() in data and path.stem not in exported
    )


def _withdrawn(data_set: Path) -> set[str]:
    path = data_set / "participants.tsv"
    if not path.is_file():
        return set()
    file = TableFile(path, [lambda cell: cell == "participant_id"])
    if not file.has("withdrawn"):
        return set()
    table = file.read({name: file.place(name) for name in ("participant_id", "withdrawn")})
    withdrawn = table.texts("participant_id")[table.numbers("withdrawn") == 1]
    return {name.removeprefix("sub-") for name in withdrawn}
