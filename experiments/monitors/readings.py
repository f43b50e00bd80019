"""Imports photometer readings from a table."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.errors import UserError
from experiments.monitors.colour_calibration import MAX_LUMINANCE, MAX_READINGS
from experiments.monitors.guns import (
    columns_of_gun,
    gun_column,
    gun_level_columns,
    light_named,
    read_columns,
    rows_of_one_gun,
    rows_with_equal_guns,
    white_columns,
    white_rows,
)
from experiments.monitors.imported import Hints, ImportedReadings, scaled_levels
from experiments.monitors.monitor_center import read_monitor_center
from experiments.tables.header import Expected, column_key
from experiments.tables.numbers import is_missing, loose_number
from experiments.tables.table import Table, TableFile
from stimuli.colorimetry import GUNS
from stimuli.luminance import LEAST_LEVELS

# A later pattern counts only if no column matches an earlier one. Beside Y, y is a chromaticity.
_LUMINANCE = (
    r"(?i)(?<!co)lum|cd\s*/?\s*m|nits?\b|reading|measure|^l[vy]?\d*$",
    r"^Y\d*$",
    r"^y\d*$",
)
_LEVEL = (r"(?i)level|gr[ae]y|intensity|pixel|^gl$|rgb|dac|input|value", r"(?i)^step|ddl")
_WAVELENGTH = (r"(?i)(?<![a-z])nm(?![a-z])|wave.?l|lambda|λ",)
_OTHER_UNITS = re.compile(r"\b(lux|lx|fl|ftl|foot.?lamberts?)\b", re.IGNORECASE)
_SCATTER = 0.05  # of the range
_REPEATS_WITHIN = 0.2  # of a reading; guns differ by more, and a drifting display by less
_CIE = r"(?i:cie[ _]?(1931)?[ _]?)?"
# From the file, the columns that are named as luminances, and the other columns of numbers.
_PickColumns = Callable[[Path, list[str], list[str]], list[str]]


def import_readings(path: Path, hints: Hints) -> ImportedReadings:
    """Read photometer readings from another program's file.

    Args:
        path: A table, or a PsychoPy Monitor Center `.json` file.
        hints: The user's options, for whatever the file leaves ambiguous.

    Returns:
        The readings of greys and of any guns, with a note of how they were read.

    Raises:
        UserError: If the file is ambiguous, or does not hold the luminances of greys in cd/m².
    """
    if path.suffix.lower() == ".json":
        return read_monitor_center(path, hints)
    file, table = _open(path, hints)
    greys = white_rows(table)
    grey_hints = hints
    if gun_columns := gun_level_columns(greys, _named_level(file, table, hints)):
        greys = rows_with_equal_guns(greys, gun_columns)
        grey_hints = replace(hints, level_column=hints.level_column or gun_columns[0])
    series = _read_series(file, greys, grey_hints, white_columns)
    try:
        guns = _read_guns(file, table, hints)
        entries = _entries(guns)
        note = series.note + _guns_note(guns)
    except UserError as error:  # the greys can be used without them
        guns = {}
        entries = {}
        note = f"{series.note}. The guns were left out: {error}"
    used = series.rows.cells.index.union(_rows_of(guns))
    file.skipped.update({"not grey": len(table.cells) - len(used), "no reading": series.unread})
    return ImportedReadings(series.readings, note + _skipped(file), guns=entries)


def import_guns(path: Path, hints: Hints) -> ImportedReadings:
    """Read only the readings of single guns from a file, which need have no greys.

    Args:
        path: A table, or a PsychoPy Monitor Center `.json` file.
        hints: The user's options, for whatever the file leaves ambiguous.

    Raises:
        UserError: If the file is ambiguous, or has no readings of single guns.
    """
    if path.suffix.lower() == ".json":
        imported = read_monitor_center(path, hints)
    else:
        file, table = _open(path, hints)
        guns = _read_guns(file, table, hints)
        file.skipped["not of one gun"] = len(table.cells) - len(_rows_of(guns))
        note = _guns_note(guns).removeprefix("; ") + _skipped(file)
        imported = ImportedReadings([], note, guns=_entries(guns))
    if not imported.guns:
        raise UserError(
            f"{path} has no readings of single guns; mark each row R, G or B in a column named "
            "gun, or give columns of luminance named red, green and blue"
        )
    return ImportedReadings([], imported.note, guns=imported.guns)


@dataclass(frozen=True)
class _Series:
    """The readings of the greys, or of one gun."""

    rows: Table
    readings: list[tuple[float, float]]
    note: str
    unread: int  # rows with no reading
    luminance_columns: list[str]
    brightest_row: int


def _open(path: Path, hints: Hints) -> tuple[TableFile, Table]:
    headings = [
        _heading_test([hints.level_column or ""], _LEVEL),
        _heading_test(hints.luminance_columns, _LUMINANCE),
    ]
    file = TableFile(path, headings, hints.sheet, MAX_READINGS)
    return file, read_columns(file)


def _named_level(file: TableFile, table: Table, hints: Hints) -> str | None:
    return list(table.cells)[file.place(hints.level_column)] if hints.level_column else None


def _skipped(file: TableFile) -> str:
    skipped = [f"{reason} ({count})" for reason, count in file.skipped.items() if count]
    return f". Rows left out: {', '.join(skipped)}" if skipped else ""


def _read_series(file: TableFile, rows: Table, hints: Hints, pick: _PickColumns) -> _Series:
    path = rows.path
    level_column, luminance_columns = _choose_columns(file, rows, hints, pick)
    levels = rows.numbers(level_column)
    luminances = pd.DataFrame({name: _luminances(rows, name) for name in luminance_columns})
    has_reading = luminances.notna().any(axis=1)
    lacks_level = levels.isna() & has_reading
    if lacks_level.any():
        raise rows.refusal(level_column, lacks_level, "there is a reading but no level")
    scaled, scale = scaled_levels(path, levels.where(has_reading).to_numpy(), hints)
    luminances.index = pd.MultiIndex.from_arrays([scaled, luminances.index], names=["level", "row"])
    readings = luminances.stack(future_stack=True).dropna()
    if len(readings) > MAX_READINGS:
        raise UserError(f"{path} is past the limit of {MAX_READINGS:,} readings")
    _require_repeats(path, readings)
    return _Series(
        rows,
        [(float(level), float(luminance)) for (level, *_), luminance in readings.items()],
        f"levels from {level_column} ({scale}), luminances from {', '.join(luminance_columns)}",
        int((~has_reading).sum()),
        luminance_columns,
        levels.where(has_reading).idxmax(),
    )


def _read_guns(file: TableFile, table: Table, hints: Hints) -> dict[str, _Series]:
    """Read each gun that a column marks, or that has a column of levels or of luminances."""
    guns = {}
    if marks := gun_column(table):
        lights = table.texts(marks).astype(object).map(light_named)
        for gun in filter(set(lights).__contains__, GUNS):
            rows = table.rows(lights.isin([gun, "black"]))
            guns[gun] = _read_series(file, rows, hints, white_columns)
    elif columns := gun_level_columns(table, _named_level(file, table, hints)):
        for gun, column in zip(GUNS, columns, strict=True):
            rows = rows_of_one_gun(table, columns, column)
            if len(rows.cells[column].unique()) > 1:  # more than black
                with_level = replace(hints, level_column=column)
                guns[gun] = _read_series(file, rows, with_level, white_columns)
    elif set(GUNS) <= set(map(light_named, table.cells)):
        unnamed = replace(hints, luminance_columns=())  # that option names the greys
        for gun in GUNS:
            guns[gun] = _read_series(file, table, unnamed, partial(columns_of_gun, gun))
    for gun, series in guns.items():
        if len({0, *(level for level, _ in series.readings)}) < LEAST_LEVELS:
            raise UserError(f"{file.name} has fewer than {LEAST_LEVELS} levels of {gun}")
    return guns


def _rows_of(guns: dict[str, _Series]) -> list[int]:
    return sorted({row for series in guns.values() for row in series.rows.cells.index})


def _guns_note(guns: dict[str, _Series]) -> str:
    counts = [
        f"{len(series.readings)} of {gun} from {', '.join(series.luminance_columns)}"
        for gun, series in guns.items()
    ]
    return f"; {', '.join(counts)}" if guns else ""


def _entries(guns: dict[str, _Series]) -> dict[str, dict[str, Any]]:
    return {
        gun: {"readings": series.readings, "xy": _chromaticity(series)}
        for gun, series in guns.items()
    }


def _chromaticity(series: _Series) -> list[float] | None:
    """Read a colorimeter's x and y at a gun's highest level, if the table has them."""
    others = [name for name in series.rows.cells if name not in series.luminance_columns]
    columns = [name for axis in "xy" for name in others if re.fullmatch(_CIE + axis, name)]
    if len(columns) != 2 or {light_named(name) for name in series.luminance_columns} & set(GUNS):
        return None
    row = series.rows.rows(series.rows.cells.index == series.brightest_row)
    xy = [float(row.numbers(name).iloc[0]) for name in columns]
    return None if any(map(math.isnan, xy)) else xy


def _heading_test(given: Sequence[str], patterns: tuple[str, ...]) -> Expected:
    """Make a test for a heading: one of the names that the user gave, or else a usual one."""
    if names := {column_key(name) for name in given if name and not name.isdecimal()}:
        return lambda cell: column_key(cell) in names
    return lambda cell: any(re.search(pattern, cell) for pattern in patterns)


def _choose_columns(
    file: TableFile, table: Table, hints: Hints, pick: _PickColumns
) -> tuple[str, list[str]]:
    """Return the name of the column of levels, and the names of the columns of luminances."""
    names = list(table.cells)
    units = dict(zip(names, file.header.units, strict=False))

    def matching(patterns: tuple[str, ...], among: list[str]) -> list[str]:
        for pattern in patterns:
            search = re.compile(pattern).search
            if matches := [name for name in among if search(name) or search(units.get(name, ""))]:
                return matches
        return []

    def is_numeric(name: str) -> bool:
        filled = table.rows(~table.matching(name, is_missing))
        return bool(filled.matching(name, lambda cell: loose_number(cell) is not None).mean() > 0.5)

    numeric = list(filter(is_numeric, names))
    if len(numeric) < 2:
        raise UserError(f"{table.path} has no rows with a level and a luminance")
    levels = [names[file.place(hints.level_column)]] if hints.level_column else []
    luminances = [names[file.place(name)] for name in hints.luminance_columns]
    if not luminances:
        luminances = matching(_LUMINANCE, [name for name in numeric if name not in levels])
    if not levels:
        levels = matching(_LEVEL, [name for name in numeric if name not in luminances])
    rest = [name for name in numeric if name not in levels + luminances]
    if len(rest) == 1 and len(levels) + len(luminances) == 1:  # of two columns, one is known
        if levels:
            luminances = rest
        else:
            levels = rest
    # A colorimeter's table of greys may give each one's dominant wavelength too.
    wavelengths = matching(_WAVELENGTH, numeric)
    if wavelengths and (len(levels) != 1 or not luminances or levels[0] in wavelengths):
        raise UserError(
            f"{table.path} holds spectra, since column {wavelengths[0]} gives wavelengths. A "
            "calibration needs the luminance of each grey level, in cd/m²; export those from the "
            "instrument's program, and give this file as --spectra"
        )
    if len(hints.luminance_columns) != 1:
        luminances = pick(table.path, luminances, rest if levels else [])
    if len(levels) != 1 or not luminances:
        raise UserError(
            f"{table.path}: it is not clear which column is the grey level and which the "
            f"luminance; the columns are {', '.join(numeric)}. Name them, or give their positions "
            "from 1, with --level-column and --luminance-column"
        )
    for name in luminances:
        if unit := _OTHER_UNITS.search(f"{name} {units.get(name, '')}".replace("_", " ")):
            raise UserError(f"{table.path}: column {name} is in {unit[0]}; convert it to cd/m²")
    return levels[0], luminances


def _luminances(table: Table, name: str) -> pd.Series:
    values = table.numbers(name)
    if values.isna().all():
        raise UserError(f"{table.path}: column {name} is empty")
    wrong = (values < 0) | (values > MAX_LUMINANCE)
    if wrong.any():
        problem = f"a luminance is 0 to {MAX_LUMINANCE:,} cd/m²; correct it, or empty the cell"
        raise table.refusal(name, wrong, problem)
    return values


def _require_repeats(path: Path, readings: pd.Series) -> None:
    """Refuse readings, indexed by level and row, that cannot be of one light at each level."""
    by_level = readings.groupby("level")
    # One stray reading among several is outvoted. A level with no majority is not.
    scatter = (readings - by_level.transform("median")).abs().groupby("level").median()
    scattered = scatter > _SCATTER * (readings.max() - readings.min())
    levels = by_level.agg(["min", "median", "max"])
    bright = levels.iloc[len(levels) // 2 :]
    wide = bright["max"] - bright["min"] > _REPEATS_WITHIN * bright["median"]
    if scattered.any():
        worst = readings.xs(scatter.idxmax())
    elif wide.mean() > 0.5:
        worst = readings.xs(wide[wide].index[-1])
    else:
        return
    rows = worst.index.unique("row")[:10]
    noun = "rows" if len(rows) > 1 else "row"
    raise UserError(
        f"{path}, {noun} {', '.join(map(str, rows))}: the readings of this level differ too much "
        f"to be repeats, from {worst.min():g} to {worst.max():g} cd/m². Correct any typing error. "
        "If they are of single guns or of several displays, keep only one display's greys, or name "
        "their column with --luminance-column"
    )
