"""The application: configs, sessions, records, reports and the command line."""

from experiments.errors import UserError
from experiments.study import Study, load_study

__all__ = ["Study", "UserError", "load_study"]
