"""Crossed factors, which give a study a condition for each combination of their levels."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence

from experiments.config.schema.fields import ConfigError
from experiments.config.schema.sessions import ConditionConfig

MAX_CROSSED = 200  # conditions, each of which has its own tracks
# The tables of results have a column for each factor, beside these.
_RESULT_COLUMNS = (
    "subject",
    "model",
    "parameter",
    "measure",
    "estimate",
    "mean",
    "note",
    "censored",
    "design_version",
)
Factors = Mapping[str, Sequence[int | float | str]]  # each factor's levels, by its name


def crossed_conditions(factors: Factors) -> dict[str, ConditionConfig]:
    """Make a condition of each combination of levels, named as in `speed-4_contrast-0.5`.

    The last factor changes fastest. With no factors, there are no conditions.
    """
    if not factors:
        return {}
    conditions = {}
    for levels in itertools.product(*factors.values()):
        values = dict(zip(factors, levels, strict=True))
        name = "_".join(f"{factor}-{_in_a_name(level)}" for factor, level in values.items())
        conditions[name] = ConditionConfig(values=values)
    return conditions


def check_factors(factors: Factors) -> None:
    """Refuse a name that is taken, a level that is listed twice, and too many combinations."""
    for factor, levels in factors.items():
        if factor in _RESULT_COLUMNS:
            problem = "the tables of results have a column of this name; use another"
            raise ConfigError(("factors", factor), problem)
        names = [_in_a_name(level).lower() for level in levels]
        for level, name in zip(levels, names, strict=True):
            if names.count(name) > 1:
                problem = f"{level} is listed twice, or in two spellings; list each level once"
                raise ConfigError(("factors", factor), problem)
    count = math.prod(len(levels) for levels in factors.values())
    if count > MAX_CROSSED:
        raise ConfigError(
            ("factors",),
            f"these factors give {count:,} conditions, and the limit is {MAX_CROSSED}. Values "
            "that need no tracks of their own belong under `vary` in the trial",
        )


def _in_a_name(level: int | float | str) -> str:
    """A condition's name is also that of a folder or a screenshot."""
    return re.sub(r"[ /]", "-", str(level))
