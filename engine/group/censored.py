"""Means and tests of estimates among which some are censored, as they are at floor and ceiling.

A censored estimate counts at its posterior median. That grows with its parameter's range, so every
test is made again with each such estimate at the one limit that its data give. A cell in which
most estimates are censored on one side has only that limit, and so has any test that rests on it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from engine.arrays import Array, wrap
from engine.group.binomial import Proportions
from engine.group.contrasts import Effect
from engine.group.means import CellMeans, FTest
from engine.inference.proportions import Z95

ALPHA = 0.05  # the level at which an effect is called clear
_MOSTLY = 0.75  # a cell is open on a side on which more than this share of its estimates are


class Contrasts(NamedTuple):
    """Weighted sums of the cells' means. Each array is of shape (contrasts,).

    Attributes:
        estimate: The sum that is tested. Over an open cell, censored estimates are at their limits.
        low: The low end of its 95% interval; infinite if an open cell could lower it at will.
        high: The high end, likewise.
        t: Its statistic; NaN if it cannot be tested.
        df: The degrees of freedom of that.
        p: The two-sided p, against 0.
        p_at_limits: The same with each censored estimate at its limit; 1 if the sign then changes.
    """

    estimate: Array
    low: Array
    high: Array
    t: Array
    df: Array
    p: Array
    p_at_limits: Array


class CensoredMeans:
    """The cells' means for one quantity, on the scale on which it is tested.

    Args:
        estimates: Of shape (subjects, cells), with NaN where a subject has none.
        low: The low end of each one's 95% interval; NaN if it has none.
        high: The high end.
        sides: 1 where an estimate is censored above, −1 where it is below, and otherwise 0.
        level_only: Whether a subject who is censored alike in all their cells adds only to the
            overall level, and not to the differences between cells.
        period: If the estimates are angles, a difference of two cells goes the shorter way round.
        trials: If they are observed proportions, how many trials each is of.

    Attributes:
        means: With each censored estimate at its median.
        open_sides: The side on which each cell is open, as in `sides`: (cells,).
    """

    def __init__(
        self,
        estimates: Array,
        low: Array,
        high: Array,
        sides: Array,
        level_only: bool = True,
        period: float | None = None,
        trials: Array | None = None,
    ) -> None:
        present = np.isfinite(estimates)
        errors = (high - low) / (2 * Z95)
        cells_each = present.sum(axis=1)
        alike = (np.abs(sides.sum(axis=1)) == cells_each) & (cells_each > 1) & level_only
        self.means = self._at_limits = CellMeans.of(estimates, errors, alike)
        if sides.any():
            limits = np.select([sides > 0, sides < 0], [low, high], estimates)
            self._at_limits = CellMeans.of(limits, errors, alike)
        above, below = ((sides == side).sum(axis=0) / present.sum(axis=0) for side in (1, -1))
        self.open_sides = (above > _MOSTLY).astype(int) - (below > _MOSTLY)
        self._period = period
        self._counts = None
        if trials is not None and not self.means.of_population:
            totals = np.nansum(trials, axis=0)
            self._counts = Proportions(np.rint(self.means.values * totals), totals)

    def contrasts(self, weights: Array) -> Contrasts:
        """Estimate and test weighted sums, from weights of shape (contrasts, cells)."""
        usual = self.means.t_tests(weights)
        if self._counts:
            z, low, high = self._counts.z_tests(weights)
            p = 2 * special.ndtr(-np.abs(z))
            return Contrasts(usual.value, low, high, z, np.full(len(z), np.inf), p, p)
        if self._period:
            is_pair = ((weights != 0).sum(axis=1) == 2) & np.isclose(np.ptp(weights, axis=1), 2)
            shorter = np.where(is_pair, wrap(usual.value, self._period), usual.value)
            usual = usual._replace(value=shorter)
        limited = usual if self._at_limits is self.means else self._at_limits.t_tests(weights)
        may_rise = (weights * self.open_sides > 0).any(axis=1)
        may_fall = (weights * self.open_sides < 0).any(axis=1)
        is_open = may_rise | may_fall
        low, high = np.where(is_open, limited.interval, usual.interval)
        # An open contrast can be told from 0 only if its one limit already lies beyond 0.
        hopeless = (may_rise & (limited.value <= 0)) | (may_fall & (limited.value >= 0))
        t, df, p = (
            np.where(hopeless, np.nan, np.where(is_open, at_limits, at_medians))
            for at_limits, at_medians in zip(
                (limited.t, limited.df, limited.p), (usual.t, usual.df, usual.p), strict=True
            )
        )
        at_limits = np.where(limited.value * usual.value < 0, 1.0, limited.p)
        return Contrasts(
            estimate=np.where(is_open & ~hopeless, limited.value, usual.value),
            low=np.where(may_fall, -np.inf, low),
            high=np.where(may_rise, np.inf, high),
            t=t,
            df=df,
            p=p,
            p_at_limits=np.where(np.isnan(p), np.nan, at_limits),
        )

    def effect(self, effect: Effect) -> tuple[FTest, float]:
        """Test an effect of the testable cells.

        Returns:
            The test, and its p with each censored estimate at its limit. Over an open cell, a main
            effect of several levels has the weakest test that the limits allow. An interaction
            could be the work of the range alone, so it has NaN throughout, as has an effect of open
            cells only.
        """
        weights = self.spread(effect.contrasts)
        if len(weights) == 1:
            one = self.contrasts(weights)
            test = FTest(float(one.t[0] ** 2), 1.0, float(one.df[0]), float(one.p[0]))
            return test, float(one.p_at_limits[0])
        if self._counts:
            test = self._counts.f_test(weights)
            return test, test.p
        sides = self.open_sides[weights.any(axis=0)]
        if sides.any() and (effect.factors[1:] or not np.ptp(sides)):
            return FTest(np.nan, np.nan, np.nan, np.nan), np.nan
        usual = self.means.f_test(weights)
        limited = self._most_alike(weights).f_test(weights)
        return (limited if sides.any() and limited.p > usual.p else usual), limited.p

    def _most_alike(self, weights: Array) -> CellMeans:
        """Move the open cells beyond their limits, as far as that makes an effect smaller."""
        means = self._at_limits
        if not self.open_sides.any():
            return means
        moves = scipy.optimize.nnls(weights * self.open_sides, -weights @ means.values)[0]
        return replace(means, values=means.values + moves * self.open_sides)

    def spread(self, weights: Array) -> Array:
        """Turn weights on the testable cells, (contrasts, those), into weights on all the cells."""
        spread = np.zeros((len(weights), len(self.open_sides)))
        spread[:, self.means.testable] = weights
        return spread
