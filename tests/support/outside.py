"""Eyes and hands outside the application: the X server's pixels, and xdotool."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ImageGrab

from support import PSILAB, ROOT, environment
from support.film import FILM, PATIENCE_S, Film, stopped


def grab(display):
    return np.asarray(ImageGrab.grab(xdisplay=display).getchannel(0))


def xdotool(display, *arguments):
    command = ["xdotool", *map(str, arguments)]
    env = os.environ | {"DISPLAY": display}
    return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout


def wait_for(display, condition, process):
    """The first picture of the screen that meets the condition. For one that passes, use a film."""
    deadline = time.monotonic() + PATIENCE_S
    while not condition(picture := grab(display)):
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline, stopped(process)
        time.sleep(0.02)
    return picture


@contextmanager
def running(display, home, *arguments, real_time=True, beat=None, filmed=False):
    """The installed command, in a process of its own. `beat` is a rate in Hz, and a queue.

    With a beat, or if `filmed`, the process has its `Film` as `film`.
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
    env = environment(home, DISPLAY=display)
    command = [PSILAB]
    if beat or filmed:
        launcher = ["support.beat", *beat] if beat else ["support.film"]
        command = [sys.executable, "-m", *launcher]
        env["PYTHONPATH"] = _with_tests(env)
    if not real_time:
        ordinary = ["setpriv", "--bounding-set=-sys_nice"] if os.geteuid() == 0 else []
        command = ["prlimit", "--rtprio=0", *ordinary, *command]
    command = [str(word) for word in (*command, *arguments)]
    with (
        Path(FILM).open("w+b", buffering=0) as film,
        subprocess.Popen(command, env=env, text=True, **pipes) as process,
    ):
        process.film = Film(film, process)
        try:
            yield process
        finally:
            process.kill()


def _with_tests(env):
    return os.pathsep.join(filter(None, [str(ROOT / "tests"), env.get("PYTHONPATH")]))


def dark(picture):
    return picture < 40


def shows_text(picture):
    return dark(picture).sum() > 300 and not dark(picture).all(axis=1).any()


@contextmanager
def projecting(screen, home, config, monitor):
    command = [sys.executable, "-m", "support.projector", config, monitor]
    env = environment(home, DISPLAY=screen, PYTHONPATH=_with_tests(os.environ))
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, text=True
    ) as process:
        assert not [p for p in json.loads(process.stdout.readline()) if "keyboard" not in p]

        def show(**request):
            print(json.dumps(request), file=process.stdin, flush=True)
            process.stdout.readline()
            return grab(screen)

        yield show
