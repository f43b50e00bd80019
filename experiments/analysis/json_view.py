"""An analysis as the object that `--json` prints. See docs/reference/result-tables.md."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from engine import Model
from engine.arrays import Array, normalise
from engine.group.contrasts import Cell, holm, pairs
from engine.inference.censoring import opened
from experiments.analysis.analysis import Analysis
from experiments.analysis.cautions import misfits
from experiments.analysis.diagnostics import Diagnosis, Diagnostics
from experiments.analysis.group import GroupEstimates, group_estimates
from experiments.analysis.observer_fit import SampleFit
from experiments.analysis.rows import Difference, PopulationMean
from experiments.reports.report import Fields


def as_json(analysis: Analysis) -> Fields:
    """Give the numbers of an analysis, but for the tables `estimates` and `effects`."""
    fits = analysis.fits
    names = {p.name for p in fits.model.free} if fits else {q.name for q in analysis.quantities}
    of_parameters = [group for group in analysis.groups if group.quantity.name in names]
    of_measures = [group for group in analysis.groups if group.quantity.name not in names]
    numbers: Fields = {
        "groups": [],
        "differences": list(_differences(analysis.model, of_parameters)),
        "measure_differences": list(_differences(analysis.model, of_measures)),
        "interactions": list(_interactions(analysis)),
        "learning": list(_learning(analysis)),
        "learning_differences": list(_learning_differences(analysis)),
        "left_out_subjects": {
            _name(_label(analysis, row.subject, row.cell)): row.reason
            for row in analysis.exclusions
            if not (fits and row.cell.keys() - {*analysis.layout.by, *analysis.layout.groups})
        },
    }
    if fits and analysis.diagnostics:
        for rival in (model for model in fits.design.models if model is not fits.model):
            own = [row for row in fits.estimates if row.counted and row.model == rival.name]
            parameters = [
                q for q in fits.quantities(rival) if q.name in {p.name for p in rival.free}
            ]
            groups = list(group_estimates(parameters, own, analysis.layout))
            numbers["differences"] += _differences(rival.name, groups)
        numbers |= {
            "groups": list(_groups(analysis, analysis.diagnostics)),
            "random_effects": random_effect_rows(analysis),
            "population": _population(analysis, of_parameters),
            "tests": _ratio_tests(analysis, analysis.diagnostics),
        }
    return numbers | analysis.source.numbers


def random_effect_rows(analysis: Analysis) -> dict[str, Fields]:
    """Give how common each model is, by its name; nothing with one observer or one model."""
    effects = analysis.fits.random_effects if analysis.fits else None
    if not (analysis.fits and effects):
        return {}
    return {
        model.name: {
            "expected share": float(effects.frequency[index]),
            "exceedance probability": float(effects.exceedance[index]),
            "protected exceedance probability": float(effects.protected[index]),
        }
        for index, model in enumerate(analysis.fits.design.models)
    }


def _label(analysis: Analysis, subject: str, cell: Cell) -> dict[str, str]:
    return _filled({analysis.layout.subject or "": subject, **cell})


def _filled(cell: Cell) -> dict[str, str]:
    return {name: level for name, level in cell.items() if level}


def _name(label: Cell) -> str:
    parts = (level if level.startswith("sub-") else f"{k} {level}" for k, level in label.items())
    return ", ".join(parts) or "All trials"


def _groups(analysis: Analysis, diagnostics: Diagnostics) -> Iterator[Fields]:
    fits = diagnostics.fits
    checked = iter(zip(diagnostics.each, diagnostics.grid_evidence, strict=True))
    cautions: dict[tuple[str, ...], list[str]] = {}
    for row in analysis.cautions:
        text = f"{row.warning} {row.detail}".strip()
        cautions.setdefault((row.subject, *row.cell.values()), []).append(text)
    for result in fits.every:
        sample = result.sample
        entry: Fields = {
            "group": _label(analysis, sample.subject, sample.cell),
            "trials": sample.data.trials,
            "left_out": dict(sample.left_out),
            "finding": result.finding or None,
            "counted": not result.left_out,
            "rejected_rates": [],
            "models": {},
        }
        if not result.fits:
            yield entry | {"error": result.reason}
            continue
        diagnosis, on_grid = next(checked)
        if misfits(diagnosis, result):
            entry["finding"] = "the best model does not describe the data"
        entry["rejected_rates"] = [vars(rate) for rate in diagnosis.rejected]
        evidence = np.where(
            np.isnan(on_grid), [f.log_evidence for f in result.fits.values()], on_grid
        )
        chances = np.where(
            np.isnan(on_grid), np.nan, normalise(fits.design.log_model_priors + evidence)
        )
        said = cautions.get((sample.subject, *sample.cell.values()), [])
        for place, model in enumerate(fits.design.models):
            entry["models"][model.name] = _model(analysis, result, model, diagnosis) | {
                "grid_probability": float(chances[place]),
                "grid_log_evidence": float(on_grid[place]),
                "cautions": said if model is fits.model else [],
            }
        yield entry


def _model(analysis: Analysis, result: SampleFit, model: Model, diagnosis: Diagnosis) -> Fields:
    fit = result.fits[model.name]
    best = fit.best(model)
    texts = analysis.config.labels
    measures = []
    for measure in result.measures.get(model.name, ()):
        median, low, high, value, side = measure.estimate
        at = {name: texts[name][int(v)] if name in texts else v for name, v in measure.held.items()}
        ends = dict(zip(("low", "high"), opened(low, high, side), strict=True))
        named = {"measure": measure.name, "at": at, "value": value}
        measures.append(named | ends | {"median": median, "censored": side or None})
    return {
        "probability": result.probabilities[model.name],
        "log_evidence": fit.log_evidence,
        "log_likelihood": fit.log_likelihood,
        "aic": best.aic,
        "parameters": best.parameters,
        "intervals": {name: [each.low, each.high] for name, each in fit.estimates.items()},
        "widening": math.sqrt(fit.variance_ratio),
        "eta": fit.eta,
        "censored": {name: each.censored for name, each in fit.estimates.items() if each.censored},
        "posterior_means": {
            name: float(draws.mean()) for name, draws in model.at(fit.draws).items()
        },
        "posterior_medians": {name: each.estimate for name, each in fit.estimates.items()},
        "measures": measures,
        "absolute_fit_p": diagnosis.goodness_of_fit[model.name],
    }


def _differences(model: str, groups: Sequence[GroupEstimates]) -> Iterator[Fields]:
    for group in groups:
        for pair, row in group.pairs:
            entry = _comparison(model, row)
            if group.quantity.log:  # the same interval, from the first cell's mean
                first = group.population[pair.first].estimate
                entry |= {key: first * (entry[key] - 1) for key in ("mean", "low", "high")}
                entry["ratio"] = [row.estimate, row.low, row.high]
            yield entry


def _comparison(model: str, row: Difference) -> Fields:
    return {
        "model": model,
        "parameter": row.name,
        "factor": row.factor,
        "between": [row.first, row.second],
        "within": _filled(row.cell),
        "mean": row.estimate,
        **{key: getattr(row, key) for key in ("low", "high", "t", "df", "p", "adjusted_p")},
        **{key: getattr(row, key) for key in ("p_at_limits", "subjects", "paired")},
    }


def _contrast(
    model: str,
    group: GroupEstimates,
    weights: Array,
    factor: str,
    levels: Sequence[str],
    cell: Cell,
) -> Fields:
    """Give any contrast as a difference; for a logarithmic quantity, in natural-log units."""
    found = group.censored_means.contrasts(weights[None])
    numbers: Fields = {key: float(values[0]) for key, values in found._asdict().items()}
    row = Difference(
        name=group.quantity.name,
        factor=factor,
        first=levels[0],
        second=levels[1],
        cell=cell,
        scale="difference",
        adjusted_p=numbers["p"],
        subjects=group.subjects_in(weights),
        paired=factor not in group.between,
        **numbers,
    )
    return _comparison(model, row)


def _interactions(analysis: Analysis) -> Iterator[Fields]:
    for group in analysis.groups:
        for effect, test in group.effects:
            if len(effect.between) == len(effect.factors) == 2 and test.scale:
                assert effect.size is not None
                (factor, levels), (of, between) = effect.between.items()
                weights = group.censored_means.spread(effect.size[None])[0]
                entry = _contrast(analysis.model, group, weights, factor, levels, test.cell)
                if group.quantity.log:
                    entry["ratio"] = [test.estimate, test.low, test.high]
                yield entry | {"of": {"factor": of, "between": list(between)}}


def _learning(analysis: Analysis) -> Iterator[Fields]:
    for group in analysis.groups:
        quantity = group.quantity
        unit = "natural-log units a day" if quantity.log else f"{quantity.unit} a day".strip()
        for _, row in (trend for trend in group.trends if trend[1].per == "day"):
            with np.errstate(divide="ignore"):
                ends = (np.log if quantity.log else np.array)([row.estimate, row.low, row.high])
            numbers = dict(zip(("mean", "95% low", "95% high"), ends.tolist(), strict=True))
            yield {
                "quantity": f"{row.name} ({unit})",
                **_filled(row.cell),
                **numbers,
                "subjects": row.subjects,
            }


def _learning_differences(analysis: Analysis) -> Iterator[Fields]:
    for group in analysis.groups:
        trends = [(weights, row.cell) for weights, row in group.trends if row.per == "day"]
        cells = [cell for _, cell in trends]
        for factor in (name for name in analysis.layout.factors if cells and name in cells[0]):
            entries = []
            for pair in pairs(cells, factor):
                weights = trends[pair.second][0] - trends[pair.first][0]
                levels = (cells[pair.first][factor], cells[pair.second][factor])
                within = {k: level for k, level in cells[pair.first].items() if k != factor}
                entries.append(_contrast(analysis.model, group, weights, factor, levels, within))
            adjusted = holm(np.array([entry["p"] for entry in entries])).tolist()
            yield from (e | {"adjusted_p": p} for e, p in zip(entries, adjusted, strict=True))


def _population(analysis: Analysis, groups: Sequence[GroupEstimates]) -> Fields | None:
    if not any(group.of_population for group in groups):
        return None
    return {
        "model": analysis.model,
        "r_hat": dict.fromkeys(group.quantity.name for group in groups),
        "parameters": [_mean(row) for group in groups for row in group.population],
        "subjects": [
            {"parameter": row.name, "group": _label(analysis, row.subject, row.cell)}
            | {"mean": row.estimate, "low": row.low, "high": row.high}
            for group in groups
            for row in group.estimates
        ],
    }


def _mean(row: PopulationMean) -> Fields:
    df = max(row.subjects - 1, 1)
    sd_low, sd_high = (row.sd * np.sqrt(df / special.chdtri(df, [0.025, 0.975]))).tolist()
    named = {"parameter": row.name, "condition": _filled(row.cell), "mean": row.estimate}
    return named | {
        "low": row.low,
        "high": row.high,
        "sd": row.sd,
        "sd_low": sd_low,
        "sd_high": sd_high,
    }


def _ratio_tests(analysis: Analysis, diagnostics: Diagnostics) -> list[Fields]:
    return [
        _label(analysis, result.sample.subject, analysis.layout.person(result.sample.cell))
        | {"model": analysis.model, "parameter": name, "deviance": test.deviance}
        | {"df": test.freedom, "p": test.p, "AIC gain": test.aic_gain}
        for result, tests in diagnostics.ratio_tests
        for name, test in tests.items()
    ]
