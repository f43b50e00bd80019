"""The likelihoods of models whose function gives a density."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from typing_extensions import override

from engine.arrays import Array, at_least, wrap
from engine.errors import DesignError
from engine.models.densities import Density, Distribution, as_distribution
from engine.models.diffusion import TimedChoice
from engine.models.likelihoods import Likelihood, Response, require
from engine.models.observations import Observations

_Kind = TypeVar("_Kind", bound=Distribution)


@dataclass(frozen=True, eq=False)
class Measured(Likelihood, Generic[_Kind]):
    """A response that is measured, and so has a density.

    Attributes:
        example: A distribution of the kind that the model's function gives.
    """

    example: _Kind

    def density(self, distribution: Array) -> _Kind:
        """Give the density whose fields are the components of `Model.distribution`."""
        return self.example.with_components(distribution)

    @override
    def distribution(self, result: Any, shape: tuple[int, ...]) -> Array:
        given = as_distribution(result)
        if given is None or type(given) is not type(self.example):
            raise ValueError("one kind of distribution for some values, and another for others")
        components = given.components()
        table = np.empty((len(components), *shape))
        for place, component in enumerate(components):
            try:
                table[place] = component
            except ValueError:
                raise ValueError(f"shape {component.shape} where {shape} was due") from None
            require(np.isfinite(component), "a value of", component, shape)
        try:
            given.with_components(components).check()
        except ValueError:  # again at the full shape, which tells the values at fault
            self.density(table).check()
            raise
        return table


@dataclass(frozen=True, eq=False)
class Continuous(Measured[Density]):
    """A response that is one number, such as a dial's setting.

    Attributes:
        edges: Where one bin ends and the next begins, ascending, of shape (outcomes − 1,).
    """

    edges: Array

    def __post_init__(self) -> None:
        vars(self)["outcomes"] = len(self.edges) + 1  # the class is frozen

    @property
    def period(self) -> float | None:
        """One turn, if the responses lie on a circle."""
        return self.example.turn

    @override
    def log_densities(self, distribution: Array, data: Observations) -> Array:
        assert data.responses is not None
        return self.density(distribution).log_density(self.in_turn(data.responses))

    @override
    def probabilities(self, distribution: Array) -> Array:
        edges = self.edges.reshape(-1, *[1] * (distribution.ndim - 1))
        below = self.density(distribution).cumulative(edges)
        return at_least(np.diff(below, axis=0, prepend=0, append=1), 0)

    @override
    def outcome_of(self, responses: Array) -> Array:
        return np.asarray(self.edges.searchsorted(self.in_turn(responses), "right"))

    @override
    def draw(self, distribution: Array, rng: np.random.Generator) -> float:
        return float(self.density(distribution).draw(rng))

    @override
    def checked(self, response: Response) -> float:
        if np.ndim(response):
            raise DesignError(f"a response is one number, not {response!r}")
        return float(super().checked(response))

    def in_turn(self, responses: Array) -> Array:
        """Bring responses on a circle into the turn that is centred on 0, and leave others."""
        return wrap(responses, self.period) if self.period else responses


@dataclass(frozen=True, eq=False)
class ChoiceAndTime(Measured[TimedChoice]):
    """A response of 0 or 1 with its time in seconds. Its outcome is the choice alone."""

    columns: ClassVar[tuple[str, ...]] = ("response", "response_time")
    outcomes = 2

    @override
    def log_densities(self, distribution: Array, data: Observations) -> Array:
        assert data.responses is not None
        return self.density(distribution).log_density(*data.responses.T)

    @override
    def probabilities(self, distribution: Array) -> Array:
        upper = np.broadcast_to(self.density(distribution).probability(), distribution.shape[1:])
        return np.stack([1 - upper, upper])

    @override
    def outcome_of(self, responses: Array) -> Array:
        return responses[..., 0].astype(int)

    @override
    def draw(self, distribution: Array, rng: np.random.Generator) -> list[float]:
        density = self.density(distribution)
        choice = int(rng.random() < density.probability())
        return [choice, float(density.times(np.array(choice)).quantile(np.array(rng.random())))]

    @override
    def checked(self, response: Response) -> list[float]:
        numbers = super().checked(response)
        if np.shape(numbers) != (2,) or numbers[0] not in (0, 1) or numbers[1] < 0:
            raise DesignError(
                f"a response is a choice of 0 or 1 with its time in seconds, not {response!r}"
            )
        return [int(numbers[0]), float(numbers[1])]
