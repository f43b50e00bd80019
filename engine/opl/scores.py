"""Model observers' proportions correct as functions of d′, for efficiencies and fits."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from engine.arrays import Array, normalise, stream
from engine.opl.evidence import Condition, Evidence, drawn_evidence
from engine.opl.observers import OplObserver, respond

BLOCKS = 1500  # which leaves a score with a standard error of 0.005 at most
MEMORY_NOISES = (0, 1.5, 1.7, 1.9, 2.05, 2.2, 2.35, 2.5, 2.7, 3, 3.5, 5)  # in radians


@lru_cache(1)  # a session's efficiencies and its fits use the same blocks
def simulated_evidence(condition: Condition, seed: int) -> Evidence:
    """Draw `BLOCKS` blocks, which serve every observer, every d′ and each of `MEMORY_NOISES`."""
    return drawn_evidence(condition, BLOCKS, MEMORY_NOISES, stream(seed))


def expected_scores(observer: OplObserver, evidence: Evidence, d_primes: Array) -> Array:
    """Estimate an observer's proportion correct in the long run, at several values of d′.

    Counting right answers would need many times the blocks for the same precision. By Eq. 4 the
    answer is the sign of Σ w sinh(d′ z), where w is the belief that a place holds the target and z
    is its speed. Given the other patches, the chance that the target's own z puts the sum on the
    right side is a normal integral. That chance is averaged over the blocks, each taken once as it
    is and once with the other patches' speeds mirrored, which is just as likely.

    Args:
        observer: Who answers.
        evidence: Blocks from `drawn_evidence`, in which the target is at place 0.
        d_primes: The target's changes of speed, in standard errors; all are above 0.

    Returns:
        The proportion correct on each learning trial, (d′ values, trials).
    """
    scores = []
    beliefs = None
    for d_prime in d_primes:
        if beliefs is None or observer.cautious:  # only its beliefs depend on its own answers
            beliefs = normalise(respond(observer, evidence, d_prime).log_places)
        others = (beliefs[..., 1:] * np.sinh(d_prime * evidence.speed_noise[..., 1:])).sum(axis=2)
        criterion = np.arcsinh(others / (beliefs[..., 0] + 1e-200)) / d_prime
        chances = (ndtr(d_prime - criterion) + ndtr(d_prime + criterion)) / 2
        scores.append(chances.mean(axis=0))
    return np.array(scores)


def first_trial_scores(evidence: Evidence, d_primes: Array) -> Array:
    """Estimate the proportion correct on a block's first trial, on which all observers do alike.

    Every trial of the non-learner is a first trial, so all of them count.

    Args:
        evidence: Blocks from `drawn_evidence`.
        d_primes: The target's changes of speed, in standard errors; all are above 0.

    Returns:
        One proportion for each d′.
    """
    return np.asarray(expected_scores(OplObserver(learns=False), evidence, d_primes).mean(axis=1))
