"""Figures of the responses against the fitted curves."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from engine import Model, Observations
from engine.arrays import Array
from engine.group.contrasts import Cell
from engine.inference.comparison import compare
from engine.inference.proportions import wilson
from experiments.analysis.analysis import Analysis
from experiments.analysis.diagnostics import by_rule
from experiments.analysis.fits import Fits, level_text
from experiments.analysis.observer_fit import SampleFit
from experiments.analysis.panels import Choice, Columns, Panels, within
from experiments.errors import UserError
from experiments.reports.figures.curves import plot_curves
from experiments.reports.figures.layout import Draw
from experiments.reports.prose import phrases

_BINS = 10
_LEAST_TRIALS = 12  # in a bin, if there are enough
_MOST_SETTINGS = 9
_MOST_SERIES = 7
POINTS = 60  # of a curve
_CELLS = 500_000  # stimuli times draws
_DRAWS = 50  # from the posterior, whose curves are averaged
X = "place on x"


@dataclass(frozen=True)
class _Curve:
    """One sample's trials at one setting of the other dimensions.

    Attributes:
        cell: Its subject and cell, with that setting.
        setting: The same setting, as the models take it.
        data: The trials to draw.
        draws: From each model's posterior, by its name.
    """

    cell: Cell
    setting: dict[str, float]
    data: Observations
    draws: dict[str, Array]

    def predicted(self, model: Model, stimuli: dict[str, Array]) -> Array:
        """Give the posterior mean of the highest response's probability at each stimulus."""
        size = max(map(len, stimuli.values()))
        held = {name: np.full(size, level) for name, level in self.setting.items()}
        return mean_prediction(model, self.draws[model.name], held | stimuli)


