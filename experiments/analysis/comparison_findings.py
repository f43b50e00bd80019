"""A quantity's means, differences, interactions and trends, in words."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from engine.group.differences import Cell
from experiments.analysis.naming import cell_words, level_words
from experiments.analysis.quantities import Difference, Quantity
from experiments.config.schema.study import StudyConfig
from experiments.reports.wording import (
    counted,
    estimate,
    listed,
    p_value,
    sentence,
    with_interval,
)

MOST_CELLS = 4  # whose means are listed in a sentence
_MOST_DIFFERENCES = 3
_MOST_NAMED = 6


def averages(config: StudyConfig, quantity: Quantity) -> Iterator[str]:
    """Give a quantity's means, if there are few enough cells to list."""
    if not 0 < len(quantity.cells) <= MOST_CELLS:
        return
    means = listed(
        in_cell(config, cell, _average(quantity, column))
        for column, cell in enumerate(quantity.cells)
    )
    yield sentence(f"the {'mean ' if quantity.subjects[1:] else ''}{quantity.words} is {means}")


def _average(quantity: Quantity, column: int) -> str:
    """A mean of estimates that are all censored on one side is only a limit."""
    cell = quantity.cells[column]
    censored = [entry for entry in quantity.censored if entry.cell == cell]
    sides = {entry.censored for entry in censored}
    if len(sides) == 1 and len(censored) == np.isfinite(quantity.estimates.value[:, column]).sum():
        low, high = min(e.low for e in censored), max(e.high for e in censored)
        return estimate(censored[0].value, low, high, quantity.unit)
    return with_interval(*quantity.average(column), quantity.unit)


def compared(config: StudyConfig, found: Sequence[Difference]) -> Iterator[str]:
    """Give one quantity's clearest differences, or say that none is clear."""
    found = [difference for difference in found if not math.isnan(difference.adjusted_p)]
    if not found:
        return
    quantity, clear = found[0].quantity, [d for d in found if d.adjusted_p < 0.05]
    doubtful = [difference for difference in clear if _rests_on_range(difference)]
    clear = [difference for difference in clear if not _rests_on_range(difference)]
    yield from (_doubtful(config, difference) for difference in doubtful[:_MOST_DIFFERENCES])
    if doubtful and not clear:
        return
    shown = clear if len(clear) <= _MOST_DIFFERENCES else sorted(clear, key=lambda d: d.mean.p)
    alone = ", in these subjects" if quantity.subjects[1:] else ""
    scope = "" if all(d.mean.of_population for d in clear or found) else alone
    if all(math.isinf(d.mean.low) and math.isinf(d.mean.high) for d in found):
        yield sentence(
            f"{quantity.words} cannot be compared, since most of its estimates are censored on the "
            "same side"
        )
    elif clear:
        more = len(clear) - _MOST_DIFFERENCES
        rest = (
            f"; the table has {more} more"
            if more > 0
            else "; no other difference is clear" * (len(found) > len(clear) + len(doubtful))
        )
        parts = "; ".join(_difference(config, d) for d in shown[:_MOST_DIFFERENCES])
        yield sentence(f"{quantity.words} is {parts}{scope}{rest}")
    elif len(found) == 1:
        first, second = _sides(config, found[0])
        if quantity.log:
            size = f"the ratio of {second} to {first} is {with_interval(*found[0].size)}"
        else:
            size = f"{second} less {first} is {with_interval(*found[0].size, quantity.unit)}"
        yield sentence(
            f"{quantity.words} shows no clear difference{scope}: {size}, {_test(found[0])}"
        )
    else:
        yield sentence(
            f"{quantity.words} shows no clear difference in {len(found)} comparisons{scope}"
        )


def _rests_on_range(found: Difference) -> bool:
    """A censored estimate's median grows with its parameter's range, and can make an effect."""
    cautious = found.at_limits().mean
    return cautious.p >= 0.05 or cautious.value * found.mean.value <= 0


