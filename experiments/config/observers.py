"""The choice of a simulated observer."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from engine import DesignError
from engine.models.candidates import values_in_words
from engine.models.formulas import Formula
from experiments.errors import UserError, choose_from

UNSEEING = ("guessing", "one-key")  # observers whose answers ignore the stimulus
PLAIN = "plain"  # the observer who needs no model, and is right with a stated `accuracy`
# The values that any observer takes, each with its default. Those of its manner change no answer.
MANNER = {"reacting_s": 0.25, "deciding_s": 0.4, "m_ratio": 1.0}
HABITS = {"lapsing": 0.0, "reversed": 0.0, **MANNER}


@dataclass(frozen=True)
class ObserverChoice:
    """A simulated observer, as named on the command line or in `simulation.rehearsal`.

    Attributes:
        name: A model, a built-in function, one of a task's own, or one of UNSEEING.
        values: Of its parameters and HABITS. Each is a number, or an expression.
        by_condition: The values that replace those in some conditions, by the condition's name.
    """

    name: str
    values: dict[str, float | str]
    by_condition: dict[str, dict[str, float | str]] = field(default_factory=dict)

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
        raise UserError(
            f"{text!r} does not describe an observer; write NAME or NAME:key=number,key=number"
        )

    @classmethod
    def of(cls, name: str, expressions: Mapping[str, str]) -> "ObserverChoice":
        """Make one, with each expression that needs no values worked out."""
        formulas = {key: Formula(text.strip()) for key, text in expressions.items()}
        return cls(name, {k: f.text if f.names else _finite_at(f) for k, f in formulas.items()})

    @classmethod
    def by_conditions(
        cls, name: str, values: Mapping[str, dict[str, float | str]]
    ) -> "ObserverChoice":
        """Make one from all its values in each condition, by the condition's name."""
        first = next(iter(values.values()))
        return cls(name, first, {key: other for key, other in values.items() if other != first})

    def __str__(self) -> str:
        return f"{self.name}:{values_in_words(self.values).replace(', ', ',')}".rstrip(":")

    def values_in(self, condition: str) -> dict[str, float | str]:
        """Give its numbers and expressions in one condition."""
        return self.by_condition.get(condition, self.values)

    def at(self, trial: Mapping[str, object]) -> dict[str, float]:
        """Work each of its values out, from the values of one trial."""
        numbers = {}
        for key, value in self.values_in(str(trial.get("condition"))).items():
            if isinstance(value, str):
                formula = _formula(value)
                for name in formula.names:
                    if name not in trial:
                        raise UserError(
                            f"the observer's {key} uses {name}, which is not a value of the trial; "
                            f"{choose_from(name, trial)}"
                        )
                value = _finite_at(formula, *(trial[name] for name in formula.names))
            numbers[key] = value
        return numbers

    def steady_over(self, trials: Sequence[Mapping[str, object]]) -> dict[str, float]:
        """Work out those of its values that are the same on all these trials of one condition.

        One that needs what some trial lacks, such as a value from the trial before, is left out.
        """
        lacking = [
            key
            for key, value in self.values_in(str(trials[0].get("condition"))).items()
            if isinstance(value, str)
            and any(trial.get(name) is None for name in _formula(value).names for trial in trials)
        ]
        first, *later = map(self.without(*lacking).at, trials)
        return {k: value for k, value in first.items() if all(each[k] == value for each in later)}

    @cached_property
    def seeing(self) -> "ObserverChoice | None":
        """The part that looks at the stimulus, without its habits."""
        model = self.without(*HABITS)
        # A study may have a model of that name too, which is told by its parameters.
        return None if self.name in UNSEEING and not model.values else model

    @cached_property
    def habits(self) -> "ObserverChoice":
        """The part that does not: its lapses, reversed keys, speed and confidence."""
        return self.without(*(key for key in self.values if key not in HABITS))

    def without(self, *keys: str) -> "ObserverChoice":
        """Leave some values out."""

        def kept(values: dict[str, float | str]) -> dict[str, float | str]:
            return {key: value for key, value in values.items() if key not in keys}

        by_condition = {name: kept(values) for name, values in self.by_condition.items()}
        return ObserverChoice(self.name, kept(self.values), by_condition)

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


@lru_cache(10_000)
def _finite_at(formula: Formula, *values: object) -> float:
    """A formula's result, from the values of its names in their order."""
    result = formula(dict(zip(formula.names, values, strict=True))).item()
    if isinstance(result, str) or not math.isfinite(result):
        raise DesignError(f"{formula.text} is {result}, which is not a finite number")
    return float(result)
