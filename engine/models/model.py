"""A model: a plain NumPy function, bound to a study's stimulus dimensions and parameters."""

import inspect
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from engine.arrays import Array, Columns, chunks, log, log_sum_exp, take
from engine.errors import DesignError
from engine.models.candidates import Candidates, Labels, labelled, values_in_words
from engine.models.formulas import Formula, needed_for, with_derived
from engine.models.observations import Observations
from engine.models.parameters import Normal, Parameter

_ROUNDING = 1e-9
_PROBES = 512


@dataclass(frozen=True)
class Population:
    """A prior learnt from earlier subjects, mixed with a share of the broad prior."""

    parameters: Mapping[str, Normal]
    broad_share: float


@dataclass(frozen=True, eq=False)
class Model:
    """`function` gives P(response = 1), or every outcome's probability on its last axis."""

    name: str
    function: Callable[..., Array]
    arguments: Mapping[
        str, str
    ]  # the function's argument -> a dimension, derived value or parameter
    parameters: tuple[Parameter, ...]
    outcomes: int = 2
    prior: float = 1.0
    particles: int | None = None  # None puts the posterior on the grid
    population: Population | None = None
    derived: Mapping[str, Formula] = field(default_factory=dict)  # those that it needs
    labels: Labels = field(default_factory=dict)  # a text-valued dimension reaches it as text

    @classmethod
    def bind(
        cls,
        name: str,
        function: Callable[..., Array],
        dimensions: Collection[str],
        parameters: Collection[Parameter],
        inputs: Mapping[str, str] | None = None,
        outcomes: int = 2,
        derived: Mapping[str, Formula] | None = None,
    ) -> "Model":
        """Matches arguments by name, or as `inputs` says. The model keeps only what it uses."""
        by_name = {parameter.name: parameter for parameter in parameters}
        signature = inspect.signature(function).parameters
        inputs, derived = inputs or {}, derived or {}
        if unknown := [argument for argument in inputs if argument not in signature]:
            raise DesignError(
                f"model {name} has no argument {unknown[0]}; it takes {', '.join(signature)}"
            )
        arguments = {}
        for argument, declared in signature.items():
            source = inputs.get(argument, argument)
            if source in dimensions or source in derived or source in by_name:
                arguments[argument] = source
            elif declared.default is declared.empty or argument in inputs:
                raise DesignError(
                    f"model {name} needs {source}, which is no stimulus dimension "
                    f"({', '.join([*dimensions, *derived])}) or parameter ({', '.join(by_name)}); "
                    "add it, or map it under inputs"
                )
        used = tuple(by_name[s] for s in dict.fromkeys(arguments.values()) if s in by_name)
        needed = needed_for(arguments.values(), derived)
        for key, formula in needed.items():
            if unknown := [n for n in formula.names if n not in dimensions and n not in derived]:
                raise DesignError(
                    f"model {name} needs {key}, which rests on {unknown[0]}; a model sees only "
                    f"what follows from the stimulus dimensions, so move {unknown[0]} to stimuli"
                )
        return cls(name, function, arguments, used, outcomes, derived=needed)

    @cached_property
    def free(self) -> tuple[Parameter, ...]:
        """The parameters that have more than one value."""
        return tuple(parameter for parameter in self.parameters if parameter.free)

    @property
    def inputs(self) -> set[str]:
        """The names of all that it rests on: dimensions, derived values and parameters."""
        return {*self.arguments.values(), *(n for f in self.derived.values() for n in f.names)}

    @property
    def points(self) -> int:
        """How many particles or grid points its posterior has."""
        on_grid = math.prod(len(parameter.values) for parameter in self.free)
        return self.particles if self.particles and self.free else on_grid

    @cached_property
    def prior_components(self) -> list[tuple[float, tuple[Parameter, ...]]]:
        """The prior as a mixture: each share, with its independent free parameters."""
        if self.population is None or self.population.broad_share == 1:
            return [(1.0, self.free)]
        learnt, share = self.population.parameters, self.population.broad_share
        narrow = tuple(replace(p, prior=learnt.get(p.name, p.prior)) for p in self.free)
        return [(share, self.free), (1 - share, narrow)]

    def at(self, unit: Array) -> dict[str, Array]:
        """Values of the free parameters at unit coordinates of shape (points, free)."""
        return {p.name: p.at(unit[:, column]) for column, p in enumerate(self.free)}

    def log_prior(self, unit: Array) -> Array:
        """The continuous prior's log density at unit coordinates of shape (points, free)."""
        components = [
            np.log(share) + sum(p.log_density(unit[:, i]) for i, p in enumerate(parameters))
            for share, parameters in self.prior_components
        ]
        return log_sum_exp(np.array(components), axis=0) if components[1:] else components[0]

    def predict(self, stimuli: Columns, points: Columns) -> Array:
        """Checked probabilities of shape (outcomes, *broadcast shape). Fixed values are implied."""
        values = {**self._fixed, **points, **stimuli}
        shape = np.broadcast_shapes(*(np.shape(value) for value in values.values()))
        values = with_derived(labelled(values, self.labels), self.derived)
        result = self._call(values)
        table = np.empty((self.outcomes, *shape))
        try:
            if self.outcomes == 2:
                table[1] = result
                np.subtract(1, table[1:], out=table[:1])
            else:
                table[:] = np.moveaxis(np.broadcast_to(result, (*shape, self.outcomes)), -1, 0)
        except ValueError:
            wanted = shape if self.outcomes == 2 else (*shape, self.outcomes)
            raise DesignError(
                f"model {self.name} returned shape {result.shape} where {wanted} was due; "
                "work element by element, with no sums or reshaping"
            ) from None
        if self.outcomes > 2:
            total = table.sum(axis=0)
            self._refuse(np.abs(total - 1) > 1e-6, total, values, "outcomes that sum to")
        if not (result.min() >= 0 and result.max() <= 1):
            shown = table[1:] if self.outcomes == 2 else table
            for outcome in shown:
                wrong = ~(np.abs(outcome - 0.5) <= 0.5 + _ROUNDING)
                self._refuse(wrong, outcome, values, "a probability of")
            np.clip(table, 0, 1, out=table)
        return table

    def table(self, stimuli: Columns, points: Columns) -> Array:
        """Probabilities for every stimulus at every point: (outcomes, stimuli, *point shape)."""
        axes = max((values.ndim for values in points.values()), default=1)
        return self.predict({k: v.reshape(-1, *[1] * axes) for k, v in stimuli.items()}, points)

    def log_likelihood(self, data: Observations, points: Columns) -> Array:
        """Cooke Eq. 6 at each point."""
        shape = np.broadcast_shapes((1,), *(values.shape for values in points.values()))
        total = np.zeros(int(np.prod(shape)))
        for rows in chunks(len(data), 4 * len(total)):
            table, counts = self.table(take(data.stimuli, rows), points), data.counts[rows].T
            given = counts > 0
            total += counts[given] @ log(table[given]).reshape(-1, len(total))
        return total.reshape(shape)

    def check_deterministic(self, candidates: Candidates) -> None:
        """Refuse a function whose result depends on anything but its own arguments' values."""
        rng = np.random.default_rng(0)
        values = take(candidates.columns, rng.integers(len(candidates), size=_PROBES))
        if self.particles:
            values |= self.at(rng.random((_PROBES, len(self.free))))
        else:
            values |= {p.name: rng.choice(p.values, _PROBES) for p in self.free}
        again = rng.permutation(_PROBES)[1:]  # so that reseeding on each call hides nothing
        first, second = self.predict(values, {})[:, again], self.predict(take(values, again), {})
        if (difference := np.abs(first - second).max()) > _ROUNDING:
            raise DesignError(
                f"model {self.name} is not deterministic: the same values gave probabilities "
                f"{difference:.2g} apart. Return the probability itself, element by element, "
                "with no random numbers and no memory of earlier calls"
            )

    @cached_property
    def _fixed(self) -> dict[str, Array]:
        return {p.name: p.values.reshape(()) for p in self.parameters if not p.free}

    def _call(self, values: Columns) -> Array:
        try:
            with np.errstate(all="ignore"):  # a NaN is reported with its place instead
                result = self.function(**{k: values[v] for k, v in self.arguments.items()})
            return np.asarray(result, float)
        except Exception as error:
            raise DesignError(
                f"model {self.name} raised {type(error).__name__}: {error}. Its arguments are "
                "NumPy arrays that broadcast: use NumPy functions, and np.where in place of if"
            ) from error

    def _refuse(self, wrong: Array, found: Array, values: Columns, what: str) -> None:
        if not wrong.any():
            return
        place = np.unravel_index(wrong.argmax(), wrong.shape)
        point = values_in_words(
            {k: np.broadcast_to(values[k], wrong.shape)[place] for k in self.arguments.values()}
        )
        raise DesignError(
            f"model {self.name} gives {what} {found[place]:g} at {point}; "
            "mend the function or keep the grids off that point"
        )
