"""Reads the cells of one sheet of an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.errors import UserError, choose_from
from experiments.tables.cells import (
    HEADER_ROWS,
    MAX_MEGABYTES,
    CellRow,
    Cells,
    require_columns,
    require_rows,
)


def workbook_cells(path: Path, sheet: str | None, max_rows: int) -> Cells:
    """Read a sheet a block at a time.

    This uses openpyxl, since `pd.read_excel` holds the whole sheet and takes #DIV/0! for no value.

    Args:
        path: The workbook.
        sheet: The sheet's name; None if only one sheet is filled.
        max_rows: A longer sheet is refused.

    Returns:
        Its cells.

    Raises:
        UserError: If the workbook is unreadable, or it is unclear which sheet is meant.
    """
    rows = (row for row in _workbook_rows(path, sheet) if row.filled)
    top = list(islice(rows, HEADER_ROWS))

    def blocks() -> Iterator[pd.DataFrame]:
        all_rows = chain(top, rows)
        while block := dict(islice(all_rows, 2000)):
            width = max(map(len, block.values()))
            require_rows(path, max(block), max_rows)
            require_columns(path, width)
            padded = [_padded(cells, width) for cells in block.values()]
            yield pd.DataFrame(padded, index=list(block), dtype=object)

    # No separator can split a cell here, so a column needs no heading.
    width = max((len(row.cells) for row in top), default=0)
    return Cells([CellRow(number, _padded(cells, width)) for number, cells in top], blocks())


def formatted_cells(path: Path, sheet: str | None) -> set[tuple[int, int]]:
    """Find the cells that a spreadsheet shows otherwise than they are read, as 1.5 for 1.50.

    Returns:
        The row of each, counted from 1, and its column, counted from 0.
    """

    def mark(cell: Any) -> str:
        if cell.value is None or isinstance(cell.value, str):
            return ""
        is_plain = cell.number_format in ("General", "@")
        is_plain |= cell.number_format == "0" and isinstance(cell.value, int)
        return "" if is_plain and not isinstance(cell.value, bool) else "formatted"

    rows = _workbook_rows(path, sheet, mark)
    return {(row.number, place) for row in rows for place, cell in enumerate(row.cells) if cell}


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _workbook_rows(
    path: Path, sheet: str | None, read: Callable[[Any], str] | None = None
) -> Iterator[CellRow]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > 2 * MAX_MEGABYTES * 2**20:
                raise UserError(f"{path} unpacks to more than the limit of {2 * MAX_MEGABYTES} MB")
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and other things that are not cells
            book = load_workbook(file, read_only=True, data_only=True)
            for worksheet in book.worksheets:
                worksheet.reset_dimensions()  # some programs state a wrong size
            filled = [
                worksheet.title
                for worksheet in book.worksheets
                if any(
                    cell is not None
                    for row in islice(worksheet.values, HEADER_ROWS)
                    for cell in row
                )
            ]
            if sheet is None and len(filled) > 1:
                raise UserError(f"{path} has the sheets {', '.join(filled)}; choose with --sheet")
            if sheet is not None and sheet not in filled:
                raise UserError(f"{path} has no sheet {sheet}; {choose_from(sheet, filled)}")
            if not filled:
                return
            chosen = book[sheet or filled[0]]
            rows = (map(read, row) for row in chosen.rows) if read else chosen.values
            for number, cells in enumerate(rows, 1):
                yield CellRow(number, ["" if cell is None else str(cell) for cell in cells])
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise UserError(f"{path} is not a readable xlsx workbook ({error})") from None
