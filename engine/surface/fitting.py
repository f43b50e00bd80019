"""Fits a surface to a whole table of trials or counts, whatever the order of its rows.

Each member of the bank is fitted by expectation propagation (Minka, 2001), which stands a normal
*site* in for each trial's likelihood. Like trials share a site, so counts cost no more than single
trials. The bank is drawn again near its best members, as adaptive importance sampling.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from engine.arrays import Array, chunks, normalise
from engine.errors import DesignError
from engine.surface.bank import Bank, prior_scores
from engine.surface.model import Points, SurfaceModel
from engine.surface.posterior import SurfacePosterior
from engine.surface.weights import Answers, Subject, solve

_MEMBERS = 48
_RANKS = (64, 96)  # the greater is for more than _MANY trials
_MANY = 1000
_ROUNDS = 4
_ENOUGH = 12  # the effective number of members at which the bank need not be drawn again
_SWEEPS = 25
_SETTLED = 0.05  # the greatest move of a threshold in a sweep, in its SDs
_DAMPING = 0.8
_DECISIVE = np.log(100)


def fit_surface(
    model: SurfaceModel,
    stimuli: Points,
    successes: ArrayLike,
    totals: ArrayLike = 1,
    subjects: ArrayLike = 0,
) -> SurfacePosterior:
    """Fit a threshold surface to trials or counts. The rows' order and grouping do not matter.

    A guess rate of 0 declares a task of yes or no, whose rate of false alarms is then estimated.

    Args:
        model: The surface's dimensions, guess rate and level.
        stimuli: Each dimension's value in each row. A text-valued one takes texts or indices.
        successes: The number of successes in each row, which is 0 or 1 for a trial.
        totals: The number of trials in each row.
        subjects: If the model has `departures`, the number of each row's subject. The posterior is
            then of the mean of their surfaces.

    Returns:
        The posterior. Its `contradicted` is true if the data are over 100 times as probable with
        performance running the other way along the dimension as they are with it running this way,
        or not changing at all. Its thresholds then mean nothing.

    Raises:
        DesignError: If a value or a count is impossible, or there are no trials.
    """
    answers = _distinct_answers(model, stimuli, successes, totals, subjects)
    standard = prior_scores(model, _MEMBERS, false_alarms=model.guess == 0)
    centre = np.zeros(standard.shape[1])
    width = np.ones(standard.shape[1])
    for _ in range(_ROUNDS):
        scores = centre + width * standard
        posterior = _fit_members(model, scores, answers)
        # The prior's density over that with which the members were drawn.
        posterior.log_weights += (np.log(width) + (standard**2 - scores**2) / 2).sum(axis=1)
        if _effective(normalise(posterior.log_weights)) >= _ENOUGH:
            break
        weights = _tempered(posterior.log_weights)
        centre = weights @ scores
        width = np.minimum(1.2 * np.sqrt(weights @ (scores - centre) ** 2), 1)
    opposite = _fit_members(replace(model, falling=not model.falling), standard[:8], answers)
    # A track keeps a guesser at its easiest level, where the opposite surface predicts chance too.
    counts = np.bincount(answers.success.astype(int), answers.count)
    best = max(posterior.log_evidence, xlogy(counts, counts / counts.sum()).sum())
    posterior.contradicted = bool(opposite.log_evidence - best > _DECISIVE)
    return posterior


def _distinct_answers(
    model: SurfaceModel,
    stimuli: Points,
    successes: ArrayLike,
    totals: ArrayLike,
    subjects: ArrayLike,
) -> Answers:
    columns, shape = model.flattened(stimuli, with_along=True)
    try:
        wins = np.broadcast_to(np.asarray(successes, float), shape).ravel()
        losses = np.broadcast_to(np.asarray(totals, float), shape).ravel() - wins
    except ValueError:
        raise DesignError("give a number of successes, and of trials, for each row") from None
    counts = np.concatenate([losses, wins])
    if not (np.isfinite(counts).all() and (counts >= 0).all() and (counts % 1 == 0).all()):
        raise DesignError("successes must be whole numbers from 0 to the row's number of trials")
    if not counts.any():
        raise DesignError("there are no trials to fit a surface to")
    owners = np.broadcast_to(subjects, shape).ravel()
    rows = np.tile(np.column_stack([owners, *columns.values()]), (2, 1))
    rows = np.column_stack([rows, np.repeat([0, 1], len(wins))])[counts > 0]
    rows, which = np.unique(rows, axis=0, return_inverse=True)
    is_first = np.append(True, np.diff(rows[:, :-2], axis=0).any(axis=1))
    spots = rows[is_first, :-2]
    places, place = np.unique(spots[:, 1:], axis=0, return_inverse=True)
    over = {axis.name: places[:, index] for index, axis in enumerate(model.over)}
    terms = model.basis.at(over, len(places))
    owned = []
    if model.departures is not None:
        features = terms[model.basis.added][:, place.ravel()]
        firsts = np.unique(spots[:, 0], return_index=True)[1]
        each = (slice(*ends) for ends in pairwise([*firsts, len(spots)]))
        owned = [Subject(own, features[:, own]) for own in each]
    return Answers(
        terms=terms,
        place=place.ravel(),
        starts=np.flatnonzero(is_first),
        spot=np.cumsum(is_first) - 1,
        unit=model.along.to_unit(rows[:, -2]),
        success=rows[:, -1],
        count=np.bincount(which.ravel(), counts[counts > 0]),
        subjects=owned,
    )


def _fit_members(model: SurfaceModel, scores: Array, answers: Answers) -> SurfacePosterior:
    """Fit the members that have these scores. Their log weights are their log evidence."""
    bank = Bank.of(model, scores, _RANKS[int(answers.count.sum() > _MANY)])
    posterior = SurfacePosterior(model, bank.with_terms(model.basis.added))
    rank = posterior.means.shape[1]
    columns = rank + answers.terms.shape[1] + sum(len(own.features) for own in answers.subjects)
    for some in chunks(len(scores), rank * columns + 8 * len(answers.count)):
        fitted = _propagate(bank[some], answers)
        posterior.means[some], posterior.covariances[some], posterior.log_weights[some] = fitted
    return posterior


def _propagate(bank: Bank, answers: Answers) -> tuple[Array, Array, Array]:
    """Give some members' means, covariances and log evidence, updating all sites together."""
    features = bank.features(answers.terms)
    ease = bank.ease(answers.unit)
    # A site is exp(pull * h - precision * h² / 2). Each starts as weak evidence that the threshold
    # is near its stimulus, since steps from the prior itself would overshoot.
    precision = np.ones_like(ease) * np.minimum(bank.slope**2 / 10, 10)
    pull = precision * ease
    before = np.full_like(ease, np.inf)
    for sweeps in range(1, _SWEEPS + 1):
        weights = solve(features, answers, answers.count * precision, answers.count * pull)
        mean, variance = weights.mean, weights.variance
        # The cavity is the posterior of h without one trial's site.
        cavity_variance = 1 / (1 / variance - precision)
        cavity_mean = cavity_variance * (mean / variance - pull)
        chance, first, _ = bank.chance(ease, cavity_mean, cavity_variance + bank.rest)
        signed = chance - 1 + answers.success
        if sweeps == _SWEEPS or (abs(mean - before) < _SETTLED * np.sqrt(variance)).all():
            break
        before = mean
        gradient = first / signed
        # The expected curvature, since a lucky guess or a lapse makes the actual one negative.
        curvature = first**2 / (chance * (1 - chance))
        wanted = curvature / (1 - cavity_variance * curvature)
        precision += _DAMPING * (wanted - precision)
        pull += _DAMPING * (gradient + wanted * (cavity_mean + cavity_variance * gradient) - pull)
    site_scales = np.log(abs(signed)) + 0.5 * (
        np.log(cavity_variance / variance) + cavity_mean**2 / cavity_variance - mean**2 / variance
    )
    log_evidence = (site_scales + pull * mean / 2) @ answers.count - weights.log_determinant / 2
    return weights.means, weights.covariances, log_evidence


def _effective(weights: Array) -> float:
    return float(1 / (weights**2).sum())


def _tempered(log_weights: Array) -> Array:
    """Weights that are flattened until enough members count to show where the best ones lie."""
    while _effective(weights := normalise(log_weights)) < _ENOUGH / 2:
        log_weights = 0.8 * log_weights
    return weights
