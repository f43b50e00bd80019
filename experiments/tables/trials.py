"""Anyone's tables of trials or counts, as one tidy table."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from engine.arrays import Array
from experiments.errors import UserError, choose_from
from experiments.tables.copies import check_for_copies, fingerprints
from experiments.tables.header import Expected, column_key, normalised
from experiments.tables.numbers import CellError, is_missing, loose_number
from experiments.tables.responses import (
    OTHER_ROWS,
    RESPONSE_COLUMNS,
    cell_equals,
    outcome,
    read_counts,
    read_numbers,
    read_repeats,
    response_columns,
)
from experiments.tables.row_filter import RowFilter, is_among
from experiments.tables.sources import Source, bids_labels, find_tables
from experiments.tables.table import FrameFile, Table, TableFile, table_name
from experiments.tables.tidy import COUNT, TIME, Trials

Tables: TypeAlias = Sequence[Path] | pd.DataFrame
# In psilab's own tables: the reason for leaving a row out, its column, and the cells that give it.
_MARKS = {
    "practice": ("trial_type", ("practice",)),
    "not valid": ("valid", ("0", "false")),
    "not analysed": ("analysed", ("0", "false")),
}
GROUPING_COLUMNS = ("subject", "design_version", "group", "session", "condition", "day")
_SUBJECTS = ("subject", "participant", "observer")
_ORDER = "trial"  # the column that numbers the trials
_FRAME = "the DataFrame"
_TIME_UNITS: dict[Literal["s", "ms"], str] = {
    "s": "s|secs?|seconds",
    "ms": "ms|msecs?|milliseconds",
}
_MOST_RATINGS = 20  # in a table of counts


class NoAnswersError(UserError):
    """A table has none of the optional columns that hold answers."""


@dataclass(frozen=True)
class TableOptions:
    """What a study needs from its tables, and what the user says about them.

    Attributes:
        dimensions: The texts that each stimulus dimension can have; none if it holds numbers.
        outcomes: How many responses a trial can have; 1 if no choice is read.
        columns: A table's own name, or position from 1, for any column that is read.
        constants: The value, as typed, of each dimension that has no column, and of `total`.
        labels: The outcome that a response's text stands for; None for no response.
        where: Pairs of a column and a value. A row must have one of the values in every column.
        by: The columns that form groups.
        sheets: The sheets to read of every workbook; none if each has only one.
        sides: Columns that say where or when the target came, which are read if they are there.
        response: The usual name of the column of responses.
        binary: The dimensions and measured columns that are read as responses are, as 0 or 1.
        measured: Columns of real numbers. A row that has no value in one is left out.
        answers: Some of those. If given, a row is left out only if it has a value in none of them.
        optional: Some of those, which a table need not have unless `columns` names them.
        ratings: The texts of the measured column `confidence` in order, unless it holds numbers.
    """

    dimensions: Mapping[str, Sequence[str]]
    outcomes: int = 2
    columns: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, int | None] = field(default_factory=dict)
    where: Sequence[tuple[str, str]] = ()
    by: Sequence[str] = ()
    sheets: Sequence[str] = ()
    sides: Sequence[str] = ()
    response: str = "response"
    binary: Sequence[str] = ()
    measured: Sequence[str] = ()
    answers: Sequence[str] = ()
    optional: Sequence[str] = ()
    ratings: Sequence[str] = ()

    @property
    def may_repeat(self) -> bool:
        """Whether a row may stand for several trials, with their number in a column."""
        return self.outcomes > 1 or ("signal" in self.binary and TIME not in self.measured)

    @property
    def selectors(self) -> list[str]:
        """The columns of `by` and `where`."""
        return list(dict.fromkeys([*self.by, *(name for name, _ in self.where)]))


@dataclass(frozen=True)
class Reading:
    """What was read from some tables.

    Attributes:
        trials: The rows that `where` chose.
        sources: The table that each of their `files` stands for.
        skipped: How many rows are not among them, by reason.
        notes: What else the user should know about the reading.
        time_unit: That of the response times, if every table states it.
    """

    trials: Trials
    sources: dict[str, Source]
    skipped: Counter[str]
    notes: list[str]
    time_unit: Literal["s", "ms"] | None = None

    def place(self, row: int) -> str:
        """Name the table and the row that one of `trials` came from."""
        return f"{self.sources[self.trials.files[row]]}, row {self.trials.rows[row]}"


def read_trials(tables: Tables, options: TableOptions) -> Reading:
    """Read tables of trials or counts. Each may have its own layout and decimal mark.

    Args:
        tables: Files and folders of them, or one DataFrame.
        options: What to take from them.

    Returns:
        The rows of all the tables, with the reason for each that is left out.

    Raises:
        UserError: If a table cannot be read as `options` says, or is a copy of another.
    """
    stimuli, responses = _column_names(options)
    for text, number in options.labels.items():
        if options.outcomes > 1 and number not in (None, *range(options.outcomes)):
            raise UserError(
                f"--response {text}={number}: map a label to a whole number below "
                f"{options.outcomes}, or to none"
            )
    constants = {name: _constant(name, options) for name in options.constants}
    sources, notes = _sources(tables, options.sheets)
    several = len(sources) > 1
    parts: dict[str, Trials] = {}
    hashes = {}
    fitted_hashes = {}
    unanswered = []
    missed = 0
    time_units = {}
    skipped = Counter[str]()
    row_filter = RowFilter(options.where, options.selectors)
    for label, source in sources.items():
        wanted = _wanted(stimuli, responses, options)
        headings = [name for name in wanted if column_key(name) not in source.implied]
        expected = [_is_named(name) for name in headings if not name.isdecimal()]
        file = _opened(tables, source, expected)
        if not parts and (counts := _counts_by_their_names(file, options)):
            responses = counts
            wanted = _wanted(stimuli, responses, options)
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
            notes += _notes_on_pooled_subjects(table, wanted)
            marks = {}
        own = options
        if COUNT in table.cells and COUNT not in (*wanted, *options.columns):
            own, note = _with_counts(
                table, options, may_be=not responses or "response" in responses
            )
            notes += [note] * (not _is_psilabs(file))
        parts[label] = _trials_of(label, table, marks, stimuli, responses, constants, own)
        if (timed := _measured_columns(options).get(TIME)) in table.cells:
            time_units[_time_unit(file, timed or "")] = file.name
        used = parts[label].used
        missed += _missed(table, parts[label], options)
        if not used.any():
            unanswered += _empty_responses(file, table, responses or _answers(table, options))
        elif several:
            hashes[str(source)] = file.fingerprints.loc[table.cells.index[used]]
            in_file = [name for name in wanted if name in headings or file.has(name)]
            fitted_hashes[str(source)] = fingerprints(table.cells.loc[used, in_file])
    if not parts:
        raise UserError(row_filter.why_none())
    if len(unanswered) == len(parts):
        answer = "response" if responses else next(iter(options.answers or options.measured))
        raise UserError(f"{unanswered[0]}{_remedy(answer, options)}")
    notes += [f"{problem}." for problem in unanswered]
    if missed:
        notes.append(
            f"Trials with no response time, and so probably no answer, count as wrong, since the "
            f"table scores them that way: {missed:,}. To leave them out, use --where."
        )
    notes += [f"No row has {name} = {value}." for name, value in row_filter.never_met]
    notes += check_for_copies(hashes, fitted_hashes)
    used_sources = {label: sources[label] for label in parts}
    trials = Trials.joined(list(parts.values()))
    if time_units.keys() >= {"s", "ms"}:
        raise UserError(
            f"{time_units['s']} has its times in seconds, and {time_units['ms']} in milliseconds; "
            "put them in one unit"
        )
    unit = next(iter(time_units)) if len(time_units) == 1 else None
    return Reading(trials, used_sources, skipped, list(dict.fromkeys(notes)), unit)


def grouping_columns(tables: Tables, sheets: Sequence[str]) -> list[str]:
    """List the columns by which psilab's own tables can be grouped.

    Args:
        tables: Files and folders of them, or one DataFrame.
        sheets: The sheets to read of every workbook; none if each has only one.

    Returns:
        Those of `GROUPING_COLUMNS` that every table has, with `subject` and `session` if the files'
        names give several. The list is empty unless all the files have BIDS names, or the
        DataFrame has psilab's columns.
    """
    if isinstance(tables, pd.DataFrame):
        file: TableFile = FrameFile(tables, _FRAME)
        return [name for name in GROUPING_COLUMNS if _is_psilabs(file) and file.has(name)]
    sources = find_tables(tables, sheets)[0].values()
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


def _sources(tables: Tables, sheets: Sequence[str]) -> tuple[dict[str, Source], list[str]]:
    if isinstance(tables, pd.DataFrame):
        return {_FRAME: Source(Path(_FRAME), _FRAME)}, []
    return find_tables(tables, sheets)


def _opened(tables: Tables, source: Source, expected: Sequence[Expected]) -> TableFile:
    if isinstance(tables, pd.DataFrame):
        return FrameFile(tables, _FRAME)
    return TableFile(source.path, expected, source.sheet)


def _wanted(
    stimuli: Mapping[str, str], responses: Mapping[str, str], options: TableOptions
) -> list[str]:
    """The columns that every table must have."""
    measured = [name for name in _measured_columns(options) if name not in options.optional]
    values = [
        *stimuli.values(),
        *responses.values(),
        *(options.columns.get(k, k) for k in measured),
    ]
    named = [options.columns[k] for k in (*options.optional, COUNT, _ORDER) if k in options.columns]
    return list(dict.fromkeys([*values, *options.selectors, *named]))


def _measured_columns(options: TableOptions) -> dict[str, str]:
    in_table = [name for name in options.measured if name not in options.constants]
    return {name: options.columns.get(name, name) for name in in_table}


def _answers(table: Table, options: TableOptions) -> dict[str, str]:
    """The measured columns that make a row a trial, where no choice does."""
    columns = _measured_columns(options)
    answers = {k: columns[k] for k in options.answers or options.measured[:1]}
    if not (present := {k: column for k, column in answers.items() if column in table.cells}):
        name = table_name(table.path, table.sheet)
        remedy = f"Give --column {next(iter(answers))}=THEIRS"
        raise NoAnswersError(f"{name} has no column {' or '.join(answers)} to analyse. {remedy}")
    return present


def _with_counts(table: Table, options: TableOptions, may_be: bool) -> tuple[TableOptions, str]:
    """Take a column `count` for numbers of trials, if the table has a row for each kind of answer.

    In a table of single trials it is likelier to count dots, and its rows repeat.
    """
    others = table.cells.drop(columns=COUNT)
    ratings = others.get(_measured_columns(options).get("confidence"), pd.Series())
    is_short = _ORDER not in others and ratings.nunique() <= _MOST_RATINGS
    if may_be and is_short and not others.duplicated().any():
        note = "The column count is taken as the number of trials in each row."
        return replace(options, columns={**options.columns, COUNT: COUNT}), note
    note = (
        "Each row is one trial. If the column count gives their number, add --column count=count."
    )
    return options, note


def _time_unit(file: TableFile, column: str) -> Literal["s", "ms"] | None:
    """Find the unit of a column of times in its heading, as in `RT (ms)`, or in a row of units."""
    place = file.place(column)
    stated = " ".join([file.header.names[place], *file.header.units[place : place + 1]])
    for unit, spellings in _TIME_UNITS.items():
        if re.search(rf"(?<![a-z])({spellings})[\s)\]]*$", stated, re.IGNORECASE):
            return unit
    return "s" if _is_psilabs(file) else None


def _counts_by_their_names(file: TableFile, options: TableOptions) -> dict[str, str]:
    """Find columns of counts that have psilab's own names, in a table that has no `response`."""
    named = {*options.columns, *options.constants} & {*RESPONSE_COLUMNS}
    if named or TIME in options.measured or file.has(options.response):
        return {}
    present = [name for name in ("successes", "total", "failures") if file.has(name)]
    return {name: name for name in present[:2]} if present[1:] and options.outcomes == 2 else {}


