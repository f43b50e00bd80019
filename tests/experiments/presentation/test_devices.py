"""Real sessions with a queue of frames, devices and faults, on a clock that the test controls."""

import json
import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import GAMMA_READINGS, SMALL_SPEED, events, write_config, write_monitor
from support.display import BeatingRig, Rig, is_stimulus
from support.sound import SoundCard

from experiments import UserError, load_study
from experiments.analysis.procedure import procedure
from experiments.config.observers import ObserverChoice
from experiments.monitors.monitor import read_monitor
from experiments.presentation.runner import run
from experiments.rig.checks import check_rig
from experiments.session.admission import Request
from stimuli.display.base import Desktop, Fault

SHORT = {
    "sessions.algorithm.practice_trials": 0,
    "tracks.adaptive.stop.trials": 3,
    "tracks.random.stop.trials": 2,
}
PROBE = """
from stimuli.devices import Device, Event


class Probe(Device):
    '''A probe was used.'''

    fails_at: int = 0
    strays_at: int = 0
    ready_after_s: float = 0
    mains_hz: int

    def open(self, bench):
        self.now, self.marked, self.opened = bench.now, getattr(self, "marked", 0), bench.now()

    def ready(self):
        return self.now() > self.opened + self.ready_after_s

    def on_flip(self, time, marker):
        self.marked += bool(marker)
        if marker and self.marked == self.fails_at:
            raise OSError("unplugged")
        if marker:
            yield Event(self.now(), "mark", marker)
            yield Event(time, "level", self.mains_hz, sample=True)
        if marker and self.marked == self.strays_at:
            yield Event(time, "stray", spoils=True)
"""
RIG_FILE = {"devices": {"probe.py:Probe": {"mains_hz": 50}}}
needs_terminals = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows has no pseudo-terminals"
)


def sit(lab, rig, changes=(), monitor=(), **request):
    config = write_config(lab, "speed", SMALL_SPEED, SHORT, dict(changes))
    (config.parent / "probe.py").write_text(PROBE)
    monitor = str(write_monitor(lab, **dict(monitor)))
    return run(load_study(config), Request("1", monitor=monitor, seed=1, **request), rig)


def probed(lab, rig, **settings):
    return sit(lab, rig, {"devices": [{"probe.py:Probe": settings}]}, RIG_FILE).record


@pytest.mark.parametrize("queue", range(4))
def test_times_and_markers_are_those_of_the_frames_as_shown(lab, queue):
    rig = BeatingRig(queue=queue)
    record = probed(lab, rig)
    table, display = events(lab), record.sittings[0].display
    assert (display.queued_frames, display.queue) == (queue, "corrected" if queue else "none")
    assert table.response_time.tolist() == pytest.approx([1.3] * 5, abs=1e-4)
    assert table.duration.tolist() == pytest.approx([1] * 5, abs=1e-4)
    assert np.diff(table.onset) == pytest.approx([1.3 + 0.75] * 4, abs=(queue + 2) / 60)
    assert sum(is_stimulus(scene) for _, scene in rig.flips) == 5 * 60
    assert [float(cell.removesuffix(" mark 1")) for cell in table.device_events] == pytest.approx(
        [0] * 5, abs=1e-4
    )
    for trial in record.trials():
        assert (pytest.approx(trial.flip_times[0]), "level", 50) in trial.events
    assert "A probe was used." in procedure({"1": [record]}, 0)[-1]
    assert "probe.py" in record.header.model_files


def test_an_answer_in_the_last_queued_frames_still_counts(lab):
    sit(lab, BeatingRig(lambda n: [(1.49, "left")], queue=3), {"timing.response_window_s": 0.5})
    assert events(lab).valid.all()


@pytest.mark.parametrize(
    ("rig", "monitor", "message"),
    [
        (BeatingRig(variable=True), {}, "variable refresh rate"),
        (BeatingRig(queue=6), {}, "queues 6 frames"),
        (Rig(), {"unverified": True}, "come from Monitor Center"),
    ],
)
def test_a_real_session_is_refused(lab, rig, monitor, message):
    with pytest.raises(UserError, match=message):
        sit(lab, rig, monitor=monitor)


def test_a_changed_ramp_bars_a_session_or_pauses_it(lab, capsys):
    class Tinted(Rig):
        wayland = False

        def desktop(self):
            return Desktop(
                "card", "warm" if self.stimuli >= 2 and self.time < 40 else "plain", self.wayland
            )

    with pytest.raises(UserError, match="gamma ramp or colour profile has changed"):
        sit(lab, Tinted(), monitor={"colour_state": "other"})
    rig = Tinted()
    rig.wayland = True
    with pytest.raises(UserError, match="Wayland"):
        sit(lab, rig)
    rig.script = lambda n: [(5.9, "left")]
    assert sit(lab, rig, monitor={"colour_state": "plain", "wayland": True}).record.finished
    assert "PAUSED. The gamma ramp" in capsys.readouterr().err


