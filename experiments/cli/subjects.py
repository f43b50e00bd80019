"""Commands that look after a data set's subjects: withdraw, note, rename and merge."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from experiments.cli.options import Config, Data, DataSetKind, Json, Subject, print_json
from experiments.loading import load_study
from experiments.storage import merging, renaming
from experiments.storage.bids import update_tables
from experiments.storage.dataset import DataSet
from experiments.storage.roster import show_withdrawal
from experiments.terminal import say


def withdraw(
    config: Config,
    subject: Subject,
    data: Data = None,
    data_set: DataSetKind = "real",
    undo: Annotated[
        bool, Option("--undo", help="Put a withdrawn subject back into the study.")
    ] = False,
    reason: Annotated[
        str, Option(metavar="TEXT", help="Save this reason with the subject's records.")
    ] = "",
) -> None:
    """Withdraw a subject, so that analyses leave them out.

    Their records are kept, and their place in the counterbalancing is freed for a new subject.

    Example: psilab withdraw configs/speed.yaml --subject 007
    """
    target = DataSet.of(load_study(config, with_prior=False), data, data_set)
    target.withdraw(subject, undo, reason)
    show_withdrawal(target, subject)
    update_tables(target)
    say(f"Subject {subject} is {'back in the study' if undo else 'withdrawn'}.", stderr=False)


def note(
    config: Config,
    text: Annotated[str, Argument(help="The text of the note, in quotes.")],
    subject: Subject,
    data: Data = None,
    data_set: DataSetKind = "real",
) -> None:
    """Keep a note with a subject's records.

    psilab status shows the notes, and psilab analyze --notes puts them in the report.

    Example: psilab note configs/speed.yaml --subject 007 "Forgot her glasses"
    """
    DataSet.of(load_study(config, with_prior=False), data, data_set).add_note(subject, text)
    say(f"Noted for subject {subject}.", stderr=False)


def rename(
    config: Config,
    old: Annotated[str, Argument(help="The subject's present ID.")],
    new: Annotated[str, Argument(help="The new ID, which no other subject may have.")],
    data: Data = None,
    data_set: DataSetKind = "real",
) -> None:
    """Give a subject another ID, in all their files, participants.tsv and any population prior.

    The data set's report is removed, since it has the old ID. Run psilab analyze to write it again.

    Example: psilab rename configs/speed.yaml 070 007
    """
    study = load_study(config, with_prior=False)
    target = DataSet.of(study, data, data_set)
    renamed = renaming.rename(study, target, old, new)
    update_tables(target)
    say(f"Subject {old} is now {new}.", stderr=False)
    for path in renamed.priors:
        say(f"The population prior {path} now lists {new}.")
    if renamed.report_removed:
        say(
            "The report was deleted because it had the old ID. Run psilab analyze to write it "
            "again."
        )
    for path in renaming.files_that_name(study, target, old, new):
        say(f"Take care: {path} still has the old ID, and psilab does not edit it.")
    say("Backups, and any report that was written to another folder with --out, keep the old ID.")


def merge(
    config: Config,
    folders: Annotated[
        list[Path] | None,
        Argument(
            metavar="FOLDER…", help="The folders to search for records. They are not changed."
        ),
    ] = None,
    same_person: Annotated[
        list[str] | None,
        Option(
            metavar="ID",
            help="Confirm that the subject who was enrolled under this ID on both computers is "
            "one person.",
        ),
    ] = None,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Add the records from another computer to this one's.

    No trial is overwritten. If both computers have a copy of one session, the longer copy is kept.
    If the records contradict each other, nothing is changed.

    Example: psilab merge configs/speed.yaml booth2/data
    """
    study = load_study(config, with_prior=False)
    merged, data_sets = merging.merge(study, data, folders or [], same_person or [])
    for data_set in data_sets:
        update_tables(data_set)
    for path in merged.added:
        say(f"Added {path}", as_json)
    for path in merged.lengthened:
        say(f"Took the longer copy of {path}", as_json)
    for note in merged.notes:
        say(f"Note: {note}.")
    say(
        f"Records: {len(merged.added)} added, {len(merged.lengthened)} lengthened, "
        f"{len(merged.already_here)} here already.",
        as_json,
    )
    if as_json:
        print_json({key: list(map(str, values)) for key, values in asdict(merged).items()})
