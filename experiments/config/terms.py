"""Expressions of a config, worked out for one trial's values."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from engine import DesignError
from engine.models.candidates import Labels, values_in_words
from engine.models.formulas import Formula
from experiments.config.schema.fields import ConfigError, KeyPath, require_names
from experiments.config.schema.grids import plain

Values = Mapping[str, Any]  # a number or a text for each name


@dataclass(frozen=True)
class Scope:
    """The names that an expression may use, and the texts that some of them hold."""

    names: Collection[str]
    labels: Labels


@dataclass(frozen=True)
class Term:
    """An expression, with the key at which the config has it."""

    keys: KeyPath
    formula: Formula

    @classmethod
    def checked(cls, keys: KeyPath, text: str, scope: Scope) -> "Term":
        """Make one, unless it is malformed or uses a name that does not exist."""
        try:
            formula = Formula(text)
        except DesignError as error:
            raise ConfigError(keys, str(error)) from None
        require_names(keys, formula, scope.names, scope.labels)
        return cls(keys, formula)

    @property
    def names(self) -> tuple[str, ...]:
        """The values that it needs."""
        return self.formula.names

    def __call__(self, values: Values) -> Any:
        """Work it out, as a finite number or a text."""
        try:
            found = _worked_out(self.formula, *(values[name] for name in self.names))
        except DesignError as error:
            raise ConfigError(self.keys, str(error)) from None
        if isinstance(found, float) and not math.isfinite(found):
            raise self.refusal(values, found, "it must be a finite number")
        return found

    def number(self, values: Values, low: float, high: float, whole: bool = False) -> Any:
        """Work it out, and refuse anything but a number in a range."""
        found = self(values)
        if isinstance(found, str) or not low <= found <= high or (whole and found % 1):
            kind = "whole number" if whole else "number"
            raise self.refusal(values, found, f"it must be a {kind} from {low:g} to {high:g}")
        return found

    def refusal(self, values: Values, found: Any, rule: str) -> ConfigError:
        """Make the error for a value that cannot be used."""
        return ConfigError(self.keys, f"this is {found}{where(self.names, values)}, but {rule}")


@lru_cache(100_000)
def _worked_out(formula: Formula, *values: Any) -> Any:
    result = formula(dict(zip(formula.names, values, strict=True))).item()
    # Twelve digits, so that 0.1 * 3 is recorded as 0.3.
    return result if isinstance(result, str) else plain(float(f"{result:.12g}"))


def where(names: Collection[str], values: Values) -> str:
    """Give these values in words, for the end of a message."""
    return f" where {values_in_words({name: values[name] for name in names})}" if names else ""


_SIGNS = {" ** ": "^", " * ": " × ", " == ": " equalled ", " != ": " differed from ", " - ": " − "}


def algebra(expression: str) -> str:
    """Write an expression as a paper would."""
    text = re.sub(r"^(.+?) if (.+?) else (.+)$", r"\1 where \2 held, and otherwise \3", expression)
    for code, sign in _SIGNS.items():
        text = text.replace(code, sign)
    return text
