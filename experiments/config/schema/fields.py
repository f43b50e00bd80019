"""The building blocks of every config model."""

import re
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from engine.models.candidates import Labels
from engine.models.formulas import Formula
from experiments.errors import choose_from

KeyPath = tuple[str | int, ...]
MAX_TRIALS = 100_000


class Unquoted(str):
    """A YAML scalar that has no quotes, and so is a number if it can be read as one."""


class ConfigError(ValueError):
    """A problem with a key below the entry that is being checked."""

    def __init__(self, keys: KeyPath, problem: str) -> None:
        super().__init__(problem)
        self.keys = keys


def require_known(keys: KeyPath, name: str, known: Collection[str], kind: str) -> None:
    """Refuse a name that does not exist, and suggest the nearest."""
    if name not in known:
        raise ConfigError(keys, f"there is no {kind} {name}; {choose_from(name, known)}")


def require_each_once(keys: KeyPath, names: list[str], known: Collection[str], kind: str) -> None:
    """Refuse a list with a name that does not exist, or with one name twice."""
    for name in names:
        require_known(keys, name, known, kind)
    if len(set(names)) < len(names):
        raise ConfigError(keys, f"a {kind} is listed twice; list it once")


class Entry(BaseModel):
    """A part of a config, which refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                comma = key.isdigit() and data[key] is None
                remedy = "write decimals with a point" if comma else choose_from(key, known)
                raise ConfigError((key,), f"unknown key; {remedy}")
        return data


def _whole(value: Any) -> Any:
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d+e\d", value) else value


def _matching(pattern: str, rule: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(pattern, name):
            raise ValueError(f"{name!r} cannot be used; {rule}")
        return name

    return AfterValidator(check)


Positive = Annotated[float, Field(gt=0, le=1e300)]
Seconds = Annotated[float, Field(ge=0, le=3600)]
Count = Annotated[int, Field(ge=0, le=MAX_TRIALS), BeforeValidator(_whole)]
PositiveCount = Annotated[int, Field(ge=1, le=MAX_TRIALS), BeforeValidator(_whole)]
Text = Annotated[str, Field(max_length=5000)]
Label = Annotated[
    str, _matching(r"[A-Za-z0-9]{1,64}", "BIDS allows only the letters A to Z and digits")
]
Name = Annotated[
    str,
    _matching(
        r"\w[\w.-]{0,63}", "start with a letter or digit, and use those, _ . and - (at most 64)"
    ),
]


def _formula(value: Any) -> str:
    return Formula(str(value).lower() if isinstance(value, bool) else str(value)).text


Expression = Annotated[str, BeforeValidator(_formula, json_schema_input_type=str | float | bool)]


def require_names(keys: KeyPath, formula: Formula, known: Collection[str], labels: Labels) -> None:
    """Refuse an expression with a misspelt name, or a text that its name never holds."""
    for name in formula.names:
        if any(name in texts for texts in labels.values()) and name not in known:
            raise ConfigError(
                keys, f'there is no value {name}; if it is meant as text, write "{name}"'
            )
        require_known(keys, name, known, "value")
    for name, text in formula.compared_texts:
        if name in labels and text not in labels[name]:
            raise ConfigError(keys, f"{name} is never {text!r}; {choose_from(text, labels[name])}")
