"""Figures of estimates: by condition, over days, against a dimension, or subject by subject."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.arrays import Array
from engine.group.differences import lines
from engine.inference.censoring import OpenSide
from experiments.analysis.naming import axis_words, cell_words
from experiments.analysis.population import PopulationParameter
from experiments.analysis.quantities import DAY, Quantity
from experiments.config.schema.study import StudyConfig
from experiments.reports.panels import Panel, Series, Style, as_one_line
from experiments.tables.numbers import loose_number

_MOST_LINES = 7  # the palette's colours


def estimate_panels(
    config: StudyConfig, quantity: Quantity, population: PopulationParameter | None = None
) -> list[Panel]:
    """Draw each subject faintly and their mean boldly, against the last of the cells' columns."""
    if not quantity.cells:
        return []
    if not quantity.cells[0]:
        return [_by_subject(quantity, population)] if quantity.subjects[1:] else []
    along = list(quantity.cells[0])[-1]
    means = np.transpose([quantity.average(column) for column in range(len(quantity.cells))])
    means = population.means if population else means
    x, axis = _x_axis(config, quantity, along)
    each, reach = list(lines(quantity.cells, along)), _reach(quantity)
    y_label, panels = axis_words(quantity.words, quantity.unit), []
    for start in range(0, min(len(each), 6 * _MOST_LINES), _MOST_LINES):
        series = []
        for colour, (cell, members) in enumerate(each[start : start + _MOST_LINES]):
            members = sorted(members, key=lambda member: x[member])
            places = x[members] + (
                0.06 * (colour - (min(len(each), _MOST_LINES) - 1) / 2)
                if axis["x_names"] or axis["whole_x"]
                else 0
            )
            series += _subjects(quantity, members, places, colour)
            (mean, low, high), label = means[:, members], cell_words(config, cell)
            series.append(Series(places, mean, label, "joined", colour, (low, high), reach=reach))
        panels.append(Panel("", y_label=y_label, series=series, log_y=quantity.log, **axis))
    return panels


def _x_axis(config: StudyConfig, quantity: Quantity, along: str) -> tuple[Array, dict[str, Any]]:
    """Each cell's place, and the panel's keys. Numbers get a numeric axis, if there are three."""
    levels, twin = [cell[along] for cell in quantity.cells], quantity.layout.twins.get(along)
    numbers = [twin.values.get(level) if twin else loose_number(level) for level in levels]
    if None in numbers or len({*numbers}) < 3 or along in quantity.layout.by:
        order = sorted({*levels}, key=lambda level: quantity.layout.place({along: level}))
        names = [config.analysis.labels.get(level, level) for level in order]
        axis = {"x_label": config.axis(along), "x_names": names, "whole_x": False}
        return np.array([order.index(level) for level in levels], float), axis
    x, name = np.array(numbers), twin.name if twin else along
    grid, whole = config.grid(name), name.casefold() == DAY
    steps = np.diff(np.unique(x))
    log = x.min() > 0 and not whole and bool((grid and grid.log) or steps[-1] > 2.5 * steps[0])
    return x, {"x_label": config.axis(name), "x_names": (), "whole_x": whole, "log_x": log}


def _subjects(quantity: Quantity, members: Sequence[int], x: Array, colour: int) -> list[Series]:
    if len(quantity.subjects) < 2:
        return []
    joined = as_one_line(x, quantity.estimates.value[:, members])
    series = [Series(*joined, "", style, colour) for style in ("faint", "faint points")]
    places = {tuple(quantity.cells[m].values()): place for m, place in zip(members, x, strict=True)}
    marks: dict[OpenSide, Style] = {"above": "at least", "below": "at most"}
    for side, style in marks.items():
        entries = [
            e for e in quantity.censored if e.censored == side and tuple(e.cell.values()) in places
        ]
        if entries:
            at = [places[tuple(entry.cell.values())] for entry in entries]
            series.append(Series(at, [entry.value for entry in entries], "", style, colour))
    return series


def _reach(quantity: Quantity) -> tuple[float, float]:
    """A very long interval is drawn only as far as keeps the rest readable."""
    low, high = np.nanmin(quantity.estimates.value), np.nanmax(quantity.estimates.value)
    reach = 2 * max(high - low, abs(low), abs(high))
    return (low / 5, high * 5) if quantity.log else (low - reach, high + reach)


def _by_subject(quantity: Quantity, population: PopulationParameter | None) -> Panel:
    estimates, count = quantity.estimates, len(quantity.subjects)
    order, x = estimates.value[:, 0].argsort(), np.arange(count)
    own = np.array([estimates.value, estimates.low, estimates.high])[:, order, 0]
    mean, low, high = population.means[:, 0] if population else quantity.average(0)
    band, reach = ([low, low], [high, high]), _reach(quantity)
    series = [
        Series([-0.5, count - 0.5], [mean, mean], "population", "line", 0, band, reach=reach),
        Series(
            x - 0.12 * bool(population),
            own[0],
            "each subject alone",
            "points",
            None,
            (own[1], own[2]),
            reach=reach,
        ),
    ]
    if population:
        rows = [population.subjects.index(quantity.subjects[row]) for row in order]
        shrunken = population.members[:, rows]
        series.append(Series(x + 0.12, shrunken[0], "shrunken", "points", 1))
    names = [quantity.subjects[row].removeprefix("sub-") for row in order]
    y_label = axis_words(quantity.words, quantity.unit)
    return Panel(
        "", "Subject, in order of estimate", y_label, series, log_y=quantity.log, x_names=names
    )
