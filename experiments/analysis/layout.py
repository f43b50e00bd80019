"""How a study's results are laid out: by subject, and by the cells of its design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from engine.arrays import is_geometric
from engine.group.contrasts import Cell
from experiments.errors import UserError
from experiments.tables.numbers import loose_number
from experiments.tables.responses import is_id

EMPTY = "(empty)"  # the level of trials whose cell is empty
# The columns of the tables of results. A factor with one of these names gains an underscore there.
_RESULT_COLUMNS = frozenset(
    [
        "subject",
        "biases",
        "model",
        "name",
        "estimate",
        "low",
        "high",
        "maximum_likelihood",
        "unshrunk",
        "censored",
        "trials",
        "counted",
        "sd",
        "subjects",
        "effect",
        "F",
        "df1",
        "df2",
        "p",
        "p_at_limits",
        "scale",
        "factor",
        "first",
        "second",
        "t",
        "df",
        "adjusted_p",
        "paired",
        "per",
        "departure_p",
        "probability",
        "aic",
        "eta",
        "check",
        "chi_square",
        "reason",
        "warning",
        "detail",
        "rule",
        "trial",
        "proportion",
        "trials_near",
        "model_estimate",
    ]
)


class Covariate(NamedTuple):
    """A number that goes with each level of a factor, and so can be a figure's axis."""

    name: str
    values: Mapping[str, float]


@dataclass(frozen=True)
class Layout:
    """The columns that set a study's samples apart.

    Attributes:
        subject: The trials' column that names the subjects, if any.
        by: Columns whose levels are fitted apart, but not compared.
        factors: Columns whose levels are compared.
        groups: Those factors in whose levels the same ID stands for different people.
        levels: The levels of each column, in order. A cell that has none has "".
        covariates: By factor.
        scales: "log" or "linear", for the columns whose scale is declared.
    """

    subject: str | None
    by: Sequence[str] = ()
    factors: Sequence[str] = ()
    groups: Sequence[str] = ()
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    covariates: Mapping[str, Covariate] = field(default_factory=dict)
    scales: Mapping[str, str] = field(default_factory=dict)

    @property
    def held(self) -> list[str]:
        """The models' other dimensions, at whose levels thresholds are read."""
        return [name for name in self.levels if name not in (*self.by, *self.factors)]

    def person(self, cell: Cell) -> dict[str, str]:
        """Give the part of a cell that, with the subject's ID, tells one observer from another."""
        return {name: cell[name] for name in (*self.by, *self.groups)}

    def without(self, lacking: Sequence[tuple[str, str]]) -> "Layout":
        """Give the layout with some columns' levels taken out."""
        levels = {k: [v for v in own if (k, v) not in lacking] for k, own in self.levels.items()}
        return replace(self, levels=levels) if lacking else self

    def joined(self, other: "Layout") -> "Layout":
        """Give the layout of a table that has the rows of both."""
        levels = {
            name: list(dict.fromkeys([*self.levels.get(name, ()), *other.levels.get(name, ())]))
            for name in (*self.levels, *other.levels)
        }
        factors = list(dict.fromkeys([*self.factors, *other.factors]))
        return replace(self, factors=factors, levels=levels)

    def place(self, cell: Cell) -> list[int]:
        """Give a key that sorts cells."""
        return [self.levels[name].index(level) for name, level in cell.items()]

    def numbers(self, name: str) -> dict[str, float] | None:
        """Give the number that each of a column's levels is; None if any is a word or an ID."""
        if name not in self.levels:
            return None
        numbers = {}
        for level in filter(None, self.levels[name]):
            if (number := loose_number(level)) is None or is_id(level):
                return None
            numbers[level] = number
        return numbers

    def is_logarithmic(self, name: str, numbers: Sequence[float]) -> bool:
        """Say whether some levels lie on a logarithmic scale, as declared or by their spacing.

        Raises:
            UserError: If that is declared, and a level is not above 0.
        """
        if self.scales.get(name) == "log" and min(numbers) <= 0:
            raise UserError(
                f"{name} cannot have a log scale, because it has the level {min(numbers):g}"
            )
        return self.scales[name] == "log" if name in self.scales else is_geometric(numbers)

    @staticmethod
    def column(name: str) -> str:
        """Give a factor's name in the tables of results."""
        return f"{name}_" if name in _RESULT_COLUMNS else name

    def frame(self, rows: Sequence[Any], kind: Any) -> pd.DataFrame:
        """Make a table of rows, with a column for each factor in place of their `cell`.

        Args:
            rows: Named tuples.
            kind: Their class, which names the columns even if there are no rows.
        """
        columns: dict[str, Any] = {}
        for key in kind._fields:
            values = [getattr(row, key) for row in rows]
            if key != "cell":
                columns[key] = values
                continue
            names = [*self.by, *self.factors, *(name for cell in values for name in cell)]
            for name in dict.fromkeys(names):
                levels = [cell.get(name, "") for cell in values]
                columns[self.column(name)] = self._typed(name, levels)
        return pd.DataFrame(columns)

    def _typed(self, name: str, levels: Sequence[str]) -> Any:
        numbers = self.without([(k, EMPTY) for k in self.factors]).numbers(name)
        if numbers is None:
            return [level or None for level in levels]
        values = np.array([numbers.get(level, np.nan) for level in levels])
        return values.astype(int) if (values % 1 == 0).all() else values
