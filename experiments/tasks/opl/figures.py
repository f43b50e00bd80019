"""Figures of subjects' learning curves, efficiencies and fitted observers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Array
from engine.opl.efficiency import CurveEstimate
from experiments.reports.figures.estimates import plot_estimates
from experiments.reports.figures.layout import Draw
from experiments.reports.figures.levels import stacked
from experiments.tasks.opl.measures import Learning

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

PROPORTION_CORRECT = "Proportion correct"
LABELS = {"trial": "Learning trial", "session": "Session", "observer": "Observer"}
_LEARNING_EFFICIENCY_LIMITS = (-200, 400)  # in percent
_plot = partial(plot_estimates, x="trial", hue="session", y_label=PROPORTION_CORRECT, labels=LABELS)


def by_trial(curve: CurveEstimate | Array) -> dict[str, Array]:
    """Give a curve as the columns that the plots take, with its interval if it has one."""
    if isinstance(curve, CurveEstimate):
        return by_trial(curve.value) | {"low": curve.low, "high": curve.high}
    return {"trial": np.arange(len(curve)) + 1, "estimate": curve}


def subject_panels(results: Sequence[Learning], sessions: Sequence[str]) -> list[Draw]:
    """Show one subject's scores with the fitted ideal observer, and any efficiencies.

    Args:
        results: The subject's learning sessions.
        sessions: The names of everyone's sessions, whose order sets the colours.
    """
    scores = _by_session({r.session: r.proportion_correct for r in results}, sessions)
    ideal = _by_session({r.session: r.fits["ideal"].curve for r in results if r.fits}, sessions)
    absolute = _by_session({r.session: r.efficiency for r in results}, sessions)
    learning = _by_session({r.session: r.learning_efficiency for r in results}, sessions)
    draw: list[Draw] = [partial(_plot, scores, lines=ideal)]
    if absolute["estimate"].notna().any():
        draw.append(partial(_plot, absolute, y_label="Absolute efficiency"))
    if learning["estimate"].notna().any():
        draw.append(partial(_plot_learning_efficiency, learning))
    return draw


def fit_panel(result: Learning) -> Draw:
    """Show every fitted observer's curve, with the subject's scores."""
    scores = _by_session({result.session: result.proportion_correct}, [result.session])
    fits = stacked("observer", {name: by_trial(fit.curve) for name, fit in result.fits.items()})
    return partial(_plot, scores, hue="observer", lines=fits)


def _plot_learning_efficiency(frame: pd.DataFrame, ax: Axes) -> None:
    """Where the ideal observer has little to learn, learning efficiency swings without limit."""
    _plot(frame, y_label="Learning efficiency (%)", ax=ax)
    if max(np.abs(ax.get_ylim())) > _LEARNING_EFFICIENCY_LIMITS[1]:
        ax.set_ylim(_LEARNING_EFFICIENCY_LIMITS)


def _by_session(
    curves: Mapping[str, CurveEstimate | Array | None], sessions: Sequence[str]
) -> pd.DataFrame:
    parts = {session: by_trial(np.empty(0)) for session in sessions}
    parts |= {session: by_trial(curve) for session, curve in curves.items() if curve is not None}
    return stacked("session", parts)
