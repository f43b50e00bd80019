"""What a search found, as rows of numbers."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Array
from engine.inference.proportions import first_reaching, wilson
from engine.planning import hardest
from experiments.reports.report import Fields
from experiments.simulation.optimise.aims import Cohort
from experiments.simulation.optimise.search import LayoutResults, Search

_SHARES = (0.5, 0.7, 0.8, 0.9)
_ENOUGH = 0.7  # errors are also counted at the trial where this share has reached the aim


def trials_needed(found: Search, trial_seconds: float | None) -> list[Fields]:
    """List the trials from which each share of observers is past the aim; None if it never is.

    Where the present stimuli never get there, `minutes_saved` is the least that is saved.
    """
    rate = found.layouts.study.config.simulation.success_rate
    rows: list[Fields] = [{"share": level} for level in sorted({*_SHARES, rate})]
    for name, outcome in found.outcomes.items():
        passed = outcome.margins(found.aim) > 0
        low, high = wilson(passed.sum(axis=0), len(passed))
        curves = {name: passed.mean(axis=0), f"{name}_low": high, f"{name}_high": low}
        for row in rows:
            row |= {
                key: first_reaching(found.moments, y, row["share"]) for key, y in curves.items()
            }
    for row in rows:
        row["minutes_saved"] = None
        if row["after"] and trial_seconds:
            saved = (row["before"] or found.trials) - row["after"]
            row["minutes_saved"] = saved * trial_seconds / 60
    return rows


def errors(found: Search) -> list[Fields]:
    """List how many results are wrong once most observers are past the aim, and at the end."""
    rows = []
    for name, outcome in found.outcomes.items():
        wrong, passed = outcome.wrong(found.aim), (outcome.margins(found.aim) > 0).mean(axis=0)
        enough = first_reaching(found.moments, passed, _ENOUGH) or found.trials
        for trials in sorted({enough, found.trials}):
            count = int(wrong[:, found.moments == trials].sum())
            rows.append(
                {"stimuli": name, "trials": trials, "wrong": count, "observers": len(wrong)}
            )
    return rows


def shares(found: Search, outcome: LayoutResults, names: Sequence[str]) -> dict[str, Array]:
    """Sum over other dimensions, and give columns: these, and their shares of trials and work."""
    places = [list(found.layouts.study.config.stimuli).index(name) for name in names]
    stimuli, rows = np.unique(outcome.stimuli[:, places], axis=0, return_inverse=True)
    work = outcome.work(found.aim)
    parts = {"share of trials": np.ones_like(work), "share of work": work}
    sums = {key: np.bincount(rows.ravel(), part) / (part.sum() or 1) for key, part in parts.items()}
    return dict(zip(names, stimuli.T, strict=True)) | sums


def work(found: Search) -> list[Fields]:
    """List the new layout's stimuli, the busiest first."""
    columns = shares(found, found.after, list(found.layouts.allowed))
    order = np.argsort(-columns["share of work"], kind="stable")
    return [{name: float(values[row]) for name, values in columns.items()} for row in order]


def out_of_reach(found: Search, cohort: Cohort) -> Fields:
    """Describe one true model's observers who end short of the aim.

    Returns:
        Their `share`; for a verdict, the `rival` that most often holds them back; and, if a
        `parameter` marks them out, its `side` and `value`, and the shares `inside` and `outside`.
    """
    failed = found.aim.margins(cohort)[:, -1] <= 0
    row: Fields = {"true_model": cohort.truth.name, "share": float(failed.mean())}
    if failed.any() and not found.aim.measuring:
        evidence = cohort.table.log_evidence[failed, -1]
        evidence[:, cohort.place] = -np.inf
        row["rival"] = found.after.cohorts[np.bincount(evidence.argmax(axis=1)).argmax()].truth.name
    values = {
        p.name: column
        for p, column in zip(cohort.truth.free, cohort.table.true_values.T, strict=True)
    }
    if split := hardest(values, failed):
        row |= {"parameter": split.parameter, "side": "below" if split.below else "above"}
        row |= {"value": split.value, "inside": float(failed[split.inside].mean())}
        row |= {"outside": float(failed[~split.inside].mean())}
    return row
