"""Chooses a table's rows by the values in some columns."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from engine.arrays import Array
from experiments.tables.responses import cell_equals
from experiments.tables.table import Table


class RowFilter:
    """Applies `where` to one table after another, and remembers the labels that they held.

    Args:
        where: Pairs of a column and a value. A row must have one of the values in every column.
        selectors: The columns whose labels must not differ only in case.

    Attributes:
        never_met: The pairs of `where` that no table has had so far.
    """

    def __init__(self, where: Sequence[tuple[str, str]], selectors: Sequence[str]) -> None:
        self._values = {
            name: [value for column, value in where if column == name] for name, _ in where
        }
        self._labels_seen: dict[str, dict[str, None]] = {name: {} for name in self._values}
        self._matched: set[str] = set()
        self.never_met = list(where)
        self._spellings: dict[str, dict[str, str]] = {name: {} for name in selectors}

    def choose(self, table: Table) -> Array:
        """Mark the rows that `where` keeps."""
        chosen = np.ones(len(table.cells), bool)
        for name, values in self._values.items():
            cells = table.texts(name).cat.categories
            self._labels_seen[name] |= dict.fromkeys(cells[:20])
            chosen &= table.matching(name, partial(is_among, values)).to_numpy()
            self.never_met = [
                (column, value)
                for column, value in self.never_met
                if column != name or not any(is_among([value], cell) for cell in cells)
            ]
            if chosen.any():
                self._matched.add(name)
        for name, spellings in self._spellings.items():
            kept = table.rows(chosen)
            texts = kept.texts(name)
            for text in texts.cat.categories:  # Zoé and zoé may be one subject or two
                if (first := spellings.setdefault(text.casefold(), text)) != text:
                    problem = f"{text!r} differs from {first!r} only in case; respell one"
                    raise kept.refusal(name, texts == text, problem)
        return chosen

    def why_none(self) -> str:
        """Say why no table had a row to keep."""
        for name, values in self._values.items():
            if name not in self._matched and self._labels_seen[name]:
                seen = ", ".join(list(self._labels_seen[name])[:20])
                return f"no row is left with {name}={' or '.join(values)}; it holds {seen}"
        return "the tables have no trials, so there is nothing to fit"


def is_among(values: Sequence[str], cell: str) -> bool:
    """Say whether a cell equals any of some values."""
    return any(cell_equals(cell, value) for value in values)
