"""The `code` folder of an export: the config, the files that it names, and the versions."""

import csv
import hashlib
import io
import platform
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path, PureWindowsPath

from experiments.config.document import Document
from experiments.config.editing import config_text
from experiments.config.schema.lists import TrialList
from experiments.config.schema.priors import PopulationPrior
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.changes import checksums
from experiments.storage.events import json_text
from experiments.storage.export_paths import has_absolute_path, is_outside
from experiments.storage.export_redaction import Redaction
from experiments.storage.record import Record

CODE = "code"  # the folder's name in BIDS
_EARLIER_PRIOR = "population-prior.yaml"


def write_code(
    study: Study,
    records: Sequence[Record],
    files: Collection[str],
    redaction: Redaction,
    root: Path,
) -> list[str]:
    """Write an export's `code` folder.

    Args:
        study: The study as it is now.
        records: The originals of the exported records.
        files: The images and other files that are copied as they are, by their names in the config.
        redaction: What is changed on the way.
        root: The export's folder.

    Returns:
        Warnings about files that are missing, have changed, or seem to hold a path.

    Raises:
        UserError: If a file can have no place of its own in the folder.
    """
    current = dict(study.designs.sources)
    if prior := _current_prior(study):
        current[study.config.population_prior or ""] = _prior_text(prior, redaction)
    in_text = redaction.stand_ins.in_text
    texts = [(in_text(name), text) for name, text in current.items()]
    earlier: dict[str, list[str]] = {}  # the records that used each file
    for record in records:
        for name, text in _files_in(record, redaction):
            is_current_prior = name == _EARLIER_PRIOR and text in current.values()
            if current.get(name) != text and not is_current_prior:
                digest = hashlib.sha256(in_text(text).encode()).hexdigest()[:8]
                place = f"earlier/{digest}/{in_text(name)}"
                earlier.setdefault(place, []).append(record.path.stem)
                texts.append((place, text))

    folder = root / CODE
    config = redaction.config(study.document.data)
    if trial_list := study.config.trial_list:
        config["trial"]["list"] = _write_list(folder, trial_list, redaction)
    _write(folder, study.document.path.name, config_text(config).encode())
    _write(folder, "versions.json", _versions(records, earlier).encode())
    warnings = list(_file_warnings(study, records, files))
    for name, text in dict.fromkeys(texts):
        _write(folder, name, in_text(text).encode())
        if in_text(text) != text:
            warnings.append(
                f"{CODE}/{name} contained the path of a lab folder, which was replaced in the "
                "export"
            )
        if has_absolute_path(in_text(text)):
            warnings.append(f"{CODE}/{name} seems to hold a path; read it before you share it")
    for name in files:
        if (study.folder / name).is_file():
            _write(folder, in_text(name), (study.folder / name).read_bytes())
    return warnings


def _write_list(folder: Path, trial_list: TrialList, redaction: Redaction) -> dict[str, object]:
    """Write the list of trials afresh, and give the config's entry for the new file.

    The lab's own file may hold more: other sheets, notes, its author's name and the lab's folders.
    """
    columns = redaction.stand_ins.in_data(trial_list.columns)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([columns, *zip(*columns.values(), strict=True)])
    name = f"{PureWindowsPath(trial_list.file).stem}.csv"
    _write(folder, name, text.getvalue().encode())
    entry = trial_list.model_dump(include={"order", "where"}, exclude_defaults=True)
    return {"file": name, "text": list(trial_list.labels), **entry}


def _write(folder: Path, name: str, content: bytes) -> None:
    path = folder / name
    if is_outside(name) or (path.exists() and path.read_bytes() != content):
        raise UserError(
            f"the file {name} would lie outside the export, or clash with another file in it; put "
            "it beside the config under another name"
        )
    write_whole(path, content)


def _current_prior(study: Study) -> PopulationPrior | None:
    name = study.config.population_prior
    if name and (study.folder / name).is_file():
        return Document(study.folder / name).validated(PopulationPrior)
    return None


def _prior_text(prior: PopulationPrior, redaction: Redaction) -> str:
    return config_text(redaction.prior(prior.model_dump()))


def _files_in(record: Record, redaction: Redaction) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each file that a record holds."""
    yield from record.header.model_files.items()
    if prior := record.header.population_prior:
        yield _EARLIER_PRIOR, _prior_text(prior, redaction)


def _file_warnings(
    study: Study, records: Sequence[Record], files: Collection[str]
) -> Iterator[str]:
    """Records hold only the checksums of images, so an earlier one cannot be had from them."""
    now = checksums(study.folder, files)
    for name in [*files, study.config.population_prior]:
        if name and not (study.folder / name).is_file():
            yield f"{study.folder / name} is missing, and so is not in the export"
    shown = {item for record in records for item in record.header.checksums.items()}
    for name in sorted({name for name, digest in shown if now.get(name, digest) != digest}):
        yield f"{name} has changed since a session showed it; the export has only today's file"


def _versions(records: Sequence[Record], earlier: dict[str, list[str]]) -> str:
    names = ["psilab"]
    for requirement in requires("psilab") or []:
        if "extra ==" not in requirement:
            names.append(re.split(r"[^\w.-]", requirement)[0])
    installed = {"python": platform.python_version(), "system": platform.platform()}
    for name in names:
        with suppress(PackageNotFoundError):  # some are only for other systems
            installed[name] = version(name)
    in_sessions = []
    for record in records:
        for sitting in record.sittings:
            if sitting.software not in in_sessions:
                in_sessions.append(sitting.software)
    return json_text({"analysis": installed, "sessions": in_sessions, "earlier_files": earlier})
