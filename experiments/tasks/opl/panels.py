"""The panels that show subjects' learning curves, efficiencies and fitted observers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.opl.efficiency import CurveEstimate
from experiments.reports.panels import Panel, Series, Style, as_one_line, mean_and_sem
from experiments.tasks.opl.measures import Learning

PROPORTION_CORRECT = "Proportion correct"
_LEARNING_EFFICIENCY_LIMITS = (-200, 400)  # in percent


def curve_panel(title: str, series: Sequence[Series], y_label: str = PROPORTION_CORRECT) -> Panel:
    """Make a panel whose x axis is the learning trial."""
    return Panel(title, "Learning trial", y_label, series, whole_x=True)


def group_series(results: Sequence[Learning], colour: int) -> list[Series]:
    """Give one session's mean curve over its subjects' faint ones, or its only subject's curve."""
    first = results[0]
    if len(results) == 1:
        return [_series(first.proportion_correct, first.session, "joined", colour)]
    curves = np.array([result.correct.mean(axis=0) for result in results])
    mean, interval = mean_and_sem(curves)
    return [
        Series(*as_one_line(first.trials, curves), "", "faint", colour),
        Series(first.trials, mean, first.session, "joined", colour, interval),
    ]


def subject_panels(results: Sequence[Learning], sessions: Sequence[str]) -> list[Panel]:
    """Show one subject's scores, and any absolute and learning efficiencies.

    Args:
        results: The subject's learning sessions.
        sessions: The names of everyone's sessions, whose order sets the colours.
    """
    scores = []
    absolute = []
    learning = []
    for result in results:
        colour = sessions.index(result.session)
        scores.append(_series(result.proportion_correct, result.session, "joined", colour))
        if ideal := result.fits.get("ideal"):
            label = f"ideal, fitted to {result.session}"
            scores.append(Series(result.trials, ideal.curve, label, "dashed", colour))
        absolute += _efficiency_series(result.efficiency, colour)
        learning += _efficiency_series(result.learning_efficiency, colour)
    learning_panel = curve_panel("", learning, "Learning efficiency (%)")
    # Where the ideal observer has little to learn, learning efficiency swings without limit.
    furthest_ends = [np.nanmax(np.abs(np.array(series.interval))) for series in learning]
    if any(end > _LEARNING_EFFICIENCY_LIMITS[1] for end in furthest_ends):
        learning_panel = replace(learning_panel, y_limits=_LEARNING_EFFICIENCY_LIMITS)
    panels = [
        curve_panel("", scores),
        curve_panel("", absolute, "Absolute efficiency"),
        learning_panel,
    ]
    return [panel for panel in panels if panel.series]


def fit_panel(result: Learning) -> Panel:
    """Show every fitted observer's curve, with the subject's scores."""
    series = [
        Series(result.trials, fit.curve, name, "line", colour)
        for colour, (name, fit) in enumerate(result.fits.items())
    ]
    series.append(_series(result.proportion_correct, "subject", "points", None))
    return curve_panel(result.session, series)


def _efficiency_series(estimate: CurveEstimate | None, colour: int) -> list[Series]:
    if estimate and np.isfinite(estimate.value).any():
        return [_series(estimate, "", "joined", colour)]
    return []


def _series(estimate: CurveEstimate, label: str, style: Style, colour: int | None) -> Series:
    trials = np.arange(len(estimate.value)) + 1
    return Series(trials, estimate.value, label, style, colour, (estimate.low, estimate.high))
