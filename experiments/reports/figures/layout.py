"""Several plots as the panels of one figure.

Margins are worked out from the lengths of the labels. matplotlib's own layout engines measure them,
which doubles the time that a figure takes.
"""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from experiments.reports.figures.axes import PLAIN_TEXT, keep_plain, legend_entries

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

Draw = Callable[..., object]  # draws one panel, when it is called with `ax=`

# Lengths are in points.
_COLUMN = 85 / 25.4 * 72  # a journal's two widths
_PAGE = 175 / 25.4 * 72
_TALLEST = 137
_GAP = 4
_LINE = 1.25  # font sizes


def panels(
    draw: Sequence[Draw],
    titles: Sequence[str] = (),
    columns: int = 3,
    share_y: bool = False,
    figure: Figure | None = None,
) -> Figure:
    """Lay out plots in rows, under one legend.

    Args:
        draw: A function for each panel, in reading order. It is called with `ax=`.
        titles: One for each panel, or none.
        columns: The most panels in a row.
        share_y: Whether panels with the same words on y share that axis. None does if only some
            are logarithmic.
        figure: An empty figure to draw in, which is resized. By default, one is made that pyplot
            does not know of.

    Returns:
        The figure. It is 85 mm wide if it has one column, and otherwise 175 mm.

    Raises:
        ValueError: If there is nothing to draw, or the titles do not match the panels.
    """
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    if not draw or len(titles) not in (0, len(draw)):
        raise ValueError(f"cannot lay out {len(draw)} panels with {len(titles)} titles")
    columns = min(columns, len(draw))
    width = _COLUMN if columns == 1 else _PAGE
    if figure is None:
        figure = Figure(layout="none")  # type: ignore[arg-type]
    figure.set_layout_engine("none")
    figure.set_figwidth(width / 72)
    # A plot fits its names to the width of its axes, so that must be nearly right from the start.
    margin = min(0.5, 6 * rcParams["font.size"] * columns / width)  # as a share of a column
    spacing = {"left": margin / columns, "right": 1, "wspace": margin / (1 - margin)}
    grid = figure.add_gridspec(math.ceil(len(draw) / columns), columns, **spacing)
    axes = [figure.add_subplot(grid[index]) for index in range(len(draw))]
    for index, ax in enumerate(axes):
        draw[index](ax=ax)
        # A stated height spares matplotlib a search for what the title might overlap.
        ax.set_title(titles[index] if titles else ax.get_title(), y=1, **PLAIN_TEXT)
    if share_y and len({ax.get_yscale() for ax in axes}) == 1:
        _share_y(axes, columns)
    _fit(figure, axes, columns, _shared_legend(figure, axes, width))
    return figure


def _share_y(axes: Sequence[Axes], columns: int) -> None:
    labels = [ax.get_ylabel() for ax in axes]
    for label in dict.fromkeys(labels):
        first, *others = (ax for ax, own in zip(axes, labels, strict=True) if own == label)
        limits = [limit for ax in (first, *others) for limit in ax.get_ylim()]
        for ax in others:
            ax.sharey(first)
        first.set_autoscaley_on(False)
        first.set_ybound(min(limits), max(limits))
    for index, ax in enumerate(axes):
        if index % columns and labels[index] == labels[index - 1]:
            ax.tick_params(labelleft=False)
            ax.set_ylabel("")


def _shared_legend(figure: Figure, axes: Sequence[Axes], width: float) -> float:
    """Replace the panels' legends by one above them all, and give its height."""
    from matplotlib import rcParams
    from matplotlib.text import Text

    titled: dict[tuple[str, str], Any] = {}
    for ax in axes:
        legend = ax.get_legend()
        entries = legend_entries(ax)
        title = legend.get_title().get_text() if legend else ""
        for label, artists in entries.items():
            titled.setdefault((title, label), artists)
        if legend and entries:
            legend.remove()
    if not titled:
        return 0
    titles = {title for title, _ in titled}
    title = titles.pop() if len(titles) == 1 else ""
    size = float(Text(fontsize=rcParams["legend.fontsize"]).get_fontsize())
    names = [label if own in ("", title) else f"{own}: {label}" for own, label in titled]
    texts = [Text(text=name, fontsize=size) for name in names]
    for text in texts:
        _wrap(text, width - 5 * size)
    entry = 4.5 * size + max(_size(text)[0] for text in texts)
    rows = math.ceil(len(names) / max(1, int(width / entry)))
    shared = figure.legend(
        list(titled.values()),
        [text.get_text() for text in texts],
        title=title,
        loc="upper center",
        ncols=math.ceil(len(names) / rows),
        borderaxespad=0,
    )
    keep_plain(shared)
    _wrap(shared.get_title(), width - 2 * size)
    row = max(_size(text)[1] for text in texts) + 0.35 * size
    return rows * row + _size(shared.get_title())[1] + size


