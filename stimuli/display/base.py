"""The interface of a display, what it reports, and a virtual display that has only a clock."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stimuli.display.scene import Item, Scene
from stimuli.geometry import Array, Screen
from stimuli.luminance import LuminanceCurve, by_gun


@dataclass(frozen=True)
class Press:
    """A key, a box's button or the left mouse button going down. Holding it makes no more presses.

    Attributes:
        time: When it went down, in s on the display's clock.
        key: The key's name as a config spells it, such as "left" or "f", or "mouse" for a click.
            It names the key's place on the keyboard, whatever the layout.
        degrees: The x and y of a click, from the screen's centre. None for a key.
        text: What the key typed under the keyboard's layout, if anything.
    """

    time: float
    key: str
    degrees: tuple[float, float] | None = None
    text: str = ""


@dataclass(frozen=True)
class Release(Press):
    """The left mouse button going up. It comes among the presses, with an empty key."""


@dataclass(frozen=True)
class Fault(Press):
    """Something that spoils the trial under way. It comes among the presses, with an empty key.

    Attributes:
        reason: The trial's `invalid_reason` in the table: "focus", "fixation" or "device".
    """

    reason: str = ""


@dataclass(frozen=True)
class Desktop:
    """What lies between psilab's pixels and the monitor.

    Attributes:
        renderer: The graphics card, as OpenGL names it.
        colour_state: A digest of the gamma ramp and colour profile; None if they cannot be read.
        wayland: Whether the desktop is Wayland, which may scale or tint frames unseen.
        compositor: The name of what may pace flips and hold frames back unseen; empty if none.
    """

    renderer: str = ""
    colour_state: str | None = None
    wayland: bool = False
    compositor: str = ""


@dataclass(frozen=True)
class CardErrors:
    """How far the graphics card's drawing of the test card differs from NumPy's.

    Attributes:
        slight: The share of pixels that are off by any level, in any gun.
        gross: The share that are off by more than two.
    """

    slight: float = 0.0
    gross: float = 0.0

    @property
    def passed(self) -> bool:
        """Whether the errors are few enough to be from rounding."""
        return self.slight < 0.01 and self.gross < 1e-4


class Display(ABC):
    """A screen with its keyboard and mouse. Flips and presses are timed on one clock, in s.

    Attributes:
        size_px: The framebuffer's width and height.
        window: PsychoPy's window, if there is one.
        card: The result of the test card, once the display is prepared.
    """

    size_px: tuple[int, int]
    window: Any = None
    card = CardErrors()

    @abstractmethod
    def prepare(self, screen: Screen, curve: LuminanceCurve) -> list[str]:
        """Make the display ready to draw. Call this before the first flip.

        Args:
            screen: The screen's geometry.
            curve: The luminance curve to correct for.

        Returns:
            A message for each problem that was found with drawing or input.
        """

    @abstractmethod
    def now(self) -> float:
        """Read the display's clock, in s."""

    @abstractmethod
    def sleep(self, until: float) -> None:
        """Wait for the clock to reach a time."""

    @abstractmethod
    def flip(self, scene: Scene) -> float:
        """Show a scene until the next flip, and return the time at which the flip ended."""

    @abstractmethod
    def presses(self, until: float) -> list[Press]:
        """Wait for a press of a key or the mouse.

        Args:
            until: The time at which to give up. With -inf there is no wait.

        Returns:
            The presses not yet reported, oldest first. There are none if the time ran out.
        """

    @property
    def focused(self) -> bool:
        """Whether keys go to this window."""
        return True

    def desktop(self) -> Desktop:
        """Read the desktop's present state."""
        return Desktop()

    def notes(self) -> list[str]:
        """Return any notes for the record, on the keyboard or the clock, since the last call."""
        return []

    def load(self, items: Iterable[Item]) -> None:  # noqa: B027
        """Do now whatever would slow the first frame that shows these items."""

    def lights(self, scene: Scene) -> Array:
        """Measure what a scene asks of each gun, of shape (..., 3), without showing it."""
        return np.array([by_gun(scene.background)])

    def pointer(self, visible: bool) -> None:  # noqa: B027
        """Put the pointer at the centre, and show or hide it."""

    def show_pointer(self) -> None:  # noqa: B027
        """Show the pointer where it is."""

    def move_pointer(self, degrees: tuple[float, float]) -> None:  # noqa: B027
        """Put the pointer at an x and y from the screen's centre."""

    def pointer_place(self) -> tuple[float, float] | None:
        """Give the pointer's x and y in degrees at the last look for presses, if it is known."""
        return None

    def held_keys(self) -> Collection[str]:
        """Name the keys that were down at the last look for presses."""
        return ()

    def close(self) -> None:  # noqa: B027
        """Close the window, if there is one."""
