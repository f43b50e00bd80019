"""A scale while the subject works it: what keys and the pointer do to it, and what it draws."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import override

from experiments.trials.scales import Adjustment, Dial, Scale, Slider
from stimuli.display.base import Display, Press
from stimuli.display.scene import Dots, Item
from stimuli.geometry import Array, Screen
from stimuli.luminance import Light

Point = tuple[float, float]  # in degrees from the screen's centre

HANDLE_DEG = 0.6  # the width of a slider's handle, and of the knob on a dial's needle
_TREMOR_DEG = 0.1  # a resting hand moves the pointer by less
_JOLT_DEG = 0.3  # so does a click, while a drag moves it by more
_HUB = 0.15  # of a dial's radius; so near the centre, the pointer gives no clear angle
_LEASH_DEG = 3.0  # a hidden pointer is brought back from further than this
_REPEAT_AFTER_S = 0.35  # a key that is held for so long begins to repeat
_FINE_REPEAT_HZ = 25
_COARSE_REPEAT_HZ = 6


def stroke_deg(screen: Screen) -> float:
    """Give the width of a scale's lines, which is never under two pixels."""
    return max(0.08, 2 / float(screen.pixels_per_degree().min()))


def level_with(point: Point, x_deg: ArrayLike) -> Array:
    """Give the y in degrees, at each x, of the row of pixels that runs through a point.

    On a flat screen, a line that keeps one y in degrees would be bowed.
    """
    x, y = np.radians(point)
    sines = np.sin(y) * np.cos(np.radians(x_deg)) / np.cos(x)
    return np.asarray(np.degrees(np.arcsin(np.clip(sines, -1, 1))))


class Control(ABC):
    """One scale's setting, through one trial.

    Args:
        scale: It has a start.
        screen: The screen's geometry.
        ink: The light of what it draws.

    Attributes:
        shows_pointer: Whether the subject sees the pointer.
        touched: Whether the subject has moved the setting.
        value: The setting.
    """

    shows_pointer = True

    def __init__(self, scale: Scale, screen: Screen, ink: Light) -> None:
        assert scale.start is not None
        self._scale = scale
        self._screen = screen
        self._ink = ink
        self.touched = False
        self.value = scale.start
        self._start = self._place = scale.place_of(scale.start)
        self._pointer: Point = (0.0, 0.0)  # where it was last seen
        self._has_had_pointer = False
        self._slack_deg = _TREMOR_DEG  # how far it can move from there and change nothing
        self._held_key = ""
        self._repeats_at = math.inf
        fine, coarse = scale.key_steps
        keys = scale.keys
        self._steps = {
            keys.less: (-fine, _FINE_REPEAT_HZ),
            keys.more: (fine, _FINE_REPEAT_HZ),
            keys.much_less: (-coarse, _COARSE_REPEAT_HZ),
            keys.much_more: (coarse, _COARSE_REPEAT_HZ),
        }

    @abstractmethod
    def items(self) -> tuple[Item, ...]:
        """Draw the part that moves."""

    def take_pointer(self, display: Display) -> None:
        """Put the pointer where it suggests no answer, or after a pause, back where it was."""
        if not self._has_had_pointer:
            self._pointer = self._home()
        self._has_had_pointer = True
        self._slack_deg = _TREMOR_DEG
        display.move_pointer(self._pointer)

    def follow(self, display: Display) -> None:
        """Follow the pointer and any key that is held. Call this once for each refresh."""
        if (place := display.pointer_place()) is not None:
            self._point(place)
        if display.now() >= self._repeats_at:
            self._repeat(display.held_keys(), display.now())

    def grip(self, pointer: Point) -> None:
        """Act on the mouse button going down, which may begin a click or a drag."""
        self._point(pointer)
        self._slack_deg = _JOLT_DEG

    def let_go(self, pointer: Point) -> bool:
        """Act on the mouse button going up, and say whether it gives the setting as the answer."""
        self._point(pointer)
        self._slack_deg = _TREMOR_DEG
        return self._place_at(self._pointer) is not None

    def hear(self, press: Press) -> bool:
        """Act on a key, and say whether it gives the setting as the answer."""
        if press.key in self._steps:
            self._step(press.key)
            self._held_key = press.key
            self._repeats_at = press.time + _REPEAT_AFTER_S
        return press.key in self._scale.keys.confirm

    def glide(self, answer: float, share: float) -> None:
        """Move a share of the way from the start to a simulated observer's answer."""
        way = self._scale.place_of(self._scale.nearest(answer)) - self._start
        if self._scale.circular:
            way -= round(way)
        self._move_to(self._start + way * min(max(share, 0), 1))

    @abstractmethod
    def _home(self) -> Point: ...

    @abstractmethod
    def _place_at(self, pointer: Point) -> float | None:
        """The place along the scale that the pointer asks for, if any."""

    def _move_to(self, place: float) -> None:
        self._place = self._scale.bounded(place)
        self.value = self._scale.value_at(place)
        self.touched = True

    def _point(self, pointer: Point) -> None:
        if math.dist(pointer, self._pointer) <= self._slack_deg:
            return
        place = self._place_at(pointer)
        self._pointer = pointer
        self._slack_deg = 0.0
        if place is not None:
            self._move_to(place)

    def _step(self, key: str) -> None:
        self._move_to(self._scale.place_of(self.value) + self._steps[key][0])
        self._slack_deg = _TREMOR_DEG

    def _repeat(self, held: Collection[str], now: float) -> None:
        if self._held_key in held:
            self._step(self._held_key)
            # On a scale of a few steps, a fine step is as large as a coarse one.
            size, rate_hz = self._steps[self._held_key]
            self._repeats_at = now + max(1 / rate_hz, abs(size))

    def _dots(self, degrees: object, diameter_deg: float) -> Dots:
        return Dots.at(self._screen, np.asarray(degrees), diameter_deg, self._ink, opaque=True)


