"""Estimates for every candidate, in float32, from the points that matter."""

from typing import Any

import numpy as np

from engine.arrays import Array
from engine.posteriors.kernel.compiling import compiled

_RUN = 64  # rows that are summed in float32 before the sum moves to float64
_STRETCH = 512  # points that are projected together
_EMPTY = 1e-8  # the share of the weight below which a stretch is skipped
_FLOOR = 1e-20  # added to a share, to keep subnormal numbers out of float32


@compiled("f4[2], i4[1], f4[1], i8, i8, f4[1]", any_order=True)
def _add_rows(table: Array, points: Array, shares: Array, start: int, end: int, out: Array) -> None:
    """Add `shares[start:end] @ table[points[start:end]]` to `out`, four rows at a time."""
    whole = end - (end - start) % 4
    for i in range(start, whole, 4):
        a, b, c, d = shares[i], shares[i + 1], shares[i + 2], shares[i + 3]
        k, m, n, o = points[i], points[i + 1], points[i + 2], points[i + 3]
        for x in range(len(out)):
            out[x] += a * table[k, x] + b * table[m, x] + c * table[n, x] + d * table[o, x]
    for i in range(whole, end):
        a = shares[i]
        k = points[i]
        for x in range(len(out)):
            out[x] += a * table[k, x]


@compiled("f4[2], f8[1], f8, f8, f8[1]", any_order=True)
def weighted_mean(table: Array, weights: Array, total: float, cut: float, out: Array) -> float:
    """Put `weights / total @ table` in `out`, skipping small weights; give the share skipped.

    Args:
        table: Of shape (points, columns), with at least as many columns as `out`.
        weights: Of shape (points,).
        total: What the weights are shares of.
        cut: The share below which a point is skipped.
        out: Of shape (columns,).
    """
    points = np.empty(len(weights) + 1, np.int32)
    least = cut * total
    count = 0
    skipped = 0.0
    for start in range(0, len(weights), _RUN):
        part = weights[start : start + _RUN]
        kept = 0
        # These loops count by adding booleans, since a branch here would often be mispredicted.
        for n in range(len(part)):
            kept += abs(part[n]) > least
            skipped += 0.0 if abs(part[n]) > least else abs(part[n])
        if kept:
            for n in range(len(part)):
                points[np.uint64(count)] = start + n  # unsigned, to spare a test of the sign
                count += abs(part[n]) > least
    shares = np.empty(count, np.float32)
    run = np.empty(table.shape[1], np.float32)
    unit = 1 / total
    for i in range(count):
        shares[i] = weights[np.uint32(points[i])] * unit
    out[:] = 0
    for start in range(0, count, _RUN):
        run[:] = 0
        _add_rows(table, points, shares, start, min(start + _RUN, count), run)
        for x in range(len(out)):
            out[x] += run[x]
    return skipped / total


@compiled("f8[1], f8[2], f8, f8[2]", any_order=True)
def add_offsets(mass: Array, offset: Array, extra: float, out: Array) -> None:
    """Make P(outcome | stimulus) from the core's means in `out[1:]` (Cooke's step 1).

    Args:
        mass: Each linear point's weight.
        offset: Of shape (outcomes, linear points).
        extra: Is added to each outcome after the first.
        out: Of shape (outcomes, stimuli).
    """
    out[0] = 1
    for outcome in range(1, len(out)):
        base = (offset[outcome] * mass).sum() / mass.sum() + extra
        for x in range(out.shape[1]):
            out[outcome, x] += base
            out[0, x] -= out[outcome, x]


@compiled("f4", any_order=True)
def _surprise(chance: Any) -> Any:
    """Give -p log p in float32, to 1e-7. Unlike the library's logarithm, this vectorises."""
    chance = max(chance, np.float32(1e-30))
    bits = np.float32(chance).view(np.int32)
    exponent = np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23)
    mantissa = np.int32(bits - np.int32(exponent << np.int32(23))).view(np.float32)  # √½ to √2
    z = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square = z * z
    series = np.float32(2 / 5) + square * np.float32(0.2987)  # 2/7, with the later terms' mean
    series = np.float32(2) + square * (np.float32(2 / 3) + square * series)
    return -chance * (np.float32(np.int32(exponent)) * np.float32(np.log(2)) + z * series)


@compiled("f8[2], f8, f8[2], f8[1], i8[1]", any_order=True)
def sum_linear(weights: Array, total: float, offset: Array, scale: Array, groups: Array) -> Array:
    """Sum the weights, as shares of `total`, over each group of linear points.

    Returns:
        Of shape (groups, 2 + outcomes, core points): the shares, then those times `scale`, then
        those times each outcome's `offset`.
    """
    sums = np.zeros((groups.max() + 1, 2 + len(offset), weights.shape[1]))
    for linear in range(len(weights)):
        group = groups[linear]
        for term in range(sums.shape[1]):
            if term == 0:
                factor = 1 / total
            elif term == 1:
                factor = scale[linear] / total
            else:
                factor = offset[term - 2, linear] / total
            if factor:
                into = sums[group, term]
                row = weights[linear]
                for n in range(len(row)):
                    into[n] += factor * row[n]
    return sums


