"""A study's records as one table of trials, and which of its columns are estimated apart."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from engine.arrays import Array
from engine.rules import RULES
from experiments.analysis.deadlines import deadline_column, with_deadlines
from experiments.analysis.layout import Covariate, Layout
from experiments.analysis.named_columns import require_columns
from experiments.analysis.splitting import Grouping, Sample, split
from experiments.analysis.surfaces.grid import SurfaceRequest
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.reports.report import Fields
from experiments.storage.record import Record
from experiments.storage.versions import VERSION
from experiments.tables.tidy import Trials, response_parts

_NUMBERS = ["", *map(str, range(1, 366))]


def trial_table(records: Sequence[Record], versions: Mapping[Path, int]) -> pd.DataFrame:
    """Give a row for every trial of some records, with each value as it was recorded."""
    rows = []
    columns: dict[str, object] = {}
    for record in records:
        header = record.header
        own = {"subject": f"sub-{header.subject}", VERSION: versions[record.path]}
        own |= {"group": header.group} if header.group else {}
        own |= {"session": header.session_in_config}
        own |= {"day": header.day} if header.day else {}
        columns |= own | record.columns
        for row, used in zip(record.rows, record.analysed, strict=True):
            probabilities = record.probabilities.get(row.trial, {})
            rows.append(
                {**vars(row), **row.other_columns, **probabilities, "analysed": used, **own}
            )
    return pd.DataFrame(rows, columns=list(columns | {"analysed": None}), dtype=object)


def side_columns(study: Study, settings: AnalysisConfig) -> list[str]:
    """List the columns that are tested for a bias. One that a model uses has its bias in there."""
    of_task = [*study.task.vary, *study.task.sides] if study.task else []
    modelled = study.designs.overall.used_dimensions
    return [name for name in dict.fromkeys([*of_task, *settings.sides]) if name not in modelled]


def with_covariate(study: Study, layout: Layout) -> Layout:
    """Give the factor `condition` the value that each of its levels stands for, if there is one."""
    found = study.table.condition_covariate() if "condition" in layout.factors else None
    if found and found[1].keys() >= set(layout.levels["condition"]):
        return replace(layout, covariates={"condition": Covariate(*found)})
    return layout


def level_orders(study: Study) -> dict[str, list[str]]:
    """Give each column's levels as the study lists them, and not as its shuffled trials do."""
    varied = study.task.vary if study.task else {}
    orders = {name: list(map(str, levels)) for name, levels in varied.items()}
    orders |= study.config.context_labels
    return orders | study.config.labels | study.table.level_orders()


def record_grouping(study: Study, factors: Sequence[str], together: Collection[str]) -> Grouping:
    """Group records by these factors too, and pool over nothing else that varies by design."""
    every = dict.fromkeys([VERSION, "group", "condition", "day", *factors])
    return Grouping(
        subject="subject",
        factors=[name for name in every if name not in together],
        orders=level_orders(study) | dict.fromkeys(("day", VERSION), _NUMBERS),
        sessions_apart="session" not in (*factors, *together),
        crossed=study.table.factors,
        scales=study.config.analysis.scales,
    )


def record_samples(
    study: Study, records: Sequence[Record], versions: Mapping[Path, int], settings: AnalysisConfig
) -> tuple[Layout, list[Sample], list[str]]:
    """Cut records, which hold only the rows that count, into samples for the study's models.

    Returns:
        The layout, the samples, and the columns that the config pools and that have several levels.
    """
    config = study.config
    table = trial_table(records, versions)
    require_columns(study, table, settings)
    extra = [name for name in settings.apart if name not in config.stimuli]
    grouping = record_grouping(study, extra, [*settings.together, *study.table.modelled_columns])
    outcomes, measured = response_parts(study.designs.overall.likelihood)
    responses = table["response"].to_numpy(float) if outcomes > 1 else np.zeros(len(table))
    trials = tidy_trials(records, table, grouping, responses, outcomes)
    values = {name: table[name].to_numpy(float) for name in measured}
    trials = replace(trials, measured=values).requiring(measured)
    if study.designs.overall.is_timed:
        name = deadline_column(settings)
        trials = with_deadlines(
            trials,
            texts(table, name) if name in table else None,
            settings,
            lambda row: (
                f"{table.subject[row]}, session {table.session[row]}, trial {table.trial[row]}"
            ),
        )
    sides = {name: texts(table, name) for name in side_columns(study, settings)}
    trials = replace(trials, stimuli=stimulus_columns(study, table), sides=sides)
    layout, samples = split(trials, study.designs.overall, settings, grouping)
    return with_covariate(study, layout), samples, pooled_columns(table, settings)


