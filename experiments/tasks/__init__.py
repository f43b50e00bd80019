"""The tasks. A new one is a folder with a Task in it, and one entry here."""

from experiments.tasks.opl import OplTask
from experiments.tasks.speed import SpeedTask
from experiments.tasks.task import Task

TASKS: dict[str, Task] = {"speed": SpeedTask(), "opl": OplTask()}
