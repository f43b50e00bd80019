"""Estimates for every candidate, in float32, from the points that matter."""

from typing import Any

import numpy as np

from engine.arrays import Array
from engine.posteriors.kernel.compiling import compiled

_RUN = 64  # rows that are summed in float32 before the sum moves to float64
_STRETCH = 512  # points that are mixed together, while they are in the nearest cache
_LANES = 8  # float32 numbers in a vector register
_EMPTY = 1e-6  # the share of the weight below which a slice of a grid is skipped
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


@compiled("f8[1], f8[2], f8, f8[1], f8[2]", any_order=True)
def _add_offsets(mass: Array, offset: Array, extra: float, core: Array, out: Array) -> None:
    """Make P(outcome | stimulus) from the core's means, plus `extra` (Cooke's step 1)."""
    count = out.shape[1]
    out[0] = 1
    for outcome in range(1, len(out)):
        base = 0.0
        for linear in range(len(mass)):
            base += offset[outcome, linear] * mass[linear]
        base = base / mass.sum() + extra
        means = core[(outcome - 1) * count :]
        for x in range(count):
            out[outcome, x] = means[x] + base
            out[0, x] -= means[x] + base


@compiled("f4[2], f8, b1, f8[1], f8[1], f8[2], f8[2]")
def estimate(
    table: Array,
    cut: float,
    all_positive: bool,
    scaled: Array,
    mass: Array,
    offset: Array,
    out: Array,
) -> float:
    """Estimate P(outcome | stimulus) for every candidate, and give the most by which one is off.

    Args:
        table: The float32 core, of shape (core points, columns).
        cut: The share of the weight below which a point is skipped.
        all_positive: Whether no linear point turns the curve over.
        scaled: From `update`.
        mass: From `update`.
        offset: Of shape (outcomes, linear points).
        out: Receives the estimates, of shape (outcomes, stimuli).
    """
    core = np.empty(out.size - out.shape[1])
    skipped = weighted_mean(table, scaled, mass.sum(), cut, core)
    midpoint = skipped / 2 if all_positive else 0.0  # which is off by a half at most
    _add_offsets(mass, offset, midpoint, core, out)
    return skipped - midpoint


@compiled("f4[2], i8, i8", any_order=True)
def _turned(values: Array, columns: int, length: int) -> Array:
    """Move the first axis of `values[:, :columns]` last, and cut the result into padded rows."""
    each = columns // length
    width = each * len(values)
    turned = np.zeros((length, width + -width % _LANES), np.float32)
    for row in range(len(values)):
        source = np.uint64(0)  # unsigned, to spare a test of the sign
        for i in range(length):
            for j in range(each):
                turned[i, np.uint64(j * len(values) + row)] = values[row, source]
                source += np.uint64(1)
    return turned


@compiled("f4[3], i8[2], i4[2], f4[2], f4[2], f4[2], f8[1], f8[1], f8[2], f8[2]", any_order=True)
def estimate_compressed(
    vectors: Array,
    sizes: Array,
    terms: Array,
    core: Array,
    columns: Array,
    errors: Array,
    scaled: Array,
    mass: Array,
    offset: Array,
    out: Array,
) -> float:
    """Do as `estimate` does, from the parts of a `CompressedTable`. No weight is negative."""
    # A slice is the points that share a value of the first axis. Most are soon empty.
    slices: Array = scaled.reshape(errors.shape)
    values: Array = np.empty(errors.shape, np.float32)
    kept = np.empty(len(slices), np.int32)
    unit = 1 / mass.sum()
    error = 0.0
    count = 0
    for first in range(len(slices)):
        weight = weighted_error = np.float32(0)
        for n in range(slices.shape[1]):
            values[count, n] = share = np.float32(slices[first, n] * unit + _FLOOR)
            weight += share
            weighted_error += share * errors[first, n]
        error += float(weighted_error if weight > _EMPTY else weight)
        kept[count] = first
        count += 1 if weight > _EMPTY else 0
    count = max(count, 1)  # all are empty if the observer only lapses

    # Along each axis in turn, the values give way to its vectors' weights. Loops are quick only
    # on long rows, so every axis after the second is first brought to the front.
    every = np.arange(max(vectors.shape[2], len(columns))).astype(np.int32)
    length, rank = sizes[1]
    width = slices.shape[1] // length
    by_slice = values.reshape(len(slices), length, width)
    values = np.zeros((count * rank, width), np.float32)
    for i in range(count):
        for r in range(rank):
            _add_rows(by_slice[i], every, vectors[1, r], 0, length, values[i * rank + r])
    for axis in range(2, len(sizes)):
        length, rank = sizes[axis]
        turned = _turned(values, width, length)
        width = width * len(values) // length
        values = np.zeros((rank, turned.shape[1]), np.float32)
        for r in range(rank):
            _add_rows(turned, every, vectors[axis, r], 0, length, values[r])
    turned = _turned(values, width, count) if len(sizes) > 2 else values.reshape(count, rank)
    values = np.zeros((sizes[0, 1], turned.shape[1]), np.float32)
    factors = np.empty(count, np.float32)
    for r in range(len(values)):
        for i in range(count):
            factors[i] = vectors[0, r, kept[i]]
        _add_rows(turned, every, factors, 0, count, values[r])

    shares = np.empty(len(terms), np.float32)
    for i in range(len(terms)):
        shares[i] = values[np.uint32(terms[i, 0]), np.uint32(terms[i, 1])]
    of_columns = np.empty(len(core), np.float32)
    for r in range(len(core)):
        total = np.float32(0)
        for i in range(len(shares)):
            total += core[r, i] * shares[i]
        of_columns[r] = total
    means = np.zeros(columns.shape[1], np.float32)
    _add_rows(columns, every, of_columns, 0, len(columns), means)
    _add_offsets(mass, offset, 0.0, means.astype(np.float64), out)
    return error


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


@compiled("f8[2], f8, f4[2], f8[1]", any_order=True)
def mix_linear(weights: Array, total: float, mixtures: Array, out: Array) -> None:
    """Put `mixtures @ weights / total` in `out`, flattened, working in float32."""
    linears, size = weights.shape
    shares = np.empty((linears, _STRETCH), np.float32)
    mixed = np.empty(_STRETCH, np.float32)
    every = np.arange(linears).astype(np.int32)
    unit = 1 / total
    for start in range(0, size, _STRETCH):
        count = min(_STRETCH, size - start)
        for linear in range(linears):
            row = weights[linear, start:]
            for n in range(count):
                shares[linear, n] = row[n] * unit + _FLOOR
        for mixture in range(len(mixtures)):
            mixed[:] = 0
            _add_rows(shares, every, mixtures[mixture], 0, linears, mixed[:count])
            into = out[mixture * size + start :]
            for n in range(count):
                into[n] = mixed[n]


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
        rarest = 1.0
        commonest = 0.0
        for outcome in range(len(predictions)):
            chance = max(predictions[outcome, x], error)
            gain -= predictions[outcome, x] * np.log(chance)
            rarest = min(rarest, chance)
            commonest = max(commonest, chance)
        # The errors add up to zero, so only differences between the outcomes' logarithms count.
        slope = np.log(commonest / rarest) + len(predictions) * error / rarest
        gains[0, x] += weight * gain
        gains[1, x] += weight * (slack + (len(predictions) - 1) * error * slope)
