"""Simulations as real processes, with parts of them changed or killed."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest
from support import ROOT, SMALL_SPEED, environment, write_config

from experiments import load_study
from experiments.config import serialised
from experiments.errors import UserError
from experiments.simulation.job import Job
from experiments.simulation.methods import MethodChoice
from experiments.simulation.recovery import simulate_recovery
from experiments.simulation.workers import SimulationOptions

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
LONG = ("--observers", 20_000, "--trials", 60)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def checkpoints(lab):
    return len(list(lab.glob("out/checkpoints/*.npz")))


@pytest.fixture
def config(lab):
    path = write_config(lab, "speed", SMALL_SPEED, {"models.weber": "mine.py:line"})
    (path.parent / "mine.py").write_text(
        "import numpy as np\ndef line(s1, s2, beta):\n    return "
        "0.5 + 0.45 * np.tanh(beta * (s2 - s1))\n"
    )
    return path


@pytest.fixture
def start(lab):
    """Starts `python -m` in a folder without the config, and kills it when the test ends."""
    (elsewhere := lab / "elsewhere").mkdir()
    with ExitStack() as stack:

        def start(*arguments, cwd=elsewhere, stderr=subprocess.DEVNULL):
            command = [sys.executable, "-m", *map(str, arguments)]
            process = subprocess.Popen(command, cwd=cwd, env=environment(lab), stderr=stderr)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def copied_code(lab):
    for package in ("engine", "experiments", "stimuli"):
        shutil.copytree(ROOT / package, lab / "copy" / package)
    return lab / "copy"


def start_scheduler(start, lab):
    card = lab / "scheduler.json"
    scheduler = start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", card)
    wait_for(lambda: card.exists() and card.read_text().endswith("}"))
    return scheduler, json.loads(card.read_text())["address"]


def start_worker(start, address, **options):
    return start("dask", "worker", address, *LOOPBACK, "--nthreads", 1, "--no-nanny", **options)


def test_checkpoints_are_named_by_the_code_wherever_it_lies(config, copied_code, monkeypatch):
    def digest():
        code = "from experiments.config.serialised import CODE; print(CODE, end='')"
        return subprocess.check_output([sys.executable, "-c", code], cwd=copied_code, text=True)

    def job():
        designs = serialised.SerialisedDesigns.of(load_study(config).designs)
        return Job(designs, MethodChoice(("random",), {}), "weber", {}, range(1), 5, 0)

    source = copied_code / "engine/arrays.py"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    assert digest() == serialised.CODE
    source.write_bytes(source.read_bytes() + b"CHUNK_CELLS = 5\n")
    before = job()
    monkeypatch.setattr(serialised, "CODE", digest())
    assert job().name != before.name
    with pytest.raises(UserError, match="other psilab code"):
        before.work()


def test_a_killed_run_leaves_no_workers(lab, config, start):
    run = start("experiments.cli", "simulate", config, *LONG, "--jobs", 2, "--out", lab / "out")
    wait_for(lambda: checkpoints(lab))
    family = psutil.Process(run.pid).children(recursive=True)
    assert len(family) >= 2

    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    run.kill()
    try:
        wait_for(lambda: not any(map(alive, family)))
    finally:
        for process in filter(alive, family):
            process.kill()


def test_a_dask_cluster_gives_the_same_though_a_worker_is_killed(lab, config, start):
    _, address = start_scheduler(start, lab)
    workers = [start_worker(start, address) for _ in "ab"]
    options = ("--scheduler", address, "--observers", 200, "--trials", 60, "--out", lab / "out")
    client = start("experiments.cli", "simulate", config, *options)
    wait_for(lambda: checkpoints(lab) >= 2)
    workers[0].kill()
    assert checkpoints(lab) < 24
    assert client.wait(180) == 0
    assert checkpoints(lab) == 24
    there, here = (
        simulate_recovery(load_study(config), SimulationOptions(200, 60, cores=1), lab / folder)
        for folder in ("out/checkpoints", "here")
    )
    for key, table in here.tables.items():
        np.testing.assert_equal(vars(there.tables[key]), vars(table))


def test_a_worker_with_other_code_and_a_lost_scheduler_get_plain_messages(
    lab, config, start, copied_code
):
    def simulate():
        options = (*LONG, "--scheduler", address, "--out", lab / "out")
        return start("experiments.cli", "simulate", config, *options, stderr=subprocess.PIPE)

    def complaint(run):
        message = run.communicate(timeout=120)[1].decode()
        assert run.returncode == 1 and "Traceback" not in message, message
        return message

    with (copied_code / "engine/arrays.py").open("a") as source:
        source.write("CHUNK_CELLS = 5\n")
    scheduler, address = start_scheduler(start, lab)
    other = start_worker(start, address, cwd=copied_code)
    assert "install the same psilab" in complaint(simulate())
    assert not checkpoints(lab)
    other.kill()
    start_worker(start, address)
    run = simulate()
    wait_for(lambda: checkpoints(lab))
    scheduler.kill()
    assert f"scheduler at {address} was lost" in complaint(run)
