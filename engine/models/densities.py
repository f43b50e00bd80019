"""Densities: what a model's function gives, in place of a probability, for a measured response."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np
from scipy import special
from typing_extensions import Self, override

from engine.arrays import Array, log, wrap
from engine.models.likelihoods import require
from engine.models.quadrature import NODES, Integral

_GAUSSIAN_SDS = 6  # on each side of the mean
_TAIL = 1e-9


@dataclass(frozen=True)
class Distribution(ABC):
    """The distribution of a response. Its fields are NumPy arrays that broadcast together.

    Attributes:
        stray: The field, if any, that is the share of responses which ignore the stimulus.
    """

    stray: ClassVar[str] = ""

    @abstractmethod
    def span(self) -> tuple[Array | float, Array | float]:
        """Give the least and the greatest response, or time, that has any real chance."""

    def check(self) -> None:  # noqa: B027 (a distribution need not have limits)
        """Raise `InvalidDistributionError` where the fields describe no distribution."""

    def components(self) -> list[Array]:
        """List the fields' values."""
        return [np.asarray(getattr(self, field.name), float) for field in fields(self)]

    def names(self) -> list[str]:
        """Name each of the `components`."""
        return [field.name for field in fields(self)]

    def with_components(self, components: Sequence[Array] | Array) -> Self:
        """Give a distribution of the same kind, with other values in its fields."""
        return replace(self, **{f.name: v for f, v in zip(fields(self), components, strict=True)})

    def _nodes(self, fractions: Array) -> Array:
        """Places at these fractions of the span, of shape (fractions, *shape of the fields)."""
        low, high, *_ = np.broadcast_arrays(*self.span(), *self.components())
        return np.asarray(low + np.multiply.outer(fractions, high - low))


@dataclass(frozen=True)
class Density(Distribution):
    """The distribution of one number, such as a dial's setting.

    To write your own, subclass this as a frozen dataclass with a field for each of its parameters,
    and give it `log_density` and `span`. The rest is then worked out numerically.
    """

    @abstractmethod
    def log_density(self, response: Array) -> Array:
        """Give the natural log of the density, at responses that broadcast with the fields."""

    @property
    def turn(self) -> float | None:
        """The period, if responses lie on a circle. The span is then the turn centred on 0."""
        return None

    def cumulative(self, response: Array) -> Array:
        """Give the probability of a response below this one."""
        return self._integral().below(response)

    def quantile(self, probability: Array) -> Array:
        """Give the response below which there is this probability."""
        return self._integral().quantile(probability)

    def centre(self) -> Array:
        """Give a typical response: the median, or the mean direction on a circle."""
        if not self.turn:
            return self.quantile(np.array(0.5))
        nodes = self._nodes(np.linspace(0, 1, NODES)[1:])
        radians = 2 * np.pi / self.turn
        pull = np.exp(self.log_density(nodes) + 1j * radians * nodes).sum(axis=0)
        return np.asarray(np.angle(pull) / radians)

    def draw(self, rng: np.random.Generator) -> Array:
        """Draw a response from each of the distributions."""
        return self.quantile(np.asarray(rng.random(np.broadcast(*self.components()).shape)))

    def total(self, count: int) -> Array:
        """Integrate the density over its span, on this many nodes."""
        return self._integral(count).total

    def _integral(self, count: int = NODES) -> Integral:
        nodes = self._nodes(np.linspace(0, 1, count))
        return Integral.of(nodes, np.exp(self.log_density(nodes)))


@dataclass(frozen=True)
class Gaussian(Density):
    """A normal distribution with the given mean and SD."""

    mean: Array
    sd: Array

    @override
    def log_density(self, response: Array) -> Array:
        z = (response - self.mean) / self.sd
        return np.asarray(-0.5 * z * z - np.log(self.sd * np.sqrt(2 * np.pi)))

    @override
    def span(self) -> tuple[Array, Array]:
        return self.mean - _GAUSSIAN_SDS * self.sd, self.mean + _GAUSSIAN_SDS * self.sd

    @override
    def cumulative(self, response: Array) -> Array:
        return np.asarray(special.ndtr((response - self.mean) / self.sd))

    @override
    def quantile(self, probability: Array) -> Array:
        return np.asarray(self.mean + self.sd * special.ndtri(probability))

    @override
    def check(self) -> None:
        require(self.sd > 0, "an SD of", self.sd)


