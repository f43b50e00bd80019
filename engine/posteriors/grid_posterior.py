"""A posterior on a grid. It learns in float64 logarithms and screens stimuli in float32."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from engine.arrays import Array, Columns, at_least, chunks, entropy, normalise, take
from engine.models.observations import Observations
from engine.posteriors.grid import Grid
from engine.posteriors.information import information
from engine.posteriors.posterior import Posterior

_FAINT = -50.0  # log weight below which float32 screening no longer tells points apart
_IRRELEVANT = 36.0  # log weight by which a point must trail to be left out of an exact sum
_HOPELESS = 100.0  # log weight by which a point must trail to be dropped from a huge table
_CANCELLED = 1e-5  # nats; a smaller difference of entropies has lost too many digits
_HUGE = 3000  # distinct stimuli


class GridPosterior(Posterior):
    rounding = 5e-7

    def __init__(self, grid: Grid, log_joint: Array | None = None) -> None:
        self.grid, self.model, self.points = grid, grid.model, grid.points
        self.log_joint = grid.log_prior if log_joint is None else log_joint

    def after_trial(
        self, stimulus: Mapping[str, float], response: int, times: int = 1
    ) -> "GridPosterior":
        likelihood = self.grid.trial_log_likelihood(tuple(stimulus.items()), response)
        if times > 1:
            likelihood = times * likelihood
        return GridPosterior(self.grid, self.log_joint + likelihood)

    def after(self, data: Observations) -> "GridPosterior":
        if len(data) <= _HUGE:
            likelihood = self.model.log_likelihood(data, self.points)
            return GridPosterior(self.grid, self.log_joint + likelihood)
        # In shuffled data a point that trails hopelessly does not come back, and skipping such
        # points is what makes a million distinct stimuli affordable.
        log_joint = self.log_joint
        for portion in data.portions(250, np.random.default_rng(0)):
            box, points = self._crop(log_joint >= log_joint.max() - _HOPELESS)
            kept = log_joint[box] + self.model.log_likelihood(portion, points)
            log_joint = np.full(self.grid.shape, -np.inf)
            log_joint[box] = kept
        return GridPosterior(self.grid, log_joint)

    @property
    def rough_log_evidence(self) -> float:
        return float(self.peak + np.log(self._rough_total))

    def predict(self, rows: Array | None = None) -> Array:
        if rows is None:
            return self._rough_prediction
        places, weights, _ = self._relevant
        factors = self.grid.table.exact
        linear, core = np.divmod(places, self.grid.size // len(factors.scale))
        scaled = np.bincount(core, weights * factors.scale[linear])
        used = np.flatnonzero(scaled)
        points = self.grid.points_at(factors.base * (self.grid.size // len(factors.scale)) + used)
        prediction = np.repeat(factors.offset[:, linear] @ weights[:, None], len(rows), axis=1)
        for part in chunks(len(rows), len(used)) if len(used) else ():
            table = self.model.table(take(self.grid.candidates.columns, rows[part]), points)
            prediction[:, part] += table @ scaled[used]
        return prediction

    @cached_property
    def log_evidence(self) -> float:
        return self._relevant[2] if self.peak > -np.inf else -np.inf

    @cached_property
    def _relevant(self) -> tuple[Array, Array, float]:
        """Places of the points that can move a float64 sum, their weights, and the evidence."""
        places = np.flatnonzero(self.log_joint >= self.peak - _IRRELEVANT)
        weights = np.exp(self.log_joint.ravel()[places] - self.peak)
        total = weights.sum()
        return places, weights / total, float(self.peak + np.log(total))

    def information(self, targets: tuple[str, ...], rows: Array | None = None) -> Array:
        if not any(name in targets for name in self.points):
            return np.zeros(len(self.grid.candidates if rows is None else rows))
        if rows is not None:
            return self._exact_information(targets, rows)
        if all(name in targets for name in self.points):
            remaining = self.grid.entropies @ self._rough_weights.ravel()
        else:
            remaining = self._marginal_entropy(targets)
        return np.asarray(entropy(self._rough_prediction) - remaining / self._rough_total)

    @cached_property
    def _rough_weights(self) -> Array:
        weights = np.empty(self.grid.shape, np.float32)
        np.subtract(self.log_joint, max(self.peak, -1e300), out=weights, casting="same_kind")
        at_least(weights, _FAINT, out=weights)
        return np.exp(weights, out=weights)

    @cached_property
    def _rough_mass(self) -> Array:
        """Weight of each linear point."""
        by_linear_point = self._rough_weights.reshape(len(self.grid.table.scale), -1)
        return np.asarray(by_linear_point.sum(axis=1), float)

    @cached_property
    def _rough_total(self) -> float:
        return float(self._rough_mass.sum())

    @cached_property
    def _rough_prediction(self) -> Array:
        table = self.grid.table
        scaled = table.scale @ self._rough_weights.reshape(len(table.scale), -1)
        prediction = np.empty(table.core.shape[:2])
        prediction[1:] = table.core[1:] @ scaled + table.offset[1:] @ self._rough_mass[:, None]
        prediction[1:] /= self._rough_total
        prediction[0] = 1 - prediction[1:].sum(axis=0)
        return prediction

    def _nuisance_axes(self, targets: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(axis for axis, name in enumerate(self.points) if name not in targets)

    def _marginal_entropy(self, targets: tuple[str, ...]) -> Array:
        """The response's entropy given the targets, summed over them with the rough weights."""
        table, weights = self.grid.table, self._rough_weights
        nuisance = self._nuisance_axes(targets)
        linear = tuple(axis for axis in nuisance if axis < table.linear_axes)
        others = tuple(axis + 2 for axis in nuisance if axis >= table.linear_axes)
        spread = weights.shape[: table.linear_axes] + (1,) * (weights.ndim - table.linear_axes)
        mass = weights.sum(axis=nuisance, keepdims=True)
        given = weights / mass
        scaled = (given * table.scale.reshape(spread)).sum(axis=linear, keepdims=True)
        offset = np.stack(
            [(given * a.reshape(spread)).sum(axis=nuisance, keepdims=True) for a in table.offset]
        )
        core_shape = (1,) * table.linear_axes + weights.shape[table.linear_axes :]
        core = table.core.reshape(*table.core.shape[:2], *core_shape)
        remaining = np.empty(core.shape[1])
        for rows in chunks(len(remaining), 4 * scaled.size):
            predictions = core[:, rows] * scaled
            if others:
                predictions = predictions.sum(axis=others, keepdims=True)
            predictions += offset[:, None]
            remaining[rows] = entropy(predictions).reshape(-1, mass.size) @ mass.ravel()
        return remaining

    def _exact_information(self, targets: tuple[str, ...], rows: Array) -> Array:
        """Each value of the targets is a hypothesis. Points that trail far behind are skipped."""
        nuisance = self._nuisance_axes(targets)
        peaks = self.log_joint.max(axis=nuisance)
        runner_up = np.delete(peaks, peaks.argmax()).max()
        box, points = self._crop(self.log_joint >= runner_up - _IRRELEVANT)
        kept = self.log_joint[box]
        weights = normalise(kept.ravel()).reshape(kept.shape)
        mass = weights.sum(axis=nuisance, keepdims=True)
        given = weights / np.maximum(mass, 1e-300)
        mass = mass.ravel()
        gain = np.empty(len(rows))
        for part in chunks(len(rows), kept.size):
            table = self.model.table(take(self.grid.candidates.columns, rows[part]), points)
            if nuisance:
                table = (table * given).sum(axis=tuple(axis + 2 for axis in nuisance))
            table = table.reshape(*table.shape[:2], -1)
            gain[part] = entropy(table @ mass) - entropy(table) @ mass
            if gain[part].max() < _CANCELLED:
                gain[part] = information(mass, table.transpose(2, 0, 1))[0]
        return gain

    def _crop(self, wanted: Array) -> tuple[tuple[slice, ...], Columns]:
        """The smallest box that holds the wanted points, and the parameter values in it."""
        box, points = [], {}
        for axis, (name, values) in enumerate(self.points.items()):
            used = np.flatnonzero(wanted.reshape(len(wanted), -1).any(axis=1))
            wanted = np.asarray(wanted.any(axis=0))
            box.append(slice(used[0], used[-1] + 1))
            points[name] = values[(slice(None),) * axis + (box[-1],)]
        return tuple(box), points
