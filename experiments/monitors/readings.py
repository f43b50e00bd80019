"""Imports photometer readings from a table."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from experiments.errors import UserError
from experiments.monitors.guns import drive_columns, equal_drives, white_columns, white_rows
from experiments.monitors.imported import Hints, Imported, scaled_levels
from experiments.monitors.monitor import MAX_LUMINANCE, MAX_READINGS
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


def import_readings(path: Path, hints: Hints) -> Imported:
    """Read a table of readings, or a PsychoPy Monitor Center `.json` file."""
    if path.suffix.lower() == ".json":
        return read_monitor_center(path, hints)
    file = TableFile(path, _expected(hints), hints.sheet, MAX_READINGS)
    names = _distinct(file.header.names)
    table = file.read({name: place for place, name in enumerate(names)})
    greys = white_rows(table)
    named = names[file.place(hints.level_column)] if hints.level_column else None
    if drives := drive_columns(greys, named):
        greys = equal_drives(greys, drives)
        hints = replace(hints, level_column=hints.level_column or drives[0])
    level, luminances = _choose_columns(file, greys, hints)
    levels = greys.numbers(level)
    values = pd.DataFrame({name: _luminances(greys, name) for name in luminances})
    read = values.notna().any(axis=1)
    if (wrong := levels.isna() & read).any():
        raise table.refusal(level, wrong, "there is a reading but no level")
    scaled, scale = scaled_levels(path, levels.where(read).to_numpy(), hints)
    values.index = pd.MultiIndex.from_arrays([scaled, values.index], names=["level", "row"])
    readings = values.stack(future_stack=True).dropna()
    if len(readings) > MAX_READINGS:
        raise UserError(f"{path} is past the limit of {MAX_READINGS:,} readings")
    _require_repeats(path, readings)
    note = f"levels from {level} ({scale}), luminances from {', '.join(luminances)}"
    file.skipped.update({"not grey": len(table.cells) - len(read), "no reading": (~read).sum()})
    if skipped := [f"{reason} ({count})" for reason, count in file.skipped.items() if count]:
        note += f". Rows left out: {', '.join(skipped)}"
    return Imported([(float(at), float(value)) for (at, *_), value in readings.items()], note)


def _expected(hints: Hints) -> list[Expected]:
    def test(given: list[str], patterns: tuple[str, ...]) -> Expected:
        if named := {column_key(name) for name in given if name and not name.isdecimal()}:
            return lambda cell: column_key(cell) in named
        return lambda cell: any(re.search(pattern, cell) for pattern in patterns)

    return [test([hints.level_column or ""], _LEVEL), test([*hints.luminance_columns], _LUMINANCE)]


def _distinct(names: list[str]) -> list[str]:
    """Repeats often share a heading."""
    return [
        name if name and names.count(name) == 1 else f"{name} (column {place})".lstrip()
        for place, name in enumerate(names, 1)
    ]


def _choose_columns(file: TableFile, table: Table, hints: Hints) -> tuple[str, list[str]]:
    names = list(table.cells)
    units = dict(zip(names, file.header.units, strict=False))

    def matching(patterns: tuple[str, ...], among: list[str]) -> list[str]:
        for pattern in patterns:
            if found := [
                n for n in among if re.search(pattern, n) or re.search(pattern, units.get(n, ""))
            ]:
                return found
        return []

    def is_numeric(name: str) -> bool:
        filled = table.rows(~table.matching(name, is_missing))
        return bool(filled.matching(name, lambda cell: loose_number(cell) is not None).mean() > 0.5)

    numeric = list(filter(is_numeric, names))
    if len(numeric) < 2:
        raise UserError(f"{table.path} has no rows with a level and a luminance")
    levels = [names[file.place(hints.level_column)]] if hints.level_column else []
    luminances = [names[file.place(name)] for name in hints.luminance_columns]
    luminances = luminances or matching(_LUMINANCE, [n for n in numeric if n not in levels])
    levels = levels or matching(_LEVEL, [n for n in numeric if n not in luminances])
    rest = [name for name in numeric if name not in levels + luminances]
    if len(rest) == 1 and len(levels) + len(luminances) == 1:
        levels, luminances = levels or rest, luminances or rest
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
    if (wrong := (values < 0) | (values > MAX_LUMINANCE)).any():
        problem = f"a luminance is 0 to {MAX_LUMINANCE:,} cd/m²; mend it, or empty the cell"
        raise table.refusal(name, wrong, problem)
    return values


def _require_repeats(path: Path, readings: pd.Series) -> None:
    """Refuse readings, indexed by level and row, that cannot be of one light at each level."""
    by_level = readings.groupby("level")
    # One stray reading among several is outvoted. A level with no majority is not.
    scatter = (readings - by_level.transform("median")).abs().groupby("level").median()
    doubtful = scatter > _SCATTER * (readings.max() - readings.min())
    levels = by_level.agg(["min", "median", "max"])
    bright = levels.iloc[len(levels) // 2 :]
    wide = bright["max"] - bright["min"] > _REPEATS_WITHIN * bright["median"]
    if doubtful.any() or wide.mean() > 0.5:
        worst = readings.xs(scatter.idxmax() if doubtful.any() else wide[wide].index[-1])
        rows = worst.index.unique("row")[:10]
        raise UserError(
            f"{path}, row{'s' * (len(rows) > 1)} {', '.join(map(str, rows))}: the readings of this "
            f"level differ too much to be repeats, from {worst.min():g} to {worst.max():g} cd/m². "
            "Mend any slip. If they are of single guns or of several displays, keep only one "
            "display's greys, or name their column with --luminance-column"
        )
