"""A display and its devices, kept in step. Each time is when the subject saw or did a thing."""

import math
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from stimuli.devices import Bench, Device, Event
from stimuli.display.base import Display, Fault, Press
from stimuli.display.scene import Item, Scene
from stimuli.display.timing import Refresh
from stimuli.errors import CalibrationError

Result = TypeVar("Result")
_POLL_S = 0.001
_REDRAW_S = 0.25  # for so long after a marker, a still scene is redrawn


class Apparatus:
    """Shows frames, keeps the devices in step with them, and hears presses from all of them.

    Where the driver queues frames, the queue is kept full. Each frame then appears a known number
    of refreshes after its flip returns, and whatever goes with it is put off until then.

    No error of a device's is raised from here. The device is closed and moved to `failed`, and a
    `Fault` among the presses spoils the trial. All times are in s, on the display's clock.

    Args:
        display: The display, already prepared.
        refresh: Its measured refresh rate and queue.

    Attributes:
        latency_s: The time from a flip's return until its frame appears.
        devices: The open devices, by name.
        failed: Why each of the other devices is not open, by name.
        uncalibrated: What was wrong with the last calibration of each device that needs another.
    """

    def __init__(self, display: Display, refresh: Refresh) -> None:
        self.display = display
        self.refresh = refresh
        self.latency_s = refresh.queued / refresh.rate_hz
        self.devices: dict[str, Device] = {}
        self.failed: dict[str, str] = {}
        self.uncalibrated: dict[str, str] = {}
        self._connections: dict[str, tuple[Device, Bench]] = {}
        self._queued_frames: deque[tuple[float, int]] = deque()  # each one's time and marker
        self._presses: list[Press] = []
        self._events: list[Event] = []
        self._scene = Scene(0)
        self._frame_time = -math.inf  # when the latest frame appears
        self._marker_time = -math.inf  # when the latest frame with a marker does

    def connect(self, devices: Mapping[str, Device], bench: Bench) -> None:
        """Open devices. One that does not open is entered in `failed`.

        Args:
            devices: The devices, by name.
            bench: What each device's `open` is given.
        """
        for name, device in devices.items():
            self._connections[name] = (device, bench)
            self.devices[name] = device
            self.failed.pop(name, None)
            self._guarded(name, device.open, bench)

    def reconnect(self) -> list[str]:
        """Try again to open the failed devices, and return the names of those that opened."""
        names = list(self.failed)
        for name in names:
            device, bench = self._connections[name]
            self.connect({name: device}, bench)
        return [name for name in names if name in self.devices]

    def calibrate(self, names: Iterable[str]) -> None:
        """Calibrate the open devices of these names. A poor result is entered in `uncalibrated`."""
        for name in list(names):
            self.uncalibrated.pop(name, None)
            self._guarded(name, self._calibrate, name)

    def cautions(self) -> list[str]:
        """List what may make the open devices' times less exact."""
        return [
            f"device {name}: {caution}"
            for name, device in self._open_devices()
            for caution in self._guarded(name, device.cautions) or ()
        ]

    def begin_trial(self, number: int) -> None:
        """Tell the devices the number of the trial that comes next."""
        for name, device in self._open_devices():
            self._guarded(name, device.on_trial, number)

    def use(self, name: str, call: Callable[[], None]) -> None:
        """Make a call on a device, if that device is open.

        Args:
            name: The device's name.
            call: What to do. Any error that it raises counts as the device's failure.
        """
        if name in self.devices:
            self._guarded(name, call)

    def unready(self) -> list[str]:
        """Return the names of the devices that the next trial must wait for."""
        return [
            name
            for name, device in self._open_devices()
            if self._guarded(name, device.ready) is False
        ]

    def behind(self, time: float) -> list[str]:
        """Return the names of the devices that have yet to report everything up to a time."""
        return [
            name
            for name, device in self._open_devices()
            if self._guarded(name, device.caught_up, time) is False
        ]

    def flip(self, scene: Scene, marker: int = 0) -> float:
        """Show a scene, with whatever the devices add to it.

        Args:
            scene: What to show until the next flip.
            marker: The marker of the phase that this frame begins, or 0.

        Returns:
            The time at which the frame appears, which may be yet to come.
        """
        self._scene = scene
        device_items: list[Item] = []
        for name, device in self._open_devices():
            device_items += self._guarded(name, device.items, marker) or ()
        flip_time = self.display.flip(scene.plus(*device_items) if device_items else scene)
        self._frame_time = flip_time + self.latency_s
        if marker:
            self._marker_time = self._frame_time
        if self.devices:
            self._queued_frames.append((self._frame_time, marker))
        visible_by = flip_time + 0.5 / self.refresh.rate_hz
        while self._queued_frames and self._queued_frames[0][0] < visible_by:
            self._announce_frame(*self._queued_frames.popleft())
        return self._frame_time

    def presses(self, until: float) -> list[Press]:
        """Wait for a press from the keyboard, the mouse or a device.

        Args:
            until: The wait ends so that the next frame is the first to appear after this time.
                With -inf there is no wait.

        Returns:
            The presses not yet reported, oldest first. There are none if the time ran out.
        """
        if not (self.devices or self.latency_s or self._presses):
            return self.display.presses(until)
        while True:
            if self.latency_s:
                time_remains = self._keep_queue_full(until)
                presses = self.display.presses(-math.inf)
            else:
                time_remains = self.display.now() < until
                self._redraw_after_marker(until)
                presses = self.display.presses(min(until, self.display.now() + _POLL_S))
            for name, device in self._open_devices():
                self._guarded(name, self._collect, name, device.poll)
            presses = presses + self._presses
            self._presses = []
            if presses or not time_remains:
                return sorted(presses, key=lambda press: press.time)

    def events(self) -> list[Event]:
        """Return the devices' events since the last call, oldest first."""
        events = sorted(self._events, key=lambda event: event.time)
        self._events = []
        return events

    def close(self) -> None:
        """Close the devices, but not the display."""
        for device in self.devices.values():
            with suppress(Exception):
                device.close()

    def _open_devices(self) -> list[tuple[str, Device]]:
        """Return a copy to loop over, since a device that fails is taken out of `devices`."""
        return list(self.devices.items())

    def _calibrate(self, name: str) -> None:
        try:
            self.devices[name].calibrate()
        except CalibrationError as error:
            self.uncalibrated[name] = str(error)

    def _keep_queue_full(self, until: float) -> bool:
        """Show the scene again if that frame would appear in time, and return whether it did."""
        next_frame_time = max(self._frame_time, self.display.now()) + 1 / self.refresh.rate_hz
        if next_frame_time >= until:
            return False
        self.flip(self._scene)
        return True

    def _redraw_after_marker(self, until: float) -> None:
        """A photodiode's patch must turn black again, although nothing else changes."""
        period = 1 / self.refresh.rate_hz
        marker_is_recent = self._frame_time < self._marker_time + _REDRAW_S
        if marker_is_recent and self._frame_time + period / 2 < self.display.now() < until - period:
            self.flip(self._scene)

    def _announce_frame(self, time: float, marker: int) -> None:
        for name, device in self._open_devices():
            self._guarded(name, self._collect, name, device.on_flip, time, marker)

    def _collect(
        self, name: str, method: Callable[..., Iterable[Event | Press] | None], *arguments: object
    ) -> None:
        """Call a device's method, and keep the events and presses that it gives."""
        for report in method(*arguments) or ():
            if isinstance(report, Press):
                self._presses.append(report)
                continue
            self._events.append(replace(report, source=name))
            if report.spoils:
                self._presses.append(Fault(report.time, "", reason="fixation"))

    def _guarded(self, name: str, call: Callable[..., Result], *arguments: object) -> Result | None:
        """Make a call for a device. If it raises, close the device and spoil the trial."""
        try:
            return call(*arguments)
        except Exception as error:
            self.failed[name] = _describe_failure(error, name)
            self.uncalibrated.pop(name, None)
            with suppress(Exception):
                self.devices.pop(name).close()
            now = self.display.now()
            self._events.append(Event(now, f"{name} failed", self.failed[name]))
            self._presses.append(Fault(now, "", reason="device"))
            return None


def _describe_failure(error: Exception, device_name: str) -> str:
    """Put an error in words, with its line if the device is a lab's FILE.py:CLASS."""
    message = str(error) or type(error).__name__
    lab_file = device_name.rpartition(":")[0]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == lab_file:
            return f"{message}, at line {frame.lineno}"
    return message
