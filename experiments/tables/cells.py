"""Splits a CSV, TSV or xlsx file into cells of text, whatever they mean."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from experiments.errors import UserError, choose_from
from experiments.files import decoded, read_limited
from experiments.tables.numbers import loose_number

MAX_MEGABYTES = 500
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2000
HEADER_ROWS = 60  # how far down a header is looked for
COMMENT = re.compile(r"\s*(#+|%+|//)\s*")
TOO_WIDE = "quote any cell that holds the separator, such as a decimal comma"
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_ROWS = 4 * HEADER_ROWS
_SPARE_COLUMNS = 64  # for rows that are wider than any in the sample
_BLOCK_CELLS = 500_000


class Row(NamedTuple):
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

    top: list[Row]
    blocks: Iterator[pd.DataFrame]


def read_cells(path: Path, sheet: str | None, max_rows: int) -> Cells:
    """Open a table, or the named sheet of a workbook, that has at most `max_rows` rows."""
    content = read_limited(path, MAX_MEGABYTES)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise UserError(f"{path} is a kind of workbook that psilab cannot read; save it as xlsx")
    if content.startswith(b"PK\x03\x04"):
        return _workbook(path, sheet, max_rows)
    _require_rows(path, max(content.count(b"\n"), content.count(b"\r")), max_rows)
    # Exports that were joined end to end keep a byte-order mark each.
    text = decoded(content, path).replace("\ufeff", "")
    return _text(path, text.replace("\r\n", "\n").replace("\r", "\n").encode())


def _require_rows(path: Path, lines: int, max_rows: int) -> None:
    if lines > max_rows + 1:  # and a header
        raise UserError(f"{path} is past the limit of {max_rows:,} rows")


def _require_columns(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(f"{path} is past the limit of {MAX_COLUMNS:,} columns")


def _first_filled(rows: Iterable[Row], count: int) -> list[Row]:
    return list(islice((row for row in rows if row.filled), count))


def _text(path: Path, utf8: bytes) -> Cells:
    def lines() -> Iterator[str]:
        return map(bytes.decode, io.BytesIO(utf8))

    uncommented = (line for line in lines() if line.strip() and not COMMENT.match(line))
    separator = _separator(list(islice(uncommented, _SAMPLE_ROWS)) or list(islice(lines(), 9)))
    if separator == " ":
        utf8 = re.sub(rb"  +", b" ", utf8.replace(b"\t", b" "))
        utf8 = utf8.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
    try:
        split = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
        sample = _first_filled((Row(*row) for row in enumerate(split, 1)), _SAMPLE_ROWS)
    except csv.Error as error:
        raise UserError(f"{path} is not a readable table ({error}); is a quote open?") from None
    # pandas needs to know the widest row beforehand.
    width = max((len(row.cells) for row in sample), default=1)
    _require_columns(path, width)
    mark = separator.encode()
    most = 1 + max((line.count(mark) for line in io.BytesIO(utf8)), default=0)
    width = min(max(width, most), width + _SPARE_COLUMNS)
    return Cells(sample[:HEADER_ROWS], _text_blocks(path, utf8, separator, width))


def _text_blocks(path: Path, utf8: bytes, separator: str, width: int) -> Iterator[pd.DataFrame]:
    quoted = b'"' in utf8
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
                if quoted:
                    _require_closed_quotes(path, block)
                yield block
    except pd.errors.ParserError as error:
        if place := re.search(r"inside string starting at row (\d+)", str(error)):
            problem = f", row {int(place[1]) + 1}: a quote is never closed"
        elif place := re.search(r"in line (\d+), saw (\d+)", str(error)):
            problem = f", row {place[1]}: it has {place[2]} cells; {TOO_WIDE}"
        else:
            problem = f" is not a readable table ({str(error).strip()})"
        raise UserError(f"{path}{problem}") from None


def _require_closed_quotes(path: Path, block: pd.DataFrame) -> None:
    """A stray quote swallows the rows up to the next one."""
    for _, cells in block.items():
        if "".join(cells.to_numpy()).count("\n") >= HEADER_ROWS:
            swollen = cells.index[cells.str.count("\n") >= HEADER_ROWS]
            if len(swollen):
                raise UserError(f"{path}, row {swollen[0]}: a quote is never closed")


def _separator(sample: list[str]) -> str:
    """Choose the one that gives most rows the same number of cells. Ties go to the likelier."""

    def holds_another(cell: str) -> bool:
        return cell[-1:] in ",;" or ("," in cell and loose_number(cell) is None)

    def agreement(separator: str) -> int:
        lines = (line[:100_000].strip(" \n") for line in sample)
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0
        if separator == " ":  # neither "1, 2" nor "group one,2" is separated by spaces
            rows = [row for row in rows if not any(map(holds_another, row))]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if separator in "\t;|" and widths.total() > 0.6 * len(sample):
            return len(sample)  # these are rare in text, so ragged rows do not count against them
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def _workbook(path: Path, sheet: str | None, max_rows: int) -> Cells:
    """Stream it from openpyxl: `pd.read_excel` holds it all, and takes #DIV/0! for no value."""
    rows = (row for row in _workbook_rows(path, sheet) if row.filled)
    top = list(islice(rows, HEADER_ROWS))

    def blocks() -> Iterator[pd.DataFrame]:
        every = chain(top, rows)
        while block := dict(islice(every, 2000)):
            width = max(map(len, block.values()))
            _require_rows(path, max(block), max_rows)
            _require_columns(path, width)
            padded = [cells + [""] * (width - len(cells)) for cells in block.values()]
            yield pd.DataFrame(padded, index=list(block), dtype=object)

    # No separator can split a cell here, so a column needs no heading.
    width = max((len(row.cells) for row in top), default=0)
    return Cells([Row(n, cells + [""] * (width - len(cells))) for n, cells in top], blocks())


def _workbook_rows(path: Path, sheet: str | None) -> Iterator[Row]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > 2 * MAX_MEGABYTES * 2**20:
                raise UserError(f"{path} unpacks to more than the limit of {2 * MAX_MEGABYTES} MB")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = load_workbook(file, read_only=True, data_only=True)
            for page in book.worksheets:
                page.reset_dimensions()  # some programs state a wrong size
            filled = [
                page.title
                for page in book.worksheets
                if any(cell is not None for row in islice(page.values, HEADER_ROWS) for cell in row)
            ]
            if sheet is None and len(filled) > 1:
                raise UserError(f"{path} has the sheets {', '.join(filled)}; name one with --sheet")
            if sheet is not None and sheet not in filled:
                raise UserError(f"{path} has no sheet {sheet}; {choose_from(sheet, filled)}")
            for number, cells in enumerate(book[sheet or filled[0]].values if filled else (), 1):
                yield Row(number, ["" if cell is None else str(cell) for cell in cells])
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise UserError(f"{path} is not a readable xlsx workbook ({error})") from None
