"""Which candidates could be the most informative, and their exact gains."""

import numpy as np

from engine.arrays import Array
from engine.posteriors.kernel.compiling import compiled

_WIDEST_LEAD = 300.0  # in log odds; past it only the scale of the information changes
_IRRELEVANT = 2e-16  # of the runner-up's weight: a hypothesis below this cannot move a sum
_HOPELESS = 28.0  # log odds behind the runner-up, at which a model no longer bears on a choice
_BLOCK = 64  # core points that are skipped together
_LONGEST_STRETCH = 2048  # core points whose weights stay in the nearest cache for every row
_TIE = 1e-9  # a relative difference between exact gains
_ROUGH_TIE = 1e-4  # the same, between float32 estimates
_GOOD_ENOUGH = 0.999  # of the best gain


@compiled("f8[1]")
def hypothesis_weights(logs: Array) -> None:
    """Turn logarithms into probabilities, in place. The lead is capped, so that none underflows."""
    first = second = -np.inf
    for value in logs:
        second = max(second, min(first, value))
        first = max(first, value)
    top = min(first, second + _WIDEST_LEAD) if second > -np.inf else first
    for h in range(len(logs)):
        logs[h] = np.exp(min(logs[h], top) - top) if logs[h] > second - _HOPELESS else 0.0
    total = logs.sum()
    for h in range(len(logs)):
        logs[h] /= total


@compiled("f8[1], i8, f8[:]")
def _outcome_information(weights: Array, leader: int, chances: Array) -> float:
    """Give one outcome's part of the weighted divergence of each prediction from their mean.

    Differences are taken from the leader's prediction, so that a lead of 1e30 leaves a small
    number and not rounding noise.
    """
    reference = max(chances[leader], 1e-300)
    shift = gain = 0.0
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
    leader = int(weights.argmax())
    gains = np.zeros(predictions.shape[2])
    for x in range(len(gains)):
        for outcome in range(predictions.shape[1]):
            gains[x] += _outcome_information(weights, leader, predictions[:, outcome, x])
    return gains


