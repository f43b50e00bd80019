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
from experiments.storage.description import sentences_of
from experiments.storage.displaced import SUPERSEDED, displaced_records
from experiments.storage.headers import Row, SittingHeader
from experiments.storage.record import Record
from experiments.storage.script_values import was_stored_as

_TABLES = "sub-*/ses-*/beh/*_events.tsv"
_SET_ASIDE = Path("sourcedata", SUPERSEDED)


def events_path(data_set: DataSet, record: Record) -> Path:
    """Give the place of a record's table."""
    subject, session = f"sub-{record.header.subject}", f"ses-{record.header.session}"
    name = f"{subject}_{session}_task-{record.header.task}_events.tsv"
    return data_set.root / subject / session / "beh" / name


def write_events(data_set: DataSet, source: Path) -> None:
    """Bring a record's table and sidecar up to date. A table that holds more is set aside."""
    stamp = source.with_name(f".{source.stem}.exported")
    with suppress(OSError, ValueError):  # spares reading a record whose bytes have not changed
        table, digest = stamp.read_text().split()
        if digest == _digest(source, data_set.root / table):
            return
    record = data_set.read(source)
    if not record.rows:
        return
    path, lines = events_path(data_set, record), _lines(record)
    if path.exists() and not _covers(lines, path):
        _set_aside(data_set, path)
    _write_sidecar(path.with_suffix(".json"), record)
    write_whole(path, tsv(lines))
    if record.finished:  # so it cannot have grown since it was read
        write_whole(stamp, f"{path.relative_to(data_set.root).as_posix()} {_digest(source, path)}")


def set_orphans_aside(data_set: DataSet) -> None:
    """Take each table whose record is gone out of the data set. It may be all that is left."""
    for path in data_set.root.glob(_TABLES):
        if _is_ours(path) and not _source(data_set, path).exists():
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
    """Give a problem for each table, and each copy of a record, that holds more than the record."""
    root, problems = data_set.root, []
    paths = [*filter(_is_ours, root.glob(_TABLES)), *(root / _SET_ASIDE).glob("*_events.tsv")]
    for path in sorted(path for path in paths if path.match(f"sub-{subject}_*")):
        source = _source(data_set, path)
        with suppress(UserError):  # a record that does not open is a problem of its own
            if not (source.exists() and _covers(_lines(data_set.read(source)), path)):
                problems.append(
                    f"{path} holds trials or edits that {source.name} does not, as when a record "
                    "is deleted or a shorter one is copied over it. Only records are analysed: "
                    "bring the whole one back with psilab merge, or move this table elsewhere"
                )
    return problems + displaced_records(root / "sourcedata", f"sub-{subject}_ses-*.sqlite")


def tsv(lines: Iterable[Sequence[str]]) -> str:
    """Write cells as a BIDS table."""
    buffer = io.StringIO()
    csv.writer(buffer, "excel-tab", lineterminator="\n").writerows(lines)
    return buffer.getvalue()


def json_text(value: object) -> str:
    """Write a BIDS JSON file's text."""
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def read_sidecar(path: Path) -> dict[str, Any]:
    """Read a BIDS JSON file, to which the lab may have added; one that is absent is empty."""
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError):
        raise UserError(
            f"{path} is not valid JSON, so it and its table were left; mend it"
        ) from None


def _lines(record: Record) -> list[list[str]]:
    lines = [list(record.columns)]
    for row, used in zip(record.rows, record.analysed, strict=True):
        cells = {**row, "analysed": int(used), **record.beliefs.get(row.trial, {})}
        lines.append(["n/a" if cells.get(k) in (None, "") else str(cells[k]) for k in lines[0]])
    return lines


def _covers(lines: list[list[str]], table: Path) -> bool:
    """Whether the lines hold all that the table does, bar what later trials may change."""
    try:
        with table.open(encoding="utf-8", newline="") as file:
            old = list(csv.DictReader(file, dialect="excel-tab"))
    except (UnicodeError, csv.Error):
        return False
    new = [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]
    return len(old) <= len(new) and all(
        name in now and _cell_covers(name, now[name], cell)
        for was, now in zip(old, new, strict=False)
        for name, cell in was.items()
    )


def _cell_covers(name: str, now: str, was: str | None) -> bool:
    if was in (now, "n/a") or name == "analysed" or name.startswith("p_"):
        return True
    return was is not None and was_stored_as(name, was, now)


def _is_ours(table: Path) -> bool:
    """A lab may keep other programs' tables in the data set too."""
    with table.open("rb") as file:
        return file.readline(100).startswith(b"onset\tduration\ttrial\tsitting\t")


def _source(data_set: DataSet, table: Path) -> Path:
    subject, session, *_ = (part.partition("-")[2] for part in f"{table.name}_".split("_"))
    return data_set.record_path(subject, session)


def _set_aside(data_set: DataSet, table: Path) -> None:
    stem = table.name.removesuffix("_events.tsv")
    mark = hashlib.sha256(table.read_bytes()).hexdigest()[:8]
    for file in (table, table.with_suffix(".json")):
        if file.exists():
            target = data_set.root / _SET_ASIDE / f"{stem}_{mark}_events{file.suffix}"
            write_whole(target, file.read_bytes())


def _digest(source: Path, table: Path) -> str:
    files = (source, table, table.with_suffix(".json"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _write_sidecar(path: Path, record: Record) -> None:
    """Keeps the keys that a lab has added."""
    sidecar = read_sidecar(path)
    sittings = [_presentation(*sitting) for sitting in sittings_with_trials(record)]
    first, added = sittings[0], sidecar.get("StimulusPresentation", {})
    common = {key: value for key, value in first.items() if key not in ("FirstTrial", "LastTrial")}
    for key in list(common):
        if not all(_alike(sitting[key], common[key]) for sitting in sittings):
            del common[key]
    sidecar |= {
        "TaskName": record.header.task,
        "TaskDescription": " ".join(sentences_of(record)),
        "StimulusPresentation": {k: v for k, v in added.items() if k not in first} | common,
        "Sittings": sittings,
    }
    for name, entry in record.columns.items():
        sidecar[name] = entry | sidecar.get(name, {})
    write_whole(path, json_text(sidecar))


def _alike(one: object, other: object) -> bool:
    """A refresh rate is never measured quite the same twice."""
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other) <= 1e-3 * abs(other)
    return one == other


def _presentation(rows: Sequence[Row], sitting: SittingHeader) -> dict[str, object]:
    found: dict[str, object] = {
        "FirstTrial": rows[0].trial,
        "LastTrial": rows[-1].trial,
        "OperatingSystem": sitting.software["system"],
    }
    if display := sitting.display:
        found |= {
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
        found |= {key: value for key, value in measured.items() if value is not None}
    return found
