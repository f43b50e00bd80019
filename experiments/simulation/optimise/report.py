"""The report of a search: before and after, on fresh observers."""

import numpy as np

from engine.arrays import Array
from engine.inference.proportions import wilson
from experiments.config.schema.grids import DimensionConfig
from experiments.reports.panels import PROBABILITY, Panel, Series
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted, listed, share
from experiments.simulation.optimise import measures
from experiments.simulation.optimise.layouts import grid_in_words
from experiments.simulation.optimise.search import Search

_FEW = 0.05  # a smaller share of observers out of reach is no finding
_COLOURS = (6, 0)  # grey before, blue after
_BUSIEST = 8  # stimuli on the page


def plan_report(found: Search, trial_seconds: float | None) -> tuple[Report, Fields]:
    """Give the report, and its numbers for `--json`.

    Args:
        found: The search.
        trial_seconds: How long a trial takes, if that is known.
    """
    layouts, aim = found.layouts, found.aim
    numbers: Fields = {
        "track": layouts.track,
        "aim": aim.describe(),
        "changed": not found.kept_because,
        "stimuli": {
            name: {"from": span.low, "to": span.high, "steps": span.steps, "log": span.log}
            for name, span in zip(layouts.grids, found.layout, strict=True)
        },
        "trials_needed": measures.trials_needed(found, trial_seconds),
        "errors": measures.errors(found),
        "work": measures.work(found),
        "out_of_reach": [measures.out_of_reach(found, cohort) for cohort in found.after.cohorts],
        "observers": len(found.after.margins(aim)),
        "layouts": found.tried,
        "seed": found.seed,
    }
    grids = {k: DimensionConfig.model_validate(grid) for k, grid in numbers["stimuli"].items()}
    numbers["cautions"] = _cautions(found, numbers["work"])
    title = f"{layouts.study.config.study}: a plan for its stimuli"
    report = Report(title, "These results are simulated.")
    report.findings = _findings(found, grids, numbers["trials_needed"], numbers["errors"])
    report.findings += numbers["cautions"]
    report.findings += [_short(found, r) for r in numbers["out_of_reach"] if r["share"] >= _FEW]
    _add_curves(report, found)
    _add_tables(report, found, numbers)
    _add_work(report, found, grids, numbers["work"])
    report.heading("Methods")
    report.text(_methods(found, trial_seconds))
    return report, numbers


def _trials(found: Search, count: int | None) -> str:
    return f"{count:,}" if count else f"over {found.trials:,}"


def _saving(row: Fields) -> str:
    if (minutes := row["minutes_saved"]) is None:
        return "–"
    return "over " * (not row["before"]) + (f"{minutes:.1f}" if minutes < 10 else f"{minutes:.0f}")


def _add_tables(report: Report, found: Search, numbers: Fields) -> None:
    def with_interval(row: Fields, name: str) -> str:
        best, low, high = (_trials(found, row[name + end]) for end in ("", "_low", "_high"))
        return f"{best} ({low} to {high})" if row[name] else best

    rows: list[Fields] = [
        {"observers": f"{row['share']:.0%}"}
        | {name: with_interval(row, name) for name in found.outcomes}
        | {"minutes saved": _saving(row)}
        for row in numbers["trials_needed"]
    ]
    caption = "Trials from which each share of observers has reached the aim, with 95% intervals."
    report.table("trials-needed", caption, rows)
    rows = [
        {"stimuli": r["stimuli"], "trials": r["trials"], "wrong": share(r["wrong"], r["observers"])}
        for r in numbers["errors"]
    ]
    caption = f"Observers with {found.aim.errors}, if the track ended at that trial."
    report.table("errors", caption, rows)


def _findings(
    found: Search, grids: dict[str, DimensionConfig], needed: list[Fields], errors: list[Fields]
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
        else f"under half reach it in {found.trials:,} trials"
    )
    final = {row["stimuli"]: share(row["wrong"], row["observers"]) for row in errors}
    return [
        choice,
        f"The aim of track {layouts.track} is {aim.describe()}. {reach}.",
        f"After {found.trials:,} trials, {final['after']} of observers have {aim.errors}"
        + f", against {final['before']} before" * bool(changes)
        + ".",
    ]


