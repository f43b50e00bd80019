"""Grids of stimulus and parameter values, and priors over them."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator
from typing_extensions import Self

from engine import Beta, Listed, Normal, Parameter
from engine.arrays import Array, is_geometric
from engine.models.formulas import is_numeral
from engine.models.parameters import Prior
from experiments.config.schema.fields import ConfigError, Entry, Positive, Unquoted

MAX_STEPS = 10_000


class NormalPrior(Entry):
    """A normal density."""

    mean: float
    """The mean of the normal prior."""
    sd: Positive
    """The SD of the normal prior."""


class BetaPrior(Entry):
    """A beta density."""

    a: Positive
    """The first shape parameter of the beta prior. Its mean is a / (a + b)."""
    b: Positive
    """The second shape parameter of the beta prior."""


class PriorConfig(Entry):
    """A parameter's prior."""

    normal: NormalPrior | None = None
    """A normal prior, which is cut off at the ends of the grid."""
    beta: BetaPrior | None = None
    """A beta prior, for a parameter whose values lie between 0 and 1."""
    weights: list[Annotated[float, Field(ge=0)]] | None = None
    """A list with the prior weight of each value in the grid."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.normal, self.beta, self.weights)) > 1:
            raise ValueError("give only one of normal, beta and weights")
        return self

    def build(self) -> Prior:
        """Give the engine's prior."""
        if self.normal:
            return Normal(self.normal.mean, self.normal.sd)
        if self.beta:
            return Beta(self.beta.a, self.beta.b)
        return None if self.weights is None else Listed(tuple(self.weights))


class GridConfig(Entry):
    """Evenly spaced values, or listed ones."""

    low: float | None = Field(default=None, alias="from")
    """The grid's lowest value."""
    high: float | None = Field(default=None, alias="to")
    """The grid's highest value."""
    steps: int | None = Field(default=None, le=MAX_STEPS)
    """The number of values, counting both ends."""
    log: bool = False
    """Whether the values are spaced by equal ratios, and not by equal steps. A stimulus dimension
    with listed `values` may have this too: it then gets logarithmic axes, and a staircase on it
    takes a geometric mean."""
    values: list[float] | None = Field(default=None, max_length=MAX_STEPS)
    """A list of the values in ascending order, in place of `from`, `to` and `steps`."""
    unit: str = Field(default="", max_length=40)
    """The unit to show in tables and figures."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        span = (self.low, self.high, self.steps)
        if self.values is not None:
            if span != (None, None, None):
                raise ValueError("give either values, or from, to and steps")
            if not self.values:
                raise ValueError("the grid is empty; list at least one value")
            self._check_values()
            if self.log:
                self._check_log_values()
        elif self.low is None or self.high is None or self.steps is None:
            raise ValueError("a grid needs from, to and steps, or a list of values")
        elif self.steps < 2:
            raise ConfigError(
                ("steps",),
                "a grid needs 2 or more steps; for a fixed value, write one number in place of "
                "the grid",
            )
        elif self.low >= self.high:
            raise ValueError(
                f"the grid is reversed or empty: from ({self.low:g}) must be below to "
                f"({self.high:g})"
            )
        elif self.log and self.low <= 0:
            raise ConfigError(("from",), "a log grid must start above 0")
        return self

    def _check_log_values(self) -> None:
        raise ConfigError(
            ("log",),
            "only a stimulus dimension can have both `values` and `log`; give from, to and steps",
        )

    def _check_values(self) -> None:
        if not np.all(np.diff(self.array()) > 0):
            raise ValueError("list the values in ascending order, each once")

    def array(self) -> Array:
        """Give the values, of shape (steps,)."""
        if self.low is None or self.high is None or self.steps is None:
            return np.array(self.values, float)
        return (np.geomspace if self.log else np.linspace)(self.low, self.high, self.steps)


def _uniform(value: Any) -> Any:
    if isinstance(value, str) and value != "uniform":
        raise ValueError("write uniform, {normal: {mean, sd}}, {beta: {a, b}} or {weights: [...]}")
    return {} if value == "uniform" else value


class ParameterConfig(GridConfig):
    """A parameter's grid, with its prior."""

    prior: Annotated[
        PriorConfig, BeforeValidator(_uniform, json_schema_input_type=PriorConfig | str)
    ] = PriorConfig()
    """The parameter's prior. By default it is `uniform` along the grid."""

    @model_validator(mode="after")
    def _prior_fits_grid(self) -> Self:
        try:
            self.build("the parameter")
        except ValueError as error:
            raise ConfigError(("prior",), str(error)) from None
        return self

    def build(self, name: str) -> Parameter:
        """Give the engine's parameter."""
        return Parameter(name, self.array(), self.prior.build(), self.log)


