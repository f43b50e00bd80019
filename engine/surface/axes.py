"""A stimulus dimension of a surface: its range, and the scale on which it is smooth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import Array
from engine.errors import DesignError
from engine.models.candidates import Candidates

_ROUNDING = 1e-6  # of the range


@dataclass(frozen=True)
class Axis:
    """A stimulus dimension. Its *unit* coordinate runs from 0 to 1 evenly along its scale.

    Attributes:
        name: What the study calls it.
        low: The least value that is tested.
        high: The greatest.
        logarithmic: Whether equal ratios, and not equal differences, count as equal steps.
        labels: The texts of a text-valued dimension, whose values are indices of these. They have
            no order.

    Raises:
        DesignError: If the range is empty, or is logarithmic and does not lie above zero.
    """

    name: str
    low: float
    high: float
    logarithmic: bool = False
    labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not -np.inf < self.low < self.high < np.inf:
            raise DesignError(f"a surface needs two or more finite values of {self.name}")
        self.scaled(self.low)

    @classmethod
    def spanning(
        cls, name: str, values: ArrayLike, logarithmic: bool = False, labels: Sequence[str] = ()
    ) -> "Axis":
        """Make the axis that just holds some values, or all of the labels if there are any."""
        if labels:
            return cls(name, 0, len(labels) - 1, labels=tuple(labels))
        numbers = np.asarray(values, float)
        return cls(name, float(numbers.min()), float(numbers.max()), logarithmic)

    @classmethod
    def of(cls, candidates: Candidates, name: str) -> "Axis":
        """Make the axis of one of a track's dimensions, on the scale that its grid declares."""
        labels = candidates.labels.get(name, ())
        return cls.spanning(
            name, candidates.dimensions[name], name in candidates.logarithmic, labels
        )

    def scaled(self, values: ArrayLike) -> Array:
        """Give the values' log10 if the axis is logarithmic, and otherwise the values."""
        numbers = np.asarray(values, float)
        if not self.logarithmic:
            return numbers
        if (numbers <= 0).any():
            raise DesignError(
                f"{self.name} has a logarithmic scale, so it cannot be {numbers.min():g}; use "
                "values above 0, or a linear scale"
            )
        return np.asarray(np.log10(numbers))

    def to_unit(self, values: ArrayLike) -> Array:
        """Give the unit coordinates of some values."""
        low, high = self.scaled([self.low, self.high])
        return np.asarray((self.scaled(values) - low) / (high - low))

    def from_unit(self, unit: Array) -> Array:
        """Give the values at some unit coordinates."""
        low, high = self.scaled([self.low, self.high])
        scaled = low + unit * (high - low)
        return np.asarray(10**scaled if self.logarithmic else scaled)

    def side(self, values: ArrayLike) -> Array:
        """Give -1 for each value below the tested range, 1 for each above it, and 0 within it."""
        unit = self.to_unit(values)
        return np.asarray((unit > 1 + _ROUNDING).astype(int) - (unit < -_ROUNDING))

    def numbered(self, values: ArrayLike) -> Array:
        """Check some values, and give them as floats. A label may be its text or its index."""
        given = np.asarray(values)
        if self.labels:
            places: dict[object, int] = {text: place for place, text in enumerate(self.labels)}
            places |= {place: place for place in range(len(self.labels))}
            if not all(value in places for value in given.flat):
                raise DesignError(f"{self.name} takes only {', '.join(self.labels)}")
            return np.array([places[value] for value in given.flat], float).reshape(given.shape)
        try:
            return np.asarray_chkfinite(given.astype(float))
        except (TypeError, ValueError):
            raise DesignError(f"{self.name} takes only finite numbers") from None
