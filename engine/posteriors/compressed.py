"""A large table made small, for estimating every candidate's gain.

A model is smooth in each parameter and in the stimulus, so a few singular vectors along each axis
hold nearly all of it (a Tucker decomposition). What they miss is kept too, as a bound.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from engine.arrays import Array, chunks

_RMS_ERROR = 5e-6  # that each axis may add to the entries
_FINE_RMS_ERROR = 5e-7  # for entropies, whose small differences are the gains
_ROUNDING = 5e-6  # of float32 sums whose terms have both signs
_LONGEST_AXIS = 2000  # past this, singular vectors take too long to find
_LEAST_CELLS = 500_000
_LEAST_SAVING = 5


class CompressedTable(NamedTuple):
    """A table of shape (columns, points), where the points form a grid.

    Attributes:
        vectors: Those of each of the grid's axes, padded: (axes, rank, length).
        sizes: Each axis's own length and rank.
        terms: The products of those vectors that matter: (terms, [first axis, the others]).
        core: The weight of each term, of shape (the columns' rank, terms).
        columns: The columns' vectors, of shape (rank, columns).
        errors: The most by which any entry is off at each point: (first axis, the others).
    """

    vectors: Array
    sizes: Array
    terms: Array
    core: Array
    columns: Array
    errors: Array

    @classmethod
    def of(cls, table: Array, shape: tuple[int, ...]) -> "CompressedTable | None":
        """Compress a table whose points have this shape, unless that would save little."""
        if len(shape) < 2 or table.size < _LEAST_CELLS or max(len(table), *shape) > _LONGEST_AXIS:
            return None
        table = np.asarray(table, float)
        columns = _vectors(table @ table.T, table.size)
        axes = []
        core = (columns.T @ table).reshape(-1, *shape)
        for axis in range(1, core.ndim):
            others = [other for other in range(core.ndim - 1) if other != axis - 1]
            products = np.sum([np.tensordot(part, part, (others, others)) for part in core], axis=0)
            axes.append(_vectors(products, table.size))
        small = np.array([_along_each(part, axes) for part in core])
        power = np.einsum("ij,ij->j", small, small)
        order = power.argsort()
        dropped = order[power[order].cumsum() < table.size * _RMS_ERROR**2]
        small[:, dropped] = 0
        terms = np.setdiff1d(order, dropped)
        if len(core) * len(terms) > table.size / _LEAST_SAVING:
            return None
        rebuilt = core.reshape(len(core), -1)
        for part, out in zip(small, rebuilt, strict=True):
            out[:] = _along_each(part, [vectors.T for vectors in axes])
        errors = np.empty(table.shape[1])
        for part in chunks(len(errors), len(table)):
            errors[part] = np.abs(columns @ rebuilt[:, part] - table[:, part]).max(axis=0)
        sizes = np.array([vectors.shape for vectors in axes], np.int64)
        padded = np.zeros((len(axes), *sizes.max(axis=0)[::-1]), np.float32)
        for into, vectors in zip(padded, axes, strict=True):
            into[: vectors.shape[1], : len(vectors)] = vectors.T
        places = np.column_stack(np.divmod(terms, math.prod(sizes[1:, 1]))).astype(np.int32)
        parts = (small[:, terms], columns.T, (errors + _ROUNDING).reshape(shape[0], -1))
        return cls(padded, sizes, places, *(np.ascontiguousarray(p, np.float32) for p in parts))


def few_rows(parts: Iterable[Array], cells: int) -> Array:
    """Give orthonormal rows that span all the parts, each of shape (length, any), very closely."""
    products = np.asarray(sum(part @ part.T for part in parts))
    return np.ascontiguousarray(_vectors(products, cells, _FINE_RMS_ERROR).T)


def _vectors(products: Array, cells: int, error: float = _RMS_ERROR) -> Array:
    """Give the singular vectors that matter along one axis, from that axis's Gram matrix."""
    power, vectors = np.linalg.eigh(products)
    return np.ascontiguousarray(vectors[:, np.abs(power).cumsum() > cells * error**2])


def _along_each(values: Array, matrices: list[Array]) -> Array:
    """Multiply each axis by its matrix in turn. Each goes to the back, so their order returns."""
    for matrix in matrices:
        values = values.reshape(len(matrix), -1).T.dot(matrix)
    return values.ravel()
