"""The application: configs, sessions, records, reports and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from experiments.config.study import Study
from experiments.errors import UserError
from experiments.loading import load_study

if TYPE_CHECKING:
    from experiments.analysis.results import Results
    from experiments.interface import analyze, fit, load_trials
    from experiments.replaying import replay
    from experiments.simulation.interface import simulate

__all__ = [
    "Results",
    "Study",
    "UserError",
    "analyze",
    "fit",
    "load_study",
    "load_trials",
    "replay",
    "simulate",
]


def __getattr__(name: str) -> Any:
    """Import the analysis only when it is used, since a session need not wait for pandas."""
    if name == "simulate":
        return import_module("experiments.simulation.interface").simulate
    if name == "replay":
        return import_module("experiments.replaying").replay
    if name in __all__:
        return getattr(import_module("experiments.interface"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
