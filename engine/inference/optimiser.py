"""The search for a likelihood's local maxima, in unit coordinates.

All starts are improved together by damped Gauss-Newton steps. After each round, those that have
met are merged and the worst are dropped, which is where the time is saved.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Array
from engine.models.model import Model
from engine.models.observations import Observations

Box = tuple[Array | float, Array | float]  # the least and the greatest unit coordinates

_MOST_ROWS = 3000  # data with more are first searched on a sample
_SAMPLE_TRIALS = 1000
_GROWTH = 8  # from one sample to the next
_MOST_DROP = 100  # in log likelihood from the maximum; more than sampling error explains
_MOST_FOLLOWED = 24  # maxima taken on to a larger sample
_SAME = 0.5  # standard errors within which two starts have met
_DIFFERENCE = 1e-7  # the step of a finite difference
_LONGEST_STEP = 0.4
_EXTREMES = [0, 1, 2, -1]  # in order of size
_TRIED = 6  # random points for each start, if the model gives a density
UNIFORM_PRECISION = 12  # one over the variance of a uniform distribution from 0 to 1


@dataclass(frozen=True)
class LikelihoodPoints:
    """The log likelihood and its derivatives at some points.

    Attributes:
        unit: The points in unit coordinates, of shape (points, free parameters).
        log_likelihood: Its value at each, of shape (points,).
        gradient: Its gradient, which is the score, of shape (points, free).
        information: The Fisher information, estimated by the outer product of the trials' scores,
            of shape (points, free, free).
    """

    unit: Array
    log_likelihood: Array
    gradient: Array
    information: Array

    @classmethod
    def at(cls, model: Model, data: Observations, unit: Array) -> "LikelihoodPoints":
        """Evaluate a model's likelihood at unit coordinates of shape (points, free parameters)."""
        points, free = unit.shape
        probes, step = difference_probes(model, unit)
        log_likelihood = np.zeros(points)
        gradient = np.zeros((points, free))
        information = np.zeros((points, free, free))
        for part in model.likelihood.arranged(data).in_chunks(4 * points * (free + 1)):
            distribution = model.distribution(part.stimuli, probes)
            distribution = distribution.reshape(-1, points * (free + 1), len(part))
            counts = part.terms.counts
            logs = model.likelihood.finite_log_densities(distribution, part)
            logs = np.ascontiguousarray(logs).reshape(points, free + 1, len(counts))
            changes = logs[:, 1:] - logs[:, :1]
            log_likelihood += logs[:, 0] @ counts
            gradient += changes @ counts
            information += (changes * counts) @ changes.transpose(0, 2, 1)
        information /= step[:, None] * step[..., None]
        return cls(unit, log_likelihood, gradient / step, information)

    def __getitem__(self, rows: Array | slice) -> "LikelihoodPoints":
        return LikelihoodPoints(*(values[rows] for values in vars(self).values()))

    @property
    def precision(self) -> Array:
        """The information, with that of a uniform prior added so that it has an inverse."""
        return self.information + UNIFORM_PRECISION * np.eye(self.unit.shape[1])


