"""Cedrus's XID protocol, over a serial port.

Cedrus's own pyxid2 does not fit a rig: it needs FTDI's D2XX driver, which on Linux displaces the
serial driver, and it looks for its boxes by sending bytes to every FTDI adapter, trigger boxes too.
The tests hold this module to what pyxid2 sends and reads.
"""

import struct
import time
from typing import Any, NamedTuple

from stimuli.errors import DisplayError

PACKET_BYTES = 6  # k, the flags, and four bytes of the box's clock
_BYTE_GAP_S = 0.001  # older boxes lose bytes that come faster
_PRODUCTS = {
    b"0": "Lumina",
    b"1": "SV-1 voice key",
    b"2": "RB response pad",
    b"3": "m-pod",
    b"4": "c-pod",
    b"5": "Riponda",
    b"S": "StimTracker",
}
_WITH_BUTTONS = (b"0", b"2", b"5")


class Packet(NamedTuple):
    """A change of one input. The buttons are those of port 0, and count from 1."""

    port: int
    button: int
    pressed: bool


def read_packet(sent: bytes) -> Packet | None:
    """Decode the bytes of one packet, or return None if they are no packet."""
    if len(sent) != PACKET_BYTES or sent[:1] != b"k" or sent[1] & 0x0C:
        return None
    flags = sent[1]
    return Packet(port=flags & 0x0F, button=(flags >> 5) or 8, pressed=bool(flags & 0x10))


class XidBox:
    """A Cedrus box, which is put in its XID mode and asked what it is.

    Args:
        port: The open serial port.

    Attributes:
        name: The product's name, such as `Cedrus StimTracker`.
        has_buttons: Whether it is a response pad.
        has_lines: Whether `set_lines` works on it.

    Raises:
        DisplayError: If it does not answer as an XID box.
    """

    def __init__(self, port: Any) -> None:
        self._port = port
        port.reset_input_buffer()
        mode = self._ask(b"_c1", 5)
        if not mode.startswith(b"_xid"):
            raise DisplayError(
                f"no Cedrus box answers on {port.port} at {port.baudrate} baud; check the port, "
                "and set `baud` to the box's speed"
            )
        if mode != b"_xid0":
            self._send_slowly(b"c10")
            if self._ask(b"_c1", 5) != b"_xid0":
                raise DisplayError(
                    f"the box on {port.port} would not switch to XID mode; set that mode by hand"
                )
        product = self._ask(b"_d2", 1)
        self._is_xid_2 = self._ask(b"_d4", 1) == b"2"
        self.name = f"Cedrus {_PRODUCTS.get(product, 'box')}"
        self.has_buttons = product in _WITH_BUTTONS
        self.has_lines = self._is_xid_2 or product == b"S"

    def hold_lines(self) -> None:
        """Have the output lines stay as they are set, in place of the box's own pulses."""
        self._send_slowly(b"mp" + struct.pack("<I", 0))

    def set_lines(self, code: int) -> None:
        """Put a number on the output lines."""
        command = b"mh" + struct.pack("<H", code)
        if self._is_xid_2:
            self._port.write(command)
        else:
            self._send_slowly(command)

    def _ask(self, command: bytes, length: int) -> bytes:
        self._send_slowly(command)
        return bytes(self._port.read(length))

    def _send_slowly(self, command: bytes) -> None:
        for index, byte in enumerate(command):
            if index:
                time.sleep(_BYTE_GAP_S)
            self._port.write(bytes([byte]))
