"""Priors for a new subject, learnt from a group of earlier ones."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from engine.arrays import Array, stream
from engine.group.chains import SubjectTrials
from engine.group.hierarchy import CONVERGED, sample_hierarchy
from engine.group.model_selection import random_effects
from engine.inference.comparison import ModelFit
from engine.inference.proportions import Z95
from engine.models.model import LearntPrior, Model
from engine.models.observations import Observations
from engine.models.parameters import Normal, Parameter

# For each of a subject's conditions: its number, its trials, and each model's fit by name.
SubjectFits = Sequence[tuple[int, Observations, Mapping[str, ModelFit]]]
_FOLLOWS = 0.25  # the probability at which a subject counts for a model


def pool(
    models: Sequence[Model],
    subjects: Sequence[SubjectFits],
    broad_share: float,
    shared: Collection[str] = (),
) -> tuple[Array, list[LearntPrior], list[str]]:
    """Learn priors for a new subject, in any condition, from the hierarchical model.

    Each model learns from the subjects who may well follow it, and one that few follow stays close
    to its broad prior. A parameter's prior is a normal that covers the posterior predictive.

    Args:
        models: The candidate models, with their broad priors.
        subjects: Each earlier subject's trials and fits.
        broad_share: The least weight that the broad prior keeps, from 0 to 1.
        shared: The parameters that have one value in all of a subject's conditions.

    Returns:
        The models' prior probabilities, (models,); each model's prior over its parameters; and
        the parameters that keep their broad prior because the chains did not converge.
    """
    evidence = [[_log_evidence(model, subject) for model in models] for subject in subjects]
    effects = random_effects(np.array(evidence))
    broad = np.array([model.prior for model in models])
    priors = (1 - broad_share) * effects.frequency + broad_share * broad / broad.sum()
    populations = []
    unconverged = []
    for model, membership in zip(models, effects.membership.T, strict=True):
        followers = [s for s, p in zip(subjects, membership, strict=True) if p > _FOLLOWS]
        if len(followers) < 2 or not model.free:
            populations.append(LearntPrior({}, 1.0))
            continue
        hierarchy = sample_hierarchy(model, _subject_trials(model, followers), shared)
        predicted = model.at(hierarchy.posterior_predictive(stream(0)))
        learnt = {}
        for parameter, r_hat in zip(model.free, hierarchy.r_hat, strict=True):
            if r_hat < CONVERGED:
                learnt[parameter.name] = _covering(parameter, predicted[parameter.name])
            else:
                unconverged.append(f"{parameter.name} of model {model.name}")
        populations.append(LearntPrior(learnt, max(broad_share, 1 / (len(followers) + 1))))
    return priors, populations, unconverged


def _log_evidence(model: Model, subject: SubjectFits) -> float:
    return sum(fits[model.name].log_evidence for _, _, fits in subject)


def _subject_trials(model: Model, subjects: Sequence[SubjectFits]) -> list[SubjectTrials]:
    conditions = sorted({condition for subject in subjects for condition, _, _ in subject})
    trials = []
    for number, subject in enumerate(subjects):
        for condition, data, fits in subject:
            fit = fits[model.name]
            index = conditions.index(condition)
            trials.append(SubjectTrials(number, index, data, fit.draws, fit.variance_ratio))
    return trials


def _covering(parameter: Parameter, values: Array) -> Normal:
    """Give a normal that spans 95% of the values, and at least one step of the grid."""
    low, centre, high = np.quantile(values, [0.025, 0.5, 0.975])
    half_step = np.interp(centre, parameter.values, np.gradient(parameter.values)) / 2
    return Normal(float(centre), float(max(high - centre, centre - low, Z95 * half_step) / Z95))
