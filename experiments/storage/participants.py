"""participants.tsv, which psilab shares with the lab. No cell that the lab wrote is lost."""

import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from experiments.errors import UserError
from experiments.files import decoded, write_whole
from experiments.storage.events import tsv

_ID = "participant_id"
_EMPTY = ("", "n/a")


@dataclass
class Participants:
    """The table as its cells, so that columns with no name, or one name twice, survive."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    changed: bool = False

    @classmethod
    def read(cls, root: Path) -> "Participants":
        """Read a data set's table; one that does not exist is empty.

        Raises:
            UserError: If it could not be written back whole.
        """
        path = root / "participants.tsv"
        content = path.read_bytes() if path.exists() else b""
        text = decoded(content, path, unicode_only=True)
        try:
            lines = list(csv.reader(io.StringIO(text, newline=""), "excel-tab", strict=True))
        except csv.Error as error:
            raise UserError(f"{path} has a stray quote ({error}); correct it") from None
        for line in lines:
            # Two stray quotes make one cell of all the rows between them.
            if any("\t" in cell and len(cell.splitlines()) > 1 for cell in line):
                start = line[0].split("\t")[0]
                raise UserError(f"{path} has a stray quote in the row of {start}; correct it")
        header, *rows = [line for line in lines if any(line)] or [[_ID]]
        if _ID not in header:
            raise UserError(
                f"{path} has no tab-separated column {_ID} in its first row; correct it"
            )
        if any(any(row[len(header) :]) for row in rows):
            raise UserError(f"{path} has a row with more cells than there are headings; correct it")
        padding = [""] * len(header)
        return cls(path, header, [(row + padding)[: len(header)] for row in rows])

    def has_row(self, subject: str) -> bool:
        """Say whether a subject has a row."""
        return self._row(subject) is not None

    def cells(self, subject: str) -> dict[str, str]:
        """Give the filled cells of a subject's row, by their column."""
        pairs = zip(self.header, self._row(subject) or (), strict=False)
        return {name: cell for name, cell in pairs if name not in ("", _ID) and cell not in _EMPTY}

    def put(self, subject: str, cells: Mapping[str, str]) -> None:
        """Set cells of a subject's row, adding the row and the columns if need be."""
        row = self._row(subject)
        if row is None:
            row = ["n/a"] * len(self.header)
            self.rows.append(row)
        for name, cell in {_ID: f"sub-{subject}", **cells}.items():
            if name not in self.header:
                self.header.append(name)
                self.changed = True
                for other in self.rows:
                    other.append("n/a")
            index = self.header.index(name)
            if row[index] != cell:
                row[index] = cell
                self.changed = True

    def fill(self, subject: str, cells: Mapping[str, str]) -> None:
        """Set those of these cells that are empty in a subject's row."""
        filled = self.cells(subject)
        self.put(subject, {name: cell for name, cell in cells.items() if name not in filled})

    def rename(self, old: str, new: str) -> None:
        """Give a subject's row a new ID, or fold it into a row that the lab has made for that ID.

        Raises:
            UserError: If the two rows disagree.
        """
        row = self._row(old)
        if row is None:
            return
        if self.has_row(new):
            old_cells = self.cells(old)
            if any(old_cells.get(name, cell) != cell for name, cell in self.cells(new).items()):
                raise UserError(
                    f"{self.path} has different rows for sub-{old} and sub-{new}; remove one"
                )
            self.fill(new, old_cells)
            self.rows.remove(row)
        else:
            row[self.header.index(_ID)] = f"sub-{new}"
        self.changed = True

    def save(self) -> None:
        """Write the table, if it has changed."""
        if self.changed:
            rows = ([cell or "n/a" for cell in row] for row in self.rows)
            write_whole(self.path, tsv([self.header, *rows]))

    def _row(self, subject: str) -> list[str] | None:
        index = self.header.index(_ID)
        return next((row for row in self.rows if row[index].strip() == f"sub-{subject}"), None)
