"""Records as one tidy frame, and which of its columns are estimated apart."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from engine.rules import RULES
from experiments.analysis.samples import Layout
from experiments.analysis.splitting import split
from experiments.config.schema.analysis import AnalysisConfig
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.reports.report import Fields
from experiments.storage.record import Record, Subjects
from experiments.storage.versions import VERSION, design_versions


def record_layout(study: Study, subjects: Subjects, settings: AnalysisConfig) -> Layout:
    """Split subjects' analysed rows into samples, pooling nothing that the config does not pool."""
    config, design = study.config, study.designs.overall
    records = [record for own in subjects.values() for record in own]
    columns = (name for record in records for name in record.columns)
    known = dict.fromkeys(["session", "group", "day", VERSION, *columns])
    for name in (*settings.apart, *settings.together):
        if name not in known:
            problem = f"the records have no column {name}; {choose_from(name, known)}"
            raise UserError(study.document.message(("analysis",), problem))
    extra = [name for name in settings.apart if name not in config.stimuli]
    versions = design_versions(type(config), records).numbers
    frames = [_frame(study, record, versions[record.path], extra) for record in records]
    frame = pd.concat(frames, ignore_index=True)
    table = study.table
    pooled = {*settings.together, *table.modelled_columns}
    factors = [VERSION, "group", "condition", "day"]
    factors = [name for name in factors if name not in pooled]
    factors += [name for name in extra if name not in (*factors, *settings.together)]
    apart = "session" not in (*factors, *settings.together)
    return split(
        frame, design, settings, "subject", (), factors, table.level_orders(), apart, table.factors
    )


def _method_name(rule: str) -> str:
    """What a report calls the trials of a rule, which is built in or else FILE.py:CLASS."""
    return (RULES[rule].family or rule) if rule in RULES else rule.rpartition(":")[2]


def _frame(study: Study, record: Record, version: int, extra: Collection[str]) -> pd.DataFrame:
    config = study.config
    header = record.header
    rows = record.rows
    labelled = ("condition", *config.factors, *extra)
    tracks: Fields = header.config["tracks"]  # type: ignore[assignment]
    rules = {k: _method_name(t["rule"]) for k, t in tracks.items()}
    columns: dict[tuple[str, str | int], object] = {
        **{("group", name): [row.text(name) for row in rows] for name in labelled},
        ("group", "subject"): f"sub-{header.subject}",
        ("group", VERSION): str(version),
        ("group", "group"): header.group or "",
        ("group", "session"): header.session_in_config,
        ("group", "day"): str(header.day or ""),
        ("record", "rule"): [rules[row.text("track")] for row in rows],
        ("record", "key"): [row.text("answer") or row.key or str(row.trial) for row in rows],
        ("left_out", "reason"): pd.Categorical([None] * len(rows)),
    }
    for name in config.value_names:
        if not isinstance(rows[0].get(name), str):
            columns["value", name] = [row.number(name) for row in rows]
    try:
        for name, grid in config.stimuli.items():
            places = {text: place for place, text in enumerate(grid.labels)}
            levels = [places[str(row[name])] if places else row[name] for row in rows]
            columns["stimulus", name] = np.array(levels, float)
    except KeyError as error:
        raise UserError(
            f"the records and the config disagree about the stimulus {error}; use the config that "
            "they were run with"
        ) from None
    responses = np.array([row.number("response") for row in rows])
    columns |= {("count", k): (responses == k).astype(float) for k in range(config.responses)}
    return pd.DataFrame(columns)