def mean_prediction(model: Model, draws: Array, stimuli: dict[str, Array]) -> Array:
    """Average the highest response's probability at each stimulus over a posterior's draws."""
    # So many stimuli make a narrow posterior, for which a few draws will do.
    count = max(1, min(_DRAWS, _CELLS // max(map(len, stimuli.values()))))
    points = model.at(draws[:: max(1, len(draws) // count)])
    return np.asarray(model.table(stimuli, points)[-1].mean(axis=1))


def curve_panels(
    analysis: Analysis,
    choice: Choice,
    results: Sequence[SampleFit] | None = None,
    most_settings: int = _MOST_SETTINGS,
) -> Panels:
    """Lay out the proportions of responses, with the curves that were fitted to them.

    Args:
        analysis: One with models.
        choice: Of the columns. `model` and `subject` are among them.
        results: The fits to draw; by default, those that count.
        most_settings: If other dimensions have more settings, only the commonest are drawn.

    Raises:
        UserError: If there is no model, or no such column or level.
    """
    fits, results = drawn_fits(analysis, results)
    readout = fits.readout
    along = readout.axis.name if readout else None
    if choice.x not in (None, along):
        raise UserError(f"the curves run along {along}; to change that, set analysis.along")
    held_out = analysis.source.held_out if len(results) == 1 else None
    if held_out and not by_rule(results[0]).keys() >= set(held_out):
        held_out = None
    curves = [curve for result in results for curve in _curves(fits, result, held_out)]
    levels = _levels(fits, curves)
    choice = replace(choice, x=None).checked(levels)
    curves = [curve for curve in curves if choice.keeps(curve.cell)]
    if not curves:
        raise UserError(f"there are no trials where {choice.where}")
    curves, share = _commonest(curves, most_settings) if readout else ([], 0)
    if not curves:
        return _observed_against_predicted(fits, results)
    varying = [k for k in curves[0].cell if k != "subject" and len({c.cell[k] for c in curves}) > 1]
    choice = with_hue(fits, choice, varying, levels, len(results))
    columns = Columns(analysis.naming, levels)
    of_model = model_column(fits)
    models = [m for m in fits.design.models if choice.keeps({of_model: m.name})]
    if of_model not in (choice.hue, choice.col, *(choice.where or ())):
        models = [fits.model]
    cells = [{**curve.cell, of_model: model.name} for curve in curves for model in models]
    draw = []
    titles = []
    pooled = False
    for title, panel in columns.panels(cells, choice.with_panels(varying)):
        own = [curve for curve in curves if within(curve.cell, panel)]
        own_models = [model for model in models if within({of_model: model.name}, panel)]
        # Conditions are compared across panels, so those with like stimuli span the same levels.
        alike = [curve for curve in curves if own and curve.setting == own[0].setting]
        draw.append(_panel(fits, columns, own, own_models, choice.hue, [*own, *alike]))
        titles.append(title)
        pooled |= choice.hue != "subject" and len({curve.cell["subject"] for curve in own}) > 1
    settings = len({tuple(curve.setting.values()) for curve in curves})
    names = [model.name for model in models]
    rules = {rule for result in results for rule in result.sample.rows.rules}
    adaptive = bool(rules - {"", "random", "constant"})
    return Panels(
        draw, titles, phrases("captions").curves(names, held_out, pooled, adaptive, settings, share)
    )


def drawn_fits(
    analysis: Analysis, results: Sequence[SampleFit] | None
) -> tuple[Fits, Sequence[SampleFit]]:
    """Give an analysis's fits, and those to draw: `results`, or else those that count.

    Raises:
        UserError: If there is no model.
    """
    fits = analysis.fits
    if fits is None:
        raise UserError("these results have no model, and so no curves; draw an estimate instead")
    return fits, results or [result for result in fits.fitted if not result.left_out] or fits.fitted


def _curves(fits: Fits, result: SampleFit, held_out: tuple[str, str] | None) -> Iterator[_Curve]:
    data = result.sample.data
    posteriors = result.fits
    if held_out:
        fitted_to, predicted = (Observations.joined([by_rule(result)[rule]]) for rule in held_out)
        posteriors = compare(fits.design, fitted_to, fits.seed)
        data = predicted
    draws = {name: fit.draws for name, fit in posteriors.items()}
    held = list(fits.readout.held) if fits.readout else []
    table = np.column_stack([np.zeros(len(data)), *(data.stimuli[name] for name in held)])
    settings, index = np.unique(table.round(6), axis=0, return_inverse=True)
    sizes = np.bincount(index.ravel(), data.counts.sum(axis=1))
    for number in np.argsort(-sizes, kind="stable")[:200]:  # the rest could never be drawn
        setting = dict(zip(held, settings[number, 1:].tolist(), strict=True))
        texts = {name: level_text(fits.config, name, level) for name, level in setting.items()}
        cell = {"subject": result.sample.subject, **texts, **result.sample.cell}
        yield _Curve(cell, setting, data.select(index.ravel() == number), draws)


def model_column(fits: Fits) -> str:
    """Name the column of the models. The table may have a factor of its own called model."""
    return "fitted model" if "model" in fits.layout.levels else "model"


def _levels(fits: Fits, curves: Sequence[_Curve]) -> dict[str, list[str]]:
    levels = {"subject": list(dict.fromkeys(curve.cell["subject"] for curve in curves))}
    for name in curves[0].setting:
        in_order = sorted(curves, key=lambda curve: curve.setting[name])
        levels[name] = list(dict.fromkeys(curve.cell[name] for curve in in_order))
    levels |= {k: list(fits.layout.levels[k]) for k in (*fits.layout.by, *fits.layout.factors)}
    return levels | {model_column(fits): [model.name for model in fits.design.models]}


def _commonest(curves: Sequence[_Curve], most: int) -> tuple[list[_Curve], float]:
    """Keep the commonest settings, with their share of the trials; none, if that is small."""
    trials = Counter[tuple[float, ...]]()
    for curve in curves:
        trials[tuple(curve.setting.values())] += curve.data.trials
    largest = max(trials.values())
    kept = {key: count for key, count in trials.most_common(most) if count >= largest / 20}
    share = sum(kept.values()) / trials.total()
    if share < most / 27:  # a third of the trials, for nine panels
        return [], share
    return [curve for curve in curves if tuple(curve.setting.values()) in kept], share


def with_hue(
    fits: Fits, choice: Choice, varying: Sequence[str], levels: dict[str, list[str]], samples: int
) -> Choice:
    """One sample is drawn against every model. Otherwise, the last column sets the colours."""
    if choice.hue:
        return choice
    of_model = model_column(fits)
    can_show_models = len(levels[of_model]) > 1 and choice.left_over([of_model])
    if can_show_models and (samples == 1 or not fits.layout.factors):
        return replace(choice, hue=of_model)
    left = choice.left_over(varying)
    if left and (left[-1] in fits.layout.factors or len(levels[left[-1]]) <= _MOST_SERIES):
        return replace(choice, hue=left[-1])
    return choice


def _panel(
    fits: Fits,
    columns: Columns,
    curves: Sequence[_Curve],
    models: Sequence[Model],
    hue: str | None,
    spanned: Sequence[_Curve],
) -> Draw:
    assert fits.readout
    along = fits.readout.axis.name
    log_x = fits.readout.axis.logarithmic
    shown = np.concatenate([curve.data.stimuli[along] for curve in spanned])
    x = (np.geomspace if log_x else np.linspace)(shown.min(), shown.max(), POINTS)
    pairs = [(curve, model) for model in models for curve in curves]
    of_model = model_column(fits)
    cells = [{**curve.cell, of_model: model.name} for curve, model in pairs]
    each = columns.frame(cells, [hue])
    each = each.assign(subject=each["subject"] if hue == "subject" else range(len(pairs)))
    each = each.loc[each.index.repeat(POINTS)].assign(
        **{X: np.tile(x, len(pairs))},
        probability=np.concatenate([curve.predicted(model, {along: x}) for curve, model in pairs]),
    )
    keys = [columns.key(hue)] if hue else []
    means = each.groupby([*keys, X], observed=True, as_index=False)["probability"].mean()
    series = [{}] if hue in (None, of_model) else [{hue: level} for level in columns.levels[hue]]
    points = []
    for cell in series:
        if own := [curve.data for curve in curves if within(curve.cell, cell)]:
            data = Observations.stacked(own)
            bins = binned(data.stimuli[along], data.counts, log_x)
            points.append(bins.join(columns.frame([cell] * len(bins), list(cell))))
    return partial(
        plot_curves,
        pd.concat(points, ignore_index=True),
        means,
        X,
        hue and columns.key(hue),
        faint=each if len(each) > len(means) and len(models) == 1 else None,
        log_x=log_x,
        y_label=columns.naming.response_axis(fits.readout.forced),
        labels=columns.labels(hue) | {X: fits.config.axis(along)},
    )


def binned(x: Array, counts: Array, log_x: bool = False) -> pd.DataFrame:
    """Give the highest response's share at each level, or in bins with like numbers of trials."""
    levels, index = np.unique(np.log(x) if log_x else x, return_inverse=True)
    trials = counts.sum(axis=1)
    places = levels[index]
    at_level = np.bincount(index, trials)
    if len(levels) > _BINS + 2 or at_level.min() < at_level.mean() / 4:
        bins = np.clip(trials.sum() // _LEAST_TRIALS, min(3, len(levels)), _BINS)
        index = (bins * (at_level.cumsum() - at_level / 2) / at_level.sum()).astype(int)[index]
    sums = np.array([np.bincount(index, each) for each in (trials, counts[:, -1], places * trials)])
    total, highest, places = sums[:, sums[0] > 0]
    low, high = wilson(highest, total)
    x = np.exp(places / total) if log_x else places / total
    return pd.DataFrame(
        {X: x, "proportion": highest / total, "low": low, "high": high, "trials": total}
    )


def _observed_against_predicted(fits: Fits, results: Sequence[SampleFit]) -> Panels:
    """For trials that are spread over too many curves to draw."""
    counts = np.concatenate([result.sample.data.counts for result in results])
    points = []
    for model in fits.design.models:
        predicted = [
            _Curve({}, {}, r.sample.data, {model.name: r.fits[model.name].draws}).predicted(
                model, dict(r.sample.data.stimuli)
            )
            for r in results
        ]
        points.append(binned(np.concatenate(predicted), counts).assign(model=model.name))
    draw = partial(
        plot_curves,
        pd.concat(points, ignore_index=True),
        pd.DataFrame({X: [0.0, 1.0], "probability": [0.0, 1.0]}),
        X,
        "model",
        y_label="Observed proportion",
        labels={X: "Predicted proportion", "model": "Model"},
    )
    return Panels([draw], [""], phrases("captions").observed_against_predicted())
