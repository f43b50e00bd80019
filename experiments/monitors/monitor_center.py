"""Imports photometer readings and spectra from a PsychoPy Monitor Center file."""

import datetime
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from engine.arrays import Array
from experiments.errors import UserError, choose_from
from experiments.files import read_limited
from experiments.monitors.imported import Hints, ImportedReadings, scaled_levels
from stimuli.colorimetry import GUNS


def read_monitor_center(path: Path, hints: Hints) -> ImportedReadings:
    """Read one calibration from a Monitor Center file.

    Args:
        path: The `.json` file.
        hints: Its `calibration` names the one to read. By default that is the newest by date that
            has readings, whereas PsychoPy takes the last by name.

    Returns:
        The readings of white and of any guns, and any geometry that the calibration states.

    Raises:
        UserError: If it is no such file, or has no such readings.
    """
    with _refusing_other_files(path):
        name, entry = _calibration(path, hints, "lumsPre", "readings")
        levels = np.atleast_2d(np.array(entry["levelsPre"], float))[0]
        scaled, scale = scaled_levels(path, levels, hints)
        # The rows are white, red, green and blue. Those of guns that were not measured are zero.
        rows = np.atleast_2d(np.array(entry["lumsPre"], float))
        readings = _pairs(scaled, rows[0])
        guns = {
            gun: {"readings": _pairs(scaled, row)}
            for gun, row in zip(GUNS, rows[1:], strict=False)
            if (row > 0).any()
        }
        day = _day(entry)
        spectra_in = name if _has(entry, "spectraRGB") else None
    settings = {
        "width_cm": entry.get("width"),
        "distance_cm": entry.get("distance"),
        "resolution_px": entry.get("sizePix"),
        "calibrated": day if entry.get("calibDate") else None,
        "unverified": True,  # Monitor Center measures through a linear ramp, not the desktop's
    }
    note = f"calibration {name} of {day}, levels {scale}"
    stated = {key: value for key, value in settings.items() if value}
    return ImportedReadings(readings, note, stated, guns, spectra_in)


def monitor_center_spectra(path: Path, hints: Hints) -> tuple[Array, Array, str]:
    """Read the spectra of the calibration that `hints` names, or of the newest that has any.

    Returns:
        The wavelengths in nm, a row of power for each gun, and which calibration they are of.

    Raises:
        UserError: If it is no such file, or has no such spectra.
    """
    with _refusing_other_files(path):
        name, entry = _calibration(path, hints, "spectraRGB", "spectra")
        wavelengths = np.array(entry["spectraNM"], float).ravel()
        powers = np.array(entry["spectraRGB"], float).reshape(len(GUNS), len(wavelengths))
        return wavelengths, powers, f"calibration {name} of {_day(entry)}"


def _calibration(path: Path, hints: Hints, key: str, what: str) -> tuple[str, dict[str, Any]]:
    """Choose among the calibrations that have numbers under `key`."""
    entries = json.loads(read_limited(path, 20), object_hook=_unwrap_array)
    dates = {
        name: float(entry.get("calibDate") or 0)
        for name, entry in entries.items()
        if _has(entry, key)
    }
    if hints.calibration and hints.calibration not in dates:
        remedy = choose_from(hints.calibration, dates)
        raise UserError(f"{path} has no {what} under {hints.calibration}; {remedy}")
    if not dates:
        raise UserError(f"{path}: none of its calibrations has {what}")
    name = hints.calibration or max(dates, key=lambda key: dates[key])
    return name, entries[name]


@contextmanager
def _refusing_other_files(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        TypeError,
        AttributeError,
        KeyError,
        OverflowError,
        RecursionError,
    ) as error:
        raise UserError(f"{path} is not a PsychoPy Monitor Center file ({error})") from None


def _has(entry: dict[str, Any], key: str) -> bool:
    return bool(np.isfinite(np.array(entry.get(key), float)).any())


def _pairs(levels: Array, luminances: Array) -> list[tuple[float, float]]:
    pairs = zip(levels.tolist(), luminances.tolist(), strict=True)
    return [(level, luminance) for level, luminance in pairs if math.isfinite(luminance)]


def _day(entry: dict[str, Any]) -> str:
    seconds = float(entry.get("calibDate") or 0)
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).date().isoformat()


def _unwrap_array(entry: dict[str, Any]) -> Any:
    """PsychoPy saves a NumPy array as an object, with its values under this key."""
    return entry.get("__ndarray__", entry)
