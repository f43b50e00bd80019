"""How well each method measures: bias, RMS error and coverage against trials."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engine import Parameter
from engine.arrays import Array
from engine.inference.means import margin_of_error
from experiments.reports.panels import Panel, Series
from experiments.reports.report import Fields, Report
from experiments.reports.wording import listed
from experiments.simulation.model_recovery import proportion
from experiments.simulation.recovery import Recovery, estimate_points

_FIT = "posterior mean"
_LEVEL = "level"  # what a rule's own estimate measures, if no parameter is like it


@dataclass(frozen=True)
class _Errors:
    """One estimator's, of shape (observers, `estimate_points`); NaN where it gave nothing."""

    method: str
    truth: str
    quantity: str
    estimator: str
    logarithmic: bool
    errors: Array
    covered: Array | None


def accuracy(results: Recovery) -> list[Fields]:
    """List each estimator's errors at each number of trials, in log10 units on a log grid."""
    rows = []
    for each in _estimators(results):
        for place, trials in enumerate(estimate_points(results.trials, len(results.models))):
            errors = each.errors[np.isfinite(each.errors[:, place]), place]
            if 2 * len(errors) < results.observers:
                continue  # the few with an estimate are not like the rest
            row = {"method": each.method, "true_model": each.truth, "quantity": each.quantity}
            row |= {"estimator": each.estimator, "scale": "log10" if each.logarithmic else "linear"}
            numbers = {"trials": trials, "observers": len(errors)} | _error_sizes(errors)
            if each.covered is not None:
                numbers |= proportion(int(each.covered[:, place].sum()), len(errors), "coverage")
            rows.append(row | numbers)
    return rows


def parameter_recovery(results: Recovery) -> list[Fields]:
    """List the errors of the final posterior means, in each parameter's own units."""
    rows = []
    for (method, truth), table in results.tables.items():
        for index, parameter in enumerate(results.design.model(truth).free):
            true = results.values[parameter.name]
            mean, low, high = table.estimates[:, -1, index, :3].T
            rows.append(
                {"method": method, "true_model": truth, "parameter": parameter.name}
                | _error_sizes(mean - true)
                | proportion(int(((low <= true) & (true <= high)).sum()), len(true), "coverage")
            )
    return rows


def _error_sizes(errors: Array) -> Fields:
    rmse = float(np.sqrt((errors**2).mean()))
    return {
        "bias": float(errors.mean()),
        "bias_margin": margin_of_error(errors),
        "rmse": rmse,
        "rmse_margin": margin_of_error(errors**2) / max(2 * rmse, 1e-300),
    }


def _estimators(results: Recovery) -> Iterator[_Errors]:
    for (method, truth), table in results.tables.items():
        free = results.design.model(truth).free
        for index, parameter in enumerate(free):
            true, log = results.values[parameter.name][:, None], parameter.logarithmic
            mean, low, high = np.moveaxis(table.estimates[:, :, index, :3], -1, 0)
            errors = _scaled(mean, log) - _scaled(true, log)
            covered = (low <= true) & (true <= high)
            yield _Errors(method, truth, parameter.name, _FIT, log, errors, covered)
        aims, tracks = table.rule_aims, results.methods[method].tracks
        if len(tracks) == 1 and np.isfinite(aims).any():
            like = next((p for p in free if _follows(aims, results.values[p.name], p)), None)
            log = bool(like and like.logarithmic)
            errors = _scaled(table.rule_estimates, log) - _scaled(aims[:, None], log)
            name = tracks[0].rule.estimate_name
            yield _Errors(method, truth, like.name if like else _LEVEL, name, log, errors, None)


def _scaled(values: Array, logarithmic: bool) -> Array:
    return np.log10(np.where(values > 0, values, np.nan)) if logarithmic else values


def _follows(aims: Array, true: Array, parameter: Parameter) -> bool:
    """Say whether the level that a rule aims at goes one for one with a parameter."""
    aims, true = (_scaled(values, parameter.logarithmic) for values in (aims, true))
    known = np.isfinite(aims - true)
    if known.sum() < 2:
        return False
    offsets, spread = (aims - true)[known], true[known].std()
    return bool(offsets.std() < 0.5 * spread and abs(offsets.mean()) < 2 * spread)


