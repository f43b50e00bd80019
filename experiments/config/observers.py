"""The choice of a simulated observer."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from engine import DesignError
from engine.models.candidates import values_in_words
from engine.models.formulas import Formula
from experiments.errors import UserError, choose_from

UNSEEING = ("guessing", "one-key")  # observers whose answers ignore the stimulus
HABITS = ("lapsing", "reversed")  # values that any observer takes


@dataclass(frozen=True)
class ObserverChoice:
    """A simulated observer, as named on the command line. A value may be an expression."""

    name: str
    values: dict[str, float | str]

    @classmethod
    def parse(cls, text: str) -> "ObserverChoice":
        """Read NAME or NAME:key=value,key=value."""
        name, _, settings = text.partition(":")
        before, *parts = re.split(r"(?:^|,)\s*(\w+)\s*=(?!=)", settings.rstrip(","))
        try:
            if not before:
                return cls.of(name.strip(), dict(zip(parts[::2], parts[1::2], strict=True)))
        except DesignError as error:
            raise UserError(f"--observer {text}: {error}") from None
        raise UserError(f"{text!r} is no observer; write NAME or NAME:key=number,key=number")

    @classmethod
    def of(cls, name: str, expressions: Mapping[str, str]) -> "ObserverChoice":
        """Make one, with each expression that needs no values worked out."""
        formulas = {key: Formula(text.strip()) for key, text in expressions.items()}
        return cls(name, {k: f.text if f.names else _finite(f, {}) for k, f in formulas.items()})

    def __str__(self) -> str:
        return f"{self.name}:{values_in_words(self.values).replace(', ', ',')}".rstrip(":")

    def at(self, trial: Mapping[str, object]) -> dict[str, float]:
        """Work its values out for a trial's."""
        found = {}
        for key, value in self.values.items():
            if isinstance(value, str):
                formula = _formula(value)
                for name in (name for name in formula.names if name not in trial):
                    raise UserError(
                        f"the observer's {key} uses {name}, which is no value; "
                        f"{choose_from(name, trial)}"
                    )
                value = _finite(formula, trial)
            found[key] = value
        return found

    @property
    def seeing(self) -> "ObserverChoice | None":
        """The part that looks at the stimulus, without its habits."""
        return None if self.name in UNSEEING else self.without(*HABITS)

    def without(self, *keys: str) -> "ObserverChoice":
        """Leave some values out."""
        return ObserverChoice(self.name, {k: v for k, v in self.values.items() if k not in keys})

    def require(self, needed: list[str], allowed: list[str]) -> None:
        """Refuse a value that the observer has no use for, or the lack of one that it needs."""
        for name in self.values:
            if name not in allowed:
                raise UserError(
                    f"{self.name} has no parameter {name}; {choose_from(name, allowed)}"
                )
        if missing := [name for name in needed if name not in self.values]:
            form = ",".join(f"{name}=…" for name in needed)
            raise UserError(f"give {', '.join(missing)} too: --observer {self.name}:{form}")


_formula = lru_cache(Formula)


def _finite(formula: Formula, values: Mapping[str, object]) -> float:
    found = formula(values).item()
    if isinstance(found, str) or not math.isfinite(found):
        raise DesignError(f"{formula.text} is {found}, which is no finite number")
    return float(found)
