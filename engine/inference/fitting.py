"""Bounded maximum likelihood (Cooke Eqs. 6 to 8)."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, stream
from engine.inference.optimiser import LikelihoodPoints, local_maxima
from engine.models.model import Model
from engine.models.observations import Observations

STARTS = 100


@dataclass(frozen=True)
class MaximumLikelihood:
    """A model's maximum-likelihood estimate.

    Attributes:
        model: What was fitted.
        maxima: The likelihood's distinct local maxima, the estimate first.
        log_likelihood: Its value at the estimate; -inf if the model forbids a given response.
    """

    model: Model
    maxima: LikelihoodPoints
    log_likelihood: float

    @property
    def unit(self) -> Array:
        """The estimate in unit coordinates, (free parameters,)."""
        return np.asarray(self.maxima.unit[0])

    @property
    def points(self) -> dict[str, Array]:
        """The estimate as `Model.predict` takes it: each free parameter, of shape (1,)."""
        return self.model.at(self.unit[None])

    @property
    def parameters(self) -> dict[str, float]:
        """Every parameter's value, the fixed ones included."""
        fixed = {p.name: p.low for p in self.model.parameters}
        return fixed | {name: float(values[0]) for name, values in self.points.items()}

    @property
    def aic(self) -> float:
        """Akaike's information criterion, which counts the free parameters."""
        return 2 * len(self.unit) - 2 * self.log_likelihood

    @property
    def on_bound(self) -> list[str]:
        """The parameters whose estimate is an end of their grid."""
        near = np.minimum(self.unit, 1 - self.unit) < 1e-6
        return [p.name for p, at_bound in zip(self.model.free, near, strict=True) if at_bound]


def fit(model: Model, data: Observations, starts: int = STARTS, seed: int = 0) -> MaximumLikelihood:
    """Maximise the likelihood (Cooke Eq. 6) between the ends of each parameter's grid.

    Args:
        model: The model to fit. Its priors play no part.
        data: The trials.
        starts: The number of random points from which the optimiser starts.
        seed: Fixes those points.

    Returns:
        The estimate, with any other local maxima that were found.
    """
    rng = stream(seed)
    if model.free:
        maxima = local_maxima(model, data, rng.random((starts, len(model.free))), rng)
    else:
        maxima = LikelihoodPoints.at(model, data, np.empty((1, 0)))
    log_likelihood = model.log_likelihood(data, model.at(maxima.unit[:1]))  # with no floor
    return MaximumLikelihood(model, maxima, float(log_likelihood[0]))
