"""A button box on a serial port."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import Field
from typing_extensions import override

from stimuli.devices.device import Bench, Event, Outcome
from stimuli.devices.keys import KEY_NAMES
from stimuli.devices.ports import SerialDevice, read_bytes
from stimuli.devices.reader import Reader
from stimuli.devices.xid import PACKET_BYTES, XidBox, read_packet
from stimuli.display.base import Press
from stimuli.errors import DisplayError


class ButtonBox(SerialDevice):
    """Answers could be given on a button box."""

    protocol: Literal["bytes", "xid"] = "bytes"
    """Use `bytes` for a box that sends one byte for each press, and `xid` for a Cedrus response
    pad."""
    keys: dict[str, str] = Field(default_factory=dict)
    """The keyboard key that each button stands for. Name a button by the character that it sends,
    by its byte (such as `"0x01"`), or by its XID number."""

    @override
    def problems(self) -> list[str]:
        problems = []
        if not (self.port and self.keys):
            problems.append("give its port and its keys")
        for button, key in self.keys.items():
            if self._code(button) is None:
                if self.protocol == "xid":
                    problems.append(f"{button} is not an XID button; they are numbered 1 to 8")
                else:
                    problems.append(f"{button} is neither one character nor a byte such as 0x01")
            if key not in KEY_NAMES:
                problems.append(f"there is no key {key}")
        return problems

    @override
    def open(self, bench: Bench) -> None:
        self._key_by_code = {self._code(button): key for button, key in self.keys.items()}
        self._reader: Reader[int] | None = None
        self._serial = self.connect()
        read = self._read_byte
        if self.protocol == "xid":
            box = XidBox(self._serial)
            if not box.has_buttons:
                raise DisplayError(f"the box on {self.port} is a {box.name}, with no buttons")
            read = self._read_xid
        self._reader = Reader(read, bench.now)

    @override
    def poll(self) -> Iterable[Event | Press]:
        if not self._reader:
            return
        for time, code in self._reader.heard():
            name = str(code) if self.protocol == "xid" else f"0x{code:02x}"
            yield Event(time, "button", self._key_by_code.get(code, name))
            if code in self._key_by_code:
                yield Press(time, self._key_by_code[code])

    @override
    def outcome(self, events: Sequence[Event]) -> Outcome:
        presses = Counter(event.value for event in events if event.name == "button")
        words = [f"{count} × button {name}" for name, count in presses.items()]
        unheard = [key for key in dict.fromkeys(self.keys.values()) if key not in presses]
        if unheard:
            words.append(f"no press came for {', '.join(unheard)}")
        return Outcome(not unheard, "; ".join(words))

    @override
    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._serial.close()

    def _code(self, button: str) -> int | None:
        """Convert a button's name in `keys` to the number that the box sends; None if invalid."""
        if self.protocol == "xid":
            return int(button) if re.fullmatch("[1-8]", button) else None
        if re.fullmatch(r"0x[0-9a-fA-F]{1,2}", button):
            return int(button, 16)
        return ord(button) if len(button) == 1 and button.isascii() else None

    def _read_byte(self) -> Iterable[int]:
        sent = read_bytes(self._serial, 1)
        if sent == b"k" and ord(sent) not in self._key_by_code:
            sent += read_bytes(self._serial, PACKET_BYTES - 1)
            if read_packet(sent):  # its clock's bytes would be taken for presses
                raise DisplayError(f"{self.port} is a Cedrus box; give it `protocol: xid`")
        return sent

    def _read_xid(self) -> Iterable[int]:
        sent = read_bytes(self._serial, 1)
        if not sent:
            return ()
        sent += read_bytes(self._serial, PACKET_BYTES - 1)
        packet = read_packet(sent)
        if packet is None:
            raise DisplayError(f"{self.port} sent {sent.hex(' ')}, which is not an XID packet")
        return [packet.button] if packet.port == 0 and packet.pressed else ()
