"""A study's results as rows, for the report's tables and for `--json`."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from engine.group import differences
from engine.group.differences import Cell
from experiments.analysis.fits import ModelComparison
from experiments.analysis.population import Population
from experiments.analysis.quantities import Difference, Quantity
from experiments.analysis.results import Results
from experiments.reports.report import Fields


def group_json(results: Results, result: ModelComparison) -> Fields:
    """Give one entry of `groups`."""
    models = {
        name: {
            "probability": verdict.probability,
            "log_evidence": verdict.log_evidence,
            "grid_probability": verdict.grid_probability,
            "grid_log_evidence": verdict.grid_log_evidence,
            "log_likelihood": verdict.log_likelihood,
            "aic": verdict.aic,
            "parameters": verdict.parameters,
            "intervals": verdict.intervals,
            "widening": verdict.overdispersion,
            "censored": _open_sides(results, result, name),
            "posterior_means": verdict.means,
            "posterior_medians": verdict.medians(results.design.model(name)),
            "measures": list(_measures(results, result, name)),
            "absolute_fit_p": verdict.goodness_of_fit,
            "cautions": list(map(str, results.cautions(result, name))),
        }
        for name, verdict in result.fits.items()
    }
    return {
        "group": result.sample.label,
        "trials": result.sample.data.trials,
        "left_out": dict(result.sample.left_out),
        "finding": result.finding or None,
        "counted": result.counted,
        "rejected_rates": [vars(rate) for rate in result.rejected],
        "models": models,
    } | ({"error": result.reason} if result.reason else {})


def difference_json(found: Difference) -> Fields:
    """Give one entry of `differences`."""
    mean = found.mean
    plain = differences.difference(found.quantity.unscaled, found.contrast)
    assert plain
    entry = {
        "model": found.quantity.model,
        "parameter": found.quantity.name,
        "factor": found.contrast.factor,
        "between": list(found.contrast.between),
        "within": _filled(found.contrast.within),
        "mean": plain.value,
        "low": plain.low,
        "high": plain.high,
        "p": mean.p,
        "adjusted_p": found.adjusted_p,
        "subjects": mean.subjects,
        "paired": mean.paired,
    }
    if found.quantity.log:
        entry["ratio"] = list(found.size)
    if found.of:
        entry["of"] = {"factor": found.of.factor, "between": list(found.of.between)}
    return entry


def difference_row(found: Difference) -> Fields:
    """Give the same as a row of a table."""
    entry, quantity = difference_json(found), found.quantity
    sign = "/" if quantity.log else "−"
    of = f", {found.of.between[1]} {sign} {found.of.between[0]}" if found.of else ""
    row = {"quantity": _titled(quantity) + of, "factor": entry["factor"]}
    row |= dict(zip(("first", "second"), entry["between"], strict=True))
    row |= (
        {"for": ", ".join(f"{k} {v}" for k, v in entry["within"].items())}
        if entry["within"]
        else {}
    )
    row |= {"as": _comparison(quantity)} | _ends("estimate", found.size)
    row |= {"p": entry["p"], "adjusted p": entry["adjusted_p"], "subjects": entry["subjects"]}
    return row | {"paired": "yes" if entry["paired"] else "no"}


def own_differences(found: Sequence[Difference]) -> Iterator[Fields]:
    """Yield each subject's own difference, for those that are paired."""
    for one in (one for one in found if one.mean.paired and one.quantity.subjects[1:]):
        scores = one.quantity.scaled.scores(one.contrast.second - one.contrast.first)
        same = {
            k: v
            for k, v in difference_row(one).items()
            if k in ("quantity", "first", "second", "for", "as")
        }
        for subject, *ends in zip(
            one.quantity.subjects, scores.value, scores.low, scores.high, strict=True
        ):
            if math.isfinite(ends[0]):
                size = np.exp(ends) if one.quantity.log else ends
                yield {"subject": subject} | same | _ends("estimate", size)


def average_rows(quantities: Sequence[Quantity]) -> list[Fields]:
    """Give each quantity's mean over subjects in each cell."""
    return [
        {"quantity": _titled(quantity)}
        | _filled(cell)
        | _ends("mean", quantity.average(column))
        | {"subjects": int(np.isfinite(quantity.estimates.value[:, column]).sum())}
        for quantity in quantities
        for column, cell in enumerate(quantity.cells)
    ]


def population_rows(results: Results, population: Population) -> list[Fields]:
    """Give the population's means and spreads, and the fixed values beside them."""
    label = results.config.label
    return [
        {"parameter": label(name)}
        | _filled(cell)
        | _ends("mean", found.means[:, column])
        | dict(zip(("SD", "SD low", "SD high"), found.spreads[:, column].tolist(), strict=True))
        | {"R-hat": found.r_hat}
        for name, found in population.parameters.items()
        for column, cell in enumerate(population.cells)
    ] + [
        {"parameter": f"{label(p.name)}, fixed", "mean": p.low}
        for p in results.model.parameters
        if not p.free
    ]


def population_json(results: Results, population: Population) -> Fields:
    """Give the same, with each subject's shrunken estimates."""
    keys = ("mean", "low", "high", "sd", "sd_low", "sd_high")
    parameters = population.parameters.items()
    return {
        "model": results.model.name,
        "r_hat": {name: found.r_hat for name, found in parameters},
        "parameters": [
            {"parameter": name, "condition": _filled(cell)} | dict(zip(keys, row, strict=True))
            for name, found in parameters
            for cell, row in zip(
                population.cells, np.vstack([found.means, found.spreads]).T.tolist(), strict=True
            )
        ],
        "subjects": [
            {"parameter": name, "group": result.sample.label} | dict(zip(keys, row, strict=False))
            for name, found in parameters
            for result, row in zip(results.counted, found.members.T.tolist(), strict=True)
        ],
    }


