"""Writes the BIDS data set. All that psilab puts here can be made again from the records."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from experiments.errors import UserError
from experiments.files import write_whole
from experiments.storage.dataset import DataSet
from experiments.storage.events import json_text, set_orphans_aside, write_events
from experiments.storage.gaze import set_orphaned_gaze_aside, write_gaze
from experiments.storage.roster import update_participants
from experiments.terminal import say

_ABOUT = {
    "real": "Behavioural data",
    "pilot": "Pilot data, from a display that may not have been calibrated or synchronised,",
    "simulated": "Simulated data, with no person as a subject,",
}


def update_tables(data_set: DataSet) -> None:
    """Bring every BIDS file up to date with the records.

    A file that cannot be written gives a note on the terminal, and the others are still written.
    """
    problems: list[str] = []
    for subject in data_set.subjects():
        for record_path in data_set.record_paths(subject):
            with _collecting_errors(problems):
                write_events(data_set, record_path)
                write_gaze(data_set, record_path)
    with _collecting_errors(problems):
        set_orphans_aside(data_set)
        set_orphaned_gaze_aside(data_set)
    subjects = [name for name in data_set.subjects() if (data_set.root / f"sub-{name}").is_dir()]
    if subjects:
        with _collecting_errors(problems), data_set.lock_shared_files():
            update_participants(data_set, subjects)
        with _collecting_errors(problems):
            _write_top_files(data_set)
    for problem in problems:
        say(f"Note: {problem}.")


@contextmanager
def _collecting_errors(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        problems.append(str(error))
    except OSError as error:
        locked = "; is it open in another program?" if isinstance(error, PermissionError) else "."
        problems.append(
            f"{error.filename} was not updated ({error.strerror}){locked} The records are safe, "
            "and the next run or psilab analyze writes it"
        )


def about(data_set: DataSet) -> str:
    """Say in one sentence what a data set is, for its README."""
    return f"{_ABOUT[data_set.kind]} of the study {data_set.config.study}, collected with psilab."


def dataset_description(data_set: DataSet) -> dict[str, object]:
    """Give psilab's own keys of dataset_description.json."""
    return {
        "Name": data_set.root.name,
        "BIDSVersion": "1.11.0",
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "psilab", "Version": version("psilab")}],
    }


def _write_top_files(data_set: DataSet) -> None:
    """Write the description and the README only once, since a lab adds its own words to them."""
    readme = (
        f"{about(data_set)}\n\n"
        "The records under sourcedata/ are the originals. The events tables are written from\n"
        "them, and the JSON file beside each explains its columns.\n"
    )
    files = {
        "dataset_description.json": json_text(dataset_description(data_set)),
        "README": readme,
    }
    for name, text in files.items():
        if not (data_set.root / name).exists():
            write_whole(data_set.root / name, text)
