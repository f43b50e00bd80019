"""Finds tables whose trials are in another table too, as in a folder with its own merged copy."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from engine.arrays import Array
from experiments.errors import UserError
from experiments.tables.header import plain
from experiments.tables.numbers import is_missing, loose_number

# Fewer rows can agree by chance, as when two subjects have the same counts at five levels.
_ENOUGH_ROWS = 20


def fingerprints(cells: pd.DataFrame) -> pd.DataFrame:
    """Reduce each cell to a number that stays the same when another program saves the table.

    Args:
        cells: Text.

    Returns:
        Whole numbers in the same rows and columns. "0,50" and "0.5" get the same one.
    """
    codes, distinct = pd.factorize(cells.to_numpy().ravel())
    prints = np.array([hash(_meaning(cell)) for cell in distinct], np.int64)
    return pd.DataFrame(prints[codes].reshape(cells.shape), cells.index, cells.columns)


def check_for_copies(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Refuse to count trials twice. Rows are compared in the columns that all the tables have.

    Args:
        tables: The `fingerprints` of each table's trials, under its name for messages.

    Returns:
        A note on each table that is the same as another, but so short that this may be chance.

    Raises:
        UserError: If one table holds all the trials of another.
    """
    tables = {name: table for name, table in tables.items() if len(table)}
    if len(tables) < 2:
        return []
    shared = sorted(set.intersection(*(set(table.columns) for table in tables.values())))
    if not shared:
        return []
    rows = {
        name: pd.util.hash_pandas_object(table[shared], index=False).to_numpy()
        for name, table in tables.items()
    }
    held: dict[str, list[str]] = {}
    for part, whole in _containments(rows):
        held.setdefault(whole, []).append(part)
    twins = set()
    for whole in sorted(held, key=lambda name: -len(rows[name])):
        sizes = [len(rows[part]) for part in held[whole]]
        joined = len(sizes) > 1 and sum(sizes) == len(rows[whole])
        if joined or max(sizes) >= _ENOUGH_ROWS:
            raise UserError(
                f"{whole} holds the trials of {', '.join(held[whole])[:500]}, which would be "
                "counted twice. Move the copy away, or name only the tables to fit. If these are "
                "different trials, give every table a column that tells them apart"
            )
        for part in held[whole]:
            if len(rows[part]) == len(rows[whole]):
                twins.add(whole)
    if not twins:
        return []
    return [
        f"Each of these tables has the same rows as another: {', '.join(sorted(twins))[:500]}. "
        "All are used, since short tables can agree by chance. Check that none is a copy."
    ]


def _meaning(cell: str) -> str:
    number = loose_number(cell)
    if number is not None:
        return f"{number:.10g}"  # programs differ in how many digits they write
    return "" if is_missing(cell) else plain(cell).casefold()


def _containments(rows: Mapping[str, Array]) -> Iterator[tuple[str, str]]:
    """Yield the names of each table and of any other table that holds all of its rows."""
    names = list(rows)
    codes, _ = pd.factorize(np.concatenate(list(rows.values())))
    owners = np.repeat(np.arange(len(names)), [len(rows[name]) for name in names])
    occurrences = np.bincount(codes)
    ends = np.cumsum([len(rows[name]) for name in names])
    for index, own in enumerate(np.split(codes, ends[:-1])):
        if occurrences[own].min() == 1:
            continue  # one of its rows is nowhere else
        if len(np.unique(own)) == len(own):
            holders = _holding_in_any_order(own, codes, owners)
        else:
            # Rows that repeat, such as a level and a response alone, are in any longer table.
            holders = _holding_in_order(own, codes, owners)
        for holder in holders:
            if holder != index:
                yield names[index], names[holder]


def _holding_in_any_order(own: Array, codes: Array, owners: Array) -> list[int]:
    found = np.isin(codes, own)
    distinct = pd.Series(codes[found]).groupby(owners[found]).nunique()
    return list(distinct.index[distinct == len(own)])


def _holding_in_order(own: Array, codes: Array, owners: Array) -> list[int]:
    last = len(own) - 1
    starts = np.flatnonzero(codes[: len(codes) - last] == own[0])
    starts = starts[owners[starts] == owners[starts + last]]
    for offset, code in enumerate(own):
        starts = starts[codes[starts + offset] == code]
        if len(starts) == 1:
            break  # only the table itself is left
    return list(np.unique(owners[starts]))
