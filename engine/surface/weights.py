"""The normal posterior of a surface's weights, once each answer has a normal site.

The answers may come from several subjects. Each subject's surface is then the shared one plus a
*departure* of their own, which is a weighted sum of a few shapes. A subject's weights bear
only on their own answers, so they are integrated out one subject at a time.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.arrays import Array


@dataclass(frozen=True)
class Answers:
    """The distinct answers, sorted by subject and then by their place on the surface.

    A *spot* is one subject's place. All the answers at a spot have the same threshold.

    Attributes:
        terms: The basis at each distinct place, of shape (terms, places).
        place: Each spot's place.
        starts: The first answer at each spot.
        spot: Each answer's spot.
        unit: Its unit coordinate along the threshold's dimension.
        success: Whether it is a success.
        count: How often it was given.
        subjects: Empty, unless subjects depart from the shared surface.
    """

    terms: Array
    place: Array
    starts: Array
    spot: Array
    unit: Array
    success: Array
    count: Array
    subjects: list["Subject"]


class Subject(NamedTuple):
    """One subject's part of the answers.

    Attributes:
        spots: Those that are theirs.
        features: Their departure's terms there, scaled to standard normal weights: (terms, spots).
    """

    spots: slice
    features: Array


class Weights(NamedTuple):
    """Some members' posteriors. Each array's first axis is the member.

    Attributes:
        means: Of the shared surface's weights, and then of the subjects' mean departure's.
        covariances: Of the same weights.
        mean: Of the threshold at each answer, for the subject who gave it.
        variance: Of that threshold.
        log_determinant: Of the precision of all the weights, every subject's among them.
    """

    means: Array
    covariances: Array
    mean: Array
    variance: Array
    log_determinant: Array


class _Departure(NamedTuple):
    """If the shared weights are w, a subject's own are N(`alone` − `follows` @ w, `covariance`)."""

    alone: Array
    follows: Array
    covariance: Array


def solve(features: Array, answers: Answers, precision: Array, pull: Array) -> Weights:
    """Combine the standard normal prior with the sites exp(pull * h − precision * h² / 2).

    Args:
        features: Each member's terms at the distinct places, of shape (members, rank, places).
        answers: Those to which the sites belong.
        precision: Of each answer's site, for all the times that it was given: (members, answers).
        pull: The same.
    """
    precision = np.add.reduceat(precision, answers.starts, axis=1)
    pull = np.add.reduceat(pull, answers.starts, axis=1)
    precisions, pulls = np.zeros((2, len(features), features.shape[2]))
    np.add.at(precisions.T, answers.place, precision.T)
    np.add.at(pulls.T, answers.place, pull.T)
    inverse = (features * precisions[:, None]) @ features.mT + np.eye(features.shape[1])
    totals = features @ pulls[:, :, None]
    log_determinant = np.zeros(len(features))
    departures = []
    for spots, own in answers.subjects:
        weighted = own * precision[:, None, spots]
        covariance = np.linalg.inv(weighted @ own.T + np.eye(len(own)))
        coupling = weighted @ features[:, :, answers.place[spots]].mT
        alone = covariance @ (own @ pull[:, spots, None])
        departures.append(_Departure(alone, covariance @ coupling, covariance))
        inverse -= coupling.mT @ departures[-1].follows
        totals -= coupling.mT @ alone
        log_determinant -= np.linalg.slogdet(covariance)[1]
    covariances = np.linalg.inv(inverse)
    log_determinant += np.linalg.slogdet(inverse)[1]
    means = covariances @ totals
    mean = (means.mT @ features)[:, 0, answers.place]
    variance = np.einsum("mrp,mrp->mp", features, covariances @ features)[:, answers.place]
    for (spots, own), departure in zip(answers.subjects, departures, strict=True):
        weights, across, within = _moments(departure, means, covariances)
        mean[:, spots] += (weights.mT @ own)[:, 0]
        reach = within @ own + 2 * across @ features[:, :, answers.place[spots]]
        variance[:, spots] += (own * reach).sum(axis=1)
    if departures:
        alone, follows, covariance = (np.mean(each, 0) for each in zip(*departures, strict=True))
        average = _Departure(alone, follows, covariance / len(departures))
        weights, across, within = _moments(average, means, covariances)
        means = np.concatenate([means, weights], axis=1)
        covariances = np.block([[covariances, across.mT], [across, within]])
    at_answers = (mean[:, answers.spot], variance[:, answers.spot])
    return Weights(means[:, :, 0], covariances, *at_answers, log_determinant)


def _moments(departure: _Departure, means: Array, covariances: Array) -> tuple[Array, Array, Array]:
    """Give a departure's mean weights, their covariance with the shared ones, and their own."""
    alone, follows, covariance = departure
    across = -follows @ covariances
    return alone - follows @ means, across, covariance - across @ follows.mT
