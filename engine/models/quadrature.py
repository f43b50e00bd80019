"""Cumulative probabilities and quantiles of densities that have no formula for them."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Array

NODES = 721


@dataclass(frozen=True)
class Integral:
    """The integral of one or more densities, each from the first of its own nodes.

    Attributes:
        nodes: Ascending places, of shape (nodes, *shape).
        masses: The probability below each of them.
    """

    nodes: Array
    masses: Array

    @classmethod
    def of(cls, nodes: Array, densities: Array) -> "Integral":
        """Integrate densities at their nodes by the trapezium rule."""
        strips = np.diff(nodes, axis=0) * (densities[1:] + densities[:-1]) / 2
        return cls(nodes, np.concatenate([np.zeros_like(strips[:1]), strips.cumsum(axis=0)]))

    @property
    def total(self) -> Array:
        """The probability over all the nodes."""
        return np.asarray(self.masses[-1])

    def below(self, places: Array) -> Array:
        """Give the share of the total below some places, which broadcast with the shape."""
        return np.asarray(_interpolate(places, self.nodes, self.masses) / (self.total + 1e-300))

    def quantile(self, shares: Array) -> Array:
        """Give the places below which these shares of the total lie."""
        return _interpolate(shares * self.total, self.masses, self.nodes)


def _interpolate(x: Array, xs: Array, ys: Array) -> Array:
    """As np.interp along the first axis, for many curves at once."""
    if xs.ndim == 1:
        return np.asarray(np.interp(x, xs, ys))
    curves = np.arange(xs[0].size).reshape(xs.shape[1:])
    x, curves = np.broadcast_arrays(x, curves)
    xs = xs.reshape(len(xs), -1)
    ys = ys.reshape(len(ys), -1)
    left = np.zeros(x.shape, int)
    right = np.full(x.shape, len(xs) - 1)
    for _ in range(len(xs).bit_length()):  # a binary search
        middle = (left + right) // 2
        is_past = xs[middle, curves] <= x
        left = np.where(is_past, np.minimum(middle, len(xs) - 2), left)
        right = np.where(is_past, right, np.maximum(middle, 1))
    width = np.maximum(xs[right, curves] - xs[left, curves], 1e-300)
    share = np.clip(x - xs[left, curves], 0, width) / width
    return np.asarray(ys[left, curves] + share * (ys[right, curves] - ys[left, curves]))
