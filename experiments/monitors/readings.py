"""Imports photometer readings from a table or a PsychoPy Monitor Center file."""

import datetime
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from engine.arrays import Array
from experiments.errors import UserError, choose_from
from experiments.files import read_limited
from experiments.monitors.monitor import MAX_READINGS
from experiments.tables.numbers import CellError, is_missing, loose_number, numbers
from experiments.tables.rows import Row, find_column, read_rows

_LUMINANCE = re.compile(
    r"lum|cd\s*/?\s*m|nits?\b|reading|measure|^l[vy]?\d*$|^y\d*$", re.IGNORECASE
)
_LEVEL = re.compile(r"level|gr[ae]y|intensity|pixel|^gl$|rgb|dac|input|value", re.IGNORECASE)
_GUN = re.compile(r"gun|channel|colou?r|phosphor", re.IGNORECASE)
_WHITE = {"w", "white", "grey", "gray", "lum", "all", "rgb"}
_OTHER_UNITS = re.compile(r"\b(lux|lx|fl|ftl|foot.?lamberts?)\b", re.IGNORECASE)
_SCALES = ((0, 1), (-1, 1), (0, 100), (0, 255), (0, 1023), (0, 65535))


@dataclass(frozen=True)
class Hints:
    """What the user says where a file is ambiguous."""

    level_column: str | None = None
    luminance_columns: Sequence[str] = ()
    level_range: tuple[float, float] | None = None
    calibration: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Imported:
    readings: list[tuple[float, float]]  # level from 0 to 255, cd/m²
    note: str  # how the file was read
    settings: dict[str, Any] = field(default_factory=dict)  # other keys of a monitor file


def import_readings(path: Path, hints: Hints) -> Imported:
    return (_monitor_center if path.suffix.lower() == ".json" else _table)(path, hints)


def _table(path: Path, hints: Hints) -> Imported:
    rows = list(islice(read_rows(path, hints.sheet), MAX_READINGS + 1))
    if len(rows) > MAX_READINGS:
        raise UserError(f"{path} is past the limit of {MAX_READINGS:,} readings")
    header, rows = _header_and_data(path, rows)
    rows = _white_gun(path, header, rows)
    level, luminances = _choose_columns(path, header, rows, hints)
    levels = _column(path, header, rows, level)
    values = np.column_stack([_column(path, header, rows, index) for index in luminances])
    for (number, _), at, read in zip(rows, levels, values, strict=True):
        if np.isnan(at) and np.isfinite(read).any():
            raise UserError(f"{path}, row {number}: there is a reading but no level")
    # One stray reading among several is outvoted. A row with no majority is not.
    present = [read[np.isfinite(read)] for read in values]
    scatter = np.array([np.median(abs(r - np.median(r))) if len(r) else 0 for r in present])
    if scatter.max() > 0.05 * (np.nanmax(values) - np.nanmin(values)):
        row = rows[int(scatter.argmax())][0]
        raise UserError(
            f"{path}, row {row}: the columns {', '.join(header[i] for i in luminances)} differ too "
            "much to be repeats; mend the row, or name the right ones with --luminance-column"
        )
    scaled, scale = _scaled(path, levels, hints)
    readings = [
        (float(at), float(value))
        for at, read in zip(scaled, values, strict=True)
        for value in read[np.isfinite(read)]
    ]
    names = ", ".join(header[index] for index in luminances)
    return Imported(readings, f"levels from {header[level]} ({scale}), luminances from {names}")


