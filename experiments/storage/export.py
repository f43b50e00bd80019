"""Writes a data set as one folder that may leave the lab, and finds the study in such a folder.

Nothing is copied from the data folder as a file. Records are built afresh from what may be shared,
and the tables are written from those. See docs/how-to/sharing.md.
"""

import json
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

from markupsafe import escape

from experiments.config.schema.participants import NOT_GIVEN
from experiments.config.study import Study
from experiments.errors import UserError, choose_from
from experiments.files import write_whole
from experiments.storage.bids import about, dataset_description
from experiments.storage.dataset import ENROLMENT, DataSet, other_files
from experiments.storage.events import json_text, read_sidecar, unmatched_tables, write_events
from experiments.storage.export_code import CODE, write_code
from experiments.storage.export_folder import MANIFEST, Manifest, drafted, write_manifest
from experiments.storage.export_paths import StandIns, texts_in
from experiments.storage.export_redaction import FIRST_SITTING, Redaction
from experiments.storage.gaze import write_gaze
from experiments.storage.headers import Kind, column
from experiments.storage.participants import Participants
from experiments.storage.progress import progress_of_all
from experiments.storage.record import Record, Subjects
from experiments.storage.roster import deleted_columns, reconcile_row, update_participants

REPORT = Path("derivatives", "report")
_ALWAYS_THERE = ("participant_id", "session_order", "withdrawn")
# The keys of dataset_description.json that BIDS has a lab fill in for publication.
_CREDITS = (
    "Name",
    "Authors",
    "License",
    "Keywords",
    "Acknowledgements",
    "HowToAcknowledge",
    "Funding",
    "EthicsApprovals",
    "ReferencesAndLinks",
    "DatasetDOI",
)
_README = """\
{about}

sub-*/               A table of trials for each session. The JSON file beside it explains it.
sourcedata/          The records, from which the tables were written.
code/                The config, the files that it names, and the versions of the software.
derivatives/report/  The analysis. Open report.html.

To repeat the analysis, install the version of psilab that code/versions.json names, and give
`psilab analyze FOLDER`. That runs any Python files under code/.

All times were shifted by one amount, so that the first sitting began on {first:%Y-%m-%d}.
"""


class ExportedStudy(NamedTuple):
    """What is needed to analyse an export, as `DataSet(load_study(config).config, root, kind)`.

    Attributes:
        config: The study's YAML file.
        root: The data set's folder, which is the export itself.
        kind: Whether the data are real, pilot or simulated.
    """

    config: Path
    root: Path
    kind: Kind


@dataclass(frozen=True)
class ExportSummary:
    """What an export holds.

    Attributes:
        folder: Where it is.
        subjects: The IDs of its subjects.
        records: How many records it has.
        withdrawn: How many subjects were left out because they withdrew.
        fields: Its participant fields.
        warnings: What the lab should know before sharing it. These are not in the export.
    """

    folder: Path
    subjects: list[str]
    records: int
    withdrawn: int
    fields: list[str]
    warnings: list[str]


def exported_study(folder: Path) -> ExportedStudy:
    """Find the config and the data in a folder that `psilab export` wrote.

    Args:
        folder: The export. It may have been moved or renamed.

    Returns:
        Its config's path, and its data set's root and kind.

    Raises:
        UserError: If the folder is not an export.
    """
    manifest = Manifest.read(folder)
    if manifest is None:
        raise UserError(
            f"{folder} is not a folder that psilab export wrote, since it has no valid {MANIFEST}; "
            "give such a folder, or the study's YAML file"
        )
    return ExportedStudy(folder / CODE / manifest.config, folder.resolve(), manifest.data_set)


def write_export(
    study: Study,
    data_set: DataSet,
    folder: Path,
    fields: Sequence[str] = (),
    stimulus_files: Collection[str] = (),
    add_report: Callable[[Path], None] | None = None,
) -> ExportSummary:
    """Write a data set, with all that its analysis needs, for a repository or a reviewer.

    The data set is only read. The folder appears whole or not at all.

    Args:
        study: The study.
        data_set: The data to export.
        folder: A new or empty folder, or an earlier export, which is replaced.
        fields: The columns of participants.tsv to share.
        stimulus_files: Images that the config names. Those that records name are found anyway.
        add_report: Is given the complete export while that is still a draft, and writes a report
            into its folder `REPORT`. A report on the draft cannot hold what the export does not.

    Returns:
        What was written.

    Raises:
        UserError: If there is nothing to export, a record is in doubt, a field is unknown, or the
            folder holds anything that would be lost.
    """
    folder = folder.resolve()
    for kind in get_args(Kind):
        if folder.is_relative_to(root := DataSet.of(study, data_set.root.parent, kind).root):
            raise UserError(f"{root} is for the study's own data; give --out another folder")
    subjects = _subjects_to_export(data_set)
    records = [record for own in subjects.values() for record in own]
    fields = [name for name in dict.fromkeys(fields) if name not in _ALWAYS_THERE]
    answers = _answers(data_set, subjects, fields)
    files = {*stimulus_files, *(name for record in records for name in record.header.checksums)}
    if study.task and study.display.text.font:
        files.add(study.display.text.font)
    files |= {name for name in study.config.analysis.style if name.endswith(".mplstyle")}
    stand_ins = _stand_ins(study, data_set, records, sorted(files))
    shift = min(record.sittings[0].started for record in records) - FIRST_SITTING
    redaction = Redaction(data_set.root.name, subjects.keys(), fields, stand_ins, shift)
    withdrawn = sum(map(data_set.withdrawn, data_set.subjects()))

    with drafted(folder, data_set.root.name) as draft:
        copy = DataSet(study.config, draft, data_set.kind)
        for subject, own in subjects.items():
            _write_subject(data_set, copy, own, answers[subject], redaction)
        update_participants(copy, subjects)  # no lock is needed, since no one else has the draft
        for number in range(1, withdrawn + 1):  # only so that the Methods text can count them
            write_whole(copy.folder(f"withdrawn-{number}") / "withdrawn", "No data are shared.\n")
        _write_descriptions(data_set, draft, fields, stand_ins)
        warnings = write_code(study, records, sorted(files), redaction, draft)
        write_manifest(draft, study.document.path.name, data_set.kind)
        if add_report:
            add_report(draft)
            _make_paths_relative(draft)
            write_manifest(draft, study.document.path.name, data_set.kind)
    warnings += _left_behind(data_set, subjects)
    return ExportSummary(folder, list(subjects), len(records), withdrawn, fields, warnings)


