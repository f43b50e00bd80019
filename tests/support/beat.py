"""Runs psilab in a real window whose flips keep a monitor's beat, which a virtual screen lacks.

python -m support.beat HZ QUEUE COMMAND ...

QUEUE frames may wait their turn while the flip returns, as some drivers allow. For each flip,
`shown.txt` gets the `time.perf_counter` at which a monitor would have shown it, and the grey level
of its top left pixel. If there is a file for it, the window is filmed too.
"""

import ctypes
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pyglet

from experiments.cli import main
from stimuli.devices import gaze
from support.display import Scanout
from support.film import FILM, shoot
from support.priority import hurry


def keep_beat(scanout, log):
    pyglet.options["debug_gl"] = False  # as PsychoPy sets it, before the window is imported
    from pyglet import gl, window

    swap, level = window.Window.flip, (ctypes.c_ubyte * 4)()

    def flip(self):
        hurry(os.getpid())  # each time, since devices start threads of their own
        gl.glReadPixels(0, self.height - 1, 1, 1, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, level)
        swap(self)
        gl.glFinish()
        returns = scanout.submit(time.perf_counter())
        log.write(f"{scanout.shown[-1]} {level[0]}\n")
        time.sleep(max(0, returns - time.perf_counter()))

    window.Window.flip = flip


if __name__ == "__main__":
    _, rate_hz, queue, *sys.argv[1:] = sys.argv
    gaze._ALIVE_S = 2  # ioHub has only the ordinary priority, and other tests fill the cores
    with ExitStack() as files:
        shown = files.enter_context(Path("shown.txt").open("w", buffering=1))
        keep_beat(Scanout(float(rate_hz), int(queue)), shown)
        if Path(FILM).exists():
            shoot(files.enter_context(Path(FILM).open("ab")))
        main()
