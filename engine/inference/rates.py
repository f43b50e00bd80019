"""Whether the data reject a fixed guess or lapse rate, or the range of a free one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from engine.arrays import Array
from engine.inference.asymptotes import Asymptotes, asymptotes
from engine.inference.fitting import MaximumLikelihood, fit
from engine.inference.overdispersion import rough_variance_ratio
from engine.inference.roles import moved_fields, roles
from engine.models.candidates import Candidates
from engine.models.likelihoods import Categorical
from engine.models.measured import Measured
from engine.models.model import Model
from engine.models.observations import Observations
from engine.models.parameters import Parameter

_RATE = "free rate"  # no name in a config has a space
_FIXED_P = 0.001
# One curve says little about a rate, since a shallower slope can stand in for it.
RANGE_P = 0.05
_WIDE_RANGE = 0.3
_MOST_STRAYS = 0.9


@dataclass(frozen=True)
class RejectedRate:
    """A guess or lapse rate that the data put elsewhere than the model allows.

    Attributes:
        name: `guess` or `lapse`.
        fixed: The model's value for it, or the upper end of its range.
        estimate: Its value when it is set free.
        p: The p of the likelihood-ratio test.
        has_range: Whether the model gives it a range, and not one value.
        refitted: The other free parameters' values when it is set free.
    """

    name: str
    fixed: float
    estimate: float
    p: float
    has_range: bool
    refitted: dict[str, float]


def rejected_rates(
    best: MaximumLikelihood, candidates: Candidates, data: Observations
) -> list[RejectedRate]:
    """Set each rate free in turn, and list the one that then fits clearly better, if any.

    A wrong rate makes the other look wrong too, so only the worse is given.

    Args:
        best: Any model's fit, though only a choice between two answers, or a density with stray
            responses, has such rates.
        candidates: The study's stimuli.
        data: The trials.
    """
    model = best.model
    if isinstance(model.likelihood, Measured):
        return _rejected_strays(best, candidates, data)
    ends = asymptotes(model, candidates)
    if model.likelihood != Categorical(2) or not model.free or ends.ceiling - ends.floor < 0.1:
        return []
    rejected = []
    for name, is_fixed, rate in (
        ("guess", ends.fixed_floor, ends.floor),
        ("lapse", ends.fixed_ceiling, 1 - ends.ceiling),
    ):
        if is_fixed:
            freed = fit(_with_free_rate(model, ends, name), data, starts=20)
            if (p := _ratio_test(freed, data, best)) < _FIXED_P:
                rejected.append(_rejected(name, round(rate, 3), freed, _RATE, p))
    rates = roles(model, candidates)
    for parameter, unit in zip(model.free, best.unit, strict=True):
        at_upper_limit = unit > 1 - 1e-6
        if parameter.name in rates.rates and at_upper_limit and parameter.high < _WIDE_RANGE:
            freed = fit(_with_wide_range(model, parameter), data, starts=20)
            if (p := _ratio_test(freed, data, best) / 2) < RANGE_P:  # one-sided
                name = "lapse" if parameter.name in rates.lapse else "guess"
                rejected.append(_rejected(name, parameter.high, freed, parameter.name, p))
    return sorted(rejected, key=lambda rate: rate.p)[:1]


def _rejected_strays(
    best: MaximumLikelihood, candidates: Candidates, data: Observations
) -> list[RejectedRate]:
    """Test a density's guess or lapse rate, if it is one fixed number, as 0 is by default."""
    model = best.model
    assert isinstance(model.likelihood, Measured)
    name = model.likelihood.example.stray
    if not name or any(name in moved_fields(model, candidates, p) for p in model.free):
        return []
    rates = np.ravel(getattr(model.result(data.stimuli, best.points), name))
    if np.ptp(rates):
        return []

    def with_strays(**arguments: Array) -> Any:
        rate = arguments.pop(_RATE)
        return replace(model.function(**arguments), **{name: rate})

    freed = fit(_with_rate(model, with_strays, _MOST_STRAYS), data, starts=20)
    p = _ratio_test(freed, data, best)
    return [_rejected(name, float(rates[0]), freed, _RATE, p)] if p < _FIXED_P else []


def _ratio_test(freed: MaximumLikelihood, data: Observations, best: MaximumLikelihood) -> float:
    # Overdispersion is judged with the rate free, or a wrong rate would pass for it.
    gain = freed.log_likelihood - best.log_likelihood
    deviance = 2 * gain / rough_variance_ratio(freed, data)
    return float(special.chdtrc(1, max(deviance, 0)))


def _rejected(
    name: str, limit: float, freed: MaximumLikelihood, parameter: str, p: float
) -> RejectedRate:
    others = {q.name: freed.parameters[q.name] for q in freed.model.free if q.name != parameter}
    return RejectedRate(name, limit, freed.parameters[parameter], p, parameter != _RATE, others)


def _with_wide_range(model: Model, rate: Parameter) -> Model:
    wide = Parameter(rate.name, np.array([rate.low, _WIDE_RANGE]))
    return replace(model, parameters=tuple(wide if p is rate else p for p in model.parameters))


def _with_free_rate(model: Model, ends: Asymptotes, name: str) -> Model:
    def stretched(**arguments: Array) -> Array:
        rate = arguments.pop(_RATE)
        curve = (np.asarray(model.function(**arguments)) - ends.floor) / (ends.ceiling - ends.floor)
        low, high = (rate, ends.ceiling) if name == "guess" else (ends.floor, 1 - rate)
        return np.asarray(np.clip(low + (high - low) * curve, 0, 1))

    most = ends.ceiling if name == "guess" else 1 - ends.floor
    return _with_rate(model, stretched, 0.9 * most)


def _with_rate(model: Model, function: Callable[..., Any], most: float) -> Model:
    return replace(
        model,
        function=function,
        arguments={**model.arguments, _RATE: _RATE},
        parameters=(*model.parameters, Parameter(_RATE, np.array([0, most]))),
    )
