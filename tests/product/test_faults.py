"""What ordinarily goes wrong in a lab."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from support import (
    PSILAB,
    SIMULATED,
    SMALL_OPL,
    SMALL_SPEED,
    environment,
    events,
    write_config,
)

from experiments import load_study
from experiments.storage.dataset import DataSet
from experiments.storage.record import Record
from experiments.storage.writer import Writer

resource = pytest.importorskip("resource", reason="these faults are staged with POSIX limits")

LONG = {
    "speed": (SMALL_SPEED, {"tracks.adaptive.stop.trials": 150, "tracks.random.stop.trials": 150}),
    "opl": (SMALL_OPL, {"sessions.dots10.blocks": 60}),
    "two_interval": (
        {"sessions.main.blocked": {"rounds": 8, "order": "random"}, "sessions.main.catch.every": 7},
    ),
}
OBSERVERS = {"speed": SIMULATED, "opl": ("--observer", "noisy-memory", "--no-display")}
OBSERVERS["two_interval"] = ("--observer", "weber:weber=0.2,lapse=0,order_bias=0", "--no-display")
# The real command line, which also says on stdout when a trial's commit has returned.
ANNOUNCING = """
from experiments.cli import main
from experiments.storage.writer import Writer
append = Writer.append
Writer.append = lambda self, trial: (append(self, trial), print(trial.fields["trial"], flush=True))
main()
"""


def essentials(record):
    """The trials that count, less what depends on when they were run."""
    timing = ("onset", "sitting", "trial", "attempt", "seed")
    whole = {
        (r.get("block"), r.get("attempt")) for r in record.rows if r["trial_type"] == "direction"
    }
    if whole:  # a block that is begun again has other rows, and a simulated time goes by its row
        timing += ("response_time",)
    trials = [
        (
            {k: v for k, v in t.fields.items() if k not in timing},
            t.positions.tobytes(),
            record.probabilities.get(t.fields["trial"]),
        )
        for t in record.trials()
        if not whole or (t.fields["block"], t.fields["attempt"]) in whole
    ]
    return sorted(trials, key=lambda trial: trial[0].get("block", 0))


@pytest.mark.parametrize("task", LONG)
def test_kill_9_at_random_moments(psilab, lab, task, request):
    config, rng = write_config(lab, task, *LONG[task]), random.Random(0)
    kills = request.config.getoption("kills") // len(LONG)
    for start in range(0, kills, 10):
        command = ["run", str(config), *OBSERVERS[task], "--seed", str(start), "--subject"]
        whole = Record.read(
            psilab(
                *command,
                f"whole{start}",
                "--order",
                ",".join(load_study(config).config.sessions),
                "--json",
            ).json["record"]
        )
        command += [f"broken{start}", "--order", ",".join(whole.header.order)]
        path, before = Path(str(whole.path).replace("whole", "broken")), []
        for _ in range(min(10, kills - start)):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            with subprocess.Popen([sys.executable, "-c", ANNOUNCING, *command], **pipes) as process:
                while "session" not in process.stderr.readline():
                    assert process.poll() is None
                told = [process.stdout.readline() for _ in range(rng.randrange(12))]
                time.sleep(rng.uniform(0, 0.005))
                process.kill()
                told += process.stdout.readlines()
            rows = Record.read(path).rows
            assert rows[: len(before)] == before
            assert len(rows) - max([len(before), *map(int, told)]) in (0, 1)
            before = rows
        psilab(*command)
        assert essentials(Record.read(path)) == essentials(whole)


@pytest.fixture
def begun(psilab, lab):
    """Subjects 1 and 2 are part of the way through. Gives the command that goes on with 1."""
    config = write_config(lab, "speed", *LONG["speed"])
    for subject in "12":
        psilab(
            "run",
            config,
            "--subject",
            subject,
            *SIMULATED,
            "--stop-after",
            8,
            "--session",
            "algorithm",
        )
    return ("run", config, "--subject", "1", *SIMULATED)


def first_record(lab):
    return lab / "data/speed-simulated/sourcedata/sub-1/sub-1_ses-algorithm.sqlite"


def test_a_full_disk(psilab, lab, begun):
    limit = first_record(lab).stat().st_size + 30_000

    def restrict():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    ran = subprocess.run([PSILAB, *begun], preexec_fn=restrict, capture_output=True, text=True)
    assert (ran.returncode, "Traceback" in ran.stderr) == (1, False)
    assert "cannot be written" in ran.stderr
    assert 8 < len(Record.read(first_record(lab)).rows) < 300
    psilab(*begun)
    assert events(lab, "1").trial.tolist() == list(range(1, 303))


def test_a_read_only_folder(lab, begun):
    saved = first_record(lab).read_bytes()
    subprocess.run(["chmod", "-R", "a-w", lab / "data"], check=True)
    # Root writes anywhere unless it gives up that power.
    ordinary = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    ran = subprocess.run([*ordinary, PSILAB, *begun], capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", lab / "data"], check=True)
    assert (ran.returncode, "Traceback" in ran.stderr) == (1, False)
    assert "writable" in ran.stderr
    assert first_record(lab).read_bytes() == saved


def test_a_second_technician(psilab, begun):
    with DataSet.of(load_study(begun[1]), None, "simulated").admit("1"):
        assert "is using subject 1" in psilab(*begun, status=1).err
        psilab("status", begun[1])


def test_a_table_that_is_open_in_excel(psilab, lab, begun, monkeypatch):
    def locked(draft, target, replace=Path.replace):
        if target.suffix == ".tsv":
            raise PermissionError(13, "Permission denied")
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        assert "open in another program" in psilab(*begun, "--stop-after", 2).err
    psilab("run", begun[1], "--subject", "2", *SIMULATED, "--stop-after", 1)
    assert len(events(lab, "1")) == 10


@pytest.mark.parametrize("harm", ["cut short", "emptied", "one digit changed", "newer"])
def test_a_record_that_cannot_be_read_is_left_alone(psilab, lab, begun, harm):
    path = first_record(lab)
    content = path.read_bytes()
    harmed = {
        "cut short": content[: len(content) // 2],
        "emptied": b"",
        "one digit changed": content.replace(b'"trial": 3', b'"trial": 4'),
        "newer": content[:63] + b"\x03" + content[64:],
    }[harm]
    path.write_bytes(harmed)
    words = "newer psilab" if harm == "newer" else "is damaged"
    assert words in psilab(*begun, status=1).err
    assert words in psilab("status", begun[1]).out
    psilab("run", begun[1], "--subject", "2", *SIMULATED, "--stop-after", 20)
    if harm == "newer":
        (result,) = psilab("analyze", begun[1], "--json").json["data_sets"]
        assert ([g["trials"] for g in result["groups"]], len(result["problems"])) == ([26], 1)
    assert path.read_bytes() == harmed


def test_a_copied_or_renamed_record_never_counts_twice(psilab, lab, begun):
    path = first_record(lab)
    shutil.copy(path, path.with_stem(f"{path.stem} - Copy"))
    (result,) = psilab("analyze", begun[1], "--json").json["data_sets"]
    assert [group["trials"] for group in result["groups"]] == [6, 6]
    assert "is a copy of" in result["problems"][0]
    path.parent.rename(path.parent.with_name("sub-9"))
    assert "renamed" in psilab("run", begun[1], "--subject", "9", *SIMULATED, status=1).err


def test_a_damaged_enrolment_loses_nothing(psilab, lab, begun):
    psilab("withdraw", begun[1], "--subject", "2", "--data-set", "simulated")
    before = psilab("status", begun[1], "--json").json
    for path in lab.glob("data/*/sourcedata/*/enrolment.json"):
        path.write_text("")
    assert psilab("status", begun[1], "--json").json == before


def test_a_trial_cannot_be_changed_or_doubled(lab, begun):
    path = first_record(lab)
    with closing(sqlite3.connect(path)) as database, pytest.raises(sqlite3.IntegrityError):
        database.execute("DELETE FROM trials")
    with closing(Writer(Record.read(path))) as writer, pytest.raises(Exception, match="UNIQUE"):
        writer.append(list(Record.read(path).trials())[-1])


BOMB = "a: &a [x,x,x,x,x,x,x,x,x]\n" + "".join(
    f"{new}: &{new} [{','.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefghij", "bcdefghijk", strict=True)
)
HUGE = {
    "aliases": (BOMB, "100,000 values"),
    "loop": ("a: &a {b: *a}", "20 levels"),
    "depth": ("a: " + "[" * 5000, "20 levels"),
    "size": ("#" * 2_000_000, "1 MB"),
    "steps": ({"parameters.beta.steps": 10**9}, "10000"),
    "grid": (
        {f"parameters.{name}.steps": 5000 for name in ("alpha", "beta")},
        "posterior: particles",
    ),
    "stimuli": ({f"stimuli.{name}.steps": 5000 for name in ("s1", "s2")}, "100,000"),
    "trials": ({"tracks.random.stop.trials": 10**9}, "100000"),
}


@pytest.mark.parametrize("name", HUGE)
def test_input_past_a_limit_is_refused_under_a_memory_cap(lab, name):
    content, words = HUGE[name]
    config = write_config(lab, "speed", content if isinstance(content, dict) else {})
    if isinstance(content, str):
        config.write_text(content)

    def restrict():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

    options = {"capture_output": True, "text": True, "env": environment(lab)}
    ran = subprocess.run([PSILAB, "check", config], preexec_fn=restrict, **options)
    assert (ran.returncode, "Traceback" in ran.stderr) == (1, False)
    assert words in ran.stderr
