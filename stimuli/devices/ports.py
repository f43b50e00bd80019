"""Serial ports, as trigger boxes, button boxes and photodiode boxes use them."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import Field, field_validator

from stimuli.devices.device import Device
from stimuli.errors import DisplayError


class SerialDevice(Device):
    """A device on a serial port, real or USB."""

    port: str | None = None
    """Such as COM3, /dev/ttyUSB0 or /dev/cu.usbserial-1."""
    baud: int = Field(default=115_200, gt=0)
    """The port's speed."""

    @field_validator("port")
    @classmethod
    def _whole_name(cls, port: str | None) -> str | None:
        if port and port.isdigit():
            raise ValueError(f"give its whole name, such as COM{port} or /dev/ttyUSB{port}")
        return port

    def connect(self) -> Any:
        """Open the port, as pyserial's `Serial`."""
        import serial

        waits = {"timeout": 0.1, "write_timeout": 0.02}
        try:
            return serial.Serial(self.port, self.baud, exclusive=True, **waits)
        except serial.SerialException as error:
            raise DisplayError(f"{self.port} is no serial port, or is not free ({error})") from None


class Listener:
    """Reads an open port in a thread, so that each byte is stamped as it comes."""

    def __init__(self, port: Any, now: Callable[[], float]) -> None:
        self._port, self._now = port, now
        self._bytes: deque[tuple[float, int]] = deque()
        self._error: Exception | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def heard(self) -> Iterator[tuple[float, int]]:
        """Yield the time and value of each new byte, and then raise whatever ended the reading."""
        while self._bytes:
            yield self._bytes.popleft()
        if self._error:
            raise self._error

    def close(self) -> None:
        """Stop, and close the port."""
        self._closing.set()
        self._thread.join()
        self._port.close()

    def _read(self) -> None:
        try:
            while not self._closing.is_set():
                self._bytes.extend((self._now(), byte) for byte in self._port.read(1))
        except Exception as error:
            self._error = DisplayError(f"{self._port.port} seems to be unplugged: {error}")
