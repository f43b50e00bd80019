"""Few and readable ticks. This module imports matplotlib, so import it only to draw."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

LETTER = 0.58  # the width of an average letter, in font sizes
_LONGEST_NAME = 26  # letters
_SMALLEST_FONT = 5  # points


class _LogTicks(Locator):
    """Powers of ten alone may leave an axis without two numbers, so a short one gets more."""

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        most = _most_ticks(self.axis)
        if high < 6 * low:
            return [
                tick for tick in _round_numbers(min(4, most)).tick_values(low, high) if tick > 0
            ]
        powers = np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        for multiples in ([1, 2, 5], [1, 3], [1]):
            ticks = [t for t in np.outer(10**powers, multiples).flat if low <= t <= high]
            if len(ticks) <= most:
                break
        return ticks[:: math.ceil(len(ticks) / most)]

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        low, high = sorted((v0, v1))
        if not 0 < low <= high < math.inf:
            return 1, 10
        return (low / 2, high * 2) if math.isclose(low, high) else (low, high)


def _most_ticks(axis: Any) -> int:
    return int(np.clip(axis.get_tick_space(), 3, 5))


def _round_numbers(most: int, whole: bool = False) -> MaxNLocator:
    return MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1 if whole else 2)


def number_ticks(axis: Axis, whole: bool = False) -> None:
    """Give an axis about five plain numbers, which are `whole` ones if it counts something."""
    if axis.get_scale() == "log":
        axis.set_major_locator(_LogTicks())
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(_round_numbers(_most_ticks(axis), whole))


def name_ticks(axis: Axis, names: Sequence[str]) -> None:
    """Put names at 0, 1, … of an axis. On x they are wrapped, turned or thinned until they fit."""
    size = FontProperties(size=rcParams["xtick.labelsize"]).get_size_in_points()
    room = 72 * axis.axes.bbox.width / axis.axes.figure.dpi / max(1, len(names))  # points a name
    letters = max(1, int(room / (LETTER * size) - 0.5))
    wrapped = [textwrap.wrap(name, letters, break_long_words=False) for name in names]
    text: dict[str, Any] = {"parse_math": False, "usetex": False}
    step = 1
    if axis is axis.axes.yaxis:
        names = [_shortened(name) for name in names]
    elif all(len(lines) <= 3 and all(len(line) <= letters for line in lines) for lines in wrapped):
        names = ["\n".join(lines) for lines in wrapped]
    else:
        names = [_shortened(name) for name in names]
        if room > 1.6 * size:
            text |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        else:
            text |= {"rotation": 90, "fontsize": min(size, max(0.85 * room, _SMALLEST_FONT))}
            step = math.ceil(text["fontsize"] / room)
    axis.set_ticks(range(0, len(names), step), names[::step], **text)
    axis.set_minor_locator(NullLocator())


def _shortened(name: str) -> str:
    """Long names often differ only at one end, so the middle is what goes."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"
