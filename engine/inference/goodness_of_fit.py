"""Whether a fitted model describes the counts of outcomes, and by how much it misses them."""

import numpy as np

from engine.arrays import Array, chunks, stream, take
from engine.inference.fitting import MaximumLikelihood
from engine.inference.optimiser import difference_probes
from engine.models.likelihoods import PROBABILITY_FLOOR, deviance
from engine.models.observations import Observations

_SIMULATIONS = 2000
_LEVELS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)  # of predicted probability, between cells
_TIED = 1e-6  # difference in deviance
_BOTH = ((0, 1), (0, 1))  # axes of a sum over stimuli, or cells, and outcomes


def goodness_of_fit(best: MaximumLikelihood, data: Observations, seed: int = 0) -> float:
    """Test whether the model describes the data at all, by a parametric bootstrap.

    Trials are pooled by predicted probability and by thirds of each stimulus dimension in turn,
    and the statistic is the sum of those tables' deviances. A fit follows its own data's noise, so
    each simulated set is refitted too, with the model taken as linear around the estimate.

    Args:
        best: The fit to these trials.
        data: The trials.
        seed: Fixes the simulated sets.

    Returns:
        The share of simulated sets that stray further from their fit than the real one, with ties
        counted as half. It is roughly uniform if the model is true.
    """
    cell, poolings = _cells(best, data)
    seen = _sum_by_cell(cell, data.counts)
    expected, slopes, information = _linearised(best, data, cell)

    def statistic(counts: Array, means: Array) -> Array:
        tables = (deviance(p @ counts, np.maximum(p @ means, PROBABILITY_FLOOR)) for p in poolings)
        return np.asarray(sum(tables))

    # The gradient of a set's log likelihood follows from its cells' counts, but for a remainder
    # that depends on which trials within a cell gave which response. That is nearly normal.
    scores = slopes / expected[..., None]
    variances, axes = np.linalg.eigh(information - np.tensordot(scores, slopes, _BOTH))
    remainder = np.sqrt(np.maximum(variances, 0))[:, None] * axes.T
    totals = seen.sum(axis=1).astype(int)
    probabilities = expected / expected.sum(axis=1, keepdims=True)
    observed = statistic(seen, expected)
    rng = stream(seed)
    further = 0.0
    for part in chunks(_SIMULATIONS, seen.size):
        sets = part.stop - part.start
        counts = rng.multinomial(totals, probabilities, (sets, len(totals)))
        gradient = np.tensordot(counts - expected, scores, 2)
        gradient += rng.standard_normal(gradient.shape) @ remainder
        moves = _bounded_step(gradient, information, best.unit)
        excess = statistic(counts, expected + np.tensordot(moves, slopes, (1, 2))) - observed
        further += (excess > _TIED).sum() + (np.abs(excess) <= _TIED).sum() / 2
    return float((further + 1) / (_SIMULATIONS + 1))


def excess_error(best: MaximumLikelihood, data: Observations) -> float:
    """Give the RMS by which observed proportions miss the fitted ones, beyond binomial scatter.

    Trials are pooled as in `goodness_of_fit`, and the worst dimension and outcome count.

    Args:
        best: The fit to these trials.
        data: The trials.
    """
    cell, poolings = _cells(best, data)
    fitted = np.broadcast_to(best.model.predict(data.stimuli, best.points).T, data.counts.shape)
    trials = data.counts.sum(axis=1, keepdims=True)
    misses = _sum_by_cell(cell, data.counts - trials * fitted)
    variances = _sum_by_cell(cell, trials * fitted * (1 - fitted))
    totals = _sum_by_cell(cell, trials)
    squares = [(((p @ misses) ** 2 - p @ variances) / (p @ totals)).sum(axis=0) for p in poolings]
    return float(np.sqrt(max(np.max(squares), 0) / data.trials))


def _sum_by_cell(cell: Array, values: Array) -> Array:
    return np.stack([np.bincount(cell, column) for column in values.T], axis=1)


def _cells(best: MaximumLikelihood, data: Observations) -> tuple[Array, list[Array]]:
    """Give each row's cell, and for each dimension the 0/1 matrix that pools cells by it."""
    predicted = best.model.predict(data.stimuli, best.points)[1]
    level = np.digitize(np.broadcast_to(predicted, len(data)), _LEVELS)
    places = [
        3 * level + np.digitize(values, np.quantile(values, [1 / 3, 2 / 3]))
        for values in data.stimuli.values()
    ]
    cell = np.zeros(len(data), int)
    for place in places:
        combined = cell * (place.max() + 1) + place
        _, first, cell = np.unique(combined, return_index=True, return_inverse=True)
    return cell, [(np.unique(p)[:, None] == p[first]).astype(float) for p in places]


def _linearised(
    best: MaximumLikelihood, data: Observations, cell: Array
) -> tuple[Array, Array, Array]:
    """Give expected counts, (cells, outcomes), their slopes, (..., free), and the information."""
    model = best.model
    free = len(best.unit)
    points, step = difference_probes(model, best.unit[None])
    sums = np.zeros((cell.max() + 1, model.outcomes, 1 + free))
    information = np.zeros((free, free))
    for rows in chunks(len(data), 4 * (free + 1)):
        table = model.predict(take(data.stimuli, rows), points)
        # It becomes (stimuli, outcomes, the estimate and then each slope).
        table = table.reshape(model.outcomes, free + 1, -1).transpose(2, 0, 1) + PROBABILITY_FLOOR
        table[..., 1:] = (table[..., 1:] - table[..., :1]) / step[0]
        counts = table * data.counts[rows].sum(axis=1)[:, None, None]
        np.add.at(sums, cell[rows], counts)
        information += np.tensordot(counts[..., 1:], table[..., 1:] / table[..., :1], _BOTH)
    return sums[..., 0] + PROBABILITY_FLOOR, sums[..., 1:], information


def _bounded_step(gradient: Array, information: Array, unit: Array) -> Array:
    """Maximise each row's quadratic log likelihood within the bounds, a coordinate at a time."""
    information = information + 1e-9 * np.eye(len(unit))
    moves = np.zeros_like(gradient)
    for _ in range(100):
        for index, row in enumerate(information):
            wanted = moves[:, index] + (gradient[:, index] - moves @ row) / row[index]
            moves[:, index] = np.clip(wanted, -unit[index], 1 - unit[index])
    return moves
