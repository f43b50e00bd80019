"""Which columns of people's tables the measures read, and how."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from experiments.analysis.measures import MeasurePlan
from experiments.tables.responses import RESPONSE_COLUMNS
from experiments.tables.tidy import COUNT, TIME
from experiments.tables.trials import TableOptions, Tables, psychopy_times


def measure_options(plan: MeasurePlan, given: TableOptions, tables: Tables) -> TableOptions:
    """Add what some measures need to what the user said of their tables, which comes first.

    If all the measures rest on one choice of two, it is read as a model's response is, and so the
    tables may hold counts. Otherwise each row is one trial, and each measure takes those that suit.
    """
    read = [*plan.columns, *(["correct"] if TIME in plan.names else [])]
    named = {k: v for k, v in plan.settings.columns.items() if k in read}
    named = {k: v for k, v in named.items() if k not in {*given.columns, *given.constants}}
    columns = {k: v for k, v in named.items() if isinstance(v, str)} | dict(given.columns)
    constants = {k: str(v) for k, v in named.items() if k not in columns} | dict(given.constants)
    for name in set(plan.dimensions).difference(read):  # these are read as labels
        columns.pop(name, None)
        constants.pop(name, None)
    if "response" not in read and plan.settings.yes_from is not None:
        columns.pop("response", None)  # the rating holds the choice
    answers = list(dict.fromkeys(plan.columns_of(name)[0] for name in plan.names))
    measured = [name for name in plan.columns if name != "signal"]
    options = replace(
        given,
        dimensions={"signal": ()} if "signal" in plan.columns else {},
        columns=columns,
        constants=constants,
        binary=plan.binary,
        ratings=plan.settings.ratings or _ordered(tables, columns.get("confidence", "confidence")),
    )
    is_counted = bool({*columns, *constants} & {*RESPONSE_COLUMNS[1:], COUNT})
    if is_counted and plan.by_default:
        answers, measured = ["correct"], ["correct"]
    choice = answers[0]
    # Beside a model, the labels that the user mapped are those of its response.
    has_other_labels = bool(plan.taken and given.labels) and choice == "correct" and not is_counted
    if not (answers[1:] or has_other_labels) and choice in plan.binary:
        if choice in columns:
            columns["response"] = columns.pop(choice)
        measured.remove(choice)
        return replace(options, outcomes=2, response=choice, measured=measured)
    optional = [name for name in ("correct", TIME) if plan.by_default]
    if TIME in measured and "correct" not in measured:
        measured.append("correct")
        optional.append("correct")
    return replace(options, outcomes=1, measured=measured, answers=answers, optional=optional)


def time_columns(options: TableOptions) -> list[str]:
    """List where a table may have its times, which show the trials that had no answer."""
    correct = options.columns.get("response" if options.response == "correct" else "correct", "")
    return [*psychopy_times(correct), TIME, "rt"]


def _ordered(tables: Tables, column: str) -> Sequence[str]:
    """Give the ratings that a DataFrame's column declares, if it is an ordered Categorical."""
    if isinstance(tables, pd.DataFrame) and column in tables:
        kind = getattr(tables[column], "dtype", None)
        if isinstance(kind, pd.CategoricalDtype) and kind.ordered:
            return list(map(str, kind.categories))
    return []
