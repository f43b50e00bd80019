"""The application: configs, sessions, records, reports and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.analysis.results import Results
    from experiments.config.study import Study
    from experiments.errors import UserError
    from experiments.interface import analyze, fit, load_trials
    from experiments.loading import load_study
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
_HOMES = {
    "Results": "analysis.results",
    "Study": "config.study",
    "UserError": "errors",
    "analyze": "interface",
    "fit": "interface",
    "load_study": "loading",
    "load_trials": "interface",
    "replay": "replaying",
    "simulate": "simulation.interface",
}


def __getattr__(name: str) -> Any:
    """Import each name when it is first used, so that a session, say, need not wait for pandas."""
    if name not in _HOMES:
        raise AttributeError(f"psilab has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
