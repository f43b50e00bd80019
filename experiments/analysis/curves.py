"""Figures of responses against fitted models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine import Model, Observations, Parameter
from engine.arrays import Array, take
from engine.inference.fitting import Fit, fit
from engine.inference.profile import intervals
from engine.inference.proportions import wilson
from engine.models.functions import constant_bias, sinusoidal_bias
from experiments.analysis.samples import Compared
from experiments.config.design import DesignConfig
from experiments.reports.panels import PROBABILITY, Panel, Series, mean_and_sem
from experiments.reports.report import Report, Row

_BINS = 10
_MOST_PANELS = 12


def binned(x: Array, counts: Array, label: str = "data", colour: int | None = None) -> Series:
    """Plot the share of response 1, in about ten bins with equal numbers of trials.

    Args:
        x: Each stimulus's place on the axis, (stimuli,).
        counts: Of each response, (stimuli, outcomes).
        label: For the legend.
        colour: A place in the palette; None is black.
    """
    levels, index = np.unique(x, return_inverse=True)
    trials = counts.sum(axis=1)
    if len(levels) > _BINS + 2:
        at_level = np.bincount(index, trials)
        index = (_BINS * (at_level.cumsum() - at_level / 2) / at_level.sum()).astype(int)[index]
    total, ones, places = (np.bincount(index, v) for v in (trials, counts[:, 1], x * trials))
    total, ones, places = (values[total > 0] for values in (total, ones, places))
    return Series(places / total, ones / total, label, "points", colour, wilson(ones, total))


def _subset(data: Observations, rows: Array) -> Observations:
    return Observations(take(data.stimuli, rows), data.counts[rows])


def curve_panels(config: DesignConfig, data: Observations, fits: Mapping[str, Fit]) -> list[Panel]:
    """Plot data and fits along the dimension with most levels.

    Each setting of the other dimensions has a panel. If there are too many, one panel has the
    observed share against the predicted one instead.
    """
    numeric = [name for name in data.stimuli if name not in config.labels]
    if not numeric:  # no curve runs between texts
        return [_calibration(data, fits)]
    along = max(numeric, key=lambda name: len(np.unique(data.stimuli[name])))
    others = [name for name in data.stimuli if name != along]
    columns = np.column_stack([np.zeros(len(data)), *(data.stimuli[name] for name in others)])
    settings, index = np.unique(columns.round(6), axis=0, return_inverse=True)
    if len(settings) > _MOST_PANELS:
        return [_calibration(data, fits)]
    log_x = config.stimuli[along].log and data.stimuli[along].min() > 0
    panels = []
    for number, setting in enumerate(settings):
        part = _subset(data, index.ravel() == number)
        shown = part.stimuli[along]
        x = (np.geomspace if log_x else np.linspace)(shown.min(), shown.max(), 100)
        held = dict(zip(others, setting[1:], strict=True))
        stimuli = {along: x} | {name: np.array([value]) for name, value in held.items()}
        series = [
            Series(x, best.model.predict(stimuli, best.points)[1], name, "line", colour)
            for colour, (name, best) in enumerate(fits.items())
        ]
        title = ", ".join(f"{k} = {_in_words(config, k, v)}" for k, v in held.items())
        series.append(binned(shown, part.counts))
        axes = (config.label(along), "P(response = 1)")
        panels.append(Panel(title, *axes, series, PROBABILITY, log_x=log_x))
    return panels


def _in_words(config: DesignConfig, dimension: str, level: float) -> str:
    grid = config.stimuli[dimension]
    return grid.labels[int(level)] if grid.labels else f"{level:.3g} {grid.unit}".strip()


def _calibration(data: Observations, fits: Mapping[str, Fit]) -> Panel:
    series = [Series([0, 1], [0, 1], style="dashed")]
    for colour, (name, best) in enumerate(fits.items()):
        predicted = best.model.predict(data.stimuli, best.points)[1]
        series.append(binned(predicted, data.counts, name, colour))
    return Panel("", "Predicted P(response = 1)", "Observed share", series, PROBABILITY)


def add_balanced_delays(report: Report, config: DesignConfig, results: Sequence[Compared]) -> None:
    """Add Cooke Fig. 7 and its table, if the study has the sinusoidal-bias model."""
    results = [result for result in results if result.verdicts]
    sinusoids = [m for m in results[0].design.models if m.function is sinusoidal_bias]
    if not sinusoids or not {sinusoids[0].arguments[k] for k in ("soa", "phase")} <= {
        *config.stimuli
    }:
        return
    names, turn = sinusoids[0].arguments, np.linspace(0, 2 * np.pi, 100)
    axes = (config.label(names["phase"]), f"Balanced delay ({config.stimuli[names['soa']].unit})")
    levels = np.unique(
        np.concatenate([r.sample.data.stimuli[names["phase"]] for r in results]).round(6)
    )
    if len(levels) > 2 * _MOST_PANELS:
        levels = config.stimuli[names["phase"]].array()
    delays = np.array([_delays(sinusoids[0], result.sample.data, levels) for result in results])
    curves = [_predicted_delays(result, turn) for result in results]
    panels = [
        Panel(
            result.sample.name,
            *axes,
            [
                Series(turn, y, name, "line", colour)
                for colour, (name, y) in enumerate(lines.items())
            ]
            + [Series(levels, found[0], "each phase alone", "points", None, (found[1], found[2]))],
        )
        for result, found, lines in zip(results, delays, curves, strict=True)
    ][:_MOST_PANELS]
    if len(results) > 1:
        means = [mean_and_sem(np.array([c[name] for c in curves])) for name in curves[0]]
        series = [Series(turn, mean, "", "line", i, sem) for i, (mean, sem) in enumerate(means)]
        mean, sem = mean_and_sem(delays[:, 0])
        series.append(Series(levels, mean, "", "points", None, sem))
        panels.insert(0, Panel("mean ± SEM", *axes, series))
    caption = "The delay at which both targets are chosen equally, with 95% intervals."
    report.figure("balanced-delay", caption, panels)
    rows: list[Row] = [
        result.sample.label | dict(zip((*axes, "95% low", "95% high"), values, strict=True))
        for result, found in zip(results, delays, strict=True)
        for values in np.vstack([levels, found]).T.tolist()
    ]
    report.table("balanced-delay", "From a curve fitted to each phase alone.", rows, len(rows) < 30)


def _delays(sinusoid: Model, data: Observations, levels: Array) -> Array:
    """([estimate, low, high], levels). The bounds hold every delay that the sinusoid can give."""
    names = sinusoid.arguments
    alpha, beta, sigma = (
        next(p for p in sinusoid.parameters if p.name == names[key])
        for key in ("alpha", "beta", "sigma")
    )
    delay = Parameter("alpha", np.array([alpha.low - beta.high, alpha.high + beta.high]))
    parameters = [delay, replace(sigma, name="sigma")]
    model = Model.bind("phase", constant_bias, [names["soa"]], parameters, {"soa": names["soa"]})
    apart = np.exp(1j * data.stimuli[names["phase"]])[:, None] - np.exp(1j * levels)
    nearest, found = np.abs(apart).argmin(axis=1), np.full((3, len(levels)), np.nan)
    for level in np.unique(nearest):
        part = _subset(data, nearest == level)
        best = fit(model, part, starts=20)
        found[:, level] = best.parameters["alpha"], *intervals(best, part)["alpha"]
    return found


def _predicted_delays(result: Compared, phases: Array) -> dict[str, Array]:
    curves = {}
    for name, verdict in result.verdicts.items():
        model = verdict.fit.model
        if model.function in (constant_bias, sinusoidal_bias):
            value = {
                key: verdict.fit.parameters.get(source, 0)
                for key, source in model.arguments.items()
            }
            swing = value.get("beta", 0) * np.sin(phases + value.get("phase_offset", 0))
            curves[name] = value["alpha"] + swing
    return curves
