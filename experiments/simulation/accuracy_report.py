"""The part of a simulation's report that words and draws `parameter_recovery.accuracy`."""

import numpy as np

from experiments.reports.panels import Panel, Series
from experiments.reports.report import Fields, Report
from experiments.reports.wording import listed
from experiments.simulation.parameter_recovery import POSTERIOR_MEAN
from experiments.simulation.recovery import Recovery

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
        text += f" That of its {row['estimator']} is {_rmse(row)}"
        if left_out := recovery.observers - row["observers"]:
            text += f", leaving out {left_out} with none or with a level beyond the stimuli"
        text += "."
    table = recovery.tables[method, recovery.models[0]]
    if not of_rule and np.isfinite(table.rule_estimates).any():
        name = recovery.methods[method].tracks[0].rule.estimate_name
        text += f" Its {name} is not judged: most observers have none, or no such level."
    if table.stopped_at.mean() < recovery.trials:
        text += f" Its own stop would come after {table.stopped_at.mean():.0f} trials on average."
    return text


def add_accuracy(report: Report, recovery: Recovery, rows: list[Fields]) -> None:
    """Add the figure and the table. With several models, only RMS errors are drawn."""
    several_models = len(recovery.models) > 1
    panels = []
    for (true_model, _), drawn in _grouped(rows, "true_model", "quantity").items():
        title = _label(recovery, drawn[0])
        if several_models:
            title += f"; true: {true_model}"
        for measure in ["rmse"] if several_models else _AXIS_LABELS:
            curves = _curves(recovery, drawn, measure)
            limits = _y_limits(drawn, measure)
            panels.append(
                Panel(title, "Trials", _AXIS_LABELS[measure], curves, limits, whole_x=True)
            )
    caption = "Errors of the posterior means under the true model, with 95% intervals."
    if any(row["estimator"] != POSTERIOR_MEAN for row in rows):
        caption += (
            " A dashed curve is a rule's own estimate, which uses no model. It is held against the "
            "level that the rule aims at, such as 79% for a 3-down 1-up staircase, and leaves out "
            "observers who have no estimate yet or whose level is beyond the stimuli."
        )
    report.figure("accuracy", caption, panels, 4 if several_models else 3)
    worded = [{key.replace("_", " "): value for key, value in row.items()} for row in rows]
    report.table("accuracy", "The values drawn.", worded, shown=False)


def _grouped(rows: list[Fields], *keys: str) -> dict[tuple[str, ...], list[Fields]]:
    groups: dict[tuple[str, ...], list[Fields]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def _rmse(row: Fields) -> str:
    margin = f" ± {row['rmse_margin']:.1g}" if row["observers"] > 1 else ""
    return f"{row['rmse']:.2g}{margin}"


def _label(recovery: Recovery, row: Fields) -> str:
    name = row["quantity"]
    return f"log10 {name}" if row["scale"] == "log10" else recovery.study.config.label(name)


def _y_limits(rows: list[Fields], measure: str) -> tuple[float, float] | None:
    if measure == "coverage":
        return min(0.5, *(row.get("low", 1) - 0.02 for row in rows)), 1.01
    highest = max(row["rmse"] for row in rows)
    return (0, 1.15 * highest) if measure == "rmse" and highest else None


def _curves(recovery: Recovery, rows: list[Fields], measure: str) -> list[Series]:
    series = []
    if measure in _IDEAL:
        series.append(Series([0, recovery.trials], [_IDEAL[measure]] * 2, style="faint"))
    measured = [row for row in rows if measure in row]
    for (method, estimator), points in _grouped(measured, "method", "estimator").items():
        columns = {key: np.array([row[key] for row in points]) for key in points[0]}
        x = columns["trials"]
        y = columns[measure]
        if measure == "coverage":
            interval = (columns["low"], columns["high"])
        else:
            interval = (y - columns[f"{measure}_margin"], y + columns[f"{measure}_margin"])
        colour = list(recovery.methods).index(method)
        if estimator == POSTERIOR_MEAN:
            series.append(Series(x, y, method, "line", colour, interval))
        else:
            series.append(Series(x, y, f"{method}, {estimator}", "dashed", colour, interval))
    return series
