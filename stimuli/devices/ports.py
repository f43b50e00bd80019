"""Serial ports, as trigger boxes, button boxes and photodiode boxes use them."""

from collections.abc import Callable
from typing import Any

from pydantic import Field, field_validator
from typing_extensions import override

from stimuli.devices.device import Device
from stimuli.devices.reader import Reader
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


class Listener(Reader[int]):
    """Reads an open port in a thread, so that each byte is stamped as it comes."""

    def __init__(self, port: Any, now: Callable[[], float]) -> None:
        self._port = port
        super().__init__(self._read, now)

    @override
    def close(self) -> None:
        """Stop, and close the port."""
        super().close()
        self._port.close()

    def _read(self) -> bytes:
        try:
            return bytes(self._port.read(1))
        except OSError as error:
            raise DisplayError(f"{self._port.port} seems to be unplugged: {error}") from None