def _fit(figure: Figure, axes: Sequence[Axes], columns: int, legend_height: float) -> None:
    """Give each row and column the margins that it needs, and the figure the height for them."""
    from matplotlib.transforms import ScaledTranslation

    def shift(right: float, up: float) -> ScaledTranslation:
        return ScaledTranslation(right / 72, up / 72, figure.dpi_scale_trans)

    width = 72 * figure.get_figwidth()
    tall = min(_TALLEST, max(0.65 * width / columns, 90))
    lefts = []
    bottoms = []
    for ax in axes:
        _wrap(ax.yaxis.label, tall + 25)
        names = ax.get_xticklabels()
        beside = 2.5 * _GAP + max((_size(text)[0] for text in ax.get_yticklabels()), default=0)
        below = 2 * _GAP + max((_size(text)[1] for text in names), default=0)
        ax.yaxis.set_label_coords(0, 0.5, ax.transAxes + shift(-beside, 0))
        ax.xaxis.set_label_coords(0.5, 0, ax.transAxes + shift(0, -below))
        slanted = _size(names[0])[0] - _GAP if names and names[0].get_rotation() == 45 else 0
        lefts.append(max(beside + _size(ax.yaxis.label)[0] + _GAP / 2, slanted))
        bottoms.append(below)
    lefts = [max(lefts[column::columns]) for column in range(columns)]
    right = 2.5 * _GAP
    if any(ax.child_axes for ax in axes):  # a colour bar
        right += 5.5 * _LINE * float(axes[0].yaxis.label.get_fontsize())
    wide = max(20, (width - sum(lefts) - right - (columns - 1) * _GAP) / columns)
    corners = []  # of each panel: how far its lower left one is from the figure's upper left
    height = legend_height
    for start in range(0, len(axes), columns):
        row = axes[start : start + columns]
        for ax in row:
            _wrap(ax.title, wide + 4 * _GAP)
            _wrap(ax.xaxis.label, wide + 4 * _GAP)
        height += 2.5 * _GAP + max(_size(ax.title)[1] for ax in row) + tall
        corners += [(sum(lefts[: i + 1]) + i * (wide + _GAP), height) for i in range(len(row))]
        height += max(bottoms[start + i] + _size(ax.xaxis.label)[1] for i, ax in enumerate(row))
    height += _GAP / 2
    figure.set_figheight(height / 72)
    for ax, (x, y) in zip(axes, corners, strict=True):
        ax.set_position((x / width, 1 - y / height, wide / width, tall / height))


def _wrap(text: Text, length: float) -> None:
    """Break a text into lines of about this length. One with breaks or mathematics is left be."""
    from experiments.reports.figures.ticks import LETTER

    words = text.get_text()
    if "\n" not in words and not (text.get_parse_math() and "$" in words):
        letters = max(8, int(length / (0.95 * LETTER * float(text.get_fontsize()))))
        text.set_text(textwrap.fill(words, letters, max_lines=4, placeholder="…"))


def _size(text: Text) -> tuple[float, float]:
    """About how wide and how high a text is, as it is turned."""
    from experiments.reports.figures.ticks import LETTER

    lines = text.get_text().splitlines()
    size = float(text.get_fontsize())
    length = LETTER * size * max(map(len, lines), default=0)
    depth = _LINE * size * len(lines)
    angle = math.radians(text.get_rotation())
    cos = abs(math.cos(angle))
    sin = abs(math.sin(angle))
    return length * cos + depth * sin, length * sin + depth * cos
