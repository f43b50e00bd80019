"""A table's cells as text, whatever they mean, and the limits on their number."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from experiments.errors import UserError

MAX_MEGABYTES = 500
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2000
HEADER_ROWS = 60  # how far down a header is looked for
COMMENT = re.compile(r"\s*(#+|%+|//)\s*")
TOO_WIDE = "quote any cell that holds the separator, such as a decimal comma"


class CellRow(NamedTuple):
    """A row's cells, and its number from 1, as a spreadsheet would show it."""

    number: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell.strip()]


class Cells(NamedTuple):
    """A file's cells.

    Attributes:
        top: The first rows that are not empty, among which is any header.
        blocks: Every row, a block at a time so that unwanted columns need no memory. Rows are
            indexed by their numbers and columns from 0; an absent cell is "".
    """

    top: list[CellRow]
    blocks: Iterator[pd.DataFrame]


def require_rows(path: Path, lines: int, max_rows: int) -> None:
    """Refuse a table that has more lines than a header and `max_rows` rows."""
    if lines > max_rows + 1:
        raise UserError(f"{path} is past the limit of {max_rows:,} rows")


def require_columns(path: Path, columns: int) -> None:
    """Refuse a table of too many columns."""
    if columns > MAX_COLUMNS:
        raise UserError(f"{path} is past the limit of {MAX_COLUMNS:,} columns")
