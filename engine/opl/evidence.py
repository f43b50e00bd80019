"""What the dots say about each patch's direction and speed (Trenti Eqs. 2 to 6).

Directions 0 to 3 are 0, π/2, π and 3π/2 radians. A *step* is one dot's move between two frames.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import permutations

import numpy as np

from engine.arrays import Array, log_sum_exp, normalise

DIRECTIONS = np.arange(4) * np.pi / 2
_ASSIGNMENTS = np.array(list(permutations(range(4))))  # (24, places) -> direction
_WITH = np.array(  # (places, directions, 6): the assignments that put a direction at a place
    [[np.flatnonzero(_ASSIGNMENTS[:, place] == d) for d in range(4)] for place in range(4)]
)
_BLOCKS_AT_ONCE = 16  # whose steps stay in the processor's cache
_BINS = 2**14  # in the table of log likelihoods, which makes them 0.02 degrees wide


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

    def patch_speeds(self, is_target: Array, faster: Array) -> Array:
        """Give each patch's mean speed in deg/s, (..., places).

        Args:
            is_target: Whether each place holds the target, (..., places).
            faster: Whether the target is faster than the rest, (...).
        """
        target_speed = self.speed * np.where(faster, 1 + self.contrast, 1 - self.contrast)
        return np.where(is_target, target_speed[..., None], self.speed)


def log_wrapped_normal(angle: Array, sd: float) -> Array:
    """Give a wrapped normal's log density, at angles from its mean and with an SD in radians.

    It is relative to the uniform density, so that it keeps its digits at an SD of 2π.
    """
    if sd > 2:
        harmonics = sum(np.exp(-((k * sd) ** 2) / 2) * np.cos(k * angle) for k in range(1, 6))
        return np.asarray(np.log1p(2 * harmonics))
    nearest = (angle + np.pi) % (2 * np.pi) - np.pi
    most_turns = math.ceil(sd)  # further turns of the circle add less than 1e-12
    turns = range(-most_turns, most_turns + 1)
    terms = np.array([-0.5 * ((nearest + 2 * np.pi * turn) / sd) ** 2 for turn in turns])
    return np.asarray(log_sum_exp(terms, axis=0) + np.log(np.sqrt(2 * np.pi) / sd))


def direction_log_likelihood(directions: Array, sd: float) -> Array:
    """Give log P(steps | each direction), (..., 4), for steps in radians, (..., steps)."""
    return np.stack([log_wrapped_normal(directions - d, sd).sum(axis=-1) for d in DIRECTIONS], -1)


@dataclass(frozen=True)
class Evidence:
    """All that an observer can use of some blocks' dots, with the right answers.

    The arrays are best kept in Fortran order. NumPy then loops over the many blocks and not over
    the four places, which is several times as fast.

    Attributes:
        direction: Log likelihood of each direction at each place, (blocks, trials, places, 4).
        remembered: Those of the target's place, (blocks, trials, 4), by the SD of memory noise.
        speed_noise: Each patch's mean speed as a z-score about its true mean,
            (blocks, trials, places).
        target_place: The index of the target's place, (blocks, trials).
        faster: Whether the target was faster, (blocks, trials).
    """

    direction: Array
    remembered: Mapping[float, Array]
    speed_noise: Array
    target_place: Array
    faster: Array

    @cached_property
    def layout(self) -> Array:
        """Eq. 5: log P(all steps | this direction is at this place), (..., places, 4)."""
        totals = self.direction[..., np.arange(4), _ASSIGNMENTS].sum(axis=-1)
        return np.asfortranarray(log_sum_exp(totals[..., _WITH], axis=-1))

    @cached_property
    def direction_probabilities(self) -> Array:
        """Each patch's probability of each direction, from its own steps, (..., places, 4)."""
        return normalise(self.direction)

    @cached_property
    def is_target(self) -> Array:
        """Whether each place holds the target, (blocks, trials, places)."""
        return np.asfortranarray(self.target_place[..., None] == np.arange(4))

    def speed_z(self, d_prime: float) -> Array:
        """Give each patch's mean speed in standard errors from the standard, (..., places)."""
        change = np.where(self.faster, d_prime, -d_prime)[..., None]
        return np.where(self.is_target, self.speed_noise + change, self.speed_noise)


