"""The posterior and evidence over the continuous prior, by importance sampling.

A mixture with one Student distribution on each of the likelihood's local maxima, and one over all
that the bounds allow, is refitted to its own weighted draws until enough of them count. It also
gains a distribution wherever a draw weighs far too much, and so creeps along curved ridges.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from engine.arrays import Array, at_least, log_sum_exp, normalise, stream
from engine.inference.fitting import MaximumLikelihood
from engine.inference.optimiser import UNIFORM_PRECISION, LikelihoodPoints
from engine.inference.overdispersion import (
    Overdispersed,
    can_show_overdispersion,
    eta_at,
    rough_eta_posterior,
    variance_ratio,
)
from engine.models.model import Model
from engine.models.observations import Observations
from engine.posteriors.posterior import Posterior, effective_share

LogLikelihood = Callable[[Array], Array]  # from unit coordinates, (points, free parameters)

_TAILS = 5  # degrees of freedom
_DRAWS = 4000  # in a round; down to half of that, to keep to _CELLS
_CELLS = 1_000_000  # draws times rows
_FEW_DRAWS = 1000  # in the first round, which only shapes the mixture; and in all, with many rows
_MANY_ROWS = 5000
_QUADRATIC = 0.1  # the RMS error in log likelihood within which a quadratic may stand in for it
_ROUNDS = 12
_ENOUGH = 0.25  # effective share of the draws
_HEAVY = 8  # times the mean weight
_MOST_ADDED = 10  # distributions, in a round
_SPREAD_EVENLY = 0.1  # share of the draws, so that no peak is written off unseen
_TAIL = 0.35  # share of the draws that go where η is large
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

    def with_eta(self, best: MaximumLikelihood, data: Observations) -> "_Mixture":
        """Add overdispersion as a last coordinate. Each peak gets a wider twin that has some."""
        places, weights = rough_eta_posterior(best, data)
        twins = []
        for half in (places < 0.5, places > 0.5):
            own = weights[half] + 1e-200
            centre = np.average(places[half], weights=own)
            ratio = np.average(variance_ratio(eta_at(places[half]), data), weights=own)
            # The twin is wider by that ratio, but no wider than the bounds.
            flat = UNIFORM_PRECISION * np.eye(len(best.unit))
            spreads = np.linalg.inv(np.linalg.inv(self.spreads) / ratio + flat * (1 - 1 / ratio))
            spreads = np.pad(spreads, ((0, 0), (0, 1), (0, 1)))
            spreads[:, -1, -1] = np.average((places[half] - centre) ** 2, weights=own) + 1e-4
            centres = np.pad(self.centres, ((0, 0), (0, 1)), constant_values=centre)
            twins.append(_Mixture(self.mass, centres, spreads))
        return twins[0].joined(twins[1], weights[places > 0.5].sum())

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, int]:
        """Give draws within the bounds, each peak's log density at them, and the tries it took."""
        peaks, dimensions = self.centres.shape
        shares = (1 - _SPREAD_EVENLY) * self.mass + _SPREAD_EVENLY / peaks
        roots = np.linalg.cholesky(self.spreads + 1e-18 * np.eye(dimensions))
        unit = np.empty((dimensions, 0))  # coordinates first, which is much faster for so few
        tries = 0
        while unit.shape[1] < count and tries < 1000 * count:
            share_inside = max(unit.shape[1] / tries, 0.1) if tries else 1
            size = int((count - unit.shape[1]) / share_inside) + 50
            z = rng.standard_normal((dimensions, size))
            z /= np.sqrt(rng.chisquare(_TAILS, size) / _TAILS)
            parts = np.split(z, rng.multinomial(size, shares / shares.sum()).cumsum()[:-1], axis=1)
            each = zip(self.centres, roots, parts, strict=True)
            drawn = np.hstack([centre[:, None] + root @ part for centre, root, part in each])
            unit = np.hstack([unit, drawn[:, ((drawn > 0) & (drawn < 1)).all(axis=0)]])
            tries += size
        z = np.linalg.inv(roots) @ (unit - self.centres[..., None])
        power = (_TAILS + dimensions) / 2
        heights = gammaln(power) - gammaln(_TAILS / 2) - dimensions / 2 * np.log(_TAILS * np.pi)
        heights += np.log(shares) - np.linalg.slogdet(roots)[1]
        squares = np.einsum("pdn,pdn->pn", z, z)
        return unit.T, heights[:, None] - power * np.log(1 + squares / _TAILS), tries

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

    Returns:
        The posterior. If the trials can show overdispersion, that is its last parameter.
    """
    model = best.model
    possible = best.log_likelihood > -np.inf
    if possible and can_show_overdispersion(model, data):
        model = Overdispersed.of(model)
    if not (possible and model.free):
        only = Posterior(model, best.points, np.array([best.log_likelihood]))
        return Draws(only, best.unit[None])
    mixture = _Mixture.at(best.model, best.maxima)
    if model is not best.model:
        mixture = mixture.with_eta(best, data)

    def exact(unit: Array) -> Array:
        return model.log_likelihood(data, model.at(unit))

    rng = stream(seed)
    if len(data) > _MANY_ROWS and (quadratic := _quadratic(exact, mixture, rng)):
        return _adapted(model, data, quadratic, mixture, _DRAWS, rng)
    mixture = mixture.joined(_Mixture.broad(len(model.free)), _BROAD)
    count = int(np.clip(_CELLS / len(data), _DRAWS / 2, _DRAWS))
    if len(data) > _MANY_ROWS:
        count = _FEW_DRAWS
    return _adapted(model, data, exact, mixture, count, rng)


def _adapted(
    model: Model,
    data: Observations,
    log_likelihood: LogLikelihood,
    mixture: _Mixture,
    count: int,
    rng: np.random.Generator,
) -> Draws:
    """Refit the mixture to its own weighted draws, until enough of them count."""
    for size in (_FEW_DRAWS, *[count] * _ROUNDS):
        unit, densities, tries = mixture.draw(size, rng)
        log_weights = model.log_prior(unit) + log_likelihood(unit) - log_sum_exp(densities, axis=0)
        enough = effective_share(log_weights) > _ENOUGH
        if enough and size == count:
            break
        mixture = mixture.refitted(unit, _flattened(log_weights) * normalise(densities, axis=0))
        weights = normalise(log_weights)
        heaviest = np.argsort(-weights)[:_MOST_ADDED]
        heaviest = heaviest[weights[heaviest] > _HEAVY / len(unit)]
        if len(heaviest) and not enough:
            added = _Mixture.at(model, LikelihoodPoints.at(model, data, unit[heaviest]))
            mixture = mixture.joined(added, min(0.3, weights[heaviest].sum()))
        if size != count and isinstance(model, Overdispersed):
            mixture = mixture.joined(_scattered_tail(unit, _flattened(log_weights)), _TAIL)
    return Draws(Posterior(model, model.at(unit), log_weights - np.log(tries)), unit)


def _scattered_tail(unit: Array, weights: Array) -> _Mixture:
    """Make a wide distribution where η is large, for that is what sets the intervals' ends."""
    with_eta = weights * (eta_at(unit[:, -1]) ** 2 + 1e-6)
    tail = _Mixture.broad(unit.shape[1]).refitted(unit, with_eta[None])
    return replace(tail, spreads=2 * tail.spreads)


