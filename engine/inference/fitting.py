"""Bounded maximum likelihood (Cooke Eqs. 6 to 8), with profile-likelihood intervals.

All starts climb together, in unit coordinates, by damped Gauss-Newton steps. The laggards are
dropped after each round, which is where the time is saved.
"""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Array, chunks, stream, take
from engine.models.model import Model
from engine.models.observations import Observations
from engine.proportions import Z95

STARTS = 100
_ROUNDS = ((1.0, 6), (0.2, 10), (0.05, 200))  # share of the starts kept, and their steps
_SEARCH_STIMULI = 3000  # a larger table is searched on a sample, then finished on the whole
_DIFFERENCE = 1e-7
_FLOOR = 1e-12  # keeps the slope finite where a model forbids a response


@dataclass(frozen=True)
class Fit:
    model: Model
    unit: Array  # the estimate, in unit coordinates
    log_likelihood: float

    @property
    def points(self) -> dict[str, Array]:
        return self.model.at(self.unit[None])

    @property
    def parameters(self) -> dict[str, float]:
        fixed = {p.name: p.low for p in self.model.parameters}
        return fixed | {name: float(values[0]) for name, values in self.points.items()}

    @property
    def aic(self) -> float:
        return 2 * len(self.unit) - 2 * self.log_likelihood

    @property
    def on_bound(self) -> list[str]:
        near = np.minimum(self.unit, 1 - self.unit) < 1e-6
        return [p.name for p, at_bound in zip(self.model.free, near, strict=True) if at_bound]


def fit(model: Model, data: Observations, starts: int = STARTS, seed: int = 0) -> Fit:
    rng = stream(seed)
    unit = rng.random((starts, len(model.free)))
    if model.free:
        large = len(data) > _SEARCH_STIMULI
        sample = next(data.portions(_SEARCH_STIMULI, rng)) if large else data
        for share, steps in _ROUNDS:
            unit, height = _climb(model, sample, unit[: max(1, round(share * starts))], steps)
            # Starts that have met on one summit make way for others.
            unit = unit[np.unique(-height.round(6), return_index=True)[1]]
        if large:
            unit, height = _climb(model, data, unit[:2], _ROUNDS[-1][1])
            unit = unit[np.argsort(-height)]
    return Fit(model, unit[0], float(model.log_likelihood(data, model.at(unit[:1]))[0]))


def covariance(best: Fit, data: Observations) -> Array:
    """Of the estimate in unit coordinates, kept finite where the data say nothing."""
    curvature = _slopes(best.model, data, best.unit[None])[2][0]
    return np.linalg.inv(curvature + 10 * np.eye(len(curvature)))


def intervals(best: Fit, data: Observations) -> dict[str, tuple[float, float]]:
    """95% intervals: how far each parameter can go, with the rest refitted, within the bounds."""
    model, count = best.model, len(best.unit)
    if not count:
        return {}
    summit, _, curvature = _slopes(model, data, best.unit[None])
    held = np.tile(np.eye(count, dtype=bool), (2, 1))  # each parameter down, then each up
    start = np.tile(best.unit, 2)
    sign = np.repeat([-1, 1], count)
    room = np.where(sign < 0, start, 1 - start)
    error = np.sqrt(np.diag(np.linalg.inv(curvature[0] + np.eye(count))))
    reach = np.minimum(np.tile(Z95 * error, 2), room)
    # Root-finding on the square root of the drop, which is nearly linear in the distance.
    inner, inner_z, outer = np.zeros(2 * count), np.zeros(2 * count), np.full(2 * count, np.inf)
    unit = np.tile(best.unit, (2 * count, 1))
    going = np.flatnonzero(room > 0)
    for attempt in range(30):
        if not len(going):
            break
        trial = np.where(held, (start + sign * reach)[:, None], unit)[going]
        trial, height = _climb(model, data, trial, 30, held[going], tolerance=1e-4)
        z = np.sqrt(2 * np.maximum(summit - height, 1e-12))
        inside = z < Z95
        done = (np.abs(z - Z95) < 0.01) | (inside & (reach[going] >= room[going]))
        guess = inner[going] + (reach[going] - inner[going]) * (Z95 - inner_z[going]) / np.maximum(
            z - inner_z[going], 1e-9
        )
        outer[going[~inside]] = reach[going[~inside]]
        moved = going[inside]
        inner[moved], inner_z[moved], unit[moved] = reach[moved], z[inside], trial[inside]
        bisect = np.isfinite(outer[going]) & ((guess >= outer[going]) | (attempt % 3 == 2))
        guess = np.where(bisect, (inner + outer)[going] / 2, np.minimum(guess, 4 * reach[going]))
        going = going[~done]
        reach[going] = np.minimum(guess[~done], room[going])
    ends = model.at(np.clip(start + sign * reach, 0, 1).reshape(2, count))
    return {name: (float(low), float(high)) for name, (low, high) in ends.items()}


def _slopes(model: Model, data: Observations, unit: Array) -> tuple[Array, Array, Array]:
    """Log likelihood, its gradient, and the outer-product curvature at each start."""
    starts, count = unit.shape
    step = np.where(unit > 0.5, -_DIFFERENCE, _DIFFERENCE)
    probes = unit[:, None] + np.vstack([np.zeros(count), np.eye(count)]) * step[:, None]
    points = {k: v[:, None] for k, v in model.at(probes.reshape(-1, count)).items()}
    height, gradient = np.zeros(starts), np.zeros((starts, count))
    curvature = np.zeros((starts, count, count))
    for rows in chunks(len(data), 4 * starts * (count + 1)):
        table = model.predict(take(data.stimuli, rows), points)
        for counts, outcome in zip(data.counts[rows].T, table, strict=True):
            logs = np.log(outcome + _FLOOR).reshape(starts, count + 1, -1)
            scores = logs[:, 1:] - logs[:, :1]
            height += logs[:, 0] @ counts
            gradient += scores @ counts
            curvature += (scores * counts) @ scores.transpose(0, 2, 1)
    return height, gradient / step, curvature / (step[:, None] * step[..., None])


def _climb(
    model: Model,
    data: Observations,
    unit: Array,
    steps: int,
    held: Array | None = None,
    tolerance: float = 1e-9,
) -> tuple[Array, Array]:
    """Where each start gets to, and its log likelihood. `held` coordinates do not move."""
    unit = unit.copy()
    held = np.zeros(unit.shape, bool) if held is None else held
    height, gradient, curvature = _slopes(model, data, unit)
    damping = np.full(len(unit), 1e-2)
    identity = np.eye(unit.shape[1])
    going = np.arange(len(unit))
    for _ in range(steps):
        here, slope = unit[going], gradient[going]
        free = ~(held[going] | ((here <= 0) & (slope < 0)) | ((here >= 1) & (slope > 0)))
        system = curvature[going] * (free[:, None] & free[..., None])
        system += identity * damping[going, None, None] * (system + 1.0)
        move = np.linalg.solve(system, (slope * free)[..., None])[..., 0]
        promising = (move * slope).sum(axis=1) > tolerance
        going = going[promising]
        if not len(going):
            break
        there = np.clip((here + np.clip(move, -0.4, 0.4))[promising], 0, 1)
        new_height, new_gradient, new_curvature = _slopes(model, data, there)
        better = new_height > height[going]
        up = going[better]
        unit[up], height[up] = there[better], new_height[better]
        gradient[up], curvature[up] = new_gradient[better], new_curvature[better]
        damping[going] = np.maximum(damping[going] * np.where(better, 0.2, 8), 1e-8)
    return unit, height
