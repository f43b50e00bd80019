"""Makes records, and adds to them."""

import io
import json
import sqlite3
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from engine.arrays import Array
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.headers import Result, SessionHeader, SittingHeader
from experiments.storage.record import (
    FORMAT,
    Beliefs,
    RecordedTrial,
    checksum,
    connect,
    error_code,
    reading,
)
from experiments.terminal import say

_TABLES = {
    "session": "key TEXT PRIMARY KEY, value TEXT NOT NULL",
    "sittings": "number INTEGER PRIMARY KEY, fields TEXT NOT NULL",
    "trials": "number INTEGER PRIMARY KEY, fields TEXT NOT NULL, flip_times BLOB NOT NULL, "
    "positions BLOB NOT NULL, crc32 INTEGER NOT NULL",
    "beliefs": "number INTEGER PRIMARY KEY, fields TEXT NOT NULL",
}
_PATIENCE_S = 1.0  # for a reader to let go, before anyone is told
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another program holds it; close that",
    sqlite3.SQLITE_FULL: "Free some disk space",
    sqlite3.SQLITE_READONLY: "Make it and its folder writable, and do not move or replace them",
}
_OTHER_REMEDY = (
    "Check that its drive is connected, writable and has space, and that no backup or sync "
    "program holds it"
)


class Writer:
    """Only ever adds to a record. Each call is on disk when it returns, except `believe`.

    While another program holds the record, a call waits for it, until `give_up` is set.

    Args:
        path: The record's.
        durable: If not, a power cut may damage it, which will do for a simulation.

    Attributes:
        held: Set during such a wait.
        give_up: Makes a call that waits, in any thread, raise.
    """

    def __init__(self, path: Path, durable: bool = True) -> None:
        self._path, self._flushing = path, "EXTRA" if durable else "OFF"
        self._database = connect(path, _PATIENCE_S)
        self._beliefs: list[tuple[int, str]] = []
        self.held, self.give_up = threading.Event(), threading.Event()

    def begin_sitting(self, sitting: SittingHeader) -> None:
        """Note a new run of the session."""
        self._commit("INSERT INTO sittings VALUES (NULL, ?)", sitting.model_dump_json())

    def append(self, trial: RecordedTrial) -> None:
        """Add the next trial."""
        parts = (json.dumps(dict(trial.fields)), _blob(trial.flip_times), _blob(trial.positions))
        insert = "INSERT INTO trials VALUES (?, ?, ?, ?, ?)"
        self._commit(insert, trial.fields.trial, *parts, checksum(*parts))

    def believe(self, number: int, beliefs: Beliefs) -> None:
        """Keep a trial's beliefs for the next commit. A replay restores any that a crash loses."""
        if beliefs:
            self._beliefs.append((number, json.dumps(beliefs)))

    def finish(self, result: Result) -> None:
        """Mark the session as over."""
        self._commit("INSERT INTO session VALUES ('result', ?)", json.dumps(result))

    def close(self) -> None:
        """Let go of the record."""
        self.give_up.set()
        with closing(self._database), suppress(UserError):
            if self._beliefs:
                self._commit("SELECT 1")

    def _commit(self, statement: str, *values: object) -> None:
        while error := self._attempt(statement, values):
            if error_code(error) != sqlite3.SQLITE_BUSY or self.give_up.is_set():
                raise UserError(
                    f"{self._path} cannot be written ({error}). The trials already in it are safe. "
                    f"{_REMEDIES.get(error_code(error), _OTHER_REMEDY)}, then give the same command"
                )
            if not self.held.is_set():
                self.held.set()
                say(
                    f"PAUSED. Another program, such as a database viewer, holds {self._path}. "
                    "Close it, and the session goes on with nothing lost."
                )
        self._beliefs = []
        self.held.clear()

    def _attempt(self, statement: str, values: tuple[object, ...]) -> sqlite3.Error | None:
        database = self._database
        try:
            database.execute(f"PRAGMA synchronous = {self._flushing}")
            database.execute("PRAGMA fullfsync = ON")
            with database:
                database.execute(statement, values)
                database.executemany("INSERT OR IGNORE INTO beliefs VALUES (?, ?)", self._beliefs)
        except sqlite3.Error as error:
            return error
        return None


def create_record(path: Path, header: SessionHeader) -> None:
    """Make a record with no trials. The file appears whole or not at all."""
    entries = header.model_dump(mode="json", exclude={"result"})
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"PRAGMA user_version = {FORMAT}")
        for table, columns in _TABLES.items():
            database.execute(f"CREATE TABLE {table} ({columns})")
            for change in ("UPDATE", "DELETE"):
                database.execute(
                    f"CREATE TRIGGER no_{change}_{table} BEFORE {change} ON {table} "
                    "BEGIN SELECT RAISE(ABORT, 'a record is never changed'); END"
                )
        _write(database, entries, path)


def copy_record(source: Path, target: Path, subject: str) -> None:
    """Copy a record, in the format that it has, for the subject of this ID."""
    with closing(sqlite3.connect(":memory:")) as database:
        with reading(source) as original:
            database.deserialize(original.serialize())
        _write(database, {"subject": subject}, target)


def _write(database: sqlite3.Connection, header: Mapping[str, object], path: Path) -> None:
    entries = [(key, json.dumps(value)) for key, value in header.items()]
    database.execute("PRAGMA secure_delete = ON")  # an ID that was a name must leave no trace
    database.executemany("INSERT OR REPLACE INTO session VALUES (?, ?)", entries)
    database.commit()
    write_whole(path, database.serialize())


def _blob(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()
