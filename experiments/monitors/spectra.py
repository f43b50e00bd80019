"""Imports the guns' spectra, from a spectroradiometer's table or a Monitor Center file."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from engine.arrays import Array
from experiments.errors import UserError
from experiments.monitors import observers
from experiments.monitors.colour_calibration import MAX_READINGS
from experiments.monitors.guns import light_named, read_columns
from experiments.monitors.imported import Hints, ImportedSpectra
from experiments.monitors.monitor_center import monitor_center_spectra
from experiments.tables.header import Expected
from experiments.tables.numbers import is_missing, loose_number
from experiments.tables.table import Table, TableFile
from stimuli.colorimetry import GUNS

# A heading such as "red (W/sr/m²/nm)" is no wavelength.
_WAVELENGTH = re.compile(r"(?i)wave.?l|lambda|λ|^wl\b|^[\[(]?nm\b")
_PHOTONS = re.compile(r"(?i)photon|quant|mol\b")
_VISIBLE_NM = (420, 680)  # the least that the spectra must span
_WIDEST_STEP_NM = 20
_SAME_SIZE = 1e-3
_LAYOUT = (
    "save one table, with a column of wavelengths in nm, and beside it columns named red, green "
    "and blue, for each gun at its highest level"
)


def import_spectra(path: Path, hints: Hints) -> ImportedSpectra:
    """Read the guns' spectra, and weight them by the standard observers.

    Args:
        path: A table, or a PsychoPy Monitor Center `.json` file.
        hints: Only its `sheet` and `calibration` are used.

    Returns:
        A monitor file's `spectra`, with a note of how the file was read and what was left out.

    Raises:
        UserError: If the file does not hold a spectrum of each gun across the visible range.
    """
    if path.suffix.lower() == ".json":
        wavelengths, powers, note = monitor_center_spectra(path, hints)
        spectra = pd.DataFrame(dict(zip(GUNS, powers, strict=True)), wavelengths)
    else:
        spectra, note = _read_table(path, hints.sheet)
    spectra = spectra.sort_index()
    wavelengths = spectra.index.to_numpy(float)
    _require_visible_range(path, wavelengths)
    if not np.isfinite(spectra).all(axis=None) or (spectra[list(GUNS)].sum() <= 0).any():
        raise UserError(f"{path}: each gun needs a spectrum of linear power, such as radiance")
    note += f"; {wavelengths[0]:g} to {wavelengths[-1]:g} nm"
    normalised = _are_normalised(spectra[list(GUNS)])
    if normalised:
        note += ". Each is scaled to the same size, so the guns' readings give their brightness"
        if others := [name for name in spectra if name not in GUNS]:
            note += f", and {' and '.join(others)} cannot be used"
        spectra = spectra[list(GUNS)]
    lights = {name: observers.weighted(wavelengths, spectra[name].to_numpy()) for name in spectra}
    entry = {"source": path.name, "tables": observers.tables(), "normalised": normalised}
    return ImportedSpectra(entry | lights, note)


def _read_table(path: Path, sheet: str | None) -> tuple[pd.DataFrame, str]:
    """Return a column for each light, indexed by wavelength, and how they were found."""
    headings: list[Expected] = [_WAVELENGTH.search, *(partial(_names, gun) for gun in GUNS)]
    file = TableFile(path, headings, sheet, MAX_READINGS)
    if unit := _PHOTONS.search(" ".join([*file.header.names, *file.header.units])):
        raise UserError(
            f"{file.name}: {unit[0]!r} in the header means a count of photons; export the spectra "
            "as energy, such as W/sr/m²/nm"
        )
    table = read_columns(file)
    filled = [name for name in table.cells if not table.matching(name, is_missing).all()]
    if len(table.cells) < len(filled) or not filled:
        raise UserError(f"{file.name} has too few rows to hold spectra; {_LAYOUT}")
    named = [name for name in filled if _WAVELENGTH.search(name)]
    if not named and table.matching(filled[0], _is_wavelength).mean() < 0.5:
        raise UserError(f"{file.name} has no column of wavelengths; {_LAYOUT}")
    named = named or filled[:1]
    wavelengths = _wavelengths(table, named[0])
    for name in named[1:]:  # exports that were pasted side by side
        if (differs := _wavelengths(table, name) != wavelengths).any():
            raise table.refusal(name, differs, f"it differs from column {named[0]}; {_LAYOUT}")
    others = [name for name in filled if name not in named]
    labels = [name for name in others if set(GUNS) <= set(table.texts(name).map(light_named))]
    if labels:
        spectra, note = _from_rows(table, wavelengths, labels[0], others)
    else:
        spectra, note = _from_columns(table, wavelengths, others)
    if skipped := [f"{reason} ({count})" for reason, count in file.skipped.items() if count]:
        note += f"; rows left out: {', '.join(skipped)}"
    return spectra, note


def _names(light: str, heading: str) -> bool:
    return light_named(heading) == light


def _is_wavelength(cell: str) -> bool:
    return 200 <= (loose_number(cell.removesuffix("nm")) or 0) <= 2500


def _wavelengths(table: Table, name: str) -> pd.Series:
    without_unit = table.cells[[name]].replace(r"(?i)\s*nm\s*$", "", regex=True)
    return _numbers(Table(table.path, without_unit, table.sheet), name)


def _numbers(table: Table, name: str) -> pd.Series:
    values = table.numbers(name)
    if values.isna().any():
        raise table.refusal(name, values.isna(), "it is empty; fill it in, or delete the row")
    return values


def _require_each_once(table: Table, wavelengths: pd.Series) -> None:
    if (again := wavelengths.duplicated()).any():
        problem = f"this wavelength comes a second time; {_LAYOUT}"
        raise table.refusal(str(wavelengths.name), again, problem)


def _from_columns(
    table: Table, wavelengths: pd.Series, names: list[str]
) -> tuple[pd.DataFrame, str]:
    _require_each_once(table, wavelengths)
    columns: dict[str, str] = {}
    for name in names:
        if (light := light_named(name)) in columns:
            raise UserError(
                f"{table.path}: columns {columns[str(light)]} and {name} are both {light}; keep "
                "only the one at the highest level"
            )
        if light:
            columns[light] = name
    how = ""
    if not columns and len(names) == len(GUNS):
        peaks = {name: wavelengths[_numbers(table, name).idxmax()] for name in names}
        by_peak = sorted(names, key=peaks.__getitem__, reverse=True)
        columns = dict(zip(GUNS, by_peak, strict=True))
        how = ", told apart by their peaks"
    if missing := [gun for gun in GUNS if gun not in columns]:
        raise UserError(
            f"{table.path} has no spectrum of {' or '.join(missing)} among its columns "
            f"({', '.join(table.cells)[:500]}); {_LAYOUT}. Black and white may be there too"
        )
    note = ", ".join(f"{light} from {name}" for light, name in columns.items()) + how
    if unused := [name for name in names if name not in columns.values()]:
        note += f"; columns left out: {', '.join(unused)}"
    spectra = pd.DataFrame({light: _numbers(table, name) for light, name in columns.items()})
    return spectra.set_axis(wavelengths.to_numpy()), note


def _from_rows(
    table: Table, wavelengths: pd.Series, label: str, names: list[str]
) -> tuple[pd.DataFrame, str]:
    """Read a table in which a column says which gun each row is of."""
    powers = [
        name
        for name in names
        if table.matching(name, lambda cell: loose_number(cell) is not None).any()
        and table.cells[name].nunique() > table.cells[label].nunique()
    ]
    if len(powers) != 1:
        raise UserError(f"{table.path}: it is not clear which column is the power; {_LAYOUT}")
    lights = table.texts(label).astype(object).map(light_named)
    columns = {}
    for light in lights.dropna().unique():
        rows = table.rows(lights == light)
        _require_each_once(rows, wavelengths[rows.cells.index])
        columns[light] = _numbers(rows, powers[0]).set_axis(wavelengths[rows.cells.index])
    spectra = pd.DataFrame(columns)
    if spectra.isna().any(axis=None):
        lacking = spectra.index[spectra.isna().any(axis=1)][0]
        raise UserError(f"{table.path}: only some of the spectra have a row for {lacking:g} nm")
    note = f"{', '.join(columns)} by column {label}, with their power from {powers[0]}"
    if unused := lights.isna().sum():
        note += f"; {unused} rows of other lights left out"
    return spectra, note


def _require_visible_range(path: Path, wavelengths: Array) -> None:
    low, high = _VISIBLE_NM
    if not (wavelengths[0] <= low and wavelengths[-1] >= high):
        raise UserError(
            f"{path}: the wavelengths run from {wavelengths[0]:g} to {wavelengths[-1]:g}, but must "
            f"span at least {low} to {high} nm; {_LAYOUT}"
        )
    steps = np.diff(wavelengths) * (wavelengths[1:] > low) * (wavelengths[:-1] < high)
    if steps.max() > _WIDEST_STEP_NM:
        raise UserError(
            f"{path}: there is no reading for {steps.max():g} nm after "
            f"{wavelengths[steps.argmax()]:g} nm; the steps can be {_WIDEST_STEP_NM} nm at most"
        )


def _are_normalised(spectra: pd.DataFrame) -> bool:
    """Three guns never have the same peak, or the same area, unless each was divided by its own."""
    sizes = (spectra.max(), spectra.sum())
    return any(size.max() - size.min() < _SAME_SIZE * size.max() for size in sizes)
