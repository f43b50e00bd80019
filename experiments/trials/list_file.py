"""Reads a list of trials from its file.

A list holds stimuli, and any text may be one. So, unlike in a table of results, no row is taken for
a comment, a total or a row of units, and "none" is a word like any other.
"""

import ast
import csv
import io
import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from engine.models.formulas import CONSTANTS, PREVIOUS
from experiments.config.document import Document
from experiments.config.lab_files import beside
from experiments.config.schema.grids import int_if_whole
from experiments.config.schema.lists import LIST_INDEX, ListCell, ListEntry, TrialList
from experiments.config.schema.study import CONTEXT
from experiments.errors import UserError, choose_from
from experiments.files import decoded, read_limited
from experiments.storage.columns import RESERVED
from experiments.tables.cells import HEADER_ROWS, TOO_WIDE, CellRow, require_rows
from experiments.tables.formats import OTHER_FORMATS, is_workbook, read_cells
from experiments.tables.header import is_comment, normalised
from experiments.tables.numbers import CellError, is_missing, loose_number, numbers
from experiments.tables.separated import text_cells
from experiments.tables.workbooks import formatted_cells

MAX_ROWS = 10_000
MAX_COLUMNS = 100
MAX_MEGABYTES = 20
_MOST_LINES = 1_100_000  # a spreadsheet may save every one of its empty rows
_TAKEN = {*RESERVED, *CONTEXT, *CONSTANTS, LIST_INDEX, "answer", "block", "previous", "subject"}
_TRUTHS = {"true": 1, "false": 0}
_ID = re.compile(r"0\d+|\d{16,}")  # as a number, it would lose digits
_SHEET_ERROR = re.compile(r"#(N/A|REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!)")
_FILE_NAME = re.compile(r"\.[A-Za-z]\w{1,3}$")
_SEPARATOR = re.compile(r"[\t;,|]")


class _Trial(BaseModel):
    """The one key that must be read before the rest of a config can be checked."""

    list: ListEntry


class _Config(BaseModel):
    trial: _Trial


def with_list_read(document: Document) -> dict[str, Any]:
    """Give a config's data, with the cells of the file that `trial.list` names filled in.

    Raises:
        UserError: With the file, the row and the column of whatever cannot be read.
    """
    entry = document.validated(_Config).trial.list
    if entry.columns or entry.row_numbers:
        problem = "the rows come from the file; remove `columns` and `row_numbers`"
        raise UserError(document.message(("trial", "list"), problem))
    with document.errors_at("trial", "list"):
        path = beside(document.path.parent, entry.file.replace("\\", "/"))
    trial = document.data["trial"] | {"list": read_list(path, entry, _shown_names(document.data))}
    return document.data | {"trial": trial}


def _shown_names(config: Mapping[str, Any]) -> set[str]:
    """The names in braces in a trial, and those that a derived value hands on to one unchanged."""
    derived = config.get("derived")
    waiting = re.findall(r"\{([\w.]+)\}", str(config["trial"].get("phases")))
    names = set()
    while waiting:
        if (name := waiting.pop().removeprefix(PREVIOUS)) in names:
            continue
        names.add(name)
        if isinstance(derived, dict) and name in derived:
            with suppress(SyntaxError, ValueError, RecursionError):  # the config's check tells
                tree = ast.parse(" ".join(str(derived[name]).split()), mode="eval")
                waiting += _outcomes(tree.body)
    return names


def _outcomes(node: ast.expr) -> list[str]:
    if isinstance(node, ast.IfExp):
        return [*_outcomes(node.body), *_outcomes(node.orelse)]
    return [ast.unparse(node)]


