"""A model's posterior: weights on a set of points, however the points were made."""

from functools import cached_property

import numpy as np

from engine.arrays import Array, Columns, exp, log
from engine.errors import DesignError
from engine.models.model import Model
from engine.models.observations import Observations

_PILED = 0.5  # posterior mass on one end of a grid


class Posterior:
    """Never changed: learning returns a new posterior.

    Args:
        model: Whose parameters these are.
        points: The free parameters' values; each broadcasts to the shape of `log_joint`.
        log_joint: The logarithm of prior times likelihood at each point.
    """

    def __init__(self, model: Model, points: Columns, log_joint: Array) -> None:
        self.model, self.points, self.log_joint = model, points, log_joint
        self._marginals: dict[str, tuple[Array, Array]] = {}

    def after(self, data: Observations) -> "Posterior":
        """Give the posterior after these further trials (Cooke Eq. 6)."""
        likelihood = self.model.log_likelihood(data, self.points)
        return Posterior(self.model, self.points, self.log_joint + likelihood)

    @cached_property
    def peak(self) -> float:
        """The largest log joint; -inf once the data have ruled the model out."""
        return float(self.log_joint.max())

    @cached_property
    def log_evidence(self) -> float:
        """Cooke Eq. 2."""
        return float(self.peak + log(self._relative_weights.sum()))

    @cached_property
    def weights(self) -> Array:
        """Each point's probability, in the shape of `log_joint`."""
        return np.asarray(self._relative_weights / max(1.0, self._relative_weights.sum()))

    @cached_property
    def _relative_weights(self) -> Array:
        return exp(self.log_joint - max(self.peak, -1e300))

    def marginal(self, name: str) -> tuple[Array, Array]:
        """A parameter's values, ascending, and the probability of each."""
        if name not in self.points:
            raise DesignError(
                f"model {self.model.name} has no free parameter {name}; "
                f"it has {', '.join(self.points)}"
            )
        if name not in self._marginals:
            values = self.points[name]
            axis = int(np.argmax(values.shape))
            weights = np.einsum(self.weights, range(values.ndim), [axis])
            order = values.ravel().argsort()
            self._marginals[name] = values.ravel()[order], weights[order]
        values, weights = self._marginals[name]
        return values.copy(), weights.copy()

    def mean(self, name: str) -> float:
        """Give a parameter's posterior mean."""
        values, weights = self.marginal(name)
        return float(values @ weights)

    def sd(self, name: str) -> float:
        """Give a parameter's posterior standard deviation."""
        values, weights = self.marginal(name)
        return float(np.sqrt((values - values @ weights) ** 2 @ weights))

    def interval(self, name: str, level: float = 0.95) -> tuple[float, float]:
        """The central credible interval. Each point's weight spreads halfway to its neighbours."""
        values, weights = self.marginal(name)
        edges = np.concatenate([values[:1], (values[1:] + values[:-1]) / 2, values[-1:]])
        cumulative = np.concatenate([[0], weights.cumsum()])
        low, high = np.interp([(1 - level) / 2, (1 + level) / 2], cumulative, edges)
        return float(low), float(high)

    def piled_edges(self) -> list[tuple[str, float]]:
        """List each parameter that piles up within half a step of its grid's end, with that end."""
        piles = []
        for parameter in self.model.free:
            values, weights = self.marginal(parameter.name)
            grid = parameter.values
            for end, neighbour in ((grid[0], grid[1]), (grid[-1], grid[-2])):
                mass = weights[np.abs(values - end) < abs(neighbour - end) / 2].sum()
                if len(grid) > 3 and mass > _PILED:
                    piles.append((parameter.name, float(end)))
        return piles

    def mode(self) -> dict[str, float]:
        """The point of most weight."""
        place = np.unravel_index(self.log_joint.argmax(), self.log_joint.shape)
        return {
            name: float(np.broadcast_to(values, self.log_joint.shape)[place])
            for name, values in self.points.items()
        }
