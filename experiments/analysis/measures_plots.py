"""The type-2 ROC: how often right and wrong answers got each rating, against meta-d′'s model."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from engine.arrays import Array
from engine.measures.metacognition import fit_meta_d, model_roc, observed_roc
from experiments.analysis.analysis import Analysis
from experiments.analysis.measures import confidence_counts
from experiments.analysis.measuring import Measured
from experiments.analysis.panels import Choice, Columns, Panels, within
from experiments.errors import UserError
from experiments.reports.figures.layout import Draw
from experiments.reports.figures.roc import plot_roc
from experiments.reports.prose import phrases

_STEPS = 20  # of a line, between two ratings


def roc_panels(measured: Measured, analysis: Analysis, choice: Choice) -> Panels:
    """Lay out a panel for each cell, with a series for each response.

    Raises:
        UserError: If there is no such column or level, or the choice has an `x` or a `hue`.
    """
    if choice.x or choice.hue:
        raise UserError("the type-2 ROC has its own axes and colours; give only col or where")
    fitted = {(r.subject, *r.cell.values()) for r in measured.rows("meta_d_prime", "meta_d_prime")}
    samples = [
        ({**used.cell, "subject": used.subject}, confidence_counts(used.values, measured.plan))
        for used in measured.used["meta_d_prime"]
        if (used.subject, *used.cell.values()) in fitted
    ]
    levels = {name: list(own) for name, own in analysis.layout.levels.items()}
    levels["subject"] = list(dict.fromkeys(cell["subject"] for cell, _ in samples))
    choice = choice.checked(levels)
    samples = [sample for sample in samples if choice.keeps(sample[0])]
    labels = analysis.settings.labels
    names = [labels.get(f"response={k}", f"the response was {k}") for k in (0, 1)]
    draw: list[Draw] = []
    titles = []
    several = False
    apart = choice.with_panels(list(analysis.layout.levels))
    for title, panel in Columns(analysis.naming, levels).panels([c for c, _ in samples], apart):
        own = [counts for cell, counts in samples if within(cell, panel)]
        several |= len(own) > 1
        points, lines = _frames(own, measured.plan.settings.padding, names)
        draw.append(
            partial(plot_roc, points, lines, "response", labels={"response": "Trials on which"})
        )
        titles.append(title)
    return Panels(draw, titles, phrases("measures").roc(several))


def _frames(
    each: Sequence[Array], padding: float, names: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Average points and lines alike, rating by rating, or the points would fall below."""
    points = []
    lines = []
    for counts in each:
        fit = fit_meta_d(counts, padding)
        assert fit.meta_d_prime
        for response, (false_alarms, hits) in enumerate(observed_roc(counts)):
            if np.isnan([false_alarms, hits]).any():
                continue  # this response was never wrong, or never right
            ends = np.concatenate([[1], false_alarms, [0]])
            places = np.arange(_STEPS * (len(ends) - 1) + 1) / _STEPS
            along = np.interp(places, np.arange(len(ends)), ends)
            line = model_roc(fit.meta_d_prime.estimate, fit.relative_criterion, along)[response]
            for frames, x, y in ((points, false_alarms, hits), (lines, along, line)):
                columns = {"false_alarms": x, "hits": y, "response": names[response]}
                frames.append(pd.DataFrame(columns).rename_axis("place").reset_index())
    kinds = pd.CategoricalDtype(names)
    means = (
        pd.concat(frames)
        .groupby(["response", "place"], as_index=False)
        .mean()
        .astype({"response": kinds})
        for frames in (points, lines)
    )
    return next(means), next(means)
