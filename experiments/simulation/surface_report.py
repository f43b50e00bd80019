"""The report of `psilab simulate` on a surface."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from engine.arrays import Array
from experiments.reports.figures.axes import number_axis
from experiments.reports.figures.levels import foreground, stacked
from experiments.reports.figures.lines import plot_lines
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted
from experiments.simulation.surface_recovery import RANDOM, SurfaceRecovery

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_COVERAGE = 0.9  # below which the bands are called too narrow


def surface_report(recovery: SurfaceRecovery) -> tuple[Report, Fields]:
    """Report how well, and how soon, a surface track recovered the true thresholds.

    Args:
        recovery: A finished simulation.

    Returns:
        The report, and the same numbers for `--json`.
    """
    job = recovery.job
    track = job.method.tracks[0]
    by_method = {
        method: [recovery.accuracy(method, point) for point in range(len(job.estimate_at))]
        for method in recovery.tables
    }
    numbers: Fields = {
        "accuracy": [row for rows in by_method.values() for row in rows],
        "stopping": [recovery.accuracy(method, -1) for method in recovery.tables],
        "trials_to_match_random": _trials_to_match(by_method[track], by_method[RANDOM][-1]["rmse"]),
        "share_beyond_stimuli": float(np.isnan(recovery.tables[track].true_values).mean()),
        "observers": len(job.observers),
        "trials": job.trials,
        "seed": job.seed,
    }
    title = f"{recovery.study.config.study}: a simulation of the design"
    report = Report(title, "These results are simulated.")
    report.findings += [_accuracy_finding(recovery, rows[-1]) for rows in by_method.values()]
    report.findings += _other_findings(recovery, numbers)
    _add_accuracy(report, recovery, by_method)
    report.table("accuracy", "The values that are drawn above.", numbers["accuracy"], shown=False)
    _add_first_observer(report, recovery)
    report.heading("Methods")
    report.text(_methods_text(recovery))
    return report, numbers


def _trials_to_match(rows: list[Fields], rmse: float) -> int | None:
    """The first of the numbers of trials from which on the error is no greater than this."""
    needed = None
    for row in reversed(rows):
        if row["rmse"] > rmse:
            break
        needed = row["trials"]
    return needed


def _error(recovery: SurfaceRecovery, row: Fields) -> str:
    if recovery.along.logarithmic:
        return f"{row['rmse']:.2g} log10 units (a factor of {10 ** row['rmse']:.2f})"
    return f"{row['rmse']:.2g} {recovery.study.config.unit(recovery.along.name)}".strip()


def _accuracy_finding(recovery: SurfaceRecovery, row: Fields) -> str:
    if recovery.along.logarithmic:
        band = f"their tops are on average {10 ** row['band']:,.1f} times their bottoms"
    else:
        unit = recovery.study.config.unit(recovery.along.name)
        band = f"they are on average {row['band']:.2g} {unit}".strip() + " wide"
    text = (
        f"{row['method']}: after {row['trials']:,} trials the root-mean-square error is "
        f"{_error(recovery, row)}. The 95% bands hold the true threshold at {row['coverage']:.0%} "
        f"of places, and {band}."
    )
    if row["coverage"] + row["coverage_margin"] < _LEAST_COVERAGE:
        text += " So the bands are too narrow for such observers."
    return text


def _other_findings(recovery: SurfaceRecovery, numbers: Fields) -> Iterator[str]:
    job = recovery.job
    track = job.method.tracks[0]
    if needed := numbers["trials_to_match_random"]:
        yield f"By trial {needed:,}, {track} is as accurate as {RANDOM} are after {job.trials:,}."
    else:
        yield f"After {job.trials:,} trials, {track} is less accurate than {RANDOM}."
    stop = recovery.design.stop
    if stop.band_width or stop.band_ratio:
        row = numbers["stopping"][0]
        early = np.mean(recovery.tables[track].stopped_at < min(job.trials, stop.trials or 0))
        yield (
            f"The stated precision would stop {track} early for {early:.0%} of the observers. It "
            f"would end after {row['trials']:.0f} trials on average, when the error is "
            f"{_error(recovery, row)} and the bands hold the true threshold at "
            f"{row['coverage']:.0%} of places."
        )
    if share := numbers["share_beyond_stimuli"]:
        yield (
            f"At {100 * share:.2g}% of places the true threshold lies beyond the stimuli. Those "
            "are left out of the errors and the coverage."
        )


def _add_accuracy(
    report: Report, recovery: SurfaceRecovery, by_method: dict[str, list[Fields]]
) -> None:
    config = recovery.study.config
    unit = "log10 units" if recovery.along.logarithmic else config.unit(recovery.along.name)
    in_units = f" ({unit})" if unit else ""
    draw = []
    for measure, label, reference, limits in (
        ("rmse", f"RMS error{in_units}", None, (0, None)),
        ("coverage", "Coverage of 95% bands", 0.95, (None, 1.01)),
        ("band", f"Band width{in_units}", None, (0, None)),
    ):
        lines = {}
        for method, rows in by_method.items():
            y = np.array([row[measure] for row in rows])
            margin = np.array([row.get(f"{measure}_margin", np.nan) for row in rows])
            most = 1 if measure == "coverage" else np.inf
            band = {"low": (y - margin).clip(0), "high": (y + margin).clip(0, most)}
            lines[method] = {"Trials": recovery.job.estimate_at, "estimate": y, **band}
        plot = partial(plot_lines, x="Trials", hue="Method", y_label=label, y_limits=limits)
        draw.append(partial(plot, stacked("Method", lines), reference=reference))
    caption = "The surface against the truth, as trials go on. Shading is a 95% interval."
    report.figure("accuracy", caption, draw, columns=3)


def _add_first_observer(report: Report, recovery: SurfaceRecovery) -> None:
    config = recovery.study.config
    along = recovery.along
    draw = [
        partial(
            _plot_against_truth,
            table.true_values[0],
            table.estimates[0, -2],
            config.axis(along.name),
            along.logarithmic,
        )
        for table in recovery.tables.values()
    ]
    caption = "The first observer's thresholds after the last trial, with their 95% bands."
    report.figure("first-observer", caption, draw, list(recovery.tables), 2, share_y=True)


def _plot_against_truth(true: Array, estimates: Array, label: str, log: bool, ax: Axes) -> None:
    estimate, low, high = estimates.T
    ax.vlines(true, low, high, linewidth=0.5, alpha=0.3)
    ax.plot(true, estimate, linestyle="", marker="o", markersize=2)
    ax.plot(np.sort(true), np.sort(true), color=foreground().colour, ls="--", marker="", lw=0.6)
    number_axis(ax, "x", f"{label}: true threshold", true, log)
    number_axis(ax, "y", f"{label}: estimate", estimate, log)


def _methods_text(recovery: SurfaceRecovery) -> str:
    job = recovery.job
    rule = recovery.design.rule
    candidates = recovery.design.candidates
    places = recovery.tables[RANDOM].true_values.shape[1]
    sentences = [
        f"{counted(len(job.observers), 'simulated observer')} did {job.trials:,} trials under each "
        f"method, with seed {job.seed}. They followed {recovery.truth}. That function was not used "
        "to choose stimuli or to fit the surface.",
        f"Under {job.method.tracks[0]}, stimuli were {rule.describe(candidates)}.",
        *rule.details(candidates, recovery.study.config.words),
        f"The same surface was fitted to {RANDOM} from the same grid. Both were compared with the "
        f"true threshold at {counted(places, 'place')} of that grid.",
    ]
    return " ".join(sentences)