def surface_samples(
    study: Study,
    records: Sequence[Record],
    table: pd.DataFrame,
    request: SurfaceRequest,
    settings: AnalysisConfig,
) -> tuple[Layout, list[Sample]]:
    """Cut a `trial_table` into samples for surfaces; there are none if no surface track has run.

    Every trial is used of each session and condition that has a trial of the surface's tracks.
    """
    require_columns(study, table, settings)
    tracks = pd.Series(texts(table, "track"))
    parts = [texts(table, name) for name in ("subject", "session", "day", "condition")]
    is_mapped = tracks.isin(request.tracks).groupby(parts).transform("any")
    is_mapped &= ~tracks.isin(request.other_tracks)
    if not is_mapped.any():
        return Layout("subject"), []
    extra = [name for name in settings.apart if name not in study.config.stimuli]
    grouping = record_grouping(study, extra, settings.together)
    trials = tidy_trials(records, table, grouping, table["response"].to_numpy(float), outcomes=2)
    trials = replace(trials, stimuli=stimulus_columns(study, table)).select(is_mapped.to_numpy())
    layout, samples = request.split(trials, study.config, settings, grouping)
    return with_covariate(study, layout), samples


def pooled_columns(table: pd.DataFrame, settings: AnalysisConfig) -> list[str]:
    """List the columns of a `trial_table` that the config pools, and that have several levels."""
    return [name for name in settings.together if len(set(texts(table, name))) > 1]


def tidy_trials(
    records: Sequence[Record],
    table: pd.DataFrame,
    grouping: Grouping,
    responses: Array,
    outcomes: int,
) -> Trials:
    """Make the tidy trials of a `trial_table`, with no stimuli yet.

    Args:
        records: Those that the table was made of.
        table: Their trials.
        grouping: Names the columns to take as labels.
        responses: The number of each row's response.
        outcomes: How many responses there are.
    """
    numbers = table["trial"].to_numpy(float)
    rules = []
    for record in records:
        tracks: Fields = record.header.config["tracks"]  # type: ignore[assignment]
        names = {name: _rule_name(track["rule"]) for name, track in tracks.items()}
        rules += [names.get(row.text("track"), "") for row in record.rows]
    answers = texts(table, "answer")
    return Trials(
        labels={
            name: texts(table, name) for name in (*grouping.columns, *grouping.crossed, "session")
        },
        stimuli={},
        counts=(responses[:, None] == np.arange(outcomes)).astype(float),
        left_out=np.full(len(table), "", object),
        files=np.array([r.header.session for r in records for _ in r.rows], object),
        rows=numbers,
        order=numbers,
        sides={},
        rules=np.array(rules, object),
        keys=np.where(answers == "", texts(table, "key"), answers),
    )


def texts(table: pd.DataFrame, name: str) -> Array:
    """Give a column of a `trial_table` as text, which is empty where there is no value."""
    if name not in table:
        return np.full(len(table), "", object)
    codes, distinct = pd.factorize(table[name])
    return np.asarray(np.array([*map(str, distinct), ""], object)[codes])


def _rule_name(rule: str) -> str:
    """What a report calls the trials of a rule, which is built in or else FILE.py:CLASS."""
    return (RULES[rule].family or rule) if rule in RULES else rule.rpartition(":")[2]


def stimulus_columns(study: Study, table: pd.DataFrame) -> dict[str, Array]:
    """Give each stimulus dimension of a table of trials, as the models take it."""
    stimuli = {}
    for name, grid in study.config.stimuli.items():
        places = {text: place for place, text in enumerate(grid.labels)}
        if places or name not in table:
            levels = pd.Series(texts(table, name)).map(places)
        else:
            levels = pd.to_numeric(table[name], errors="coerce")
        if levels.isna().any():
            raise UserError(
                f"the records and the config disagree about the stimulus {name}; use the config "
                "that they were run with"
            )
        stimuli[name] = levels.to_numpy(float)
    return stimuli
