"""Reading and writing whole files."""

import os
from pathlib import Path

from charset_normalizer import from_bytes

from experiments.errors import UserError
from experiments.terminal import say

_PACKAGE = Path(__file__).parent
# A wheel holds the configs inside the package; a checkout holds them beside it.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent / "configs"


def read_limited(path: Path, megabytes: int) -> bytes:
    """Read a whole file, unless it is too large.

    Raises:
        UserError: If it is larger than `megabytes`.
    """
    limit = megabytes * 2**20
    if path.stat().st_size <= limit:
        with path.open("rb") as file:
            content = file.read(limit + 1)  # a pipe has no size beforehand
        if len(content) <= limit:
            return content
    raise UserError(f"{path} is larger than the limit of {megabytes} MB")


def decoded(content: bytes, path: Path, unicode_only: bool = False) -> str:
    """Turn the bytes of a file that a person has saved into text.

    Args:
        content: The bytes, in UTF-8, UTF-16 or Windows-1252. The last gives a warning.
        path: The file, for messages.
        unicode_only: Whether to refuse Windows-1252. Other old encodings pass for it, so a file
            that psilab writes back could have its accents spoilt for good.

    Returns:
        The text, without a byte-order mark, and with its line endings as they were.

    Raises:
        UserError: If the bytes are in none of those encodings.
    """
    # Given more than a byte to judge by, the library takes some valid UTF-8 for Windows-1252.
    match = from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=10,
        cp_isolation=["utf_8", "utf_16"] if unicode_only else ["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        wanted = "UTF-8 text" if unicode_only else "text in UTF-8, UTF-16 or Windows-1252"
        raise UserError(f"{path} is not {wanted}; save it as UTF-8")
    if match.encoding == "cp1252":
        say(f"{path} is not UTF-8, so it is read as Windows-1252. Check its accented letters.")
    return str(match)


def write_whole(path: Path, content: str | bytes) -> None:
    """Write a file so that after a crash or a full disk it is all old or all new.

    Args:
        path: The file. Its folder is made if need be.
        content: What it is to hold. Text is written as UTF-8, with its line endings as they are.

    Raises:
        OSError: If it cannot be written. The error names `path`.
    """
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
