"""A patch for a photodiode, and the box that reports its light."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from pydantic import Field
from typing_extensions import override

from stimuli.devices.device import Bench, Event, Outcome
from stimuli.devices.ports import Listener, SerialDevice
from stimuli.display.scene import Bitmap, Item


class Photodiode(SerialDevice):
    """A black patch in a corner turned white as each marked phase began, for a photodiode.

    With a `port`, each byte from there is recorded as the light's arrival.
    """

    corner: Literal["top-left", "top-right", "bottom-left", "bottom-right"] = "top-left"
    """A screen is drawn from the top, so light comes later lower down."""
    size_px: int = Field(default=60, ge=4, le=500)
    """The patch's side."""
    frames: int = Field(default=2, ge=1, le=10)
    """For how many refreshes it is white."""

    @override
    def open(self, bench: Bench) -> None:
        (width, height), side = bench.screen.size_px, self.size_px
        corner = ("right" in self.corner) * (width - side), ("top" in self.corner) * (height - side)
        square = np.ones((side, side), np.float32)
        luminances = (bench.curve.black, bench.curve.white)
        self._patches = [(Bitmap(square, corner, luminance, True),) for luminance in luminances]
        self._white_left = 0
        self._listener = Listener(self.connect(), bench.now) if self.port else None

    @override
    def items(self, marker: int) -> Sequence[Item]:
        self._white_left = self.frames if marker else max(self._white_left - 1, 0)
        return self._patches[self._white_left > 0]

    @override
    def poll(self) -> Iterable[Event]:
        heard = self._listener.heard() if self._listener else ()
        return (Event(time, "light", byte) for time, byte in heard)

    @override
    def outcome(self, events: Sequence[Event]) -> Outcome:
        if not self.port:
            return Outcome(False, "the patch was drawn; only the recorder can show its light")
        lights = sum(event.name == "light" for event in events)
        return Outcome(lights > 0, f"its box reported light {lights} times")

    @override
    def close(self) -> None:
        if self._listener:
            self._listener.close()
