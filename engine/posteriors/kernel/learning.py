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
_MILD_TRIALS = 8  # so its weights are looked over only this often
_BLOCK = 1024  # core points that are updated together, while they are in the nearest cache


@compiled("f8[2], i8, i8, f8[1]", any_order=True)
def _read_outcome(core: Array, response: int, start: int, out: Array) -> None:
    """Fill `out` with one outcome's core probabilities, from point `start` on."""
    if len(core) > 1 or response == 1:
        stored = core[min(response, len(core) - 1), start:]
        for n in range(len(out)):
            out[n] = stored[n]
    else:
        stored = core[0, start:]
        for n in range(len(out)):
            out[n] = 1 - stored[n]


@compiled("f8[2], f8[2], f8[1], f8[2], i8")
def allows(weights: Array, offset: Array, scale: Array, core: Array, response: int) -> bool:
    """Say whether any point that is not ruled out gives the response a probability above zero."""
    chance = np.empty(1)
    for linear in range(len(weights) - 1, -1, -1):
        for n in range(weights.shape[1]):
            _read_outcome(core, response, n, chance)
            if weights[linear, n] * (offset[response, linear] + scale[linear] * chance[0]) > 0:
                return True
    return False


@compiled("f8[1], f8[1]")
def _lift(weights: Array, corrections: Array) -> None:
    for n in range(len(weights)):
        if weights[n] < 0:  # by rounding in the offsets
            weights[n] = 0
        while 0 < weights[n] < _LOW:
            weights[n] *= _LIFTED / _LOW
            corrections[n] -= np.log(_LIFTED / _LOW)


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
        scaled: Receives `scale @ weights`.
        mass: Receives each linear point's weight.
        offset: Of shape (outcomes, linear points).
        scale: Of shape (linear points,).
        core: The stimulus's row of the table.
        response: The outcome.
        trial: The trial's number.
    """
    mass[:] = 0
    scaled[:] = 0
    buffer = np.empty(_BLOCK)
    for start in range(0, len(scaled), _BLOCK):
        sums = scaled[start : start + _BLOCK]
        chance = buffer[: len(sums)]
        _read_outcome(core, response, start, chance)
        for linear in range(len(weights)):
            block = weights[linear, start : start + _BLOCK]
            base = offset[response, linear]
            slope = scale[linear]
            total = 0.0
            low = 0
            for n in range(len(block)):
                weight = block[n] * (base + slope * chance[n])
                block[n] = weight
                sums[n] += slope * weight
                total += weight
            mass[linear] += total
            if trial % _MILD_TRIALS == 0 or base + min(slope, 0) < _MILD:
                for n in range(len(block)):  # counted with no branch, so that it vectorises
                    low += (block[n] < _LOW) & (block[n] != 0)
            if low:
                _lift(block, corrections[linear, start : start + _BLOCK])
    return max(float(mass.sum()), 0.0)


@compiled("f8[2], f8[2], f8[1], f8[1], f8[1], f8")
def rescale(
    weights: Array, corrections: Array, scaled: Array, mass: Array, scale: Array, log_factor: float
) -> float:
    """Multiply the true weights by a factor, undo the lifts that it can, and give the total."""
    mass[:] = 0
    scaled[:] = 0
    factor = np.exp(log_factor)
    least = np.log(_LIFTED)
    for linear in range(len(weights)):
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
            scaled[n] += scale[linear] * weight
            mass[linear] += weight
    return float(mass.sum())


@compiled("f8[1], f8[2], i8", any_order=True)
def effective_share(weights: Array, core: Array, response: int) -> float:
    """Give the effective share of some particles after a trial; 0 if it rules them all out."""
    after = np.empty(len(weights))
    _read_outcome(core, response, 0, after)
    mass = 0.0
    for n in range(len(after)):
        after[n] *= weights[n]
        mass += after[n]
    if not mass > 0:
        return 0.0
    squares = 0.0
    for n in range(len(after)):
        squares += (after[n] / mass) ** 2
    return 1 / (len(after) * squares)
