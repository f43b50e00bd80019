"""What a record says about its session and sittings, and whether a session may go on from it."""

import json
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from pydantic import ValidationError

from experiments.config.counterbalancing import Order
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.monitors.monitor import Monitor
from experiments.running.session import Plan, Session
from experiments.storage.dataset import DataSet
from experiments.storage.record import Fields, Record
from stimuli.geometry import Screen
from stimuli.timing import Refresh

# These do not bear on what a session shows. The record keeps the population prior it began with.
_FREE_TO_CHANGE = ("data_dir", "monitor", "simulation", "counterbalancing", "population_prior")


def session_header(
    plan: Plan, session: Session, data_set: DataSet, subject: str, order: Order, seed: int
) -> Fields:
    designs = plan.study.designs
    return {
        "study": designs.config.study,
        "task": designs.config.task,
        "data_set": data_set.kind,
        "subject": subject,
        "session": plan.name,
        "order": order,
        "seed": seed,
        "observer": plan.observer and vars(plan.observer),
        "config": designs.config.model_dump(mode="json"),
        "model_files": designs.sources,
        "population_prior": designs.prior and designs.prior.model_dump(mode="json"),
        "settings": plan.settings,
        "planned_trials": session.left,
        "description": session.description(),
        "columns": session.columns,
    }


def sitting_header(
    monitor: Monitor, screen: Screen, refresh: Refresh, problems: list[str]
) -> Fields:
    packages = ("psilab", "psychopy-lib", "psychtoolbox", "numpy", "scipy")
    return {
        "started": datetime.now(UTC).isoformat(),
        "monitor": monitor.model_dump(mode="json"),
        "resolution_px": screen.size_px,
        "size_cm": screen.size_cm,
        "refresh_hz": refresh.rate_hz,
        "paced_by": "vertical sync" if refresh.synchronised else "clock",
        "problems_accepted": problems,
        "software": {name: version(name) for name in packages}
        | {"python": platform.python_version(), "system": platform.platform()},
    }


def session_time(record: Record) -> float:
    """Seconds since the session began. It never runs backward, whatever the computer's date."""
    if not record.rows:
        return 0.0
    began, last = datetime.fromisoformat(record.sittings[0]["started"]), record.rows[-1]
    ended = last["onset"] + max(last["duration"], last["response_time"] or 0)
    return float(max((datetime.now(UTC) - began).total_seconds(), ended))


def changed_keys(study: Study, record: Record) -> list[str]:
    """How the config now differs from the recorded one, in what this session uses."""
    name, recorded = record.header["session"], record.header["config"]
    try:  # fills in the defaults of keys that are newer than the record
        recorded = type(study.config).model_validate(recorded).model_dump(mode="json")
    except ValidationError:
        return ["task"]
    before, now = (_flat(_used(c, name)) for c in (recorded, study.config.model_dump(mode="json")))
    changes = [
        f"{key} (was {_brief(before.get(key))}, now {_brief(now.get(key))})"
        for key in dict.fromkeys([*before, *now])
        if before.get(key) != now.get(key)
    ]
    return changes + [
        f"{file} (the record has its old text, under model_files)"
        for file, text in record.header["model_files"].items()
        if study.designs.sources.get(file, text) != text
    ]


def design_changes(study: Study, records: Sequence[Record]) -> list[str]:
    """A warning for each way in which the records' designs differ from the config."""
    affected: dict[str, list[str]] = {}
    for record in records:
        if changes := changed_keys(study, record):
            affected.setdefault("; ".join(changes[:8]), []).append(record.path.stem)
    return [
        f"Take care: the config has changed since {', '.join(names)}: {changes}."
        for changes, names in affected.items()
    ]


def require_same_design(study: Study, record: Record) -> None:
    if changes := changed_keys(study, record):
        raise UserError(
            f"session {record.header['session']} began under another design. Changed: "
            f"{'; '.join(changes[:20])}. Put these back to go on, or give the new design its own "
            "`study` name"
        )


def _used(config: Fields, session: str) -> Fields:
    entry = config["sessions"].get(session, {})
    tracks = {name: config["tracks"][name] for name in entry.get("tracks", ())}
    kept = {key: value for key, value in config.items() if key not in _FREE_TO_CHANGE}
    # Candidates and particles are numbered in the order written, so that order matters too.
    orders = {f"order of {key}": list(config[key]) for key in ("stimuli", "models")}
    return kept | {"sessions": {session: entry}, "tracks": tracks} | orders


def _flat(value: Any, prefix: str = "") -> Fields:
    if not isinstance(value, dict):
        return {prefix[:-1]: value}
    return {k: v for key, item in value.items() for k, v in _flat(item, f"{prefix}{key}.").items()}


def _brief(value: Any) -> str:
    text = "not set" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) < 50 else text[:47] + "…"
