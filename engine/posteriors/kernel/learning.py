"""The update for a choice: the fast path of `Categorical`'s likelihood.

Weights are linear and in float64, and they neither underflow nor forget.
"""

import numpy as np

from engine.arrays import Array
from engine.posteriors.kernel.compiling import compiled

# A weight that might underflow on the next trial is lifted, and its log correction notes that.
_LOW = 1e35
_LIFTED = 1e60
_MILD = 1e-3  # a likelihood that is never lower than this cannot underflow a weight soon
_MILD_TRIALS = 64  # so its weights are looked over only this often
_BLOCK = 1024  # core points that are updated together, while they are in the nearest cache


@compiled("f8[2], i8, f8, f8")
def _line(core: Array, response: int, offset: float, scale: float) -> tuple[int, float, float]:
    """Give k, a and b such that the response's probability is a + b × core[k]."""
    if len(core) > 1:
        return response, offset, scale
    return (0, offset, scale) if response else (0, offset + scale, -scale)


@compiled("f8[2], f8[2], f8[1], f8[2], i8")
def allows(weights: Array, offset: Array, scale: Array, core: Array, response: int) -> bool:
    """Say whether any point that is not ruled out gives the response a probability above zero."""
    for linear in range(len(weights) - 1, -1, -1):
        k, base, slope = _line(core, response, offset[response, linear], scale[linear])
        for n in range(weights.shape[1]):
            if weights[linear, n] * (base + slope * core[k, n]) > 0:
                return True
    return False


@compiled("f8[1], f8[1]", any_order=True)
def _lift(weights: Array, corrections: Array) -> None:
    while True:
        low = 0
        for n in range(len(weights)):  # these loops have no branch, so that they vectorise
            low += (weights[n] < _LOW) & (weights[n] != 0)
        if not low:
            return
        for n in range(len(weights)):
            weight = max(weights[n], 0.0)  # rounding in the offsets can make one negative
            weights[n] = weight * (_LIFTED / _LOW if weight < _LOW else 1.0)
            corrections[n] -= np.log(_LIFTED / _LOW) if 0 < weight < _LOW else 0.0


@compiled("f8[2], f8[2], f8[1], f8[1], f8[2], f8[1], f8[2], i8, i8", any_order=True)
def update(
    weights: Array,
    corrections: Array,
    scaled: Array,
    mass: Array,
    offset: Array,
    scale: Array,
    core: Array,
    response: int,
    trial: int,
) -> float:
    """Multiply in one trial's likelihood (Cooke Eq. 6), in place, and give the new total.

    Args:
        weights: Of shape (linear points, core points).
        corrections: What must be added to the logarithm of each weight to make it true.
        scaled: Receives `scale @ weights`. With one linear point, it is that row of `weights`.
        mass: Receives each linear point's weight.
        offset: Of shape (outcomes, linear points).
        scale: Of shape (linear points,).
        core: The stimulus's row of the table.
        response: The outcome.
        trial: The trial's number.
    """
    mass[:] = 0
    for start in range(0, len(scaled), _BLOCK):
        sums = scaled[start : start + _BLOCK]
        for linear in range(len(weights)):
            k, base, slope = _line(core, response, offset[response, linear], scale[linear])
            chance = core[k, start : start + _BLOCK]
            block = weights[linear, start : start + _BLOCK]
            factor = scale[linear]
            total = 0.0
            for n in range(len(block)):
                weight = block[n] * (base + slope * chance[n])
                block[n] = weight
                total += weight
                if linear:
                    sums[n] += factor * weight
                elif len(weights) > 1:
                    sums[n] = factor * weight
            mass[linear] += total
            least = 1.0
            for outcome in range(len(offset)):
                least = min(least, offset[outcome, linear] + min(factor, 0))
            if trial % _MILD_TRIALS == 0 or least < _MILD:
                _lift(block, corrections[linear, start : start + _BLOCK])
    return max(float(mass.sum()), 0.0)


@compiled("f8[2], f8[2], f8[1], f8[1], f8[1], f8")
def rescale(
    weights: Array, corrections: Array, scaled: Array, mass: Array, scale: Array, log_factor: float
) -> float:
    """Multiply the true weights by a factor, undo the lifts that it can, and give the total."""
    factor = np.exp(log_factor)
    least = np.log(_LIFTED)
    for linear in range(len(weights)):
        total = 0.0
        for n in range(len(scaled)):
            weight = weights[linear, n]
            correction = corrections[linear, n]
            if weight > 0 and (correction != 0 or factor == np.inf):
                true = np.log(weight) + correction + log_factor
                weight = np.exp(true) if true > least else _LIFTED
                corrections[linear, n] = min(true - least, 0.0)
            elif weight > 0:
                weight *= factor
            weights[linear, n] = weight
            scaled[n] = scale[linear] * weight + (scaled[n] if linear else 0.0)
            total += weight
        mass[linear] = total
    return float(mass.sum())


@compiled("f8[1], f8[2], i8", any_order=True)
def effective_share(weights: Array, core: Array, response: int) -> float:
    """Give the effective share of some particles after a trial; 0 if it rules them all out."""
    k, base, slope = _line(core, response, 0.0, 1.0)
    after = np.empty(len(weights))
    mass = 0.0
    for n in range(len(after)):
        after[n] = weights[n] * (base + slope * core[k, n])
        mass += after[n]
    if not mass > 0:
        return 0.0
    squares = 0.0
    for n in range(len(after)):
        squares += (after[n] / mass) ** 2
    return 1 / (len(after) * squares)
