"""The error of a mean, and the test of a difference between two."""

import numpy as np
import scipy  # loads scipy.stats, which is slow, on first use

from engine.arrays import Array


def margin_of_error(values: Array) -> float:
    """Give half the width of the 95% Student interval of a mean; NaN for a single value."""
    if len(values) < 2:
        return np.nan
    return float(scipy.stats.t.ppf(0.975, len(values) - 1) * scipy.stats.sem(values))


def t_test(first: Array, second: Array, paired: bool) -> float:
    """Test whether two means differ.

    Args:
        first: One sample, such as right (1) and wrong (0) answers, (observations,).
        second: The other, of the same length if they are paired.
        paired: If not, the test is Welch's, which allows unequal variances.

    Returns:
        The two-sided p; NaN if a sample has under two values, or there is no variance to go by.
    """
    first = first.astype(float)
    second = second.astype(float)
    if min(len(first), len(second)) < 2:
        return np.nan
    if paired:
        varies = np.ptp(first - second) > 0
        return float(scipy.stats.ttest_rel(first, second).pvalue) if varies else np.nan
    if np.ptp(first) == np.ptp(second) == 0:
        return np.nan
    # From summaries, since ttest_ind warns of lost precision when one sample is all right answers.
    one, other = ((sample.mean(), sample.std(ddof=1), len(sample)) for sample in (first, second))
    return float(scipy.stats.ttest_ind_from_stats(*one, *other, equal_var=False).pvalue)
