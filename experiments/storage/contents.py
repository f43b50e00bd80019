"""All that a record's file holds, in memory: to compare it, copy it and write it whole."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from experiments.storage.record import reading

SqlRow = tuple[Any, ...]  # one row of one of the record's SQLite tables; its key comes first
Additions = Mapping[str, list[SqlRow]]  # by the table's name


@dataclass(frozen=True)
class Contents:
    """A record as SQLite stores it, in the format that it has.

    Attributes:
        format: The number of the record format.
        schema: The statements that make its tables and their triggers.
        tables: The entries of each table, by its name.
    """

    format: int
    schema: list[str]
    tables: dict[str, list[SqlRow]]

    @classmethod
    def of(cls, database: sqlite3.Connection) -> "Contents":
        """Read an open record, as it is at one moment."""
        with database:
            database.execute("BEGIN")
            ((version,),) = database.execute("PRAGMA user_version").fetchall()
            parts = database.execute(
                "SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%'"
            ).fetchall()
            tables = {
                name: database.execute(f"SELECT * FROM {_quoted(name)}").fetchall()
                for kind, name, _ in parts
                if kind == "table"
            }
        return cls(version, [statement for _, _, statement in parts], tables)

    @classmethod
    def read(cls, path: Path) -> "Contents":
        """Read a record's file, without checking its trials.

        Raises:
            UserError: With the cause, if it does not open.
        """
        with reading(path) as database:
            return cls.of(database)

    @property
    def header(self) -> dict[str, Any]:
        """The keys of the `session` table, with their values."""
        return {key: json.loads(text) for key, text in self.tables["session"]}

    def with_header(self, changes: Mapping[str, object]) -> "Contents":
        """Give a copy in which these keys of the header have these values."""
        entries = dict(self.tables["session"])
        entries.update({key: json.dumps(value) for key, value in changes.items()})
        return replace(self, tables=self.tables | {"session": list(entries.items())})

    def plus(self, additions: Additions) -> "Contents":
        """Give a copy with further entries."""
        longer = {name: self.tables[name] + entries for name, entries in additions.items()}
        return replace(self, tables=self.tables | longer)

    def same_as(self, other: "Contents") -> bool:
        """Say whether the two hold the same entries, in whatever order they were added."""
        return self.tables.keys() == other.tables.keys() and all(
            Counter(entries) == Counter(other.tables[name]) for name, entries in self.tables.items()
        )

    def write(self, path: Path) -> None:
        """Write a new file, which appears whole or not at all.

        It is built afresh, so that nothing which was taken out, such as a name, leaves a trace.
        """
        with self.drafted(path) as draft:
            draft.replace(path)

    @contextmanager
    def drafted(self, path: Path) -> Iterator[Path]:
        """Write a hidden file beside `path`, and delete it unless the caller gives it a name.

        Raises:
            OSError: If it cannot be written.
        """
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            draft.write_bytes(b"")  # unlike SQLite, this says why a folder cannot be written
            with closing(sqlite3.connect(draft)) as database, database:
                database.execute("PRAGMA journal_mode = MEMORY")
                database.execute("PRAGMA fullfsync = ON")
                database.execute("BEGIN")
                database.execute(f"PRAGMA user_version = {self.format}")
                for statement in self.schema:
                    database.execute(statement)
                insert(database, self.tables)
            yield draft
        except sqlite3.Error as error:
            raise OSError(None, str(error), str(path)) from None
        finally:
            draft.unlink(missing_ok=True)


def insert(database: sqlite3.Connection, additions: Additions) -> None:
    """Add entries to an open record, within the caller's transaction."""
    for name, entries in additions.items():
        if entries:
            places = ", ".join("?" for _ in entries[0])
            database.executemany(f"INSERT INTO {_quoted(name)} VALUES ({places})", entries)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
