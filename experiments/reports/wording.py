"""Numbers in words."""

import math
from collections.abc import Iterable

from engine.inference.proportions import wilson


def share(successes: int, total: int) -> str:
    """Word a percentage, with its 95% interval."""
    if not total:
        return "–"
    low, high = wilson(successes, total)
    digits = 1 if total >= 500 else 0
    return f"{successes / total:.{digits}%} ({100 * low:.{digits}f}–{100 * high:.{digits}f})"


def probability(value: float) -> str:
    """Word a probability, never rounding it up to certainty."""
    return "above 0.999" if value > 0.999 else f"{value:.3f}"


def factor(log_value: float) -> str:
    """Word a Bayes factor, given its natural logarithm."""
    if log_value > math.log(1e6):
        return "over a million"
    return (
        f"{math.exp(log_value):,.0f}" if log_value > math.log(20) else f"{math.exp(log_value):.1f}"
    )


def listed(items: Iterable[str]) -> str:
    """Join one or more items as "a, b and c"."""
    *rest, last = items
    return f"{', '.join(rest)} and {last}" if rest else last


def counted(number: int, noun: str) -> str:
    """Word a count, as "1 trial" or "1,200 trials"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
