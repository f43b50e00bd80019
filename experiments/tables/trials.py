"""Anyone's tables of trials or counts, as one tidy DataFrame."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from experiments.errors import UserError, choose_from
from experiments.tables.copies import check_for_copies, fingerprints
from experiments.tables.header import Expected, column_key, normalised
from experiments.tables.numbers import CellError, is_missing, loose_number
from experiments.tables.responses import (
    OTHER_ROWS,
    RESPONSE_COLUMNS,
    cell_equals,
    read_counts,
    response_columns,
)
from experiments.tables.sources import Source, bids_labels, find_tables
from experiments.tables.table import Table, TableFile

# In psilab's own tables: the reason for leaving a row out, its column, and the cells that give it.
_MARKS = {
    "practice": ("trial_type", ("practice",)),
    "not valid": ("valid", ("0", "false")),
    "not analysed": ("analysed", ("0", "false")),
}
GROUPING_COLUMNS = ("subject", "group", "session", "condition", "day")
_REASONS = pd.CategoricalDtype([*_MARKS, "no response", "not a trial"])


@dataclass(frozen=True)
class TableOptions:
    """What a study needs from its tables, and what the user says about them.

    Attributes:
        dimensions: The texts that each stimulus dimension can have; none if it holds numbers.
        outcomes: How many responses a trial can have.
        columns: A table's own name, or position from 1, for a dimension or the responses.
        constants: The value, as typed, of each dimension that has no column, and of `total`.
        labels: The outcome that a response's text stands for; None for no response.
        where: Pairs of a column and a value. A row must have one of the values in every column.
        by: The columns that form groups.
        sheets: The sheets to read of every workbook; none if each has only one.
    """

    dimensions: Mapping[str, Sequence[str]]
    outcomes: int = 2
    columns: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, int | None] = field(default_factory=dict)
    where: Sequence[tuple[str, str]] = ()
    by: Sequence[str] = ()
    sheets: Sequence[str] = ()

    @property
    def selectors(self) -> list[str]:
        """The columns of `by` and `where`."""
        return list(dict.fromkeys([*self.by, *(name for name, _ in self.where)]))


@dataclass(frozen=True)
class Trials:
    """The rows that `where` chose, from all the tables.

    Attributes:
        frame: Indexed by `file` and `row`. Its columns have two levels, so that no name of the
            user's clashes with another. `frame["group"]` has the text of each `by` column,
            `frame["stimulus"]` each dimension (a text as its place among the dimension's texts),
            `frame["count"]` each outcome, and `frame["left_out", "reason"]` is NaN in a used row.
        sources: The table that each `file` stands for.
        skipped: How many rows are not in the frame, by reason.
        notes: What else the user should know about the reading.
    """

    frame: pd.DataFrame
    sources: dict[str, Source]
    skipped: Counter[str]
    notes: list[str]

    @property
    def used(self) -> pd.DataFrame:
        """The rows of the frame that are not left out."""
        return self.frame[self.frame["left_out", "reason"].isna()]


def read_trials(paths: Sequence[Path], options: TableOptions) -> Trials:
    """Read tables of trials or counts. Each may have its own layout and decimal mark.

    Args:
        paths: Tables, and folders of tables.
        options: What to take from them.

    Returns:
        The rows of all the tables, with the reason for each that is left out.

    Raises:
        UserError: If a table cannot be read as `options` says, or is a copy of another.
    """
    stimuli, responses = _column_names(options)
    constants = {name: _constant(name, options) for name in options.constants}
    wanted = list(dict.fromkeys([*stimuli.values(), *responses.values(), *options.selectors]))
    sources, notes = find_tables(paths, options.sheets)
    several = len(sources) > 1
    frames = {}
    hashes = {}
    fitted_hashes = {}
    unanswered = []
    skipped = Counter[str]()
    row_filter = _RowFilter(options)
    for label, source in sources.items():
        headings = [name for name in wanted if column_key(name) not in source.implied]
        expected = [_is_named(name) for name in headings if not name.isdecimal()]
        file = TableFile(source.path, expected, source.sheet)
        table = None
        if file.has_data:
            table = _read(file, wanted, source.implied, options, fingerprint=several)
        if table is None or table.cells.empty:
            if not several:
                raise UserError(f"{source} has a header but no trials, so there is nothing to fit")
            notes.append(f"{source} has no trials.")
            continue
        chosen = row_filter.choose(table)
        skipped += file.skipped + Counter({"not chosen by --where": int((~chosen).sum())})
        if not chosen.any():
            continue
        table = table.rows(chosen)
        marks = _marks(table)
        if not _is_psilabs(file):
            notes += _notes_on_unused_marks(marks, wanted)
            marks = {}
        frames[label] = _frame_of(table, marks, stimuli, responses, constants, options)
        used = frames[label]["left_out", "reason"].isna()
        if not used.any():
            unanswered += _empty_responses(file, table, responses)
        elif several:
            hashes[str(source)] = file.fingerprints.loc[used.index[used]]
            in_file = [name for name in wanted if name in headings or file.has(name)]
            fitted_hashes[str(source)] = fingerprints(table.cells.loc[used, in_file])
    if not frames:
        raise UserError(row_filter.why_none())
    if len(unanswered) == len(frames):
        raise UserError(f"{unanswered[0]}{_remedy('response', options)}")
    notes += [f"{problem}." for problem in unanswered]
    notes += check_for_copies(hashes, fitted_hashes)
    frame = pd.concat(frames, names=["file", "row"])
    used_sources = {label: sources[label] for label in frames}
    return Trials(frame, used_sources, skipped, list(dict.fromkeys(notes)))


def grouping_columns(paths: Sequence[Path], sheets: Sequence[str]) -> list[str]:
    """List the columns by which psilab's own tables can be grouped.

    Args:
        paths: Tables, and folders of tables.
        sheets: The sheets to read of every workbook; none if each has only one.

    Returns:
        Those of `GROUPING_COLUMNS` that every table has, with `subject` and `session` if the files'
        names give several. The list is empty unless all the files have BIDS names.
    """
    sources = find_tables(paths, sheets)[0].values()
    labels = [bids_labels(source.path) for source in sources]
    if not all(labels):
        return []
    common = set(GROUPING_COLUMNS)
    for source in sources:
        file = TableFile(source.path, [], source.sheet)
        common = {name for name in common if _is_psilabs(file) and file.has(name)}
    for name in ("subject", "session"):
        values = {of_file.get(name) for of_file in labels}
        if len(values) > 1 and None not in values:
            common.add(name)
    return [name for name in GROUPING_COLUMNS if name in common]


def _column_names(options: TableOptions) -> tuple[dict[str, str], dict[str, str]]:
    """Name the tables' column for each dimension, and for the response or the counts."""
    for given, known in (
        (options.columns, [*options.dimensions, *RESPONSE_COLUMNS]),
        (options.constants, [*options.dimensions, "total"]),
    ):
        for name in given:
            if name not in known:
                problem = f"{name} is not one of the study's stimulus dimensions"
                raise UserError(f"{problem}; {choose_from(name, known)}")
    if "total" in options.columns and "total" in options.constants:
        raise UserError("total has both a --column and a --value; give one of them")
    named = [*options.columns, *options.constants]
    not_dimensions = [name for name in named if name not in options.dimensions]
    responses = response_columns(not_dimensions, options.outcomes)

    def columns_of(names: Iterable[str]) -> dict[str, str]:
        in_table = [name for name in names if name not in options.constants]
        return {name: options.columns.get(name, name) for name in in_table}

    return columns_of(options.dimensions), columns_of(responses)


def _empty_responses(file: TableFile, table: Table, responses: Mapping[str, str]) -> list[str]:
    """Say so if the column of responses is empty, as when they are under another heading."""
    columns = [column for name, column in responses.items() if name != "total"]
    if not all(table.matching(column, is_missing).all() for column in columns):
        return []
    heading = file.header.names[file.place(columns[0])]
    others = ", ".join(name for name in file.header.names if name and name != heading)
    return [f"{file.name}: column {heading} is empty. Its other columns are: {others[:2000]}"]


def _is_named(name: str) -> Expected:
    return lambda cell: column_key(cell) == column_key(name)


def _is_psilabs(file: TableFile) -> bool:
    """Tell psilab's tables by their columns, since others have BIDS names and ours get renamed."""
    if not (file.has("trial_type") and file.has("valid")):
        return False
    return file.has("analysed") or (file.has("onset") and file.has("dropped_frames"))


def _read(
    file: TableFile,
    wanted: list[str],
    implied: Mapping[str, str],
    options: TableOptions,
    fingerprint: bool,
) -> Table:
    """Read the wanted columns and any marks. A file's name stands in for columns it lacks."""
    if len(options.sheets) > 1 and file.has("sheet"):
        raise UserError(f"{file.name} has a column named sheet, which hides the sheet's; rename it")
    added = {
        name: implied[column_key(name)]
        for name in wanted
        if column_key(name) in implied and not file.has(name)
    }
    places = {
        name: file.place(name, _remedy(name, options)) for name in wanted if name not in added
    }
    present = {column_key(name): place for place, name in enumerate(file.header.names)}
    marks = {name: present[name] for name, _ in _MARKS.values() if name in present}
    table = file.read(marks | places, fingerprint)
    return replace(table, cells=table.cells.assign(**added))


def _remedy(column: str, options: TableOptions) -> str:
    """Say what to do about a column that a table lacks, unless the user gave that name."""
    if column in options.columns.values():
        return ""
    if column in options.dimensions:
        return f". Give --column {column}=THEIRS, or --value {column}=VALUE if it never varied"
    if column == "response":
        return (
            ". Give --column response=THEIRS; or for counts, --column total=THEIRS and the same "
            "for successes, percent or proportion"
        )
    return ""


def _marks(table: Table) -> dict[str, pd.Series]:
    """Tell, for each reason in `_MARKS` that the table has a column for, which rows it marks."""
    return {
        reason: table.matching(column, partial(_is_among, values))
        for reason, (column, values) in _MARKS.items()
        if column in table.cells
    }


def _notes_on_unused_marks(marks: Mapping[str, pd.Series], wanted: list[str]) -> list[str]:
    return [
        f"Rows whose {column} is {values[0]} are used, since only psilab's own tables give that "
        f"column a meaning. To leave them out, choose the others with --where {column}=VALUE."
        for reason, (column, values) in _MARKS.items()
        if reason in marks and marks[reason].any() and column not in map(column_key, wanted)
    ]


def _is_among(values: Sequence[str], cell: str) -> bool:
    return any(cell_equals(cell, value) for value in values)


class _RowFilter:
    """Applies `where` to one table after another, and remembers the labels that they held."""

    def __init__(self, options: TableOptions) -> None:
        self._values = {
            name: [value for column, value in options.where if column == name]
            for name, _ in options.where
        }
        self._labels_seen: dict[str, dict[str, None]] = {name: {} for name in self._values}
        self._matched: set[str] = set()
        self._spellings: dict[str, dict[str, str]] = {name: {} for name in options.selectors}

    def choose(self, table: Table) -> pd.Series:
        chosen = pd.Series(True, table.cells.index)
        for name, values in self._values.items():
            self._labels_seen[name] |= dict.fromkeys(table.texts(name).cat.categories[:20])
            chosen &= table.matching(name, partial(_is_among, values))
            if chosen.any():
                self._matched.add(name)
        for name, spellings in self._spellings.items():
            texts = table.rows(chosen).texts(name)
            for text in texts.cat.categories:  # Zoé and zoé may be one subject or two
                if (first := spellings.setdefault(text.casefold(), text)) != text:
                    problem = f"{text!r} differs from {first!r} only in case; respell one"
                    raise table.refusal(name, texts == text, problem)
        return chosen

    def why_none(self) -> str:
        for name, values in self._values.items():
            if name not in self._matched and self._labels_seen[name]:
                seen = ", ".join(list(self._labels_seen[name])[:20])
                return f"no row is left with {name}={' or '.join(values)}; it holds {seen}"
        return "the tables have no trials, so there is nothing to fit"


def _frame_of(
    table: Table,
    marks: Mapping[str, pd.Series],
    stimuli: Mapping[str, str],
    responses: Mapping[str, str],
    constants: Mapping[str, float],
    options: TableOptions,
) -> pd.DataFrame:
    """Make one table's part of the frame. Cells of rows that are left out need not be readable."""
    index = table.cells.index
    reason = pd.Series(index=index, dtype=_REASONS)
    not_analysed = marks.get("not analysed", True)  # where a table has that column, it decides
    for name, marked in marks.items():
        reason[reason.isna() & marked & not_analysed] = name
    total = None if "total" in options.dimensions else constants.get("total")
    unmarked = table.rows(reason.isna())
    counts = read_counts(unmarked, responses, options.outcomes, options.labels, total)
    counts = counts.reindex(index)
    unanswered = reason.isna() & counts[0].isna()
    reason[unanswered] = "not a trial"
    for column in stimuli.values():
        blank = table.rows(unanswered).matching(column, is_missing)
        reason.loc[blank.index[~blank]] = "no response"
    used = table.rows(reason.isna())
    levels = {
        name: constants[name] if name in constants else _levels(used, stimuli[name], texts)
        for name, texts in options.dimensions.items()
    }
    parts = {
        "group": pd.DataFrame({name: table.texts(name) for name in options.by}, index),
        "stimulus": pd.DataFrame(levels, index),
        "count": counts,
        "left_out": reason.to_frame("reason"),
    }
    return pd.concat(parts, axis=1)


def _levels(table: Table, column: str, texts: Sequence[str]) -> pd.Series:
    levels = (
        table.converted(column, partial(_index_of_text, texts)) if texts else table.numbers(column)
    )
    if levels.isna().any():
        problem = f"there is a response but no stimulus. {OTHER_ROWS}"
        raise table.refusal(column, levels.isna(), problem)
    # Rounding merges stimuli that differ only by the float noise of the program that saved them.
    return levels.mask(levels.abs() < 1e6, levels.clip(-1e6, 1e6).round(12))


def _index_of_text(texts: Sequence[str], cell: str) -> float:
    matches = [index for index, text in enumerate(texts) if normalised(text) == cell]
    if not matches:
        matches = [index for index, text in enumerate(texts) if cell_equals(cell, text)]
    if len(matches) == 1:
        return matches[0]
    if is_missing(cell):
        return math.nan
    raise CellError(cell, f"is not among the study's values; {choose_from(cell, texts)}")


def _constant(name: str, options: TableOptions) -> float:
    text = options.constants[name]
    if name not in options.dimensions:
        if not text.isdecimal() or not 0 < int(text) <= 1e9:
            raise UserError(f"--value {name}={text}: a total must be a whole number above 0")
        return float(text)
    texts = options.dimensions[name]
    try:
        value = _index_of_text(texts, normalised(text)) if texts else loose_number(text)
    except CellError as error:
        raise UserError(f"--value {name}={text}: {error}") from None
    if value is None or math.isnan(value):
        problem = f"is not one of {', '.join(texts)}" if texts else "is not a number"
        raise UserError(f"--value {name}={text}: {text!r} {problem}")
    return float(value)
