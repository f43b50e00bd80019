"""Triggers for an EEG amplifier, or any other recorder."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Literal

from pydantic import Field
from typing_extensions import override

from stimuli.devices.device import Bench, Event, Outcome
from stimuli.devices.ports import SerialDevice
from stimuli.devices.xid import XidBox
from stimuli.errors import DisplayError

_ALIVE_S = 0.5  # between checks that the port is still there


class Triggers(SerialDevice):
    """A trigger with its marker was sent on the first flip of each marked phase."""

    protocol: Literal["bytes", "xid"] = "bytes"
    """Use `bytes` for a box that puts each byte on its output lines, and `xid` for a Cedrus box
    such as a StimTracker."""
    parallel: str | None = None
    """A parallel port to use in place of `port`: a path such as `/dev/parport0`, or on Windows an
    address such as `0x0378`."""
    pulse_s: float | None = Field(default=0.005, gt=0, le=0.1)
    """The length of a pulse, in seconds. A 0 is then sent, and held for at least as long. Write
    `null` for a box that resets itself."""

    @override
    def problems(self) -> list[str]:
        if bool(self.port) == bool(self.parallel):
            return ["give either its port or parallel"]
        if self.parallel and not self.pulse_s:
            return ["a parallel port does not reset itself, so give it a pulse_s"]
        if self.parallel and self.protocol == "xid":
            return ["a Cedrus box needs its port, not parallel"]
        return []

    @override
    def cautions(self) -> list[str]:
        return []  # an adapter holds back only what it receives

    def spacing_problem(self, shortest_s: float) -> str | None:
        """Return a message if markers this many seconds apart would not each get a pulse."""
        if 2 * (self.pulse_s or 0) <= shortest_s:
            return None
        return (
            f"two markers come {1000 * shortest_s:.1f} ms apart, too soon for a trigger's pulse "
            f"and the 0 after it; set its pulse_s to {math.floor(5000 * shortest_s) / 10_000:g} or "
            "less, or mark fewer phases"
        )

    @override
    def open(self, bench: Bench) -> None:
        self._now = bench.now
        self._last_checked = bench.now()
        self._cedrus_box = ""
        self._pulse: Future[float] | None = None
        self._closing = ExitStack()
        self._write = self._open_parallel() if self.parallel else self._open_serial()
        # The frame loop comes by only once a refresh, which is too seldom to end a pulse.
        self._pulse_thread = self._closing.enter_context(ThreadPoolExecutor(1))
        if self.pulse_s:
            self._write(0)

    @override
    def on_flip(self, time: float, marker: int) -> Iterable[Event]:
        if not marker:
            return ()
        self._wait_out_last_pulse()
        self._write(marker)
        sent = self._now()
        if self.pulse_s:
            self._pulse = self._pulse_thread.submit(self._end_pulse, self.pulse_s)
        return [Event(sent, "trigger", marker)]

    @override
    def poll(self) -> Iterable[Event]:
        if self._pulse and self._pulse.done():
            self._pulse.result()  # raises if the 0 could not be sent
        if self.port and self._now() > self._last_checked + _ALIVE_S:
            self._last_checked = self._now()
            self._serial.read(self._serial.in_waiting)  # raises if it was unplugged
        return ()

    @override
    def outcome(self, events: Sequence[Event]) -> Outcome:
        sent = sum(event.name == "trigger" for event in events)
        destination = self._cedrus_box or self.port or self.parallel
        return Outcome(
            False,
            f"{sent} triggers of code 1 were sent to {destination}; only the recorder can show "
            "that they arrive",
        )

    @override
    def close(self) -> None:
        self._closing.close()  # which lets the last pulse end
        del self._write  # a parallel port is freed only by this

    def _open_serial(self) -> Callable[[int], object]:
        self._serial = self._closing.enter_context(self.connect())
        if self.protocol == "bytes":
            return lambda code: self._serial.write(bytes([code]))
        box = XidBox(self._serial)
        if not box.has_lines:
            raise DisplayError(f"the {box.name} on {self.port} is too old to send triggers")
        if self.pulse_s:
            box.hold_lines()
        self._cedrus_box = f"a {box.name}, which answered"
        return box.set_lines

    def _open_parallel(self) -> Callable[[int], object]:
        from psychopy import parallel

        if sys.platform == "darwin":
            raise DisplayError("this system has no parallel port; use a serial trigger box")
        if parallel.ParallelPort is None:
            raise DisplayError("there is no driver for the parallel port; install InpOutx64")
        port = parallel.ParallelPort(self.parallel)
        port.setData(0)
        if port.readData() & 0xFF:  # Windows writes to any address, and an empty one reads 255
            raise DisplayError(
                f"there is no parallel port at {self.parallel}; on Windows, take its address from "
                "Device Manager, under Resources"
            )
        return port.setData  # type: ignore[no-any-return]

    def _end_pulse(self, pulse_s: float) -> float:
        """Send the 0 that ends a pulse, and return the time from which the next may begin."""
        time.sleep(pulse_s)
        self._write(0)
        return time.perf_counter() + pulse_s

    def _wait_out_last_pulse(self) -> None:
        """A recorder would see two equal codes with no 0 between them as one."""
        if self._pulse:
            remaining_s = self._pulse.result() - time.perf_counter()
            if remaining_s > 0:
                time.sleep(remaining_s)
