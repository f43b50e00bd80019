"""A table's columns by name or position, with refusals that name the row."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.errors import UserError
from experiments.tables.cells import COMMENT, MAX_ROWS, TOO_WIDE
from experiments.tables.copies import fingerprints
from experiments.tables.formats import read_cells
from experiments.tables.header import Expected, count_numbers, find_header, is_comment, plain, tidy
from experiments.tables.numbers import CellError, is_missing, numbers

_SUMMARY = r"\s*(totals?|grand total|sum|mean|average)[\s:]*$"
_REMARK = re.compile(f"(?P<summary>{_SUMMARY})|{COMMENT.pattern}", re.IGNORECASE)


def table_name(path: Path | str, sheet: str | None) -> str:
    """Name a file, or one sheet of it, in a message."""
    return str(path) if sheet is None else f"{path}, sheet {sheet}"


@dataclass(frozen=True)
class Table:
    """Some columns of a file's data. Every Series that it gives is indexed by row number.

    Attributes:
        path: The file.
        cells: The text, indexed by row number.
        sheet: Of a workbook, if one was named.
    """

    path: Path
    cells: pd.DataFrame
    sheet: str | None = None

    def rows(self, chosen: pd.Series) -> "Table":
        """Keep the rows where `chosen` is true."""
        return self if chosen.all() else replace(self, cells=self.cells[chosen])

    def texts(self, column: str) -> pd.Series:
        """Give a column as a categorical, without the differences that nobody can see."""
        codes, distinct = pd.factorize(self.cells[column])
        merged, texts = pd.factorize(np.array([plain(cell) for cell in distinct], object))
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
        """Read a column of numbers, with NaN for a missing one."""
        cells = self.cells[column]
        values = pd.to_numeric(cells, errors="coerce").astype(float)
        if all(map(is_missing, cells[~np.isfinite(values)].unique())):
            return values
        try:
            return cells.map(numbers(cells.unique())).astype(float)
        except CellError as error:
            raise self.refusal(column, cells == error.cell, error) from None

    def refusal(self, column: str, wrong: pd.Series, problem: object) -> UserError:
        """Make the error for the first row where `wrong` is true."""
        name = column.removeprefix("column ")
        table = table_name(self.path, self.sheet)
        return UserError(f"{table}, row {wrong.idxmax()}, column {name}: {problem}")


class TableFile:
    """A file whose header has been found, and whose data can be read once.

    Attributes:
        name: The file and any sheet, for messages.
        header: The columns' names and units.
        skipped: How many rows were no data, by what they were. Complete after `read`.
        fingerprints: Of the cells in every named column, after a `read` that asked for them.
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
            sheet: Of a workbook that has several.
            max_rows: A longer file is refused.
        """
        self.path = path
        self.sheet = sheet
        self.name = table_name(path, sheet)
        self.fingerprints = pd.DataFrame()
        self._top, self._blocks = read_cells(path, sheet, max_rows)
        if not self._top:
            raise UserError(f"{self.name} is empty")
        self.header = find_header(self._top, expected)
        above = self.header.rows
        self.skipped = Counter(
            "comment" if is_comment(row.cells) else "above the table" for row in above["title"]
        ) + Counter({"units": len(above.get("units", ()))})

    @property
    def has_data(self) -> bool:
        """False for a header alone."""
        return len(self._top) > 1 or bool(count_numbers(self._top[0]))

    def has(self, name: str) -> bool:
        """Tell whether the header names a column."""
        return tidy(name) in map(tidy, self.header.names)

    def place(self, name: str, remedy: str = "") -> int:
        """Find a column by its name or its position from 1, and give its place from 0."""
        names = self.header.names
        found = [place for place, ours in enumerate(names) if ours == plain(name)]
        found = found or [place for place, ours in enumerate(names) if tidy(ours) == tidy(name)]
        if len(found) > 1:
            raise UserError(
                f"{self.name} has {len(found)} columns named {name}; rename all but one"
            )
        if found:
            return found[0]
        if re.fullmatch(r"\d{1,4}", name) and 1 <= int(name) <= len(names):
            return int(name) - 1
        known = f"Its columns are: {', '.join(filter(None, names))[:2000]}"
        if not self.header.present:
            known = f"It has no header, so its columns go by position, 1 to {len(names)}"
        raise UserError(f"{self.name} has no column {name}. {known}{remedy}")

    def read(self, places: Mapping[str, int], fingerprint: bool = False) -> Table:
        """Read the rows of data.

        Args:
            places: The place of each column to keep, under the name to give it.
            fingerprint: Whether to fill `fingerprints`, by which a copy of the table is known.

        Returns:
            Those columns.

        Raises:
            UserError: If a row does not fit the table.
        """
        named = {tidy(name): place for place, name in enumerate(self.header.names) if name}
        parts = []
        prints = []
        summaries = []
        for block in self._blocks:
            block = block[
                (block.index >= self.header.first_row) & (block.to_numpy() != "").any(axis=1)
            ]
            remarks = {cell: m for cell in block[0].unique() if (m := _REMARK.match(cell))}
            totals = [cell for cell, match in remarks.items() if match["summary"]]
            summaries += block.index[block[0].isin(totals)].tolist()
            block = block.drop(self._interruptions(block, remarks.keys() - totals, places.values()))
            self._require_headings(block)
            parts.append(_columns_at(block, places))
            if fingerprint:
                prints.append(fingerprints(_columns_at(block, named)))
        cells = pd.concat(parts)
        if fingerprint:
            self.fingerprints = pd.concat(prints)
        if 0 < len(summaries) <= 2 and summaries[-1] == cells.index[-1]:
            problem = "this looks like a summary row; delete it"
            raise UserError(f"{self.name}, row {summaries[0]}: {problem}")
        return Table(self.path, cells, self.sheet)

    def _interruptions(
        self, block: pd.DataFrame, remarks: Iterable[str], places: Iterable[int]
    ) -> list[int]:
        """Find and count the comments, and the top rows of exports that were joined on."""
        above = [
            (kind, row)
            for kind, rows in self.header.rows.items()
            for row in rows
            if kind == "header" or not count_numbers(row)
        ]
        kinds = {_key(row.cells): f"repeated {kind}" for kind, row in above}
        starts = {cell for _, row in above for cell in row.filled} | set(remarks)
        needed = {tidy(self.header.names[place]) for place in places}
        suspects = block[block.iloc[:, :2].isin(starts).any(axis=1)]
        found = []
        for number, cells in zip(suspects.index, suspects.to_numpy().tolist(), strict=True):
            if kind := kinds.get(_key(cells), "comment" if is_comment(cells) else ""):
                self.skipped[kind] += 1
                found.append(number)
            elif needed <= set(_key(cells)):
                raise UserError(
                    f"{self.name}, row {number}: this is a second header, with other columns than "
                    "the first; keep the two tables in separate files"
                )
        return found

    def _require_headings(self, block: pd.DataFrame) -> None:
        width = len(self.header.names)
        beyond = block.iloc[:, width:]
        for number, cells in beyond[(beyond.to_numpy() != "").any(axis=1)].iterrows():
            if extra := len(_key(cells)):
                under = "under {} headings" if self.header.present else "where most have {}"
                raise UserError(
                    f"{self.name}, row {number}: it has {width + extra} cells "
                    f"{under.format(width)}; {TOO_WIDE}"
                )


def _columns_at(block: pd.DataFrame, places: Mapping[str, int]) -> pd.DataFrame:
    kept = block.reindex(columns=list(places.values()), fill_value="").astype(object)
    return kept.set_axis(list(places), axis=1)


def _key(cells: Iterable[str]) -> tuple[str, ...]:
    key = [tidy(cell) for cell in cells]
    while key and not key[-1]:
        key.pop()
    return tuple(key)
