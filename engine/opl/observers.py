"""The ideal learner (Trenti Eqs. 1 to 7) and its sub-optimal relatives (Eqs. 9 to 12)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Array, log_sum_exp, normalise
from engine.errors import DesignError
from engine.opl.evidence import Evidence


@dataclass(frozen=True)
class Observer:
    learns: bool = True
    fm: float = 1.0  # weight of the patch that the feedback marked; 0.25 remembers nothing
    cautious: bool = False  # learns only from trials that it answered correctly
    noise: float = 0.0  # SD of the memory noise, in radians


# Each observer, with the parameter that it needs.
OBSERVERS = {
    "ideal": (Observer(), None),
    "non-learning": (Observer(learns=False), None),
    "partial-memory": (Observer(), "fm"),
    "cautious": (Observer(cautious=True), None),
    "noisy-memory": (Observer(), "noise"),
    "cautious-noisy": (Observer(cautious=True), "noise"),
}


def observer_named(name: str, values: Mapping[str, float]) -> Observer:
    """Takes the parameter that the observer needs from `values`."""
    if name not in OBSERVERS:
        raise DesignError(f"there is no observer {name}; use one of {', '.join(OBSERVERS)}")
    observer, parameter = OBSERVERS[name]
    if parameter == "fm":
        observer = replace(observer, fm=values["fm"])
    elif parameter == "noise":
        observer = replace(observer, noise=values["noise"])
    if not (0.25 <= observer.fm <= 1 and 0 <= observer.noise <= 100):
        raise DesignError("fm runs from 0.25 to 1, and noise from 0 to 100 radians")
    return observer


@dataclass(frozen=True)
class Play:
    log_odds: Array  # (blocks, trials) of faster against slower
    weights: Array  # (blocks, trials + 1, 4) over directions: before each trial, and at the end

    @property
    def says_faster(self) -> Array:
        return self.log_odds > 0

    def directions(self, rng: np.random.Generator) -> Array:
        """The answer to each block's last question. Equal weights make it a guess."""
        final = self.weights[:, -1]
        best = final == final.max(axis=1, keepdims=True)
        return np.asarray((best * (1 + rng.random(final.shape))).argmax(axis=1))


def play(observer: Observer, evidence: Evidence, d_prime: float) -> Play:
    blocks, trials = evidence.faster.shape
    # Log likelihood ratio of "faster" at each place; "slower" is its negative.
    speed = d_prime * evidence.speed_z(d_prime)
    lessons = _lessons(observer, evidence)
    log_weights, log_odds = np.zeros((blocks, trials + 1, 4)), np.empty((blocks, trials))
    for trial in range(trials):
        target_at = log_sum_exp(evidence.layout[:, trial] + log_weights[:, trial, None], axis=2)
        faster = log_sum_exp(target_at + speed[:, trial], axis=1)  # Eq. 4
        log_odds[:, trial] = faster - log_sum_exp(target_at - speed[:, trial], axis=1)
        learns = np.full(blocks, observer.learns)
        if observer.cautious:
            learns &= (log_odds[:, trial] > 0) == evidence.faster[:, trial]
        log_weights[:, trial + 1] = log_weights[:, trial] + learns[:, None] * lessons[:, trial]
    return Play(log_odds, normalise(log_weights))


def _lessons(observer: Observer, evidence: Evidence) -> Array:
    """(blocks, trials, 4): the log of the factor by which feedback multiplies each weight."""
    if observer.fm == 1:
        return evidence.remembered
    marked = evidence.target_place[..., None] == np.arange(4)
    shares = np.where(marked, observer.fm, (1 - observer.fm) / 3)
    # Eq. 9, with each patch normalised first: raw products would swamp fm.
    mixed = np.einsum("btp,btpd->btd", shares, normalise(evidence.direction))
    return np.asarray(np.log(mixed + 1e-300))
