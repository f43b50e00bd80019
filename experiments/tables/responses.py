"""Responses, counts or proportions, as how often each outcome occurred in each row."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from experiments.errors import UserError
from experiments.tables.header import plain
from experiments.tables.numbers import CellError, is_missing, loose_number
from experiments.tables.table import Table

_COUNTS = ("successes", "failures", "total")
_SHARES = {"percent": 100, "proportion": 1}
_TRUTHS = {"true": 1, "false": 0}
RESPONSE_COLUMNS = ("response", *_COUNTS, *_SHARES)
OTHER_ROWS = "If only some rows are trials, choose those with --where COLUMN=VALUE"


def response_columns(given: list[str], outcomes: int) -> list[str]:
    """Check that the RESPONSE_COLUMNS which the user named go together, and list those to read."""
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


def same(cell: str, value: str) -> bool:
    """Compare a cell with what the user typed: 0.5 is 0,50, but the ID 007 is not 7."""
    first, second = loose_number(cell), loose_number(value)
    is_id = any(
        text.isdigit() and (text[0] == "0" != text or len(text) > 8) for text in (cell, value)
    )
    if first is None or second is None or is_id:
        return cell.casefold() == plain(value).casefold()
    return math.isclose(first, second, rel_tol=1e-9, abs_tol=1e-12)


def read_counts(
    table: Table,
    columns: Mapping[str, str],
    outcomes: int,
    labels: Mapping[str, int | None],
    total: float | None = None,
) -> pd.DataFrame:
    """Count each row's outcomes.

    Args:
        table: The rows to read.
        columns: The table's column for each name that `response_columns` gave.
        outcomes: How many a trial can have.
        labels: The outcome that a response's text stands for; None for no response.
        total: The number of trials in every row, if no column gives it.

    Returns:
        Shape (rows, outcomes), with NaN throughout a row that has no response.
    """
    if "response" in columns:
        given = table.converted(columns["response"], lambda cell: _outcome(cell, outcomes, labels))
        counts = pd.DataFrame({k: given == k for k in range(outcomes)}, dtype=float)
        return counts.where(given.notna(), axis=0)
    found = {name: table.numbers(columns[name]) for name in _COUNTS if name in columns}
    if total is not None:
        found["total"] = pd.Series(total, table.cells.index)
    # An empty cell beside a count often stands for 0, and to drop its row would bias the fit.
    answered = pd.concat(
        [
            ~table.matching(column, is_missing)
            for name, column in columns.items()
            if name != "total"
        ],
        axis=1,
    ).any(axis=1)
    for name, values in found.items():
        if (wrong := answered & values.isna()).any():
            problem = "this count is missing, though the row has responses; fill it in"
            raise table.refusal(columns[name], wrong, problem)
        if (wrong := (values < 0) | (values % 1 > 0) | (values > 1e9)).any():
            problem = "a count must be a whole number, 0 or more, with no mark between thousands"
            raise table.refusal(columns[name], wrong, problem)
    for name in _SHARES.keys() & columns:
        found["successes"] = _successes(table, columns[name], name, found["total"])
    successes = found["successes"] if "successes" in found else found["total"] - found["failures"]
    failures = found["failures"] if "failures" in found else found["total"] - successes
    if (wrong := (successes < 0) | (failures < 0)).any():
        column = columns.get("total") or next(iter(columns.values()))
        raise table.refusal(column, wrong, "the total is less than the count within it")
    return pd.DataFrame({0: failures, 1: successes}).where((successes + failures).notna(), axis=0)


def _outcome(cell: str, outcomes: int, labels: Mapping[str, int | None]) -> float:
    for label, outcome in labels.items():
        if same(cell, label):
            return math.nan if outcome is None else outcome
    if is_missing(cell):
        return math.nan
    problem = "is not mapped, as others are"
    if all(outcome is None for outcome in labels.values()):
        value = _TRUTHS.get(cell.casefold(), loose_number(cell))
        if value is not None and value in range(outcomes):
            return value
        problem = f"is not a response (0 to {outcomes - 1}, True or False)"
    remedy = "map every label with --response LABEL=NUMBER, or LABEL=none if it means no response"
    if not labels and (loose_number(cell) or 0) >= outcomes:
        remedy += "; if this column counts responses, name it with --column successes=NAME"
    raise CellError(cell, f"{problem}; {remedy}. {OTHER_ROWS}")


def _successes(table: Table, column: str, kind: str, total: pd.Series) -> pd.Series:
    """Find the whole number of trials that each share was rounded from."""
    bare = table.cells[column].str.replace(r"\s*%\s*$", "", regex=True)
    values = replace(table, cells=bare.to_frame(column)).numbers(column)
    share = values / np.where(bare != table.cells[column], 100, _SHARES[kind])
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
        problem = f"{100 * share[row]:g}% of {total[row]:g} is no whole number of trials"
        raise table.refusal(column, wrong, f"{problem}; check the total")
    return successes
