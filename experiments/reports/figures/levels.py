"""The levels of a column: their order, their words, and the colour and marker of each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from experiments.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

Labels = Mapping[Any, str]  # from a column's name, or a level, to the words shown for it
NO_LABELS: Labels = {}
_MARKERS = "osDPXp*h"  # no triangles, which mark censored estimates
_DASHES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Look:
    """How one level is drawn. An empty label stays out of the legend."""

    label: str
    colour: Any
    marker: Any = "o"
    dashes: Any = "-"


def words(name: Any, labels: Labels) -> str:
    """Give the words for a column or a level, which are its own name unless `labels` has others."""
    plain = f"{name:g}" if isinstance(name, float) else str(name)
    return labels.get(name, labels.get(plain, plain))


def levels_of(columns: Sequence[pd.Series]) -> list[Any]:
    """List any Categorical's categories, then other values: numbers rising, and text as met."""
    levels = []
    for column in sorted(columns, key=lambda column: column.dtype.name != "category"):
        if column.dtype.name == "category":
            levels += column.cat.categories.tolist()
        else:
            levels += column.dropna().unique().tolist()
    levels = list(dict.fromkeys(levels))
    return sorted(levels) if are_numbers(columns) else levels


def are_numbers(columns: Sequence[pd.Series]) -> bool:
    """Say whether columns are numeric. A Categorical of numbers is not."""
    return all(column.dtype.kind in "iuf" for column in columns if len(column))


def foreground() -> Look:
    """Give the look of what belongs to no level, such as data beside several models."""
    from matplotlib import rcParams

    return Look("", rcParams["text.color"])


class Hue:
    """Gives each level of a column its look, from the current property cycle.

    Ordered levels that outnumber the cycle's colours run along the current colour map. Other levels
    use the colours again, with new markers and dashes.

    Args:
        name: The column, or None to draw everything in the first colour.
        frames: Everything that is drawn on the axes. A frame may be None, or lack the column.
        labels: Words for the column and its levels.

    Raises:
        UserError: If no frame has the column.
    """

    def __init__(self, name: str | None, frames: Sequence[pd.DataFrame | None], labels: Labels):
        from matplotlib import colormaps, rcParams

        self.name = name
        self.title = words(name, labels) if name else ""
        self.looks: dict[Any, Look] = {}
        columns = [frame[name] for frame in frames if frame is not None and name in frame]
        if name and not columns:
            raise UserError(f"there is no column {name!r} to set the colours by")
        levels = levels_of(columns) if name else [None]
        cycle = list(rcParams["axes.prop_cycle"])
        ordered = are_numbers(columns) or any(getattr(c.dtype, "ordered", False) for c in columns)
        for index, level in enumerate(levels):
            lap, place = divmod(index, len(cycle))
            colour = cycle[place].get("color", rcParams["lines.color"])
            marker = cycle[place].get("marker", _MARKERS[index % len(_MARKERS)])
            dashes = cycle[place].get("linestyle", _DASHES[lap % len(_DASHES)])
            if ordered and len(levels) > len(cycle):
                # The far end of most maps is too pale to see.
                colour = colormaps[rcParams["image.cmap"]](0.9 * index / (len(levels) - 1))
                dashes = "-"
            label = words(level, labels) if name else ""
            if label.startswith("_"):  # which matplotlib would leave out of the legend
                label = "\N{ZERO WIDTH SPACE}" + label
            self.looks[level] = Look(label, colour, marker, dashes)

    def split(self, frame: pd.DataFrame | None) -> Iterator[tuple[Look, pd.DataFrame]]:
        """Give the look and the rows of each level that a frame has."""
        if frame is None or frame.empty:
            return
        if self.name is None:
            yield self.looks[None], frame
        elif self.name not in frame:
            yield foreground(), frame
        else:
            rows = frame.groupby(self.name, observed=True, sort=False).indices
            for level, look in self.looks.items():
                if level in rows:
                    yield look, frame.take(rows[level])


def stacked(name: str, parts: Mapping[Any, Mapping[str, Any]]) -> pd.DataFrame:
    """Make one long frame from the arrays of each level.

    Args:
        name: The column for the levels, which is a Categorical in the order of `parts`.
        parts: For each level, its columns. There must be at least one level.

    Returns:
        The rows of all the levels.
    """
    import pandas as pd

    frames = [pd.DataFrame({**columns, name: level}) for level, columns in parts.items()]
    return pd.concat(frames, ignore_index=True).astype({name: pd.CategoricalDtype(list(parts))})
