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
_BINS = 2**14  # simulated directions are rounded to 0.02 degrees


@dataclass(frozen=True)
class Condition:
    """What a learning block shows.

    Attributes:
        samples: Steps in one patch on one trial: dots × (frames − 1).
        direction_sd: Of a step, in radians.
        speed: The standard speed, in deg/s.
        speed_sd: Of a step, in deg/s.
        contrast: The target's speed is speed × (1 ± contrast).
        trials: In a block.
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
        target_place: Its index, (blocks, trials).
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
        shift = np.where(self.faster, d_prime, -d_prime)[..., None]
        return np.asarray(self.speed_noise + shift * (self.target_place[..., None] == np.arange(4)))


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
        speeds: In deg/s, (blocks, trials, places, samples).
        directions: In radians, of the same shape.
        target_place: Its index, (blocks, trials).
        faster: Whether the target was faster, (blocks, trials).
        memory_noise: The SD added to each remembered direction, in radians (Eq. 11).
        rng: Draws that noise.
    """
    target = np.take_along_axis(directions, target_place[..., None, None], axis=2)[:, :, 0]
    remembered = target + memory_noise * rng.standard_normal(target.shape)  # Eq. 11
    is_target = target_place[..., None] == np.arange(4)
    sign = np.where(faster, 1, -1)[..., None] * is_target
    deviation = speeds.mean(axis=-1) - condition.speed * (1 + sign * condition.contrast)
    return Evidence(
        direction_log_likelihood(directions, condition.direction_sd),
        direction_log_likelihood(remembered, condition.direction_sd),
        deviation * np.sqrt(speeds.shape[-1]) / condition.speed_sd,
        target_place,
        faster,
    )


def drawn_evidence(
    condition: Condition, blocks: int, memory_noise: float, rng: np.random.Generator
) -> Evidence:
    """Take the evidence from freshly drawn steps.

    The task is symmetric, so place j has direction j and the target is 0. A patch's mean speed is
    all that matters of its speeds, so only the mean is drawn.

    Args:
        condition: What to draw.
        blocks: How many.
        memory_noise: The SD added to each remembered direction, in radians (Eq. 11).
        rng: Draws the steps and that noise.
    """
    shape, sd = (blocks, condition.trials), condition.direction_sd
    stimulus_rng, memory_rng = rng.spawn(2)  # the same dots whatever the memory noise
    direction, remembered = np.empty((*shape, 4, 4)), np.empty((*shape, 4))
    for start in range(0, blocks, 16):
        part = slice(start, start + 16)
        steps = (*direction[part].shape[:3], condition.samples)
        deviations = sd * stimulus_rng.standard_normal(steps, np.float32)
        direction[part] = _tabulated_log_likelihood(deviations, sd)
        remembered[part] = direction[part, :, 0]
        if memory_noise:
            noise = memory_noise * memory_rng.standard_normal(deviations[:, :, 0].shape, np.float32)
            remembered[part] = _tabulated_log_likelihood(deviations[:, :, 0] + noise, sd)
    for place in range(1, 4):
        direction[:, :, place] = np.roll(direction[:, :, place], place, axis=-1)
    speed_noise, faster = (
        stimulus_rng.standard_normal((*shape, 4)),
        stimulus_rng.random(shape) < 0.5,
    )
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
    """Blur steps' speeds, in deg/s, so that d′² is a share `efficiency` of the ideal one.

    Returns:
        The condition as such an observer knows it, and the speeds as it sees them.
    """
    seen = replace(condition, speed_sd=condition.speed_sd / efficiency**0.5)
    return seen, rng.normal(speeds, (seen.speed_sd**2 - condition.speed_sd**2) ** 0.5)
