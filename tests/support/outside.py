"""Eyes and hands outside the application: the X server's pixels, and xdotool."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
from PIL import ImageGrab

from support import PSILAB, ROOT, environment


def grab(display):
    return np.asarray(ImageGrab.grab(xdisplay=display).getchannel(0))


def xdotool(display, *arguments):
    command = ["xdotool", *map(str, arguments)]
    env = os.environ | {"DISPLAY": display}
    return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout


def stopped(process):
    """Stop one that is stuck, and give what it has said."""
    process.terminate()
    return f"It was stuck, after: {process.communicate(timeout=20)[1]}"


def wait_for(display, condition, process):
    """The first picture of the screen that meets the condition."""
    deadline = time.monotonic() + 60
    while not condition(picture := grab(display)):
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline, stopped(process)
        time.sleep(0.02)
    return picture


@contextmanager
def running(display, home, *arguments, real_time=True, beat=None):
    """The installed command, in a process of its own. `beat` is a rate in Hz, and a queue."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
    env = environment(home, DISPLAY=display)
    ordinary = ["setpriv", "--bounding-set=-sys_nice"] if os.geteuid() == 0 else []
    command = [PSILAB] if real_time else ["prlimit", "--rtprio=0", *ordinary, PSILAB]
    if beat:
        command = [sys.executable, "-m", "support.beat", *map(str, beat)]
        env["PYTHONPATH"] = str(ROOT / "tests")
    with subprocess.Popen([*command, *map(str, arguments)], env=env, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def dark(picture):
    return picture < 40


def shows_text(picture):
    return dark(picture).sum() > 300 and not dark(picture).all(axis=1).any()


@contextmanager
def projecting(screen, home, config, monitor):
    command = [sys.executable, "-m", "support.projector", config, monitor]
    env = environment(home, DISPLAY=screen, PYTHONPATH=str(ROOT / "tests"))
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, text=True
    ) as process:
        assert not [p for p in json.loads(process.stdout.readline()) if "keyboard" not in p]

        def show(**request):
            print(json.dumps(request), file=process.stdin, flush=True)
            process.stdout.readline()
            return grab(screen)

        yield show
