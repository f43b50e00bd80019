"""Figures of threshold surfaces: which dimensions go where, and which trials are shown."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from experiments.analysis.analysis import Analysis
from experiments.analysis.diagnostics import EVERYONE
from experiments.analysis.panels import Choice, Columns, Panels
from experiments.analysis.surface_text import amount
from experiments.analysis.surfaces.surfaces import Surfaces
from experiments.errors import UserError
from experiments.reports.figures.surfaces import are_untried, plot_surface, plot_surface_map
from experiments.reports.prose import phrases
from experiments.tables.numbers import loose_number

_SERIES = 3  # levels of a dimension that sets the colours or has panels
_BEYOND = 0.15  # of the tested range, past which a figure cuts its bands off
_PAIR = "comparison"


@dataclass(frozen=True)
class _Figure:
    """Some rows of a table of surfaces, with a place in the figure for each of their columns.

    Attributes:
        columns: The words and levels of the factors and the subjects.
        choice: With the dimensions along the axes filled in.
        rows: With each dimension's numbers, and each other column's levels, under its key.
        panels: The columns that have a panel for each level.
        held: Says which level of the remaining dimensions is drawn.
    """

    columns: Columns
    choice: Choice
    rows: pd.DataFrame
    panels: Sequence[str]
    held: Sequence[str]

    def each(self) -> Iterator[tuple[str, dict[str, Any], pd.DataFrame]]:
        """Yield each panel's title, its level of each key, and its rows."""
        naming = self.columns.naming
        keys = list(map(self.columns.key, self.panels))
        for levels, rows in self.rows.groupby(keys, observed=True) if keys else [((), self.rows)]:
            words = [
                _level_words(self.columns, name, level)
                if name in self.columns.levels
                else f"{naming.words(name)} {amount(naming, name, level)}"
                for name, level in zip(self.panels, levels, strict=True)
            ]
            yield ", ".join(filter(None, words)), dict(zip(keys, levels, strict=True)), rows


def _level_words(columns: Columns, name: str, level: str) -> str:
    if name == _PAIR:
        return level
    if name == "subject":
        return "all subjects" if level == EVERYONE else columns.naming.who(level, {})
    return columns.naming.cell({name: level})


def _laid_out(
    analysis: Analysis, rows: pd.DataFrame, columns: Columns, choice: Choice, is_map: bool
) -> _Figure:
    """Choose the rows, and give a place to every column that varies. None is averaged over."""
    assert analysis.surfaces
    naming = analysis.naming
    dimensions = analysis.surfaces.grid.levels
    where = dict(choice.where or {})
    asked = {name: where.pop(name) for name in dimensions if name in where}
    choice = replace(choice, where=where).checked(
        {**columns.levels, **dict.fromkeys(dimensions, ())}
    )
    for name in choice.where or ():
        kept = [level for level in columns.levels[name] if choice.keeps({name: level})]
        rows = rows[rows[columns.key(name)].isin(kept)]
    if rows.empty:
        raise UserError(f"there is no surface to draw where {where}")
    # The dimension with the most levels goes along x.
    free = sorted(dimensions, key=lambda name: (name in asked, -len(dimensions[name])))
    free = [name for name in free if name not in (choice.x, choice.hue, choice.col)]
    varying = [name for name in columns.levels if rows[columns.key(name)].nunique() > 1]
    left = [name for name in varying if name not in (choice.hue, choice.col)]
    x = choice.x or (free.pop(0) if free else None)
    hue = choice.hue
    if not hue and not is_map and (factors := [k for k in left if k not in ("subject", _PAIR)]):
        hue = left.pop(left.index(factors[-1]))
    elif not hue and free and np.size(asked.get(free[0], ())) != 1:
        hue = free.pop(0)
    axes = [x, hue] if is_map else [x]
    if not dimensions.keys() >= {*axes} or x == hue:
        raise UserError(
            f"{'a map needs two dimensions, as x and hue' if is_map else 'x must be a dimension'}; "
            f"this surface is over {', '.join(dimensions)}"
        )
    panels = [*filter(None, [choice.col]), *left]
    if free and not (is_map or panels or hue in dimensions):
        panels.append(free[0])
    held = []
    for name, levels in dimensions.items():
        count = _SERIES if name in (hue, *panels) else 1
        if name in asked or name not in axes:
            chosen = (
                _nearest(name, levels, asked[name]) if name in asked else _spread(levels, count)
            )
            rows = rows[rows[columns.key(name)].isin(chosen)]
            if name not in (*axes, hue, *panels) and len(chosen) > 1:
                panels.append(name)
            elif name not in (*axes, hue, *panels):
                held.append(f"{naming.words(name)} {amount(naming, name, chosen[0])}")
    return _Figure(columns, replace(choice, x=x, hue=hue), rows, panels, held)


