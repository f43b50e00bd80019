"""Splits text into cells at its separator: a comma, semicolon, tab, bar or spaces."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import pandas as pd

from experiments.errors import UserError
from experiments.tables.cells import (
    COMMENT,
    HEADER_ROWS,
    MAX_MEGABYTES,
    TOO_WIDE,
    CellRow,
    Cells,
    require_columns,
)

_SEPARATORS = "\t;,| "
_QUOTED_CELL = re.compile(rf'(?<![^{_SEPARATORS}\n])(?:"[^"]*(?:"|\Z))+')
_SAMPLE_ROWS = 4 * HEADER_ROWS
_SPARE_COLUMNS = 64  # for rows that are wider than any in the sample
_BLOCK_CELLS = 500_000

# Online experiments keep whole recordings in one cell, far past the default of 128 kB.
csv.field_size_limit(MAX_MEGABYTES * 2**20)


def text_cells(path: Path, text: str, keep_quotes: bool = False) -> Cells:
    """Split a table of text.

    Args:
        path: The file, for messages.
        text: The file's whole text.
        keep_quotes: Whether to refuse a cell that would be read without its quotation marks.

    Returns:
        Its cells.

    Raises:
        UserError: If its separator is unclear, or it has too many columns.
    """
    # Exports that were joined end to end keep a byte-order mark each.
    text = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
    separator = _separator(path, text)
    if keep_quotes:
        _require_no_text_after_quotes(path, text, separator)
    utf8 = text.encode()  # a StringIO would take four bytes for each character
    if separator == " ":
        utf8 = re.sub(rb"  +", b" ", utf8.replace(b"\t", b" "))
        utf8 = utf8.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
    split = csv.reader(_lines(utf8), delimiter=separator, skipinitialspace=True)
    rows = (CellRow(number, cells) for number, cells in enumerate(split, 1))
    sample = list(islice((row for row in rows if row.filled), _SAMPLE_ROWS))
    # pandas needs to know the widest row beforehand.
    width = max((len(row.cells) for row in sample), default=1)
    require_columns(path, width)
    separator_byte = separator.encode()
    most_cells = 1 + max((line.count(separator_byte) for line in io.BytesIO(utf8)), default=0)
    width = min(max(width, most_cells), width + _SPARE_COLUMNS)
    return Cells(sample[:HEADER_ROWS], _blocks(path, utf8, separator, width))


def _require_no_text_after_quotes(path: Path, text: str, separator: str) -> None:
    gap = re.escape(separator)
    spaces = "" if separator == " " else " *"
    for cell in re.finditer(rf'(?<![^{gap}\n]){spaces}(?:"[^"]*")+([^{gap}\n]*)', text):
        if cell[1].strip():
            line = text.count("\n", 0, cell.start()) + 1
            doubled = cell[0].strip().replace('"', '""')
            raise UserError(
                f"{path}, row {line}: the cell {cell[0].strip()} would lose its quotation marks; "
                f'write it as "{doubled}", as a spreadsheet does'
            )


def _lines(utf8: bytes) -> Iterator[str]:
    return map(bytes.decode, io.BytesIO(utf8))


def _separator(path: Path, text: str) -> str:
    """Have CleverCSV find the separator from the first rows."""
    # Comments and the insides of quoted cells say nothing of the separator, and a sample must not
    # end inside a cell.
    lines = _QUOTED_CELL.sub('"text"', text[:2_000_000]).split("\n")
    lines = [line.strip(" ") for line in lines if line.strip()]
    rows = [line for line in lines if not COMMENT.match(line)] or lines
    sample = "\n".join(rows[:_SAMPLE_ROWS])[:200_000]
    if set(_SEPARATORS).intersection(sample) <= {","}:
        return ","
    from clevercsv import Detector  # slow to import

    dialect = Detector().detect(sample, delimiters=_SEPARATORS)
    if dialect is None:
        raise UserError(
            f"{path}: it is not clear what separates its cells; save it with one separator "
            "throughout, such as a comma"
        )
    return str(dialect.delimiter or ",")  # a single column has none


def _blocks(path: Path, utf8: bytes, separator: str, width: int) -> Iterator[pd.DataFrame]:
    if b'"' in utf8:
        _require_closed_quotes(path, utf8, separator)
    try:
        with pd.read_csv(
            io.BytesIO(utf8),
            sep=separator,
            header=None,
            names=range(width),
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=_BLOCK_CELLS // width,
        ) as blocks:
            for block in blocks:
                block.index += 1
                yield block
    except pd.errors.ParserError as error:
        if match := re.search(r"inside string starting at row (\d+)", str(error)):
            problem = f", row {int(match[1]) + 1}: a quote is never closed"
        elif match := re.search(r"in line (\d+), saw (\d+)", str(error)):
            problem = f", row {match[1]}: it has {match[2]} cells; {TOO_WIDE}"
        else:
            problem = f" is not a readable table ({str(error).strip()})"
        raise UserError(f"{path}{problem}") from None


def _require_closed_quotes(path: Path, utf8: bytes, separator: str) -> None:
    """Refuse a stray quote, with which pandas would make one cell of the rows up to the next."""
    rows = csv.reader(_lines(utf8), delimiter=separator, skipinitialspace=True, strict=True)
    for number in count(1):
        first_line = rows.line_num + 1
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error:
            stray = rows.line_num > first_line  # within one line, it swallows no row
        else:
            stray = rows.line_num > first_line and _swallows_rows(cells, separator)
        if stray:
            raise UserError(f"{path}, row {number}: a quote is never closed")


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Tell whether a cell holds whole rows, as it does between two ditto marks in a column."""
    for cell in cells:
        breaks = cell.count("\n")
        whole_rows = breaks > 0 and cell.count(separator) == breaks * (len(cells) - 1)
        # A note of two lines may have that many commas by chance.
        if whole_rows and (breaks > 1 or cell[0] in (separator, "\n")):
            return True
    return False
