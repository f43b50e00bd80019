"""Key presses: those that the window hears, with Psychtoolbox's names and times where it can run.

Their order is always the window's, which holds however busy the computer is.

Psychtoolbox alone would hear keys typed into any window, and never hear a keyboard that was
plugged in again.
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
    "was plugged in during the sitting; to mend the latter, stop and give the same command"
)


@dataclass(frozen=True)
class _Report:
    """A press that one side has reported, and that waits for the other."""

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


def _driver() -> Any:
    """Psychtoolbox's keyboards, if it has any."""
    with suppress(Exception, ManagedDeviceError):  # the second is no Exception
        device = keyboard.Keyboard(backend="ptb").device
        # Muting hangs on a guess at which program has the focus, and a wrong one loses answers.
        device.muteOutsidePsychopy = False
        return device if device._buffers else None
    return None


class Keyboard:
    """Hears the keys for one of pyglet's windows, on the clock `time.perf_counter`."""

    def __init__(self, window: Any) -> None:
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.elsewhere = False
        self._heard: list[_Report] = []
        self._stamped: list[_Report] = []
        self._unstamped: list[_Report] = []  # given with no stamp, which may yet come
        self._down: set[int] = set()
        self._event_ms: int | None = None  # the X server's time for the event being handled
        self._event_code: int | None = None  # and its number for the key
        self._pressed_as: dict[int, int] = {}  # the symbol of each key that is down, by its number
        self._window = window
        self._released_ms: dict[int, int | None] = {}
        self._asked = -math.inf
        self._activated, self._first_asked = False, math.inf
        self._seen: set[tuple[int, float]] = set()
        self._offset, self._polled, self._lost = math.nan, time.perf_counter(), False
        allowed = _may_run_in_real_time()
        self._device: Any = _driver() if keyboard.havePTB and allowed else None
        if self._device is None:
            cause = _NO_PERMISSION if sys.platform == "darwin" else _NO_LIBRARY
            cause = cause if allowed else _NO_PRIORITY
            self.problems.append(f"the keyboard cannot time-stamp presses, because {cause}")
        if hasattr(window, "dispatch_platform_event"):  # only on X
            window.dispatch_platform_event = self._timing(window.dispatch_platform_event)
            window.dispatch_platform_event_view = self._timing(window.dispatch_platform_event_view)
        window.push_handlers(
            on_key_press=self._on_press,
            on_key_release=self._on_release,
            on_text=self._on_text,
            on_activate=self._on_activate,
        )

    def presses(self) -> list[Press]:
        """Give those not yet reported, without waiting. The window's events must be dispatched."""
        # Each side is judged late by a time before it was last looked at, and never by a later
        # one, since the computer may have done other work in between.
        asked_before = self._asked
        self._asked = time.perf_counter()
        self._first_asked = min(self._first_asked, self._asked)
        if self._device:
            self._poll_driver()
        self._stamped.sort(key=lambda one: one.press.time)
        if self._activated:  # any earlier stamps are of keys typed into another window
            del self._stamped[: max(0, len(self._stamped) - len(self._heard))]
            self._activated = False
        self._drop_late_stamps(asked_before)
        presses = []
        while self._heard:
            report = self._heard[0]
            if stamp := self._stamp_for(report):
                self._stamped.remove(stamp)
                presses.append(_joined(report.press, stamp.press))
            elif self._device and self._asked < report.reported + _DRIVER_LAG_S:
                break  # later keys wait behind it
            elif not report.may_be_repeat:
                presses.append(report.press)
                self._note_unstamped(report)
            del self._heard[0]
        if not self._heard:
            unheard = [one for one in self._stamped if asked_before > one.reported + _WINDOW_LAG_S]
            self._stamped = [one for one in self._stamped if one not in unheard]
            self.elsewhere |= any(one.press.key in (*KEY_NAMES, "escape") for one in unheard)
        self.elsewhere &= not presses
        return _in_order(presses)

    def _stamp_for(self, report: _Report) -> _Report | None:
        same = [one for one in self._stamped if one.press.key == report.press.key]
        if same or report.may_be_repeat:
            return next(iter(same), None)
        # On another layout, the two name a key differently. They agree on the order, and the
        # driver may already know of later keys.
        names = {one.press.key for one in self._heard}
        return next((one for one in self._stamped if one.press.key not in names), None)

    def _drop_late_stamps(self, asked_before: float) -> None:
        """Or each would be taken for the next press, or for a key typed into another window."""
        names = {one.press.key for one in self._heard}
        for report in list(self._unstamped):
            same = [one for one in self._stamped if one.press.key == report.press.key]
            unclaimed = [one for one in self._stamped if one.press.key not in names]
            late = same or unclaimed
            if late:
                self._stamped.remove(late[0])
            if late or asked_before > report.reported + _WINDOW_LAG_S:
                self._unstamped.remove(report)

    def _poll_driver(self) -> None:
        # PsychoPy lists keys that are down apart from those released; a held key comes in both.
        keys = [key for up in (False, True) for key in self._device.getKeys(waitRelease=up)]
        now = time.perf_counter()
        _, offset = min(_clock_offset() for _ in range(3))  # one reading may be interrupted
        if stepped := abs(offset - self._offset) > _STEP_S:
            self.notes.append(
                f"the computer's clock was set by {self._offset - offset:+.3f} s, which spoils no "
                "time"
            )
        for key in keys:
            if (key.code, key.tDown) not in self._seen:
                self._seen.add((key.code, key.tDown))
                # Stamped before a step or after it? Only one of those is since the last poll.
                times = [key.tDown + own for own in (offset, self._offset)[: 1 + stepped]]
                pressed = min(times, key=lambda one: abs(one - (self._polled + now) / 2))
                self._stamped.append(_Report(Press(float(pressed), key.name), now))
        self._offset, self._polled = offset, now

    def _note_unstamped(self, report: _Report) -> None:
        press = report.press
        if not self._device or press.time <= self._first_asked:  # as the window opened
            return
        self._unstamped.append(report)
        if not self._lost and press.key in (*KEY_NAMES, "escape"):
            self._lost = True
            self.notes.append(_UNSTAMPED)

    def _timing(self, dispatch: Callable[[Any], None]) -> Callable[[Any], None]:
        """Pyglet does not pass an event's time on, and a busy window hears many keys at once."""

        def timed(event: Any) -> None:
            self._event_ms = event.xkey.time
            self._event_code = event.xkey.keycode
            dispatch(event)

        return timed

    def _on_press(self, symbol: int, modifiers: int) -> bool:
        name = pyglet.window.key.symbol_string(symbol).lower().lstrip("_")
        now = time.perf_counter()
        repeat = symbol in self._down
        released_ms = self._released_ms.get(symbol)
        if released_ms is not None and self._event_ms is not None:
            repeat |= 0 <= self._event_ms - released_ms <= _REPEAT_MS
        self._heard.append(_Report(Press(now, "return" if name == "enter" else name), now, repeat))
        self._down.add(symbol)
        if self._event_code is not None:
            self._pressed_as[self._event_code] = symbol
        return True

    def _on_activate(self) -> None:
        self._activated = True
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
        """It follows the press that typed it."""
        if self._heard and not (last := self._heard[-1]).press.text:
            self._heard[-1] = replace(last, press=replace(last.press, text=text))
        return True


def _clock_offset() -> tuple[float, float]:
    """How long it took to read both clocks, and how far ours is ahead of PsychoPy's."""
    before = time.perf_counter()
    theirs = logging.defaultClock.getTime()
    after = time.perf_counter()
    return after - before, (before + after) / 2 - theirs


def _joined(heard: Press, stamped: Press) -> Press:
    """The driver's time and its name for the key's place, with what the window says was typed."""
    key = heard.key if {heard.key, stamped.key} & {*_EDITING_KEYS} else stamped.key
    return Press(stamped.time, key, text=heard.text)


def _in_order(presses: list[Press]) -> list[Press]:
    """A press that was timed late, as one with no stamp is, came no later than the next one."""
    ordered = []
    latest = math.inf
    for press in reversed(presses):
        latest = min(latest, press.time)
        ordered.append(replace(press, time=latest))
    return ordered[::-1]
