"""The ways in which some subjects' surfaces differ from their mean."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from engine.arrays import Array
from engine.group.censored import ALPHA
from experiments.analysis.surfaces.fits import SurfaceFit
from experiments.analysis.surfaces.grid import SurfaceGrid

# Smaller shapes hardly move the mean, and each one that is kept slows the fit.
_MOST_SHAPES = 24
_LEAST_SHAPE = 0.02  # as a share of the largest one's SD
_ROUNDS = 20  # of fitting the shared shape and the subjects' heights in turn


def filled_in(fits: Sequence[SurfaceFit]) -> Array:
    """Give each fit's thresholds, of shape (fits, places), with the least extrapolation.

    Beyond its trials a surface levels off. Where other subjects' trials did reach, it takes their
    shape instead, at its own height.
    """
    estimates = np.array([fit.band.estimate for fit in fits])
    known = _known(fits)
    heights = np.zeros((len(fits), 1))
    for _ in range(_ROUNDS):
        shape = (estimates - heights).mean(axis=0, where=known)
        heights = (estimates - shape).mean(axis=1, where=known, keepdims=True)
    return np.where(known, estimates, heights + shape)


def filling_margin(fits: Sequence[SurfaceFit], surfaces: Array) -> Array:
    """Give the 95% margin to add to the scatter's, for a mean of some fits' `filled_in` surfaces.

    Where only some subjects were tested, the shape is a mean of those few, and the others only
    repeat it. The margin is NaN where one subject alone was tested.
    """
    shapes = surfaces - surfaces.mean(axis=1, keepdims=True)
    everyone = len(fits)
    tested = _known(fits).sum(axis=0)
    freedom = np.where(tested > 1, tested - 1, np.nan)
    variance = shapes.var(axis=0) * everyone / freedom
    # The mean of those tested has 1 / tested of that variance, and the scatter shows only a part.
    lacking = 1 / tested - freedom / (everyone * max(1, everyone - 1))
    margin = special.stdtrit(freedom, 1 - ALPHA / 2) * np.sqrt(variance * lacking.clip(0))
    return np.where(tested < everyone, margin, 0)


def _known(fits: Sequence[SurfaceFit]) -> Array:
    """Say which of (fits, places) are not filled in. Where no one was tested, none can be."""
    spanned = np.array([fit.spanned for fit in fits])
    return np.asarray(spanned | ~spanned.any(axis=0) | ~spanned.any(axis=1, keepdims=True))


def quadratic_weights(grid: SurfaceGrid, surfaces: Array) -> Array:
    """Fit a quadratic to each of (surfaces, places), and give its weight of each basis term."""
    return _weights(grid, surfaces, grid.model.basis.orders.sum(axis=1) <= 2)


def departures(grid: SurfaceGrid, surfaces: Array) -> Array:
    """Give the shapes by which some subjects' surfaces differ, as `SurfaceModel` takes them.

    They are the leading principal components of the surfaces. A subject with few trials has a
    surface that is too like the others, so each term of a quadratic may also vary by itself.
    """
    about_mean = (surfaces - surfaces.mean(axis=0)) / np.sqrt(len(surfaces) - 1)
    broad = np.sqrt((quadratic_weights(grid, about_mean) ** 2).sum(axis=0))
    # Between the places, a shape follows the smoothest curve that passes through them.
    whole = _weights(grid, about_mean, 1 / (1 + grid.model.basis.orders).prod(axis=1) ** 2)
    root = np.vstack([whole, np.diag(broad)[broad > 0]])
    _, sds, shapes = np.linalg.svd(root, full_matrices=False)
    kept = max(1, min(_MOST_SHAPES, np.count_nonzero(sds > _LEAST_SHAPE * sds[0])))
    return np.asarray((sds[:, None] * shapes)[:kept])


def _weights(grid: SurfaceGrid, surfaces: Array, scales: Array) -> Array:
    """Of the weights that fit best, give those that are smallest in proportion to their scales."""
    terms = grid.model.basis.at(grid.places, grid.size).T * scales
    return np.asarray(np.linalg.lstsq(terms, surfaces.T, rcond=1e-6)[0].T * scales)
