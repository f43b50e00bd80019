"""psilab's Python interface. docs/how-to/python.md shows how to use it."""

from experiments import (
    Results,
    Study,
    UserError,
    analyze,
    fit,
    load_study,
    load_trials,
    replay,
    simulate,
)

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
