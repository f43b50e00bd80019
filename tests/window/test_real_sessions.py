"""Sessions with no --pilot, in a real window that keeps a beat, answered from outside."""

import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import psutil
import pytest
from support import SMALL_OPL, SMALL_SPEED, environment, events, write_config, write_monitor
from support.film import PATIENCE_S, stopped
from support.outside import grab, running, shows_text, xdotool
from support.priority import hurried, hurry

from experiments.monitors.monitor import read_monitor
from experiments.storage.record import Record
from stimuli.windowing import virtual_desktop

RATE_HZ = 20  # software rendering beside other tests cannot hold 60
QUEUE_S = 0.2  # by when a frame that has been flipped is on the screen
MONITOR = {"resolution_px": [480, 480], "width_cm": 32, "refresh_rate_hz": RATE_HZ}
SPEED = {
    "stimuli.s1": [1, 2],
    "stimuli.s2": [0.5, 1.5, 3],
    "gabors.frequency_c_deg": 1,
    "timing": {"stimulus_s": 0.5, "response_window_s": 30, "inter_trial_s": 0.4},
    "tracks.psi_2": None,
    "tracks.adaptive.stop.trials": 3,
    "sessions": {"main": {"tracks": ["adaptive"]}},
    "counterbalancing": None,
    "text.height_deg": 1.5,
    "breaks.after_spoilt_trials": 100,
}


@pytest.fixture
def screen(has_x_tools):
    """On a rig, nothing holds up the screen or the subject."""
    with virtual_desktop(480, 480) as display, hurried():
        for child in psutil.Process().children():
            if child.name() == "Xvfb":
                hurry(child.pid)
        yield display


@pytest.fixture
def terminal():
    """Both ends of a pseudo-terminal: ours, and the name of the device's."""
    ours, theirs = os.openpty()
    yield ours, os.ttyname(theirs)
    for end in (ours, theirs):
        os.close(end)


@contextmanager
def session(screen, lab, config, queue=0, options=(), **monitor):
    """Gives the process, once it has been taken past its instructions."""
    monitor = write_monitor(lab, **MONITOR | monitor)
    command = "run", config, "--subject", "1", "--monitor", monitor, *options
    if subprocess.call(["chrt", "--fifo", "2", "true"], stderr=subprocess.DEVNULL):
        pytest.skip("a real session needs real-time priority, which this account lacks")
    with running(screen, lab, *command, beat=(RATE_HZ, queue)) as process:
        go_on(screen, process, "space")
        yield process


def go_on(screen, process, key):
    process.film.until(lambda picture: shows_text(picture[80:]))
    xdotool(screen, "sleep", QUEUE_S, "key", key)


def shows_gabors(picture):
    return all(np.ptp(picture[240, x - 8 : x + 8]) > 80 for x in (150, 330)) and not shows_text(
        picture[80:]
    )


def watch_gabors(screen, process):
    process.film.stretch(shows_gabors)
    time.sleep(QUEUE_S)


def until_over(screen, process, step):
    """Repeat a step for as many trials as it takes, since a busy machine may drop a frame."""
    deadline = time.monotonic() + PATIENCE_S
    while process.film.advance():
        assert time.monotonic() < deadline, stopped(process)
        if shows_gabors(process.film.picture):
            watch_gabors(screen, process)
            step()
    assert process.returncode == 0, process.stderr.read()


def record_of(lab):
    return Record.read(next(lab.glob("data/*/sourcedata/sub-1/*.sqlite")))


def flashes(lab):
    """When the photodiode's patch truly turned white, on `time.perf_counter`."""
    times, levels = np.loadtxt(lab / "shown.txt").T
    return times[1:][(levels[1:] == 255) & (levels[:-1] == 0)]