def _quadratic(
    exact: LogLikelihood, mixture: _Mixture, rng: np.random.Generator
) -> LogLikelihood | None:
    """Fit a quadratic to a costly log likelihood, and give it if it is as good as exact.

    With many trials it mostly is, and thousands of draws then cost no more than the few dozen here.
    """
    peak = mixture.mass.argmax()
    centre = mixture.centres[peak]
    whitening = np.linalg.inv(np.linalg.cholesky(mixture.spreads[peak])).T
    first, second = np.triu_indices(len(centre) + 1)

    def terms(unit: Array) -> Array:
        z = np.column_stack([np.ones(len(unit)), (unit - centre) @ whitening])
        return np.asarray(z[:, first] * z[:, second])

    unit = mixture.draw(3 * len(first), rng)[0]
    logs = exact(unit)
    if not np.isfinite(logs).all():
        return None
    weights = np.exp((logs - logs.max()) / 4)  # far out, an error matters less
    coefficients = np.linalg.lstsq(terms(unit) * weights[:, None], logs * weights)[0]
    error = np.sqrt(np.average((terms(unit) @ coefficients - logs) ** 2, weights=weights**2))
    curvature = np.zeros((len(centre) + 1,) * 2)
    curvature[first, second] = coefficients
    falls_away = np.linalg.eigvalsh((curvature + curvature.T)[1:, 1:]).max() < 0
    if error > _QUADRATIC or not falls_away or (weights > 0.3).sum() < 2 * len(first):
        return None
    return lambda unit: terms(unit) @ coefficients


def _flattened(log_weights: Array) -> Array:
    """Even the weights out, so that the next round does not narrow onto a few lucky draws."""
    for power in 0.7 ** np.arange(60):
        if effective_share(power * log_weights) > _ENOUGH:
            return normalise(power * log_weights)
    return np.ones(len(log_weights))
