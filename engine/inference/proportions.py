"""Proportions with their intervals, and what they say about a simulated design."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from engine.arrays import Array

Z95 = float(ndtri(0.975))
_BIN_EDGES = (0.0, 0.5, 0.75, 0.9, 0.95, 0.99, 1.01)


def wilson(successes: Array | int, total: Array | int) -> tuple[Array, Array]:
    """Give the low and high ends of each proportion's 95% Wilson interval.

    Args:
        successes: Whole numbers, of any shape.
        total: Broadcasts against them. Where it is 0, the interval is 0 to 1.
    """
    # In closed form, since SciPy's takes one count at a time and half a second to import.
    hits, trials = np.broadcast_arrays(np.rint(successes), np.rint(total))
    spread = Z95 * np.sqrt(hits * (trials - hits) / np.maximum(trials, 1) + Z95**2 / 4)
    low, high = ((hits + Z95**2 / 2 + sign * spread) / (trials + Z95**2) for sign in (-1, 1))
    return np.where(hits == 0, 0.0, low), np.where(hits == trials, 1.0, high)


def lead(log_evidence: Array, model: int) -> Array:
    """Give a model's log Bayes factor over the best other, from log evidence, (..., models)."""
    best_other = np.delete(log_evidence, model, axis=-1).max(axis=-1, initial=-np.inf)
    return np.asarray(log_evidence[..., model] - best_other)


def identified(log_evidence: Array, true_model: int, bayes_factor: float) -> Array:
    """Say whether the true model beats every other by a Bayes factor.

    Args:
        log_evidence: In nats, (..., models).
        true_model: Its index on the last axis.
        bayes_factor: The lead that it needs.

    Returns:
        Booleans, (...).
    """
    return np.asarray(lead(log_evidence, true_model) > np.log(bayes_factor))


def first_reaching(trials: Array, curve: Array, level: float) -> int | None:
    """Find the first trial count from which the curve stays at or above the level, if any."""
    stays = np.minimum.accumulate(curve[::-1])[::-1] >= level
    return int(trials[stays.argmax()]) if stays.any() else None


@dataclass(frozen=True)
class CalibrationBin:
    """The model comparisons whose winner's stated probability fell in one range.

    Attributes:
        start: The range's lower end.
        end: Its upper end.
        verdicts: How many comparisons fell in it.
        wrong: How many of those chose the wrong model.
        stated: Their mean stated probability.
    """

    start: float
    end: float
    verdicts: int
    wrong: int
    stated: float

    @property
    def overconfident(self) -> bool:
        """Whether the stated probability is above the 95% interval of the share that was right."""
        return bool(wilson(self.verdicts - self.wrong, self.verdicts)[1] < self.stated)


def probability_calibration(probabilities: Array, true_models: Array) -> list[CalibrationBin]:
    """Count how often the most probable model was the true one, at each stated probability.

    Args:
        probabilities: Each model's posterior probability, (data sets, models).
        true_models: The index of the one that made each data set, (data sets,).

    Returns:
        The bins that are not empty, ascending.
    """
    stated = probabilities.max(axis=1)
    wrong = probabilities.argmax(axis=1) != true_models
    bins = []
    for start, end in pairwise(_BIN_EDGES):
        rows = (stated >= start) & (stated < end)
        if rows.any():
            counts = int(rows.sum()), int(wrong[rows].sum())
            bins.append(CalibrationBin(start, min(end, 1), *counts, float(stated[rows].mean())))
    return bins
