"""Finds a table's header among titles, comments and units, or finds that it has none."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from experiments.tables.cells import COMMENT, Row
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
        names: One for each column; "column 1" and so on if the table has no header.
        units: The cells of a row of units, if there is one.
        first_row: The number of the first row that may be data.
        rows: Those above it, by what each is: "header", "units" or "title".
    """

    names: list[str]
    units: list[str]
    first_row: int
    rows: dict[str, list[Row]]

    @property
    def present(self) -> bool:
        """Whether the file names its columns."""
        return "header" in self.rows


def plain(cell: str) -> str:
    """Drop differences that nobody can see: kinds of space, and ways to encode an accent."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").split())


def tidy(name: str) -> str:
    """Reduce a column's name to what is matched: case and spacing do not count."""
    return re.sub(r"[ _]+", "_", plain(name).casefold())


def is_comment(cells: Sequence[str]) -> bool:
    """Tell "# a note" and a lone "#note" from data that begin with "#1" or "#N/A"."""
    mark = COMMENT.match(cells[0])
    if mark is None or is_missing(cells[0]):
        return False
    return mark.end() > mark.end(1) or mark[0] == cells[0] or not "".join(cells[1:]).strip()


def count_numbers(row: Row) -> int:
    """Count the cells that are numbers."""
    return sum(loose_number(cell) is not None for cell in row.cells)


def find_header(top: list[Row], expected: Sequence[Expected]) -> Header:
    """Take the row that names most of the expected columns, or else the words above the numbers.

    Args:
        top: A table's first rows that are not empty; at least one.
        expected: A test for each column that is looked for by name.
    """
    body = [row for row in top if not is_comment(row.cells)] or top
    data = [row for row in body if count_numbers(row)] or body
    widths = Counter(map(_width, data))
    width = max(widths, key=lambda cells: (widths[cells], cells))
    header = _naming(top, expected, max(widths)) or _above_numbers(body, width)
    if header is None:
        first = next(r for r in body if r is body[-1] or count_numbers(r) or 2 * _width(r) > width)
        names = [f"column {place + 1}" for place in range(width)]
        return Header(names, [], first.number, {"title": top[: top.index(first)]})
    rows = {"title": top[: top.index(header)], "header": [header]}
    below = [row for row in body if row.number > header.number]
    if below and _is_units(below[0]) and any(map(count_numbers, below[1:])):
        rows["units"] = below[:1]
    last = rows.get("units", [header])[0]
    units = [] if last is header else [plain(cell) for cell in last.cells]
    return Header(_names(header, width), units, last.number + 1, rows)


def _width(row: Row) -> int:
    return max((place + 1 for place, cell in enumerate(row.cells) if cell.strip()), default=0)


def _words(row: Row) -> list[str]:
    return [cell for cell in row.cells if not is_missing(cell) and loose_number(cell) is None]


def _is_units(row: Row) -> bool:
    units = sum(bool(_UNIT.fullmatch(plain(cell))) for cell in row.filled)
    return not count_numbers(row) and 2 * units >= len(row.filled)


def _names(row: Row, width: int) -> list[str]:
    """NumPy and MATLAB write the header as a comment."""
    names = [plain(cell) for cell in row.cells]
    mark = COMMENT.match(names[0])
    if mark and names[0][mark.end() :]:
        return [names[0][mark.end() :], *names[1:]]
    return names[1:] if mark and _width(row) == width + 1 else names


def _naming(top: list[Row], expected: Sequence[Expected], widest: int) -> Row | None:
    ranks = {}
    for index, row in enumerate(top):
        names = Row(row.number, _names(row, widest))
        words = _words(names)
        named = min(
            sum(any(test(word) for word in words) for test in expected),
            sum(any(test(word) for test in expected) for word in words),
        )
        likely = (_width(names) <= widest, not is_comment(row.cells))
        if named and named == len(expected):
            ranks[index] = (named, likely, -index)  # later ones begin exports that were joined on
        elif named and len(words) > 1 and count_numbers(row) < 2 and not _is_units(row):
            ranks[index] = (named, likely, index)  # earlier ones are notes, as in "Measured by,AB"
    return top[max(ranks, key=ranks.__getitem__)] if ranks else None


def _above_numbers(body: list[Row], width: int) -> Row | None:
    first = next(
        (i for i, row in enumerate(body) if count_numbers(row) and _width(row) >= width), 0
    )
    above = [row for row in body[:first] if 2 * len(_words(row)) > width and not count_numbers(row)]
    return ([row for row in above if not _is_units(row)] or above)[-1] if above else None
