"""Measures a display's refresh, and counts the frames that miss it."""

from dataclasses import dataclass

import numpy as np

from stimuli.display.base import Display
from stimuli.display.scene import Scene
from stimuli.geometry import Array

RATE_TOLERANCE = 0.005  # 59.94 Hz passes for 60


@dataclass(frozen=True)
class Refresh:
    """A display's rate, and whether its flips wait for the vertical sync."""

    rate_hz: float
    synchronised: bool


def same_rate(first: float, second: float) -> bool:
    """Say whether two rates count as one."""
    return abs(first / second - 1) <= RATE_TOLERANCE


def measure_refresh(display: Display, scene: Scene) -> Refresh:
    """With vertical sync, flips keep a steady beat even when each is asked for a little late."""
    intervals = np.diff([display.flip(scene) for _ in range(100)][20:])
    period = float(np.median(intervals))
    steady = np.abs(intervals / period - 1) < 0.2
    delayed = []
    for _ in range(20):
        display.sleep(display.now() + 0.3 * period)
        delayed.append(display.flip(scene))
    unmoved = abs(np.median(np.diff(delayed)) / period - 1) < 0.05
    if not (unmoved and steady.mean() > 0.85 and 1 / period < 600):
        return Refresh(1 / period, synchronised=False)
    # Whole periods over the whole time, so that the jitter of single flips cancels.
    return Refresh(float(np.rint(intervals / period).sum() / intervals.sum()), synchronised=True)


def dropped_frames(times: Array, rate_hz: float) -> int:
    """Refreshes on which a frame stayed too long, plus frames that were cut short."""
    return int(np.abs(np.rint(np.diff(times) * rate_hz) - 1).sum())