class _DialControl(Control):
    """The needle points at the pointer, which starts at the centre and so favours no angle."""

    def __init__(self, dial: Dial, screen: Screen, ink: Light) -> None:
        super().__init__(dial, screen, ink)
        self._dial = dial
        self._stroke_deg = stroke_deg(screen)
        self._ends = np.array([1.0] if dial.high == 360 else [1.0, -1.0])
        # The needle is a row of dots that overlap, since a turned bitmap is too slow to make.
        count = math.ceil(4 * len(self._ends) * dial.radius_deg / self._stroke_deg)
        self._along = np.linspace(min(0, self._ends[-1]), 1, count)

    @override
    def items(self) -> tuple[Item, ...]:
        angle = math.radians(self.value)
        tip = self._dial.radius_deg * np.array([math.cos(angle), math.sin(angle)])
        centre = self._home()
        needle = self._dots(np.outer(self._along, tip) + centre, self._stroke_deg)
        return needle, self._dots(np.outer(self._ends, tip) + centre, HANDLE_DEG)

    @override
    def _home(self) -> Point:
        return self._dial.x_deg, self._dial.y_deg

    @override
    def _place_at(self, pointer: Point) -> float | None:
        x = pointer[0] - self._dial.x_deg
        y = pointer[1] - self._dial.y_deg
        if math.hypot(x, y) < _HUB * self._dial.radius_deg:
            return None
        return math.degrees(math.atan2(y, x)) / self._dial.width


class _SliderControl(Control):
    """The handle keeps level with the pointer, which starts on it."""

    def __init__(self, slider: Slider, screen: Screen, ink: Light) -> None:
        super().__init__(slider, screen, ink)
        self._slider = slider

    @override
    def items(self) -> tuple[Item, ...]:
        return (self._dots(self._home(), HANDLE_DEG),)

    @override
    def _home(self) -> Point:
        slider = self._slider
        x = slider.x_deg + slider.length_deg * (slider.place_of(self.value) - 0.5)
        return x, float(level_with((slider.x_deg, slider.y_deg), x))

    @override
    def _place_at(self, pointer: Point) -> float | None:
        return (pointer[0] - self._slider.x_deg) / self._slider.length_deg + 0.5


class _AdjustmentControl(Control):
    """Only the hidden pointer's movements count, so that its place tells nothing of the setting."""

    shows_pointer = False

    def __init__(self, adjustment: Adjustment, screen: Screen, ink: Light) -> None:
        super().__init__(adjustment, screen, ink)
        self._travel_deg = adjustment.travel_deg

    @override
    def items(self) -> tuple[Item, ...]:
        return ()

    @override
    def follow(self, display: Display) -> None:
        super().follow(display)
        # Or it would stop at the screen's edge, or click on another screen.
        if math.hypot(*self._pointer) > _LEASH_DEG:
            self._pointer = self._home()
            display.move_pointer(self._pointer)

    @override
    def _home(self) -> Point:
        return 0.0, 0.0

    @override
    def _place_at(self, pointer: Point) -> float | None:
        return self._place + (pointer[0] - self._pointer[0]) / self._travel_deg

    @override
    def grip(self, pointer: Point) -> None:
        self._slack_deg = _JOLT_DEG  # its place may be from before the pointer was brought back

    @override
    def let_go(self, pointer: Point) -> bool:
        self._slack_deg = _TREMOR_DEG
        return True  # the answer is the setting that was seen


def control_for(scale: Scale, screen: Screen, ink: Light) -> Control:
    """Make the control of a scale that has a start, to be drawn in a given light."""
    if isinstance(scale, Dial):
        return _DialControl(scale, screen, ink)
    if isinstance(scale, Slider):
        return _SliderControl(scale, screen, ink)
    assert isinstance(scale, Adjustment)  # the checks refuse any other
    return _AdjustmentControl(scale, screen, ink)
