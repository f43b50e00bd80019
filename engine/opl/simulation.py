"""Learning curves of model observers, in memory that does not grow with the number of blocks."""

from dataclasses import dataclass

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


def learning_curve(observer: Observer, condition: Condition, blocks: int, seed: int = 0) -> Curve:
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
    return Curve(correct / blocks, found / blocks, weights / blocks)
