"""Imports photometer readings from a PsychoPy Monitor Center file."""

import datetime
import json
import math
from pathlib import Path

import numpy as np

from experiments.errors import UserError, choose_from
from experiments.files import read_limited
from experiments.monitors.imported import Hints, Imported, scaled_levels


def read_monitor_center(path: Path, hints: Hints) -> Imported:
    """Take the newest calibration by date that has readings. PsychoPy takes the last by name."""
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
        scaled, scale = scaled_levels(path, levels, hints)
        pairs = zip(scaled.tolist(), values.tolist(), strict=True)
        readings = [(level, value) for level, value in pairs if math.isfinite(value)]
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
    return Imported(readings, note, {key: value for key, value in settings.items() if value})
