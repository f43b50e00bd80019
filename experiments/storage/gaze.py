"""Writes the gaze in records as BIDS eye-tracking files: one run for each sitting."""

import gzip
import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from engine.arrays import Array
from experiments.files import write_whole
from experiments.storage.dataset import DataSet
from experiments.storage.displaced import SUPERSEDED
from experiments.storage.events import (
    events_path,
    json_text,
    read_sidecar,
    remove_empty_folders,
    subject_and_session,
)
from experiments.storage.headers import column
from experiments.storage.record import Record, RecordedTrial

_FILES = "sub-*/ses-*/beh/*_run-*_recording-eye*_physio.tsv.gz"
_RECORDED_BY = "psilab's device gaze"
_GAP_S = 0.1  # a longer time between two samples is a part that the record does not keep
_COLUMNS = {
    "timestamp": column("When the sample was taken, on the clock of the events' onsets", "s"),
    "x_coordinate": column("Gaze, rightward from the screen's centre; n/a if there is none", "deg"),
    "y_coordinate": column("Gaze, upward from the screen's centre; n/a if there is none", "deg"),
}


@dataclass
class _Recording:
    """One eye's samples in one sitting. A position is None where the tracker had lost the eye."""

    times: list[float] = field(default_factory=list)
    positions: list[list[float] | None] = field(default_factory=list)


def write_gaze(data_set: DataSet, record_path: Path) -> None:
    """Bring a record's eye-tracking files up to date, if it has gaze."""
    stamp = record_path.with_name(f".{record_path.stem}.gaze")
    state = [record_path.stat().st_size, record_path.stat().st_mtime_ns]
    with suppress(OSError, ValueError):  # spares reading a record that has not changed
        stamped_state, names = json.loads(stamp.read_text())
        if stamped_state == state and all((data_set.root / name).exists() for name in names):
            return
    record = data_set.read(record_path)
    written = []
    for sitting, eyes in _recordings(record).items():
        for number, (eye, recording) in enumerate(eyes.items(), 1):
            table = events_path(data_set, record)
            name = table.name.replace("_events.tsv", f"_run-{sitting}_recording-eye{number}_physio")
            written += _write_recording(table.with_name(name), eye, recording, record)
    if record.finished:  # so it cannot have grown since it was read
        names = [path.relative_to(data_set.root).as_posix() for path in written]
        write_whole(stamp, json.dumps([state, names]))


def set_orphaned_gaze_aside(data_set: DataSet) -> None:
    """Move the files whose record is gone to `sourcedata/superseded`. A lab's own are left."""
    for path in data_set.root.glob(_FILES):
        sidecar = path.with_name(path.name.replace(".tsv.gz", ".json"))
        if data_set.record_path(*subject_and_session(path)).exists():
            continue
        if read_sidecar(sidecar).get("RecordedBy") != _RECORDED_BY:
            continue
        for file in (path, sidecar):
            write_whole(data_set.root / "sourcedata" / SUPERSEDED / file.name, file.read_bytes())
            file.unlink()
        remove_empty_folders(path)


def _recordings(record: Record) -> dict[int, dict[str, _Recording]]:
    """Sort the samples by sitting and eye. BIDS demands the eye, so any without are left out."""
    recordings: dict[int, dict[str, _Recording]] = defaultdict(lambda: defaultdict(_Recording))
    eyes: dict[int, str] = {}
    for row in record.rows:
        for time, name, value in RecordedTrial(row).events:
            if name == "tracked eye":
                eyes[row.sitting] = value
            elif name == "gaze" and row.sitting in eyes:
                recording = recordings[row.sitting][eyes[row.sitting]]
                recording.times.append(time)
                recording.positions.append(value)
    return recordings


def _write_recording(stem: Path, eye: str, recording: _Recording, record: Record) -> list[Path]:
    intervals = np.diff(recording.times)
    within_parts = intervals[intervals <= _GAP_S]
    if not within_parts.sum() > 0:  # a lone sample has no rate
        return []
    rate_hz = float(1 / within_parts.mean())
    sidecar = stem.with_suffix(".json")
    entries = read_sidecar(sidecar)  # the lab may have added its tracker's model, for one
    entries |= {
        "TaskName": record.header.task,
        "PhysioType": "eyetrack",
        "RecordedBy": _RECORDED_BY,
        "RecordedEye": eye,
        "SampleCoordinateSystem": "gaze-on-screen",
        "SamplingFrequency": round(rate_hz, 4),
        "StartTime": recording.times[0],
        "Columns": list(_COLUMNS),
        **_COLUMNS,
    }
    table = stem.with_suffix(".tsv.gz")
    write_whole(sidecar, json_text(entries))
    text = "".join(_lines(recording, rate_hz))
    write_whole(table, gzip.compress(text.encode(), compresslevel=6, mtime=0))
    return [table, sidecar]


def _lines(recording: _Recording, rate_hz: float) -> list[str]:
    """List the samples, and fill each gap with n/a, since BIDS takes the rate to be steady."""
    lines: list[str] = []
    first = previous = recording.times[0]
    for time, position in zip(recording.times, recording.positions, strict=True):
        if time > previous + _GAP_S:
            missing = max(0, round((time - first) * rate_hz) - len(lines))
            filling: Array = np.linspace(previous, time, missing + 2)[1:-1]
            lines += [f"{when:.6f}\tn/a\tn/a\n" for when in filling]
        x, y = position or ("n/a", "n/a")
        lines.append(f"{time:.6f}\t{x}\t{y}\n")
        previous = time
    return lines
