"""Writes the planned config, with the files that it names."""

import os
from pathlib import Path

from experiments.config.editing import with_value
from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.presentation.dry_run import preflights
from experiments.simulation.optimise.layouts import Layouts
from experiments.simulation.optimise.search import Search


def write_config(found: Search, target: Path) -> None:
    """Write the config, over no other file.

    In another folder it gets copies of the lab's files, but points back to the data and to the
    monitor, since a copy of a calibration would go stale.
    """
    study, files = found.layouts.study, {}
    text = found.layouts.text(None if found.kept_because else found.layout)
    if (folder := target.parent.resolve()) != study.folder.resolve():
        named = (name for name in _named_files(found.layouts) if (study.folder / name).is_file())
        files = {target.parent / name: (study.folder / name).read_bytes() for name in named}
        for key, path in _places(study).items():
            way = Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path
            text = with_value(text, (key,), way.as_posix(), "From psilab plan; the same place.")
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


def _places(study: Study) -> dict[str, Path]:
    config, places = study.config, {}
    if config.sessions:
        places["data_dir"] = study.folder / config.data_dir
    if study.task:
        names = (study.display.monitor, f"monitors/{study.display.monitor}.yaml")
        for name in reversed(names):
            places |= {"monitor": study.folder / name} if (study.folder / name).is_file() else {}
    return {key: path.resolve() for key, path in places.items()}


def _named_files(layouts: Layouts) -> set[str]:
    study = layouts.study
    names = {*study.designs.sources, study.config.population_prior or "", "study.schema.json"}
    if study.task:
        names.add(study.display.text.font or "")
        for preflight in preflights(study, layouts.monitor):
            names |= preflight.files()
    return names
