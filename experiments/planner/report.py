"""The report of a search: before and after, on fresh observers."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Array
from engine.inference.proportions import first_reaching, wilson
from engine.planning import hardest
from experiments.config.grids import DimensionConfig
from experiments.planner.aims import Cell
from experiments.planner.layouts import grid_in_words
from experiments.planner.search import Found, Outcome
from experiments.reports.panels import PROBABILITY, Panel, Series
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted, listed, share

_SHARES = (0.5, 0.7, 0.8, 0.9)
_COLOURS = (6, 0)  # grey before, blue after
_BUSIEST = 8  # stimuli on the page


def plan_report(found: Found, trial_seconds: float | None) -> tuple[Report, Fields]:
    """Give the report, and its numbers for `--json`.

    Args:
        found: The search.
        trial_seconds: How long a trial takes, with its share of breaks, if that is known.
    """
    layouts, aim = found.layouts, found.aim
    grids = {
        name: DimensionConfig.model_validate(
            {"from": span.low, "to": span.high, "steps": span.steps, "log": span.log}
        )
        for name, span in zip(layouts.grids, found.layout, strict=True)
    }
    needed, errors = _trials_needed(found, trial_seconds), _errors(found)
    work, out_of_reach = (
        _work(found),
        [_out_of_reach(found, cell) for cell in found.after.cells],
    )
    report = Report(
        f"{layouts.study.config.study}: a plan for its stimuli", "These results are simulated."
    )
    cautions = _cautions(found, grids, work)
    report.findings = [*_findings(found, grids, needed, errors), *cautions]
    report.findings += [row["finding"] for row in out_of_reach if row["finding"]]
    _add_curves(report, found)
    report.table(
        "trials-needed",
        "Trials from which each share of observers has reached the aim, with 95% intervals.",
        [_worded(found, row) for row in needed],
    )
    report.table(
        "errors",
        f"Observers with {aim.errors}, if the track ended at that trial.",
        [
            {
                "stimuli": row["stimuli"],
                "trials": row["trials"],
                "wrong": share(row["wrong"], row["observers"]),
            }
            for row in errors
        ],
    )
    _add_work(report, found, grids, work)
    report.heading("Methods")
    report.text(_methods(found, trial_seconds))
    return report, {
        "track": layouts.track,
        "aim": aim.describe(),
        "changed": not found.kept_because,
        "stimuli": {
            name: grid.model_dump(exclude={"values", "unit"}) for name, grid in grids.items()
        },
        "trials_needed": needed,
        "errors": errors,
        "work": work,
        "out_of_reach": out_of_reach,
        "cautions": cautions,
        "observers": len(found.after.margins(aim)),
        "layouts": found.tried,
        "seed": found.seed,
    }


def _both(found: Found) -> dict[str, Outcome]:
    return {"before": found.before, "after": found.after}


def _trials_needed(found: Found, trial_seconds: float | None) -> list[Fields]:
    rate = found.layouts.study.config.simulation.success_rate
    rows: list[Fields] = [{"share": level} for level in sorted({*_SHARES, rate})]
    for name, outcome in _both(found).items():
        passed = outcome.margins(found.aim) > 0
        low, high = wilson(passed.sum(axis=0), len(passed))
        for row in rows:
            for key, curve in (
                (name, passed.mean(axis=0)),
                (f"{name}_low", high),
                (f"{name}_high", low),
            ):
                row[key] = first_reaching(found.moments, curve, row["share"])
    for row in rows:  # where the present stimuli never get there, this is the least that is saved
        saved = (
            row["after"] and trial_seconds and (row["before"] or found.moments[-1]) - row["after"]
        )
        row["minutes_saved"] = None if saved is None else float(saved * (trial_seconds or 0) / 60)
    return rows


def _errors(found: Found) -> list[Fields]:
    rows = []
    for name, outcome in _both(found).items():
        wrong, passed = outcome.wrong(found.aim), (outcome.margins(found.aim) > 0).mean(axis=0)
        enough = first_reaching(found.moments, passed, _SHARES[1])
        for trials in sorted({enough or 0, int(found.moments[-1])} - {0}):
            count = int(wrong[:, found.moments == trials].sum())
            rows.append(
                {"stimuli": name, "trials": trials, "wrong": count, "observers": len(wrong)}
            )
    return rows


def _trials(found: Found, count: int | None) -> str:
    return f"{count:,}" if count else f"over {found.moments[-1]:,}"


def _saving(row: Fields) -> str:
    minutes = row["minutes_saved"]
    return (
        ""
        if minutes is None
        else f"{'' if row['before'] else 'over '}{minutes:.{int(abs(minutes) < 10)}f}"
    )


def _worded(found: Found, row: Fields) -> Fields:
    words = {
        name: _trials(found, row[name])
        + (
            f" ({row[f'{name}_low']:,} to {_trials(found, row[f'{name}_high'])})"
            if row[name]
            else ""
        )
        for name in _both(found)
    }
    return {"observers": f"{row['share']:.0%}", **words, "minutes saved": _saving(row) or None}


def _findings(
    found: Found, grids: dict[str, DimensionConfig], needed: list[Fields], errors: list[Fields]
) -> list[str]:
    layouts, aim = found.layouts, found.aim
    changes = [
        f"{name} from {grid_in_words(grid)} (it was {grid_in_words(layouts.grids[name])})"
        for name, grid in grids.items()
        if not np.array_equal(grid.array(), layouts.grids[name].array())
    ]
    choice = f"Take {listed(changes or ['the present stimuli'])}."
    if found.kept_because:
        choice = f"Keep the present stimuli: {found.kept_because}."
        choice += f" The best had {listed(changes)}." if changes else ""
    elif others := sorted(layouts.changing() - {layouts.track}):
        choice += f" The same grid serves {listed(others)}."
    steps = [
        f"{row['share']:.0%} in {_trials(found, row['after'])} trials"
        + f", against {_trials(found, row['before'])}" * bool(changes)
        + f" ({_saving(row)} minutes saved)" * ((row["minutes_saved"] or 0) >= 0.05)
        for row in needed
        if row["before"] or row["after"]
    ]
    reach = f"Of observers with {'those' if changes else 'these'} stimuli, " + (
        f"it is reached by {'; '.join(steps)}"
        if steps
        else f"under half reach it in {found.moments[-1]:,} trials"
    )
    final = {row["stimuli"]: share(row["wrong"], row["observers"]) for row in errors}
    return [
        choice,
        f"The aim of track {layouts.track} is {aim.describe()}. {reach}.",
        f"After {found.moments[-1]:,} trials, {final['after']} of observers have {aim.errors}"
        + f", against {final['before']} before" * bool(changes)
        + ".",
    ]


def _shares(found: Found, outcome: Outcome, names: Sequence[str]) -> dict[str, Array]:
    """Sum over other dimensions, and give columns: these, and their shares of trials and work."""
    places = [list(found.layouts.study.config.stimuli).index(name) for name in names]
    stimuli, rows = np.unique(outcome.stimuli[:, places], axis=0, return_inverse=True)
    parts = {"share of trials": outcome.trials, "share of work": outcome.work}
    shares = {k: np.bincount(rows.ravel(), v) / (v.sum() or 1) for k, v in parts.items()}
    return dict(zip(names, stimuli.T, strict=True)) | shares


def _work(found: Found) -> list[Fields]:
    """List the new layout's stimuli, the busiest first."""
    columns = _shares(found, found.after, list(found.layouts.allowed))
    order = np.argsort(-columns["share of work"], kind="stable")
    return [{name: float(values[row]) for name, values in columns.items()} for row in order]