@dataclass(frozen=True)
class VonMises(Density):
    """A von Mises distribution, mixed with guesses that are uniform around the circle.

    Attributes:
        mean: In degrees, or whatever unit the period has.
        kappa: The concentration. If it is large, the SD is about 1 / √κ radians of the circle.
        guess: The share of the responses that are guesses.
        period: One turn: 360 for a direction or a hue, and 180 for an orientation.
    """

    mean: Array
    kappa: Array
    guess: Array | float = 0.0
    period: Array | float = 360.0
    stray: ClassVar[str] = "guess"

    @override
    def centre(self) -> Array:
        return wrap(self.mean, self.period)

    @override
    def log_density(self, response: Array) -> Array:
        cosine = np.cos((response - self.mean) * (2 * np.pi / self.period))
        height = (1 - self.guess) / (special.i0e(self.kappa) * self.period)
        aimed = self.kappa * (cosine - 1) + log(height)
        return log_mixture(aimed, log(np.asarray(self.guess / self.period)))

    @override
    def span(self) -> tuple[Array | float, Array | float]:
        return -self.period / 2, self.period / 2

    @property
    @override
    def turn(self) -> float:
        return float(np.max(self.period))

    @override
    def cumulative(self, response: Array) -> Array:
        from scipy.stats import vonmises  # slow to import, and few commands need it

        def aimed_below(angle: Array | float) -> Any:
            return vonmises.cdf((angle - self.mean) * (2 * np.pi / self.period), self.kappa)

        aimed = aimed_below(response) - aimed_below(-self.period / 2)
        return np.asarray((1 - self.guess) * aimed + self.guess * (response / self.period + 0.5))

    @override
    def draw(self, rng: np.random.Generator) -> Array:
        kappa = np.where(rng.random(np.shape(self.kappa)) < self.guess, 0, self.kappa)
        return wrap(self.mean + rng.vonmises(0, kappa) * self.period / (2 * np.pi), self.period)

    @override
    def check(self) -> None:
        guess = np.asarray(self.guess)
        period = np.asarray(self.period)
        require(self.kappa >= 0, "a concentration of", self.kappa)
        require((guess >= 0) & (guess <= 1), "a guess rate of", guess)
        require(period > 0, "a period of", period)


@dataclass(frozen=True)
class ScipyDensity(Density):
    """A continuous distribution of `scipy.stats`, such as `laplace(mean, scale)`.

    Attributes:
        family: Such as `scipy.stats.laplace`.
        given: Its arguments that were given by their place.
        named: Those that were given by their name.
    """

    family: Any
    given: Sequence[Array]
    named: dict[str, Array]

    @override
    def components(self) -> list[Array]:
        return [np.asarray(value, float) for value in (*self.given, *self.named.values())]

    @override
    def names(self) -> list[str]:
        return [f"argument {place}" for place in range(len(self.components()))]

    @override
    def with_components(self, components: Sequence[Array] | Array) -> Self:
        named = dict(zip(self.named, components[len(self.given) :], strict=True))
        return replace(self, given=list(components[: len(self.given)]), named=named)

    @override
    def log_density(self, response: Array) -> Array:
        return np.asarray(self.family.logpdf(response, *self.given, **self.named))

    @override
    def span(self) -> tuple[Array, Array]:
        return self.quantile(np.array(_TAIL)), self.quantile(np.array(1 - _TAIL))

    @override
    def cumulative(self, response: Array) -> Array:
        return np.asarray(self.family.cdf(response, *self.given, **self.named))

    @override
    def quantile(self, probability: Array) -> Array:
        return np.asarray(self.family.ppf(probability, *self.given, **self.named))

    @override
    def check(self) -> None:
        least = np.asarray(self.family.support(*self.given, **self.named)[0])
        least = np.broadcast_arrays(least, *self.components())[0]
        require(~np.isnan(least), f"arguments that {self.family.name} refuses, and so", least)


def log_mixture(main: Array, stray: Array) -> Array:
    """Give the log of the sum of two densities, from their logs, faster than np.logaddexp does."""
    if np.max(stray) == -np.inf:
        return main
    larger = np.maximum(main, stray)
    with np.errstate(invalid="ignore"):  # fmax drops the NaN where both are -inf
        gap = np.fmax(-np.abs(main - stray), -50.0)
    return np.asarray(larger + np.log(1 + np.exp(gap)))


def as_distribution(result: object) -> Distribution | None:
    """Give what a model's function returned as a `Distribution`; None if it is just numbers."""
    if isinstance(result, Distribution):
        return result
    frozen: Any = result
    if hasattr(getattr(frozen, "dist", None), "logpdf"):
        return ScipyDensity(frozen.dist, frozen.args, frozen.kwds)
    return None
