"""The mean and the SD of settings or of their errors, along a line or around a circle."""

import numpy as np
from scipy import special

from engine.arrays import Array, wrap
from engine.inference.censoring import Estimate
from engine.inference.proportions import Z95

_RAYLEIGH = 3.0  # uniform angles give a greater n R² than this 5% of the time
_LEAST_FOR_SD_INTERVAL = 4


def circular_mean(values: Array, period: float) -> float:
    """Give the direction of the mean of some points on a circle, within half a period of 0."""
    per_radian = period / (2 * np.pi)
    return float(np.angle(np.exp(1j * values / per_radian).sum()) * per_radian)


def linear(values: Array) -> tuple[Estimate, Estimate]:
    """Give the mean and the SD of two or more values, each with a 95% confidence interval."""
    count = len(values)
    mean = float(values.mean())
    squares = (values - mean) ** 2 if np.ptp(values) else np.zeros(count)
    sd = float(np.sqrt(squares.sum() / (count - 1)))
    margin = float(special.stdtrit(count - 1, 0.975)) * sd / count**0.5
    low, high = np.sqrt(_mean_square_interval(squares)).tolist()
    return (
        Estimate(mean, mean - margin, mean + margin, mean),
        Estimate(sd, low, high, float(np.sqrt(squares.mean()))),
    )


def circular(values: Array, period: float) -> tuple[Estimate, Estimate]:
    """Give the circular mean and SD of two or more values, each with a 95% confidence interval.

    The SD is √(−2 ln R), where R is the length of the mean of the values as unit vectors. Values
    that could be uniform have no mean, and an SD that is bounded only from below.
    """
    count = len(values)
    per_radian = period / (2 * np.pi)
    mean = circular_mean(values, period)
    angles = wrap(values - mean, period) / per_radian
    shortfalls = 2 * np.sin(angles / 2) ** 2 if np.ptp(angles) > 1e-12 else np.zeros(count)
    length = 1 - float(shortfalls.mean())

    def sd_at(shortfall: float) -> float:
        # An R below half of what uniform values give by chance cannot be told from that.
        most = 1 - 0.5 / count**0.5
        return float(np.sqrt(-2 * np.log1p(-np.minimum(shortfall, most))) * per_radian)

    error = np.sqrt((np.sin(angles) ** 2).sum() / (count * (count - 1))) / max(length, 1e-12)
    sine = float(special.stdtrit(count - 1, 0.975) * error)  # Fisher (1993), section 4.4.4
    low, high = _mean_square_interval(shortfalls).tolist()
    sd = sd_at(1 - length)
    plain_sd = float(np.sqrt(-2 * np.log(length)) * per_radian) if length > 1e-12 else np.inf
    could_be_uniform = count * length**2 < _RAYLEIGH
    is_open = could_be_uniform or high >= 1
    spread = Estimate(sd, sd_at(low), sd_at(high), plain_sd, "above" if is_open else "")
    if could_be_uniform or sine >= 1:
        return Estimate(mean, mean - period / 2, mean + period / 2, mean, "both"), spread
    margin = float(np.arcsin(sine)) * per_radian
    return Estimate(mean, mean - margin, mean + margin, mean), spread


def _mean_square_interval(squares: Array) -> Array:
    """Bonett's (2006) interval for a variance, which widens with the tails that guesses give."""
    count = len(squares)
    if count < _LEAST_FOR_SD_INTERVAL or not squares.any():
        return np.full(2, np.nan)
    kurtosis = (squares**2).mean() / squares.mean() ** 2
    scale = count / (count - Z95)
    error = scale * np.sqrt((kurtosis - (count - 3) / count) / (count - 1))
    return np.asarray(scale * squares.sum() / (count - 1) * np.exp(Z95 * error * np.array([-1, 1])))
