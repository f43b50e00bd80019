"""A rig whose subject has an X screen of their own, as Psychtoolbox advises on Linux."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import ImageGrab
from support import environment

from stimuli.windowing import virtual_desktop

SHOW = """
import json, subprocess, sys
from stimuli.display.scene import Dots, Scene
from stimuli.geometry import Screen
from stimuli.luminance import LuminanceCurve
from stimuli.windowing import open_window

window = open_window(int(sys.argv[1]))
screen, curve = Screen(window.size_px, (32, 24), 57), LuminanceCurve.nominal()
window.prepare(screen, curve)
for _ in range(2):
    window.flip(Scene(curve.white, (Dots.at(screen, [0, 0], 4, curve.black),)))
window.presses(0)
window.pointer(False)
window.presses(0)
subprocess.run(["xdotool", "key", "Left", "click", "1"], check=True)
presses, deadline = [], window.now() + 60
while len(presses) < 2 and window.now() < deadline:
    presses += [press for press in window.presses(deadline) if press.key]
found = {press.key: press.degrees for press in presses}
print(json.dumps([found, window.notes(), window.card.passed, window.desktop().compositor]))
sys.stdout.flush()
input()
"""


@pytest.fixture
def server(has_x_tools):
    with virtual_desktop(400, 300, ["-screen", "1", "320x240x24"]) as display:
        yield display


def show(lab, display, number):
    return subprocess.Popen(
        [sys.executable, "-c", SHOW, str(number)],
        env=environment(lab, DISPLAY=display),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize(("suffix", "number"), [("", 1), (".1", 0)])
def test_the_window_and_its_input_are_on_the_second_x_screen(server, lab, suffix, number):
    from Xlib import X
    from Xlib.display import Display

    # In one case a compositor is on the subject's screen, and in the other on the technician's.
    desktop = Display(server)
    owner = desktop.screen(0).root.create_window(0, 0, 1, 1, 0, X.CopyFromParent)
    owner.set_selection_owner(desktop.intern_atom(f"_NET_WM_CM_S{number}"), X.CurrentTime)
    desktop.sync()
    with show(lab, server + suffix, number) as process:
        line = process.stdout.readline()
        first, second = (np.asarray(ImageGrab.grab(xdisplay=f"{server}.{n}")) for n in (0, 1))
        _, errors = process.communicate("\n")
    desktop.close()
    assert process.returncode == 0, errors
    presses, notes, card_passed, compositor = json.loads(line)
    assert presses == {"left": None, "mouse": pytest.approx([0, 0], abs=0.1)}
    assert card_passed
    assert not notes  # so the key had its time stamp, if keys can have them here
    assert compositor == ("the desktop's compositor" if number == 1 else "")
    assert not first.any()
    assert second.shape == (240, 320, 3)
    assert second[120, 160, 0] == 0
    assert (second == 0).mean() * 320 * 240 == pytest.approx(np.pi * 20**2, rel=0.1)
    assert (second[:90] == 255).all()


def test_a_third_x_screen_is_refused(server, lab):
    with show(lab, server, 2) as process:
        _, errors = process.communicate()
    assert "there is no screen 2: this computer has 2" in errors
