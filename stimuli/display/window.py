"""A full-screen PsychoPy window, with its mouse. Importing this needs a screen."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

import numpy as np
import pyglet
from psychopy import logging, monitors, visual
from typing_extensions import override

from stimuli.display.base import Display, Press
from stimuli.display.compositor import Compositor
from stimuli.display.render import render
from stimuli.display.scene import Aperture, Bitmap, Dots, Drawing, Item, Scene, Wave
from stimuli.errors import DisplayError, WindowClosedError
from stimuli.geometry import Box, Screen
from stimuli.luminance import LuminanceCurve

_POLL_S = 0.001


class Input(Protocol):
    """Something on which the subject presses, such as a keyboard."""

    problems: list[str]

    def presses(self) -> list[Press]:
        """Give those not yet reported, without waiting."""


class Window(Display):
    """Fills the screen of that number, counted from 0."""

    def __init__(self, screen_number: int) -> None:
        logging.console.setLevel(logging.ERROR)
        screens = pyglet.canvas.get_display().get_screens()
        if screen_number >= len(screens):  # PsychoPy would quietly use another
            raise DisplayError(
                f"there is no screen {screen_number}: this computer has {len(screens)}, counted "
                "from 0; connect it, or correct `screen` in the monitor file"
            )
        chosen = screens[screen_number]
        self.window = visual.Window(
            size=(chosen.width, chosen.height),
            screen=screen_number,
            fullscr=True,
            allowGUI=False,
            units="pix",
            monitor=monitors.Monitor("psilab-blank", autoLog=False),  # so no gamma ramp is set
            checkTiming=False,
            autoLog=False,
        )
        self._handle = self.window.winHandle
        width, height = self.window.frameBufferSize
        self.size_px = (int(width), int(height))
        self._clicks: list[Press] = []
        self._closed = False
        self._handle.push_handlers(on_mouse_press=self._on_click, on_close=self._on_close)
        self.inputs: list[Input] = []
        self.pointer(False)

    @override
    def prepare(self, screen: Screen, curve: LuminanceCurve) -> list[str]:
        self._screen, self._compositor = screen, Compositor(screen, curve)
        # For PsychoPy's own stimuli. Its plain `deg` units are 1% short at 10°.
        monitor, self.window.units = self.window.monitor, "degFlat"
        monitor.setWidth(screen.size_cm[0])
        monitor.setDistance(screen.distance_cm)
        monitor.setSizePix(list(self.window.clientSize))
        problems = [problem for source in self.inputs for problem in source.problems]
        if not self._draws_truly(screen, curve):
            problems.append(
                "the graphics card does not draw the grey levels asked for; set the display to 8 "
                "bits a colour, turn off forced anti-aliasing, and update the driver"
            )
        return problems

    @override
    def now(self) -> float:
        return float(logging.defaultClock.getTime())

    @override
    def sleep(self, until: float) -> None:
        time.sleep(max(0.0, until - self.now()))

    @override
    def flip(self, scene: Scene) -> float:
        self._require_open()
        self._compositor.draw(scene)
        return float(self.window.flip(clearBuffer=False))

    @override
    def presses(self, until: float) -> list[Press]:
        while True:
            last_look = self.now() >= until
            self._handle.dispatch_events()
            self._require_open()
            found, self._clicks = self._clicks, []
            found += [press for source in self.inputs for press in source.presses()]
            if found or last_look:
                return sorted(found, key=lambda press: press.time)
            time.sleep(_POLL_S)

    @override
    def load(self, items: Iterable[Item]) -> None:
        for item in items:
            if isinstance(item, Bitmap):
                self._compositor.load(item)
            elif isinstance(item, Drawing):  # PsychoPy builds its vertices on the first draw
                self._compositor.draw(Scene(0, (item,)))

    @override
    def luminance_range(self, scene: Scene) -> tuple[float, float]:
        luminances = self._compositor.luminances(scene)
        return float(luminances.min()), float(luminances.max())

    @override
    def pointer(self, visible: bool) -> None:
        # Also when hidden, or a click could land on another screen and take the focus there.
        self._handle.set_mouse_position(self._handle.width // 2, self._handle.height // 2)
        self._handle.set_mouse_visible(visible)

    @override
    def close(self) -> None:
        with suppress(Exception):  # the window may be gone already, and the data come first
            self._handle.set_mouse_visible(True)
            self.window.close()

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
        card = _test_card(screen, curve)
        drawn = self._compositor.levels(card).astype(np.int16)
        wrong = np.abs(drawn - render(card, screen, curve)[..., None])
        return bool((wrong > 0).mean() < 0.01 and (wrong > 2).mean() < 1e-4)


def _test_card(screen: Screen, curve: LuminanceCurve) -> Scene:
    """Every kind of item, with some that overlap."""
    size = float(screen.to_degrees(np.divide(screen.size_px, 4)).min())
    grey, places = (curve.black + curve.white) / 2, np.array([[-size, 0.1], [-0.95 * size, 0]])
    return Scene(grey).plus(
        Wave(Aperture(size, 0, size), 6 / size, 20, 0.5, 0.3),
        Wave(Aperture(size, size / 4, size, "circle", size / 8), 4 / size, 110, 0.4, 0.8),
        Dots.at(screen, places, size / 8, curve.black),
        Dots.at(screen, [size, 0], size / 8, curve.white, opaque=True),
        Bitmap.of(screen, Box.around(0, size, size / 2), lambda x, y: x / size, curve.white),
    )
