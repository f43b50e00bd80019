"""How a record's design or display differs from the config's, or from what it began with."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from pydantic import JsonValue, ValidationError

from experiments.config.schema.study import StudyConfig
from experiments.config.study import Study
from experiments.storage.headers import DisplayHeader, Json, Row, SittingHeader
from experiments.storage.record import Record

# These do not bear on what a session shows. The record keeps the population prior it began with.
_FREE_TO_CHANGE = {
    "participants",
    "groups",
    "group_block",
    "data_dir",
    "monitor",
    "simulation",
    "analysis",
    "blind",
    "counterbalancing",
    "population_prior",
    "recorded_only",
}


def checksums(folder: Path, files: Iterable[str]) -> dict[str, str]:
    """Give the SHA-256 of each of the files, named from `folder`, that exists."""
    present = (name for name in sorted(files) if (folder / name).is_file())
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in present}


def changed_keys(config: StudyConfig, record: Record, session: str | None = None) -> list[str]:
    """List how the record's session differs in the config, where it may now be called `session`."""
    try:  # fills in the defaults of keys that are newer than the record
        recorded = type(config).model_validate(record.header.config)
    except ValidationError:
        return ["task"]
    name, group = record.header.session_in_config, record.header.group
    before = used_keys(recorded, name, name, group)
    now = used_keys(config, session or name, name, group)
    return [
        difference_in_words(key, before.get(key), now.get(key))
        for key in dict.fromkeys([*before, *now])
        if before.get(key) != now.get(key)
    ]


def difference_in_words(key: str, before: JsonValue, now: JsonValue) -> str:
    """Say how one key has changed."""
    return f"{key} (was {_brief(before)}, now {_brief(now)})"


def with_easy_trials_of(study: Study, record: Record) -> Study:
    """Give the study with the easy values and catch trials that a session began with.

    They feed no track, so a lab may add them to a study without stopping a session under way.
    """
    config = study.config
    name = record.header.session_in_config
    try:
        recorded = type(config).model_validate(record.header.config)
    except ValidationError:
        return study
    if name not in config.sessions:
        return study
    session = config.sessions[name].model_copy(update={"catch": recorded.sessions[name].catch})
    kept = config.model_copy(
        update={"easy": recorded.easy, "sessions": {**config.sessions, name: session}}
    )
    return study if kept == config else replace(study, designs=replace(study.designs, config=kept))


def design_changes(study: Study, record: Record) -> list[str]:
    """List the changed keys, and the changed files that they name."""
    header, now = record.header, checksums(study.folder, record.header.checksums)
    return [
        *changed_keys(study.config, record),
        *(
            f"{file} (the record has its old text, under model_files)"
            for file, text in header.model_files.items()
            if study.designs.sources.get(file, text) != text
        ),
        *(file for file, digest in header.checksums.items() if now.get(file) != digest),
    ]


def design_warnings(study: Study, records: Sequence[Record]) -> list[str]:
    """Give a warning for each way in which the records' designs differ from the config."""
    affected: dict[str, list[str]] = {}
    for record in records:
        in_config = (
            record.header.session_in_config in study.config.sessions
        )  # else that is said elsewhere
        if in_config and (changes := design_changes(study, record)):
            affected.setdefault("; ".join(changes[:8]), []).append(record.path.stem)
    return [
        f"Take care: the config has changed since {', '.join(names)}: {changes}."
        for changes, names in affected.items()
    ]


def display_changes(earlier: SittingHeader, later: SittingHeader) -> list[str]:
    """List how the display differed between two sittings."""
    if not ((before := earlier.display) and (after := later.display)):
        return []
    first, second = _display(before), _display(after)
    changes = [
        f"{key} {first[key]}, then {second[key]}" for key in first if first[key] != second[key]
    ]
    recalibrated = before.monitor.readings != after.monitor.readings
    return changes + ["another luminance calibration"] * recalibrated


def display_warnings(records: Sequence[Record]) -> list[str]:
    """Give a warning for each session that went on with another display or distance."""
    return [
        f"Take care: the display changed within {record.path.stem}, from trial {rows[0].trial} "
        f"on: {'; '.join(changes)}."
        for record in records
        for (_, before), (rows, after) in pairwise(sittings_with_trials(record))
        if (changes := display_changes(before, after))
    ]


def sittings_with_trials(record: Record) -> list[tuple[list[Row], SittingHeader]]:
    """Give the rows of each sitting that has any, with that sitting."""
    rows = groupby(record.rows, lambda row: row.sitting)
    return [(list(own), record.sittings[number - 1]) for number, own in rows]


def _display(display: DisplayHeader) -> dict[str, str]:
    return {
        "distance": f"{display.monitor.distance_cm:g} cm",
        "screen": "{:.4g}×{:.4g} cm".format(*display.size_cm),
        "resolution": "{}×{}".format(*display.resolution_px),
        "refresh rate": f"{display.refresh_hz:.0f} Hz",
    }


def used_keys(config: StudyConfig, session: str, called: str, group: str | None) -> Json:
    """Give the value of each dotted key that bears on a group's session, under another name."""
    kept = config.model_dump(mode="json", exclude=_FREE_TO_CHANGE)
    entry = {
        k: v
        for k, v in kept["sessions"].get(session, {}).items()
        if k not in ("days", "least_gap_h")
    }
    tracks = {name: kept["tracks"][name] for name in config.session_tracks().get(session, ())}
    conditions = [*filter(None, config.conditions_of(session))] if entry else []
    del kept["factors"]  # the conditions that they make are compared in their place
    kept["conditions"] = {k: config.all_conditions[k].model_dump(mode="json") for k in conditions}
    kept["order of conditions"] = conditions
    if group in config.groups:
        kept["groups"] = {group: {"values": config.groups[group].values}}
    # Candidates and particles are numbered in the order written, so that order matters too.
    orders: dict[str, Any] = {f"order of {key}": list(kept[key]) for key in ("stimuli", "models")}
    return _flat({**kept, "sessions": {called: entry}, "tracks": tracks, **orders})


def _flat(value: JsonValue, prefix: str = "") -> Json:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = {str(index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        return {prefix[:-1]: value}
    return {k: v for key, item in value.items() for k, v in _flat(item, f"{prefix}{key}.").items()}


def _brief(value: JsonValue) -> str:
    text = "not set" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) < 50 else text[:47] + "…"
