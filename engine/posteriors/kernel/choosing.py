"""The second stage of a choice: which candidates could be best, and their gains in float64."""

import numpy as np

from engine.arrays import Array
from engine.posteriors.kernel.compiling import compiled

_WIDEST_LEAD = 300.0  # in log odds; past it only the scale of the information changes
_IRRELEVANT = 2e-16  # of the runner-up's weight: a hypothesis below this cannot move a sum
_HOPELESS = 28.0  # log odds behind the runner-up, at which a model no longer bears on a choice
_BLOCK = 64  # core points that are skipped together
_TIE = 1e-9  # relative


@compiled("f8[1]")
def hypothesis_weights(logs: Array) -> Array:
    """Give probabilities from logarithms, with the lead capped so that no rival underflows."""
    first = second = -np.inf
    for value in logs:
        first, second = max(first, value), max(second, min(first, value))
    top = min(first, second + _WIDEST_LEAD) if second > -np.inf else first
    weights = np.zeros(len(logs))
    for h, value in enumerate(logs):
        if value > second - _HOPELESS:
            weights[h] = np.exp(min(value, top) - top)
    weights /= weights.sum()
    return weights


@compiled("f8[1], i8, f8[:]")
def _outcome_information(weights: Array, leader: int, chances: Array) -> float:
    """Give one outcome's part of the weighted divergence of each prediction from their mean.

    Differences are taken from the leader's prediction, so that a lead of 1e30 leaves a small
    number and not rounding noise.
    """
    reference, shift, gain = max(chances[leader], 1e-300), 0.0, 0.0
    for h in range(len(weights)):
        shift += weights[h] * (max(chances[h], 1e-300) - reference)
    for h in range(len(weights)):
        chance = max(chances[h], 1e-300)
        difference = chance - reference - shift
        excess = max(difference / (reference + shift), 1e-16 - 1)
        log_ratio = np.log1p(excess) if abs(excess) < 0.01 else np.log(1 + excess)  # log is faster
        gain += weights[h] * (chance * log_ratio - difference)
    return gain


@compiled("f8[1], f8[3]")
def information(weights: Array, predictions: Array) -> Array:
    """Give the mutual information, in nats, between a hypothesis and each stimulus's response.

    Cooke's steps 2 to 5 minimise the expected entropy of the hypotheses. That is their present
    entropy less this information, so both choose the same stimulus.

    Args:
        weights: The hypotheses' probabilities.
        predictions: Of shape (hypotheses, outcomes, stimuli).
    """
    leader, gains = int(weights.argmax()), np.zeros(predictions.shape[2])
    for x in range(len(gains)):
        for outcome in range(predictions.shape[1]):
            gains[x] += _outcome_information(weights, leader, predictions[:, outcome, x])
    return gains


