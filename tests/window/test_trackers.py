"""PsychoPy's real eye-tracker plugins and ioHub, with only the vendor's SDK or server replaced."""

import gzip
import json
import math
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import ROOT, SMALL_SPEED, environment, events, write_config, write_monitor
from support.outside import xdotool
from support.trackers import VENDORS, GazepointControl, Host, driving

from experiments.monitors.monitor import read_monitor
from experiments.storage.record import Record
from stimuli.windowing import virtual_desktop

EYELINK = {"tracker": "eyelink", "settings": {"network_settings": "127.0.0.1"}}
STUDY = {
    "stimuli.s1": [1, 2],
    "stimuli.s2": [0.5, 1.5, 3],
    "gabors.frequency_c_deg": 1,
    "timing": {"stimulus_s": 0.5, "response_window_s": 30, "inter_trial_s": 0.4},
    "tracks.psi_2": None,
    "tracks.adaptive.stop.trials": 4,
    "sessions": {"main": {"tracks": ["adaptive"]}},
    "counterbalancing": None,
    "background_cd_m2": 20,
    "devices": ["gaze"],
}


@pytest.fixture
def screen(has_x_tools):
    with virtual_desktop(480, 480) as display:
        yield display


def degrees(share):
    """Of a place this share of the 32 cm screen from its centre, seen from 57 cm."""
    return math.degrees(math.atan(32 * share / 57))


@contextmanager
def pressing(screen, *keys, also=lambda: None):
    """Presses each key over and over."""
    done = threading.Event()

    def press():
        while not done.wait(0.1):
            also()
            xdotool(screen, "key", *keys)

    (presser := threading.Thread(target=press)).start()
    try:
        yield
    finally:
        done.set()
        presser.join()


def test_an_eyelink_leaves_a_whole_marked_file_for_each_sitting(screen, lab, psilab, tmp_path):
    host = Host(lab, gaze=[246, 243], calibrations=[-1], cut_short=True, transfer_s=5.5)
    config = write_config(lab, "speed", SMALL_SPEED, STUDY)
    rig = {"resolution_px": [480, 480], "width_cm": 32, "refresh_rate_hz": 20}
    monitor = write_monitor(lab, **rig, devices={"gaze": EYELINK})

    def sit(*more):
        paths = os.pathsep.join(map(str, [ROOT, ROOT / "tests", VENDORS]))
        env = environment(lab, DISPLAY=screen, PYTHONPATH=paths, FAKE_HOST=str(host.folder))
        command = [sys.executable, "-m", "support.beat", "20", "0", "run", config, "--pilot"]
        command += ["--subject", "1", "--monitor", monitor, *more]
        with pressing(screen, "space", "r", "Left"):
            ran = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        assert ran.returncode == 0, ran.stderr
        times, _ = np.loadtxt(lab / "shown.txt").T
        return ran.stderr, times

    folder = lab / "data/speed-pilot/sourcedata/sub-1"
    said, _ = sit("--stop-after", "2")
    assert "PAUSED. The calibration of gaze cannot be used: failed" in said
    assert "10 bytes came" in said and "still on the Host PC" in said
    assert not list(folder.glob("*.edf"))
    host.set(calibrations=[], cut_short=False, transfer_s=0)
    said, frames_shown = sit()
    assert "PAUSED" not in said and not list(folder.glob("*.missing.txt"))

    record = Record.read(folder / "sub-1_ses-main.sqlite")
    table = events(lab)
    files = sorted(folder.glob("*.edf"))
    assert record.finished and len(files) == 2
    for sitting, file in enumerate(files, 1):
        start, _, host_name = file.stem.rpartition("_")
        rows = table[table.sitting == sitting]
        assert start == f"sub-1_ses-main_sitting-{sitting}"
        assert f"tracker file {host_name}" in rows.device_events.iloc[0]
        assert file.read_text() == (host.folder / f"{host_name}.EDF").read_text()
        first, *lines, last = (line.split() for line in file.read_text().splitlines())
        assert "DISPLAY_COORDS" in first and last == ["CLOSED"]
        assert [" ".join(words[-2:]) for words in lines] == [
            text for trial in rows.trial for text in (f"TRIALID {trial}", "MARKER 1")
        ]
    # A message's time, less its leading number, is that at which its frame was shown.
    marked = [(float(w[1]) - sum(map(int, w[2:-2]))) / 1000 for w in lines if "MARKER" in w]
    assert min(np.abs(frames_shown - time).min() for time in marked) < 0.01
    assert "calibration failed (code 1000" in table.device_events[0]
    assert "calibration accepted" in table.device_events[0]

    commands = (host.folder / "commands.txt").read_text()
    assert "sample_rate" not in commands and "active_eye" not in commands
    picture = np.asarray(Image.open(host.folder / "calibration.png").convert("L"))
    assert np.median(picture) == round(float(read_monitor(monitor).curve().level(20)))
    assert picture[120, 126] == 255

    psilab("rename", config, "1", "anna", "--data-set", "pilot")
    psilab("merge", config, lab / "data", "--data", tmp_path)
    root = tmp_path / "speed-pilot"
    assert not list((lab / "data").rglob("*sub-1*"))
    assert sorted(path.name for path in root.glob("sourcedata/sub-anna/*.edf")) == [
        file.name.replace("sub-1", "sub-anna") for file in files
    ]
    runs = sorted(root.glob("sub-anna/ses-main/beh/*_recording-eye1_physio.tsv.gz"))
    assert [path.name.split("_")[3] for path in runs] == ["run-1", "run-2"]
    for sitting, path in enumerate(runs, 1):
        sidecar = json.loads(Path(str(path).replace(".tsv.gz", ".json")).read_text())
        assert (sidecar["RecordedEye"], round(sidecar["SamplingFrequency"])) == ("left", 250)
        with gzip.open(path) as file:
            gaze = pd.read_csv(file, sep="\t", names=sidecar["Columns"]).dropna()
        for onset in table.onset[table.sitting == sitting]:
            assert (gaze.timestamp - onset).abs().min() < 0.005
        assert gaze.x_coordinate.tolist() == pytest.approx([degrees(6 / 480)] * len(gaze), abs=0.01)
        assert gaze.y_coordinate.iloc[0] == pytest.approx(degrees(-3 / 480), abs=0.01)
    validator = shutil.which("bids-validator-deno", path=Path(sys.executable).parent)
    ran = subprocess.run([validator, "--json", root], capture_output=True, env=environment(lab))
    issues = json.loads(ran.stdout)["issues"]["issues"]
    assert [i for i in issues if i["severity"] == "error" or "COLUMN" in i["code"]] == []


