"""Cooke's second experiment, which psilab simulates and fits but does not show.

Its Fig. 7 has the delay at which both targets are chosen equally, at each phase of motion.
"""

from dataclasses import replace

import numpy as np

from engine import Design, Model, Observations, Parameter
from engine.arrays import Array, take
from engine.inference.fitting import fit
from engine.inference.profile import intervals
from engine.models.functions import constant_bias, sinusoidal_bias
from experiments.analysis.fits import ModelComparison
from experiments.analysis.results import Results
from experiments.reports.panels import Panel, Series, mean_and_sem
from experiments.reports.report import Report, Row

_MOST_PANELS = 11


def add_balanced_delays(report: Report, study: Results) -> None:
    """Add Cooke Fig. 7 and its table, if the study has the sinusoidal-bias model."""
    config, results = study.config, study.counted
    sinusoids = [m for m in study.design.models if m.function is sinusoidal_bias]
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
    curves = [_predicted_delays(study.design, result, turn) for result in results]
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
    drawn = [replace(panel, x_label=config.axis(names["phase"])) for panel in panels]
    report.figure("balanced-delay", caption, drawn)
    rows: list[Row] = [
        result.sample.label | dict(zip((*axes, "95% low", "95% high"), values, strict=True))
        for result, found in zip(results, delays, strict=True)
        for values in np.vstack([levels, found]).T.tolist()
    ]
    report.table("balanced-delay", "From a curve fitted to each phase alone.", rows)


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
        part = Observations(take(data.stimuli, nearest == level), data.counts[nearest == level])
        best = fit(model, part, starts=20)
        found[:, level] = best.parameters["alpha"], *intervals(best, part)["alpha"]
    return found


def _predicted_delays(design: Design, result: ModelComparison, phases: Array) -> dict[str, Array]:
    curves = {}
    for name, verdict in result.fits.items():
        model = design.model(name)
        if model.function in (constant_bias, sinusoidal_bias):
            value = {
                key: verdict.parameters.get(source, 0) for key, source in model.arguments.items()
            }
            swing = value.get("beta", 0) * np.sin(phases + value.get("phase_offset", 0))
            curves[name] = value["alpha"] + swing
    return curves
