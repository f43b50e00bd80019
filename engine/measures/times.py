"""The median of response times."""

import numpy as np
from scipy import special

from engine.arrays import Array
from engine.inference.censoring import Estimate

_TAIL = 0.025


def median(times: Array) -> Estimate:
    """Give the median of one or more times, with a 95% confidence interval.

    The interval lies between order statistics, so it holds for any continuous distribution
    (Hettmansperger & Sheather 1986). With fewer than six times none exists, and its ends are NaN.
    """
    ordered = np.sort(times)
    count = len(ordered)
    middle = float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    # The chance that the true median lies below each of the times near the interval's low end.
    places = np.arange(max(0, int(count / 2 - count**0.5) - 3), count // 2 + 1)
    tails = special.bdtr(places, count, 0.5)
    if tails[0] > _TAIL:
        return Estimate(middle, np.nan, np.nan, middle)
    last = int(np.searchsorted(tails, _TAIL, side="right")) - 1
    rank = int(places[last]) + 1
    share = (_TAIL - tails[last]) / (tails[last + 1] - tails[last])
    inward = (count - rank) * share / (rank + (count - 2 * rank) * share)
    low, high = (
        float(each[rank - 1] + inward * (each[rank] - each[rank - 1]))
        for each in (ordered, ordered[::-1])
    )
    return Estimate(middle, low, high, middle)