def _column_names(options: TableOptions) -> tuple[dict[str, str], dict[str, str]]:
    """Name the tables' column for each dimension, and for the response or the counts."""
    is_choice = options.outcomes > 1
    of_choices = [*RESPONSE_COLUMNS * is_choice, *[COUNT] * options.may_repeat]
    may_be_constant = [name for name in options.measured if name == "target"]
    for given, known in (
        (options.columns, [*options.dimensions, *of_choices, *options.measured, _ORDER]),
        (options.constants, [*options.dimensions, *may_be_constant, *["total"] * is_choice]),
    ):
        for name in given:
            if name not in known:
                problem = f"{name} is not one of the study's stimulus dimensions"
                if options.answers or options.binary:
                    problem = f"no measure that was asked for takes a column {name} in that way"
                raise UserError(f"{problem}; {choose_from(name, known)}")
    if "total" in options.columns and "total" in options.constants:
        raise UserError("total has both a --column and a --value; give one of them")
    named = [*options.columns, *options.constants]
    others = (*options.dimensions, *options.measured, COUNT, _ORDER)
    of_response = [name for name in named if name not in others]
    responses = response_columns(of_response, options.outcomes) if is_choice else []
    is_counted = COUNT in options.columns and COUNT not in options.dimensions
    if is_choice and TIME in options.measured and (is_counted or responses != ["response"]):
        raise UserError(f"{TIME} needs a row for each trial, and not counts")
    if is_choice and is_counted and responses != ["response"]:
        raise UserError("count says how often each row's response was given; give no other counts")

    def columns_of(names: Iterable[str]) -> dict[str, str]:
        in_table = [name for name in names if name not in options.constants]
        return {name: options.columns.get(name, name) for name in in_table}

    of_responses = columns_of(responses)
    if "response" in responses and "response" not in options.columns:
        of_responses["response"] = options.response
    return columns_of(options.dimensions), of_responses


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
    """Read the wanted and the optional columns. A file's name stands in for those it lacks."""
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
    optional = [*(name for name, _ in _MARKS.values()), _ORDER, *options.sides, *_SUBJECTS]
    optional += [
        *psychopy_times(options.columns.get("response", "")),
        *options.optional,
        *[COUNT] * ("signal" in options.binary and options.may_repeat),
    ]
    others = {name: present[column_key(name)] for name in optional if column_key(name) in present}
    table = file.read(others | places, fingerprint)
    return replace(table, cells=table.cells.assign(**added)) if added else table


