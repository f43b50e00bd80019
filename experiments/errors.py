"""Failures that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Its message names the cause and the remedy, and is shown with no traceback."""


def choose_from(wrong: str, choices: Iterable[str]) -> str:
    """The remedy for a name that does not exist."""
    known = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(wrong.lower(), known, n=1, cutoff=0.7):
        return f"did you mean {known[close[0]]}?"
    return f"use one of {', '.join(known.values())}" if known else "none is defined"
