"""Imports photometer readings from a PsychoPy Monitor Center file."""

import datetime
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from experiments.errors import UserError, choose_from
from experiments.files import read_limited
from experiments.monitors.imported import Hints, ImportedReadings, scaled_levels


def read_monitor_center(path: Path, hints: Hints) -> ImportedReadings:
    """Read one calibration from a Monitor Center file.

    Args:
        path: The `.json` file.
        hints: Its `calibration` names the one to read. By default that is the newest by date that
            has readings, whereas PsychoPy takes the last by name.

    Returns:
        The readings of white, and any geometry that the calibration states.

    Raises:
        UserError: If it is no such file, or has no such readings.
    """
    try:
        entries = json.loads(read_limited(path, 20), object_hook=_unwrap_array)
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
        luminances = np.atleast_2d(np.array(entry["lumsPre"], float))[0]
        levels = np.atleast_2d(np.array(entry["levelsPre"], float))[0]
        scaled, scale = scaled_levels(path, levels, hints)
        pairs = zip(scaled.tolist(), luminances.tolist(), strict=True)
        readings = [(level, luminance) for level, luminance in pairs if math.isfinite(luminance)]
        day = datetime.datetime.fromtimestamp(dates[name], datetime.timezone.utc).date().isoformat()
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
        "unverified": True,  # Monitor Center measures through a linear ramp, not the desktop's
    }
    note = f"calibration {name} of {day}, levels {scale}"
    stated = {key: value for key, value in settings.items() if value}
    return ImportedReadings(readings, note, stated)


def _unwrap_array(entry: dict[str, Any]) -> Any:
    """PsychoPy saves a NumPy array as an object, with its values under this key."""
    return entry.get("__ndarray__", entry)
