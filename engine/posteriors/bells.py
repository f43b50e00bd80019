"""A model's densities for every candidate stimulus at every point, in a form that is quick to mix.

The Gaussian and the von Mises density are both *bells*. With a response r placed in a plane, on a
line or on the unit circle,

    density(r) = floor + height × exp(−sharpness × |r − (x, y)|²)

and the kernel mixes those. Any other density is mixed by NumPy, from its own `log_density`.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from engine.arrays import Array, Columns, chunks, entropy, take
from engine.models.candidates import Candidates
from engine.models.densities import Density, Gaussian, VonMises
from engine.models.measured import Continuous
from engine.models.model import Model
from engine.posteriors.loading import kernel

_REACH = 5.5  # SDs on each side of a Gaussian's mean
_ONE_SD = 0.1587  # of a Gaussian's probability lies below its mean less one SD


@dataclass(frozen=True)
class Sample:
    """Weighted points that stand for a posterior, in groups.

    Attributes:
        points: Their numbers among the posterior's points, flattened.
        weights: These sum to 1.
        ends: Where each group ends.
    """

    points: Array
    weights: Array
    ends: Array


class DensityTable:
    """The numbers that fix a model's density at each candidate stimulus and point.

    Each is kept only along the parameters that it depends on, so the table is usually small.

    Args:
        model: Its likelihood is a `Continuous`.
        candidates: The stimuli.
        points: The free parameters' values, which broadcast.

    Attributes:
        has_bells: Whether the kernel mixes its densities.
        period: One turn, if responses lie on a circle.
    """

    def __init__(self, model: Model, candidates: Candidates, points: Columns) -> None:
        assert isinstance(model.likelihood, Continuous)
        self._example = model.likelihood.example
        self.has_bells = has_bells(model)
        self.period = model.likelihood.period
        shape = np.broadcast_shapes((1,), *(values.shape for values in points.values()))
        parts = []  # of the candidates, each with its rows and its coefficients
        for rows in chunks(len(candidates), math.prod(shape) // 4):
            stimuli = take(candidates.columns, rows)
            crossed = {k: values.reshape(-1, *[1] * len(shape)) for k, values in stimuli.items()}
            density = model.result(crossed, points)
            assert isinstance(density, Density)
            parts.append((rows, _bell(density) if self.has_bells else density.components()))
        blocks: list[Array] = []
        places = []
        for arrays in zip(*(coefficients for _, coefficients in parts), strict=True):
            own = np.broadcast_shapes((1,) * len(shape), *(a.shape[-len(shape) :] for a in arrays))
            block = np.empty((len(candidates), *own), arrays[0].dtype)
            for (rows, _), array in zip(parts, arrays, strict=True):
                block[rows] = array
            columns = sum(b.shape[1] for b in blocks) + np.arange(math.prod(own), dtype=np.int32)
            places.append(np.broadcast_to(columns.reshape(own), shape).ravel())
            blocks.append(block.reshape(len(candidates), -1))
        self._values = np.hstack(blocks)  # (candidates, columns)
        self._places = np.stack(places, axis=1)  # (points, coefficients)

    @property
    def memory_bytes(self) -> int:
        """Its size."""
        return int(self._values.nbytes + self._places.nbytes)

    def outline(self, points: Array) -> Array:
        """Give some densities' centres, rough SDs, and low and high ends: (4, candidates, points).

        On a circle they are in radians, and the ends mean nothing.
        """
        coefficients = self._coefficients(slice(None), points)
        if self.has_bells:
            x, y, sharpness = coefficients[:3]
            centre = np.arctan2(y, x) if self.period else x
            sd = 1 / np.sqrt(2 * sharpness + (0.3 if self.period else 0))  # finite if κ is 0
            return np.stack([centre, sd, centre - _REACH * sd, centre + _REACH * sd])
        if self.period:  # nothing is known of its shape, and a great SD gives even nodes
            return np.multiply.outer([0.0, 10, 0, 0], np.ones(coefficients.shape[1:]))
        density = self._example.with_components(coefficients)
        low, centre, high = density.quantile(np.reshape([_ONE_SD, 0.5, 1 - _ONE_SD], (3, 1, 1)))
        sd = np.minimum(centre - low, high - centre)
        return np.stack(np.broadcast_arrays(centre, sd, *density.span(), coefficients[0])[:4])

    def mix(self, rows: Array, sample: Sample, nodes: Array, widths: Array) -> tuple[Array, Array]:
        """Predict the response to some candidates.

        Args:
            rows: The candidates.
            sample: The points whose densities are mixed.
            nodes: Each candidate's responses, in radians on a circle, of shape (rows, nodes).
            widths: The stretch of responses that each node stands for.

        Returns:
            Each node's probability, (rows, nodes), and the entropy that is left, on average, once
            the group is known, (rows,).
        """
        predictions = np.empty(nodes.shape)
        if self.has_bells:
            plane = np.zeros((len(rows), 3, nodes.shape[1]), np.float32)
            plane[:, 0] = np.cos(nodes) if self.period else nodes
            plane[:, 1] = np.sin(nodes) if self.period else 0
            plane[:, 2] = widths
            places = self._places[sample.points]
            return predictions, kernel().mix_bells(
                self._values, rows, places, sample.weights, sample.ends, plane, predictions
            )
        responses = nodes * (self.period / (2 * np.pi) if self.period else 1.0)
        starts = np.concatenate([[0], sample.ends[:-1]])
        shares = np.add.reduceat(sample.weights, starts)
        entropies = np.empty(len(rows))
        for part in chunks(len(rows), nodes.shape[1] * len(sample.points)):
            density = self._example.with_components(self._coefficients(rows[part], sample.points))
            with np.errstate(all="ignore"):
                masses = np.exp(density.log_density(responses[part].T[..., None].astype(float)))
            masses = np.nan_to_num(masses, posinf=0) * widths[part].T[..., None] * sample.weights
            masses = np.add.reduceat(masses, starts, axis=2) + 1e-300  # (nodes, rows, groups)
            masses /= masses.sum(axis=0)
            predictions[part] = (masses @ shares).T
            entropies[part] = entropy(masses) @ shares
        return predictions, entropies

    def _coefficients(self, rows: Array | slice, points: Array) -> Array:
        """Of shape (coefficients, rows, points)."""
        return np.asarray(self._values[rows].take(self._places[points].T, axis=1).swapaxes(0, 1))


def has_bells(model: Model) -> bool:
    """Say whether a model's densities are bells. A lab's subclass may have any shape."""
    likelihood = model.likelihood
    return isinstance(likelihood, Continuous) and type(likelihood.example) in (Gaussian, VonMises)


def _bell(density: Density) -> list[Array]:
    """Give x, y, sharpness, height and floor. On a circle, the density is per turn."""
    if isinstance(density, VonMises):
        angle = density.mean * (2 * np.pi / density.period)
        height = (1 - density.guess) / special.i0e(density.kappa)
        bell = [np.cos(angle), np.sin(angle), density.kappa / 2, height, density.guess]
    else:
        mean, sd = density.components()
        bell = [mean, 0, 0.5 / sd**2, 1 / sd, 0]
    return [np.asarray(coefficient, np.float32) for coefficient in bell]
