"""Stimuli that a lab's own script says it showed, which may lie where a model has no value."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine import Design, DesignError
from experiments.storage.headers import Value
from experiments.storage.progress import Progress
from experiments.storage.record import Record

_PROBES = 8  # parameter values at which each model is tried


def refusal(design: Design, trials: Sequence[Mapping[str, Value]]) -> str | None:
    """Say why the design's models cannot take these trials' stimuli; None if they can."""
    names = design.candidates.columns
    try:
        shown = [design.candidates.numbered({k: trial[k] for k in names}) for trial in trials]
    except DesignError as error:
        return str(error)
    stimuli = {name: np.array([one[name] for one in shown]) for name in names}
    for model in design.models:
        points = model.at(np.random.default_rng(0).random((_PROBES, len(model.free))))
        try:
            model.table(stimuli, points)
        except DesignError:
            return f"model {model.name} gives no probability there"
    return None


def without_refused_trials(design: Design, record: Record) -> tuple[Record, list[str]]:
    """Leave out the trials whose stimulus no fit could use, which only older records can have.

    Returns:
        The record, and a problem for each trial that is left out.
    """
    if all(sitting.paced_by != "script" for sitting in record.sittings):
        return record, []
    if not design.candidates.columns.keys() <= record.columns.keys():  # the config has changed
        return record, []
    main = [row for row in record.rows if row.valid and row.trial_type == "main"]
    if not main or refusal(design, main) is None:
        return record, []
    reasons = {row.trial: why for row in main if (why := refusal(design, [row]))}
    if len(reasons) == len(record.rows):  # the fault is then the config's, and is told as such
        return record, []
    problems = [
        f"trial {trial} of {record.path} is left out for its stimulus: {why}"
        for trial, why in reasons.items()
    ]
    return replace(record, rows=[row for row in record.rows if row.trial not in reasons]), problems


def leave_out_refused_trials(design: Design, progress: Progress) -> None:
    """Apply `without_refused_trials` to each of a subject's records, and note the problems."""
    usable = {}
    for record in progress.records:
        usable[record.path], problems = without_refused_trials(design, record)
        progress.problems.extend(problems)
    progress.records[:] = usable.values()
    for label, record in progress.sessions.items():
        progress.sessions[label] = usable.get(record.path, record)
