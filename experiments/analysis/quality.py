"""Data quality, from what the records say was really run."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from experiments.analysis.easy_trials import easy_score, is_continuous
from experiments.analysis.rows import Caution
from experiments.config.study import Study
from experiments.reports.figures.lines import plot_lines
from experiments.reports.report import Fields, Report
from experiments.reports.wording import share
from experiments.storage.headers import Row
from experiments.storage.record import Record
from experiments.trials.config import TrialStudyConfig

_NOTABLE_DROPS = 0.05
_CHOSE_RIGHT = "chose right (95%)"
_TOO_EARLY = "answered too early"


def add_quality(
    report: Report, study: Study, subjects: Mapping[str, Sequence[Record]]
) -> tuple[list[Fields], list[Caution]]:
    """Add each session's counts of trials, its sides and its response times.

    Returns:
        The table's rows, and a caution for each session that dropped many frames.
    """
    rows = []
    cautions = []
    times = []
    shares = np.linspace(0, 0.99, 100)
    for subject, records in subjects.items():
        name = f"sub-{subject}"
        for record in records:
            session = {"session": record.header.session}
            row = _quality(study, [record])
            rows.append(
                {"subject": name, **session, "finished": "yes" if record.finished else "no", **row}
            )
            shown = sum(bool(trial.duration) for trial in record.rows)
            if (dropped := row["with dropped frames"]) > _NOTABLE_DROPS * shown:
                warning = f"over {_NOTABLE_DROPS:.0%} of the trials had dropped frames."
                which = "" if shown == len(record.rows) else " that showed a stimulus"
                count = f"Frames were dropped on {dropped} of the {shown} trials{which}."
                cautions.append(Caution(name, session, warning, count))
        if len(set(own := _response_times(records))) > 1:
            times.append(
                pd.DataFrame(
                    {"subject": name, "time": np.quantile(own, shares), "estimate": shares}
                )
            )
    if len(rows) > 1:
        every = [record for records in subjects.values() for record in records]
        rows.append({"subject": "all"} | _quality(study, every))
    if not any(row[_CHOSE_RIGHT] != share(0, 0) for row in rows):  # the answers have no sides
        rows = [{key: cell for key, cell in row.items() if key != _CHOSE_RIGHT} for row in rows]
    phases = study.config.trial.phases if isinstance(study.config, TrialStudyConfig) else []
    timed = (f"phase {place}" for place, phase in enumerate(phases, 1) if phase.time_from)
    origin = next(timed, "the stimulus")
    report.heading("Data quality")
    caption = (
        "Trials used and left out. Invalid trials were interrupted, or had a fixation break or a "
        "dropped frame; a pilot uses those with dropped frames. "
        f"Response times run from the start of {origin}."
    )
    if any(_TOO_EARLY in row for row in rows):
        caption += (
            " A trial that was answered too early, such as before its target appeared, is counted "
            "as missed. It was replaced, and counts toward neither accuracy nor response times."
        )
    report.table("data-quality", caption, rows)
    if times:
        each = pd.concat(times)
        middle = each.groupby("estimate", as_index=False)["time"].median()
        labels = {"time": "Response time (s)"}
        draw = partial(
            plot_lines,
            middle,
            "time",
            faint=each,
            y_label="Share of trials answered",
            labels=labels,
        )
        caption = "The cumulative distribution of the response times."
        if len(times) > 1:
            caption += " Faint lines are single subjects, and the bold line is their median."
        report.figure("response-times", caption, [draw])
    return rows, cautions


def _main_rows(records: Sequence[Record]) -> list[Row]:
    rows = (row for record in records for row in record.analysed_only().rows)
    return [row for row in rows if row.trial_type == "main"]


def _response_times(records: Sequence[Record]) -> list[float]:
    return [row.response_time for row in _main_rows(records) if row.response_time]


def _quality(study: Study, records: Sequence[Record]) -> Fields:
    task = study.task
    counts = [record.tally() for record in records]
    row: Fields = {key: sum(count[key] for count in counts) for key in counts[0]}
    main = (r for record in records for r in record.rows if r.trial_type == "main")
    if early := sum(r.get("invalid_reason") == "early" for r in main):
        row[_TOO_EARLY] = early
    shown = [r for record in records for r in record.rows if r.duration]
    dropped = sum(bool(r.dropped_frames) for r in shown)
    choices = [] if is_continuous(study) else _main_rows(records)
    sides = [side for r in choices if task and (side := task.side_chosen(r))]
    right = sides.count("right")
    times = _response_times(records)
    row |= {
        "with dropped frames": dropped,
        _CHOSE_RIGHT: share(right, len(sides)),
        "median response time (s)": float(np.median(times)) if times else None,
    }
    catches = [r.get("correct") for r in shown if r.trial_type == "catch" and r.valid]
    if scored := [bool(correct) for correct in catches if correct is not None]:
        row["catch trials correct"] = f"{sum(scored)} of {len(scored)}"
    if (easy := easy_score(study, records)).trials:
        row["easy trials right"] = f"{easy.right} of {easy.trials}"
    return row
