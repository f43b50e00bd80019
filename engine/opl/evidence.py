"""What the dots say about each patch's direction and speed (Trenti Eqs. 2 to 6).

Directions 0 to 3 are 0, π/2, π and 3π/2 radians. A *step* is one dot's move between two frames.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import permutations

import numpy as np

from engine.arrays import Array, log_sum_exp

DIRECTIONS = np.arange(4) * np.pi / 2
_ASSIGNMENTS = np.array(list(permutations(range(4))))  # (24, places) -> direction
_WITH = np.array(  # (places, directions, 6): the assignments that put a direction at a place
    [[np.flatnonzero(_ASSIGNMENTS[:, place] == d) for d in range(4)] for place in range(4)]
)
_BLOCKS_AT_ONCE = 16  # whose steps stay in the processor's cache
_BINS = 2**14  # simulated directions are rounded to 0.02 degrees


@dataclass(frozen=True)
class Condition:
    """What a learning block shows.

    Attributes:
        samples: The number of steps in one patch on one trial: dots × (frames − 1).
        direction_sd: The SD of a step's direction, in radians.
        speed: The standard speed, in deg/s.
        speed_sd: The SD of a step's speed, in deg/s.
        contrast: The target's speed is speed × (1 ± contrast).
        trials: The number of trials in a block.
    """

    samples: int
    direction_sd: float
    speed: float
    speed_sd: float
    contrast: float
    trials: int = 4

    @property
    def d_prime(self) -> float:
        """The target's change of speed, in standard errors of a patch's mean speed."""
        return float(self.contrast * self.speed * np.sqrt(self.samples) / self.speed_sd)


def log_wrapped_normal(angle: Array, sd: float) -> Array:
    """Give a wrapped normal's log density, at angles from its mean and with an SD in radians.

    It is relative to the uniform density, so that it keeps its digits at an SD of 2π.
    """
    if sd > 2:
        harmonics = sum(np.exp(-((k * sd) ** 2) / 2) * np.cos(k * angle) for k in range(1, 6))
        return np.asarray(np.log1p(2 * harmonics))
    nearest = (angle + np.pi) % (2 * np.pi) - np.pi
    turns = np.array([-0.5 * ((nearest + 2 * np.pi * k) / sd) ** 2 for k in range(-3, 4)])
    return np.asarray(log_sum_exp(turns, axis=0) + np.log(np.sqrt(2 * np.pi) / sd))


def direction_log_likelihood(directions: Array, sd: float) -> Array:
    """Give log P(steps | each direction), (..., 4), for steps in radians, (..., steps)."""
    return np.stack([log_wrapped_normal(directions - d, sd).sum(axis=-1) for d in DIRECTIONS], -1)


@dataclass(frozen=True)
class Evidence:
    """All that an observer can use of some blocks' dots, with the right answers.

    Attributes:
        direction: Log likelihood of each direction at each place, (blocks, trials, places, 4).
        remembered: Those of the target's place, after any memory noise, (blocks, trials, 4).
        speed_noise: Each patch's mean speed as a z-score about its true mean,
            (blocks, trials, places).
        target_place: The index of the target's place, (blocks, trials).
        faster: Whether the target was faster, (blocks, trials).
    """

    direction: Array
    remembered: Array
    speed_noise: Array
    target_place: Array
    faster: Array

    @cached_property
    def layout(self) -> Array:
        """Eq. 5: log P(all steps | this direction is at this place), (..., places, 4)."""
        totals = self.direction[..., np.arange(4), _ASSIGNMENTS].sum(axis=-1)
        return log_sum_exp(totals[..., _WITH], axis=-1)

    def speed_z(self, d_prime: float) -> Array:
        """Give each patch's mean speed in standard errors from the standard, (..., places)."""
        return np.asarray(self.speed_noise + d_prime * _speed_signs(self.target_place, self.faster))


def _speed_signs(target_place: Array, faster: Array) -> Array:
    """Give 1 for a faster patch, −1 for a slower one and 0 for the rest, (..., places)."""
    is_target = target_place[..., None] == np.arange(4)
    return np.where(is_target, np.where(faster, 1.0, -1.0)[..., None], 0.0)


