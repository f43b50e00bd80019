"""Key presses, from two sources: the window, and Psychtoolbox's keyboard driver.

The window decides which presses count, and their order, which holds however busy the computer is.
The driver's report of the same press, its *stamp*, gives the exact time and the key's name. The
driver alone would hear keys typed into any window, and never hear a keyboard that was plugged in
again. Where it cannot run, a press has the time at which the window heard it.
"""

import math
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pyglet
from psychopy import logging
from psychopy.hardware import keyboard
from psychopy.hardware.exceptions import ManagedDeviceError

from stimuli.devices.keys import KEY_NAMES
from stimuli.display.base import Press

_REPEAT_MS = 1  # on X, a held key repeats as a release and a press at the same moment
_DRIVER_LAG_S = 0.05  # the most by which Psychtoolbox may report a press after the window
_WINDOW_LAG_S = 0.5  # and the other way round
_STEP_S = 0.002  # a change between the two clocks that is no drift
_EDITING_KEYS = ("return", "escape", "backspace")  # no layout moves these
_ENTER_KEYS = ("enter", "num_enter")  # the keypad's counts as the main one
_SESSION_KEYS = (*KEY_NAMES, "escape")  # all that a session may listen for
_NO_LIBRARY = (
    "Psychtoolbox did not load or found no keyboard; install its system libraries (on Debian: "
    "libjack-jackd2-0 libasound2 libxi6)"
)
_NO_PERMISSION = (
    "macOS does not let Psychtoolbox read it; in System Settings, Privacy & Security, allow the "
    "terminal Input Monitoring, and open the terminal again"
)
_NO_PRIORITY = (
    "this account may not use real-time priority, which Psychtoolbox needs; put the line "
    "`USER - rtprio 50` in /etc/security/limits.d/psilab.conf, and log in again"
)
_UNSTAMPED = (
    "a press was timed only to the nearest refresh, as when the computer is busy or the keyboard "
    "was plugged in during the sitting; if it was plugged in late, stop the session and run the "
    "same command again"
)


@dataclass(frozen=True)
class _Report:
    """A press that one source has reported, and that waits for the other's report."""

    press: Press
    reported: float
    may_be_repeat: bool = False


def _may_run_in_real_time() -> bool:
    """If not, Psychtoolbox's keyboard thread prints a warning with no GIL, which crashes Python."""
    if sys.platform != "linux":
        return True
    with ThreadPoolExecutor(1) as thread:
        attempt = thread.submit(os.sched_setscheduler, 0, os.SCHED_FIFO, os.sched_param(2))
        return attempt.exception() is None


def _open_driver() -> Any:
    """Open Psychtoolbox's keyboards, or return None if it finds none."""
    with suppress(Exception, ManagedDeviceError):  # the second is no Exception
        device = keyboard.Keyboard(backend="ptb").device
        # Muting hangs on a guess at which program has the focus, and a wrong one loses answers.
        device.muteOutsidePsychopy = False
        return device if device._buffers else None
    return None


