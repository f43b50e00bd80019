"""Proportions with their intervals, and what they say about a simulated design."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from engine.arrays import Array

Z95 = 1.959964
_BANDS = (0.0, 0.5, 0.75, 0.9, 0.95, 0.99, 1.01)


def wilson(successes: Array | int, total: Array | int) -> tuple[Array, Array]:
    """The 95% Wilson interval of a proportion; 0 to 1 where there are no cases."""
    k, n = np.asarray(successes, float), np.asarray(total, float)
    half = Z95 * np.sqrt(k * (n - k) / np.maximum(n, 1) + Z95**2 / 4)
    low, high = np.clip([k + Z95**2 / 2 - half, k + Z95**2 / 2 + half] / (n + Z95**2), 0, 1)
    return low, high


def identified(log_evidence: Array, true_model: int, bayes_factor: float) -> Array:
    """Whether the true model beats every rival by the factor. Models are on the last axis."""
    rivals = np.delete(log_evidence, true_model, axis=-1).max(axis=-1, initial=-np.inf)
    return np.asarray(log_evidence[..., true_model] - rivals > np.log(bayes_factor))


def first_reaching(trials: Array, curve: Array, level: float) -> int | None:
    """The first trial count from which the curve stays at or above the level."""
    stays = np.minimum.accumulate(curve[::-1])[::-1] >= level
    return int(trials[stays.argmax()]) if stays.any() else None


@dataclass(frozen=True)
class Band:
    """The verdicts whose stated probability fell in one band."""

    start: float
    end: float
    verdicts: int
    wrong: int
    stated: float  # their mean stated probability

    @property
    def overconfident(self) -> bool:
        return bool(wilson(self.verdicts - self.wrong, self.verdicts)[1] < self.stated)


def honesty(probabilities: Array, true_models: Array) -> list[Band]:
    """Of the verdicts stated at about p, how many were right? probabilities: (cases, models)."""
    stated, wrong = probabilities.max(axis=1), probabilities.argmax(axis=1) != true_models
    return [
        Band(
            start, min(end, 1), int(band.sum()), int(wrong[band].sum()), float(stated[band].mean())
        )
        for start, end in pairwise(_BANDS)
        if (band := (stated >= start) & (stated < end)).any()
    ]
