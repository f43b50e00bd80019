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
def hypothesis_weights(logs: Array) -> Array:
    """Give probabilities from logarithms, with the lead capped so that no other underflows."""
    first = second = -np.inf
    for value in logs:
        second = max(second, min(first, value))
        first = max(first, value)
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
        base = (offset[outcome] * mass).sum()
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
    linears, groups = np.nonzero(masses > _IRRELEVANT * second)
    weights = np.empty(len(groups))
    gains = np.empty(len(rows))
    predictions = np.empty((len(groups), outcomes, 1))
    for place, row in enumerate(rows):
        for h in range(len(groups)):
            linear = linears[h]
            group = groups[h]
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


@compiled("f8[1], i8")
def _complements_and_entropy(weights: Array, leader: int) -> tuple[Array, float]:
    """Give 1 - weights, and the weights' entropy, without rounding to nothing at a huge lead."""
    complements = 1 - weights
    entropy = 0.0
    for h in range(len(weights)):
        if h == leader:
            complements[h] = weights[:h].sum() + weights[h + 1 :].sum()
            entropy -= weights[h] * np.log1p(-complements[h])
        elif weights[h] > 0:
            entropy -= weights[h] * np.log(weights[h])
    return complements, entropy


@compiled("f8[1], i8, f8[1], f8, f8[3], f8, f8[1]")
def _add_ceilings(
    weights: Array,
    leader: int,
    complements: Array,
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
    taylor = np.empty(count)
    greatest = np.empty(count)
    for k in range(outcomes):
        taylor[:] = 0
        greatest[:] = 0
        for h in range(len(weights)):
            weight = weights[h]
            for x in range(count):
                shifts[k, x] += weight * (predictions[h, k, x] - predictions[leader, k, x])
        for h in range(len(weights)):
            weight = weights[h]
            margin = 2 * error * complements[h]
            for x in range(count):
                chance = predictions[h, k, x]
                reference = predictions[leader, k, x]
                mean = reference + shifts[k, x]
                distance = abs(chance - reference - shifts[k, x])
                least = max(2 * (min(chance, mean) - error), mean - error, 1e-300)
                taylor[x] += weight * (distance + margin) ** 2 / least
                greatest[x] = max(greatest[x], chance)
        for x in range(count):
            ceilings[x] += min(taylor[x], (greatest[x] + error) * entropy)
    return shifts


@compiled("f8[1], f8[1], f8, b1[1]")
def _shortlist(
    floors: Array, ceilings: Array, assured: float, allowed: Array
) -> tuple[Array, bool]:
    """Give the result of `contenders`, from the bounds on each gain and the highest floor."""
    rows = np.flatnonzero(allowed & (ceilings >= assured - _TIE * abs(assured)))
    if len(rows) == 1:
        return rows, True
    ranked = np.sort(ceilings[rows])
    best_other = np.where(ceilings[rows] == ranked[-1], ranked[-2], ranked[-1])
    vouched = rows[floors[rows] >= _GOOD_ENOUGH * best_other]
    if len(vouched):
        return vouched, True
    # A row that cannot beat the favourite by 0.1% is not worth an exact gain, unless they tie.
    may_win = _GOOD_ENOUGH * ceilings[rows] >= assured
    may_tie = floors[rows] >= assured - _ROUGH_TIE * abs(assured)
    return rows[may_win | may_tie], False


@compiled("f8[1], f8[3], f8, f8[2], b1[1]")
def contenders(
    weights: Array,
    predictions: Array,
    error: float,
    gains: Array,
    allowed: Array,
) -> tuple[Array, bool]:
    """List the allowed rows that could have the greatest gain, given the estimates' errors.

    Args:
        weights: The models' probabilities. It is empty if information about them does not count.
        predictions: Estimates of P(outcome | stimulus), of shape (models, outcomes, stimuli).
        error: The most by which a prediction is off.
        gains: The gains about the parameters and their errors, from `add_gain`.
        allowed: Which stimuli may be chosen, of shape (stimuli,).

    Returns:
        Those of the rows that are surely within 0.1% of the greatest gain, and True. If there are
        none, the rows whose exact gains must decide, and False.
    """
    leader = int(weights.argmax()) if len(weights) else 0
    complements, entropy = _complements_and_entropy(weights, leader)
    floors = np.full(len(allowed), -np.inf)
    ceilings = gains[0] + gains[1]
    shifts = np.empty((0, len(allowed)))
    if entropy > 0:
        shifts = _add_ceilings(weights, leader, complements, entropy, predictions, error, ceilings)

    # The likeliest goes first, which spares most of the others their logarithms.
    likeliest = int(allowed.argmax())
    for x in range(len(allowed)):
        if allowed[x] and ceilings[x] > ceilings[likeliest]:
            likeliest = x
    assured = -np.inf
    for turn in range(-1, len(allowed)):
        x = likeliest if turn < 0 else turn
        if not allowed[x] or ceilings[x] < assured:
            continue
        gain = gains[0, x]
        slack = gains[1, x]
        for k in range(len(shifts)):
            gain += _outcome_information(weights, leader, predictions[:, k, x])
            reference = predictions[leader, k, x]
            for h in range(len(weights)):  # the slope is weight × log(chance / mean)
                chance = predictions[h, k, x]
                distance = abs(chance - reference - shifts[k, x]) + 2 * error * complements[h]
                least = max(min(chance, reference + shifts[k, x]) - error, 1e-300)
                slack += error * weights[h] * distance / least
        floors[x] = gain - slack
        ceilings[x] = min(ceilings[x], gain + slack)
        assured = max(assured, floors[x])
    return _shortlist(floors, ceilings, assured, allowed)
