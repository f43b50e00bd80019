"""Measures a display's refresh, and plays frames on it."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stimuli.display import Display
from stimuli.geometry import Array
from stimuli.scene import Scene

RATE_TOLERANCE = 0.005  # 59.94 Hz passes for 60
_LEAD_IN = 3  # flips before a stimulus, which wake an idle GPU


@dataclass(frozen=True)
class Refresh:
    rate_hz: float
    synchronised: bool


def same_rate(first: float, second: float) -> bool:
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


def play(display: Display, frames: Sequence[Scene], blank: Scene, refresh: Refresh) -> Array:
    """One flip for each frame and one for the blank after them; returns their times.

    With no vertical sync, the clock sets the pace.
    """
    scenes, times = (*frames, blank), np.empty(len(frames) + 1)
    collecting = gc.isenabled()
    gc.disable()
    try:
        for _ in range(_LEAD_IN):
            display.flip(blank)
        start = display.now()
        for index, scene in enumerate(scenes):
            if not refresh.synchronised:
                display.sleep(start + index / refresh.rate_hz)
            times[index] = display.flip(scene)
    finally:
        if collecting:
            gc.enable()
    return times


def dropped_frames(times: Array, rate_hz: float) -> int:
    """Refreshes on which a frame stayed too long, plus frames that were cut short."""
    return int(np.abs(np.rint(np.diff(times) * rate_hz) - 1).sum())
