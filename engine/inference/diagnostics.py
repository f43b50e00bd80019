"""Checks on a fitted model: does it fit at all, and were its bounds wide enough?"""

import numpy as np

from engine.arrays import Array, stream
from engine.inference.fitting import Fit
from engine.models.observations import Observations
from engine.posteriors.posterior import Posterior

_SIMULATIONS = 2000
_PILED = 0.5  # posterior mass on one end of a grid


def absolute_fit(best: Fit, data: Observations, seed: int = 0) -> float:
    """The share of data sets simulated from the fit that stray from it as far as the real one.

    Trials are pooled into cells by predicted probability and by thirds of each stimulus dimension
    in turn; the measure is the cells' deviance. Simulated sets are not refitted, so the test errs
    toward accepting a model.
    """
    predicted = best.model.predict(data.stimuli, best.points).T
    trials = data.counts.sum(axis=1)
    level = np.digitize(predicted[:, 1], [0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
    rng = stream(seed)
    shares = []
    for values in data.stimuli.values():
        third = np.digitize(values, np.quantile(values, [1 / 3, 2 / 3]))
        cell = np.unique(level * 3 + third, return_inverse=True)[1]
        seen, expected = (
            np.stack([np.bincount(cell, column) for column in counts.T], axis=1)
            for counts in (data.counts, predicted * trials[:, None])
        )
        totals = seen.sum(axis=1).astype(int)
        chances = expected / expected.sum(axis=1, keepdims=True)
        simulated = rng.multinomial(totals, chances, (_SIMULATIONS, len(totals)))
        as_far = _deviance(simulated, expected) >= _deviance(seen, expected) - 1e-9
        shares.append((as_far.sum() + 1) / (_SIMULATIONS + 1))
    return float(min(1.0, min(shares) * len(shares)))  # Bonferroni over the dimensions


def _deviance(counts: Array, expected: Array) -> Array:
    ratio = np.maximum(counts, 1e-300) / np.maximum(expected, 1e-300)
    return np.asarray(2 * (counts * np.log(ratio)).sum(axis=(-1, -2)))


def piled_edges(posterior: Posterior) -> list[tuple[str, float]]:
    """Each parameter whose posterior piles up within half a step of its grid's end, and the end."""
    piles = []
    for parameter in posterior.model.free:
        values, weights = posterior.marginal(parameter.name)
        grid = parameter.values
        for end, neighbour in ((grid[0], grid[1]), (grid[-1], grid[-2])):
            mass = weights[np.abs(values - end) < abs(neighbour - end) / 2].sum()
            if len(grid) > 3 and mass > _PILED:
                piles.append((parameter.name, float(end)))
    return piles
