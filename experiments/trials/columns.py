"""The columns that follow from a trial."""

from collections.abc import Mapping

from experiments.storage.columns import CODED_COLUMNS, LAST_COLUMNS, RESPONSE_DEADLINE
from experiments.storage.headers import Column, Value, column
from experiments.trials.scales import Dial, Scale
from experiments.trials.trial import Trial


def columns_of(trial: Trial) -> dict[str, Column]:
    """Describe the columns that follow from a trial, as far as it can say what they mean."""
    columns = {name: column("A value of the trial") for name in trial.columns}
    for place, question in enumerate(trial.questions):
        if scale := question.scale:
            unit = "deg" if isinstance(scale, Dial) else ""
            columns[question.name] = column(f"The answer: {_described(scale)}", unit)
            columns[f"{question.name}_start"] = column("The setting when the question opened", unit)
        else:
            columns[question.name] = column(f"The answer: {', '.join(map(str, question.answers))}")
        if place > 0:  # the first question's time is `response_time`
            columns[f"{question.name}_time"] = column(f"From {_zero(trial)} to that answer", "s")
    if any(phase.marker for phase in trial.phases):
        columns["phase_markers"] = column("Each phase's marker; 0 if it has none")
    if trial.adaptors:
        columns["long_adaptor"] = column("1 if the adaptor had its first, long duration")
    if trial.records_deadline:
        columns[RESPONSE_DEADLINE] = column(f"From {_zero(trial)} to when the time was up", "s")
    return columns | CODED_COLUMNS


def last_columns_of(trial: Trial) -> dict[str, Column]:
    """Describe the columns that end every table, with the start of this trial's response times."""
    zero = _zero(trial)
    return LAST_COLUMNS | {
        "response_time": column(
            f"From {zero} to that press, unless Escape was pressed in between", "s"
        ),
        "early_press": column(f"From {zero} to a press that came before answers counted", "s"),
        "late_press": column(f"From {zero} to a press that came after the time was up", "s"),
    }


def _zero(trial: Trial) -> str:
    for number, phase in enumerate(trial.phases, 1):
        if phase.time_from:
            return f"the first flip of phase {number}"
    return "the onset"


def _described(scale: Scale) -> str:
    if isinstance(scale, Dial):
        return f"an angle from 0 up to {scale.high:g}, anticlockwise from rightward"
    return f"a setting from {scale.low:g} {'up to' if scale.circular else 'to'} {scale.high:g}"


def differing_columns(first: Mapping[str, Value], second: Mapping[str, Value]) -> set[str]:
    """Name the columns to which two sets of cells both give a value, but not the same one."""
    return {name for name in first if name in second and first[name] != second[name]}
