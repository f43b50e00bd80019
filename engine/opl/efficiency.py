"""A person's efficiency against the ideal observer (Trenti sections 3.1 and 3.2)."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, stream
from engine.opl.evidence import Condition
from engine.opl.observers import OplObserver
from engine.opl.scores import expected_scores, first_trial_scores, simulated_evidence

_D_PRIMES = np.concatenate([np.linspace(0, 3, 16), np.linspace(3.5, 7, 8)])


@dataclass(frozen=True)
class CurveEstimate:
    """A measure on each learning trial. Each array is (trials,), with NaN where there is none.

    Attributes:
        value: The estimate.
        low: The low end of its 95% interval.
        high: The high end of that interval.
    """

    value: Array
    low: Array
    high: Array


class ReferenceObservers:
    """The d′ that the ideal and the non-learning observer need for a proportion correct.

    Args:
        condition: What the person was shown.
        seed: Fixes the simulated blocks.
    """

    def __init__(self, condition: Condition, seed: int = 0) -> None:
        self.condition = condition
        self._seed = seed
        evidence = simulated_evidence(condition, seed)
        self._non_learner = np.full(len(_D_PRIMES), 0.5)  # the score at a d′ of 0
        self._non_learner[1:] = first_trial_scores(evidence, _D_PRIMES[1:])
        self._ideal = np.full((condition.trials, len(_D_PRIMES)), 0.5)
        self._ideal[:, 1:] = expected_scores(OplObserver(), evidence, _D_PRIMES[1:]).T
        self._ideal[0] = self._non_learner

    def efficiencies(self, correct: Array, blocks: int) -> tuple[CurveEstimate, CurveEstimate]:
        """Estimate a person's efficiency on each learning trial.

        Args:
            correct: The number of their correct answers on each trial, (trials,).
            blocks: The number of blocks that they did.

        Returns:
            Absolute efficiency, and learning efficiency in percent (Eq. 8). The intervals carry
            the binomial uncertainty of the person's proportions.
        """
        draws = stream(self._seed).beta(correct + 0.5, blocks - correct + 0.5, (4000, len(correct)))
        p = np.vstack([correct / blocks, draws]).T  # (trials, the data and then each draw)
        ideal = np.array([_invert(c, row) for c, row in zip(self._ideal, p, strict=True)]) ** 2
        non_learner = _invert(self._non_learner, p) ** 2
        learnable = np.where(non_learner > ideal, non_learner - ideal, np.nan)
        absolute = ideal / self.condition.d_prime**2
        return _estimate(absolute), _estimate(100 * (non_learner - non_learner[0]) / learnable)

    def plausible_d_primes(self, correct: Array, blocks: int) -> tuple[float, float] | None:
        """Give a range that holds any model observer's d′ for a person's scores.

        No observer does better than the ideal one. One with a noisy memory can do worse than the
        non-learner, but not on the first trial, when it has nothing to remember.

        Args:
            correct: The number of the person's correct answers on each trial, (trials,).
            blocks: The number of blocks that they did.

        Returns:
            The least and the greatest d′; None if the scores are perfect, or no better than chance.
        """
        score = correct.mean() / blocks
        if not 0.5 < score < 1:
            return None
        margin = 4 * np.sqrt(score * (1 - score) / (blocks * len(correct)))
        low = _invert(self._ideal.mean(axis=0), np.array(score - margin))
        first = correct[0] / blocks
        first_margin = 3 * np.sqrt(first * (1 - first) / blocks)
        high = _invert(self._non_learner, np.array(max(score + margin, first + first_margin)))
        return float(np.nan_to_num(low, nan=2)), float(np.nan_to_num(high, nan=_D_PRIMES[-1]))


def _invert(curve: Array, proportions: Array) -> Array:
    """Give the d′ at which a curve reaches each proportion; NaN for a perfect score."""
    d_primes = np.interp(proportions, np.maximum.accumulate(curve), _D_PRIMES)
    return np.where(proportions < curve.max(), d_primes, np.nan)


def _estimate(values: Array) -> CurveEstimate:
    ends = np.full((len(values), 2), np.nan)
    for trial, row in enumerate(values):
        if np.isfinite(row[0]):
            ends[trial] = np.nanquantile(row, [0.025, 0.975])
    return CurveEstimate(values[:, 0], *ends.T)
