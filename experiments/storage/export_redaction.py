"""What an export changes in a config, a record and an enrolment. See docs/how-to/sharing.md."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

from experiments.storage.contents import Contents, SqlRow
from experiments.storage.dataset import EnrolmentFile
from experiments.storage.export_paths import StandIns, with_texts, without_folders
from experiments.storage.headers import SessionHeader
from experiments.storage.record import Record, checksum
from experiments.storage.writer import empty_record

FIRST_SITTING = datetime(1900, 1, 1, tzinfo=timezone.utc)  # BIDS puts shifted dates before 1926
NOT_SHARED = "not-shared"  # no subject can have this ID
Data = dict[str, Any]


@dataclass(frozen=True)
class Redaction:
    """Makes the copies that may leave the lab. They analyse as their originals do.

    Attributes:
        data_set: The name of the data set that is exported.
        subjects: The IDs of the subjects in the export.
        fields: The participant fields in the export.
        stand_ins: What replaces the lab's folders.
        shift: How far every time is moved back. One shift for all keeps the order of the
            records, by which the versions of a design are numbered.
    """

    data_set: str
    subjects: Collection[str]
    fields: Collection[str]
    stand_ins: StandIns
    shift: timedelta

    def config(self, original: Mapping[str, Any]) -> Data:
        """Give a config's data without its data folder, or anything on who is not exported."""
        config: Data = self.stand_ins.in_data(dict(original))
        config.pop("data_dir", None)
        # Even a question can name people, as in `tester: [Ann, Bob]`.
        asked = config.get("participants") or {}
        _put(config, "participants", {name: asked[name] for name in asked if name in self.fields})
        analysis = config.get("analysis") or {}
        analysis.pop("notes", None)
        _put(analysis, "include", list(filter(self._is_shared, analysis.get("include") or [])))
        reasons = analysis.get("exclude") or {}
        _put(
            analysis, "exclude", {name: reasons[name] for name in filter(self._is_shared, reasons)}
        )
        _put(analysis, "figures", list(filter(self._draws_shared, analysis.get("figures") or [])))
        _put(config, "analysis", analysis)
        return config

    def prior(self, original: Mapping[str, Any]) -> Data:
        """Give a population prior's data, in which only exported subjects keep their IDs."""
        known = self.subjects if original["data_set"] == self.data_set else ()
        subjects = [name if name in known else NOT_SHARED for name in original["subjects"]]
        return {**original, "subjects": subjects}

    def enrolment(self, original: EnrolmentFile, cells: Mapping[str, str]) -> EnrolmentFile:
        """Give an enrolment whose only answers are these cells of participants.tsv."""
        return EnrolmentFile(
            order=original.order,
            person=original.person,
            group=original.group,
            rotation=original.rotation,
            participant=dict(cells),
            vouched_for=tuple(map(self._shifted, original.vouched_for)),
            cells={},
        )

    def record(self, record: Record) -> Contents:
        """Give a record's contents, in its own format, without any table that others added."""
        original = Contents.read(record.path)
        tables = original.tables
        kept = {
            "session": [],
            "sittings": [(number, self._sitting(text)) for number, text in tables["sittings"]],
            "trials": list(map(self._trial, tables["trials"])),
            "beliefs": tables["beliefs"],
        }
        contents = Contents(original.format, empty_record().schema, kept)
        return contents.with_header(self._header(original.header))

    def _header(self, original: Data) -> Data:
        keys = SessionHeader.model_fields.keys() - {"participant", "config"}
        header: Data = self.stand_ins.in_data({k: v for k, v in original.items() if k in keys})
        header["config"] = self.config(original["config"])
        if prior := header["population_prior"]:
            header["population_prior"] = self.prior(prior)
        return header

    def _sitting(self, text: str) -> str:
        sitting = json.loads(text)
        # Python 3.10 does not read the Z that ends a time in UTC.
        started = datetime.fromisoformat(sitting["started"].replace("Z", "+00:00"))
        sitting["started"] = self._shifted(started).isoformat()
        display = sitting.get("display") or sitting  # format 1 has no level `display`
        monitor = display.get("monitor", {})
        monitor.pop("devices", None)  # ports and network addresses
        monitor.pop("calibrated", None)  # often the day of the first session, which dates them all
        if spectra := monitor.get("spectra"):
            spectra["source"] = NOT_SHARED  # a file's name, which often has that date in it
        if sound := sitting.get("sound"):
            sound["output"] = NOT_SHARED  # headphones are often named after their owner
        return json.dumps(with_texts(sitting, self._message))

    def _trial(self, entry: SqlRow) -> SqlRow:
        number, text, flips, positions, _ = entry
        original = json.loads(text)
        cells = {}
        for name, value in original.items():
            if name == "event_log" and value:
                cells[name] = json.dumps(with_texts(json.loads(value), self._message))
            elif name == "device_events":
                cells[name] = with_texts(value, self._message)
            else:
                cells[name] = self.stand_ins.in_data(value)
        if cells == original:
            return entry
        text = json.dumps(cells)
        return number, text, flips, positions, checksum(text, flips, positions)

    def _message(self, text: str) -> str:
        """A message may name any folder, and not only those of the config."""
        return self.stand_ins.in_text(without_folders(text))

    def _shifted(self, time: datetime) -> datetime:
        return time.astimezone(timezone.utc) - self.shift

    def _draws_shared(self, figure: Data) -> bool:
        subject = (figure.get("where") or {}).get("subject", "all")
        return self._is_shared(f"{subject:g}" if isinstance(subject, float) else str(subject))

    def _is_shared(self, name: str) -> bool:
        return name == "all" or name.removeprefix("sub-") in self.subjects


def _put(data: Data, key: str, value: Collection[Any]) -> None:
    """Set a key, or take it out if nothing is left of its value."""
    if value:
        data[key] = value
    else:
        data.pop(key, None)