def read_list(path: Path, entry: TrialList, shown: Collection[str] = ()) -> TrialList:
    """Read a list of trials.

    Args:
        path: Its file.
        entry: The config's keys for it.
        shown: The names that are put into texts, where a cell must read as it was typed.

    Returns:
        The entry, with its columns and the numbers of its rows.

    Raises:
        UserError: If a heading or a cell cannot be used, or the file is past a limit.
    """
    header, *rows = _without_titles(_filled_rows(path, entry, shown))
    if not rows:
        raise UserError(f"{path} has no trials; put a row for each below the headings")
    if len(rows) > MAX_ROWS:
        raise _too_long(path)
    headings = [normalised(cell) for cell in header.cells]
    for heading in [*entry.rename, *entry.ignore, *entry.text]:
        if heading not in (*headings, *entry.rename.values()):
            remedy = choose_from(heading, filter(None, headings))
            raise UserError(f"{path} has no column {heading}, which trial.list names; {remedy}")
    formatted = formatted_cells(path, entry.sheet) if shown and is_workbook(path) else set()
    columns: dict[str, list[ListCell]] = {}
    for place in range(max(len(row.cells) for row in [header, *rows])):
        heading = headings[place] if place < len(headings) else ""
        cells = {row.number: "".join(row.cells[place : place + 1]).strip() for row in rows}
        name = entry.rename.get(heading, heading)
        if not heading:
            _require_nothing_lost(path, place, cells)
        elif heading not in entry.ignore:
            if problem := _name_problem(heading, name, [*columns]):
                raise UserError(f"{path}, row {header.number}: {problem}")
            if name in shown and (wrong := [row for row in cells if (row, place) in formatted]):
                raise UserError(
                    f"{path}, row {wrong[0]}, column {heading}: the cell is read as "
                    f"{cells[wrong[0]]}, which the trial would show in place of what the sheet "
                    "shows. Give the column the format Text and type it again, or save the sheet "
                    "as “CSV UTF-8”"
                )
            try:
                is_text = heading in entry.text or name in entry.text
                columns[name] = _values([*cells.values()], heading, is_text)
                if name in shown:
                    _require_as_typed([*cells.values()], columns[name], heading)
            except CellError as error:
                number = next(number for number, cell in cells.items() if cell == error.cell)
                raise UserError(f"{path}, row {number}, column {heading}: {error}") from None
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise UserError(f"{path} gives {len(columns)} columns; a list has 1 to {MAX_COLUMNS}")
    row_numbers = [row.number for row in rows]
    return entry.model_copy(update={"columns": columns, "row_numbers": row_numbers})


def _filled_rows(path: Path, entry: TrialList, shown: Collection[str]) -> list[CellRow]:
    """The rows that are not empty, without the empty cells at their ends."""
    rows = []
    for row in _all_rows(path, entry, shown):
        cells = list(row.cells)
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            rows.append(CellRow(row.number, cells))
        if len(rows) > MAX_ROWS + HEADER_ROWS:
            raise _too_long(path)
    if not rows:
        raise UserError(f"{path} is empty; give it a row of headings, and a row for each trial")
    return rows


def _text_of(content: bytes, path: Path, encoding: str | None) -> str:
    """Each old encoding passes for the others, and a guess could show the wrong letters."""
    with suppress(UserError):  # first, since the file may since have been saved again as UTF-8
        return decoded(content, path, unicode_only=True)
    problem = "is not in UTF-8, and nothing in it says which letters it holds"
    if encoding:
        try:
            return content.decode(encoding)
        except LookupError:
            problem = f"cannot be read, since there is no encoding {encoding}"
        except ValueError:
            problem = f"is neither in UTF-8 nor in {encoding}"
    raise UserError(
        f"{path} {problem}. Save it as “CSV UTF-8” or as xlsx. Or name its encoding, as in "
        f"`list: {{file: {path.name}, encoding: windows-1252}}`, which is Western European; others "
        "are windows-1250 (Central European), windows-1251 (Cyrillic) and mac-roman"
    )


def _all_rows(path: Path, entry: TrialList, shown: Collection[str]) -> Iterator[CellRow]:
    content = read_limited(path, MAX_MEGABYTES)
    text = None
    if not is_workbook(path) and path.suffix.lower() not in OTHER_FORMATS:
        text = _text_of(content, path, entry.encoding)
        if _is_one_column(text, shown):
            lines = csv.reader(io.StringIO(text, newline=None), delimiter="\x1f", strict=True)
            try:
                yield from (CellRow(number, cells) for number, cells in enumerate(lines, 1))
            except csv.Error:
                problem = "a quote is never closed, or text follows it"
                raise UserError(f"{path}, near row {lines.line_num}: {problem}") from None
            return
    try:
        if text is None:
            table = read_cells(path, entry.sheet, _MOST_LINES)
        else:
            require_rows(path, max(text.count("\n"), text.count("\r")), _MOST_LINES)
            table = text_cells(path, text, keep_quotes=True)
        for block in table.blocks:
            cells = block.to_numpy()
            filled = (cells != "").any(axis=1)
            yield from map(CellRow, block.index[filled].tolist(), cells[filled].tolist())
    except UserError as error:
        if f"{_MOST_LINES:,} rows" in str(error):
            raise _too_long(path) from None
        remedy = f"one, as in `list: {{file: {path.name}, sheet: NAME}}`"
        raise UserError(str(error).replace("with --sheet", remedy)) from None


def _is_one_column(text: str, shown: Collection[str]) -> bool:
    """With one column there is no separator, so its spaces and decimal commas must not be split."""
    first, second, *_ = [*filter(str.strip, text[:100_000].splitlines()), "", ""]
    if _SEPARATOR.search(first):
        return False
    unquoted = re.sub(r'"[^"]*"', "quoted", second)
    under_title = [cell.strip() for cell in _SEPARATOR.split(unquoted)]
    if normalised(first) in shown and normalised(first) not in under_title:
        return True  # the trial shows that column, so this is its heading and no title
    return len(under_title) == 1 or not any(map(str.isidentifier, under_title))