def _cautions(found: Found, grids: dict[str, DimensionConfig], work: list[Fields]) -> list[str]:
    layouts, names = found.layouts, list(grids)
    cautions = [
        f"{names[place]} was kept within {found.widest[place].low:g} to "
        f"{found.widest[place].high:g}. Beyond that, {reason}."
        for place, reason in found.limited_by.items()
    ]
    ends = {name: grid.array()[[0, -1]] for name, grid in layouts.grids.items()}
    beyond = sum(
        row["share of work"]
        for row in work
        if any(not low <= row[name] <= high for name, (low, high) in ends.items())
    )
    if beyond and not found.kept_because:
        cautions.append(
            f"Caution: {beyond:.0%} of the work is done beyond the "
            "present ranges. The gain trusts the models there, since the simulated observers "
            "follow them by construction; people may not. Pilot those stimuli, and look at the fit."
        )
    return cautions


def _out_of_reach(found: Found, cell: Cell) -> Fields:
    failed, models = (
        found.aim.margins(cell)[:, -1] <= 0,
        found.layouts.study.designs.track(found.layouts.track).models,
    )
    values = {p.name: column for p, column in zip(cell.truth.free, cell.values.T, strict=True)}
    row: Fields = {"true_model": cell.truth.name, "share": float(failed.mean()), "finding": ""}
    if failed.mean() < 0.05:
        return row
    who = f"{cell.truth.name} observers" if len(models) > 1 else "observers"
    text = f"Even {found.moments[-1]:,} trials leave {failed.mean():.0%} of {who} short of the aim"
    if not found.aim.measuring:
        evidence = np.where(
            np.arange(len(models)) == cell.place, -np.inf, cell.log_evidence[failed, -1]
        )
        text += f", mostly against {models[np.bincount(evidence.argmax(axis=1)).argmax()].name}"
    if split := hardest(values, failed):
        row |= {"parameter": split.parameter, "below" if split.below else "above": split.value}
        text += (
            f": {failed[split.inside].mean():.0%} of those with {split.parameter} "
            f"{'below' if split.below else 'above'} {split.value:.2g}, and "
            f"{failed[~split.inside].mean():.0%} of the rest"
        )
    return row | {"finding": f"{text}."}


