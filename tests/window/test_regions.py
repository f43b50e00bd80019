"""Drawing only what the stimuli cover gives the very pixels of drawing the whole screen."""

import json
import subprocess
import sys

from support import environment

from stimuli.windowing import virtual_desktop

FRAMES = """
import json
import numpy as np
from stimuli.display.render import render
from stimuli.display.scene import Aperture, Bitmap, Dots, Drawing, Scene, Wave
from stimuli.geometry import Screen
from stimuli.luminance import LuminanceCurve
from stimuli.windowing import open_window

window = open_window(0)
from pyglet import gl
from stimuli.display.compositor import Compositor

screen, curve = Screen(window.size_px, (30, 20), 57), LuminanceCurve.nominal()
rng = np.random.default_rng(0)
nothing = Drawing(lambda: None)  # it has no bounds, so the whole screen is drawn


def item():
    x, y = rng.uniform(-17, 17), rng.uniform(-12, 12)  # on the screen, across its edge, or off it
    luminance, opaque = rng.uniform(curve.black, curve.white), rng.random() < 0.5
    return [
        Wave(Aperture(x, y, rng.uniform(1, 9), "square"), 1, 30, 0.5, rng.random()),
        Dots.at(screen, [x, y] + rng.normal(size=(rng.integers(9), 2)), 0.7, luminance, opaque),
        Bitmap(rng.random((21, 34)), tuple(rng.integers(-30, 330, 2).tolist()), luminance, opaque),
    ][rng.integers(3)]


partial, whole = Compositor(screen, curve), Compositor(screen, curve)
unlike_whole, unlike_numpy, dithered = 0, 0.0, 0
for frame in range(60):
    if frame % 4 == 0:
        background = rng.uniform(curve.black, curve.white)
    scene = Scene(background, tuple(item() for _ in range(rng.integers(6))))
    right = whole.levels(scene.plus(nothing))
    gl.glClearColor(1, 0, 1, 1)  # after a swap, the back buffer may hold anything
    gl.glClear(gl.GL_COLOR_BUFFER_BIT)
    levels = partial.levels(scene)
    unlike_whole += int((levels != right).sum())
    wrong = levels[..., 0] != render(scene, screen, curve)
    unlike_numpy = max(unlike_numpy, float(wrong.mean()))
    dithered += not scene.items and len(np.unique(levels)) == 2
    if frame % 7 == 0:  # as a session does between frames
        partial.lights(Scene(background, (item(), item())))
    if frame % 11 == 0:
        partial.draw(Scene(background, (item(), nothing)))
    window.window.flip(clearBuffer=False)
print(json.dumps([unlike_whole, unlike_numpy, dithered]))
"""


def test_nothing_stale_remains_and_no_edge_shows(has_x_tools, lab):
    with virtual_desktop(331, 217) as display:  # no whole number of dither tiles
        ran = subprocess.run(
            [sys.executable, "-c", FRAMES],
            env=environment(lab, DISPLAY=display),
            capture_output=True,
            text=True,
        )
    assert ran.returncode == 0, ran.stderr
    unlike_whole, unlike_numpy, dithered_blanks = json.loads(ran.stdout.splitlines()[-1])
    assert unlike_whole == 0
    assert unlike_numpy < 0.01
    assert dithered_blanks > 0