@compiled("f8[1], f8", any_order=True)
def _stretches(weights: Array, least: float) -> Array:
    """List the starts and ends, (stretches, 2), of the runs of blocks that weigh more than this."""
    stretches = np.empty((len(weights) // _BLOCK + 1, 2), np.int64)
    count = 0
    for start in range(0, len(weights), _BLOCK):
        block = weights[start : start + _BLOCK]
        mass = 0.0
        for n in range(len(block)):
            mass += abs(block[n])
        if mass > least:
            if not count or stretches[count - 1, 1] < start or start % _LONGEST_STRETCH == 0:
                stretches[count, 0] = start
                count += 1
            stretches[count - 1, 1] = start + len(block)
    return stretches[:count]


@compiled("f8[3], f8[1], f8[1], f8[2], i8[1], f8[2]", any_order=True)
def predict(
    table: Array, scaled: Array, mass: Array, offset: Array, rows: Array, out: Array
) -> None:
    """Put P(outcome | stimulus) for some rows of the float64 table in `out`: (outcomes, rows)."""
    total = mass.sum()
    stretches = _stretches(scaled, _IRRELEVANT * total)
    out[:] = 0
    for stretch in range(len(stretches)):
        start = stretches[stretch, 0]
        end = stretches[stretch, 1]
        weights = scaled[start:end]
        for place, row in enumerate(rows):
            for stored in range(table.shape[1]):
                core = table[row, stored, start:end]
                given = other = 0.0
                for n in range(len(weights)):
                    given += weights[n] * core[n]
                    other += weights[n] * (1 - core[n])
                if table.shape[1] == 1:
                    out[0, place] += other
                    out[1, place] += given
                else:
                    out[stored, place] += given
    for outcome in range(len(out)):
        base = 0.0
        for linear in range(len(mass)):
            base += offset[outcome, linear] * mass[linear]
        for place in range(len(rows)):
            out[outcome, place] = (out[outcome, place] + base) / total


@compiled("f8[3], f8[3], i4[2], i8[1]")
def target_information(table: Array, sums: Array, members: Array, rows: Array) -> Array:
    """Give what some rows of the float64 table tell about the targets; see `entropy_given`."""
    outcomes = sums.shape[1] - 2
    masses = np.zeros((len(sums), len(members)))
    first = second = 0.0
    for linear in range(len(sums)):
        for group in range(len(members)):
            for n in members[group]:
                masses[linear, group] += sums[linear, 0, n] if n >= 0 else 0.0
            mass = masses[linear, group]
            second = max(second, min(first, mass))
            first = max(first, mass)
    weights = np.empty((masses > _IRRELEVANT * second).sum())
    predictions = np.zeros((len(weights), outcomes, len(rows)))
    core = np.empty(len(rows))
    count = 0
    for linear in range(len(sums)):
        for group in range(len(members)):
            mass = masses[linear, group]
            if not mass > _IRRELEVANT * second:
                continue
            for n in members[group]:
                if n < 0 or sums[linear, 0, n] <= _IRRELEVANT * mass:
                    continue
                for outcome in range(outcomes):
                    if outcome == 0 or outcomes > 2:
                        for place in range(len(rows)):
                            core[place] = table[np.uint64(rows[place]), outcome, np.uint64(n)]
                    scale = sums[linear, 1, n] / mass
                    offset = sums[linear, 2 + outcome, n] / mass
                    is_stored = outcomes > 2 or outcome == 1
                    for place in range(len(rows)):
                        chance = core[place] if is_stored else 1 - core[place]
                        predictions[count, outcome, place] += offset + scale * chance
            weights[count] = mass
            count += 1
    return information(weights, predictions)


@compiled("f8[1], i8, f8[1]")
def _margins_and_entropy(weights: Array, leader: int, errors: Array) -> tuple[Array, float]:
    """Give the error of each model's distance from the mean prediction, and the weights' entropy.

    Neither is rounded to nothing at a huge lead.
    """
    margins = np.zeros(len(weights))
    entropy = rest = 0.0
    for h in range(len(weights)):
        for other in range(len(weights)):
            margins[h] += weights[other] * (errors[h] + errors[other]) * (other != h)
        if h != leader and weights[h] > 0:
            entropy -= weights[h] * np.log(weights[h])
            rest += weights[h]
    return margins, entropy - (1 - rest) * np.log1p(-rest)


@compiled("f8[1], i8, f8[1], f8, f8[3], f8, f8[1]", any_order=True)
def _add_ceilings(
    weights: Array,
    leader: int,
    margins: Array,
    entropy: float,
    predictions: Array,
    error: float,
    ceilings: Array,
) -> Array:
    """Add an upper bound on each stimulus's information about the model, using no logarithm.

    For each outcome the bound is Taylor's, or else the most that so rare an outcome could tell.

    Returns:
        The models' mean prediction less the leader's, of shape (outcomes, stimuli).
    """
    _, outcomes, count = predictions.shape
    shifts = np.zeros((outcomes, count))
    for k in range(outcomes):
        taylor = np.zeros(count)
        greatest = np.zeros(count)
        for h in range(len(weights)):
            weight = weights[h]
            for x in range(count):
                shifts[k, x] += weight * (predictions[h, k, x] - predictions[leader, k, x])
        for h in range(len(weights)):
            weight = weights[h]
            margin = margins[h]
            for x in range(count if weight else 0):
                chance = predictions[h, k, x]
                reference = predictions[leader, k, x]
                mean = reference + shifts[k, x]
                distance = abs(chance - reference - shifts[k, x])
                least = max(min(chance, mean) - error, 0.0) + max(mean - error, 1e-300)
                taylor[x] += weight * (distance + margin) ** 2 / least
                greatest[x] = chance if chance > greatest[x] else greatest[x]
        for x in range(count):
            ceilings[x] += min(taylor[x], (greatest[x] + error) * entropy)
    return shifts


@compiled("f8[1], f8[1], f8")
def _shortlist(floors: Array, ceilings: Array, assured: float) -> tuple[Array, bool]:
    """Give the result of `contenders`, from the bounds on each gain and the highest floor."""
    rows = np.empty(len(floors), np.int64)
    count = 0
    first = second = -np.inf
    for x in range(len(floors)):
        if ceilings[x] >= assured - _TIE * abs(assured):
            rows[count] = x
            count += 1
            second = max(second, min(first, ceilings[x]))
            first = max(first, ceilings[x])
    kept = 0
    for x in rows[:count]:
        if floors[x] >= _GOOD_ENOUGH * (second if ceilings[x] == first else first):
            rows[kept] = x
            kept += 1
    if kept:
        return rows[:kept], True
    # A row that cannot beat the favourite by 0.1% is not worth an exact gain, unless they tie.
    for x in rows[:count]:
        if _GOOD_ENOUGH * ceilings[x] >= assured or floors[x] >= assured - _ROUGH_TIE * abs(
            assured
        ):
            rows[kept] = x
            kept += 1
    return rows[:kept], False


@compiled("f8[1], f8[3], f8[1], f8[2], b1[1]")
def contenders(
    weights: Array,
    predictions: Array,
    errors: Array,
    gains: Array,
    allowed: Array,
) -> tuple[Array, bool]:
    """List the allowed rows that could have the greatest gain, given the estimates' errors.

    Args:
        weights: The models' probabilities. It is empty if information about them does not count.
        predictions: Estimates of P(outcome | stimulus), of shape (models, outcomes, stimuli).
        errors: The most by which each model's are off.
        gains: The gains about the parameters and their errors, from `add_gain`.
        allowed: Which stimuli may be chosen, of shape (stimuli,).

    Returns:
        Those of the rows that are surely within 0.1% of the greatest gain, and True. If there are
        none, the rows whose exact gains must decide, and False.
    """
    leader = int(weights.argmax()) if len(weights) else 0
    error = errors.max()
    margins, entropy = _margins_and_entropy(weights, leader, errors)
    floors = np.full(len(allowed), -np.inf)
    ceilings = np.empty(len(allowed))
    for x in range(len(allowed)):
        ceilings[x] = gains[0, x] + gains[1, x] if allowed[x] else -np.inf
    shifts = np.empty((0, len(allowed)))
    if entropy > 0:
        shifts = _add_ceilings(weights, leader, margins, entropy, predictions, error, ceilings)

    # The likeliest goes first, which spares most of the others their logarithms.
    likeliest = int(ceilings.argmax())
    assured = -np.inf
    for turn in range(len(allowed)):
        x = likeliest + turn - (len(allowed) if likeliest + turn >= len(allowed) else 0)
        if not allowed[x] or ceilings[x] < assured:
            continue
        gain = gains[0, x]
        slack = gains[1, x]
        for k in range(len(shifts)):
            gain += _outcome_information(weights, leader, predictions[:, k, x])
            reference = predictions[leader, k, x]
            for h in range(len(weights)):  # the slope is weight × log(chance / mean)
                chance = predictions[h, k, x]
                distance = abs(chance - reference - shifts[k, x]) + margins[h]
                least = max(min(chance, reference + shifts[k, x]) - error, 1e-300)
                slack += errors[h] * weights[h] * distance / least
        floors[x] = gain - slack
        ceilings[x] = min(ceilings[x], gain + slack)
        assured = max(assured, floors[x])
    return _shortlist(floors, ceilings, assured)


@compiled("f8[1], i8[1]")
def best(gains: Array, rows: Array) -> Array:
    """List the rows whose exact gains tie for the greatest."""
    greatest = gains.max()
    tied = np.empty(len(rows), np.int64)
    count = 0
    for place, row in enumerate(rows):
        tied[count] = row
        count += gains[place] >= greatest - _TIE * abs(greatest)
    return tied[:count]