def model_rows(results: Results) -> Iterator[Fields]:
    """Yield how each model fares on each sample."""
    for result in results.every:
        least_aic = min((verdict.aic for verdict in result.fits.values()), default=0)
        for name, verdict in result.fits.items():
            yield (
                result.sample.label
                | _finding(result)
                | {
                    "model": name,
                    "probability": verdict.probability,
                    "log evidence": verdict.log_evidence,
                    "log10 Bayes factor": result.log_bayes_factor(name) / np.log(10),
                    "grid probability": verdict.grid_probability,
                    "grid log evidence": verdict.grid_log_evidence,
                    "log likelihood": verdict.log_likelihood,
                    "AIC": verdict.aic,
                    "ΔAIC": verdict.aic - least_aic,
                    "absolute fit p": verdict.goodness_of_fit,
                }
            )


def random_effect_rows(results: Results) -> Fields:
    """Give how common each model is, by its name; nothing with one observer or one model."""
    effects = results.random_effects
    if effects is None or min(effects.membership.shape) < 2:
        return {}
    return {
        model.name: {
            "expected share": float(effects.frequency[index]),
            "exceedance probability": float(effects.exceedance[index]),
            "protected exceedance probability": float(effects.protected[index]),
        }
        for index, model in enumerate(results.design.models)
    }


def parameter_rows(results: Results, population: Population | None) -> Iterator[Fields]:
    """Yield every sample's estimates, fixed values and shrunken estimates."""
    places = {id(result): place for place, result in enumerate(results.counted)}
    for result in results.every:
        for model, verdict in result.fits.items():
            medians = verdict.medians(results.design.model(model))
            for name, value in verdict.parameters.items():
                row = result.sample.label | _finding(result)
                row |= {"model": model, "parameter": results.config.label(name), "estimate": value}
                if name not in verdict.intervals:
                    yield row | {"note": "fixed"}
                    continue
                row |= _ends("estimate", [value, *verdict.intervals[name]])
                row |= {"posterior mean": verdict.means[name], "posterior median": medians[name]}
                if side := _open_sides(results, result, model).get(name):
                    row |= {"censored": side}
                leading = result.counted and model == results.model.name
                if leading and population and name in population.parameters:
                    own = population.parameters[name].members[:, places[id(result)]].tolist()
                    row |= dict(
                        zip(("shrunken", "shrunken low", "shrunken high"), own, strict=True)
                    )
                yield row | {"note": "shared"} if name in results.settings.shared else row


def measure_rows(results: Results) -> Iterator[Fields]:
    """Yield every sample's thresholds, PSEs and JNDs under each model."""
    for result in results.every:
        for model in result.measures:
            for one in _measures(results, result, model):
                named = {"model": model, "measure": one["measure"]} | one["at"]
                yield (
                    result.sample.label
                    | named
                    | _ends("estimate", [one[k] for k in ("value", "low", "high")])
                    | {"posterior median": one["median"], "censored": one["censored"]}
                )


def ratio_test_rows(results: Results) -> list[Fields]:
    """Give each observer's tests of a difference between their conditions."""
    return [
        observer.label
        | {"model": observer.tested, "parameter": name, "deviance": test.deviance}
        | {"df": test.freedom, "p": test.p, "AIC gain": test.aic_gain}
        for observer in results.observers
        for name, test in observer.tests.items()
    ]


def caution_rows(results: Results) -> Iterator[Fields]:
    """Yield the cautions on each sample's best model, and why any has no fit."""
    for result in (result for result in results.every if result.counted or not result.flaw):
        if not result.fits:
            yield result.sample.label | {"caution": f"no fit exists, because {result.reason}"}
            continue
        for doubt in results.cautions(result):
            yield result.sample.label | {"model": result.best, "caution": str(doubt)}


def _measures(results: Results, result: ModelComparison, model: str) -> Iterator[Fields]:
    texts = results.config.labels
    for one in result.measures.get(model, ()):
        at = {name: texts[name][int(v)] if name in texts else v for name, v in one.held.items()}
        ends = {"value": one.value, "low": one.low, "high": one.high, "median": one.median}
        yield {"measure": one.name, "at": at, **ends, "censored": one.censored or None}


def _open_sides(results: Results, result: ModelComparison, model: str) -> Fields:
    roles = results.roles(results.design.model(model))
    sides = {name: result.open_side(model, roles, name) for name in result.fits[model].censored}
    return {name: side for name, side in sides.items() if side}


def _finding(result: ModelComparison) -> Fields:
    return {"finding": result.finding} if result.flaw else {}


def _filled(cell: Cell) -> Fields:
    return {name: level for name, level in cell.items() if level}


def _comparison(quantity: Quantity) -> str:
    return "second / first" if quantity.log else "second − first"


def _titled(quantity: Quantity) -> str:
    return f"{quantity.name} ({quantity.unit})" if quantity.unit else quantity.name


def _ends(name: str, values: Sequence[float] | np.ndarray) -> Fields:
    return dict(zip((name, "95% low", "95% high"), map(float, values), strict=True))
