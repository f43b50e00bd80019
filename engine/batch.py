"""Many simulated observers on one design at once, so that screening is a matrix-matrix product.

Weights are float32 and linear. Where rounding could change a choice, the observer's trials go to
a real Track, which makes it. A batch therefore chooses what a live session would.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from engine.arrays import Array, chunks, exp, log, stream
from engine.design import Design
from engine.posteriors.grid import NEGLIGIBLE, Grid
from engine.posteriors.grid_posterior import GridPosterior
from engine.posteriors.information import hypothesis_weights, information
from engine.posteriors.joint import contenders
from engine.rules.adaptive import Adaptive
from engine.rules.random import Random
from engine.track import Track

_TOTAL = 1e25  # weights sum to about this, which leaves float32 52 decades above the floor
_FLOOR = 1e-27
_CACHE_BYTES = 200 * 2**20  # many observers, between them, visit most stimuli


def can_batch(design: Design) -> bool:
    return (
        type(design.rule) in (Adaptive, Random)
        and len(design.grids) == len(design.models)
        and not design.max_repeats
        and not design.stop.posterior_sd
        and not design.stop.bayes_factor
    )


@lru_cache(8)
def _factors(grid: Grid) -> tuple[Array | None, Array]:
    """The core table as basis @ coordinates, where a smooth model makes that much smaller."""
    core = grid.table.core[1:].reshape(-1, grid.table.core.shape[2])
    if len(core) > min(2000, core.shape[1] // 8):
        return None, core
    columns = list(chunks(core.shape[1], len(core)))
    parts = (core[:, part].astype(float) for part in columns)
    power, vectors = np.linalg.eigh(sum(part @ part.T for part in parts))
    # Directions are dropped while all of them together move an entry by less than rounding does.
    basis = vectors[:, np.abs(power).cumsum() > core.size * (GridPosterior.rounding / 4) ** 2]
    if basis.shape[1] > 0.8 * len(core):
        return None, core
    return basis, np.hstack([(basis.T @ core[:, part]).astype(np.float32) for part in columns])


class _Weights:
    """One model's posterior for every observer."""

    def __init__(self, grid: Grid, observers: int) -> None:
        self.grid, self.table = grid, grid.table
        grid.cache_likelihoods(_CACHE_BYTES)
        prior = (exp(grid.log_prior) * _TOTAL + _FLOOR).reshape(len(self.table.scale), -1)
        self.values = np.repeat(prior[None].astype(np.float32), observers, axis=0)
        self.mass = self.values.sum(axis=2, dtype=float)
        self._ones = np.ones(prior.shape[1], np.float32)
        self.factored = len(self.table.scale) > 1
        self.scaled = self.table.scale @ self.values if self.factored else self.values[:, 0]
        self.log_evidence = np.zeros(observers)

    def predict(self) -> Array:
        """(observers, outcomes, stimuli)."""
        basis, coordinates = _factors(self.grid)
        contracted = self.scaled @ coordinates.T
        if basis is not None:
            contracted = contracted @ basis.T
        rest = contracted.reshape(len(self.mass), -1, self.table.core.shape[1])
        rest = rest + (self.mass @ self.table.offset[1:].T)[..., None]
        rest /= self.mass.sum(axis=1)[:, None, None]
        return np.concatenate([1 - rest.sum(axis=1, keepdims=True), rest], axis=1)

    def learn(self, rows: Array, responses: Array, screening: bool) -> None:
        table = self.table
        rescale = _TOTAL / self.mass.sum(axis=1, keepdims=True)
        scale = (table.scale * rescale).astype(np.float32)[..., None]
        offset = ((table.offset[responses] + NEGLIGIBLE) * rescale).astype(np.float32)[..., None]
        for part in chunks(len(rows), self.grid.size):
            likelihood = scale[part] * table.core[responses[part], rows[part], None]
            likelihood += offset[part]
            values = self.values[part]
            values *= likelihood
            values += _FLOOR
            self.mass[part] = values @ self._ones
            if screening and self.factored:
                np.matmul(table.scale, values, out=self.scaled[part])
        self.log_evidence += np.log(self.mass.sum(axis=1) / _TOTAL)


class Batch:
    def __init__(self, design: Design, seeds: Sequence[int], trials: int) -> None:
        self.design = design
        self._weights = [_Weights(grid, len(seeds)) for grid in design.grids.values()]
        self._tracks = [Track(design, seed) for seed in seeds]
        self._draws = np.array([stream(seed).random(trials) for seed in seeds])
        self._told = np.empty((len(seeds), trials, 2), int)  # row and response
        self._trials = 0

    @property
    def log_evidence(self) -> Array:
        """(observers, models)."""
        return np.stack([weights.log_evidence for weights in self._weights], axis=1)

    def choose(self) -> Array:
        """Each observer's next candidate row."""
        count = len(self.design.candidates)
        if isinstance(self.design.rule, Random):
            return (self._draws[:, self._trials] * count).astype(int)
        gain, error = information(
            hypothesis_weights(self.log_evidence + self.design.log_model_priors),
            np.stack([weights.predict() for weights in self._weights], axis=1),
            GridPosterior.rounding,
        )
        rows = np.asarray(gain.argmax(axis=1))
        close = contenders(gain, error, np.ones(count, bool))
        for observer in np.flatnonzero(close.sum(axis=1) > 1):
            track = self._tracks[observer]
            untold = self._told[observer, track.trials : self._trials].tolist()
            for (row, response), times in Counter(map(tuple, untold)).items():
                track.tell(self.design.candidates[row], response, times)
            rows[observer] = track.choose()
        return rows

    def tell(self, rows: Array, responses: Array) -> None:
        self._told[:, self._trials] = np.column_stack([rows, responses])
        self._trials += 1
        for weights in self._weights:
            weights.learn(rows, responses, screening=isinstance(self.design.rule, Adaptive))

    def posterior(self, observer: int, model: int) -> GridPosterior:
        """Its weights are right; its evidence is in `log_evidence`."""
        weights = self._weights[model]
        log_joint = log(weights.values[observer].astype(float))
        return GridPosterior(weights.grid, log_joint.reshape(weights.grid.shape))
