"""Draws learning blocks, many at once, which is much quicker than one by one."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Array
from engine.opl.evidence import DIRECTIONS, Condition
from experiments.tasks.opl import layout
from experiments.tasks.opl.config import OplConfig

_STEPS_AT_ONCE = 2**16  # few enough that a subject does not notice the wait


@dataclass(frozen=True)
class LearningBlocks:
    """All that chance decides in some blocks. Places and directions are indices of `CARDINALS`.

    Attributes:
        target_direction: The target's mean direction, (blocks,).
        target_place: The target's place, (blocks, trials).
        faster: Whether the target is faster than the other patches, (blocks, trials).
        directions: Each patch's mean direction, (blocks, trials, places).
        positions: The dots, in degrees from fixation, (blocks, trials, places, frames, dots, 2).
        buttons: The directions that the closing question offers, from left to right, (blocks, 4).
    """

    target_direction: Array
    target_place: Array
    faster: Array
    directions: Array
    positions: Array
    buttons: Array


def blocks_at_once(condition: Condition) -> int:
    """Give the number of blocks that are best drawn or scored together."""
    steps_in_block = condition.trials * 4 * condition.samples
    return max(1, _STEPS_AT_ONCE // steps_in_block)


def draw_blocks(
    config: OplConfig, condition: Condition, dots: int, count: int, rng: np.random.Generator
) -> LearningBlocks:
    """Draw independent learning blocks.

    Args:
        config: Gives the patches' places and the dots' spacing and frames.
        condition: Gives the speeds, the direction noise and the trials in a block.
        dots: The number of dots in each patch.
        count: The number of blocks.
        rng: The only source of random numbers.
    """
    target_direction = rng.integers(4, size=count)
    faster = rng.random((count, condition.trials)) < 0.5
    directions = rng.permuted(np.tile(np.arange(4), (count, condition.trials, 1)), axis=-1)
    is_target = directions == target_direction[:, None, None]
    patch = config.patch(dots, condition.direction_sd)
    paths = patch.positions(condition.patch_speeds(is_target, faster), DIRECTIONS[directions], rng)
    return LearningBlocks(
        target_direction=target_direction,
        target_place=is_target.argmax(axis=-1),
        faster=faster,
        directions=directions,
        positions=paths + layout.patch_centres(config)[:, None, None],
        buttons=rng.permuted(np.tile(np.arange(4), (count, 1)), axis=-1),
    )