def _listed(value: Any) -> Any:
    """A bare number or list stands for `values`."""
    if isinstance(value, list):
        return {"values": value}
    return {"values": [value]} if isinstance(value, str | int | float) else value


def number_or_text(value: Any) -> Any:
    """Read a YAML scalar as a number if it is one, and else as a text.

    A quoted one keeps its spelling: "007" and "1.50" are texts, since 7 and 1.5 look different.
    """
    if not isinstance(value, str):
        return value
    if not isinstance(value, Unquoted) and _loses_its_spelling(value):
        return value
    if value.lower() in ("true", "false"):
        return float(value.lower() == "true")
    if re.fullmatch(r"[^\W\d][\w ./-]{0,199}", value) and value.lower() not in ("nan", "inf"):
        return str(value)
    try:
        return float(value)
    except ValueError:
        raise ValueError(
            f"{value!r} is not a number; write it with a decimal point and no unit. A text starts "
            "with a letter, or is quoted, and holds letters, digits, spaces and _ . / -"
        ) from None


def _loses_its_spelling(text: str) -> bool:
    if is_numeral(text):
        return text != str(int_if_whole(float(text)))
    return bool(re.fullmatch(r"\d[\w ./-]{0,199}", text))  # such as 3B


def is_word(level: object) -> bool:
    """Whether a level is a text that could not stand among numbers, as "007" could."""
    return isinstance(level, str) and not is_numeral(level)


def int_if_whole(value: Any) -> Any:
    """Give a whole number as an int, which is how a table should show it."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


_NumberOrText = Annotated[float | str, BeforeValidator(number_or_text)]
Level = Annotated[
    int | float | str, BeforeValidator(lambda value: int_if_whole(number_or_text(value)))
]


def _without_rounding_error(levels: Array, logarithmic: bool) -> Array:
    """Make the middle of a grid exactly 0 or 1, and 0.3 not 0.30000000000000004."""
    short = np.array([float(f"{level:.9g}") for level in levels])
    if not logarithmic:
        short[np.abs(levels) < 1e-12 * np.ptp(levels)] = 0
    scale = levels if logarithmic else np.abs(levels).max()
    return np.where(np.abs(short - levels) < 1e-14 * scale, short, levels)


class DimensionConfig(GridConfig):
    """A stimulus dimension, whose values may be texts."""

    values: list[_NumberOrText] | None = Field(default=None, max_length=MAX_STEPS)  # type: ignore[assignment]
    """A list of the values, in place of `from`, `to` and `steps`. Numbers must be in ascending
    order. A stimulus dimension may have texts instead, such as `[red, green]`."""

    @field_validator("values")
    @classmethod
    def _numerals_alike(cls, values: list[float | str] | None) -> list[float | str] | None:
        """If one numeral is a text, as "007" is, the numbers beside it become texts too."""
        if any(isinstance(value, str) and not is_word(value) for value in values or ()):
            return [str(int_if_whole(value)) for value in values or ()]
        return values

    @property
    def labels(self) -> list[str]:
        """The dimension's texts; none if it holds numbers."""
        return [value for value in self.values or () if isinstance(value, str)]

    @property
    def needs_a_scale(self) -> bool:
        """Whether it lists numbers that look logarithmic, and does not say if they are."""
        is_listed = bool(self.values) and not self.labels
        return is_listed and "log" not in self.model_fields_set and is_geometric(self.array())

    def array(self, labels: Sequence[str] = ()) -> Array:
        """Give the numbers, or each text's index in `labels` (by default, the dimension's own)."""
        if self.labels:
            return np.array([(labels or self.labels).index(label) for label in self.labels], float)
        levels = super().array()
        return levels if self.values else _without_rounding_error(levels, self.log)

    def _check_log_values(self) -> None:
        if self.labels or self.array()[0] <= 0:
            raise ConfigError(("values",), "the values of a log grid must be numbers above 0")

    def _check_values(self) -> None:
        if not self.labels:
            super()._check_values()
        elif len(set(self.labels)) < len(self.values or ()):
            raise ValueError(
                f"{self.labels[0]!r} is not a number; list either numbers or texts, each once"
            )


Grid = Annotated[
    GridConfig, BeforeValidator(_listed, json_schema_input_type=GridConfig | list[float] | float)
]
Dimension = Annotated[
    DimensionConfig,
    BeforeValidator(
        _listed, json_schema_input_type=DimensionConfig | list[float | str] | float | str
    ),
]
ParameterGrid = Annotated[
    ParameterConfig,
    BeforeValidator(_listed, json_schema_input_type=ParameterConfig | list[float] | float),
]
