"""What a session needs of a display, and one that has only a clock."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from typing_extensions import override

from stimuli.display.scene import Item, Scene
from stimuli.geometry import Screen
from stimuli.luminance import LuminanceCurve


@dataclass(frozen=True)
class Press:
    """A key or the left mouse button going down. Holding it makes no further press."""

    time: float
    key: str  # "mouse" for a click
    degrees: tuple[float, float] | None = None
    text: str = ""  # what it typed under the keyboard's layout, where `key` is its place


@dataclass(frozen=True)
class Fault(Press):
    """Comes among the presses, with no key, when something spoils a trial that is under way."""

    reason: str = ""  # one of the table's invalid_reason


@dataclass(frozen=True)
class Desktop:
    """What lies between psilab's pixels and the monitor.

    Attributes:
        renderer: The graphics card, as OpenGL names it.
        colour_state: A digest of the gamma ramp and colour profile; None if they cannot be read.
        wayland: Whether a Wayland compositor does, which may scale or tint frames unseen.
        compositor: What may pace flips and hold frames back unseen; empty if nothing does.
    """

    renderer: str = ""
    colour_state: str | None = None
    wayland: bool = False
    compositor: str = ""


@dataclass(frozen=True)
class CardErrors:
    """The shares of a test card's pixels that are off by any grey level, and by more than two."""

    slight: float = 0.0
    gross: float = 0.0

    @property
    def passed(self) -> bool:
        """Whether rounding explains them."""
        return self.slight < 0.01 and self.gross < 1e-4


class Display(ABC):
    """A screen with its keyboard and mouse. Flips and presses are timed on one clock, in s."""

    size_px: tuple[int, int]
    window: Any = None  # PsychoPy's, if there is one
    card = CardErrors()  # known once it is prepared

    @abstractmethod
    def prepare(self, screen: Screen, curve: LuminanceCurve) -> list[str]:
        """Make ready to draw, and list the problems found with drawing and input."""

    @abstractmethod
    def now(self) -> float:
        """Read the clock."""

    @abstractmethod
    def sleep(self, until: float) -> None:
        """Wait for the clock to reach a time."""

    @abstractmethod
    def flip(self, scene: Scene) -> float:
        """Show the scene until the next flip, and give the time at which it appeared."""

    @abstractmethod
    def presses(self, until: float) -> list[Press]:
        """Give those not yet reported, oldest first. Wait for one, but not past `until`."""

    @property
    def focused(self) -> bool:
        """Whether keys go to this window."""
        return True

    def desktop(self) -> Desktop:
        """Read it as it is now."""
        return Desktop()

    def notes(self) -> list[str]:
        """Give, once, what has happened to the keyboard or the clock that a record should keep."""
        return []

    def load(self, items: Iterable[Item]) -> None:  # noqa: B027
        """Do now whatever would slow the first frame that shows these items."""

    def luminance_range(self, scene: Scene) -> tuple[float, float]:
        """Measure the least and greatest cd/m² that a scene asks for, without showing it."""
        return scene.background, scene.background

    def pointer(self, visible: bool) -> None:  # noqa: B027
        """Put the pointer at the centre, and show or hide it."""

    def close(self) -> None:  # noqa: B027
        """Give the screen back."""


class VirtualDisplay(Display):
    """Draws nothing and never waits: time jumps to the next refresh or deadline."""

    def __init__(self, size_px: tuple[int, int], refresh_hz: float) -> None:
        self.size_px, self.refresh_hz, self.time = size_px, refresh_hz, 0.0

    @override
    def prepare(self, screen: Screen, curve: LuminanceCurve) -> list[str]:
        return []

    @override
    def now(self) -> float:
        return self.time

    @override
    def sleep(self, until: float) -> None:
        self.time = max(self.time, until)

    @override
    def flip(self, scene: Scene) -> float:
        self.time = (math.floor(self.time * self.refresh_hz + 1e-6) + 1) / self.refresh_hz
        return self.time

    @override
    def presses(self, until: float) -> list[Press]:
        self.sleep(until)
        return []
