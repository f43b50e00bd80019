"""A model: a plain NumPy function and its likelihood, bound to a study's stimuli and parameters."""

import inspect
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Array, Columns, log_sum_exp, take
from engine.errors import DesignError
from engine.models.candidates import Candidates, Labels, labelled, values_in_words
from engine.models.densities import Distribution, as_distribution
from engine.models.formulas import PREVIOUS, Formula, needed_for, previous_remedy, with_derived
from engine.models.likelihoods import Categorical, InvalidDistributionError, Likelihood
from engine.models.observations import DEADLINE, Observations
from engine.models.parameters import Normal, Parameter

_ROUNDING = 1e-9
_PROBES = 512  # random stimuli and parameter values at which a function is tried twice
_FEW_POINTS = 20_000  # with more, a whole run of trials at every point takes too much memory


@dataclass(frozen=True)
class LearntPrior:
    """A prior learnt from earlier subjects, which is mixed with the model's own broad prior.

    Attributes:
        parameters: The learnt prior of each parameter that has one.
        broad_share: The weight that the broad prior keeps, from 0 to 1.
    """

    parameters: Mapping[str, Normal]
    broad_share: float


@dataclass(frozen=True, eq=False)
class Model:
    """An account of how responses depend on the stimulus. Make one with `bind`.

    Attributes:
        name: What the study calls it.
        function: Gives the response's distribution from NumPy arrays that broadcast. For a choice
            that is P(response = 1), or every answer's probability on the last axis. For a
            measured response it is a `Distribution`.
        arguments: The dimension, derived value or parameter behind each argument of the function.
        parameters: The parameters that the function uses, free and fixed.
        likelihood: Turns the function's result into the probability of a response.
        prior: Its prior weight among the candidate models.
        particles: The number of particles in its posterior. None puts that on the grid.
        population: A prior learnt from earlier subjects, if there is one.
        derived: The formulas of the derived values that the function needs.
        labels: The texts of text-valued dimensions, which reach the function as text.
    """

    name: str
    function: Callable[..., Any]
    arguments: Mapping[str, str]
    parameters: tuple[Parameter, ...]
    likelihood: Likelihood = field(default_factory=Categorical)
    prior: float = 1.0
    particles: int | None = None
    population: LearntPrior | None = None
    derived: Mapping[str, Formula] = field(default_factory=dict)
    labels: Labels = field(default_factory=dict)

    @classmethod
    def bind(
        cls,
        name: str,
        function: Callable[..., Any],
        dimensions: Collection[str],
        parameters: Collection[Parameter],
        inputs: Mapping[str, str] | None = None,
        outcomes: int = 2,
        derived: Mapping[str, Formula] | None = None,
        likelihood: Likelihood | None = None,
    ) -> "Model":
        """Make a model by matching a function's arguments to a study's names.

        Args:
            name: What to call the model.
            function: Gives the response's distribution.
            dimensions: The names of the study's stimulus dimensions.
            parameters: The study's parameters. The model keeps only those that it uses.
            inputs: The study's name for each argument that it calls something else.
            outcomes: The number of answers, if the response is a choice.
            derived: The study's derived values. The model keeps only those that it needs.
            likelihood: The response's likelihood, if it is not a choice.

        Raises:
            DesignError: If an argument matches nothing, or depends on more than the stimulus.
        """
        by_name = {parameter.name: parameter for parameter in parameters}
        signature = inspect.signature(function).parameters
        inputs = inputs or {}
        derived = derived or {}
        if unknown := [argument for argument in inputs if argument not in signature]:
            raise DesignError(
                f"model {name} has no argument {unknown[0]}; it takes {', '.join(signature)}"
            )
        arguments = {}
        for argument, declared in signature.items():
            source = inputs.get(argument, argument)
            if source in dimensions or source in derived or source in by_name:
                arguments[argument] = source
            elif source.startswith(PREVIOUS):
                raise DesignError(f"model {name} needs {source}, but {previous_remedy(source)}")
            elif declared.default is declared.empty or argument in inputs:
                raise DesignError(
                    f"model {name} needs {source}, which is not a stimulus dimension "
                    f"({', '.join([*dimensions, *derived])}) or parameter ({', '.join(by_name)}); "
                    "add it to one of those, or map it under inputs"
                )
        used = tuple(by_name[s] for s in dict.fromkeys(arguments.values()) if s in by_name)
        needed = needed_for(arguments.values(), derived)
        for key, formula in needed.items():
            if unknown := [n for n in formula.names if n not in dimensions and n not in derived]:
                earlier = [source for source in unknown if source.startswith(PREVIOUS)]
                raise DesignError(
                    f"model {name} needs {key}, which depends on {(earlier or unknown)[0]}; a "
                    "model can use only stimulus dimensions and values that are computed from "
                    f"them, so list {key if earlier else unknown[0]} under `stimuli` too, with a "
                    "grid that spans its values"
                )
        likelihood = likelihood or Categorical(outcomes)
        return cls(name, function, arguments, used, likelihood, derived=needed)

    @cached_property
    def outcomes(self) -> int:
        """The number of possible answers, or of the bins into which measured responses fall."""
        return self.likelihood.outcomes

    @cached_property
    def free(self) -> tuple[Parameter, ...]:
        """The parameters that have more than one value."""
        return tuple(parameter for parameter in self.parameters if parameter.free)

    @property
    def inputs(self) -> set[str]:
        """The names of the dimensions, derived values and parameters that the model depends on."""
        indirect = {name for formula in self.derived.values() for name in formula.names}
        return indirect | set(self.arguments.values())

    @property
    def points(self) -> int:
        """The number of particles or grid points in its posterior."""
        if self.particles and self.free:
            return self.particles
        return math.prod(len(parameter.values) for parameter in self.free)

    @cached_property
    def prior_components(self) -> list[tuple[float, tuple[Parameter, ...]]]:
        """The prior as a mixture: each component's weight, and its independent free parameters."""
        if self.population is None or self.population.broad_share == 1:
            return [(1.0, self.free)]
        learnt = self.population.parameters
        narrow = tuple(replace(p, prior=learnt.get(p.name, p.prior)) for p in self.free)
        broad_share = self.population.broad_share
        return [(broad_share, self.free), (1 - broad_share, narrow)]

    def at(self, unit: Array) -> dict[str, Array]:
        """Give each free parameter's values, (points,), at unit coordinates, (points, free)."""
        return {p.name: p.at(unit[:, column]) for column, p in enumerate(self.free)}

    def log_prior(self, unit: Array) -> Array:
        """Give the prior's log density, (points,), at unit coordinates, (points, free)."""
        components = [
            np.log(share) + sum(p.log_density(unit[:, i]) for i, p in enumerate(parameters))
            for share, parameters in self.prior_components
        ]
        return log_sum_exp(np.array(components), axis=0) if len(components) > 1 else components[0]

    def distribution(self, stimuli: Columns, points: Columns) -> Array:
        """Give the response's distribution, in the terms of the model's likelihood.

        Args:
            stimuli: Each dimension's values, in the terms of `Candidates.columns`.
            points: Each free parameter's values, which broadcast against the stimuli.

        Returns:
            An array of shape (components, *broadcast shape).

        Raises:
            DesignError: If the function fails, or gives no distribution. It says at which values.
        """
        shape = np.broadcast_shapes(*map(np.shape, (*points.values(), *stimuli.values())))
        values = self._values(stimuli, points)
        result = self._call(values)
        try:
            distribution = self.likelihood.distribution(result, shape)
        except InvalidDistributionError as error:
            sources = self.arguments.values()
            point = {name: np.broadcast_to(values[name], shape)[error.place] for name in sources}
            raise DesignError(
                f"model {self.name} gives {error} at {values_in_words(point)}; correct the "
                "function, or change the grids to avoid that point"
            ) from None
        except ValueError as error:
            raise DesignError(
                f"model {self.name} returned {error}; "
                "work element by element, with no sums or reshaping"
            ) from None
        if DEADLINE in stimuli:
            return np.concatenate([distribution, np.broadcast_to(stimuli[DEADLINE], (1, *shape))])
        return distribution

    def result(self, stimuli: Columns, points: Columns) -> Array | Distribution:
        """Give what the function returns, unchecked. The arguments are those of `distribution`."""
        return self._call(self._values(stimuli, points))

    def predict(self, stimuli: Columns, points: Columns) -> Array:
        """Give each outcome's probability, of shape (outcomes, *broadcast shape).

        The arguments and errors are those of `distribution`.
        """
        return self.likelihood.probabilities(self.distribution(stimuli, points))

    def table(self, stimuli: Columns, points: Columns) -> Array:
        """Give each outcome's probability for every stimulus at every point.

        Args:
            stimuli: Each dimension's values, of shape (stimuli,).
            points: Each free parameter's values, which broadcast against each other.

        Returns:
            An array of shape (outcomes, stimuli, *shape of the points).
        """
        return self.predict(_crossed_with(points, stimuli), points)

    def log_likelihood(self, data: Observations, points: Columns) -> Array:
        """Give the log likelihood of some trials at each point (Cooke Eq. 6).

        Args:
            data: The trials.
            points: Each free parameter's values, which broadcast against each other.

        Returns:
            An array in the shape of the points. It is -inf where a response is impossible.
        """
        shape = np.broadcast_shapes((1,), *(values.shape for values in points.values()))
        total = np.zeros(math.prod(shape))
        if len(total) <= _FEW_POINTS:
            data = self.likelihood.arranged(data)
        for part in data.in_chunks(4 * len(total)):
            distribution = self.distribution(_crossed_with(points, part.stimuli), points)
            rows_last = distribution.reshape(-1, len(part), len(total)).swapaxes(1, 2)
            logs = self.likelihood.log_densities(rows_last, part)
            counts = part.terms.counts
            # `@` is several times slower on the single column that a large grid has in a part.
            total += logs[:, 0] * counts if len(counts) == 1 else logs @ counts
        return total.reshape(shape)

    def draw_responses(self, stimuli: Columns, values: Columns, rng: np.random.Generator) -> Array:
        """Draw the responses of a simulated observer who follows the model.

        A loop that meets the same stimuli again and again can call `distribution` once, and then
        `likelihood.draw` on each trial. That gives the same responses.

        Args:
            stimuli: Each dimension's values, of shape (trials,).
            values: Each free parameter's value: one for all the trials, or one for each.
            rng: The source of the randomness.

        Returns:
            The responses, with a row for each trial.
        """
        distribution = self.distribution(stimuli, values)
        by_trial = distribution.reshape(len(distribution), -1).T
        return np.array([self.likelihood.draw(trial, rng) for trial in by_trial])

    def check_deterministic(self, candidates: Candidates) -> None:
        """Refuse a function whose result depends on anything but the values of its arguments.

        Raises:
            DesignError: If the same values gave two results.
        """
        rng = np.random.default_rng(0)
        values = take(candidates.columns, rng.integers(len(candidates), size=_PROBES))
        if self.particles:
            values |= self.at(rng.random((_PROBES, len(self.free))))
        else:
            values |= {p.name: rng.choice(p.values, _PROBES) for p in self.free}
        shuffled = rng.permutation(_PROBES)[1:]  # so that reseeding on each call hides nothing
        first = self.predict(values, {})[:, shuffled]
        second = self.predict(take(values, shuffled), {})
        if (difference := np.abs(first - second).max()) > _ROUNDING:
            raise DesignError(
                f"model {self.name} is not deterministic: the same values gave probabilities "
                f"{difference:.2g} apart. Return the probability itself, element by element, "
                "with no random numbers and no memory of earlier calls"
            )

    @cached_property
    def _fixed_values(self) -> dict[str, Array]:
        return {p.name: p.values.reshape(()) for p in self.parameters if not p.free}

    def _values(self, stimuli: Columns, points: Columns) -> dict[str, Any]:
        given = {**self._fixed_values, **points, **stimuli}
        return with_derived(labelled(given, self.labels), self.derived)

    def _call(self, values: Columns) -> Array | Distribution:
        try:
            with np.errstate(all="ignore"):  # a NaN is reported with its place instead
                result = self.function(**{k: values[v] for k, v in self.arguments.items()})
            return as_distribution(result) or np.asarray(result, float)
        except DesignError as error:  # a formula's own, which has its remedy
            raise DesignError(f"in model {self.name}, {error}") from error
        except Exception as error:
            raise DesignError(
                f"model {self.name} raised {type(error).__name__}: {error}. Its arguments are "
                "NumPy arrays that broadcast: use NumPy functions, and np.where in place of if"
            ) from error


def _crossed_with(points: Columns, stimuli: Columns) -> dict[str, Array]:
    """Put the stimuli on an axis of their own, ahead of the points' axes."""
    axes = max((values.ndim for values in points.values()), default=1)
    return {name: values.reshape(-1, *[1] * axes) for name, values in stimuli.items()}
