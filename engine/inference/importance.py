"""The posterior and evidence over the continuous prior, by importance sampling.

A mixture with one Student distribution on each of the likelihood's local maxima, and one over all
that the bounds allow, is refitted to its own weighted draws until enough of them count. It also
gains a distribution wherever a draw weighs far too much, and so creeps along curved ridges.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # loads scipy.stats, which is slow, on first use

from engine.arrays import Array, at_least, log_sum_exp, normalise, stream
from engine.inference.fitting import MaximumLikelihood
from engine.inference.optimiser import LikelihoodPoints
from engine.models.model import Model
from engine.models.observations import Observations
from engine.posteriors.posterior import Posterior, effective_share

_TAILS = 5  # degrees of freedom
_LEAST_DRAWS = 60  # in a round, for each free parameter and each weighty peak
_MOST_DRAWS = 4000
_CELLS = 20_000_000  # draws times stimuli in a round, within those limits
_ROUNDS = 12
_ENOUGH = 0.25  # effective share of the draws
_HEAVY = 8  # times the mean weight
_MOST_ADDED = 10  # distributions, in a round
_SPREAD_EVENLY = 0.1  # share of the draws, so that no peak is written off unseen
_BROAD = 0.1  # share of the first round's draws, for plateaus that have no peak


@dataclass(frozen=True)
class Draws:
    """A continuous posterior, as weighted points.

    Attributes:
        posterior: The points and their weights, which also give the evidence.
        unit: Its points in unit coordinates, (points, free parameters).
    """

    posterior: Posterior
    unit: Array

    @property
    def reliable(self) -> bool:
        """Whether enough of the points count."""
        return effective_share(self.posterior.log_joint) > _ENOUGH

    def resampled(self, count: int) -> Array:
        """Give equally weighted points in unit coordinates, (count, free parameters)."""
        comb = (np.arange(count) + 0.5) / count
        rows = np.searchsorted(self.posterior.weights.cumsum(), comb)
        return np.asarray(self.unit[np.minimum(rows, len(self.unit) - 1)])


@dataclass(frozen=True)
class _Mixture:
    """Student distributions over unit coordinates."""

    mass: Array  # (peaks,) each one's share of the posterior, as far as is known
    centres: Array  # (peaks, free parameters)
    spreads: Array  # (peaks, free, free)

    @classmethod
    def at(cls, model: Model, points: LikelihoodPoints) -> "_Mixture":
        """Make Laplace's approximation at each point."""
        # Against a bound, it is the slope that confines the posterior.
        slopes = points.gradient * ((points.unit == 0) | (points.unit == 1))
        spreads = np.linalg.inv(points.precision + slopes[..., None] ** 2 * np.eye(len(model.free)))
        log_joint = points.log_likelihood + at_least(model.log_prior(points.unit), -1e3)
        return cls(normalise(log_joint + np.linalg.slogdet(spreads)[1] / 2), points.unit, spreads)

    @classmethod
    def broad(cls, dimensions: int) -> "_Mixture":
        """Make one distribution over all that the bounds allow."""
        return cls(np.ones(1), np.full((1, dimensions), 0.5), np.eye(dimensions)[None] / 6)

    def joined(self, other: "_Mixture", share: float) -> "_Mixture":
        """Give `share` of the mass to the other's distributions."""
        return _Mixture(
            np.concatenate([(1 - share) * self.mass, share * other.mass]),
            np.concatenate([self.centres, other.centres]),
            np.concatenate([self.spreads, other.spreads]),
        )

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, int]:
        """Give draws within the bounds, each peak's log density at them, and the tries it took."""
        peaks, dimensions = self.centres.shape
        shares = (1 - _SPREAD_EVENLY) * self.mass + _SPREAD_EVENLY / peaks
        roots = np.linalg.cholesky(self.spreads + 1e-18 * np.eye(dimensions))
        student = scipy.stats.multivariate_t(np.zeros(dimensions), df=_TAILS, seed=rng)
        unit = np.empty((0, dimensions))
        tries = 0
        while len(unit) < count and tries < 1000 * count:
            peak = rng.choice(peaks, count // 4, p=shares)
            z = student.rvs(len(peak)).reshape(-1, dimensions, 1)
            drawn = self.centres[peak] + (roots[peak] @ z)[..., 0]
            unit = np.vstack([unit, drawn[((drawn > 0) & (drawn < 1)).all(axis=1)]])
            tries += len(peak)
        densities = [
            student.logpdf(np.linalg.solve(root, (unit - centre).T).T)
            + np.log(share)
            - np.log(np.diag(root)).sum()
            for share, centre, root in zip(shares, self.centres, roots, strict=True)
        ]
        return unit, np.array(densities), tries

    def refitted(self, unit: Array, weights: Array) -> "_Mixture":
        """Fit each peak to its own weights, (peaks, draws). With few, it stays much as it was."""
        mass = weights.sum(axis=1)
        weights = weights / (mass[:, None] + 1e-300)
        effective = np.where(mass > 1e-100, 1 / ((weights**2).sum(axis=1) + 1e-300), 0)
        trust = (effective / (effective + unit.shape[1] + 2))[:, None]
        centres = trust * (weights @ unit) + (1 - trust) * self.centres
        apart = unit - centres[:, None]
        spreads = (apart * weights[..., None]).transpose(0, 2, 1) @ apart
        spreads = trust[..., None] * spreads + (1 - trust[..., None]) * self.spreads
        return _Mixture(mass / mass.sum(), centres, spreads)


def importance_sample(best: MaximumLikelihood, data: Observations, seed: int = 0) -> Draws:
    """Integrate the likelihood over the continuous prior (Cooke Eq. 2).

    Args:
        best: The fit to these trials, which knows where the peaks are.
        data: The trials.
        seed: Fixes the draws.
    """
    model = best.model
    dimensions = len(best.unit)
    rng = stream(seed)
    if not dimensions or best.log_likelihood == -np.inf:
        only = Posterior(model, best.points, np.array([best.log_likelihood]))
        return Draws(only, best.unit[None])
    mixture = _Mixture.at(model, best.maxima)
    least = dimensions * _LEAST_DRAWS * min(1 / (mixture.mass @ mixture.mass), 8)
    count = int(max(least, min(_CELLS / len(data), _MOST_DRAWS)))
    mixture = mixture.joined(_Mixture.broad(dimensions), _BROAD)
    for _ in range(_ROUNDS):
        unit, densities, tries = mixture.draw(count, rng)
        log_joint = model.log_prior(unit) + model.log_likelihood(data, model.at(unit))
        log_weights = log_joint - log_sum_exp(densities, axis=0)
        if effective_share(log_weights) > _ENOUGH:
            break
        mixture = mixture.refitted(unit, _flattened(log_weights) * normalise(densities, axis=0))
        weights = normalise(log_weights)
        heaviest = np.argsort(-weights)[:_MOST_ADDED]
        heaviest = heaviest[weights[heaviest] > _HEAVY / len(unit)]
        if len(heaviest):
            added = _Mixture.at(model, LikelihoodPoints.at(model, data, unit[heaviest]))
            mixture = mixture.joined(added, min(0.3, weights[heaviest].sum()))
    return Draws(Posterior(model, model.at(unit), log_weights - np.log(tries)), unit)


def _flattened(log_weights: Array) -> Array:
    """Even the weights out, so that the next round does not narrow onto a few lucky draws."""
    for power in 0.7 ** np.arange(60):
        if effective_share(power * log_weights) > _ENOUGH:
            return normalise(power * log_weights)
    return np.ones(len(log_weights))
