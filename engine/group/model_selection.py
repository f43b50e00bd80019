"""Random-effects model selection: how common each model is among a group's subjects."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln, xlogy

from engine.arrays import Array, log_sum_exp, normalise, stream


@dataclass(frozen=True)
class RandomEffects:
    """How common each model is in the population.

    Attributes:
        frequency: The expected share of the population that follows each model, (models,).
        exceedance: The probability that each is the most common, (models,).
        protected: The same, allowing that all may be equally common, (models,).
        membership: The probability that each subject follows each model, (subjects, models).
    """

    frequency: Array
    exceedance: Array
    protected: Array
    membership: Array


def random_effects(log_evidence: Array) -> RandomEffects:
    """Select among models by variational Bayes, with a flat Dirichlet prior on their frequencies.

    Args:
        log_evidence: Each subject's log evidence for each model, in nats: (subjects, models).
    """
    log_evidence = np.maximum(log_evidence - log_evidence.max(axis=1, keepdims=True), -1e4)
    models = log_evidence.shape[1]
    counts = np.ones(models)
    for _ in range(1000):
        expected_log = digamma(counts) - digamma(counts.sum())
        membership = normalise(log_evidence + expected_log)
        previous = counts
        counts = 1 + membership.sum(axis=0)
        if np.abs(counts - previous).max() < 1e-10:
            break
    free_energy = (
        (membership * log_evidence - xlogy(membership, membership)).sum()
        + gammaln(counts).sum()
        - gammaln(counts.sum())
        + gammaln(models)
    )
    null = (log_sum_exp(log_evidence, axis=1) - np.log(models)).sum()
    all_equal = normalise(np.array([null, free_energy]))[0]
    winners = stream(0).dirichlet(counts, 200_000).argmax(axis=1)
    exceedance = np.bincount(winners, minlength=models) / len(winners)
    protected = exceedance * (1 - all_equal) + all_equal / models
    return RandomEffects(counts / counts.sum(), exceedance, protected, membership)
