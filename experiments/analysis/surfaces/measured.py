"""The places at which the cells of a study can be averaged and compared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.arrays import Array
from experiments.analysis.surfaces.fits import SurfaceFit

_ENOUGH = 0.25  # of the places


class Measured(NamedTuple):
    """The places that are left out, by the reason for it. Each array has an entry for every place.

    Attributes:
        untested: Some subject's trials do not reach the place, or some cell has none around it.
        beyond: Some cell's threshold there lies beyond the levels that were shown.
    """

    untested: Array
    beyond: Array

    @property
    def places(self) -> Array:
        """Whether each place is kept."""
        return np.asarray(~(self.untested | self.beyond))


def spanned_by_most(fits: Sequence[SurfaceFit]) -> Array:
    """Say whether each place is within the range of the trials, for over half of some fits."""
    return np.asarray(np.mean([fit.spanned for fit in fits], axis=0) > 0.5)


def spanned_by_all(fits: Sequence[SurfaceFit]) -> Array:
    """Say whether each place is within the range of the trials, for every one of some fits.

    Only such places are tested. Beyond its trials a surface levels off, so even a few subjects'
    extrapolations would make their group differ from another.
    """
    return np.asarray(np.all([fit.spanned for fit in fits], axis=0))


def skipped_by_all(fits: Sequence[SurfaceFit]) -> Array:
    """Say whether each place has a level that every one of some fits only interpolates."""
    return np.asarray(np.all([fit.skipped for fit in fits], axis=0))


def sides_of_most(fits: Sequence[SurfaceFit]) -> Array:
    """Give 1 or −1 at each place where over half of some fits are above or below the range."""
    sides = np.array([fit.band.sides for fit in fits])
    above, below = ((sides == side).mean(axis=0) > 0.5 for side in (1, -1))
    return np.asarray(above.astype(int) - below)


def measured_places(size: int, fits: Sequence[SurfaceFit]) -> Measured:
    """Find which of `size` places were not measured in every cell of the fits that count."""
    cells: dict[tuple[str, ...], list[SurfaceFit]] = {}
    for fit in fits:
        cells.setdefault(tuple(fit.sample.cell.values()), []).append(fit)
    tested = np.ones(size, bool)
    near = np.ones(size, bool)
    for own in cells.values():
        tested &= spanned_by_all(own)
        near &= np.any([fit.band.trials_near for fit in own], axis=0) & ~skipped_by_all(own)
    # In many dimensions, most places lie among the trials and yet have none near.
    if (tested & near).sum() >= _ENOUGH * tested.sum():
        tested &= near
    beyond = np.zeros(size, bool)
    for own in cells.values():
        outside = tested & (sides_of_most(own) != 0)
        # A cell that is beyond the range nearly everywhere is censored as a whole instead.
        if outside.sum() <= (1 - _ENOUGH) * tested.sum():
            beyond |= outside
    return Measured(~tested, beyond & (tested & ~beyond).any())