def _spread(levels: np.ndarray, count: int) -> np.ndarray:
    """Give the middle level, or some that run from end to end."""
    shares = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    return np.unique(levels[np.rint(shares * (len(levels) - 1)).astype(int)])


def _nearest(name: str, levels: np.ndarray, asked: Any) -> np.ndarray:
    numbers = np.array([loose_number(str(each)) for each in np.ravel(asked)], float)
    slack = 0.01 * np.abs(levels[[0, -1]])  # the findings give a level to three figures
    if not (
        len(numbers)
        and ((numbers >= levels[0] - slack[0]) & (numbers <= levels[-1] + slack[1])).all()
    ):
        raise UserError(f"the surface has {name} from {levels[0]:g} to {levels[-1]:g}, not {asked}")
    return np.unique(levels[np.abs(levels[:, None] - numbers).argmin(axis=0)])


def _keyed(
    analysis: Analysis, table: str, cells: Sequence[Mapping[str, str]]
) -> tuple[pd.DataFrame, Columns]:
    """Add a column for drawing to a table of surfaces, for each dimension and each factor."""
    assert analysis.surfaces
    grid = analysis.surfaces.grid
    names = list(dict.fromkeys(name for cell in cells for name in cell))
    cells = [{name: cell.get(name, "") for name in names} for cell in cells]
    known = analysis.layout.levels
    levels = {k: list(dict.fromkeys([*known.get(k, ()), *(c[k] for c in cells)])) for k in names}
    columns = Columns(analysis.naming, levels)
    keys = columns.frame(cells, names)
    keys = keys.loc[keys.index.repeat(grid.size)].reset_index(drop=True)
    rows = getattr(analysis.surfaces, table).assign(**keys)
    places = {columns.key(name): np.tile(own, len(cells)) for name, own in grid.places.items()}
    return rows.assign(**places), columns


def _trials(surfaces: Surfaces, figure: _Figure, everyone: bool) -> pd.DataFrame:
    """Give the rows of the trials, under the keys of the figure's own."""
    grid = surfaces.grid
    key = figure.columns.key
    frames = []
    for fit, row in zip(surfaces.fits, surfaces.estimates, strict=True):
        cell = {"subject": row.subject, **row.cell}
        if figure.choice.keeps(cell) and (everyone or row.counted):
            rows = fit.sample.rows
            trials = rows.counts.sum(axis=1)
            numbers = {
                "intensity": rows.stimuli[grid.along.name],
                "reached": rows.counts[:, 1] >= grid.model.level * trials,
                "trials": trials,
            }
            places = {key(name): rows.stimuli[name] for name in grid.levels}
            frames.append(pd.DataFrame(numbers | places | {key(k): v for k, v in cell.items()}))
    return pd.concat(frames, ignore_index=True).query("trials > 0")


def _within(frame: pd.DataFrame, panel: Mapping[str, Any]) -> pd.DataFrame:
    for key, level in panel.items():
        frame = frame[frame[key] == level]
    return frame


