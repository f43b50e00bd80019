"""Responses, counts or proportions, as how often each outcome occurred in each row."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from engine.arrays import Array
from experiments.errors import UserError
from experiments.tables.header import normalised
from experiments.tables.numbers import CellError, is_missing, loose_number, unlisted
from experiments.tables.table import Table

_COUNTS = ("successes", "failures", "total")
_SHARES = {"percent": 100, "proportion": 1}
_BOOLEANS = {"true": 1, "false": 0}
RESPONSE_COLUMNS = ("response", *_COUNTS, *_SHARES)
OTHER_ROWS = "If only some rows are trials, choose those with --where COLUMN=VALUE"


def response_columns(given: list[str], outcomes: int) -> list[str]:
    """Check that the kinds of response column which the user named go together.

    Args:
        given: Those of `RESPONSE_COLUMNS` that have a --column or a --value.
        outcomes: How many responses a trial can have.

    Returns:
        The ones to read.

    Raises:
        UserError: If they give neither a response nor two counts.
    """
    if given in ([], ["response"]):
        return ["response"]
    lacks_total = _SHARES.keys() & given and "total" not in given
    if len(given) != 2 or "response" in given or lacks_total or outcomes > 2:
        raise UserError(
            f"a table of counts needs --column for exactly two of {', '.join(_COUNTS)}, or for "
            "total and one of percent and proportion; none for response; and a study with two "
            "responses. If the total has no column, give --value total=NUMBER"
        )
    return given


def cell_equals(cell: str, value: str) -> bool:
    """Compare a cell with what the user typed: 0.5 is 0,50, but the ID 007 is not 7."""
    first = loose_number(cell)
    second = loose_number(value)
    if first is None or second is None or is_id(cell) or is_id(value):
        return cell.casefold() == normalised(value).casefold()
    return math.isclose(first, second, rel_tol=1e-9, abs_tol=1e-12)


def read_counts(
    table: Table,
    columns: Mapping[str, str],
    outcomes: int,
    labels: Mapping[str, int | None],
    total: float | None = None,
) -> Array:
    """Count each row's outcomes.

    Args:
        table: The rows to read.
        columns: The table's column for each name that `response_columns` gave.
        outcomes: How many responses a trial can have.
        labels: The outcome that a response's text stands for; None for no response.
        total: The number of trials in every row, if no column gives it.

    Returns:
        The counts, of shape (rows, outcomes), with NaN throughout a row that has no response.

    Raises:
        UserError: With the row, if a cell is no response or count, or the counts do not add up.
    """
    if "response" in columns:
        given = table.converted(columns["response"], lambda cell: outcome(cell, outcomes, labels))
        numbers = given.to_numpy()[:, None]
        return np.where(np.isnan(numbers), np.nan, numbers == np.arange(outcomes))
    counts = {name: table.numbers(columns[name]).to_numpy() for name in _COUNTS if name in columns}
    if total is not None:
        counts["total"] = np.full(len(table.cells), total)
    # An empty cell beside a count often stands for 0, and to drop its row would bias the fit.
    answered = np.zeros(len(table.cells), bool)
    for name, column in columns.items():
        if name in _SHARES:
            answered |= ~table.matching(column, is_missing).to_numpy()
        elif name != "total":
            answered |= ~np.isnan(counts[name])
    for name, values in counts.items():
        if (wrong := answered & np.isnan(values)).any():
            problem = "this count is missing, though the row has responses; fill it in"
            raise table.refusal(columns[name], wrong, problem)
        _require_whole(table, columns.get(name, name), values)
    for name in _SHARES.keys() & columns:
        totals = pd.Series(counts["total"], table.cells.index)
        counts["successes"] = _successes(table, columns[name], name, totals).to_numpy()
    successes = (
        counts["successes"] if "successes" in counts else counts["total"] - counts["failures"]
    )
    failures = counts["failures"] if "failures" in counts else counts["total"] - successes
    if (wrong := (successes < 0) | (failures < 0)).any():
        column = columns.get("total") or next(iter(columns.values()))
        raise table.refusal(column, wrong, "the total is less than the count within it")
    return np.where(answered[:, None], np.column_stack([failures, successes]), np.nan)


def read_repeats(table: Table, column: str) -> Array:
    """Read how many trials each row stands for.

    Raises:
        UserError: With the row, if a cell is empty or is no count.
    """
    values = table.numbers(column).to_numpy()
    if np.isnan(values).any():
        raise table.refusal(column, np.isnan(values), "this count is missing; write 0 if it is 0")
    _require_whole(table, column, values)
    return np.asarray(values)


def _require_whole(table: Table, column: str, values: Array) -> None:
    if (wrong := (values < 0) | (values % 1 > 0) | (values > 1e9)).any():
        problem = "a count must be a whole number, 0 or more, with no mark between thousands"
        raise table.refusal(column, wrong, problem)


def read_numbers(table: Table, column: str, labels: Mapping[str, int | None]) -> Array:
    """Read a column of real numbers, with NaN for an empty cell or a label that is mapped to none.

    Raises:
        UserError: With the row, if a cell is no number.
    """
    if nothing := [label for label, number in labels.items() if number is None]:
        empty = table.matching(column, lambda cell: any(cell_equals(cell, k) for k in nothing))
        return np.asarray(table.rows(~empty).numbers(column).reindex(table.cells.index))
    return np.asarray(table.numbers(column))


def is_id(text: str) -> bool:
    """Tell digits that are a name: they have a leading zero, or are too many to be a value."""
    has_leading_zero = len(text) > 1 and text.startswith("0")
    return text.isdigit() and (has_leading_zero or len(text) > 8)


def outcome(cell: str, outcomes: int, labels: Mapping[str, int | None]) -> float:
    """Read a cell as the number of a response, or as NaN for none; else raise CellError."""
    for label, outcome in labels.items():
        if cell_equals(cell, label) or cell_equals(unlisted(cell), label):
            return math.nan if outcome is None else outcome
    cell_value = unlisted(cell)
    if is_missing(cell_value):
        return math.nan
    problem = "has no --response mapping, although other labels do"
    if all(outcome is None for outcome in labels.values()):
        value = _BOOLEANS.get(cell_value.casefold(), loose_number(cell_value))
        if value is not None and value in range(outcomes):
            return value
        problem = f"is not a response (0 to {outcomes - 1}, True or False)"
    remedy = "map every label with --response LABEL=NUMBER, or LABEL=none if it means no response"
    if not labels and (loose_number(cell) or 0) >= outcomes:
        remedy += "; if this column counts responses, name it with --column successes=NAME"
    raise CellError(cell, f"{problem}; {remedy}. {OTHER_ROWS}")


def _successes(table: Table, column: str, kind: str, total: pd.Series) -> pd.Series:
    """Find the whole number of trials that each share was rounded from."""
    texts = table.cells[column].astype(str).fillna("")
    number_text = texts.str.replace(r"\s*%\s*$", "", regex=True)
    values = replace(table, cells=number_text.to_frame(column)).numbers(column)
    share = values / np.where(number_text != texts, 100, _SHARES[kind])
    if (wrong := (share < 0) | (share > 1)).any():
        problem = "a proportion runs from 0 to 1, and a percent from 0 to 100"
        raise table.refusal(column, wrong, f"{problem}; this was given as a {kind}")
    if kind == "percent" and 0 < share.max() <= 0.01:
        problem = f"no percent is above 1; if these are proportions, give proportion={column}"
        raise table.refusal(column, share > 0, problem)
    # A share is good to half of its last decimal place, and is taken to have at least two.
    places = np.select([(share - share.round(n)).abs() < 1e-12 for n in (2, 3, 4)], [2, 3, 4], 5)
    successes = (share * total).round()
    if (wrong := (successes - share * total).abs() > 0.501 * 10.0**-places * total).any():
        row = wrong.idxmax()
        problem = f"{100 * share[row]:g}% of {total[row]:g} is not a whole number of trials"
        raise table.refusal(column, wrong, f"{problem}; check the total")
    return successes
