"""Means of angles, laid along a line so that they can be averaged and compared."""

import numpy as np

from engine.arrays import Array, wrap

_RAYLEIGH = 3.0  # uniform angles give a greater n R² than this 5% of the time
_ROUNDS = 10


def turns_onto_line(angles: Array, period: float) -> Array:
    """Give the whole periods to add to angles, of shape (subjects, cells), NaN where there is none.

    The circle is cut at the widest gap between the cells' means. Each subject's angles stay
    together, so that their differences are right however far that subject lies from the others.
    """
    per_radian = period / (2 * np.pi)
    points = np.nan_to_num(np.exp(1j * angles / per_radian))
    cells = np.angle(points.sum(axis=0))
    for _ in range(_ROUNDS):
        subjects = np.angle((points * np.exp(-1j * cells)).sum(axis=1, keepdims=True))
        cells = np.angle((points * np.exp(-1j * subjects)).sum(axis=0))
    ordered = np.sort(cells)
    last = ordered[np.diff(ordered, append=ordered[0] + 2 * np.pi).argmax()]
    cells = np.where(cells > last, cells - 2 * np.pi, cells)
    return np.asarray(period * np.round(((cells + subjects) * per_radian - angles) / period))


def are_scattered(angles: Array, period: float) -> bool:
    """Say whether some angles fit in no half of the circle, and could well be uniform round it."""
    angles = np.sort(wrap(angles[np.isfinite(angles)], period))
    if len(angles) < 3 or np.diff(angles, append=angles[0] + period).max() >= period / 2:
        return False
    return bool(abs(np.exp(2j * np.pi * angles / period).sum()) ** 2 < _RAYLEIGH * len(angles))


def can_be_compared(first: Array, second: Array, period: float) -> bool:
    """Say whether two cells' angles, each of shape (subjects,), have a mean difference."""
    if np.isfinite(second - first).sum() > 2:
        return not are_scattered(second - first, period)
    return not (are_scattered(first, period) or are_scattered(second, period))
