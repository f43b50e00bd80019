"""A sync client that disturbs a record while its session runs."""

import os
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from support import SIMULATED, SMALL_SPEED, events, write_config

from experiments import UserError
from experiments.loop import TrackLoop
from experiments.session import session
from experiments.storage import displaced, writer
from experiments.storage.record import Record, is_held
from experiments.storage.writer import Writer

SESSION = {"tracks.threshold.stop.trials": 12, "sessions": {"one": {"tracks": ["threshold"]}}}
RECORD = "psychometric/sourcedata/sub-1/sub-1_ses-one.sqlite"


def replace(path, content):
    path.with_name("download").write_bytes(content)
    path.with_name("download").replace(path)


def overwrite_keeping_times(path, content):
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def overwrite_the_start(path, content):
    with path.open("r+b") as file:
        file.write(content[:5000])


def hot_journal(path, content):
    """Bring the journal of a commit that was under way in the older copy."""
    older = path.parents[3] / "older.sqlite"
    older.write_bytes(content)
    with closing(sqlite3.connect(older)) as database:
        database.execute("PRAGMA cache_size = 1")
        database.execute("INSERT INTO trials VALUES (99, '', zeroblob(500000), '', 0)")
        shutil.copy(f"{older}-journal", f"{path}-journal")


def write_ahead_log(path, content):
    """Bring the -wal and -shm of the older copy, as a viewer had them."""
    older = path.parents[3] / "older.sqlite"
    older.write_bytes(content)
    with closing(sqlite3.connect(older, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO session VALUES ('viewed', '1')")
        for ending in ("-wal", "-shm"):
            shutil.copy(f"{older}{ending}", f"{path}{ending}")


HARMS = {
    "replaced": replace,
    "moved": lambda path, _: path.rename(path.parents[3] / "conflicted copy"),
    "deleted": lambda path, _: path.unlink(),
    "folder deleted": lambda path, _: shutil.rmtree(path.parents[2]),
    "overwritten": lambda path, content: path.write_bytes(content),
    "overwritten with its old times": overwrite_keeping_times,
    "partly overwritten": overwrite_the_start,
    "emptied": lambda path, _: path.write_bytes(b""),
    "journal": hot_journal,
    "wal": write_ahead_log,
}
IN_PLACE = ["overwritten", "partly overwritten", "emptied", "journal"]
if os.name == "nt":  # which lets no program take the name of a file that is open
    HARMS = {name: HARMS[name] for name in IN_PLACE}


@pytest.fixture
def config(lab):
    return write_config(lab, "psychometric", SESSION)


def answer(trials, count, response_time=0.5):
    for _ in range(count):
        trials.addResponse(next(trials)["intensity"] > 0.05, response_time=response_time)


def trial_numbers(path):
    return [trial.fields.trial for trial in Record.read(path).trials()]


@pytest.mark.parametrize("after", [8, 12], ids=["midway", "after the last trial"])
@pytest.mark.parametrize("harm", HARMS)
def test_a_loop_loses_no_trial(lab, config, capsys, harm, after):
    path = lab / "data" / RECORD
    trials = TrackLoop(config, "1")
    answer(trials, 2)
    older = path.read_bytes()
    answer(trials, after - 2)
    HARMS[harm](path, older)
    for number in range(after + 1, 13):
        answer(trials, 1)
        assert trial_numbers(path) == list(range(1, number + 1))
    assert list(trials) == []
    assert Record.read(path).finished
    assert trial_numbers(path) == events(lab).trial.tolist() == list(range(1, 13))
    assert "has been written back" in capsys.readouterr().err


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("trial", [12, 22], ids=["midway", "last"])
def test_run_loses_no_trial_and_keeps_no_spare_copy(psilab, lab, monkeypatch, trial, moment):
    config = write_config(lab, "speed", SMALL_SPEED, {"counterbalancing": None})
    path = lab / "data/speed-simulated/sourcedata/sub-1/sub-1_ses-algorithm.sqlite"
    copies = []

    def append(self, recorded, original=Writer.append):
        copies.append(path.read_bytes())
        if (recorded.fields.trial, moment) == (trial, "before"):
            path.write_bytes(copies[2])
        original(self, recorded)
        if (recorded.fields.trial, moment) == (trial, "after"):
            path.write_bytes(copies[2])

    monkeypatch.setattr(Writer, "append", append)
    ran = psilab("run", config, "--subject", 1, *SIMULATED, "--json")
    assert ran.json["finished"] and "has been written back" in ran.err
    assert trial_numbers(path) == events(lab).trial.tolist() == list(range(1, 23))
    assert not list(lab.rglob("superseded"))


@pytest.mark.parametrize("harm", ["replaced", "overwritten", "journal deleted"])
@pytest.mark.parametrize("step", ["BEGIN IMMEDIATE", "INSERT", "COMMIT"])
def test_harm_in_the_middle_of_a_commit(lab, config, harm, step):
    if os.name == "nt" and harm != "overwritten":
        pytest.skip("Windows lets no program take the name of a file that is open")
    path = lab / "data" / RECORD
    trials = TrackLoop(config, "1")
    answer(trials, 2)
    older = [path.read_bytes()]
    answer(trials, 6)

    def at_each_statement(statement):
        if statement.startswith(step) and older:
            content = older.pop()
            if harm == "journal deleted":
                Path(f"{path}-journal").unlink(missing_ok=True)
            else:
                HARMS[harm](path, content)

    trials._session.writer._database.set_trace_callback(at_each_statement)
    answer(trials, 1)
    assert not older and trial_numbers(path) == list(range(1, 10))
    trials.close()


def test_a_long_record_that_is_overwritten_by_a_copy_of_any_age_as_a_commit_begins(lab):
    config = write_config(lab, "psychometric", SESSION, {"tracks.threshold.stop.trials": 300})
    path = lab / "data" / RECORD
    trials = TrackLoop(config, "1")
    copies = []
    incoming = []

    def at_each_statement(statement):
        if statement.startswith("COMMIT") and incoming:
            path.write_bytes(incoming.pop())

    for age in [0] * 150 + [2, 3, 5, 9, 20, 60, 99, 101, 102, 140]:
        if age:
            answer(trials, 1)  # the writer connects again after it has written a record back
            copies.append(path.read_bytes())
            incoming.append(copies[-age])
            trials._session.writer._database.set_trace_callback(at_each_statement)
        answer(trials, 1)
        copies.append(path.read_bytes())
        assert not age or (not incoming and trial_numbers(path) == [*range(1, len(copies) + 1)])
    trials.close()


def test_a_record_that_is_overwritten_as_its_table_is_written(lab, config, monkeypatch):
    path = lab / "data" / RECORD
    trials = TrackLoop(config, "1")
    answer(trials, 2)
    older = [path.read_bytes()]
    answer(trials, 10)

    def update_tables(data_set, original=session.update_tables):
        if older:
            path.write_bytes(older.pop())
        original(data_set)

    monkeypatch.setattr(session, "update_tables", update_tables)
    trials.close()
    assert trial_numbers(path) == events(lab).trial.tolist() == list(range(1, 13))


@pytest.mark.parametrize("slowly", [False, True])
def test_trials_that_only_the_incoming_copy_has_are_kept(psilab, lab, config, slowly):
    if os.name == "nt" and slowly:
        pytest.skip("on Windows, the session waits for the other program to finish")
    theirs = TrackLoop(config, "1", data="other")
    answer(theirs, 9, response_time=0.9)
    theirs.close()
    incoming = (lab / "other" / RECORD).read_bytes()
    path = lab / "data" / RECORD
    trials = TrackLoop(config, "1")
    answer(trials, 3)
    with path.open("wb", buffering=0) as download:
        download.write(incoming[:9000])
        if slowly:
            answer(trials, 1)
        download.write(incoming[9000:])
    answer(trials, trials.trials_left)
    trials.close()
    (kept,) = lab.glob("data/*/sourcedata/superseded/*/*.sqlite")
    assert kept.read_bytes() == incoming
    assert events(lab).response_time.tolist() == [0.5] * 12
    (problem,) = psilab("status", config, "--json").json["problems"]
    assert problem.startswith(f"{kept.resolve()} replaced a record")

    # The manual's way to take it in as another person's.
    (lab / "found" / RECORD).parent.mkdir(parents=True)
    kept.rename(lab / "found" / RECORD)
    psilab("rename", config, 1, 2, "--data", "found")
    psilab("merge", config, "found")
    assert events(lab, "2").response_time.tolist() == [0.9] * 9


def test_a_record_that_cannot_be_written_back_pauses_and_is_rescued(
    psilab, lab, config, monkeypatch, capsys
):
    monkeypatch.setattr(Path, "home", lambda: lab / "home")
    monkeypatch.setattr(writer, "_TIMEOUT_S", 0.01)
    path = lab / "data" / RECORD
    blocked = threading.Event()

    def set_aside(record, original=displaced.set_aside):
        if blocked.is_set():
            raise PermissionError(13, "Permission denied")
        original(record)

    monkeypatch.setattr(displaced, "set_aside", set_aside)
    trials = TrackLoop(config, "1")
    answer(trials, 2)
    older = path.read_bytes()
    answer(trials, 3)
    path.write_bytes(older)
    blocked.set()
    threading.Thread(target=lambda: (trials._session.writer.held.wait(), blocked.clear())).start()
    answer(trials, 1)
    assert "PAUSED" in capsys.readouterr().err
    assert trial_numbers(path) == [1, 2, 3, 4, 5, 6] and not list(lab.glob("home/*"))

    path.write_bytes(older)
    blocked.set()
    with pytest.raises(UserError, match="All its trials are saved in"):
        trials.close()
    psilab("merge", config, *lab.glob("home/*"))
    assert events(lab).trial.tolist() == [1, 2, 3, 4, 5, 6]


def test_a_record_that_is_replaced_as_the_session_starts(lab, config):
    path = lab / "data" / RECORD
    trials = TrackLoop(config, "1")
    answer(trials, 2)
    older = path.read_bytes()
    answer(trials, 2)
    trials.close()
    record = Record.read(path)
    path.write_bytes(older)
    with pytest.raises(UserError, match="replaced while the session was starting"):
        Writer(record)


def test_a_lock_is_told_from_damage_with_no_error_code():
    """Python 3.10 gives only the message, as these errors do."""
    assert is_held(sqlite3.OperationalError("database is locked"))
    assert not is_held(sqlite3.DatabaseError("database disk image is malformed"))
