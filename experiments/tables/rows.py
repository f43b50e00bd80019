"""The rows of a CSV, TSV or xlsx file, as text."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from experiments.errors import UserError, choose_from
from experiments.files import decoded, read_limited

MAX_MEGABYTES = 500
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2000
HEADER_ROWS = 60  # how far down a header is looked for
Row = tuple[int, list[str]]  # its number in the file, and its cells
_SEPARATORS = ("\t", ";", ",", "|", " ")


def read_rows(path: Path, sheet: str | None = None) -> Iterator[Row]:
    """Leaves out empty rows."""
    content = read_limited(path, MAX_MEGABYTES)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise UserError(f"{path} is a kind of workbook that psilab cannot read; save it as xlsx")
    is_workbook = content.startswith(b"PK\x03\x04")
    for number, cells in _workbook_rows(path, sheet) if is_workbook else _text_rows(path, content):
        if not "".join(cells).strip():
            continue
        if number > MAX_ROWS or len(cells) > MAX_COLUMNS:
            raise UserError(
                f"{path} is past the limit of {MAX_ROWS:,} rows or {MAX_COLUMNS:,} columns"
            )
        yield number, cells


def tidy(name: str) -> str:
    """A column's name, as it is matched: case and spacing do not count."""
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def find_column(path: Path, header: list[str], name: str, remedy: str = "") -> int:
    exact = [index for index, cell in enumerate(header) if cell.strip() == name]
    found = exact or [index for index, cell in enumerate(header) if tidy(cell) == tidy(name)]
    if len(found) > 1:
        raise UserError(f"{path} has {len(found)} columns named {name}; rename all but one")
    if not found:
        names = ", ".join(cell.strip() for cell in header if cell.strip())
        raise UserError(f"{path} has no column {name}. Its columns are: {names[:2000]}{remedy}")
    return found[0]


def _text_rows(path: Path, content: bytes) -> Iterator[Row]:
    lines = io.StringIO(decoded(content), newline="")
    separator = _separator(list(islice((line for line in lines if line.strip()), 4 * HEADER_ROWS)))
    lines.seek(0)
    # A quote that is left open swallows the empty lines added here, and so shows itself.
    padded = chain(_spaced(lines, separator), ["\n"] * (HEADER_ROWS + 1))
    reader = csv.reader(padded, delimiter=separator, skipinitialspace=True)
    try:
        last = 0
        for cells in reader:
            if reader.line_num - last > HEADER_ROWS:
                raise csv.Error("a quote is never closed")
            yield last + 1, cells
            last = reader.line_num
    except csv.Error as error:
        raise UserError(f"{path}, row {last + 1}: this is not a readable table ({error})") from None


def _spaced(lines: Iterable[str], separator: str) -> Iterable[str]:
    return (line.strip() for line in lines) if separator == " " else lines


def _separator(sample: list[str]) -> str:
    """The one that gives most rows the same number of cells. Ties go to the likelier."""

    def agreement(separator: str) -> int:
        lines = _spaced((line[:100_000] for line in sample), separator)
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0
        if separator == " ":  # "1, 2" is not separated by spaces
            rows = [row for row in rows if not any(cell[-1:] in ",;" for cell in row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if separator in "\t;|" and widths.total() > 0.6 * len(sample):
            return len(sample)  # these are rare in text, so ragged rows do not count against them
        return max(widths.values(), default=0)

    return max(_SEPARATORS, key=agreement)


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
                yield number, ["" if cell is None else str(cell) for cell in cells]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise UserError(f"{path} is not a readable xlsx workbook ({error})") from None
