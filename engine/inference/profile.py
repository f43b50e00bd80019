"""Profile-likelihood intervals.

An interval spans every value that some point within 1.92 of the maximum log likelihood has. Each
end is found by following one ridge outward. All that lies beyond it is then searched afresh, and
if another ridge or maximum is high enough there, that one is followed in turn.
"""

import numpy as np

from engine.arrays import Array, stream
from engine.inference.fitting import MaximumLikelihood
from engine.inference.optimiser import Box, LikelihoodPoints, local_maxima, maximise
from engine.inference.proportions import Z95
from engine.models.observations import Observations

_STARTS = (24, 96)  # least and most, of each search beyond an end
_CELLS = 10_000  # starts times stimuli, within those limits
_MOST_RIDGES = 10
_MOST_ATTEMPTS = 30
_CLOSE = 0.01  # to Z95
_TOLERANCE = 1e-3


def intervals(
    best: MaximumLikelihood, data: Observations, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """Find how far each free parameter can go, with the rest refitted, at the 95% level.

    Args:
        best: The fit to these trials.
        data: The trials.
        seed: Fixes the searches for other ridges.

    Returns:
        Each parameter's (low, high), within its bounds. If the likely values fall into separate
        stretches, the interval covers them all.
    """
    rng = stream(seed, 1)
    columns = range(len(best.unit))
    ends = [[_end(best, data, column, side, rng) for column in columns] for side in (0, 1)]
    values = best.model.at(np.array(ends))
    return {name: (float(low), float(high)) for name, (low, high) in values.items()}


def _end(
    best: MaximumLikelihood, data: Observations, column: int, bound: int, rng: np.random.Generator
) -> float:
    """One end of one interval, in unit coordinates, on the side of `bound` (0 or 1)."""
    maxima = best.maxima
    end = float(best.unit[column])
    count = int(np.clip(_CELLS / len(data), *_STARTS))
    for _ in range(_MOST_RIDGES):
        # The ridge just followed is found again at `end`, a hair to either side of the limit.
        limit = np.where(maxima.unit[:, column] == end, Z95 - 2 * _CLOSE, Z95)
        inside = maxima[_z(best, maxima) < limit]
        if not len(inside.unit):
            break
        outermost = np.abs(inside.unit[:, column] - bound).argmin(keepdims=True)
        end = _follow(best, data, inside[outermost], column, bound)
        if end == bound:
            break
        box = _beyond(best, column, end, bound)
        starts = rng.uniform(*box, (count, len(best.unit)))
        # Another ridge mostly branches off close by, so some starts differ in one parameter only.
        for row, start in enumerate(starts[: count // 2]):
            kept = np.arange(len(start)) != row % len(start)
            start[kept] = best.unit[kept]
        starts = np.clip(np.vstack([starts, best.maxima.unit[1:count]]), *box)
        maxima = local_maxima(best.model, data, starts, rng, box, _TOLERANCE)
    return end


def _follow(
    best: MaximumLikelihood, data: Observations, inner: LikelihoodPoints, column: int, bound: int
) -> float:
    """Follow a ridge from a point inside the interval to where it has fallen far enough.

    This is root-finding on z, which is nearly linear in the distance.
    """
    origin = float(inner.unit[0, column])
    sign = 1 if bound else -1
    room = abs(bound - origin)
    spread = np.linalg.inv(inner.precision[0])[column]
    near = 0.0
    near_z = float(_z(best, inner)[0])
    far = np.inf
    reach = min((Z95 - near_z) * best.overdispersion * np.sqrt(spread[column]), room)
    for attempt in range(_MOST_ATTEMPTS):
        place = bound if reach == room else origin + sign * reach
        box = _beyond(best, column, place, place)
        along = spread / spread[column] * (place - inner.unit[0, column])  # the ridge's direction
        start = LikelihoodPoints.at(best.model, data, np.clip(inner.unit + along, *box))
        point = maximise(best.model, data, start, 30, box, _TOLERANCE)
        z = float(_z(best, point)[0])
        if abs(z - Z95) < _CLOSE or (z < Z95 and reach == room):
            return float(place)
        guess = near + (reach - near) * (Z95 - near_z) / max(z - near_z, 1e-9)
        if z < Z95:
            near = reach
            near_z = z
            inner = point
        else:
            far = reach
        bisect = far < np.inf and (guess >= far or attempt % 3 == 2)
        reach = (near + far) / 2 if bisect else min(guess, 4 * reach, room)
    return origin + sign * near


def _z(best: MaximumLikelihood, points: LikelihoodPoints) -> Array:
    """The square root of twice the drop in log likelihood, less what drift explains."""
    drop = best.maxima.log_likelihood[0] - points.log_likelihood
    return np.asarray(np.sqrt(2 * np.maximum(drop, 0)) / best.overdispersion)


def _beyond(best: MaximumLikelihood, column: int, end: float, bound: float) -> Box:
    """All points whose coordinate in one column is from `end` to `bound`."""
    low = np.zeros(len(best.unit))
    high = np.ones(len(best.unit))
    low[column], high[column] = sorted((end, bound))
    return low, high
