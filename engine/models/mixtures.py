"""Weighted sums of densities, such as that of reports of a target and of another item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice

import numpy as np
from typing_extensions import Self, override

from engine.arrays import Array, at_least, log
from engine.models.densities import Density, log_mixture
from engine.models.likelihoods import require

WEIGHT = "weight"
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Mixture(Density):
    """Each response comes from one of several densities.

    Attributes:
        weights: The probability of each of them.
        parts: Those densities, which are all on one circle or all along a line.
    """

    weights: Sequence[Array]
    parts: Sequence[Density]

    @classmethod
    def of(cls, density: Density) -> "Mixture":
        """Give any density as a mixture."""
        return density if isinstance(density, Mixture) else cls([np.ones(())], [density])

    def times(self, weight: Array) -> "Mixture":
        """Multiply every weight."""
        return replace(self, weights=[weight * own for own in self.weights])

    def plus(self, other: "Mixture") -> "Mixture":
        """Add another's parts.

        Raises:
            TypeError: If they describe another kind of response.
        """
        if self.turn != other.turn:
            raise TypeError("densities that are added must all have one period, or none")
        return Mixture([*self.weights, *other.weights], [*self.parts, *other.parts])

    @override
    def components(self) -> list[Array]:
        return [*self.weights, *(each for part in self.parts for each in part.components())]

    @override
    def names(self) -> list[str]:
        return [WEIGHT] * len(self.parts) + [name for part in self.parts for name in part.names()]

    @override
    def with_components(self, components: Sequence[Array] | Array) -> Self:
        left = iter(components)
        weights = list(islice(left, len(self.parts)))
        parts = [p.with_components(list(islice(left, len(p.names())))) for p in self.parts]
        return replace(self, weights=weights, parts=parts)

    @property
    @override
    def turn(self) -> float | None:
        return self.parts[0].turn

    @override
    def log_density(self, response: Array) -> Array:
        each = zip(self.weights, self.parts, strict=True)
        logs = np.broadcast_arrays(
            *(log(at_least(w, 0)) + p.log_density(response) for w, p in each)
        )
        return np.asarray(reduce(log_mixture, logs))

    @override
    def span(self) -> tuple[Array, Array]:
        lows, highs = zip(*(part.span() for part in self.parts), strict=True)
        return reduce(np.minimum, lows), reduce(np.maximum, highs)

    @override
    def cumulative(self, response: Array) -> Array:
        each = zip(self.weights, self.parts, strict=True)
        return np.asarray(sum(weight * part.cumulative(response) for weight, part in each))

    @override
    def check(self) -> None:
        for weight, part in zip(self.weights, self.parts, strict=True):
            require(weight >= -_ROUNDING, "a density a weight of", weight)
            part.check()
        total = np.asarray(sum(self.weights))
        require(
            np.abs(total - 1) < 1e-6, "densities whose weights must sum to 1, but sum to", total
        )


def parts_of(density: object) -> Sequence[object]:
    """List the parts of a mixture. Anything else is its own one part."""
    return density.parts if isinstance(density, Mixture) else [density]
