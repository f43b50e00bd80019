"""Measures a display's refresh, and counts the frames that miss it."""

from dataclasses import dataclass

import numpy as np

from stimuli.display.base import Desktop, Display
from stimuli.display.scene import Scene
from stimuli.geometry import Array

RATE_TOLERANCE = 0.005  # 59.94 Hz passes for 60
MOST_QUEUED = 4
_IDLE = MOST_QUEUED + 3  # refreshes with no flip: enough to drain any queue
_BURST = 16  # flips in a row: enough to fill it again


@dataclass(frozen=True)
class Refresh:
    """How a display keeps time.

    Attributes:
        rate_hz: Its refresh rate.
        synchronised: Whether its flips wait for the vertical sync.
        queued: How many refreshes pass between a flip's return and its frame's showing.
        variable: Whether it refreshes when a frame comes, and not on a fixed beat.
    """

    rate_hz: float
    synchronised: bool
    queued: int = 0
    variable: bool = False


def why_queue_is_unknown(refresh: Refresh, desktop: Desktop) -> str | None:
    """Return the reason why a display's queue of frames cannot be measured, or None if it can."""
    if not refresh.synchronised or refresh.variable:
        return "it cannot be measured without a fixed refresh rate"
    # Flips that a compositor paces never return early, whatever it holds back.
    if desktop.compositor and not refresh.queued:
        return (
            f"it cannot be measured behind {desktop.compositor}, which may delay frames without "
            "psilab knowing; a photodiode shows the whole delay"
        )
    return None


def same_rate(first: float, second: float) -> bool:
    """Return whether two refresh rates are within RATE_TOLERANCE of each other."""
    return abs(first / second - 1) <= RATE_TOLERANCE


def measure_refresh(display: Display, scene: Scene) -> Refresh:
    """Measure a display's refresh rate, vertical sync and queue, over some 260 refreshes.

    Args:
        display: The display, already prepared.
        scene: What to show meanwhile.
    """
    intervals = np.diff([display.flip(scene) for _ in range(100)][20:])
    period = float(np.median(intervals))
    steady = np.abs(intervals / period - 1) < 0.2
    # With vertical sync, flips keep their beat even when each is asked for a little late.
    delayed = []
    for _ in range(20):
        display.sleep(display.now() + 0.3 * period)
        delayed.append(display.flip(scene))
    keeps_beat = abs(np.median(np.diff(delayed)) / period - 1) < 0.05
    if not (keeps_beat and steady.mean() > 0.85 and 1 / period < 600):
        return Refresh(1 / period, synchronised=False)
    # Whole periods over the whole time, so that the jitter of single flips cancels.
    period = float(intervals.sum() / np.rint(intervals / period).sum())
    offsets = np.array([0.05, 0.38, 0.71] * 2)
    lengths = np.array([_burst_after_idling(display, scene, period, offset) for offset in offsets])
    # A fixed beat goes on while nothing is drawn. A variable one starts again with the next frame.
    if (np.abs(lengths - np.rint(lengths)) > 0.15).mean() > 0.5:
        return Refresh(1 / period, synchronised=True, variable=True)
    # Flips that return at once shorten the burst. A dropped frame can only lengthen it.
    return Refresh(1 / period, synchronised=True, queued=max(0, _BURST - round(lengths.min())))


def _burst_after_idling(display: Display, scene: Scene, period: float, offset: float) -> float:
    """Start a burst of flips `offset` periods after a beat, and count periods from that beat."""
    beat = display.flip(scene) + _IDLE * period
    display.sleep(beat + offset * period)
    times = np.array([display.flip(scene) for _ in range(_BURST)][-3:])
    return float(np.min((times - beat) / period + [2, 1, 0]))  # the least delayed of the last three


def dropped_frames(times: Array, rate_hz: float) -> int:
    """Count the refreshes on which a frame stayed too long, plus the frames that were cut short.

    Args:
        times: The times of flips that were meant for successive refreshes, in s, of shape (flips,).
        rate_hz: The refresh rate.
    """
    return int(np.abs(np.rint(np.diff(times) * rate_hz) - 1).sum())
