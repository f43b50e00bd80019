"""What a study's config says about its measures, and the measures of its own trials."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from engine.arrays import Array
from engine.models.formulas import Formula
from experiments.analysis.measures import DIRECTION, SETTING, MeasurePlan
from experiments.analysis.measuring import MeasureResults, measure
from experiments.analysis.record_trials import record_grouping, texts, with_covariate
from experiments.analysis.response_form import answer_names, response_form
from experiments.analysis.rows import Exclusion
from experiments.analysis.scale_ends import settings_behind
from experiments.analysis.tracks import FIXED_LEVELS
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.tables.tidy import TIME, Trials
from experiments.trials.config import MAIN_QUESTION, TrialConfig, TrialStudyConfig


def study_measures(
    study: Study,
    table: pd.DataFrame,
    settings: AnalysisConfig,
    left_out: Sequence[Exclusion] = (),
) -> MeasureResults | None:
    """Work out a study's measures from its trials. No records are needed.

    Args:
        study: The study.
        table: The trials that are to be analysed, of one or more subjects, as `trial_table` gives
            them. It needs `subject`, the measures' columns, and those that set cells apart.
        settings: Of the analysis.
        left_out: Those whom a check of their answers left out of group results.

    Returns:
        The layout, the quantities and each subject's estimates; None if the study has no measures.

    Raises:
        UserError: If the table lacks a column that the settings call for, or it has other values.
    """
    plan = plan_of(study, settings.model_copy(update={"time_unit": "s"}))
    return measures_of_table(study, table, plan, left_out) if plan.names else None


def measures_of_table(
    study: Study, table: pd.DataFrame, plan: MeasurePlan, left_out: Sequence[Exclusion]
) -> MeasureResults:
    """Do the work of `study_measures`, for any plan."""
    settings = plan.settings
    apart = [name for name in settings.apart if name not in plan.dimensions]
    grouping = record_grouping(study, apart, settings.together)
    labelled = [*grouping.columns, *grouping.crossed, *plan.dimensions, *plan.chosen]
    labelled += ["session", "day", "condition", *settings.together]
    values = {
        name: measure_column(study, plan, table, name)
        for name in dict.fromkeys([*plan.columns, "correct"])
    }
    if behind := settings_behind(study, table, plan.expression):
        values[SETTING], values[DIRECTION] = behind
    size = len(table)
    nothing = np.full(size, "", object)
    trials = Trials(
        labels={name: texts(table, name) for name in dict.fromkeys(labelled)},
        stimuli={},
        counts=np.ones((size, 1)),
        left_out=nothing,
        files=nothing,
        rows=np.arange(size),
        order=np.full(size, np.nan),
        sides={},
        rules=nothing,
        keys=nothing,
        measured=values,
    )
    measured = measure(trials, grouping, plan, left_out)
    return replace(measured, layout=with_covariate(study, measured.layout))


def plan_of(study: Study, settings: AnalysisConfig) -> MeasurePlan:
    """Choose a study's measures, and fill in what its trial implies.

    Raises:
        UserError: If a measure would take the trial's `response` for something that it is not.
    """
    config = study.config
    trial = config.trial if isinstance(config, TrialStudyConfig) else None
    chosen = [name for name in _chosen_dimensions(study) if name not in settings.apart]
    pooled = {*chosen, *settings.together}
    if "error" in (settings.measures or ()) or "target" in settings.columns:
        pooled |= {str(settings.columns.get("target", "target"))} - {*settings.apart}
    plan = MeasurePlan(
        names=settings.measures or [],
        settings=settings,
        by_default=settings.measures is None,
        dimensions=[k for k, g in config.stimuli.items() if k not in pooled and len(g.array()) > 1],
        chosen=chosen,
        taken={*config.parameters, *(k for t in config.tracks.values() for k in t.parameters)},
        speeded=bool(trial and any(phase.time_from for phase in trial.phases)),
    )
    if trial and trial.scale:
        plan = _with_scale(study, trial, plan)
    if plan.by_default and not config.models:
        names = ["accuracy", TIME]
        if "target" in plan.settings.columns:
            names.insert(0, "error")
        elif plan.expression and not config.response_is_correctness():
            names.insert(0, "setting")
        plan = replace(plan, names=names)
    is_response = settings.columns.get("response", "response") == "response"
    if (
        {"signal", "response"} <= {*plan.columns}
        and is_response
        and config.response_is_correctness()
    ):
        raise refusal(
            study,
            "d′ needs a column that is 1 when the subject said yes, but the trial's response says "
            "whether they were correct; give the trial a `response`, or name another column with "
            "`columns: {response: NAME}`",
        )
    return plan


def _chosen_dimensions(study: Study) -> list[str]:
    """List the dimensions whose levels follow from the answers, as a staircase's do."""
    config = study.config
    chosen = set()
    for track in config.tracks.values():
        if track.rule not in FIXED_LEVELS:
            moved = (track.model_extra or {}).get("dimension")
            grids = config.stimuli | track.stimuli
            chosen |= {moved} if moved else {k for k, g in grids.items() if len(g.array()) > 1}
    rows = study.table.rows
    given = {*study.designs.balanced, *(k for k in chosen if all(k in row.held for row in rows))}
    return [name for name in config.stimuli if name in chosen - given]


