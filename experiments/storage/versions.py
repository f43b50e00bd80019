"""Sorts a study's records into versions of its design, so that none are pooled across an edit."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from experiments.config.lab_files import file_of
from experiments.config.schema.study import StudyConfig
from experiments.config.study import Study
from experiments.storage.changes import design_warnings, difference_in_words, used_keys
from experiments.storage.dataset import DataSet
from experiments.storage.headers import Json, SessionHeader
from experiments.storage.progress import everyone
from experiments.storage.record import Record

VERSION = "design_version"  # the factor's name in results


@dataclass(frozen=True)
class Versions:
    """The versions of a design, numbered from 1 in the order in which they were first run.

    Attributes:
        numbers: Of each record, by its path.
        changes: For each version after the first, how it differs from the one before.
    """

    numbers: dict[Path, int]
    changes: dict[int, list[str]]


def design_versions(schema: type[StudyConfig], records: Sequence[Record]) -> Versions:
    """Put each record in the first version from which it differs in nothing that a subject meets.

    Args:
        schema: The kind of config that the study has.
        records: Of any subjects and sessions.
    """
    versions: list[list[Json]] = []  # the distinct designs in each, one for each session or group
    found = Versions({}, {})
    known: dict[str, int] = {}
    for record in sorted(records, key=lambda record: record.sittings[0].started):
        header = record.header
        same = json.dumps(
            [
                header.config,
                header.session_in_config,
                header.group,
                header.model_files,
                header.checksums,
            ]
        )
        if same not in known:
            design = _design(schema, header)
            changes = [_changes(version, design) for version in versions]
            if all(changes):
                versions.append([])
                if changes:
                    found.changes[len(versions)] = changes[-1]
                changes.append([])
            known[same] = changes.index([]) + 1
            versions[known[same] - 1].append(design)
        found.numbers[record.path] = known[same]
    return found


def edits_since_last_run(study: Study, data_set: DataSet, session: str | None = None) -> list[str]:
    """Say how the config and its files differ from what was last run.

    Args:
        study: As it is now.
        data_set: Whose newest record is compared.
        session: The name of a session, whose own newest record is compared too.
    """
    records = [record for subject in everyone(data_set) for record in subject.records]
    records = sorted((r for r in records if r.rows), key=lambda r: r.sittings[0].started)
    same = [record for record in records if record.header.session_in_config == session]
    newest = {record.path: record for record in (*same[-1:], *records[-1:])}
    return design_warnings(study, list(newest.values()))


def _design(schema: type[StudyConfig], header: SessionHeader) -> Json:
    """All that bears on what one session showed and asked, as dotted keys."""
    files: Json = {f"files/{name}": digest for name, digest in header.checksums.items()}
    try:  # fills in the defaults of keys that are newer than the record
        config = schema.model_validate(header.config)
    except ValidationError:
        return {"task": json.dumps(header.config.get("task"))} | files
    for keys, reference in config.lab_references().items():
        if "models" not in keys and (name := file_of(reference)):
            files[f"files/{name}"] = header.model_files.get(name)
    keys_used = used_keys(config, header.session_in_config, header.session_in_config, header.group)
    keys_used[f"sessions.{header.session_in_config}.conditions"] = keys_used.pop(
        "order of conditions"
    )
    return {key: value for key, value in keys_used.items() if _is_met(key)} | files


def _is_met(key: str) -> bool:
    """Whether a key can change how a subject answers a given stimulus.

    Models only choose among the stimuli, a stop only says how many, and easy trials feed no fit.
    """
    top, *rest = key.split(".")
    if top == "tracks":
        return not {"stop", "models", "parameters"} & {*rest[1:]}
    if top == "sessions":
        return "catch" not in rest[1:]
    return top not in ("models", "order of models", "parameters", "easy")


def _changes(version: Sequence[Json], design: Json) -> list[str]:
    """Compare only the sessions, tracks, conditions, groups and files that both sides used."""
    found = []
    for other in version:
        shared = {"", *({*map(_owner, other)} & {*map(_owner, design)})}
        for key in dict.fromkeys([*other, *design]):
            if _owner(key) not in shared or other.get(key) == design.get(key):
                continue
            if key.startswith("files/"):
                found.append(f"the file {key.removeprefix('files/')}")
            else:
                found.append(difference_in_words(key, other.get(key), design.get(key)))
    return list(dict.fromkeys(found))


def _owner(key: str) -> str:
    """The session, track, condition, group or file that a key belongs to; empty for the study."""
    if key.startswith("files/"):
        return key
    parts = key.split(".")
    owned = parts[0] in ("sessions", "tracks", "conditions", "groups")
    return ".".join(parts[:2]) if owned else ""
