"""Sorts a study's records into versions of its design, so that none are pooled across an edit."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from experiments.config.lab_files import file_of
from experiments.config.schema.study import StudyConfig
from experiments.config.study import Study
from experiments.storage.changes import design_warnings, difference_in_words, session_keys
from experiments.storage.dataset import DataSet
from experiments.storage.headers import PICTURE, Json, SessionHeader
from experiments.storage.progress import progress_of_all
from experiments.storage.record import Record

VERSION = "design_version"  # the factor's name in results


@dataclass(frozen=True)
class Versions:
    """The versions of a design, numbered from 1 in the order in which they were first run.

    Attributes:
        numbers: Each record's version, by the record's path.
        changes: For each version after the first, how it differs from the one before.
    """

    numbers: dict[Path, int]
    changes: dict[int, list[str]]


def design_versions(schema: type[StudyConfig], records: Sequence[Record]) -> Versions:
    """Put each record in the first version from which it differs in nothing that a subject meets.

    Args:
        schema: The kind of config that the study has.
        records: The records of any subjects and sessions.

    Returns:
        Each record's version, and what changed from one version to the next.
    """
    versions = Versions({}, {})
    designs: dict[int, list[Json]] = {}  # those in each version: one for each session or group
    numbers: dict[str, int] = {}  # by fingerprint, since most records repeat an earlier design
    for record in sorted(records, key=lambda record: record.sittings[0].started):
        header = record.header
        files = [header.model_files, header.checksums]
        shown = _pictures(record)
        fingerprint = json.dumps([header.config, header.session_in_config, files, shown])
        if fingerprint not in numbers:
            design = _design(schema, header) | shown
            changes = {number: _changes(earlier, design) for number, earlier in designs.items()}
            unchanged = [number for number in changes if not changes[number]]
            number = unchanged[0] if unchanged else len(designs) + 1
            if changes and not unchanged:
                versions.changes[number] = changes[number - 1]
            designs.setdefault(number, []).append(design)
            numbers[fingerprint] = number
        versions.numbers[record.path] = numbers[fingerprint]
    return versions


def edits_since_last_run(study: Study, data_set: DataSet, session: str | None = None) -> list[str]:
    """Say how the config and its files differ from what was last run.

    Args:
        study: The study as it is now.
        data_set: Its newest record is compared.
        session: The name of a session, whose own newest record is compared too.

    Returns:
        A warning for each of those records that differs.
    """
    records = [record for subject in progress_of_all(data_set) for record in subject.records]
    records = sorted((r for r in records if r.rows), key=lambda r: r.sittings[0].started)
    of_session = [record for record in records if record.header.session_in_config == session]
    newest = {record.path: record for record in (*of_session[-1:], *records[-1:])}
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
    session = header.session_in_config
    design = session_keys(config, session, session, header.group)
    design[f"sessions.{session}.conditions"] = design.pop("order of conditions")
    del design["order of factors"]
    design.pop("grey_pictures", None)  # what counts is whether it made a difference
    for key in list(design):
        if key.startswith("factors."):  # another session may have other levels
            design[f"sessions.{session}.{key}"] = design.pop(key)
    return {key: value for key, value in design.items() if _affects_responses(key)} | files


def _pictures(record: Record) -> Json:
    """Whether a session's pictures had colours, which the config alone does not say."""
    header = record.header
    displays = [sitting.display for sitting in record.sittings if sitting.display]
    in_colour = any(PICTURE in (display.colours or ()) for display in displays)
    session = header.session_in_config
    if header.group is not None:  # another group may have other pictures
        session += f" of group {header.group}"
    return {f"sessions.{session}.pictures": "in colour" if in_colour else "in grey"}


def _affects_responses(key: str) -> bool:
    """Whether a key can change how a subject answers a given stimulus.

    Models only choose among the stimuli, a stop or `repeats` only says how many, and easy trials
    feed no fit.
    """
    top, *rest = key.split(".")
    if top == "tracks":
        return not {"stop", "models", "parameters"} & {*rest[1:]}
    if top == "sessions":
        return not {"catch", "repeats"} & {*rest[1:]}
    return top not in ("models", "order of models", "parameters", "easy")


def _changes(version: Sequence[Json], design: Json) -> list[str]:
    """Compare only the sessions, tracks, conditions, groups and files that both sides used."""
    changes = []
    for other in version:
        shared = {""} | (set(map(_owner, other)) & set(map(_owner, design)))
        for key in dict.fromkeys([*other, *design]):
            if _owner(key) not in shared or other.get(key) == design.get(key):
                continue
            if key.startswith("files/"):
                changes.append(f"the file {key.removeprefix('files/')}")
            else:
                changes.append(difference_in_words(key, other.get(key), design.get(key)))
    return list(dict.fromkeys(changes))


def _owner(key: str) -> str:
    """The session, track, condition, group or file that a key belongs to; empty for the study."""
    if key.startswith("files/"):
        return key
    parts = key.split(".")
    owned = parts[0] in ("sessions", "tracks", "conditions", "groups")
    return ".".join(parts[:2]) if owned else ""
