"""Learning curves of model observers, in memory that does not grow with the number of blocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Array, derive_seed, stream
from engine.opl.evidence import Condition, drawn_evidence
from engine.opl.observers import OplObserver, respond

_BLOCKS_AT_ONCE = 2000


@dataclass(frozen=True)
class LearningCurve:
    """An observer's mean performance over many blocks.

    Attributes:
        proportion_correct: The share of correct speed answers on each learning trial, (trials,).
        direction_correct: The share of correct direction answers, which end the blocks.
        weights: The mean weight on each direction, the target's first, before each trial and at
            the end, (trials + 1, 4).
    """

    proportion_correct: Array
    direction_correct: float
    weights: Array


def learning_curve(
    observer: OplObserver,
    condition: Condition,
    blocks: int,
    seed: int = 0,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> LearningCurve:
    """Simulate an observer on fresh dots.

    Args:
        observer: Who answers.
        condition: What is shown.
        blocks: The number of blocks to average over.
        seed: Fixes the dots and the observer's noise.
        advance: Is told the blocks done and their total.
    """
    correct = np.zeros(condition.trials)
    right_directions = 0
    weights = np.zeros((condition.trials + 1, 4))
    for start in range(0, blocks, _BLOCKS_AT_ONCE):
        rng = stream(seed, start)
        count = min(_BLOCKS_AT_ONCE, blocks - start)
        evidence = drawn_evidence(condition, count, observer.noise, rng)
        responses = respond(observer, evidence, condition.d_prime)
        correct += (responses.says_faster == evidence.faster).sum(axis=0)
        right_directions += int((responses.directions(rng) == 0).sum())
        weights += responses.weights.sum(axis=0)
        advance(start + count, blocks)
    return LearningCurve(correct / blocks, right_directions / blocks, weights / blocks)


def noise_surface(
    observer: OplObserver,
    condition: Condition,
    direction_sds: Array,
    speed_sds: Array,
    blocks: int,
    seed: int = 0,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> Array:
    """Simulate a learning curve at each pair of noise levels (Trenti Fig. 4).

    Each point has its own draws. Shared ones would put the same sampling error into every point,
    where it would pass for a difference between trials.

    Args:
        observer: Who answers.
        condition: What is shown, but for its two SDs.
        direction_sds: The SDs of a step's direction, in radians.
        speed_sds: The SDs of a step's speed, in deg/s.
        blocks: The number of blocks for each point.
        seed: Fixes all the draws.
        advance: Is told the points done and their total.

    Returns:
        Proportion correct, (direction SDs, speed SDs, trials).
    """
    shape = (len(direction_sds), len(speed_sds))
    correct = np.empty((*shape, condition.trials))
    for done, (row, column) in enumerate(np.ndindex(shape), 1):
        noisy = replace(
            condition, direction_sd=float(direction_sds[row]), speed_sd=float(speed_sds[column])
        )
        curve = learning_curve(observer, noisy, blocks, derive_seed(seed, row, column))
        correct[row, column] = curve.proportion_correct
        advance(done, shape[0] * shape[1])
    return correct
