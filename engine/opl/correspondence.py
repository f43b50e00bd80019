"""How often a dot could be taken for another (Trenti Appendix A.2)."""

import numpy as np

from engine.arrays import Array
from engine.opl.evidence import log_wrapped_normal


def correspondence_noise(
    positions: Array, step_length: float, step_sd: float, direction: float, direction_sd: float
) -> float:
    """Give the share of a patch's steps for which another dot was the likelier origin.

    Args:
        positions: The dots' positions in degrees, of shape (frames, dots, 2).
        step_length: The mean length of a step, in degrees.
        step_sd: The SD of that length, in degrees.
        direction: The mean direction, in radians.
        direction_sd: The SD of the direction, in radians.
    """
    moves = positions[1:, :, None] - positions[:-1, None]  # (steps, to, from, 2)
    length = np.hypot(moves[..., 0], moves[..., 1])
    angle = np.arctan2(moves[..., 1], moves[..., 0])
    density = log_wrapped_normal(angle - direction, direction_sd)
    density -= 0.5 * ((length - step_length) / step_sd) ** 2
    return float((density.argmax(axis=2) != np.arange(positions.shape[1])).mean())
