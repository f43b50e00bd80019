"""Tones start with their flips, on a stand-in for the driver and on the real one."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support import environment, events, write_config, write_monitor
from support.display import BeatingRig, is_stimulus
from support.sound import SoundCard

from experiments import load_study
from experiments.monitors.monitor import read_monitor
from experiments.presentation.appearance import Appearance
from experiments.presentation.presenter import Presenter
from experiments.presentation.runner import run
from experiments.presentation.screens import Rig
from experiments.rig.checks import check_rig
from experiments.session.admission import Request
from experiments.trials.trial import Coding, Phase, Trial
from stimuli.apparatus import Apparatus
from stimuli.devices import Bench, Photodiode, Sound
from stimuli.display.timing import Refresh

DOTS = {"size_deg": 5, "count": 20, "speed_deg_s": 5, "coherence": "coherence"}
PHASES = [
    {"seconds": 0.2, "tone_hz": 500, "show": [{"dots": DOTS | {"direction_deg": "direction"}}]},
    {"frames": 1},
    {"seconds": 0.1, "tone_hz": 800},
    {"seconds": 0.1, "tone_hz": 900},
]
STARTS = [0, 13 / 60, 19 / 60]
REAL_DRIVER = """
import json, time
from stimuli.devices import Bench, Sound

sound = Sound(output="second")
sound.open(Bench(time.perf_counter, None, None))
errors = []
for _ in range(2):  # the second time, its streams are used again
    sound.load({key: (440, 0.01) for key in range(3)})
    asked = [time.perf_counter() + ahead for ahead in (0.5, 0.6, 60)]
    for key, when in enumerate(asked):
        sound.schedule(key, when)
    sound.cancel([2])
    started = []
    while len(started) < 2:
        started += [event.time for event in sound.poll()]
        time.sleep(0.02)
    errors += [start - when for start, when in zip(sorted(started), asked)]
    time.sleep(0.05)
