"""Writes the BIDS data set. Everything here can be made again from the records."""

import json
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from experiments.errors import UserError
from experiments.files import decoded, write_whole
from experiments.storage.dataset import DataSet
from experiments.storage.record import Fields, Record
from experiments.tasks import TASKS

_ABOUT = {
    "real": "Behavioural data",
    "pilot": "Pilot data, from a display that may not have been calibrated or synchronised,",
    "simulated": "Simulated data, with no person as a subject,",
}
_PARTICIPANTS = {
    "session_order": {"Description": "The order of sessions that the subject was given"},
    "withdrawn": {"Description": "1 if the subject withdrew, and is left out of analyses"},
}


def events(record: Record) -> list[Fields]:
    """Each trial, with what was believed after it and whether analyses use it."""
    counted = TASKS[record.header["task"]].counted(record.rows)
    return [
        row | {"analysed": int(used)} | record.beliefs.get(row["trial"], {})
        for row, used in zip(record.rows, counted, strict=True)
    ]


def events_path(data_set: DataSet, record: Path) -> Path:
    subject, _, session = record.stem.partition("_")
    name = f"{subject}_{session}_task-{data_set.config.task}_events.tsv"
    return data_set.root / subject / session / "beh" / name


def export(data_set: DataSet, always: Path | None = None) -> list[str]:
    """Rewrites each table that is older than its record. Returns what could not be done."""
    problems, participants = [], []

    def write(path: Path, content: str, keep: bool = False) -> None:
        try:
            if not (keep and path.exists()):
                write_whole(path, content)
        except OSError as error:
            problems.append(
                f"{path} was not updated ({error.strerror}); is it open in another program? "
                "The record is safe, and the next run or psilab analyze writes the table"
            )

    for subject in data_set.subjects():
        for source in data_set.record_paths(subject):
            table = events_path(data_set, source)
            current = table.exists() and table.stat().st_mtime_ns > source.stat().st_mtime_ns
            try:
                if source == always or not current:
                    record = data_set.read(source)
                    if record.rows:
                        write(table.with_suffix(".json"), _json(_sidecar(record)))
                        write(table, _tsv(list(record.header["columns"]), events(record)))
            except UserError as error:
                problems.append(str(error))
        if (data_set.root / f"sub-{subject}").is_dir():
            participants.append(_participant(data_set, subject))
    if participants:
        root = data_set.root
        try:
            write(root / "participants.tsv", _participants(root / "participants.tsv", participants))
        except (UserError, OSError) as error:
            problems.append(f"{root / 'participants.tsv'} was left as it is: {error}")
        # A lab adds its authors, licence and notes to these.
        write(root / "participants.json", _json(_PARTICIPANTS), keep=True)
        write(root / "dataset_description.json", _json(_description(data_set)), keep=True)
        write(root / "README", _readme(data_set), keep=True)
    return problems


def _participant(data_set: DataSet, subject: str) -> Fields:
    return {
        "participant_id": f"sub-{subject}",
        "session_order": ",".join(data_set.order_of(subject) or ()),
        "withdrawn": int(data_set.withdrawn(subject)),
    }


def _participants(path: Path, rows: list[Fields]) -> str:
    """Keeps the rows, and the columns such as age, that the lab has added."""
    text = decoded(path.read_bytes(), path) if path.exists() else ""
    header, *lines = (line.split("\t") for line in text.splitlines() or ["participant_id"])
    if "participant_id" not in header:
        raise UserError("it has no tab-separated column participant_id")
    table = [dict(zip(header, cells, strict=False)) for cells in lines if any(cells)]
    for row in rows:
        same = [old for old in table if old.get("participant_id") == row["participant_id"]]
        if same:
            same[0].update(row)
        else:
            table.append(row)
    columns = [name for name in dict.fromkeys(["participant_id", *_PARTICIPANTS, *header]) if name]
    return _tsv(columns, table)


def _tsv(columns: Sequence[str], rows: Iterable[Fields]) -> str:
    lines = [columns, *([row.get(name) for name in columns] for row in rows)]
    cells = (["n/a" if cell in (None, "") else str(cell) for cell in line] for line in lines)
    return "".join("\t".join(line) + "\n" for line in cells)


def _json(value: Fields) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _sidecar(record: Record) -> Fields:
    sitting = record.sittings[0]
    monitor = sitting["monitor"]
    return {
        "TaskName": record.header["task"],
        "TaskDescription": record.header["description"],
        "StimulusPresentation": {
            "OperatingSystem": sitting["software"]["system"],
            "SoftwareName": "psilab",
            "SoftwareVersion": sitting["software"]["psilab"],
            "ScreenDistance": monitor["distance_cm"] / 100,
            "ScreenRefreshRate": sitting["refresh_hz"],
            "ScreenResolution": sitting["resolution_px"],
            "ScreenSize": [side / 100 for side in sitting["size_cm"]],
        },
        **record.header["columns"],
    }


def _description(data_set: DataSet) -> Fields:
    return {
        "Name": data_set.root.name,
        "BIDSVersion": "1.10.0",
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "psilab", "Version": version("psilab")}],
    }


def _readme(data_set: DataSet) -> str:
    return (
        f"{_ABOUT[data_set.kind]} of the study {data_set.config.study}, collected with psilab.\n\n"
        "The records under sourcedata/ are the originals. The events tables are written from\n"
        "them, and the JSON file beside each explains its columns.\n"
    )