def accuracy_findings(results: Recovery, rows: list[Fields]) -> list[str]:
    """Say each method's final errors in the targets, or in every parameter if none is named."""
    targets = {name for m in results.methods.values() for d in m.tracks for name in d.targets}
    findings = []
    for method in results.methods:
        final = [r for r in rows if r["method"] == method and r["trials"] == results.trials]
        fitted = [r for r in final if r["estimator"] == _FIT]
        fitted = [r for r in fitted if r["quantity"] in targets] or fitted
        errors = listed([f"{_rmse(r)} in {_label(results, r)}" for r in fitted] or ["nil"])
        text = f"{method}: after {results.trials:,} trials the root-mean-square error is {errors}."
        own = [row for row in final if row["estimator"] != _FIT]
        for row in own:
            text += f" That of its {row['estimator']} is {_rmse(row)}"
            if left_out := results.observers - row["observers"]:
                text += f", leaving out {left_out} with none or with a level beyond the stimuli"
            text += "."
        if not own and np.isfinite(results.tables[method, results.models[0]].rule_estimates).any():
            name = results.methods[method].tracks[0].rule.estimate_name
            text += f" Its {name} is not judged: most observers have none, or no such level."
        length = results.tables[method, results.models[0]].stopped_at.mean()
        if length < results.trials:
            text += f" Its own stop would come after {length:.0f} trials on average."
        findings.append(text)
    return findings


def _rmse(row: Fields) -> str:
    margin = f" ± {row['rmse_margin']:.1g}" if row["observers"] > 1 else ""
    return f"{row['rmse']:.2g}{margin}"


def add_accuracy(report: Report, results: Recovery, rows: list[Fields]) -> None:
    """Add the figure and table of `accuracy`. With rival models, only RMS errors are drawn."""
    rivals, groups = len(results.models) > 1, dict[tuple[str, str], list[Fields]]()
    for row in rows:
        groups.setdefault((row["true_model"], row["quantity"]), []).append(row)
    names = {"bias": "Bias", "rmse": "RMS error", "coverage": "Coverage of 95% intervals"}
    panels = [
        Panel(
            _label(results, group[0]) + (f"; true: {truth}" if rivals else ""),
            "Trials",
            names[measure],
            _curves(results, group, measure),
            _limits(group, measure),
            whole_x=True,
        )
        for (truth, _), group in groups.items()
        for measure in (["rmse"] if rivals else names)
    ]
    caption = "Errors of the posterior means under the true model, with 95% intervals."
    if any(row["estimator"] != _FIT for row in rows):
        caption += (
            " A dashed curve is a rule's own estimate, which uses no model. It is held against the "
            "level that the rule aims at, such as 79% for a 3-down 1-up staircase, and leaves out "
            "observers who have no estimate yet or whose level is beyond the stimuli."
        )
    report.figure("accuracy", caption, panels, 4 if rivals else 3)
    worded = [{key.replace("_", " "): value for key, value in row.items()} for row in rows]
    report.table("accuracy", "The values drawn.", worded, shown=False)


def _label(results: Recovery, row: Fields) -> str:
    name = row["quantity"]
    return f"log10 {name}" if row["scale"] == "log10" else results.study.config.label(name)


def _limits(rows: list[Fields], measure: str) -> tuple[float, float] | None:
    if measure == "coverage":
        return min(0.5, *(row.get("low", 1) - 0.02 for row in rows)), 1.01
    highest = max(row["rmse"] for row in rows)
    return (0, 1.15 * highest) if measure == "rmse" and highest else None


def _curves(results: Recovery, rows: list[Fields], measure: str) -> list[Series]:
    curves: dict[tuple[str, str], list[Fields]] = {}
    for row in rows:
        if measure in row:
            curves.setdefault((row["method"], row["estimator"]), []).append(row)
    series = []
    if (ideal := {"bias": 0, "coverage": 0.95}.get(measure)) is not None:
        series.append(Series([0, results.trials], [ideal, ideal], style="faint"))
    for (method, estimator), points in curves.items():
        trials, values = (np.array([row[key] for row in points]) for key in ("trials", measure))
        if measure == "coverage":
            low, high = (np.array([row[end] for row in points]) for end in ("low", "high"))
        else:
            margins = np.array([row[f"{measure}_margin"] for row in points])
            low, high = values - margins, values + margins
        colour, fitted = list(results.methods).index(method), estimator == _FIT
        label = method if fitted else f"{method}, {estimator}"
        series.append(
            Series(trials, values, label, "line" if fitted else "dashed", colour, (low, high))
        )
    return series
