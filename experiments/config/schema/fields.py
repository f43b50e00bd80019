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
    """A problem with a key below the entry that is being checked.

    Args:
        keys: The path from that entry down to the key.
        problem: What is wrong, and how to put it right.
    """

    def __init__(self, keys: KeyPath, problem: str) -> None:
        super().__init__(problem)
        self.keys = keys


def require_known(keys: KeyPath, name: str, known: Collection[str], kind: str) -> None:
    """Refuse a name that does not exist, and suggest the nearest.

    Args:
        keys: Where the config has the name.
        name: The name as it was written.
        known: The names that exist.
        kind: What they are names of, such as "track".

    Raises:
        ConfigError: If the name is not known.
    """
    if name not in known:
        raise ConfigError(keys, f"there is no {kind} {name}; {choose_from(name, known)}")


def require_each_once(keys: KeyPath, names: list[str], known: Collection[str], kind: str) -> None:
    """Refuse a list with a name that does not exist, or with one name twice."""
    for name in names:
        require_known(keys, name, known, kind)
    if len(set(names)) < len(names):
        raise ConfigError(keys, f"a {kind} is listed twice; list it once")


def unknown_key(key: str, value: object, known: Collection[str]) -> str:
    """Word the problem of a key that an entry does not have, with its remedy."""
    if key.isdigit() and value is None:  # YAML reads {from: 0,5} as {from: 0, 5: null}
        return "unknown key; write decimals with a point"
    return f"unknown key; {choose_from(key, known)}"


class Entry(BaseModel):
    """A part of a config, which refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise ConfigError((key,), unknown_key(key, data[key], known))
        return data


def _read_exponent(value: Any) -> Any:
    """Let a count be written as 1e3."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d+e\d", value) else value


def _matching(pattern: str, rule: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(pattern, name):
            raise ValueError(f"{name!r} cannot be used; {rule}")
        return name

    return AfterValidator(check)


Positive = Annotated[float, Field(gt=0, le=1e300)]
Seconds = Annotated[float, Field(ge=0, le=3600)]
Count = Annotated[int, Field(ge=0, le=MAX_TRIALS), BeforeValidator(_read_exponent)]
PositiveCount = Annotated[int, Field(ge=1, le=MAX_TRIALS), BeforeValidator(_read_exponent)]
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