def shown_evidence(
    condition: Condition,
    speeds: Array,
    directions: Array,
    target_place: Array,
    faster: Array,
    memory_noise: float | Sequence[float],
    rng: np.random.Generator,
) -> Evidence:
    """Take the evidence from steps that were really shown.

    Args:
        condition: What the observer knows of the stimulus.
        speeds: The steps' speeds in deg/s, (blocks, trials, places, samples).
        directions: The steps' directions in radians, of the same shape.
        target_place: The index of the target's place, (blocks, trials).
        faster: Whether the target was faster, (blocks, trials).
        memory_noise: The SD added to each remembered direction, in radians (Eq. 11). Give several
            if observers who differ in it are to share the evidence.
        rng: Draws that noise.
    """
    is_target = target_place[..., None] == np.arange(4)
    direction = _interpolated_log_likelihood(directions, condition.direction_sd)
    remembered = {0.0: direction[is_target].reshape(*faster.shape, 4)}
    for noise in _above_zero(memory_noise):
        target_steps = directions[is_target].reshape(*faster.shape, -1)
        noisy_steps = target_steps + noise * rng.standard_normal(target_steps.shape)
        remembered[noise] = _interpolated_log_likelihood(noisy_steps, condition.direction_sd)
    deviation = speeds.mean(axis=-1) - condition.patch_speeds(is_target, faster)
    speed_noise = deviation * np.sqrt(speeds.shape[-1]) / condition.speed_sd
    return Evidence(direction, remembered, speed_noise, target_place, faster)


def drawn_evidence(
    condition: Condition,
    blocks: int,
    memory_noise: float | Sequence[float],
    rng: np.random.Generator,
) -> Evidence:
    """Take the evidence from freshly drawn steps.

    The task is symmetric, so place j has direction j and the target is 0. A patch's mean speed is
    all that matters of its speeds, so only the mean is drawn.

    Args:
        condition: What to draw.
        blocks: The number of blocks.
        memory_noise: The SD added to each remembered direction, in radians (Eq. 11). Give several
            if observers who differ in it are to share the evidence; one draw is scaled to each.
        rng: Draws the steps and that noise.
    """
    shape = (blocks, condition.trials)
    sd = condition.direction_sd
    stimulus_rng, memory_rng = rng.spawn(2)  # the same dots whatever the memory noise
    direction = np.empty((*shape, 4, 4), order="F")
    remembered = {noise: np.empty((*shape, 4), order="F") for noise in _above_zero(memory_noise)}
    for start in range(0, blocks, _BLOCKS_AT_ONCE):
        part = slice(start, start + _BLOCKS_AT_ONCE)
        steps = (*direction[part].shape[:3], condition.samples)
        deviations = sd * stimulus_rng.standard_normal(steps, np.float32)
        direction[part] = _rounded_log_likelihood(deviations, sd)
        if remembered:
            target_steps = deviations[:, :, 0]
            errors = memory_rng.standard_normal(target_steps.shape, np.float32)
            for noise, likelihoods in remembered.items():
                likelihoods[part] = _rounded_log_likelihood(target_steps + noise * errors, sd)
    for place in range(1, 4):
        direction[:, :, place] = np.roll(direction[:, :, place], place, axis=-1)
    remembered[0.0] = direction[:, :, 0]
    speed_noise = np.asfortranarray(stimulus_rng.standard_normal((*shape, 4)))
    faster = np.asfortranarray(stimulus_rng.random(shape) < 0.5)
    return Evidence(direction, remembered, speed_noise, np.zeros(shape, int), faster)


def with_internal_noise(
    evidence: Evidence, efficiency: float, rng: np.random.Generator
) -> Evidence:
    """Add noise to the patches' speeds, as an observer with internal noise would see them.

    Args:
        evidence: What was shown.
        efficiency: The observer's d′² as a share of the ideal one, above 0 and at most 1.
        rng: Draws the noise.

    Returns:
        The evidence for an observer whose d′ is the ideal one times √efficiency.
    """
    speed_noise = rng.normal(efficiency**0.5 * evidence.speed_noise, (1 - efficiency) ** 0.5)
    return replace(evidence, speed_noise=speed_noise)


def _above_zero(memory_noise: float | Sequence[float]) -> list[float]:
    return [float(noise) for noise in np.unique(memory_noise) if noise > 0]


@lru_cache(4)
def _table(sd: float) -> tuple[Array, Array]:
    """Give a step's log likelihoods at the start of each bin, and their rise over it, (bins, 4)."""
    values = direction_log_likelihood(np.arange(_BINS)[:, None] * 2 * np.pi / _BINS, sd)
    return values, np.roll(values, -1, axis=0) - values


def _rounded_log_likelihood(directions: Array, sd: float) -> Array:
    """Give `direction_log_likelihood` for directions that are rounded to the table's bins."""
    values, _ = _table(sd)
    bins = np.rint(directions * (_BINS / (2 * np.pi))).astype(np.intp) & (_BINS - 1)
    return np.asarray(np.ones(bins.shape[-1]) @ values.take(bins, axis=0))


def _interpolated_log_likelihood(directions: Array, sd: float) -> Array:
    """Give `direction_log_likelihood` to about seven digits, many times as fast."""
    values, rises = _table(sd)
    in_bins = directions * (_BINS / (2 * np.pi))
    starts = np.floor(in_bins)
    bins = starts.astype(np.intp) & (_BINS - 1)
    rise = (in_bins - starts)[..., None, :] @ rises.take(bins, axis=0)
    return np.asarray(np.ones(bins.shape[-1]) @ values.take(bins, axis=0) + rise[..., 0, :])
