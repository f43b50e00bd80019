"""What the plugins return from a calibration, as their sources have it, and macOS's permission."""

import ctypes
import subprocess
import sys
from types import SimpleNamespace

import pytest

from stimuli.devices.tracker import server
from stimuli.devices.tracker.calibration import assess_calibration
from stimuli.devices.tracker.hub import Hub
from stimuli.errors import DisplayError


@pytest.mark.parametrize(
    ("tracker", "result", "good"),
    [
        ("eyelink", {"result": 0, "message": ""}, True),
        ("eyelink", {"result": 1000, "message": "calibration_result: 0"}, True),
        ("eyelink", {"result": 1000, "message": "validation_result: 0.35 0.1"}, True),
        ("eyelink", {"result": 1000, "message": "calibration_result: 27"}, False),
        *(("eyelink", {"result": code, "message": ""}, False) for code in (-1, 1, 27)),
        ("eyelink", 201, False),
        ("tobii", {"status": "calibration_status_success"}, True),
        ("tobii", {"status": "calibration_status_success_left_eye"}, True),
        ("tobii", {"status": "calibration_status_failure"}, False),
        ("tobii", {"status": "Calibration Not Started"}, False),
        ("tobii", {"status": "Calibration Aborted"}, False),
        ("tobii", 201, False),
        ("gazepoint", None, False),
        ("mouse", {"RESULT": "CALIBRATION_OK"}, True),
        ("mouse", {"RESULT": "CALIBRATION_ABORTED"}, False),
    ],
)
def test_a_calibration_is_judged(tracker, result, good):
    assert assess_calibration(tracker, result)[0] is good


def test_the_hubs_process_ends_when_psilab_is_killed():
    watch = (
        "import runpy, sys; runpy.run_path(sys.argv[1])['end_with'](int(sys.argv[2]), 0); "
        "print(input(), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", "input()"], **pipes) as psilab:
        command = [sys.executable, "-c", watch, server.__file__, str(psilab.pid)]
        with subprocess.Popen(command, **pipes) as hub:
            print("alive", file=hub.stdin, flush=True)
            assert hub.stdout.readline() == "alive\n" and hub.poll() is None
            psilab.kill()
            assert hub.wait(60) == 1


def test_macos_names_the_permission_that_the_hub_needs(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(AXIsProcessTrusted=lambda: 0))
    with pytest.raises(DisplayError, match="Accessibility"):
        Hub({})
