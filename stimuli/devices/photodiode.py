"""A patch for a photodiode, and the box that reports its light."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from pydantic import Field
from typing_extensions import override

from stimuli.devices.device import Bench, Event, Outcome
from stimuli.devices.ports import Listener, SerialDevice
from stimuli.display.scene import Bitmap, Item
from stimuli.geometry import Box, Screen


class Photodiode(SerialDevice):
    """A black patch in a corner turned white as each marked phase began, for a photodiode.

    With a `port`, each byte from there is recorded as the light's arrival.
    """

    corner: Literal["top-left", "top-right", "bottom-left", "bottom-right"] = "top-left"
    """The corner in which the patch is drawn. A screen refreshes from the top, so a patch at the
    bottom lights up later."""
    size_px: int = Field(default=60, ge=4, le=500)
    """The width and height of the patch, in pixels."""
    frames: int = Field(default=2, ge=1, le=10)
    """The number of refreshes for which the patch stays white."""

    def spacing_problem(self, refreshes: float) -> str | None:
        """Return a message if markers this many refreshes apart would not each get a flash."""
        if refreshes > self.frames:
            return None
        remedy = "mark fewer phases"
        if refreshes > 1:
            remedy = f"set its frames to {refreshes - 1:g}, or {remedy}"
        apart = "on successive frames" if refreshes == 1 else f"{refreshes:g} frames apart"
        return (
            f"two markers come {apart}, too soon for the photodiode's patch to turn black between "
            f"its flashes; {remedy}"
        )

    def cover_problem(self, boxes: Iterable[Box], screen: Screen) -> str | None:
        """Return a message if the patch reaches into a box that a stimulus or button takes up."""
        patch = np.array(self._corner_px(screen))
        for box in boxes:
            low, high = screen.pixel_box(box)
            if (low < patch + self.size_px).all() and (high > patch).all():
                return (
                    f"the photodiode's patch, at the {self.corner}, reaches into the rectangle "
                    "around a stimulus or button, and may hide part of it; give the patch another "
                    "corner or a smaller size_px"
                )
        return None

    @override
    def open(self, bench: Bench) -> None:
        corner = self._corner_px(bench.screen)
        square = np.ones((self.size_px, self.size_px), np.float32)
        self._black = Bitmap(square, corner, bench.curve.black, opaque=True)
        self._white = Bitmap(square, corner, bench.curve.white, opaque=True)
        self._white_frames_left = 0
        self._listener = Listener(self.connect(), bench.now) if self.port else None

    @override
    def items(self, marker: int) -> Sequence[Item]:
        self._white_frames_left = self.frames if marker else max(self._white_frames_left - 1, 0)
        return (self._white if self._white_frames_left else self._black,)

    @override
    def poll(self) -> Iterable[Event]:
        heard = self._listener.heard() if self._listener else ()
        return (Event(time, "light", byte) for time, byte in heard)

    @override
    def outcome(self, events: Sequence[Event]) -> Outcome:
        if not self.port:
            return Outcome(False, "the patch was drawn; only the recorder can show its light")
        lights = sum(event.name == "light" for event in events)
        return Outcome(False, f"its box reported light {lights} times")  # only their times can tell

    @override
    def close(self) -> None:
        if self._listener:
            self._listener.close()

    def _corner_px(self, screen: Screen) -> tuple[int, int]:
        """Return the patch's lower left corner, counted from the screen's."""
        width, height = screen.size_px
        left = width - self.size_px if "right" in self.corner else 0
        bottom = height - self.size_px if "top" in self.corner else 0
        return left, bottom
