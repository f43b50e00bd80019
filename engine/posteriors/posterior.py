"""A model's posterior: weights on a set of points, however the points were made."""

from functools import cached_property

import numpy as np

from engine.arrays import Array, Columns, exp, log, normalise
from engine.errors import DesignError
from engine.models.model import Model
from engine.models.observations import Observations

_AT_A_BOUND = 0.5  # the posterior mass on one end of a grid that is worth a warning


def effective_share(log_weights: Array) -> float:
    """Give the effective sample size of weighted points as a share of them; 0 if none is left."""
    weights = normalise(log_weights)
    return float(1 / (len(weights) * (weights @ weights))) if weights.any() else 0.0


class Posterior:
    """The posterior over one model's parameters. It never changes: `after` returns a new one.

    Args:
        model: The model whose parameters these are.
        points: The free parameters' values; each broadcasts to the shape of `log_joint`.
        log_joint: The logarithm of prior times likelihood at each point.
    """

    def __init__(self, model: Model, points: Columns, log_joint: Array) -> None:
        self.model = model
        self.points = points
        self.log_joint = log_joint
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
        """The log probability of the trials under the model, in nats (Cooke Eq. 2)."""
        return float(self.peak + log(self._relative_weights.sum()))

    @cached_property
    def weights(self) -> Array:
        """Each point's probability, in the shape of `log_joint`."""
        return np.asarray(self._relative_weights / max(1.0, self._relative_weights.sum()))

    @cached_property
    def _relative_weights(self) -> Array:
        return exp(self.log_joint - max(self.peak, -1e300))

    def marginal(self, name: str) -> tuple[Array, Array]:
        """Give one parameter's posterior, with the others summed out.

        Args:
            name: A free parameter.

        Returns:
            Its values in ascending order, and the probability of each.

        Raises:
            DesignError: If the model has no such free parameter.
        """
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
        """Give a parameter's central credible interval.

        Each point's weight is spread halfway to its neighbours.

        Args:
            name: A free parameter.
            level: The probability that the interval holds.

        Returns:
            The low and the high end, in the parameter's units.
        """
        values, weights = self.marginal(name)
        edges = np.concatenate([values[:1], (values[1:] + values[:-1]) / 2, values[-1:]])
        cumulative = np.concatenate([[0], weights.cumsum()])
        low, high = np.interp([(1 - level) / 2, (1 + level) / 2], cumulative, edges)
        return float(low), float(high)

    def mass_at_bounds(self) -> list[tuple[str, float]]:
        """List each parameter that lies mostly within half a step of a bound, with that bound."""
        at_bounds = []
        for parameter in self.model.free:
            values, weights = self.marginal(parameter.name)
            grid = parameter.values
            for end, neighbour in ((grid[0], grid[1]), (grid[-1], grid[-2])):
                mass = weights[np.abs(values - end) < abs(neighbour - end) / 2].sum()
                if len(grid) > 3 and mass > _AT_A_BOUND:
                    at_bounds.append((parameter.name, float(end)))
        return at_bounds

    def mode(self) -> dict[str, float]:
        """Give the free parameters' values at the most probable point."""
        place = np.unravel_index(self.log_joint.argmax(), self.log_joint.shape)
        return {
            name: float(np.broadcast_to(values, self.log_joint.shape)[place])
            for name, values in self.points.items()
        }
