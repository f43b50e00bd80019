"""Finds the greys in a photometer table that also has readings of single guns."""

import re
from pathlib import Path

import pandas as pd

from experiments.errors import UserError
from experiments.tables.numbers import loose_number
from experiments.tables.table import Table
from stimuli.luminance import LEAST_LEVELS

_GUN_COLUMN = re.compile(r"gun|channel|colou?r|phosphor", re.IGNORECASE)
_GUNS = {"r", "g", "b", "red", "green", "blue"}
_DRIVE = {"level", "input", "value", "dac", "gun"}
_WHITE = {"w", "white", "grey", "gray", "lum", "all", "rgb"}


def white_rows(table: Table) -> Table:
    """Keep the greys of a table in which a column says which gun was on."""
    for name in table.cells:
        texts = table.texts(name)
        guns = {text.casefold() for text in texts.cat.categories} - {""}
        named = _GUN_COLUMN.search(name) and all(loose_number(gun) is None for gun in guns)
        if guns and (named or len(guns & _GUNS) > 1):
            if not guns & _WHITE:
                raise UserError(
                    f"{table.path}: column {name} holds {', '.join(sorted(guns))}, and none is "
                    "white; measure greys, and mark them W"
                )
            if (texts == "").any():
                raise table.refusal(name, texts == "", "it is empty; fill it in")
            return table.rows(table.matching(name, lambda text: text.casefold() in _WHITE))
    return table


def drive_columns(table: Table, level: str | None) -> list[str]:
    """Find the three columns that give each gun's level, if the table has them.

    Args:
        table: Its columns for red, green and blue may hold levels, or luminances.
        level: The column that the user named as the level, if any.
    """
    guns = [
        [name for name in table.cells if _words(name) - _DRIVE in ({gun}, {gun[0]})]
        for gun in ("red", "green", "blue")
    ]
    if any(len(names) != 1 for names in guns):
        return []
    drives = [names[0] for names in guns]
    # The guns' luminances are equal only near black.
    greys = equal_drives(table, drives).cells[drives[0]].nunique()
    return drives if level in drives or greys >= LEAST_LEVELS else []


def equal_drives(table: Table, drives: list[str]) -> Table:
    """Keep the greys of a table whose `drives` give the level of each gun."""
    levels = pd.concat([table.numbers(name) for name in drives], axis=1)
    return table.rows(levels.nunique(axis=1, dropna=False) == 1)


def white_columns(path: Path, luminances: list[str], others: list[str]) -> list[str]:
    """Choose the columns of greys, in a table that may have a column of readings for each gun.

    Args:
        path: The table.
        luminances: The columns that are named as luminances.
        others: The other columns of numbers, but for the level.
    """
    columns = luminances or others
    guns = [name for name in columns if _words(name) & _GUNS]
    found = {word for name in guns for word in _words(name) & _GUNS}
    if found <= {"b"} or found == {"r"}:  # "reading B" and "lum R1" are repeats
        return luminances
    greys = [name for name in luminances if name not in guns]
    if greys := greys or [name for name in others if _words(name) & _WHITE]:
        return greys
    raise UserError(
        f"{path}: {', '.join(guns)} are readings of single guns, which need not add up to grey. "
        "Measure greys, with all three guns on, and name that column with --luminance-column"
    )


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
