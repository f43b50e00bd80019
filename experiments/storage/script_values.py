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


class NumericColumn(NamedTuple):
    """What a script may give for a column of numbers.

    Attributes:
        wanted: The values that it takes, in words for an error message.
        allows: Says whether it takes a given finite number.
        default: What it holds if nothing is given.
    """

    wanted: str
    allows: Callable[[float], bool]
    default: Value = None


NUMERIC_COLUMNS = {
    "response_time": NumericColumn("a number of seconds, 0 or more", lambda number: number >= 0),
    "correct": NumericColumn("True or False", lambda number: number in (0, 1)),
    "dropped_frames": NumericColumn(
        "a whole number, 0 or more", lambda number: number >= 0 and number % 1 == 0, default=0
    ),
}


def _mended(name: str, stored: Value) -> Value:
    """Give the number that a value stored in one of `NUMERIC_COLUMNS` stands for.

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
        return NUMERIC_COLUMNS[name].default
    if not math.isfinite(float(number)):
        raise ValueError("it is not finite")
    return number


def mended_rows(rows: list[Row], path: Path) -> tuple[list[Row], list[str]]:
    """Make each value in `NUMERIC_COLUMNS` a number, or else the column's default.

    Args:
        rows: The trials of a record that a script made.
        path: The record's file, for messages.

    Returns:
        The rows, and a problem for each column that had values which could not be read.
    """
    unreadable: dict[str, list[Row]] = {}
    result = []
    for row in rows:
        cells = dict(row)
        for name in NUMERIC_COLUMNS.keys() & cells.keys():
            try:
                cells[name] = _mended(name, row[name])
            except ValueError:
                cells[name] = NUMERIC_COLUMNS[name].default
                unreadable.setdefault(name, []).append(row)
        result.append(Row.of(cells))
    problems = [
        f"{path} has a {name} that is not one number on {len(bad)} of its trials, such as "
        f"{bad[0][name]} on trial {bad[0].trial}. The trials are used, but those values are not"
        for name, bad in sorted(unreadable.items())
    ]
    return result, problems


def was_stored_as(name: str, cell: str, now: str) -> bool:
    """Say whether an older table's cell differs from today's only because it has been mended."""
    if name not in NUMERIC_COLUMNS:
        return False
    value = NUMERIC_COLUMNS[name].default
    with suppress(ValueError):
        value = _mended(name, cell)
    return now == ("n/a" if value is None else str(value))
