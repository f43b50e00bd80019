"""Estimates that the data bound from one side only, as they do at floor and at ceiling."""

from typing import Literal

import numpy as np

from engine.models.parameters import Parameter

# Where the true value may lie beyond all that was tried. With "both", the data say nothing.
OpenSide = Literal["", "above", "below", "both"]


def open_side(below: bool, above: bool) -> OpenSide:
    """Name the side on which an estimate has no bound."""
    if below and above:
        return "both"
    if below:
        return "below"
    return "above" if above else ""


def side_at_limit(parameter: Parameter, low: float, high: float) -> OpenSide:
    """Find the side on which a parameter's interval ends only because its range does.

    A range that ends at 0, as that of an SD does, ends there by nature and censors nothing.
    """
    side = open_side(
        bool(np.isclose(low, parameter.low, rtol=1e-6, atol=0)),
        bool(np.isclose(high, parameter.high, rtol=1e-6, atol=0)),
    )
    limit = parameter.low if side == "below" else parameter.high
    return "" if limit == 0 and side != "both" else side


def opened(low: float, high: float, side: OpenSide) -> tuple[float, float]:
    """Give an interval with an infinite end on each open side."""
    return (
        -np.inf if side in ("below", "both") else low,
        np.inf if side in ("above", "both") else high,
    )
