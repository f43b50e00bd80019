"""Imports photometer readings from a table."""

import re
from pathlib import Path

import pandas as pd

from experiments.errors import UserError
from experiments.monitors.imported import Hints, Imported, scaled_levels
from experiments.monitors.monitor import MAX_READINGS
from experiments.monitors.monitor_center import read_monitor_center
from experiments.tables.header import Expected, tidy
from experiments.tables.numbers import is_missing, loose_number
from experiments.tables.table import Table, TableFile

# A later pattern counts only if no column matches an earlier one. Beside Y, y is a chromaticity.
_LUMINANCE = (
    r"(?i)(?<!co)lum|cd\s*/?\s*m|nits?\b|reading|measure|^l[vy]?\d*$",
    r"^Y\d*$",
    r"^y\d*$",
)
_LEVEL = (r"(?i)level|gr[ae]y|intensity|pixel|^gl$|rgb|dac|input|value", r"(?i)^step|ddl")
_GUN_COLUMN = re.compile(r"gun|channel|colou?r|phosphor", re.IGNORECASE)
_GUNS = {"r", "g", "b", "red", "green", "blue"}
_WHITE = {"w", "white", "grey", "gray", "lum", "all", "rgb"}
_OTHER_UNITS = re.compile(r"\b(lux|lx|fl|ftl|foot.?lamberts?)\b", re.IGNORECASE)
_REPEATS_WITHIN = 0.2  # of a reading; guns differ by more, and a drifting display by less


def import_readings(path: Path, hints: Hints) -> Imported:
    """Read a table of readings, or a PsychoPy Monitor Center `.json` file."""
    if path.suffix.lower() == ".json":
        return read_monitor_center(path, hints)
    file = TableFile(path, _expected(hints), hints.sheet)
    names = _distinct(file.header.names)
    table = file.read({name: place for place, name in enumerate(names)})
    if len(table.cells) > MAX_READINGS:
        raise UserError(f"{path} is past the limit of {MAX_READINGS:,} readings")
    greys = _white_gun(table)
    level, luminances = _choose_columns(file, greys, hints)
    levels = _column(greys, level)
    values = pd.DataFrame({name: _column(greys, name) for name in luminances})
    read = values.notna().any(axis=1)
    if (wrong := levels.isna() & read).any():
        raise table.refusal(level, wrong, "there is a reading but no level")
    values.index, scale = scaled_levels(path, levels.where(read).to_numpy(), hints)
    readings = values.stack(future_stack=True).dropna().droplevel(1)
    _require_repeats(greys, values, readings)
    note = f"levels from {level} ({scale}), luminances from {', '.join(luminances)}"
    file.skipped.update({"one gun": len(table.cells) - len(read), "no reading": (~read).sum()})
    if skipped := [f"{reason} ({count})" for reason, count in file.skipped.items() if count]:
        note += f". Rows left out: {', '.join(skipped)}"
    return Imported([(float(at), float(value)) for at, value in readings.items()], note)


def _expected(hints: Hints) -> list[Expected]:
    def test(given: list[str], patterns: tuple[str, ...]) -> Expected:
        if named := {tidy(name) for name in given if name and not name.isdecimal()}:
            return lambda cell: tidy(cell) in named
        return lambda cell: any(re.search(pattern, cell) for pattern in patterns)

    return [test([hints.level_column or ""], _LEVEL), test([*hints.luminance_columns], _LUMINANCE)]


def _distinct(names: list[str]) -> list[str]:
    """Repeats often share a heading."""
    return [
        name if name and names.count(name) == 1 else f"{name} (column {place})".lstrip()
        for place, name in enumerate(names, 1)
    ]


def _white_gun(table: Table) -> Table:
    """Keep the greys of a table that has a row for each gun."""
    for name in table.cells:
        texts = table.texts(name)
        guns = {text.casefold() for text in texts.cat.categories} - {""}
        named = _GUN_COLUMN.search(name) and all(loose_number(gun) is None for gun in guns)
        if guns and (named or len(guns & _GUNS) > 1):
            if not guns & _WHITE:
                raise UserError(
                    f"{table.path}: column {name} holds {', '.join(sorted(guns))}, and none is "
                    "white; measure greys, and mark them W"
                )
            if (texts == "").any():
                raise table.refusal(name, texts == "", "it is empty; fill it in")
            return table.rows(table.matching(name, lambda text: text.casefold() in _WHITE))
    return table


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
    if len(hints.luminance_columns) != 1:
        luminances = _without_guns(table.path, luminances, rest if levels else [])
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


def _without_guns(path: Path, luminances: list[str], others: list[str]) -> list[str]:
    """Keep the greys of a table that has a column for each gun."""

    def words(name: str) -> set[str]:
        return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}

    columns = luminances or others
    guns = [name for name in columns if words(name) & _GUNS]
    found = {word for name in guns for word in words(name) & _GUNS}
    if found <= {"b"} or found == {"r"}:  # "reading B" and "lum R1" are repeats
        return luminances
    greys = [name for name in luminances if name not in guns]
    if greys := greys or [name for name in others if words(name) & _WHITE]:
        return greys
    raise UserError(
        f"{path}: {', '.join(guns)} are readings of single guns, which need not add up to grey. "
        "Measure greys, with all three guns on, and name that column with --luminance-column"
    )


def _column(table: Table, name: str) -> pd.Series:
    values = table.numbers(name)
    if values.isna().all():
        raise UserError(f"{table.path}: column {name} is empty")
    return values


def _require_repeats(table: Table, values: pd.DataFrame, readings: pd.Series) -> None:
    """Refuse readings of one level that cannot be of one light, whatever they are called."""
    # One stray reading among several is outvoted. A row with no majority is not.
    values = values.set_axis(table.cells.index).dropna(how="all")
    scatter = values.sub(values.median(axis=1), axis=0).abs().median(axis=1)
    if scatter.max() > 0.05 * (readings.max() - readings.min()):
        raise UserError(
            f"{table.path}, row {scatter.idxmax()}: the columns {', '.join(values)} differ too "
            "much to be repeats; mend the row, or name the right ones with --luminance-column"
        )
    levels = readings.groupby(level=0).agg(["min", "median", "max"])
    bright = levels.iloc[len(levels) // 2 :]
    if (bright["max"] - bright["min"] > _REPEATS_WITHIN * bright["median"]).mean() > 0.5:
        raise UserError(
            f"{table.path}: the readings of a level differ too much to be repeats, from "
            f"{bright['min'].iloc[-1]:g} to {bright['max'].iloc[-1]:g} cd/m² at the highest. If "
            "they are of single guns or of several displays, keep only one display's greys"
        )
