"""Whether a fitted model describes the responses, and by how much it misses them."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc

from engine.arrays import Array, chunks, take
from engine.inference.fitting import MaximumLikelihood
from engine.inference.optimiser import difference_probes
from engine.inference.residuals import Residuals
from engine.models.likelihoods import PROBABILITY_FLOOR
from engine.models.measured import Measured
from engine.models.observations import Observations

_WAVES = 10  # along each stimulus dimension
_SLOPE_WAVES = 2  # of those, for a change in the curve's slope
_LEVELS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)  # of predicted probability, between cells
_NEGLIGIBLE = 1e-6  # a variance, an information, or a distance from a bound
_SHAPES = 6  # polynomials of a response's rank; the first two may also change with the stimulus
_RANK_WAVES = 4  # along each stimulus dimension, for those two
_MOST_STIMULI = 300  # over which a density's expectations are taken
_CHANCE_GAP = 0.87  # over √n, the mean of the greatest gap between n ranks and a uniform spread


def goodness_of_fit(best: MaximumLikelihood, data: Observations) -> float:
    """Test whether trials at similar stimuli miss the fit in the same direction.

    This is a score test against smooth departures, after le Cessie and van Houwelingen (1995).
    A trial's scores are its residuals times some waves over the stimuli, less what the fitted
    parameters absorb. The statistic sums the products of the scores of every two trials. Under a
    true model a residual averages zero whatever came before, so adaptive trials are tested alike.
    A density is tested on the ranks of the responses instead, as `_smooth_test` says.

    Args:
        best: The fit to these trials.
        data: The trials, in any order.

    Returns:
        The p value, from a scaled chi-square with the statistic's mean and variance. It is about
        uniform if the model is true, and 1 if the parameters leave nothing to test.
    """
    if isinstance(best.model.likelihood, Measured):
        return _smooth_test(best, data) if best.log_likelihood > -np.inf else 0.0
    chances, slopes = _chances_and_slopes(best, data)
    outcomes = len(chances)
    tested = slice(1 if outcomes == 2 else 0, None)  # two outcomes mirror each other
    ranks = _ranks(data)

    def patterns(rows: slice) -> Array:
        return _patterns([(each[rows], waves) for each, waves in ranks], chances[tested, rows])

    size = patterns(slice(1)).size
    parts = list(chunks(len(data), 2 * outcomes * size))
    trials = data.counts.sum(axis=1)
    fit_scores = slopes / chances
    information = np.einsum("for,gor->fg", trials * slopes, fit_scores)
    weighted = (trials * slopes[:, tested]).transpose(1, 2, 0)
    overlap = np.sum([patterns(rows) @ weighted[:, rows] for rows in parts], axis=0)
    absorbed = np.vstack(overlap) @ np.linalg.inv(information + _NEGLIGIBLE * np.eye(len(slopes)))

    # A trial's product with itself is left out: one rare response could make it any size.
    total = np.zeros(size)
    covariance = np.zeros((size, size))
    own_products = 0.0
    own_variance = 0.0
    for rows in parts:
        expected = trials[rows] * chances[:, rows]
        # These are what a trial would give with each outcome, on the last two axes.
        residuals = np.eye(outcomes)[tested, :, None] - chances[tested, None, rows]
        scores = (residuals[:, None] * patterns(rows)[:, :, None]).reshape(size, outcomes, -1)
        scores -= np.tensordot(absorbed, fit_scores[..., rows], 1)
        total += np.tensordot(scores, data.counts[rows].T, 2)
        covariance += (expected * scores).reshape(size, -1) @ scores.reshape(size, -1).T
        products = np.einsum("sor,spr->opr", scores, scores)
        own_products += np.einsum("ro,oor->", data.counts[rows], products)
        own_variance += np.einsum("or,pr,opr->", expected, chances[:, rows], products**2)

    mean = np.trace(covariance)
    statistic = max(total @ total - own_products + mean, 0)
    scale = (max(np.sum(covariance**2) - own_variance, 0) + _NEGLIGIBLE**2) / (mean + _NEGLIGIBLE)
    return float(chdtrc((mean + _NEGLIGIBLE) / scale, statistic / scale))


def excess_error(best: MaximumLikelihood, data: Observations) -> float:
    """Give the RMS by which observed proportions miss the fitted ones, beyond binomial scatter.

    Trials are pooled by predicted probability and by thirds of each stimulus dimension in turn,
    and the worst dimension and outcome count. For a density, it is the greatest gap between the
    observed and the fitted cumulative distribution in any such third, beyond chance.

    Args:
        best: The fit to these trials.
        data: The trials.
    """
    if isinstance(best.model.likelihood, Measured):
        return _excess_gap(best, data)
    fitted = np.broadcast_to(best.model.predict(data.stimuli, best.points).T, data.counts.shape)
    trials = data.counts.sum(axis=1, keepdims=True)
    level = np.digitize(fitted[:, 1], _LEVELS)
    worst = 0.0
    for values in data.stimuli.values():
        cell = 3 * level + np.digitize(values, np.quantile(values, [1 / 3, 2 / 3]))
        pooling = np.unique(cell)[:, None] == cell
        misses = pooling @ (data.counts - trials * fitted)
        variances = pooling @ (trials * fitted * (1 - fitted))
        worst = max(worst, ((misses**2 - variances) / (pooling @ trials)).sum(axis=0).max())
    return float(np.sqrt(worst / data.trials))


def _smooth_test(best: MaximumLikelihood, data: Observations) -> float:
    """Test whether the responses' ranks in their fitted densities are uniform (Neyman 1937).

    The departures are polynomials of the ranks, some of them times waves over the stimuli. Their
    covariance is that which the model itself expects, less what the fitted parameters absorb.
    """
    model = best.model
    assert isinstance(model.likelihood, Measured)
    waves = [_waves(each, min(count, _RANK_WAVES)) for each, count in _ranks(data)]
    patterns = np.vstack([np.empty((0, len(data))), *waves])
    observed = _departures(Residuals.of_trials(model, best.unit, data), patterns).sum(axis=1)

    rows, repeats = data.typical_rows(_MOST_STIMULI)
    stimuli = take(data.stimuli, rows)
    expected = model.likelihood.expected(stimuli, model.distribution(stimuli, best.points))
    residuals = Residuals.of_runs(model, best.unit, expected)
    own, _, chances = expected.terms
    roots = np.sqrt(chances * repeats[own])
    departures = (roots * _departures(residuals, patterns[:, rows[own]])).T
    scores = (roots * residuals.scores[_is_inside(best)]).T
    departures -= scores @ np.linalg.lstsq(scores, departures, rcond=1e-7)[0]

    variances, axes = np.linalg.eigh(departures.T @ departures)
    # The 1 plays down a departure that a single rare response could make any size.
    statistic = np.sum((observed @ axes) ** 2 / (variances + 1))
    weights = variances / (variances + 1) + _NEGLIGIBLE
    scale = np.sum(weights**2) / weights.sum()
    return float(chdtrc(weights.sum() / scale, statistic / scale))


def _departures(residuals: Residuals, patterns: Array) -> Array:
    """Give functions of each response, (functions, responses), whose mean a true model makes 0."""
    shapes = legvander(2 * residuals.ranks - 1, _SHAPES) * np.sqrt(2 * np.arange(_SHAPES + 1) + 1)
    shapes = shapes.T[1:]
    functions = [shapes, shapes[0] * patterns, shapes[1] * patterns]
    if residuals.choices is not None:  # and one choice may be slower than the model says
        choices = residuals.choices
        functions += [choices, choices * patterns, choices * shapes[:2]]
        functions.append(choices * shapes[0] * patterns)
    return np.vstack(functions)


def _excess_gap(best: MaximumLikelihood, data: Observations) -> float:
    ranks, choices, _ = Residuals.of_trials(best.model, best.unit, data)
    parts = [np.ones(len(data), bool)]
    for values in data.stimuli.values():
        third = np.digitize(values, np.quantile(values, [1 / 3, 2 / 3]))
        parts += [third == each for each in np.unique(third)]
    worst = 0.0
    for part in parts:
        count = part.sum()
        gap = np.abs(np.sort(ranks[part]) - (np.arange(count) + 0.5) / count).max()
        if choices is not None:
            gap = max(gap, abs(choices[part].mean()))
        worst = max(worst, gap - _CHANCE_GAP / np.sqrt(count))
    return float(worst)


def _is_inside(best: MaximumLikelihood) -> Array:
    """A parameter on a bound can absorb nothing more, so it is left out, and its misfit counts."""
    return np.asarray(np.minimum(best.unit, 1 - best.unit) > _NEGLIGIBLE)


def _waves(ranks: Array, count: int) -> Array:
    """Give cos(kπ × rank) for k from 1 to `count`, of shape (count, rows)."""
    return np.asarray(chebvander(np.cos(np.pi * ranks), count).T[1:])


def _chances_and_slopes(best: MaximumLikelihood, data: Observations) -> tuple[Array, Array]:
    """Give the fitted probabilities, (outcomes, rows), and their slopes, (parameters, ...)."""
    points, step = difference_probes(best.model, best.unit[None])
    table = best.model.predict(data.stimuli, points).reshape(best.model.outcomes, -1, len(data))
    slopes = (table[:, 1:] - table[:, :1]) / step.T
    return table[:, 0] + PROBABILITY_FLOOR, slopes.swapaxes(0, 1)[_is_inside(best)]


def _ranks(data: Observations) -> list[tuple[Array, int]]:
    """For each dimension that varies, give the rows' ranks from 0 to 1, and its number of waves."""
    found = []
    for values in data.stimuli.values():
        level = np.unique(values, return_inverse=True)[1]
        shares = np.bincount(level, data.counts.sum(axis=1)) / data.trials
        if waves := min(_WAVES, len(shares) - 1):
            found.append(((shares.cumsum() - shares / 2)[level], waves))
    return found


def _patterns(ranks: Sequence[tuple[Array, int]], chances: Array) -> Array:
    """Give the departures to look for, (outcomes, patterns, rows).

    They are cos(kπ × a trial's rank), so that neither units nor rarely shown levels matter.
    """
    waves = [_waves(each, count) for each, count in ranks]
    constant = np.ones(chances.shape[1])
    shifts = np.vstack([constant, *waves])
    patterns = np.broadcast_to(shifts, (len(chances), *shifts.shape))
    if len(waves) < 2:
        return patterns
    # A curve that is too steep here and too shallow there leaves residuals that cancel in those.
    slow = np.vstack([constant, *(wave[:_SLOPE_WAVES] for wave in waves)])
    return np.concatenate([patterns, (4 * chances[:, None] - 2) * slow], axis=1)
