"""Makes records, and adds to them."""

import io
import json
import os
import shutil
import sqlite3
import threading
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from engine.arrays import Array
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage import displaced
from experiments.storage.contents import Additions, Contents, SqlRow, insert
from experiments.storage.dataset import ENROLMENT
from experiments.storage.headers import Result, SessionHeader, SittingHeader
from experiments.storage.record import (
    FORMAT,
    ModelProbabilities,
    Record,
    RecordedTrial,
    checksum,
    connect,
    is_held,
)
from experiments.terminal import say

_TABLES = {
    "session": "key TEXT PRIMARY KEY, value TEXT NOT NULL",
    "sittings": "number INTEGER PRIMARY KEY, fields TEXT NOT NULL",
    "trials": "number INTEGER PRIMARY KEY, fields TEXT NOT NULL, flip_times BLOB NOT NULL, "
    "positions BLOB NOT NULL, crc32 INTEGER NOT NULL",
    "beliefs": "number INTEGER PRIMARY KEY, fields TEXT NOT NULL",
}
_TIMEOUT_S = 1.0  # for a reader to let go, before anyone is told
_ATTEMPTS = 3  # at a commit that fails although the record is whole
_RECOUNTED = 100  # trials after each commit; more than fit on the pages that a commit rewrites
_REMEDIES = {
    "database or disk is full": "Free some disk space",
    "attempt to write a readonly database": "Make it and its folder writable",
}
_OTHER_REMEDY = (
    "Check that its drive is connected, writable and has space, and that no backup or sync "
    "program holds it"
)


