"""How a record's design or display differs from the config's, or from what it began with."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

from pydantic import JsonValue, ValidationError

from experiments.config.schema.lists import KEYS_FOR_READING, LIST_INDEX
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
_GUN_KEYS = ("guns", "spectra", "cones")  # of a monitor file
# Below these keys, one more entry is an edit, and not a key that a later psilab has added.
_NAMED_BY_THE_LAB = {
    *("stimuli", "derived", "values", "conditions", "factors", "easy", "posterior_sd"),
    *("vary", "random", "answers", "buttons", "questions", "columns", "no_previous"),
}


def checksums(folder: Path, files: Iterable[str]) -> dict[str, str]:
    """Give the SHA-256 of each of the files, named from `folder`, that exists."""
    present = (name for name in sorted(files) if (folder / name).is_file())
    return {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in present}


def changed_keys(config: StudyConfig, record: Record, session: str | None = None) -> list[str]:
    """List the keys in which a config differs from the one that a record was made with.

    Args:
        config: The config as it is now.
        record: Only the keys that bear on its session and its group are compared.
        session: That session's name in `config`, if it may have been renamed.

    Returns:
        Each changed key with its two values, in words.
    """
    # A record from before this key goes on in grey, whatever the config now says.
    as_now = config.model_dump(include={"grey_pictures"})
    try:  # fills in the defaults of keys that are newer than the record
        recorded = type(config).model_validate(as_now | record.header.config)
    except ValidationError:
        return ["task"]
    name = record.header.session_in_config
    group = record.header.group
    before = session_keys(recorded, name, name, group)
    now = session_keys(config, session or name, name, group)
    changes = (
        difference_in_words(key, before.get(key), now.get(key))
        for key in dict.fromkeys([*before, *now])
        if before.get(key) != now.get(key)
    )
    return list(dict.fromkeys(changes))


def began_in_grey(record: Record) -> bool:
    """Say whether a session shows pictures in grey: by its config, or as all once did."""
    return bool(record.header.config.get("grey_pictures", True))


def same_design(record: Record, other: Record) -> bool:
    """Say whether two records are of the same session, for the same group, with the same config.

    A key that only one config has is taken to be newer than the other record, and not an edit.
    """
    first = record.header
    second = other.header
    if (first.session_in_config, first.group) != (second.session_in_config, second.group):
        return False
    if first.model_files != second.model_files:
        return False
    keys = (first.config.keys() & second.config.keys()) - (_FREE_TO_CHANGE - {"groups"})
    return all(_agree(first.config[key], second.config[key], key) for key in keys)


def _agree(first: JsonValue, second: JsonValue, key: str) -> bool:
    if key == "show":  # stimuli are stored as they were written, with no defaults
        return first == second
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return all(_agree(one, other, key) for one, other in zip(first, second, strict=True))
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return first == second
    if key in _NAMED_BY_THE_LAB and first.keys() != second.keys():
        return False
    return all(_agree(first[name], second[name], name) for name in first.keys() & second.keys())


def difference_in_words(key: str, before: JsonValue, now: JsonValue) -> str:
    """Say how one key has changed."""
    if key.startswith("trial.list.columns.") and isinstance(before, list) and isinstance(now, list):
        if len(before) != len(now):
            return f"the list of trials (had {len(before):,} rows, now {len(now):,})"
        place = next(place for place, cell in enumerate(before) if cell != now[place])
        column = key.rpartition(".")[2]
        key = f"the list of trials, {column} at {LIST_INDEX} {place + 1}"
        before, now = before[place], now[place]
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
    """List the keys of the config, and the files that it names, that differ from a record's."""
    header = record.header
    now = checksums(study.folder, header.checksums)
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
        if record.header.session_in_config not in study.config.sessions:
            continue  # `progress_of` reports that
        if changes := design_changes(study, record):
            affected.setdefault("; ".join(changes[:8]), []).append(record.path.stem)
    return [
        f"Take care: the config has changed since {', '.join(names)}: {changes}."
        for changes, names in affected.items()
    ]


def display_changes(earlier: SittingHeader, later: SittingHeader) -> list[str]:
    """List how the display differed between two sittings."""
    if not earlier.display or not later.display:
        return []
    before = _display_in_words(earlier.display)
    after = _display_in_words(later.display)
    changes = [f"{k} {before[k]}, then {after[k]}" for k in before if before[k] != after[k]]
    if earlier.display.monitor.readings != later.display.monitor.readings:
        changes.append("another luminance calibration")
    monitors = [sitting.monitor.model_dump() for sitting in (earlier.display, later.display)]
    if later.display.colours and any(monitors[0].get(k) != monitors[1].get(k) for k in _GUN_KEYS):
        changes.append("another colour calibration")
    return changes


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
    by_sitting = groupby(record.rows, lambda row: row.sitting)
    return [(list(rows), record.sittings[number - 1]) for number, rows in by_sitting]


def _display_in_words(display: DisplayHeader) -> dict[str, str]:
    return {
        "distance": f"{display.monitor.distance_cm:g} cm",
        "screen": "{:.4g}×{:.4g} cm".format(*display.size_cm),
        "resolution": "{}×{}".format(*display.resolution_px),
        "refresh rate": f"{display.refresh_hz:.0f} Hz",
    }


def session_keys(config: StudyConfig, session: str, listed_as: str, group: str | None) -> Json:
    """Give the part of a config that bears on one group's session, for comparing with another.

    Args:
        config: The whole config.
        session: The session's name in it.
        listed_as: The session's name in the result, so that a renamed one can be compared.
        group: None if the study has no groups.

    Returns:
        Each value under its dotted key, such as `tracks.main.stop.trials`.
    """
    keys = config.model_dump(mode="json", exclude=_FREE_TO_CHANGE)
    if config.trial_list:  # only what the file gave matters, and not how it was saved
        for key in KEYS_FOR_READING:
            del keys["trial"]["list"][key]
    entry = keys["sessions"].get(session, {})
    conditions = [name for name in config.conditions_of(session) if name] if entry else []
    tracks = config.session_tracks().get(session, ())
    kept = {key: value for key, value in entry.items() if key not in ("days", "least_gap_h")}
    keys["sessions"] = {listed_as: kept}
    keys["tracks"] = {name: keys["tracks"][name] for name in tracks}
    written = [name for name in conditions if name in config.conditions]
    keys["conditions"] = {name: keys["conditions"][name] for name in written}
    keys["order of conditions"] = written
    keys["factors"] = {
        factor: list(dict.fromkeys(config.all_conditions[k].values[factor] for k in conditions))
        for factor in config.factors
        if conditions
    }
    keys["order of factors"] = list(keys["factors"])
    if group in config.groups:
        keys["groups"] = {group: {"values": config.groups[group].values}}
    # Candidates and particles are numbered in the order written, so that order matters too.
    keys["order of stimuli"] = list(keys["stimuli"])
    keys["order of models"] = list(keys["models"])
    return dict(_dotted(keys))


def _dotted(value: JsonValue, *path: str) -> Iterator[tuple[str, JsonValue]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = {str(index): item for index, item in enumerate(value)}
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _dotted(item, *path, key)
    else:
        yield ".".join(path), value


def _brief(value: JsonValue) -> str:
    text = "not set" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) < 50 else text[:47] + "…"
