"""Learning curves of model observers, in memory that does not grow with the number of blocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Array, stream
from engine.opl.evidence import Condition, drawn_evidence
from engine.opl.observers import Observer, play

_BLOCKS_AT_ONCE = 2000


@dataclass(frozen=True)
class Curve:
    proportion_correct: Array  # (trials,)
    direction_correct: float
    weights: Array  # (trials + 1, 4) mean weights, with the target's direction first


def learning_curve(
    observer: Observer,
    condition: Condition,
    blocks: int,
    seed: int = 0,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> Curve:
    correct, found = np.zeros(condition.trials), 0
    weights = np.zeros((condition.trials + 1, 4))
    for start in range(0, blocks, _BLOCKS_AT_ONCE):
        rng = stream(seed, start)
        count = min(_BLOCKS_AT_ONCE, blocks - start)
        evidence = drawn_evidence(condition, count, observer.noise, rng)
        played = play(observer, evidence, condition.d_prime)
        correct += (played.says_faster == evidence.faster).sum(axis=0)
        found += int((played.directions(rng) == 0).sum())
        weights += played.weights.sum(axis=0)
        advance(start + count, blocks)
    return Curve(correct / blocks, found / blocks, weights / blocks)


def noise_surface(
    observer: Observer,
    condition: Condition,
    direction_sds: Array,
    speed_sds: Array,
    blocks: int,
    seed: int = 0,
) -> Array:
    """Proportion correct (Trenti Fig. 4), of shape (direction SDs, speed SDs, trials)."""
    correct = np.zeros((len(direction_sds), len(speed_sds), condition.trials))
    for row, direction_sd in enumerate(direction_sds):
        noisy = replace(condition, direction_sd=float(direction_sd))
        for start in range(0, blocks, _BLOCKS_AT_ONCE):
            count = min(_BLOCKS_AT_ONCE, blocks - start)
            # Speed noise acts through d′ alone, so one set of dots serves a whole row.
            evidence = drawn_evidence(noisy, count, observer.noise, stream(seed, start))
            for place, speed_sd in enumerate(speed_sds):
                played = play(observer, evidence, replace(noisy, speed_sd=speed_sd).d_prime)
                correct[row, place] += (played.says_faster == evidence.faster).sum(axis=0)
    return correct / blocks