def psychopy_times(column: str) -> list[str]:
    """Name the column of times that goes with a column of scores, if that is PsychoPy's."""
    return [f"{column.removesuffix('.corr')}.rt"] * column.endswith(".corr")


def _missed(table: Table, trials: Trials, options: TableOptions) -> int:
    """Count the unanswered trials that PsychoPy scored 0. A measure's findings count their own."""
    for column in [] if options.binary else psychopy_times(options.columns.get("response", "")):
        if column in table.cells:
            untimed = table.matching(column, is_missing).to_numpy()
            return int(trials.counts[trials.used & untimed, 0].sum())
    return 0


def _notes_on_pooled_subjects(table: Table, wanted: Sequence[str]) -> list[str]:
    unused = [k for k in _SUBJECTS if k in table.cells and k not in map(column_key, wanted)]
    return [
        f"The column {name} has several values, and their rows are pooled. To fit them separately, "
        f"add --subject {name}."
        for name in unused
        if table.cells[name].replace("", np.nan).nunique() > 1
    ]


def _remedy(column: str, options: TableOptions) -> str:
    """Say what to do about a column that a table lacks, unless the user gave that name."""
    if column in options.columns.values():
        return ""
    if column in options.dimensions:
        return f". Give --column {column}=THEIRS, or --value {column}=VALUE if it never varied"
    if column == "target" and column in options.measured:
        return ". Give --column target=THEIRS, or --value target=0 if the response is an error"
    if column == "response" and "confidence" in options.measured:
        return (
            ". Give --column response=THEIRS; or if the ratings run from a sure no to a sure yes, "
            "give the first that means yes, with --yes-from RATING"
        )
    if column in options.measured or (column == "response" and TIME in options.measured):
        return f". Give --column {column}=THEIRS"
    if column == "response":
        return (
            ". Give --column response=THEIRS; or for counts, --column total=THEIRS and the same "
            "for successes, percent or proportion"
        )
    return ""


