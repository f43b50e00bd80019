"""A model's predictions for every candidate stimulus at every point of a grid or of particles.

Guess and lapse rates only shift and scale a curve, so a point is a *linear* point l
and a *core* point n together, and

    P(outcome k | stimulus x, points l and n) = offset[k, l] + scale[l] * core[x, k, n]

Only the core is tabulated. Particles have a single linear point.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.arrays import Array, Columns, aligned_zeros, chunks, entropy, take
from engine.models.candidates import Candidates
from engine.models.measured import Measured
from engine.models.model import Model
from engine.posteriors.bells import DensityTable
from engine.posteriors.compressed import CompressedTable, few_rows

_CACHE_BYTES = 96 * 2**20
_EXACT = 1e-9
_NEGLIGIBLE = 1e-12  # smaller float32 entries become zero, which keeps subnormal products out
_MIXED_LINEAR_POINTS = range(8, 500)  # fewer would save little, and more are slow to mix
_MIXING_ROUNDING = 2.5e-7  # of float32 sums
_MANY_ENTROPIES = 500_000
_ORDER_BITS = 8  # of each parameter's rank, which say what points are neighbours
_LANES = 8  # float32 rows are padded to a whole number of vector registers


@dataclass(frozen=True)
class LinearFactors:
    """How the linear points shift and scale the core.

    Attributes:
        shape: The lengths of the points' leading axes, which make up the linear points.
        base: The linear point at which the model is the core itself.
        offset: What each adds to a probability, of shape (outcomes, linear points).
        scale: What each multiplies the core by, of shape (linear points,).
    """

    shape: tuple[int, ...]
    base: int
    offset: Array
    scale: Array

    @classmethod
    def none(cls, outcomes: int) -> "LinearFactors":
        """Give the factors of a model that has no linear parameter."""
        return cls((), 0, np.zeros((outcomes, 1)), np.ones(1))

    def hold_for(self, probabilities: Array) -> bool:
        """Say whether they reproduce probabilities of shape (outcomes, stimuli, *points)."""
        given = probabilities.reshape(*probabilities.shape[:2], len(self.scale), -1)[1:]
        rebuilt = (
            self.offset[1:, None, :, None] + self.scale[:, None] * given[:, :, self.base, None]
        )
        return bool(np.abs(rebuilt - given).max() <= _EXACT)


@dataclass(frozen=True)
class TargetGroups:
    """The points that share each value of a rule's target parameters.

    Attributes:
        linear: Each linear point's group.
        members: The core points of each group, padded with -1: int32, (groups, largest size).
    """

    linear: Array
    members: Array

    @classmethod
    def labelled(cls, linear: Array, core: Array) -> "TargetGroups":
        """Gather the points by a whole-number label for each linear and each core point."""
        _, groups, sizes = np.unique(core, return_inverse=True, return_counts=True)
        members = np.full((len(sizes), sizes.max()), -1, np.int32)
        members[np.arange(sizes.max()) < sizes[:, None]] = groups.argsort(kind="stable")
        return cls(linear.astype(np.int64), members)


@dataclass(frozen=True)
class Entropies:
    """The response's entropy at every point and stimulus: the psi rule then needs no logarithms.

    It changes smoothly with a lapse rate, so a few mixtures of the linear points stand for all.

    Attributes:
        mixtures: Of shape (mixtures, linear points); None if each stands for itself.
        table: Of shape (mixtures × core points, stimuli, padded). No entry passes log(outcomes).
        errors: The most by which an entropy is off at each linear point.
    """

    mixtures: Array | None
    table: Array
    errors: Array


class PredictionTable:
    """A model's predictions, in each of the forms that the kernel reads.

    A form is worked out when it is first needed, and then serves every track of the design.

    Args:
        model: It is called with NumPy arrays, so a user's is as fast as a built-in one.
        candidates: The stimuli.
        points: The free parameters' values, which broadcast, with the linear axes first.
        factors: How the linear points act.

    Attributes:
        shape: The numbers of linear and of core points.
        keeps_exact: Whether `exact` is kept whole. Many particles work out its rows as needed.
    """

    keeps_exact = True

    def __init__(
        self, model: Model, candidates: Candidates, points: Columns, factors: LinearFactors
    ) -> None:
        self.model = model
        self.candidates = candidates
        self.points = points
        self.factors = factors
        self._points_shape = np.broadcast_shapes((1,), *(v.shape for v in points.values()))
        self.shape = (len(factors.scale), math.prod(self._points_shape) // len(factors.scale))
        self._stored = slice(1 if model.outcomes == 2 else 0, None)  # the outcomes in `exact`
        self._rows: dict[tuple[float, ...], Array | None] = {}
        self._groups: dict[tuple[str, ...], TargetGroups] = {}
        self._neighbours: dict[tuple[str, ...], Array] = {}

    def row(self, stimulus: Mapping[str, float]) -> Array | None:
        """Give any stimulus's row, as in `exact`; None if the factors fail at that stimulus."""
        key = tuple(stimulus.values())
        if key not in self._rows:
            if 8 * self.shape[1] * (self.model.outcomes - 1) * len(self._rows) > _CACHE_BYTES:
                self._rows.popitem()
            columns = {name: np.array([value]) for name, value in stimulus.items()}
            table = self.model.table(columns, self.points).reshape(-1, *self.shape)
            holds = not self.factors.shape or self.factors.hold_for(table[:, None])
            self._rows[key] = table[self._stored, self.factors.base].copy() if holds else None
        return self._rows[key]

    @cached_property
    def exact(self) -> Array:
        """The core in float64: (stimuli, outcomes, core points), with only the second of two."""
        base = np.unravel_index(self.factors.base, self.factors.shape)
        points = {}
        for name, values in self.points.items():
            # Hold the linear axes at the base. A parameter's length is 1 on all axes but its own.
            index = tuple(min(i, size - 1) for i, size in zip(base, values.shape, strict=False))
            points[name] = values[index]
        outcomes = len(range(self.model.outcomes)[self._stored])
        table = aligned_zeros((len(self.candidates), outcomes, self.shape[1]))
        for rows, slab in slabs(self.model, self.candidates, points):
            table[rows] = slab[self._stored].swapaxes(0, 1)
        return table

    def exact_rows(self, rows: Array) -> tuple[Array, Array]:
        """Give a table like `exact` that holds these candidates, and their rows in it."""
        if self.keeps_exact:
            return self.exact, rows
        stimuli = take(self.candidates.columns, rows)
        probabilities = self.model.table(stimuli, self.points)[self._stored]
        return np.ascontiguousarray(probabilities.swapaxes(0, 1)), np.arange(len(rows))

    @cached_property
    def rough(self) -> Array:
        """The core in float32: (core points, outcomes after the first × stimuli, padded)."""
        count = len(self.candidates)
        table = _padded(self.shape[1], count * (self.model.outcomes - 1))
        if not self.keeps_exact:
            for rows, slab in slabs(self.model, self.candidates, self.points):
                for place, probabilities in enumerate(slab[1:]):
                    table[:, place * count :][:, rows] = _flushed(probabilities).T
            return table
        later = self._later_outcomes()
        for part in chunks(self.shape[1], 4 * len(later)):
            table[part, : len(later)] = _flushed(later[:, part]).T
        return table

    @cached_property
    def compressed(self) -> CompressedTable | None:
        """A far smaller stand-in for `rough`, if the model is smooth enough to have one."""
        core_shape = self._points_shape[len(self.factors.shape) :]
        if (self.factors.scale < 0).any() or len(core_shape) < 2:
            return None
        return CompressedTable.of(self._later_outcomes(), core_shape)

    def _later_outcomes(self) -> Array:
        """Give the core as (outcomes after the first × stimuli, core points)."""
        return self.exact[:, 1 - self.model.outcomes :].swapaxes(0, 1).reshape(-1, self.shape[1])

    @cached_property
    def entropies(self) -> Entropies:
        """The response's entropy at every point and stimulus."""
        linear, core = self.shape
        cells = linear * core * len(self.candidates)
        if linear not in _MIXED_LINEAR_POINTS or cells < _MANY_ENTROPIES:
            table = _padded(linear * core, len(self.candidates))
            for rows, part in self._entropy_slabs():
                table[:, rows] = _flushed(part.reshape(len(table), -1))
            return Entropies(None, table, np.zeros(linear))
        mixtures = few_rows((part for _, part in self._entropy_slabs()), cells)
        table = _padded(len(mixtures) * core, len(self.candidates))
        errors = np.zeros(linear)
        for rows, part in self._entropy_slabs():
            mixed = mixtures @ part
            errors = np.maximum(errors, np.abs(mixtures.T @ mixed - part).max(axis=1))
            table[:, rows] = _flushed(mixed.reshape(len(table), -1))
        # Scaled alike, the fainter mixtures have small weights, and most of those are skipped.
        by_mixture = table.reshape(len(mixtures), -1)
        sizes = np.maximum(by_mixture.max(axis=1), -by_mixture.min(axis=1))[:, None] + _NEGLIGIBLE
        sizes /= math.log(self.model.outcomes)
        by_mixture /= sizes
        return Entropies((mixtures * sizes).astype(np.float32), table, errors + _MIXING_ROUNDING)

    def _entropy_slabs(self) -> Iterator[tuple[slice, Array]]:
        """Yield a few candidates' rows, with entropies: (linear points, core points × rows)."""
        for rows, slab in slabs(self.model, self.candidates, self.points):
            yield rows, entropy(slab).T.reshape(self.shape[0], -1)

    @cached_property
    def densities(self) -> DensityTable:
        """For a continuous response, this is the only form."""
        return DensityTable(self.model, self.candidates, self.points)

    def neighbours(self, targets: tuple[str, ...]) -> Array:
        """Give the `members` of `groups`, with like groups, and like members, next to each other.

        With no targets there is one group. The table must have no linear points.
        """
        if targets not in self._neighbours:
            every = np.arange(self.shape[1])[None]
            members = self.groups(targets).members if targets else every
            others = self._z_order([name for name in self.points if name not in targets])
            members = np.take_along_axis(members, others[members].argsort(kind="stable"), axis=1)
            of_groups = self._z_order([name for name in self.points if name in targets])
            self._neighbours[targets] = members[of_groups[members[:, 0]].argsort(kind="stable")]
        return self._neighbours[targets]

    def _z_order(self, names: list[str]) -> Array:
        """Give each point's place on Morton's curve through these parameters, and then infinity."""
        places = np.zeros(self._points_shape)
        for axis, name in enumerate(names):
            levels, ranks = np.unique(self.points[name], return_inverse=True)
            ranks = ((ranks + 0.5) / len(levels) * 2**_ORDER_BITS).astype(int)
            bits = np.arange(_ORDER_BITS)
            spread = (ranks.reshape(-1, 1) >> bits & 1) @ 2.0 ** (bits * len(names) + axis)
            places += spread.reshape(self.points[name].shape)
        return np.append(places, np.inf)  # which keeps the padding of -1 last

    def groups(self, targets: tuple[str, ...]) -> TargetGroups:
        """Gather the points by the values of these parameters."""
        if targets not in self._groups:
            self._groups[targets] = TargetGroups.labelled(*self._labels(targets))
        return self._groups[targets]

    def _labels(self, targets: tuple[str, ...]) -> tuple[Array, Array]:
        """Label the linear and the core points of a grid."""
        sizes = [values.size if name in targets else 1 for name, values in self.points.items()]
        labels = np.broadcast_to(np.arange(math.prod(sizes)).reshape(sizes), self._points_shape)
        labels = labels.reshape(self.shape)
        return np.unique(labels[:, 0], return_inverse=True)[1], labels[0]


def slabs(model: Model, candidates: Candidates, points: Columns) -> Iterator[tuple[slice, Array]]:
    """Yield a few candidates' rows at a time, with probabilities: (outcomes, rows, all points).

    A model that gives a density has its components in their place, since tracks use no bins of it.
    """
    size = math.prod(np.broadcast_shapes(*(values.shape for values in points.values())))
    axes = [1] * max((values.ndim for values in points.values()), default=1)
    for rows in chunks(len(candidates), 4 * size):
        stimuli = {k: values[rows].reshape(-1, *axes) for k, values in candidates.columns.items()}
        slab = model.distribution(stimuli, points)
        if not isinstance(model.likelihood, Measured):
            slab = model.likelihood.probabilities(slab)
        yield rows, slab.reshape(len(slab), -1, size)


def _padded(rows: int, columns: int) -> Array:
    return aligned_zeros((rows, math.ceil(columns / _LANES) * _LANES), np.float32)


def _flushed(values: Array) -> Array:
    rough = values.astype(np.float32)
    rough *= np.abs(rough) > _NEGLIGIBLE
    return rough
