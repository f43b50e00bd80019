"""The part of a simulation's report that words and draws `parameter_recovery.accuracy`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from experiments.reports.figures.axes import number_axis, numbers
from experiments.reports.figures.levels import NO_LABELS, Hue
from experiments.reports.figures.lines import draw_line, draw_reference
from experiments.reports.report import Fields, Report
from experiments.reports.wording import listed
from experiments.simulation.parameter_recovery import POSTERIOR_MEAN
from experiments.simulation.recovery import Recovery

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_AXIS_LABELS = {"bias": "Bias", "rmse": "RMS error", "coverage": "Coverage of 95% intervals"}
_IDEAL = {"bias": 0, "coverage": 0.95}


def accuracy_finding(recovery: Recovery, rows: list[Fields], method: str) -> str:
    """Word a method's final errors in the tracks' targets, or else in every parameter."""
    tracks = [track for each in recovery.methods.values() for track in each.tracks]
    targets = {name for track in tracks for name in track.targets}
    final = [row for row in rows if row["method"] == method and row["trials"] == recovery.trials]
    of_rule = [row for row in final if row["estimator"] != POSTERIOR_MEAN]
    of_model = [row for row in final if row["estimator"] == POSTERIOR_MEAN]
    of_targets = [row for row in of_model if row["quantity"] in targets] or of_model
    errors = listed([f"{_rmse(row)} in {_label(recovery, row)}" for row in of_targets] or ["nil"])
    text = f"{method}: after {recovery.trials:,} trials the root-mean-square error is {errors}."
    for row in of_rule:
        text += f" The error of its {row['estimator']} is {_rmse(row)}"
        if left_out := recovery.observers - row["observers"]:
            text += (
                f", leaving out {left_out} observers who had no estimate or whose true level was "
                "outside the range of the stimuli"
            )
        text += "."
    table = recovery.tables[method, recovery.models[0]]
    if not of_rule and np.isfinite(table.rule_estimates).any():
        name = recovery.methods[method].tracks[0].rule.estimate_name
        text += (
            f" Its {name} is not assessed, because most observers have no estimate, or never reach "
            "the level that the rule aims at."
        )
    if table.stopped_at.mean() < recovery.trials:
        text += (
            f" Its stopping rule would end the track after {table.stopped_at.mean():.0f} trials on "
            "average."
        )
    return text


def add_accuracy(report: Report, recovery: Recovery, rows: list[Fields]) -> None:
    """Add the figure and the table. With several models, only RMS errors are drawn."""
    import pandas as pd  # slow to import

    if not rows:
        return
    several_models = len(recovery.models) > 1
    table = pd.DataFrame(rows).astype({"method": pd.CategoricalDtype(list(recovery.methods))})
    if "coverage" not in table:  # a rule's own estimate has no interval
        table["coverage"] = np.nan
    draw = []
    titles = []
    for (true_model, _), drawn in table.groupby(["true_model", "quantity"], sort=False):
        title = _label(recovery, drawn.iloc[0])
        if several_models:
            title += f"; true: {true_model}"
        for measure in ["rmse"] if several_models else _AXIS_LABELS:
            draw.append(partial(_plot_accuracy, drawn, measure))
            titles.append(title)
    caption = "Errors of the posterior means under the true model, with 95% intervals."
    if any(row["estimator"] != POSTERIOR_MEAN for row in rows):
        caption += (
            " A dashed curve is a rule's own estimate, which uses no model. It is compared with "
            "the level that the rule aims at, such as 79% for a 3-down 1-up staircase, and leaves "
            "out observers who have no estimate yet or whose level is beyond the stimuli."
        )
    report.figure("accuracy", caption, draw, titles, 4 if several_models else 3)
    worded = [{key.replace("_", " "): value for key, value in row.items()} for row in rows]
    report.table("accuracy", "The values that are drawn above.", worded, shown=False)


def _rmse(row: Fields) -> str:
    margin = f" ± {row['rmse_margin']:.1g}" if row["observers"] > 1 else ""
    return f"{row['rmse']:.2g}{margin}"


def _label(recovery: Recovery, row: Fields) -> str:
    name = row["quantity"]
    return f"log10 {name}" if row["scale"] == "log10" else recovery.study.config.label(name)


def _plot_accuracy(frame: pd.DataFrame, measure: str, ax: Axes) -> None:
    """Draw one measure of one quantity against the number of trials, for each method."""
    if measure in _IDEAL:
        draw_reference(ax, _IDEAL[measure])
    for look, of_method in Hue("method", [frame], NO_LABELS).split(frame.dropna(subset=measure)):
        for estimator, rows in of_method.groupby("estimator", sort=False):
            y = numbers(rows, measure)
            if measure == "coverage":
                band = [numbers(rows, "low"), numbers(rows, "high")]
            else:
                band = [y + sign * numbers(rows, f"{measure}_margin") for sign in (-1, 1)]
            of_rule = replace(look, label=f"{look.label}, {estimator}", dashes="--")
            own = look if estimator == POSTERIOR_MEAN else of_rule
            draw_line(ax, numbers(rows, "trials"), [y, *band], own)
    number_axis(ax, "x", "Trials", numbers(frame, "trials"))
    number_axis(ax, "y", _AXIS_LABELS[measure])
    if measure == "coverage":
        ax.set_ylim(min(0.5, ax.get_ylim()[0]), 1.01)
    elif measure == "rmse" and frame["rmse"].max() > 0:
        ax.set_ylim(0, 1.15 * frame["rmse"].max())
