"""Refuses, before anyone sits, the measures that the study's trials cannot give."""

from collections.abc import Iterator
from itertools import islice

import pandas as pd

from experiments.analysis.measures_of_study import measure_column, plan_of, refusal
from experiments.analysis.named_columns import planned_columns
from experiments.analysis.rating_scales import first_yes
from experiments.config.study import Study
from experiments.session.planning import example_plans
from experiments.trials.schedule import Schedule
from experiments.trials.track_schedule import schedule_for

_FULLY_ANSWERED = 4  # examples that are given every answer; the others get one
_MOST_ANSWERS = 500
_REMEDIES = {
    "correct": "no trial has a right answer; give the trial a `correct`",
    "response": "no trial has a response; give the trial a `response`",
}


def require_measurable(study: Study) -> None:
    """Try the measures of a study that has a task on examples of its trials.

    Raises:
        UserError: If the trials cannot give one.
    """
    settings = study.config.analysis
    with study.locating_errors():
        rows = [row for plan in example_plans(study) for row in _example_rows(schedule_for(plan))]
    table = pd.DataFrame(rows, columns=list(dict.fromkeys(planned_columns(study))), dtype=object)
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