def shown_evidence(
    condition: Condition,
    speeds: Array,
    directions: Array,
    target_place: Array,
    faster: Array,
    memory_noise: float,
    rng: np.random.Generator,
) -> Evidence:
    """Take the evidence from steps that were really shown.

    Args:
        condition: What the observer knows of the stimulus.
        speeds: The steps' speeds in deg/s, (blocks, trials, places, samples).
        directions: The steps' directions in radians, of the same shape.
        target_place: The index of the target's place, (blocks, trials).
        faster: Whether the target was faster, (blocks, trials).
        memory_noise: The SD added to each remembered direction, in radians (Eq. 11).
        rng: Draws that noise.
    """
    target = np.take_along_axis(directions, target_place[..., None, None], axis=2)[:, :, 0]
    remembered = target + memory_noise * rng.standard_normal(target.shape)  # Eq. 11
    sign = _speed_signs(target_place, faster)
    deviation = speeds.mean(axis=-1) - condition.speed * (1 + sign * condition.contrast)
    return Evidence(
        direction=direction_log_likelihood(directions, condition.direction_sd),
        remembered=direction_log_likelihood(remembered, condition.direction_sd),
        speed_noise=deviation * np.sqrt(speeds.shape[-1]) / condition.speed_sd,
        target_place=target_place,
        faster=faster,
    )


def drawn_evidence(
    condition: Condition, blocks: int, memory_noise: float, rng: np.random.Generator
) -> Evidence:
    """Take the evidence from freshly drawn steps.

    The task is symmetric, so place j has direction j and the target is 0. A patch's mean speed is
    all that matters of its speeds, so only the mean is drawn.

    Args:
        condition: What to draw.
        blocks: The number of blocks.
        memory_noise: The SD added to each remembered direction, in radians (Eq. 11).
        rng: Draws the steps and that noise.
    """
    shape = (blocks, condition.trials)
    sd = condition.direction_sd
    stimulus_rng, memory_rng = rng.spawn(2)  # the same dots whatever the memory noise
    direction = np.empty((*shape, 4, 4))
    remembered = np.empty((*shape, 4))
    for start in range(0, blocks, _BLOCKS_AT_ONCE):
        part = slice(start, start + _BLOCKS_AT_ONCE)
        steps = (*direction[part].shape[:3], condition.samples)
        deviations = sd * stimulus_rng.standard_normal(steps, np.float32)
        direction[part] = _tabulated_log_likelihood(deviations, sd)
        remembered[part] = direction[part, :, 0]
        if memory_noise:
            noise = memory_noise * memory_rng.standard_normal(deviations[:, :, 0].shape, np.float32)
            remembered[part] = _tabulated_log_likelihood(deviations[:, :, 0] + noise, sd)
    for place in range(1, 4):
        direction[:, :, place] = np.roll(direction[:, :, place], place, axis=-1)
    speed_noise = stimulus_rng.standard_normal((*shape, 4))
    faster = stimulus_rng.random(shape) < 0.5
    return Evidence(direction, remembered, speed_noise, np.zeros(shape, int), faster)


@lru_cache(4)
def _table(sd: float) -> Array:
    return direction_log_likelihood(np.arange(_BINS)[:, None] * 2 * np.pi / _BINS, sd)


def _tabulated_log_likelihood(directions: Array, sd: float) -> Array:
    bins = np.rint(directions * np.float32(_BINS / (2 * np.pi))).astype(np.intp) & (_BINS - 1)
    return np.asarray(np.ones(bins.shape[-1]) @ _table(sd).take(bins, axis=0))


def with_internal_noise(
    condition: Condition, speeds: Array, efficiency: float, rng: np.random.Generator
) -> tuple[Condition, Array]:
    """Add noise to steps' speeds, as an observer with internal noise would see them.

    Args:
        condition: What was shown.
        speeds: The steps' speeds in deg/s, of any shape.
        efficiency: The observer's d′² as a share of the ideal one, above 0 and at most 1.
        rng: Draws the noise.

    Returns:
        The condition as such an observer knows it, and the speeds as it sees them.
    """
    seen = replace(condition, speed_sd=condition.speed_sd / efficiency**0.5)
    return seen, rng.normal(speeds, (seen.speed_sd**2 - condition.speed_sd**2) ** 0.5)
