"""Tells the greys from the readings of single guns in a photometer's table."""

import re
from pathlib import Path

import pandas as pd

from experiments.errors import UserError
from experiments.tables.numbers import loose_number
from experiments.tables.table import Table, TableFile
from stimuli.colorimetry import GUNS
from stimuli.luminance import LEAST_LEVELS

_GUN_COLUMN = re.compile(r"gun|channel|colou?r|phosphor", re.IGNORECASE)
_GUNS = {"r", "g", "b", "red", "green", "blue"}
_LEVEL_WORDS = {"level", "input", "value", "dac", "gun"}
_WHITE = {"w", "white", "grey", "gray", "lum", "all", "rgb"}
_ADD_GUNS = "To add these to a monitor that has its greys, give --guns too"
_LIGHTS = {
    **{gun: gun for gun in GUNS},
    **dict.fromkeys(("black", "dark", "off"), "black"),
    **dict.fromkeys(("white", "grey", "gray"), "white"),
}
_INITIALS = {"r": "red", "g": "green", "b": "blue", "k": "black", "w": "white"}
_UNITS = re.compile(r"[(\[].*|\b[mµu]?W\s*[/·*].*")  # the W of watts is not white


def read_columns(file: TableFile) -> Table:
    """Read every column. An empty or shared heading, as repeats often have, gains its position."""
    names = file.header.names
    distinct = [
        name if name and names.count(name) == 1 else f"{name} (column {place})".lstrip()
        for place, name in enumerate(names, 1)
    ]
    return file.read({name: place for place, name in enumerate(distinct)})


def light_named(text: str) -> str | None:
    """Return the one light that a heading or cell names: red, green, blue, black or white."""
    words = _words(text)
    lights = {_LIGHTS[word] for word in words & set(_LIGHTS)}
    if not lights:
        lights = {_INITIALS[word] for word in _words(_UNITS.sub("", text)) & set(_INITIALS)}
    return lights.pop() if len(lights) == 1 else None


def white_rows(table: Table) -> Table:
    """Keep only the rows of greys, if a column says which gun was on.

    Raises:
        UserError: If that column marks no row as white, or has an empty cell.
    """
    name = gun_column(table)
    if name is None:
        return table
    is_white = table.matching(name, lambda text: text.casefold() in _WHITE)
    if not is_white.any():
        guns = {text.casefold() for text in table.texts(name)}
        raise UserError(
            f"{table.path}: column {name} holds {', '.join(sorted(guns))}, and none is white; "
            f"measure greys, and mark them W. {_ADD_GUNS}"
        )
    return table.rows(is_white)


def gun_column(table: Table) -> str | None:
    """Find the column that says which gun was on, if there is one.

    Raises:
        UserError: If it has an empty cell.
    """
    for name in table.cells:
        texts = table.texts(name)
        guns = {text.casefold() for text in texts.cat.categories} - {""}
        has_no_numbers = all(loose_number(gun) is None for gun in guns)
        is_gun_column = (_GUN_COLUMN.search(name) and has_no_numbers) or len(guns & _GUNS) > 1
        if guns and is_gun_column:
            if (texts == "").any():
                raise table.refusal(name, texts == "", "it is empty; fill it in")
            return str(name)
    return None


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
    # If the columns held luminances, they would be equal, or two of them black, only near black.
    kinds = (rows_with_equal_guns(table, columns), rows_of_one_gun(table, columns, columns[0]))
    count = max(rows.cells[columns[0]].nunique() for rows in kinds)
    return columns if level_column in columns or count >= LEAST_LEVELS else []


def rows_with_equal_guns(table: Table, columns: list[str]) -> Table:
    """Keep only the rows of greys, in which the columns of the guns' levels are all equal."""
    levels = pd.concat([table.numbers(name) for name in columns], axis=1)
    return table.rows(levels.nunique(axis=1, dropna=False) == 1)


def rows_of_one_gun(table: Table, columns: list[str], column: str) -> Table:
    """Keep only the rows in which the guns other than `column` are at the lowest level."""
    levels = pd.concat([table.numbers(name) for name in columns], axis=1)
    return table.rows((levels.drop(columns=column) == levels.min(axis=None)).all(axis=1))


def columns_of_gun(gun: str, path: Path, luminances: list[str], others: list[str]) -> list[str]:
    """Choose one gun's columns, in a table that has a column of readings for each gun."""
    named = [name for name in luminances if light_named(name) == gun]
    return named or [name for name in others if light_named(name) == gun]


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
        "Measure greys, with all three guns on, and name that column with --luminance-column. "
        f"{_ADD_GUNS}"
    )


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
