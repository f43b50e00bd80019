"""Imports photometer readings from a table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from experiments.errors import UserError
from experiments.monitors.colour_calibration import MAX_LUMINANCE, MAX_READINGS
from experiments.monitors.guns import (
    gun_level_columns,
    rows_with_equal_guns,
    white_columns,
    white_rows,
)
from experiments.monitors.imported import Hints, ImportedReadings, scaled_levels
from experiments.monitors.monitor_center import read_monitor_center
from experiments.tables.header import Expected, column_key
from experiments.tables.numbers import is_missing, loose_number
from experiments.tables.table import Table, TableFile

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


def import_readings(path: Path, hints: Hints) -> ImportedReadings:
    """Read photometer readings from another program's file.

    Args:
        path: A table, or a PsychoPy Monitor Center `.json` file.
        hints: The user's options, for whatever the file leaves ambiguous.

    Returns:
        The readings of greys, with a note of how the file was read and what was left out.

    Raises:
        UserError: If the file is ambiguous, or does not hold the luminances of greys in cd/m².
    """
    if path.suffix.lower() == ".json":
        return read_monitor_center(path, hints)
    headings = [
        _heading_test([hints.level_column or ""], _LEVEL),
        _heading_test(hints.luminance_columns, _LUMINANCE),
    ]
    file = TableFile(path, headings, hints.sheet, MAX_READINGS)
    names = _distinct(file.header.names)
    table = file.read({name: place for place, name in enumerate(names)})
    greys = white_rows(table)
    named_level = names[file.place(hints.level_column)] if hints.level_column else None
    if gun_columns := gun_level_columns(greys, named_level):
        greys = rows_with_equal_guns(greys, gun_columns)
        hints = replace(hints, level_column=hints.level_column or gun_columns[0])

    level_column, luminance_columns = _choose_columns(file, greys, hints)
    levels = greys.numbers(level_column)
    luminances = pd.DataFrame({name: _luminances(greys, name) for name in luminance_columns})
    has_reading = luminances.notna().any(axis=1)
    lacks_level = levels.isna() & has_reading
    if lacks_level.any():
        raise table.refusal(level_column, lacks_level, "there is a reading but no level")
    scaled, scale = scaled_levels(path, levels.where(has_reading).to_numpy(), hints)
    luminances.index = pd.MultiIndex.from_arrays([scaled, luminances.index], names=["level", "row"])
    readings = luminances.stack(future_stack=True).dropna()
    if len(readings) > MAX_READINGS:
        raise UserError(f"{path} is past the limit of {MAX_READINGS:,} readings")
    _require_repeats(path, readings)

    note = f"levels from {level_column} ({scale}), luminances from {', '.join(luminance_columns)}"
    file.skipped.update(
        {"not grey": len(table.cells) - len(greys.cells), "no reading": (~has_reading).sum()}
    )
    if skipped := [f"{reason} ({count})" for reason, count in file.skipped.items() if count]:
        note += f". Rows left out: {', '.join(skipped)}"
    pairs = [(float(level), float(luminance)) for (level, *_), luminance in readings.items()]
    return ImportedReadings(pairs, note)


def _heading_test(given: Sequence[str], patterns: tuple[str, ...]) -> Expected:
    """Make a test for a heading: one of the names that the user gave, or else a usual one."""
    if names := {column_key(name) for name in given if name and not name.isdecimal()}:
        return lambda cell: column_key(cell) in names
    return lambda cell: any(re.search(pattern, cell) for pattern in patterns)


def _distinct(names: list[str]) -> list[str]:
    """Add its position to each empty or shared heading. Repeats often share one."""
    return [
        name if name and names.count(name) == 1 else f"{name} (column {place})".lstrip()
        for place, name in enumerate(names, 1)
    ]


def _choose_columns(file: TableFile, table: Table, hints: Hints) -> tuple[str, list[str]]:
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
            "instrument's program"
        )
    if len(hints.luminance_columns) != 1:
        luminances = white_columns(table.path, luminances, rest if levels else [])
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
        problem = f"a luminance is 0 to {MAX_LUMINANCE:,} cd/m²; mend it, or empty the cell"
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
        f"to be repeats, from {worst.min():g} to {worst.max():g} cd/m². Mend any slip. If they are "
        "of single guns or of several displays, keep only one display's greys, or name their "
        "column with --luminance-column"
    )
