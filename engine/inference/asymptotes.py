"""A model's floor and ceiling, found by trying it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engine.arrays import Array, stream, take
from engine.models.candidates import Candidates
from engine.models.model import Model

_POINTS = 256
_STIMULI = 2000
_LEAST = 1 / 30  # the chance level of the longest list of answers
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Asymptotes:
    """The least and greatest probability of the highest response, over stimuli and priors.

    Attributes:
        floor: The least probability, which is the guess rate.
        ceiling: The greatest probability, which is 1 less the lapse rate.
        fixed_floor: Whether no parameter moves the floor.
        fixed_ceiling: Whether no parameter moves the ceiling.
        chance: A guesser's share of correct answers, if the model is of a forced choice.
    """

    floor: float
    ceiling: float
    fixed_floor: bool
    fixed_ceiling: bool
    chance: float | None


def prior_points(model: Model) -> dict[str, Array]:
    """Draw each free parameter's values, (256,), from a model's broad prior, alike on each call."""
    rng = stream(0)
    return {p.name: p.at(p.quantile(rng.random(_POINTS))) for p in model.free}


@lru_cache(64)
def asymptotes(model: Model, candidates: Candidates) -> Asymptotes:
    """Find a model's floor and ceiling, whether its rates are parameters or written into it.

    Args:
        model: Any model.
        candidates: The study's stimuli, at which the model is tried.
    """
    rows = stream(0).permutation(len(candidates))[:_STIMULI]
    table = model.table(take(candidates.columns, rows), prior_points(model))[-1]
    lows = table.min(axis=0)
    highs = table.max(axis=0)
    floor = float(lows.min())
    ceiling = float(highs.max())
    fixed_floor = _is_fixed(model, "guess", lows - floor)
    fixed_ceiling = _is_fixed(model, "lapse", ceiling - highs)
    # The floor of a forced choice is set by the number of answers, so it is above any lapse rate.
    lapse = 1 - ceiling
    stands_out = floor > lapse + _ROUNDING and floor >= _LEAST
    chance = None
    if model.outcomes == 2 and (floor > lapse + 0.1 or (fixed_floor and stands_out)):
        chance = floor if fixed_floor else float(np.median(lows))
    return Asymptotes(floor, ceiling, fixed_floor, fixed_ceiling, chance)


def _is_fixed(model: Model, rate: str, gaps: Array) -> bool:
    """A free rate leaves few of the prior's draws right at the extreme; a fixed one leaves many."""
    fixed_names = {p.name for p in model.parameters if not p.free}
    return bool(model.arguments.get(rate) in fixed_names or np.mean(gaps < 1e-4) > 0.03)
