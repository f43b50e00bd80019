"""One SQLite file a session: the truth from which all else is made. See docs/data-format.md."""

import io
import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from engine.arrays import Array
from experiments.errors import UserError
from experiments.files import write_whole

FORMAT = 1
Fields = dict[str, Any]
_TABLES = {
    "session": "key TEXT PRIMARY KEY, value TEXT NOT NULL",
    "sittings": "number INTEGER PRIMARY KEY, fields TEXT NOT NULL",
    "trials": "number INTEGER PRIMARY KEY, fields TEXT NOT NULL, flip_times BLOB NOT NULL, "
    "positions BLOB NOT NULL, crc32 INTEGER NOT NULL",
    "beliefs": "number INTEGER PRIMARY KEY, fields TEXT NOT NULL",
}


@dataclass(frozen=True)
class Trial:
    fields: Fields
    flip_times: Array = field(default_factory=lambda: np.zeros(0))
    positions: Array = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True)
class Record:
    """A session as it stands on disk."""

    path: Path
    header: Fields
    sittings: list[Fields]
    rows: list[Fields]  # each trial's fields
    beliefs: dict[int, Fields]  # what was believed after a trial, by its number

    @classmethod
    def read(cls, path: Path | str) -> "Record":
        path = Path(path)
        with _reading(path) as database:
            if database.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError("its pages do not fit together")
            header, sittings, beliefs = (
                {key: json.loads(text) for key, text in database.execute(f"SELECT * FROM {table}")}
                for table in ("session", "sittings", "beliefs")
            )
            rows = []
            for number, text, flips, positions, crc in database.execute("SELECT * FROM trials"):
                rows.append(json.loads(text))
                if number != len(rows) or crc != _checksum(text, flips, positions):
                    raise sqlite3.DatabaseError(f"trial {len(rows)} fails its checksum")
            return cls(path, header, list(sittings.values()), rows, beliefs)

    @property
    def finished(self) -> bool:
        return "result" in self.header

    def trials(self) -> Iterator[Trial]:
        """With their flip times and dot positions."""
        query = "SELECT flip_times, positions FROM trials WHERE number = ?"
        with _reading(self.path, hold=False) as database:
            for fields in self.rows:
                blobs = database.execute(query, (fields["trial"],)).fetchall()[0]
                yield Trial(fields, *(np.load(io.BytesIO(blob)) for blob in blobs))


class Writer:
    """Only ever adds to a record. Each call is on disk when it returns, except `believe`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = _connect(path)
        self._database.execute("PRAGMA synchronous = EXTRA")
        self._database.execute("PRAGMA fullfsync = ON")
        self._beliefs: list[tuple[int, str]] = []

    @staticmethod
    def create(path: Path, header: Mapping[str, Any]) -> None:
        """The file appears whole or not at all."""
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"PRAGMA user_version = {FORMAT}")
            for table, columns in _TABLES.items():
                database.execute(f"CREATE TABLE {table} ({columns})")
                for change in ("UPDATE", "DELETE"):
                    database.execute(
                        f"CREATE TRIGGER no_{change}_{table} BEFORE {change} ON {table} "
                        "BEGIN SELECT RAISE(ABORT, 'a record is never changed'); END"
                    )
            entries = [(key, json.dumps(value)) for key, value in header.items()]
            database.executemany("INSERT INTO session VALUES (?, ?)", entries)
            database.commit()
            write_whole(path, database.serialize())

    def begin_sitting(self, fields: Fields) -> None:
        self._commit("INSERT INTO sittings VALUES (NULL, ?)", json.dumps(fields))

    def append(self, trial: Trial) -> None:
        parts = (json.dumps(trial.fields), _blob(trial.flip_times), _blob(trial.positions))
        insert = "INSERT INTO trials VALUES (?, ?, ?, ?, ?)"
        self._commit(insert, trial.fields["trial"], *parts, _checksum(*parts))

    def believe(self, number: int, beliefs: Fields) -> None:
        """Goes to disk with the next commit. A replay restores any that a crash loses."""
        if beliefs:
            self._beliefs.append((number, json.dumps(beliefs)))

    def finish(self, result: Fields) -> None:
        self._commit("INSERT INTO session VALUES ('result', ?)", json.dumps(result))

    def close(self) -> None:
        with closing(self._database):
            if self._beliefs:
                self._commit("SELECT 1")

    def _commit(self, statement: str, *values: object) -> None:
        beliefs, self._beliefs = self._beliefs, []
        try:
            with self._database:
                self._database.execute(statement, values)
                self._database.executemany("INSERT OR IGNORE INTO beliefs VALUES (?, ?)", beliefs)
        except sqlite3.Error as error:
            raise UserError(
                f"{self._path} cannot be written ({error}). The trials already in it are safe. "
                "Free some disk space or make the folder writable, then give the same command"
            ) from None


def _connect(path: Path) -> sqlite3.Connection:
    # Not read-only, even to read: after a crash, SQLite must roll a half-made commit back.
    return sqlite3.connect(path, timeout=30)


@contextmanager
def _reading(path: Path, hold: bool = True) -> Iterator[sqlite3.Connection]:
    """`hold` gives one consistent view, for which a running session must wait."""
    try:
        with closing(_connect(path)) as database:
            if hold:
                database.execute("BEGIN")
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise UserError(
                    f"{path} was written by a newer psilab (format {version}; this one reads up "
                    f"to {FORMAT}). It is untouched; upgrade psilab to open it"
                )
            yield database
    except (sqlite3.Error, ValueError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is damaged or unreadable ({error}). It is untouched; restore it from a "
            "backup, or move it out of the data folder to run that session afresh"
        ) from None


def _blob(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def _checksum(text: str, flips: bytes, positions: bytes) -> int:
    return zlib.crc32(text.encode() + flips + positions)
