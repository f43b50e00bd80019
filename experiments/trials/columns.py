"""The columns that follow from a trial."""

from collections.abc import Mapping

from experiments.storage.columns import CODED_COLUMNS
from experiments.storage.headers import Column, Value, column
from experiments.trials.trial import Trial


def columns_of(trial: Trial) -> dict[str, Column]:
    """Describe the columns that follow from a trial, as far as it can say what they mean."""
    columns = {name: column("A value of the trial") for name in trial.columns}
    for place, question in enumerate(trial.questions):
        columns[question.name] = column(f"The answer: {', '.join(map(str, question.answers))}")
        if place > 0:  # the first question's time is `response_time`
            columns[f"{question.name}_time"] = column("From the onset to that answer", "s")
    if any(phase.marker for phase in trial.phases):
        columns["phase_markers"] = column("Each phase's marker; 0 if it has none")
    if trial.adaptors:
        columns["long_adaptor"] = column("1 if the adaptor had its first, long duration")
    return columns | CODED_COLUMNS


def differing_columns(first: Mapping[str, Value], second: Mapping[str, Value]) -> set[str]:
    """Name the columns to which two sets of cells both give a value, but not the same one."""
    return {name for name in first if name in second and first[name] != second[name]}
