"""Finds a table's header among titles, comments and units, or finds that it has none."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from experiments.tables.cells import COMMENT, CellRow
from experiments.tables.numbers import is_missing, loose_number

Expected = Callable[[str], object]  # whether a cell names one of the columns that are looked for
_UNIT = re.compile(
    r"[\[(].*[\])]|[-–%°]|[mµ]?s(ec)?|deg(/s)?|rad|db|hz|cpd|[cm]m|px|a\.?u\.?|count|units?"
    r"|cd\s*/?\s*m.{0,3}|nits?|lux|lx|fl|-?\d+\s*(-|–|/|\.\.+|to)\s*\d+",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    """What stands above a table's data.

    Attributes:
        names: The name of each column; "column 1" and so on if the table has no header.
        units: The cells of a row of units, if there is one.
        first_row: The number of the first row that may be data.
        rows: The rows above that, by their kind: "header", "units" or "title".
    """

    names: list[str]
    units: list[str]
    first_row: int
    rows: dict[str, list[CellRow]]

    @property
    def present(self) -> bool:
        """Whether the file names its columns."""
        return "header" in self.rows


def normalised(cell: str) -> str:
    """Drop differences that nobody can see: kinds of space, and ways to encode an accent."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").split())


def column_key(name: str) -> str:
    """Reduce a column's name to what is matched: case and spacing do not count."""
    return re.sub(r"[ _]+", "_", normalised(name).casefold())


def is_comment(cells: Sequence[str]) -> bool:
    """Tell "# a note" and a lone "#note" from data that begin with "#1" or "#N/A"."""
    mark = COMMENT.match(cells[0])
    if mark is None or is_missing(cells[0]):
        return False
    space_follows = mark.end() > mark.end(1)
    rest_of_row = "".join(cells[1:]).strip()
    return space_follows or mark[0] == cells[0] or not rest_of_row


def count_numbers(row: CellRow) -> int:
    """Count the cells that are numbers."""
    return sum(loose_number(cell) is not None for cell in row.cells)


def find_header(top: list[CellRow], expected: Sequence[Expected]) -> Header:
    """Take the row that names most of the expected columns, or else the words above the numbers.

    Args:
        top: A table's first rows that are not empty; at least one.
        expected: A test for each column that is looked for by name.

    Returns:
        The header, with any title above it and any units below it.
    """
    body = [row for row in top if not is_comment(row.cells)] or top
    data = [row for row in body if count_numbers(row)] or body
    widths = Counter(map(_width, data))
    width = max(widths, key=lambda cells: (widths[cells], cells))  # the most common one
    header = _row_naming_columns(top, expected, max(widths)) or _row_above_numbers(body, width)
    if header is None:
        not_titles = (row for row in body if count_numbers(row) or _width(row) > width / 2)
        first = next(not_titles, body[-1])
        names = [f"column {index + 1}" for index in range(width)]
        return Header(names, [], first.number, {"title": top[: top.index(first)]})
    names = _column_names(header, width)
    rows = {"title": top[: top.index(header)], "header": [header]}
    below = [row for row in body if row.number > header.number]
    if below and _is_units(below[0]) and any(map(count_numbers, below[1:])):
        units = [normalised(cell) for cell in below[0].cells]
        return Header(names, units, below[0].number + 1, rows | {"units": [below[0]]})
    return Header(names, [], header.number + 1, rows)


def _width(row: CellRow) -> int:
    return max((index + 1 for index, cell in enumerate(row.cells) if cell.strip()), default=0)


def _words(row: CellRow) -> list[str]:
    return [cell for cell in row.cells if not is_missing(cell) and loose_number(cell) is None]


def _is_units(row: CellRow) -> bool:
    units = [cell for cell in row.filled if _UNIT.fullmatch(normalised(cell))]
    return not count_numbers(row) and len(units) >= len(row.filled) / 2


def _column_names(row: CellRow, width: int) -> list[str]:
    """Read a row as a header, without the comment mark that NumPy and MATLAB put before one."""
    names = [normalised(cell) for cell in row.cells]
    mark = COMMENT.match(names[0])
    if mark and names[0][mark.end() :]:
        return [names[0][mark.end() :], *names[1:]]
    return names[1:] if mark and _width(row) == width + 1 else names


def _row_naming_columns(
    top: list[CellRow], expected: Sequence[Expected], widest: int
) -> CellRow | None:
    """Find the row that names the most expected columns, if any row names one."""
    ranks = {}
    for index, row in enumerate(top):
        names = CellRow(row.number, _column_names(row, widest))
        words = _words(names)
        named = min(  # no word counts for two columns, and no column for two words
            sum(any(test(word) for word in words) for test in expected),
            sum(any(test(word) for test in expected) for word in words),
        )
        likely = (_width(names) <= widest, not is_comment(row.cells))
        if named and named == len(expected):
            ranks[index] = (named, likely, -index)  # later ones begin exports that were joined on
        elif named and len(words) > 1 and count_numbers(row) < 2 and not _is_units(row):
            ranks[index] = (named, likely, index)  # earlier ones are notes, as in "Measured by,AB"
    return top[max(ranks, key=ranks.__getitem__)] if ranks else None


def _row_above_numbers(body: list[CellRow], width: int) -> CellRow | None:
    """Find the last row of words above the first full row with numbers, passing over units."""
    first_data = next((row for row in body if count_numbers(row) and _width(row) >= width), body[0])
    above = body[: body.index(first_data)]
    worded = [row for row in above if len(_words(row)) > width / 2 and not count_numbers(row)]
    candidates = [row for row in worded if not _is_units(row)] or worded
    return candidates[-1] if candidates else None
