"""Numbers in words."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from engine.inference.proportions import wilson

__all__ = [
    "capitalised",
    "counted",
    "factor",
    "listed",
    "listed_names",
    "number",
    "p_value",
    "probability",
    "with_unit",
]
_NARROW = 0.03  # an interval's width over its ends
_MOST_DECIMALS = 12
_TINY = 1e-4  # a number below this would get an exponent


def share(successes: int, total: int) -> str:
    """Word a percentage, with its 95% interval."""
    if not total:
        return "–"
    low, high = wilson(successes, total)
    digits = 1 if total >= 500 else 0
    return f"{successes / total:.{digits}%} ({100 * low:.{digits}f}–{100 * high:.{digits}f})"


def probability(value: float) -> str:
    """Word a probability as "= .973", never rounding it up to certainty."""
    return "> .999" if value > 0.999 else f"= {value:.3f}".replace("0.", ".")


def factor(log_value: float) -> str:
    """Word a Bayes factor, given its natural logarithm."""
    if log_value > math.log(1e6):
        return "over a million"
    return (
        f"{math.exp(log_value):,.0f}" if log_value > math.log(20) else f"{math.exp(log_value):.1f}"
    )


def decimals(low: float, high: float) -> int | None:
    """Give the decimals that show an interval's width, if it is too narrow for three figures."""
    if not 0 < high - low < _NARROW * max(abs(low), abs(high)):
        return None
    return int(min(max(0, 1 - math.floor(math.log10(high - low))), _MOST_DECIMALS))


def number(value: float, interval: Any = None) -> str:
    """Word a number to three figures, with a real minus sign and mostly with no exponent.

    Args:
        value: The number.
        interval: Anything with a `low` and a `high`. If they are close, more figures are given.
    """
    if (
        interval
        and abs(value) < 1e-10 * (interval.high - interval.low) < math.inf
        and (interval.low < 0 < interval.high)
    ):
        value = 0.0  # all that is left of it is rounding error
    if interval and 0 < abs(value) < _TINY and interval.low < 0 < interval.high < math.inf:
        shown = min(2 - math.floor(math.log10(interval.high)), _MOST_DECIMALS)
        return f"{round(value, shown) + 0.0:.{max(shown, 0)}f}".replace("-", "−")
    if interval and (places := decimals(interval.low, interval.high)) is not None:
        return f"{value:,.{places}f}".replace("-", "−")
    rounded = float(f"{value:.3g}")
    text = f"{rounded:,.0f}" if 100 <= abs(rounded) < 1e9 or not value else f"{value:#.3g}"
    return text.replace("-", "−", 1) if value < 0 else text


def with_unit(value: float, unit: str = "", interval: Any = None) -> str:
    """Word a number as `number` does, with its unit if it has one."""
    return f"{number(value, interval)} {unit}".strip()


def with_interval(value: float, low: float, high: float, unit: str = "") -> str:
    """Word an estimate as "0.12 deg (95% CI 0.1 to 0.15)"; an unknown interval is left out."""
    if math.isnan(low):
        return with_unit(value, unit)
    return f"{with_unit(value, unit)} (95% CI {number(low)} to {number(high)})"


def p_value(p: float) -> str:
    """Word a test's p as a journal prints it, never rounding it up to .050."""
    if p < 0.001:
        return "p < .001"
    if p > 0.999:
        return "p > .999"
    return f"p = {p:.{4 if 0.0495 <= p < 0.05 else 3}f}".replace("0.", ".", 1)


def capitalised(text: str) -> str:
    """Give a text its capital. Greek letters, IDs and symbols such as x keep their case."""
    text = text.strip()
    keeps_case = not text[:2].isascii() or bool(re.match(r"sub-|[b-z]\b", text))
    return text if keeps_case else text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    """Give a text its capital and its full stop."""
    return f"{capitalised(text)}."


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
