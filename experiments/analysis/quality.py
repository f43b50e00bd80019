"""Data quality, from what the records say was really run."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import numpy as np
import scipy  # loads scipy.stats, which is slow, on first use

from experiments.analysis.easy_trials import easy_score
from experiments.config.study import Study
from experiments.reports.panels import Panel, Series
from experiments.reports.report import Fields, Report
from experiments.reports.wording import counted, share
from experiments.storage.headers import Row
from experiments.storage.record import Record

_NOTABLE_BIAS = 0.1
_NOTABLE_DROPS = 0.05


def add_quality(
    report: Report, study: Study, subjects: Mapping[str, Sequence[Record]]
) -> list[Fields]:
    """Add each session's counts of trials, side bias and response times; give the table."""
    report.heading("Data quality")
    rows, doubts, series = [], [], []
    for subject, records in subjects.items():
        for record in records:
            names = {"subject": f"sub-{subject}", "session": record.header.session}
            state = {"finished": "yes" if record.finished else "no"}
            row, found = _quality(study, [record])
            rows.append(names | state | row)
            doubts += [f"sub-{subject}, session {names['session']}: {doubt}." for doubt in found]
        if len(times := np.sort(_response_times(records))):
            shares = np.linspace(0, 1, 200)
            series.append(Series(np.quantile(times, 0.99 * shares), 0.99 * shares, "", "line", 0))
    if len(rows) > 1:
        every = [record for records in subjects.values() for record in records]
        rows.append({"subject": "all"} | _quality(study, every)[0])
    caption = (
        "Trials used and left out. Invalid trials were interrupted, or had a fixation break or a "
        "dropped frame; a pilot uses those with dropped frames. "
        "Response times run from the start of the stimulus."
    )
    report.table("data-quality", caption, rows)
    with report.folded(counted(len(doubts), "caution")) if doubts[5:] else nullcontext():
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


def _quality(study: Study, records: Sequence[Record]) -> tuple[Fields, list[str]]:
    task = study.task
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
    if (easy := easy_score(study, records)).trials:
        row["easy trials right"] = f"{easy.right} of {easy.trials}"
    doubts = []
    if dropped > _NOTABLE_DROPS * len(shown):
        doubts.append(f"{dropped} of {len(shown)} trials had dropped frames")
    biased = sides and abs(right / len(sides) - 0.5) > _NOTABLE_BIAS
    if biased and scipy.stats.binomtest(right, len(sides)).pvalue < 0.01:
        doubts.append(f"a side bias; the right was chosen on {right / len(sides):.0%} of trials")
    return row, doubts
