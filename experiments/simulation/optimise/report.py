"""The report of `psilab plan`: the present stimuli against the best layout, on new observers."""

from functools import partial

import numpy as np

from engine.arrays import Array
from engine.inference.proportions import wilson
from experiments.config.schema.grids import DimensionConfig
from experiments.reports.figures.axes import PROBABILITY
from experiments.reports.figures.dots import plot_dots
from experiments.reports.figures.layout import Draw
from experiments.reports.figures.levels import stacked
from experiments.reports.figures.lines import plot_lines
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted, listed, share
from experiments.simulation.optimise import measures
from experiments.simulation.optimise.layouts import grid_in_words
from experiments.simulation.optimise.search import StimulusSearch
from experiments.simulation.recovery import TIMES_IN_WORDS

_FEW = 0.05  # a smaller share of observers out of reach is no finding
_BUSIEST = 8  # stimuli on the page


def plan_report(search: StimulusSearch, trial_seconds: float | None) -> tuple[Report, Fields]:
    """Report which stimuli to take, and how many trials they save.

    Args:
        search: A finished search.
        trial_seconds: How long a trial takes, if that is known.

    Returns:
        The report, and the same numbers for `--json`.
    """
    numbers: Fields = {
        "track": search.layouts.track,
        "aim": search.aim.describe(),
        "changed": not search.reason_to_keep,
        "stimuli": {
            name: {"from": span.low, "to": span.high, "steps": span.steps, "log": span.log}
            for name, span in zip(search.layouts.allowed, search.best, strict=True)
        },
        "trials_needed": measures.trials_needed(search, trial_seconds),
        "errors": measures.errors(search),
        "work": measures.work_by_stimulus(search),
        "out_of_reach": [measures.out_of_reach(search, each) for each in search.after.by_model],
        "observers": len(search.after.margins(search.aim)),
        "layouts": search.layouts_tried,
        "seed": search.seed,
    }
    numbers["cautions"] = _cautions(search, numbers["work"])
    title = f"{search.layouts.study.config.study}: a plan for its stimuli"
    report = Report(title, "These results are simulated.")
    report.findings = _findings(search, numbers)
    _add_curves(report, search)
    _add_tables(report, search, numbers)
    _add_work(report, search, numbers)
    report.heading("Methods")
    report.text(_methods_text(search, numbers["observers"], trial_seconds))
    if search.layouts.study.design(search.layouts.track).is_timed:
        report.text(TIMES_IN_WORDS)
    return report, numbers


def _findings(search: StimulusSearch, numbers: Fields) -> list[str]:
    changes = []
    for name, present in search.layouts.present_grids.items():
        grid = DimensionConfig.model_validate(numbers["stimuli"][name])
        if not np.array_equal(grid.array(), present.array()):
            changes.append(f"{name} from {grid_in_words(grid)} (it was {grid_in_words(present)})")
    wrong = {row["stimuli"]: share(row["wrong"], row["observers"]) for row in numbers["errors"]}
    errors = f"{wrong['after']} of observers have {search.aim.errors_in_words}"
    if changes:
        errors += f", against {wrong['before']} before"
    return [
        _advice(search, changes),
        f"The aim of track {search.layouts.track} is {search.aim.describe()}. With "
        f"{'those' if changes else 'these'} stimuli, "
        f"{_how_soon(search, numbers['trials_needed'], compare=bool(changes))}.",
        f"After {search.trials:,} trials, {errors}.",
        *numbers["cautions"],
        *(_out_of_reach(search, row) for row in numbers["out_of_reach"] if row["share"] >= _FEW),
    ]


def _advice(search: StimulusSearch, changes: list[str]) -> str:
    if search.reason_to_keep:
        advice = f"Keep the present stimuli: {search.reason_to_keep}."
        return f"{advice} The best alternative had {listed(changes)}." if changes else advice
    advice = f"Use {listed(changes or ['the present stimuli'])}."
    others = sorted(search.layouts.affected_tracks() - {search.layouts.track})
    return f"{advice} The same grid is also used by {listed(others)}." if others else advice


def _how_soon(search: StimulusSearch, trials_needed: list[Fields], compare: bool) -> str:
    phrases = []
    for row in trials_needed:
        if row["before"] or row["after"]:
            phrase = f"{row['share']:.0%} of observers in {_trials(search, row['after'])} trials"
            if compare:
                phrase += f", against {_trials(search, row['before'])}"
            if (row["minutes_saved"] or 0) >= 0.05:
                phrase += f" ({_minutes_saved(row)} minutes saved)"
            phrases.append(phrase)
    if not phrases:
        return f"fewer than half of the observers reach it in {search.trials:,} trials"
    return f"it is reached by {'; '.join(phrases)}"


def _cautions(search: StimulusSearch, work: list[Fields]) -> list[str]:
    names = list(search.layouts.allowed)
    cautions = [
        f"{names[index]} was kept within {search.widest[index].low:g} to "
        f"{search.widest[index].high:g}. Beyond that, {problem}."
        for index, problem in search.limited_by.items()
    ]
    ends = {name: grid.array()[[0, -1]] for name, grid in search.layouts.present_grids.items()}
    beyond = sum(
        row["share of work"]
        for row in work
        if not all(low <= row[name] <= high for name, (low, high) in ends.items())
    )
    if beyond and not search.reason_to_keep:
        cautions.append(
            f"Caution: stimuli outside the present ranges make {beyond:.0%} of the contribution to "
            "the result. The gain assumes that the models hold there, which is true of the "
            "simulated observers but may not be true of people. Pilot those stimuli, and check the "
            "fit."
        )
    return cautions


