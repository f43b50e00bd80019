"""A model parameter: its grid, its prior, and the continuous range that the grid spans.

Continuous work uses *unit* coordinates, which run from 0 to 1 evenly along the grid. A uniform
prior is uniform in them, so on a logarithmic grid it is log-uniform.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from engine.arrays import Array, log, normalise
from engine.errors import DesignError

_CELLS = 2000  # resolution of a continuous prior
_EDGES = np.linspace(0, 1, _CELLS + 1)
_LEAST_MASS = 1e-6


@dataclass(frozen=True)
class Normal:
    """A normal prior, with its mean and SD in the parameter's own units."""

    mean: float
    sd: float

    def log_density(self, values: Array) -> Array:
        """Give the log density at some values, up to a constant."""
        return -0.5 * ((values - self.mean) / self.sd) ** 2

    def mass(self, low: float, high: float) -> float:
        """Give the probability between two values."""
        below, above = special.ndtr((np.array([low, high]) - self.mean) / self.sd)
        return float(above - below)


@dataclass(frozen=True)
class Beta:
    """A beta prior with shapes a and b, for a parameter whose values lie from 0 to 1."""

    a: float
    b: float

    def log_density(self, values: Array) -> Array:
        """Give the log density at some values, up to a constant."""
        logs = special.xlogy(self.a - 1, values) + special.xlog1py(self.b - 1, -values)
        return np.where((values < 0) | (values > 1), -np.inf, logs)

    def mass(self, low: float, high: float) -> float:
        """Give the probability between two values."""
        below, above = special.betainc(self.a, self.b, np.clip([low, high], 0, 1))
        return float(above - below)


@dataclass(frozen=True)
class Listed:
    """A prior with one weight for each grid value, which is interpolated between them."""

    weights: tuple[float, ...]


Prior = Normal | Beta | Listed | None  # None is uniform


@dataclass(frozen=True, eq=False)
class Parameter:
    """A model parameter: a grid of values, with a prior along it.

    Attributes:
        name: What the study calls it.
        values: The grid, ascending, of shape (steps,). A single value fixes the parameter.
        prior: Its prior. None is uniform along the grid.
        logarithmic: Whether the grid is spaced by equal ratios.

    Raises:
        DesignError: If the grid does not ascend, or the prior does not suit it.
    """

    name: str
    values: Array
    prior: Prior = None
    logarithmic: bool = False

    def __post_init__(self) -> None:
        if not len(self.values) or not np.all(np.diff(self.values) > 0):
            raise DesignError(f"the grid of {self.name} needs one or more ascending values")
        if isinstance(self.prior, Listed) and len(self.prior.weights) != len(self.values):
            raise DesignError(
                f"the prior lists {len(self.prior.weights)} weights for {len(self.values)} "
                "grid values; give one weight for each value"
            )
        if self.free:
            self._check_prior()

    def _check_prior(self) -> None:
        logs = self._log_grid_weights()
        if np.isposinf(logs).any():
            value = self.values[np.isposinf(logs)][0]
            raise DesignError(
                f"the prior is infinite at {value:g}; change the grid to avoid that value"
            )
        outside = isinstance(self.prior, Normal | Beta) and (
            self.prior.mass(self.low, self.high) < _LEAST_MASS
        )
        if outside or np.isneginf(logs).all():
            raise DesignError(
                f"the prior has no mass on the grid ({self.low:g} to {self.high:g}); "
                "move the prior or widen the grid"
            )

    @property
    def free(self) -> bool:
        """Whether it has more than one value."""
        return len(self.values) > 1

    @property
    def low(self) -> float:
        """The grid's least value."""
        return float(self.values[0])

    @property
    def high(self) -> float:
        """The grid's greatest value."""
        return float(self.values[-1])

    @cached_property
    def weights(self) -> Array:
        """The prior probability of each grid value."""
        return normalise(self._log_grid_weights()) if self.free else np.ones(1)

    def at(self, unit: Array) -> Array:
        """Give the parameter's values at unit coordinates of any shape."""
        if self.logarithmic:
            return np.asarray(self.low * (self.high / self.low) ** unit)
        if self._even:
            return np.asarray(self.low * (1 - unit) + self.high * unit)
        return np.asarray(np.interp(unit, np.linspace(0, 1, len(self.values)), self.values))

    def quantile(self, probability: Array) -> Array:
        """Give the unit coordinates of some quantiles of the continuous prior."""
        return np.asarray(np.interp(probability, self._mass_below_edges, _EDGES))

    def cumulative(self, unit: Array) -> Array:
        """Give the continuous prior's probability below some unit coordinates."""
        return np.asarray(np.interp(unit, _EDGES, self._mass_below_edges))

    def log_density(self, unit: Array) -> Array:
        """Give the continuous prior's log density over unit coordinates, at some of them."""
        return self._cell_log_density.take((unit * _CELLS).astype(int), mode="clip")

    @cached_property
    def _mass_below_edges(self) -> Array:
        return np.concatenate([[0], np.cumsum(self._cell_mass)])

    @cached_property
    def _cell_log_density(self) -> Array:
        return log(self._cell_mass * _CELLS)

    @cached_property
    def _even(self) -> bool:
        return np.array_equal(self.values, np.linspace(self.low, self.high, len(self.values)))

    @cached_property
    def _cell_mass(self) -> Array:
        centres = (_EDGES[1:] + _EDGES[:-1]) / 2
        return normalise(self._log_weights(centres, np.diff(self.at(_EDGES))))

    def _log_grid_weights(self) -> Array:
        widths = self.values if self.logarithmic else np.gradient(self.values)
        return self._log_weights(np.linspace(0, 1, len(self.values)), widths)

    def _log_weights(self, unit: Array, widths: Array) -> Array:
        if self.prior is None:
            return np.zeros(len(unit))
        if isinstance(self.prior, Listed):
            return log(np.interp(unit, np.linspace(0, 1, len(self.values)), self.prior.weights))
        return np.asarray(self.prior.log_density(self.at(unit)) + np.log(widths))