def test_an_unplugged_eyelink_is_named_and_its_file_comes_later(screen, lab):
    host = Host(lab, gaze=[240, 240], unplugged=True)
    settings = EYELINK["settings"] | {"runtime_settings": {"sampling_rate": 500}}
    with driving(screen, lab, tracker="eyetracker.eyelink.EyeTracker", settings=settings) as ask:
        assert "the EyeLink does not answer" in ask("gaze.open(bench)")
        host.set(unplugged=False)
        assert ask("gaze.close() or gaze.open(bench) or gaze.on_trial(1)") is None
        assert "sample_rate = 500" in (host.folder / "commands.txt").read_text()
        host.set(gaze=None)
        assert ask("listen(lambda name, _: name == 'fixation break')")
        host.set(unplugged=True)
        assert "link to the tracker is down" in ask("listen(lambda *_: False)")
        assert "still on the Host PC" in ask("gaze.close() or said[-1]")
        host.set(unplugged=False)
        assert ask("gaze.open(bench) or gaze.on_trial(2) or gaze.close()") is None
    trials = [file.read_text().partition("TRIALID ")[2][0] for file in lab.glob("*.edf")]
    assert sorted(trials) == ["1", "2"]


def test_a_gazepoints_lost_eye_is_no_fixation(screen, lab):
    server = GazepointControl()
    settings = {
        "network_settings": {"ip_address": "127.0.0.1", "port": server.port},
        "calibration": {"use_builtin": True},
    }
    name = "eyetracker.gazepoint.gp3.EyeTracker"  # as its own settings have it
    with driving(screen, lab, tracker=name, settings=settings, hold_s=0) as ask:
        assert ask("gaze.open(bench)") is None
        server.valid_points = 3
        assert "CalibrationError: failed (3 of 5 points" in ask("gaze.calibrate()")
        server.valid_points = 5
        assert ask("gaze.calibrate() or gaze.on_trial(7)") is None
        place = ask("listen(lambda name, _: name == 'gaze')")[-1][2]
        assert place == pytest.approx([degrees(0.01), 0], abs=0.01) and ask("gaze.ready()")
        server.valid = 0
        heard = ask("listen(lambda name, value: name == 'fixation break')")
        assert ["fixation break", None] in [event[1:] for event in heard]
        assert not ask("gaze.ready()")
        assert any('VALUE="TRIALID_7"' in line for line in server.heard)
        server.silent = True
        assert "stopped sending samples" in ask("listen(lambda *_: False)")
        ask("gaze.close()")
    server.closing.set()


@pytest.mark.skipif(
    not find_spec("psychopy_eyetracker_tobii"),
    reason="Tobii's plugin is absent; past Python 3.10, install it with pip's --no-deps",
)
def test_a_tobii_keeps_its_rate_and_a_failed_calibration_is_refused(has_x_tools, lab):
    host = Host(lab, left=[0.6, 0.5], right=[0.8, 0.5], status="calibration_status_failure")
    quick = {"type": "THREE_POINTS", "target_duration": 0.1, "target_delay": 0.1}
    settings = {"calibration": quick}
    with (  # on a second X screen, where the calibration's window must open too
        virtual_desktop(320, 240, ["-screen", "1", "480x480x24"]) as screen,
        driving(screen, lab, x_screen=1, tracker="tobii", settings=settings) as ask,
    ):
        assert ask("gaze.open(bench)") is None
        with pressing(screen, "space"):
            assert "CalibrationError: failed (calibration_status_failure" in ask("gaze.calibrate()")
        ask("list(gaze.poll()) and None")
        both = ask("listen(lambda name, _: name == 'gaze')")
        host.set(right=None)
        one = ask("listen(lambda name, place: name == 'gaze' and place[0] < 4)")
        ask("gaze.close()")
    samples = [(time, place[0]) for time, name, place in both + one if name == "gaze"]
    assert (samples[0][1], samples[-1][1]) == pytest.approx([degrees(0.2), degrees(0.1)], abs=0.01)
    assert np.median(np.diff([time for time, _ in samples])) == pytest.approx(1 / 300, rel=0.2)
