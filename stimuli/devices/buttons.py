"""A button box that sends a byte for each press."""

import re
from collections.abc import Iterable

from pydantic import Field
from typing_extensions import override

from stimuli.devices.device import Bench, Event
from stimuli.devices.keys import KEY_NAMES
from stimuli.devices.ports import Listener, SerialDevice
from stimuli.display.base import Press


class Buttons(SerialDevice):
    """Answers could be given on a button box."""

    keys: dict[str, str] = Field(default_factory=dict)
    """The key that each button stands for, by its character or its byte, as in 0x01."""

    @override
    def problems(self) -> list[str]:
        found = ["give its port and its keys"] * (not (self.port and self.keys))
        found += [
            f"{sent} is neither one character nor a byte such as 0x01"
            for sent in self.keys
            if _byte(sent) is None
        ]
        return found + [
            f"there is no key {key}" for key in self.keys.values() if key not in KEY_NAMES
        ]

    @override
    def open(self, bench: Bench) -> None:
        self._keys = {_byte(sent): key for sent, key in self.keys.items()}
        self._listener = Listener(self.connect(), bench.now)

    @override
    def poll(self) -> Iterable[Event | Press]:
        for time, byte in self._listener.heard():
            yield Event(time, "button", self._keys.get(byte, f"0x{byte:02x}"))
            if byte in self._keys:
                yield Press(time, self._keys[byte])

    @override
    def close(self) -> None:
        self._listener.close()


def _byte(sent: str) -> int | None:
    if re.fullmatch(r"0x[0-9a-fA-F]{1,2}", sent):
        return int(sent, 16)
    return ord(sent) if len(sent) == 1 and sent.isascii() else None