def _marks(table: Table) -> dict[str, pd.Series]:
    """Tell, for each reason in `_MARKS` that the table has a column for, which rows it marks."""
    return {
        reason: table.matching(column, partial(is_among, values))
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


def _trials_of(
    file: str,
    table: Table,
    marks: Mapping[str, pd.Series],
    stimuli: Mapping[str, str],
    responses: Mapping[str, str],
    constants: Mapping[str, float],
    options: TableOptions,
) -> Trials:
    """Make one table's rows. Cells of rows that are left out need not be readable."""
    size = len(table.cells)
    reason = np.full(size, "", object)
    not_analysed = marks.get("not analysed", True)  # where a table has that column, it decides
    for name, marked in marks.items():
        reason[(reason == "") & (marked & not_analysed).to_numpy()] = name
    total = None if "total" in options.dimensions else constants.get("total")
    counts = np.full((size, options.outcomes), np.nan)
    unmarked = reason == ""
    measured = {name: np.full(size, constants.get(name, np.nan)) for name in options.measured}
    numbers = _measured_columns(options)
    if responses:
        counts[unmarked] = read_counts(
            table.rows(unmarked), responses, options.outcomes, options.labels, total
        )
    else:
        for name in _answers(table, options):
            measured[name][unmarked] = _values(
                table.rows(unmarked), name, numbers.pop(name), options
            )
            counts[~np.isnan(measured[name])] = 1
    if COUNT in options.columns and COUNT not in options.dimensions:
        given = ~np.isnan(counts[:, 0])
        counts[given] *= read_repeats(table.rows(given), options.columns[COUNT])[:, None]
    unanswered = unmarked & np.isnan(counts[:, 0])
    reason[unanswered] = "not a trial" if options.dimensions else "no response"
    for column in stimuli.values() if unanswered.any() else ():
        blank = table.rows(unanswered).matching(column, is_missing).to_numpy()
        reason[np.flatnonzero(unanswered)[~blank]] = "no response"
    used = reason == ""
    levels = {name: np.full(size, constants.get(name, np.nan)) for name in options.dimensions}
    for name, column in stimuli.items():
        levels[name][used] = _levels(table.rows(used), name, column, options)
    for name, column in numbers.items():
        if column in table.cells:
            measured[name][used] = _values(table.rows(used), name, column, options)
    order = np.full(size, np.nan)
    if _ORDER in options.columns:
        order[used] = table.rows(used).numbers(options.columns[_ORDER])
    elif _ORDER in table.cells:
        order[:] = pd.to_numeric(table.cells[_ORDER], errors="coerce")

    def texts(names: Iterable[str]) -> dict[str, Array]:
        return {name: table.texts(name).to_numpy(object) for name in names if name in table.cells}

    trials = Trials(
        labels=texts(options.by),
        stimuli=levels,
        counts=counts,
        left_out=reason,
        files=np.full(size, file, object),
        rows=table.cells.index.to_numpy(),
        order=order,
        sides=texts(options.sides),
        rules=np.full(size, "", object),
        keys=np.full(size, "", object),
        measured=measured,
    )
    return trials if options.answers else trials.requiring(options.measured)


def _values(table: Table, name: str, column: str, options: TableOptions) -> Array:
    """Read a measured column, with NaN where a row has no value."""
    if name in options.binary:
        return np.asarray(table.converted(column, partial(_zero_or_one, options.labels)))
    if name != "confidence":
        return read_numbers(table, column, {} if name == "target" else options.labels)
    if options.ratings:
        return np.asarray(table.converted(column, partial(_index_of_text, options.ratings)))
    try:
        return np.asarray(table.numbers(column))
    except UserError as error:
        remedy = "If the ratings are words, list them from the least sure, with --ratings A,B,C"
        raise UserError(f"{error}. {remedy}") from None


def _levels(table: Table, name: str, column: str, options: TableOptions) -> Array:
    if texts := options.dimensions[name]:
        levels = table.converted(column, partial(_index_of_text, texts)).to_numpy()
    elif name in options.binary:
        levels = table.converted(column, partial(_zero_or_one, options.labels)).to_numpy()
    else:
        levels = table.numbers(column).to_numpy()
    if np.isnan(levels).any():
        problem = f"there is a response but no stimulus. {OTHER_ROWS}"
        raise table.refusal(column, np.isnan(levels), problem)
    # Rounding merges stimuli that differ only by the float noise of the program that saved them.
    return np.where(np.abs(levels) < 1e6, levels.clip(-1e6, 1e6).round(12), levels)


def _zero_or_one(labels: Mapping[str, int | None], cell: str) -> float:
    is_labelled = any(cell_equals(cell, label) for label in labels)
    return outcome(cell, 2, labels if is_labelled else {})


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
    if name not in (*options.dimensions, *options.measured):
        if not text.isdecimal() or not 0 < int(text) <= 1e9:
            raise UserError(f"--value {name}={text}: a total must be a whole number above 0")
        return float(text)
    texts = options.dimensions.get(name, ())
    try:
        value = _index_of_text(texts, normalised(text)) if texts else loose_number(text)
    except CellError as error:
        raise UserError(f"--value {name}={text}: {error}") from None
    if value is None or math.isnan(value):
        problem = f"is not one of {', '.join(texts)}" if texts else "is not a number"
        raise UserError(f"--value {name}={text}: {text!r} {problem}")
    return float(value)
