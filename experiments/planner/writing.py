"""Writes the planned config, with the files that it names."""

from pathlib import Path

from experiments.config.study import Study
from experiments.errors import UserError
from experiments.files import write_whole
from experiments.monitors.monitor import find_monitor, read_monitor
from experiments.planner.search import Found
from experiments.running.dry_run import example_plans
from experiments.running.preflight import Preflight
from experiments.running.tracks import schedule_for
from experiments.trials.task import Experiment


def write_config(found: Found, target: Path) -> None:
    """Write the config. In another folder it gets copies of its files. Nothing is overwritten."""
    study = found.layouts.study
    files = {target: found.layouts.text(None if found.kept_because else found.layout).encode()}
    if target.parent.resolve() != study.folder.resolve():
        named = (name for name in _named_files(study) if (study.folder / name).is_file())
        files |= {target.parent / name: (study.folder / name).read_bytes() for name in named}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise UserError(
                f"{path} exists and differs, so no config was written. Remove it or give another "
                "--write; the search is kept, and will not be run again"
            )
    for path, content in files.items():
        if not path.exists():
            write_whole(path, content)


def _named_files(study: Study) -> set[str]:
    names = {*study.designs.sources, study.config.population_prior or "", "study.schema.json"}
    if isinstance(study, Experiment):
        config = study.config
        monitor = read_monitor(find_monitor(config.monitor, study.folder, study.folder))
        names |= {config.text.font or "", config.monitor, f"monitors/{config.monitor}.yaml"}
        for plan in example_plans(study):
            names |= Preflight(study, plan.name, schedule_for(plan, study.task), monitor).files()
    return names