class _FileState(NamedTuple):
    """What the file system says of a file. Replacing it or writing to it changes this."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int


class Writer:
    """Adds to a record, and never changes what is in it.

    What a call adds is on disk when it returns, except for `add_probabilities`.

    It keeps the whole record in memory too. If the file is replaced, moved, deleted or overwritten,
    as by a sync client, it sets aside whatever took the file's place and writes the record back.
    A missing enrolment is written back too, since a new subject's answers are nowhere else yet.

    While another program holds the record, or it cannot be written back, a call waits, until
    `give_up` is set.

    Args:
        record: The record, as the session has read it.
        durable: Whether the record must survive a power cut. A simulation is faster without.
        trial_by_trial: If not, trials are written only as the session finishes or the record is
            closed. That is for a rehearsal, which can be run again.

    Attributes:
        held: Is set during such a wait.
        give_up: Set this, from any thread, to make a waiting call raise `UserError`.

    Raises:
        UserError: If the file has changed since `record` was read.
    """

    def __init__(self, record: Record, durable: bool = True, trial_by_trial: bool = True) -> None:
        self._path = record.path
        self._trial_by_trial = trial_by_trial
        self._pending_trials: list[SqlRow] = []
        self._synchronous = "EXTRA" if durable else "OFF"
        self._known_state = _file_state(self._path)  # when it last held just `_contents`
        self._contents = Contents.read(self._path)
        reread = Record.read(self._path)
        is_same = reread.rows == record.rows and len(reread.sittings) == len(record.sittings)
        if not is_same or _file_state(self._path) != self._known_state:
            raise UserError(
                f"{self._path} was replaced while the session was starting, as by a sync program. "
                "No trial has been shown; give the same command"
            )
        enrolment = self._path.with_name(ENROLMENT)
        self._enrolment = enrolment.read_bytes() if enrolment.exists() else None
        self._database: sqlite3.Connection | None = None
        self._known_version = 0
        self._trials_with_probabilities = {number for number, _ in self._contents.tables["beliefs"]}
        self._pending_probabilities: list[SqlRow] = []
        self._rescue_folder: Path | None = None
        self._written_back = False
        self.held = threading.Event()
        self.give_up = threading.Event()

    def begin_sitting(self, sitting: SittingHeader) -> None:
        """Add a sitting, which is one run of the session."""
        self._commit({"sittings": [(self._count("sittings") + 1, sitting.model_dump_json())]})

    def append(self, trial: RecordedTrial) -> None:
        """Add the next trial.

        Raises:
            UserError: If it cannot be written. The trials before it are safe.
        """
        parts = (json.dumps(dict(trial.fields)), _blob(trial.flip_times), _blob(trial.positions))
        row = (trial.fields.trial, *parts, checksum(*parts))
        if self._trial_by_trial:
            self._commit({"trials": [row]})
        else:
            self._pending_trials.append(row)

    def add_probabilities(self, number: int, probabilities: ModelProbabilities) -> None:
        """Keep the model probabilities after a trial, to be written with the next commit.

        A crash may lose them, but the replay of the record then restores them.

        Args:
            number: The trial's number.
            probabilities: The value of each p_MODEL column.
        """
        if probabilities and number not in self._trials_with_probabilities:
            self._trials_with_probabilities.add(number)
            self._pending_probabilities.append((number, json.dumps(probabilities)))

    def finish(self, result: Result) -> None:
        """Add the session's result, which marks it as finished."""
        self._commit({"session": [("result", json.dumps(result))]})

    def close(self) -> None:
        """Make sure that the file holds the whole record, and let go of it.

        Raises:
            UserError: If the file was disturbed, and cannot be written back.
        """
        self.give_up.set()
        with suppress(UserError):
            if self._pending_probabilities or self._pending_trials:
                self._commit({})
        self.verify()

    def verify(self) -> bool:
        """Compare all of the file with the record in memory, and write that back if they differ.

        Returns:
            Whether it had to be written back.

        Raises:
            UserError: If it cannot be. The record is then saved in the user's home folder.
        """
        self._disconnect()
        try:
            on_disk = _read_untouched(self._path)
            intact = on_disk is not None and on_disk.same_as(self._contents)
        except sqlite3.Error:  # another program holds it
            intact = _file_state(self._path) == self._known_state
        if not intact:
            try:
                self._write_back(self._contents)
            except OSError as error:
                raise UserError(self._rescue(self._contents, error)) from None
        self._restore_enrolment()
        self._discard_rescue()
        if self._written_back:
            self._written_back = False
            displaced.discard_spare_copies(self._path)
            for problem in displaced.displaced_records(self._path.parents[1], self._path.name):
                say(f"Take care: {problem}.")
        return not intact

    def _count(self, table: str) -> int:
        return len(self._contents.tables[table])

    def _commit(self, additions: Additions) -> None:
        additions = {
            "trials": self._pending_trials,
            **additions,
            "beliefs": self._pending_probabilities,
        }
        extended = self._contents.plus(additions)
        failures = 0
        while True:
            try:
                if self._attempt(additions, extended):
                    break
            except (sqlite3.Error, OSError) as error:
                if is_held(error):
                    self._wait_for_holder(error)
                    continue
                self._disconnect()
                failures += 1
                if failures < _ATTEMPTS:
                    continue
                if isinstance(error, sqlite3.Error):
                    raise UserError(self._why_unwritten(error)) from None
                self._wait_to_write_back(extended, error)
        self._contents = extended
        self._pending_trials = []
        self._pending_probabilities = []
        self._discard_rescue()
        self.held.clear()

    def _attempt(self, additions: Additions, extended: Contents) -> bool:
        """Try to make the file hold `extended`, and say whether it is known to do so now."""
        if self._database is None or self._is_disturbed():
            self._disconnect()
            state = _file_state(self._path)
            on_disk = _read_untouched(self._path)
            if on_disk and on_disk.same_as(extended):  # the last attempt did succeed
                return True
            if not (on_disk and on_disk.same_as(self._contents)):
                self._write_back(extended)
                return True
            self._known_state = state
            self._database = self._connect()
        confirmed = self._add(self._database, additions)
        if not confirmed:
            self._disconnect()
        return confirmed

    def _add(self, database: sqlite3.Connection, additions: Additions) -> bool:
        """Commit, and say whether nothing else touched the file just before or meanwhile."""
        with database:
            database.execute("BEGIN IMMEDIATE")
            insert(database, additions)
            # Checked at the last moment, since a commit would damage a copy that has just come in.
            before = _file_state(self._path)
            if (
                before is None
                or before != self._known_state
                or _data_version(database) != self._known_version
            ):
                database.rollback()
                return False
        # Taken before the version, so that the version shows any change that this includes.
        after = _file_state(self._path)
        if after is None or after.inode != before.inode:
            return False
        self._known_state = after
        # Counted in the file itself, which may have been overwritten as the commit began. An older
        # copy lacks the latest trials, so a long record need not be read through on every trial.
        database.execute("PRAGMA shrink_memory")
        latest = self._contents.tables["trials"][-_RECOUNTED:]
        since = latest[0][0] if len(latest) == _RECOUNTED else 0
        counting = "SELECT count(*) FROM trials WHERE number >= ?"
        ((trials,),) = database.execute(counting, [since]).fetchall()
        expected = len(latest) + len(additions.get("trials", []))
        return bool(trials == expected) and _data_version(database) == self._known_version

    def _is_disturbed(self) -> bool:
        journals = [Path(f"{self._path}{ending}") for ending in displaced.JOURNALS]
        changed = _file_state(self._path) != self._known_state
        return changed or any(file.exists() for file in journals)

    def _connect(self) -> sqlite3.Connection:
        database = connect(self._path, _TIMEOUT_S)
        try:
            database.execute("PRAGMA journal_mode = DELETE")  # a viewer may have chosen another
            database.execute(f"PRAGMA synchronous = {self._synchronous}")
            database.execute("PRAGMA fullfsync = ON")
            database.execute("PRAGMA cache_spill = OFF")  # nothing is written before the commit
            self._known_version = _data_version(database)
        except sqlite3.Error:
            database.close()
            raise
        return database

    def _disconnect(self) -> None:
        """Close the connection, so that the next commit begins by checking all of the file."""
        if self._database is not None:
            self._database.close()
            self._database = None

    def _write_back(self, contents: Contents) -> None:
        with contents.drafted(self._path) as draft:
            displaced.set_aside(self._path)
            draft.replace(self._path)
        self._known_state = _file_state(self._path)
        self._written_back = True
        say(
            f"Take care: another program replaced, moved, deleted or overwrote {self._path}. It "
            f"has been written back with all its {len(contents.tables['trials'])} trials. Keep the "
            "data folder out of synced folders."
        )
        self._restore_enrolment()

    def _restore_enrolment(self) -> None:
        path = self._path.with_name(ENROLMENT)
        if self._enrolment is None or path.exists():
            return
        try:
            write_whole(path, self._enrolment)
        except OSError as error:
            say(f"Take care: {path} has gone, and cannot be written back ({error.strerror}).")

    def _wait_for_holder(self, error: Exception) -> None:
        if self.give_up.is_set():
            raise UserError(
                f"{self._path} cannot be written ({error}). The trials already in it are safe. "
                "Another program holds it; close that, then give the same command"
            )
        self._pause(
            f"Another program, such as a database viewer, holds {self._path}. Close it, and the "
            "session goes on with nothing lost."
        )

    def _wait_to_write_back(self, contents: Contents, error: OSError) -> None:
        if self.give_up.is_set():
            self._contents = contents
            self._pending_probabilities = []
            raise UserError(self._rescue(contents, error))
        if not self.held.is_set():
            self._pause(
                f"{self._rescue(contents, error)}. Or fix that now, and the session goes on."
            )
        self.give_up.wait(_TIMEOUT_S)

    def _pause(self, cause: str) -> None:
        if not self.held.is_set():
            self.held.set()
            say(f"PAUSED. {cause}")

    def _rescue(self, contents: Contents, error: OSError) -> str:
        """Save the record outside the data folder, and say how things stand."""
        problem = (
            f"{self._path} was replaced, moved or deleted, and cannot be written back "
            f"({error.strerror})"
        )
        if self._rescue_folder is None:
            self._rescue_folder = Path.home() / f"psilab-rescued-{datetime.now():%Y%m%dT%H%M%S%f}"
        try:
            contents.write(self._rescue_folder / self._path.name)
        except OSError as second:
            return (
                f"{problem}. Nor can it be saved in {self._rescue_folder} ({second.strerror}), so "
                "its trials will be lost unless the session stays open until one can be written"
            )
        return (
            f"{problem}. All its trials are saved in {self._rescue_folder}; once the data folder "
            "can be written, give that folder to psilab merge"
        )

    def _discard_rescue(self) -> None:
        if self._rescue_folder is not None:
            shutil.rmtree(self._rescue_folder, ignore_errors=True)
            self._rescue_folder = None

    def _why_unwritten(self, error: sqlite3.Error) -> str:
        return (
            f"{self._path} cannot be written ({error}). The trials already in it are safe. "
            f"{_REMEDIES.get(str(error), _OTHER_REMEDY)}, then give the same command"
        )


