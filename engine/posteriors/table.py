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
from engine.models.model import Model
from engine.posteriors.compressed import Compressed

_CACHE_BYTES = 96 * 2**20
_EXACT = 1e-9
_NEGLIGIBLE = 1e-12  # smaller float32 entries become zero, which keeps subnormal products out
_LANES = 8  # float32 rows are padded to a whole number of vector registers


@dataclass(frozen=True)
class Factors:
    """How the linear points shift and scale the core.

    Attributes:
        shape: Of the leading axes of the points, which make up the linear ones.
        base: The linear point at which the model is the core itself.
        offset: Of shape (outcomes, linear points).
        scale: Of shape (linear points,).
    """

    shape: tuple[int, ...]
    base: int
    offset: Array
    scale: Array

    @classmethod
    def none(cls, outcomes: int) -> "Factors":
        """Give those of a model that is all core."""
        return cls((), 0, np.zeros((outcomes, 1)), np.ones(1))

    def hold_for(self, probabilities: Array) -> bool:
        """Say whether they reproduce probabilities of shape (outcomes, stimuli, *points)."""
        given = probabilities.reshape(*probabilities.shape[:2], len(self.scale), -1)[1:]
        rebuilt = (
            self.offset[1:, None, :, None] + self.scale[:, None] * given[:, :, self.base, None]
        )
        return bool(np.abs(rebuilt - given).max() <= _EXACT)


@dataclass(frozen=True)
class Groups:
    """The points that share each value of a rule's target parameters.

    Attributes:
        linear: Each linear point's group.
        members: The core points of each group, padded with -1: int32, (groups, largest size).
    """

    linear: Array
    members: Array

    @classmethod
    def labelled(cls, linear: Array, core: Array) -> "Groups":
        """Gather the points by a whole-number label for each linear and each core point."""
        _, groups, sizes = np.unique(core, return_inverse=True, return_counts=True)
        members = np.full((len(sizes), sizes.max()), -1, np.int32)
        members[np.arange(sizes.max()) < sizes[:, None]] = groups.argsort(kind="stable")
        return cls(linear.astype(np.int64), members)


