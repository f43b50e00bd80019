"""Continuous answers: a dial, a slider, and the method of adjustment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from engine import DesignError

_FINE_STEPS = 100  # of the keys, across a scale's range
_COARSE_STEPS = 10
_DIGITS = 5  # of a setting, counted from the first of the range, which is finer than any pixel
_STEP_DIGITS = 11  # likewise, so that three steps of 0.1 make 0.3


@dataclass(frozen=True)
class ScaleKeys:
    """The keys that move a scale's setting, and those that give it as the answer.

    Attributes:
        less: Lowers the setting by a fine step.
        more: Raises it by a fine step.
        much_less: Lowers it by a coarse step.
        much_more: Raises it by a coarse step.
        confirm: Any of these gives the setting as the answer.
    """

    less: str = "left"
    more: str = "right"
    much_less: str = "down"
    much_more: str = "up"
    confirm: Sequence[str] = ("space", "return")

    def __post_init__(self) -> None:
        keys = [self.confirm] if isinstance(self.confirm, str) else self.confirm
        object.__setattr__(self, "confirm", tuple(keys))  # so that a scale can be hashed

    @property
    def every(self) -> list[str]:
        """All the keys."""
        return [self.less, self.more, self.much_less, self.much_more, *self.confirm]


@dataclass(frozen=True, kw_only=True)
class Scale:
    """A range of numbers, of which the subject sets one. Use `Dial`, `Slider` or `Adjustment`.

    A *place* along a scale runs from 0 at `low` to 1 at `high`.

    Attributes:
        low: The least value.
        high: The greatest value.
        circular: Whether the ends meet, as for an angle. `high` is then recorded as `low`.
        log: Whether equal movements change the value by equal ratios.
        step: If given, every setting is `low` plus a whole number of these.
        start: The setting when the question opens. By default, psilab draws it for each trial from
            the trial's seed, evenly along the scale. It is recorded in the column `NAME_start`.
        keys: The keys that work the scale.

    Raises:
        DesignError: If these do not agree.
    """

    low: float
    high: float
    circular: bool = False
    log: bool = False
    step: float | None = None
    start: float | None = None
    keys: ScaleKeys = field(default_factory=ScaleKeys)

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise DesignError("a scale must run from a lower number to a higher one")
        if self.log and (self.low <= 0 or self.circular or self.step):
            raise DesignError(
                "a log scale must start above 0, and have no step and not be circular"
            )
        if self.step is not None:
            steps = self.width / self.step if self.step > 0 else 0
            if round(steps) < 1 + self.circular or not math.isclose(steps, round(steps)):
                raise DesignError(
                    f"steps of {self.step:g} do not lead from {self.low:g} to {self.high:g}; "
                    "use a step that divides the range"
                )
        if self.start is not None and not self.low <= self.start <= self.high:
            raise DesignError(
                f"a scale from {self.low:g} to {self.high:g} cannot start at {self.start:g}"
            )
        if len(set(self.keys.every)) < len(self.keys.every):
            raise DesignError(
                "one key is assigned to two actions on this scale; give each action its own key"
            )

    @property
    def width(self) -> float:
        """The distance from `low` to `high`, which is the period of a circular scale."""
        return self.high - self.low

    @property
    def key_steps(self) -> tuple[float, float]:
        """How far a fine key and a coarse key move the place. Each is at least one `step`."""
        fine, coarse = self._usual_key_steps()
        if not self.step:
            return fine, coarse
        one = self.step / self.width
        return one, one * max(1, round(coarse / one))

    def value_at(self, place: float) -> float:
        """Give the setting at a place. Past an end, it goes round or stays at that end."""
        place = self.bounded(place)
        if self.log:
            value = float(f"{self.low * (self.high / self.low) ** place:.{_DIGITS + 2}g}")
        else:
            digits = _DIGITS
            if self.step:
                steps = round(self.width / self.step)
                place = round(place * steps) / steps
                digits = _STEP_DIGITS
            digits -= math.floor(math.log10(self.width))
            value = round(self.low + place * self.width, digits)
        if self.circular and value >= self.high:
            value = self.low
        return float(min(max(value, self.low), self.high)) + 0.0  # which is never −0

    def place_of(self, value: float) -> float:
        """Give the place of a value, which is outside 0 to 1 if the value is past an end."""
        if self.log:
            return math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        return (value - self.low) / self.width

    def bounded(self, place: float) -> float:
        """Bring a place onto the scale, by going round or by stopping at an end."""
        return float(place % 1 if self.circular else min(max(place, 0), 1))

    def nearest(self, value: float) -> float:
        """Give the setting that is nearest to any number."""
        return self.value_at(self.place_of(value))

    def spread(self, count: int) -> list[float]:
        """Give up to `count` different settings, evenly along the scale and with its ends."""
        places = np.linspace(0, 1, count, endpoint=not self.circular)
        return list(dict.fromkeys(map(self.value_at, places.tolist())))

    def draw(self, rng: np.random.Generator) -> float:
        """Draw a setting evenly along the scale. With a `step`, each step is equally likely."""
        if not self.step:
            return self.value_at(rng.random())
        steps = round(self.width / self.step)
        return self.value_at(int(rng.integers(steps + (not self.circular))) / steps)

    def _usual_key_steps(self) -> tuple[float, float]:
        return 1 / _FINE_STEPS, 1 / _COARSE_STEPS


@dataclass(frozen=True, kw_only=True)
class Dial(Scale):
    """A ring with a needle. The answer is an angle in degrees, anticlockwise from rightward.

    Attributes:
        radius_deg: The ring's radius.
        high: 360 for a direction. With 180 the answer is an orientation, and the needle runs right
            across the ring.
        x_deg: How far its centre is to the right of the screen's.
        y_deg: How far its centre is above the screen's.
        keys: By default, the left arrow turns the needle anticlockwise.
    """

    radius_deg: float
    x_deg: float = 0.0
    y_deg: float = 0.0
    low: float = 0.0
    high: float = 360.0
    circular: bool = True
    keys: ScaleKeys = field(default_factory=lambda: ScaleKeys(less="right", more="left"))

    def __post_init__(self) -> None:
        if self.low != 0 or self.high not in (180, 360) or not self.circular:
            raise DesignError("a dial goes round from 0 to 360, or to 180 for an orientation")
        if not self.radius_deg > 0:
            raise DesignError("a dial's radius_deg must be above 0")
        super().__post_init__()

    def _usual_key_steps(self) -> tuple[float, float]:
        return 1 / self.width, 10 / self.width  # 1° and 10°


@dataclass(frozen=True, kw_only=True)
class Slider(Scale):
    """A horizontal line with a handle. `low` is at its left end.

    Attributes:
        labels: Texts under the line, evenly spaced from end to end. Give none, or two or more. By
            default they are the values of its ends.
        length_deg: The line's length.
        x_deg: How far its middle is to the right of the screen's centre.
        y_deg: How far it is above the screen's centre.
    """

    labels: Sequence[str] | None = None
    length_deg: float = 14.0
    x_deg: float = 0.0
    y_deg: float = 0.0

    def __post_init__(self) -> None:
        if self.circular or not self.length_deg > 0:
            raise DesignError("a slider needs two ends, and a length_deg above 0")
        if self.labels is not None and len(self.labels) == 1:
            raise DesignError('give a label for each end of the slider; write "" for a blank one')
        if self.labels is not None:
            object.__setattr__(self, "labels", tuple(self.labels))  # so that it can be hashed
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class Adjustment(Scale):
    """The method of adjustment. Only the stimuli show the setting: see `Adjusted`.

    Attributes:
        travel_deg: How far the hidden pointer must move sideways to cover the whole range.
    """

    travel_deg: float = 20.0

    def __post_init__(self) -> None:
        if not self.travel_deg > 0:
            raise DesignError("an adjustment's travel_deg must be above 0")
        super().__post_init__()
