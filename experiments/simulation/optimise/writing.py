"""Writes the config with the new stimuli, and the files that it names."""

import os
from pathlib import Path

from experiments.config.editing import with_value
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.presentation.dry_run import preflights
from experiments.simulation.optimise.layouts import Layouts
from experiments.simulation.optimise.search import StimulusSearch


def write_config(search: StimulusSearch, target: Path) -> None:
    """Write the config with the stimuli that a search recommends.

    In another folder it gets copies of the lab's files, but points back to the data and to the
    monitor, since a copy of a calibration would go stale.

    Args:
        search: A finished search.
        target: The new YAML file.

    Raises:
        UserError: If one of the files exists and differs. Nothing is then written.
    """
    study = search.layouts.study
    text = study.document.text if search.reason_to_keep else search.layouts.text_with(search.best)
    folder = target.parent.resolve()
    files = {}
    if folder != study.folder.resolve():
        for name in _named_files(search.layouts):
            if (study.folder / name).is_file():
                files[target.parent / name] = (study.folder / name).read_bytes()
        for key, path in _shared_paths(study).items():
            link = Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path
            text = with_value(text, (key,), link.as_posix(), "From psilab plan; the same place.")
    files[target] = text.encode()
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise UserError(
                f"{path} exists and differs, so no config was written. Remove it or give another "
                "--write; the search is kept, and will not be run again"
            )
    for path, content in files.items():
        if not path.exists():
            write_whole(path, content)


def _shared_paths(study: Study) -> dict[str, Path]:
    """The data folder and the lab's monitor file, by their keys in the config."""
    paths = {}
    if study.config.sessions:
        paths["data_dir"] = (study.folder / study.config.data_dir).resolve()
    if study.task:
        for name in (study.display.monitor, f"monitors/{study.display.monitor}.yaml"):
            if (study.folder / name).is_file():
                paths.setdefault("monitor", (study.folder / name).resolve())
    return paths


def _named_files(layouts: Layouts) -> set[str]:
    study = layouts.study
    names = {*study.designs.sources, study.config.population_prior or "", "study.schema.json"}
    if study.task:
        names.add(study.display.text.font or "")
        for preflight in preflights(study, layouts.monitor):
            names |= preflight.files()
    return names