def create_record(path: Path, header: SessionHeader) -> None:
    """Make a record with no trials. The file appears whole or not at all."""
    empty_record().with_header(header.model_dump(mode="json", exclude={"result"})).write(path)


def empty_record() -> Contents:
    """Give a record's tables, with nothing in them."""
    schema = []
    for table, columns in _TABLES.items():
        schema.append(f"CREATE TABLE {table} ({columns})")
        for change in ("UPDATE", "DELETE"):
            schema.append(
                f"CREATE TRIGGER no_{change}_{table} BEFORE {change} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'a record is never changed'); END"
            )
    return Contents(FORMAT, schema, {table: [] for table in _TABLES})


def _read_untouched(path: Path) -> Contents | None:
    """Read a file without changing it, not even to apply a journal that lies beside it.

    Returns:
        None if it is absent, or is no sound record as it is.

    Raises:
        sqlite3.Error: If another program holds it.
    """
    location = path.absolute().as_posix()
    if not location.startswith("/"):  # a drive of Windows
        location = f"/{location}"
    address = f"file://{quote(os.fsencode(location))}?mode=ro"
    try:
        with closing(sqlite3.connect(address, timeout=_TIMEOUT_S, uri=True)) as database:
            if database.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
                return None
            return Contents.of(database)
    except (sqlite3.Error, UnicodeError) as error:
        if is_held(error):
            raise
        return None


def _file_state(path: Path) -> _FileState | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return _FileState(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _data_version(database: sqlite3.Connection) -> int:
    """Give a number that SQLite raises whenever another program has changed the file."""
    return int(database.execute("PRAGMA data_version").fetchall()[0][0])


def _blob(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()