def _subjects_to_export(data_set: DataSet) -> dict[str, list[Record]]:
    """Give the records of those who have not withdrawn, unless one of them is in doubt."""
    subjects = {}
    for progress in progress_of_all(data_set):
        if progress.withdrawn:
            continue
        records, unreadable = data_set.records(progress.subject)
        if problem := next(iter(unreadable.values()), progress.obstacles.get(None)):
            raise UserError(f"nothing was exported, because {problem}")
        if records:
            subjects[progress.subject] = records
    if not subjects:
        raise UserError(
            f"{data_set.root} has no trials of a subject who is still in the study; for pilot or "
            "simulated subjects add --data-set"
        )
    return subjects


def _answers(
    data_set: DataSet, subjects: Collection[str], fields: Sequence[str]
) -> dict[str, dict[str, str]]:
    """Give each subject's cells as participants.tsv has them, so that erased ones stay erased."""
    if not fields:
        return {subject: {} for subject in subjects}
    table = Participants.read(data_set.root)
    deleted = deleted_columns(data_set, table)
    for subject in subjects:
        if enrolment := data_set.enrolment(subject):  # adds, in memory, answers that await a row
            reconcile_row(table, subject, enrolment, data_set.config.participants, deleted)
    known = [name for name in table.header if name and name not in _ALWAYS_THERE]
    for name in fields:
        if name not in known:
            raise UserError(f"{table.path} has no column {name}; {choose_from(name, known)}")
    return {
        subject: {name: table.cells(subject).get(name, NOT_GIVEN) for name in fields}
        for subject in subjects
    }


def _stand_ins(
    study: Study, data_set: DataSet, records: Sequence[Record], files: Sequence[str]
) -> StandIns:
    configs = [study.document.data, *(record.header.config for record in records)]
    if trial_list := study.config.trial_list:
        configs.append(dict(trial_list.columns))
    texts = texts_in([config | {"data_dir": None} for config in configs])
    configs_folder = study.folder.resolve()
    places = [configs_folder, configs_folder.parent, data_set.root.parent, Path.home()]
    return StandIns(dict.fromkeys(texts), files, places)


def _write_subject(
    data_set: DataSet,
    copy: DataSet,
    records: Sequence[Record],
    answers: Mapping[str, str],
    redaction: Redaction,
) -> None:
    subject = records[0].header.subject
    if enrolment := data_set.enrolment(subject):
        copy.save_enrolment(subject, redaction.enrolment(enrolment, answers))
    for record in records:
        path = copy.record_path(subject, record.header.session)
        redaction.record(record).write(path)
        write_events(copy, path)
        write_gaze(copy, path)
        copy.forget(path)
    for stamp in copy.folder(subject).glob(".*"):  # they only spare work in a live data set
        stamp.unlink()


def _write_descriptions(
    data_set: DataSet, draft: Path, fields: Collection[str], stand_ins: StandIns
) -> None:
    """Write the files at the top, with the lab's credits and its words on the shared fields."""
    columns = {name: column(name) for name in fields} | read_sidecar(draft / "participants.json")
    for name, keys, ours in (
        ("dataset_description.json", _CREDITS, dataset_description(data_set)),
        ("participants.json", fields, columns),
    ):
        theirs = read_sidecar(data_set.root / name)
        kept = stand_ins.in_data({key: theirs[key] for key in keys if key in theirs})
        write_whole(draft / name, json_text(ours | kept))
    write_whole(draft / "README", _README.format(about=about(data_set), first=FIRST_SITTING))


def _make_paths_relative(draft: Path) -> None:
    """A report names a record that has a problem by its whole path, which is the lab's."""
    prefix = f"{draft}{os.sep}"
    spellings = (prefix, str(escape(prefix)), json.dumps(prefix)[1:-1])
    for path in (draft / REPORT).rglob("*"):
        if path.suffix in (".html", ".csv", ".json", ".txt", ".md"):
            content = path.read_bytes()
            for spelling in spellings:
                content = content.replace(spelling.encode(errors="replace"), b"")
            write_whole(path, content)


def _left_behind(data_set: DataSet, subjects: Subjects) -> list[str]:
    """Warn of data that are not in the records, and so not in the export."""
    warnings = [problem for name in subjects for problem in unmatched_tables(data_set, name)]
    others = [
        path
        for subject in subjects
        for path in other_files(data_set.folder(subject))
        if path.name != ENROLMENT and not path.match("note-*.txt")
    ]
    if others:
        warnings.append(
            "files beside the records are left out, since psilab cannot tell what they hold: "
            f"{len(others)}, such as {others[0]}"
        )
    return warnings
