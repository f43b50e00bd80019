"""Overdispersion: counts that scatter more than binomial ones do (Schütt et al. 2016).

As in psignifit, the probability behind each row of counts has itself a variance of η² p (1 − p).
A count of n trials is then beta-binomial, and varies 1 + (n − 1) η² times as much as a binomial
one. Half of η's prior is at 0, for a steady observer, and the other half is Beta(1, 2).
"""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import gammaln
from typing_extensions import override

from engine.arrays import Array, Columns, log, normalise, take
from engine.inference.fitting import MaximumLikelihood
from engine.models.model import Model
from engine.models.observations import Observations
from engine.models.parameters import Parameter

# η's place in its prior, from 0 to 1. No name in a config has a space.
ETA_QUANTILE = Parameter("eta quantile", np.array([0.0, 1.0]))
_STEADY = 1e-3  # a smaller η changes nothing
_LEAST_RATIO = 1.05  # of variances; if even the greatest η gives less, η is left out
_PLACES = (np.arange(100) + 0.5) / 100


def eta_at(quantile: Array) -> Array:
    """Give η at some quantiles of its prior."""
    return np.asarray(1 - np.sqrt(np.minimum(2 * (1 - quantile), 1)))


def can_show_overdispersion(model: Model, data: Observations) -> bool:
    """Say whether enough rows have several trials. Single trials are binomial whatever η is."""
    has_repeats = model.likelihood.discrete and data.trials > len(data)
    return bool(has_repeats and variance_ratio(np.ones(1), data)[0] > _LEAST_RATIO)


@dataclass(frozen=True, eq=False)
class Overdispersed(Model):
    """A model of choices with `ETA_QUANTILE` as its last parameter. Make one with `of`."""

    @classmethod
    def of(cls, model: Model) -> "Overdispersed":
        """Add overdispersion to a model."""
        keys = {field.name: getattr(model, field.name) for field in fields(Model)}
        keys["parameters"] = (*model.parameters, ETA_QUANTILE)
        return cls(**keys)

    @override
    def log_likelihood(self, data: Observations, points: Columns) -> Array:
        """Give the beta-binomial log likelihood at points of shape (points,).

        With more than two answers it is Dirichlet-multinomial.
        """
        eta = eta_at(points[ETA_QUANTILE.name])
        steady = eta < _STEADY
        total = np.zeros(len(eta))
        if steady.any():
            total[steady] = super().log_likelihood(data, take(points, steady))
        if not steady.all():
            concentration = np.maximum(eta[~steady] ** -2 - 1, 1e-9)
            total[~steady] = self._scattered(data, take(points, ~steady), concentration)
        return total

    def _scattered(self, data: Observations, points: Columns, concentration: Array) -> Array:
        total = np.zeros(len(concentration))
        for part in data.in_chunks(4 * len(concentration)):
            rows, outcomes, counts = part.terms
            shapes = self.table(part.stimuli, points)[outcomes, rows] * concentration
            total += _log_rising(shapes, counts).sum(axis=0)
        sizes, rows_of_size = np.unique(data.counts.sum(axis=1), return_counts=True)
        by_size = gammaln(concentration + sizes[:, None]) - gammaln(concentration)
        return np.asarray(total - rows_of_size @ by_size)


def _log_rising(shapes: Array, counts: Array) -> Array:
    """Give log(a (a + 1) … (a + k − 1)), for a of shape (terms, points) and k of shape (terms,)."""
    logs = log(shapes)
    several = counts > 1
    rest = shapes[several]
    logs[several] += gammaln(rest + counts[several, None]) - gammaln(rest + 1)
    return logs


def variance_ratio(eta: Array, data: Observations) -> Array:
    """Give how many times as much a typical trial's count varies as a binomial one would."""
    trials = data.counts.sum(axis=1)
    return np.asarray(1 + (np.average(trials, weights=trials) - 1) * eta**2)


def rough_eta_posterior(best: MaximumLikelihood, data: Observations) -> tuple[Array, Array]:
    """Weigh η with the other parameters held at their best values.

    Returns:
        Evenly spaced values of `ETA_QUANTILE`, and the probability of each.
    """
    points = {name: np.repeat(values, len(_PLACES)) for name, values in best.points.items()}
    logs = Overdispersed.of(best.model).log_likelihood(data, points | {ETA_QUANTILE.name: _PLACES})
    # With more scatter, more values of the other parameters fit nearly as well.
    room = min(len(best.unit), len(data)) / 2 * np.log(variance_ratio(eta_at(_PLACES), data))
    return _PLACES, normalise(logs + room)


def rough_variance_ratio(best: MaximumLikelihood, data: Observations) -> float:
    """Give the `variance_ratio` at the median of `rough_eta_posterior`, to scale a deviance by."""
    if not can_show_overdispersion(best.model, data) or best.log_likelihood == -np.inf:
        return 1.0
    places, weights = rough_eta_posterior(best, data)
    return float(variance_ratio(eta_at(places[np.searchsorted(weights.cumsum(), 0.5)]), data))