print(json.dumps([sound.name, sound.rate_hz, errors]))
sound.close()
Sound(output="third").open(Bench(time.perf_counter, None, None))
"""


def sit(lab, rig):
    changes = {"trial.phases": PHASES, "trial.feedback": "never"}
    changes |= {"sessions.main": {"tracks": ["psi"]}, "tracks.psi.stop.trials": 3}
    study = load_study(write_config(lab, "coherence", changes))
    return run(study, Request("1", monitor=str(write_monitor(lab))), rig).record


@pytest.mark.parametrize(("queue", "latency_s"), [(0, 0.005), (0, 0.12), (2, 0.03)])
def test_tones_start_with_their_frames_and_are_recorded(lab, monkeypatch, queue, latency_s):
    rig = BeatingRig(queue=queue)
    card = SoundCard(monkeypatch, rig, latency_s)
    record = sit(lab, rig)
    shown = np.array([is_stimulus(scene) for _, scene in rig.flips])
    onsets = np.array([time for time, _ in rig.flips])[1:][shown[1:] & ~shown[:-1]]
    wanted = [
        (onset + start, hz, seconds)
        for onset in onsets
        for start, hz, seconds in zip(STARTS, (500, 800, 900), (0.2, 0.1, 0.1), strict=True)
    ]
    assert len(onsets) == 3 and np.array(card.played) == pytest.approx(np.array(wanted), abs=1e-4)
    for cell in events(lab).device_events:
        assert [float(entry.split()[0]) for entry in cell.split("; ")] == pytest.approx(
            STARTS, abs=1e-4
        )
    assert dict(record.sittings[0].sound) == {
        "output": "card",
        "rate_hz": 44_100,
        "latency_s": latency_s,
    }


@pytest.mark.parametrize("rate_hz", [20, 60, 144, 240])
@pytest.mark.parametrize("queue", range(5))
def test_tones_start_on_their_flips_at_every_queue_rate_and_latency(
    lab, monkeypatch, queue, rate_hz
):
    study = load_study(write_config(lab, "coherence"))
    monitor = read_monitor(write_monitor(lab))
    screen, curve = monitor.geometry(), monitor.curve()
    appearance = Appearance(study.config, study.folder, screen, curve, {"left"}, "")
    phases = [
        Phase(0.05, tone_hz=500, marker=1),
        Phase(frames=1),
        Phase(0.1, tone_hz=800, marker=2),
    ]
    for latency_s in (0, 0.005, 0.03, 0.12):
        rig = BeatingRig(queue=queue, refresh_hz=rate_hz)
        card = SoundCard(monkeypatch, rig, latency_s)
        apparatus = Apparatus(rig, Refresh(rate_hz, synchronised=True, queued=queue))
        apparatus.connect({"sound": Sound(), "patch": Photodiode()}, Bench(rig.now, screen, curve))
        presenter = Presenter(Rig(apparatus), appearance, 0)
        presenter.screens.hold(appearance.fixation, 0.1)
        presenter.trial(1, Trial(phases, lambda answers: Coding()), 0, None)
        presenter.feedback([Phase(0.1, tone_hz=300, marker=3)], 0, 0)
        marked = [time for time, scene in rig.flips if scene.items[-1].luminance > 200]
        first = marked[0]
        assert [hz for _, hz, _ in card.played] == pytest.approx([500, 800, 300], abs=20)
        wanted = [first, first + (round(0.05 * rate_hz) + 1) / rate_hz, marked[-2]]
        assert [time for time, _, _ in card.played] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("queue", [0, 3])
def test_a_trial_is_not_valid_without_its_tone_however_soon_it_ends(lab, monkeypatch, queue):
    rig = BeatingRig(lambda n: [(0.55, "left")], queue=queue)
    card = SoundCard(monkeypatch, rig)
    card.on_play = lambda: setattr(card, "unplugged", len(card.played) == 5)
    sit(lab, rig)
    assert events(lab).invalid_reason.fillna("").tolist() == ["", "device", "", ""]


def test_a_trial_that_is_broken_off_plays_no_later_tone(lab, monkeypatch):
    rig = BeatingRig(lambda n: [(0.16, "escape"), (1, "y")])
    card = SoundCard(monkeypatch, rig)
    sit(lab, rig)
    assert [hz for _, hz, _ in card.played] == [500]


def test_an_output_that_stops_pauses_the_session(lab, monkeypatch, capsys):
    rig = BeatingRig()
    card = SoundCard(monkeypatch, rig)
    card.on_play = lambda: setattr(card, "unplugged", len(card.played) == 3)
    assert sit(lab, rig).finished
    assert "PAUSED. Device sound failed (a tone did not start" in capsys.readouterr().err
    assert events(lab).invalid_reason.fillna("").tolist() == ["", "device", "", ""]


def test_rig_plays_tones(lab, monkeypatch):
    rig = BeatingRig(lambda n: [])
    card = SoundCard(monkeypatch, rig)
    checks = {c.name: c for c in check_rig(read_monitor(write_monitor(lab)), lab, rig).checks}
    assert len(card.played) == 3 and checks["Start of tones"].problem == ""
    assert checks["Device sound"].problem is None and "44100 Hz" in checks["Device sound"].found


@pytest.mark.skipif(sys.platform != "linux", reason="it plays to ALSA's null output")
def test_the_real_driver_opens_a_named_output_at_its_own_rate(lab):
    (lab / ".asoundrc").write_text("pcm.first { type null }\npcm.second { type null }\n")
    command = [sys.executable, "-c", REAL_DRIVER]
    ran = subprocess.run(command, env=environment(lab), capture_output=True, text=True, timeout=60)
    name, rate_hz, errors = json.loads(ran.stdout)
    assert (name, rate_hz) == ("second", 44_100)
    assert len(errors) == 4 and all(-0.05 < error < 0.25 for error in errors)
    assert "no sound output third; this computer has first, second" in ran.stderr
