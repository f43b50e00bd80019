"""A config for a fit that has none: a built-in function, with ranges from the table's levels."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from engine.arrays import Array
from engine.inference.proportions import wilson
from experiments.config.schema.study import StudyConfig
from experiments.errors import UserError, choose_from

CURVES = ("weibull", "weibull_db", "normal", "logistic")
Checked = TypeVar("Checked", bound=BaseModel)
Ranges = Mapping[str, tuple[float, float]]
_GIVE_GUESS = (
    "Give --fix guess=0.5 for two choices, or guess=0 for yes or no; or have it estimated with "
    '--range guess=0:0.3. In Python, that is fixed={"guess": 0.5} or ranges={"guess": (0, 0.3)}'
)
_END = 0.1  # the share of the rows that stands for each end of a curve
_LOW_FLOOR = 0.2
_STEPS = 21
_RATE_PRIOR = {"beta": {"a": 1, "b": 10}}  # psignifit's
# The way from 5% to 95% of each curve's rise, times its slope; for the normal, over its SD.
_WIDTHS = {"weibull": 4.07, "weibull_db": 4.07 * 20 / np.log(10), "normal": 3.29, "logistic": 5.89}


def curve_config(
    function: str, x: Array, fixed: Mapping[str, float], ranges: Ranges, column: str
) -> StudyConfig:
    """Make the config of one psychometric function, whose ranges suit some levels in any unit.

    As in psignifit, the curve's middle may lie up to half the levels' span beyond them, and its
    rise may take from half their least step to three times their span. The Weibull function's
    levels are taken as logarithms.

    Args:
        function: One of `CURVES`.
        x: The table's levels.
        fixed: The value of each parameter that is not to be estimated.
        ranges: Those that are to replace the usual ones.
        column: The table's name for the levels.

    Raises:
        UserError: If the levels do not suit the function, or a Weibull has no guess rate.
    """
    is_weibull = function.startswith("weibull")
    if is_weibull and "guess" not in {*fixed, *ranges}:
        raise UserError(f"{function} needs its guess rate, which is never assumed. {_GIVE_GUESS}")
    log = function == "weibull"
    if log and x.min() < 0:
        raise UserError(
            f"weibull cannot take the level {x.min():g}. For logarithmic or signed levels use "
            "normal or logistic, or weibull_db for decibels"
        )
    levels = np.unique(np.log(x[x > 0]) if log else x)
    if len(levels) < 2:
        raise UserError("a curve needs two or more levels of x; check --column x=THEIRS")
    span = np.ptp(levels)
    widths = np.array([max(np.diff(levels).min(), span / 100) / 2, 3 * span])
    middles = np.array([levels[0] - span / 2, levels[-1] + span / 2])
    ends = levels[[0, -1]]
    if log:
        middles = np.exp(middles)
        ends = np.exp(ends)
    parameters = {"threshold" if is_weibull else "mu": _grid(middles, log)}
    if function == "normal":
        parameters["sigma"] = _grid(widths / _WIDTHS[function], log=True)
    else:
        parameters["slope"] = _grid(_WIDTHS[function] / widths[::-1], log=True)
    most_guesses = fixed.get("guess", ranges.get("guess", (0, 0.6))[1])
    parameters["guess"] = _grid([0, 0.6]) | {"prior": _RATE_PRIOR}
    parameters["lapse"] = _grid([0, min(0.3, 0.75 * (1 - most_guesses))]) | {"prior": _RATE_PRIOR}
    labels = {} if column.isdecimal() else {"x": column[:100]}
    config = {
        "study": function.replace("_", ""),
        "stimuli": {"x": {"from": ends[0], "to": ends[1], "steps": _STEPS, "log": log}},
        "parameters": with_parameters(parameters, fixed, ranges),
        "models": {function: function},
        "analysis": {"labels": labels},
    }
    return validated(StudyConfig, config)


def require_a_floor(x: Array, counts: Array) -> None:
    """Refuse to estimate a guess rate from responses that never come near 0.

    Their curve may be a whole forced-choice one, or the upper part of a yes-no one.

    Args:
        x: Each row's level.
        counts: Each row's failures and successes, (rows, 2).
    """
    ends = [counts[x <= np.quantile(x, _END)], counts[x >= np.quantile(x, 1 - _END)]]
    failures, successes = min((end.sum(axis=0) for end in ends), key=lambda n: n[1] / n.sum())
    if wilson(int(successes), int(successes + failures))[0] > _LOW_FLOOR:
        raise UserError(
            f"even at the weakest levels {successes / (successes + failures):.0%} of the responses "
            "are 1, so the guess rate cannot be estimated separately from the position of the "
            "curve. " + _GIVE_GUESS
        )


def with_parameters(
    parameters: Mapping[str, Any],
    fixed: Mapping[str, float],
    ranges: Ranges,
    own_models: bool = False,
) -> dict[str, Any]:
    """Fix some of a config's parameters, and give others new ranges with uniform priors.

    Raises:
        UserError: If there is no such parameter, or one is given both.
    """
    changed = dict(parameters)
    for name in (*fixed, *ranges):
        if name not in parameters:
            raise UserError(f"there is no parameter {name}; {choose_from(name, parameters)}")
        if name in fixed and name in ranges:
            raise UserError(f"{name} is both fixed and given a range; keep one")
        unit = {"unit": parameters[name].get("unit", "")}
        if name in fixed:
            changed[name] = {"values": [fixed[name]]} | unit
        else:
            low, high = ranges[name]
            log = parameters[name].get("log", False) and low > 0
            changed[name] = {"from": low, "to": high, "steps": _STEPS, "log": log} | unit
        values = [fixed[name]] if name in fixed else ranges[name]
        # Angles may all be guesses, so a config's own model may have a range that ends at 1.
        values = [values[0]] if own_models and name in ranges and values[-1] == 1 else values
        if name in ("guess", "lapse") and not all(0 <= value < 1 for value in values):
            raise UserError(f"{name} is a proportion; give a number from 0 to below 1, such as 0.5")
    return changed


def validated(schema: type[Checked], config: Mapping[str, Any]) -> Checked:
    """Check a config that came from a call's arguments, and so has no lines to point to."""
    try:
        return schema.model_validate(config)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise UserError(f"{'.'.join(map(str, first['loc']))}: {problem}".lstrip(": ")) from None


def _grid(ends: Array | list[float], log: bool = False) -> dict[str, Any]:
    low, high = map(float, ends)
    return {"from": low, "to": high, "steps": _STEPS, "log": log}
