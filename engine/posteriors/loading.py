"""Loads the compiled loops. That takes a second, so only a trial or a choice asks for them."""

from functools import cache
from importlib import import_module
from types import ModuleType


@cache
def kernel() -> ModuleType:
    """Give the module `engine.posteriors.kernel`, which is imported on the first call."""
    return import_module("engine.posteriors.kernel")
