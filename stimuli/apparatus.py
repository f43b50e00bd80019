"""A display and its devices as one, with every time that at which the subject saw or did it."""

import math
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from stimuli.devices import Bench, Device, Event
from stimuli.display.base import Display, Fault, Press
from stimuli.display.scene import Item, Scene
from stimuli.display.timing import Refresh
from stimuli.errors import CalibrationError

Result = TypeVar("Result")
_POLL_S = 0.001
_MARKED_S = 0.25  # for so long after a marker, a still screen is redrawn


class Apparatus:
    """Shows frames, keeps the devices in step with them, and hears presses from all of them.

    Where the driver queues frames, the queue is kept full. Each frame then appears a known number
    of refreshes after its flip returns, and whatever goes with it is put off until then.

    Attributes:
        latency_s: From a flip's return to its frame's showing.
        devices: Those that are open, by name.
        failed: Why each of the others is not.
        uncalibrated: Why each open device whose last calibration was no good needs another.
    """

    def __init__(self, display: Display, refresh: Refresh) -> None:
        self.display, self.refresh = display, refresh
        self.latency_s = refresh.queued / refresh.rate_hz
        self.devices: dict[str, Device] = {}
        self.failed: dict[str, str] = {}
        self.uncalibrated: dict[str, str] = {}
        self._openers: dict[str, tuple[Device, Bench]] = {}
        self._due: deque[tuple[float, Callable[[], None]]] = deque()
        self._presses: list[Press] = []
        self._events: list[Event] = []
        self._scene, self._shown, self._marked = Scene(0), -math.inf, -math.inf

    def connect(self, devices: Mapping[str, Device], bench: Bench) -> None:
        """Open devices. One that does not open is entered in `failed`."""
        for name, device in devices.items():
            self._openers[name], self.devices[name] = (device, bench), device
            self.failed.pop(name, None)
            self._guarded(name, partial(device.open, bench))

    def reconnect(self) -> list[str]:
        """Try again to open those that have failed, and name those that now have."""
        names = list(self.failed)
        for name in names:
            device, bench = self._openers[name]
            self.connect({name: device}, bench)
        return [name for name in names if name in self.devices]

    def calibrate(self, names: Iterable[str]) -> None:
        """Have some of the open devices set themselves up for the subject."""
        for name in list(names):
            self.uncalibrated.pop(name, None)
            self._guarded(name, partial(self._calibrate, name))

    def cautions(self) -> list[str]:
        """List what may make the open devices' times less exact."""
        return [
            f"device {name}: {caution}"
            for name, device in [*self.devices.items()]
            for caution in self._guarded(name, device.cautions) or ()
        ]

    def begin_trial(self, number: int) -> None:
        """Tell the devices which trial comes next."""
        for name, device in [*self.devices.items()]:
            self._guarded(name, partial(device.on_trial, number))

    def use(self, name: str, call: Callable[[], None]) -> None:
        """Make a call on the device of this name, if it is open. An error is its failure."""
        if name in self.devices:
            self._guarded(name, call)

    def unready(self) -> list[str]:
        """Name the devices that a trial must wait for."""
        return [n for n, d in [*self.devices.items()] if self._guarded(n, d.ready) is False]

    def behind(self, time: float) -> list[str]:
        """Name the devices that have still to report on what was done up to this time."""
        return [
            name
            for name, device in [*self.devices.items()]
            if self._guarded(name, partial(device.caught_up, time)) is False
        ]

    def flip(self, scene: Scene, marker: int = 0) -> float:
        """Show a scene, and give the time at which it appears, which may be yet to come.

        Args:
            scene: Devices may add to it.
            marker: Of the phase that it begins, if that is marked.
        """
        self._scene, items = scene, list[Item]()
        for name, device in [*self.devices.items()]:
            items += self._guarded(name, partial(device.items, marker)) or ()
        returned = self.display.flip(scene.plus(*items) if items else scene)
        self._shown = returned + self.latency_s
        self._marked = self._shown if marker else self._marked
        if self.devices:
            self._due.append((self._shown, partial(self._tell_devices, self._shown, marker)))
        while self._due and self._due[0][0] < returned + 0.5 / self.refresh.rate_hz:
            self._due.popleft()[1]()
        return self._shown

    def presses(self, until: float) -> list[Press]:
        """Give those not yet reported, oldest first.

        Wait for one, but only so long that the next frame is the first to appear after `until`.
        """
        if not (self.devices or self.latency_s or self._presses):
            return self.display.presses(until)
        while True:
            waiting = self._keep_queue_full(until) if self.latency_s else self._clear_marks(until)
            pause = -math.inf if self.latency_s else min(until, self.display.now() + _POLL_S)
            found = self.display.presses(pause)
            for name, device in [*self.devices.items()]:
                self._guarded(name, partial(self._collect, name, device.poll))
            found, self._presses = found + self._presses, []
            if found or not waiting:
                return sorted(found, key=lambda press: press.time)

    def events(self) -> list[Event]:
        """Give those since the last call, oldest first."""
        events, self._events = self._events, []
        return sorted(events, key=lambda event: event.time)

    def close(self) -> None:
        """Let go of the devices."""
        for device in self.devices.values():
            with suppress(Exception):
                device.close()

    def _calibrate(self, name: str) -> None:
        try:
            self.devices[name].calibrate()
        except CalibrationError as error:
            self.uncalibrated[name] = str(error)

    def _keep_queue_full(self, until: float) -> bool:
        if waiting := max(self._shown, self.display.now()) + 1 / self.refresh.rate_hz < until:
            self.flip(self._scene)
        return waiting

    def _clear_marks(self, until: float) -> bool:
        """A device's mark on the screen must go again, though nothing else changes."""
        now, period = self.display.now(), 1 / self.refresh.rate_hz
        if (
            self._shown < self._marked + _MARKED_S
            and self._shown + period / 2 < now < until - period
        ):
            self.flip(self._scene)
        return now < until

    def _tell_devices(self, time: float, marker: int) -> None:
        for name, device in [*self.devices.items()]:
            self._guarded(name, partial(self._collect, name, partial(device.on_flip, time, marker)))

    def _collect(self, name: str, source: Callable[[], Iterable[Event | Press] | None]) -> None:
        for found in source() or ():
            if isinstance(found, Press):
                self._presses.append(found)
                continue
            self._events.append(replace(found, source=name))
            if found.spoils:
                self._presses.append(Fault(found.time, "", reason="fixation"))

    def _guarded(self, name: str, call: Callable[[], Result]) -> Result | None:
        """Whatever a device raises takes it out of use, and spoils the trial."""
        try:
            return call()
        except Exception as error:
            self.failed[name] = _cause(error, name)
            self.uncalibrated.pop(name, None)
            with suppress(Exception):
                self.devices.pop(name).close()
            now = self.display.now()
            self._events.append(Event(now, f"{name} failed", self.failed[name]))
            self._presses.append(Fault(now, "", reason="device"))
            return None


def _cause(error: Exception, device: str) -> str:
    """With the line, if the device is FILE.py:CLASS."""
    file = device.rpartition(":")[0]
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    return (str(error) or type(error).__name__) + "".join(f", at line {n}" for n in lines[-1:])