def _cautions(found: Search, work: list[Fields]) -> list[str]:
    layouts, names = found.layouts, list(found.layouts.allowed)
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


def _short(found: Search, row: Fields) -> str:
    who = f"{row['true_model']} observers" if len(found.after.cohorts) > 1 else "observers"
    text = f"Even {found.trials:,} trials leave {row['share']:.0%} of {who} short of the aim"
    if "rival" in row:
        text += f", mostly against {row['rival']}"
    if "parameter" in row:
        text += (
            f": {row['inside']:.0%} of those with {row['parameter']} {row['side']} "
            f"{row['value']:.2g}, and {row['outside']:.0%} of the rest"
        )
    return f"{text}."


def _add_curves(report: Report, found: Search) -> None:
    def panel(title: str, margins: dict[str, Array]) -> Panel:
        series = []
        for colour, (name, own) in zip(_COLOURS, margins.items(), strict=True):
            count = (own > 0).sum(axis=0)
            interval = wilson(count, len(own))
            series.append(Series(found.moments, count / len(own), name, "line", colour, interval))
        return Panel(title, "Trial", "Share past the aim", series, PROBABILITY)

    aim, both = found.aim, found.outcomes
    panels = [panel("All observers", {name: one.margins(aim) for name, one in both.items()})]
    for place, cohort in enumerate(found.after.cohorts if len(found.after.cohorts) > 1 else ()):
        margins = {name: aim.margins(one.cohorts[place]) for name, one in both.items()}
        panels.append(panel(f"true: {cohort.truth.name}", margins))
    report.heading("Before and after")
    report.figure("progress", f"Observers with {aim.describe()}, with 95% intervals.", panels, 4)


def _add_work(
    report: Report, found: Search, grids: dict[str, DimensionConfig], work: list[Fields]
) -> None:
    config, (first, *others) = found.layouts.study.config, grids
    logs = {name: g.log and found.layouts.grids[name].array()[0] > 0 for name, g in grids.items()}
    panels = []
    for second in others or [""]:
        series = []
        for colour, (name, outcome) in zip(_COLOURS, found.outcomes.items(), strict=True):
            sums = measures.shares(found, outcome, [first, second] if second else [first])
            x, shares = sums[first], sums["share of work"]
            series.append(
                Series(x, sums[second], name, "bubbles", colour, weights=shares)
                if second
                else Series(x, shares, name, "joined", colour)
            )
        axes = config.axis(first), config.axis(second) if second else "Share of the work"
        panels.append(Panel("", *axes, series, log_x=logs[first], log_y=logs.get(second, False)))
    caption = (
        "A stimulus's work is its number of trials."
        if found.aim.measuring
        else "A stimulus's work is how far its trials moved the model probabilities."
    )
    report.heading("Which stimuli do the work")
    report.figure("work", caption + " A bubble's area is its share." * bool(others), panels)
    rows = [{config.label(name): value for name, value in row.items()} for row in work]
    report.table("busiest", "The busiest stimuli of the new layout.", rows[:_BUSIEST])
    report.table("work", "All that were shown.", rows, shown=False)


def _methods(found: Search, trial_seconds: float | None) -> str:
    spans = zip(found.layouts.allowed, found.widest, strict=True)
    allowed = listed(f"{name} from {span.low:g} to {span.high:g}" for name, span in spans)
    minutes = "For minutes, give --trial-seconds."
    if trial_seconds:
        minutes = f"Minutes are for one track, at {trial_seconds:.1f} s a trial."
    return (
        f"A pattern search tried {counted(found.tried, 'layout')} of {allowed}, changing the ends, "
        "spacing and density of each grid. All were scored on the same simulated observers, by how "
        "early these reached the aim. The figures here come from "
        f"{counted(len(found.after.margins(found.aim)), 'other observer')}, who did "
        f"{found.trials:,} trials both before and after, with parameters drawn as in psilab "
        f"simulate (seed {found.seed}). {minutes}"
    )
