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
_LEVEL_WORDS = {"level", "input", "value", "dac", "gun"}
_WHITE = {"w", "white", "grey", "gray", "lum", "all", "rgb"}


def white_rows(table: Table) -> Table:
    """Keep only the rows of greys, if a column says which gun was on.

    Raises:
        UserError: If that column marks no row as white, or has an empty cell.
    """
    for name in table.cells:
        texts = table.texts(name)
        guns = {text.casefold() for text in texts.cat.categories} - {""}
        has_no_numbers = all(loose_number(gun) is None for gun in guns)
        is_gun_column = (_GUN_COLUMN.search(name) and has_no_numbers) or len(guns & _GUNS) > 1
        if guns and is_gun_column:
            if not guns & _WHITE:
                raise UserError(
                    f"{table.path}: column {name} holds {', '.join(sorted(guns))}, and none is "
                    "white; measure greys, and mark them W"
                )
            if (texts == "").any():
                raise table.refusal(name, texts == "", "it is empty; fill it in")
            return table.rows(table.matching(name, lambda text: text.casefold() in _WHITE))
    return table


def gun_level_columns(table: Table, level_column: str | None) -> list[str]:
    """Find the three columns that give each gun's level, if the table has them.

    Args:
        table: A table whose columns for red, green and blue may hold levels, or luminances.
        level_column: The column that the user named as the level, if any.

    Returns:
        The names of the red, green and blue columns, or an empty list.
    """
    columns = []
    for gun in ("red", "green", "blue"):
        spellings = ({gun}, {gun[0]})
        names = [name for name in table.cells if _words(name) - _LEVEL_WORDS in spellings]
        if len(names) != 1:
            return []
        columns.append(names[0])
    # If the columns held luminances, the three would be equal only near black.
    grey_count = rows_with_equal_guns(table, columns).cells[columns[0]].nunique()
    return columns if level_column in columns or grey_count >= LEAST_LEVELS else []


def rows_with_equal_guns(table: Table, columns: list[str]) -> Table:
    """Keep only the rows of greys, in which the columns of the guns' levels are all equal."""
    levels = pd.concat([table.numbers(name) for name in columns], axis=1)
    return table.rows(levels.nunique(axis=1, dropna=False) == 1)


def white_columns(path: Path, luminances: list[str], others: list[str]) -> list[str]:
    """Choose the columns of greys, in a table that may have a column of readings for each gun.

    Args:
        path: The table's file.
        luminances: The columns that are named as luminances.
        others: The other columns of numbers, but for the level.

    Returns:
        The names of the columns that hold the luminances of greys.

    Raises:
        UserError: If there are readings only of single guns.
    """
    columns = luminances or others
    guns = [name for name in columns if _words(name) & _GUNS]
    gun_words = {word for name in guns for word in _words(name) & _GUNS}
    if gun_words in (set(), {"b"}, {"r"}):  # "reading B" and "lum R1" are repeats
        return luminances
    greys = [name for name in luminances if name not in guns]
    if not greys:
        greys = [name for name in others if _words(name) & _WHITE]
    if greys:
        return greys
    raise UserError(
        f"{path}: {', '.join(guns)} are readings of single guns, which need not add up to grey. "
        "Measure greys, with all three guns on, and name that column with --luminance-column"
    )


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
