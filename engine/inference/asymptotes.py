"""A model's floor and ceiling, found by trying it, and whether the data reject fixed ones."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import special

from engine.arrays import Array, stream, take
from engine.inference.drift import widening
from engine.inference.fitting import fit
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.models.observations import Observations
from engine.models.parameters import Parameter

_POINTS = 256
_STIMULI = 2000
_RATE = "free rate"  # no name in a config has a space
_REJECTED = 0.001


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


@dataclass(frozen=True)
class RejectedRate:
    """A fixed guess or lapse rate that the data speak against.

    Attributes:
        name: `guess` or `lapse`.
        fixed: What the model has.
        estimate: Its value when it is set free.
        p: Of the likelihood-ratio test.
    """

    name: str
    fixed: float
    estimate: float
    p: float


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
    forced = model.outcomes == 2 and floor > 1 - ceiling + 0.1
    # A free rate leaves few draws right at the extreme; a fixed one leaves many.
    stated = {p.name for p in model.parameters if not p.free}
    fixed = [
        model.arguments.get(rate) in stated or np.mean(gaps < 1e-4) > 0.03
        for rate, gaps in (("guess", lows - floor), ("lapse", ceiling - highs))
    ]
    chance = (floor if fixed[0] else float(np.median(lows))) if forced else None
    return Asymptotes(floor, ceiling, bool(fixed[0]), bool(fixed[1]), chance)


def rejected_rates(
    model: Model, candidates: Candidates, data: Observations, log_likelihood: float
) -> list[RejectedRate]:
    """Set each fixed asymptote free in turn, and list the one that then fits far better, if any.

    A wrong rate makes the other look wrong too, so only the worse is given.

    Args:
        model: With two outcomes; others have no rates.
        candidates: The study's stimuli.
        data: The trials.
        log_likelihood: The model's maximum on them.
    """
    ends, found = asymptotes(model, candidates), []
    if model.outcomes != 2 or not model.free or ends.ceiling - ends.floor < 0.1:
        return []
    for name, fixed, rate in (
        ("guess", ends.fixed_floor, ends.floor),
        ("lapse", ends.fixed_ceiling, 1 - ends.ceiling),
    ):
        if fixed:
            freed = fit(_with_free_rate(model, ends, name), data, starts=20)
            # Drift is judged with the rate free, or a wrong rate would pass for drift.
            deviance = 2 * (freed.log_likelihood - log_likelihood) / widening(freed, data) ** 2
            if (p := float(special.chdtrc(1, max(deviance, 0)))) < _REJECTED:
                found.append(RejectedRate(name, round(rate, 3), freed.parameters[_RATE], p))
    return sorted(found, key=lambda rate: rate.p)[:1]


def _with_free_rate(model: Model, ends: Asymptotes, name: str) -> Model:
    def stretched(**arguments: Array) -> Array:
        rate = arguments.pop(_RATE)
        curve = (np.asarray(model.function(**arguments)) - ends.floor) / (ends.ceiling - ends.floor)
        low, high = (rate, ends.ceiling) if name == "guess" else (ends.floor, 1 - rate)
        return np.asarray(np.clip(low + (high - low) * curve, 0, 1))

    most = ends.ceiling if name == "guess" else 1 - ends.floor
    return replace(
        model,
        function=stretched,
        arguments={**model.arguments, _RATE: _RATE},
        parameters=(*model.parameters, Parameter(_RATE, np.array([0, 0.9 * most]))),
    )
