"""What a session needs of a display, and one that has only a clock."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from stimuli.geometry import Screen
from stimuli.luminance import LuminanceCurve
from stimuli.scene import Scene


@dataclass(frozen=True)
class Press:
    """A key or the left mouse button going down. Holding it makes no further press."""

    time: float
    key: str  # "mouse" for a click
    degrees: tuple[float, float] | None = None


class Display(ABC):
    """Flips and presses are timed on one clock, in seconds."""

    size_px: tuple[int, int]

    @abstractmethod
    def prepare(self, screen: Screen, curve: LuminanceCurve) -> list[str]:
        """Makes ready to draw, and returns the problems found with drawing and input."""

    @abstractmethod
    def now(self) -> float: ...

    @abstractmethod
    def sleep(self, until: float) -> None: ...

    @abstractmethod
    def flip(self, scene: Scene) -> float:
        """Shows the scene until the next flip, and returns when it appeared."""

    @abstractmethod
    def presses(self, until: float) -> list[Press]:
        """Those not yet reported, oldest first. Waits for one, but not past `until`."""

    @abstractmethod
    def pointer(self, visible: bool) -> None:
        """Puts the pointer at the centre, and shows or hides it."""

    @abstractmethod
    def close(self) -> None: ...


class VirtualDisplay(Display):
    """Draws nothing and never waits: time jumps to the next refresh or deadline."""

    def __init__(self, size_px: tuple[int, int], refresh_hz: float) -> None:
        self.size_px, self.refresh_hz, self.time = size_px, refresh_hz, 0.0

    def prepare(self, screen: Screen, curve: LuminanceCurve) -> list[str]:
        return []

    def now(self) -> float:
        return self.time

    def sleep(self, until: float) -> None:
        self.time = max(self.time, until)

    def flip(self, scene: Scene) -> float:
        self.time = (math.floor(self.time * self.refresh_hz + 1e-6) + 1) / self.refresh_hz
        return self.time

    def presses(self, until: float) -> list[Press]:
        self.sleep(until)
        return []

    def pointer(self, visible: bool) -> None:
        pass

    def close(self) -> None:
        pass
