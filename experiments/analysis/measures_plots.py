"""The type-2 ROC: how often right and wrong answers got each rating, against meta-d′'s model."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from engine.arrays import Array
from engine.measures.metacognition import fit_meta_d, model_roc, observed_roc
from experiments.analysis.analysis import Analysis
from experiments.analysis.measures import confidence_counts
from experiments.analysis.measuring import MeasureResults
from experiments.analysis.panels import Choice, Columns, Panels, within
from experiments.errors import UserError
from experiments.reports.figures.layout import Draw
from experiments.reports.figures.levels import stacked
from experiments.reports.figures.roc import plot_roc
from experiments.reports.prose import phrases

_ALONG = np.linspace(0, 1, 61) ** 2  # a line's rates of false alarms, closest where it is steepest


def roc_panels(measured: MeasureResults, analysis: Analysis, choice: Choice) -> Panels:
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
    names = [labels.get(f"response={k}", word) for k, word in enumerate(("no (0)", "yes (1)"))]
    draw: list[Draw] = []
    titles = []
    several = False
    apart = choice.with_panels(list(analysis.layout.levels))
    for title, panel in Columns(analysis.naming, levels).panels([c for c, _ in samples], apart):
        own = [counts for cell, counts in samples if within(cell, panel)]
        several |= len(own) > 1
        points, lines = _frames(own, measured.plan.settings.padding, names)
        draw.append(partial(plot_roc, points, lines, "response", labels={"response": "Response"}))
        titles.append(title)
    return Panels(draw, titles, phrases("measures").roc(several))


def _frames(
    each: Sequence[Array], padding: float, names: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Average the points rating by rating, and the lines at each rate of false alarms."""
    points: dict[str, list[Array]] = {name: [] for name in names}
    lines: dict[str, list[Array]] = {name: [] for name in names}
    for counts in each:
        fit = fit_meta_d(counts, padding)
        assert fit.meta_d_prime
        hits = model_roc(fit.meta_d_prime.estimate, fit.relative_criterion, _ALONG)
        for name, observed, line in zip(names, observed_roc(counts), hits, strict=True):
            if not np.isnan(observed).any():  # as when this response was never wrong
                points[name].append(observed)
                lines[name].append(np.array([_ALONG, line]))

    def frame(rates: Mapping[str, list[Array]]) -> pd.DataFrame:
        means = {k: np.mean(own, axis=0) if own else np.empty((2, 0)) for k, own in rates.items()}
        return stacked(
            "response", {k: {"false_alarms": x, "hits": y} for k, (x, y) in means.items()}
        )

    return frame(points), frame(lines)
