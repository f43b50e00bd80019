"""The values that a lab's own script gives for a trial.

They are checked before they are recorded. Older records may hold any value, with a list stored as
its text, so theirs are put right as they are read.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from experiments.storage.headers import Row, Value


class Rule(NamedTuple):
    """What a numeric column takes.

    Attributes:
        wanted: In words.
        allows: Says whether it takes a finite number.
        missing: What it holds if nothing is given.
    """

    wanted: str
    allows: Callable[[float], bool]
    missing: Value = None


RULES = {
    "response_time": Rule("a number of seconds, 0 or more", lambda number: number >= 0),
    "correct": Rule("True or False", lambda number: number in (0, 1)),
    "dropped_frames": Rule(
        "a whole number, 0 or more", lambda number: number >= 0 and number % 1 == 0, missing=0
    ),
}


def mended(name: str, stored: Value) -> Value:
    """Give the number that a stored value of one of the columns in `RULES` stands for.

    Raises:
        ValueError: If it stands for no single, finite number.
    """
    number = stored
    if isinstance(stored, str):  # such as "[0.4]", "[np.float64(0.4)]", "(1,)" or "[]"
        text = stored.strip("[](), ").rpartition("(")[2]
        number = {"": None, "None": None, "True": 1, "False": 0}.get(text, text)
        if isinstance(number, str):
            number = int(text) if text.isdecimal() else float(text)
        if stored.rstrip("]), ").count(","):
            raise ValueError("there are several")
    if number is None:
        return RULES[name].missing
    if not math.isfinite(float(number)):
        raise ValueError("it is not finite")
    return number


def mended_rows(rows: list[Row], path: Path) -> tuple[list[Row], list[str]]:
    """Make each value in the columns of `RULES` a number, or else missing.

    Returns:
        The rows, and a problem for each column that had values which are now missing.
    """
    unread: dict[str, list[Row]] = {}
    result = []
    for row in rows:
        cells = dict(row)
        for name in RULES.keys() & cells.keys():
            try:
                cells[name] = mended(name, row[name])
            except ValueError:
                cells[name] = RULES[name].missing
                unread.setdefault(name, []).append(row)
        result.append(Row.of(cells))
    problems = [
        f"{path} has a {name} that is not one number on {len(own)} of its trials, such as "
        f"{own[0][name]} on trial {own[0].trial}. The trials are used, but those values are not"
        for name, own in sorted(unread.items())
    ]
    return result, problems


def was_stored_as(name: str, cell: str, now: str) -> bool:
    """Say whether an older table's cell differs from today's only because it has been mended."""
    if name not in RULES:
        return False
    value = RULES[name].missing
    with suppress(ValueError):
        value = mended(name, cell)
    return now == ("n/a" if value is None else str(value))
