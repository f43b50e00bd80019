"""Refuses, before anyone sits, the settings of an analysis that the study's trials cannot meet."""

from collections.abc import Iterator
from itertools import islice

import pandas as pd

from experiments.analysis.measures_of_study import measure_column, plan_of, refusal
from experiments.analysis.rating_scales import first_yes
from experiments.analysis.record_trials import require_columns
from experiments.config.study import Study
from experiments.session.planning import example_plans
from experiments.storage.columns import DEVICE_COLUMNS
from experiments.storage.versions import VERSION
from experiments.trials.schedule import Schedule
from experiments.trials.track_schedule import schedule_for

_FULLY_ANSWERED = 4  # examples that are given every answer; the others get one
_MOST_ANSWERS = 500
_REMEDIES = {
    "correct": "no trial has a right answer; give the trial a `correct`",
    "response": "no trial has a response; give the trial a `response`",
}


def require_analysable(study: Study) -> None:
    """Try a study's `analysis` on examples of its trials.

    A study with no task is let be, since its script may add any column.

    Raises:
        UserError: If it names a column that the trials lack, or a measure that they cannot give.
    """
    if not study.task:
        return
    settings = study.config.analysis
    columns = dict.fromkeys(["subject", VERSION, "analysed", *DEVICE_COLUMNS])
    rows: list[dict[str, object]] = []
    with study.locating_errors():
        for session in example_plans(study):
            schedule = schedule_for(session)
            columns |= dict.fromkeys(schedule.columns)
            rows += _example_rows(schedule)
    table = pd.DataFrame(rows, columns=list(columns), dtype=object)
    require_columns(study, table, settings)
    plan = plan_of(study, settings)
    for role in dict.fromkeys([*plan.columns, *plan.settings.columns]):
        values = measure_column(study, plan, table, role)
        name = str(dict[str, object](**plan.settings.columns).get(role, role))
        if name in _REMEDIES and not plan.by_default and pd.isna(values).all():
            raise refusal(study, f"a measure needs the column {name}, but {_REMEDIES[name]}")
    if settings.yes_from is not None:
        first_yes(settings)


def _example_rows(schedule: Schedule) -> Iterator[dict[str, object]]:
    for number, trial in enumerate(schedule.examples()):
        most = _MOST_ANSWERS if number < _FULLY_ANSWERED else 1
        for answers in islice(trial.possible_answers(), most):
            yield {**trial.columns, **answers, **vars(trial.coding(answers))}