@compiled("f4[3], f4[1], i8, f8[1]", any_order=True)
def _add_entropies(chances: Array, masses: Array, count: int, out: Array) -> None:
    """Add the weighted entropies of `count` rows of (outcomes after the first, rows, stimuli)."""
    size = count * chances.shape[2]
    last = len(chances) - 1
    flat = chances.reshape(len(chances), -1)
    entropies = np.zeros(size, np.float32)
    first = np.ones(size, np.float32)
    for outcome in range(last):
        for i in range(size):
            first[i] -= flat[outcome, i]
            entropies[i] += _surprise(flat[outcome, i])
    for i in range(size):
        entropies[i] += _surprise(flat[last, i]) + _surprise(first[i] - flat[last, i])
    run = np.zeros(chances.shape[2], np.float32)
    rows = np.arange(count).astype(np.int32)
    _add_rows(entropies.reshape(count, len(run)), rows, masses, 0, count, run)
    for x in range(len(out)):
        out[x] += run[x]


@compiled("f4[2], f8[3], i4[2], f8, f8[1]", any_order=True)
def entropy_given(table: Array, sums: Array, members: Array, cut: float, out: Array) -> float:
    """Put the response's entropy given the targets in `out`, and give the share skipped.

    Args:
        table: The float32 core, of shape (core points, columns).
        sums: From `sum_linear`.
        members: The core points that share each value of the targets, padded with -1.
        cut: The share below which a point is skipped.
        out: Of shape (stimuli,).
    """
    later = sums.shape[1] - 3  # outcomes after the first
    width = table.shape[1] if later == 1 else len(out)  # padding leaves no scalar remainder
    chances = np.empty((later, _RUN, width), np.float32)
    masses = np.empty(_RUN, np.float32)
    points = np.empty(members.shape[1], np.int32)
    shares = np.empty(members.shape[1], np.float32)
    core = np.empty(table.shape[1], np.float32)
    filled = 0
    skipped = 0.0
    out[:] = 0
    for linear in range(len(sums)):
        for group in range(len(members)):
            count = 0
            mass = 0.0
            for place in range(members.shape[1]):
                n = members[group, place]
                if n >= 0 and sums[linear, 0, n] > cut:
                    points[count] = n
                    count += 1
                    mass += sums[linear, 0, n]
                elif n >= 0:
                    skipped += sums[linear, 0, n]
            if not count:
                continue
            for i in range(count):
                shares[i] = sums[linear, 1, points[i]] / mass
            if count > 1:
                core[:] = 0
                _add_rows(table, points, shares, 0, count, core)
            for outcome in range(later):
                start = np.uint64(outcome * width)
                offset = 0.0
                for i in range(count):
                    offset += sums[linear, 3 + outcome, points[i]]
                base = np.float32(offset / mass)
                if count > 1:
                    for x in range(width):
                        chances[outcome, filled, x] = base + core[start + np.uint64(x)]
                else:
                    share = shares[0]
                    n = points[0]
                    for x in range(width):
                        chances[outcome, filled, x] = base + share * table[n, start + np.uint64(x)]
            masses[filled] = mass
            filled += 1
            if filled == _RUN:
                _add_entropies(chances, masses, filled, out)
                filled = 0
    _add_entropies(chances, masses, filled, out)
    return skipped


@compiled("f8[2], f8, f8[1], f8, f8, f8[2]")
def add_gain(
    predictions: Array, error: float, remaining: Array, slack: float, weight: float, gains: Array
) -> None:
    """Add what one model's parameters would gain: the response's entropy, less what would remain.

    Args:
        predictions: Of shape (outcomes, stimuli).
        error: The most by which one of those is off.
        remaining: The response's entropy given the targets, of shape (stimuli,).
        slack: The most by which one of those is off.
        weight: The model's probability.
        gains: Of shape (2, stimuli): each gain, and the most by which it is off.
    """
    for x in range(len(remaining)):
        gain = -remaining[x]
        slope = 0.0
        for outcome in range(len(predictions)):
            surprise = -np.log(max(predictions[outcome, x], error))
            gain += predictions[outcome, x] * surprise
            slope = max(slope, surprise)
        gains[0, x] += weight * gain
        gains[1, x] += weight * (slack + (len(predictions) - 1) * error * slope)


@compiled("f8[2], f8, f4[2], f4[2], f4[2]", any_order=True)
def project(weights: Array, total: float, vectors: Array, errors: Array, out: Array) -> float:
    """Put `vectors.T @ weights / total` in `out`, and give the mean of `errors`, plus any skipped.

    Args:
        weights: Of shape (a grid's first axis, its others). None is negative.
        total: What the weights are shares of.
        vectors: Of shape (first axis, rank).
        errors: In the shape of `weights`.
        out: Of shape (rank, other axes).
    """
    shares = np.empty((len(weights), _STRETCH), np.float32)
    kept = np.empty(len(weights), np.int32)
    factors = np.empty(len(weights), np.float32)
    unit = 1 / total
    error = 0.0
    for start in range(0, weights.shape[1], _STRETCH):
        end = min(start + _STRETCH, weights.shape[1])
        count = 0
        for first in range(len(weights)):
            row = weights[first, start:end]
            row_errors = errors[first, start:end]
            row_shares = shares[first]
            mass = weighted_error = np.float32(0)
            for n in range(len(row)):
                row_shares[n] = share = np.float32(row[n] * unit + _FLOOR)
                mass += share
                weighted_error += share * row_errors[n]
            if mass > _EMPTY:
                error += float(weighted_error)
                kept[count] = first
                count += 1
            else:
                error += float(mass)
        for rank in range(len(out)):
            for i in range(count):
                factors[i] = vectors[kept[i], rank]
            into = out[rank, start:end]
            into[:] = 0
            _add_rows(shares, kept, factors, 0, count, into)
    return error
