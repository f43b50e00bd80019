"""A display's luminance at each grey level, and the way back from luminance to level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from stimuli.errors import DisplayError
from stimuli.geometry import Array

# One number is a grey, in cd/m². Three are for the red, green and blue guns: each is the luminance
# of the grey in which that gun gives the same light. So lights add as plain numbers do.
Light = float | tuple[float, float, float]

ALL_LEVELS = (0, 255)
LEAST_LEVELS = 5
TABLE_SIZE = 2**16
_POOLS = 40  # a dense table of readings is reduced to this many medians
_WORST_DIP = 0.1  # of the range; a deeper one is a slip, not noise
_STRAY = 0.01  # of the range; noise stays within it
_ROOT = 3  # cube roots of luminance are nearly straight, and so interpolate best


@dataclass(frozen=True, eq=False)
class LuminanceCurve:
    """The luminance that a monitor shows at each grey level.

    Attributes:
        table: cd/m² at levels 0 to 255, of shape (256,). It never falls, and is flat outside
            the measured levels, where the truth is unknown.
        measured: The lowest and highest level that were measured. No other is ever shown.
    """

    table: Array
    measured: tuple[int, int] = ALL_LEVELS

    @classmethod
    def through(cls, levels: ArrayLike, readings: ArrayLike) -> "LuminanceCurve":
        """Fit a monotone curve to noisy photometer readings.

        Args:
            levels: Grey levels from 0 to 255, of shape (readings,). They may repeat.
            readings: The luminance at each, in cd/m², of the same shape.

        Raises:
            DisplayError: If there are too few levels, or the readings fall by more than noise.
        """
        from scipy.interpolate import PchipInterpolator  # both are slow to import
        from scipy.optimize import isotonic_regression

        knots, index, counts = np.unique(levels, return_inverse=True, return_counts=True)
        if len(np.unique(knots.round())) < LEAST_LEVELS:
            raise DisplayError(
                f"a curve needs readings at {LEAST_LEVELS} or more levels; measure some more"
            )
        lowest = round(knots[0])
        highest = round(knots[-1])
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
        table_levels = np.arange(256.0)
        table_levels[: lowest + 1] = knots[0]
        table_levels[highest:] = knots[-1]
        table = PchipInterpolator(knots, roots)(table_levels) ** _ROOT
        return cls(np.maximum.accumulate(table), (lowest, highest))

    @classmethod
    def nominal(cls) -> "LuminanceCurve":
        """Return a typical desktop monitor's curve, for pilots on an unmeasured monitor."""
        return cls(0.5 + 199.5 * np.linspace(0, 1, 256) ** 2.2)

    @classmethod
    def uncorrected(cls) -> "LuminanceCurve":
        """Return the identity curve, under which a scene's luminances are plain grey levels."""
        return cls(np.arange(256.0))

    @property
    def black(self) -> float:
        """The least luminance that can be shown, in cd/m²."""
        return float(self.table[0])

    @property
    def white(self) -> float:
        """The greatest luminance that can be shown, in cd/m²."""
        return float(self.table[-1])

    def resolve(self, luminance: float | str) -> float:
        """Convert a config's luminance, which is a number, `black` or `white`, to cd/m²."""
        if isinstance(luminance, str):
            return self.black if luminance == "black" else self.white
        return luminance

    def level(self, luminance: ArrayLike) -> Array:
        """Find the grey level that shows a luminance.

        Args:
            luminance: In cd/m², of any shape. It is clipped to the monitor's range.

        Returns:
            Fractional levels, in the same shape. 10.25 means that a quarter of the pixels are at
            level 11 and the rest at level 10.
        """
        wanted = np.clip(luminance, self.black, self.white)
        lowest, highest = self.measured
        above = np.clip(np.searchsorted(self.table, wanted), lowest + 1, highest)
        low = self.table[above - 1]
        high = self.table[above]
        return np.asarray(above - 1 + (wanted - low) / np.maximum(high - low, 1e-300))

    @cached_property
    def inverse(self) -> Array:
        """The grey level, in 256ths, of each of TABLE_SIZE even steps from black to white."""
        levels = self.level(np.linspace(self.black, self.white, TABLE_SIZE))
        return np.asarray(np.rint(256 * levels), np.uint16)

    @property
    def inverses(self) -> tuple[Array, ...]:
        """The `inverse` through which each of the red, green and blue guns is corrected."""
        return (self.inverse,) * 3

    @property
    def guns_alike(self) -> bool:
        """Whether one curve corrects all three guns, so that a grey has three equal levels."""
        return all(inverse is self.inverse for inverse in self.inverses)

    def reach_problem(self, what: str, luminance: float | str) -> str | None:
        """Check that the monitor can show a luminance.

        Args:
            what: What the message says has this luminance, such as "the background".
            luminance: A number of cd/m², `black` or `white`.

        Returns:
            None if it can, or a message with the monitor's range.
        """
        if self.black <= self.resolve(luminance) <= self.white:
            return None
        return (
            f"{what} is {luminance:g} cd/m², but the monitor reaches {self.black:.4g} to "
            f"{self.white:.4g}; choose a luminance in that range, or adjust it and recalibrate"
        )

    def contrast_problem(self, background: float, contrast: float) -> str | None:
        """Check that the monitor can show a contrast on a background.

        Args:
            background: The background's luminance, in cd/m².
            contrast: A Michelson contrast, from 0 to 1.

        Returns:
            None if it can, or a message with the greatest contrast that it can show.
        """
        most = min(self.white - background, background - self.black) / (background or 1)
        if contrast <= most or most < 0:  # then it is the background that is refused
            return None
        return (
            f"a contrast of {contrast:g} on {background:g} cd/m² needs "
            f"{background * (1 - contrast):.4g} to {background * (1 + contrast):.4g} cd/m², but "
            f"the monitor reaches {self.black:.4g} to {self.white:.4g}; on this background the "
            f"contrast can be 0 to {np.floor(1000 * most) / 1000:g}"
        )


