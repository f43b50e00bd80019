"""A list of trials: a table whose rows each give one trial's values."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field
from pydantic.json_schema import SkipJsonSchema

from engine import DesignError
from engine.models.candidates import values_in_words
from engine.models.formulas import Formula, is_text
from experiments.config.schema.fields import ConfigError, Entry, Expression, Name
from experiments.config.schema.grids import DimensionConfig

LIST_INDEX = "list_index"  # the column that gives a trial's place in the list, counted from 1
# These say only how the file is read. What they give is in `columns`.
KEYS_FOR_READING = ("file", "sheet", "encoding", "rename", "ignore", "text")
ListCell = int | float | str


class TrialList(Entry):
    """A table of trials, such as a PsychoPy conditions file."""

    file: str
    """The path of a CSV, TSV or xlsx file. You may write just this path as the whole entry."""
    sheet: str | None = None
    """The name of the sheet to read, if the workbook has several that are not empty."""
    encoding: str | None = None
    """The encoding of a CSV file, such as `windows-1250`, if it is not UTF-8 or UTF-16."""
    order: Literal["shuffled", "written"] = "shuffled"
    """Whether the rows are shuffled afresh for each pass, or come in the file's order."""
    where: Expression | None = None
    """An expression that picks the rows to use. It may depend on the session, group, condition or
    type of trial. By default every row is used."""
    rename: dict[str, Name] = Field(default_factory=dict)
    """Gives new names to columns whose headings cannot be used in expressions."""
    ignore: list[str] = Field(default_factory=list)
    """The headings of columns that should not be read, such as notes."""
    text: list[str] = Field(default_factory=list)
    """The columns to keep as text, just as typed, although their cells look like numbers."""
    # Loading fills these in from the file. A record's copy of the config thus holds the whole list.
    columns: SkipJsonSchema[dict[str, list[ListCell]]] = Field(default_factory=dict)
    row_numbers: SkipJsonSchema[list[int]] = Field(default_factory=list, exclude=True)

    @property
    def length(self) -> int:
        """How many rows it has."""
        return len(next(iter(self.columns.values()), ()))

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        """The distinct texts of each column that holds texts."""
        return {
            name: list(dict.fromkeys(map(str, cells)))
            for name, cells in self.columns.items()
            if isinstance(cells[0], str)
        }

    def row(self, index: int) -> dict[str, ListCell]:
        """Give the values of the row at this place in the list, counted from 1."""
        return {name: cells[index - 1] for name, cells in self.columns.items()}

    def rows_where(self, known: Mapping[str, object]) -> list[int]:
        """Give the places, counted from 1, of the rows that `where` picks.

        Args:
            known: The values of the session, the condition and the type of trial.

        Raises:
            ConfigError: If it picks none, or cannot be worked out.
        """
        keys = ("trial", "list", "where")
        formula = Formula(self.where or "true")
        places = np.arange(1, self.length + 1)
        used = {
            name: np.array(self.columns[name]) for name in formula.names if name in self.columns
        }
        try:
            picked = formula({**known, **used, LIST_INDEX: places})
        except DesignError as error:
            raise ConfigError(keys, str(error)) from None
        if is_text(picked) or not np.isin(picked, (0, 1)).all():
            raise ConfigError(
                keys, "this must be an expression that is true or false, such as `part == session`"
            )
        if not picked.any():
            given = values_in_words({name: known[name] for name in formula.names if name in known})
            when = f" where {given}" if given else ""
            raise ConfigError(
                keys, f"no row of {self.file} meets this condition{when}; add rows that do"
            )
        return [int(place) for place in places[np.broadcast_to(picked, places.shape) == 1]]

    def place(self, index: int, columns: Iterable[str] = ()) -> str:
        """Name a row, counted from 1, as a spreadsheet numbers it, with any columns of it."""
        number = self.row_numbers[index - 1] if self.row_numbers else index
        headings = {name: heading for heading, name in self.rename.items()}
        named = " or ".join(headings.get(name, name) for name in columns)
        row = f"{self.file}, row {number}"
        return f"{row}, column {named}" if named else row

    def require_levels(self, name: str, grid: DimensionConfig) -> None:
        """Refuse a cell that is no value of the stimulus dimension that has its column's name."""
        levels = set(grid.labels or grid.array().tolist())
        for index, cell in enumerate(self.columns[name], 1):
            if cell not in levels:
                problem = f"{self.place(index, [name])} is {cell!r}; list that value here too"
                raise ConfigError(("stimuli", name), problem)


ListEntry = Annotated[
    TrialList,
    BeforeValidator(
        lambda value: {"file": value} if isinstance(value, str) else value,
        json_schema_input_type=TrialList | str,
    ),
]
