"""A model's parameter grid, and its table of predictions for every candidate stimulus.

Guess and lapse rates enter a model as p = offset + scale * F. The grid finds such parameters by
probing the function, so a user's model gains as much as a built-in one. Only F is tabulated.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import numpy as np

from engine.arrays import Array, chunks, entropy, log, take
from engine.errors import DesignError
from engine.models.candidates import Candidates
from engine.models.model import Model
from engine.models.parameters import Parameter

MAX_POINTS = 10_000_000
MAX_CELLS = 500_000_000  # grid points times candidate stimuli
_CACHE_BYTES = 48 * 2**20
_PROBES = 256
_EXACT = 1e-10
NEGLIGIBLE = 1e-10  # smaller table entries become zero, which keeps subnormal products out


@dataclass(frozen=True)
class Factors:
    """In float64. F is the model itself at linear point `base`."""

    base: int
    offset: Array
    scale: Array


@dataclass(frozen=True)
class Table:
    """P(outcome k | stimulus x, linear point l, core point n), in float32:

    offset[k, l] + scale[l] * core[k, x, n]
    """

    linear_axes: int  # how many leading axes of the grid make up l
    offset: Array
    scale: Array
    core: Array
    exact: Factors


class Grid:
    def __init__(self, model: Model, candidates: Candidates) -> None:
        self.model, self.candidates = model, candidates
        self.size = math.prod(len(parameter.values) for parameter in model.free)
        if self.size > MAX_POINTS or self.size * len(candidates) * model.outcomes > 2 * MAX_CELLS:
            raise DesignError(
                f"model {model.name} has {self.size:,} grid points for {len(candidates):,} "
                f"stimuli, too many for memory (limits: {MAX_POINTS:,} points, and {MAX_CELLS:,} "
                "points times stimuli). Set `posterior: particles` for it, or use fewer steps"
            )
        self._checked = False
        self._linear: list[Parameter] = []
        for parameter in model.free:
            if self._linear_terms([*self._linear, parameter]) is not None:
                self._linear.append(parameter)
        axes = self._linear + [p for p in model.free if p not in self._linear]
        self.points = dict(
            zip([p.name for p in axes], np.ix_(*(p.values for p in axes)), strict=True)
        )
        self.shape = tuple(len(p.values) for p in axes) or (1,)
        self._cache_bytes = 0
        self.cache_likelihoods(_CACHE_BYTES)

    def cache_likelihoods(self, size_bytes: int) -> None:
        """Adaptive tracks come back to the same few stimuli. The cache only ever grows."""
        if size_bytes > self._cache_bytes:
            self._cache_bytes = size_bytes
            cached = lru_cache(max(1, size_bytes // (8 * self.size)))
            self.trial_log_likelihood = cached(self._trial_log_likelihood)

    @cached_property
    def log_prior(self) -> Array:
        prior = np.zeros(self.shape)
        for share, parameters in self.model.prior_components:
            marginals = (p.weights.reshape(self.points[p.name].shape) for p in parameters)
            prior += reduce(np.multiply, marginals, np.array(share))
        return log(prior)

    def points_at(self, places: Array) -> dict[str, Array]:
        """Parameter values at places in the flattened grid."""
        indices = zip(self.points.items(), np.unravel_index(places, self.shape), strict=False)
        return {name: values.ravel()[index] for (name, values), index in indices}

    def check(self) -> None:
        """Evaluates the model everywhere; it raises at the first point that is no probability."""
        if not self._checked:
            self._checked = all(slab.size for _, slab in self._slabs())

    @cached_property
    def table(self) -> Table:
        return self._factored_table() or self._whole_table()

    @cached_property
    def entropies(self) -> Array:
        """Entropy of the response, (stimuli, points): the psi rule then needs no logarithms."""
        table = np.empty((len(self.candidates), self.size), np.float32)
        for rows, slab in self._slabs():
            table[rows] = _flushed(entropy(slab))
        return table

    def _trial_log_likelihood(
        self, stimulus: tuple[tuple[str, float], ...], response: int
    ) -> Array:
        columns = {name: np.array([value]) for name, value in stimulus}
        return log(self.model.table(columns, self.points)[response, 0])

    def _slabs(self) -> Iterator[tuple[slice, Array]]:
        for rows in chunks(len(self.candidates), self.size):
            slab = self.model.table(take(self.candidates.columns, rows), self.points)
            yield rows, slab.reshape(self.model.outcomes, -1, self.size)

    def _linear_terms(self, linear: list[Parameter]) -> Factors | None:
        """None unless these parameters only shift and scale F."""
        if not linear or math.prod(len(p.values) for p in linear) > 2000:
            return None
        rng = np.random.default_rng(0)
        stimuli = take(self.candidates.columns, rng.integers(len(self.candidates), size=_PROBES))
        points = {p.name: rng.choice(p.values, _PROBES) for p in self.model.free}
        mesh = np.meshgrid(*(p.values for p in linear), indexing="ij")
        points |= {p.name: axis.reshape(-1, 1) for p, axis in zip(linear, mesh, strict=True)}
        probed = self.model.predict(stimuli, points)  # (outcomes, linear points, probes)
        mean = probed.mean(axis=2)
        centred = probed - mean[..., None]
        spread = (centred**2).sum(axis=(0, 2))
        base = int(spread.argmax())
        if spread[base] < 1e-6:
            return None
        scale = np.einsum("klp,kp->l", centred, centred[:, base]) / spread[base]
        if np.abs(centred - scale[:, None] * centred[:, base, None]).max() > _EXACT:
            return None
        return Factors(base, mean - scale * mean[:, base, None], scale)

    def _factored_table(self) -> Table | None:
        """None unless what the probes suggested holds on the whole grid."""
        terms = self._linear_terms(self._linear)
        if terms is None:
            return None
        base, offset, scale = terms.base, terms.offset, terms.scale
        shape = (self.model.outcomes, len(self.candidates), self.size // len(scale))
        core = np.empty(shape, np.float32)
        for rows, slab in self._slabs():
            slab = slab.reshape(shape[0], -1, len(scale), shape[2])
            rebuilt = offset[1:, None, :, None] + scale[:, None] * slab[1:, :, base, None]
            if np.abs(rebuilt - slab[1:]).max() > 10 * _EXACT:
                return None
            core[:, rows] = _flushed(slab[:, :, base])
        return Table(len(self._linear), _flushed(offset), _flushed(scale), core, terms)

    def _whole_table(self) -> Table:
        core = np.empty((self.model.outcomes, len(self.candidates), self.size), np.float32)
        for rows, slab in self._slabs():
            core[:, rows] = _flushed(slab)
        plain = Factors(0, np.zeros((len(core), 1)), np.ones(1))
        return Table(0, _flushed(plain.offset), _flushed(plain.scale), core, plain)


def _flushed(values: Array) -> Array:
    return np.where(np.abs(values) < NEGLIGIBLE, 0, values).astype(np.float32)
