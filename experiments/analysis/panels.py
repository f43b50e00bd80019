"""Which column goes along x, which sets the colours, and which have panels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from engine.group.contrasts import Cell
from experiments.analysis.layout import Layout
from experiments.analysis.naming import Naming
from experiments.errors import UserError, choose_from
from experiments.reports.figures.layout import Draw
from experiments.tables.responses import cell_equals


class Panels(NamedTuple):
    """A figure that has not been drawn yet.

    Attributes:
        draw: A function for each panel, which takes `ax`.
        titles: One for each panel.
        caption: Says what the marks are.
    """

    draw: list[Draw]
    titles: list[str]
    caption: str


@dataclass(frozen=True)
class Choice:
    """A user's choice of columns for a figure. None leaves one to psilab.

    Attributes:
        x: Along the x axis.
        hue: Has a series for each level.
        col: Has a panel for each level. So has every column that is left over.
        where: Only what has this level, or one of these, of each of these columns is drawn.
    """

    x: str | None = None
    hue: str | None = None
    col: str | None = None
    where: Mapping[str, Any] | None = None

    def checked(self, columns: Mapping[str, Sequence[str]]) -> "Choice":
        """Refuse a column or a level that the figure does not have, and a column named twice."""
        names = {Layout.column(name): name for name in columns} | {name: name for name in columns}
        given = [name for name in (self.x, self.hue, self.col) if name]
        for name in (*given, *(self.where or ())):
            if not isinstance(name, str) or name not in names:
                raise UserError(
                    f"this figure has no column {name}; {choose_from(str(name), columns)}"
                )
        if self.col and given.count(self.col) > 1:
            raise UserError(
                f"{self.col} cannot be used both to split the figure into panels and within each "
                "panel"
            )
        x, hue, col = (name and names[name] for name in (self.x, self.hue, self.col))
        where = {names[name]: levels for name, levels in (self.where or {}).items()}
        for name, levels in where.items():
            for level in _texts(levels) or ["[]"]:
                if not any(cell_equals(known, level) for known in columns[name]):
                    raise UserError(
                        f"{name} has no level {level}; {choose_from(level, columns[name])}"
                    )
        return Choice(x, hue, col, where)

    def keeps(self, cell: Cell) -> bool:
        """Say whether a cell has the levels of `where`, in each of those columns that it has."""
        wanted = (self.where or {}).items()
        return all(
            any(cell_equals(cell[name], level) for level in _texts(levels))
            for name, levels in wanted
            if name in cell
        )

    def left_over(self, columns: Sequence[str]) -> list[str]:
        """List the columns that have been given no place."""
        return [k for k in columns if k not in (self.x, self.hue, self.col, *self.held)]

    @property
    def held(self) -> list[str]:
        """The columns of which `where` keeps just one level."""
        return [name for name, levels in (self.where or {}).items() if np.size(levels) == 1]

    def with_panels(self, columns: Sequence[str]) -> list[str]:
        """List those of some columns that have panels."""
        return [*filter(None, [self.col]), *self.left_over(columns)]


@dataclass(frozen=True)
class Columns:
    """The columns of one figure.

    Attributes:
        naming: The config's words.
        levels: Each column's levels, in order.
    """

    naming: Naming
    levels: Mapping[str, Sequence[str]]

    def key(self, name: str) -> str:
        """Give a column's name in a frame for drawing, where it must not hide the frame's own."""
        return name if name in ("subject", "model") else f"{name} level"

    def labels(self, *names: str | None) -> dict[str, str]:
        """Give the words for some columns and their levels."""
        config = self.naming.config
        labels: dict[str, str] = {}
        for name in filter(None, names):
            labels |= {
                k: v for k, v in config.analysis.labels.items() if k in self.levels.get(name, ())
            }
            labels[self.key(name)] = config.axis(name)
        return labels

    def frame(self, cells: Sequence[Cell], names: Sequence[str | None]) -> pd.DataFrame:
        """Make a frame of some cells' levels of some columns, which keep their order."""
        columns = {
            self.key(name): pd.Categorical(
                [cell[name] for cell in cells], self.levels[name], ordered=True
            )
            for name in filter(None, names)
        }
        return pd.DataFrame(columns, index=range(len(cells)))

    def panels(self, cells: Sequence[Cell], names: Sequence[str]) -> Iterator[tuple[str, Cell]]:
        """Yield the title and the levels of each panel, for cells that differ in some columns."""
        distinct = {tuple(cell[name] for name in names) for cell in cells}

        def place(levels: tuple[str, ...]) -> list[int]:
            return [self.levels[k].index(level) for k, level in zip(names, levels, strict=True)]

        for levels in sorted(distinct, key=place):
            panel = dict(zip(names, levels, strict=True))
            others = {name: level for name, level in panel.items() if name != "subject"}
            yield self.naming.who(panel.get("subject", ""), others), panel


def _texts(levels: Any) -> list[str]:
    """One level of `where`, or several, as text."""
    return list(map(str, np.ravel(np.array(levels, object))))


def within(cell: Cell, panel: Cell) -> bool:
    """Say whether a cell belongs in a panel."""
    return all(cell.get(name, level) == level for name, level in panel.items())