def _header_and_data(path: Path, rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The header is the last row of words before the numbers."""

    def numeric(row: Row) -> int:
        return sum(loose_number(cell) is not None for cell in row[1])

    first = next((index for index, row in enumerate(rows) if numeric(row) >= 2), None)
    if first is None:
        raise UserError(f"{path} has no rows with a level and a luminance")
    while first and numeric(rows[first - 1]) and loose_number(rows[first - 1][1][0]) is not None:
        first -= 1  # a level whose reading is missing or mistyped
    width = max(len(cells) for _, cells in rows[first:])
    above = [cells for _, cells in rows[:first] if sum(bool(cell.strip()) for cell in cells) >= 2]
    named = [cells for cells in above if any(_LEVEL.search(cell) for cell in cells)]
    header = [cell.strip() for cell in (named or above or [[]])[-1]]
    if not header:
        header = [f"column {index + 1}" for index in range(width)]
    data = []
    for number, cells in rows[first:]:
        if "".join(cells[len(header) :]).strip():
            raise UserError(f"{path}, row {number}: it has more cells than there are headings")
        if [cell.strip() for cell in cells] != header:
            data.append((number, cells + [""] * (len(header) - len(cells))))
    return header, data


def _white_gun(path: Path, header: list[str], rows: list[Row]) -> list[Row]:
    for index, name in enumerate(header):
        guns = {cells[index].strip().casefold() for _, cells in rows} - {""}
        if _GUN.search(name) and all(loose_number(gun) is None for gun in guns):
            if not guns & _WHITE:
                raise UserError(
                    f"{path}: column {name} holds {', '.join(sorted(guns))}, and none is white; "
                    "measure greys, and mark them W"
                )
            for number, cells in rows:
                if not cells[index].strip():
                    raise UserError(f"{path}, row {number}: column {name} is empty; fill it in")
            return [row for row in rows if row[1][index].strip().casefold() in _WHITE]
    return rows


def _choose_columns(
    path: Path, header: list[str], rows: list[Row], hints: Hints
) -> tuple[int, list[int]]:
    numeric = [
        index
        for index in range(len(header))
        if sum(loose_number(cells[index]) is not None for _, cells in rows) > len(rows) / 2
    ]
    luminances = [find_column(path, header, name) for name in hints.luminance_columns]
    levels = [find_column(path, header, hints.level_column)] if hints.level_column else []
    free = [index for index in numeric if index not in levels]
    luminances = luminances or [index for index in free if _LUMINANCE.search(header[index])]
    others = [index for index in numeric if index not in luminances]
    levels = levels or [index for index in others if _LEVEL.search(header[index])]
    if len(numeric) == 2 and len(levels) + len(luminances) == 1:
        rest = [index for index in numeric if index not in levels + luminances]
        levels, luminances = levels or rest, luminances or rest
    if len(levels) != 1 or not luminances:
        raise UserError(
            f"{path}: it is not clear which column is the grey level and which the luminance; the "
            f"columns are {', '.join(filter(None, header))}. Name them with --level-column and "
            "--luminance-column"
        )
    for index in luminances:
        if unit := _OTHER_UNITS.search(header[index].replace("_", " ")):
            raise UserError(f"{path}: column {header[index]} is in {unit[0]}; convert it to cd/m²")
    return levels[0], luminances


def _column(path: Path, header: list[str], rows: list[Row], index: int) -> Array:
    cells = [cells[index] for _, cells in rows]
    try:
        values = numbers(dict.fromkeys(cells))
    except CellError as error:
        row = rows[cells.index(error.cell)][0]
        raise UserError(f"{path}, row {row}, column {header[index]}: {error}") from None
    if all(map(is_missing, cells)):
        raise UserError(f"{path}: column {header[index]} is empty")
    return np.array([values[cell] for cell in cells])


def _scaled(path: Path, levels: Array, hints: Hints) -> tuple[Array, str]:
    """Levels from 0 to 255, and the scale that they were on."""
    least, most = np.nanmin(levels), np.nanmax(levels)
    for low, high in [hints.level_range] if hints.level_range else _SCALES:
        if max(abs(least - low), abs(most - high)) <= 0.5 / 255 * (high - low):
            scaled = np.clip(255 * (levels - low) / (high - low), 0, 255)
            return scaled.round(4), f"{low:g} to {high:g}"
    raise UserError(
        f"{path}: the levels run from {least:g} to {most:g}, so their scale is unclear or black or "
        "white is missing. Measure both; on an unusual scale, give their levels with --level-range"
    )


def _monitor_center(path: Path, hints: Hints) -> Imported:
    """Takes the newest calibration by date that has readings. PsychoPy takes the last by name."""
    try:
        entries = json.loads(read_limited(path, 20), object_hook=lambda o: o.get("__ndarray__", o))
        dates = {
            name: float(entry.get("calibDate") or 0)
            for name, entry in entries.items()
            if np.isfinite(np.array(entry.get("lumsPre"), float)).any()
        }
        if hints.calibration and hints.calibration not in dates:
            remedy = choose_from(hints.calibration, dates)
            raise UserError(f"{path} has no readings under {hints.calibration}; {remedy}")
        if not dates:
            raise UserError(f"{path}: none of its calibrations has photometer readings")
        name = hints.calibration or max(dates, key=lambda key: dates[key])
        entry = entries[name]
        # The rows are white, red, green and blue.
        values, levels = (
            np.atleast_2d(np.array(entry[k], float))[0] for k in ("lumsPre", "levelsPre")
        )
        scaled, scale = _scaled(path, levels, hints)
        pairs = zip(scaled.tolist(), values.tolist(), strict=True)
        readings = [(level, value) for level, value in pairs if math.isfinite(value)]
        day = datetime.datetime.fromtimestamp(dates[name], datetime.UTC).date().isoformat()
    except (
        ValueError,
        TypeError,
        AttributeError,
        KeyError,
        OverflowError,
        RecursionError,
    ) as error:
        raise UserError(f"{path} is not a PsychoPy Monitor Center file ({error})") from None
    settings = {
        "width_cm": entry.get("width"),
        "distance_cm": entry.get("distance"),
        "resolution_px": entry.get("sizePix"),
        "calibrated": day if dates[name] else None,
    }
    note = f"calibration {name} of {day}, levels {scale}"
    return Imported(readings, note, {key: value for key, value in settings.items() if value})
