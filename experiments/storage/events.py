"""Events tables and their sidecars, which follow the content of their records."""

import csv
import hashlib
import io
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.changes import sittings_with_trials
from experiments.storage.dataset import DataSet
from experiments.storage.description import methods_sentences
from experiments.storage.displaced import SUPERSEDED, displaced_records
from experiments.storage.headers import Row, SittingHeader
from experiments.storage.record import Record
from experiments.storage.script_values import was_stored_as

_TABLES = "sub-*/ses-*/beh/*_events.tsv"
_SET_ASIDE = Path("sourcedata", SUPERSEDED)


def events_path(data_set: DataSet, record: Record) -> Path:
    """Give the path of a record's BIDS events table."""
    subject = f"sub-{record.header.subject}"
    session = f"ses-{record.header.session}"
    name = f"{subject}_{session}_task-{record.header.task}_events.tsv"
    return data_set.root / subject / session / "beh" / name


def subject_and_session(path: Path) -> tuple[str, str]:
    """Read the two labels with which a BIDS file's name begins, as in sub-1_ses-a_events.tsv."""
    subject, session, *_ = (part.partition("-")[2] for part in path.name.split("_"))
    return subject, session


def write_events(data_set: DataSet, record_path: Path) -> None:
    """Bring a record's table and sidecar up to date. A table that holds more is set aside."""
    if _exported_table(data_set, record_path):
        return
    record = data_set.read(record_path)
    if not record.rows:
        return
    path = events_path(data_set, record)
    lines = _lines(record)
    if path.exists() and not _covers(lines, path):
        _set_aside(data_set, path)
    _write_sidecar(path.with_suffix(".json"), record)
    write_whole(path, tsv(lines))
    if record.finished:  # so it cannot have grown since it was read
        table = path.relative_to(data_set.root).as_posix()
        write_whole(_stamp_path(record_path), f"{table} {_digest(record_path, path)}")


def _stamp_path(record_path: Path) -> Path:
    return record_path.with_name(f".{record_path.stem}.exported")


def _exported_table(data_set: DataSet, record_path: Path) -> Path | None:
    """A finished record's table, if neither has changed since. That spares reading the record."""
    with suppress(OSError, ValueError):
        table, digest = _stamp_path(record_path).read_text().split()
        if digest == _digest(record_path, data_set.root / table):
            return data_set.root / table
    return None


def set_orphans_aside(data_set: DataSet) -> None:
    """Take each table whose record is gone out of the data set. It may be all that is left."""
    for path in data_set.root.glob(_TABLES):
        if _is_psilabs(path) and not _record_path_of(data_set, path).exists():
            _set_aside(data_set, path)
            remove_table(path)


def remove_table(path: Path) -> None:
    """Delete a table with its sidecar, and the folders that this leaves empty."""
    for file in (path, path.with_suffix(".json")):
        file.unlink(missing_ok=True)
    remove_empty_folders(path)


def remove_empty_folders(path: Path) -> None:
    """Delete the beh, session and subject folders that held a BIDS file, if they are empty."""
    with suppress(OSError):
        for folder in path.parents[:3]:
            folder.rmdir()


def unmatched_tables(data_set: DataSet, subject: str = "*") -> list[str]:
    """Find the tables, and the copies of records, that hold more than their record does.

    Args:
        data_set: Where to look.
        subject: The ID of the one subject to look at; by default all.

    Returns:
        A message for each such file, with its remedy.
    """
    root = data_set.root
    problems = []
    paths = [*filter(_is_psilabs, root.glob(_TABLES)), *(root / _SET_ASIDE).glob("*_events.tsv")]
    for path in sorted(path for path in paths if path.match(f"sub-{subject}_*")):
        record_path = _record_path_of(data_set, path)
        if _exported_table(data_set, record_path) == path:
            continue
        with suppress(UserError):  # a record that does not open is a problem of its own
            if not (record_path.exists() and _covers(_lines(data_set.read(record_path)), path)):
                problems.append(
                    f"{path} holds trials or edits that {record_path.name} does not, as when a "
                    "record is deleted or a shorter one is copied over it. Only records are "
                    "analysed: bring the whole one back with psilab merge, or move this table "
                    "elsewhere"
                )
    return problems + displaced_records(root / "sourcedata", f"sub-{subject}_ses-*.sqlite")


def tsv(lines: Iterable[Sequence[str]]) -> str:
    """Give the text of a BIDS table with these rows of cells."""
    buffer = io.StringIO()
    csv.writer(buffer, "excel-tab", lineterminator="\n").writerows(lines)
    return buffer.getvalue()


