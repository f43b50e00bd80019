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
            raise UserError(f"{path} has a stray quote ({error}); mend it") from None
        for line in lines:
            # Two stray quotes make one cell of all the rows between them.
            if any("\t" in cell and len(cell.splitlines()) > 1 for cell in line):
                start = line[0].split("\t")[0]
                raise UserError(f"{path} has a stray quote in the row of {start}; mend it")
        header, *rows = [line for line in lines if any(line)] or [[_ID]]
        if _ID not in header:
            raise UserError(f"{path} has no tab-separated column {_ID} in its first row; mend it")
        if any(any(row[len(header) :]) for row in rows):
            raise UserError(f"{path} has a row with more cells than there are headings; mend it")
        return cls(path, header, [(row + [""] * len(header))[: len(header)] for row in rows])

    def has_row(self, subject: str) -> bool:
        """Say whether a subject has a row."""
        return self._row(subject) is not None

    def cells(self, subject: str) -> dict[str, str]:
        """Give the filled cells of a subject's row, by their column."""
        pairs = zip(self.header, self._row(subject) or (), strict=False)
        return {name: cell for name, cell in pairs if name not in ("", _ID) and cell not in _EMPTY}

    def put(self, subject: str, cells: Mapping[str, str]) -> None:
        """Set cells of a subject's row, adding the row and the columns if need be."""
        for name, cell in {_ID: f"sub-{subject}", **cells}.items():
            if name not in self.header:
                self.header.append(name)
                self.changed = True
                for other in self.rows:
                    other.append("n/a")
            if (row := self._row(subject)) is None:
                self.rows.append(row := ["n/a"] * len(self.header))
            self.changed |= row[self.header.index(name)] != cell
            row[self.header.index(name)] = cell

    def fill(self, subject: str, cells: Mapping[str, str]) -> None:
        """Set only the cells that are empty."""
        self.put(subject, {k: cell for k, cell in cells.items() if k not in self.cells(subject)})

    def rename(self, old: str, new: str) -> None:
        """Give a subject's row a new ID, or fold it into a row that the lab has made for that."""
        if (row := self._row(old)) is None:
            return
        if self._row(new) is None:
            row[self.header.index(_ID)], self.changed = f"sub-{new}", True
        elif not any(self.cells(new).get(k, cell) != cell for k, cell in self.cells(old).items()):
            self.fill(new, self.cells(old))
            self.rows.remove(row)
            self.changed = True
        else:
            raise UserError(f"{self.path} has unlike rows for sub-{old} and sub-{new}; remove one")

    def save(self) -> None:
        """Write it, if it has changed."""
        if self.changed:
            rows = ([cell or "n/a" for cell in row] for row in self.rows)
            write_whole(self.path, tsv([self.header, *rows]))

    def _row(self, subject: str) -> list[str] | None:
        place = self.header.index(_ID)
        return next((row for row in self.rows if row[place].strip() == f"sub-{subject}"), None)