def _add_curves(report: Report, found: Found) -> None:
    def panel(title: str, margins: dict[str, Array]) -> Panel:
        series = []
        for colour, (name, own) in zip(_COLOURS, margins.items(), strict=True):
            count = (own > 0).sum(axis=0)
            interval = wilson(count, len(own))
            series.append(Series(found.moments, count / len(own), name, "line", colour, interval))
        return Panel(title, "Trial", "Share past the aim", series, PROBABILITY)

    aim, both = found.aim, _both(found)
    panels = [panel("All observers", {name: one.margins(aim) for name, one in both.items()})]
    for place, cell in enumerate(found.after.cells if len(found.after.cells) > 1 else ()):
        margins = {name: aim.margins(one.cells[place]) for name, one in both.items()}
        panels.append(panel(f"true: {cell.truth.name}", margins))
    report.heading("Before and after")
    report.figure("progress", f"Observers with {aim.describe()}, with 95% intervals.", panels, 4)


def _add_work(
    report: Report, found: Found, grids: dict[str, DimensionConfig], work: list[Fields]
) -> None:
    config, (first, *others) = found.layouts.study.config, grids
    logs = {name: g.log and found.layouts.grids[name].array()[0] > 0 for name, g in grids.items()}
    panels = []
    for second in others or [""]:
        series = []
        for colour, (name, outcome) in zip(_COLOURS, _both(found).items(), strict=True):
            sums = _shares(found, outcome, [first, second] if second else [first])
            x, shares = sums[first], sums["share of work"]
            series.append(
                Series(x, sums[second], name, "bubbles", colour, weights=shares)
                if second
                else Series(x, shares, name, "joined", colour)
            )
        label = (
            config.label(second)
            if second
            else "Share of trials"
            if found.aim.measuring
            else "Share of the work"
        )
        panels.append(
            Panel(
                "",
                config.label(first),
                label,
                series,
                log_x=logs[first],
                log_y=logs.get(second, False),
            )
        )
    caption = (
        "The stimuli that the trials went to."
        if found.aim.measuring
        else "A stimulus's work is how far its trials moved the model probabilities."
    )
    report.heading("Which stimuli do the work")
    report.figure("work", caption + " A bubble's area is its share." * bool(others), panels)
    rows = [{config.label(name): value for name, value in row.items()} for row in work]
    report.table("busiest", "The busiest stimuli of the new layout.", rows[:_BUSIEST])
    report.table("work", "All that were shown.", rows, shown=False)


def _methods(found: Found, trial_seconds: float | None) -> str:
    allowed = listed(
        f"{name} from {low:g} to {high:g}" for name, (low, high) in found.layouts.allowed.items()
    )
    minutes = "For minutes, give --trial-seconds."
    if trial_seconds:
        minutes = f"Minutes are for one track, at {trial_seconds:.1f} s a trial."
    return (
        f"A pattern search tried {counted(found.tried, 'layout')} of {allowed}, changing the ends, "
        "spacing and density of each grid. All were scored on the same simulated observers, by how "
        "early these reached the aim. The figures here come from "
        f"{counted(len(found.after.margins(found.aim)), 'other observer')}, who did "
        f"{found.moments[-1]:,} trials both before and after, with parameters drawn as in psilab "
        f"simulate (seed {found.seed}). {minutes}"
    )
