"""What a group of subjects says about the population: its models, and priors for a newcomer."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln, xlogy

from engine.arrays import Array, log_sum_exp, normalise, stream
from engine.inference.chains import Member
from engine.inference.comparison import Verdict
from engine.inference.hierarchy import CONVERGED, sample_hierarchy
from engine.inference.proportions import Z95
from engine.models.model import Model, Population
from engine.models.observations import Observations
from engine.models.parameters import Normal, Parameter

_FOLLOWS = 0.25  # the probability at which a subject counts for a model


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
    models: Sequence[Model],
    subjects: Sequence[Sequence[tuple[int, Observations, Mapping[str, Verdict]]]],
    broad_share: float,
    shared: Collection[str] = (),
) -> tuple[Array, list[Population], list[str]]:
    """Learn priors for a new subject, in any condition, from the hierarchical model.

    Each model learns from the subjects who may well follow it, and one that few follow stays close
    to its broad prior. A parameter's prior is a normal that covers the predicted new subjects.

    Args:
        models: With their broad priors.
        subjects: For each, every condition's number, trials and verdicts.
        broad_share: The least weight that the broad prior keeps, from 0 to 1.
        shared: The parameters that have one value in all of a subject's conditions.

    Returns:
        The models' prior probabilities, (models,); each model's prior over its parameters; and
        the parameters that keep their broad prior because the chains did not converge.
    """
    evidence = [[sum(c[2][m.name].log_evidence for c in own) for m in models] for own in subjects]
    effects = random_effects(np.array(evidence))
    broad = np.array([model.prior for model in models])
    priors = (1 - broad_share) * effects.frequency + broad_share * broad / broad.sum()
    populations, unsure = [], []
    for model, membership in zip(models, effects.membership.T, strict=True):
        followers = [own for own, p in zip(subjects, membership, strict=True) if p > _FOLLOWS]
        if len(followers) < 2 or not model.free:
            populations.append(Population({}, 1.0))
            continue
        conditions = sorted({condition for own in followers for condition, _, _ in own})
        members = [
            Member(number, conditions.index(condition), data, own_fit.draws, own_fit.widening)
            for number, own in enumerate(followers)
            for condition, data, verdicts in own
            for own_fit in [verdicts[model.name]]
        ]
        hierarchy = sample_hierarchy(model, members, shared)
        newcomers, learnt = model.at(hierarchy.newcomers(stream(0))), {}
        for parameter, r_hat in zip(model.free, hierarchy.r_hat, strict=True):
            if r_hat < CONVERGED:
                learnt[parameter.name] = _covering(parameter, newcomers[parameter.name])
            else:
                unsure.append(f"{parameter.name} of model {model.name}")
        populations.append(Population(learnt, max(broad_share, 1 / (len(followers) + 1))))
    return priors, populations, unsure


def _covering(parameter: Parameter, values: Array) -> Normal:
    low, centre, high = np.quantile(values, [0.025, 0.5, 0.975])
    half_step = np.interp(centre, parameter.values, np.gradient(parameter.values)) / 2
    return Normal(float(centre), float(max(high - centre, centre - low, Z95 * half_step) / Z95))
