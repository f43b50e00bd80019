"""Proportion correct, and the sensitivity and criterion of signal detection theory."""

import numpy as np
from scipy import special

from engine.arrays import Array
from engine.inference.censoring import Estimate, open_side

_JEFFREYS = 0.5  # added to each count, which makes a rate's posterior a beta distribution
# A posterior is held as its values at these evenly spread quantiles. Unlike random draws, they add
# no noise of their own to a difference between two conditions.
SHARES = (np.arange(128) + 0.5) / 128
D_PRIME = np.array([-1.0, 1.0])  # the weights of z(false alarms) and z(hits)
CRITERION = np.array([-0.5, -0.5])


def proportion(right: float, wrong: float) -> Estimate:
    """Give an observed proportion, with its 95% credible interval under the Jeffreys prior."""
    low, high = special.betaincinv(right + _JEFFREYS, wrong + _JEFFREYS, [0.025, 0.975])
    # Near ceiling a posterior median would grow with the number of trials, and make false effects.
    observed = right / (right + wrong)
    # A perfect score must have 1 within its interval (Brown et al. 2001).
    return Estimate(observed, low if right else 0.0, high if wrong else 1.0, observed)


class Rates:
    """The rates of false alarms and of hits, as z scores.

    Args:
        counts: Of shape (signal absent or present, said no or yes). Each row has some trials.
        padding: What is added to each count. The prior adds only what that leaves of its half.

    Attributes:
        observed: The z of each padded rate, (2,); infinite if the rate is 0 or 1.
    """

    def __init__(self, counts: Array, padding: float = 0.0) -> None:
        padded = counts + padding
        self.observed = special.ndtri(padded[:, 1] / padded.sum(axis=1))
        no, yes = (counts + max(padding, _JEFFREYS)).T
        self._z = special.ndtri(special.betaincinv(yes[:, None], no[:, None], SHARES))

    def posterior(self, weights: Array) -> Array:
        """Give equally probable values of a weighted sum of the two, such as `D_PRIME`."""
        return np.ravel(np.add.outer(*(weights[:, None] * self._z)))

    def estimate(self, weights: Array) -> Estimate:
        """Sum up that posterior. A rate of 0 or 1 leaves it open on one side."""
        terms = weights * self.observed
        side = open_side(below=-np.inf in terms, above=np.inf in terms)
        median, low, high = summary(self.posterior(weights))
        return Estimate(median, low, high, np.nan if side == "both" else float(terms.sum()), side)


def summary(values: Array) -> list[float]:
    """Give the median of equally probable values, and the ends of their central 95%."""
    return list(quantiles(values, np.array([0.5, 0.025, 0.975])).tolist())


def quantiles(values: Array, shares: Array) -> Array:
    """Give some quantiles of equally probable values, several times as fast as NumPy's own."""
    places = np.arange(len(values))
    return np.asarray(np.interp(shares * len(values) - 0.5, places, np.sort(values)))
