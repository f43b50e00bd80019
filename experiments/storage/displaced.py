"""Files that took the place of a record during its session, as a sync client's copies do.

The session writes its own record back, and keeps the other file under `sourcedata/superseded`.
"""

import shutil
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from experiments.errors import UserError
from experiments.storage.contents import Contents

SUPERSEDED = "superseded"  # the folder in sourcedata for all that psilab sets aside
# SQLite applies such a file to whatever record has the same name, even if it was made for another.
JOURNALS = ("-journal", "-wal")


def set_aside(record: Path) -> None:
    """Move whatever has a record's name, with its journals, to a folder of its own.

    It is moved rather than copied, so that a program that is still writing it can finish.
    """
    files = [Path(f"{record}{ending}") for ending in (*JOURNALS, "-shm", "")]
    if not any(file.exists() for file in files):
        return
    parent = record.parents[1] / SUPERSEDED
    parent.mkdir(exist_ok=True)
    folder = parent / f"{datetime.now():%Y%m%dT%H%M%S%f}"
    folder.mkdir()
    try:
        for file in files:
            with suppress(FileNotFoundError):
                file.rename(folder / file.name)
    finally:
        with suppress(OSError):
            folder.rmdir()  # only if nothing could be moved


def copies_of(sourcedata: Path, name: str) -> list[Path]:
    """List the copies that have been set aside for the records whose names match a pattern.

    A copy that is listed may be absent, if only its journal came.
    """
    files = (sourcedata / SUPERSEDED).glob(f"*/{name}*")
    return sorted({file.with_suffix(".sqlite") for file in files})


def discard_spare_copies(record: Path) -> None:
    """Delete each copy that was set aside for this record and has no trial that it lacks."""
    for copy in copies_of(record.parents[1], record.name):
        if _is_spare(copy, record):
            shutil.rmtree(copy.parent, ignore_errors=True)
            with suppress(OSError):
                copy.parents[1].rmdir()


def displaced_records(sourcedata: Path, name: str) -> list[str]:
    """Give a message for each of `copies_of` that may hold trials which its record lacks."""
    problems = []
    for copy in copies_of(sourcedata, name):
        record = sourcedata / copy.name.partition("_")[0] / copy.name
        if not _is_spare(copy, record):
            problems.append(
                f"{copy} replaced a record while its session was running, and either does not open "
                "or holds trials that the record does not. Only the record is analysed. Keep this "
                "copy if another computer ran that subject too, and move its folder out of the "
                "data folder"
            )
    return problems


def _is_spare(copy: Path, record: Path) -> bool:
    """Say whether a copy is known to hold no trial that the record lacks."""
    # A -wal file may hold further trials, but a -journal holds only pages as they once were.
    log = Path(f"{copy}-wal")
    if not copy.exists():
        return not log.exists()
    try:
        recorded = set(Contents.read(record).tables["trials"])
        with tempfile.TemporaryDirectory() as scratch:  # since to open a record may change it
            for file in (copy, log):
                if file.exists():
                    shutil.copyfile(file, Path(scratch, file.name))
                    if set(Contents.read(Path(scratch, copy.name)).tables["trials"]) - recorded:
                        return False
    except (UserError, OSError, KeyError):
        return False
    return True
