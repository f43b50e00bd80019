"""Sentences from the templates beside this file, so that their words are all in one place."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from experiments.reports import wording


class Phrases:
    """One template's macros, as functions that give plain text on one line."""

    def __init__(self, module: Any) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Callable[..., str]:
        macro = getattr(self._module, name)

        def text(*values: Any, **named: Any) -> str:
            # A template breaks its lines wherever that makes it readable.
            line = " ".join(macro(*values, **named).split())
            for mark in ",.;:)":
                line = line.replace(f" {mark} ", f"{mark} ")
            return line.removesuffix(" .") + "." if line.endswith(" .") else line

        return text


@cache
def phrases(template: str) -> Phrases:
    """Load a template, such as `findings`. The functions of `wording` are filters in it."""
    templates = Environment(loader=PackageLoader("experiments.reports"), undefined=StrictUndefined)
    templates.filters |= {name: getattr(wording, name) for name in wording.__all__}
    templates.globals |= {"inf": math.inf, "log": math.log}
    return Phrases(templates.get_template(f"{template}.j2").module)
