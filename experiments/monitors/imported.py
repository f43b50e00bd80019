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
    """What the user says where a file is ambiguous.

    Attributes:
        level_column: Its name, or its position from 1.
        luminance_columns: Likewise; several are repeats.
        level_range: The levels of black and white on the file's scale, measured or not.
        calibration: Which one of a Monitor Center file.
        sheet: Which one of a workbook.
    """

    level_column: str | None = None
    luminance_columns: Sequence[str] = ()
    level_range: tuple[float, float] | None = None
    calibration: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Imported:
    """What a file gave.

    Attributes:
        readings: Pairs of a level from 0 to 255 and its luminance in cd/m².
        note: How the file was read, for the user to check.
        settings: Any other keys of a monitor file.
    """

    readings: list[tuple[float, float]]
    note: str
    settings: dict[str, Any] = field(default_factory=dict)


def scaled_levels(path: Path, levels: Array, hints: Hints) -> tuple[Array, str]:
    """Put levels on the scale of 0 to 255. They are never stretched to fill it.

    Returns:
        The levels, and in words the scale that they were on.
    """
    span = f"{path}: the levels run from {np.nanmin(levels):g} to {np.nanmax(levels):g}"
    if hints.level_range:
        _require_whole_scale(*hints.level_range)
    for black, white in [hints.level_range] if hints.level_range else _SCALES:
        scaled = 255 * (levels - black) / (white - black)
        least, most = np.nanmin(scaled), np.nanmax(scaled)
        evident = least <= _NEAR_BLACK and most >= 254.5
        if least >= -0.5 and most <= 255.5 and (evident or hints.level_range):
            return np.clip(scaled, 0, 255).round(4), f"{black:g} to {white:g}"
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
