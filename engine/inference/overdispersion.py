"""Overdispersion: how much wider intervals must be if an observer drifts (Schütt et al. 2016).

As in psignifit, the probability behind each stimulus's n trials has itself a variance of
η² p (1 − p), so that their count varies 1 + (n − 1) η² times as much as a binomial one.
"""

import numpy as np
import scipy  # loads scipy.optimize, which is slow, on first use
from scipy import special

from engine.inference.fitting import MaximumLikelihood
from engine.inference.proportions import Z95
from engine.models.observations import Observations

_ETA = 1 - (1 - (np.arange(2000) + 0.5) / 2000) ** (1 / 5)  # quantiles of the prior, Beta(1, 5)
_LEAST_VARIANCE = 0.5  # of a count, below which its residual is far from normal


def overdispersion(best: MaximumLikelihood, data: Observations) -> float:
    """Give the factor by which drift widens a fit's 95% intervals, averaged over η's posterior.

    Args:
        best: The fit to these trials.
        data: The trials.

    Returns:
        A ratio of SDs. It is 1 unless the counts are likelier with drift than without.
    """
    trials = data.counts.sum(axis=1)
    predicted = best.model.predict(data.stimuli, best.points)[-1]
    variance = trials * predicted * (1 - predicted)
    used = variance >= _LEAST_VARIANCE
    if not used.any():
        return 1.0
    pearson = ((data.counts[:, -1] - trials * predicted)[used] ** 2 / variance[used]).sum()
    fitted = (len(best.unit) - len(best.on_bound)) * variance[used].sum() / variance.sum()
    freedom = max(used.sum() - fitted, 1)
    ratio = 1 + (trials[used].mean() - 1) * _ETA**2
    log_odds = -(freedom * np.log(ratio) + pearson / ratio - pearson) / 2
    if special.logsumexp(log_odds) <= np.log(len(_ETA)):
        return 1.0
    weights = special.softmax(log_odds)
    spreads = np.sqrt(1 + (np.average(trials, weights=variance) - 1) * _ETA**2)

    def excess(factor: float) -> float:
        return float(weights @ special.ndtr(Z95 * factor / spreads) - 0.975)

    return float(scipy.optimize.brentq(excess, 0.99, 1.01 * spreads.max()))
