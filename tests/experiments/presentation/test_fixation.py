"""Gaze is judged by when it happened, and no sample is no fixation."""

import math

import pytest
from support import SMALL_SPEED, events, write_config, write_monitor
from support.display import BeatingRig
from support.gaze import track

from experiments import load_study
from experiments.presentation.runner import run
from experiments.session.admission import Request

CENTRE = [0, 0]


def first_trial(lab, monkeypatch, look, queue=0, held_up=(0, 0)):
    """Its stimulus lasts 1 s and is answered at 1.05 s. Times count from the stimulus's onset."""
    onset = math.inf

    def answer(number):
        nonlocal onset
        onset = rig.time
        return [(1.05, "left")]

    def arrival(time):
        return (onset + held_up[1] if held_up[0] < time - onset < held_up[1] else time) + 0.01

    rig = BeatingRig(answer, queue)
    devices = track(monkeypatch, rig, lambda time: look(time - onset), arrival)
    study = load_study(write_config(lab, "speed", SMALL_SPEED, {"devices": ["gaze"]}))
    run(study, Request("1", monitor=str(write_monitor(lab, devices=devices)), stop_after=1), rig)
    return events(lab).astype(object).fillna("").iloc[0]


@pytest.mark.parametrize(
    ("start", "end", "seen", "queue", "reason"),
    [
        (0.3, 0.7, "gap", 0, "fixation"),
        (0.3, 0.38, "gap", 0, ""),  # no longer than a blink
        (0.85, 1.3, "gap", 0, "fixation"),  # which is known only after the answer
        (0.85, 1.3, "gap", 2, "fixation"),
        (0.95, 1.3, "gap", 2, ""),
        (0.95, 1.0, [5, 0], 4, "fixation"),  # while the stimulus's last frames are queued
        (1.0, 1.3, [5, 0], 4, ""),
    ],
)
def test_a_gap_is_a_lost_eye(lab, monkeypatch, start, end, seen, queue, reason):
    row = first_trial(lab, monkeypatch, lambda time: seen if start < time < end else CENTRE, queue)
    assert row.invalid_reason == reason
    assert "fixation break" in row.device_events or not reason


def test_a_short_blink_and_a_short_gap_add_up(lab, monkeypatch):
    def look(time):
        return None if 0.3 < time <= 0.37 else "gap" if 0.37 < time < 0.44 else CENTRE

    assert first_trial(lab, monkeypatch, look).invalid_reason == "fixation"


def test_samples_that_a_busy_computer_gets_late_are_no_gap(lab, monkeypatch):
    assert first_trial(lab, monkeypatch, lambda time: CENTRE, held_up=(0.3, 0.7)).valid