def _thresholds(analysis: Analysis, choice: Choice, is_map: bool) -> tuple[_Figure, bool]:
    """Lay out the population's surfaces, or else each subject's. Say too whether they are means."""
    surfaces = analysis.surfaces
    assert surfaces
    by_subject = "subject" in (choice.hue, choice.col, *(choice.where or ()))
    is_mean = not by_subject and any(own[1:] for g in surfaces.groups for own in g.members)
    if is_mean:
        cells = [cell for group in surfaces.groups for cell in group.group.cells]
        rows, columns = _keyed(analysis, "surface_population", cells)
    else:
        rows, columns = _each_subject(analysis)
    return _laid_out(analysis, rows, columns, choice, is_map), is_mean


def _each_subject(analysis: Analysis) -> tuple[pd.DataFrame, Columns]:
    cells = [{"subject": row.subject, **row.cell} for row in analysis.estimates]
    return _keyed(analysis, "surfaces", cells)


def _curves(analysis: Analysis, figure: _Figure, **options: Any) -> Callable[..., Any]:
    """Fill in the arguments of `plot_surface` that follow from the figure's layout."""
    assert analysis.surfaces and figure.choice.x
    grid = analysis.surfaces.grid
    x = figure.choice.x
    hue = figure.choice.hue
    key = figure.columns.key
    labels: dict[Any, str] = figure.columns.labels(x, hue)
    if hue and hue in grid.levels:
        labels |= {level: f"{float(f'{level:.3g}'):g}" for level in grid.levels[hue]}
    log_x = next(axis.logarithmic for axis in grid.model.over if axis.name == x)
    options |= {"log_x": log_x, "log_y": grid.along.logarithmic}
    return partial(plot_surface, x=key(x), hue=hue and key(hue), labels=labels, **options)


def _marks(figure: _Figure) -> dict[str, Any]:
    """Give what a caption must explain."""
    rows = figure.rows
    return {
        "held": figure.held,
        "censored": "censored" in rows and (rows["censored"] != "").any(),
        "untried": are_untried(rows).any(),
    }


def _axis_words(analysis: Analysis) -> str:
    assert analysis.surfaces
    along = analysis.surfaces.grid.along.name
    unit = analysis.config.unit(along)
    return analysis.naming.axis(f"{analysis.naming.words(along)} threshold", unit)


def curve_panels(analysis: Analysis, choice: Choice) -> Panels:
    """Lay out thresholds along one dimension, with their bands.

    Over just one dimension, a mean has each subject's curve beside it, and a curve that has
    its panel to itself has its trials.

    Raises:
        UserError: If there is no such column or level.
    """
    surfaces = analysis.surfaces
    assert surfaces
    figure, is_mean = _thresholds(analysis, choice, is_map=False)
    limits = surfaces.grid.along.from_unit(np.array([-_BEYOND, 1 + _BEYOND]))
    plot = _curves(analysis, figure, limits=tuple(limits), y_label=_axis_words(analysis))
    beside = {}
    if len(surfaces.grid.levels) == 1 and is_mean:
        subjects = _each_subject(analysis)[0].query("counted")
        for name in figure.choice.where or ():
            key = figure.columns.key(name)
            subjects = subjects[subjects[key].isin(figure.rows[key])]
        beside["subjects"] = subjects
    elif len(surfaces.grid.levels) == 1 and not figure.choice.hue:  # or they would overlap
        beside["trials"] = _trials(surfaces, figure, everyone=True)
    panels = list(figure.each())
    draw = [
        partial(plot, rows, **{name: _within(frame, panel) for name, frame in beside.items()})
        for _, panel, rows in panels
    ]
    has_model = "model_estimate" in figure.rows and figure.rows["model_estimate"].notna().any()
    caption = phrases("surfaces").curves(
        is_mean=is_mean,
        beside=list(beside),
        counts="trials" in beside and beside["trials"]["trials"].max() > 1,
        level=surfaces.grid.model.level,
        model=surfaces.models.model.name if surfaces.models and has_model else "",
        cut=figure.rows["low"].min() < limits[0] or figure.rows["high"].max() > limits[1],
        **_marks(figure),
    )
    return Panels(list(draw), [title for title, _, _ in panels], caption)


