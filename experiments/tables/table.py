"""A table's columns by name or position, with refusals that name the row."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from typing_extensions import override

from engine.arrays import Array
from experiments.errors import UserError
from experiments.tables.cells import COMMENT, MAX_ROWS, TOO_WIDE
from experiments.tables.copies import fingerprints
from experiments.tables.formats import read_cells
from experiments.tables.header import (
    Expected,
    Header,
    column_key,
    count_numbers,
    find_header,
    is_comment,
    normalised,
)
from experiments.tables.numbers import CellError, is_missing, numbers

_SUMMARY = re.compile(r"\s*(totals?|grand total|sum|mean|average)[\s:]*$", re.IGNORECASE)


def table_name(path: Path | str, sheet: str | None) -> str:
    """Name a file, or one sheet of it, in a message."""
    return str(path) if sheet is None else f"{path}, sheet {sheet}"


@dataclass(frozen=True)
class Table:
    """Some columns of a file's data. Every Series that it gives is indexed by row number.

    Attributes:
        path: The file.
        cells: The text, indexed by row number. A DataFrame's numbers stay floats.
        sheet: The workbook's sheet, if one was named.
    """

    path: Path
    cells: pd.DataFrame
    sheet: str | None = None

    def rows(self, chosen: pd.Series | Array) -> "Table":
        """Keep the rows where `chosen` is true."""
        return self if chosen.all() else replace(self, cells=self.cells[chosen])

    def texts(self, column: str) -> pd.Series:
        """Give a column as a categorical, without the differences that nobody can see."""
        codes, distinct = pd.factorize(self.cells[column], use_na_sentinel=False)
        merged, texts = pd.factorize(np.array([_text(cell) for cell in distinct], object))
        categories = pd.Index(texts, dtype=object)
        return pd.Series(pd.Categorical.from_codes(merged[codes], categories), self.cells.index)

    def matching(self, column: str, test: Callable[[str], bool]) -> pd.Series:
        """Tell which rows pass a test of their text."""
        return self.converted(column, test).astype(bool)

    def converted(self, column: str, convert: Callable[[str], float]) -> pd.Series:
        """Turn each distinct text into a number. `convert` raises CellError to refuse one."""
        texts = self.texts(column)
        try:
            values = np.array([convert(text) for text in texts.cat.categories], float)
        except CellError as error:
            raise self.refusal(column, texts == error.cell, error) from None
        return pd.Series(values[texts.cat.codes], texts.index)

    def numbers(self, column: str) -> pd.Series:
        """Read a column of numbers with either decimal mark, and NaN for a missing one.

        Raises:
            UserError: With the row, if a cell is no number or could be two.
        """
        cells = self.cells[column]
        if cells.dtype == float and not np.isinf(cells.to_numpy()).any():  # from a DataFrame
            return cells
        if cells.dtype == float:
            cells = cells.map(_text)
        values = pd.to_numeric(cells, errors="coerce").astype(float)
        if all(map(is_missing, cells[~np.isfinite(values)].unique())):
            return values
        try:
            return cells.map(numbers(cells.unique())).astype(float)
        except CellError as error:
            raise self.refusal(column, cells == error.cell, error) from None

    def refusal(self, column: str, wrong: pd.Series | Array, problem: object) -> UserError:
        """Make the error for the first row where `wrong` is true."""
        name = column.removeprefix("column ")
        table = table_name(self.path, self.sheet)
        row = self.cells.index[np.argmax(wrong)]
        return UserError(f"{table}, row {row}, column {name}: {problem}")


class TableFile:
    """A file whose header has been found, and whose data can be read once.

    Attributes:
        name: The file and any sheet, for messages.
        header: The columns' names and units.
        skipped: How many rows were no data, by what they were. Complete after `read`.
        fingerprints: A hash of each cell in the named columns, after a `read` that asked for them.
    """

    def __init__(
        self,
        path: Path,
        expected: Sequence[Expected],
        sheet: str | None = None,
        max_rows: int = MAX_ROWS,
    ) -> None:
        """Open the file and find its header.

        Args:
            path: A CSV, TSV or xlsx file.
            expected: A test for each column's name, by which the header is known.
            sheet: The sheet to read, if the file is a workbook with several.
            max_rows: A longer file is refused.

        Raises:
            UserError: If the file is empty, unreadable, or past a limit.
        """
        self.path = path
        self.sheet = sheet
        self.name = table_name(path, sheet)
        self.fingerprints = pd.DataFrame()
        self._top, self._blocks = read_cells(path, sheet, max_rows)
        if not self._top:
            raise UserError(f"{self.name} is empty")
        self.header = find_header(self._top, expected)
        self.skipped = Counter(
            "comment" if is_comment(row.cells) else "above the table"
            for row in self.header.rows["title"]
        )
        if "units" in self.header.rows:
            self.skipped["units"] = 1

    @property
    def has_data(self) -> bool:
        """Whether the file has more than a header."""
        return len(self._top) > 1 or bool(count_numbers(self._top[0]))

    def has(self, name: str) -> bool:
        """Tell whether the header names a column."""
        return column_key(name) in map(column_key, self.header.names)

    def place(self, name: str, remedy: str = "") -> int:
        """Find a column.

        Args:
            name: Its name, or its position from 1 as text. An exact name comes before one that
                differs in case or spacing.
            remedy: The end of the message if there is no such column.

        Returns:
            Its index, from 0.

        Raises:
            UserError: If there is no such column, or more than one.
        """
        names = self.header.names
        matches = [index for index, heading in enumerate(names) if heading == normalised(name)]
        if not matches:
            matches = [
                index
                for index, heading in enumerate(names)
                if column_key(heading) == column_key(name)
            ]
        if len(matches) > 1:
            raise UserError(
                f"{self.name} has {len(matches)} columns named {name}; rename all but one"
            )
        if matches:
            return matches[0]
        if re.fullmatch(r"\d{1,4}", name) and 1 <= int(name) <= len(names):
            return int(name) - 1
        known = f"Its columns are: {', '.join(filter(None, names))[:2000]}"
        if not self.header.present:
            known = f"It has no header, so its columns go by position, 1 to {len(names)}"
        raise UserError(f"{self.name} has no column {name}. {known}{remedy}")

    def read(self, places: Mapping[str, int], fingerprint: bool = False) -> Table:
        """Read the rows of data.

        Args:
            places: The index of each column to keep, under the name to give it.
            fingerprint: Whether to fill `fingerprints`, by which a copy of the table is known.

        Returns:
            Those columns.

        Raises:
            UserError: If a row does not fit the table.
        """
        named = {column_key(name): place for place, name in enumerate(self.header.names) if name}
        parts = []
        hashes = []
        summaries = []
        for block in self._blocks:
            is_filled = (block.to_numpy() != "").any(axis=1)
            block = block[(block.index >= self.header.first_row) & is_filled]
            first_cells = block[0].unique()
            comments = list(filter(COMMENT.match, first_cells))
            totals = list(filter(_SUMMARY.match, first_cells))
            summaries += block.index[block[0].isin(totals)].tolist()
            block = block.drop(self._rows_to_skip(block, comments, places.values()))
            self._require_no_extra_cells(block)
            parts.append(_columns_at(block, places))
            if fingerprint:
                hashes.append(fingerprints(_columns_at(block, named)))
        cells = pd.concat(parts)
        if fingerprint:
            self.fingerprints = pd.concat(hashes)
        if 0 < len(summaries) <= 2 and summaries[-1] == cells.index[-1]:
            problem = "this looks like a summary row; delete it"
            raise UserError(f"{self.name}, row {summaries[0]}: {problem}")
        return Table(self.path, cells, self.sheet)

    def _rows_to_skip(
        self, block: pd.DataFrame, comments: Iterable[str], places: Iterable[int]
    ) -> list[int]:
        """Find and count the comments, and the top rows of exports that were joined on."""
        above = [
            (kind, row)
            for kind, rows in self.header.rows.items()
            for row in rows
            if kind == "header" or not count_numbers(row)
        ]
        kinds = {_comparable(row.cells): f"repeated {kind}" for kind, row in above}
        starts = {cell for _, row in above for cell in row.filled} | set(comments)
        needed = {column_key(self.header.names[place]) for place in places}
        suspects = block[block.iloc[:, :2].isin(starts).any(axis=1)]
        row_numbers = []
        for number, cells in zip(suspects.index, suspects.to_numpy().tolist(), strict=True):
            kind = kinds.get(_comparable(cells))
            if kind is None and is_comment(cells):
                kind = "comment"
            if kind:
                self.skipped[kind] += 1
                row_numbers.append(number)
            elif needed <= set(_comparable(cells)):
                raise UserError(
                    f"{self.name}, row {number}: this is a second header, with other columns than "
                    "the first; keep the two tables in separate files"
                )
        return row_numbers

    def _require_no_extra_cells(self, block: pd.DataFrame) -> None:
        width = len(self.header.names)
        beyond = block.iloc[:, width:]
        for number, cells in beyond[(beyond.to_numpy() != "").any(axis=1)].iterrows():
            if extra := len(_comparable(cells)):
                usual = f"where most have {width}"
                if self.header.present:
                    usual = f"under {width} headings"
                raise UserError(
                    f"{self.name}, row {number}: it has {width + extra} cells {usual}; {TOO_WIDE}"
                )


class FrameFile(TableFile):
    """A DataFrame in the place of a file. Messages name its rows by its index."""

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        if isinstance(frame.columns, pd.MultiIndex):
            raise UserError(f"{name} has several levels of column names; give each column one name")
        if not frame.columns.is_unique:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise UserError(f"{name} has two columns named {twice}; rename one")
        # A named index is data, as after a group-by.
        named = [level for level in frame.index.names if level and level not in frame]
        self._frame = frame.reset_index(named, drop=False) if named else frame
        if not self._frame.index.is_unique or self._frame.index.nlevels > 1:
            self._frame = self._frame.reset_index(drop=True)
        self.path = Path(name)
        self.name = name
        self.skipped = Counter()
        self.header = Header([_text(heading) for heading in self._frame], [], 0, {"header": []})

    @property
    @override
    def has_data(self) -> bool:
        return bool(len(self._frame))

    @override
    def read(self, places: Mapping[str, int], fingerprint: bool = False) -> Table:
        columns = {}
        for name, place in places.items():
            values = self._frame[self._frame.columns[place]]
            if values.dtype.kind in "biuf":
                columns[name] = values.to_numpy(float, na_value=np.nan)
            # A whole number of many digits, such as an ID, may not survive as a float.
            if name not in columns or (np.abs(columns[name]) > 1e15).any():
                columns[name] = values.astype(object).map(_text).to_numpy(object)
        return Table(self.path, pd.DataFrame(columns, self._frame.index))


def _text(cell: object) -> str:
    """A cell as text, without the differences that nobody can see."""
    if isinstance(cell, str):
        return normalised(cell)
    if pd.isna(cell) is True:
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _columns_at(block: pd.DataFrame, places: Mapping[str, int]) -> pd.DataFrame:
    kept = block.reindex(columns=list(places.values()), fill_value="").astype(object)
    return kept.set_axis(list(places), axis=1)


def _comparable(cells: Iterable[str]) -> tuple[str, ...]:
    """Reduce a row to what is compared: case, spacing and empty cells at its end do not count."""
    key = [column_key(cell) for cell in cells]
    while key and not key[-1]:
        key.pop()
    return tuple(key)
