"""Key presses, stamped by Psychtoolbox where it can run, and else as the window hears of them."""

import math
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyglet
from psychopy.hardware import keyboard

from stimuli.display.base import Press

_REPEAT_S = 0.05  # a held key repeats as a release with a press right behind it
_NO_LIBRARY = (
    "Psychtoolbox did not load or found no keyboard; install its system libraries (on Debian: "
    "libjack-jackd2-0 libasound2 libxi6), and on macOS allow the terminal Input Monitoring"
)
_NO_PRIORITY = (
    "this account may not use real-time priority, which Psychtoolbox needs; put the line "
    "`USER - rtprio 50` in /etc/security/limits.d/psilab.conf, and log in again"
)


def _may_run_in_real_time() -> bool:
    """If not, Psychtoolbox's keyboard thread prints a warning with no GIL, which crashes Python."""
    if sys.platform != "linux":
        return True
    with ThreadPoolExecutor(1) as thread:
        attempt = thread.submit(os.sched_setscheduler, 0, os.SCHED_FIFO, os.sched_param(2))
        return attempt.exception() is None


class Keyboard:
    """Hears the keys for one of pyglet's windows, on the clock `now`."""

    def __init__(self, window: Any, now: Callable[[], float]) -> None:
        self._now = now
        self._device: Any = None
        self._heard: list[Press] = []
        self._released: dict[int, float] = {}  # infinity while the key is down
        self._seen: set[tuple[int, float]] = set()
        allowed = _may_run_in_real_time()
        if keyboard.havePTB and allowed:
            device = keyboard.Keyboard(backend="ptb").device
            # Muting hangs on a guess at which program has the focus, and a wrong one loses answers.
            device.muteOutsidePsychopy = False
            self._device = device if device._buffers else None
        self.problems: list[str] = []
        if self._device is None:
            cause = _NO_LIBRARY if allowed else _NO_PRIORITY
            self.problems.append(f"the keyboard cannot time-stamp presses, because {cause}")
            window.push_handlers(on_key_press=self._on_press, on_key_release=self._on_release)

    def presses(self) -> list[Press]:
        """Give those not yet reported, without waiting."""
        presses, self._heard = self._heard, []
        # PsychoPy lists keys that are down apart from those released; a held key comes in both.
        for released in (False, True) if self._device else ():
            for key in self._device.getKeys(waitRelease=released):
                if (key.code, key.tDown) not in self._seen:
                    self._seen.add((key.code, key.tDown))
                    presses.append(Press(float(key.tDown), key.name))
        return presses

    def _on_press(self, symbol: int, modifiers: int) -> bool:
        name = pyglet.window.key.symbol_string(symbol).lower().lstrip("_")
        if self._now() > self._released.get(symbol, -math.inf) + _REPEAT_S:
            self._heard.append(Press(self._now(), "return" if name == "enter" else name))
        self._released[symbol] = math.inf
        return True

    def _on_release(self, symbol: int, modifiers: int) -> None:
        self._released[symbol] = self._now()
