"""Opens the real window, on a virtual X screen where the computer has none."""

import ctypes
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from stimuli.display.base import Display
from stimuli.errors import DisplayError


def has_screen() -> bool:
    """Say whether a window could open."""
    return not sys.platform.startswith("linux") or bool(os.environ.get("DISPLAY"))


def open_window(screen_number: int) -> Display:
    """Open a full-screen window with its keyboard and mouse. Screens are counted from 0."""
    if not has_screen():
        raise DisplayError(
            "there is no screen (DISPLAY is not set); run this on the lab computer's desktop, "
            "or simulate with --observer and --no-display"
        )
    if sys.platform == "win32":  # or a scaled desktop would stretch our pixels
        ctypes.windll.shcore.SetProcessDpiAwareness(2)
    try:
        with redirect_stdout(sys.stderr):
            from stimuli.devices.keyboard import Keyboard  # these need a screen, and are slow
            from stimuli.display.window import Window

            display = Window(screen_number)
            display.inputs.append(Keyboard(display.window.winHandle, display.now))
            return display
    except DisplayError:
        raise
    except Exception as error:
        raise DisplayError(
            f"the window did not open ({type(error).__name__}: {error}); check the screen and "
            "its OpenGL driver (on Debian, install libglu1-mesa and libfontconfig1)"
        ) from error


@contextmanager
def virtual_screen(width: int = 1280, height: int = 720) -> Iterator[str]:
    """Starts Xvfb, and gives its DISPLAY."""
    if not shutil.which("Xvfb"):
        raise DisplayError("there is no screen, and no Xvfb to stand in for one; install xvfb")
    options = ["-displayfd", "1", "-screen", "0", f"{width}x{height}x24", "-nolisten", "tcp"]
    with subprocess.Popen(
        ["Xvfb", *options, "-noreset"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            number = server.stdout.readline().strip() if server.stdout else ""
            if not number:
                raise DisplayError("Xvfb did not start; run it by hand to see why")
            yield f":{number}"
        finally:
            server.terminate()
