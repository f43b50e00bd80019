"""A full-screen PsychoPy window, with its keyboard and mouse. Importing this needs a screen."""

import time
from contextlib import suppress

import numpy as np
import pyglet
from psychopy import logging, monitors, visual

from stimuli.display import Display, Press
from stimuli.errors import DisplayError, WindowClosedError
from stimuli.geometry import Screen
from stimuli.keyboard import Keyboard
from stimuli.luminance import LuminanceCurve
from stimuli.render import render
from stimuli.scene import Dots, Gabor, Scene
from stimuli.shader import Painter

_POLL_S = 0.001


class Window(Display):
    def __init__(self, screen_number: int) -> None:
        logging.console.setLevel(logging.ERROR)
        screens = pyglet.canvas.get_display().get_screens()
        if screen_number >= len(screens):  # PsychoPy would quietly use another
            raise DisplayError(
                f"there is no screen {screen_number}: this computer has {len(screens)}, counted "
                "from 0; connect it, or correct `screen` in the monitor file"
            )
        chosen = screens[screen_number]
        self._window = visual.Window(
            size=(chosen.width, chosen.height),
            screen=screen_number,
            fullscr=True,
            allowGUI=False,
            units="pix",
            monitor=monitors.Monitor("psilab-blank", autoLog=False),  # so no gamma ramp is set
            checkTiming=False,
            autoLog=False,
        )
        self._handle = self._window.winHandle
        width, height = self._window.frameBufferSize
        self.size_px = (int(width), int(height))
        self._clicks: list[Press] = []
        self._closed = False
        self._handle.push_handlers(on_mouse_press=self._on_click, on_close=self._on_close)
        self._keyboard = Keyboard(self._handle, self.now)
        self.pointer(False)

    def prepare(self, screen: Screen, curve: LuminanceCurve) -> list[str]:
        self._screen, self._painter = screen, Painter(screen, curve)
        problems = list(self._keyboard.problems)
        if not self._draws_truly(screen, curve):
            problems.append(
                "the graphics card does not draw the grey levels asked for; set the display to 8 "
                "bits a colour, turn off forced anti-aliasing, and update the driver"
            )
        return problems

    def now(self) -> float:
        return float(logging.defaultClock.getTime())

    def sleep(self, until: float) -> None:
        time.sleep(max(0.0, until - self.now()))

    def flip(self, scene: Scene) -> float:
        self._require_open()
        self._painter.draw(scene)
        return float(self._window.flip(clearBuffer=False))

    def presses(self, until: float) -> list[Press]:
        while True:
            last_look = self.now() >= until
            self._handle.dispatch_events()
            self._require_open()
            found, self._clicks = self._keyboard.presses() + self._clicks, []
            if found or last_look:
                return sorted(found, key=lambda press: press.time)
            time.sleep(_POLL_S)

    def pointer(self, visible: bool) -> None:
        # Also when hidden, or a click could land on another screen and take the focus there.
        self._handle.set_mouse_position(self._handle.width // 2, self._handle.height // 2)
        self._handle.set_mouse_visible(visible)

    def close(self) -> None:
        with suppress(Exception):  # the window may be gone already, and the data come first
            self._handle.set_mouse_visible(True)
            self._window.close()

    def _on_click(self, x: int, y: int, button: int, modifiers: int) -> None:
        if button == pyglet.window.mouse.LEFT and hasattr(self, "_screen"):
            x_deg, y_deg = self._screen.from_window((x, y), self._handle.get_size())
            self._clicks.append(Press(self.now(), "mouse", (float(x_deg), float(y_deg))))

    def _on_close(self) -> bool:
        self._closed = True
        return True  # keeps pyglet from destroying the context under us

    def _require_open(self) -> None:
        if self._closed:
            raise WindowClosedError

    def _draws_truly(self, screen: Screen, curve: LuminanceCurve) -> bool:
        """Compares a test card, drawn but never shown, with the NumPy rendering of it."""
        size = float(screen.to_degrees(np.divide(self.size_px, 4)).min())
        gabor = Gabor(size, size, 6 / size, 0.9, 20, 0.3)
        dots = Dots.at(screen, np.array([[-size, 0.1], [0, 0]]), size / 8, curve.black)
        card = Scene((curve.black + curve.white) / 2, (gabor, dots))
        self._painter.draw(card)
        drawn = self._painter.read_back()
        wrong = np.abs(drawn.astype(np.int16) - render(card, screen, curve)[..., None])
        return bool((wrong > 0).mean() < 0.01 and (wrong > 2).mean() < 1e-4)
