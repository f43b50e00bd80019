"""What is said of a device, by the Methods, `check`, `rig` and `status`, is what it really did."""

from dataclasses import replace

import numpy as np
import pytest
from support import SMALL_SPEED, write_config, write_monitor
from support.display import BeatingRig
from support.gaze import track

from experiments import UserError, load_study
from experiments.analysis.procedure import procedure
from experiments.monitors.monitor import read_monitor
from experiments.presentation.markers import fewest_refreshes_between_markers
from experiments.presentation.runner import run
from experiments.rig.checks import check_rig
from experiments.session.admission import Request
from experiments.trials.trial import Coding, Feedback, Phase, Question, Trial
from stimuli.devices import Event, Gaze, Photodiode
from stimuli.devices.tracker.files import expect_file

DOTS = {"size_deg": 5, "count": 20, "speed_deg_s": 5, "coherence": "coherence"}
STIMULUS = {"seconds": 0.2, "show": [{"dots": DOTS | {"direction_deg": "direction"}}]}
PATCH = "A black patch in a corner turned white as each marked phase began, for a photodiode."


def methods(record):
    return " ".join(procedure({"1": [record]}, 0))


def pilot(lab, photodiode):
    config = write_config(lab, "speed", SMALL_SPEED, {"devices": ["photodiode"]})
    monitor = str(write_monitor(lab, devices={"photodiode": photodiode}))
    request = Request("1", monitor=monitor, pilot=True, stop_after=1)
    return run(load_study(config), request, BeatingRig()).record


def with_no_list_of_devices(record):
    """As psilab once wrote it: the session's description told of every device."""
    description = f"{record.header.description} {PATCH}"
    return replace(
        record,
        header=record.header.model_copy(update={"description": description}),
        sittings=[sitting.model_copy(update={"devices": None}) for sitting in record.sittings],
    )


def test_the_methods_tell_of_the_devices_that_each_sitting_had(lab):
    record = pilot(lab, {"port": "no-such-port"})
    for text in (methods(record), methods(with_no_list_of_devices(record))):
        assert "patch" not in text and "The device photodiode did not open" in text
    record = pilot(lab, {})
    for text in (methods(record), methods(with_no_list_of_devices(record))):
        assert "In sitting 1, the device photodiode did not open" in text
        assert "In sitting 2, a black patch" in text and text.count("patch") == 1
    (sidecar,) = lab.glob("data/*/sub-1/*/beh/*_events.json")
    assert "In sitting 2, a black patch" in sidecar.read_text("utf-8")


def sit_marked(lab, apart, frames, **request):
    phases = [{"frames": apart, "marker": 7}, STIMULUS | {"marker": 8}]
    changes = {"trial.phases": phases, "trial.feedback": "never"}
    config = write_config(lab, "coherence", changes, {"devices": ["photodiode"]})
    monitor = str(write_monitor(lab, devices={"photodiode": {"frames": frames}}))
    rig = BeatingRig()
    record = run(load_study(config), Request("1", monitor=monitor, stop_after=1, **request), rig)
    white = [0] + [int(s.items[-1].luminance > 200) for _, s in rig.flips if s.items]
    return record.record, sum(np.diff(white) == 1)


def test_flashes_that_would_merge_bar_a_real_session(lab):
    with pytest.raises(UserError, match=r"2 frames apart.*set its frames to 1"):
        sit_marked(lab, 2, 2)
    record, flashes = sit_marked(lab, 2, 2, pilot=True)
    assert flashes == 1 and "its flashes merged" in methods(record)
    record, flashes = sit_marked(lab, 2, 1)
    assert flashes == 2 and "merged" not in methods(record)


def test_markers_are_spaced_across_feedback_trials_and_skipped_phases():
    def least(*phases, **more):
        return fewest_refreshes_between_markers(Trial(phases, lambda answers: Coding(), **more), 60)

    marked, question = Phase(frames=1, marker=1), Question("answer", {"left": 0})
    assert least(marked, interval_s=0.1) == 7
    assert least(marked, feedback=Feedback([], [marked], delay_s=0)) == 2
    assert least(marked, Phase(until=question), marked) == 16
    assert least(Phase(1, listen=question), marked, Phase(until=question), marked) == 1


@pytest.mark.parametrize(
    ("stimulus", "hidden"),
    [
        ({"size_deg": 3, "x_deg": -22, "y_deg": 11}, True),
        ({"size_deg": 3, "x_deg": 22, "y_deg": 11}, False),
        ({}, False),  # it fills the screen
    ],
)
def test_check_finds_a_stimulus_under_the_patch(lab, psilab, stimulus, hidden):
    grating = {"grating": {"frequency_c_deg": 1, "contrast": 0.1} | stimulus}
    phases = [STIMULUS, {"seconds": 0.1, "show": [grating]}]
    config = write_config(lab, "coherence", {"devices": ["photodiode"], "trial.phases": phases})
    checked = psilab("check", config, "--monitor", write_monitor(lab), status=int(hidden))
    assert ("may hide part of it" in checked.out + checked.err) == hidden


@pytest.mark.parametrize(
    ("delays", "passes"), [([0.01], True), ([0.01, 0.027], True), ([0.01, 0.25], False)]
)
def test_rig_passes_a_photodiode_only_if_it_follows_the_patch(lab, monkeypatch, delays, passes):
    def report(self, time, marker):
        return [Event(time + delay, "light") for delay in delays if marker]

    opened = Photodiode.open
    monkeypatch.setattr(Photodiode, "on_flip", report)
    monkeypatch.setattr(Photodiode, "cautions", lambda self: [])

    def open_with_box(self, bench):
        opened(self, bench)
        self.port = "a box"

    monkeypatch.setattr(Photodiode, "open", open_with_box)
    monitor = read_monitor(write_monitor(lab, devices={"photodiode": {}}))
    found = check_rig(monitor, lab, BeatingRig(lambda n: []))
    checks = {check.name: check.problem == "" for check in found.checks}
    assert checks["Device photodiode"] == checks["Flip to light"] == passes
    assert found.light_delay_s == (0.01 if passes else None)


def test_rig_does_not_pass_a_tracker_that_saw_no_eye(lab, monkeypatch):
    rig = BeatingRig(lambda n: [])
    monitor = read_monitor(write_monitor(lab, devices=track(monkeypatch, rig, lambda time: None)))
    (check,) = (one for one in check_rig(monitor, lab, rig).checks if one.name == "Device gaze")
    assert check.problem is None and "found in 0% of them" in check.found
    samples = [Event(step / 100, "gaze", [0, 0]) for step in range(100)]
    assert Gaze(tracker="tobii").outcome(samples).verified
    assert not Gaze(tracker="tobii").outcome(samples[:30] + samples[70:]).verified


def test_status_lists_a_file_left_on_the_host_pc(lab, psilab):
    config = write_config(lab, "speed", SMALL_SPEED)
    request = Request("1", monitor=str(write_monitor(lab)), stop_after=1)
    stem = run(load_study(config), request, BeatingRig()).record.path.with_suffix("")
    expect_file(stem, "PABC123")
    said = " ".join(psilab("status", config).out.split())
    assert "PABC123.EDF is still on" in said and f"{stem.name}_PABC123.edf" in said
    stem.with_name(f"{stem.name}_PABC123.edf").write_text("copied by hand")
    assert "PABC123" not in psilab("status", config).out