def test_a_device_that_fails_pauses_with_the_cause_and_loses_nothing(lab, capsys):
    record = probed(lab, BeatingRig(), fails_at=3)
    table = events(lab)
    assert record.finished and table.analysed.sum() == 5
    assert table.invalid_reason.fillna("").tolist() == ["", "", "device", "", "", ""]
    assert "PAUSED. Device probe.py:Probe failed (unplugged, at line 22)" in capsys.readouterr().err
    assert "failed unplugged" in table.device_events[2] and "mark 1" in table.device_events[3]


def test_a_trial_waits_for_a_device_and_one_that_it_spoils_is_replaced(lab, capsys):
    record = probed(lab, BeatingRig(), strays_at=2, ready_after_s=16)
    assert "1 of 6 main trials: 1 for a fixation break." in procedure({"1": [record]}, 0)[0]
    table = events(lab)
    assert table.onset[0] > 16 and "from starting for 10 s" in capsys.readouterr().err
    assert table.invalid_reason.fillna("").tolist() == ["", "fixation", "", "", "", ""]
    assert table.duration[1] < 0.05 and table.analysed.sum() == 5


def test_losing_the_focus_spoils_the_trial_and_pauses(lab, capsys):
    class Wandering(Rig):
        away = False

        @property
        def focused(self):
            return not self.away

        def presses(self, until):
            if self.stimuli == 2 and self.frame == 10:
                self.away, self.queue = True, []
                return [Fault(self.time, "", reason="focus")]
            self.away &= until != np.inf
            return super().presses(until)

    sit(lab, Wandering())
    assert events(lab).invalid_reason.fillna("").tolist() == ["", "focus", "", "", "", ""]
    assert "PAUSED. The window has lost the keyboard's focus" in capsys.readouterr().err


def test_y_stops_whatever_the_layout(lab):
    class German(Rig):
        def presses(self, until):
            found = super().presses(until)
            return [replace(press, text="y") if press.key == "z" else press for press in found]

    assert sit(lab, German(lambda n: [(1.1, "escape"), (1.5, "z")])).stopped_by == "Escape"


