"""The ideal learner (Trenti Eqs. 1 to 7) and its sub-optimal relatives (Eqs. 9 to 12)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Array, log_sum_exp, normalise
from engine.errors import DesignError
from engine.opl.evidence import Evidence


@dataclass(frozen=True)
class OplObserver:
    """A model observer. The defaults give the ideal learner.

    Attributes:
        learns: Whether it uses the feedback at all.
        fm: The weight of the patch that the feedback marked; 0.25 remembers nothing (Eq. 9).
        cautious: Whether it learns only from trials that it answered correctly (Eq. 10).
        noise: The SD of its memory noise, in radians (Eq. 11).
    """

    learns: bool = True
    fm: float = 1.0
    cautious: bool = False
    noise: float = 0.0


# Each observer, with the parameter that it needs.
OBSERVERS = {
    "ideal": (OplObserver(), None),
    "non-learning": (OplObserver(learns=False), None),
    "partial-memory": (OplObserver(), "fm"),
    "cautious": (OplObserver(cautious=True), None),
    "noisy-memory": (OplObserver(), "noise"),
    "cautious-noisy": (OplObserver(cautious=True), "noise"),
}


def observer_named(name: str, values: Mapping[str, float]) -> OplObserver:
    """Make one of `OBSERVERS`, with the parameter that it needs from `values`.

    Args:
        name: One of the keys of `OBSERVERS`.
        values: Holds `fm` or `noise`, if that observer needs it.

    Raises:
        DesignError: If the name is unknown, or the parameter is out of range.
    """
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
class Responses:
    """What an observer believed and answered.

    Attributes:
        log_odds: The log odds of faster against slower, (blocks, trials).
        log_weights: The logs of `weights`, up to a constant on each trial.
        log_places: Its log probability for each place holding the target, from the directions
            alone and up to a constant on each trial, (blocks, trials, places).
    """

    log_odds: Array
    log_weights: Array
    log_places: Array

    @property
    def weights(self) -> Array:
        """Its probability for each direction being the target's, (blocks, trials + 1, 4).

        They are those before each trial, and then those at the end.
        """
        return normalise(self.log_weights)

    @property
    def says_faster(self) -> Array:
        """The speed answers, (blocks, trials)."""
        return self.log_odds > 0

    def directions(self, rng: np.random.Generator) -> Array:
        """Answer each block's direction question, (blocks,). Equal weights make it a guess."""
        final = normalise(self.log_weights[:, -1])
        is_best = final == final.max(axis=1, keepdims=True)
        return np.asarray(np.where(is_best, rng.random(final.shape), -1).argmax(axis=1))


def respond(observer: OplObserver, evidence: Evidence, d_prime: float) -> Responses:
    """Take an observer through some blocks, trial by trial (Eqs. 1 to 7).

    Args:
        observer: Who answers.
        evidence: What the dots say, with that observer's memory noise.
        d_prime: The target's change of speed, in standard errors of a patch's mean speed.

    Returns:
        The observer's answers and beliefs on every trial.
    """
    blocks, trials = evidence.faster.shape
    # Log likelihood ratio of "faster" at each place; "slower" is its negative.
    speed = d_prime * evidence.speed_z(d_prime)
    feedback = _feedback(observer, evidence)
    log_weights = np.zeros((blocks, trials + 1, 4), order="F")
    log_places = np.empty((blocks, trials, 4), order="F")
    log_odds = np.empty((blocks, trials), order="F")
    for trial in range(trials):
        target_at = log_sum_exp(evidence.layout[:, trial] + log_weights[:, trial, None], axis=2)
        log_places[:, trial] = target_at
        faster = log_sum_exp(target_at + speed[:, trial], axis=1)  # Eq. 4
        log_odds[:, trial] = faster - log_sum_exp(target_at - speed[:, trial], axis=1)
        learns = np.full(blocks, observer.learns)
        if observer.cautious:
            learns &= (log_odds[:, trial] > 0) == evidence.faster[:, trial]
        learnt = np.where(learns[:, None], feedback[:, trial], 0)
        log_weights[:, trial + 1] = log_weights[:, trial] + learnt
    return Responses(log_odds, log_weights, log_places)


def _feedback(observer: OplObserver, evidence: Evidence) -> Array:
    """Give the log of the factor by which feedback multiplies each weight, (blocks, trials, 4)."""
    if observer.fm == 1:
        return evidence.remembered[observer.noise]
    shares = np.where(evidence.is_target, observer.fm, (1 - observer.fm) / 3)
    # Eq. 9, with each patch normalised first: raw products would swamp fm.
    mixed = (shares[..., None] * evidence.direction_probabilities).sum(axis=2)
    return np.asarray(np.log(mixed + 1e-300))