class Keyboard:
    """Hears the keys for one window, on the clock `time.perf_counter`.

    Args:
        window: Pyglet's window.

    Attributes:
        problems: Why it cannot time presses exactly.
        notes: What has happened to it or to the clock, for the record.
        elsewhere: Whether the last key that was pressed went to another window.
    """

    def __init__(self, window: Any) -> None:
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.elsewhere = False

        # What the window has heard.
        self._window = window
        self._heard: list[_Report] = []
        self._down: set[int] = set()
        self._event_ms: int | None = None  # the X server's time for the event being handled
        self._event_code: int | None = None  # and its number for the key
        self._pressed_as: dict[int, int] = {}  # the symbol of each key that is down, by its number
        self._released_ms: dict[int, int | None] = {}
        self._just_activated = False

        # What the driver has stamped.
        self._stamps: list[_Report] = []
        self._seen: set[tuple[int, float]] = set()
        self._clock_offset = math.nan
        self._last_polled = time.perf_counter()

        # The matching of the two.
        self._unstamped: list[_Report] = []  # given with no stamp, which may yet come
        self._first_asked = math.inf
        self._last_asked = -math.inf
        self._noted_unstamped = False

        has_priority = _may_run_in_real_time()
        self._device: Any = _open_driver() if keyboard.havePTB and has_priority else None
        if self._device is None:
            if not has_priority:
                cause = _NO_PRIORITY
            elif sys.platform == "darwin":
                cause = _NO_PERMISSION
            else:
                cause = _NO_LIBRARY
            self.problems.append(f"the keyboard cannot time-stamp presses, because {cause}")
        if hasattr(window, "dispatch_platform_event"):  # only on X
            window.dispatch_platform_event = self._noting_event(window.dispatch_platform_event)
            window.dispatch_platform_event_view = self._noting_event(
                window.dispatch_platform_event_view
            )
        window.push_handlers(
            on_key_press=self._on_press,
            on_key_release=self._on_release,
            on_text=self._on_text,
            on_activate=self._on_activate,
        )

    def presses(self) -> list[Press]:
        """Return the presses not yet reported, in order. Dispatch the window's events first."""
        # Each source is judged late by a time before it was last looked at, and never by a later
        # one, since the computer may have done other work in between.
        asked_before = self._last_asked
        self._last_asked = time.perf_counter()
        self._first_asked = min(self._first_asked, self._last_asked)
        if self._device:
            self._poll_driver()
        self._stamps.sort(key=lambda stamp: stamp.press.time)
        if self._just_activated:  # any earlier stamps are of keys typed into another window
            del self._stamps[: max(0, len(self._stamps) - len(self._heard))]
            self._just_activated = False
        self._drop_late_stamps(asked_before)
        presses = self._match_stamps()
        if not self._heard:
            self._drop_unheard_stamps(asked_before)
        if presses:
            self.elsewhere = False
        return _in_order(presses)

    def held(self) -> set[str]:
        """Name the keys that are down, as the window knows them."""
        return set(map(_name_of, self._down))

    def _match_stamps(self) -> list[Press]:
        """Take the window's presses in order, up to the first whose stamp may still come."""
        presses = []
        while self._heard:
            report = self._heard[0]
            if stamp := self._stamp_for(report):
                self._stamps.remove(stamp)
                presses.append(_joined(report.press, stamp.press))
            elif self._device and self._last_asked < report.reported + _DRIVER_LAG_S:
                break
            elif not report.may_be_repeat:
                presses.append(report.press)
                self._note_unstamped(report)
            del self._heard[0]
        return presses

    def _stamp_for(self, report: _Report) -> _Report | None:
        for stamp in self._stamps:
            if stamp.press.key == report.press.key:
                return stamp
        if report.may_be_repeat:
            return None
        # On another layout, the two name a key differently. They agree on the order, and the
        # driver may already know of later keys.
        heard_keys = {heard.press.key for heard in self._heard}
        return next((stamp for stamp in self._stamps if stamp.press.key not in heard_keys), None)

    def _drop_late_stamps(self, asked_before: float) -> None:
        """Discard stamps of presses already given, or they would be taken for other presses."""
        for report in list(self._unstamped):
            stamp = self._stamp_for(report)
            if stamp:
                self._stamps.remove(stamp)
            if stamp or asked_before > report.reported + _WINDOW_LAG_S:
                self._unstamped.remove(report)

    def _drop_unheard_stamps(self, asked_before: float) -> None:
        """Discard stamps of presses that the window never heard, which went to another window."""
        for stamp in list(self._stamps):
            if asked_before > stamp.reported + _WINDOW_LAG_S:
                self._stamps.remove(stamp)
                if stamp.press.key in _SESSION_KEYS:
                    self.elsewhere = True

    def _poll_driver(self) -> None:
        # PsychoPy lists keys that are down apart from those released; a held key comes in both.
        keys = [*self._device.getKeys(waitRelease=False), *self._device.getKeys(waitRelease=True)]
        now = time.perf_counter()
        _, offset = min(_read_clock_offset() for _ in range(3))  # one reading may be interrupted
        possible_offsets = [offset]
        if abs(offset - self._clock_offset) > _STEP_S:
            possible_offsets.append(self._clock_offset)
            self.notes.append(
                f"the computer's clock was adjusted by {self._clock_offset - offset:+.3f} s, which "
                "does not affect any recorded time"
            )
        for key in keys:
            if (key.code, key.tDown) not in self._seen:
                self._seen.add((key.code, key.tDown))
                # Stamped before a step or after it? Only one of those is since the last poll.
                times = [key.tDown + possible for possible in possible_offsets]
                pressed = min(times, key=lambda when: abs(when - (self._last_polled + now) / 2))
                self._stamps.append(_Report(Press(float(pressed), _plain(key.name)), now))
        self._clock_offset = offset
        self._last_polled = now

    def _note_unstamped(self, report: _Report) -> None:
        press = report.press
        if not self._device or press.time <= self._first_asked:  # as the window opened
            return
        self._unstamped.append(report)
        if not self._noted_unstamped and press.key in _SESSION_KEYS:
            self._noted_unstamped = True
            self.notes.append(_UNSTAMPED)

    def _noting_event(self, dispatch: Callable[[Any], None]) -> Callable[[Any], None]:
        """Pyglet does not pass an event's time on, and a busy window hears many keys at once."""

        def timed(event: Any) -> None:
            self._event_ms = event.xkey.time
            self._event_code = event.xkey.keycode
            dispatch(event)

        return timed

    def _on_press(self, symbol: int, modifiers: int) -> bool:
        now = time.perf_counter()
        repeat = symbol in self._down
        released_ms = self._released_ms.get(symbol)
        if released_ms is not None and self._event_ms is not None:
            repeat |= 0 <= self._event_ms - released_ms <= _REPEAT_MS
        self._heard.append(_Report(Press(now, _name_of(symbol)), now, repeat))
        self._down.add(symbol)
        if self._event_code is not None:
            self._pressed_as[self._event_code] = symbol
        return True

    def _on_activate(self) -> None:
        self._just_activated = True
        self._down.clear()

    def _on_release(self, symbol: int, modifiers: int) -> None:
        if self._event_code is not None:
            # If Shift goes up first, as when digits are typed in French, the key has another symbol
            # by now. Pyglet would take the first for held, and never report it again.
            symbol = self._pressed_as.pop(self._event_code, symbol)
            self._window.pressed_keys.discard(symbol)
        self._down.discard(symbol)
        self._released_ms[symbol] = self._event_ms

    def _on_text(self, text: str) -> bool:
        """Attach text to the press that typed it, which is the one just before."""
        if self._heard and not self._heard[-1].press.text:
            last = self._heard[-1]
            self._heard[-1] = replace(last, press=replace(last.press, text=text))
        return True


def _name_of(symbol: int) -> str:
    return _plain(pyglet.window.key.symbol_string(symbol).lower().lstrip("_"))


def _plain(name: str) -> str:
    return "return" if name in _ENTER_KEYS else name


def _read_clock_offset() -> tuple[float, float]:
    """Return how long it took to read both clocks, and how far ours is ahead of PsychoPy's."""
    before = time.perf_counter()
    psychopy_time = logging.defaultClock.getTime()
    after = time.perf_counter()
    return after - before, (before + after) / 2 - psychopy_time


def _joined(heard: Press, stamped: Press) -> Press:
    """Take the driver's time and its name for the key, with what the window says was typed."""
    is_editing_key = heard.key in _EDITING_KEYS or stamped.key in _EDITING_KEYS
    key = heard.key if is_editing_key else stamped.key
    return Press(stamped.time, key, text=heard.text)


def _in_order(presses: list[Press]) -> list[Press]:
    """A press that was timed late, as one with no stamp is, came no later than the next one."""
    ordered = []
    latest = math.inf
    for press in reversed(presses):
        latest = min(latest, press.time)
        ordered.append(replace(press, time=latest))
    return ordered[::-1]
