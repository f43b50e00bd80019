"""Continuous-prior evidence for tables too large for particles, by importance sampling.

So many trials leave one narrow peak, at the maximum-likelihood fit. A Student distribution starts
there and is refitted to its own weighted draws until enough of them count.
"""

import numpy as np
from scipy.special import gammaln

from engine.arrays import Array, log_sum_exp, normalise, stream
from engine.inference.fitting import Fit, covariance
from engine.models.observations import Observations

_TAILS = 5
_DRAWS = 60  # for each free parameter, in each round
_ROUNDS = 12
_ENOUGH = 0.25  # effective share of the draws


def sampled_evidence(
    best: Fit, data: Observations, seed: int = 0
) -> tuple[float, dict[str, float]]:
    """The log evidence, and each free parameter's posterior mean."""
    model, rng, dimensions = best.model, stream(seed), len(best.unit)
    if not dimensions or best.log_likelihood == -np.inf:
        return best.log_likelihood, {p.name: best.parameters[p.name] for p in model.free}
    centre, spread = best.unit, covariance(best, data)
    for _ in range(_ROUNDS):
        unit, log_proposal, attempts = _draw(centre, spread, _DRAWS * dimensions, rng)
        log_weights = (
            model.log_prior(unit) + model.log_likelihood(data, model.at(unit)) - log_proposal
        )
        weights = normalise(log_weights)
        if _counting(weights) > _ENOUGH:
            break
        # Flattened weights keep the next round from narrowing onto a few lucky draws.
        flattened = (normalise(power * log_weights) for power in 0.7 ** np.arange(60))
        softer = next((w for w in flattened if _counting(w) > _ENOUGH), np.ones(len(unit)))
        centre = np.average(unit, axis=0, weights=softer)
        spread = np.atleast_2d(np.cov(unit.T, aweights=softer))
    means = {name: float(values @ weights) for name, values in model.at(unit).items()}
    return float(log_sum_exp(log_weights) - np.log(attempts)), means


def _counting(weights: Array) -> float:
    return float(weights.sum() / (len(weights) * (weights @ weights) + 1e-300))


def _draw(
    centre: Array, spread: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array, int]:
    """Draws within the bounds, their log density, and how many were drawn to get them."""
    dimensions, pool = len(centre), 1000 * count
    root = np.linalg.cholesky(spread + 1e-18 * np.eye(dimensions))
    z = rng.standard_normal((pool, dimensions)) / np.sqrt(rng.chisquare(_TAILS, (pool, 1)) / _TAILS)
    unit = centre + z @ root.T
    kept = np.flatnonzero(((unit > 0) & (unit < 1)).all(axis=1))[:count]
    power = (_TAILS + dimensions) / 2
    scale = gammaln(power) - gammaln(_TAILS / 2) - dimensions / 2 * np.log(_TAILS * np.pi)
    density = scale - np.log(np.diag(root)).sum() - power * np.log1p((z[kept] ** 2).sum(1) / _TAILS)
    return unit[kept], density, int(kept[-1]) + 1
