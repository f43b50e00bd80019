"""Likelihoods: how probable a response is, given what a model's function returns.

A model's function gives the *distribution* of the response at each stimulus. For a choice among a
few answers that is each answer's probability; for a setting it might be a mean and an SD. The
model's `Likelihood` gives those numbers their meaning, and every fit, posterior and simulation
goes through it.

Every response also falls into one of a few *outcomes*. A choice is its own outcome, and a measured
response falls into a bin. Tracks choose stimuli by the outcomes' probabilities, unless the
likelihood is a `Continuous`, whose density they integrate. A fit rests on the response itself.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import rel_entr, xlogy
from typing_extensions import override

from engine.arrays import Array, Columns, at_least, log
from engine.errors import DesignError
from engine.models.observations import Observations

# An outcome's number, a measurement, or a list of them such as a choice and its response time.
Response = Any

PROBABILITY_FLOOR = 1e-12  # added where a model forbids a response and slopes must stay finite
_LOG_DENSITY_FLOOR = -1e6
_ROUNDING = 1e-9


class InvalidDistributionError(ValueError):
    """A model's function returned numbers that describe no distribution.

    Args:
        what: The words that complete "the model gives … 1.2", such as "a probability of".
        values: The numbers in question, in the broadcast shape of the function's arguments.
        invalid: Booleans of that shape, which are true wherever a number is at fault.
    """

    def __init__(self, what: str, values: Array, invalid: Array) -> None:
        self.place = np.unravel_index(invalid.argmax(), invalid.shape)
        super().__init__(f"{what} {values[self.place]:g}")


class Likelihood(ABC):
    """A family of distributions for the response.

    A subclass must give `outcomes`, `log_densities`, `probabilities`, `outcome_of` and `draw`.
    In all of them a distribution is an array whose first axis lists its components, such as a
    mean and an SD.

    Attributes:
        outcomes: The number of outcomes that responses fall into.
        discrete: Whether a response is nothing more than its outcome. If so, a track learns from
            its table of probabilities with the compiled kernel, which is much faster.
        columns: The columns of a table of trials that make up a response. With one, a response is
            a number; with several, it is a list of numbers in this order.
    """

    outcomes: int
    discrete: ClassVar[bool] = False
    columns: ClassVar[tuple[str, ...]] = ("response",)

    @abstractmethod
    def log_densities(self, distribution: Array, data: Observations) -> Array:
        """Give the log probability, or log density, of each response that was observed.

        Args:
            distribution: Of shape (components, points, rows of `data`).
            data: The trials.

        Returns:
            An array of shape (points, terms), with one term for each of `data.terms`. Measured
            responses have a term for each row, in the order of `data.responses`.
        """

    @abstractmethod
    def probabilities(self, distribution: Array) -> Array:
        """Give each outcome's probability, (outcomes, ...), from (components, ...)."""

    @abstractmethod
    def outcome_of(self, responses: Array) -> Array:
        """Give the number of the outcome into which each response falls, of shape (trials,)."""

    @abstractmethod
    def draw(self, distribution: Array, rng: np.random.Generator) -> Response:
        """Draw a simulated response from one distribution, of shape (components,)."""

    def distribution(self, result: Any, shape: tuple[int, ...]) -> Array:
        """Arrange and check what a model's function returned.

        Args:
            result: The function's result, with the components on its last axis.
            shape: The broadcast shape of the function's arguments.

        Returns:
            The distribution, of shape (components, *shape).

        Raises:
            ValueError: If the result has the wrong shape.
            InvalidDistributionError: If its numbers describe no distribution.
        """
        distribution = _components_first(result, (*shape, *result.shape[-1:]))
        for component in distribution:
            require(np.isfinite(component), "a value of", component)
        return distribution

    def finite_log_densities(self, distribution: Array, data: Observations) -> Array:
        """Give `log_densities` with a floor, so that an optimiser or a sampler never meets -inf."""
        return at_least(self.log_densities(distribution, data), _LOG_DENSITY_FLOOR)

    def arranged(self, data: Observations) -> Observations:
        """Give the same trials in the rows on which `log_densities` is quickest."""
        return data

    def checked(self, response: Response) -> Response:
        """Give a subject's response as plain Python numbers.

        Raises:
            DesignError: If it is not a response of this kind.
        """
        numbers = np.asarray(response)
        if numbers.dtype.kind not in "biuf" or not np.isfinite(numbers).all():
            raise DesignError(f"a response is made of finite numbers, not {response!r}")
        return numbers.tolist()

    def observations(self, stimuli: Columns, responses: Array) -> Observations:
        """Gather trials for fitting, from stimulus columns and responses with a row for each."""
        return Observations(stimuli, np.eye(self.outcomes)[self.outcome_of(responses)], responses)


