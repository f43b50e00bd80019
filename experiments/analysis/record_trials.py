"""Records as one tidy frame, and which of its columns are estimated apart."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from engine import Design, Observations
from engine.inference.sharing import RatioTest, agreement
from experiments.analysis.own import Subjects
from experiments.analysis.samples import Layout, name_of
from experiments.analysis.splitting import split
from experiments.config.analysis import AnalysisConfig
from experiments.config.protocol import ProtocolConfig
from experiments.config.recipe import Recipe
from experiments.config.study import Study
from experiments.cores import in_order
from experiments.errors import UserError, choose_from
from experiments.reports.report import Fields
from experiments.storage.record import Record

_DISAGREE = 0.01  # the chance of keeping sessions apart that all agree
_AT_ONCE = 8  # checks in one task


@dataclass(frozen=True)
class SessionCheck:
    """Whether the sessions that would be pooled agree.

    Attributes:
        tests: By the name of each sample that has several.
    """

    tests: dict[str, RatioTest]

    @property
    def disagreeing(self) -> list[str]:
        """The samples that fail, with a Bonferroni correction."""
        return [name for name, test in self.tests.items() if test.p * len(self.tests) < _DISAGREE]


def record_layout(
    study: Study, subjects: Subjects, settings: AnalysisConfig, cores: int | None = None
) -> tuple[Layout, SessionCheck]:
    """Split subjects' analysed rows into samples. If anyone's sessions disagree, all are apart."""
    config, design = study.config, study.designs.rivals
    assert isinstance(config, ProtocolConfig)
    records = [record for own in subjects.values() for record in own]
    known = dict.fromkeys(["session", *(name for record in records for name in record.columns)])
    for name in (*settings.apart, *settings.together):
        if name not in known:
            problem = f"the records have no column {name}; {choose_from(name, known)}"
            raise UserError(study.document.message(("analysis",), problem))
    extra = [name for name in settings.apart if name not in config.stimuli]
    frame = pd.concat([_frame(config, record, extra) for record in records], ignore_index=True)
    factors = [*_factors(config, design, records), *extra]
    factors = [name for name in dict.fromkeys(factors) if name not in settings.together]
    laid_out = partial(split, frame, design, settings, "subject", (), orders=level_orders(config))
    layout = laid_out(factors)
    if "session" in (*factors, *settings.together) or frame["group", "session"].nunique() == 1:
        return layout, SessionCheck({})
    place = int("group" in factors)
    by_session = laid_out([*factors[:place], "session", *factors[place:]])
    check = _check_sessions(study, layout, by_session, cores)
    return by_session if check.disagreeing else layout, check


def level_orders(config: ProtocolConfig) -> dict[str, list[str]]:
    """Give the order in which the config lists each factor's levels."""
    named = {"group": config.groups, "session": config.sessions, "condition": config.conditions}
    return {name: list(levels) for name, levels in named.items()} | {"track": list(config.tracks)}


def _factors(config: ProtocolConfig, design: Design, records: Sequence[Record]) -> list[str]:
    """Conditions and sessions are pooled only if all that sets them apart is known to a model."""
    used = set(design.used_dimensions)
    entries: list[Fields] = [r.header.config["sessions"][r.header.entry] for r in records]  # type: ignore[index, call-overload, misc]
    sessions_known = all(not e.get("days") and used >= {*e.get("values", ())} for e in entries)
    values = [condition.values for condition in config.conditions.values()]
    conditions_known = values and all(used >= {*v} and values.count(v) == 1 for v in values)
    return [
        "group",
        *["session"] * (not sessions_known),
        *["condition"] * (not conditions_known),
        "day",
    ]


def _frame(config: ProtocolConfig, record: Record, extra: Collection[str]) -> pd.DataFrame:
    header, rows = record.header, record.rows
    tracks: Fields = header.config["tracks"]  # type: ignore[assignment]
    rules = {k: t["rule"].rpartition(":")[2].removesuffix("-marginal") for k, t in tracks.items()}
    columns: dict[tuple[str, str | int], object] = {
        **{("group", name): [row.text(name) for row in rows] for name in ("condition", *extra)},
        ("group", "subject"): f"sub-{header.subject}",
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


def _check_sessions(study: Study, pooled: Layout, apart: Layout, cores: int | None) -> SessionCheck:
    parts: dict[str, list[Observations]] = {}
    for sample in apart.samples:
        label = {
            name: v for name, v in sample.label.items() if name in ("subject", *pooled.factors)
        }
        parts.setdefault(name_of(label), []).append(sample.data)
    if len(apart.samples) == len(pooled.samples):  # each session is a condition already
        return SessionCheck({})
    several = [(name, own) for name, own in parts.items() if len(own) > 1]
    tasks = [
        partial(_agreements, Recipe.of(study.designs), several[start : start + _AT_ONCE])
        for start in range(0, len(several), _AT_ONCE)
    ]
    return SessionCheck(
        {k: v for found in in_order("Sessions", tasks, cores) for k, v in found.items()}
    )


def _agreements(
    recipe: Recipe, samples: list[tuple[str, list[Observations]]]
) -> dict[str, RatioTest]:
    return {name: agreement(recipe.designs().rivals.models, parts) for name, parts in samples}