class Table:
    """Each part is worked out when it is first needed, and then serves every track.

    Args:
        model: It is called with NumPy arrays, so a user's is as fast as a built-in one.
        candidates: The stimuli.
        points: The free parameters' values, which broadcast, with the linear axes first.
        factors: How the linear points act.

    Attributes:
        keeps_exact: If not, rows of `exact` are worked out as they are needed. Only for particles.
    """

    keeps_exact = True

    def __init__(
        self, model: Model, candidates: Candidates, points: Columns, factors: Factors
    ) -> None:
        self.model, self.candidates, self.points, self.factors = model, candidates, points, factors
        self._shape = np.broadcast_shapes((1,), *(values.shape for values in points.values()))
        self.shape = (len(factors.scale), math.prod(self._shape) // len(factors.scale))
        self._stored = slice(int(model.outcomes == 2), None)
        self._rows: dict[tuple[float, ...], Array | None] = {}
        self._entropy_rows: dict[int, Array] = {}
        self._groups: dict[tuple[str, ...], Groups] = {}

    def at(self, stimulus: Mapping[str, float]) -> Array:
        """Give the model's probabilities, of shape (outcomes, linear points, core points)."""
        columns = {name: np.array([value]) for name, value in stimulus.items()}
        return self.model.table(columns, self.points).reshape(-1, *self.shape)

    def row(self, stimulus: Mapping[str, float]) -> Array | None:
        """Give any stimulus's row, as in `exact`; None if the factors fail at that stimulus."""
        key = tuple(stimulus.values())
        if key not in self._rows:
            if 8 * self.shape[1] * (self.model.outcomes - 1) * len(self._rows) > _CACHE_BYTES:
                self._rows.popitem()
            chances = self.at(stimulus)
            holds = not self.factors.shape or self.factors.hold_for(chances[:, None])
            self._rows[key] = chances[self._stored, self.factors.base].copy() if holds else None
        return self._rows[key]

    @cached_property
    def exact(self) -> Array:
        """The core in float64: (stimuli, outcomes, core points), with only the second of two."""
        outcomes, base = (
            self.model.outcomes,
            np.unravel_index(self.factors.base, self.factors.shape),
        )
        points = {
            name: values[
                tuple(min(i, size - 1) for i, size in zip(base, values.shape, strict=False))
            ]
            for name, values in self.points.items()
        }
        table = aligned_zeros((len(self.candidates), outcomes - (outcomes == 2), self.shape[1]))
        for rows, slab in slabs(self.model, self.candidates, points):
            table[rows] = slab[self._stored].swapaxes(0, 1)
        return table

    def exact_rows(self, rows: Array) -> tuple[Array, Array]:
        """Give a table like `exact` that holds these candidates, and their rows in it."""
        if self.keeps_exact:
            return self.exact, rows
        stimuli = take(self.candidates.columns, rows)
        chances = self.model.table(stimuli, self.points)[self._stored]
        return np.ascontiguousarray(chances.swapaxes(0, 1)), np.arange(len(rows))

    @cached_property
    def screen(self) -> Array:
        """The core in float32: (core points, outcomes after the first × stimuli, padded)."""
        count = len(self.candidates)
        table = _padded(self.shape[1], count * (self.model.outcomes - 1))
        if not self.keeps_exact:
            for rows, slab in slabs(self.model, self.candidates, self.points):
                for place, chances in enumerate(slab[1:]):
                    table[:, place * count :][:, rows] = _flushed(chances).T
            return table
        later = self._later_outcomes()
        for part in chunks(self.shape[1], 4 * len(later)):
            table[part, : len(later)] = _flushed(later[:, part]).T
        return table

    @cached_property
    def compressed(self) -> Compressed | None:
        """A far smaller and rougher `screen`, if the model is smooth enough to have one."""
        core_shape = self._shape[len(self.factors.shape) :]
        if (self.factors.scale < 0).any() or len(core_shape) < 2:
            return None
        return Compressed.of(self._later_outcomes(), core_shape)

    def _later_outcomes(self) -> Array:
        """Give the core as (outcomes after the first × stimuli, core points)."""
        return self.exact[:, 1 - self.model.outcomes :].swapaxes(0, 1).reshape(-1, self.shape[1])

    @cached_property
    def entropies(self) -> Array:
        """The response's entropy, (all points, stimuli): the psi rule then needs no logarithms."""
        table = _padded(math.prod(self.shape), len(self.candidates))
        for rows, slab in slabs(self.model, self.candidates, self.points):
            table[:, rows] = _flushed(entropy(slab)).T
        return table

    def entropy_row(self, row: int) -> Array:
        """Give one candidate's column of `entropies`, in float64."""
        if row not in self._entropy_rows:
            if 8 * math.prod(self.shape) * len(self._entropy_rows) > _CACHE_BYTES / 4:
                del self._entropy_rows[next(iter(self._entropy_rows))]
            self._entropy_rows[row] = entropy(self.at(self.candidates.shown[row])).ravel()
        return self._entropy_rows[row]

    def groups(self, targets: tuple[str, ...]) -> Groups:
        """Gather the points by the values of these parameters."""
        if targets not in self._groups:
            self._groups[targets] = Groups.labelled(*self._labels(targets))
        return self._groups[targets]

    def _labels(self, targets: tuple[str, ...]) -> tuple[Array, Array]:
        """Label the linear and the core points of a grid."""
        sizes = [values.size if name in targets else 1 for name, values in self.points.items()]
        labels = np.broadcast_to(np.arange(math.prod(sizes)).reshape(sizes), self._shape)
        labels = labels.reshape(self.shape)
        return np.unique(labels[:, 0], return_inverse=True)[1], labels[0]


def slabs(model: Model, candidates: Candidates, points: Columns) -> Iterator[tuple[slice, Array]]:
    """Give a few candidates' rows at a time, with probabilities: (outcomes, rows, all points)."""
    size = math.prod(np.broadcast_shapes(*(values.shape for values in points.values())))
    for rows in chunks(len(candidates), 4 * size):
        slab = model.table(take(candidates.columns, rows), points)
        yield rows, slab.reshape(model.outcomes, -1, size)


def _padded(rows: int, columns: int) -> Array:
    return aligned_zeros((rows, -(-columns // _LANES) * _LANES), np.float32)


def _flushed(values: Array) -> Array:
    rough = values.astype(np.float32)
    rough *= rough > _NEGLIGIBLE
    return rough
