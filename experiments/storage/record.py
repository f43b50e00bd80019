"""A session's SQLite file, from which all else is made. See docs/reference/data-format.md."""

import io
import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from engine.arrays import Array
from experiments.errors import UserError
from experiments.storage.headers import (
    Column,
    DisplayHeader,
    Json,
    Row,
    SessionHeader,
    SittingHeader,
)
from experiments.storage.script_values import mended_rows

FORMAT = 2
ModelProbabilities = dict[str, float]  # the p_MODEL columns
Subjects = Mapping[str, Sequence["Record"]]  # each one's records, oldest first

MISSED = ("missed", "early", "late")  # the invalid reasons that mean no answer in time
_TIMEOUT_S = 5  # for another program to let go
_ACCESS_FAULTS = (  # SQLite's messages for faults that lie outside the file
    "access permission denied",
    "attempt to write a readonly database",
    "database or disk is full",
    "disk I/O error",
    "locking protocol",
    "unable to open database file",
)
_TRIALS_PER_READ = 200  # few, so that a running session never waits long


@dataclass(frozen=True)
class RecordedTrial:
    """A trial with its arrays.

    Attributes:
        fields: Its row of the events table.
        flip_times: The time in s of each refresh of the stimulus and of its end, in one dimension.
        positions: The positions of any dots that the task keeps, in degrees from fixation with y
            upward, of shape (patches, frames, dots, 2).
    """

    fields: Row
    flip_times: Array = field(default_factory=lambda: np.zeros(0))
    positions: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def events(self) -> list[tuple[float, str, Any]]:
        """Devices' events since the last trial: (time as in `flip_times`, name, value)."""
        return [tuple(event) for event in json.loads(self.fields.text("event_log") or "[]")]


@dataclass(frozen=True)
class Record:
    """A session as it stands on disk.

    Attributes:
        path: Its SQLite file.
        header: All that was fixed when it began, and its result if it is finished.
        sittings: Each run of the session, in order.
        rows: Each trial, in order, whether it is analysed or not.
        probabilities: The model probabilities after a trial, by its number.
        problems: A message on each column that has stored values which are read as missing.
    """

    path: Path
    header: SessionHeader
    sittings: list[SittingHeader]
    rows: list[Row]
    probabilities: dict[int, ModelProbabilities]
    problems: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path | str) -> "Record":
        """Read and verify a record of any format so far. A session may be adding to it.

        Args:
            path: The record's SQLite file.

        Returns:
            The record, with its rows. `trials` reads its arrays.

        Raises:
            UserError: With the cause, if it is damaged, held by another program or too new.
        """
        path = Path(path)
        with reading(path) as database:
            if database.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError("its pages do not fit together")
            # In this order, whatever one part refers to is in those read after it.
            header = _migrated(_entries(database, "session"), _format(database))
            rows = list(_rows(database))
            sittings = [_sitting(entries) for entries in _entries(database, "sittings").values()]
            probabilities = _entries(database, "beliefs")
        problems: list[str] = []
        if any(sitting.paced_by == "script" for sitting in sittings):
            rows, problems = mended_rows(rows, path)
        return cls(path, header, sittings, rows, probabilities, problems)

    @property
    def finished(self) -> bool:
        """Whether the session is over."""
        return self.header.result is not None

    @property
    def ended(self) -> datetime:
        """When the last trial's stimulus ended. The record must have a trial."""
        last = self.rows[-1]
        return self.sittings[0].started + timedelta(seconds=last.onset + last.duration)

    @property
    def columns(self) -> dict[str, Column]:
        """The columns of the events table in order, each with its description."""
        columns = dict(self.header.columns)
        for sitting in self.sittings:
            columns |= sitting.added_columns
        return columns

    @cached_property
    def analysed(self) -> list[bool]:
        """For each row, whether analyses use it."""
        if self.header.block_end is None:
            return [row.trial_type == "main" and bool(row.valid) for row in self.rows]
        blocks = [(row["block"], row["attempt"]) for row in self.rows]
        complete = {
            block
            for block, row in zip(blocks, self.rows, strict=True)
            if row.trial_type == self.header.block_end and row.valid
        }
        return [block in complete for block in blocks]

    def analysed_only(self) -> "Record":
        """Give a copy without the rows that analyses do not use."""
        rows = [row for row, used in zip(self.rows, self.analysed, strict=True) if used]
        return replace(self, rows=rows)

    def tally(self) -> dict[str, int]:
        """Count the trials, each under the first heading that applies."""
        counts = dict.fromkeys(
            ("used", "practice", "warm-up or catch", "missed", "invalid", "in broken blocks"), 0
        )
        for row, used in zip(self.rows, self.analysed, strict=True):
            if row.trial_type == "practice":
                # A block's closing question shows no stimulus, and is not counted.
                if self.header.block_end is None or row.duration:
                    counts["practice"] += 1
            elif row.trial_type in ("warm_up", "catch"):
                counts["warm-up or catch"] += 1
            elif row.trial_type == "main":
                counts["used" if used else _why_left_out(row)] += 1
        return counts

    def trials(self) -> Iterator[RecordedTrial]:
        """Yield each trial with its flip times and dot positions."""
        query = "SELECT flip_times, positions FROM trials WHERE number = ?"
        with reading(self.path) as database:
            for row in self.rows:
                blobs = database.execute(query, (row.trial,)).fetchall()[0]
                yield RecordedTrial(row, *(np.load(io.BytesIO(blob)) for blob in blobs))