def map_panels(analysis: Analysis, choice: Choice) -> Panels:
    """Lay out thresholds as colours, over the dimensions that `x` and `hue` name.

    Raises:
        UserError: If there is no such column or level, or the surface has only one dimension.
    """
    surfaces = analysis.surfaces
    assert surfaces
    grid = surfaces.grid
    figure, is_mean = _thresholds(analysis, choice, is_map=True)
    x = figure.choice.x or ""
    y = figure.choice.hue or ""
    logarithmic = {axis.name: axis.logarithmic for axis in grid.model.over}
    estimates = figure.rows["estimate"]
    plot = partial(
        plot_surface_map,
        x=figure.columns.key(x),
        y=figure.columns.key(y),
        limits=(estimates.min(), estimates.max()),
        log_x=logarithmic[x],
        log_y=logarithmic[y],
        log_colour=grid.along.logarithmic,
        labels=figure.columns.labels(x, y) | {"estimate": _axis_words(analysis)},
    )
    # With more dimensions, few of the trials lie in the plane that is drawn.
    trials = _trials(surfaces, figure, not is_mean) if len(grid.levels) == 2 else None
    panels = list(figure.each())
    draw = [
        partial(
            plot,
            rows,
            trials=None if trials is None else _within(trials, panel),
            colour_bar=place == min(len(panels), 3 if len(panels) != 4 else 4),
        )
        for place, (_, panel, rows) in enumerate(panels, 1)
    ]
    caption = phrases("surfaces").map(is_mean, trials is not None, **_marks(figure))
    return Panels(list(draw), [title for title, _, _ in panels], caption)


def difference_panels(analysis: Analysis, choice: Choice) -> Panels:
    """Lay out the ratio or the difference of each pair of cells, along one dimension."""
    assert analysis.surfaces
    cells = []
    for row, _ in (pair for group in analysis.surfaces.groups for pair in group.differences):
        first = analysis.config.analysis.labels.get(row.first, row.first)
        words = [
            f"{analysis.naming.level(row.factor, row.second)} versus {first}",
            analysis.naming.cell(row.cell),
        ]
        cells.append({_PAIR: ", ".join(filter(None, words))})
    if not cells:
        raise UserError("this analysis has no two cells whose surfaces could be compared")
    return _comparison(analysis, "surface_differences", cells, choice, "")


def disagreement_panels(analysis: Analysis, choice: Choice) -> Panels:
    """Lay out how far the thresholds lie from the model's, for all subjects or for each."""
    surfaces = analysis.surfaces
    if not (surfaces and surfaces.models and surfaces.comparisons):
        raise UserError(
            "this analysis has no model whose thresholds a surface could be set against"
        )
    cells = [{"subject": one.subject, **one.band.cell} for one in surfaces.comparisons]
    where = dict(choice.where or {})
    if cells[0]["subject"] == EVERYONE and "subject" not in (choice.hue, choice.col, *where):
        choice = replace(choice, where=where | {"subject": EVERYONE})
    return _comparison(analysis, "disagreements", cells, choice, surfaces.models.model.name)


def _comparison(
    analysis: Analysis, table: str, cells: Sequence[Mapping[str, str]], choice: Choice, model: str
) -> Panels:
    assert analysis.surfaces
    say = phrases("surfaces")
    quantity = analysis.surfaces.quantity
    figure = _laid_out(analysis, *_keyed(analysis, table, cells), choice, is_map=False)
    plot = _curves(
        analysis, figure, reference=int(quantity.log), y_label=say.comparison_axis(quantity, model)
    )
    panels = list(figure.each())
    titles = [title for title, _, _ in panels]
    if not model and not figure.panels.count(_PAIR):
        only = str(figure.rows[figure.columns.key(_PAIR)].iloc[0])
        titles = [", ".join(filter(None, [only, title])) for title in titles]
    caption = say.comparison(quantity, model, **_marks(figure))
    return Panels([partial(plot, rows) for _, _, rows in panels], titles, caption)


FIGURES = {
    "surface": curve_panels,
    "map": map_panels,
    "surface_differences": difference_panels,
    "disagreements": disagreement_panels,
}
