"""The likelihoods of models whose function gives a density."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from typing_extensions import override

from engine.arrays import Array, Columns, at_least, wrap
from engine.errors import DesignError
from engine.models.densities import Density, Distribution, as_distribution
from engine.models.diffusion import BeforeDeadline, TimedChoice
from engine.models.likelihoods import Likelihood, Response, require
from engine.models.observations import Observations

_Kind = TypeVar("_Kind", bound=Distribution)
_FEW_TRIALS = 16  # are not worth sorting into runs
_RANKS, _RANK_WEIGHTS = np.polynomial.legendre.leggauss(64)
_RANKS = (_RANKS[:, None] + 1) / 2


@dataclass(frozen=True, eq=False)
class Measured(Likelihood, Generic[_Kind]):
    """A response that is measured, and so has a density.

    Attributes:
        example: A distribution of the kind that the model's function gives.
    """

    example: _Kind

    def density(self, distribution: Sequence[Array] | Array) -> _Kind:
        """Give the density whose fields are the components of `Model.distribution`."""
        return self.example.with_components(distribution)

    @abstractmethod
    def ranks(self, distribution: Array, responses: Array) -> Array:
        """Give the probability integral transform of responses, which is uniform from 0 to 1.

        Args:
            distribution: Of shape (components, rows).
            responses: Of shape (rows, places, columns).

        Returns:
            The share of its distribution that lies below each response, (rows, places).
        """

    @abstractmethod
    def expected(self, stimuli: Columns, distribution: Array) -> Observations:
        """Stand in for each distribution, (components, rows), by a run of weighted responses.

        A row's counts sum to 1, and a weighted sum over it is the mean of any smooth function.
        """

    @abstractmethod
    def _log_density(self, density: _Kind, *columns: Array) -> Array:
        """Give the density's log at responses, of which each column is an array."""

    @override
    def arranged(self, data: Observations) -> Observations:
        assert data.responses is not None
        return data if len(data) < _FEW_TRIALS or data.responses.ndim > 2 else data.runs.data

    @override
    def log_densities(self, distribution: Array, data: Observations) -> Array:
        assert data.responses is not None
        # The axes are rows, places and points. Broadcasting then does the rest: whatever rests on
        # the parameters alone, such as a Bessel function, is not worked out for each trial.
        fields = [_unrepeated(component.T)[:, None] for component in distribution]
        responses = data.responses.reshape(len(data), -1, 1, len(self.columns))
        logs = self._log_density(self.density(fields), *np.moveaxis(responses, 3, 0))
        logs = np.broadcast_to(logs, (*responses.shape[:2], distribution.shape[1]))
        if data.responses.ndim > 2:
            return np.asarray(logs[data.terms.rows, data.terms.outcomes].T)
        return logs[:, 0].T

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
                raise ValueError(f"shape {component.shape} where {shape} was expected") from None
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
    def _log_density(self, density: Density, *columns: Array) -> Array:
        return density.log_density(self.in_turn(columns[0]))

    @override
    def ranks(self, distribution: Array, responses: Array) -> Array:
        density = self.density(distribution)
        below = density.cumulative(self.in_turn(responses[..., 0].T))
        return ((below - self._cut(density)) % 1 if self.period else below).T

    @override
    def expected(self, stimuli: Columns, distribution: Array) -> Observations:
        density = self.density(distribution)
        ranks = (_RANKS + self._cut(density)) % 1 if self.period else _RANKS
        responses = density.quantile(ranks).T
        weights = np.broadcast_to(_RANK_WEIGHTS / 2, responses.shape)
        return Observations(stimuli, weights, responses[..., None])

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

    def _cut(self, density: Density) -> Array:
        """The probability below the place opposite the centre, where ranks on a circle start."""
        assert self.period
        return density.cumulative(self.in_turn(density.centre() + self.period / 2))


@dataclass(frozen=True, eq=False)
class ChoiceAndTime(Measured[TimedChoice]):
    """A response of 0 or 1 with its time in seconds. Its outcome is the choice alone.

    Where the stimuli have a column `DEADLINE`, that is a distribution's last component.
    """

    columns: ClassVar[tuple[str, ...]] = ("response", "response_time")
    outcomes = 2

    @override
    def density(self, distribution: Sequence[Array] | Array) -> TimedChoice:
        if len(distribution) == len(self.example.components()):
            return super().density(distribution)
        return BeforeDeadline(super().density(distribution[:-1]), distribution[-1])

    @override
    def _log_density(self, density: TimedChoice, *columns: Array) -> Array:
        return density.log_density(*columns)

    @override
    def ranks(self, distribution: Array, responses: Array) -> Array:
        """Rank each time among those of its own choice."""
        density = self.density(distribution)
        choices, times = responses.T
        zeros, ones = (density.times(np.array(choice)).below(times) for choice in (0, 1))
        return np.where(choices == 1, ones, zeros).T

    @override
    def expected(self, stimuli: Columns, distribution: Array) -> Observations:
        density = self.density(distribution)
        times = np.vstack([density.times(np.array(choice)).quantile(_RANKS) for choice in (0, 1)]).T
        choices = np.broadcast_to(np.repeat([0.0, 1.0], len(_RANKS)), times.shape)
        weights = np.kron(self.probabilities(distribution).T, _RANK_WEIGHTS / 2)
        return Observations(stimuli, weights, np.stack([choices, times], axis=-1))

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


def _unrepeated(field: Array) -> Array:
    """Shorten to a length of 1 each of the two axes along which a field does not change."""
    if len(field) > 1 and (field == field[:1]).all():
        field = field[:1]
    return field[:, :1] if (field == field[:, :1]).all() else np.ascontiguousarray(field)
