"""The application: configs, sessions, records, reports and the command line."""

from experiments.config.study import Study
from experiments.errors import UserError
from experiments.loading import load_study

__all__ = ["Study", "UserError", "load_study"]
