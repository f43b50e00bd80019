"""A study's folder: who is enrolled, in which order, and where their records are."""

import hashlib
import re
import secrets
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import get_args

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from experiments.config.counterbalancing import Order, least_used, orders
from experiments.config.procedure import ProcedureConfig
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.headers import Kind
from experiments.storage.record import Record

_LONGEST_ID = 32


class Enrolment(BaseModel, frozen=True):
    """What holds for a subject in every session."""

    order: Order
    person: str = ""  # drawn at random, to tell apart two people with one ID
    vouched_for: tuple[
        datetime, ...
    ] = ()  # when records began that are said to be this person's too


@dataclass(frozen=True)
class DataSet:
    """The real, the pilot or the simulated data of a study. It reads each record once."""

    config: ProcedureConfig
    root: Path
    kind: Kind
    _read: dict[Path, Record | UserError] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, study: Study, data: Path | None, kind: Kind = "real") -> "DataSet":
        """Find it in the config's data folder, or in `data`. It need not exist yet."""
        config = study.config
        assert isinstance(config, ProcedureConfig)
        name = config.study if kind == "real" else f"{config.study}-{kind}"
        return cls(config, ((data or study.folder / config.data_dir) / name).resolve(), kind)

    @classmethod
    def in_use(cls, study: Study, data: Path | None) -> list["DataSet"]:
        """List those that have subjects, or tables of subjects."""
        every = (cls.of(study, data, kind) for kind in get_args(Kind))
        return [one for one in every if one.subjects() or any(one.root.glob("sub-*/*/beh/*.tsv"))]

    def subjects(self) -> list[str]:
        """List the IDs, without sub-."""
        files = self.root.glob("sourcedata/sub-*/[!.]*")
        return sorted({path.parent.name.removeprefix("sub-") for path in files})

    def folder(self, subject: str) -> Path:
        """Give the place of a subject's records."""
        return self.root / "sourcedata" / f"sub-{subject}"

    def record_path(self, subject: str, session: str) -> Path:
        """Give the place of one record."""
        return self.folder(subject) / f"sub-{subject}_ses-{session}.sqlite"

    def record_paths(self, subject: str) -> list[Path]:
        """List the files that look like a subject's records."""
        return sorted(self.folder(subject).glob("sub-*.sqlite"))

    def read(self, path: Path) -> Record:
        """Read a record, unless it is misplaced, and so would count twice or as another kind."""
        if path not in self._read:
            try:
                self._read[path] = self._belonging(Record.read(path))
            except UserError as error:
                self._read[path] = error
        if isinstance(found := self._read[path], UserError):
            raise found
        return found

    def forget(self, path: Path) -> None:
        """Note that a record has changed on disk."""
        self._read.pop(path, None)

    def records(self, subject: str) -> tuple[list[Record], dict[Path, str]]:
        """Give a subject's records that have begun, oldest first, and why any do not open."""
        records, problems = [], {}
        for path in self.record_paths(subject):
            try:
                records.append(self.read(path))
            except UserError as error:
                problems[path] = str(error)
        begun = [record for record in records if record.rows]
        return sorted(begun, key=lambda record: record.sittings[0].started), problems

    def enrolment(self, subject: str) -> Enrolment | None:
        """Give a subject's enrolment. Each record holds it too, in case its file is lost."""
        with suppress(FileNotFoundError, ValidationError):
            return Enrolment.model_validate_json(self._enrolment_path(subject).read_bytes())
        for record in self.records(subject)[0]:
            return Enrolment(order=record.header.order, person=record.header.person)
        return None

    def save_enrolment(self, subject: str, enrolment: Enrolment) -> None:
        """Write a subject's enrolment file."""
        write_whole(self._enrolment_path(subject), enrolment.model_dump_json())

    def withdrawn(self, subject: str) -> bool:
        """Say whether a subject has withdrawn."""
        return (self.folder(subject) / "withdrawn").exists()

    def sessions_of(self, order: Order) -> list[str]:
        """Give a subject's order as the config now stands: sessions added since come last."""
        return [
            s for s in dict.fromkeys([*order, *self.config.sessions]) if s in self.config.sessions
        ]

    def next_order(self) -> Order:
        """Give the order that a new subject would get."""
        given = (self.enrolment(s) for s in self.subjects() if not self.withdrawn(s))
        taken = [tuple(self.sessions_of(enrolment.order)) for enrolment in given if enrolment]
        return least_used(orders(self.config), taken)

    @contextmanager
    def attending(self, subject: str, order: Sequence[str] = ()) -> Iterator[Enrolment]:
        """Hold the subject against other runs, and enrol a new one.

        A newcomer who leaves no record, such as a mistyped ID, gives the place back.
        """
        check_subject_id(subject)
        with self.holding(subject):
            with self.editing():
                known = self.enrolment(subject) if subject in self.subjects() else None
                given = known or self._enrol(subject, tuple(order))
            if self.withdrawn(subject):
                raise UserError(f"{subject} has withdrawn; to reverse that: psilab withdraw --undo")
            if order and tuple(order) != given.order:
                raise UserError(f"{subject} keeps the order {','.join(given.order)}")
            try:
                yield given
            finally:
                if not known and not self.record_paths(subject):
                    with suppress(OSError):
                        self._enrolment_path(subject).unlink()
                        self.folder(subject).rmdir()

    def withdraw(self, subject: str, undo: bool = False) -> None:
        """Mark a subject as withdrawn, or take that back."""
        self.require_subject(subject)
        with self.holding(subject):
            if undo:
                (self.folder(subject) / "withdrawn").unlink(missing_ok=True)
            else:
                write_whole(self.folder(subject) / "withdrawn", "")

    def require_subject(self, subject: str) -> None:
        """Refuse an ID that no one here has."""
        if subject not in self.subjects():
            raise UserError(
                f"{self.root} has no subject {subject}; see psilab status, and for pilot or "
                "simulated subjects add --data-set"
            )

    def require_distinct(self, subject: str) -> None:
        """Refuse an ID that would share a folder with another on Windows or macOS."""
        for other in self.subjects():
            if other != subject and other.lower() == subject.lower():
                raise UserError(
                    f"{subject} differs from subject {other} only in case; use {other} for the "
                    f"same person, or {subject}b for another"
                )

    @contextmanager
    def holding(self, subject: str) -> Iterator[None]:
        """Keep other commands from changing a subject's records. The lock's file shows no ID."""
        try:
            held = self._lock(hashlib.sha256(subject.lower().encode()).hexdigest()[:16]).acquire(
                timeout=0
            )
        except Timeout:
            raise UserError(f"another run has subject {subject} now; let it end first") from None
        with held:
            yield

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Take turns with other commands at what all subjects share, such as the orders."""
        with self._lock("enrolment").acquire(timeout=60):
            yield

    def _belonging(self, record: Record) -> Record:
        path, header = record.path, record.header
        proper = self.record_path(header.subject, header.session)
        if path.parts[-2:] != proper.parts[-2:]:
            raise UserError(
                f"{path} is a copy of {proper.parent.name}/{proper.name}, or has been renamed; "
                "give it that name again, or move it out of the data folder"
            )
        if header.data_set != self.kind:
            raise UserError(
                f"{path} holds {header.data_set} data, but lies among the {self.kind} data; "
                "move it back to its own data set"
            )
        return record

    def _enrol(self, subject: str, order: Order) -> Enrolment:
        self.require_distinct(subject)
        if order and sorted(order) != sorted(self.config.sessions):
            raise UserError(f"an order names each session once: {','.join(self.config.sessions)}")
        enrolment = Enrolment(order=order or self.next_order(), person=secrets.token_hex(8))
        self.save_enrolment(subject, enrolment)
        return enrolment

    def _lock(self, name: str) -> FileLock:
        folder = self.root / "sourcedata" / ".locks"
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / name, mode=0o666)  # technicians may have separate accounts

    def _enrolment_path(self, subject: str) -> Path:
        return self.folder(subject) / "enrolment.json"


def check_subject_id(subject: str) -> None:
    """Refuse an ID that BIDS does not allow, and suggest one."""
    plain = unicodedata.normalize("NFKD", subject.removeprefix("sub-"))
    suggestion = re.sub(r"[^A-Za-z0-9]", "", plain)[:_LONGEST_ID] or "001"
    if subject != suggestion:
        raise UserError(
            f"{subject!r} cannot be a subject ID: BIDS allows only the letters A to Z and digits "
            f"(here up to {_LONGEST_ID}); try {suggestion}"
        )
