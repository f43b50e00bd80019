"""Trials from people's tables, as samples that the study's models can take."""

from bisect import bisect_left

import numpy as np
import pandas as pd

from engine import Design, DesignError, Model, Observations
from engine.arrays import Array, Columns, chunks, take
from engine.models.candidates import labelled, values_in_words
from experiments.analysis.samples import Sample
from experiments.errors import UserError
from experiments.tables.trials import Trials

MAX_GROUPS = 1000
_PROBES = 4  # parameter values at which a model is tried on each level


def table_samples(trials: Trials) -> list[Sample]:
    """Make a sample of each group, in the order in which the groups first appear."""
    frame = trials.frame
    if "group" not in frame:
        return [_sample({}, frame)]
    by = frame["group"]
    groups = frame.groupby([by[name] for name in by], sort=False, observed=True)
    if groups.ngroups > MAX_GROUPS:
        raise UserError(f"--by gives more than the limit of {MAX_GROUPS:,} groups")
    samples = [_sample(dict(zip(by, label, strict=True)), rows) for label, rows in groups]
    # Instruction rows, and the last row of a file that was cut off, have empty labels.
    samples = [
        sample
        for sample in samples
        if len(sample.data) or (all(sample.label.values()) and {*sample.left_out} - {"not a trial"})
    ]
    if not samples:
        raise UserError("no group has any trials, so there is nothing to fit")
    return samples


def count_left_out(rows: pd.DataFrame) -> dict[str, int]:
    """Count the rows of a `Trials.frame` that are left out, by reason."""
    counts = rows["left_out", "reason"].value_counts(sort=False)
    return {reason: int(count) for reason, count in counts.items() if count}


def require_possible_levels(trials: Trials, design: Design) -> None:
    """Refuse the first row at which a model gives no probability, unless the model is at fault."""
    used = trials.used
    stimuli = _stimuli(used)
    for model in design.models:
        points = model.at(np.random.default_rng(0).random((_PROBES, len(model.free))))
        if not _takes(model, design.candidates.columns, points):
            continue
        row = _first_refused(model, stimuli, points)
        if row is not None:
            file, number = used.index[row]
            level = labelled(take(stimuli, np.array([row])), model.labels)
            raise UserError(
                f"{trials.paths[file]}, row {number}: model {model.name} cannot take "
                f"{values_in_words({name: values[0] for name, values in level.items()})}"
                f"{_remedy(stimuli, design.candidates.columns, row)}"
            )


def _stimuli(rows: pd.DataFrame) -> dict[str, Array]:
    return {name: levels.to_numpy(float) for name, levels in rows["stimulus"].items()}


def _sample(label: dict[str, str], rows: pd.DataFrame) -> Sample:
    used = rows[rows["left_out", "reason"].isna()]
    data = Observations.from_counts(_stimuli(used), used["count"].to_numpy(float))
    return Sample(label, data, count_left_out(rows))


def _takes(model: Model, stimuli: Columns, points: Columns) -> bool:
    try:
        for rows in chunks(len(next(iter(stimuli.values()))), _PROBES):
            model.table(take(stimuli, rows), points)
    except DesignError:
        return False
    return True


def _first_refused(model: Model, stimuli: Columns, points: Columns) -> int | None:
    def fails_by(row: int) -> bool:
        return not _takes(model, {k: values[: row + 1] for k, values in stimuli.items()}, points)

    rows = range(len(next(iter(stimuli.values()))))
    return bisect_left(rows, True, key=fails_by) if rows and fails_by(rows[-1]) else None


def _remedy(stimuli: Columns, candidates: Columns, row: int) -> str:
    for name, levels in stimuli.items():
        distinct = np.unique(levels)
        negative = int((distinct < 0).sum())
        if levels[row] < 0 <= candidates[name].min() and negative >= max(2, len(distinct) / 4):
            return (
                f". The levels of {name} run from {distinct[0]:g} to {distinct[-1]:g}, and look "
                "logarithmic. Convert them (10^level for log10 units), or use a model that takes "
                "them, with ranges in those units: normal, logistic, or weibull_db for decibels. "
                "If their sign is a side or direction, use normal or logistic"
            )
    return "; mend or delete that row, or use a model that allows this level"