@needs_terminals
def test_triggers_go_out_on_marked_phases_only(lab):
    ours, theirs = os.openpty()
    phases = [{"seconds": 0.1, "marker": 7}, {"seconds": 0.1}]
    phases += [
        {
            "seconds": 0.2,
            "marker": "10 + direction / 180",
            "show": [
                {
                    "dots": {
                        "size_deg": 5,
                        "count": 20,
                        "speed_deg_s": 5,
                        "coherence": "coherence",
                        "direction_deg": "direction",
                    }
                }
            ],
        }
    ]
    changes = {"devices": ["triggers"], "trial.phases": phases, "trial.feedback": "never"}
    changes |= {"sessions.main": {"tracks": ["psi"]}, "tracks.psi.stop.trials": 4}
    monitor = write_monitor(lab, devices={"triggers": {"port": os.ttyname(theirs)}})
    run(
        load_study(write_config(lab, "coherence", changes)),
        Request("1", monitor=str(monitor)),
        BeatingRig(),
    )
    table = events(lab)
    wanted = [0, *(code for way in table.direction for code in (7, 0, 10 + way // 180, 0))]
    assert list(os.read(ours, 100)) == wanted
    sent = [entry.split() for entry in table.device_events[0].split("; ")]
    assert [(float(time), int(code)) for time, _, code in sent] == [(-0.2, 7), (0, wanted[3])]


def test_a_parallel_port_gets_each_marker_and_then_zero(lab, monkeypatch):
    from types import SimpleNamespace

    written = []
    pins = SimpleNamespace(setData=written.append, readData=lambda: written[-1])
    port = SimpleNamespace(ParallelPort=lambda address: pins)
    monkeypatch.setitem(sys.modules, "psychopy", SimpleNamespace(parallel=port, __version__=""))
    sit(
        lab,
        BeatingRig(),
        {"devices": ["triggers"]},
        {"devices": {"triggers": {"parallel": "0x0378"}}},
    )
    assert written == [0, 0, *[1, 0] * 5]


@pytest.mark.parametrize(
    ("devices", "rig_file", "message"),
    [
        (["trigger"], {}, r"speed.yaml.*no device trigger.*triggers"),
        ([{"gaze": {"radius": 2}}], {}, r"speed.yaml:\d+: devices.0.gaze.radius: .*radius_deg"),
        (["gaze"], {"gaze": {"tracker": "eylink"}}, "in full, as in eyetracker"),
        (["triggers"], {"triggers": {"port": 3}}, "such as COM3"),
        (["triggers"], {"trigers": {"port": "x"}}, "trigers, which is unknown.*triggers"),
        (
            [{"triggers": {"port": "x"}}, {"photodiode": {"port": "x"}}],
            {},
            "triggers already uses the port x",
        ),
        (["gaze", "gaze"], {}, "listed twice"),
        (["triggers"], {}, "not set up under `devices` in the monitor file: give either its port"),
        (["probe.py:Probe"], {}, "mains_hz: Field required"),
        (["buttons"], {"buttons": {"port": "x", "keys": {"1": "lefty"}}}, "there is no key lefty"),
        (
            ["triggers"],
            {"triggers": {"port": "no-such-port"}},
            "triggers did not open.*no-such-port",
        ),
    ],
)
def test_a_device_is_checked_before_the_first_trial(lab, devices, rig_file, message):
    with pytest.raises(UserError, match=message):
        sit(lab, rig := Rig(), {"devices": devices}, {"devices": rig_file})
    assert not rig.stimuli and not list(lab.glob("data/speed/sourcedata/sub-*"))


def test_a_simulated_run_stops_at_a_device_that_fails(lab):
    changes = {"devices": [{"probe.py:Probe": {"fails_at": 2}}]}
    with pytest.raises(UserError, match=r"Probe failed \(unplugged"):
        sit(lab, BeatingRig(), changes, RIG_FILE, observer=ObserverChoice("guessing", {}))


def test_a_pilot_goes_on_without_a_device_that_does_not_open(lab):
    rig_file = {"devices": {"triggers": {"port": "no-such-port"}}}
    record = sit(lab, Rig(), {"devices": ["triggers"]}, rig_file, pilot=True).record
    assert record.finished and "did not open" in record.sittings[0].problems_accepted[0]


def test_the_photodiodes_patch_is_white_just_as_a_stimulus_begins(lab):
    sit(lab, rig := BeatingRig(), {"devices": [{"photodiode": {"corner": "bottom-right"}}]})
    frames = [
        scene
        for _, scene in rig.flips
        if scene.items and getattr(scene.items[-1], "corner_px", 0) == (1220, 0)
    ]
    white = np.flatnonzero([scene.items[-1].luminance > 200 for scene in frames])
    onsets = np.flatnonzero(np.diff([0, *map(is_stimulus, frames)]) == 1)
    assert (
        white.tolist() == [frame for onset in onsets for frame in (onset, onset + 1)]
        and len(onsets) == 5
    )


def test_the_rig_test_finds_a_queue_and_dropped_frames(lab, monkeypatch):
    monitor = read_monitor(write_monitor(lab))

    def checks(rig):
        rig.idle_keys = ["a"]
        SoundCard(monkeypatch, rig)
        return {check.name: check for check in check_rig(monitor, lab, rig).checks}

    sound = checks(BeatingRig(lambda n: [], queue=2))
    assert [name for name, check in sound.items() if check.problem] == []
    assert "2 frames" in sound["Queue"].found and "heard a" in sound["Keyboard"].found
    slow = BeatingRig(lambda n: [])
    slow.during_stimulus = lambda: setattr(
        slow, "drawing_s", 0.02 if slow.frame % 50 == 0 else 0.001
    )
    assert checks(slow)["Dropped frames"].found.startswith("11 in")


def test_calibrating_again_keeps_the_devices_and_monitor_center_needs_a_check(psilab, lab):
    write_monitor(lab, light_delay_s=0.012, **RIG_FILE)
    levels, values = np.transpose(GAMMA_READINGS).tolist()
    (lab / "m.json").write_text(
        json.dumps({"one": {"levelsPre": levels, "lumsPre": [values], "calibDate": 1e9}})
    )
    options = (
        "--readings m.json --dir . --width-cm 50 --distance-cm 57 --resolution 1280x720 "
        "--refresh-hz 60"
    )
    assert "--verify-only" in psilab("calibrate", "monitor", *options.split()).err
    monitor = read_monitor(lab / "monitor.yaml")
    assert (monitor.unverified, monitor.light_delay_s, list(monitor.devices)) == (
        True,
        0.012,
        ["probe.py:Probe"],
    )
