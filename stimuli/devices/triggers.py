"""Triggers for an EEG amplifier, or any other recorder."""

import math
import sys
from collections.abc import Iterable
from contextlib import closing, nullcontext

from pydantic import Field
from typing_extensions import override

from stimuli.devices.device import Bench, Event
from stimuli.devices.ports import SerialDevice
from stimuli.errors import DisplayError

_ALIVE_S = 0.5  # between checks that the port is still there


class Triggers(SerialDevice):
    """A trigger with its marker was sent on the first flip of each marked phase."""

    parallel: str | None = None
    """In place of `port`, a parallel port: /dev/parport0, or such as 0x0378 on Windows."""
    pulse_s: float | None = Field(default=0.005, gt=0, le=0.1)
    """A 0 follows after this long, or with the next refresh; null for a box that resets itself."""

    @override
    def problems(self) -> list[str]:
        return (
            [] if bool(self.port) != bool(self.parallel) else ["give either its port or parallel"]
        )

    @override
    def open(self, bench: Bench) -> None:
        self._now, self._reset_at, self._checked = bench.now, math.inf, bench.now()
        if self.parallel:
            from psychopy import parallel

            if sys.platform == "darwin":
                raise DisplayError("this system has no parallel port; use a serial trigger box")
            if parallel.ParallelPort is None:
                raise DisplayError("there is no driver for the parallel port; install InpOutx64")
            self._write = parallel.ParallelPort(self.parallel).setData
        else:
            self._serial = self.connect()
            self._write = lambda code: self._serial.write(bytes([code]))
        if self.pulse_s:
            self._write(0)

    @override
    def on_flip(self, time: float, marker: int) -> Iterable[Event]:
        if not marker:
            return ()
        if self._reset_at < math.inf:  # marked phases of one frame each
            self._reset()
        self._write(marker)
        sent = self._now()
        self._reset_at = sent + (self.pulse_s or math.inf)
        return [Event(sent, "trigger", marker)]

    @override
    def poll(self) -> Iterable[Event]:
        if (now := self._now()) >= self._reset_at:
            self._reset()
        if self.port and now > self._checked + _ALIVE_S:
            self._checked = now
            self._serial.read(self._serial.in_waiting)  # raises if it was unplugged
        return ()

    @override
    def close(self) -> None:
        with closing(self._serial) if self.port else nullcontext():
            if self._reset_at < math.inf:
                self._reset()
            del self._write

    def _reset(self) -> None:
        self._reset_at = math.inf
        self._write(0)
