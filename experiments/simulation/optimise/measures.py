"""What a search for stimuli found, as rows of numbers."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Array
from engine.inference.proportions import first_reaching, wilson
from engine.stimulus_search import hardest
from experiments.reports.report import Fields
from experiments.simulation.optimise.aims import ModelObservers
from experiments.simulation.optimise.search import LayoutResults, StimulusSearch

_SHARES = (0.5, 0.7, 0.8, 0.9)  # of the observers; the trials are given that each needs
_MOST = 0.7  # errors are also counted at the trial where this share has reached the aim


def trials_needed(search: StimulusSearch, trial_seconds: float | None) -> list[Fields]:
    """List the trials from which each share of observers is past the aim; None if it never is.

    Where the present stimuli never get there, `minutes_saved` is the least that is saved.
    """
    rates: dict[str, Array] = {}
    for name, results in search.before_and_after.items():
        reached = results.margins(search.aim) > 0
        low, high = wilson(reached.sum(axis=0), len(reached))
        # The upper end of the rate's interval gets there first, and so gives the fewest trials.
        rates |= {name: reached.mean(axis=0), f"{name}_low": high, f"{name}_high": low}
    rows = []
    for share in sorted({*_SHARES, search.layouts.study.config.simulation.success_rate}):
        needed = {key: first_reaching(search.lengths, rate, share) for key, rate in rates.items()}
        minutes = None
        if needed["after"] and trial_seconds:
            minutes = ((needed["before"] or search.trials) - needed["after"]) * trial_seconds / 60
        rows.append({"share": share, **needed, "minutes_saved": minutes})
    return rows


def errors(search: StimulusSearch) -> list[Fields]:
    """List how many results are wrong once most observers are past the aim, and at the end."""
    rows = []
    for name, results in search.before_and_after.items():
        wrong = results.wrong(search.aim)
        rate = (results.margins(search.aim) > 0).mean(axis=0)
        enough_for_most = first_reaching(search.lengths, rate, _MOST) or search.trials
        for trials in sorted({enough_for_most, search.trials}):
            count = int(wrong[:, search.lengths == trials].sum())
            rows.append(
                {"stimuli": name, "trials": trials, "wrong": count, "observers": len(wrong)}
            )
    return rows


def stimulus_shares(
    search: StimulusSearch, results: LayoutResults, dimensions: Sequence[str]
) -> dict[str, Array]:
    """Give each stimulus's share of the trials and of the work, summed over other dimensions.

    Returns:
        A column for each of `dimensions`, then `share of trials` and `share of work`. Each has a
        row for each stimulus that was shown.
    """
    indices = [list(search.layouts.study.config.stimuli).index(name) for name in dimensions]
    stimuli, row_of_trial = np.unique(results.stimuli[:, indices], axis=0, return_inverse=True)
    work = results.work(search.aim)
    columns = dict(zip(dimensions, stimuli.T, strict=True))
    columns["share of trials"] = np.bincount(row_of_trial.ravel()) / len(work)
    columns["share of work"] = np.bincount(row_of_trial.ravel(), work) / (work.sum() or 1)
    return columns


def work_by_stimulus(search: StimulusSearch) -> list[Fields]:
    """List the best layout's stimuli, with those that do the most work first."""
    columns = stimulus_shares(search, search.after, list(search.layouts.allowed))
    order = np.argsort(-columns["share of work"], kind="stable")
    return [{name: float(values[row]) for name, values in columns.items()} for row in order]


def out_of_reach(search: StimulusSearch, observers: ModelObservers) -> Fields:
    """Describe those of one true model's observers who end short of the aim.

    Returns:
        Their `share`. If models are compared, `rival` is the one that most often holds them back.
        If a `parameter` marks them out, they lie on one `side` of a `value` of it, and `inside` and
        `outside` are the shares who fall short on that side and on the other.
    """
    failed = search.aim.margins(observers)[:, -1] <= 0
    row: Fields = {"true_model": observers.model.name, "share": float(failed.mean())}
    if failed.any() and not search.aim.needs_estimates:
        log_evidence = observers.table.log_evidence[failed, -1]
        log_evidence[:, observers.model_index] = -np.inf
        commonest = np.bincount(log_evidence.argmax(axis=1)).argmax()
        row["rival"] = search.after.by_model[commonest].model.name
    names = [parameter.name for parameter in observers.model.free]
    if split := hardest(dict(zip(names, observers.table.true_values.T, strict=True)), failed):
        row["parameter"] = split.parameter
        row["side"] = "below" if split.below else "above"
        row["value"] = split.value
        row["inside"] = float(failed[split.inside].mean())
        row["outside"] = float(failed[~split.inside].mean())
    return row
