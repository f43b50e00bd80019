"""The built-in tasks, and the choice of a config's task."""

from experiments.config.document import Document
from experiments.config.lab_files import file_of, find_class, read_source
from experiments.errors import UserError
from experiments.tasks.opl import OplTask
from experiments.tasks.speed import SpeedTask
from experiments.trials.task import Task
from experiments.trials.written import WrittenTask

TASKS: dict[str, type[Task]] = {"speed": SpeedTask, "opl": OplTask}


def find_task(document: Document) -> type[Task]:
    """Find the class of a config's `task`, or the one that plays its written `trial`.

    Raises:
        UserError: If no such task is built in, or in the lab's file that the config names.
    """
    name = document.data.get("task")
    if name is None:
        return WrittenTask
    if not isinstance(name, str):
        problem = f"there is no task {name}; give {', '.join(TASKS)} or FILE.py:CLASS"
        raise UserError(document.message(("task",), problem))
    with document.errors_at("task"):
        file = file_of(name)
        sources = {file: read_source(document.path.parent, file)} if file else {}
        return find_class(name, sources, TASKS, Task)
