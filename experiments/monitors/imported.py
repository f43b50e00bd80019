"""Photometer readings from another program's file, and the scale of their levels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from engine.arrays import Array
from experiments.errors import UserError

_SCALES = ((0, 1), (-1, 1), (0, 100), (0, 255), (0, 1023), (0, 65535))
_NEAR_BLACK = 255 / 4  # levels that start any higher could be on another scale


@dataclass(frozen=True)
class Hints:
    """The user's options for reading a file that is ambiguous.

    Attributes:
        level_column: The name of the column of grey levels, or its position from 1.
        luminance_columns: The names or positions of the columns of readings. Several are repeats.
        level_range: The levels of black and white on the file's scale, measured or not.
        calibration: The name of the calibration to take from a Monitor Center file.
        sheet: The name of the sheet to take from a workbook.
    """

    level_column: str | None = None
    luminance_columns: Sequence[str] = ()
    level_range: tuple[float, float] | None = None
    calibration: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class ImportedReadings:
    """The photometer readings that were found in a file.

    Attributes:
        readings: Pairs of a level from 0 to 255 and its luminance in cd/m².
        note: How the file was read, for the user to check.
        settings: Any other keys of a monitor file.
        guns: Any readings of single guns, as a monitor file has them, and not yet checked.
        spectra_in: The name of the Monitor Center calibration, if it has spectra too.
    """

    readings: list[tuple[float, float]]
    note: str
    settings: dict[str, Any] = field(default_factory=dict)
    guns: dict[str, dict[str, Any]] = field(default_factory=dict)
    spectra_in: str | None = None


@dataclass(frozen=True)
class ImportedSpectra:
    """The spectra that were found in a file.

    Attributes:
        spectra: A monitor file's `spectra`, not yet checked.
        note: How the file was read, for the user to check.
        asked_for: False if they only came with a Monitor Center file's readings.
    """

    spectra: dict[str, Any]
    note: str
    asked_for: bool = True


def scaled_levels(path: Path, levels: Array, hints: Hints) -> tuple[Array, str]:
    """Put levels on the scale of 0 to 255. They are never stretched to fill it.

    Args:
        path: The file, for messages.
        levels: The levels on the file's scale, of shape (rows,). NaN stays NaN.
        hints: With a `level_range`, that is the scale. Otherwise a usual one must be evident.

    Returns:
        The levels in the same shape, and in words the scale that they were on.

    Raises:
        UserError: If the scale is unclear, or the levels lie outside the one that was given.
    """
    scales: Sequence[tuple[float, float]] = _SCALES
    if hints.level_range:
        _require_whole_scale(*hints.level_range)
        scales = [hints.level_range]
    for black, white in scales:
        scaled = 255 * (levels - black) / (white - black)
        lowest = np.nanmin(scaled)
        highest = np.nanmax(scaled)
        fits = lowest >= -0.5 and highest <= 255.5
        evident = lowest <= _NEAR_BLACK and highest >= 254.5
        if fits and (evident or hints.level_range):
            return np.clip(scaled, 0, 255).round(4), f"{black:g} to {white:g}"
    span = f"{path}: the levels run from {np.nanmin(levels):g} to {np.nanmax(levels):g}"
    if hints.level_range:
        raise UserError(f"{span}, which is outside the --level-range")
    raise UserError(
        f"{span}, so their scale is unclear. Give the levels of black and white on that scale, "
        "even if they were not measured, as in --level-range 0 255"
    )


def _require_whole_scale(black: float, white: float) -> None:
    if black > 0 and (0, white) in _SCALES:
        raise UserError(
            f"--level-range {black:g} {white:g} would store level {black:g} as 0. It gives the "
            f"ends of the scale, even if they were not measured: use --level-range 0 {white:g}"
        )