@compiled("f8[1], f8", any_order=True)
def _stretches(weights: Array, least: float) -> Array:
    """List the starts and ends, (stretches, 2), of the runs of blocks that weigh more than this."""
    found, count = np.empty((len(weights) // _BLOCK + 1, 2), np.int64), 0
    for start in range(0, len(weights), _BLOCK):
        block, mass = weights[start : start + _BLOCK], 0.0
        for n in range(len(block)):
            mass += abs(block[n])
        if mass > least:
            if not count or found[count - 1, 1] < start:
                found[count, 0] = start
                count += 1
            found[count - 1, 1] = start + len(block)
    return found[:count]


@compiled("f8[3], f8[1], f8[1], f8[2], i8[1], f8[2]", any_order=True)
def predict(
    table: Array, scaled: Array, mass: Array, offset: Array, rows: Array, out: Array
) -> None:
    """Put P(outcome | stimulus) for some rows of the float64 table in `out`: (outcomes, rows)."""
    total = mass.sum()
    stretches = _stretches(scaled, _IRRELEVANT * total)
    for place, row in enumerate(rows):
        for stored in range(table.shape[1]):
            given = other = 0.0
            for stretch in range(len(stretches)):
                start, end = stretches[stretch, 0], stretches[stretch, 1]
                core, weights = table[row, stored, start:end], scaled[start:end]
                for n in range(len(weights)):
                    given += weights[n] * core[n]
                    other += weights[n] * (1 - core[n])
            if table.shape[1] == 1:
                out[0, place], out[1, place] = other, given
            else:
                out[stored, place] = given
    for outcome in range(len(out)):
        base = (offset[outcome] * mass).sum()
        for place in range(len(rows)):
            out[outcome, place] = (out[outcome, place] + base) / total


@compiled("f8[3], f8[3], i4[2], i8[1]")
def target_information(table: Array, sums: Array, members: Array, rows: Array) -> Array:
    """Give what some rows of the float64 table tell about the targets; see `screen_entropy`."""
    outcomes, masses = sums.shape[1] - 2, np.zeros((len(sums), len(members)))
    first = second = 0.0
    for linear in range(len(sums)):
        for group in range(len(members)):
            for n in members[group]:
                masses[linear, group] += sums[linear, 0, n] if n >= 0 else 0.0
            mass = masses[linear, group]
            first, second = max(first, mass), max(second, min(first, mass))
    linears, groups = np.nonzero(masses > _IRRELEVANT * second)
    weights, gains = np.empty(len(groups)), np.empty(len(rows))
    predictions = np.empty((len(groups), outcomes, 1))
    for place, row in enumerate(rows):
        for h in range(len(groups)):
            linear, group = linears[h], groups[h]
            weights[h] = masses[linear, group]
            for outcome in range(outcomes):
                chance = 0.0
                for n in members[group]:
                    if n >= 0:
                        core = table[row, outcome if outcomes > 2 else 0, n]
                        core = 1 - core if outcomes == 2 and outcome == 0 else core
                        chance += sums[linear, 1, n] * core + sums[linear, 2 + outcome, n]
                predictions[h, outcome, 0] = chance / weights[h]
        gains[place] = information(weights, predictions)[0]
    return gains


@compiled("f8[1], f8[3], f8, f8[2], b1[1]")
def contenders(
    weights: Array,
    predictions: Array,
    error: float,
    gains: Array,
    allowed: Array,
) -> Array:
    """List the allowed rows that could have the greatest gain, given the screen's errors.

    Args:
        weights: The models' probabilities; none if information about them does not count.
        predictions: Of shape (models, outcomes, stimuli).
        error: The most by which a prediction is off.
        gains: About the parameters, from `add_gain`.
        allowed: Of shape (stimuli,).
    """
    count, leader = len(allowed), int(weights.argmax()) if len(weights) else 0
    rivals, entropy = 1 - weights, 0.0
    for h in range(len(weights)):
        if h == leader:  # 1 - weight would round to nothing at a huge lead
            rivals[h] = weights[:h].sum() + weights[h + 1 :].sum()
            entropy -= weights[h] * np.log1p(-rivals[h])
        elif weights[h] > 0:
            entropy -= weights[h] * np.log(weights[h])

    # A ceiling that needs no logarithm: Taylor's, or what so rare an outcome could tell at most.
    outcomes, ceiling = predictions.shape[1] if entropy > 0 else 0, gains[0] + gains[1]
    shifts, taylor, greatest = np.zeros((outcomes, count)), np.empty(count), np.empty(count)
    for k in range(outcomes):
        taylor[:], greatest[:] = 0, 0
        for h in range(len(weights)):
            weight = weights[h]
            for x in range(count):
                shifts[k, x] += weight * (predictions[h, k, x] - predictions[leader, k, x])
        for h in range(len(weights)):
            weight, margin = weights[h], 2 * error * rivals[h]
            for x in range(count):
                chance, reference = predictions[h, k, x], predictions[leader, k, x]
                distance, mean = abs(chance - reference - shifts[k, x]), reference + shifts[k, x]
                least = max(2 * (min(chance, mean) - error), mean - error, 1e-300)
                taylor[x] += weight * (distance + margin) ** 2 / least
                greatest[x] = max(greatest[x], chance)
        for x in range(count):
            ceiling[x] += min(taylor[x], (greatest[x] + error) * entropy)

    assured, best = -np.inf, int(np.where(allowed, ceiling, -np.inf).argmax())
    for turn in range(-1, count):  # the likeliest first, which spares most others the logarithms
        x = best if turn < 0 else turn
        if allowed[x] and ceiling[x] >= assured:
            gain, slack = gains[0, x], gains[1, x]
            for k in range(outcomes):
                gain += _outcome_information(weights, leader, predictions[:, k, x])
                for h in range(len(weights)):  # the slope is weight × log(chance / mean)
                    chance, reference = predictions[h, k, x], predictions[leader, k, x]
                    distance = abs(chance - reference - shifts[k, x]) + 2 * error * rivals[h]
                    least = max(min(chance, reference + shifts[k, x]) - error, 1e-300)
                    slack += error * weights[h] * distance / least
            ceiling[x] = min(ceiling[x], gain + slack)
            assured = max(assured, gain - slack)
    return np.flatnonzero(allowed & (ceiling >= assured - _TIE * abs(assured)))


@compiled("f8[1], i8[1]")
def best_rows(gains: Array, rows: Array) -> Array:
    """Keep the rows that tie for the greatest of their gains."""
    best = gains.max()
    return np.asarray(rows[gains >= best - _TIE * abs(best)])
