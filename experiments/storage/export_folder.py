"""An export's folder: how it is known again, and how it appears whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.changes import checksums
from experiments.storage.headers import Kind

MANIFEST = "sourcedata/export.json"
_LEFT_BY_FILE_BROWSERS = (".DS_Store", "Thumbs.db", "desktop.ini")


class Manifest(BaseModel):
    """The file that marks a folder as an export.

    Attributes:
        config: The name of the config in the folder `code`.
        data_set: Whether the data are real, pilot or simulated.
        files: The SHA-256 of every other file, by its path in the export.
    """

    config: str = Field(pattern=r"^[^/\\]+$")
    data_set: Kind
    files: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """Read a folder's manifest; None if it has none that is valid."""
        try:
            return cls.model_validate_json((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return None


def write_manifest(folder: Path, config: str, kind: Kind) -> None:
    """Mark a folder as an export, and list the files that it now has."""
    manifest = Manifest(config=config, data_set=kind, files=_checksums(folder))
    write_whole(folder / MANIFEST, manifest.model_dump_json(indent=2) + "\n")


@contextmanager
def drafted(folder: Path, name: str) -> Iterator[Path]:
    """Give a hidden folder to fill, which takes the place of `folder` if all goes well.

    Args:
        folder: Where the export goes, as an absolute path.
        name: The draft's own name, which a report takes for that of the data set.

    Raises:
        UserError: If anything but an untouched export would be lost.
    """
    _require_replaceable(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".psilab-export-", dir=folder.parent) as scratch:
        draft = Path(scratch, name)
        draft.mkdir()
        yield draft
        _require_replaceable(folder)  # again, since a report can take minutes
        earlier = Path(scratch, ".earlier")
        try:
            if folder.exists():
                folder.rename(earlier)
            draft.rename(folder)
        finally:
            if earlier.exists() and not folder.exists():
                earlier.rename(folder)


def _require_replaceable(folder: Path) -> None:
    if Path.cwd().is_relative_to(folder):
        raise UserError(f"{folder} holds the working folder; give --out a new folder")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    manifest = Manifest.read(folder)
    if manifest is None:
        raise UserError(f"{folder} exists and is not an export; give --out a new folder")
    for name, digest in _checksums(folder).items():
        if manifest.files.get(name) != digest:
            raise UserError(
                f"{folder / name} was added or changed after the export, and would be lost; give "
                "--out a new folder, or delete this one"
            )


def _checksums(folder: Path) -> dict[str, str]:
    paths = (path for path in folder.rglob("*") if path.name not in _LEFT_BY_FILE_BROWSERS)
    return checksums(folder, {path.relative_to(folder).as_posix() for path in paths} - {MANIFEST})
