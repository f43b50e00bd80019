"""Fits the model observers to a person's learning curve (Trenti section 4.4).

The paper matches each observer to the person's first trial. That takes one noisy score as exact,
and the true observer then often loses, so d′ is fitted to all the trials here.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # loads scipy.interpolate, which is slow, on first use
from scipy.special import betaln, chdtri, ndtr, ndtri

from engine.arrays import Array
from engine.opl.evidence import Condition
from engine.opl.observers import OBSERVERS, observer_named
from engine.opl.scores import MEMORY_NOISES, expected_scores, first_trial_scores, simulated_evidence

_LEAST_ERROR_RATE = 1 / 8000  # so that one slip does not rule an observer out
_SIMULATED_D_PRIMES = 4  # scores are smooth in d′, so those between are interpolated
_FINE_STEPS = 151
_VALUES = {
    "fm": np.array([0.25, 0.26, 0.28, 0.3, 0.325, 0.35, 0.375, 0.4, 0.45, 0.5, 0.6, 0.8, 1]),
    "noise": np.array(MEMORY_NOISES),
}


@dataclass(frozen=True)
class ObserverFit:
    """A model observer, fitted to a person's learning curve by maximum likelihood.

    Attributes:
        d_prime: The estimate of its sensitivity.
        d_prime_interval: The 95% profile-likelihood interval of that.
        parameter: The name of its own parameter, if it has one.
        value: That parameter's estimate.
        interval: That parameter's 95% interval, within the values that are tried.
        curve: Its proportion correct, (trials,).
        log_likelihood: The log likelihood of the person's scores.
    """

    d_prime: float
    d_prime_interval: tuple[float, float]
    parameter: str | None
    value: float | None
    interval: tuple[float, float] | None
    curve: Array
    log_likelihood: float

    @property
    def aic(self) -> float:
        """Akaike's information criterion, which counts d′ and any parameter."""
        free_parameters = 2 if self.parameter else 1
        return 2 * free_parameters - 2 * self.log_likelihood


class ObserverCurves:
    """Every model observer's learning curves, over a range of d′ and all its parameter's values.

    Args:
        condition: What the person was shown.
        d_primes: The least and the greatest d′.
        seed: Fixes the simulated blocks.
    """

    def __init__(self, condition: Condition, d_primes: tuple[float, float], seed: int = 0) -> None:
        self._d_primes = np.linspace(*d_primes, _FINE_STEPS)
        simulated = np.linspace(max(d_primes[0], 0.01), d_primes[1], _SIMULATED_D_PRIMES)
        scores = _simulated_scores(condition, simulated, seed)
        self._curves: dict[str, Array] = {}  # (the parameter's values, d′, trials)
        self._values: dict[str, Array] = {}
        for name, (_, parameter) in OBSERVERS.items():
            curves = scores[name]
            z = ndtri(curves.clip(_LEAST_ERROR_RATE, 1 - _LEAST_ERROR_RATE))
            z = scipy.interpolate.PchipInterpolator(simulated, z, axis=1)(self._d_primes)
            if parameter:
                tried = _VALUES[parameter]
                places = np.linspace(0, len(tried) - 1, _FINE_STEPS)
                self._values[name] = np.interp(places, np.arange(len(tried)), tried)
                z = scipy.interpolate.make_interp_spline(tried, z, k=1)(self._values[name])
            self._curves[name] = ndtr(z)

    def fit(self, correct: Array, blocks: int) -> dict[str, ObserverFit]:
        """Fit each observer's d′ and parameter together.

        Args:
            correct: The number of the person's correct answers on each trial, (trials,).
            blocks: The number of blocks that they did.

        Returns:
            The fits, by the observer's name.
        """
        # The binomial is written out because scipy.stats takes as long to load as a fit takes.
        wrong = blocks - correct
        log_orders = -(np.log(blocks + 1) + betaln(correct + 1, wrong + 1)).sum()
        fits = {}
        for name, curves in self._curves.items():
            logs = log_orders + np.log(curves) @ correct + np.log(1 - curves) @ wrong
            row, column = np.unravel_index(logs.argmax(), logs.shape)
            likely = logs >= logs.max() - chdtri(1, 0.05) / 2
            values = self._values.get(name)
            fits[name] = ObserverFit(
                d_prime=float(self._d_primes[column]),
                d_prime_interval=_span(self._d_primes[likely.any(axis=0)]),
                parameter=OBSERVERS[name][1],
                value=None if values is None else float(values[row]),
                interval=None if values is None else _span(values[likely.any(axis=1)]),
                curve=curves[row, column],
                log_likelihood=float(logs.max()),
            )
        return fits


def _simulated_scores(condition: Condition, d_primes: Array, seed: int) -> dict[str, Array]:
    """Give each observer's proportion correct, (its parameter's values, d′, trials), by name."""
    evidence = simulated_evidence(condition, seed)
    first_trial = first_trial_scores(evidence, d_primes)
    scores = {}
    for name, (observer, parameter) in OBSERVERS.items():
        variants = [observer]
        if parameter:
            variants = [observer_named(name, {parameter: value}) for value in _VALUES[parameter]]
        curves = np.array([expected_scores(variant, evidence, d_primes) for variant in variants])
        trials_without_learning = 1 if observer.learns else condition.trials
        curves[:, :, :trials_without_learning] = first_trial[:, None]
        scores[name] = curves
    return scores


def _span(values: Array) -> tuple[float, float]:
    return float(values.min()), float(values.max())
