"""Mixtures of bell-shaped densities, which are worked out as they are needed and never stored.

`engine.posteriors.bells` says what a bell is. The exponential and the logarithm are written out as
arithmetic, because the library's would take one number at a time and be ten times slower.
"""

import numpy as np

from engine.arrays import Array
from engine.posteriors.kernel.compiling import compiled

_F = np.float32
_FURTHEST = _F(40 / 64)  # a bell falls to exp(-40) of its peak and no lower, so nothing underflows
_ROOT_HALF_BITS = np.int32(0x3F3504F3)  # the bits of √½ in float32
_GOLDEN = (5**0.5 - 1) / 2  # its multiples never fall in step with a grid's axes
_LOG_2 = _F(np.log(2))
_LEAST_MASS = _F(1e-25)


@compiled("f4", any_order=True)
def _log(value: np.float32) -> np.float32:
    """Split it into 2^power × m, with m from √½ to √2; log(m) = 2 artanh((m − 1) / (m + 1))."""
    bits = _F(value).view(np.int32)
    power = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (power << 23)).view(np.float32)
    z = (mantissa - _F(1)) / (mantissa + _F(1))
    square = z * z
    series = _F(2) + square * (_F(2 / 3) + square * (_F(2 / 5) + square * _F(2 / 7)))
    return _F(_F(power) * _LOG_2 + z * series)


@compiled("f4[2], i8[1], i4[2], f8[1], i8[1], f4[3], f8[2]", any_order=True)
def mix_bells(
    table: Array,
    rows: Array,
    places: Array,
    weights: Array,
    ends: Array,
    nodes: Array,
    predictions: Array,
) -> Array:
    """Mix the bells of each group of points, and then mix the groups.

    Args:
        table: The bells' coefficients, of shape (candidates, columns).
        rows: The candidates to work on.
        places: Each point's five columns of the table, of shape (points, 5).
        weights: Of the points, which sum to 1.
        ends: Where each group of points ends.
        nodes: Of shape (rows, 3, nodes): the two coordinates of each response, and its width.
        predictions: Receives each node's probability, of shape (rows, nodes).

    Returns:
        The mean entropy of the groups' own probabilities, of shape (rows,).
    """
    count = nodes.shape[2]
    entropies = np.zeros(len(rows))
    masses = np.empty(count, np.float32)
    for place in range(len(rows)):
        bells = table[rows[place]]
        across = nodes[place, 0]
        up = nodes[place, 1]
        widths = nodes[place, 2]
        prediction = predictions[place]
        prediction[:] = 0
        start = 0
        for end in ends:
            share = 0.0
            for point in range(start, end):
                share += weights[point]
            masses[:] = 0
            floor = _F(0)
            for point in range(start, end):
                weight = _F(weights[point] / share)
                x = bells[places[point, 0]]
                y = bells[places[point, 1]]
                sharpness = bells[places[point, 2]] / _F(64)
                height = bells[places[point, 3]] * weight
                floor += bells[places[point, 4]] * weight
                for n in range(count):  # exp(−64 t) is Taylor's series, squared six times
                    dx = across[n] - x
                    dy = up[n] - y
                    t = sharpness * (dx * dx + dy * dy)
                    t = t if t < _FURTHEST else _FURTHEST
                    e = _F(1) - t * (_F(1) - t * (_F(1 / 2) - t * (_F(1 / 6) - t * _F(1 / 24))))
                    for _ in range(6):
                        e *= e
                    masses[n] += height * e
            total = _F(0)
            for n in range(count):
                masses[n] = (masses[n] + floor) * widths[n]
                total += masses[n]
            scale = _F(1) / total
            entropy = _F(0)
            for n in range(count):
                masses[n] = masses[n] * scale + _LEAST_MASS
                entropy -= masses[n] * _log(masses[n])
            entropies[place] += share * entropy
            for n in range(count):
                prediction[n] += share * masses[n]
            start = end
    return entropies


@compiled("f8[1], f8, i8", any_order=True)
def _run_weight(weights: Array, total: float, most: int) -> float:
    """Give the weight of a run, such that the runs and the heavier entries number about `most`."""
    step = total / most
    for _ in range(3):  # each heavy entry leaves more runs for the light ones
        light = 0.0
        heavy = 0
        for n in range(len(weights)):
            light += weights[n] if weights[n] < step else 0.0
            heavy += weights[n] >= step
        step = light / max(most - heavy, 1)
    return step


@compiled("f8[2], i8[1], i8", any_order=True)
def thin(weights: Array, rows: Array, most: int) -> tuple[Array, Array, Array]:
    """Let a few entries of each row stand for them all (Fearnhead & Clifford, 2003).

    Heavy entries keep their weights. The light ones are cut into runs of equal weight, and one
    entry stands for each run. Nothing is random, so a replay makes the same choice.

    Args:
        weights: Of shape (groups, members), with like members next to each other.
        rows: The groups to thin.
        most: The most entries to keep in each.

    Returns:
        The entries' places in the flattened array, their shares of their group, and where each
        group ends in those two arrays.
    """
    size = weights.shape[1]
    kept = np.empty(len(rows) * min(most, size), np.int64)
    shares = np.empty(len(kept))
    ends = np.empty(len(rows), np.int64)
    count = 0
    for place, row in enumerate(rows):
        own = weights[row]
        total = 0.0
        for member in range(size):
            total += own[member]
        step = max(_run_weight(own, total, most) if most < size else 0.0, 1e-14 * total)
        limit = count + min(most, size)
        passed = 0.0
        run = 0
        due = 0.5 * step
        for member in range(size):
            weight = own[member]
            taken = weight if weight >= step else 0.0
            passed += weight - taken
            while passed > due:
                taken += step
                run += 1
                due = (run + (0.5 + run * _GOLDEN) % 1) * step
            if taken and count < limit:
                kept[count] = row * size + member
                shares[count] = taken / total
                count += 1
        ends[place] = count
    return kept[:count], shares[:count], ends
