"""What a group of subjects says about the population: its models, and priors for a newcomer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln, xlogy

from engine.arrays import Array, log_sum_exp, normalise, stream
from engine.models.model import Population
from engine.models.parameters import Normal
from engine.posteriors.posterior import Posterior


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
        log_evidence: In nats, (subjects, models).
    """
    log_evidence = np.maximum(log_evidence - log_evidence.max(axis=1, keepdims=True), -1e4)
    models = log_evidence.shape[1]
    counts = np.ones(models)
    for _ in range(1000):
        expected_log = digamma(counts) - digamma(counts.sum())
        membership = normalise(log_evidence + expected_log)
        counts, previous = 1 + membership.sum(axis=0), counts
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


def pool(
    subjects: Sequence[Sequence[Posterior]], broad_share: float
) -> tuple[Array, list[Population]]:
    """Learn priors for a new subject from earlier subjects' posteriors.

    A parameter's prior is a normal that predicts a new subject. Subjects count as far as they
    follow the model, and a model that few follow stays close to its broad prior.

    Args:
        subjects: For each, one posterior a model, under the broad priors.
        broad_share: The least weight that the broad prior keeps, from 0 to 1.

    Returns:
        The models' prior probabilities, (models,), and each model's prior over its parameters.
    """
    effects = random_effects(np.array([[p.log_evidence for p in s] for s in subjects]))
    models = [posterior.model for posterior in subjects[0]]
    broad = np.array([model.prior for model in models])
    priors = (1 - broad_share) * effects.frequency + broad_share * broad / broad.sum()
    populations = []
    for index, model in enumerate(models):
        weights = effects.membership[:, index]
        followers = float(weights.sum())
        if followers < 2:
            populations.append(Population({}, 1.0))
            continue
        learnt = {}
        for parameter in model.free:
            means = np.array([subject[index].mean(parameter.name) for subject in subjects])
            sds = np.array([subject[index].sd(parameter.name) for subject in subjects])
            mean = float(weights @ means / followers)
            spread = weights @ ((means - mean) ** 2 + sds**2) / (followers - 1)
            sd = float(np.sqrt(spread * (1 + 1 / followers)))
            half_step = float(np.interp(mean, parameter.values, np.gradient(parameter.values))) / 2
            learnt[parameter.name] = Normal(mean, max(sd, half_step))
        populations.append(Population(learnt, max(broad_share, 1 / (followers + 1))))
    return priors, populations