@dataclass(frozen=True)
class Categorical(Likelihood):
    """A choice among a few answers, which are numbered from 0.

    With two answers the model's function gives P(response = 1). With more, it gives every answer's
    probability on its last axis.
    """

    outcomes: int = 2
    discrete: ClassVar[bool] = True

    @override
    def log_densities(self, distribution: Array, data: Observations) -> Array:
        return log(self._of_responses(distribution, data))

    @override
    def finite_log_densities(self, distribution: Array, data: Observations) -> Array:
        probabilities = self._of_responses(distribution, data)
        probabilities += PROBABILITY_FLOOR
        return np.asarray(np.log(probabilities, out=probabilities))

    @override
    def probabilities(self, distribution: Array) -> Array:
        return distribution

    @override
    def outcome_of(self, responses: Array) -> Array:
        return responses.astype(int)

    @override
    def draw(self, distribution: Array, rng: np.random.Generator) -> int:
        left = rng.random()  # a plain loop is several times quicker than rng.choice
        for outcome, probability in enumerate(distribution.tolist()):
            left -= probability
            if left < 0:
                return outcome
        return self.outcomes - 1

    @override
    def distribution(self, result: Any, shape: tuple[int, ...]) -> Array:
        if not isinstance(result, np.ndarray):
            raise ValueError("a density for some values, and a probability for others")
        table = np.empty((self.outcomes, *shape))
        if self.outcomes == 2:
            try:
                table[1] = result
            except ValueError:
                raise ValueError(f"shape {result.shape} where {shape} was expected") from None
            np.subtract(1, table[1:], out=table[:1])
            returned = table[1:]
        else:
            table[:] = _components_first(result, (*shape, self.outcomes))
            total = table.sum(axis=0)
            require(~(np.abs(total - 1) > 1e-6), "outcomes that sum to", total)
            returned = table
        if not (result.min() >= 0 and result.max() <= 1):
            for outcome in returned:
                require(np.abs(outcome - 0.5) <= 0.5 + _ROUNDING, "a probability of", outcome)
            np.clip(table, 0, 1, out=table)
        return table

    @override
    def checked(self, response: Response) -> int:
        if response not in range(self.outcomes):
            raise DesignError(
                f"a response is a whole number from 0 to {self.outcomes - 1}, not {response!r}"
            )
        return int(response)

    @override
    def observations(self, stimuli: Columns, responses: Array) -> Observations:
        return Observations.from_trials(stimuli, responses, self.outcomes)

    def _of_responses(self, distribution: Array, data: Observations) -> Array:
        return np.asarray(distribution[data.terms.outcomes, :, data.terms.rows].T)


def count_log_likelihood(counts: Array, probabilities: Array) -> Array:
    """Give the log likelihood of counts of outcomes. Both arrays are of shape (outcomes, ...)."""
    return np.asarray(xlogy(counts, probabilities).sum(axis=0))


def saturated_log_likelihood(counts: Array) -> Array:
    """Give the log likelihood of counts, (outcomes, ...), at their own observed proportions."""
    return count_log_likelihood(counts, counts / counts.sum(axis=0))


def deviance(counts: Array, expected: Array) -> Array:
    """Give twice the log likelihood by which expected counts fall short of the saturated model.

    Args:
        counts: Tables of observed counts, of shape (..., rows, outcomes).
        expected: The counts that a model expects, which broadcast against those.

    Returns:
        The deviance of each table, of shape (...).
    """
    return np.asarray(2 * rel_entr(counts, expected).sum(axis=(-1, -2)))


def _components_first(result: Array, shape: tuple[int, ...]) -> Array:
    try:
        return np.moveaxis(np.broadcast_to(result, shape), -1, 0)
    except ValueError:
        raise ValueError(f"shape {result.shape} where {shape} was expected") from None


def require(valid: Array, what: str, values: Array, shape: tuple[int, ...] | None = None) -> None:
    """Raise `InvalidDistributionError` unless all values are valid. They broadcast to `shape`."""
    if not valid.all():
        shape = shape or valid.shape
        raise InvalidDistributionError(
            what, np.broadcast_to(values, shape), np.broadcast_to(~valid, shape)
        )
