"""Failures that the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A failure that the user can put right.

    Its message names the cause and the remedy, and is shown with no traceback.
    """


def choose_from(wrong: str, choices: Iterable[str]) -> str:
    """Suggest what to write in place of a name that does not exist.

    Args:
        wrong: The name that the user gave.
        choices: The names that exist.

    Returns:
        The end of a message: the closest name if one is close, or else all of them.
    """
    known = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(wrong.lower(), known, n=1, cutoff=0.7):
        return f"did you mean {known[close[0]]}?"
    return f"use one of {', '.join(known.values())}" if known else "none is defined"
