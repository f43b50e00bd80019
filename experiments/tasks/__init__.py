"""The built-in tasks, and the choice of a config's task."""

from experiments.config.document import Document
from experiments.config.lab_files import file_of, find_class, read_source
from experiments.config.models import PosteriorKind
from experiments.config.study import read_study
from experiments.errors import UserError
from experiments.tasks.opl import OplTask
from experiments.tasks.speed import SpeedTask
from experiments.trials.task import Experiment, Task
from experiments.trials.written import WrittenTask

TASKS: dict[str, type[Task]] = {"speed": SpeedTask, "opl": OplTask}


def read_experiment(
    document: Document, posterior: PosteriorKind | None, with_prior: bool
) -> Experiment:
    """Check a config that has a `task` or a `trial`, against the keys that its task takes."""
    kind = _task_of(document)
    study = read_study(document, kind.config_type, posterior, with_prior)
    with study.blaming():
        return Experiment(study.document, study.designs, kind(study))


def _task_of(document: Document) -> type[Task]:
    name = document.data.get("task")
    if name is None:
        return WrittenTask
    if not isinstance(name, str):
        raise UserError(
            document.message(
                ("task",), f"there is no task {name}; give {', '.join(TASKS)} or FILE.py:CLASS"
            )
        )
    with document.blame("task"):
        file = file_of(name)
        sources = {file: read_source(document.path.parent, file)} if file else {}
        return find_class(name, sources, TASKS, Task)
