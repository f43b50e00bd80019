"""Cells as numbers, with either decimal mark. What could be read two ways is refused."""

import math
import re
from collections.abc import Iterable

MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "none", "null", "-", "--", "–", "—", ".", "[]"}
)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 could be a decimal or thousands
_GROUPED = re.compile(r"[+-]?\d{1,3}([.,' \u00a0\u202f’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
_LIST_OF_ONE = re.compile(r"""\[\s*(?:np\.\w+\()?(['"]?)([^,;'"\s()]+)\1\)?\s*\]""")


class CellError(ValueError):
    """A cell that cannot be read. Whoever knows its row and column adds them."""

    def __init__(self, cell: str, problem: str) -> None:
        """Quote `cell`, and go on with `problem`, such as "is not a number"."""
        super().__init__(f"{cell[:60]!r} {problem}")
        self.cell = cell


def is_missing(cell: str) -> bool:
    """Tell whether a cell is empty, or holds a usual mark for no value."""
    return cell.strip().casefold() in MISSING


def unlisted(cell: str) -> str:
    """Take the value out of a list of one, as PsychoPy saves when it stores all keys."""
    found = _LIST_OF_ONE.fullmatch(cell.strip())
    return found[2] if found else cell


def loose_number(cell: str) -> float | None:
    """Read a finite number, or give None. A lone comma is taken as the decimal mark."""
    text = cell.strip().replace("−", "-")
    grouped = _GROUPED.fullmatch(text) if len(text) > 4 else None
    if grouped and not _AMBIGUOUS.fullmatch(text) and text.lstrip("+-")[0] != "0":
        text = text.replace(grouped[1], "")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in text else None


def numbers(cells: Iterable[str]) -> dict[str, float]:
    """Read the distinct cells of one column, which settle each other's decimal mark.

    Returns:
        Each cell's value; NaN for a missing one.

    Raises:
        CellError: If a cell is no number, or could be two.
    """
    values: dict[str, float] = {}
    ambiguous = []
    marks = set()  # the decimal marks of the other cells
    for cell in cells:
        value = loose_number(unlisted(cell))
        if value is None and not is_missing(unlisted(cell)):
            if cell.startswith("[") and cell.endswith("]"):
                remedy = "keep the one that counts. In PsychoPy, store only the first key"
                raise CellError(cell, f"is a list, and not one number; {remedy}")
            raise CellError(cell, "is not a number")
        values[cell] = math.nan if value is None else value
        text = cell.strip().replace("−", "-")
        if unlisted(cell) != cell:
            continue  # a list's decimal mark is always a point
        if _AMBIGUOUS.fullmatch(text):
            ambiguous.append(cell)
        elif value is not None and (index := max(text.rfind("."), text.rfind(","))) >= 0:
            marks.add(text[index])
    decimal_mark = "," if marks == {","} else "."
    for cell in ambiguous:
        mark = "," if "," in cell else "."
        if mark != decimal_mark:
            whole = cell.strip().replace(mark, "")
            raise CellError(
                cell, f"could mean {values[cell]:g} or {whole}; write it as one of those"
            )
    return values
