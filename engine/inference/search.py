"""The search for a likelihood's local maxima, in unit coordinates.

All starts climb together by damped Gauss-Newton steps. After each round, those that have met are
merged and the lowest dropped, which is where the time is saved.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, chunks, take
from engine.models.model import Model
from engine.models.observations import Observations

Box = tuple[Array | float, Array | float]  # least and greatest unit coordinates
FLOOR = 1e-12  # added to probabilities: keeps slopes finite where a model forbids a response

_SEARCH_STIMULI = 3000  # a larger table is searched on a sample of this many trials
_GROWTH = 8  # from one sample to the next
_MOST_DROP = 100  # in log likelihood from the maximum; more than sampling error explains
_MOST_FOLLOWED = 24  # maxima taken on to a larger sample
_SAME = 0.5  # standard errors within which two starts have met
_DIFFERENCE = 1e-7


@dataclass(frozen=True)
class Ascent:
    """Where some starts have climbed to.

    Attributes:
        unit: Unit coordinates, (starts, free parameters).
        log_likelihood: At each, (starts,).
        gradient: Of the log likelihood, (starts, free parameters).
        curvature: The outer product of the trials' gradients, (starts, free, free).
    """

    unit: Array
    log_likelihood: Array
    gradient: Array
    curvature: Array

    @classmethod
    def at(cls, model: Model, data: Observations, unit: Array) -> "Ascent":
        """Evaluate the likelihood at unit coordinates of shape (starts, free parameters)."""
        return cls(unit, *_slopes(model, data, unit))

    def __getitem__(self, rows: Array | slice) -> "Ascent":
        return Ascent(*(values[rows] for values in vars(self).values()))

    @property
    def precision(self) -> Array:
        """The curvature, with that of a uniform prior added so that it has an inverse."""
        return self.curvature + 12 * np.eye(self.unit.shape[1])


def local_maxima(
    model: Model,
    data: Observations,
    unit: Array,
    rng: np.random.Generator,
    box: Box = (0.0, 1.0),
    tolerance: float = 1e-9,
) -> Ascent:
    """Find the distinct local maxima that some starts lead to, the highest first.

    Args:
        model: With one or more free parameters.
        data: The trials.
        unit: The starts, (starts, free parameters), inside the box.
        rng: Draws the samples of a large table.
        box: Bounds on the search.
        tolerance: A start stops when a step promises less log likelihood than this.
    """
    starts, size = len(unit), _SEARCH_STIMULI
    sample = next(data.portions(size, rng)) if len(data) > size else data

    def rounds(trials: Observations, unit: Array, *lengths: int) -> Ascent:
        found = Ascent.at(model, trials, unit)
        for steps in lengths:
            found = _distinct(climb(model, trials, found, steps, box, tolerance))
            found = found[: (starts + 1) // 2]
        return found[found.log_likelihood > found.log_likelihood[0] - _MOST_DROP]

    found = rounds(sample, unit, 6, 10, 200)
    while sample is not data:
        size *= _GROWTH
        sample = next(data.portions(size, rng)) if len(data) > 2 * size else data
        # More trials may split a maximum, so fresh starts are scattered round the known ones.
        found = found[:_MOST_FOLLOWED]
        around = found[np.arange(starts * _SEARCH_STIMULI // len(sample)) % len(found.unit)]
        roots = np.linalg.cholesky(np.linalg.inv(around.precision))
        scatter = 2 * (roots @ rng.standard_normal((*around.unit.shape, 1)))[..., 0]
        unit = np.vstack([found.unit, np.clip(around.unit + scatter, *box)])
        found = rounds(sample, unit, 3, 200)
    return found


def climb(
    model: Model, data: Observations, start: Ascent, steps: int, box: Box, tolerance: float
) -> Ascent:
    """Take each start uphill.

    Args:
        model: With one or more free parameters.
        data: The trials.
        start: Points inside the box, evaluated on these trials.
        steps: The most that a start may take.
        box: Bounds on the climb.
        tolerance: A start stops when a step promises less log likelihood than this.
    """
    unit, height, gradient, curvature = (values.copy() for values in vars(start).values())
    low, high = box
    damping = np.full(len(unit), 1e-2)
    identity = np.eye(unit.shape[1])
    going = np.arange(len(unit))
    for _ in range(steps):
        here, slope = unit[going], gradient[going]
        free = ~(((here <= low) & (slope < 0)) | ((here >= high) & (slope > 0)))
        system = curvature[going] * (free[:, None] & free[..., None])
        system += identity * damping[going, None, None] * (system + 1.0)
        move = np.linalg.solve(system, (slope * free)[..., None])[..., 0]
        promising = (move * slope).sum(axis=1) > tolerance
        going = going[promising]
        if not len(going):
            break
        there = np.clip((here + np.clip(move, -0.4, 0.4))[promising], low, high)
        new_height, new_gradient, new_curvature = _slopes(model, data, there)
        better = new_height > height[going]
        up = going[better]
        unit[up], height[up] = there[better], new_height[better]
        gradient[up], curvature[up] = new_gradient[better], new_curvature[better]
        damping[going] = np.maximum(damping[going] * np.where(better, 0.2, 8), 1e-8)
    return Ascent(unit, height, gradient, curvature)


def difference_probes(model: Model, unit: Array) -> tuple[dict[str, Array], Array]:
    """Lay out the points for forward differences that stay within the bounds.

    Args:
        model: Whose parameters they are.
        unit: (starts, free parameters).

    Returns:
        Parameter values of shape (starts × (1 + free), 1): each start, then that start moved along
        each parameter. And those signed moves, (starts, free).
    """
    starts, count = unit.shape
    step = np.where(unit > 0.5, -_DIFFERENCE, _DIFFERENCE)
    probes = unit[:, None] + np.vstack([np.zeros(count), np.eye(count)]) * step[:, None]
    points = model.at(probes.reshape(starts * (count + 1), count))
    return {name: values[:, None] for name, values in points.items()}, step


def _slopes(model: Model, data: Observations, unit: Array) -> tuple[Array, Array, Array]:
    """Log likelihood, its gradient, and the outer-product curvature at each start."""
    starts, count = unit.shape
    points, step = difference_probes(model, unit)
    height, gradient = np.zeros(starts), np.zeros((starts, count))
    curvature = np.zeros((starts, count, count))
    for rows in chunks(len(data), 4 * starts * (count + 1)):
        table = model.predict(take(data.stimuli, rows), points)
        for every_count, outcome in zip(data.counts[rows].T, table, strict=True):
            given = np.flatnonzero(every_count)
            counts, logs = every_count[given], np.log(outcome.take(given, axis=-1) + FLOOR)
            logs = logs.reshape(starts, count + 1, len(given))
            scores = logs[:, 1:] - logs[:, :1]
            height += logs[:, 0] @ counts
            gradient += scores @ counts
            curvature += (scores * counts) @ scores.transpose(0, 2, 1)
    return height, gradient / step, curvature / (step[:, None] * step[..., None])


def _distinct(ascent: Ascent) -> Ascent:
    """Sort by likelihood, and drop each start that has met a higher one."""
    ascent = ascent[np.argsort(-ascent.log_likelihood, kind="stable")]
    apart = ascent.unit[None] - ascent.unit[:, None]
    near = ((apart @ ascent.precision) * apart).sum(axis=-1) < _SAME**2
    kept = np.ones(len(near), bool)
    for index, met in enumerate(np.triu(near & near.T, 1)):
        if kept[index]:
            kept &= ~met
    return ascent[kept]
