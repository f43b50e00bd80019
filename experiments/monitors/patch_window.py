"""The window in which a calibration shows its test patches."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait

import numpy as np

from experiments.monitors.photometry import Ask
from stimuli.colorimetry import GUNS
from stimuli.display.base import Display, Press
from stimuli.display.scene import Bitmap, Scene
from stimuli.display.text import TextStyle
from stimuli.geometry import Screen
from stimuli.luminance import Light, LuminanceCurve

OpenWindow = Callable[[int], Display]  # given the screen's number
_SURROUND_LEVEL = 186  # about half of white's luminance, at a gamma of 2.2
_UNCORRECTED = LuminanceCurve.uncorrected()


class PatchWindow:
    """Shows test patches, and asks the technician about them. It opens on first use.

    Args:
        open_window: Opens the display.
        screen_number: The screen to fill, counted from 0.
        ask_in_terminal: Puts a question to the technician. If None, questions are shown and
            answered in the window.
    """

    def __init__(
        self, open_window: OpenWindow, screen_number: int, ask_in_terminal: Ask | None
    ) -> None:
        self._open_window = open_window
        self._screen_number = screen_number
        self._ask_in_terminal = ask_in_terminal
        self._display: Display | None = None
        self._scene = Scene(128)
        self._pending: deque[Press] = deque()  # typed into the window, and not yet dealt with

    @property
    def display(self) -> Display:
        """The open display. Until `use_curve` is called, its luminances are plain grey levels."""
        if self._display is None:
            self._display = self._open_window(self._screen_number)
            self.use_curve(_UNCORRECTED)
        return self._display

    def use_curve(self, curve: LuminanceCurve) -> None:
        """Show later patches through the correction for this curve."""
        # Only the size of the questions' text depends on these centimetres.
        self._screen = Screen(self.display.size_px, size_cm=(40, 30), distance_cm=60)
        self._curve = curve
        self.display.prepare(self._screen, curve)

    def show(self, luminance: Light) -> None:
        """Show a patch on mid grey, since some displays dim when all of the screen is bright."""
        side = min(self.display.size_px) // 2
        patch = Bitmap.centred(self._screen, np.ones((side, side)), (0, 0), luminance, opaque=True)
        self._scene = Scene(float(self._curve.table[_SURROUND_LEVEL]), (patch,))
        self.display.flip(self._scene)
        self._pending += self.display.presses(-np.inf)

    def show_gun(self, gun: str, level: float) -> None:
        """Show a patch of one gun at a plain level, with the other two off."""
        if self._display is None or self._curve is not _UNCORRECTED:
            self.use_curve(_UNCORRECTED)
        red, green, blue = (level if name == gun else 0.0 for name in GUNS)
        self.show((red, green, blue))

    def ask(self, question: str) -> str:
        """Put a question to the technician, and return what they type."""
        if self._ask_in_terminal:
            return self._ask_while_polling(self._ask_in_terminal, question)
        return self._ask_in_window(question)

    def close(self) -> None:
        """Close the display, if it was opened."""
        if self._display is not None:
            self._display.close()

    def _ask_in_window(self, question: str) -> str:
        display = self.display
        style = TextStyle(self._screen, 0.7, self._curve.black)
        typed = ""
        while True:
            while not self._pending:
                display.flip(self._scene.plus(style.text(f"{question}: {typed}_", y_deg=-11)))
                self._pending += display.presses(np.inf)
            press = self._pending.popleft()
            if press.key == "escape":
                raise KeyboardInterrupt
            if press.key in ("return", "enter", "num_enter"):
                return typed
            typed = typed[:-1] if press.key == "backspace" else typed + press.text.strip()

    def _ask_while_polling(self, ask: Ask, question: str) -> str:
        """Ask in a thread, since a window whose events are not read is greyed out, or sleeps."""
        answer = Future[str]()

        def wait_for_answer() -> None:
            try:
                answer.set_result(ask(question))
            except BaseException as error:
                answer.set_exception(error)

        threading.Thread(target=wait_for_answer, daemon=True).start()
        while not wait([answer], 0.05).done:
            self.display.presses(-np.inf)
        return answer.result()
