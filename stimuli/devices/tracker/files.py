"""Brings an EyeLink's data files from its Host PC to the subject's folder.

From a file's first trial until it has arrived whole, a note stands in its place. Whatever ends a
sitting, the subject's next one therefore knows what is still to fetch.
"""

import os
import secrets
from collections.abc import Callable
from pathlib import Path
from string import ascii_uppercase, digits

from stimuli.devices.tracker.hub import Hub
from stimuli.errors import DisplayError

_NOTE = ".missing.txt"


def new_host_name() -> str:
    """Draw a name for the Host PC, which overwrites without asking. The plugin allows 7 letters."""
    return "P" + "".join(secrets.choice(ascii_uppercase + digits) for _ in range(6))


def expect_file(stem: Path, host_name: str) -> None:
    """Leave the note that says that a file is still on the Host PC.

    Args:
        stem: The folder, and the start of the file's name.
        host_name: The file's name on the Host PC, with no extension.
    """
    name = f"{stem.name}_{host_name}.edf"
    stem.with_name(name + _NOTE).write_text(
        f"{host_name}.EDF is still on the EyeLink's Host PC. psilab fetches it at this subject's\n"
        "next sitting. If there is none, copy it here with the Host's file manager, and give it\n"
        f"this note's name without {_NOTE}\n"
    )


def missing_files(folder: Path) -> dict[str, Path]:
    """Return the local path of each file that is still to fetch, by its name on the Host PC."""
    missing = (path for path in _expected(folder) if not path.exists())
    return {f"{path.stem.rpartition('_')[2]}.EDF": path for path in missing}


def reminders(folder: Path) -> list[str]:
    """Return a message for each file that a subject's folder lacks, on how to get it."""
    return [
        f"{name} is still on the Host PC. It is fetched when a sitting of this subject "
        f"next ends with the tracker working. If there is none, copy it with the Host's file "
        f"manager to {path}"
        for name, path in missing_files(folder).items()
    ]


def fetch_files(hub: Hub, folder: Path, say: Callable[[str], None]) -> None:
    """Fetch every missing file from the Host PC, however long that takes.

    Args:
        hub: The hub that runs the EyeLink.
        folder: The subject's folder.
        say: Tells the technician of each file, and of any that could not be fetched.
    """
    for path in _expected(folder):
        if path.exists():  # it was copied by hand, or merged in
            path.with_name(path.name + _NOTE).unlink()
    for name, path in missing_files(folder).items():
        say(f"Fetching the tracker's file {path.name}. Leave the Host PC on.")
        try:
            _fetch(hub, name, path)
        except (DisplayError, OSError) as error:
            say(f"Take care: {name} was not fetched ({error}).")
        if not hub.answering:
            return


def _expected(folder: Path) -> list[Path]:
    notes = sorted(folder.glob(f"*.edf{_NOTE}"))
    return [note.with_name(note.name.removesuffix(_NOTE)) for note in notes]


def _fetch(hub: Hub, name: str, path: Path) -> None:
    draft = path.with_name(f".{path.name}")
    draft.unlink(missing_ok=True)  # pylink would choose another name
    try:
        size = hub.call("receive_file", name, str(draft.resolve()))
        arrived = draft.stat().st_size if draft.exists() else 0
        if size <= 0 or arrived != size:
            raise DisplayError(f"{arrived} bytes came, where the Host PC reported {size}")
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    path.with_name(path.name + _NOTE).unlink()
