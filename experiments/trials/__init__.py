"""Trials as data, and all that a lab needs to write a task of its own."""

from experiments.config.schema.display import TaskConfig
from experiments.session.plan import Plan
from experiments.storage.headers import column
from experiments.trials.scales import Adjustment, Dial, ScaleKeys, Slider
from experiments.trials.schedule import Schedule
from experiments.trials.task import Task
from experiments.trials.trial import Button, Coding, Feedback, Phase, Question, Trial

__all__ = [
    "Adjustment",
    "Button",
    "Coding",
    "Dial",
    "Feedback",
    "Phase",
    "Plan",
    "Question",
    "ScaleKeys",
    "Schedule",
    "Slider",
    "Task",
    "TaskConfig",
    "Trial",
    "column",
]
