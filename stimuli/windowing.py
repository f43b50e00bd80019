"""Opens PsychoPy's window, and stands in for a desktop on a computer that has none."""

import ctypes
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stdout
from importlib.util import find_spec

from stimuli.display.base import CardErrors, Display
from stimuli.display.desktops import this_system
from stimuli.errors import DisplayError
from stimuli.geometry import Screen
from stimuli.luminance import LuminanceCurve


def has_desktop() -> bool:
    """Return whether there is a desktop to open a window on. On Linux, DISPLAY must name one."""
    return not sys.platform.startswith("linux") or bool(os.environ.get("DISPLAY"))


def require_psychopy() -> None:
    """Check that PsychoPy, which every display needs, is installed.

    Raises:
        DisplayError: If it is not. The message names the Pythons on which it runs.
    """
    if find_spec("psychopy") is None:
        pythons = "3.10 or 3.11" if sys.platform == "win32" else "3.10, 3.11 or 3.12"
        raise DisplayError(
            f"a display needs PsychoPy, and this Python ({platform.python_version()}) does not "
            f"have it. PsychoPy runs on Python {pythons}; install psilab on one of those to show "
            "trials. All that needs no window works here, such as run with --observer and "
            "--no-display"
        )


def open_window(screen_number: int) -> Display:
    """Open a full-screen window with its keyboard and mouse.

    Args:
        screen_number: The screen to fill, counted from 0. With several X screens, 0 is the one
            that DISPLAY names.

    Returns:
        The window, which has yet to be prepared.

    Raises:
        DisplayError: If PsychoPy, the screen or its OpenGL driver is missing.
    """
    require_psychopy()
    if not has_desktop():
        raise DisplayError(
            "there is no screen (DISPLAY is not set); run this on the lab computer's desktop, "
            "or simulate with --observer and --no-display"
        )
    if sys.platform == "win32":
        ctypes.windll.shcore.SetProcessDpiAwareness(2)  # or a scaled desktop stretches our pixels
        ctypes.windll.winmm.timeBeginPeriod(1)  # or Python 3.10 sleeps in steps of 16 ms
    try:
        with _psychopy_kept_quiet():
            target = this_system().find_screen(screen_number)
            from stimuli.devices.keyboard import Keyboard  # these need a desktop, and are slow
            from stimuli.display.window import Window

            return Window(target, Keyboard)
    except DisplayError:
        raise
    except Exception as error:
        raise DisplayError(
            f"the window did not open ({type(error).__name__}: {error}); check the screen and "
            "its OpenGL driver (on Debian, install libglu1-mesa and libfontconfig1)"
        ) from error


def draw_card_headless(screen: Screen, curve: LuminanceCurve) -> tuple[str, CardErrors]:
    """Draw the test card through EGL, in a process that has opened no window. Linux only.

    Args:
        screen: The geometry to draw for.
        curve: The luminance curve to correct for.

    Returns:
        The graphics card's name, and the shares of pixels that it drew wrongly.

    Raises:
        DisplayError: If PsychoPy, EGL or the graphics card's driver is missing.
    """
    require_psychopy()
    try:
        with _psychopy_kept_quiet():
            import pyglet

            pyglet.options["headless"] = True
            bits = pyglet.gl.Config(red_size=8, green_size=8, blue_size=8, alpha_size=8)
            window = pyglet.window.Window(*screen.size_px, visible=False, config=bits)
            from stimuli.display.card import card_errors  # these need a GL context
            from stimuli.display.compositor import Compositor

            with closing(window):
                errors = card_errors(Compositor(screen, curve), screen, curve)
                return pyglet.gl.gl_info.get_renderer(), errors
    except Exception as error:
        raise DisplayError(
            f"OpenGL did not open through EGL ({type(error).__name__}: {error}); this needs Linux, "
            "libegl1 and the graphics card's driver"
        ) from error


@contextmanager
def virtual_desktop(
    width: int = 1280, height: int = 720, options: Sequence[str] = ()
) -> Iterator[str]:
    """Run Xvfb, an X server with no monitor.

    Args:
        width: The width of its first screen, in pixels.
        height: The height of that screen.
        options: Any more of Xvfb's options.

    Yields:
        The value of DISPLAY that reaches it, such as ":1".

    Raises:
        DisplayError: If it is not installed, or does not start.
    """
    if not shutil.which("Xvfb"):
        raise DisplayError("there is no screen, and no Xvfb to stand in for one; install xvfb")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{width}x{height}x24", *options]
    command += ["-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            number = server.stdout.readline().strip() if server.stdout else ""
            if not number:
                raise DisplayError("Xvfb did not start; run it by hand to see why")
            yield f":{number}"
        finally:
            server.terminate()


@contextmanager
def _psychopy_kept_quiet() -> Iterator[None]:
    """Keep stdout for results. PsychoPy prints there as it loads, and from its log even at exit."""
    with redirect_stdout(sys.stderr):
        from psychopy import logging

        logging.console.stream = sys.stderr
        logging.console.setLevel(logging.ERROR)
        yield
