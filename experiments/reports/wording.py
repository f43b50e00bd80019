"""Numbers in words."""

import math
from collections.abc import Iterable, Sequence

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


def with_interval(value: float, low: float, high: float, unit: str = "") -> str:
    """Word an estimate as "0.12 deg (0.1 to 0.15)"; an interval that is not known is left out."""
    ends = f" ({low:.3g} to {high:.3g})".replace("-inf", "out of range").replace(
        "inf", "out of range"
    )
    return f"{value:.3g} {unit}".strip() + ends * (not math.isnan(low))


def estimate(value: float, low: float, high: float, unit: str = "") -> str:
    """Word an estimate with its interval, or as "above 0.16" if that is open on one side."""
    if high == math.inf and math.isfinite(low):
        return f"above {low:.3g} {unit}".strip()
    if low == -math.inf and math.isfinite(high):
        return f"below {high:.3g} {unit}".strip()
    return with_interval(value, low, high, unit)


def p_value(p: float) -> str:
    """Word a test's p."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def sentence(text: str) -> str:
    """Give a text its capital and its full stop. Greek letters and IDs keep their case."""
    plain = text[0].isascii() and not text.startswith("sub-")
    return f"{text[0].upper() if plain else text[0]}{text[1:]}."


def listed(items: Iterable[str]) -> str:
    """Join one or more items as "a, b and c"."""
    *rest, last = items
    return f"{', '.join(rest)} and {last}" if rest else last


def listed_names(names: Sequence[str]) -> str:
    """Join names as `listed` does, or with semicolons if any has a comma of its own."""
    return "; ".join(names) if any("," in name for name in names) else listed(names)


def counted(number: int, noun: str) -> str:
    """Word a count, as "1 trial" or "1,200 trials"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
