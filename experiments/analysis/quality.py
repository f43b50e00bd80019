"""Data quality, and a Methods paragraph, from what the records say was really run."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy  # loads scipy.stats, which is slow, on first use

from experiments.monitors.monitor import Monitor
from experiments.reports.panels import Panel, Series
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted, listed, share
from experiments.storage.headers import Row, SittingHeader
from experiments.storage.record import Record
from experiments.trials.task import Task

_NOTABLE_BIAS = 0.1
_NOTABLE_DROPS = 0.05


def add_quality(
    report: Report, task: Task | None, subjects: Mapping[str, Sequence[Record]]
) -> list[Fields]:
    """Add each session's counts of trials, side bias and response times; give the table."""
    report.heading("Data quality")
    rows, doubts, series = [], [], []
    for subject, records in subjects.items():
        for record in records:
            names = {"subject": f"sub-{subject}", "session": record.header.session}
            state = {"finished": "yes" if record.finished else "no"}
            row, found = _quality(task, [record])
            rows.append(names | state | row)
            doubts += [f"sub-{subject}, session {names['session']}: {doubt}." for doubt in found]
        if len(times := np.sort(_response_times(records))):
            shares = np.linspace(0, 1, 200)
            series.append(Series(np.quantile(times, 0.99 * shares), 0.99 * shares, "", "line", 0))
    if len(rows) > 1:
        every = [record for records in subjects.values() for record in records]
        rows.append({"subject": "all"} | _quality(task, every)[0])
    caption = (
        "Trials used and left out. Invalid trials had a dropped frame; a pilot flags those but "
        "uses them. Response times run from the start of the stimulus."
    )
    report.table("data-quality", caption, rows)
    for doubt in doubts:
        report.caution(doubt)
    panel = Panel("", "Response time (s)", "Share of trials answered", series)
    report.figure(
        "response-times", "Response times: one line a subject.", [panel] if series else []
    )
    return rows


def _main_rows(records: Sequence[Record]) -> list[Row]:
    rows = (row for record in records for row in record.analysed_only().rows)
    return [row for row in rows if row.trial_type == "main"]


def _response_times(records: Sequence[Record]) -> list[float]:
    return [row.response_time for row in _main_rows(records) if row.response_time]


def _quality(task: Task | None, records: Sequence[Record]) -> tuple[Fields, list[str]]:
    counts = [record.tally() for record in records]
    row: Fields = {key: sum(count[key] for count in counts) for key in counts[0]}
    shown = [r for record in records for r in record.rows if r.duration]
    dropped = sum(bool(r.dropped_frames) for r in shown)
    sides = [side for r in _main_rows(records) if task and (side := task.side_chosen(r))]
    right, times = sides.count("right"), _response_times(records)
    row |= {
        "with dropped frames": dropped,
        "chose right (95%)": share(right, len(sides)),
        "median response time (s)": float(np.median(times)) if times else None,
    }
    catches = [r.get("correct") for r in shown if r.trial_type == "catch" and r.valid]
    if scored := [bool(correct) for correct in catches if correct is not None]:
        row["catch trials correct"] = f"{sum(scored)} of {len(scored)}"
    doubts = []
    if dropped > _NOTABLE_DROPS * len(shown):
        doubts.append(f"{dropped} of {len(shown)} trials had dropped frames")
    biased = sides and abs(right / len(sides) - 0.5) > _NOTABLE_BIAS
    if biased and scipy.stats.binomtest(right, len(sides)).pvalue < 0.01:
        doubts.append(f"a side bias; the right was chosen on {right / len(sides):.0%} of trials")
    return row, doubts


def methods(subjects: Mapping[str, Sequence[Record]]) -> list[str]:
    """Give paragraphs on the subjects, the apparatus and each session."""
    records = [record for records in subjects.values() for record in records]
    sittings = [sitting for record in records for sitting in record.sittings]
    simulated = any(record.header.observer for record in records)
    versions = {(s.software["psilab"], s.software["psychopy-lib"]) for s in sittings}
    software = listed(f"psilab {own} on PsychoPy {psychopy}" for own, psychopy in sorted(versions))
    orders = {", ".join(record.header.order) for record in records}
    opening = [
        f"{counted(len(subjects), 'simulated observer' if simulated else 'subject')} took part, "
        f"in sessions run by {software}.",
        *dict.fromkeys(map(_apparatus, sittings)),
        f"Sessions were assigned in the order {' or '.join(f'({o})' for o in sorted(orders))}.",
        "Practice trials, trials with no answer and trials that were not valid were left out.",
    ]
    sessions: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        sessions.setdefault((record.header.session, record.header.description), []).append(record)
    return [" ".join(opening)] + [
        f"Session {name} ({sum(r.finished for r in having)} of {len(having)} finished). {text}"
        for (name, text), having in sessions.items()
    ]


def _apparatus(sitting: SittingHeader) -> str:
    if sitting.paced_by == "simulation":
        return "Nothing was displayed."
    if (display := sitting.display) is None:
        return "psilab did not control the display."
    monitor, (width, height) = (
        Monitor.model_validate(display.monitor.model_dump()),
        display.resolution_px,
    )
    curve, calibration = monitor.curve(), "Its luminance was not calibrated."
    if monitor.readings:
        calibration = (
            f"Its luminance ({curve.black:.3g} to {curve.white:.4g} cd/m², calibrated "
            f"{monitor.calibrated or 'on an unstated date'}) was "
            "linearised and dithered in software."
        )
    return (
        f"The display ({width}×{height} pixels, {monitor.width_cm:g} cm wide, "
        f"{display.refresh_hz:.0f} Hz, paced by {sitting.paced_by}) was viewed from "
        f"{monitor.distance_cm:g} cm. {calibration}"
    )
