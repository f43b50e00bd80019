"""Serial ports, as trigger boxes, button boxes and photodiode boxes use them."""

from collections.abc import Callable
from typing import Any

from pydantic import Field, field_validator
from typing_extensions import override

from stimuli.devices.device import Device
from stimuli.devices.reader import Reader
from stimuli.errors import DisplayError


class SerialDevice(Device):
    """A device on a serial port, real or USB.

    A subclass calls `connect` in its `open`, and may give the port to a `Listener`.
    """

    port: str | None = None
    """The serial port, such as `COM3`, `/dev/ttyUSB0` or `/dev/cu.usbserial-1`."""
    baud: int = Field(default=115_200, gt=0)
    """The port's speed, in baud."""

    @field_validator("port")
    @classmethod
    def _whole_name(cls, port: str | None) -> str | None:
        if port and port.isdigit():
            raise ValueError(f"give its whole name, such as COM{port} or /dev/ttyUSB{port}")
        return port

    def connect(self) -> Any:
        """Open the port, with low latency where that can be set.

        Returns:
            pyserial's `Serial`, on which a read waits for at most 0.1 s. The caller closes it.

        Raises:
            DisplayError: If there is no such port, or another program has it.
        """
        import serial

        try:
            port = serial.Serial(
                self.port, self.baud, exclusive=True, timeout=0.1, write_timeout=0.02
            )
        except serial.SerialException as error:
            raise DisplayError(
                f"{self.port} is not a serial port, or is in use ({error})"
            ) from None
        try:
            port.set_low_latency_mode(True)
            self.low_latency = True
        except (AttributeError, NotImplementedError, ValueError):  # Windows, macOS, the driver
            self.low_latency = False
        return port

    @override
    def cautions(self) -> list[str]:
        if getattr(self, "low_latency", True):
            return []
        return [
            f"low latency could not be set on {self.port}, so if it is an FTDI adapter, times may "
            "be up to 16 ms late unless its latency timer is set to 1 ms (on Windows: Device "
            "Manager, the port's Port Settings, Advanced)"
        ]


def read_bytes(port: Any, count: int) -> bytes:
    """Read so many bytes from an open port, or those that come within a tenth of a second.

    Raises:
        DisplayError: If the port has gone.
    """
    try:
        return bytes(port.read(count))
    except OSError as error:
        raise DisplayError(f"{port.port} seems to be unplugged: {error}") from None


class Listener(Reader[int]):
    """Reads a serial port in a thread, so that each byte is stamped with its time as it comes.

    `heard()` yields each new byte's time in s, and its value from 0 to 255.

    Args:
        port: The open port, from `SerialDevice.connect`.
        now: Reads the clock; pass `bench.now`.
    """

    def __init__(self, port: Any, now: Callable[[], float]) -> None:
        self._port = port
        super().__init__(lambda: read_bytes(port, 1), now)

    @override
    def close(self) -> None:
        """Stop reading, and close the port."""
        super().close()
        self._port.close()
