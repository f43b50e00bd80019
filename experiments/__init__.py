"""The application: configs, sessions, records, reports and the command line."""

from experiments.config.study import Study, load_study
from experiments.errors import UserError

__all__ = ["Study", "UserError", "load_study"]
