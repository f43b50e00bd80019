"""Posteriors as plain sums over grids, with nothing of psilab's in them."""

import numpy as np
from scipy import special, stats


def eta_nodes(steps):
    """Equally likely values of η, given that it is not 0."""
    return stats.beta.ppf((np.arange(steps) + 0.5) / steps, 1, 2)


def with_eta(chances, counts, steps=30):
    """Give equally likely values of η, and the log likelihood of the trials at each.

    `chances` are of a 1, of shape (rows, grid...). The trials are in a given order, so the
    binomial coefficient is left out. The first half of the values of η are 0.
    """
    chances = np.clip(chances, 1e-100, 1 - 1e-15)
    no, yes = counts.T.reshape(2, -1, *[1] * (chances.ndim - 1))
    steady = (yes * np.log(chances) + no * np.log1p(-chances)).sum(axis=0)
    logs = [steady] * steps
    for eta in eta_nodes(steps):
        a = chances * (eta**-2 - 1)
        b = (1 - chances) * (eta**-2 - 1)
        logs.append((special.betaln(a + yes, b + no) - special.betaln(a, b)).sum(axis=0))
    return np.concatenate([np.zeros(steps), eta_nodes(steps)]), np.array(logs)


def log_mean(logs):
    """The log evidence, if every cell of the grid is equally likely beforehand."""
    return special.logsumexp(logs) - np.log(np.size(logs))


def mass_below(values, centres, logs, axis):
    """The posterior probability below some values, along one evenly spaced axis of a grid."""
    weights = np.moveaxis(special.softmax(logs), axis, 0).reshape(len(centres), -1).sum(axis=1)
    half = (centres[1] - centres[0]) / 2
    return np.interp(values, [centres[0] - half, *(centres + half)], [0, *weights.cumsum()])
