"""A study's folder: who is enrolled, in which order, and where their records are."""

import hashlib
import os
import re
import secrets
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from itertools import count
from pathlib import Path
from typing import get_args

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from experiments.config.counterbalancing import Order, least_used, orders, randomised_group
from experiments.config.schema.study import StudyConfig
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.files import write_whole
from experiments.storage.headers import Enrolment, Kind
from experiments.storage.record import Record

ENROLMENT = "enrolment.json"
_LONGEST_ID = 32
_RECORD_OR_HIDDEN = re.compile(
    r"sub-.*\.sqlite(-journal|-wal|-shm)?|\.+(sub-|note-|enrolment\.json).*"
)


class CellState(BaseModel):
    """One cell of a subject's row in participants.tsv, as psilab last saw it.

    Attributes:
        digest: Tells whether the cell has changed since. It is empty if the cell is.
        edits: How often people have changed the cell, on any computer.
        edited_here: Whether the last change was made in this data set, rather than merged in.
    """

    digest: str = ""
    edits: int = 0
    edited_here: bool = False


class EnrolmentFile(Enrolment):
    """A subject's enrolment file."""

    vouched_for: tuple[datetime, ...] = ()  # when records began that are said to be theirs too
    cells: dict[str, CellState] | None = None  # by column; None in older files
    had_column: tuple[str, ...] = ()  # answers whose column was in the table when they were given

    def was_edited(self, name: str) -> bool:
        """Say whether someone has changed this cell of participants.tsv."""
        return bool((self.cells or {}).get(name, CellState()).edits)


