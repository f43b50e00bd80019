"""Anyone's table of trials or counts, as observations for a study's models."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np

from engine import Observations
from engine.arrays import Array
from experiments.analysis.samples import Sample
from experiments.config.design import DesignConfig
from experiments.errors import UserError, choose_from
from experiments.tables.numbers import CellError, is_missing, loose_number, numbers
from experiments.tables.rows import HEADER_ROWS, Row, find_column, read_rows, tidy

MAX_GROUPS = 1000
_COUNTS = ("successes", "failures", "total")
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
_TRUTHS = {"true": 1, "false": 0}
# Columns of psilab's own tables, honoured wherever they are found, with the cells that drop a row.
_MARKS = {"trial_type": ("practice", {"practice"}), "valid": ("not valid", {"0", "0.0", "false"})}


@dataclass(frozen=True)
class Reading:
    columns: Mapping[str, str] = field(default_factory=dict)  # our name -> the table's
    constants: Mapping[str, float] = field(default_factory=dict)  # dimensions with no column
    labels: Mapping[str, int] = field(default_factory=dict)  # a response's text -> its outcome
    where: Sequence[tuple[str, str]] = ()
    by: Sequence[str] = ()
    sheet: str | None = None


class _Columns:
    """The wanted columns, each as its distinct cells and every row's place among them."""

    def __init__(self, path: Path, wanted: Sequence[str], sheet: str | None) -> None:
        self.path = path
        rows = read_rows(path, sheet)
        top = list(islice(rows, HEADER_ROWS))
        if not top:
            raise UserError(f"{path} is empty")
        if len(top) == 1:
            raise UserError(f"{path} has a header but no trials, so there is nothing to fit")
        header = max(top, key=lambda row: _header_score(row, wanted))
        remedy = ". Say which is which with --column NAME=THEIRS"
        places = {name: find_column(path, header[1], name, remedy) for name in wanted}
        present = {tidy(cell): index for index, cell in enumerate(header[1])}
        places |= {name: present[name] for name in _MARKS if name in present and name not in places}
        self.cells: dict[str, dict[str, int]] = {name: {} for name in places}
        codes: dict[str, list[int]] = {name: [] for name in places}
        plan = [(place, self.cells[name], codes[name].append) for name, place in places.items()]
        numbers_seen, width, summaries = [], len(header[1]), []
        for number, cells in chain(top[top.index(header) + 1 :], rows):
            if cells == header[1]:  # files joined end to end repeat it
                continue
            if len(cells) > width and "".join(cells[width:]).strip():
                raise UserError(
                    f"{path}, row {number}: it has {len(cells)} cells under {width} headings; "
                    "quote any cell that holds the separator, such as a decimal comma"
                )
            cells += [""] * (width - len(cells))
            numbers_seen.append(number)
            if cells[0].strip(" :").casefold() in _SUMMARIES:
                summaries.append(number)
            for place, known, add in plan:
                add(known.setdefault(cells[place].strip(), len(known)))
        if 0 < len(summaries) <= 2 and summaries[-1] == numbers_seen[-1]:
            raise UserError(f"{path}, row {summaries[0]}: this looks like a summary row; delete it")
        self.row_numbers = np.array(numbers_seen, int)
        self.codes = {name: np.array(values, int) for name, values in codes.items()}

    def matching(self, name: str, test: Callable[[str], bool]) -> Array:
        return np.take(np.array([test(cell) for cell in self.cells[name]], bool), self.codes[name])

    def values(
        self, name: str, rows: Array, read: Callable[[list[str]], Mapping[str, float]]
    ) -> Array:
        """NaN outside `rows`, whose cells are not looked at."""
        cells, codes = list(self.cells[name]), self.codes[name]
        try:
            known = read([cells[code] for code in np.unique(codes[rows])])
        except CellError as error:
            raise self.refusal(
                name, rows & (codes == self.cells[name][error.cell]), error
            ) from None
        return np.where(rows, np.array([known.get(cell, np.nan) for cell in cells])[codes], np.nan)

    def require_one_case(self, name: str, rows: Array) -> None:
        """Zoé and zoé may be one subject or two."""
        cells, seen = list(self.cells[name]), dict[str, str]()
        for code in np.unique(self.codes[name][rows]):
            if (first := seen.setdefault(cells[code].casefold(), cells[code])) != cells[code]:
                problem = f"{cells[code]!r} differs from {first!r} only in case; respell one"
                raise self.refusal(name, rows & (self.codes[name] == code), problem)

    def refusal(self, name: str, rows: Array, problem: object) -> UserError:
        return UserError(f"{self.path}, row {self.row_numbers[rows][0]}, column {name}: {problem}")