def _without_titles(rows: list[CellRow]) -> list[CellRow]:
    """Drop any lines above the headings: they are narrower than the table, or are set apart."""
    widths = Counter(len(row.cells) for row in rows[:HEADER_ROWS])
    width = max(widths, key=lambda cells: (widths[cells], cells))
    for place, row in enumerate(rows[:-1]):
        has_only_names = all(normalised(cell).isidentifier() for cell in row.filled)
        following = rows[place + 1]
        names_follow = any(normalised(cell).isidentifier() for cell in following.cells)
        is_narrow = len(row.cells) < width and (len(row.filled) == 1 or not has_only_names)
        is_set_apart = following.number > row.number + 1 and not has_only_names and names_follow
        if not (is_narrow or is_set_apart or is_comment(row.cells)):
            return rows[place:]
    return rows


def _require_nothing_lost(path: Path, place: int, cells: dict[int, str]) -> None:
    """A column with no heading must be empty, or only number the rows, as pandas and R do."""
    counted = [[str(number + first) for number in range(len(cells))] for first in (0, 1)]
    filled = [number for number, cell in cells.items() if cell]
    if filled and not (place == 0 and [*cells.values()] in counted):
        raise UserError(
            f"{path}, row {filled[0]}, column {place + 1}: {cells[filled[0]][:60]!r} is under no "
            f"heading; give the column one, or {TOO_WIDE}"
        )


def _name_problem(heading: str, name: str, earlier: Sequence[str]) -> str | None:
    if name in earlier:
        return f"two columns are named {name}; rename or delete one"
    if loose_number(name) is not None:
        return f"the heading {name} is a number; put a row of the columns' names above the trials"
    if not name.isidentifier() or len(name) > 64:
        problem = (
            "cannot be used as a name, which must start with a letter and have only letters, "
            "digits and _"
        )
        better = re.sub(r"\W+", "_", name).strip("_")[:60]
        better = better if better.isidentifier() else f"value_{better}"
    elif name in _TAKEN or name.startswith("p_") or keyword.iskeyword(name):
        problem = "has a meaning of its own in psilab's tables or expressions"
        better = f"listed_{name}"
    else:
        return None
    return (
        f"the heading {name!r} {problem}. Change it in the file, or in the config, as in "
        f'`list: {{file: …, rename: {{"{heading}": {better}}}}}`'
    )


def _values(cells: Sequence[str], heading: str, is_text: bool) -> list[ListCell]:
    """Read a column as numbers or as texts. It holds numbers if half of its cells or more do."""
    counts = Counter(cells)
    for cell in counts:
        if not cell:
            raise CellError(
                cell,
                "is empty; fill it in, with a word such as none if the column holds texts. To "
                f"leave the column out, write `list: {{file: …, ignore: [{heading}]}}`",
            )
        if _SHEET_ERROR.fullmatch(cell):
            raise CellError(cell, "is a spreadsheet error; correct the cell's formula")
    truths = {cell: _TRUTHS[cell.lower()] for cell in counts if cell.lower() in _TRUTHS}
    words = [cell for cell in counts if cell not in truths and loose_number(cell) is None]
    has_ids = any(map(_ID.fullmatch, counts))
    if is_text or has_ids or 2 * sum(counts[word] for word in words) > len(cells):
        # As in PsychoPy, \n begins a new line; but not in a path such as faces\neutral.png.
        return [cell if _FILE_NAME.search(cell) else cell.replace("\\n", "\n") for cell in cells]
    if words:
        remedy = "give it a value" if is_missing(words[0]) else "mend it"
        raise CellError(
            words[0],
            f"is not a number, as others in its column are; {remedy}. If the column holds texts, "
            f"write `list: {{file: …, text: [{heading}]}}`",
        )
    read = numbers(cell for cell in counts if cell not in truths) | truths
    return [int_if_whole(read[cell]) for cell in cells]


def _require_as_typed(cells: Sequence[str], values: Sequence[ListCell], heading: str) -> None:
    for cell, value in zip(cells, values, strict=True):
        if not isinstance(value, str) and str(value) != cell:
            raise CellError(
                cell,
                f"is read as a number, so the trial would show it as {value}. To show it as it is "
                f"typed, write `list: {{file: …, text: [{heading}]}}`. If an expression needs the "
                "number too, give that a column of its own",
            )


def _too_long(path: Path) -> UserError:
    return UserError(
        f"{path} has more than the limit of {MAX_ROWS:,} rows; put fully crossed values under "
        "`vary`, or use `repeats` in place of copies of rows"
    )