def local_maxima(
    model: Model,
    data: Observations,
    starts: Array,
    rng: np.random.Generator,
    box: Box = (0.0, 1.0),
    tolerance: float = 1e-9,
) -> LikelihoodPoints:
    """Find the distinct local maxima that some starts lead to.

    Args:
        model: A model with one or more free parameters.
        data: The trials.
        starts: Unit coordinates inside the box, of shape (starts, free parameters). For a density,
            the likeliest of several times as many random points take their place.
        rng: Draws the samples of a large set of trials.
        box: Bounds on the search.
        tolerance: A start stops when a step promises less log likelihood than this.

    Returns:
        The maxima, the highest first.
    """

    def search(trials: Observations, unit: Array, rounds: tuple[int, ...]) -> LikelihoodPoints:
        points = LikelihoodPoints.at(model, trials, unit)
        for steps in rounds:
            points = _distinct(maximise(model, trials, points, steps, box, tolerance))
            points = points[: (len(starts) + 1) // 2]
        return points[points.log_likelihood > points.log_likelihood[0] - _MOST_DROP]

    size = _SAMPLE_TRIALS
    sample = _sample(data, size, rng) if len(data) > _MOST_ROWS else data
    if not model.likelihood.discrete:
        starts = _likeliest(model, sample, len(starts), rng, box)
    maxima = search(sample, starts, rounds=(6, 10, 200))
    while sample is not data:
        size *= _GROWTH
        sample = _sample(data, size, rng) if len(data) > 2 * size else data
        # More trials may split a maximum, so fresh starts are scattered round the known ones.
        maxima = maxima[:_MOST_FOLLOWED]
        fresh = len(starts) * _SAMPLE_TRIALS // len(sample)
        centres = maxima[np.arange(fresh) % len(maxima.unit)]
        roots = np.linalg.cholesky(np.linalg.inv(centres.precision))
        scatter = 2 * (roots @ rng.standard_normal((*centres.unit.shape, 1)))[..., 0]
        unit = np.vstack([maxima.unit, np.clip(centres.unit + scatter, *box)])
        maxima = search(sample, unit, rounds=(3, 200))
    return maxima


def maximise(
    model: Model,
    data: Observations,
    starts: LikelihoodPoints,
    steps: int,
    box: Box,
    tolerance: float,
) -> LikelihoodPoints:
    """Take each start towards its own local maximum.

    Args:
        model: A model with one or more free parameters.
        data: The trials.
        starts: Points inside the box, evaluated on these trials.
        steps: The most steps that a start may take.
        box: Bounds on the search.
        tolerance: A start stops when a step promises less log likelihood than this.

    Returns:
        Where each start ended.
    """
    best = LikelihoodPoints(*(values.copy() for values in vars(starts).values()))
    low, high = box
    damping = np.full(len(best.unit), 1e-2)
    # A response far out in a density's tail swells the information, and would make steps far too
    # short. So a density's curvature only starts from that, and is then learnt from the steps.
    curvature = best.information if model.likelihood.discrete else best.information.copy()
    identity = np.eye(best.unit.shape[1])
    active = np.arange(len(best.unit))
    for _ in range(steps):
        unit = best.unit[active]
        gradient = best.gradient[active]
        movable = ~(((unit <= low) & (gradient < 0)) | ((unit >= high) & (gradient > 0)))
        system = curvature[active] * (movable[:, None] & movable[..., None])
        system += identity * damping[active, None, None] * (system + 1.0)
        step = np.linalg.solve(system, (gradient * movable)[..., None])[..., 0]
        promising = (step * gradient).sum(axis=1) > tolerance
        active = active[promising]
        if not len(active):
            break
        step = np.clip(step[promising], -_LONGEST_STEP, _LONGEST_STEP)
        tried = LikelihoodPoints.at(model, data, np.clip(unit[promising] + step, low, high))
        better = tried.log_likelihood > best.log_likelihood[active]
        if not model.likelihood.discrete:
            fall = gradient[promising] - tried.gradient
            learnt = _secant(curvature[active], tried.unit - unit[promising], fall)
            curvature[active[better]] = learnt[better]
        improved = active[better]
        for kept, new in zip(vars(best).values(), vars(tried).values(), strict=True):
            kept[improved] = new[better]
        damping[active] = np.maximum(damping[active] * np.where(better, 0.2, 8), 1e-8)
    return best


def difference_probes(model: Model, unit: Array) -> tuple[dict[str, Array], Array]:
    """Lay out the points for forward differences that stay within the bounds.

    Args:
        model: The model whose parameters they are.
        unit: Unit coordinates, of shape (points, free parameters).

    Returns:
        Each parameter's values, of shape (points × (1 + free), 1): a point, and then that point
        moved along each parameter in turn. Also those signed moves, of shape (points, free).
    """
    points, free = unit.shape
    step = np.where(unit > 0.5, -_DIFFERENCE, _DIFFERENCE)
    probes = unit[:, None] + np.vstack([np.zeros(free), np.eye(free)]) * step[:, None]
    values = model.at(probes.reshape(points * (free + 1), free))
    return {name: column[:, None] for name, column in values.items()}, step


def _secant(curvature: Array, step: Array, fall: Array) -> Array:
    """Update curvatures by the fall in the gradient over a step: BFGS, with Powell's damping."""
    expected = np.einsum("pij,pj->pi", curvature, step)
    due = (step * expected).sum(axis=1, keepdims=True) + 1e-100
    seen = (step * fall).sum(axis=1, keepdims=True)
    trust = 0.8 * due / np.maximum(due - seen, 0.8 * due)
    fall = trust * fall + (1 - trust) * expected
    seen = trust * seen + (1 - trust) * due
    added = fall[:, None] * (fall / seen)[..., None]
    return np.asarray(curvature + added - expected[:, None] * (expected / due)[..., None])


def _sample(data: Observations, size: int, rng: np.random.Generator) -> Observations:
    """Draw some trials. A density may rule out the most extreme ones, so those always come."""
    sample = next(data.portions(size, rng))
    if data.responses is None:
        return sample
    order = data.responses.reshape(len(data), -1)[:, -1].argsort()
    return Observations.stacked([sample, data.select(order[_EXTREMES])])


def _likeliest(
    model: Model, data: Observations, count: int, rng: np.random.Generator, box: Box
) -> Array:
    """Pick a few starts from many. Most of a density's range may rule out some response."""
    unit = rng.uniform(*box, (_TRIED * count, len(model.free)))
    logs = model.log_likelihood(data, model.at(unit))
    return np.asarray(unit[np.argsort(-logs, kind="stable")[: max(count // _TRIED, _TRIED)]])


def _distinct(points: LikelihoodPoints) -> LikelihoodPoints:
    """Sort by likelihood, and drop each point that has met a higher one."""
    points = points[np.argsort(-points.log_likelihood, kind="stable")]
    apart = points.unit[None] - points.unit[:, None]
    near = ((apart @ points.precision) * apart).sum(axis=-1) < _SAME**2
    kept = np.ones(len(near), bool)
    for index, met in enumerate(np.triu(near & near.T, 1)):
        if kept[index]:
            kept &= ~met
    return points[kept]