def by_gun(light: Light, times: float = 1.0) -> tuple[float, float, float]:
    """Give a light, or a multiple of it, as one number for each of red, green and blue."""
    if isinstance(light, tuple):
        return times * light[0], times * light[1], times * light[2]
    return (times * light,) * 3


def _pooled(levels: Array, luminances: Array) -> tuple[Array, Array]:
    """Take medians over neighbouring levels, which outvote noise and strays, and add both ends."""
    from scipy.interpolate import make_interp_spline  # slow to import

    def medians(values: Array) -> Array:
        return np.array([np.median(pool) for pool in np.array_split(values, _POOLS)])

    knots = medians(levels)
    roots = np.maximum(luminances, 0) ** (1 / _ROOT)
    rough = medians(roots)
    # On a slope a stray shifts the median by a whole level, so the slope is taken out first.
    pooled = rough + medians(roots - make_interp_spline(knots, rough, k=1)(levels))
    trend = np.maximum(make_interp_spline(knots, pooled, k=1)(levels), 0) ** _ROOT
    black = _end_luminance(luminances, trend)
    white = _end_luminance(luminances[::-1], trend[::-1])
    return np.r_[levels[0], knots, levels[-1]], np.r_[black, np.maximum(pooled, 0) ** _ROOT, white]


def _end_luminance(luminances: Array, trend: Array) -> float:
    """Keep the first reading, unless its three neighbours show it to be a stray."""
    rise = trend[0] - trend[1:4]
    miss = abs(luminances[0] - np.median(luminances[1:4] + rise))
    # A display that saturates loses the whole rise, so that much is no sign of a stray.
    is_stray = miss > abs(np.median(rise)) + _STRAY * np.ptp(trend)
    return float(trend[0] if is_stray else luminances[0])


def _bayer_matrix(size: int) -> Array:
    if size == 1:
        return np.zeros((1, 1), np.uint8)
    half = 4 * _bayer_matrix(size // 2)
    return np.block([[half, half + 2], [half + 3, half + 1]])


# A pixel takes the upper of its two levels if the fraction, in 256ths, exceeds its threshold.
# The pattern is fixed to the screen, so it adds no flicker and no motion.
DITHER = _bayer_matrix(16)