def read_samples(path: Path, config: DesignConfig, reading: Reading) -> list[Sample]:
    names = _names(config, reading)
    wanted = [*names.values(), *reading.by, *(name for name, _ in reading.where)]
    table = _Columns(path, list(dict.fromkeys(wanted)), reading.sheet)
    if not len(table.row_numbers):
        raise UserError(f"{path} has a header but no trials, so there is nothing to fit")
    chosen = _chosen(table, reading.where)
    for name in [*reading.by, *(name for name, _ in reading.where)]:
        table.require_one_case(name, chosen)
    reasons = {
        reason: table.matching(name, lambda cell, cells=cells: cell.casefold() in cells)  # type: ignore[misc]
        for name, (reason, cells) in _MARKS.items()
        if name in table.cells
    }
    live = chosen & ~np.any([*reasons.values(), ~chosen], axis=0)
    counts = _counts(table, names, live, config.responses, reading.labels)
    answered = live & ~np.isnan(counts).any(axis=1)
    stimuli = {name: np.full(len(live), value) for name, value in reading.constants.items()}
    shown = np.zeros(len(live), bool)
    for name in config.stimuli:
        if name not in stimuli:
            stimuli[name] = table.values(names[name], answered, numbers)
            shown |= ~table.matching(names[name], is_missing)
            if (blank := answered & np.isnan(stimuli[name])).any():
                raise table.refusal(names[name], blank, "there is a response but no stimulus")
    reasons |= {"no response": ~answered & shown, "not a trial": ~answered}
    # Rounding merges stimuli that differ only by the float noise of the program that saved them.
    stimuli = {name: np.round(stimuli[name], 12) for name in config.stimuli}
    samples = []
    for label, rows in _groups(table, reading.by, chosen, answered, shown | ~live).items():
        used, left_out = rows[answered[rows]], Counter[str]()
        unexplained = rows[~answered[rows]]
        for reason, applies in reasons.items():
            left_out[reason] = int(applies[unexplained].sum())
            unexplained = unexplained[~applies[unexplained]]
        data = Observations.from_counts({k: v[used] for k, v in stimuli.items()}, counts[used])
        samples.append(Sample(dict(zip(reading.by, label, strict=True)), data, +left_out))
    return samples


def _names(config: DesignConfig, reading: Reading) -> dict[str, str]:
    """The table's column for each dimension, and for the response or the counts."""
    for given, known in (
        (reading.columns, [*config.stimuli, "response", *_COUNTS]),
        (reading.constants, list(config.stimuli)),
    ):
        for name in given:
            if name not in known:
                raise UserError(f"the study has no column {name}; {choose_from(name, known)}")
    counts = [name for name in _COUNTS if name in reading.columns]
    if counts and (len(counts) != 2 or "response" in reading.columns or config.responses > 2):
        raise UserError(
            f"a table of counts needs --column for exactly two of {', '.join(_COUNTS)}, none for "
            "response, and a study with two responses"
        )
    ours = [name for name in config.stimuli if name not in reading.constants]
    return {name: reading.columns.get(name, name) for name in [*ours, *(counts or ["response"])]}


def _header_score(row: Row, wanted: Sequence[str]) -> tuple[int, int]:
    cells = {tidy(cell) for cell in row[1] if cell.strip() and loose_number(cell) is None}
    return sum(tidy(name) in cells for name in wanted), len(cells)


