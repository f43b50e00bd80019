"""Finds tables whose trials are in another table too, as in a folder with its own merged copy."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from engine.arrays import Array
from experiments.errors import UserError
from experiments.tables.header import normalised
from experiments.tables.numbers import is_missing, loose_number

# Fewer rows can agree by chance, as when two subjects have the same counts at five levels.
_ENOUGH_ROWS = 20
_NEARLY_ALL = 0.8  # the share of the trials that a cleaned copy is taken to keep
_MOST_NOTES = 5


def fingerprints(cells: pd.DataFrame) -> pd.DataFrame:
    """Reduce each cell to a number that stays the same when another program saves the table.

    Args:
        cells: A table of text.

    Returns:
        Whole numbers in the same rows and columns. "0,50" and "0.5" get the same one.
    """
    codes, distinct = pd.factorize(cells.to_numpy().ravel())
    hashes = np.array([hash(_canonical(cell)) for cell in distinct], np.int64)
    return pd.DataFrame(hashes[codes].reshape(cells.shape), cells.index, cells.columns)


def check_for_copies(
    tables: Mapping[str, pd.DataFrame], as_fitted: Mapping[str, pd.DataFrame]
) -> list[str]:
    """Refuse to count trials twice. Rows are compared in the columns that all the tables have.

    Args:
        tables: The `fingerprints` of each table's trials, under its name for messages.
        as_fitted: The same for only the columns that the fit reads. A copy may differ in others.

    Returns:
        Notes on the tables that look like copies, but may agree by chance.

    Raises:
        UserError: If a table repeats the trials of others, beyond chance.
    """
    notes = []
    identical = set()
    rows = _row_hashes(tables)
    for whole, parts in _containing_tables(rows).items():
        if _is_concatenation(rows, whole, parts) or _any_long(rows, parts):
            raise _counted_twice(whole, parts)
        if any(len(rows[part]) == len(rows[whole]) for part in parts):
            identical.add(whole)
    if identical:
        names = ", ".join(sorted(identical))[:500]
        notes.append(
            f"Each of these tables has the same rows as another: {names}. "
            "All are used, since short tables can agree by chance. Check that none is a copy."
        )
    fitted = _row_hashes(as_fitted)
    suspects = {}
    for whole, parts in _containing_tables(fitted).items():
        if _any_long(fitted, parts):
            if _is_concatenation(fitted, whole, parts):
                raise _counted_twice(whole, parts)
            suspects[whole] = parts
    for compared in (rows, fitted):
        for whole, parts in _near_concatenation(compared).items():
            # Rows that are all unlike, by a response time say, do not recur by chance.
            if _ENOUGH_ROWS <= len(compared[whole]) == len(np.unique(compared[whole])):
                raise _counted_twice(whole, parts)
            suspects.setdefault(whole, parts)
    for whole, parts in list(suspects.items())[:_MOST_NOTES]:
        notes.append(
            f"Take care: {whole} seems to repeat the trials of {', '.join(parts)[:500]}. All are "
            "used, since that may be chance. If it is a copy, its trials count twice; move it away."
        )
    return notes


def _counted_twice(whole: str, parts: list[str]) -> UserError:
    return UserError(
        f"{whole} holds the trials of {', '.join(parts)[:500]}, which would be counted twice. Move "
        "the copy away, or name only the tables to fit. If these are different trials, give every "
        "table a column that tells them apart, and name it with --subject or --by"
    )


def _row_hashes(tables: Mapping[str, pd.DataFrame]) -> dict[str, Array]:
    """Reduce each row to one number. The result is empty if there is nothing to compare."""
    tables = {name: table for name, table in tables.items() if len(table)}
    if len(tables) < 2:
        return {}
    shared = sorted(set.intersection(*(set(table.columns) for table in tables.values())))
    if not shared:
        return {}
    return {
        name: pd.util.hash_pandas_object(table[shared], index=False).to_numpy()
        for name, table in tables.items()
    }


def _containing_tables(rows: Mapping[str, Array]) -> dict[str, list[str]]:
    """Give each table that holds all the rows of others, longest first, with those others."""
    if not rows:
        return {}
    parts: dict[str, list[str]] = {}
    for part, whole in _containments(rows):
        parts.setdefault(whole, []).append(part)
    return {whole: parts[whole] for whole in sorted(parts, key=lambda name: -len(rows[name]))}


def _is_concatenation(rows: Mapping[str, Array], whole: str, parts: list[str]) -> bool:
    return len(parts) > 1 and sum(len(rows[part]) for part in parts) == len(rows[whole])


def _any_long(rows: Mapping[str, Array], names: list[str]) -> bool:
    return any(len(rows[name]) >= _ENOUGH_ROWS for name in names)


def _near_concatenation(rows: Mapping[str, Array]) -> dict[str, list[str]]:
    """Give the longest table with its parts, if it has nearly the same rows as they together."""
    if len(rows) < 3:
        return {}
    whole = max(rows, key=lambda name: len(rows[name]))
    in_whole = Counter(rows[whole].tolist())
    parts = []
    together = Counter[int]()
    for name in rows:
        in_part = Counter(rows[name].tolist())
        if name != whole and (in_part & in_whole).total() >= _NEARLY_ALL * in_part.total():
            parts.append(name)
            together.update(in_part)
    fewer, more = sorted((in_whole, together), key=Counter.total)
    if len(parts) > 1 and fewer <= more and fewer.total() >= _NEARLY_ALL * more.total():
        return {whole: parts}
    return {}


def _canonical(cell: str) -> str:
    number = loose_number(cell)
    if number is not None:
        return f"{number:.10g}"  # programs differ in how many digits they write
    return "" if is_missing(cell) else normalised(cell).casefold()


def _containments(rows: Mapping[str, Array]) -> Iterator[tuple[str, str]]:
    """Yield the names of each table and of any other table that holds all of its rows."""
    names = list(rows)
    # For every row of every table: a code that equal rows share, and the index of its table.
    codes, _ = pd.factorize(np.concatenate(list(rows.values())))
    owners = np.repeat(np.arange(len(names)), [len(rows[name]) for name in names])
    occurrences = np.bincount(codes)
    ends = np.cumsum([len(rows[name]) for name in names])
    for index, part in enumerate(np.split(codes, ends[:-1])):
        if occurrences[part].min() == 1:
            continue  # one of its rows is nowhere else
        if len(np.unique(part)) == len(part):
            holders = _holding_in_any_order(part, codes, owners)
        else:
            # Rows that repeat, such as a level and a response alone, are in any longer table.
            holders = _holding_in_order(part, codes, owners)
        for holder in holders:
            if holder != index:
                yield names[index], names[holder]


def _holding_in_any_order(part: Array, codes: Array, owners: Array) -> list[int]:
    shared = np.isin(codes, part)
    distinct = pd.Series(codes[shared]).groupby(owners[shared]).nunique()
    return list(distinct.index[distinct == len(part)])


def _holding_in_order(part: Array, codes: Array, owners: Array) -> list[int]:
    last = len(part) - 1
    starts = np.flatnonzero(codes[: len(codes) - last] == part[0])
    starts = starts[owners[starts] == owners[starts + last]]
    for offset, code in enumerate(part):
        starts = starts[codes[starts + offset] == code]
        if len(starts) == 1:
            break  # only the table itself is left
    return list(np.unique(owners[starts]))
