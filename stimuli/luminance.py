"""A display's luminance at each grey level, and the way back from luminance to level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from stimuli.errors import DisplayError
from stimuli.geometry import Array

LEAST_LEVELS = 5
TABLE_SIZE = 2**16
_POOLS = 40
_WORST_DIP = 0.1  # of the range; a deeper one is a slip, not noise
_ROOT = 3  # cube roots of luminance are nearly straight, and so interpolate best


@dataclass(frozen=True, eq=False)
class LuminanceCurve:
    table: Array  # cd/m² at levels 0 to 255, never falling

    @classmethod
    def through(cls, levels: ArrayLike, readings: ArrayLike) -> "LuminanceCurve":
        """A monotone curve through noisy readings. Levels run from 0 to 255, and may repeat."""
        from scipy.interpolate import PchipInterpolator  # both are slow to import
        from scipy.optimize import isotonic_regression

        knots, index, counts = np.unique(levels, return_inverse=True, return_counts=True)
        if len(knots) < LEAST_LEVELS or knots[0] > 0.5 or knots[-1] < 254.5:
            raise DisplayError(
                f"a curve needs readings at {LEAST_LEVELS} or more levels, black (0) and white "
                "(255) among them; measure those that are missing"
            )
        by_level = np.split(np.asarray(readings, float)[index.argsort()], counts.cumsum()[:-1])
        typical = np.array([np.median(repeats) for repeats in by_level])
        if len(knots) > 2 * _POOLS:
            knots, typical = _pooled(knots, typical)
            counts = np.ones(len(knots), int)
        rising = isotonic_regression(typical, weights=counts).x
        dips = np.maximum.accumulate(typical) - typical
        if rising[-1] <= rising[0] or dips.max() > _WORST_DIP * np.ptp(rising):
            worst = int(dips.argmax())
            peak = int(typical[: worst + 1].argmax())
            raise DisplayError(
                f"luminance must rise with the level, but it is {typical[peak]:g} cd/m² at level "
                f"{knots[peak]:.0f} and {typical[worst]:g} at level {knots[worst]:.0f}; "
                "check those readings"
            )
        roots = np.maximum(rising, 0) ** (1 / _ROOT)
        table = PchipInterpolator(knots, roots)(np.clip(np.arange(256), knots[0], knots[-1]))
        return cls(np.maximum.accumulate(table**_ROOT))

    @classmethod
    def nominal(cls) -> "LuminanceCurve":
        """A typical desktop monitor, for pilots on an unmeasured one."""
        return cls(0.5 + 199.5 * np.linspace(0, 1, 256) ** 2.2)

    @classmethod
    def uncorrected(cls) -> "LuminanceCurve":
        """Makes a scene's luminances plain grey levels."""
        return cls(np.arange(256.0))

    @property
    def black(self) -> float:
        return float(self.table[0])

    @property
    def white(self) -> float:
        return float(self.table[-1])

    def resolve(self, luminance: float | str) -> float:
        """In cd/m², from a number, `black` or `white`."""
        if isinstance(luminance, str):
            return self.black if luminance == "black" else self.white
        return luminance

    def level(self, luminance: ArrayLike) -> Array:
        """A fractional level: the mix of its two neighbours that has this mean luminance."""
        wanted = np.clip(luminance, self.black, self.white)
        above = np.clip(np.searchsorted(self.table, wanted), 1, 255)
        low, high = self.table[above - 1], self.table[above]
        return np.asarray(above - 1 + (wanted - low) / np.maximum(high - low, 1e-300))

    @cached_property
    def inverse(self) -> Array:
        """Levels in 256ths, at TABLE_SIZE even steps from black to white."""
        levels = self.level(np.linspace(self.black, self.white, TABLE_SIZE))
        return np.asarray(np.rint(256 * levels), np.uint16)

    def reach_problem(self, what: str, luminance: float | str) -> str | None:
        if self.black <= self.resolve(luminance) <= self.white:
            return None
        return (
            f"{what} is {luminance:g} cd/m², but the monitor reaches {self.black:.4g} to "
            f"{self.white:.4g}; choose a luminance in that range, or adjust it and recalibrate"
        )

    def contrast_problem(self, background: float, contrast: float) -> str | None:
        most = min(self.white - background, background - self.black) / background
        if contrast <= most or most < 0:  # then it is the background that is refused
            return None
        return (
            f"a contrast of {contrast:g} on {background:g} cd/m² needs "
            f"{background * (1 - contrast):.4g} to {background * (1 + contrast):.4g} cd/m², but "
            f"the monitor reaches {self.black:.4g} to {self.white:.4g}; on this background the "
            f"contrast can be 0 to {np.floor(1000 * most) / 1000:g}"
        )


def _pooled(levels: Array, luminances: Array) -> tuple[Array, Array]:
    """Medians over neighbouring levels, which outvote noise and strays, carried on to both ends."""

    def medians(values: Array) -> Array:
        return np.array([np.median(pool) for pool in np.array_split(values, _POOLS)])

    knots, every = medians(levels), np.maximum(luminances, 0) ** (1 / _ROOT)
    rough = medians(every)
    # On a slope a stray shifts the median by a whole level, so the slope is taken out first.
    roots = np.maximum(rough + medians(every - np.interp(levels, knots, rough)), 0)
    first, last = np.maximum(np.diff(roots) / np.diff(knots), 0)[[0, -1]]
    black, white = max(0, roots[0] - first * knots[0]), roots[-1] + last * (255 - knots[-1])
    return np.r_[0, knots, 255], np.r_[black, roots, white] ** _ROOT


def _bayer(size: int) -> Array:
    if size == 1:
        return np.zeros((1, 1), np.uint8)
    half = 4 * _bayer(size // 2)
    return np.block([[half, half + 2], [half + 3, half + 1]])


# A pixel takes the upper of its two levels if the fraction, in 256ths, exceeds its threshold.
# The pattern is fixed to the screen, so it adds no flicker and no motion.
DITHER = _bayer(16)