def _chosen(table: _Columns, where: Sequence[tuple[str, str]]) -> Array:
    """Conditions on one column are alternatives; those on different columns must all hold."""
    chosen = np.ones(len(table.row_numbers), bool)
    for name in dict.fromkeys(name for name, _ in where):
        values = [value for column, value in where if column == name]
        chosen &= table.matching(name, lambda cell: any(_same(cell, v) for v in values))  # noqa: B023
        if not chosen.any():
            found = ", ".join(islice(table.cells[name], 20))
            raise UserError(f"no row is left with {name}={' or '.join(values)}; it holds {found}")
    return chosen


def _same(cell: str, value: str) -> bool:
    first, second = loose_number(cell), loose_number(value)
    is_id = any(
        text.isdigit() and (text[0] == "0" != text or len(text) > 8) for text in (cell, value)
    )
    if first is None or second is None or is_id:
        return cell.casefold() == value.strip().casefold()
    return math.isclose(first, second, rel_tol=1e-9, abs_tol=1e-12)


def _counts(
    table: _Columns, names: Mapping[str, str], rows: Array, outcomes: int, labels: Mapping[str, int]
) -> Array:
    """(rows, outcomes), with NaN where there is no response."""
    if "response" in names:
        given = table.values(
            names["response"], rows, lambda cells: _outcomes(cells, outcomes, labels)
        )
        return np.where(np.isnan(given)[:, None], np.nan, given[:, None] == np.arange(outcomes))
    found = {name: table.values(names[name], rows, numbers) for name in _COUNTS if name in names}
    for name, values in found.items():
        if (wrong := (values < 0) | (values % 1 > 0) | (values > 1e9)).any():
            raise table.refusal(names[name], wrong, "a count must be a whole number, 0 or more")
    successes = found["successes"] if "successes" in found else found["total"] - found["failures"]
    failures = found["failures"] if "failures" in found else found["total"] - successes
    if (wrong := (successes < 0) | (failures < 0)).any():
        raise table.refusal(names["total"], wrong, "the total is less than the count within it")
    return np.column_stack([failures, successes])


def _outcomes(cells: list[str], outcomes: int, labels: Mapping[str, int]) -> dict[str, float]:
    known = {}
    for cell in cells:
        mapped = [outcome for label, outcome in labels.items() if _same(cell, label)]
        plain = None if labels else _TRUTHS.get(cell.casefold(), loose_number(cell))
        value = mapped[0] if mapped else plain
        if value is not None and value in range(outcomes):
            known[cell] = float(value)
        elif not is_missing(cell):
            problem = (
                "is not mapped, as others are"
                if labels
                else f"is not a response (0 to {outcomes - 1}, True or False)"
            )
            raise CellError(cell, f"{problem}; map every label with --response LABEL=NUMBER")
    return known


def _groups(
    table: _Columns, by: Sequence[str], chosen: Array, answered: Array, shown: Array
) -> dict[tuple[str, ...], Array]:
    """The rows of each group, in the order in which the groups first appear."""
    if not by:
        return {(): np.flatnonzero(chosen)}
    members: dict[tuple[int, ...], list[int]] = {}
    rows = np.flatnonzero(chosen)
    keys = zip(*(table.codes[name][rows].tolist() for name in by), strict=True)
    for row, key in zip(rows.tolist(), keys, strict=True):
        members.setdefault(key, []).append(row)
        if len(members) > MAX_GROUPS:
            raise UserError(f"--by gives more than the limit of {MAX_GROUPS:,} groups")
    cells = [list(table.cells[name]) for name in by]
    groups = {
        tuple(texts[code] for texts, code in zip(cells, key, strict=True)): np.array(found)
        for key, found in members.items()
    }
    # Instruction rows, and the last row of a file that was cut off, have empty labels.
    groups = {
        label: found
        for label, found in groups.items()
        if answered[found].any() or (all(label) and shown[found].any())
    }
    if not groups:
        raise UserError(f"{table.path} has no trials, so there is nothing to fit")
    return groups
