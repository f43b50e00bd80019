"""Reading and writing whole files."""

import os
from pathlib import Path

from charset_normalizer import from_bytes

from experiments.errors import UserError

_PACKAGE = Path(__file__).parent
# A wheel holds the configs inside the package; a checkout holds them beside it.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent / "configs"


def read_limited(path: Path, megabytes: int) -> bytes:
    with path.open("rb") as file:
        content = file.read(megabytes * 2**20 + 1)
    if len(content) > megabytes * 2**20:
        raise UserError(f"{path} is larger than the limit of {megabytes} MB")
    return content


def decoded(content: bytes) -> str:
    """Text as editors and spreadsheets save it."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    return str(from_bytes(content, threshold=1, cp_isolation=encodings).best() or "")


def write_whole(path: Path, content: str | bytes) -> None:
    """After a crash or a full disk, the file holds all of its old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