def _with_scale(study: Study, trial: TrialConfig, plan: MeasurePlan) -> MeasurePlan:
    """Read off the config whether a continuous response is an angle, and whether it is an error."""
    settings = plan.settings
    column = settings.columns.get("response", "response")
    if column not in ("response", *answer_names(trial)):
        return plan
    expression = trial.response_expression if column == "response" else MAIN_QUESTION
    form = response_form(trial, expression)
    columns = dict(settings.columns)
    if form.is_error:
        columns.setdefault("target", 0)
    target = columns.get("target", "target" if "error" in plan.names else 0)
    if target in Formula(expression).names:
        raise refusal(
            study,
            f"the trial's response, {expression}, already allows for {target}. If it is the error, "
            "write `columns: {target: 0}`; or else write `columns: {response: answer}` too",
        )
    update = {"columns": columns, "period": settings.period or form.period}
    unit = study.config.implied_units().get(MAIN_QUESTION, "") if form.keeps_unit else ""
    return replace(
        plan, settings=settings.model_copy(update=update), unit=unit, expression=expression
    )


def measure_column(study: Study, plan: MeasurePlan, table: pd.DataFrame, role: str) -> Array:
    """Give one of the measures' columns, with NaN where a trial has no value."""
    settings = plan.settings
    name = settings.columns.get(role, role)  # type: ignore[call-overload]
    if not isinstance(name, str):
        return np.full(len(table), float(name))
    if name not in table:
        if name == role and (plan.by_default or role not in plan.columns):
            return np.full(len(table), np.nan)
        remedy = f"say which column that is, with `columns: {{{role}: NAME}}`"
        if role == "target":
            remedy += ", or write `columns: {target: 0}` if the response is already an error"
        remedy = remedy if name == role else choose_from(name, list(table))
        raise refusal(study, f"the trials have no column {name}; {remedy}")
    cells = table[name]
    if role == "confidence" and settings.ratings:
        places = {rating: place for place, rating in enumerate(settings.ratings)}
        numbers = pd.Series(texts(table, name), table.index).map(places)
    else:
        numbers = pd.to_numeric(cells, errors="coerce")
    values = np.asarray(numbers.to_numpy(float, na_value=np.nan))
    is_binary = role in plan.binary
    sound = np.isin(values, (0, 1)) if is_binary else np.isfinite(values)
    if (wrong := ~sound & (cells.notna() & (cells != "")).to_numpy()).any():
        remedy = "it must be 0 or 1" if is_binary else "it must be a number"
        if role == "signal":
            remedy += ". Work out such a value under `derived`, and name it under `columns`"
        elif role == "confidence":
            remedy = "list every rating under `ratings`, from the least sure to the surest"
        raise refusal(
            study, f"the column {name} has {cells[wrong].iloc[0]!r} as a {role}; {remedy}"
        )
    return values


def refusal(study: Study, problem: str) -> UserError:
    """Make the error for a fault in the config's `analysis`."""
    return UserError(study.document.message(("analysis",), problem))