@pytest.mark.parametrize("queue", [0, 2])
def test_speed_with_triggers_a_photodiode_and_true_response_times(screen, lab, terminal, queue):
    config = write_config(lab, "speed", SMALL_SPEED, SPEED, {"devices": ["triggers", "photodiode"]})
    triggers, pressed = [], []

    def listen():
        with hurried():
            while process.poll() is None:
                if select.select([terminal[0]], [], [], 0.1)[0]:
                    codes = os.read(terminal[0], 99)
                    triggers.extend(time.perf_counter() for code in codes if code)

    def press():
        before = time.perf_counter()
        xdotool(screen, "key", "--delay", 0, "Left")
        pressed.append((before, time.perf_counter()))

    with session(
        screen, lab, config, queue, devices={"triggers": {"port": terminal[1]}}
    ) as process:
        (listener := threading.Thread(target=listen)).start()
        until_over(screen, process, press)
        listener.join()
    table, shown, record = events(lab), flashes(lab), record_of(lab)
    assert (record.header.data_set, record.finished, table.analysed.sum()) == ("real", True, 3)
    assert (record.sittings[0].problems_accepted, record.sittings[0].display.queued_frames) == (
        [],
        queue,
    )
    valid, (before, after) = table.valid == 1, np.transpose(pressed)
    answered = (shown + table.response_time)[valid]
    assert ((before[valid] - 0.02 < answered) & (answered < after[valid] + 0.02)).all()
    assert np.median(np.abs(triggers - shown)) < 0.02  # a refresh is 0.05


def test_opl_with_keys(screen, lab):
    changes = {
        "sessions.dots10.blocks": 1,
        "patches.eccentricity_deg": 6,
        "dots.step_rate_hz": RATE_HZ,
        "dots.diameter_arcmin": 20,
        "dots.spacing_sds": 5,
        "dots.frames": 6,
        "text.height_deg": 1,
        "breaks.after_spoilt_trials": 100,
        "timing.feedback_s": 0.2,
        "timing.fixation_s": 0.2,
    }
    with session(screen, lab, write_config(lab, "opl", SMALL_OPL, changes), width_cm=22) as process:
        while process.poll() is None:
            xdotool(screen, "key", "space", "sleep", 0.2, "key", "f", "sleep", 0.2, "key", "Up")
        assert process.returncode == 0, process.stderr.read()
    used = events(lab).query("analysed == 1")
    assert record_of(lab).header.data_set == "real"
    assert used.key.tolist() == ["f"] * 4 + ["up"] and not used.dropped_frames.any()


def test_keys_typed_elsewhere_answer_nothing_and_the_session_pauses(screen, lab):
    from Xlib import X
    from Xlib.display import Display

    with session(screen, lab, write_config(lab, "speed", SMALL_SPEED, SPEED)) as process:
        server = Display(screen)
        ours = server.get_input_focus().focus
        other = server.screen().root.create_window(0, 0, 5, 5, 0, X.CopyFromParent)
        watch_gabors(screen, process)
        other.map()
        other.set_input_focus(X.RevertToParent, X.CurrentTime)
        server.sync()
        xdotool(screen, "key", "Right", "sleep", 0.3)
        go_on(screen, process, "r")  # which the other window gets
        time.sleep(1)
        assert shows_text(grab(screen))
        ours.set_input_focus(X.RevertToParent, X.CurrentTime)
        server.sync()
        go_on(screen, process, "r")
        until_over(screen, process, lambda: xdotool(screen, "key", "Left"))
        assert "PAUSED. The window has lost" in process.stderr.read()
        server.close()
    table = events(lab)
    assert table.invalid_reason[0] == "focus" and set(table.key.dropna()) == {"left"}


