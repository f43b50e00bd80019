"""The command that writes a study's data for a repository or a reviewer."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from engine import DesignError
from experiments.cli.options import Config, Data, DataSetKind, Jobs, Json, print_json
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.loading import load_study
from experiments.presentation.dry_run import preflights
from experiments.storage.dataset import DataSet
from experiments.storage.export import REPORT, write_export
from experiments.terminal import say
from stimuli.errors import DisplayError


def export(
    config: Config,
    out: Annotated[
        Path,
        Option(
            metavar="FOLDER",
            help="Write the export into this folder. It must be new, or hold an earlier export, "
            "which is replaced.",
        ),
    ],
    data: Data = None,
    data_set: DataSetKind = "real",
    fields: Annotated[
        list[str] | None,
        Option(
            "--field",
            metavar="NAME",
            help="Include this column of participants.tsv, such as age. Repeat the option for "
            "several columns.",
        ),
    ] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Write the data, the config, the lab's files and the report as one BIDS folder to share.

    The export leaves out the technician's notes and any withdrawn subjects. Anyone can repeat its
    analysis with psilab analyze FOLDER.

    Example: psilab export configs/training.yaml --out shared --field age
    """
    study = load_study(config, with_prior=False)
    source = DataSet.of(study, data, data_set)
    add_report = partial(_add_report, jobs=jobs)
    summary = write_export(study, source, out, fields or (), _stimulus_files(study), add_report)
    report = summary.folder / REPORT / "report.html"
    for line in (
        f"Exported to {summary.folder}",
        f"Subjects: {len(summary.subjects)}. Records: {summary.records}. "
        f"Withdrawn subjects left out: {summary.withdrawn}.",
        f"Participant fields: {', '.join(summary.fields) or 'none; --field NAME adds one'}.",
        f"Report: {report}",
        *(f"Take care: {warning}." for warning in summary.warnings),
    ):
        say(line, stderr=as_json)
    if as_json:
        print_json(asdict(summary) | {"folder": str(summary.folder), "report": str(report)})


def _add_report(folder: Path, jobs: int | None) -> None:
    from experiments.interface import analyze  # pandas is slow to import

    analyze(folder, jobs=jobs).save(folder / REPORT)


def _stimulus_files(study: Study) -> set[str]:
    """Name the images of every session, even of one that no subject has sat yet."""
    if study.task is None:
        return set()
    try:
        with study.locating_errors():
            return {name for preflight in preflights(study, None) for name in preflight.files()}
    except (UserError, DesignError, DisplayError) as error:
        say(
            "Take care: only the images that are named in the records were exported, because "
            f"{error}."
        )
        return set()
