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
        floor: The least, which is the guess rate.
        ceiling: The greatest, which is 1 less the lapse rate.
        fixed_floor: Whether no parameter moves the floor.
        fixed_ceiling: Likewise.
        chance: A guesser's share of correct answers, if the model is of a forced choice.
    """

    floor: float
    ceiling: float
    fixed_floor: bool
    fixed_ceiling: bool
    chance: float | None


def prior_points(model: Model) -> dict[str, Array]:
    """Give the same few hundred draws from a model's broad prior on every call."""
    rng = stream(0)
    return {p.name: p.at(p.quantile(rng.random(_POINTS))) for p in model.free}


@lru_cache(64)
def asymptotes(model: Model, candidates: Candidates) -> Asymptotes:
    """Find them for any model, whether its rates are parameters or written into it."""
    rows = stream(0).permutation(len(candidates))[:_STIMULI]
    table = model.table(take(candidates.columns, rows), prior_points(model))[-1]
    lows, highs = table.min(axis=0), table.max(axis=0)
    floor, ceiling = float(lows.min()), float(highs.max())
    # A free rate leaves few draws right at the extreme; a fixed one leaves many.
    stated = {p.name for p in model.parameters if not p.free}
    fixed = [
        model.arguments.get(rate) in stated or np.mean(gaps < 1e-4) > 0.03
        for rate, gaps in (("guess", lows - floor), ("lapse", ceiling - highs))
    ]
    # The floor of a forced choice is set by the number of answers, so it is above any lapse rate.
    lapse = 1 - ceiling
    stands_out = floor > lapse + _ROUNDING and floor >= _LEAST
    forced = model.outcomes == 2 and (floor > lapse + 0.1 or (fixed[0] and stands_out))
    chance = (floor if fixed[0] else float(np.median(lows))) if forced else None
    return Asymptotes(floor, ceiling, bool(fixed[0]), bool(fixed[1]), chance)
