"""Records as one tidy frame, and which of its columns are estimated apart."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from engine import Design
from experiments.analysis.own import Subjects
from experiments.analysis.samples import Layout
from experiments.analysis.splitting import split
from experiments.config.analysis import AnalysisConfig
from experiments.config.protocol import ProtocolConfig
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.reports.report import Fields
from experiments.storage.record import Record
from experiments.storage.versions import VERSION, design_versions


def record_layout(study: Study, subjects: Subjects, settings: AnalysisConfig) -> Layout:
    """Split subjects' analysed rows into samples, pooling nothing that the config does not pool."""
    config, design = study.config, study.designs.rivals
    assert isinstance(config, ProtocolConfig)
    records = [record for own in subjects.values() for record in own]
    columns = (name for record in records for name in record.columns)
    known = dict.fromkeys(["session", "group", "day", VERSION, *columns])
    for name in (*settings.apart, *settings.together):
        if name not in known:
            problem = f"the records have no column {name}; {choose_from(name, known)}"
            raise UserError(study.document.message(("analysis",), problem))
    extra = [name for name in settings.apart if name not in config.stimuli]
    versions = design_versions(type(config), records).numbers
    frames = [_frame(config, record, versions[record.path], extra) for record in records]
    frame = pd.concat(frames, ignore_index=True)
    factors = [*_factors(config, design), *extra]
    factors = [name for name in dict.fromkeys(factors) if name not in settings.together]
    apart = "session" not in (*factors, *settings.together)
    return split(frame, design, settings, "subject", (), factors, level_orders(config), apart)


def level_orders(config: ProtocolConfig) -> dict[str, list[str]]:
    """Give the order in which the config lists each factor's levels."""
    named = {"group": config.groups, "session": config.sessions, "condition": config.conditions}
    return {name: list(levels) for name, levels in named.items()} | {"track": list(config.tracks)}


def _factors(config: ProtocolConfig, design: Design) -> list[str]:
    """Conditions share a fit only if they differ in nothing but a dimension that a model uses."""
    used = set(design.used_dimensions)
    values = [condition.values for condition in config.conditions.values()]
    modelled = values and all(used >= {*v} and values.count(v) == 1 for v in values)
    return [VERSION, "group", "day"] if modelled else [VERSION, "group", "condition", "day"]


def _frame(
    config: ProtocolConfig, record: Record, version: int, extra: Collection[str]
) -> pd.DataFrame:
    header, rows = record.header, record.rows
    tracks: Fields = header.config["tracks"]  # type: ignore[assignment]
    rules = {k: t["rule"].rpartition(":")[2].removesuffix("-marginal") for k, t in tracks.items()}
    columns: dict[tuple[str, str | int], object] = {
        **{("group", name): [row.text(name) for row in rows] for name in ("condition", *extra)},
        ("group", "subject"): f"sub-{header.subject}",
        ("group", VERSION): str(version),
        ("group", "group"): header.group or "",
        ("group", "session"): header.entry,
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
