import json
import os
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from experiments.cli import main


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=12, help="kill -9 moments, over all the studies")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """The test processes already fill the cores."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    threadpool_limits(1)


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell's background job ignores Ctrl-C, and so would every command that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def lab(monkeypatch):
    """The working folder. In memory where possible, since every trial waits for the disk."""
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    held = os.name == "nt"  # by a worker that was started in it, and outlives the test
    with tempfile.TemporaryDirectory(
        prefix="psi lab é ", dir=memory, ignore_cleanup_errors=held
    ) as folder:
        monkeypatch.chdir(folder)
        yield Path(folder)
        monkeypatch.undo()


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def psilab(lab, capsys, monkeypatch):
    """Runs the command line in this process, and checks its exit status."""

    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["psilab", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        ran = Ran(ended.value.code or 0, *capsys.readouterr())
        assert ran.status == status, ran.err
        return ran

    return call
