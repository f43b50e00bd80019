"""Finds where a simulated observer must set a dial or a slider, to give the response it drew."""

from collections.abc import Callable

import numpy as np

from engine.arrays import wrap
from experiments.trials.scales import Scale

_NUDGE = 1e-4  # of the scale
_STEPS = 6
_SCANNED = 48


def setting_for(
    response: float, code: Callable[[float], float], scale: Scale, period: float | None
) -> float:
    """Give the setting whose coded response is nearest to this one.

    Args:
        response: The one that is wanted.
        code: Gives a setting's response, as the trial's `response` says.
        scale: The settings that can be made. One past its end stays at the end, as a person's does.
        period: One turn, if responses lie on a circle.
    """

    def miss(place: float) -> float:
        gap = code(_unrounded(scale, place)) - response
        return float(wrap(gap, period) if period else gap)

    def nearest_from(place: float) -> tuple[float, float]:
        """Newton's method, which needs one step for the usual coding: a difference."""
        gap = miss(place)
        for _ in range(_STEPS):
            nudge = _NUDGE if place < 0.5 else -_NUDGE
            if abs(gap) < 1e-6 * (1 + abs(response)) or not (change := miss(place + nudge) - gap):
                break
            step = scale.bounded(place - gap * nudge / change)
            if abs(next_gap := miss(step)) >= abs(gap):
                break
            place = step
            gap = next_gap
        return abs(gap), place

    gap, place = nearest_from(0.4)
    if gap > 1e-4 * (1 + abs(response)):
        scanned = min(np.linspace(0, 1, _SCANNED).tolist(), key=lambda place: abs(miss(place)))
        _, place = min((gap, place), nearest_from(scanned))
    return scale.value_at(place)


def _unrounded(scale: Scale, place: float) -> float:
    if scale.log:
        return float(scale.low * (scale.high / scale.low) ** place)
    return scale.low + place * scale.width