def _doubtful(config: StudyConfig, found: Difference, what: str = "") -> str:
    cautious = found.at_limits()
    if found.quantity.log:
        size = f"the ratio is {with_interval(*cautious.size)}"
    else:
        size = f"the difference is {with_interval(*cautious.size, found.quantity.unit)}"
    return sentence(
        f"{what or found.quantity.words} may be {_difference(config, found)}. That rests on "
        f"censored estimates, and so on the config's range: with each at its limit, {size}, "
        f"{p_value(cautious.mean.p)}"
    )


def interaction(config: StudyConfig, found: Difference) -> str:
    """Say that a difference changes with another factor."""
    assert found.of
    first, second = (level_words(config, found.of.factor, level) for level in found.of.between)
    if found.quantity.log:
        what = f"the ratio of {found.quantity.words}, {second} to {first}"
    else:
        what = f"the difference in {found.quantity.words}, {second} less {first}"
    if _rests_on_range(found):
        return _doubtful(config, found, f"{what},")
    return sentence(f"{what}, is {_difference(config, found)}")


def learning(config: StudyConfig, quantity: Quantity, rate: Quantity) -> str:
    """Say how fast a quantity changes over days."""
    parts = []
    for column, cell in enumerate(rate.cells[:_MOST_NAMED]):
        value, low, high = (
            100 * np.expm1(end) if quantity.log else end for end in rate.average(column)
        )
        _, own_low, own_high = rate.average(column)
        verb = "falls" if high < 0 else "rises" if low > 0 else "shows no clear trend"
        ends = (-value, -high, -low) if high < 0 else (value, low, high)
        size = with_interval(*ends, "% a day" if quantity.log else rate.unit).replace(" %", "%")
        if math.isinf(own_low) and math.isinf(own_high):
            parts.append(in_cell(config, cell, "has no trend that its censored estimates can show"))
            continue
        if (high < 0 and math.isinf(own_low)) or (low > 0 and math.isinf(own_high)):
            size = f"at least {ends[1]:.3g}{'% a day' if quantity.log else ' ' + rate.unit}"
        parts.append(f"{in_cell(config, cell, verb)}, {'at' if low <= 0 <= high else 'by'} {size}")
    return sentence(f"over days, {quantity.words} {'; it '.join(parts)}")


def in_cell(config: StudyConfig, cell: Cell, text: str) -> str:
    """Add a cell's name to a text, if there are any factors."""
    return f"{text} in {words}" if (words := cell_words(config, cell)) else text


def _test(found: Difference) -> str:
    """Its p, and how many subjects it rests on if some are missing."""
    mean, rows = found.mean, found.quantity.estimates.value
    sides = (found.contrast.first != 0) | (found.contrast.second != 0)
    missing = mean.subjects < np.isfinite(rows[:, sides]).any(axis=1).sum()
    used = (
        f", from the {counted(mean.subjects, 'subject')} with "
        f"{'both' if mean.paired else 'one only'}"
    )
    if mean.paired and mean.subjects < np.isfinite(rows[:, sides]).all(axis=1).sum():
        used += ", leaving out those who are censored on the same side in both"
    return (
        "adjusted " * (found.adjusted_p > mean.p) + p_value(found.adjusted_p) + used * bool(missing)
    )


def _sides(config: StudyConfig, found: Difference) -> list[str]:
    return [level_words(config, found.contrast.factor, level) for level in found.contrast.between]


def _difference(config: StudyConfig, found: Difference) -> str:
    mean, (first, second) = found.mean, _sides(config, found)
    ends = (mean.low, mean.high) if mean.value > 0 else (-mean.high, -mean.low)
    within = f", for {words}" if (words := cell_words(config, found.contrast.within)) else ""
    if found.quantity.log:
        size = _size(*found.size) if found.size[1] else f"at most {found.size[2]:.3g}"
        return f"{size} times as high in {second} as in {first}{within}, {_test(found)}"
    return (
        f"{'higher' if mean.value > 0 else 'lower'} in {second} than in {first}{within}, by "
        f"{_size(abs(mean.value), *ends, found.quantity.unit)}, {_test(found)}"
    )


def _size(value: float, low: float, high: float, unit: str = "") -> str:
    if high == math.inf:
        return f"at least {low:.3g} {unit}".strip()
    return with_interval(value, low, high, unit)
