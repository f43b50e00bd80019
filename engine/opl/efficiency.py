"""A person's learning curve against the model observers (Trenti sections 3.1, 3.2 and 4.4)."""

from dataclasses import dataclass

import numpy as np
import scipy  # loads scipy.stats, which is slow, on first use

from engine.arrays import Array, stream
from engine.opl.evidence import Condition, Evidence, drawn_evidence
from engine.opl.observers import OBSERVERS, Observer, observer_named, respond

_BLOCKS = 10_000
_FIT_BLOCKS = 4000
_D_PRIMES = np.concatenate([np.linspace(0, 3, 16), np.linspace(3.5, 7, 8)])
_VALUES = {
    "fm": np.array([0.25, 0.26, 0.28, 0.3, 0.325, 0.35, 0.375, 0.4, 0.45, 0.5, 0.6, 0.8, 1]),
    "noise": np.array([0, 1.5, 1.7, 1.9, 2.05, 2.2, 2.35, 2.5, 2.7, 3, 3.5, 5]),
}


@dataclass(frozen=True)
class Estimate:
    """One value for each learning trial, with its 95% interval. NaN where none is defined."""

    value: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class ObserverFit:
    """A model observer, fitted to a person's learning curve.

    Attributes:
        parameter: The name of its own parameter, if it has one.
        value: That parameter's estimate.
        curve: Its proportion correct, (trials,).
        log_likelihood: Of the person's scores.
    """

    parameter: str | None
    value: float | None
    curve: Array
    log_likelihood: float

    @property
    def aic(self) -> float:
        """Akaike's information criterion. The matched d′ counts as a parameter."""
        return 2 * (1 + (self.parameter is not None)) - 2 * self.log_likelihood


def _proportion_correct(observer: Observer, evidence: Evidence, d_prime: float) -> Array:
    return np.asarray((respond(observer, evidence, d_prime).says_faster == evidence.faster).mean(0))


class ReferenceObservers:
    """The d′ that the ideal and the non-learning observer need for a proportion correct.

    Args:
        condition: What the person was shown.
        seed: Of the simulated blocks.
    """

    def __init__(self, condition: Condition, seed: int = 0) -> None:
        self.condition, self._seed = condition, seed
        evidence = drawn_evidence(condition, _BLOCKS, 0.0, stream(seed))
        self._ideal = np.array([_proportion_correct(Observer(), evidence, d) for d in _D_PRIMES]).T
        # Every trial of a non-learner is a first trial, so all of them estimate that curve.
        self._non_learner = np.array(
            [_proportion_correct(Observer(learns=False), evidence, d).mean() for d in _D_PRIMES]
        )
        self._ideal[0] = self._non_learner
        self._ideal[:, 0] = self._non_learner[0] = 0.5

    def efficiencies(self, correct: Array, blocks: int) -> tuple[Estimate, Estimate]:
        """Estimate a person's efficiency on each learning trial.

        Args:
            correct: Their right answers, (trials,).
            blocks: Out of how many.

        Returns:
            Absolute efficiency, and learning efficiency in percent (Eq. 8). The intervals carry
            the binomial uncertainty of the person's proportions.
        """
        draws = stream(self._seed).beta(correct + 0.5, blocks - correct + 0.5, (4000, len(correct)))
        p = np.vstack([correct / blocks, draws]).T  # (trials, the data and then each draw)
        ideal = np.array([_invert(c, row) for c, row in zip(self._ideal, p, strict=True)]) ** 2
        non_learner = _invert(self._non_learner, p) ** 2
        room = np.where(non_learner > ideal, non_learner - ideal, np.nan)
        absolute = ideal / self.condition.d_prime**2
        return _estimate(absolute), _estimate(100 * (non_learner - non_learner[0]) / room)

    def matched_d_prime(self, first_trial: float) -> float:
        """Find the d′ at which every observer has this proportion correct on the first trial."""
        return float(_invert(self._non_learner, np.array(first_trial)))

    def fit_observers(self, correct: Array, blocks: int) -> dict[str, ObserverFit]:
        """Match each observer to the person on trial 1, then fit its parameter to the rest.

        Args:
            correct: The person's right answers, (trials,).
            blocks: Out of how many.

        Returns:
            The fits by observer; none if trial 1 was perfect, or no better than chance.
        """
        d_prime = self.matched_d_prime(correct[0] / blocks)
        if not d_prime > 0:
            return {}
        fits: dict[str, list[ObserverFit]] = {name: [] for name in OBSERVERS}
        for noise in _VALUES["noise"]:
            evidence = drawn_evidence(self.condition, _FIT_BLOCKS, noise, stream(self._seed))
            for name, (_, parameter) in OBSERVERS.items():
                if noise and parameter != "noise":
                    continue
                for fm in _VALUES["fm"] if parameter == "fm" else [1.0]:
                    values = {"fm": float(fm), "noise": float(noise)}
                    curve = _proportion_correct(observer_named(name, values), evidence, d_prime)
                    curve[0] = correct[0] / blocks
                    chances = np.clip(curve, 0.5 / _FIT_BLOCKS, 1 - 0.5 / _FIT_BLOCKS)
                    likelihood = float(scipy.stats.binom.logpmf(correct, blocks, chances).sum())
                    fits[name].append(
                        ObserverFit(parameter, values.get(parameter or ""), curve, likelihood)
                    )
        return {name: max(tried, key=lambda f: f.log_likelihood) for name, tried in fits.items()}


def _invert(curve: Array, proportions: Array) -> Array:
    """A perfect score has no finite d′."""
    found = np.interp(proportions, np.maximum.accumulate(curve), _D_PRIMES)
    return np.where(proportions < curve.max(), found, np.nan)


def _estimate(values: Array) -> Estimate:
    ends = np.full((len(values), 2), np.nan)
    for trial, row in enumerate(values):
        if np.isfinite(row[0]):
            ends[trial] = np.nanquantile(row, [0.025, 0.975])
    return Estimate(values[:, 0], *ends.T)