def _out_of_reach(search: StimulusSearch, row: Fields) -> str:
    who = f"{row['true_model']} observers" if len(search.after.by_model) > 1 else "observers"
    text = f"Even {search.trials:,} trials leave {row['share']:.0%} of {who} short of the aim"
    if "rival" in row:
        text += f", mostly against {row['rival']}"
    if "parameter" in row:
        text += (
            f": {row['inside']:.0%} of those with {row['parameter']} {row['side']} "
            f"{row['value']:.2g}, and {row['outside']:.0%} of the rest"
        )
    return f"{text}."


def _trials(search: StimulusSearch, count: int | None) -> str:
    return f"{count:,}" if count else f"over {search.trials:,}"


def _minutes_saved(row: Fields) -> str:
    if (minutes := row["minutes_saved"]) is None:
        return "–"
    text = f"{minutes:.1f}" if minutes < 10 else f"{minutes:.0f}"
    return text if row["before"] else f"over {text}"


def _add_curves(report: Report, search: StimulusSearch) -> None:
    def panel(before: Array, after: Array) -> Draw:
        curves = {}
        for name, margins in (("before", before), ("after", after)):
            reached = margins > 0
            low, high = wilson(reached.sum(axis=0), len(reached))
            rate = reached.mean(axis=0)
            curves[name] = {"Trial": search.lengths, "estimate": rate, "low": low, "high": high}
        plot = partial(plot_lines, y_label="Share past the aim", y_limits=PROBABILITY)
        return partial(plot, stacked("Stimuli", curves), "Trial", "Stimuli")

    aim = search.aim
    draw = [panel(search.before.margins(aim), search.after.margins(aim))]
    titles = ["All observers"]
    if len(search.after.by_model) > 1:
        for old, new in zip(search.before.by_model, search.after.by_model, strict=True):
            draw.append(panel(aim.margins(old), aim.margins(new)))
            titles.append(f"true: {new.model.name}")
    report.heading("Before and after")
    caption = f"The proportion of observers with {aim.describe()}, with 95% intervals."
    report.figure("progress", caption, draw, titles, columns=4, share_y=True)


def _add_tables(report: Report, search: StimulusSearch, numbers: Fields) -> None:
    def with_interval(row: Fields, name: str) -> str:
        trials, low, high = (_trials(search, row[name + end]) for end in ("", "_low", "_high"))
        return f"{trials} ({low} to {high})" if row[name] else trials

    rows: list[Fields] = [
        {"observers": f"{row['share']:.0%}"}
        | {name: with_interval(row, name) for name in search.before_and_after}
        | {"minutes saved": _minutes_saved(row)}
        for row in numbers["trials_needed"]
    ]
    caption = (
        "The number of trials after which each percentage of observers has reached the aim, with "
        "95% intervals."
    )
    report.table("trials-needed", caption, rows)
    rows = [
        {"stimuli": r["stimuli"], "trials": r["trials"], "wrong": share(r["wrong"], r["observers"])}
        for r in numbers["errors"]
    ]
    caption = (
        f"The proportion of observers with {search.aim.errors_in_words}, if the track ended at "
        "that trial."
    )
    report.table("errors", caption, rows)


def _add_work(report: Report, search: StimulusSearch, numbers: Fields) -> None:
    if search.aim.needs_estimates:
        caption = "A stimulus's contribution (its work) is its number of trials."
    else:
        caption = (
            "A stimulus's contribution (its work) is how far its trials moved the model "
            "probabilities."
        )
    first, *others = search.layouts.allowed
    if others:
        caption += " A bubble's area shows its share of the total."
    panels = [_work_panel(search, first, other) for other in others] or [_work_panel(search, first)]
    report.heading("Which stimuli contribute most")
    report.figure("work", caption, panels)
    label = search.layouts.study.config.label
    rows = [{label(name): value for name, value in row.items()} for row in numbers["work"]]
    report.table("busiest", "The stimuli that contribute most in the new layout.", rows[:_BUSIEST])
    report.table("work", "All the stimuli that were shown.", rows, shown=False)


def _work_panel(search: StimulusSearch, x: str, y: str | None = None) -> Draw:
    """Draw the work against one stimulus dimension, or as bubbles over two."""
    parts = {}
    for name, results in search.before_and_after.items():
        columns = measures.stimulus_shares(search, results, [x, y] if y else [x])
        work = columns["share of work"]
        parts[name] = {"x": columns[x], "y": columns[y] if y else work, "work": work}
    grids = zip(search.layouts.present_grids.items(), search.best, strict=True)
    on_log_axis = [name for (name, present), span in grids if span.log and present.array()[0] > 0]
    axis = search.layouts.study.config.axis
    labels = {"x": axis(x), "y": axis(y) if y else "Share of the work"}
    plot = partial(plot_dots, log_x=x in on_log_axis, log_y=y in on_log_axis, labels=labels)
    return partial(plot, stacked("Stimuli", parts), "x", "y", "Stimuli", area="work" if y else None)


def _methods_text(search: StimulusSearch, observers: int, trial_seconds: float | None) -> str:
    spans = zip(search.layouts.allowed, search.widest, strict=True)
    allowed = listed(f"{name} from {span.low:g} to {span.high:g}" for name, span in spans)
    minutes = "For minutes, give --trial-seconds."
    if trial_seconds:
        minutes = f"Minutes are for one track, at {trial_seconds:.1f} s a trial."
    return (
        f"A pattern search tried {counted(search.layouts_tried, 'layout')} of {allowed}, changing "
        "the ends, spacing and density of each grid. All were scored on the same simulated "
        "observers, by how soon those observers reached the aim. The figures here come from "
        f"{counted(observers, 'other observer')}, who did {search.trials:,} trials both before and "
        f"after, with parameters drawn as in psilab simulate (seed {search.seed}). {minutes}"
    )
