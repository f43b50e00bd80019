"""A study's folder: who is enrolled, in which order, and where their records are."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from experiments.config.counterbalancing import Order, least_used, orders
from experiments.config.procedure import ProcedureConfig
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.record import Record

Kind = Literal["real", "pilot", "simulated"]
_LONGEST_ID = 32


class _Enrolment(BaseModel):
    order: Order


@dataclass(frozen=True)
class DataSet:
    config: ProcedureConfig
    root: Path
    kind: Kind

    @classmethod
    def of(cls, study: Study, data: Path | None, kind: Kind = "real") -> "DataSet":
        config = study.procedure
        name = config.study if kind == "real" else f"{config.study}-{kind}"
        return cls(config, ((data or study.folder / config.data_dir) / name).resolve(), kind)

    @classmethod
    def in_use(cls, study: Study, data: Path | None) -> list["DataSet"]:
        every = (cls.of(study, data, kind) for kind in get_args(Kind))
        return [data_set for data_set in every if data_set.subjects()]

    def subjects(self) -> list[str]:
        files = self.root.glob("sourcedata/sub-*/[!.]*")
        return sorted({path.parent.name.removeprefix("sub-") for path in files})

    def record_path(self, subject: str, session: str) -> Path:
        return self._folder(subject) / f"sub-{subject}_ses-{session}.sqlite"

    def record_paths(self, subject: str) -> list[Path]:
        return sorted(self._folder(subject).glob("sub-*.sqlite"))

    def read(self, path: Path) -> Record:
        """Refuses a copy or a renamed record, whose trials would otherwise count twice."""
        record = Record.read(path)
        proper = self.record_path(record.header["subject"], record.header["session"])
        if path.parts[-2:] != proper.parts[-2:]:
            raise UserError(
                f"{path} is a copy of {proper.parent.name}/{proper.name}, or has been renamed; "
                "give it that name again, or move it out of the data folder"
            )
        return record

    def record(self, subject: str, session: str) -> Record | None:
        path = self.record_path(subject, session)
        return self.read(path) if path.exists() else None

    def records(self, subject: str) -> tuple[list[Record], list[str]]:
        """Those that open, and what is wrong with the rest."""
        records, problems = [], []
        for path in self.record_paths(subject):
            try:
                records.append(self.read(path))
            except UserError as error:
                problems.append(str(error))
        return records, problems

    def order_of(self, subject: str) -> Order | None:
        """Each record holds the order too, so a lost enrolment file loses nothing."""
        with suppress(FileNotFoundError, ValidationError):
            return _Enrolment.model_validate_json(self._enrolment_path(subject).read_bytes()).order
        records = self.records(subject)[0]
        return tuple(records[0].header["order"]) if records else None

    def withdrawn(self, subject: str) -> bool:
        return (self._folder(subject) / "withdrawn").exists()

    def sessions_of(self, order: Order) -> list[str]:
        """A subject's order, as the config now stands: sessions added since come last."""
        return [
            s for s in dict.fromkeys([*order, *self.config.sessions]) if s in self.config.sessions
        ]

    def orders_taken(self) -> list[Order]:
        given = (self.order_of(s) for s in self.subjects() if not self.withdrawn(s))
        return [tuple(self.sessions_of(order)) for order in given if order]

    def next_order(self) -> Order:
        return least_used(orders(self.config), self.orders_taken())

    @contextmanager
    def attending(self, subject: str, order: Sequence[str] = ()) -> Iterator[Order]:
        """Holds the subject against other runs, enrolling a new one.

        A newcomer who leaves no record, such as a mistyped ID, gives the place back.
        """
        check_subject_id(subject)
        with self._holding(subject):
            with self._lock("enrolment").acquire(timeout=60):
                known = self.order_of(subject) if subject in self.subjects() else None
                given = known or self._enrol(subject, tuple(order))
            if self.withdrawn(subject):
                raise UserError(f"{subject} has withdrawn; to reverse that: psilab withdraw --undo")
            if order and tuple(order) != given:
                raise UserError(f"{subject} keeps the order {','.join(given)}")
            for path in self.record_paths(subject):
                if not path.name.startswith(f"sub-{subject}_"):
                    self.read(path)  # a renamed folder, whose sessions must not be run again
            try:
                yield given
            finally:
                if not known and not self.record_paths(subject):
                    with suppress(OSError):
                        self._enrolment_path(subject).unlink()
                        self._folder(subject).rmdir()

    def withdraw(self, subject: str, undo: bool = False) -> None:
        if subject not in self.subjects():
            raise UserError(
                f"{self.root} has no subject {subject}; see psilab status, and for pilot or "
                "simulated subjects add --data-set"
            )
        with self._holding(subject):
            if undo:
                (self._folder(subject) / "withdrawn").unlink(missing_ok=True)
            else:
                write_whole(self._folder(subject) / "withdrawn", "")

    def _enrol(self, subject: str, order: Order) -> Order:
        for other in self.subjects():
            if other != subject and other.lower() == subject.lower():
                raise UserError(
                    f"{subject} differs from subject {other} only in case; use {other} for the "
                    f"same person, or {subject}b for another"
                )
        if order and sorted(order) != sorted(self.config.sessions):
            raise UserError(f"an order names each session once: {','.join(self.config.sessions)}")
        order = order or self.next_order()
        write_whole(self._enrolment_path(subject), _Enrolment(order=order).model_dump_json())
        return order

    @contextmanager
    def _holding(self, subject: str) -> Iterator[None]:
        try:
            held = self._lock(f"sub-{subject.lower()}").acquire(timeout=0)
        except Timeout:
            raise UserError(f"another run has subject {subject} now; let it end first") from None
        with held:
            yield

    def _lock(self, name: str) -> FileLock:
        folder = self.root / "sourcedata" / ".locks"
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / name, mode=0o666)  # technicians may have separate accounts

    def _folder(self, subject: str) -> Path:
        return self.root / "sourcedata" / f"sub-{subject}"

    def _enrolment_path(self, subject: str) -> Path:
        return self._folder(subject) / "enrolment.json"


def check_subject_id(subject: str) -> None:
    plain = unicodedata.normalize("NFKD", subject.removeprefix("sub-"))
    suggestion = re.sub(r"[^A-Za-z0-9]", "", plain)[:_LONGEST_ID] or "001"
    if subject != suggestion:
        raise UserError(
            f"{subject!r} cannot be a subject ID: BIDS allows only the letters A to Z and digits "
            f"(here up to {_LONGEST_ID}); try {suggestion}"
        )
