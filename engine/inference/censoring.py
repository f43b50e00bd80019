"""Estimates from posterior draws, and the side on which the data leave one unbounded."""

from typing import Literal, NamedTuple

import numpy as np

from engine.arrays import Array
from engine.models.parameters import Parameter

# Where the true value may lie beyond all that was tried. With "both", the data say nothing.
OpenSide = Literal["", "above", "below", "both"]
# The gap from an interval to the end of the range, over the interval's width, when a normal
# likelihood is cut off 1.96 SDs from its peak. With less, the data do not rule that end out.
_LEAST_GAP = 0.085


class Estimate(NamedTuple):
    """One quantity's posterior, in brief.

    Attributes:
        estimate: Its median.
        low: The low end of its central 95% credible interval.
        high: The high end of that interval.
        maximum_likelihood: Its value at the likelihood's maximum.
        censored: The side on which the interval ends only because a range does.
    """

    estimate: float
    low: float
    high: float
    maximum_likelihood: float
    censored: OpenSide = ""


def median_and_interval(draws: Array) -> Array:
    """Give the median, and the ends of the central 95%, along the first axis of some draws."""
    places = np.rint(np.array([0.5, 0.025, 0.975]) * (len(draws) - 1)).astype(int)
    return np.asarray(np.sort(draws, axis=0)[places])


def parameter_estimate(parameter: Parameter, draws: Array, best: float) -> Estimate:
    """Sum up a parameter's posterior.

    A range that ends at 0, as that of an SD does, ends there by nature and censors nothing.

    Args:
        parameter: A free parameter.
        draws: From its posterior, in unit coordinates: (draws,).
        best: Its maximum-likelihood estimate, in unit coordinates.
    """
    places = median_and_interval(draws)
    # Among the prior's quantiles the prior is flat, so only the data can keep away from an end.
    low, high = parameter.cumulative(places[1:])
    gap = _LEAST_GAP * (high - low)
    side = open_side(below=low <= gap, above=1 - high <= gap)
    if (side == "below" and parameter.low == 0) or (side == "above" and parameter.high == 0):
        side = ""
    median, lowest, highest, most_likely = parameter.at(np.append(places, best)).tolist()
    return Estimate(median, lowest, highest, most_likely, side)


def open_side(below: bool, above: bool) -> OpenSide:
    """Name the side on which an estimate has no bound."""
    if below and above:
        return "both"
    if below:
        return "below"
    return "above" if above else ""


def opened(low: float, high: float, side: str) -> tuple[float, float]:
    """Give an interval with an infinite end on each open side."""
    return (
        -np.inf if side in ("below", "both") else low,
        np.inf if side in ("above", "both") else high,
    )
