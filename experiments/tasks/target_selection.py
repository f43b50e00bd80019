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
from experiments.reports.report import Report

_MOST_PANELS = 11


def add_balanced_delays(report: Report, results: Results) -> None:
    """Add Cooke Fig. 7 and its table, if the study has the sinusoidal-bias model."""
    config = results.config
    sinusoid = next((m for m in results.design.models if m.function is sinusoidal_bias), None)
    if sinusoid is None:
        return
    soa = sinusoid.arguments["soa"]
    phase = sinusoid.arguments["phase"]
    if soa not in config.stimuli or phase not in config.stimuli:  # one is a derived value
        return
    samples = results.counted
    shown_phases = np.concatenate([each.sample.data.stimuli[phase] for each in samples])
    levels = np.unique(shown_phases.round(6))
    if len(levels) > 2 * _MOST_PANELS:
        levels = config.stimuli[phase].array()
    measured = np.array([_delays(sinusoid, each.sample.data, levels) for each in samples])
    turn = np.linspace(0, 2 * np.pi, 100)
    predicted = [_predicted_delays(results.design, each, turn) for each in samples]
    y_label = f"Balanced delay ({config.stimuli[soa].unit})"

    panels = []
    if len(samples) > 1:
        series = []
        for colour, model in enumerate(predicted[0]):
            mean, sem = mean_and_sem(np.array([curves[model] for curves in predicted]))
            series.append(Series(turn, mean, "", "line", colour, sem))
        mean, sem = mean_and_sem(measured[:, 0])
        series.append(Series(levels, mean, "", "points", None, sem))
        panels.append(Panel("mean ± SEM", config.axis(phase), y_label, series))
    for each, delays, curves in zip(samples[:_MOST_PANELS], measured, predicted, strict=False):
        series = [
            Series(turn, curve, model, "line", colour)
            for colour, (model, curve) in enumerate(curves.items())
        ]
        estimates, low, high = delays
        series.append(Series(levels, estimates, "each phase alone", "points", None, (low, high)))
        panels.append(Panel(each.sample.name, config.axis(phase), y_label, series))
    caption = "The delay at which both targets are chosen equally, with 95% intervals."
    report.figure("balanced-delay", caption, panels)

    columns = (config.label(phase), y_label, "95% low", "95% high")
    rows = [
        each.sample.label | dict(zip(columns, values, strict=True))
        for each, delays in zip(samples, measured, strict=True)
        for values in np.vstack([levels, delays]).T.tolist()
    ]
    report.table("balanced-delay", "From a curve fitted to each phase alone.", rows)


def _delays(sinusoid: Model, data: Observations, levels: Array) -> Array:
    """Fit each phase alone. Give the estimate, low and high, of shape (3, levels)."""
    names = sinusoid.arguments
    alpha, beta, sigma = (
        next(p for p in sinusoid.parameters if p.name == names[key])
        for key in ("alpha", "beta", "sigma")
    )
    # These bounds hold every delay that the sinusoid can give.
    delay = Parameter("alpha", np.array([alpha.low - beta.high, alpha.high + beta.high]))
    parameters = [delay, replace(sigma, name="sigma")]
    model = Model.bind("phase", constant_bias, [names["soa"]], parameters, {"soa": names["soa"]})
    apart = np.exp(1j * data.stimuli[names["phase"]])[:, None] - np.exp(1j * levels)
    nearest = np.abs(apart).argmin(axis=1)
    delays = np.full((3, len(levels)), np.nan)
    for level in np.unique(nearest):
        part = Observations(take(data.stimuli, nearest == level), data.counts[nearest == level])
        best = fit(model, part, starts=20)
        delays[:, level] = best.parameters["alpha"], *intervals(best, part)["alpha"]
    return delays


def _predicted_delays(design: Design, result: ModelComparison, phases: Array) -> dict[str, Array]:
    curves = {}
    for name, fitted in result.fits.items():
        model = design.model(name)
        if model.function in (constant_bias, sinusoidal_bias):
            value = {
                key: fitted.parameters.get(source, 0) for key, source in model.arguments.items()
            }
            swing = value.get("beta", 0) * np.sin(phases + value.get("phase_offset", 0))
            curves[name] = value["alpha"] + swing
    return curves
