"""Cooke's second experiment, which psilab simulates and fits but does not show.

Its Fig. 7 has the delay at which both targets are chosen equally, at each phase of motion.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from engine import Design, Model, Observations, Parameter
from engine.arrays import Array
from engine.inference.censoring import median_and_interval
from engine.inference.fitting import fit
from engine.inference.importance import importance_sample
from engine.models.functions import constant_bias, sinusoidal_bias
from experiments.analysis.fits import Fits
from experiments.analysis.naming import Naming
from experiments.analysis.observer_fit import SampleFit
from experiments.reports.figures.estimates import plot_estimates
from experiments.reports.figures.levels import stacked
from experiments.reports.report import Report

_MOST_PANELS = 11
_TURN = np.linspace(0, 2 * np.pi, 100)


def add_balanced_delays(report: Report, fits: Fits) -> None:
    """Add Cooke Fig. 7 and its table, if the study has the sinusoidal-bias model."""
    config = fits.config
    sinusoid = next((m for m in fits.design.models if m.function is sinusoidal_bias), None)
    results = [result for result in fits.fitted if result.telling]
    if sinusoid is None or not results:
        return
    soa = sinusoid.arguments["soa"]
    phase = sinusoid.arguments["phase"]
    if soa not in config.stimuli or phase not in config.stimuli:  # one is a derived value
        return
    levels = np.unique(np.concatenate([r.sample.data.stimuli[phase] for r in results]).round(6))
    if len(levels) > 2 * _MOST_PANELS:
        levels = config.stimuli[phase].array()
    measured = [_delays(sinusoid, result.sample.data, levels) for result in results]
    predicted = [_predicted_delays(fits.design, result) for result in results]
    y_label = f"Balanced delay ({config.stimuli[soa].unit})"
    labels = {"phase": config.axis(phase), "model": "Model"}
    plot = partial(plot_estimates, x="phase", hue="model", y_label=y_label, labels=labels)
    draw = [partial(plot, one, lines=other) for one, other in zip(measured, predicted, strict=True)]
    titles = [Naming(config).who(r.sample.subject, r.sample.cell) for r in results]
    draw = draw[:_MOST_PANELS]
    titles = titles[:_MOST_PANELS]
    if len(results) > 1:
        means = _mean_and_sem(pd.concat(measured), ["phase"])
        draw.insert(
            0, partial(plot, means, lines=_mean_and_sem(pd.concat(predicted), ["model", "phase"]))
        )
        titles.insert(0, "mean ± SEM")
    caption = (
        "The delay at which both targets are chosen equally. Points are from each phase alone, "
        "with 95% credible intervals, and lines are the models."
    )
    report.figure("balanced-delay", caption, draw, titles)

    names = {
        "phase": config.label(phase),
        "estimate": y_label,
        "low": "95% low",
        "high": "95% high",
    }
    rows = [
        ({"subject": r.sample.subject} if r.sample.subject else {}) | dict(r.sample.cell) | row
        for r, delays in zip(results, measured, strict=True)
        for row in delays.rename(columns=names).to_dict("records")
    ]
    report.table("balanced-delay", "From a curve fitted to each phase alone.", rows)


def _mean_and_sem(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    means = frame.groupby(keys, observed=True)["estimate"].agg(estimate="mean", sem="sem")
    means["low"] = means["estimate"] - means["sem"]
    means["high"] = means["estimate"] + means["sem"]
    return means.reset_index()


def _delays(sinusoid: Model, data: Observations, levels: Array) -> pd.DataFrame:
    """Fit each phase alone."""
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
    rows = []
    for level in np.unique(nearest):
        part = data.select(nearest == level)
        draws = importance_sample(fit(model, part, starts=20), part).resampled(2000)
        rows.append([levels[level], *delay.at(median_and_interval(draws[:, 0]))])
    return pd.DataFrame(rows, columns=["phase", "estimate", "low", "high"])


def _predicted_delays(design: Design, result: SampleFit) -> pd.DataFrame:
    """Each model's posterior mean of the delay, round one turn of the phase."""
    curves = {}
    for name, fitted in result.fits.items():
        model = design.model(name)
        if model.function in (constant_bias, sinusoidal_bias):
            values = {p.name: p.values[:1] for p in model.parameters} | model.at(fitted.draws)
            given = {key: values[k] for key, k in model.arguments.items() if k in values}
            swing = given.get("beta", 0) * np.sin(_TURN[:, None] + given.get("phase_offset", 0))
            curves[name] = {"phase": _TURN, "estimate": (given["alpha"] + swing).mean(axis=1)}
    return stacked("model", curves)
