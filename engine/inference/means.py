"""The error of a mean, and the test of a difference between two."""

import numpy as np
from scipy import special  # scipy.stats has all of this, but takes half a second to load

from engine.arrays import Array


def margin_of_error(values: Array) -> float:
    """Give half the width of the 95% Student interval of a mean; NaN for a single value."""
    if len(values) < 2:
        return np.nan
    return float(special.stdtrit(len(values) - 1, 0.975) * np.sqrt(_variance_of_mean(values)))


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
    samples = [first - second] if paired else [first, second]
    if not any(np.ptp(sample) > 0 for sample in samples):
        return np.nan
    variances = np.array([_variance_of_mean(sample) for sample in samples])
    own_df = np.array([len(sample) - 1 for sample in samples])
    df = variances.sum() ** 2 / (variances**2 / own_df).sum()  # Welch and Satterthwaite's
    t = (first.mean() - second.mean()) / np.sqrt(variances.sum())
    return float(2 * special.stdtr(df, -abs(t)))


def _variance_of_mean(values: Array) -> float:
    return float(np.var(np.asarray(values, float), ddof=1) / len(values))