def start_time_of(path: Path) -> datetime | None:
    """Give the time of a record's first sitting, which every copy of it shares."""
    with reading(path) as database:
        first = database.execute("SELECT fields FROM sittings WHERE number = 1").fetchall()
        return _sitting(json.loads(first[0][0])).started if first else None


def header_entry(path: Path, key: str) -> Any:
    """Give one key of a record's header, or None, without reading its trials."""
    with reading(path) as database:
        values = database.execute("SELECT value FROM session WHERE key = ?", (key,)).fetchall()
        return json.loads(values[0][0]) if values else None


def connect(path: Path, timeout_s: float) -> sqlite3.Connection:
    """Open a record that exists. Even a reader may write: it rolls a half-made commit back."""
    path.stat()  # or SQLite would make an empty file
    return sqlite3.connect(path, timeout=timeout_s, check_same_thread=False)


def is_held(error: Exception) -> bool:
    """Say whether the cause of an error is another program's lock on the record."""
    # Python 3.10 gives no error codes, but SQLite's message for each code is fixed.
    return isinstance(error, sqlite3.Error) and str(error).endswith("is locked")


def checksum(text: str, flips: bytes, positions: bytes) -> int:
    """Give the CRC-32 that is stored with a trial."""
    return zlib.crc32(text.encode() + flips + positions)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a record, and turn any failure to read it into its cause and remedy."""
    try:
        with closing(connect(path, _TIMEOUT_S)) as database:
            if (version := _format(database)) > FORMAT:
                raise UserError(
                    f"{path} was written by a newer psilab (format {version}; this one reads up "
                    f"to {FORMAT}). It is untouched; upgrade psilab to open it"
                )
            yield database
    except (sqlite3.Error, OSError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise UserError(f"{path} {_why_unread(error)}") from None


def _why_left_out(row: Row) -> str:
    if row.valid:
        return "in broken blocks"
    if "invalid_reason" in row:
        return "missed" if row["invalid_reason"] in MISSED else "invalid"
    return "invalid" if row.key else "missed"


def _why_unread(error: Exception) -> str:
    if is_held(error):
        return (
            "is held by another program, such as a database viewer or a backup. Nothing is wrong "
            "with it; close that program, and give the same command"
        )
    if isinstance(error, OSError) or str(error) in _ACCESS_FAULTS:
        return (
            f"cannot be opened ({error}). It is untouched; check that its drive is connected, that "
            "this account may read and write it, and that no backup or sync program holds it"
        )
    return (
        f"is damaged ({str(error).splitlines()[0]}). It is untouched; restore it from a backup, "
        "or move it out of the data folder to run that session afresh"
    )


def _format(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchall()[0][0])


def _entries(database: sqlite3.Connection, table: str) -> dict[Any, Any]:
    stored = database.execute(f"SELECT * FROM {table}").fetchall()
    return {key: json.loads(text) for key, text in stored}


def _rows(database: sqlite3.Connection) -> Iterator[Row]:
    query = f"SELECT * FROM trials WHERE number > ? LIMIT {_TRIALS_PER_READ}"
    count = 0
    while stored := database.execute(query, (count,)).fetchall():
        for number, text, flips, positions, crc in stored:
            count += 1
            if number != count or crc != checksum(text, flips, positions):
                raise sqlite3.DatabaseError(f"trial {count} fails its checksum")
            yield Row.of(json.loads(text))


def _migrated(entries: Json, version: int) -> SessionHeader:
    header = SessionHeader.model_validate(entries)
    if version == 1 and "attempt" in header.columns:  # it knew only one way for a block to end
        return header.model_copy(update={"block_end": "direction"})
    return header


def _sitting(entries: Json) -> SittingHeader:
    """Read a sitting. Format 1 has the display's keys beside the others, not below `display`."""
    display = {key: entries.pop(key) for key in DisplayHeader.model_fields if key in entries}
    return SittingHeader.model_validate({"display": display or None} | entries)
