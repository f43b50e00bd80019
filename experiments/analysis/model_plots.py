"""Figures of a comparison of models, and of the stimuli that made it (Cooke Figs. 4 and 6)."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from engine.rules import RULES
from experiments.analysis.analysis import Analysis
from experiments.analysis.diagnostics import by_rule
from experiments.analysis.observer_fit import SampleFit
from experiments.analysis.panels import Panels
from experiments.errors import UserError
from experiments.reports.figures.estimates import plot_estimates
from experiments.reports.figures.models import plot_model_probabilities
from experiments.reports.figures.stimuli import plot_stimuli
from experiments.reports.prose import phrases

_POINTS = 100  # of a drawn trajectory


def model_panels(analysis: Analysis, results: Sequence[SampleFit] | None = None) -> Panels:
    """Lay out the models' probabilities: over each rule's trials, or else at the end.

    Args:
        analysis: One with several models.
        results: The fits to draw; by default, all that can tell the models apart.

    Raises:
        UserError: If there is no comparison of models.
    """
    fits = analysis.fits
    if not (fits and analysis.diagnostics and fits.design.models[1:]):
        raise UserError("these results have no comparison of models to draw")
    names = pd.CategoricalDtype([model.name for model in fits.design.models])
    wanted = {id(result) for result in results or fits.fitted if result.telling}
    chosen = [
        (result, trajectories)
        for result, trajectories in zip(fits.fitted, analysis.diagnostics.trajectories, strict=True)
        if id(result) in wanted
    ]
    panels = Panels([], [], "")
    for rule in sorted({rule for _, trajectories in chosen for rule in trajectories}):
        own = [trajectories[rule] for _, trajectories in chosen if rule in trajectories]
        trials = np.unique(np.linspace(0, max(map(len, own)) - 1, _POINTS).astype(int))
        table = np.array([each[np.minimum(trials, len(each) - 1)] for each in own])
        index = pd.MultiIndex.from_product(
            [range(len(own)), trials, names.categories], names=["subject", "trial", "model"]
        )
        frame = pd.Series(table.ravel(), index, name="probability").reset_index()
        panels.draw.append(partial(plot_model_probabilities, frame.astype({"model": names})))
        panels.titles.append(f"{rule} trials")
    if panels.draw:
        caption = phrases("captions").trajectories(len(chosen) > 1, fits.design.is_timed)
        return panels._replace(caption=caption)
    if not chosen:
        return panels
    rows = [(name, p) for result, _ in chosen for name, p in result.probabilities.items()]
    each = pd.DataFrame(rows, columns=["model", "estimate"]).astype({"model": names})
    means = (
        each.groupby("model", observed=True, as_index=False).mean().assign(low=np.nan, high=np.nan)
    )
    draw = partial(
        plot_estimates,
        means,
        "model",
        "model",
        subjects=each if len(chosen) > 1 else None,
        y_label="Posterior probability",
        labels={"model": "Model"},
    )
    return Panels([draw], [""], phrases("captions").probabilities(len(chosen) > 1))


def stimulus_panels(
    analysis: Analysis, results: Sequence[SampleFit]
) -> Iterator[tuple[str, Panels]]:
    """Yield the stimuli of each rule that compares models, or else of the first other rule."""
    config = analysis.config
    each = [by_rule(result) for result in results]
    used = list(dict.fromkeys(rule for trials in each for rule in trials))
    comparing_models = [rule for rule in used if getattr(RULES.get(rule), "about_model", False)]
    # The order of constant stimuli says nothing about the subject.
    for rule in comparing_models or [rule for rule in used if rule != "constant"][:1]:
        parts = [pd.DataFrame(dict(trials[rule].stimuli)) for trials in each if rule in trials]
        frame = pd.concat(parts, ignore_index=True)
        varying = [name for name in frame if frame[name].nunique() > 1]
        for name, texts in config.labels.items():
            frame[name] = pd.Categorical.from_codes(frame[name].astype(int), texts)
        frame["trial"] = np.arange(len(frame)) + 1
        labels = {name: config.axis(name) for name in varying}
        pairs = [("trial", name) for name in varying]
        caption = phrases("captions").stimuli(rule, len(parts) > 1, len(varying) > 1)
        if len(varying) > 1:
            pairs.append((varying[0], varying[1]))
        logs = {name: grid.log for name, grid in config.stimuli.items()}
        draw = [
            partial(
                plot_stimuli, frame, x, y, labels=labels, log_x=logs.get(x, False), log_y=logs[y]
            )
            for x, y in pairs
        ]
        yield rule, Panels(list(draw), [], caption)