def test_a_button_box_answers_and_its_loss_pauses(screen, lab):
    config = write_config(lab, "speed", SMALL_SPEED, SPEED, {"devices": ["buttons"]})
    box = {"buttons": {"port": str(lab / "box"), "keys": {"1": "left", "0x02": "right"}}}

    def plug_in():
        ours, theirs = os.openpty()
        (lab / "box").unlink(missing_ok=True)
        (lab / "box").symlink_to(os.ttyname(theirs))
        os.close(theirs)
        return ours

    port = plug_in()
    with session(screen, lab, config, devices=box) as process:
        watch_gabors(screen, process)
        os.write(port, b"1")
        watch_gabors(screen, process)
        os.close(port)
        port = plug_in()
        go_on(screen, process, "r")
        until_over(screen, process, lambda: os.write(port, b"x\x02"))
        assert "PAUSED. Device buttons failed" in process.stderr.read()
    os.close(port)
    table = events(lab)
    assert table.key.fillna("").tolist()[:3] == ["left", "", "right"]
    assert (table.invalid_reason[1], table.analysed.sum()) == ("device", 3)


def test_gaze_holds_a_trial_spoils_one_and_survives_its_hubs_death(screen, lab):
    changes = {"devices": [{"gaze": {"radius_deg": 2}}], "timing.stimulus_s": 1}
    config = write_config(lab, "speed", SMALL_SPEED, SPEED, changes)
    mouse = {"gaze": {"tracker": "mouse"}}
    with session(screen, lab, config, options=["--pilot"], devices=mouse) as process:
        hubs = psutil.Process(process.pid).children(recursive=True)
        hubs[0].send_signal(signal.SIGINT)  # as Ctrl-C does, which is the session's to handle
        watch_gabors(screen, process)
        xdotool(screen, "mousemove", 330, 240, "sleep", 0.3, "key", "Left")  # too late to matter
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline:
            assert not shows_gabors(grab(screen))
        xdotool(screen, "mousemove", 245, 240)
        process.film.until(shows_gabors)
        xdotool(screen, "mousemove", 240, 150)
        process.film.until(shows_text)
        xdotool(screen, "mousemove", 240, 240)
        watch_gabors(screen, process)
        for hub in hubs:
            assert {link.laddr.ip for link in hub.net_connections()} == {"127.0.0.1"}
            hub.kill()
        go_on(screen, process, "r")
        time.sleep(1)
        until_over(screen, process, lambda: xdotool(screen, "key", "Left"))
        assert "PAUSED. Device gaze failed" in process.stderr.read()
    table, trials = events(lab), list(record_of(lab).trials())
    assert table.invalid_reason.tolist()[1:3] == ["fixation", "device"] and table.key[0] == "left"
    assert table.analysed.sum() == 3
    (place,) = (value for _, name, value in trials[1].events if name == "fixation break")
    assert place == pytest.approx([0, 6], abs=0.2)


def test_the_rig_test_measures_the_delay_to_light(screen, lab, terminal):
    monitor = write_monitor(lab, **MONITOR, devices={"photodiode": {"port": terminal[1]}})
    with running(screen, lab, "rig", "--monitor", monitor, "--json", beat=(RATE_HZ, 1)) as process:
        reported = 0
        while process.poll() is None:  # a monitor that lights up 30 ms after a frame is due
            lines = (
                (lab / "shown.txt").read_text().splitlines()[:-1]
                if (lab / "shown.txt").exists()
                else []
            )
            lit = [
                float(now.split()[0])
                for was, now in pairwise(lines)
                if was.endswith(" 0") and now.endswith(" 255")
            ]
            for shown in lit[reported:]:
                time.sleep(max(0, shown + 0.03 - time.perf_counter()))
                os.write(terminal[0], b"L")
            reported = len(lit)
            time.sleep(0.005)
        result = json.loads(process.stdout.read())
    checks = {check["name"]: check for check in result["checks"]}
    assert (result["refresh"]["queued"], checks["Test card"]["result"]) == (1, "passed")
    assert float(checks["Flip to light"]["found"].split()[0]) == pytest.approx(30, abs=12)
    assert read_monitor(monitor).light_delay_s == result["light_delay_s"]


def test_the_test_card_with_no_screen(lab, has_x_tools):
    command = [sys.executable, "-m", "experiments.cli", "rig", "--no-screen", "--json"]
    ran = subprocess.run(command, env=environment(lab), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert [check["result"] for check in json.loads(ran.stdout)["checks"]] == ["passed"]