def json_text(value: object) -> str:
    """Give the text of a BIDS JSON file with this value."""
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def read_sidecar(path: Path) -> dict[str, Any]:
    """Read a BIDS JSON file, to which the lab may have added; one that is absent is empty."""
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError):
        raise UserError(
            f"{path} is not valid JSON, so it and its table were not updated; correct it"
        ) from None


def _lines(record: Record) -> list[list[str]]:
    columns = list(record.columns)
    lines = [columns]
    for row, used in zip(record.rows, record.analysed, strict=True):
        cells = {**row, "analysed": int(used), **record.probabilities.get(row.trial, {})}
        values = map(cells.get, columns)
        lines.append(["n/a" if value in (None, "") else str(value) for value in values])
    return lines


def _covers(lines: list[list[str]], table: Path) -> bool:
    """Say whether the lines hold all that the table does, but for what later trials may change."""
    try:
        with table.open(encoding="utf-8", newline="") as file:
            old = list(csv.DictReader(file, dialect="excel-tab"))
    except (UnicodeError, csv.Error):
        return False
    new = [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]
    return len(old) <= len(new) and all(
        name in new_row and _cell_covers(name, new_row[name], cell)
        for old_row, new_row in zip(old, new, strict=False)
        for name, cell in old_row.items()
    )


def _cell_covers(name: str, new: str, old: str | None) -> bool:
    if old in (new, "n/a") or name == "analysed" or name.startswith("p_"):
        return True
    return old is not None and was_stored_as(name, old, new)


def _is_psilabs(table: Path) -> bool:
    """Tell psilab's tables from other programs', which a lab may keep in the data set too."""
    with table.open("rb") as file:
        return file.readline(100).startswith(b"onset\tduration\ttrial\tsitting\t")


def _record_path_of(data_set: DataSet, table: Path) -> Path:
    return data_set.record_path(*subject_and_session(table))


def _set_aside(data_set: DataSet, table: Path) -> None:
    stem = table.name.removesuffix("_events.tsv")
    digest = hashlib.sha256(table.read_bytes()).hexdigest()[:8]
    for file in (table, table.with_suffix(".json")):
        if file.exists():
            target = data_set.root / _SET_ASIDE / f"{stem}_{digest}_events{file.suffix}"
            write_whole(target, file.read_bytes())


def _digest(record_path: Path, table: Path) -> str:
    files = (record_path, table, table.with_suffix(".json"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _write_sidecar(path: Path, record: Record) -> None:
    """Write a table's sidecar, and keep the keys that a lab has added to it."""
    sidecar = read_sidecar(path)
    sittings = [_presentation(*sitting) for sitting in sittings_with_trials(record)]
    first = sittings[0]
    common = {
        key: value
        for key, value in first.items()
        if key not in ("FirstTrial", "LastTrial")
        and all(_is_close(sitting.get(key), value) for sitting in sittings)
    }
    earlier = sidecar.get("StimulusPresentation", {})
    added_by_lab = {key: value for key, value in earlier.items() if key not in first}
    sidecar |= {
        "TaskName": record.header.task,
        "TaskDescription": " ".join(methods_sentences(record)),
        "StimulusPresentation": added_by_lab | common,
        "Sittings": sittings,
    }
    for name, entry in record.columns.items():
        sidecar[name] = entry | sidecar.get(name, {})
    write_whole(path, json_text(sidecar))


def _is_close(one: object, other: object) -> bool:
    """Compare with a tolerance, since a refresh rate is never measured quite the same twice."""
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other) <= 1e-3 * abs(other)
    return one == other


def _presentation(rows: Sequence[Row], sitting: SittingHeader) -> dict[str, object]:
    entries: dict[str, object] = {
        "FirstTrial": rows[0].trial,
        "LastTrial": rows[-1].trial,
        "OperatingSystem": sitting.software["system"],
    }
    if display := sitting.display:
        entries |= {
            "SoftwareName": "psilab",
            "SoftwareVersion": sitting.software["psilab"],
            "ScreenDistance": display.monitor.distance_cm / 100,
            "ScreenOrigin": ["center", "center"],
            "ScreenRefreshRate": display.refresh_hz,
            "ScreenResolution": display.resolution_px,
            "ScreenSize": [side / 100 for side in display.size_cm],
        }
        measured = {
            "QueuedFrames": display.queued_frames,
            "LightDelay": display.monitor.light_delay_s,
        }
        entries |= {key: value for key, value in measured.items() if value is not None}
    return entries
