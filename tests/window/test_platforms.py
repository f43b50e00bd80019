"""The real window and keyboard, with one part of the platform changed under them."""

import json
import re
import signal
import subprocess
import sys
from functools import partial

import pytest
from support import environment
from support.outside import running, wait_for, xdotool

from experiments.monitors.monitor import read_monitor

OPEN = """
import json, subprocess, sys, time
from stimuli.geometry import Screen
from stimuli.luminance import LuminanceCurve
from stimuli.windowing import open_window
from psychopy import logging
from psychopy.hardware import keyboard
from stimuli.devices import keyboard as ours
def heard(count, found=()):
    found, deadline = list(found), window.now() + 60
    while len(found) < count and window.now() < deadline:
        found += [press for press in window.presses(deadline) if press.key]
    return found
def keys(*pressed):
    began = window.now()
    subprocess.run(["xdotool", "key", *pressed])
    return [p.key for p in heard(len(pressed)) if began - 0.01 < p.time < window.now()]
{before}
window = open_window(0)
problems = window.prepare(Screen(window.size_px, (40, 30), 57), LuminanceCurve.nominal())
{after}
"""


def in_a_window(screen, lab, after, before=""):
    script = OPEN.format(before=before, after=after)
    ran = subprocess.run(
        [sys.executable, "-c", script],
        env=environment(lab, DISPLAY=screen),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    return json.loads(next(line for line in ran.stdout.splitlines() if line[:1] == "["))


def test_a_mac_without_input_monitoring_still_hears_keys(screen, lab):
    before = """
def refuse(*arguments, **options): raise FileNotFoundError
keyboard._KeyBuffer = refuse
keyboard.sys = ours.sys = type("Mac", (), dict(platform="darwin"))
"""
    (problem,), heard = in_a_window(
        screen, lab, 'print(json.dumps([problems, keys("Left")]))', before
    )
    assert "Input Monitoring" in problem and heard == ["left"]


def test_a_step_in_the_clock_and_a_keyboard_that_psychtoolbox_lost(screen, lab):
    after = """
first = keys("a")
logging.defaultClock._timeAtLastReset -= 3600  # which moves its keys' stamps too
stepped, notes = keys("b"), window.notes()
if problems: sys.exit(print(json.dumps([None] * 5)))
window._keyboard._device.getKeys = lambda **options: []
print(json.dumps([first, stepped, notes, keys("Escape"), window.notes()]))
"""
    first, stepped, step, replugged, lost = in_a_window(screen, lab, after)
    if first is None:
        pytest.skip("Psychtoolbox needs real-time priority, which this account lacks")
    assert (first, stepped, replugged) == (["a"], ["b"], ["escape"])
    (seconds,) = re.findall(r"adjusted by (\S+) s", " ".join(step))
    assert float(seconds) == pytest.approx(3600, abs=0.002) and "plugged in" in lost[0]


def test_fast_typing_keeps_its_order_when_the_driver_is_ahead_of_the_window(screen, lab):
    subprocess.run(["setxkbmap", "-display", screen, "de"], check=True)
    after = """
window.presses(window.now() + 0.3)
subprocess.run("xdotool key 2 z".split())  # the driver calls it y
window._handle.dispatch_events()
subprocess.run("xdotool key 5 6 sleep 0.1".split())
found = heard(4, window._keyboard.presses())
print(json.dumps([press.text for press in sorted(found, key=lambda press: press.time)]))
"""
    assert in_a_window(screen, lab, after) == ["2", "z", "5", "6"]


def test_a_change_of_the_gamma_ramp_is_seen(screen, lab):
    after = """
from Xlib.display import Display
server, states = Display(), [window.desktop().colour_state for _ in range(2)]
crtc = server.screen().root.xrandr_get_screen_resources().crtcs[0]
ramp = list(range(0, 65536, 256))
server.xrandr_set_crtc_gamma(crtc, 256, ramp, ramp, [level // 2 for level in ramp])
server.sync()
print(json.dumps([*states, window.desktop().colour_state]))
"""
    first, again, tinted = in_a_window(screen, lab, after)
    assert first and first == again != tinted


def shows_patch(level, picture):
    return (picture[200:400, 300:500] == level).all() and picture[0, 0] == 186


@pytest.mark.parametrize("ending", ["close", "interrupt"])
def test_calibrate_attends_to_its_window_while_it_asks(screen, lab, ending):
    from Xlib.display import Display
    from Xlib.protocol.event import ClientMessage

    options = ["--width-cm", "40", "--distance-cm", "57", "--refresh-hz", "60", "--levels", "6"]
    with running(screen, lab, "calibrate", "booth", *options) as process:
        wait_for(screen, partial(shows_patch, 0), process)
        print("0.5", file=process.stdin, flush=True)
        wait_for(screen, partial(shows_patch, 51), process)
        server = Display(screen)
        atoms = [server.intern_atom(name) for name in ("WM_PROTOCOLS", "WM_DELETE_WINDOW")]
        for window in server.screen().root.query_tree().children if ending == "close" else ():
            window.send_event(
                ClientMessage(
                    window=window, client_type=atoms[0], data=(32, [atoms[1], 0, 0, 0, 0])
                )
            )
        server.sync()
        server.close()
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == {"close": 1, "interrupt": 130}[ending], process.stderr.read()
    assert "0.5" in (lab / "configs/monitors/booth.readings.json").read_text()


def test_readings_are_typed_as_the_layout_has_them(screen, lab):
    subprocess.run(["setxkbmap", "-display", screen, "de"], check=True)
    options = [
        "--width-cm",
        "40",
        "--distance-cm",
        "57",
        "--refresh-hz",
        "60",
        "--levels",
        "6",
        "--type-in-window",
    ]
    with running(screen, lab, "calibrate", "booth", *options, "--no-verify") as process:
        for level in range(0, 256, 51):
            wait_for(screen, partial(shows_patch, level), process)
            xdotool(screen, "key", *str(level + 1), "KP_Separator", "5", "Return")
        xdotool(screen, "key", "Return")
        assert process.wait(60) == 0, process.stderr.read()
    monitor = read_monitor(lab / "configs/monitors/booth.yaml")
    assert monitor.readings[1] == (51, 52.5) and monitor.colour_state


def test_a_digit_is_heard_again_after_shift_went_up_before_it(screen, lab):
    subprocess.run(["setxkbmap", "-display", screen, "fr"], check=True)
    options = "--width-cm 40 --distance-cm 57 --refresh-hz 60 --levels 6 --type-in-window"
    with running(screen, lab, "calibrate", "booth", *options.split(), "--no-verify") as process:
        for level in range(0, 256, 51):
            wait_for(screen, partial(shows_patch, level), process)
            for digit in str(level + 1):
                code = 9 + (int(digit) or 10)  # of the key in the top row
                xdotool(screen, "keydown", 50, "keydown", code, "keyup", 50, "keyup", code)
            xdotool(screen, "key", "Return")
        xdotool(screen, "key", "Return")
        assert process.wait(60) == 0, process.stderr.read()
    readings = read_monitor(lab / "configs/monitors/booth.yaml").readings
    assert readings == [(level, level + 1) for level in range(0, 256, 51)]
