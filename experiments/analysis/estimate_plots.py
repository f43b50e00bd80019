"""Figures of estimates: by condition, over days, against a dimension, or subject by subject."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from engine.group.contrasts import Cell
from engine.inference.censoring import opened
from experiments.analysis.analysis import Analysis
from experiments.analysis.panels import Choice, Columns, Panels, within
from experiments.analysis.rows import PopulationMean, SubjectEstimate
from experiments.errors import UserError, choose_from
from experiments.reports.figures.estimates import plot_estimates
from experiments.reports.figures.layout import Draw
from experiments.reports.prose import phrases

_CROWDED = 0.02  # the gap between two levels, as a share of the axis
_MOST_NAMED = 12  # levels that can be spaced evenly, each with its own label
Marks = list[tuple[Cell, PopulationMean | SubjectEstimate]]


def estimate_panels(analysis: Analysis, name: str, choice: Choice) -> Panels:
    """Lay out one quantity's means with each subject beside them, or each subject's own intervals.

    Raises:
        UserError: If there is no such quantity, column or level.
    """
    for part in analysis.parts:
        if name in part.figures:
            return part.figures[name](part, choice)
    for beside in analysis.parts[1:]:
        if any(quantity.name == name for quantity in beside.quantities):
            analysis = beside
    groups = [group for group in analysis.groups if group.quantity.name == name]
    if not groups:
        if models := {row.model for row in analysis.estimates if row.name == name} - {
            analysis.model
        }:
            raise UserError(
                f"{name} belongs to the {min(models)} model, but the results are for the model "
                f"{analysis.model}; to change that, set analysis.model"
            )
        known = dict.fromkeys(g.quantity.name for part in analysis.parts for g in part.groups)
        raise UserError(
            f"there are no estimates of {name} to draw; {choose_from(str(name), known)}"
        )
    quantity = groups[0].quantity
    analysis = replace(analysis, layout=groups[0].layout)
    singles: Marks = [
        ({**row.cell, "subject": row.subject}, row) for group in groups for row in group.estimates
    ]
    means: Marks = [(row.cell, row) for group in groups for row in group.population]
    levels = {k: list(analysis.layout.levels[k]) for k in means[0][0]}
    levels["subject"] = list(dict.fromkeys(cell["subject"] for cell, _ in singles))
    choice = choice.checked(levels)
    if _has_days_in_some_sessions(levels) and len(choice.left_over(["session", "day"])) == 2:
        singles, means, levels = _days_within_sessions(analysis, singles, means, levels)
    singles = [mark for mark in singles if choice.keeps(mark[0])]
    if not singles:
        raise UserError(f"there are no estimates of {name} where {choice.where}")
    varying = [k for k in levels if k != "subject" and len({cell[k] for cell, _ in singles}) > 1]
    # If only one level of a factor has estimates, the figure must still say which.
    varying = varying or choice.left_over([k for k in analysis.layout.factors if k in levels])
    if analysis.config.factors:  # the design's own factors have the first claim on the x axis
        varying.sort(key=lambda name: name not in analysis.settings.apart)
    choice = _completed(choice, varying)
    assert choice.x
    several = any(group.subjects > 1 for group in groups)
    by_subject = "subject" in (choice.x, choice.hue, choice.col, *(choice.where or ()))
    marks = [m for m in means if choice.keeps(m[0])] if several and not by_subject else singles
    if marks is not singles:  # the dots beside a mean are what it is the mean of
        singles = [
            (cell, row._replace(estimate=row.averaged) if isinstance(row, SubjectEstimate) else row)
            for cell, row in singles
        ]
    columns = Columns(analysis.naming, levels)
    draw: list[Draw] = []
    titles = []
    is_prediction = False
    for title, panel in columns.panels([cell for cell, _ in marks], choice.with_panels(varying)):
        frame, x_label, log_x = _frame(analysis, columns, marks, panel, choice)
        others = {}
        # Along a dimension of the model nothing was measured level by level: it is a prediction.
        if is_prediction := choice.x in analysis.layout.held and _is_numeric(
            frame, columns, choice
        ):
            others["lines"] = frame
        elif marks is not singles:
            others["subjects"] = _frame(analysis, columns, singles, panel, choice)[0]
        plot = partial(
            plot_estimates,
            frame[:0] if is_prediction else frame,
            columns.key(choice.x),
            choice.hue and columns.key(choice.hue),
            log_x=log_x,
            log_y=quantity.log,
            y_label=analysis.naming.axis(quantity.brief or quantity.words, quantity.unit),
            labels=columns.labels(choice.x, choice.hue) | {columns.key(choice.x): x_label},
            **others,
        )
        draw.append(plot)
        titles.append(title)
    caption = phrases("captions").estimates(
        means=marks is not singles,
        geometric=quantity.log,
        prediction=is_prediction,
        intervals=any(row.low <= row.high for _, row in marks),
        censored=any(row.censored for _, row in singles),
        lacking=any(group.lacks_cells for group in groups),
        level_only=any(group.censored_means.means.has_level_only for group in groups),
        in_full=quantity.words if quantity.brief not in ("", quantity.words) else "",
    )
    return Panels(draw, titles, caption)


def _is_numeric(frame: pd.DataFrame, columns: Columns, choice: Choice) -> bool:
    return bool(frame[columns.key(choice.x or "")].dtype.kind == "f")


def _completed(choice: Choice, varying: Sequence[str]) -> Choice:
    """The last column goes along x, and the one before it sets the colours."""
    left = choice.left_over(varying)
    if choice.x is None:
        choice = replace(choice, x=left.pop() if left else "subject")
    if choice.hue is None and left:
        choice = replace(choice, hue=left.pop())
    return choice


def _has_days_in_some_sessions(levels: dict[str, list[str]]) -> bool:
    return "session" in levels and "" in levels.get("day", ())


def _days_within_sessions(
    analysis: Analysis, singles: Marks, means: Marks, levels: dict[str, list[str]]
) -> tuple[Marks, Marks, dict[str, list[str]]]:
    """Put pre, train 1, train 2 and post along one axis."""

    def merged(cell: Cell) -> Cell:
        others = {name: level for name, level in cell.items() if name not in ("session", "day")}
        return others | {"session": f"{cell['session']} {cell['day']}".strip()}

    def place(cell: Cell) -> list[int]:
        return analysis.layout.place({name: cell[name] for name in ("session", "day")})

    order = [merged(cell)["session"] for cell in sorted((cell for cell, _ in means), key=place)]
    others = {name: each for name, each in levels.items() if name not in ("session", "day")}
    singles, means = ([(merged(cell), row) for cell, row in marks] for marks in (singles, means))
    return singles, means, others | {"session": list(dict.fromkeys(order))}


def _frame(
    analysis: Analysis, columns: Columns, marks: Marks, panel: Cell, choice: Choice
) -> tuple[pd.DataFrame, str, bool]:
    """Give one panel's frame, the words on its x axis, and whether that is logarithmic."""
    assert choice.x
    layout = analysis.layout
    marks = [mark for mark in marks if within(mark[0], panel)]
    cells = [cell for cell, _ in marks]
    frame = columns.frame(cells, [choice.x, choice.hue])
    ends = [opened(row.low, row.high, row.censored) for _, row in marks]
    frame["estimate"] = [row.estimate for _, row in marks]
    frame["low"] = [low for low, _ in ends]
    frame["high"] = [high for _, high in ends]
    frame["censored"] = [row.censored for _, row in marks]
    name, numbers = layout.covariates.get(choice.x) or (choice.x, layout.numbers(choice.x))
    # Numbers get a numeric axis, if there are three.
    is_numeric = numbers and len(numbers) > 2 and numbers.keys() >= set(columns.levels[choice.x])
    if not numbers or not is_numeric or choice.x in (*layout.by, choice.hue):
        return frame, analysis.config.axis(choice.x), False
    places = np.unique(list(numbers.values()))
    log_x = name.casefold() != "day" and layout.is_logarithmic(name, places.tolist())
    # Levels such as 0, 0.002, 0.004 and 0.5 would print over each other on either scale.
    are_crowded = not log_x and np.diff(places).min(initial=np.inf) < _CROWDED * np.ptp(places)
    is_free = name == choice.x and name not in (*layout.held, *layout.scales)
    if are_crowded and is_free and len(places) <= _MOST_NAMED:
        return frame, analysis.config.axis(choice.x), False
    frame[columns.key(choice.x)] = [numbers[cell[choice.x]] for cell in cells]
    return frame, analysis.config.axis(name), log_x