@dataclass(frozen=True)
class DataSet:
    """The real, the pilot or the simulated data of a study. It reads each record only once.

    Attributes:
        config: The study's config.
        root: The BIDS data set's folder, which holds the records under `sourcedata`.
        kind: Whether the data are real, pilot or simulated.
    """

    config: StudyConfig
    root: Path
    kind: Kind
    _records_read: dict[Path, Record | UserError] = field(
        default_factory=dict, compare=False, repr=False
    )

    @classmethod
    def of(cls, study: Study, data: Path | None, kind: Kind = "real") -> "DataSet":
        """Find one of a study's data sets. It need not exist yet.

        Args:
            study: The study.
            data: The folder that holds the data sets; None for the config's `data_dir`.
            kind: Which data set.

        Returns:
            The data set.

        Raises:
            UserError: If the study has no sessions.
        """
        config = study.config
        if not config.sessions:
            raise UserError(f"{study.document.path} has no sessions, and so no subjects; add some")
        name = config.study if kind == "real" else f"{config.study}-{kind}"
        folder = data or study.folder / config.data_dir
        return cls(config, (folder / name).resolve(), kind)

    @classmethod
    def in_use(cls, study: Study, data: Path | None) -> list["DataSet"]:
        """List a study's data sets that have subjects or their tables. `data` is as for `of`."""
        return [
            data_set
            for data_set in (cls.of(study, data, kind) for kind in get_args(Kind))
            if data_set.subjects() or any(data_set.root.glob("sub-*/*/beh/*.tsv"))
        ]

    def subjects(self) -> list[str]:
        """List the subjects' IDs, without sub-."""
        files = self.root.glob("sourcedata/sub-*/[!.]*")
        return sorted({path.parent.name.removeprefix("sub-") for path in files})

    def folder(self, subject: str) -> Path:
        """Give the folder of a subject's records."""
        return self.root / "sourcedata" / f"sub-{subject}"

    def record_path(self, subject: str, session: str) -> Path:
        """Give the path of one record. `session` includes the number of its day, if it has one."""
        return self.folder(subject) / f"sub-{subject}_ses-{session}.sqlite"

    def record_paths(self, subject: str) -> list[Path]:
        """List the files that look like a subject's records."""
        return sorted(self.folder(subject).glob("sub-*.sqlite"))

    def read(self, path: Path) -> Record:
        """Read one of this data set's records, or give the result of an earlier reading.

        Raises:
            UserError: If it does not open, or lies where it would count twice or as another
                kind of data.
        """
        if path not in self._records_read:
            try:
                self._records_read[path] = self._require_in_place(Record.read(path))
            except UserError as error:
                self._records_read[path] = error
        result = self._records_read[path]
        if isinstance(result, UserError):
            raise result
        return result

    def forget(self, path: Path) -> None:
        """Have the next `read` open a record again, since it has changed on disk."""
        self._records_read.pop(path, None)

    def records(self, subject: str) -> tuple[list[Record], dict[Path, str]]:
        """Read all of a subject's records.

        Returns:
            The records that have a trial, oldest first; and a message for each file that does
            not open.
        """
        records = []
        problems = {}
        for path in self.record_paths(subject):
            try:
                records.append(self.read(path))
            except UserError as error:
                problems[path] = str(error)
        begun = [record for record in records if record.rows]
        return sorted(begun, key=lambda record: record.sittings[0].started), problems

    def enrolment(self, subject: str) -> EnrolmentFile | None:
        """Give a subject's enrolment. Each record holds it too, in case its file is lost."""
        with suppress(FileNotFoundError, ValidationError):
            return EnrolmentFile.model_validate_json(self._enrolment_path(subject).read_bytes())
        records, _ = self.records(subject)
        return EnrolmentFile(**dict(records[0].header.enrolment)) if records else None

    def save_enrolment(self, subject: str, enrolment: Enrolment) -> None:
        """Write a subject's enrolment file."""
        write_whole(self._enrolment_path(subject), enrolment.model_dump_json())

    def withdrawn(self, subject: str) -> bool:
        """Say whether a subject has withdrawn."""
        return (self.folder(subject) / "withdrawn").exists()

    def order_now(self, enrolment: Enrolment) -> Order:
        """Give a subject's order as the config now stands: sessions added since come last."""
        sessions = self.config.sessions_of(enrolment.group)
        names = dict.fromkeys([*enrolment.order, *sessions])
        return tuple(name for name in names if name in sessions)

    def taking_part(self) -> list[EnrolmentFile]:
        """List the enrolments of the subjects who have not withdrawn, for counterbalancing."""
        subjects = [subject for subject in self.subjects() if not self.withdrawn(subject)]
        return [enrolment for enrolment in map(self.enrolment, subjects) if enrolment]

    def next_order(self, group: str | None = None) -> Order:
        """Give the order that a new subject of this group would get."""
        taken = [self.order_now(one) for one in self.taking_part() if one.group == group]
        return least_used(orders(self.config, group), taken)

    def notes(self, subject: str) -> list[str]:
        """Give the notes on a subject, oldest first, each with its time."""
        paths = sorted(self.folder(subject).glob("note-*.txt"))
        return [path.read_text("utf-8", "replace").strip() for path in paths]

    def add_note(self, subject: str, text: str) -> None:
        """Keep a note beside a subject's records, in a file of its own so that any two merge."""
        self.require_subject(subject)
        now = datetime.now(timezone.utc)
        path = self.folder(subject) / f"note-{now:%Y%m%dT%H%M%S%f}.txt"
        write_whole(path, f"{now.astimezone():%Y-%m-%d %H:%M}: {text}\n".encode(errors="replace"))

    @contextmanager
    def admit(
        self,
        subject: str,
        order: Sequence[str] = (),
        group: str | None = None,
        seed: int | None = None,
    ) -> Iterator[EnrolmentFile]:
        """Lock a subject against other runs during a `with` block, and enrol them if they are new.

        A new subject who leaves no record, such as a mistyped ID, is taken out again at the end.

        Args:
            subject: The ID.
            order: The order of their sessions; by default the least used one.
            group: Their group; by default a random one, if the study has groups.
            seed: Fixes the choice of a random group.

        Yields:
            Their enrolment.

        Raises:
            UserError: If the ID is not allowed or is in use, the subject has withdrawn, or the
                order or the group is unknown or is not the one that they already have.
        """
        check_subject_id(subject)
        if group and group not in self.config.groups:
            raise UserError(f"there is no group {group}; {choose_from(group, self.config.groups)}")
        with self.lock_subject(subject):
            with self.lock_shared_files():
                existing = self.enrolment(subject) if subject in self.subjects() else None
                enrolment = existing or self._enrol(subject, tuple(order), group, seed)
            if self.withdrawn(subject):
                raise UserError(f"{subject} has withdrawn; to reverse that: psilab withdraw --undo")
            if order and tuple(order) != enrolment.order:
                raise UserError(f"{subject} keeps the order {','.join(enrolment.order)}")
            if group and enrolment.group not in (None, group):
                raise UserError(f"{subject} stays in the group {enrolment.group}")
            if group and not enrolment.group:  # enrolled before the study had groups
                enrolment = enrolment.model_copy(update={"group": group})
                self.save_enrolment(subject, enrolment)
            if self.config.groups and enrolment.group not in self.config.groups:
                remedy = "put its name back" if enrolment.group else "give one with --group"
                raise UserError(
                    f"{subject} is in none of the config's groups "
                    f"({enrolment.group or 'none yet'}); {remedy}"
                )
            try:
                yield enrolment
            finally:
                if not existing and not self.record_paths(subject):
                    with suppress(OSError):
                        self._enrolment_path(subject).unlink()
                        self.folder(subject).rmdir()

    def withdraw(self, subject: str, undo: bool = False, reason: str = "") -> None:
        """Mark a subject as withdrawn, or take that back with `undo`, and note the reason."""
        self.require_subject(subject)
        with self.lock_subject(subject):
            if undo:
                (self.folder(subject) / "withdrawn").unlink(missing_ok=True)
            else:
                write_whole(self.folder(subject) / "withdrawn", "")
            self.add_note(subject, f"{'Taken back' if undo else 'Withdrawn'}. {reason}")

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
    def lock_subject(self, subject: str) -> Iterator[None]:
        """Keep other commands from changing a subject's records during a `with` block.

        Raises:
            UserError: At once, if another command has the subject.
        """
        name = hashlib.sha256(subject.lower().encode()).hexdigest()[:16]  # so no ID is left behind
        try:
            lock = self._lock(name).acquire(timeout=0)
        except Timeout:
            raise UserError(
                f"another psilab command is using subject {subject}; wait until it ends"
            ) from None
        with lock:
            yield

    @contextmanager
    def lock_shared_files(self) -> Iterator[None]:
        """Take turns with other commands at what all subjects share, such as the orders."""
        with self._lock("enrolment").acquire(timeout=60):
            yield

    def _require_in_place(self, record: Record) -> Record:
        path = record.path
        header = record.header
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

    def _enrol(
        self, subject: str, order: Order, group: str | None, seed: int | None
    ) -> EnrolmentFile:
        self.require_distinct(subject)
        others = self.taking_part()
        if self.config.groups and not group:
            rng = np.random.default_rng(None if seed is None else [seed, len(others)])
            group = randomised_group(self.config, (other.group for other in others), rng)
        sessions = self.config.sessions_of(group)
        available = orders(self.config, group)
        if order and sorted(order) != sorted(sessions):
            raise UserError(f"an order must name each session once: {','.join(sessions)}")
        order = order or self.next_order(group)
        # Counted within each group and order, so that block orders cross with both.
        taken = {other.rotation for other in others if (other.group, other.order) == (group, order)}
        first = available.index(order) if order in available else 0
        rotation = next(number for number in count(first) if number not in taken)
        enrolment = EnrolmentFile(
            order=order, person=secrets.token_hex(8), group=group, rotation=rotation, cells={}
        )
        self.save_enrolment(subject, enrolment)
        return enrolment

    def _lock(self, name: str) -> FileLock:
        folder = self.root / "sourcedata" / ".locks"
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / name, mode=0o666)  # technicians may have separate accounts

    def _enrolment_path(self, subject: str) -> Path:
        return self.folder(subject) / ENROLMENT


def other_files(folder: Path) -> list[Path]:
    """List all in and below a subject's folder but their records and psilab's hidden files."""
    files = []
    for parent, _, names in os.walk(folder, followlinks=True):
        files += [Path(parent, name) for name in names]
    return sorted(
        file
        for file in files
        if file.parent != folder or not _RECORD_OR_HIDDEN.fullmatch(file.name)
    )


def check_subject_id(subject: str) -> None:
    """Check that BIDS allows a subject's ID.

    Raises:
        UserError: If it does not. The message suggests an ID that it does allow.
    """
    plain = unicodedata.normalize("NFKD", subject.removeprefix("sub-"))
    suggestion = re.sub(r"[^A-Za-z0-9]", "", plain)[:_LONGEST_ID] or "001"
    if subject != suggestion:
        raise UserError(
            f"{subject!r} cannot be a subject ID: BIDS allows only the letters A to Z and digits "
            f"(here up to {_LONGEST_ID}); try {suggestion}"
        )
