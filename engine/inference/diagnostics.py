"""Checks on a fitted model: does it describe the data, and by how much does it miss?"""

import numpy as np
from scipy.special import rel_entr

from engine.arrays import Array, chunks, stream, take
from engine.inference.fitting import Fit
from engine.inference.optimiser import difference_probes
from engine.models.likelihoods import PROBABILITY_FLOOR as FLOOR
from engine.models.observations import Observations

_SIMULATIONS = 2000
_LEVELS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)  # of predicted probability, between cells
_TIED = 1e-6  # difference in deviance
_BOTH = ((0, 1), (0, 1))  # axes of a sum over stimuli, or cells, and outcomes


def absolute_fit(best: Fit, data: Observations, seed: int = 0) -> float:
    """Test whether the model describes the data at all, by a parametric bootstrap.

    Trials are pooled by predicted probability and by thirds of each stimulus dimension in turn,
    and the statistic is the sum of those tables' deviances. A fit follows its own data's noise, so
    each simulated set is refitted too, with the model taken as linear around the estimate.

    Args:
        best: The fit to these trials.
        data: The trials.
        seed: Of the simulated sets.

    Returns:
        The share of simulated sets that stray further from their fit than the real one, with ties
        counted as half. It is roughly uniform if the model is true.
    """
    cell, tables = _cells(best, data)
    seen = np.stack([np.bincount(cell, column) for column in data.counts.T], axis=1)
    expected, slopes, information = _linearised(best, data, cell)

    def deviance(counts: Array, means: Array) -> Array:
        terms = (rel_entr(table @ counts, np.maximum(table @ means, FLOOR)) for table in tables)
        return np.asarray(2 * sum(term.sum(axis=(-1, -2)) for term in terms))

    # The gradient of a set's log likelihood follows from its cells' counts, but for a remainder
    # that depends on which trials within a cell gave which response. That is nearly normal.
    scores = slopes / expected[..., None]
    variances, axes = np.linalg.eigh(information - np.tensordot(scores, slopes, _BOTH))
    remainder = np.sqrt(np.maximum(variances, 0))[:, None] * axes.T
    totals, chances = seen.sum(axis=1).astype(int), expected / expected.sum(axis=1, keepdims=True)
    rng, observed, further = stream(seed), deviance(seen, expected), 0.0
    for part in chunks(_SIMULATIONS, seen.size):
        sets = part.stop - part.start
        counts = rng.multinomial(totals, chances, (sets, len(totals)))
        gradient = np.tensordot(counts - expected, scores, 2)
        gradient += rng.standard_normal(gradient.shape) @ remainder
        moves = _bounded_step(gradient, information, best.unit)
        excess = deviance(counts, expected + np.tensordot(moves, slopes, (1, 2))) - observed
        further += (excess > _TIED).sum() + (np.abs(excess) <= _TIED).sum() / 2
    return float((further + 1) / (_SIMULATIONS + 1))


def excess_error(best: Fit, data: Observations) -> float:
    """Give the RMS by which observed shares miss the fitted ones, beyond binomial scatter.

    Trials are pooled as in `absolute_fit`, and the worst dimension and outcome count.
    """
    cell, tables = _cells(best, data)
    chances = np.broadcast_to(best.model.predict(data.stimuli, best.points).T, data.counts.shape)
    trials = data.counts.sum(axis=1, keepdims=True)
    misses, variances, totals = (
        np.stack([np.bincount(cell, column) for column in values.T], axis=1)
        for values in (data.counts - trials * chances, trials * chances * (1 - chances), trials)
    )
    squares = [(((t @ misses) ** 2 - t @ variances) / (t @ totals)).sum(axis=0) for t in tables]
    return float(np.sqrt(max(np.max(squares), 0) / data.trials))


def _cells(best: Fit, data: Observations) -> tuple[Array, list[Array]]:
    """Each stimulus's cell, and for each dimension the 0/1 matrix that pools cells by it."""
    predicted = best.model.predict(data.stimuli, best.points)[1]
    level = np.digitize(np.broadcast_to(predicted, len(data)), _LEVELS)
    places = [
        3 * level + np.digitize(values, np.quantile(values, [1 / 3, 2 / 3]))
        for values in data.stimuli.values()
    ]
    cell = np.zeros(len(data), int)
    for place in places:
        _, first, cell = np.unique(cell * (place.max() + 1) + place, True, True)
    return cell, [(np.unique(p)[:, None] == p[first]).astype(float) for p in places]


def _linearised(best: Fit, data: Observations, cell: Array) -> tuple[Array, Array, Array]:
    """Expected counts (cells, outcomes), their slopes (..., free), and the Fisher information."""
    model, count = best.model, len(best.unit)
    points, step = difference_probes(model, best.unit[None])
    sums = np.zeros((cell.max() + 1, model.outcomes, 1 + count))
    information = np.zeros((count, count))
    for rows in chunks(len(data), 4 * (count + 1)):
        table = model.predict(take(data.stimuli, rows), points).reshape(
            model.outcomes, count + 1, -1
        )
        table = table.transpose(2, 0, 1) + FLOOR  # (stimuli, outcomes, the estimate and each probe)
        table[..., 1:] = (table[..., 1:] - table[..., :1]) / step[0]
        counts = table * data.counts[rows].sum(axis=1)[:, None, None]
        np.add.at(sums, cell[rows], counts)
        information += np.tensordot(counts[..., 1:], table[..., 1:] / table[..., :1], _BOTH)
    return sums[..., 0] + FLOOR, sums[..., 1:], information


def _bounded_step(gradient: Array, information: Array, unit: Array) -> Array:
    """Maximise each row's quadratic log likelihood within the bounds, a coordinate at a time."""
    information = information + 1e-9 * np.eye(len(unit))
    moves = np.zeros_like(gradient)
    for _ in range(100):
        for index, row in enumerate(information):
            wanted = moves[:, index] + (gradient[:, index] - moves @ row) / row[index]
            moves[:, index] = np.clip(wanted, -unit[index], 1 - unit[index])
    return moves
