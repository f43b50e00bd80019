"""Model probabilities by sampling method: over trials (Cooke Fig. 4), and at the end."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Array
from experiments.analysis.fits import ModelComparison
from experiments.analysis.results import Results
from experiments.reports.panels import PROBABILITY, Panel, Series, mean_and_sem
from experiments.reports.report import Fields

_POINTS = 150  # of a drawn course


def course_panels(models: Sequence[str], shown: Sequence[ModelComparison]) -> list[Panel]:
    """Draw the mean course under each rule. A track that ended early keeps its last value."""
    panels = []
    for rule, courses in _by_rule(shown).items():
        trials = np.unique(np.linspace(0, max(map(len, courses)) - 1, _POINTS).astype(int))
        padded = np.array([course[np.minimum(trials, len(course) - 1)] for course in courses])
        series = []
        for index, name in enumerate(models):
            mean, error = mean_and_sem(padded[..., index])
            series.append(Series(trials, mean, name, "line", index, error))
        panels.append(Panel(rule, "Trial", "Model probability", series, PROBABILITY, whole_x=True))
    return panels


def final_panel(models: Sequence[str], shown: Sequence[ModelComparison]) -> list[Panel]:
    """Draw each model's last probability under each rule, if there are several."""
    rules, series = _by_rule(shown), []
    for index, name in enumerate(models):
        finals = [np.array([course[-1, index] for course in own]) for own in rules.values()]
        x = np.arange(len(rules)) + 0.6 * ((index + 0.5) / len(models) - 0.5)
        series += [
            Series(
                np.repeat(x, list(map(len, finals))),
                np.concatenate([[], *finals]),
                "",
                "faint points",
                index,
            ),
            Series(x, [own.mean() for own in finals], name, "points", index),
        ]
    panel = Panel(
        "", "Sampling method", "Final model probability", series, PROBABILITY, x_names=list(rules)
    )
    return [panel] * (len(rules) > 1)


def final_rows(results: Results) -> list[Fields]:
    """Give each sample's last probabilities under each rule."""
    names = [f"p({model.name})" for model in results.design.models]
    return [
        result.sample.label
        | {"method": rule, "trials": len(course) - 1}
        | dict(zip(names, course[-1].tolist(), strict=True))
        for result in results.every
        for rule, course in result.courses.items()
    ]


def _by_rule(shown: Sequence[ModelComparison]) -> dict[str, list[Array]]:
    rules = sorted({rule for result in shown for rule in result.courses})
    return {rule: [r.courses[rule] for r in shown if rule in r.courses] for rule in rules}
