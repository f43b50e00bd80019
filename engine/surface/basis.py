"""The shapes that add up to a surface.

Each dimension has a series of shapes: a constant, a tilt, a bow, and waves that are ever finer. A
*term* is a product of one shape from each dimension, and a surface is a weighted sum of terms.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from engine.arrays import Array, Columns
from engine.surface.axes import Axis

_SHAPES = 24  # of a numeric dimension; the finest has a period of a twelfth of the range
_TERMS = 400
_KNOTS = np.linspace(0, 1, 65)


class Basis:
    """The simplest terms over some dimensions, the constant first.

    Args:
        axes: The dimensions. With none, the only term is the constant.
        sums: Further terms that follow those, each a weighted sum of them: (sums, terms).

    Attributes:
        axes: As given.
        orders: Which shape of each dimension a term has, of shape (terms, dimensions).
        added: The indices of the further terms.
    """

    def __init__(self, axes: Sequence[Axis], sums: Array | None = None) -> None:
        self.axes = axes
        self.orders = np.zeros((1, 0), int)
        fineness = np.ones(1)
        for axis in axes:
            own = np.arange(len(axis.labels) or _SHAPES)
            pairs = np.outer(fineness, 1 + (own > 0 if axis.labels else own)).ravel()
            simplest = np.argsort(pairs, kind="stable")[:_TERMS]
            earlier, added = np.divmod(simplest, len(own))
            self.orders = np.column_stack([self.orders[earlier], added])
            fineness = pairs[simplest]
        self._sums = np.zeros((0, len(self.orders))) if sums is None else sums
        self.added = len(self.orders) + np.arange(len(self._sums))

    def at(self, columns: Columns, count: int) -> Array:
        """Give every term's value at `count` places, of shape (terms, places)."""
        values = np.ones((len(self.orders), count))
        for axis, orders in zip(self.axes, self.orders.T, strict=True):
            values *= shapes(axis, columns[axis.name]).T[orders]
        return np.vstack([values, self._sums @ values]) if len(self._sums) else values


def shapes(axis: Axis, values: Array) -> Array:
    """Give a dimension's shapes at some values, of shape (values, shapes). Each has an RMS of 1."""
    if axis.labels:
        return np.asarray(_contrasts(len(axis.labels))[values.astype(int)])
    unit = axis.to_unit(values)[:, None]
    waves = abs(unit - _KNOTS) ** 3 @ _spline_weights()[2:] + _line(unit) @ _spline_weights()[:2]
    return np.hstack([_line(unit), waves])


def _line(unit: Array) -> Array:
    return np.hstack([np.ones_like(unit), np.sqrt(12) * (unit - 0.5)])


@cache
def _spline_weights() -> Array:
    """The natural cubic splines that bend least for their size (Demmler & Reinsch, 1975).

    Each is a line plus a weighted sum of |x - knot|³. The line's two weights come first.
    """
    line = _line(_KNOTS[:, None])
    cubes = abs(_KNOTS[:, None] - _KNOTS) ** 3
    onto_line = np.linalg.pinv(line)
    off_line = np.eye(len(_KNOTS)) - line @ onto_line
    sizes, waves = np.linalg.eigh(off_line @ cubes @ off_line)
    greatest = slice(-1, -_SHAPES + 1, -1)
    # An eigenvector's sign differs between machines, and joint draws should not.
    weights = (waves * np.sign(waves[0]))[:, greatest] / sizes[greatest] * np.sqrt(len(_KNOTS))
    return np.vstack([-onto_line @ cubes @ weights, weights])


@cache
def _contrasts(count: int) -> Array:
    """A constant, and cosine contrasts that together treat every label alike."""
    contrasts = np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(count) + 0.5, range(count)) / count)
    contrasts[:, 0] = 1
    return np.asarray(contrasts)
