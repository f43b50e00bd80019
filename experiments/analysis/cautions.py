"""What stands in the way of taking a fit at face value. Routine matters are not among them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from engine import Model
from engine.inference.comparison import ModelFit
from experiments.reports.wording import p_value

_NOTABLE_WIDENING = 1.5


class Caution(NamedTuple):
    """What many fits may have in common, and what is this one's own."""

    summary: str
    detail: str = ""

    def __str__(self) -> str:
        return self.summary + self.detail


def cautions(
    model: Model, verdict: ModelFit, nuisance: Collection[str], unknown: Collection[str] = ()
) -> list[Caution]:
    """List them for one model's fit. A `nuisance` parameter may well be loose.

    Nothing is said of an `unknown` one, about which the answers say nothing.
    """
    found, piled = [], dict(verdict.mass_at_bounds)
    at_limit = False
    for parameter, unit in zip(model.free, verdict.unit, strict=True):
        name, (low, high) = parameter.name, verdict.intervals[parameter.name]
        lower, upper = parameter.at(np.array([0.25, 0.75]))
        if name in unknown:
            continue
        if name in nuisance and (low < upper if unit > 0.5 else high > lower):
            continue
        end = (
            parameter.low if unit < 1e-6 else parameter.high if unit > 1 - 1e-6 else piled.get(name)
        )
        if np.allclose((low, high), (parameter.low, parameter.high), rtol=1e-6, atol=0):
            found.append(Caution(f"the data cannot determine {name}"))
        elif end:  # a bound of 0 is a natural one
            at_limit = True
            detail = ", and may lie beyond its range, so widen that"
            found.append(Caution(f"{name} presses on its bound, {end:g}", detail))
    if verdict.goodness_of_fit < 0.01:
        detail = (
            f" ({p_value(verdict.goodness_of_fit)}), missing proportions by about "
            f"{verdict.excess_error:.2f}"
        )
        found.append(Caution("the model fits imperfectly", detail))
    if verdict.overdispersion > _NOTABLE_WIDENING and verdict.goodness_of_fit < 0.02:
        # A curve that its bounds hold back misses the counts with no drift at all.
        cause = "the bounds keep the curve from the data"
        if not at_limit:
            cause = "answers scatter as if the observer drifted"
        wider = f", so intervals are {verdict.overdispersion:.1f} times as wide"
        found.append(Caution(cause, wider))
    return found
