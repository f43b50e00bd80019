"""How the probability of each model changed from trial to trial."""

from __future__ import annotations

from typing import TYPE_CHECKING

from experiments.reports.figures.axes import PROBABILITY
from experiments.reports.figures.levels import NO_LABELS, Labels, levels_of, stacked
from experiments.reports.figures.lines import plot_lines

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def plot_model_probabilities(
    frame: pd.DataFrame, *, labels: Labels = NO_LABELS, ax: Axes | None = None
) -> Axes:
    """Draw each model's mean probability ± SEM over subjects, as in Cooke et al.'s Fig. 4.

    A subject keeps their latest probability at any trial for which they have no row. The mean is
    therefore of the same subjects throughout, even if some tracks ended early.

    Args:
        frame: Has `subject`, `trial`, `model` and `probability`. Several rows of one subject, trial
            and model are averaged first.
        labels: Words for the columns and the models.
        ax: Where to draw; by default, in a new figure.

    Returns:
        The axes.
    """
    parts = {}
    for model in levels_of([frame["model"]]):
        rows = frame[frame["model"] == model].groupby(["trial", "subject"], observed=True)
        by_subject = rows["probability"].mean().unstack().ffill()
        mean = by_subject.mean(axis=1).to_numpy(float)
        error = by_subject.sem(axis=1).to_numpy(float)
        trials = by_subject.index.to_numpy(float)
        parts[model] = {
            "trial": trials,
            "estimate": mean,
            "low": mean - error,
            "high": mean + error,
        }
    labels = {"trial": "Trial", "model": "Model", "probability": "Model probability", **labels}
    return plot_lines(
        stacked("model", parts) if parts else frame,
        "trial",
        "model",
        y_label=labels["probability"],
        y_limits=PROBABILITY,
        labels=labels,
        ax=ax,
    )
